//! Workloads and usage for the tests of the checks that read them.

use chrono::{DateTime, TimeDelta, Utc};
use countersign_crds::ActionKind;
use serde_json::{Value, json};

use super::{MIB, NO_METRICS_SERVER, NO_PROMETHEUS, Series, SeriesKey, Stats};
use crate::{Fetch, testing::Cluster};

/// The time so long before the test's, such as `3h`.
pub fn ago(span: &str) -> DateTime<Utc> {
    Cluster::NOW.parse::<DateTime<Utc>>().unwrap() - span.parse::<countersign_crds::Span>().unwrap().delta()
}

/// The name of a pod of [`deployment`].
pub fn pod(name: &str, index: usize) -> String {
    format!("{name}-7d4b9c6f58-x2x9{}", ["b", "c", "d", "f"][index])
}

/// A Deployment, its ReplicaSet and then its pods, which run the container `app` on `node-1`.
pub fn deployment(name: &str, pods: usize, resources: Value) -> Value {
    let spec = json!({"nodeName": "node-1", "containers": [{"name": "app", "image": format!("{name}:1.0"), "resources": resources}]});
    let (set, labels) = (format!("{name}-7d4b9c6f58"), json!({"app": name}));
    let owned = |name: &str, kind: &str, owner: &str| json!({"name": name, "labels": labels, "ownerReferences": [{"kind": kind, "name": owner, "controller": true}]});
    let workload = json!({"replicas": pods, "template": {"spec": spec}});
    let controllers = [
        json!({"kind": "Deployment", "metadata": {"name": name, "labels": labels}, "spec": workload}),
        json!({"kind": "ReplicaSet", "metadata": owned(&set, "Deployment", name), "spec": workload}),
    ];
    let status = json!({"phase": "Running", "startTime": ago("9d")});
    let pods = (0..pods).map(|index| json!({"kind": "Pod", "metadata": owned(&pod(name, index), "ReplicaSet", &set), "spec": spec, "status": status}));
    controllers.into_iter().chain(pods).collect()
}

/// The container `app` of a pod in `shop`, over `span`: p50, p95 and maximum in millicores and in mebibytes.
pub fn series(pod: &str, cpu: [u32; 3], memory: [u32; 3], span: &str) -> Series {
    let stats = |amounts: [u32; 3], unit: f64| {
        let [p50, p95, max] = amounts.map(|amount| f64::from(amount) * unit);
        Some(Stats { p50, p95, max })
    };
    let key = SeriesKey { namespace: "shop".into(), name: pod.into(), container: "app".into() };
    Series {
        key,
        cpu: stats(cpu, 0.001),
        memory: stats(memory, MIB),
        first: ago(span),
        last: ago("0s") - TimeDelta::seconds(20),
    }
}

/// One sample of the same.
pub fn sample(pod: &str, cpu: u32, memory: u32) -> Series {
    series(pod, [cpu; 3], [memory; 3], "20s")
}

impl Cluster {
    /// With only a Prometheus.
    pub fn history(self, series: Vec<Series>) -> Self {
        self.answering(move |fetch| match fetch {
            Fetch::History(query) => {
                Some(Ok(json!(Vec::from_iter(series.iter().filter(|it| query.subject.covers(&it.key)))).to_string()))
            }
            Fetch::Sample(_) => Some(Err(NO_METRICS_SERVER)),
            _ => None,
        })
    }

    /// With only a metrics-server.
    pub fn samples(self, series: Vec<Series>) -> Self {
        self.answering(move |fetch| match fetch {
            Fetch::Sample(subject) => {
                Some(Ok(json!(Vec::from_iter(series.iter().filter(|it| subject.covers(&it.key)))).to_string()))
            }
            Fetch::History(_) => Some(Err(NO_PROMETHEUS)),
            _ => None,
        })
    }

    /// With `setResources` enabled.
    pub fn resizable(mut self) -> Self {
        self.settings.actions.insert(ActionKind::SetResources, Default::default());
        self
    }

    /// With `spec.part` and `spec.window`; either may be empty.
    pub fn asking(mut self, part: &str, window: &str) -> Self {
        (self.spec.part, self.spec.window) = (part.into(), window.parse().ok());
        self
    }
}

impl crate::testing::Said {
    /// Why `what` was not checked.
    pub fn unread(&self, what: &str) -> Option<&str> {
        self.status.not_checked.iter().find(|it| it.what == what).map(|it| it.why.as_str())
    }
}
