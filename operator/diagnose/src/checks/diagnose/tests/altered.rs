//! The late capture, changed or partly hidden.

use countersign_crds::{Action, ActionKind, Check, Severity, investigation::MAX_SUMMARY_BYTES};
use serde_json::{Value, json};

use super::corpus::{capture, replay};
use crate::{
    Enabled, Fetch,
    model::Kind,
    testing::{Cluster, Said},
};

fn object(capture: &Value, kind: &str, namespace: &str, stem: &str) -> Value {
    let fits = |it: &&Value| {
        let meta = &it["metadata"];
        it["kind"] == kind
            && meta["namespace"].as_str().unwrap_or_default() == namespace
            && meta["name"].as_str().unwrap().starts_with(stem)
    };
    capture["items"].as_array().unwrap().iter().find(fits).unwrap().clone()
}

fn ask(cluster: Cluster, namespace: &str, kind: &str, name: &str) -> Said {
    cluster.namespace(namespace).target(kind, name).run(Check::Diagnose)
}

#[test]
fn an_autoscaler_is_at_fault_at_its_maximum_but_not_at_its_minimum() {
    let late = capture("late");
    let (mut scaler, cluster) = (object(&late, "HorizontalPodAutoscaler", "controllers", "no-metrics"), replay(late));
    for (reason, want) in [("TooManyReplicas", &["AutoscalerAtMaximum"][..]), ("TooFewReplicas", &[])] {
        scaler["status"]["conditions"] = json!([{"type": "ScalingActive", "status": "True"}, {"type": "ScalingLimited", "status": "True", "reason": reason}]);
        assert_eq!(ask(cluster().with(scaler.clone()), "controllers", "hpa", "no-metrics").codes(), want);
    }
}

#[test]
fn several_default_classes_are_one_piece_of_advice() {
    let class = |name| json!({"kind": "StorageClass", "metadata": {"name": name, "annotations": {"storageclass.kubernetes.io/is-default-class": "true"}}});
    assert_eq!(
        Cluster::new("[]").with(json!([class("a"), class("b")])).run(Check::Diagnose).codes(),
        ["SeveralDefaultClasses"]
    );
}

#[test]
fn a_forbidden_kind_is_not_checked_and_never_missing() {
    let cluster = replay(capture("late"));
    for (hidden, namespace, kind, name) in [
        (Kind::IngressClass, "traffic", "Ingress", "good"),
        (Kind::Service, "traffic", "Ingress", "good"),
        (Kind::Pod, "traffic", "Service", "web"),
        (Kind::ConfigMap, "references", "Pod", "optional"),
        (Kind::Deployment, "controllers", "HorizontalPodAutoscaler", "parked"),
    ] {
        let said = ask(cluster().forbid(hidden), namespace, kind, name);
        assert_eq!(said.codes(), [""; 0], "{hidden}");
        assert!(said.status.not_checked.iter().any(|it| it.what == hidden.info().plural), "{hidden}");
    }
}

#[test]
fn a_tenant_without_secrets_or_nodes_still_learns_the_cause_but_no_hidden_name() {
    let cluster = replay(capture("late"));
    for (namespace, kind, name, want) in [
        ("references", "Pod", "no-secret", "SecretMissing"),
        ("references", "Pod", "no-secret-item", "KeyMissing"),
        ("references", "Pod", "private", "PullSecretMissing"),
        ("scheduling", "Pod", "picky", "NodeSelectorUnmatched"),
        ("scheduling", "StatefulSet", "no-class", "StorageClassMissing"),
        ("hooked", "Deployment", "app", "WebhookUnavailable"),
    ] {
        let tenant =
            cluster().forbid(Kind::Secret).forbid(Kind::Node).forbid(Kind::StorageClass).confined_to(namespace);
        let said = tenant.target(kind, name).run(Check::Diagnose);
        assert_eq!(said.codes()[0], want);
        assert!(
            !["\"user\"", "tainted", "manual"].iter().any(|hidden| said.status.summary.contains(hidden)),
            "{}",
            said.status.summary
        );
    }
}

#[test]
fn suggests_only_what_is_enabled() {
    let replayed = replay(capture("late"));
    let (mut cluster, again) = (replayed(), replayed());
    cluster.settings.actions.insert(ActionKind::SetResources, Enabled::default());
    assert_eq!(ask(again, "containers", "Deployment", "hungry").finding("OomKilled").suggestion, None);
    let Some(Action::SetResources(set)) =
        ask(cluster, "containers", "Deployment", "hungry").finding("OomKilled").suggestion
    else {
        panic!()
    };
    assert_eq!(set.limits["memory"].0, "40Mi");
}

#[test]
fn a_changed_secret_value_is_not_shown() {
    let late = capture("late");
    let mut text = late.to_string().replace("\"MODE\"", "\"DB_PASSWORD\"");
    text = text.replace("unknown mode turbo", "error");
    let said = ask(replay(serde_json::from_str(&text).unwrap())(), "controllers", "Deployment", "release");
    let answer = format!("{:?}{}", said.status, said.evidence);
    assert!(answer.contains("DB_PASSWORD.value is now changed, hidden") && !answer.contains("turbo"), "{answer}");
}

#[test]
fn a_chain_is_one_finding_in_its_namespace() {
    let said = replay(capture("late"))().namespace("traffic").run(Check::Diagnose);
    let about_store: Vec<_> =
        said.evidence["findings"].as_array().unwrap().iter().filter(|it| it.to_string().contains("store")).collect();
    assert_eq!(about_store.len(), 1, "{about_store:#?}");
    assert_eq!(about_store[0]["cause"]["name"], "store");
}

#[test]
fn five_thousand_broken_pods_are_one_finding_and_cost_two_logs_at_most() {
    let late = capture("late");
    let mut pod = object(&late, "Pod", "containers", "crash-");
    let owners = json!([
        object(&late, "Deployment", "containers", "crash"),
        object(&late, "ReplicaSet", "containers", "crash-")
    ]);
    let asked = std::rc::Rc::new(std::cell::Cell::new(0));
    let counter = asked.clone();
    let mut cluster =
        Cluster::new("[]").at(late["capturedAt"].as_str().unwrap()).with(owners).answering(move |_: &Fetch| {
            counter.update(|count| count + 1);
            None
        });
    for number in 0..5000 {
        pod["metadata"]["name"] = format!("crash-{number}").into();
        cluster = cluster.with(pod.clone());
    }
    let said = cluster.run(Check::Diagnose);
    assert_eq!(said.codes(), ["CrashLoop"]);
    assert_eq!(said.evidence["omitted"]["pods"], 4950);
    assert!(said.status.summary.contains("(5000 pods)") && asked.get() <= 2, "{}", said.status.summary);
}

#[test]
fn the_whole_corpus_fits_one_summary() {
    let status = replay(capture("late"))().run(Check::Diagnose).status;
    assert!(status.total_findings > 80 && status.summary.len() <= MAX_SUMMARY_BYTES);
    assert!(status.findings.iter().all(|it| it.severity == Severity::Critical));
}

/// Removes one field in `every`, at any depth.
fn thin(value: &mut Value, turn: &mut usize, every: usize) {
    match value {
        Value::Object(fields) => fields.retain(|key, value| {
            *turn += 1;
            thin(value, turn, every);
            matches!(&**key, "kind" | "apiVersion" | "metadata" | "name") || !turn.is_multiple_of(every)
        }),
        Value::Array(items) => items.iter_mut().for_each(|item| thin(item, turn, every)),
        _ => {}
    }
}

#[test]
fn absent_fields_cause_no_panic() {
    for every in [2, 5, 17] {
        let mut late = capture("late");
        thin(&mut late["items"], &mut 0, every);
        assert!(replay(late)().run(Check::Diagnose).status.total_findings > 0);
    }
}

#[test]
fn a_vendors_node_condition_is_no_fault() {
    let node = object(&capture("late"), "Node", "", "tainted");
    assert!(node.to_string().contains("SysctlChanged"));
    assert_eq!(Cluster::new("[]").with(node).run(Check::Diagnose).codes(), [""; 0]);
}

#[test]
fn a_pod_pinned_to_no_node_is_told_so() {
    let late = capture("late");
    let mut pod = object(&late, "Pod", "scheduling", "unheard");
    pod["spec"]["nodeName"] = "taintde".into();
    let summary =
        ask(replay(late)().with(pod), "scheduling", "Pod", "unheard").finding("NodeSelectorUnmatched").summary;
    assert!(summary.contains("one called \"tainted\""), "{summary}");
}

#[test]
fn a_stock_image_shows_which_port_it_listens_on() {
    for (image, want) in [("nginx:1.27", Severity::Warning), ("example.com/own:1", Severity::Info)] {
        let pod = json!({"kind": "Pod", "metadata": {"name": "web", "labels": {"app": "web"}},
            "spec": {"containers": [{"name": "app", "image": image, "ports": [{"containerPort": 80}]}]},
            "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}});
        let service = json!({"kind": "Service", "metadata": {"name": "web"},
            "spec": {"selector": {"app": "web"}, "ports": [{"port": 80, "targetPort": 8080}]}});
        let said = Cluster::new("[]").with(json!([pod, service])).run(Check::Diagnose);
        assert_eq!(said.finding("PortMismatch").severity, want);
    }
}
