//! The operator's settings. The chart renders them; it also holds their defaults.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::Context;
use countersign_collect::{discovery::CustomResources, prometheus};
use countersign_crds::{ActionKind, Span};
use countersign_diagnose::Accepted;
use serde::Deserialize;

/// The file that `COUNTERSIGN_CONFIG` names.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Config {
    /// The operator's own namespace.
    pub namespace: String,
    /// The name of its ServiceAccount, Service, Lease and webhook configuration, and the stem of its Secrets' names.
    pub name: String,
    /// Namespaces whose Investigations and requests may reach beyond themselves.
    pub cluster_namespaces: Vec<String>,
    /// A banner that every answer carries.
    pub notice: String,
    pub ports: Ports,
    pub debug: DebugPods,
    pub actions: BTreeMap<ActionKind, ActionSettings>,
    pub signers: Signers,
    pub clocks: Clocks,
    pub limits: Limits,
    /// How long signed Approvals and Transcripts are kept, whatever the request's TTL.
    pub retention: Span,
    /// error, warn, info, debug or trace.
    pub log_level: String,
    pub redaction: Redaction,
    pub keys: KeySettings,
    pub audit: AuditSettings,
    pub notify: Notify,
    pub investigate_secrets: bool,
    pub custom_resources: Vec<CustomResources>,
    pub accepted_findings: Vec<Accepted>,
    pub prometheus: Option<prometheus::Settings>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ports {
    pub webhook: u16,
    /// Serves `/healthz`, `/readyz` and `/metrics`.
    pub metrics: u16,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct DebugPods {
    pub namespace: String,
    pub image: String,
    pub image_pull_secrets: Vec<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ActionSettings {
    pub enabled: bool,
    /// Where the action may run; empty means everywhere.
    pub namespaces: Vec<String>,
    /// The kinds that `delete` may remove.
    pub kinds: Vec<String>,
}

/// Which usernames are people. In a pattern, `*` stands for any text.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Signers {
    pub quorum: u32,
    pub allow: Vec<String>,
    pub deny: Vec<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Clocks {
    pub decide_within: Span,
    pub start_within: Span,
    pub healthy_within: Span,
    pub stable_for: Span,
}

/// What one requester or target can take up.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Limits {
    pub pending_requests: u32,
    pub requests_per_minute: u32,
    /// Bounds how fast one requester can grow the audit, which is never pruned.
    pub requests_per_day: u32,
    pub investigations_per_minute: u32,
    pub investigation_burst: u32,
    /// The budget for one tenant's Evidence, within `storage_mebibytes`.
    pub evidence_mebibytes: u32,
    /// The budget for the live objects of all our kinds together.
    pub storage_mebibytes: u32,
    /// Bounds the revisions that etcd keeps until it compacts, for one tenant.
    pub write_mebibytes_per_minute: u32,
    /// Failures or denials in a row after which a target is paused.
    pub pause_after: u32,
    pub pause_for: Span,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Redaction {
    /// An administrator's own regular expressions.
    pub patterns: Vec<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct KeySettings {
    /// Zero means only on demand.
    pub rotate_every: Span,
}

/// How many segments of each chain are kept; zero keeps all.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct AuditSettings {
    pub keep_read_segments: usize,
    pub keep_action_segments: usize,
}

/// The outgoing webhook. It is off without `url` and `urlFile`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Notify {
    pub url: String,
    /// Holds the URL, and is read for each message.
    pub url_file: Option<PathBuf>,
    pub format: NotifyFormat,
    /// More certificate authorities to trust, in PEM.
    pub ca_file: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum NotifyFormat {
    #[default]
    Json,
    Slack,
}

impl Config {
    pub fn load(path: &Path) -> anyhow::Result<Self> {
        let yaml = std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
        serde_saphyr::from_str(&yaml).with_context(|| format!("{} is not a valid configuration", path.display()))
    }

    /// Whether `namespace` is the operator's or the debug pods'.
    pub fn is_own_namespace(&self, namespace: &str) -> bool {
        namespace == self.namespace || namespace == self.debug.namespace
    }

    pub fn is_cluster_namespace(&self, namespace: &str) -> bool {
        self.cluster_namespaces.iter().any(|listed| listed == namespace)
    }

    /// The key under which `username` counts against the limits: its group, except for a ServiceAccount in
    /// `cluster_namespaces`, which administrators control.
    pub fn get_tenant<'a>(&self, username: &'a str) -> &'a str {
        let group = crate::signers::get_username_group(username);
        let namespace = group.strip_prefix("system:serviceaccount:");
        if namespace.is_some_and(|namespace| self.is_cluster_namespace(namespace)) { username } else { group }
    }

    /// Whether a resource in `own` may concern `reach`: a namespace or, as `None`, the whole cluster or a node.
    pub fn check_reach(&self, own: &str, reach: Option<&str>) -> Result<(), String> {
        if reach == Some(own) || self.is_cluster_namespace(own) {
            return Ok(());
        }
        let places = match self.cluster_namespaces.as_slice() {
            [] => "a namespace that an administrator adds to the chart's clusterNamespaces".into(),
            listed => format!("{} (the chart's clusterNamespaces)", listed.join(" or ")),
        };
        Err(format!(
            "whoever can read namespace {own} would see the result, so it may not reach other namespaces or nodes; create it in {places}"
        ))
    }

    /// The settings of `action`, if it is enabled.
    pub fn enabled(&self, action: ActionKind) -> Option<&ActionSettings> {
        self.actions.get(&action).filter(|settings| settings.enabled)
    }
}
