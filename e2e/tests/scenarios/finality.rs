//! A final phase never changes, and no loss of state runs an action again.

use anyhow::{Context, ensure};
use countersign_crds::{Approval, InvestigationPhase, RemediationRequest, RequestPhase, Transcript, names};
use countersign_e2e::{
    Cmd, Result, Scenario, app,
    audit::under_a_full_quota,
    exclusive, install, paths,
    state_loss::{Backup, StateLoss},
    wait_until,
};
use kube::ResourceExt;
use serde_json::{Value, json};

use crate::fixtures::{audited, pending, policy, rolled_back};

/// The name, UID and version of this scenario's requests, Approvals and Transcripts, and its Deployments' generations.
fn snapshot_objects(s: &Scenario) -> Result<Vec<Value>> {
    let list: Value = s.admin.kubectl("get remediationrequests,approvals,transcripts,deployments -A -o json").json()?;
    let items = list["items"].as_array().context("no items")?.iter().map(|item| (&item["kind"], &item["metadata"]));
    let is_ours = |metadata: &Value| metadata["name"].as_str().is_some_and(|name| name.starts_with(&s.namespace));
    let identify = |(kind, metadata): (&Value, &Value)| {
        let version = if kind == "Deployment" { "generation" } else { "resourceVersion" };
        json!([kind, metadata["name"], metadata["uid"], metadata[version]])
    };
    Ok(items.filter(|(_, metadata)| is_ours(metadata)).map(identify).collect())
}

#[test]
fn losing_the_audit_or_the_keys_changes_no_final_phase_and_runs_nothing_again() -> Result<()> {
    exclusive("finality", |s| {
        let original = Backup::create(&s.cluster)?;
        let result = apply_each_loss(s);
        original.restore().and(result)
    })
}

fn apply_each_loss(s: &Scenario) -> Result<()> {
    let name = |suffix: &str| format!("{}-{suffix}", s.namespace);
    let cluster_agent = s.agent.within(install::AGENTS)?;
    let on_node = json!({"nodeDebug": {"node": s.node()?, "command": ["cat", "/proc/sys/kernel/random/uuid"]}});
    let command = cluster_agent.propose(&name("command"), on_node)?;
    let succeeded = pending(s, &s.agent, &name("succeeded"))?;
    let denied = pending(s, &s.agent, &name("denied"))?;
    s.agent.request(&name("refused"), app::undo(&name("denied"))).ok()?;
    s.agent.reaches(&name("refused"), RequestPhase::Refused)?;
    app::never_healthy(&s.admin, "running")?;
    let running = s.agent.propose("running", app::undo("running"))?;
    let before_signatures = Backup::create(&s.cluster)?;

    for approval in [&command, &succeeded, &running] {
        s.alice.sign(approval, "Approved").ok()?;
    }
    s.alice.sign(&denied, "Denied").ok()?;
    cluster_agent.reaches(&name("command"), RequestPhase::Succeeded)?;
    s.agent.reaches(&name("succeeded"), RequestPhase::Succeeded)?;
    s.agent.reaches(&name("denied"), RequestPhase::Denied)?;
    s.agent.reaches("running", RequestPhase::Verifying)?;
    let expected = snapshot_objects(s)?;
    ensure!(expected.iter().any(|object| object[0] == "Transcript"), "{expected:?}");

    for loss in [StateLoss::AuditRestored, StateLoss::AuditDeleted, StateLoss::KeysDeleted] {
        let unsigned_name = format!("unsigned-{loss:?}").to_lowercase();
        let unsigned = pending(s, &s.agent, &unsigned_name)?;
        before_signatures.apply_loss(loss, || Ok(()))?;
        assert_eq!(s.agent.reaches("running", RequestPhase::Failed)?.reason, "OutcomeUnknown");
        let phase = if loss == StateLoss::KeysDeleted { RequestPhase::Refused } else { RequestPhase::Stale };
        s.agent.reaches(&unsigned_name, phase)?;
        s.alice.sign(&unsigned, "Approved").refused("new request")?;

        // A whole new request takes longer than a repeat of an old one would.
        let later = format!("later-{loss:?}").to_lowercase();
        s.alice.sign(&pending(s, &s.agent, &later)?, "Approved").ok()?;
        s.agent.reaches(&later, RequestPhase::Succeeded)?;
        assert_eq!(snapshot_objects(s)?, expected, "after {loss:?}");
    }
    s.admin.within(install::AGENTS)?.kubectl("delete remediationrequest").arg(name("command")).ok().map(drop)
}

#[test]
fn a_request_expires_while_the_audit_is_unwritable_and_is_recorded_later() -> Result<()> {
    exclusive("unwritable", |s| {
        policy(s, json!({"startWithin": "10s"}))?;
        let approval = pending(s, &s.agent, "web")?;
        under_a_full_quota(&s.admin.within(install::NAMESPACE)?, || {
            s.alice.sign(&approval, "Approved").ok()?;
            s.agent.wait_for("web", "report the audit", |request: &RemediationRequest| {
                request.status.as_ref().is_some_and(|status| status.reason == "AuditUnavailable")
            })?;
            let answer = s.agent.plugin("wait web --timeout 1s -o envelope").ok()?;
            ensure!(!answer.contains("waits for a person") && !answer.contains("Ask a person"), "{answer}");
            s.agent.reaches("web", RequestPhase::Expired)
        })?;
        wait_until("the signature and the outcome in the audit", || {
            let mut entries = audited(s, "actions")?;
            entries.retain(|entry| entry["kind"] != "Policy");
            let kinds = Vec::from_iter(entries.iter().map(|entry| &entry["kind"]));
            ensure!(kinds == ["Request", "Plan", "Signature", "Outcome"], "{kinds:?}");
            ensure!(entries[3]["reason"] == "NotStarted", "{}", entries[3]);
            Ok(())
        })?;
        assert!(!rolled_back(s, "web")?);
        Ok(())
    })
}

#[test]
fn a_request_ends_when_its_action_is_disabled() -> Result<()> {
    exclusive("disabled", |s| {
        pending(s, &s.agent, "unsigned")?;
        app::never_healthy(&s.admin, "running")?;
        s.alice.sign(&s.agent.propose("running", app::undo("running"))?, "Approved").ok()?;
        s.agent.reaches("running", RequestPhase::Verifying)?;
        install::upgrade(&s.cluster, "--set actions.rollback.enabled=false")?;
        assert_eq!(s.agent.reaches("unsigned", RequestPhase::Refused)?.reason, "ActionDisabled");
        assert_eq!(s.agent.reaches("running", RequestPhase::Failed)?.reason, "ActionDisabled");
        Ok(())
    })
}

#[test]
fn transcripts_and_signed_approvals_stay_for_the_retention_whatever_the_ttl() -> Result<()> {
    exclusive("retention", |s| {
        let (agent, alice) = (s.agent.within(install::AGENTS)?, s.alice.within(install::AGENTS)?);
        let action = json!({"nodeDebug": {"node": s.node()?, "command": ["echo", "kept"]}});
        let spec = json!({"reason": "leaves no trace", "ttlSecondsAfterFinished": 0, "action": action});
        let request = agent.create(&RemediationRequest::new(&s.namespace, serde_json::from_value(spec)?))?;
        let selector = format!("{}={}", names::REQUEST_LABEL, request.uid().context("no UID")?);
        alice.sign(&agent.approval_of(&s.namespace)?, "Approved").ok()?;
        wait_until("the request's deletion", || agent.kubectl("get rr").arg(&s.namespace).refused("NotFound"))?;

        // An unsigned Approval goes with its request. That later deletion shows that the first one has had its effect.
        let unsigned = pending(s, &s.agent, "unsigned")?;
        s.admin.kubectl("delete rr unsigned").ok()?;
        wait_until("the unsigned Approval's deletion", || {
            s.admin.kubectl("get approval").arg(unsigned.name_any()).refused("NotFound")
        })?;
        let (approvals, transcripts) = (alice.list::<Approval>(&selector)?, alice.list::<Transcript>(&selector)?);
        assert_eq!((approvals.len(), transcripts.len()), (1, 1));
        assert_eq!(transcripts[0].spec.untrusted_output, ["kept"]);
        for metadata in [&request.metadata, &approvals[0].metadata, &transcripts[0].metadata] {
            let labels = metadata.labels.clone().unwrap_or_default();
            ensure!(labels.contains_key(names::EXCLUDE_FROM_BACKUP_LABEL), "{:?} would be backed up", metadata.name);
        }

        install::upgrade(&s.cluster, "--set retention=1s")?;
        wait_until("the retention to end", || {
            ensure!(alice.list::<Approval>(&selector)?.is_empty() && alice.list::<Transcript>(&selector)?.is_empty());
            Ok(())
        })
    })
}

#[test]
fn a_replica_whose_clock_is_minutes_off_refuses_and_kills_nothing() -> Result<()> {
    exclusive("skew", |s| {
        let tools = Cmd::new(paths::repository("e2e/scripts/tools.sh")).arg("faketime").ok()?;
        let system = s.admin.within(install::NAMESPACE)?;
        system.kubectl("delete configmap faketime --ignore-not-found").ok()?;
        system.kubectl("create configmap faketime --from-file").arg(format!("{}/libfaketime.so", tools.trim())).ok()?;
        let approval = pending(s, &s.agent, "web")?;
        let values = json!({
            "extraVolumes": [{"name": "faketime", "configMap": {"name": "faketime"}}],
            "extraVolumeMounts": [{"name": "faketime", "mountPath": "/faketime"}],
            "extraEnv": [
                {"name": "LD_PRELOAD", "value": "/faketime/libfaketime.so"},
                {"name": "FAKETIME", "value": "+75m"},
                {"name": "FAKETIME_DONT_FAKE_MONOTONIC", "value": "1"},
            ],
        });
        install::upgrade(&s.cluster, &format!("--set-json {values}"))?;
        let log = system.kubectl("logs --tail=-1").arg(install::leader(&system)?).ok()?;
        ensure!(log.contains("clock differs"), "the clock is not skewed:\n{log}");

        assert_eq!(s.agent.investigate("look", json!({}))?.phase, InvestigationPhase::Completed);
        s.alice.sign(&approval, "Approved").ok()?;
        s.agent.reaches("web", RequestPhase::Succeeded)?;
        let agent = s.agent.within(install::AGENTS)?;
        let command = json!({"nodeDebug": {"node": s.node()?, "command": ["sleep", "3"]}});
        s.alice.sign(&agent.propose(&s.namespace, command)?, "Approved").ok()?;
        agent.reaches(&s.namespace, RequestPhase::Succeeded).map(drop)
    })
}
