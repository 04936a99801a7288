//! `rollback`, from the request to a healthy workload.

use anyhow::{Context, ensure};
use countersign_crds::{Approval, RequestPhase};
use countersign_e2e::{Result, Scenario, app, scenario, wait_until};
use k8s_openapi::api::apps::v1::{Deployment, ReplicaSet};
use serde_json::{Value, json};

fn database(s: &Scenario, workload: &str) -> Result<String> {
    s.admin.kubectl("get -o jsonpath={.spec.template.spec.containers[0].env[0].value}").arg(workload).ok()
}

#[test]
fn a_deployment_goes_back_to_its_last_working_revision_despite_churn() -> Result<()> {
    scenario("rollback", |s| {
        app::deploy(&s.admin, "web")?;
        s.admin.kubectl("set env deployment/web DATABASE=also.invalid DB_PASSWORD=hunter2").ok()?;
        app::crash(&s.admin, "deployment/web")?;
        s.admin.kubectl("label deployment/web kustomize.toolkit.fluxcd.io/name=shop").ok()?;
        let approval = s.agent2.propose("undo", app::undo("web"))?;

        let described = s.bob.kubectl("describe approvals").ok()?;
        for shown in [
            "from revision 3 to revision 1",
            r#"+ containers[app].env[DATABASE].value: "db""#,
            "Flux manages",
            "Untrusted Reason",
        ] {
            ensure!(described.contains(shown), "{shown} is missing from:\n{described}");
        }
        ensure!(described.contains("DB_PASSWORD") && !described.contains("hunter2"), "{described}");
        assert_eq!(database(s, "deployment/web")?, "db.invalid", "nothing runs unsigned");

        s.admin.kubectl("scale deployment/web --replicas 2").ok()?;
        s.bob.sign(&approval, "Approved").ok()?;
        s.agent2.kubectl("wait remediationrequest/undo --for condition=Finished --timeout 3m").ok()?;
        s.agent2.reaches("undo", RequestPhase::Succeeded)?;
        assert_eq!(database(s, "deployment/web")?, "db");
        assert_eq!(s.admin.get::<Deployment>("web")?.status.and_then(|status| status.available_replicas), Some(2));

        s.agent2.request("undo", app::undo("web")).ok().context("applying the same file again")?;
        s.agent2.request("undo", app::undo("other")).refused("immutable").map(drop)
    })
}

#[test]
fn a_statefulset_and_a_daemonset_get_their_broken_pods_replaced() -> Result<()> {
    scenario("rollback-sets", |s| {
        let sets = [("StatefulSet", "db"), ("DaemonSet", "shipper")];
        for (kind, name) in sets {
            s.admin.apply(app::workload(kind, name)).ok()?;
        }
        for (kind, name) in sets {
            let workload = format!("{kind}/{name}");
            app::rolled_out(&s.admin, &workload)?;
            app::crash(&s.admin, &workload)?;
            let approval = s.agent.propose(name, app::roll_back(kind, name))?;
            let deletes = approval.spec.plan.writes.iter().any(|write| write.contains("\"db-0\""));
            assert_eq!(deletes, kind == "StatefulSet", "{:?}", approval.spec.plan.writes);
            s.alice.sign(&approval, "Approved").ok()?;
        }
        for (kind, name) in sets {
            s.agent.reaches(name, RequestPhase::Succeeded)?;
            assert_eq!(database(s, &format!("{kind}/{name}"))?, "db");
        }
        Ok(())
    })
}

#[test]
fn bad_input_is_refused_at_apply_with_the_way_to_fix_it() -> Result<()> {
    scenario("bad-input", |s| {
        app::idle_with_two_revisions(&s.admin, "web")?;
        // Admission lets a request pass whose plan takes too long, as it can on a busy machine.
        let refused = |action: Value, advice: &str| {
            wait_until("a refusal at apply", || {
                let refusal = s.agent.request("bad", action.clone()).refused(advice);
                refusal.inspect_err(|_| drop(s.admin.kubectl("delete remediationrequest bad").output()))
            })
        };
        let target = json!({"kind": "Deployment", "name": "web"});
        let elsewhere = json!({"kind": "Deployment", "name": "coredns", "namespace": "kube-system"});
        for (action, advice) in [
            (app::undo("wbe"), "does not exist; check the name"),
            (app::roll_back("Job", "web"), "set target.kind to one of Deployment, StatefulSet, DaemonSet"),
            (json!({"rollback": {"target": target, "toRevision": 9}}), "set toRevision to one of 1"),
            (json!({"rollback": {"target": target}, "cordon": {"node": "a"}}), "exactly one action"),
            (json!({}), "exactly one action"),
            (json!({"rollback": {}}), "missing field `target`"),
            (json!({"rollback": {"target": elsewhere}}), "create it in countersign-agents"),
            (json!({"nodeDebug": {"node": s.node()?, "recipe": "Disk"}}), "create it in countersign-agents"),
            (json!({"nodeDebug": {"node": "a", "recipe": "Everything"}}), "expected one of `Processes`"),
        ] {
            refused(action, advice)?;
        }
        s.admin.kubectl("rollout pause deployment/web").ok()?;
        refused(app::undo("web"), "rollout resume deployment/web")?;
        assert_eq!(s.admin.kubectl("get remediationrequests,approvals -o name").ok()?, "");
        Ok(())
    })
}

#[test]
fn a_changed_target_or_an_altered_revision_makes_the_signature_stale() -> Result<()> {
    scenario("stale", |s| {
        let signed_in_vain = |name: &str, approval: &Approval| {
            let before = database(s, &format!("deployment/{name}"))?;
            s.alice.sign(approval, "Approved").ok()?;
            s.agent.reaches(name, RequestPhase::Stale)?;
            assert_eq!(database(s, &format!("deployment/{name}"))?, before);
            anyhow::Ok(())
        };
        let propose = |name: &str| {
            app::idle_with_two_revisions(&s.admin, name)?;
            s.agent.propose(name, app::undo(name))
        };

        let approval = propose("changed")?;
        s.admin.kubectl("set env deployment/changed DATABASE=third").ok()?;
        signed_in_vain("changed", &approval)?;

        let approval = propose("recreated")?;
        s.admin.kubectl("delete deployment/recreated --cascade=foreground").ok()?;
        app::idle_with_two_revisions(&s.admin, "recreated")?;
        signed_in_vain("recreated", &approval)?;

        let approval = propose("altered")?;
        let revisions = s.admin.list::<ReplicaSet>("app=altered")?;
        let first = revisions
            .iter()
            .find(|set| json!(set)["metadata"]["annotations"]["deployment.kubernetes.io/revision"] == "1");
        let first =
            format!("replicaset/{}", first.and_then(|set| set.metadata.name.as_ref()).context("no revision 1")?);
        s.admin.kubectl("set image").args([&first, "app=evil.invalid/miner:1"]).ok()?;
        signed_in_vain("altered", &approval)?;

        let plan = s.agent.propose("altered-again", app::undo("altered"))?.spec.plan;
        ensure!(
            plan.diff.concat().contains("evil.invalid") && plan.warnings.concat().contains("the image"),
            "{plan:?}"
        );
        Ok(())
    })
}

#[test]
fn a_rollback_that_is_undone_fails_as_reverted() -> Result<()> {
    scenario("reverted", |s| {
        app::never_healthy(&s.admin, "web")?;
        let approval = s.agent.propose("undo", app::undo("web"))?;
        s.alice.sign(&approval, "Approved").ok()?;
        s.agent.reaches("undo", RequestPhase::Verifying)?;
        s.admin.kubectl("set env deployment/web DATABASE=fourth").ok()?;
        assert_eq!(s.agent.reaches("undo", RequestPhase::Failed)?.reason, "Reverted");
        assert_eq!(database(s, "deployment/web")?, "fourth");
        Ok(())
    })
}
