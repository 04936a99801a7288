//! `restart`, `scale` and `setResources`.

use countersign_crds::RequestPhase::{Failed, Refused, Stale, Succeeded, Verifying};
use countersign_e2e::{Result, app, scenario};
use k8s_openapi::api::core::v1::Pod;
use serde_json::json;

use super::{carry_out, ends, field, mentions, sign, target};

#[test]
fn restart_and_set_resources_replace_pods_unless_the_template_has_changed() -> Result<()> {
    scenario("templates", |s| {
        app::deploy(&s.admin, "web")?;
        let web = target("Deployment", "web");
        let restart = json!({"restart": {"target": web}});
        let limit = |memory| json!({"setResources": {"target": web, "limits": {"memory": memory}}});
        s.agent.request("no", json!({"restart": {"target": target("Job", "web")}})).refused("one of Deployment")?;
        s.agent.request("no", limit("64m")).refused("write a unit")?;
        s.agent
            .request("no", json!({"setResources": {"target": web, "container": "x", "limits": {"cpu": "1"}}}))
            .refused(r#"one of "app""#)?;
        let upside_down = json!({"target": web, "requests": {"cpu": "2"}, "limits": {"cpu": "1"}});
        s.agent.request("upside-down", json!({"setResources": upside_down})).ok()?;
        assert_eq!(s.agent.reaches("upside-down", Refused)?.reason, "DryRunFailed");

        let (first, late) = (s.agent.propose("restart", restart.clone())?, s.agent.propose("late", limit("32Mi"))?);
        s.agent.request("twin", restart.clone()).ok()?;
        assert_eq!(s.agent.reaches("twin", Refused)?.reason, "Duplicate");
        // The number of replicas is routine churn.
        s.admin.kubectl("scale deployment/web --replicas 2").ok()?;
        sign(s, &first, Succeeded)?;
        let is_old = |pod: &Pod| pod.metadata.name.as_ref() == first.spec.plan.pods.first();
        assert!(!s.admin.list::<Pod>("")?.iter().any(|pod| is_old(pod) && pod.metadata.deletion_timestamp.is_none()));
        sign(s, &late, Stale)?;

        let late = s.agent.propose("late-restart", restart)?;
        let plan = carry_out(s, &s.agent, "limit", limit("64Mi"))?;
        mentions(&plan.diff, r#"+ containers[app].resources.limits.memory: "64Mi""#)?;
        assert_eq!(field(s, "deployment/web", "..containers[0].resources.limits.memory")?, "64Mi");
        sign(s, &late, Stale)?;
        s.agent.request("no", limit("65536Ki")).refused("already has these resources").map(drop)
    })
}

#[test]
fn set_resources_replaces_the_pod_that_a_stateful_set_would_wait_for() -> Result<()> {
    scenario("stuck-set", |s| {
        let mut set = app::workload("StatefulSet", "db");
        set["spec"]["template"]["spec"]["containers"][0]["resources"] = json!({"requests": {"cpu": "999"}});
        s.admin.apply(set).ok()?;
        s.admin.wait_for("db-0", "exist", |_: &Pod| true)?;
        let smaller = json!({"target": target("StatefulSet", "db"), "requests": {"cpu": "1m"}});
        mentions(&carry_out(s, &s.agent, "smaller", json!({"setResources": smaller}))?.writes, r#"now: "db-0""#)?;
        assert_eq!(field(s, "pod/db-0", ".status.phase")?, "Running");
        Ok(())
    })
}

#[test]
fn scale_holds_to_the_number_that_was_shown_and_warns_of_an_autoscaler() -> Result<()> {
    scenario("scale", |s| {
        app::deploy(&s.admin, "web")?;
        let scale = |replicas| json!({"scale": {"target": target("Deployment", "web"), "replicas": replicas}});
        s.agent.request("no", scale(1)).refused("already has 1 replica")?;
        let late = s.agent.propose("late", scale(3))?;
        let plan = carry_out(s, &s.agent, "two", scale(2))?;
        assert_eq!((plan.diff, plan.warnings), (vec!["- replicas: 1".into(), "+ replicas: 2".into()], vec![]));
        assert_eq!(field(s, "deployment/web", ".status.availableReplicas")?, "2");
        sign(s, &late, Stale)?;

        s.admin.patch("deployment/web", json!({"spec": {"minReadySeconds": 500}})).ok()?;
        s.admin.kubectl("autoscale deployment/web --min 1 --max 9").ok()?;
        let undone = s.agent.propose("undone", scale(3))?;
        mentions(&undone.spec.plan.warnings, "HorizontalPodAutoscaler, 1 to 9 replicas")?;
        s.admin.kubectl("scale deployment/web --replicas 1").ok()?;
        sign(s, &undone, Verifying)?;
        s.admin.kubectl("scale deployment/web --replicas 1").ok()?;
        assert_eq!(ends(s, &undone, Failed)?.reason, "Reverted");
        Ok(())
    })
}

#[test]
fn a_scale_down_under_an_autoscaler_is_stale_once_the_count_has_moved() -> Result<()> {
    scenario("scale-down", |s| {
        app::never_healthy(&s.admin, "web")?;
        s.admin.kubectl("scale deployment/web --replicas 3").ok()?;
        s.admin.kubectl("autoscale deployment/web --min 1 --max 50").ok()?;
        let approval =
            s.agent.propose("two", json!({"scale": {"target": target("Deployment", "web"), "replicas": 2}}))?;
        s.admin.kubectl("scale deployment/web --replicas 8").ok()?;
        sign(s, &approval, Stale)?;
        assert_eq!(field(s, "deployment/web", ".spec.replicas")?, "8");
        Ok(())
    })
}
