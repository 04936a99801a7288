use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};

use super::*;

fn replica(name: &str) -> Value {
    let token = format!("kube-api-access-{name}");
    json!({
        "metadata": {"name": name, "uid": name, "labels": {"app": "web"}, "finalizers": ["a/b"],
                     "ownerReferences": [{"kind": "ReplicaSet", "name": "web", "controller": true}]},
        "spec": {
            "nodeName": format!("node-{name}"), "hostPID": true, "volumes": [{"name": token, "projected": {"sources": []}}],
            "containers": [{
                "name": "app", "volumeMounts": [{"name": token}], "resources": {"limits": {"cpu": 1}},
                "readinessProbe": {"httpGet": {"port": 8080}}, "env": [{"name": "A", "valueFrom": {"secretKeyRef": {}}}],
            }],
        },
        "status": {"conditions": [{"type": "Ready", "status": "True"}], "containerStatuses": [{"state": {"running": {}}}]},
    })
}

fn pod(json: Value) -> Pod {
    serde_json::from_str(&json.to_string()).unwrap()
}

#[test]
fn replicas_on_different_nodes_share_one_spec() {
    let (one, other) = (pod(replica("aaaaa")), pod(replica("bbbbb")));
    assert_eq!(one.spec.id(), other.spec.id());
    assert_eq!((&*one.node, &*other.node), ("node-aaaaa", "node-bbbbb"));
    assert!(one.spec.host_pid && one.is_ready() && !one.meta.uid.agrees(other.meta.uid));
}

#[test]
fn no_value_of_a_secret_a_config_map_or_an_unknown_kind_is_kept() {
    let annotations = json!({"kubectl.kubernetes.io/last-applied-configuration": "MARKER", "big": "MARKER".repeat(99)});
    let object = json!({
        "metadata": {"name": "x", "annotations": annotations, "managedFields": [{"manager": "MARKER"}]},
        "data": {"password": "MARKER"}, "stringData": {"token": "MARKER"}, "spec": {"key": "MARKER"},
    });
    let copied = json!({"metadata": {"annotations": {"backup": "MARKER"}}});
    let unknown = Kind::custom("example.com", "Vault", "vaults", true);
    for (kind, json) in
        [(Kind::Secret, &object), (Kind::Secret, &copied), (Kind::ConfigMap, &object), (unknown, &object)]
    {
        let kept = format!("{:?}", kind.parse(&json.to_string()).unwrap());
        assert!(!kept.contains("MARKER"), "{kept}");
    }
    let config_map: ConfigMap = serde_json::from_str(&object.to_string()).unwrap();
    assert_eq!(config_map.data.get("password"), Some(&6));
}

#[test]
fn every_kind_is_found_by_its_own_names_and_reads_an_empty_object() {
    for &kind in Kind::ALL {
        let KindInfo { name, group, plural, short, .. } = *kind.info();
        for typed in [name, plural, short].into_iter().filter(|typed| !typed.is_empty()) {
            assert_eq!(Kind::find(typed), Some(kind), "{typed}");
        }
        assert_eq!(Kind::custom(group, name, plural, true), kind);
        assert_eq!(kind.parse(r#"{"metadata": {}, "spec": null, "status": null}"#).unwrap().kind(), kind);
    }
    assert_eq!(Kind::of("serving.knative.dev/v1", "Service"), None);
}

fn pointers(value: &Value, path: &str, found: &mut Vec<String>) {
    match value {
        Value::Object(fields) => fields.iter().for_each(|(key, field)| {
            found.push(format!("{path}/{key}"));
            pointers(field, &format!("{path}/{key}"), found);
        }),
        Value::Array(items) => items.iter().take(1).for_each(|item| pointers(item, &format!("{path}/0"), found)),
        _ => {}
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), ..ProptestConfig::default() })]

    #[test]
    fn any_fields_may_be_null(picks in prop::collection::vec(any::<prop::sample::Index>(), 1..4)) {
        let (mut json, mut paths) = (replica("aaaaa"), Vec::new());
        pointers(&json, "", &mut paths);
        // The API server never leaves these out, and a quantity is never null.
        paths.retain(|path| !["/metadata", "/metadata/uid"].contains(&path.as_str()) && !path.ends_with("/cpu"));
        for pick in picks {
            json.pointer_mut(&paths[pick.index(paths.len())]).map(Value::take);
        }
        prop_assert!(Kind::Pod.parse(&json.to_string()).is_ok(), "{}", json);
    }
}
