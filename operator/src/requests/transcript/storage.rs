//! API calls on a Transcript or a PodTranscript. Both kinds decode as `Transcript`.

use countersign_crds::{Transcript, TranscriptSpec, names, transcript::Location};
use kube::{
    Client, Resource,
    api::{GetParams, ObjectMeta, Patch, PatchParams, PostParams},
};
use serde_json::{Value, json};

use crate::api;

type BuiltRequest = Result<http::Request<Vec<u8>>, kube::core::request::Error>;

pub struct Storage<'a> {
    client: &'a Client,
    location: Location,
}

impl<'a> Storage<'a> {
    pub fn new(client: &'a Client, location: Location) -> Self {
        Self { client, location }
    }

    pub async fn get(&self, name: &str) -> Result<Option<Transcript>, api::Error> {
        match self.send(self.location.to_collection().get(name, &GetParams::default())).await {
            Err(error) if error.is_not_found() => Ok(None),
            found => found.map(Some),
        }
    }

    pub async fn create(&self, metadata: &ObjectMeta, spec: &TranscriptSpec) -> Result<Transcript, api::Error> {
        let body = self.build_object(metadata, spec).to_string();
        self.send(self.location.to_collection().create(&PostParams::default(), body.into())).await
    }

    /// Uses server-side apply, so a retry is harmless.
    pub async fn apply(&self, metadata: &ObjectMeta, spec: &TranscriptSpec) -> Result<Transcript, api::Error> {
        let name = metadata.name.as_deref().unwrap_or_default();
        let patch = Patch::Apply(self.build_object(metadata, spec));
        self.send(self.location.to_collection().patch(name, &PatchParams::apply(names::MANAGER).force(), &patch)).await
    }

    /// Sends a JSON merge patch.
    pub async fn merge(&self, name: &str, patch: Value) -> Result<Transcript, api::Error> {
        self.send(self.location.to_collection().patch(name, &PatchParams::default(), &Patch::Merge(patch))).await
    }

    fn build_object(&self, metadata: &ObjectMeta, spec: &TranscriptSpec) -> Value {
        let api_version = Transcript::api_version(&());
        json!({"apiVersion": api_version, "kind": self.location.kind(), "metadata": metadata, "spec": spec})
    }

    async fn send(&self, request: BuiltRequest) -> Result<Transcript, api::Error> {
        api::call(async { self.client.request(request.map_err(kube::Error::BuildRequest)?).await }).await
    }
}
