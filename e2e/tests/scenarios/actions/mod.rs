//! Every action but `rollback` and a `nodeDebug` command: success, refusal, a stale plan and a crash.

mod commands;
mod crashes;
mod loans;
mod nodes;
mod objects;
mod shells;
mod workloads;

use anyhow::{Context, ensure};
use countersign_crds::{Approval, Plan, PodTranscript, RequestPhase, RequestStatus, Transcript, TranscriptSpec};
use countersign_e2e::{Result, Scenario, User, app, wait_until};
use k8s_openapi::api::core::v1::Pod;
use serde_json::{Value, json};

/// Has alice sign, and waits for `phase`.
pub fn sign(s: &Scenario, approval: &Approval, phase: RequestPhase) -> Result<RequestStatus> {
    s.alice.sign(approval, "Approved").ok()?;
    ends(s, approval, phase)
}

fn ends(s: &Scenario, approval: &Approval, phase: RequestPhase) -> Result<RequestStatus> {
    let namespace = approval.metadata.namespace.as_deref().context("no namespace")?;
    s.agent.within(namespace)?.reaches(&approval.spec.request.name, phase)
}

/// Asks, signs, waits for success, and returns the plan.
fn carry_out(s: &Scenario, agent: &User, name: &str, action: Value) -> Result<Plan> {
    let approval = agent.propose(name, action)?;
    sign(s, &approval, RequestPhase::Succeeded)?;
    Ok(approval.spec.plan)
}

fn mentions(lines: &[String], text: &str) -> Result<()> {
    ensure!(lines.iter().any(|line| line.contains(text)), "no line has {text:?}: {lines:#?}");
    Ok(())
}

fn target(kind: &str, name: &str) -> Value {
    json!({"kind": kind, "name": name})
}

/// One field of an object, by JSONPath.
fn field(s: &Scenario, object: &str, path: &str) -> Result<String> {
    s.admin.kubectl("get").args([object, "-o", &format!("jsonpath={{{path}}}")]).ok()
}

/// A pod without a controller, with one container `app` that sleeps.
fn sleeper(name: &str) -> Value {
    let container = json!({"name": "app", "image": app::IMAGE, "command": ["sleep", "86399"]});
    let spec = json!({"terminationGracePeriodSeconds": 0, "containers": [container]});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "labels": {"app": name}}, "spec": spec})
}

fn start_sleeper(s: &Scenario, name: &str) -> Result<()> {
    s.admin.create::<Pod>(&serde_json::from_value(sleeper(name))?)?;
    s.admin.wait_for(name, "run", |pod: &Pod| json!(pod.status)["phase"] == "Running").map(drop)
}

fn transcript(reader: &User, status: &RequestStatus) -> Result<TranscriptSpec> {
    let name = &status.transcript_ref.as_ref().context("no Transcript")?.name;
    match reader.get::<PodTranscript>(name) {
        Ok(in_pod) => Ok(in_pod.spec.0),
        Err(_) => Ok(reader.get::<Transcript>(name)?.spec),
    }
}

/// Waits until nothing is left of a request's loan.
fn taken_back(s: &Scenario, approval: &Approval) -> Result<()> {
    let its_own = format!("countersign.dev/request={}", approval.spec.request.uid);
    wait_until("the loan to end", || {
        let left = s.admin.kubectl("get roles,rolebindings -A -o name -l").arg(&its_own).ok()?;
        ensure!(left.is_empty(), "{left}");
        Ok(())
    })
}
