//! Usage from the resource metrics API, which metrics-server serves, or from its saved output.

use chrono::{DateTime, Utc};
use countersign_diagnose::{
    Unread,
    model::{Kind, group_of},
    quantity::Quantity,
    usage::{GROUP, NO_METRICS_SERVER, Series, SeriesKey, Stats, Subject},
};
use kube::Client;
use serde::Deserialize;

use crate::api::{self, Served};

/// Kubernetes' own limit on a cluster's containers.
const MAX_SERIES: usize = 300_000;

#[derive(Deserialize)]
struct Sample {
    metadata: Names,
    timestamp: DateTime<Utc>,
    /// A node's.
    usage: Option<Amounts>,
    /// A pod's.
    containers: Option<Vec<Container>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Names {
    namespace: String,
    name: String,
}

#[derive(Deserialize)]
struct Container {
    name: String,
    usage: Amounts,
}

#[derive(Deserialize)]
struct Amounts {
    cpu: Option<Quantity>,
    memory: Option<Quantity>,
}

fn kind_of(nodes: bool) -> Kind {
    if nodes {
        Kind::custom(GROUP, "NodeMetrics", "nodes", false)
    } else {
        Kind::custom(GROUP, "PodMetrics", "pods", true)
    }
}

/// The kind of a saved PodMetrics or NodeMetrics.
pub(crate) fn kind(api_version: &str, name: &str) -> Option<Kind> {
    (group_of(api_version) == GROUP).then(|| kind_of(name == "NodeMetrics"))
}

/// The series in one PodMetrics or NodeMetrics.
pub(crate) fn parse(json: &str) -> serde_json::Result<Vec<Series>> {
    let Sample { metadata, timestamp, usage, containers } = serde_json::from_str(json)?;
    let containers = containers.into_iter().flatten().map(|container| (container.name, container.usage));
    let series = containers.chain(usage.map(|usage| (String::new(), usage))).map(|(container, usage)| {
        let [cpu, memory] = [usage.cpu, usage.memory].map(|amount| amount.map(|amount| Stats::sample(amount.as_f64())));
        let (namespace, name) = (metadata.namespace.as_str().into(), metadata.name.as_str().into());
        let key = SeriesKey { namespace, name, container: container.into() };
        Series { key, cpu, memory, first: timestamp, last: timestamp }
    });
    Ok(series.collect())
}

/// The latest sample of everything that `subject` covers. One that cannot be read is left out, and so is missed by name.
pub(crate) async fn live(client: &Client, subject: &Subject) -> Result<Vec<Series>, Unread> {
    let (kind, namespace) = (kind_of(*subject == Subject::Nodes), subject.namespace());
    if !api::is_plain(namespace) {
        return Err(Unread::UNAVAILABLE);
    }
    // v1 has the same fields, and exists since Kubernetes 1.37.
    for version in ["v1beta1", "v1"] {
        let mut series = Vec::new();
        let keep = |json: &str| series.extend(parse(json).into_iter().flatten().take(MAX_SERIES - series.len()));
        match (Served { kind, version: version.into() }).list(client, namespace, keep).await {
            Err(error) if error.code() == Some(404) => {}
            Err(error) => return Err(error.into()),
            Ok(_) => return Ok(series),
        }
    }
    Err(NO_METRICS_SERVER)
}

/// The answer to a fetch of usage: only what `subject` covers, whatever the source sent.
pub(crate) fn answer(subject: &Subject, series: &[Series]) -> Result<String, Unread> {
    let covered = Vec::from_iter(series.iter().filter(|series| subject.covers(&series.key)));
    serde_json::to_string(&covered).or(Err(Unread::UNAVAILABLE))
}
