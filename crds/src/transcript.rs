//! The Transcript resource.

use chrono::{DateTime, Utc};
use kube::{CustomResource, Resource, ResourceExt, core::Request};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Action, ActionKind, Identity, ObjectRef, RemediationRequest, is_default,
    shell::{Shell, Visit},
};

/// The most bytes of output that a Transcript keeps.
pub const MAX_OUTPUT_BYTES: usize = 256 << 10;

/// What a command printed. It is not redacted, so agents cannot read it.
#[derive(CustomResource, Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "countersign.dev",
    version = "v1alpha1",
    kind = "Transcript",
    namespaced,
    category = "countersign",
    doc = "The output of a command on a node. Node approvers can read it; other approvers and agents cannot.",
    printcolumn = r#"{"name":"Request","type":"string","jsonPath":".spec.request"}"#,
    printcolumn = r#"{"name":"Exit","type":"integer","jsonPath":".spec.exitCode"}"#,
    printcolumn = r#"{"name":"Shared","type":"boolean","jsonPath":".spec.shared"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "self.shared || !oldSelf.shared",
    "message": "sharing cannot be undone; delete the Evidence to remove the copy"
}]))]
pub struct TranscriptSpec {
    /// The RemediationRequest's name.
    pub request: String,
    /// Its namespace, if that is not this object's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request_namespace: Option<String>,
    /// Who asked. They cannot share it.
    pub requester: String,
    /// The action that ran.
    pub action: ActionKind,
    /// Where it ran.
    pub target: ObjectRef,
    /// The digest of the debug image that ran, as the kubelet reported it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub image_id: String,
    /// The command's exit code, where it is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    /// The output, one escaped line each.
    #[serde(default)]
    pub untrusted_output: Vec<String>,
    /// Whether output beyond 256 KiB was dropped.
    #[serde(default, skip_serializing_if = "is_default")]
    pub truncated: bool,
    /// The SHA-256 of the lines, each followed by a newline. The audit holds it too. Empty while a shell is open.
    pub sha256: String,
    /// When the output was last saved while the shell was open.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checkpoint_time: Option<DateTime<Utc>>,
    /// Set this to true to give the requester a redacted copy as Evidence. It stays false until the quorum has set it.
    // Left out while false, so that the operator does not own it and a server-side apply does not conflict.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(extend("default" = false))]
    pub shared: bool,
    /// Who has agreed to share it. Admission writes this.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub share_signatures: Vec<ShareSignature>,
    /// Who shared it. Admission writes this.
    #[serde(default, skip_serializing_if = "is_default")]
    pub shared_by: String,
    /// The operator's seal over who shared what.
    #[serde(default, skip_serializing_if = "is_default")]
    pub share_seal: String,
    /// The shell, if the request was for one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shell: Option<Shell>,
    /// Who may attach to it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub signers: Vec<String>,
    /// A signer sets this to true to be let in. Admission turns it into a visit.
    #[serde(default, skip_serializing_if = "is_default")]
    pub attach: bool,
    /// Who attached, and when. Admission writes this.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub visits: Vec<Visit>,
}

/// What a command in a pod printed. RBAC grants access by kind, so this is a separate kind with the same fields.
#[derive(CustomResource, Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "countersign.dev",
    version = "v1alpha1",
    kind = "PodTranscript",
    namespaced,
    category = "countersign",
    doc = "The output of a command in a pod. Workload approvers can read it; node approvers and agents cannot.",
    printcolumn = r#"{"name":"Request","type":"string","jsonPath":".spec.request"}"#,
    printcolumn = r#"{"name":"Exit","type":"integer","jsonPath":".spec.exitCode"}"#,
    printcolumn = r#"{"name":"Shared","type":"boolean","jsonPath":".spec.shared"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(transparent)]
pub struct PodTranscriptSpec(pub TranscriptSpec);

/// One person's agreement to share the output.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ShareSignature {
    /// Who agreed, as authenticated, without their groups.
    #[serde(flatten)]
    pub signer: Identity,
    /// The operator's seal over the object's UID, the output's hash and the signer. Empty in a dry run.
    pub seal: String,
}

/// The kind and namespace in which output is stored: those that the action's signers can read.
///
/// Both kinds decode as [`Transcript`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    action: ActionKind,
    /// The target pod's namespace; for a node, the request's.
    pub namespace: String,
}

impl Location {
    /// The location for `action` in `namespace`.
    pub fn new(action: ActionKind, namespace: &str) -> Self {
        Self { action, namespace: namespace.into() }
    }

    /// The location of the output of `request`.
    pub fn from_request(request: &RemediationRequest) -> Self {
        let target_namespace = match &request.spec.action {
            Action::Exec(parameters) | Action::DebugContainer(parameters) => parameters.namespace.clone(),
            _ => None,
        };
        let namespace = target_namespace.or_else(|| request.namespace()).unwrap_or_default();
        Self { action: request.spec.action.kind(), namespace }
    }

    /// `Transcript` or `PodTranscript`.
    pub fn kind(&self) -> &'static str {
        if self.action == ActionKind::NodeDebug { "Transcript" } else { "PodTranscript" }
    }

    /// The builder of API requests for this kind and namespace.
    pub fn to_collection(&self) -> Request {
        let namespace = Some(self.namespace.as_str());
        if self.action == ActionKind::NodeDebug {
            Request::new(Transcript::url_path(&(), namespace))
        } else {
            Request::new(PodTranscript::url_path(&(), namespace))
        }
    }
}

impl TranscriptSpec {
    /// One with no output yet.
    pub fn new(request: String, requester: String, action: ActionKind, target: ObjectRef) -> Self {
        Self {
            request,
            request_namespace: None,
            requester,
            action,
            target,
            image_id: String::new(),
            exit_code: None,
            untrusted_output: Vec::new(),
            truncated: false,
            sha256: String::new(),
            checkpoint_time: None,
            shared: false,
            share_signatures: Vec::new(),
            shared_by: String::new(),
            share_seal: String::new(),
            shell: None,
            signers: Vec::new(),
            attach: false,
            visits: Vec::new(),
        }
    }

    /// Whether it holds all its output.
    pub fn is_complete(&self) -> bool {
        !self.sha256.is_empty()
    }
}
