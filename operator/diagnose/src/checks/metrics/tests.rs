use countersign_crds::{Check::Metrics, InvestigationPhase, Severity};
use serde_json::json;

use crate::{
    Fetch, Unread,
    testing::Cluster,
    usage::{Series, SeriesKey, fixtures::*},
};

fn shop() -> Cluster {
    let limits = json!({"requests": {"cpu": "250m", "memory": "256Mi"}, "limits": {"cpu": "1", "memory": "512Mi"}});
    let node = json!({"kind": "Node", "metadata": {"name": "node-1"}, "status": {"allocatable": {"cpu": "4", "memory": "8Gi"}}});
    Cluster::new("[]").with(deployment("web", 2, limits)).with(deployment("db", 1, json!({}))).with(node)
}

fn of_node(series: Series) -> Series {
    Series { key: SeriesKey { name: "node-1".into(), ..SeriesKey::default() }, ..series }
}

#[test]
fn a_sample_names_its_source_and_the_top_consumers() {
    let pods = [sample(&pod("web", 0), 300, 100), sample(&pod("web", 1), 200, 100), sample(&pod("db", 0), 50, 2048)];
    let said = shop().samples([&pods[..], &[of_node(sample("", 1000, 4096))]].concat()).run(Metrics);
    insta::assert_snapshot!(said.status.summary);
    assert_eq!(said.status.not_checked, []);
    assert_eq!(said.evidence["containers"].as_array().unwrap().len(), 3);
}

#[test]
fn a_history_gives_statistics_and_its_real_window() {
    let pods = (0..2).map(|index| series(&pod("web", index), [100, 400, 900], [200, 300, 500], "3h"));
    let said = shop().target("Deployment", "web").asking("", "1d").resizable().history(pods.collect()).run(Metrics);
    insta::assert_snapshot!(said.status.summary);
    let finding = said.finding("MemoryNearLimit");
    assert_eq!((finding.cause.name.as_str(), finding.object.kind.as_str()), ("web", "Pod"));
    assert_eq!(json!(finding.suggestion)["setResources"]["limits"], json!({"memory": "768Mi"}));
}

#[test]
fn reports_only_what_is_short_of_room() {
    let web = |cpu, memory| vec![series(&pod("web", 0), cpu, memory, "1h")];
    let node = |cpu, memory| vec![of_node(series("", cpu, memory, "1h"))];
    for (case, usage, want) in [
        ("memory at its limit", web([1; 3], [100, 100, 470]), vec!["MemoryNearLimit"]),
        ("memory above the request only", web([1; 3], [400; 3]), vec![]),
        ("more than the limit, so under an earlier one", web([1; 3], [100, 100, 900]), vec![]),
        ("a pod that is gone", vec![series(&pod("web", 3), [1; 3], [510; 3], "1h")], vec![]),
        ("no limit", vec![series(&pod("db", 0), [3000; 3], [4000; 3], "1h")], vec![]),
        ("throttled", web([500, 950, 1000], [1; 3]), vec!["CpuAtLimit"]),
        ("one burst", web([100, 200, 1000], [1; 3]), vec![]),
        ("a node out of memory", node([1; 3], [4000, 5000, 7500]), vec!["NodeMemoryHigh"]),
        ("a node out of CPU", node([3000, 3700, 4000], [1; 3]), vec!["NodeCpuHigh"]),
        ("a busy node", node([3000, 3400, 4000], [7000; 3]), vec![]),
    ] {
        assert_eq!(shop().asking("", "1h").history(usage).run(Metrics).codes(), want, "{case}");
    }
    let burst = shop().samples(vec![sample(&pod("web", 0), 1000, 1)]).run(Metrics);
    assert_eq!(burst.finding("CpuAtLimit").severity, Severity::Info);
    assert_eq!(burst.finding("CpuAtLimit").suggestion, None, "setResources is off");
}

#[test]
fn says_what_it_could_not_measure() {
    let one = || vec![sample(&pod("web", 0), 1, 1)];
    let said = shop().namespace("shop").asking("", "1h").samples(one()).run(Metrics);
    assert_eq!(said.unread("pod usage history"), Some("NoPrometheus"));
    assert_eq!(said.unread("usage of 2 running pods"), Some("NoData"));
    assert!(said.status.summary.contains("one metrics-server sample"));

    let said = shop().history(Vec::new()).run(Metrics);
    assert_eq!((said.unread("pod usage"), said.unread("pod usage history")), (Some("NoMetricsServer"), Some("NoData")));
    assert!(said.status.summary.starts_with("No usage could be read"));

    let old = Series { last: ago("2h"), ..sample(&pod("web", 0), 1, 1) };
    assert!(shop().samples(vec![old]).run(Metrics).status.summary.contains("2h old, which is stale"));
    assert_eq!(
        shop().confined_to("shop").asking("nodes", "").samples(one()).run(Metrics).unread("node usage"),
        Some("OutOfScope")
    );
}

#[test]
fn a_requester_with_rights_in_one_namespace_gets_that_one() {
    let everywhere = |fetch: &Fetch| fetch.right().namespace.is_empty().then_some(Err(Unread::FORBIDDEN));
    let said = shop().answering(everywhere).samples(vec![sample(&pod("web", 0), 1, 500)]).run(Metrics);
    assert_eq!((said.codes(), said.unread("node usage")), (vec!["MemoryNearLimit"], Some("Forbidden")));
}

#[test]
fn refuses_a_part_or_window_that_it_does_not_have() {
    for (part, window, want) in [("rbac", "", "one of: pods, nodes"), ("", "91d", "between 1m and 90d")] {
        let status = shop().asking(part, window).run(Metrics).status;
        assert!(status.phase == InvestigationPhase::Failed && status.summary.contains(want), "{status:?}");
    }
}
