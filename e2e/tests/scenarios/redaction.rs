//! No choice of the requester's makes a secret in a log visible.

use anyhow::{Result, ensure};
use countersign_e2e::{
    User, app, scenario,
    tmux::{SHELL, Tmux},
    wait_until,
};
use k8s_openapi::api::core::v1::Pod;
use serde_json::json;

use crate::scans::Answer;

/// Only its heading marks this value as a secret.
const SECRET: &str = "swordfish";

fn create_pod(admin: &User, name: &str, script: &str) -> Result<()> {
    let container = json!({
        "name": "app", "image": app::IMAGE, "command": ["sh", "-c", script],
        "env": [{"name": "DB_PASSWORD", "value": SECRET}], "terminationMessagePolicy": "FallbackToLogsOnError",
    });
    let spec = json!({"restartPolicy": "Never", "terminationGracePeriodSeconds": 0, "containers": [container]});
    admin.apply(json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec})).ok().map(drop)
}

fn serialize_answer(answer: &Answer) -> String {
    json!([answer.status, answer.evidence]).to_string()
}

/// Fails with the names of all outputs that contain [`SECRET`].
fn ensure_no_secret(outputs: &[(&str, String)]) -> Result<()> {
    let leaks = Vec::from_iter(outputs.iter().filter(|(_, text)| text.contains(SECRET)).map(|(name, _)| name));
    ensure!(leaks.is_empty(), "the secret appears in {leaks:?}");
    Ok(())
}

#[test]
fn redaction_covers_a_value_whose_heading_is_older_than_since() -> Result<()> {
    scenario("redaction-since", |s| {
        // Each value is written one second after the line that names it.
        let script = r#"
            echo 'first line'
            while true; do
                echo '{'; echo '"name": "DB_PASSWORD",'; sleep 1; echo "\"value\": \"$DB_PASSWORD\""; echo '}'
            done"#;
        create_pod(&s.admin, "dump", script)?;
        let spec = json!({"check": "Logs", "target": {"kind": "Pod", "name": "dump"}, "logs": {"since": "3s"}});
        let answer = wait_until("a window that excludes the first line", || {
            let answer = serialize_answer(&Answer::to(&s.agent2, spec.clone())?);
            ensure!(answer.contains("value") && !answer.contains("first line"), "{answer}");
            Ok(answer)
        })?;
        let local = wait_until("a value in the local answer", || {
            let output = s.admin.plugin("logs pod/dump --local --since 3s --grep value -o json").ok()?;
            ensure!(output.contains("LogPattern"), "{output}");
            Ok(output)
        })?;
        let terminal = Tmux::start(&s.admin)?;
        terminal.enter("kubectl countersign logs pod/dump --follow --redact --since 3s")?;
        let live = terminal.shows(SHELL, "\"value\"")?;
        ensure!(!live.contains("first line"), "{live}");

        let mut grep = spec;
        grep["logs"]["grep"] = json!("swordf");
        ensure_no_secret(&[("Logs", answer), ("--local", local), ("--follow", live)])?;
        assert_eq!(Answer::to(&s.agent2, grep)?.status.total_findings, 0);
        Ok(())
    })
}

#[test]
fn redaction_covers_a_value_whose_heading_is_outside_the_tail() -> Result<()> {
    scenario("redaction-tail", |s| {
        let script = r#"
            echo 'password: |'; yes "  $DB_PASSWORD" | head -n 7000; echo 'FATAL bad config'
            until [ -e /tmp/exit ]; do sleep 1; done; exit 1"#;
        create_pod(&s.admin, "dump", script)?;
        // A busy runtime loses the output that it has not copied when the container exits.
        wait_until("the runtime to store the last line", || {
            ensure!(s.admin.kubectl("logs dump --tail 1").ok()?.contains("FATAL"), "the log is incomplete");
            Ok(())
        })?;
        s.admin.kubectl("exec dump -- sh -c").arg("(sleep 1; touch /tmp/exit) >/dev/null 2>&1 &").ok()?;
        let has_failed = |pod: &Pod| pod.status.as_ref().and_then(|status| status.phase.as_deref()) == Some("Failed");
        s.admin.wait_for("dump", "fail", has_failed)?;

        let run_check = |check: &str| {
            wait_until("the last log line", || {
                let spec = json!({"check": check, "target": {"kind": "Pod", "name": "dump"}});
                let answer = serialize_answer(&Answer::to(&s.agent2, spec)?);
                ensure!(answer.contains("FATAL bad config"), "{answer}");
                Ok(answer)
            })
        };
        let local = s.admin.plugin("logs pod/dump --local -o json").ok()?;
        // Diagnose's Evidence also holds the termination message, which the kubelet cuts to 80 lines.
        ensure_no_secret(&[("Logs", run_check("Logs")?), ("Diagnose", run_check("Diagnose")?), ("--local", local)])
    })
}
