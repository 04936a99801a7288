//! `exec`: runs a command or a shell in a running container. Only the operator ever holds the exec stream.

mod relay;
pub mod streams;

use countersign_crds::{
    ObjectRef,
    action::{self, Session},
    text,
};
use serde_json::{Value, json};

pub use self::relay::RELAY_CONTAINER;
use self::streams::ExecTarget;
use super::{
    Draft, Effect, Finish, Output, Planner, Remedy, Run, Stopped,
    container::{self, Container},
    json::{items, string, uid},
    node_debug::{get_debug_pod, pod_of},
    resource::Resource,
    session::{self, SessionEnd, SessionState, Stop},
};
use crate::{
    ending::{Halt, refuse},
    gate::{Signed, Writer},
};

// Keys of the memo.
const CONTAINER: &str = "container";
const NAMESPACE: &str = "namespace";
const REQUEST_UID: &str = "requestUid";

pub struct Exec<'a>(pub &'a action::InContainer);

impl Remedy for Exec<'_> {
    fn target(&self, own_namespace: &str) -> Result<ObjectRef, Halt> {
        Ok(ObjectRef::new("Pod", self.0.namespace.as_deref().unwrap_or(own_namespace), &self.0.pod))
    }

    async fn plan(&self, planner: &Planner<'_>) -> Result<Draft, Halt> {
        let (target, session) = (planner.target, &self.0.session);
        let (command, timeout) = (session::command(session)?, session.timeout());
        let pod = planner.live_target(Resource::POD).await?;
        let container = Container::choose(target, &pod, self.0.container.as_deref())?;
        let place = format!("container {} of {target}", text::quote(container.name));
        if !container::is_running(&pod, container.name) {
            return refuse("NotRunning", format!("{place} is not running; ask for a debugContainer instead"));
        }
        let mut draft = draft(target, &pod, container, session);
        draft.summary = format!("{} in {place}, for at most {timeout}.", session::verb(session));
        draft.assumes = json!([container.name, container.spec["image"], session]);
        let namespace = string(&pod["metadata"]["namespace"]);
        draft.memo = [(CONTAINER, container.name), (NAMESPACE, namespace), (REQUEST_UID, planner.request_uid)]
            .map(|(key, value)| (key.into(), value.into()))
            .into();
        draft.privileges = pod_powers(&pod);
        draft.privileges.push("has the container's user, files, variables and mounted Secrets".into());
        if container.spec["securityContext"]["privileged"] == true {
            draft.warnings.push("The container is privileged, so this is as powerful as root on its node.".into());
        }
        let settings = &planner.reader.config().debug;
        let relay_pod = pod_of(settings, planner.request_uid);
        if session.interactive {
            // It is not in `writes`, so that the digest is the same as in the first release.
            planner.rehearse(&relay::build_pod(settings, planner.request_uid, &pod, timeout)).await?;
            draft.later_writes.push(format!("create the unprivileged relay {relay_pod}; delete it"));
        }
        draft.later_writes.push(format!("exec in {place}"));
        Ok(session::complete(draft, session, &command, &relay_pod))
    }

    async fn apply(&self, signed: Signed) -> Result<Option<Finish>, Halt> {
        let ((draft, writer), session) = (signed.open(), &self.0.session);
        // `proceed` starts a shell, once its relay runs.
        if session.interactive {
            return Ok(None);
        }
        let get_memo = |key| draft.memo.get(key).cloned().unwrap_or_default();
        let target = ExecTarget {
            request_uid: get_memo(REQUEST_UID),
            pod: ObjectRef::new("Pod", &get_memo(NAMESPACE), &self.0.pod),
            container: get_memo(CONTAINER),
        };
        streams::start_command(&writer, &target, session).await?;
        Ok(None)
    }

    async fn verify(&self, run: &Run<'_>) -> Result<Effect, Halt> {
        let session = &self.0.session;
        if !session.interactive {
            return Ok(observe_command(run).into_effect(run, session));
        }
        let state = match get_debug_pod(run).await? {
            Some(relay_pod) => Some(session::observe(run, session, &relay_pod, RELAY_CONTAINER).await?),
            None => SessionState::from_checkpoint(run).await?,
        };
        Ok(match state {
            None => Effect::Unfinished("creating the relay pod".into()),
            Some(SessionState::Ended(end)) => SessionState::Ended(end_shell(run, end).await).into_effect(run, session),
            Some(state) => state.into_effect(run, session),
        })
    }

    async fn proceed(&self, run: &Run<'_>, writer: &Writer) -> Result<(), Halt> {
        let settings = &run.reader.config().debug;
        let relay_pod = pod_of(settings, run.request_uid);
        if streams::get(run.request_uid).is_none() {
            let pod = run.live_target(Resource::POD).await?;
            // `verify` publishes the shell once the relay runs.
            let Some(shell) = run.host.get_transcript().await?.and_then(|transcript| transcript.spec.shell) else {
                if get_debug_pod(run).await?.is_none() {
                    writer.send(&relay::build_pod(settings, run.request_uid, &pod, self.0.session.timeout())).await?;
                }
                return Ok(());
            };
            let target = ExecTarget {
                request_uid: run.request_uid.into(),
                pod: run.target.clone(),
                container: run.noted(CONTAINER).into(),
            };
            relay::start_shell(writer, &relay_pod, target, shell.until.min(run.deadline)).await?;
        }
        run.host.serve(&relay_pod, RELAY_CONTAINER, writer).await
    }

    async fn stop(&self, run: &Run<'_>, _writer: &Writer) -> Result<Stopped, Halt> {
        if !self.0.session.interactive {
            return Ok(cancel_command(run));
        }
        let is_killed = run.host.kill_exec_shell(run.target, run.noted(CONTAINER)).await;
        let relay = session::cancel(run, &self.0.session, get_debug_pod(run).await?, RELAY_CONTAINER).await?;
        let message = match (&relay.output, is_killed) {
            (None, _) => "the shell had not started",
            (Some(_), true) => "the shell had started, and was killed",
            (Some(_), false) => "the shell had started, and is disconnected; it may still run until its deadline",
        };
        Ok(Stopped { message: message.into(), output: relay.output.map(remove_relay_details) })
    }
}

/// A command leaves no trace in the cluster, so only the replica that holds its stream knows its result.
fn observe_command(run: &Run<'_>) -> SessionState {
    let Some(stream) = streams::get(run.request_uid) else {
        return SessionState::Ended(SessionEnd { stop: Stop::Disconnected, output: None, may_be_running: false });
    };
    let Some(stop) = stream.get_stop() else { return SessionState::Waiting("the command has not finished") };
    SessionState::Ended(SessionEnd { may_be_running: stop == Stop::Deadline, stop, output: Some(stream.get_output()) })
}

fn cancel_command(run: &Run<'_>) -> Stopped {
    let Some(stream) = streams::get(run.request_uid) else {
        return Stopped { message: "the command may or may not have run; check the container".into(), output: None };
    };
    let message = match stream.get_stop() {
        Some(Stop::Exited(code)) => format!("the command had already exited with {code}"),
        Some(Stop::NotStarted(_)) => "the command could not start".into(),
        _ => "the command had started, and Kubernetes cannot stop it, so it may still be running".into(),
    };
    Stopped { message, output: Some(stream.get_output()) }
}

/// Turns the end of the relay into the end of the shell, and kills a shell that did not exit by itself.
async fn end_shell(run: &Run<'_>, relay: SessionEnd) -> SessionEnd {
    let stop = match relay.stop {
        Stop::Exited(_) => streams::get(run.request_uid).and_then(|it| it.get_stop()).unwrap_or(Stop::Disconnected),
        other => other,
    };
    let may_be_running = match stop {
        Stop::Exited(_) | Stop::NotStarted(_) | Stop::NoShell(_) => false,
        _ => !run.host.kill_exec_shell(run.target, run.noted(CONTAINER)).await,
    };
    SessionEnd { stop, output: relay.output.map(remove_relay_details), may_be_running }
}

/// The relay's exit code and image are not the shell's.
fn remove_relay_details(output: Output) -> Output {
    Output { bytes: output.bytes, ..Output::default() }
}

/// What the plans of `exec` and `debugContainer` have in common.
pub fn draft(target: &ObjectRef, pod: &Value, container: Container<'_>, session: &Session) -> Draft {
    let written = "The requester wrote this command. It can read and change whatever the container can.";
    Draft {
        target_uid: uid(pod).into(),
        diff: vec![format!("+ container: {}", text::quote(container.name))],
        pods: vec![target.name.clone()],
        warnings: (!session.interactive).then(|| written.into()).into_iter().collect(),
        ..Draft::default()
    }
}

/// What anything that runs in `pod` can use.
pub fn pod_powers(pod: &Value) -> Vec<String> {
    let spec = &pod["spec"];
    let of_node = [
        (spec["hostPID"] == true, "processes"),
        (spec["hostNetwork"] == true, "network"),
        (items(&spec["volumes"]).iter().any(|volume| volume["hostPath"].is_object()), "files, through a hostPath"),
    ];
    let of_node = of_node.into_iter().filter(|(has, _)| *has).map(|(_, what)| format!("reaches the node's {what}"));
    let account = text::quote(spec["serviceAccountName"].as_str().unwrap_or("default"));
    [format!("runs in a pod with the ServiceAccount {account}")].into_iter().chain(of_node).collect()
}
