//! Live reads for actions. It holds the client but offers no way to write with it.

use countersign_crds::{ObjectRef, transcript::MAX_OUTPUT_BYTES};
use countersign_diagnose::redact::Redactor;
use futures::AsyncReadExt;
use kube::{
    Client,
    api::{GetParams, ListParams, LogParams},
    core::Request,
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use super::resource::Resource;
use crate::{api, config::Config, context::Context, seal::Statement};

const PAGE: u32 = 250;

type Built = Result<http::Request<Vec<u8>>, kube::core::request::Error>;

#[derive(Clone, Copy)]
pub struct Reader<'a> {
    context: &'a Context,
}

#[derive(Deserialize)]
struct Page<T> {
    metadata: kube::core::ListMeta,
    #[serde(default = "Vec::new")]
    items: Vec<T>,
}

impl<'a> Reader<'a> {
    pub fn new(context: &'a Context) -> Self {
        Self { context }
    }

    pub fn config(self) -> &'a Config {
        &self.context.config
    }

    pub fn redactor(self) -> &'a Redactor {
        &self.context.redactor
    }

    /// Stands for `value` in the audit without giving it away.
    pub fn fingerprint(self, value: &Value) -> String {
        Statement::new("fingerprint", value.clone()).seal(&self.context.keys)
    }

    pub fn has_fingerprint(self, value: &Value, fingerprint: &str) -> bool {
        Statement::new("fingerprint", value.clone()).bears(fingerprint, &self.context.keys)
    }

    pub async fn get(self, resource: Resource, object: &ObjectRef) -> Result<Option<Value>, api::Error> {
        let collection = Request::new(resource.path(object.namespace.as_deref()));
        self.find(collection.get(&object.name, &GetParams::default())).await
    }

    pub async fn get_metadata(self, resource: Resource, object: &ObjectRef) -> Result<Option<Value>, api::Error> {
        let collection = Request::new(resource.path(object.namespace.as_deref()));
        self.find(collection.get_metadata(&object.name, &GetParams::default())).await
    }

    async fn find(self, request: Built) -> Result<Option<Value>, api::Error> {
        match fetch(&self.context.client, request).await {
            Err(error) if error.code() == Some(404) => Ok(None),
            found => found.map(Some),
        }
    }

    /// Page by page, so a slim `T` keeps memory small however many objects match.
    pub async fn list<T: DeserializeOwned>(
        self,
        resource: Resource,
        namespace: Option<&str>,
        filter: ListParams,
    ) -> Result<Vec<T>, api::Error> {
        // The API server's cache, which a filter may ask for, has no pages.
        let mut filter = if filter.resource_version.is_some() { filter } else { filter.limit(PAGE) };
        let (collection, mut items) = (Request::new(resource.path(namespace)), Vec::new());
        loop {
            let page: Page<T> = fetch(&self.context.client, collection.list(&filter)).await?;
            items.extend(page.items);
            filter.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if filter.continue_token.is_none() {
                return Ok(items);
            }
        }
    }

    /// The start of a container's output, one byte past what a Transcript keeps.
    pub async fn output(self, pod: &ObjectRef, container: &str) -> Result<Vec<u8>, api::Error> {
        let limit = MAX_OUTPUT_BYTES as u32 + 1;
        let wanted =
            LogParams { container: Some(container.into()), limit_bytes: Some(limit.into()), ..Default::default() };
        let request = Request::new(Resource::POD.path(pod.namespace.as_deref())).logs(&pod.name, &wanted);
        api::call(async {
            let stream = self.context.client.request_stream(request.map_err(kube::Error::BuildRequest)?).await?;
            let mut bytes = Vec::new();
            std::pin::pin!(stream).take(limit.into()).read_to_end(&mut bytes).await.map_err(kube::Error::ReadEvents)?;
            Ok(bytes)
        })
        .await
    }
}

pub async fn fetch<T: DeserializeOwned>(client: &Client, request: Built) -> Result<T, api::Error> {
    api::call(async { client.request(request.map_err(kube::Error::BuildRequest)?).await }).await
}
