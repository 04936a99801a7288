//! The Approval resource.

use chrono::{DateTime, Utc};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Identity, Plan, RequestPhase, Span, is_default, text};

/// A plan that waits for people. Set decision to Approved or Denied; only that, comment and cancelled can change.
#[derive(CustomResource, Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "countersign.dev",
    version = "v1alpha1",
    kind = "Approval",
    namespaced,
    status = "ApprovalStatus",
    category = "countersign",
    doc = "The plan of a RemediationRequest. A person signs it by setting spec.decision.",
    printcolumn = r#"{"name":"Action","type":"string","jsonPath":".spec.plan.action"}"#,
    printcolumn = r#"{"name":"Target","type":"string","jsonPath":".spec.plan.target.name"}"#,
    printcolumn = r#"{"name":"Requester","type":"string","jsonPath":".spec.request.requester"}"#,
    printcolumn = r#"{"name":"Decision","type":"string","jsonPath":".spec.decision"}"#,
    printcolumn = r#"{"name":"Outcome","type":"string","jsonPath":".status.outcome"}"#,
    printcolumn = r#"{"name":"Decide by","type":"string","priority":1,"jsonPath":".spec.terms.decideBy"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "oldSelf.decision == 'Pending' || self.decision == oldSelf.decision",
    "message": "this decision is final; set spec.cancelled to stop the request, or ask for a new one"
}]))]
pub struct ApprovalSpec {
    /// Set this to Approved or Denied. It stays Pending until enough people have approved; one denial ends it.
    #[serde(default)]
    pub decision: Decision,
    /// An optional remark, kept with your signature and in the audit.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 500), pattern(text::PRINTABLE))]
    pub comment: String,
    /// An eligible signer sets this to true to cancel the request, before or after it was signed. It cannot be unset.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cancelled: bool,
    /// Who cancelled the request. Admission writes this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cancellation: Option<Cancellation>,
    /// An eligible signer sets this to true in a server-side dry run, whose response then has the unredacted plan.diff.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reveal: bool,
    /// What will be done.
    pub plan: Plan,
    /// The request that this answers.
    pub request: Origin,
    /// Who must sign, and by when.
    pub terms: Terms,
    /// Identifies the writes, the state that they assume and the terms. The Approval's name ends in its start.
    pub digest: String,
    /// The operator's seal over plan, request, terms and digest.
    pub seal: String,
    /// Who has signed. Admission writes this.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub signatures: Vec<Signature>,
}

/// Pending, Approved or Denied.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Decision {
    #[default]
    Pending,
    Approved,
    Denied,
}

/// The request behind an Approval.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Origin {
    /// The RemediationRequest's name.
    pub name: String,
    /// Its UID.
    pub uid: String,
    /// Who asked, as authenticated.
    pub requester: String,
    /// The requester's own words. Judge by the plan, not by these.
    pub untrusted_reason: String,
    /// The Investigation that the requester says led to it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub untrusted_investigation: Option<String>,
    /// The identity of the audit chain that recorded the request. The signatures count in no other chain.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub audit_chain: Option<String>,
}

/// A signer's cancellation of a request.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Cancellation {
    /// Who cancelled, as authenticated.
    pub username: String,
    /// The operator's seal over the Approval's UID and the username. Empty in a dry run.
    pub seal: String,
}

/// Who must sign, and by when.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Terms {
    /// How many different people must approve.
    pub quorum: u32,
    /// Each signer must be in at least one group of every list.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub signer_groups: Vec<Vec<String>>,
    /// After this, signatures are refused.
    pub decide_by: DateTime<Utc>,
    /// The action must start this soon after the last signature.
    pub start_within: Span,
    /// The CountersignPolicies that set these terms.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub policies: Vec<String>,
}

/// One person's decision.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Signature {
    /// Who signed, as authenticated.
    #[serde(flatten)]
    pub signer: Identity,
    /// The signer's UID, groups and extra attributes, encrypted. The operator reviews the signer's access with them again.
    #[serde(default, rename = "encryptedIdentity", skip_serializing_if = "is_default")]
    pub encrypted_identity: String,
    /// Approved or Denied.
    pub decision: Decision,
    /// The signer's remark.
    #[serde(default, skip_serializing_if = "is_default")]
    pub comment: String,
    /// When.
    pub time: DateTime<Utc>,
    /// The operator's seal over the Approval's UID, the digest and this signature. Empty in a dry run.
    pub seal: String,
}

/// How the request ended.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ApprovalStatus {
    /// The request's final phase. Once it is set, signatures are refused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outcome: Option<RequestPhase>,
    /// Why.
    #[serde(default)]
    pub message: String,
}
