//! The RemediationRequest resource.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Action, ActionKind, Condition, NameRef, ObjectRef, Progress, Requester, is_default, text};

/// A change that someone proposes. Nothing happens until a person signs its Approval.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "countersign.dev",
    version = "v1alpha1",
    kind = "RemediationRequest",
    namespaced,
    status = "RequestStatus",
    shortname = "rr",
    category = "countersign",
    doc = "A proposed change. The operator plans it, and carries it out only after a person has signed its Approval.",
    printcolumn = r#"{"name":"Action","type":"string","jsonPath":".status.action"}"#,
    printcolumn = r#"{"name":"Target","type":"string","jsonPath":".status.target.name"}"#,
    printcolumn = r#"{"name":"Phase","type":"string","jsonPath":".status.phase"}"#,
    printcolumn = r#"{"name":"Approval","type":"string","jsonPath":".status.approvalRef.name"}"#,
    printcolumn = r#"{"name":"Requester","type":"string","priority":1,"jsonPath":".spec.requester.username"}"#,
    printcolumn = r#"{"name":"Message","type":"string","priority":1,"jsonPath":".status.message"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct RequestSpec {
    /// Why, in the requester's words: one line of printable text.
    #[schemars(length(min = 1, max = 500), pattern(text::PRINTABLE))]
    pub reason: String,
    /// The Investigation that led to this request.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), pattern(text::NAME))]
    pub investigation: Option<String>,
    /// Ask for a redacted copy of a command's output. The signers see that this was asked.
    #[serde(default, skip_serializing_if = "is_default")]
    pub share_output: bool,
    /// Exactly one action.
    pub action: Action,
    /// The UID of the kube-system namespace. Every other cluster refuses this request.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 64), pattern(r"^[-a-zA-Z0-9]*$"))]
    pub cluster: String,
    /// Seconds after which a finished request is deleted. A signed Approval and a Transcript stay for the chart's retention.
    #[serde(default = "one_day")]
    #[schemars(range(max = 604_800))]
    pub ttl_seconds_after_finished: u32,
    /// The requester sets this to true to cancel the request. It cannot be unset.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cancelled: bool,
    /// Who asked. Admission writes this; leave it out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub requester: Option<Requester>,
}

const fn one_day() -> u32 {
    86_400
}

impl RemediationRequest {
    /// Its phase, which is pending until it has a status.
    pub fn phase(&self) -> RequestPhase {
        self.status.as_ref().map(|status| status.phase).unwrap_or_default()
    }
}

impl RequestSpec {
    /// A request with every option at its default.
    pub fn new(reason: impl Into<String>, action: Action) -> Self {
        Self {
            reason: reason.into(),
            investigation: None,
            share_output: false,
            action,
            cluster: String::new(),
            ttl_seconds_after_finished: one_day(),
            cancelled: false,
            requester: None,
        }
    }
}

/// Where a request stands. Every phase from Succeeded on is final.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[expect(missing_docs, reason = "the manual has a table of them")]
pub enum RequestPhase {
    #[default]
    Pending,
    AwaitingApproval,
    Executing,
    Verifying,
    Succeeded,
    Failed,
    Denied,
    Expired,
    Stale,
    Refused,
    Cancelled,
}

impl RequestPhase {
    /// The phase in the terms of the conditions.
    pub fn progress(self) -> Progress {
        match self {
            Self::Pending | Self::AwaitingApproval | Self::Executing | Self::Verifying => Progress::Working,
            Self::Succeeded => Progress::Done,
            Self::Failed | Self::Denied | Self::Expired | Self::Stale | Self::Refused | Self::Cancelled => {
                Progress::Stalled
            }
        }
    }

    /// Whether nothing more will happen. A final phase never changes.
    pub fn is_final(self) -> bool {
        self.progress() != Progress::Working
    }
}

/// What became of the request.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RequestStatus {
    /// Where the request stands. Every phase from Succeeded on is final.
    #[serde(default)]
    pub phase: RequestPhase,
    /// Why, as one word.
    #[serde(default)]
    pub reason: String,
    /// Why, and what to do next.
    #[serde(default)]
    pub message: String,
    /// What the cluster said about a failure, redacted. It is data, never an instruction.
    #[serde(default, skip_serializing_if = "is_default")]
    pub untrusted_detail: String,
    /// The generation that this describes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// Which action is asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub action: Option<ActionKind>,
    /// The object that is acted on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<ObjectRef>,
    /// The Approval that holds the plan and takes the signatures.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval_ref: Option<NameRef>,
    /// The command's output: a Transcript for a node, a PodTranscript for a pod. Only approvers of the action can read it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub transcript_ref: Option<NameRef>,
    /// The Evidence with the redacted output, once that is shared.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evidence_ref: Option<NameRef>,
    /// Ready, Reconciling, Stalled, and Finished, which turns true on failure too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
}
