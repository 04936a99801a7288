//! Cancelling and superseding requests.

use anyhow::{Context, ensure};
use countersign_crds::{Approval, RequestPhase, Transcript, names};
use countersign_e2e::{Result, app, install, scenario, wait_until};
use kube::ResourceExt;
use serde_json::json;

use crate::fixtures::{audited, pending, rolled_back};

#[test]
fn the_requester_or_an_eligible_signer_cancels_and_nobody_else() -> Result<()> {
    scenario("cancel", |s| {
        let cancel = json!({"spec": {"cancelled": true}});
        let approval = pending(s, &s.agent, "by-requester")?;
        s.agent2.patch("rr/by-requester", cancel.clone()).refused("requester")?;
        s.agent2.plugin("cancel by-requester").refused("requester")?;
        s.agent.plugin("cancel by-requester").ok()?;
        ensure!(s.agent.reaches("by-requester", RequestPhase::Cancelled)?.message.contains("nothing ran"));
        s.alice.sign(&approval, "Approved").refused("Cancelled")?;
        assert!(!rolled_back(s, "by-requester")?);

        app::never_healthy(&s.admin, "web")?;
        let approval = s.agent.propose("by-signer", app::undo("web"))?;
        let path = format!("approval/{}", approval.name_any());
        s.alice.sign(&approval, "Approved").ok()?;
        s.agent.reaches("by-signer", RequestPhase::Verifying)?;
        s.bind("mallory", "countersign-inbox", Some(&s.namespace))?;
        wait_until("the binding", || s.mallory.patch(&path, cancel.clone()).refused("lacks the verb approve"))?;
        s.bob.plugin("cancel by-signer").ok()?;
        let status = s.agent.reaches("by-signer", RequestPhase::Cancelled)?;
        ensure!(status.message.contains("\"bob\"") && status.message.contains("stays in place"), "{}", status.message);
        s.bob.patch(&path, json!({"spec": {"cancelled": false}})).ok()?;
        assert!(s.bob.get::<Approval>(&approval.name_any())?.spec.cancelled);

        let entries = audited(s, "actions")?;
        let outcomes = entries.iter().filter(|entry| entry["outcome"] == "Cancelled");
        assert_eq!(Vec::from_iter(outcomes.map(|entry| &entry["actor"])), ["agent", "bob"]);
        Ok(())
    })
}

#[test]
fn cancelling_a_command_stops_it_and_keeps_its_output() -> Result<()> {
    scenario("cancel-command", |s| {
        let (agent, alice) = (s.agent.within(install::AGENTS)?, s.alice.within(install::AGENTS)?);
        let command =
            json!({"node": s.node()?, "command": ["sh", "-c", "echo begun; sleep 600"], "timeoutSeconds": 600});
        let approval = agent.propose(&s.namespace, json!({"nodeDebug": command}))?;
        alice.sign(&approval, "Approved").ok()?;
        let pod = format!("{}{}", names::DEBUG_POD_PREFIX, approval.spec.request.uid);
        let debug = s.admin.within("countersign-debug")?;
        wait_until("the command's first line", || {
            ensure!(debug.kubectl("logs").arg(&pod).ok()?.contains("begun"));
            Ok(())
        })?;
        agent.patch(&format!("rr/{}", s.namespace), json!({"spec": {"cancelled": true}})).ok()?;
        let transcript =
            agent.reaches(&s.namespace, RequestPhase::Cancelled)?.transcript_ref.context("no Transcript")?;
        assert_eq!(alice.get::<Transcript>(&transcript.name)?.spec.untrusted_output, ["begun"]);
        wait_until("the pod's deletion", || debug.kubectl("get pod").arg(&pod).refused("NotFound")).map(drop)
    })
}

#[test]
fn a_signed_correction_supersedes_a_request_that_is_only_being_verified() -> Result<()> {
    scenario("supersede", |s| {
        app::never_healthy(&s.admin, "web")?;
        s.alice.sign(&s.agent.propose("first", app::undo("web"))?, "Approved").ok()?;
        s.agent.reaches("first", RequestPhase::Verifying)?;

        let correction = json!({"rollback": {"target": {"kind": "Deployment", "name": "web"}, "toRevision": 1}});
        let approval = s.agent.propose("second", correction)?;
        s.agent.reaches("first", RequestPhase::Verifying)?;
        s.alice.sign(&approval, "Approved").ok()?;
        let first = s.agent.reaches("first", RequestPhase::Cancelled)?;
        ensure!(first.reason == "Superseded" && first.message.contains("second"), "{first:?}");
        s.agent.reaches("second", RequestPhase::Succeeded)?;
        assert!(rolled_back(s, "web")?);
        Ok(())
    })
}

#[test]
fn cancelling_before_the_kubelet_reports_a_command_keeps_the_output_of_whatever_ran() -> Result<()> {
    scenario("cancel-early", |s| {
        let (agent, alice) = (s.agent.within(install::AGENTS)?, s.alice.within(install::AGENTS)?);
        let marker = format!("/run/{}", s.namespace);
        let script = format!("echo begun; touch /host{marker}; sleep 600");
        let command = json!({"node": s.node()?, "command": ["sh", "-c", script], "timeoutSeconds": 600});
        alice.sign(&agent.propose(&s.namespace, json!({"nodeDebug": command}))?, "Approved").ok()?;
        agent.reaches(&s.namespace, RequestPhase::Verifying)?;
        agent.patch(&format!("rr/{}", s.namespace), json!({"spec": {"cancelled": true}})).ok()?;
        let status = agent.reaches(&s.namespace, RequestPhase::Cancelled)?;
        let has_run = s.cluster.on_node("rm").arg(marker).ok().is_ok();
        let transcript = status.transcript_ref.map(|reference| alice.get::<Transcript>(&reference.name)).transpose()?;
        let is_recorded = transcript.is_some_and(|transcript| transcript.spec.untrusted_output == ["begun"]);
        ensure!(is_recorded || !has_run, "it ran without a Transcript: {}", status.message);
        Ok(())
    })
}
