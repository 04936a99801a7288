//! The pods that a rollout deletes, and the outcome that it reports.

use anyhow::ensure;
use countersign_crds::RequestPhase;
use countersign_e2e::{Result, Scenario, app, exclusive, install, scenario, wait_until};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use serde_json::{Value, json};

/// `None` if the pod is terminating.
fn get_pod_uid(s: &Scenario, name: &str) -> Result<Option<String>> {
    let pod = s.admin.get::<Pod>(name)?;
    Ok(pod.uid().filter(|_| pod.metadata.deletion_timestamp.is_none()))
}

fn wait_until_ready_is(s: &Scenario, pod: &str, expected: bool) -> Result<()> {
    s.admin.kubectl(&format!("wait pod/{pod} --for condition=Ready={expected} --timeout 3m")).ok().map(drop)
}

/// A StatefulSet `db` with an emptyDir volume, whose pods are unready while `/data/unready` exists.
fn build_stateful_set(replicas: u32) -> Value {
    let mut set = app::workload("StatefulSet", "db");
    set["spec"]["replicas"] = json!(replicas);
    let pod = &mut set["spec"]["template"]["spec"];
    pod["volumes"] = json!([{"name": "scratch", "emptyDir": {}}]);
    pod["containers"][0]["volumeMounts"] = json!([{"name": "scratch", "mountPath": "/data"}]);
    let probe = ["sh", "-c", "test $DATABASE = db && ! test -e /data/unready"];
    pod["containers"][0]["readinessProbe"] =
        json!({"exec": {"command": probe}, "periodSeconds": 1, "timeoutSeconds": 10});
    set
}

#[test]
fn a_stateful_set_rollback_deletes_only_the_pods_that_its_plan_lists() -> Result<()> {
    scenario("listed-pods", |s| {
        s.admin.apply(build_stateful_set(2)).ok()?;
        app::rolled_out(&s.admin, "statefulset/db")?;
        s.admin.kubectl("set env statefulset/db COLOUR=blue").ok()?;
        app::rolled_out(&s.admin, "statefulset/db")?;
        app::crash(&s.admin, "statefulset/db")?;
        let rollback = json!({"rollback": {"target": {"kind": "StatefulSet", "name": "db"}, "toRevision": 1}});
        let approval = s.agent.propose("undo", rollback)?;

        s.admin.kubectl("exec db-0 -- touch /data/unready").ok()?;
        wait_until_ready_is(s, "db-0", false)?;
        let (unlisted, listed) = (get_pod_uid(s, "db-0")?, get_pod_uid(s, "db-1")?);
        s.alice.sign(&approval, "Approved").ok()?;
        wait_until("the listed pod's deletion", || {
            ensure!(!s.admin.list::<Pod>("")?.iter().any(|pod| pod.uid() == listed));
            Ok(())
        })?;
        assert_eq!(get_pod_uid(s, "db-0")?, unlisted, "an unlisted pod was deleted");
        s.admin.kubectl("exec db-0 -- rm /data/unready").ok()?;
        s.agent.reaches("undo", RequestPhase::Succeeded)?;

        let plan = approval.spec.plan;
        ensure!(plan.writes.concat().contains(r#"(now: "db-1")"#), "{:?}", plan.writes);
        ensure!(plan.warnings.concat().contains(r#"emptyDir volumes "scratch""#), "{:?}", plan.warnings);
        Ok(())
    })
}

#[test]
fn an_on_delete_rollback_that_replaces_no_pod_is_not_verified() -> Result<()> {
    scenario("on-delete", |s| {
        s.admin.apply(build_stateful_set(1)).ok()?;
        app::rolled_out(&s.admin, "statefulset/db")?;
        s.admin.kubectl("set env statefulset/db COLOUR=blue").ok()?;
        app::rolled_out(&s.admin, "statefulset/db")?;
        s.admin
            .patch("statefulset/db", json!({"spec": {"updateStrategy": {"type": "OnDelete", "rollingUpdate": null}}}))
            .ok()?;
        let pod_uid = get_pod_uid(s, "db-0")?;
        s.alice.sign(&s.agent.propose("undo", app::roll_back("StatefulSet", "db"))?, "Approved").ok()?;
        assert_eq!(s.agent.reaches("undo", RequestPhase::Failed)?.reason, "PodsNotReplaced");
        assert_eq!(get_pod_uid(s, "db-0")?, pod_uid);
        Ok(())
    })
}

#[test]
fn a_rollback_to_another_broken_revision_fails_when_its_pods_do() -> Result<()> {
    scenario("fails-fast", |s| {
        app::deploy(&s.admin, "web")?;
        app::revise(&s.admin, "web", "second.invalid")?;
        app::revise(&s.admin, "web", "third.invalid")?;
        let rollback = json!({"rollback": {"target": {"kind": "Deployment", "name": "web"}, "toRevision": 2}});
        s.alice.sign(&s.agent.propose("undo", rollback)?, "Approved").ok()?;
        let status = s.agent.reaches("undo", RequestPhase::Failed)?;
        ensure!(status.reason == "PodsFailed" && status.message.contains("CrashLoopBackOff"), "{status:?}");
        Ok(())
    })
}

#[test]
fn a_rollout_that_advances_outlasts_healthy_within_and_a_stalled_one_does_not() -> Result<()> {
    exclusive("slow-rollout", |s| {
        install::upgrade(&s.cluster, "--set clocks.healthyWithin=15s")?;
        app::never_healthy(&s.admin, "stalled")?;
        app::deploy(&s.admin, "web")?;
        let strategy = json!({"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}});
        s.admin
            .patch("deployment/web", json!({"spec": {"replicas": 5, "minReadySeconds": 4, "strategy": strategy}}))
            .ok()?;
        app::rolled_out(&s.admin, "deployment/web")?;
        for (name, action) in [
            ("slow", json!({"restart": {"target": {"kind": "Deployment", "name": "web"}}})),
            ("stalled", app::undo("stalled")),
        ] {
            s.alice.sign(&s.agent.propose(name, action)?, "Approved").ok()?;
        }
        assert_eq!(s.agent.reaches("stalled", RequestPhase::Failed)?.reason, "TimedOut");
        s.agent.reaches("slow", RequestPhase::Succeeded).map(drop)
    })
}
