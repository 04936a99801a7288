//! SecurityScan's Pod Security verdicts against the API server's own, on generated pods.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use countersign_e2e::{User, app, block_on, scenario, wait_until};
use k8s_openapi::api::core::v1::Pod;
use kube::api::PostParams;
use serde_json::{Value, json};

use crate::scans::Answer;

/// Changes to a pod that meets `restricted`: some break a rule, and some only look as if they did.
fn changes() -> Vec<(&'static str, Value)> {
    let contexts = [
        json!({"runAsNonRoot": false}),
        json!({"runAsNonRoot": null}),
        json!({"runAsNonRoot": true}),
        json!({"runAsUser": 0}),
        json!({"runAsUser": 1000, "runAsGroup": 0}),
        json!({"seccompProfile": null}),
        json!({"seccompProfile": {"type": "Unconfined"}}),
        json!({"seccompProfile": {"type": "Localhost", "localhostProfile": "a.json"}}),
        json!({"appArmorProfile": {"type": "Unconfined"}}),
        json!({"appArmorProfile": {"type": "RuntimeDefault"}}),
        json!({"seLinuxOptions": {"type": "spc_t"}}),
        json!({"seLinuxOptions": {"role": "sysadm_r"}}),
        json!({"seLinuxOptions": {"type": "container_engine_t", "level": "s0"}}),
    ];
    let of_containers = [
        json!({"securityContext": {"privileged": true, "allowPrivilegeEscalation": null}}),
        json!({"securityContext": {"privileged": false}}),
        json!({"securityContext": {"allowPrivilegeEscalation": true}}),
        json!({"securityContext": {"capabilities": {"add": ["NET_RAW"]}}}),
        json!({"securityContext": {"capabilities": {"add": ["CHOWN"]}}}),
        json!({"securityContext": {"capabilities": {"add": ["NET_BIND_SERVICE"]}}}),
        json!({"securityContext": {"capabilities": {"drop": ["all"]}}}),
        json!({"securityContext": null}),
        json!({"ports": [{"containerPort": 80, "hostPort": 80}]}),
        json!({"ports": [{"containerPort": 81}]}),
    ];
    let of_specs = [
        json!({"hostNetwork": true}),
        json!({"hostPID": true}),
        json!({"hostIPC": true}),
        json!({"hostUsers": false}),
        json!({"volumes": [{"name": "v", "hostPath": {"path": "/tmp"}}]}),
        json!({"volumes": [{"name": "v", "nfs": {"server": "nfs", "path": "/"}}]}),
        json!({"volumes": [{"name": "v", "emptyDir": {}}, {"name": "w", "downwardAPI": {}}]}),
        json!({"securityContext": {"sysctls": [{"name": "kernel.msgmax", "value": "1"}]}}),
        json!({"securityContext": {"sysctls": [{"name": "net.ipv4.tcp_rmem", "value": "1 1 1"}]}}),
    ];
    let (main, init) = ("/spec/containers/0", "/spec/initContainers/0");
    let mut changes = Vec::from_iter(of_specs.map(|change| ("/spec", change)));
    changes.extend(
        contexts.iter().flat_map(|it| ["/spec", main, init].map(|place| (place, json!({"securityContext": it})))),
    );
    changes.extend(of_containers.iter().flat_map(|it| [main, init].map(|place| (place, it.clone()))));
    changes.extend([
        (main, json!({"livenessProbe": {"tcpSocket": {"host": "db", "port": 80}}})),
        (main, json!({"lifecycle": {"preStop": {"httpGet": {"host": "db", "port": 80}}}})),
        (main, json!({"readinessProbe": {"httpGet": {"port": 80}}})),
        ("/metadata", json!({"annotations": {"container.apparmor.security.beta.kubernetes.io/app": "unconfined"}})),
        ("/spec", json!({"hostUsers": false, "containers": [{"name": "app", "image": app::IMAGE, "securityContext": {"procMount": "Unmasked"}}]})),
        ("/spec", json!({
            "os": {"name": "windows"}, "securityContext": {"seccompProfile": null}, "initContainers": null,
            "containers": [{"name": "app", "image": app::IMAGE}],
        })),
    ]);
    changes
}

/// Each change alone, then seeded mixtures. The gate keeps the pods from ever running.
fn pods() -> Result<Vec<Pod>> {
    let (changes, mut random) = (changes(), fastrand::Rng::with_seed(7));
    let alone = (0..changes.len()).map(|index| vec![index]);
    let mixed = (0..80).map(|_| (0..3).map(|_| random.usize(..changes.len())).collect());
    let container = |name| json!({"name": name, "image": app::IMAGE, "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}}});
    let pod = |(number, picked): (usize, Vec<usize>)| {
        let mut pod = json!({"metadata": {"name": format!("pod-{number}")}, "spec": {
            "schedulingGates": [{"name": "never"}], "containers": [container("app")], "initContainers": [container("init")],
            "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
        }});
        for (place, change) in picked.into_iter().map(|index| &changes[index]) {
            pod.pointer_mut(place).into_iter().for_each(|part| json_patch::merge(part, change));
        }
        Ok(serde_json::from_value(pod)?)
    };
    alone.chain(mixed).enumerate().map(pod).collect()
}

fn admits(namespace: &User, pod: &Pod) -> Result<bool> {
    match block_on(namespace.api::<Pod>().create(&PostParams { dry_run: true, ..PostParams::default() }, pod)) {
        Err(error) if error.to_string().contains("violates PodSecurity") => Ok(false),
        other => Ok(other.map(|_| true)?),
    }
}

#[test]
fn pod_security_levels_agree_with_the_api_server() -> Result<()> {
    scenario("pod-security", |s| {
        let enforcing = |level: &str| {
            let namespace = s.other_namespace()?;
            s.admin.kubectl(&format!("label namespace {namespace} pod-security.kubernetes.io/enforce={level}")).ok()?;
            s.admin.within(&namespace)
        };
        let (baseline, restricted) = (enforcing("baseline")?, enforcing("restricted")?);
        let pods = pods()?;
        wait_until("enforcement", || {
            (!admits(&baseline, &pods[0])? && !admits(&restricted, &pods[0])?).then_some(()).context("not yet")
        })?;

        let mut verdicts = BTreeMap::new();
        // Some mixtures are not valid pods.
        for pod in pods.iter().filter(|pod| s.admin.create(*pod).is_ok()) {
            let level = match (admits(&baseline, pod)?, admits(&restricted, pod)?) {
                (_, true) => "restricted",
                (true, _) => "baseline",
                _ => "privileged",
            };
            verdicts.insert(pod.metadata.name.clone().unwrap_or_default(), (level, pod));
        }
        let levels = BTreeSet::from_iter(verdicts.values().map(|(level, _)| level));
        assert!(verdicts.len() >= 130 && levels.len() == 3, "{} pods", verdicts.len());

        let rows = wait_until("every pod", || {
            let answer = Answer::to(&s.agent2, json!({"check": "SecurityScan", "part": "pods"}))?;
            answer.evidence["podSecurity"]
                .as_array()
                .filter(|rows| rows.len() == verdicts.len())
                .cloned()
                .context("not yet")
        })?;
        for row in rows {
            let (level, pod) = verdicts[row["name"].as_str().unwrap_or_default()];
            assert_eq!(row["level"], level, "{row} for {}", json!(pod));
        }
        Ok(())
    })
}
