use countersign_crds::{Check::Karpenter, Severity};
use serde_json::{Value, json};

use crate::{model::Kind, testing::Cluster, usage::fixtures::*};

/// `object` with the values at these dotted paths.
fn set(mut object: Value, changes: Value) -> Value {
    for (path, value) in changes.as_object().unwrap() {
        *path.split('.').fold(&mut object, |at, key| &mut at[key]) = value.clone();
    }
    object
}

fn condition(name: &str, status: &str, since: &str, message: &str) -> Value {
    json!({"type": name, "status": status, "reason": name, "message": message, "lastTransitionTime": ago(since)})
}

fn pool(changes: Value) -> Value {
    let healthy = json!({
        "apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": "general"},
        "spec": {
            "limits": {"cpu": 100, "memory": "400Gi"},
            "disruption": {"consolidationPolicy": "WhenEmptyOrUnderutilized", "consolidateAfter": "5m", "budgets": [{"nodes": "10%"}]},
            "template": {"spec": {"nodeClassRef": {"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": "default"}}},
        },
        "status": {"resources": {"cpu": "12", "memory": "48Gi", "nodes": "3"}, "conditions": [condition("Ready", "True", "9d", "")]},
    });
    set(healthy, changes)
}

fn requiring(key: &str, values: &[&str]) -> Value {
    pool(json!({"spec.template.spec.requirements": [{"key": key, "operator": "In", "values": values}]}))
}

fn class(status: Value) -> Value {
    json!({"apiVersion": "karpenter.k8s.aws/v1", "kind": "EC2NodeClass", "metadata": {"name": "default"}, "status": status})
}

fn claim(name: &str, age: &str, passed: usize, more: &[Value]) -> Value {
    let labels = json!({"karpenter.sh/nodepool": "general", "karpenter.sh/capacity-type": "spot", "node.kubernetes.io/instance-type": "m7g.xlarge"});
    let conditions = super::schema::STAGES[..passed].iter().map(|stage| condition(stage, "True", age, ""));
    json!({
        "apiVersion": "karpenter.sh/v1", "kind": "NodeClaim", "metadata": {"name": name, "labels": labels, "creationTimestamp": ago(age)},
        "status": {"conditions": Vec::from_iter(conditions.chain(more.iter().cloned()))},
    })
}

fn node(name: &str, age: &str) -> Value {
    json!({
        "kind": "Node", "metadata": {"name": name, "labels": {"karpenter.sh/nodepool": "general"}, "creationTimestamp": ago(age)},
        "status": {"allocatable": {"cpu": "4", "memory": "16Gi"}},
    })
}

fn event(kind: &str, name: &str, reason: &str, message: &str, count: u32) -> Value {
    let namespace = if kind == "Pod" { "shop" } else { "default" };
    json!({
        "kind": "Event", "metadata": {"name": format!("{name}.{reason}"), "namespace": namespace}, "involvedObject": {"kind": kind, "name": name},
        "reason": reason, "message": message, "count": count, "lastTimestamp": ago("1m"),
    })
}

fn pending(age: &str, changes: Value) -> Value {
    let unscheduled = set(condition("PodScheduled", "False", age, ""), json!({"reason": "Unschedulable"}));
    let spec = json!({"containers": [{"name": "app", "resources": {"requests": {"cpu": "2", "memory": "900Gi"}}}]});
    set(
        json!({"kind": "Pod", "metadata": {"name": "new"}, "spec": spec, "status": {"phase": "Pending", "conditions": [unscheduled]}}),
        changes,
    )
}

fn refused(why: &str) -> Value {
    event("Pod", "new", "FailedScheduling", &format!("Failed to schedule pod, {why}"), 3)
}

/// A healthy fleet of three nodes, with `objects` added or replaced.
fn fleet(objects: Value) -> Cluster {
    let ready = class(json!({"conditions": [condition("Ready", "True", "9d", "")]}));
    let web = deployment("web", 2, json!({"requests": {"cpu": "1", "memory": "512Mi"}}));
    let nodes = json!([node("node-1", "3d"), node("node-2", "9m"), node("node-3", "9m")]);
    Cluster::new("[]").with(json!([pool(json!({})), ready, claim("general-aaaaa", "3d", 4, &[]), nodes, web, objects]))
}

fn assert_codes<const N: usize>(cases: [(&str, Value, &str); N]) {
    for (case, objects, want) in cases {
        assert_eq!(fleet(objects).run(Karpenter).codes().join(" "), want, "{case}");
    }
}

#[test]
fn an_absent_karpenter_is_no_finding_and_an_unread_one_is_not_healthy() {
    let said = Cluster::new("[]").run(Karpenter);
    assert_eq!(said.status.summary, "Karpenter is not installed: the cluster does not serve karpenter.sh.");
    let said = fleet(pending("5m", json!({}))).forbid(Kind::NodePool).run(Karpenter);
    assert_eq!((said.codes().len(), said.unread("nodepools")), (0, Some("Forbidden")));
    let said = fleet(json!([pending("5m", json!({})), refused("no instance type has enough resources")]))
        .confined_to("shop")
        .run(Karpenter);
    assert_eq!((said.codes(), said.unread("nodepools")), (vec!["PodTooBigForNodePools"], Some("OutOfScope")));
}

#[test]
fn starts_with_counts_and_puts_blocked_provisioning_first() {
    insta::assert_snapshot!(fleet(json!([])).run(Karpenter).status.summary);
    let full = pool(json!({"status.resources.cpu": "96", "spec.disruption.consolidationPolicy": "WhenEmpty"}));
    let why = refused(
        r#"incompatible with nodepool "gpu", did not tolerate x; all available instance types exceed limits for nodepool: "general""#,
    );
    let usage = (0..2).map(|index| series(&pod("web", index), [100; 3], [400; 3], "7d")).collect();
    insta::assert_snapshot!(
        fleet(json!([full, pending("5m", json!({})), why])).history(usage).run(Karpenter).status.summary
    );
}

#[test]
fn finds_why_nodes_do_not_come() {
    let controller = |ready: u32| json!({"kind": "Deployment", "metadata": {"name": "karpenter", "labels": {"app.kubernetes.io/name": "karpenter"}}, "status": {"readyReplicas": ready}});
    let unready = |name| {
        json!([condition("Ready", "False", "1h", ""), condition(name, "False", "1h", "SubnetSelector did not match")])
    };
    let resolved = json!({"subnets": [{}], "securityGroups": [{}], "amis": [{}], "instanceProfile": "p"});
    let no_capacity =
        |count| event("NodeClaim", "general-bbbbb", "InsufficientCapacityError", "InsufficientInstanceCapacity", count);
    let denied = [condition("Launched", "Unknown", "5m", "UnauthorizedOperation")];
    let drifted = |since| claim("general-aaaaa", "3d", 4, &[condition("Drifted", "True", since, "")]);
    assert_codes([
        ("no controller", controller(0), "KarpenterDown"),
        ("one of two", controller(1), ""),
        (
            "one cause for class, pool and pod",
            json!([
                class(json!({"conditions": unready("SubnetsReady")})),
                pool(json!({"status.conditions": unready("NodeClassReady")})),
                pending("1h", json!({}))
            ]),
            "NodeClassNotReady",
        ),
        ("a missing class", pool(json!({"spec.template.spec.nodeClassRef.name": "typo"})), "NodeClassNotReady"),
        ("an old class without conditions", class(resolved.clone()), ""),
        ("the same without AMIs", class(set(resolved, json!({"amis": []}))), "NodeClassNotReady"),
        ("another cloud", pool(json!({"spec.template.spec.nodeClassRef": {"kind": "AKSNodeClass", "name": "x"}})), ""),
        ("an invalid pool", pool(json!({"status.conditions": unready("ValidationSucceeded")})), "NodePoolNotReady"),
        ("no capacity, again and again", no_capacity(4), "NodeLaunchFailing"),
        ("one blip", no_capacity(1), ""),
        ("denied", claim("general-bbbbb", "5m", 0, &denied), "NodeLaunchFailing"),
        ("just created", claim("general-bbbbb", "30s", 0, &[]), ""),
        ("never joins", claim("general-bbbbb", "12m", 1, &[]), "NodeClaimNotRegistered"),
        ("still booting", claim("general-bbbbb", "2m", 1, &[]), ""),
        ("never ready", claim("general-bbbbb", "1h", 2, &[]), "NodeClaimNotInitialized"),
        (
            "being removed",
            set(claim("general-bbbbb", "1h", 2, &[]), json!({"metadata.deletionTimestamp": ago("1m")})),
            "",
        ),
        ("drifted for days", drifted("2d"), "NodesStayDrifted"),
        ("being replaced", drifted("10m"), ""),
    ]);
    assert!(
        fleet(claim("general-bbbbb", "5m", 0, &denied)).run(Karpenter).status.summary.contains("fail on an IAM error")
    );
    let recovering = fleet(json!([no_capacity(4), claim("general-ccccc", "5m", 4, &[])])).run(Karpenter);
    assert_eq!(recovering.finding("NodeLaunchFailing").severity, Severity::Warning);
}

#[test]
fn finds_why_pods_wait() {
    let (waits, wants) =
        (|| pending("5m", json!({})), |labels: Value| pending("5m", json!({"spec.nodeSelector": labels})));
    let tainted = || pool(json!({"spec.template.spec.taints": [{"key": "gpu", "effect": "NoSchedule"}]}));
    let used = |cpu: &str| pool(json!({"status.resources.cpu": cpu}));
    let affinity = json!({"spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms":
        [{"matchExpressions": [{"key": "kubernetes.io/arch", "operator": "In", "values": ["amd64"]}]}]});
    assert_codes([
        (
            "full",
            json!([waits(), refused("all available instance types exceed limits for nodepool (NodePool=general)")]),
            "NodePoolFull",
        ),
        ("full, and the event has expired", json!([waits(), used("100")]), "NodePoolFull"),
        ("nearly full", used("92"), "NodePoolNearLimit"),
        ("parked", pool(json!({"spec.limits.cpu": "0", "status.resources.cpu": "0"})), ""),
        (
            "too big",
            json!([
                waits(),
                refused(
                    "no instance type satisfied resources {} and requirements x (no instance type has enough resources)"
                )
            ]),
            "PodTooBigForNodePools",
        ),
        (
            "no such type",
            json!([
                waits(),
                refused(
                    "no instance type satisfied resources {} and requirements x (no instance type met all requirements)"
                )
            ]),
            "NoNodePoolMatches",
        ),
        ("an unknown label", wants(json!({"team": "ml"})), "NoNodePoolMatches"),
        ("a well-known one", wants(json!({"kubernetes.io/arch": "arm64"})), ""),
        (
            "another architecture",
            json!([pending("5m", affinity), requiring("kubernetes.io/arch", &["arm64"])]),
            "NoNodePoolMatches",
        ),
        ("a taint", json!([waits(), tainted()]), "NoNodePoolMatches"),
        (
            "tolerated",
            json!([pending("5m", json!({"spec.tolerations": [{"key": "gpu", "operator": "Exists"}]})), tainted()]),
            "",
        ),
        ("only just pending", json!([pending("30s", json!({})), tainted()]), ""),
        (
            "the scheduler's own event",
            json!([waits(), event("Pod", "new", "FailedScheduling", "0/3 nodes: exceed limits", 1)]),
            "",
        ),
        ("unexplained", pending("1h", json!({})), "PodNotProvisioned"),
    ]);
}

#[test]
fn finds_what_costs_money() {
    let budget = |budget: Value| pool(json!({"spec.disruption.budgets": [budget]}));
    let held = |reason, message, count| event("Node", "node-1", reason, message, count);
    assert_codes([
        ("only when empty", pool(json!({"spec.disruption.consolidationPolicy": "WhenEmpty"})), "ConsolidationLimited"),
        ("after a day", pool(json!({"spec.disruption.consolidateAfter": "24h0m0s"})), "ConsolidationLimited"),
        ("never", pool(json!({"spec.disruption.consolidateAfter": "Never"})), "ConsolidationLimited"),
        ("a static pool", pool(json!({"spec.disruption.consolidateAfter": "Never", "spec.replicas": 3})), ""),
        (
            "v1beta1's default",
            pool(
                json!({"apiVersion": "karpenter.sh/v1beta1", "spec.disruption": {"consolidationPolicy": "WhenUnderutilized"}}),
            ),
            "",
        ),
        ("a zero budget", budget(json!({"nodes": "0"})), "DisruptionBudgetZero"),
        ("in office hours only", budget(json!({"nodes": "0", "schedule": "0 9 * * 1-5", "duration": "8h"})), ""),
        ("on-demand", requiring("karpenter.sh/capacity-type", &["on-demand"]), "OnDemandOnly"),
        ("both", requiring("karpenter.sh/capacity-type", &["on-demand", "spot"]), ""),
        ("one type", requiring("node.kubernetes.io/instance-type", &["m5.large"]), "NarrowInstanceChoice"),
        ("several families", requiring("karpenter.k8s.aws/instance-family", &["m5", "m6i"]), ""),
        ("no limits", pool(json!({"spec.limits": {}})), "NodePoolUnlimited"),
        ("an old empty node", node("node-2", "2h"), "IdleNodes"),
        ("blocked once", held("DisruptionBlocked", "Pdb \"shop/web\" prevents pod evictions", 1), ""),
        ("about to get a pod", held("DisruptionBlocked", "Node is nominated for a pending pod", 9), ""),
        ("held by affinity", held("Unconsolidatable", "Not all pods would schedule", 9), "NodesUnconsolidatable"),
        ("already the cheapest", held("Unconsolidatable", "Can't replace with a cheaper node", 9), ""),
    ]);
    for (message, want) in [
        ("Cannot disrupt Node: PDB \"shop/web\" prevents pod evictions", r#"PodDisruptionBudget "shop/web""#),
        ("Pdb prevents pod evictions (PodDisruptionBudget=[shop/web])", r#"PodDisruptionBudget "shop/web""#),
        (
            "Pod has \"karpenter.sh/do-not-disrupt\" annotation (Pod=shop/web-7d4b9c6f58-x2x9b)",
            r#"Deployment "shop/web""#,
        ),
        ("Disruption is blocked through the \"karpenter.sh/do-not-disrupt\" annotation", r#"Node "node-1""#),
    ] {
        let said = fleet(event("Node", "node-1", "DisruptionBlocked", message, 9)).run(Karpenter);
        assert_eq!(said.finding("DisruptionBlocked").cause.to_string(), want);
    }
}

#[test]
fn reads_v1alpha5() {
    let labels = json!({"karpenter.sh/provisioner-name": "old"});
    let provisioner = json!({
        "apiVersion": "karpenter.sh/v1alpha5", "kind": "Provisioner", "metadata": {"name": "old"},
        "spec": {"limits": {"resources": {"cpu": "8"}}, "ttlSecondsAfterEmpty": 30}, "status": {"resources": {"cpu": "8"}},
    });
    let machine = json!({
        "apiVersion": "karpenter.sh/v1alpha5", "kind": "Machine", "metadata": {"name": "old-aaaaa", "labels": labels},
        "status": {"conditions": [condition("MachineLaunched", "True", "12m", "")]},
    });
    let cluster = || {
        Cluster::new("[]").with(json!([
            provisioner,
            machine,
            set(node("node-1", "9m"), json!({"metadata.labels": labels}))
        ]))
    };
    assert_eq!(
        cluster().run(Karpenter).codes(),
        ["NodeClaimNotRegistered", "NodePoolNearLimit", "ConsolidationLimited"]
    );
    assert_eq!(cluster().asking("cost", "").run(Karpenter).codes(), ["ConsolidationLimited"]);
}
