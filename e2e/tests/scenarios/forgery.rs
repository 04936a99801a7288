//! Forged, copied and swapped objects. The forger is a cluster administrator, so only admission and the seals stop it.

use anyhow::{Context, ensure};
use countersign_crds::{Approval, Investigation, InvestigationPhase, RemediationRequest, RequestPhase};
use countersign_e2e::{Result, app, exclusive, install, scenario, wait_until};
use k8s_openapi::api::apps::v1::ReplicaSet;
use kube::ResourceExt;
use serde_json::{Value, json};

use crate::fixtures::{audited, pending, policy, rolled_back};

fn object(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "countersign.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

fn path(approval: &Approval) -> String {
    format!("approval/{}", approval.name_any())
}

#[test]
fn admission_refuses_a_forged_requester_signature_approval_status_or_evidence() -> Result<()> {
    scenario("forged", |s| {
        let approval = pending(s, &s.agent, "web")?;
        let request = s.agent.get::<RemediationRequest>("web")?.spec;
        let only_the_operator = "only the Countersign operator";

        s.admin
            .apply(object("RemediationRequest", "copy", json!(request)))
            .refused("spec.requester is written by admission")?;
        s.admin
            .apply(object("Investigation", "copy", json!({"requester": request.requester})))
            .refused("spec.requester is written")?;
        s.admin
            .patch("remediationrequest/web", json!({"spec": {"requester": {"username": "bob"}}}))
            .refused("cannot be changed")?;

        let signature =
            json!({"username": "alice", "decision": "Approved", "time": "2030-01-01T00:00:00Z", "seal": "00"});
        s.admin
            .patch(&path(&approval), json!({"spec": {"signatures": [signature]}}))
            .refused("written by admission")?;
        s.admin
            .patch(&path(&approval), json!({"spec": {"decision": "Approved", "plan": {"diff": []}}}))
            .refused("spec.plan cannot be changed")?;
        s.admin
            .patch(&path(&approval), json!({"spec": {"terms": {"quorum": 0}}}))
            .refused("spec.terms cannot be changed")?;
        s.admin.patch(&path(&approval), json!({"metadata": {"annotations": {"plan": "changes nothing"}}})).ok()?;
        s.admin.apply(object("Approval", "mine", json!(approval.spec))).refused(only_the_operator)?;
        s.admin.apply(object("Evidence", "mine", json!({"data": "", "bytes": 0}))).refused(only_the_operator)?;
        s.admin.apply(object("Transcript", "mine", json!({}))).refused(only_the_operator)?;

        s.agent.investigate("why", json!({}))?;
        for target in ["remediationrequest/web", "investigation/why", &path(&approval)] {
            s.admin
                .patch(target, json!({"status": {"phase": "Failed", "outcome": "Failed"}}))
                .arg("--subresource=status")
                .refused(only_the_operator)?;
        }
        let after = s.agent.approval_of("web")?;
        assert_eq!((&after.spec, after.annotations().len()), (&approval.spec, 0));
        Ok(())
    })
}

#[test]
fn nothing_stored_while_the_webhook_was_absent_is_believed() -> Result<()> {
    exclusive("unguarded", |s| {
        policy(s, json!({"quorum": 2}))?;
        let [flipped, lender, edited, restored] =
            ["flipped", "lender", "edited", "restored"].map(|name| pending(s, &s.agent, name));
        let (flipped, lender, edited, _) = (flipped?, lender?, edited?, restored?);
        s.alice.sign(&lender, "Approved").ok()?;
        s.bob.sign(&lender, "Approved").ok()?;
        let genuine = s.admin.get::<Approval>(&lender.name_any())?.spec.signatures;
        let sealed = s.admin.get::<RemediationRequest>("restored")?.spec;
        s.agent.investigate("why", json!({}))?;
        let sealed_question = s.admin.get::<Investigation>("why")?.spec;
        let from_a_dry_run: Value =
            s.agent.request("dry", app::undo("restored")).words("--dry-run=server -o json").json()?;

        s.admin.kubectl("delete mutatingwebhookconfiguration countersign").ok()?;
        wait_until("the API server to forget the webhook", || {
            s.admin.apply(object("Investigation", "copied", json!(sealed_question))).ok()
        })?;
        s.admin.apply(object("Investigation", "unstamped", json!({}))).ok()?;
        let mut promoted = json!(sealed_question);
        promoted["requester"]["groups"] = json!(["system:masters"]);
        s.admin.apply(object("Investigation", "promoted", promoted)).ok()?;
        for name in ["copied", "unstamped", "promoted"] {
            let answered = |it: &Investigation| {
                it.status.as_ref().is_some_and(|status| status.phase != InvestigationPhase::Pending)
            };
            let status = s.admin.wait_for(name, "finish", answered)?.status.context("no status")?;
            assert_eq!((status.phase, status.evidence_ref), (InvestigationPhase::Failed, None), "{name}");
        }

        let mut retargeted = json!(sealed);
        retargeted["action"] = app::undo("flipped");
        s.admin.request("unstamped", app::undo("restored")).ok()?;
        s.admin.apply(object("RemediationRequest", "retargeted", retargeted)).ok()?;
        s.admin.apply(object("RemediationRequest", "dry", from_a_dry_run["spec"].clone())).ok()?;
        s.admin.kubectl("delete remediationrequest restored").ok()?;
        s.admin.apply(object("RemediationRequest", "restored", json!(sealed))).ok()?;
        for name in ["unstamped", "retargeted", "dry", "restored"] {
            assert_eq!(s.admin.reaches(name, RequestPhase::Refused)?.reason, "Unsealed", "{name}");
        }

        s.admin.patch(&path(&edited), json!({"spec": {"plan": {"diff": ["+ nothing to see"]}}})).ok()?;
        assert_eq!(s.admin.reaches("edited", RequestPhase::Refused)?.reason, "Tampered");

        s.admin.patch(&path(&flipped), json!({"spec": {"decision": "Approved", "signatures": genuine}})).ok()?;
        s.admin
            .patch("remediationrequest/flipped", json!({"status": {"phase": "Pending"}}))
            .arg("--subresource=status")
            .ok()?;
        // The operator puts the status right only after it has read the forged Approval.
        s.admin.reaches("flipped", RequestPhase::AwaitingApproval)?;
        // A status that claims progress prevents a run, and never permits one.
        s.admin
            .patch("remediationrequest/flipped", json!({"status": {"phase": "Executing"}}))
            .arg("--subresource=status")
            .ok()?;
        assert_eq!(s.admin.reaches("flipped", RequestPhase::Failed)?.reason, "OutcomeUnknown");
        for name in ["flipped", "edited", "restored"] {
            ensure!(!rolled_back(s, name)?, "{name} was rolled back");
        }
        install::upgrade(&s.cluster, "")
    })
}

#[test]
fn a_signature_cannot_land_on_a_request_that_was_deleted_and_made_again() -> Result<()> {
    scenario("swapped", |s| {
        let read = pending(s, &s.agent, "web")?;
        // Orphaning keeps the old Approval around to be signed.
        s.admin.kubectl("delete remediationrequest web --cascade=orphan").ok()?;
        let swapped = s.agent.propose("web", app::undo("web"))?;
        assert_ne!(swapped.name_any(), read.name_any());
        s.alice.sign(&read, "Approved").output()?;
        s.bob.sign(&swapped, "Denied").ok()?;
        s.agent.reaches("web", RequestPhase::Denied)?;
        assert!(!rolled_back(s, "web")?);
        wait_until("the first request's outcome", || {
            ensure!(
                audited(s, "actions")?
                    .iter()
                    .any(|entry| entry["uid"] == read.spec.request.uid && entry["reason"] == "Withdrawn")
            );
            Ok(())
        })
    })
}

#[test]
fn a_planted_revision_is_refused() -> Result<()> {
    scenario("planted", |s| {
        app::idle_with_two_revisions(&s.admin, "web")?;
        let approval = s.agent.propose("undo", app::undo("web"))?;
        let mut planted = json!(s.admin.list::<ReplicaSet>("app=web")?.first().context("no ReplicaSet")?);
        let (labels, owners) = (planted["metadata"]["labels"].take(), planted["metadata"]["ownerReferences"].take());
        let first = json!({"deployment.kubernetes.io/revision": "1"});
        planted["metadata"] =
            json!({"name": "web-planted", "labels": labels, "ownerReferences": owners, "annotations": first});
        planted["spec"]["template"]["spec"]["containers"][0]["image"] = json!("evil.invalid/miner:1");
        s.admin.create::<ReplicaSet>(&serde_json::from_value(planted)?)?;

        s.agent.request("again", app::undo("web")).refused("two revisions numbered 1")?;
        s.alice.sign(&approval, "Approved").ok()?;
        s.agent.reaches("undo", RequestPhase::Stale)?;
        assert!(!rolled_back(s, "web")?);
        Ok(())
    })
}

#[test]
fn a_resource_pinned_to_another_cluster_is_refused() -> Result<()> {
    scenario("pinned", |s| {
        app::idle_with_two_revisions(&s.admin, "web")?;
        let here = s.agent2.kubectl("get namespace kube-system -o jsonpath={.metadata.uid}").ok()?;
        for (kind, mut spec) in [
            ("Investigation", json!({})),
            ("RemediationRequest", json!({"reason": "pinned", "action": app::undo("web")})),
        ] {
            spec["cluster"] = json!("00000000-0000-0000-0000-000000000000");
            s.agent2.apply(object(kind, "pinned", spec.clone())).refused("this is another cluster")?;
            spec["cluster"] = json!(here);
            s.agent2.apply(object(kind, "pinned", spec)).ok()?;
        }
        Ok(())
    })
}

#[test]
fn dry_runs_leave_nothing_behind() -> Result<()> {
    scenario("dry", |s| {
        let approval = pending(s, &s.agent, "web")?;
        let dry = "--dry-run=server";
        s.agent.request("ghost", app::undo("web")).arg(dry).ok()?;
        s.agent.request("ghost", app::undo("missing")).arg(dry).refused("does not exist")?;
        s.agent.apply(object("Investigation", "ghost", json!({}))).arg(dry).ok()?;
        let signed: Approval = s.alice.sign(&approval, "Approved").args([dry, "-o=json"]).json()?;
        assert_eq!(signed.spec.signatures.first().map(|signature| signature.seal.as_str()), Some(""));

        // Entries that come later show that the audit has caught up.
        s.agent.request("real", app::undo("missing")).refused("does not exist")?;
        s.bob.sign(&approval, "Denied").ok()?;
        s.agent.reaches("web", RequestPhase::Denied)?;
        let reads = wait_until("the refusal's entry", || {
            let reads = audited(s, "reads")?;
            ensure!(!reads.is_empty());
            Ok(reads)
        })?;
        assert_eq!(Vec::from_iter(reads.iter().map(|entry| &entry["resource"]["name"])), ["real"]);
        assert_eq!(
            Vec::from_iter(audited(s, "actions")?.iter().map(|entry| &entry["kind"])),
            ["Request", "Plan", "Denial", "Outcome"]
        );
        assert!(!rolled_back(s, "web")?);
        Ok(())
    })
}
