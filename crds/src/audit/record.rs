//! What an audit entry says.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{ActionKind, ObjectRef, RequestPhase, is_default};

/// What happened.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Kind {
    /// A RemediationRequest was stored.
    #[default]
    Request,
    /// Its plan was put before the approvers.
    Plan,
    /// A request or an API call was refused.
    Refusal,
    /// A person approved.
    Signature,
    /// A person denied.
    Denial,
    /// The operator is about to act.
    Intent,
    /// A request ended.
    Outcome,
    /// A person attached to a shell.
    Attach,
    /// A person released a transcript to the requester.
    Share,
    /// A CountersignPolicy was created, changed or deleted.
    Policy,
    /// An Investigation was answered.
    Investigation,
    /// The chain's signing key was set or replaced.
    Key,
    /// Older entries were pruned.
    Checkpoint,
    /// The operator found earlier entries missing or altered.
    Damage,
    /// A tombstone: it replaces a run of evicted entries.
    Eviction,
    /// Names an earlier chain that is no longer written.
    Closure,
}

/// The kinds that a requester can cause without any person's decision, with their stored names.
pub(super) const EVICTABLE_KINDS: [(Kind, &str); 5] = [
    (Kind::Request, "Request"),
    (Kind::Plan, "Plan"),
    (Kind::Refusal, "Refusal"),
    (Kind::Outcome, "Outcome"),
    (Kind::Investigation, "Investigation"),
];

/// One event, readable alone after its request is gone. Every string is already redacted and escaped.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Record {
    /// What happened.
    pub kind: Kind,
    /// Names an event that can happen once: a chain takes no second entry with this key.
    #[serde(skip_serializing_if = "is_default")]
    pub once: String,
    /// Who did it, as authenticated. Empty for the operator.
    #[serde(skip_serializing_if = "is_default")]
    pub actor: String,
    /// What happened, in the operator's words.
    pub summary: String,
    /// The Countersign resource in question.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource: Option<ObjectRef>,
    /// Its UID.
    #[serde(skip_serializing_if = "is_default")]
    pub uid: String,
    /// Who asked.
    #[serde(skip_serializing_if = "is_default")]
    pub requester: String,
    /// The requester's own words.
    #[serde(skip_serializing_if = "is_default")]
    pub untrusted_reason: String,
    /// The action asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action: Option<ActionKind>,
    /// The object acted on or looked at.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<ObjectRef>,
    /// The plan's digest.
    #[serde(skip_serializing_if = "is_default")]
    pub digest: String,
    /// The plan's diff.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub diff: Vec<String>,
    /// Who signed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub signers: Vec<Signer>,
    /// The request's final phase.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcome: Option<RequestPhase>,
    /// Why, as one word.
    #[serde(skip_serializing_if = "is_default")]
    pub reason: String,
    /// What the cluster said about a failure.
    #[serde(skip_serializing_if = "is_default")]
    pub untrusted_detail: String,
    /// The SHA-256 of the Transcript.
    #[serde(skip_serializing_if = "is_default")]
    pub transcript_sha256: String,
    /// Whatever else this kind of event has to say.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub details: BTreeMap<String, String>,
}

impl Record {
    /// Whether it shows that a person decided on the request: signed it, denied it, or cancelled another's.
    pub fn is_decision(&self) -> bool {
        let is_cancelled_by_another =
            self.outcome == Some(RequestPhase::Cancelled) && !self.actor.is_empty() && self.actor != self.requester;
        !self.signers.is_empty() || is_cancelled_by_another
    }

    /// Whether a tombstone may replace it, unless another entry shows that a person decided on its request.
    pub fn is_evictable(&self) -> bool {
        !self.is_decision() && EVICTABLE_KINDS.iter().any(|(kind, _)| *kind == self.kind)
    }
}

/// A person who signed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Signer {
    /// As authenticated.
    pub username: String,
    /// Their remark.
    #[serde(default, skip_serializing_if = "is_default")]
    pub comment: String,
}
