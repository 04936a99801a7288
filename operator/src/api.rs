//! What all calls to the API server share: deadlines, errors and guards.

use std::time::Duration;

use kube::api::Patch;
use serde::Serialize;
use serde_json::json;

const DEADLINE: Duration = Duration::from_secs(10);

/// A call that failed, in words fit for a status.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}", .0.message)]
    Status(Box<kube::core::Status>),
    #[error("the API server did not answer within {0:?}")]
    Timeout(Duration),
    #[error("the call to the API server failed: {0}")]
    Transport(Box<kube::Error>),
}

impl Error {
    /// The HTTP status, if the API server answered.
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Status(status) => Some(status.code),
            Self::Timeout(_) | Self::Transport(_) => None,
        }
    }

    pub fn is_not_found(&self) -> bool {
        self.code() == Some(404)
    }

    /// A failed precondition, or a name that is taken.
    pub fn is_conflict(&self) -> bool {
        self.code() == Some(409)
    }

    /// The API server understood the call and said no. An expired token or a lost race is no such answer.
    pub fn is_rejection(&self) -> bool {
        !self.is_transient() && !self.is_conflict() && self.code() != Some(401)
    }

    /// Whether the same call may succeed later. A write that failed this way may have happened all the same.
    pub fn is_transient(&self) -> bool {
        self.code().is_none_or(|code| code == 429 || code >= 500)
    }
}

impl From<kube::Error> for Error {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self::Status(status),
            other => Self::Transport(Box::new(other)),
        }
    }
}

/// Awaits an API call for the usual time.
pub async fn call<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T, Error> {
    within(DEADLINE, request).await
}

/// Awaits an API call for at most `deadline`.
pub async fn within<T>(deadline: Duration, request: impl Future<Output = kube::Result<T>>) -> Result<T, Error> {
    Ok(tokio::time::timeout(deadline, request).await.map_err(|_| Error::Timeout(deadline))??)
}

/// Replaces the whole status, of this object and no namesake, and only at `generation` if that is given.
pub fn replacing_status(uid: &str, generation: Option<i64>, status: &impl Serialize) -> kube::Result<Patch<()>> {
    let mut operations = vec![json!({"op": "test", "path": "/metadata/uid", "value": uid})];
    operations.extend(generation.map(|it| json!({"op": "test", "path": "/metadata/generation", "value": it})));
    operations.push(json!({"op": "add", "path": "/status", "value": status}));
    serde_json::from_value(operations.into()).map(Patch::Json).map_err(kube::Error::SerdeError)
}
