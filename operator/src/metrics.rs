//! Prometheus metrics. Every label takes its values from a fixed set, so the number of series is bounded.

use std::{
    fmt,
    sync::{Arc, atomic::AtomicU64},
    time::Duration,
};

use chrono::{DateTime, Utc};
use countersign_crds::{ActionKind, Check, RequestPhase, audit::Chain};
use parking_lot::Mutex;
use prometheus_client::{
    encoding::text::encode,
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::{Metric, Registry},
};

use crate::clock;

const OUTCOMES: [RequestPhase; 7] = {
    use RequestPhase::*;
    [Succeeded, Failed, Denied, Expired, Stale, Refused, Cancelled]
};

type By<const N: usize, M> = Family<[(&'static str, String); N], M>;
type Seconds = Gauge<f64, AtomicU64>;

/// The operator's metrics. Clones share them.
#[derive(Clone)]
pub struct Metrics(Arc<Series>);

struct Series {
    investigations: By<2, Histogram>,
    reconciles: By<2, Histogram>,
    queues: By<1, Gauge>,
    actions: By<2, Counter>,
    admissions: By<2, Counter>,
    pending: Gauge,
    pending_age: Seconds,
    oldest_pending: Mutex<Option<DateTime<Utc>>>,
    cache_lag: Seconds,
    audit_writes: By<1, Histogram>,
    audit_entries: By<1, Counter>,
    audit_segments: By<1, Gauge>,
    audit_failures: By<1, Counter>,
    audit_damaged: By<1, Gauge>,
    audit_dropped: Counter,
    storage_bytes: Gauge,
    storage_limit_bytes: Gauge,
    evictions: Counter,
    notifications: By<2, Counter>,
    leader: Gauge,
    key_age: Seconds,
    rotation_failing: Gauge,
    registry: Registry,
}

fn add<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
    let metric = M::default();
    registry.register(name, help, metric.clone());
    metric
}

/// From 1 ms to 33 s.
fn timer<const N: usize>(registry: &mut Registry, name: &str, help: &str) -> By<N, Histogram> {
    let family = By::new_with_constructor(|| Histogram::new(exponential_buckets(0.001, 2.0, 16)));
    registry.register(name, help, family.clone());
    family
}

fn result(ok: bool) -> (&'static str, String) {
    ("result", if ok { "ok" } else { "error" }.into())
}

fn of(chain: Chain) -> [(&'static str, String); 1] {
    [("chain", chain.to_string())]
}

fn ended(action: ActionKind, outcome: RequestPhase) -> [(&'static str, String); 2] {
    [("action", action.name().into()), ("outcome", format!("{outcome:?}"))]
}

fn count(number: usize) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

impl Default for Metrics {
    fn default() -> Self {
        let mut registry = Registry::with_prefix("countersign");
        let to = &mut registry;
        let build: By<1, Gauge> = add(to, "build_info", "The operator's version");
        build.get_or_create(&[("version", env!("CARGO_PKG_VERSION").into())]).set(1);
        let series = Series {
            investigations: timer(to, "investigation_duration_seconds", "Time to answer an Investigation"),
            reconciles: timer(to, "reconcile_duration_seconds", "Time of one reconcile"),
            queues: add(to, "queue_depth", "Objects that wait for a reconcile"),
            actions: add(to, "actions", "Requests that ended"),
            admissions: add(to, "admissions", "Admission reviews"),
            pending: add(to, "pending_approvals", "Approvals that wait for a person"),
            pending_age: add(to, "oldest_pending_approval_age_seconds", "How long the oldest of them has waited"),
            oldest_pending: Mutex::default(),
            cache_lag: add(to, "cache_lag_seconds", "How long the watch that is furthest behind has been behind"),
            audit_writes: timer(to, "audit_write_duration_seconds", "Time to commit a group of audit entries"),
            audit_entries: add(to, "audit_entries", "Audit entries written"),
            audit_segments: add(to, "audit_segments", "ConfigMaps that held the audit when this replica last looked"),
            audit_failures: add(to, "audit_failures", "Audit writes that failed"),
            audit_damaged: add(to, "audit_damaged", "1 if this replica found entries missing or altered"),
            audit_dropped: add(to, "audit_dropped", "Refusals at admission that the rate limit kept out of the audit"),
            storage_bytes: add(to, "storage_bytes", "Bytes that count against the storage budget"),
            storage_limit_bytes: add(to, "storage_limit_bytes", "The storage budget"),
            evictions: add(to, "evictions", "Investigations deleted before their TTL to free storage"),
            notifications: add(to, "notifications", "Events and outgoing webhook calls"),
            leader: add(to, "leader", "1 on the replica that holds the Lease"),
            key_age: add(to, "key_age_seconds", "Time since the keys and the webhook's certificate were rotated"),
            rotation_failing: add(to, "key_rotation_failing", "1 while the last try to rotate the keys has failed"),
            registry,
        };
        // `increase` misses a counter's first step unless the series was there before it.
        for chain in Chain::ALL {
            series.audit_failures.get_or_create_owned(&of(chain));
            series.audit_segments.get_or_create_owned(&of(chain));
            series.audit_damaged.get_or_create_owned(&of(chain));
        }
        for (action, outcome) in ActionKind::ALL.iter().flat_map(|action| OUTCOMES.map(|outcome| (*action, outcome))) {
            series.actions.get_or_create_owned(&ended(action, outcome));
        }
        series.notifications.get_or_create_owned(&[("channel", "webhook".into()), result(false)]);
        Self(Arc::new(series))
    }
}

impl Metrics {
    pub fn investigated(&self, check: Check, ok: bool, took: Duration) {
        self.0.investigations.get_or_create(&[("check", format!("{check:?}")), result(ok)]).observe(took.as_secs_f64());
    }

    pub fn action_ended(&self, action: ActionKind, outcome: RequestPhase) {
        self.0.actions.get_or_create(&ended(action, outcome)).inc();
    }

    pub fn set_pending(&self, approvals: usize, oldest: Option<DateTime<Utc>>) {
        self.0.pending.set(count(approvals));
        *self.0.oldest_pending.lock() = oldest;
    }

    pub fn reconciled(&self, controller: &'static str, took: Duration, ok: bool) {
        self.0.reconciles.get_or_create(&[("controller", controller.into()), result(ok)]).observe(took.as_secs_f64());
    }

    pub fn set_queue(&self, controller: &'static str, depth: usize) {
        self.0.queues.get_or_create(&[("controller", controller.into())]).set(count(depth));
    }

    pub fn admitted(&self, kind: &str, allowed: bool) {
        // Anyone who can reach the webhook's port chooses `kind`.
        let kind = if crate::admission::KINDS.contains(&kind) { kind } else { "other" };
        let result = if allowed { "allowed" } else { "refused" };
        self.0.admissions.get_or_create(&[("kind", kind.into()), ("result", result.into())]).inc();
    }

    pub fn set_cache_lag(&self, lag: Duration) {
        self.0.cache_lag.set(lag.as_secs_f64());
    }

    pub fn audit_written(&self, chain: Chain, entries: usize, took: Duration) {
        self.0.audit_entries.get_or_create(&of(chain)).inc_by(entries as u64);
        self.0.audit_writes.get_or_create(&of(chain)).observe(took.as_secs_f64());
    }

    pub fn set_audit_segments(&self, chain: Chain, segments: usize) {
        self.0.audit_segments.get_or_create(&of(chain)).set(count(segments));
    }

    pub fn audit_failed(&self, chain: Chain) {
        self.0.audit_failures.get_or_create(&of(chain)).inc();
    }

    pub fn audit_damaged(&self, chain: Chain) {
        self.0.audit_damaged.get_or_create(&of(chain)).set(1);
    }

    pub fn audit_dropped(&self) {
        self.0.audit_dropped.inc();
    }

    pub fn set_storage(&self, used_bytes: usize, limit_bytes: usize) {
        self.0.storage_bytes.set(count(used_bytes));
        self.0.storage_limit_bytes.set(count(limit_bytes));
    }

    pub fn record_eviction(&self) {
        self.0.evictions.inc();
    }

    pub fn notified(&self, channel: &'static str, ok: bool) {
        self.0.notifications.get_or_create(&[("channel", channel.into()), result(ok)]).inc();
    }

    pub fn set_rotation_failing(&self, failing: bool) {
        self.0.rotation_failing.set(failing.into());
    }

    /// What only a leader counts is reset, so that a sum over the replicas stays right.
    pub fn set_leader(&self, leading: bool) {
        self.0.leader.set(leading.into());
        self.set_pending(0, None);
        self.0.queues.clear();
    }

    /// Everything, as OpenMetrics text.
    pub fn render(&self, keys_rotated: DateTime<Utc>) -> Result<String, fmt::Error> {
        let age = |since: DateTime<Utc>| (clock::now() - since).as_seconds_f64().max(0.0);
        self.0.pending_age.set(self.0.oldest_pending.lock().map_or(0.0, age));
        self.0.key_age.set(age(keys_rotated));
        let mut text = String::new();
        encode(&mut text, &self.0.registry)?;
        Ok(text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_alerts_and_the_dashboard_name_only_what_is_exported() {
        let metrics = Metrics::default();
        metrics.investigated(Check::Diagnose, true, Duration::ZERO);
        metrics.reconciled("requests", Duration::ZERO, true);
        metrics.set_queue("investigations", 0);
        metrics.admitted("Approval", true);
        metrics.audit_written(Chain::Actions, 1, Duration::ZERO);
        let text = metrics.render(clock::now()).unwrap();
        let exported = Vec::from_iter(text.lines().filter_map(|line| line.split(['{', ' ']).next()));
        for file in [
            include_str!("../../charts/countersign/files/alerts.yaml"),
            include_str!("../../charts/countersign/files/dashboard.json"),
        ] {
            let words = file.split(|letter: char| !letter.is_ascii_lowercase() && letter != '_');
            let named = Vec::from_iter(words.filter(|word| word.starts_with("countersign_")));
            assert!(!named.is_empty());
            named.iter().for_each(|name| assert!(exported.contains(name), "{name} is not exported"));
        }
    }

    #[test]
    fn a_caller_cannot_add_series() {
        let metrics = Metrics::default();
        (0..100).for_each(|number| metrics.admitted(&format!("Kind{number}"), false));
        let text = metrics.render(clock::now()).unwrap();
        let series: Vec<_> = text.lines().filter(|line| line.starts_with("countersign_admissions_total")).collect();
        assert_eq!(series, [r#"countersign_admissions_total{kind="other",result="refused"} 100"#]);
    }
}
