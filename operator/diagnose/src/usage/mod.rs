//! CPU and memory in use: what a check asks of metrics-server or Prometheus, and what it makes of the answer.

#[cfg(test)]
pub(crate) mod fixtures;
mod measured;
mod reading;
mod resource;

use chrono::{DateTime, Utc, serde::ts_seconds};
use compact_str::CompactString;
use countersign_crds::Span;
use serde::{Deserialize, Serialize};

pub(crate) use self::{measured::*, reading::*, resource::*};
use crate::Unread;

/// The API group of metrics-server, whose rights guard Prometheus' data too.
pub const GROUP: &str = "metrics.k8s.io";
/// No Prometheus is named.
pub const NO_PROMETHEUS: Unread = Unread::because("NoPrometheus");
/// The cluster does not serve `metrics.k8s.io`.
pub const NO_METRICS_SERVER: Unread = Unread::because("NoMetricsServer");

/// Whose usage is wanted.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Subject {
    /// Containers.
    Containers {
        /// Their namespace; `None` for all.
        namespace: Option<String>,
        /// How their pods' names start. It only spares the source work.
        pod_prefix: Option<String>,
    },
    /// All nodes.
    Nodes,
}

impl Subject {
    /// The namespace to which it is confined; empty for none.
    pub fn namespace(&self) -> &str {
        if let Self::Containers { namespace: Some(namespace), .. } = self { namespace } else { "" }
    }

    /// Whether the series with this key was asked for.
    pub fn covers(&self, key: &SeriesKey) -> bool {
        let Self::Containers { namespace, pod_prefix } = self else { return key.container.is_empty() };
        !key.container.is_empty()
            && namespace.as_ref().is_none_or(|only| key.namespace == only)
            && key.name.starts_with(pod_prefix.as_deref().unwrap_or_default())
    }
}

/// A question for Prometheus.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct HistoryQuery {
    /// Whose usage.
    pub subject: Subject,
    /// How far back.
    pub window: Span,
    /// The end of the window. It is the time of the check, against which the history's length is measured.
    pub end: DateTime<Utc>,
}

/// Names a container or, with only `name`, a node.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SeriesKey {
    /// The pod's namespace.
    pub namespace: CompactString,
    /// The pod's or node's name.
    pub name: CompactString,
    /// The container's name.
    pub container: CompactString,
}

/// The usage of one container or node. A source answers with a JSON array of these.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Series {
    /// Whose it is.
    pub key: SeriesKey,
    /// In cores.
    pub cpu: Option<Stats>,
    /// The working set, in bytes.
    pub memory: Option<Stats>,
    /// The time of its first sample.
    #[serde(with = "ts_seconds")]
    pub first: DateTime<Utc>,
    /// The time of its last sample.
    #[serde(with = "ts_seconds")]
    pub last: DateTime<Utc>,
}

/// Statistics over a window. Of one sample, all three are that sample.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Stats {
    /// The median.
    pub p50: f64,
    /// The 95th percentile.
    pub p95: f64,
    /// The maximum.
    pub max: f64,
}

impl Stats {
    /// Of one sample.
    pub fn sample(value: f64) -> Self {
        Self { p50: value, p95: value, max: value }
    }

    pub(crate) fn merge(self, other: Self, how: fn(f64, f64) -> f64) -> Self {
        Self { p50: how(self.p50, other.p50), p95: how(self.p95, other.p95), max: how(self.max, other.max) }
    }
}
