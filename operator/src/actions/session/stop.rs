//! Why a command or a shell ended.

use chrono::{DateTime, TimeDelta, Utc};
use countersign_crds::action::Session;
use serde_json::Value;

use super::recording::RecordingFailure;
use crate::{
    actions::json::{string, time},
    ending::Ending,
};

const KILLED: i64 = 137;
/// An ephemeral container that the runtime could not start shows as waiting for ever, though it is never tried again.
const CANNOT_START: [&str; 6] = [
    "ImagePullBackOff",
    "InvalidImageName",
    "ErrImageNeverPull",
    "CreateContainerConfigError",
    "CreateContainerError",
    "RunContainerError",
];

/// Why a session is over. A string is what the cluster said.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stop {
    Exited(i64),
    Deadline,
    NotStarted(String),
    /// The target of an `exec` shell could not start `sh`.
    NoShell(String),
    OutputLost(String),
    RecordingFailed(RecordingFailure),
    /// The operator's `exec` stream broke before the exit status arrived.
    Disconnected,
    PodDeleted,
}

impl Stop {
    pub fn ending(self, session: &Session) -> Ending {
        match (self, session.interactive) {
            (Self::Exited(_), true) => Ending::succeeded("Closed", "the shell was closed"),
            (Self::Deadline, true) => Ending::succeeded("Closed", "the shell was closed at its deadline"),
            (Self::Exited(0), _) => Ending::succeeded("Completed", "the command exited with 0"),
            (Self::Exited(code), _) => Ending::failed("CommandFailed", format!("the command exited with {code}")),
            (Self::Deadline, _) => Ending::failed(
                "DeadlineExceeded",
                "the command did not finish by its deadline; raise timeoutSeconds if it needs longer",
            ),
            (Self::NotStarted(why), _) => {
                Ending::failed("NotStarted", "the command could not start; check it, and the image that should hold it")
                    .because(why)
            }
            (Self::NoShell(why), _) => Ending::failed(
                "NotStarted",
                "the shell could not start; if the image has no sh, ask for a debugContainer",
            )
            .because(why),
            (Self::OutputLost(why), _) => {
                Ending::failed("OutputLost", "the command ran, but the node did not hand over its output").because(why)
            }
            (Self::RecordingFailed(failure), _) => {
                Ending::failed("RecordingFailed", format!("the shell was closed because {failure}"))
            }
            (Self::Disconnected, true) => {
                Ending::failed("Disconnected", "the shell was closed because the operator lost its exec stream")
            }
            (Self::Disconnected, false) => Ending::failed(
                "OutcomeUnknown",
                "the command may or may not have run, and will not be tried again; check the container",
            ),
            (Self::PodDeleted, _) => {
                Ending::failed("TargetGone", "the shell's pod was deleted; the transcript ends at its last checkpoint")
            }
        }
    }
}

/// `None` while the container may still do its work. It compares kubelet timestamps only with each other.
pub fn detect_stop(status: &Value, state: &Value, is_own_pod: bool, timeout: TimeDelta) -> Option<Stop> {
    let not_started = |holder: &Value| Stop::NotStarted(string(&holder["message"]).into());
    if CANNOT_START.iter().any(|reason| state["waiting"]["reason"] == *reason) {
        return Some(not_started(&state["waiting"]));
    }
    let (end, is_over) = (&state["terminated"], matches!(string(&status["phase"]), "Succeeded" | "Failed"));
    let ran = |from: Option<DateTime<Utc>>| Some(time(&end["finishedAt"])? - from?);
    Some(match end["exitCode"].as_i64() {
        // Only a pod's final status says whether its deadline stopped it.
        _ if is_own_pod && !is_over => return None,
        _ if is_own_pod && status["reason"] == "DeadlineExceeded" => Stop::Deadline,
        Some(_) if end["reason"] == "StartError" => not_started(end),
        Some(KILLED) if ran(time(&end["startedAt"])) >= Some(timeout) => Stop::Deadline,
        Some(code) => Stop::Exited(code),
        None if is_over => not_started(status),
        None => return None,
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn tells_how_a_container_ended() {
        let (phase, waiting) = (|it| json!({"phase": it}), |reason| json!({"waiting": {"reason": reason}}));
        let ended = |code: i64, reason: &str, after: u8| {
            let (start, end) = ("2027-01-01T00:00:00Z", format!("2027-01-01T00:00:{after:02}Z"));
            json!({"terminated": {"exitCode": code, "reason": reason, "startedAt": start, "finishedAt": end}})
        };
        let not_started = || Some(Stop::NotStarted(String::new()));
        for (status, state, is_own_pod, expected) in [
            (json!({}), Value::Null, true, None),
            (phase("Pending"), waiting("ContainerCreating"), true, None),
            (phase("Pending"), waiting("ImagePullBackOff"), true, not_started()),
            (phase("Succeeded"), ended(0, "", 1), true, Some(Stop::Exited(0))),
            (phase("Running"), ended(137, "", 9), true, None),
            (phase("Failed"), ended(128, "StartError", 0), true, not_started()),
            (json!({"phase": "Failed", "reason": "DeadlineExceeded"}), Value::Null, true, Some(Stop::Deadline)),
            (json!({"phase": "Failed", "reason": "OutOfpods"}), Value::Null, true, not_started()),
            (phase("Running"), waiting("RunContainerError"), false, not_started()),
            (phase("Running"), ended(3, "", 1), false, Some(Stop::Exited(3))),
            (phase("Running"), ended(137, "OOMKilled", 9), false, Some(Stop::Exited(137))),
            (phase("Running"), ended(137, "", 10), false, Some(Stop::Deadline)),
        ] {
            assert_eq!(detect_stop(&status, &state, is_own_pod, TimeDelta::seconds(10)), expected, "{status} {state}");
        }
    }
}
