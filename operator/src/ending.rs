//! How a request ends.

use countersign_crds::RequestPhase;

use crate::api;

/// A final phase, with why.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ending {
    pub phase: RequestPhase,
    /// One word.
    pub reason: &'static str,
    /// Our own words, saying what to do next. Cluster names appear only quoted.
    pub message: String,
    /// What the cluster said, as it said it. It is redacted on its way out.
    pub detail: String,
    /// The username of whoever cancelled the request; otherwise empty.
    pub actor: String,
}

impl Ending {
    pub fn new(phase: RequestPhase, reason: &'static str, message: impl Into<String>) -> Self {
        Self { phase, reason, message: message.into(), detail: String::new(), actor: String::new() }
    }

    pub fn refused(reason: &'static str, message: impl Into<String>) -> Self {
        Self::new(RequestPhase::Refused, reason, message)
    }

    pub fn failed(reason: &'static str, message: impl Into<String>) -> Self {
        Self::new(RequestPhase::Failed, reason, message)
    }

    pub fn succeeded(reason: &'static str, message: impl Into<String>) -> Self {
        Self::new(RequestPhase::Succeeded, reason, message)
    }

    /// For an action that may have run, and so is never tried again. `cause` says why that is not known.
    pub fn outcome_unknown(cause: &str) -> Self {
        Self::failed("OutcomeUnknown", format!("{cause}; it is not run again, so check the target by hand"))
    }

    /// For an outcome that only the status of the request or its Approval still has.
    pub fn copied_from_status(phase: RequestPhase) -> Self {
        Self::new(
            phase,
            "CopiedFromStatus",
            "the audit lacked its outcome; this phase is copied from a status, which has no seal",
        )
    }

    pub fn because(self, detail: impl Into<String>) -> Self {
        Self { detail: detail.into(), ..self }
    }
}

/// Why a step stopped short.
#[derive(Debug, thiserror::Error)]
pub enum Halt {
    /// The request cannot go on.
    #[error("{}", .0.message)]
    End(Ending),
    /// The API server did not answer usefully; the step is tried again.
    #[error(transparent)]
    Api(#[from] api::Error),
    /// The record comes first, so nothing happens until it can be written.
    #[error(transparent)]
    Audit(#[from] crate::audit::AuditError),
    /// Something else moved first; look again.
    #[error("{0}")]
    Again(&'static str),
}

impl From<Ending> for Halt {
    fn from(ending: Ending) -> Self {
        Self::End(ending)
    }
}

/// Ends a request before anything has run.
pub fn refuse<T>(reason: &'static str, message: impl Into<String>) -> Result<T, Halt> {
    Err(Ending::refused(reason, message).into())
}
