//! The only PromQL that is ever sent. A requester chooses a scope and a window, never an expression.

use std::{collections::BTreeMap, fmt::Write};

use countersign_diagnose::usage::{HistoryQuery, Subject};

/// The most points per series in a subquery: one every five minutes for a week.
const MAX_POINTS: u32 = 2016;
/// The shortest range that holds several samples at any common scrape interval.
const RATE_SECONDS: u32 = 300;

/// Seconds between the points of a subquery.
pub(super) fn step(query: &HistoryQuery) -> u32 {
    query.window.as_secs().div_ceil(MAX_POINTS).max(60)
}

/// In order: CPU p50, p95 and maximum; the same of memory; the times of the first and the last sample.
pub(super) fn expressions(query: &HistoryQuery, labels: &BTreeMap<String, String>) -> [String; 8] {
    let (mut matchers, by) = match &query.subject {
        Subject::Containers { namespace, pod_prefix } => {
            // The series without a container is the pod's total, and POD is its sandbox.
            let mut matchers = String::from(r#"container!="",container!="POD""#);
            if let Some(namespace) = namespace {
                _ = write!(matchers, ",namespace={}", literal(namespace));
            }
            if let Some(prefix) = pod_prefix {
                _ = write!(matchers, ",pod=~{}", literal(&format!("{}.*", regex::escape(prefix))));
            }
            (matchers, "by (namespace, pod, container)")
        }
        Subject::Nodes => (r#"id="/""#.into(), "by (node, instance)"),
    };
    for (name, value) in labels {
        _ = write!(matchers, ",{name}={}", literal(value));
    }
    let (window, step) = (query.window.as_secs().max(60), step(query));
    let rate = format!("rate(container_cpu_usage_seconds_total{{{matchers}}}[{}s])", step.max(RATE_SECONDS));
    // A restarted container is a new series, and two scrape jobs may report the same one: so max, never sum.
    let cpu = format!("(max {by} ({rate}))[{window}s:{step}s]");
    let memory = format!("container_memory_working_set_bytes{{{matchers}}}");
    let times = format!("timestamp({memory})[{window}s:{step}s]");
    [
        format!("quantile_over_time(0.5, {cpu})"),
        format!("quantile_over_time(0.95, {cpu})"),
        format!("max_over_time({cpu})"),
        format!("max {by} (quantile_over_time(0.5, {memory}[{window}s]))"),
        format!("max {by} (quantile_over_time(0.95, {memory}[{window}s]))"),
        format!("max {by} (max_over_time({memory}[{window}s]))"),
        format!("min {by} (min_over_time({times})) or min {by} (timestamp({memory}))"),
        format!("max {by} (timestamp({memory})) or max {by} (max_over_time({times}))"),
    ]
}

/// PromQL reads every escape that JSON writes.
fn literal(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

#[cfg(test)]
mod tests {
    use countersign_crds::Span;

    use super::*;

    fn containers(namespace: &str, pod_prefix: &str, window: &str) -> HistoryQuery {
        let subject = Subject::Containers { namespace: Some(namespace.into()), pod_prefix: Some(pod_prefix.into()) };
        HistoryQuery { subject, window: window.parse::<Span>().unwrap(), end: chrono::Utc::now() }
    }

    #[test]
    fn every_selector_holds_the_scope_and_names_stay_text() {
        let labels = BTreeMap::from([("cluster".into(), "prod\n".into())]);
        let scope =
            r#"{container!="",container!="POD",namespace="a\"} or {b=\"\\",pod=~"web\\.v1\\|.*",cluster="prod\n"}"#;
        for expression in expressions(&containers(r#"a"} or {b="\"#, "web.v1|", "1h"), &labels) {
            assert!(expression.contains(scope), "{expression}");
            assert!(!expression.replace(scope, "").contains(['{', '"']), "{expression}");
        }
    }

    #[test]
    fn a_longer_window_takes_no_more_points() {
        assert_eq!(["1h", "7d", "28d"].map(|window| step(&containers("a", "b", window))), [60, 300, 1200]);
    }
}
