//! Reads from the API server, as bytes: nothing here builds a whole object or holds a whole list.

use std::time::Duration;

use bytes::Bytes;
use countersign_diagnose::{Unread, model::Kind};
use http_body_util::BodyExt;
use kube::{Client, client::Body};
use serde::{Deserialize, de::DeserializeOwned};

use crate::split::Items;

/// How long the API server may stay silent, except in a watch.
pub const PATIENCE: Duration = Duration::from_secs(30);
/// Few pages are fastest; more than one keeps the largest list within the server's own deadline.
const PAGE: usize = 10_000;

/// A read that failed.
#[derive(Debug, thiserror::Error)]
pub enum ApiError {
    /// The server said no.
    #[error("the API server answered {0}")]
    Status(http::StatusCode),
    /// The server was not reached.
    #[error(transparent)]
    Transport(#[from] kube::Error),
    /// The server fell silent.
    #[error("the API server did not answer in time")]
    Timeout,
    /// The answer makes no sense.
    #[error("the API server's answer is not what Kubernetes sends")]
    Malformed,
}

impl ApiError {
    /// The HTTP status, if there was one.
    pub fn code(&self) -> Option<u16> {
        if let Self::Status(status) = self { Some(status.as_u16()) } else { None }
    }
}

impl From<ApiError> for Unread {
    fn from(error: ApiError) -> Self {
        match error {
            ApiError::Timeout => Self::TIMEOUT,
            _ if error.code() == Some(403) => Self::FORBIDDEN,
            _ => Self::UNAVAILABLE,
        }
    }
}

/// A response body.
pub struct Chunks(Body);

impl Chunks {
    /// Sends a GET.
    pub async fn open(client: &Client, path: &str) -> Result<Self, ApiError> {
        let request = http::Request::get(path).body(Body::from(Vec::new())).map_err(|_| ApiError::Malformed)?;
        let response = tokio::time::timeout(PATIENCE, client.send(request)).await.map_err(|_| ApiError::Timeout)??;
        let (status, body) = (response.status(), Self(response.into_body()));
        if status.is_success() {
            return Ok(body);
        }
        // Only a body that was read to its end frees the connection for the next request.
        let _ = body.all().await;
        Err(ApiError::Status(status))
    }

    /// The next bytes, unless it has ended.
    pub async fn next(&mut self, patience: Duration) -> Result<Option<Bytes>, ApiError> {
        let frame = tokio::time::timeout(patience, self.0.frame()).await.map_err(|_| ApiError::Timeout)?;
        Ok(frame.transpose()?.map(|frame| frame.into_data().unwrap_or_default()))
    }

    async fn all(mut self) -> Result<Vec<u8>, ApiError> {
        let mut bytes = Vec::new();
        while let Some(chunk) = self.next(PATIENCE).await? {
            bytes.extend_from_slice(&chunk);
        }
        Ok(bytes)
    }
}

/// Gets a response of modest size.
pub async fn text(client: &Client, path: &str) -> Result<String, ApiError> {
    String::from_utf8(Chunks::open(client, path).await?.all().await?).map_err(|_| ApiError::Malformed)
}

/// Gets and decodes a response of modest size.
pub async fn json<T: DeserializeOwned>(client: &Client, path: &str) -> Result<T, ApiError> {
    serde_json::from_str(&text(client, path).await?).map_err(|_| ApiError::Malformed)
}

/// Whether a name from the cluster can stand in a URL as it is.
pub fn is_plain(name: &str) -> bool {
    !name.starts_with('.') && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.:".contains(&byte))
}

/// A kind in the version in which the cluster serves it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Served {
    /// The kind.
    pub kind: Kind,
    /// Its version.
    pub version: String,
}

/// The names in an object's or a list's metadata.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Head {
    pub metadata: HeadMeta,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct HeadMeta {
    pub name: countersign_diagnose::model::Str,
    pub namespace: countersign_diagnose::model::Str,
    pub resource_version: String,
    pub r#continue: String,
}

impl Served {
    /// The kinds that every cluster serves.
    pub fn built_in() -> impl Iterator<Item = Self> {
        let kinds = Kind::ALL.iter().filter(|kind| !kind.is_optional());
        kinds.map(|&kind| Self { kind, version: kind.info().version.into() })
    }

    /// The URL of its objects in `namespace`, or in all if that is empty.
    pub fn path(&self, namespace: &str) -> String {
        let info = self.kind.info();
        let root = if info.group.is_empty() { "/api".into() } else { format!("/apis/{}", info.group) };
        let within =
            if info.namespaced && !namespace.is_empty() { format!("/namespaces/{namespace}") } else { "".into() };
        format!("{root}/{}{within}/{}", self.version, info.plural)
    }

    /// Hands each object's JSON to `each` as it arrives, and returns the list's version.
    pub async fn list(&self, client: &Client, namespace: &str, mut each: impl FnMut(&str)) -> Result<String, ApiError> {
        let mut token = String::new();
        loop {
            let mut body =
                Chunks::open(client, &format!("{}?limit={PAGE}&continue={token}", self.path(namespace))).await?;
            let mut items = Items::default();
            while let Some(chunk) = body.next(PATIENCE).await? {
                items.feed(&chunk, |item| each(&String::from_utf8_lossy(item)));
                tokio::task::yield_now().await;
            }
            let list: Head = serde_json::from_slice(items.rest()).map_err(|_| ApiError::Malformed)?;
            if list.metadata.r#continue.is_empty() {
                return Ok(list.metadata.resource_version);
            }
            token = list.metadata.r#continue;
        }
    }

    /// One object's JSON, if it exists.
    pub async fn get(&self, client: &Client, namespace: &str, name: &str) -> Result<Option<String>, ApiError> {
        if !is_plain(namespace) || !is_plain(name) {
            return Ok(None);
        }
        match text(client, &format!("{}/{name}", self.path(namespace))).await {
            Err(error) if error.code() == Some(404) => Ok(None),
            other => other.map(Some),
        }
    }
}
