//! Follows a session in a container of our own: a debug pod, a relay pod or an ephemeral container.

use std::time::{Duration, Instant};

use chrono::{DateTime, SubsecRound, TimeDelta, Utc};
use countersign_crds::{ObjectRef, action::Session, names, shell::Shell, text};
use serde_json::Value;

use super::{
    recording::{Recording, RecordingFailure, join_lines},
    stop::{Stop, detect_stop},
};
use crate::{
    actions::{
        Effect, Finish, Output, Run, Stopped, container,
        exec::RELAY_CONTAINER,
        json::{string, time},
        resource::Resource,
    },
    clock,
    ending::Halt,
};

/// Time for the kubelet to report that a container was stopped at its deadline.
const REPORT_DELAY: TimeDelta = TimeDelta::seconds(5);
/// A session is stopped this long before its request's deadline, which leaves time to read its output.
const SHUTDOWN_MARGIN: TimeDelta = TimeDelta::seconds(15);
const STATE_CHANGE_TIMEOUT: Duration = Duration::from_secs(20);
const POLL_INTERVAL: Duration = Duration::from_millis(250);
const MAX_IMAGE_ID_BYTES: usize = 400;

pub enum SessionState {
    /// With the message for the request's status.
    Waiting(&'static str),
    Open(Shell),
    Ended(SessionEnd),
}

pub struct SessionEnd {
    pub stop: Stop,
    pub output: Option<Output>,
    /// The process should have been killed, and that could not be confirmed.
    pub may_be_running: bool,
}

impl SessionState {
    /// The end of a shell whose pod no longer exists. Returns `None` if no shell was opened.
    pub async fn from_checkpoint(run: &Run<'_>) -> Result<Option<Self>, Halt> {
        let Some(output) = read_checkpoint(run).await? else { return Ok(None) };
        Ok(Some(Self::Ended(SessionEnd { stop: Stop::PodDeleted, output: Some(output), may_be_running: false })))
    }

    pub fn into_effect(self, run: &Run<'_>, session: &Session) -> Effect {
        match self {
            Self::Waiting(message) => Effect::Settling(message.into()),
            Self::Open(shell) => Effect::Unfinished(run.host.invitation(&shell)),
            Self::Ended(SessionEnd { stop, output, may_be_running }) => {
                let mut ending = stop.ending(session);
                if may_be_running {
                    ending.message += "; it could not be killed, so it may still be running";
                }
                ending.message += &describe_image(output.as_ref());
                Effect::Finished(Finish { ending, output })
            }
        }
    }
}

/// Reports on `container` in `pod`, records a shell's output, and terminates a session that must not go on.
pub async fn observe(run: &Run<'_>, session: &Session, pod: &Value, container: &str) -> Result<SessionState, Halt> {
    let is_own_pod = !container.starts_with(names::EPHEMERAL_PREFIX);
    let state = container::state(pod, container);
    let mut stop = detect_stop(&pod["status"], state, is_own_pod, session.timeout().delta());
    let is_running = container::is_running(pod, container);
    if stop.is_none() && !is_running {
        return Ok(SessionState::Waiting("waiting for the container"));
    }
    let must_terminate = stop.is_none();
    if must_terminate && clock::now() >= run.deadline - SHUTDOWN_MARGIN {
        stop = Some(Stop::Deadline);
    }
    if session.interactive && has_started(pod, container) {
        let (shell, failure) = record_shell(run, session, pod, container).await?;
        if let Some(failure) = failure {
            stop = Some(Stop::RecordingFailed(failure));
        } else if stop.is_none() && clock::now() >= shell.until + REPORT_DELAY {
            stop = Some(Stop::Deadline);
        } else if stop.is_none() {
            return Ok(SessionState::Open(shell));
        }
    }
    let Some(stop) = stop else { return Ok(SessionState::Waiting("the command has not finished")) };
    let pod = if must_terminate { terminate(run, pod, container).await? } else { pod.clone() };
    let may_be_running = must_terminate && container::is_running(&pod, container);
    Ok(SessionState::Ended(match read_output(run, session, &pod, container).await {
        Err(Halt::Api(error)) if error.is_rejection() => {
            SessionEnd { stop: Stop::OutputLost(error.to_string()), output: None, may_be_running }
        }
        output => SessionEnd { stop, output: output?, may_be_running },
    }))
}

/// Kills `container` for a cancelled request. `pod` is `None` if it, or the container in it, does not exist.
pub async fn cancel(run: &Run<'_>, session: &Session, pod: Option<Value>, container: &str) -> Result<Stopped, Halt> {
    let subject = if session.interactive { "the shell" } else { "the command" };
    let Some(mut pod) = pod else {
        let message = format!("the container of {subject} does not exist; it was deleted or never created");
        return Ok(Stopped { message, output: read_checkpoint(run).await? });
    };
    let is_ephemeral = container.starts_with(names::EPHEMERAL_PREFIX);
    if is_ephemeral {
        // An ephemeral container cannot be removed, so it can be stopped only after it has started.
        pod = wait_for_pod(run, &pod, |pod| has_started(pod, container)).await?;
    }
    let had_exited = container::state(&pod, container)["terminated"].is_object();
    if !had_exited && (!is_ephemeral || has_started(&pod, container)) {
        pod = terminate(run, &pod, container).await?;
    }
    let output = match read_output(run, session, &pod, container).await {
        Err(Halt::Api(error)) if error.is_rejection() => None,
        output => output?,
    };
    let result = if had_exited {
        "had already run and exited"
    } else if container::is_running(&pod, container) {
        "had started and could not be killed, so it may still be running"
    } else if has_started(&pod, container) {
        "had started, and was killed"
    } else if is_ephemeral {
        "had not started, but Kubernetes cannot remove an ephemeral container, so it may still start"
    } else {
        "had not been reported as started, and its pod is deleted"
    };
    Ok(Stopped { message: format!("{subject} {result}{}", describe_image(output.as_ref())), output })
}

/// The output that was last saved of a shell. Returns `None` if no shell was opened.
async fn read_checkpoint(run: &Run<'_>) -> Result<Option<Output>, Halt> {
    let stored = run.host.get_transcript().await?.filter(|stored| stored.spec.shell.is_some());
    Ok(stored.map(|stored| Output { bytes: join_lines(&stored.spec.untrusted_output), ..Output::default() }))
}

/// Publishes the shell and saves its output so far.
async fn record_shell(
    run: &Run<'_>,
    session: &Session,
    pod: &Value,
    container: &str,
) -> Result<(Shell, Option<RecordingFailure>), Halt> {
    let stored = run.host.get_transcript().await?;
    let spec = stored.as_ref().map(|stored| &stored.spec);
    let shell = spec.and_then(|spec| spec.shell.clone()).unwrap_or_else(|| {
        let until = compute_deadline(pod, container, session.timeout().delta(), clock::now());
        Shell {
            pod: to_reference(pod),
            container: container.into(),
            exec: container == RELAY_CONTAINER,
            until: until.min(run.deadline - SHUTDOWN_MARGIN).trunc_subsecs(0),
        }
    });
    // A new Transcript starts empty, and the next pass reads the log.
    let log = if stored.is_some() { read_log(run, pod, container).await? } else { Some(Vec::new()) };
    let recording = Recording::new(spec, log);
    if recording.failure.is_some() {
        return Ok((shell, recording.failure));
    }
    if let Err(error) = run.host.save_output(&shell, stored.as_ref(), &recording.bytes).await {
        tracing::warn!(%error, "cannot write the transcript of an open shell");
        return Ok((shell, Some(RecordingFailure::TranscriptUnwritable)));
    }
    Ok((shell, None))
}

/// The deadline of a container that is first seen running at `now`. The node's clock contributes only a duration.
fn compute_deadline(pod: &Value, container: &str, timeout: TimeDelta, now: DateTime<Utc>) -> DateTime<Utc> {
    if container.starts_with(names::EPHEMERAL_PREFIX) {
        return now + timeout;
    }
    // A pod's `activeDeadlineSeconds` counts from its `startTime`, which precedes the image pull.
    let pod_start = time(&pod["status"]["startTime"]);
    let container_start = time(&container::state(pod, container)["running"]["startedAt"]);
    let startup = pod_start.zip(container_start).map_or(TimeDelta::zero(), |(from, to)| to - from);
    now + timeout - startup.clamp(TimeDelta::zero(), timeout)
}

/// Returns `None` if the API server refuses to serve the log.
async fn read_log(run: &Run<'_>, pod: &Value, container: &str) -> Result<Option<Vec<u8>>, Halt> {
    match run.reader.output(&to_reference(pod), container).await {
        Err(error) if error.is_rejection() => Ok(None),
        log => Ok(Some(log?)),
    }
}

/// Returns `None` if the container has not started.
async fn read_output(run: &Run<'_>, session: &Session, pod: &Value, container: &str) -> Result<Option<Output>, Halt> {
    if !has_started(pod, container) {
        return read_checkpoint(run).await;
    }
    let bytes = if session.interactive {
        let stored = run.host.get_transcript().await?;
        Recording::new(stored.as_ref().map(|stored| &stored.spec), read_log(run, pod, container).await?).bytes
    } else {
        run.reader.output(&to_reference(pod), container).await?
    };
    let status = container::get_status(pod, container);
    let exit_code = status["state"]["terminated"]["exitCode"].as_i64().and_then(|code| code.try_into().ok());
    let image_id = text::line(string(&status["imageID"]), MAX_IMAGE_ID_BYTES);
    Ok(Some(Output { bytes, exit_code, image_id }))
}

/// Returns the pod once `container` has stopped, or after `STATE_CHANGE_TIMEOUT`.
async fn terminate(run: &Run<'_>, pod: &Value, container: &str) -> Result<Value, Halt> {
    run.host.terminate_container(&to_reference(pod), container).await;
    // A container that is not reported as running may have started, so only a final state counts.
    let has_stopped = |pod: &Value| {
        container::state(pod, container)["terminated"].is_object()
            || matches!(string(&pod["status"]["phase"]), "Succeeded" | "Failed")
    };
    wait_for_pod(run, pod, has_stopped).await
}

/// Returns the pod's last known state once `condition` holds, it is deleted, or `STATE_CHANGE_TIMEOUT` has passed.
async fn wait_for_pod(run: &Run<'_>, pod: &Value, condition: impl Fn(&Value) -> bool) -> Result<Value, Halt> {
    let started = Instant::now();
    let mut latest = pod.clone();
    while let Some(live) = run.reader.get(Resource::POD, &to_reference(pod)).await? {
        latest = live;
        if condition(&latest) || started.elapsed() >= STATE_CHANGE_TIMEOUT {
            break;
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
    Ok(latest)
}

fn has_started(pod: &Value, container: &str) -> bool {
    container::is_running(pod, container) || container::state(pod, container)["terminated"].is_object()
}

fn to_reference(pod: &Value) -> ObjectRef {
    ObjectRef::new("Pod", string(&pod["metadata"]["namespace"]), string(&pod["metadata"]["name"]))
}

/// The suffix of an outcome's message, through which the audit records the image.
fn describe_image(output: Option<&Output>) -> String {
    match output {
        Some(output) if !output.image_id.is_empty() => format!(" (image {})", text::quote(&output.image_id)),
        _ => String::new(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn compute_deadline_ignores_the_offset_of_the_node_clock() {
        let now = DateTime::from_timestamp_secs(10_000).unwrap();
        for (container, expected_seconds) in [("debug", 570), ("countersign-a", 600)] {
            for skew in [-1200, 0, 1200].map(TimeDelta::seconds) {
                let statuses = json!([{"name": container, "state": {"running": {"startedAt": now + skew}}}]);
                let start_time = now + skew - TimeDelta::seconds(30);
                let pod = json!({"status": {"startTime": start_time, "containerStatuses": statuses}});
                let deadline = compute_deadline(&pod, container, TimeDelta::seconds(600), now);
                assert_eq!((deadline - now).num_seconds(), expected_seconds, "{container} {skew}");
            }
        }
    }
}
