//! The CountersignPolicy resource.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ActionKind, Span, is_default, text};

/// Stricter terms for some requests. A policy can only tighten; of all that match, the strictest term wins.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "countersign.dev",
    version = "v1alpha1",
    kind = "CountersignPolicy",
    category = "countersign",
    doc = "Stricter terms for some RemediationRequests. No policy can approve anything.",
    printcolumn = r#"{"name":"Quorum","type":"integer","jsonPath":".spec.quorum"}"#,
    printcolumn = r#"{"name":"Refuse","type":"boolean","jsonPath":".spec.refuse"}"#,
    printcolumn = r#"{"name":"Cooldown","type":"string","jsonPath":".spec.cooldown"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "!has(self.quorum) || self.quorum >= 1",
    "message": "quorum must be at least 1: nothing is ever approved without a person"
}]))]
pub struct PolicySpec {
    /// Which requests this applies to. Empty matches all.
    #[serde(default, rename = "match", skip_serializing_if = "is_default")]
    pub matches: PolicyMatch,
    /// How many different people must approve.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(max = 10))]
    pub quorum: Option<u32>,
    /// Each signer must be in one of these groups, besides holding the verb approve.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), inner(length(min = 1, max = 253), pattern(text::PRINTABLE)))]
    pub signer_groups: Vec<String>,
    /// The time to decide, if shorter than the chart's, such as 15m.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub decide_within: Option<Span>,
    /// The time from the last signature to the start, if shorter than the chart's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub start_within: Option<Span>,
    /// How long after one action on a target the next is refused. At most 24h.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cooldown: Option<Span>,
    /// Refuse every matching request.
    #[serde(default, skip_serializing_if = "is_default")]
    pub refuse: bool,
    /// Who last changed this policy, for the audit. Admission writes this.
    #[serde(default, skip_serializing_if = "is_default")]
    pub changed_by: String,
}

/// Which requests a policy applies to. Every field that is set must match.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PolicyMatch {
    /// The target's namespace. For a node, which has none, the request's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 256), inner(length(max = 63), pattern(text::NAME)))]
    pub namespaces: Vec<String>,
    /// Labels of that namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace_selector: Option<LabelSelector>,
    /// The actions, such as rollback.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub actions: Vec<ActionKind>,
}
