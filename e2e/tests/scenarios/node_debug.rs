//! `nodeDebug`. On the local cluster the node is this machine, so these commands only read.

use anyhow::{Context, ensure};
use chrono::{TimeDelta, Utc};
use countersign_crds::{Evidence, RemediationRequest, RequestPhase, RequestStatus, Transcript, names};
use countersign_e2e::{Result, Scenario, install::AGENTS, scenario, wait_until};
use k8s_openapi::api::core::v1::Pod;
use serde_json::{Value, json};

use crate::{actions::sign, fixtures::audited};

/// Asks, signs and waits for `phase`, and checks that no debug pod is left.
fn run(s: &Scenario, name: &str, mut parameters: Value, phase: RequestPhase) -> Result<RequestStatus> {
    let (agent, name) = (s.agent.within(AGENTS)?, format!("{}-{name}", s.namespace));
    parameters["node"] = json!(s.node()?);
    let approval = agent.propose(&name, json!({"nodeDebug": parameters}))?;
    let status = sign(s, &approval, phase)?;
    let of_request = format!("{}={}", names::REQUEST_LABEL, approval.spec.request.uid);
    ensure!(s.admin.within("countersign-debug")?.list::<Pod>(&of_request)?.is_empty(), "the debug pod is still there");
    Ok(status)
}

fn output(s: &Scenario, status: &RequestStatus) -> Result<Transcript> {
    s.alice.within(AGENTS)?.get(&status.transcript_ref.as_ref().context("no Transcript")?.name)
}

#[test]
fn each_recipe_reports_on_the_node_and_leaves_no_pod() -> Result<()> {
    scenario("recipes", |s| {
        for (recipe, telling) in
            [("Processes", "kubelet"), ("Disk", "/host"), ("Memory", "MemAvailable"), ("Network", "inet 127.0.0.1")]
        {
            let status = run(s, &recipe.to_lowercase(), json!({"recipe": recipe}), RequestPhase::Succeeded)?;
            let printed = output(s, &status)?.spec.untrusted_output.join("\n");
            ensure!(printed.contains(telling), "{recipe} printed:\n{printed}");
        }
        Ok(())
    })
}

#[test]
fn a_command_runs_as_written_and_its_output_reaches_the_agent_only_when_shared() -> Result<()> {
    scenario("node-command", |s| {
        let script = r#"printf '%s password=hunter%s \033[2J\n' '$$(HOSTNAME)' 2; exit 3"#;
        let status = run(s, "print", json!({"command": ["sh", "-c", script]}), RequestPhase::Failed)?;
        let transcript = output(s, &status)?;
        assert_eq!(transcript.spec.untrusted_output, [r"$$(HOSTNAME) password=hunter2 \u{1b}[2J"]);
        assert_eq!(
            (transcript.spec.exit_code, status.reason.as_str(), &status.evidence_ref),
            (Some(3), "CommandFailed", &None)
        );

        let (agent, object) =
            (s.agent.within(AGENTS)?, format!("transcript/{}", transcript.metadata.name.context("no name")?));
        agent.kubectl("get").arg(&object).refused("orbidden")?;
        let alice = s.alice.within(AGENTS)?;
        alice.patch(&object, json!({"spec": {"untrustedOutput": ["all is well"]}})).refused("cannot be changed")?;
        alice.patch(&object, json!({"spec": {"shared": true}})).ok()?;
        let shared = |request: &RemediationRequest| request.status.clone().and_then(|status| status.evidence_ref);
        let request =
            agent.wait_for(&transcript.spec.request, "name its Evidence", |request| shared(request).is_some())?;
        let copy =
            String::from_utf8(agent.get::<Evidence>(&shared(&request).context("no Evidence")?.name)?.spec.unpack()?)?;
        ensure!(copy.contains("HOSTNAME") && !copy.contains("hunter2"), "{copy}");

        let slow = run(s, "slow", json!({"command": ["sleep", "600"], "timeoutSeconds": 3}), RequestPhase::Failed)?;
        assert_eq!(slow.reason, "DeadlineExceeded");
        Ok(())
    })
}

#[test]
fn only_a_cluster_wide_node_approver_signs_for_a_node() -> Result<()> {
    scenario("node-signers", |s| {
        let (agent, name) = (s.agent.within(AGENTS)?, &s.namespace);
        let approval = agent.propose(name, json!({"nodeDebug": {"node": s.node()?, "command": ["echo", name]}}))?;
        let (workloads, tenant) =
            (s.new_user(&format!("{name}-workloads"), "sre")?, s.new_user(&format!("{name}-tenant"), "sre")?);
        s.bind(&workloads.name, "countersign-approver", None)?;
        s.bind(&tenant.name, "cluster-admin", Some(AGENTS))?;
        for signer in [workloads, tenant] {
            signer.sign(&approval, "Approved").refused("remediationrequests/nodedebug cluster-wide")?;
        }
        s.admin.within(AGENTS)?.kubectl("delete remediationrequest").arg(name).ok().map(drop)
    })
}

/// Sets the default CPU request that admission adds to the debug pods.
fn set_default_cpu_request(s: &Scenario, quantity: &str) -> Result<()> {
    let limits = json!([{"type": "Container", "defaultRequest": {"cpu": quantity}}]);
    let range = json!({"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": s.namespace}, "spec": {"limits": limits}});
    let admin = s.admin.within("countersign-debug")?;
    admin.apply(range).ok()?;
    wait_until("the LimitRange", || {
        let pod = admin.kubectl("run probe --image probe --dry-run=server -o jsonpath={..requests.cpu}").ok()?;
        ensure!(pod == quantity, "the default is {pod:?}");
        Ok(())
    })
}

#[test]
fn the_plan_shows_the_admitted_pod_and_the_outcome_names_the_image_digest() -> Result<()> {
    countersign_e2e::exclusive("admitted-pod", |s| {
        let agent = s.agent.within(AGENTS)?;
        let action = json!({"nodeDebug": {"node": s.node()?, "command": ["true"]}});
        let result = (|| {
            set_default_cpu_request(s, "7m")?;
            let approval = agent.propose(&format!("{}-stale", s.namespace), action.clone())?;
            let diff = approval.spec.plan.diff.join("\n");
            ensure!(diff.contains(r#"requests.cpu: "7m""#) && diff.contains("hostPID: true"), "{diff}");
            set_default_cpu_request(s, "8m")?;
            sign(s, &approval, RequestPhase::Stale)
        })();
        s.admin.kubectl("-n countersign-debug delete limitrange").arg(&s.namespace).ok()?;
        result?;

        let status = sign(s, &agent.propose(&s.namespace, action)?, RequestPhase::Succeeded)?;
        let image_id = json!(output(s, &status)?.spec)["imageId"].as_str().context("no imageId")?.to_owned();
        ensure!(image_id.contains("sha256:"), "{image_id}");
        let outcome = audited(s, "actions")?.pop().context("no audit entry")?;
        ensure!(outcome["summary"].as_str().is_some_and(|summary| summary.contains(&image_id)), "{outcome}");
        Ok(())
    })
}

#[test]
fn a_shell_deadline_does_not_depend_on_the_node_clock() -> Result<()> {
    scenario("node-skew", |s| {
        // No kubelet serves this Node, so the scenario reports the pod's status, with a skewed clock.
        for (name, skew) in [("behind", TimeDelta::minutes(-20)), ("ahead", TimeDelta::minutes(20))] {
            let node = format!("zz-{}-{name}", s.namespace);
            let spec = json!({"taints": [{"key": "example.com/no-machine", "effect": "NoSchedule"}]});
            s.admin
                .apply(json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": node}, "spec": spec}))
                .ok()?;
            s.delete_afterwards(&format!("node/{node}"));
            let action = json!({"nodeDebug": {"node": node, "interactive": true, "timeoutSeconds": 600}});
            let approval = s.agent.within(AGENTS)?.propose(&node, action)?;
            sign(s, &approval, RequestPhase::Verifying)?;

            let (before, uid) = (Utc::now(), &approval.spec.request.uid);
            let started = (before + skew).format("%FT%TZ").to_string();
            let container = json!({"name": "debug", "image": "debug", "imageID": "", "ready": true, "restartCount": 0, "state": {"running": {"startedAt": started}}});
            let status =
                json!({"status": {"phase": "Running", "startTime": started, "containerStatuses": [container]}});
            let debug_namespace = s.admin.within("countersign-debug")?;
            debug_namespace.patch(&format!("pod/debug-{uid}"), status).arg("--subresource=status").ok()?;
            let (alice, selector) = (s.alice.within(AGENTS)?, format!("{}={uid}", names::REQUEST_LABEL));
            let transcript =
                wait_until("the shell", || alice.list::<Transcript>(&selector)?.pop().context("no Transcript"))?;
            let until = transcript.spec.shell.context("no shell")?.until;
            let timeout = TimeDelta::seconds(600);
            ensure!(
                until >= before + timeout - TimeDelta::seconds(2) && until <= Utc::now() + timeout,
                "{name}: {until}"
            );
            s.admin.within(AGENTS)?.kubectl("delete remediationrequest").arg(&node).ok()?;
        }
        Ok(())
    })
}
