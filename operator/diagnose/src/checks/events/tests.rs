use countersign_crds::{Check, Severity, Span};
use serde_json::{Value, json};

use crate::{model::Kind, testing::Cluster};

const WEB: &str = "
- {kind: Deployment, metadata: {name: web}}
- {kind: ReplicaSet, metadata: {name: web-1, ownerReferences: [{kind: Deployment, name: web, controller: true}]}}
- kind: Pod
  metadata: {name: web-1-a, labels: {app: web}, ownerReferences: [{kind: ReplicaSet, name: web-1, controller: true}]}
  status: {conditions: [{type: Ready, status: 'True', lastTransitionTime: '2027-01-01T11:55:00Z'}]}
";

/// `what` is type, reason, kind and name.
fn event(what: &str, minute: u32, times: u32) -> Value {
    let [r#type, reason, kind, name] = what.split(' ').collect::<Vec<_>>()[..] else { panic!("{what}") };
    json!({
        "kind": "Event", "metadata": {"name": format!("{name}.{reason}.{minute}")}, "type": r#type, "reason": reason,
        "involvedObject": {"kind": kind, "namespace": "shop", "name": name}, "count": times,
        "firstTimestamp": format!("2027-01-01T11:{minute:02}:00Z"),
        "message": format!("at {minute}, password=hunter2x"), "lastTimestamp": format!("2027-01-01T11:{minute:02}:00Z"),
    })
}

fn busy() -> Cluster {
    Cluster::new(WEB).with(json!([
        event("Warning Unhealthy Pod web-1-a", 59, 7),
        event("Warning Unhealthy Pod web-1-gone", 50, 2),
        event("Warning FailedCreate ReplicaSet web-1", 58, 1),
        event("Warning FailedMount Pod web-10-a", 58, 1),
        event("Normal Killing Pod web-1-gone", 51, 1),
        event("Normal Pulled Pod web-1-a", 40, 30),
        event("Normal ScalingReplicaSet Deployment web", 40, 1),
    ]))
}

#[test]
fn groups_warnings_then_notable_events_and_only_counts_routine_ones() {
    let said = busy().run(Check::Events);
    assert_eq!(said.codes(), ["WarningEvents", "WarningEvents", "WarningEvents", "NotableEvents"]);
    let top = &said.status.findings[0];
    assert_eq!(top.summary, r#""Unhealthy" on Pod "shop/web-1-a" and 1 more, 9 times, first 10m and last 60s ago."#);
    assert_eq!((&*top.cause.name, &*top.quotes[0].untrusted), ("web", "at 59, password=[REDACTED]"));
    assert!(said.status.summary.contains("11 warnings in 3 groups, 32 other.\nRoutine: Pulled 30."), "{said:?}");
    assert!(!format!("{said:?}").contains("hunter2x"));
}

#[test]
fn a_warning_that_has_stopped_is_no_fault() {
    for (case, what, minute, want) in [
        ("current", "Warning Unhealthy Pod web-1-a", 56, Severity::Warning),
        ("ready since", "Warning Unhealthy Pod web-1-a", 54, Severity::Info),
        ("ready between crashes", "Warning BackOff Pod web-1-a", 54, Severity::Warning),
        ("long silent", "Warning FailedCreate ReplicaSet web-1", 30, Severity::Info),
    ] {
        let said = Cluster::new(WEB).with(event(what, minute, 1)).run(Check::Events);
        assert_eq!(said.finding("WarningEvents").severity, want, "{case}");
    }
}

#[test]
fn follows_owners_and_pods_but_not_neighbours() {
    let reasons = |cluster: Cluster| {
        let groups = cluster.run(Check::Events).evidence["groups"].as_array().unwrap().clone();
        groups.iter().map(|group| group["reason"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(reasons(busy().target("Pod", "web-1-a")), "FailedCreate Unhealthy ScalingReplicaSet");
    assert_eq!(reasons(busy().target("Deployment", "web")), "FailedCreate Unhealthy Killing ScalingReplicaSet");
    let (mut selected, mut recent) = (busy(), busy());
    selected.spec.selector = "app=web".into();
    assert_eq!(reasons(selected), "FailedCreate Unhealthy Killing ScalingReplicaSet");
    recent.spec.window = Some(Span::seconds(90));
    assert_eq!(reasons(recent), "Unhealthy");
}

#[test]
fn unread_events_are_not_called_quiet() {
    let said = busy().forbid(Kind::Event).run(Check::Events);
    assert_eq!(said.status.not_checked[0].what, "events");
    assert!(said.status.summary.starts_with("The events could not be read"));
}
