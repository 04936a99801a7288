//! Every failure is the caller's or the infrastructure's, and says how to fix it.

use std::{io, path::Path};

use countersign_collect::api::ApiError;
use countersign_crds::{
    envelope::{Envelope, ErrorKind, Untrusted},
    text,
};
use kube::core::Status;

pub type Result<T, E = Error> = std::result::Result<T, E>;

const MAX_SERVER_MESSAGE_BYTES: usize = 1024;

/// The message is escaped where it is printed.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
    /// What was said about it, where that may repeat text from the cluster.
    pub untrusted: Option<String>,
}

impl Error {
    /// The call, or the caller's rights, are at fault.
    pub fn user(message: impl ToString) -> Self {
        Self { kind: ErrorKind::User, message: message.to_string(), untrusted: None }
    }

    /// The cluster, the operator or this machine is at fault.
    pub fn infra(message: impl ToString) -> Self {
        Self { kind: ErrorKind::Infra, message: message.to_string(), untrusted: None }
    }

    /// For `map_err`: `cannot VERB PATH: why`.
    pub fn file(verb: &str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |why| Self::infra(format!("cannot {verb} {}: {why}", path.display()))
    }

    /// Adds what to do about it.
    pub fn hint(self, hint: &str) -> Self {
        Self { message: format!("{}\n{hint}", self.message), ..self }
    }

    pub fn quoting(self, untrusted: &str) -> Self {
        Self { untrusted: Some(untrusted.into()), ..self }
    }

    /// Only sets the exit status: the output has said what failed.
    pub fn already_shown() -> Self {
        Self::user("")
    }

    pub fn not_installed() -> Self {
        Self::infra("Countersign is not installed in this cluster")
            .hint("A person can install the chart, or run the checks with --local.")
    }

    fn unreachable(why: &(dyn std::error::Error + 'static)) -> Self {
        Self::infra(format!("cannot reach the cluster: {}", root_cause(why))).hint("Check the network and the context.")
    }

    pub fn envelope(&self) -> Envelope {
        let mut untrusted = Untrusted::default();
        if let Some(quote) = &self.untrusted {
            untrusted.push(quote);
        }
        Envelope::error(self.kind, &self.message).quoting(untrusted)
    }
}

/// Whether RBAC refused, and not admission.
pub fn is_forbidden(error: &kube::Error) -> bool {
    matches!(error, kube::Error::Api(status) if status.code == 403 && !status.message.starts_with("admission webhook"))
}

/// Whether an object, such as the namespace, is missing, and not the whole kind.
pub fn is_missing_object(error: &kube::Error) -> bool {
    matches!(error, kube::Error::Api(status) if status.code == 404 && names_an_object(status))
}

fn names_an_object(status: &Status) -> bool {
    status.details.as_ref().is_some_and(|details| !details.name.is_empty())
}

/// The HTTP status with which the API server refused, if it did.
pub fn code(error: &kube::Error) -> Option<u16> {
    match error {
        kube::Error::Api(status) => Some(status.code),
        _ => None,
    }
}

/// The deepest cause, which is the one that people can act on.
pub fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |error| error.source());
    text::line(&causes.last().unwrap_or(error).to_string(), MAX_SERVER_MESSAGE_BYTES)
}

impl From<kube::Error> for Error {
    fn from(error: kube::Error) -> Self {
        match &error {
            kube::Error::Api(status) => Self::from(&**status),
            kube::Error::Auth(_) => Self::user(format!("cannot get credentials: {}", root_cause(&error))),
            kube::Error::BuildRequest(_) | kube::Error::HttpError(_) => {
                Self::user(format!("not a valid name: {}", root_cause(&error)))
            }
            // The cause would repeat text from the object.
            kube::Error::SerdeError(_) => Self::infra("the cluster's answer is not in the expected form")
                .hint("Check that the plugin and the operator are of the same version."),
            _ => Self::unreachable(&error),
        }
    }
}

impl From<&Status> for Error {
    fn from(status: &Status) -> Self {
        let ours = status.message.split_once("countersign.dev\" denied the request: ").map(|(_, ours)| ours);
        let message = text::line(ours.unwrap_or(&status.message), MAX_SERVER_MESSAGE_BYTES);
        match status.code {
            401 => Self::user("the cluster does not accept this credential; it may have expired")
                .hint("Log in again. For an agent, a person runs `kubectl countersign setup` again."),
            404 if !names_an_object(status) && ours.is_none() => Self::not_installed(),
            500.. if message.contains("failed calling webhook") && message.contains("countersign") => {
                Self::infra("the Countersign operator does not answer")
                    .hint("A person can look at its pods, or run the checks with --local.")
            }
            429 if ours.is_none() => Self::infra(format!("the cluster is overloaded: {message}")),
            400..500 => Self::user(message),
            _ => Self::infra(format!("the cluster answered {}: {message}", status.code)),
        }
    }
}

impl From<ApiError> for Error {
    fn from(error: ApiError) -> Self {
        match error.code() {
            Some(code) => Self::from(&Status::failure(&error.to_string(), "").with_code(code)),
            None => Self::unreachable(&error),
        }
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::infra(format!("cannot convert JSON: {error}"))
    }
}
