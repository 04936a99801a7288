//! The Investigation resource.

use chrono::{DateTime, Utc};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Condition, Finding, NameRef, NotChecked, Requester, Span, Target, is_default, text};

/// The most bytes in a summary.
pub const MAX_SUMMARY_BYTES: usize = 2048;
/// The most findings in a status.
pub const MAX_FINDINGS: usize = 10;

/// A read-only question about the cluster. The answer holds only what its requester may see.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "countersign.dev",
    version = "v1alpha1",
    kind = "Investigation",
    namespaced,
    status = "InvestigationStatus",
    shortname = "inv",
    category = "countersign",
    doc = "A read-only question about the cluster, which the operator answers in the status.",
    printcolumn = r#"{"name":"Check","type":"string","jsonPath":".spec.check"}"#,
    printcolumn = r#"{"name":"Target","type":"string","jsonPath":".spec.target.name"}"#,
    printcolumn = r#"{"name":"Phase","type":"string","jsonPath":".status.phase"}"#,
    printcolumn = r#"{"name":"Findings","type":"integer","jsonPath":".status.totalFindings"}"#,
    printcolumn = r#"{"name":"Top","type":"string","jsonPath":".status.findings[0].code"}"#,
    printcolumn = r#"{"name":"Requester","type":"string","priority":1,"jsonPath":".spec.requester.username"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "!(has(self.target) && has(self.allNamespaces) && self.allNamespaces)",
    "message": "target and allNamespaces exclude each other; remove one, or set target.namespace"
}]))]
pub struct InvestigationSpec {
    /// Which check to run.
    #[serde(default)]
    pub check: Check,
    /// The object to look at. Without it, the whole namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<Target>,
    /// A label selector, such as app=web,tier!=cache.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 1024), pattern(r"^[ -~]*$"))]
    pub selector: String,
    /// Another namespace to look at. Only in the chart's clusterNamespaces.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), pattern(text::NAME))]
    pub namespace: Option<String>,
    /// Look at every namespace. Only in the chart's clusterNamespaces.
    #[serde(default, skip_serializing_if = "is_default")]
    pub all_namespaces: bool,
    /// Which log lines the Logs check reads.
    #[serde(default, skip_serializing_if = "is_default")]
    pub logs: LogOptions,
    /// How far back Events, Metrics and CostScan look, such as 6h.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub window: Option<Span>,
    /// Run one part of a scan only, such as rbac.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 32), pattern(r"^[-a-z]*$"))]
    pub part: String,
    /// The UID of the kube-system namespace. Every other cluster refuses this Investigation.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 64), pattern(r"^[-a-zA-Z0-9]*$"))]
    pub cluster: String,
    /// Raise this to look again. It is the only field that can change.
    #[serde(default = "first_run")]
    #[schemars(range(min = 1, max = 1_000_000))]
    pub run: u32,
    /// Seconds after which a finished Investigation is deleted, with its Evidence.
    #[serde(default = "one_hour")]
    #[schemars(range(max = 86_400))]
    pub ttl_seconds_after_finished: u32,
    /// Who asked. Admission writes this; leave it out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub requester: Option<Requester>,
}

const fn first_run() -> u32 {
    1
}

const fn one_hour() -> u32 {
    3600
}

impl Default for InvestigationSpec {
    fn default() -> Self {
        Self {
            check: Check::default(),
            target: None,
            selector: String::new(),
            namespace: None,
            all_namespaces: false,
            logs: LogOptions::default(),
            window: None,
            part: String::new(),
            cluster: String::new(),
            run: first_run(),
            ttl_seconds_after_finished: one_hour(),
            requester: None,
        }
    }
}

impl InvestigationSpec {
    /// The namespace in question, for an Investigation that lives in `own`. `None` means all of them.
    pub fn scope<'a>(&'a self, own: &'a str) -> Option<&'a str> {
        let named = self.target.as_ref().and_then(|target| target.namespace.as_deref()).or(self.namespace.as_deref());
        (!self.all_namespaces).then(|| named.unwrap_or(own))
    }
}

/// The checks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[expect(missing_docs, reason = "each has its own section in the manual")]
pub enum Check {
    #[default]
    Diagnose,
    ClusterStatus,
    Events,
    Logs,
    Metrics,
    SecurityScan,
    NetworkScan,
    CostScan,
    OutdatedScan,
    Karpenter,
}

/// Which log lines to read.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LogOptions {
    /// How far back to read. Defaults to 15m.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub since: Option<Span>,
    /// Keep only lines that match this regular expression after redaction.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 256), pattern(text::PRINTABLE))]
    pub grep: String,
    /// Read this container only.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 63), pattern(r"^[-a-z0-9]*$"))]
    pub container: String,
    /// Read the run before the current one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub previous: bool,
}

/// Pending, Completed or Failed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[expect(missing_docs, reason = "the names say it")]
pub enum InvestigationPhase {
    #[default]
    Pending,
    Completed,
    Failed,
}

/// The answer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct InvestigationStatus {
    /// Completed means that the check ran, whatever it found. Failed says why in the summary.
    #[serde(default)]
    pub phase: InvestigationPhase,
    /// The generation that was answered.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// The spec.run that was answered.
    #[serde(default)]
    pub run: u32,
    /// When the cluster was looked at.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_at: Option<DateTime<Utc>>,
    /// The answer in the operator's own words, at most 2 KiB.
    #[serde(default)]
    pub summary: String,
    /// The ten findings that matter most, one per root cause.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<Finding>,
    /// How many findings there are; the Evidence holds the rest.
    #[serde(default)]
    pub total_findings: u32,
    /// How many further findings an administrator has accepted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub accepted_findings: u32,
    /// What could not be read, and why. It is not known to be healthy.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub not_checked: Vec<NotChecked>,
    /// The Evidence that holds the bulk data.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evidence_ref: Option<NameRef>,
    /// A banner from the cluster's administrator.
    #[serde(default, skip_serializing_if = "is_default")]
    pub notice: String,
    /// Ready, Reconciling, Stalled, and Finished, which turns true on failure too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
}
