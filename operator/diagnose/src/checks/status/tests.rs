use countersign_crds::Check;
use serde_json::json;

use crate::{model::Kind, testing::Cluster};

const CALM: &str = "
- kind: Node
  metadata: {name: a, labels: {node-role.kubernetes.io/control-plane: ''}}
  spec: {providerID: 'kind://docker/a'}
  status: {conditions: [{type: Ready, status: 'True'}, {type: DiskPressure, status: 'False'}]}
- {kind: Node, metadata: {name: b}, spec: {unschedulable: true}, status: {conditions: [{type: Ready, status: 'True'}]}}
- {kind: Pod, metadata: {name: done}, status: {phase: Succeeded}}
- kind: Pod
  metadata: {name: web}
  status:
    phase: Running
    conditions: [{type: Ready, status: 'True'}]
    containerStatuses:
    - {name: app, ready: true, restartCount: 1, state: {running: {startedAt: '2026-12-01T00:00:00Z'}},
       lastState: {terminated: {exitCode: 1, finishedAt: '2026-12-01T00:00:00Z'}}}
";

#[test]
fn a_calm_cluster_takes_a_few_lines() {
    let want = r#"Kubernetes "v1.34.3" on kind, as of 2027-01-01 12:00:00 UTC.
Nodes: 2 of 2 Ready (1 control-plane, 1 worker), 1 cordoned.
Pods in all namespaces: 1 of 1 Ready; 1 with restarts; 1 more completed.
No issue found in what could be read."#;
    let summary = Cluster::new(CALM).run(Check::ClusterStatus).status.summary;
    assert!(summary.starts_with(want), "{summary}");
}

#[test]
fn spells_out_five_issues_and_counts_the_rest() {
    let broken = (0..12).map(|number| json!({
        "kind": "Pod", "metadata": {"name": format!("bad-{number}")},
        "spec": {"nodeName": "a", "containers": [{"name": "app", "image": format!("app-{number}:1")}]},
        "status": {"phase": "Pending", "containerStatuses": [{"name": "app", "state": {"waiting": {"reason": "ErrImagePull", "message": "not found"}}}]},
    }));
    let said = Cluster::new(CALM).with(broken.collect()).run(Check::ClusterStatus);
    let summary = &said.status.summary;
    assert!(summary.contains("1 of 13 Ready, 12 pending") && summary.contains("And 7 more"), "{summary}");
    assert_eq!(said.evidence["unhealthyPods"].as_array().unwrap().len(), 12);
    assert_eq!(said.evidence["workloads"][0]["ready"], 0);
}

#[test]
fn what_it_may_not_read_is_not_counted_as_healthy() {
    let summary = Cluster::new(CALM).forbid(Kind::Node).forbid(Kind::Pod).run(Check::ClusterStatus).status.summary;
    assert!(summary.contains("Nodes: not checked.\nPods: not checked."), "{summary}");
}
