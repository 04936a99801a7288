//! `exec` and `debugContainer`, with a command.

use anyhow::{Context, ensure};
use countersign_crds::{
    RequestPhase::{self, Cancelled, Failed, Stale, Succeeded, Verifying},
    TranscriptSpec,
};
use countersign_e2e::{Result, Scenario, scenario, wait_until};
use serde_json::{Value, json};

use super::{ends, mentions, sign, start_sleeper, transcript};

fn action(kind: &str, command: &[&str], timeout: u32) -> Value {
    json!({kind: {"pod": "box", "command": command, "timeoutSeconds": timeout}})
}

/// Returns the request's reason, and its Transcript.
fn run(s: &Scenario, name: &str, action: Value, phase: RequestPhase) -> Result<(String, TranscriptSpec)> {
    let status = sign(s, &s.agent.propose(name, action)?, phase)?;
    Ok((status.reason.clone(), transcript(&s.bob, &status)?))
}

fn runs_as_written_until_its_deadline_in_the_pod_that_was_shown(s: &Scenario, kind: &str) -> Result<()> {
    start_sleeper(s, "box")?;
    s.agent
        .request("no", json!({kind: {"pod": "box", "container": "x", "command": ["id"]}}))
        .refused("no container")?;
    let late = s.agent.propose("late", action(kind, &["echo", "a b"], 60))?;
    mentions(&late.spec.plan.diff, r#"+ command: "echo" "a b""#)?;

    let script = r#"echo "$0" '$$' password=hunter2; ps >&2; exit 3"#;
    let (reason, kept) = run(s, "print", action(kind, &["sh", "-c", script, "$(HOSTNAME)"], 60), Failed)?;
    assert_eq!((reason.as_str(), kept.exit_code), ("CommandFailed", Some(3)));
    mentions(&kept.untrusted_output, "$(HOSTNAME) $$ password=hunter2")?;
    mentions(&kept.untrusted_output, "sleep 86399")?;
    assert_eq!(kept.image_id.contains("sha256:"), kind == "debugContainer", "{}", kept.image_id);
    s.agent.plugin("share print --yes").refused("for approvers")?;
    s.bob.plugin("share print").refused("password=hunter2")?;
    s.bob.plugin("share print --yes").ok()?;
    let copy = s.agent.kubectl("get evidence -o name").ok()?;
    ensure!(copy.contains("print-output"), "{copy}");

    let (_, long) = run(s, "long", action(kind, &["seq", "100000"], 60), Succeeded)?;
    assert_eq!((long.truncated, long.exit_code, long.untrusted_output[0].as_str()), (true, Some(0), "1"));
    let (reason, _) = run(s, "slow", action(kind, &["sleep", "600"], 2), Failed)?;
    assert_eq!(reason, "DeadlineExceeded");
    let (reason, _) = run(s, "missing", action(kind, &["no-such-program"], 60), Failed)?;
    assert_eq!(reason, if kind == "exec" { "NotStarted" } else { "CommandFailed" });
    if kind == "debugContainer" {
        let processes = s.admin.kubectl("exec box -c app -- ps").ok()?;
        ensure!(!processes.contains("sleep 600"), "{processes}");
    }

    s.admin.kubectl("delete pod box").ok()?;
    start_sleeper(s, "box")?;
    sign(s, &late, Stale).map(drop)
}

#[test]
fn exec_runs_a_command_as_written() -> Result<()> {
    scenario("exec", |s| runs_as_written_until_its_deadline_in_the_pod_that_was_shown(s, "exec"))
}

#[test]
fn debug_container_runs_a_command_as_written() -> Result<()> {
    scenario("beside", |s| runs_as_written_until_its_deadline_in_the_pod_that_was_shown(s, "debugContainer"))
}

#[test]
fn cancelling_a_command_in_a_pod_keeps_its_output_and_says_whether_it_was_killed() -> Result<()> {
    scenario("cancelled-command", |s| {
        start_sleeper(s, "box")?;
        let is_running = || anyhow::Ok(s.admin.kubectl("exec box -c app -- ps").ok()?.contains("sleep 782"));
        for (kind, expected_message, expected_running) in
            [("debugContainer", "was killed", false), ("exec", "may still be running", true)]
        {
            let name = kind.to_lowercase();
            let approval =
                s.agent.propose(&name, action(kind, &["sh", "-c", "echo begun; sleep $((780 + 2))"], 600))?;
            sign(s, &approval, Verifying)?;
            wait_until("the command to start", || is_running()?.then_some(()).context("it has not started"))?;
            s.agent.patch(&format!("remediationrequest/{name}"), json!({"spec": {"cancelled": true}})).ok()?;
            let status = ends(s, &approval, Cancelled)?;
            ensure!(status.message.contains(expected_message), "{}", status.message);
            mentions(&transcript(&s.bob, &status)?.untrusted_output, "begun")?;
            assert_eq!(is_running()?, expected_running, "{kind}");
        }
        Ok(())
    })
}
