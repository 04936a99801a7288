//! Who reads and shares a command's output, and how long it is kept.

use anyhow::{Context, ensure};
use countersign_crds::{
    Approval, PodTranscript, RemediationRequest, RequestPhase, RequestStatus, Transcript, TranscriptSpec,
};
use countersign_e2e::{Result, Scenario, User, app, install::AGENTS, scenario, wait_until};
use k8s_openapi::api::core::v1::Pod;
use serde_json::{Value, json};

use crate::{
    actions::sign,
    fixtures::{audited, policy},
};

const OPERATOR: &str = "system:serviceaccount:countersign-system:countersign";

fn start_pod(s: &Scenario) -> Result<()> {
    s.admin.kubectl("run box --image").arg(app::IMAGE).words("--command -- sleep 86399").ok()?;
    s.admin.wait_for("box", "run", |pod: &Pod| json!(pod.status)["phase"] == "Running").map(drop)
}

fn build_exec_action(s: &Scenario) -> Value {
    json!({"exec": {"namespace": s.namespace, "pod": "box", "command": ["echo", "from-pod"]}})
}

fn get_transcript_name(status: &RequestStatus) -> Result<&str> {
    Ok(&status.transcript_ref.as_ref().context("no Transcript")?.name)
}

/// Everything of Countersign's that `user` can list in any of `namespaces`.
fn list_readable(user: &User, namespaces: &[&str]) -> Result<String> {
    let mut readable = String::new();
    for namespace in namespaces {
        let kinds = "transcripts,podtranscripts,evidence,approvals,remediationrequests";
        readable += &user.kubectl("get -o yaml -n").args([namespace, kinds]).output()?.stdout;
    }
    Ok(readable)
}

#[test]
fn only_eligible_signers_of_an_action_read_its_transcript() -> Result<()> {
    scenario("readers", |s| {
        let agent = s.agent.within(AGENTS)?;
        let workload_approver = s.new_user(&format!("{}-workloads", s.namespace), "sre")?;
        let node_approver = s.new_user(&format!("{}-nodes", s.namespace), "sre")?;
        let other_approver = s.new_user(&format!("{}-other", s.namespace), "sre")?;
        s.bind(&workload_approver.name, "countersign-approver", None)?;
        s.bind(&node_approver.name, "countersign-node-approver", None)?;
        let binding = s.bind(&other_approver.name, "countersign-approver", Some(AGENTS))?;
        start_pod(s)?;

        let command = json!(["sh", "-c", "echo password=$0-node-$((40 + 2))", s.namespace]);
        let on_node = agent.propose(&s.namespace, json!({"nodeDebug": {"node": s.node()?, "command": command}}))?;
        sign(s, &on_node, RequestPhase::Succeeded)?;
        s.alice.within(AGENTS)?.plugin("share --yes").arg(&s.namespace).ok()?;
        let in_pod = json!({"exec": {"namespace": s.namespace, "pod": "box", "command": ["sh", "-c", "echo $0-pod-$((40 + 2))", s.namespace]}});
        sign(s, &agent.propose(&format!("{}-exec", s.namespace), in_pod)?, RequestPhase::Succeeded)?;

        for (user, expected) in [
            (&workload_approver, [false, true]),
            (&node_approver, [true, false]),
            (&other_approver, [false, false]),
            (&s.bob, [false, true]),
            (&agent, [false, false]),
        ] {
            let readable = list_readable(user, &[AGENTS, &s.namespace])?;
            assert_eq!(
                ["node", "pod"].map(|source| readable.contains(&format!("{}-{source}-42", s.namespace))),
                expected,
                "{}",
                user.name
            );
        }
        s.admin.within(AGENTS)?.kubectl("delete").arg(binding).ok().map(drop)
    })
}

#[test]
fn a_transcript_outlives_its_request_and_then_cannot_be_shared() -> Result<()> {
    scenario("retained", |s| {
        start_pod(s)?;
        let spec =
            json!({"reason": "a scenario asks for it", "action": build_exec_action(s), "ttlSecondsAfterFinished": 0});
        s.agent.create(&RemediationRequest::new("brief", serde_json::from_value(spec)?))?;
        s.alice.sign(&s.agent.approval_of("brief")?, "Approved").ok()?;
        wait_until("the request to be deleted", || {
            s.agent.kubectl("get remediationrequest brief").refused("not found")
        })?;

        let transcript = s.bob.list::<PodTranscript>("")?.pop().context("no PodTranscript")?;
        assert_eq!(transcript.spec.0.untrusted_output, ["from-pod"]);
        assert_eq!(transcript.metadata.owner_references, None);
        let object = format!("podtranscript/{}", transcript.metadata.name.context("no name")?);
        s.bob.patch(&object, json!({"spec": {"shared": true}})).refused("was deleted, so")?;
        s.bob.plugin("share brief --yes").refused("was deleted, so").map(drop)
    })
}

#[test]
fn sharing_needs_the_quorum_and_the_signer_groups() -> Result<()> {
    scenario("share-quorum", |s| {
        policy(s, json!({"quorum": 2, "signerGroups": ["sre"]}))?;
        let outsider = s.new_user(&format!("{}-outsider", s.namespace), "developers")?;
        s.bind(&outsider.name, "countersign-approver", Some(&s.namespace))?;
        start_pod(s)?;
        let approval: Approval = s.agent.propose("print", build_exec_action(s))?;
        s.bob.sign(&approval, "Approved").ok()?;
        let status = sign(s, &approval, RequestPhase::Succeeded)?;

        outsider.plugin("share print --yes").refused("one of the groups")?;
        let printed = s.alice.plugin("share print --yes").ok()?;
        ensure!(printed.contains("quorum"), "{printed}");
        s.alice.plugin("share print --yes").refused("already")?;
        ensure!(!s.bob.get::<PodTranscript>(get_transcript_name(&status)?)?.spec.0.shared);
        assert_eq!(s.agent.kubectl("get evidence -o name").ok()?, "");

        s.bob.plugin("share print --yes").ok()?;
        let entry =
            audited(s, "actions")?.into_iter().find(|entry| entry["kind"] == "Share").context("no Share entry")?;
        assert_eq!(entry["actor"], "alice, bob");
        Ok(())
    })
}

#[test]
fn an_exec_transcript_of_the_first_release_becomes_a_pod_transcript() -> Result<()> {
    scenario("migrated", |s| {
        let owner_uid = s.admin.kubectl("create configmap owner -o jsonpath={.metadata.uid}").ok()?;
        for (name, action) in [("in-pod", "exec"), ("on-node", "nodeDebug")] {
            let mut stored: Value = include_str!("../../../crds/tests/samples/transcript.json").parse()?;
            let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": owner_uid});
            stored["metadata"] =
                json!({"name": name, "labels": stored["metadata"]["labels"], "ownerReferences": [owner]});
            stored["spec"]["action"] = json!(action);
            stored["spec"]["target"]["namespace"] = json!(s.namespace);
            s.admin.kubectl("create -f - --as").arg(OPERATOR).stdin(stored.to_string()).ok()?;
        }
        let sample: Transcript = serde_json::from_str(include_str!("../../../crds/tests/samples/transcript.json"))?;
        let TranscriptSpec { untrusted_output, visits, .. } =
            wait_until("the PodTranscript", || s.bob.get::<PodTranscript>("in-pod"))?.spec.0;
        assert_eq!((untrusted_output, visits), (sample.spec.untrusted_output, sample.spec.visits));
        wait_until("the original to be deleted", || s.admin.kubectl("get transcript in-pod").refused("not found"))?;
        let has_no_owner = |transcript: &Transcript| transcript.metadata.owner_references.is_none();
        s.admin.wait_for("on-node", "lose its owner", has_no_owner).map(drop)
    })
}
