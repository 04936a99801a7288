//! The exec streams that this process holds, by request UID. Each runs in a task, so its request can be cancelled.

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
};

use countersign_crds::{ObjectRef, action::Session, transcript::MAX_OUTPUT_BYTES};
use k8s_openapi::{api::core::v1::Pod, apimachinery::pkg::apis::meta::v1::Status};
use kube::{
    Api,
    api::{AttachParams, AttachedProcess},
};
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio_util::sync::CancellationToken;

use crate::{
    actions::{Output, session::Stop},
    api,
    ending::{Ending, Halt},
    gate::Writer,
};

static STREAMS: Mutex<BTreeMap<String, Arc<ExecStream>>> = Mutex::new(BTreeMap::new());

pub struct ExecTarget {
    pub request_uid: String,
    pub pod: ObjectRef,
    pub container: String,
}

#[derive(Default)]
pub struct ExecStream {
    /// A command's output. A shell's is in its relay's log.
    bytes: Mutex<Vec<u8>>,
    stop: OnceLock<Stop>,
    /// Cancelled when the stream is removed from `STREAMS`.
    pub removed: CancellationToken,
}

impl ExecStream {
    /// Returns `None` while the stream is open.
    pub fn get_stop(&self) -> Option<Stop> {
        self.stop.get().cloned()
    }

    pub fn set_stop(&self, stop: Stop) {
        self.stop.get_or_init(|| stop);
    }

    pub fn get_output(&self) -> Output {
        let exit_code = if let Some(Stop::Exited(code)) = self.get_stop() { code.try_into().ok() } else { None };
        Output { bytes: self.bytes.lock().clone(), exit_code, ..Output::default() }
    }

    /// Goes on reading past the limit, so that the command is not blocked.
    async fn collect_output(&self, mut pipe: impl AsyncRead + Unpin) {
        let mut chunk = [0; 4096];
        while let Ok(length @ 1..) = pipe.read(&mut chunk).await {
            let mut bytes = self.bytes.lock();
            let remaining = (MAX_OUTPUT_BYTES + 1).saturating_sub(bytes.len());
            bytes.extend_from_slice(&chunk[..length.min(remaining)]);
        }
    }

    async fn wait_for_command(&self, mut process: AttachedProcess) -> Stop {
        let (Some(status), Some(stdout), Some(stderr)) = (process.take_status(), process.stdout(), process.stderr())
        else {
            return Stop::Disconnected;
        };
        tokio::join!(self.collect_output(stdout), self.collect_output(stderr));
        parse_status(status.await)
    }
}

pub fn register(request_uid: &str) -> Arc<ExecStream> {
    STREAMS.lock().entry(request_uid.into()).or_default().clone()
}

pub fn get(request_uid: &str) -> Option<Arc<ExecStream>> {
    STREAMS.lock().get(request_uid).cloned()
}

/// Closes the stream of `request_uid`, if there is one, and frees its output.
pub fn remove(request_uid: &str) {
    if let Some(stream) = STREAMS.lock().remove(request_uid) {
        stream.removed.cancel();
    }
}

/// Removes the stream of every request for which `is_needed` is false.
pub fn retain(is_needed: impl Fn(&str) -> bool) {
    let request_uids: Vec<String> = STREAMS.lock().keys().cloned().collect();
    for request_uid in request_uids.iter().filter(|request_uid| !is_needed(request_uid)) {
        remove(request_uid);
    }
}

/// Starts the command of `session`, and collects its output in a task until its timeout.
pub async fn start_command(writer: &Writer, target: &ExecTarget, session: &Session) -> Result<(), Halt> {
    let options = AttachParams::default().container(&target.container);
    let process = open_stream(writer, &target.pod, &session.command, &options).await?;
    let stream = register(&target.request_uid);
    let timeout = session.timeout().duration();
    tokio::spawn(async move {
        tokio::select! {
            stop = stream.wait_for_command(process) => stream.set_stop(stop),
            () = tokio::time::sleep(timeout) => stream.set_stop(Stop::Deadline),
            () = stream.removed.cancelled() => {}
        }
    });
    Ok(())
}

pub async fn open_stream(
    writer: &Writer,
    pod: &ObjectRef,
    command: &[String],
    options: &AttachParams,
) -> Result<AttachedProcess, Halt> {
    let pods = Api::<Pod>::namespaced(writer.client()?.clone(), pod.namespace.as_deref().unwrap_or_default());
    match api::call(pods.exec(&pod.name, command, options)).await {
        Err(error) if error.is_rejection() => {
            Err(Ending::failed("Rejected", "the API server refused to exec").because(error.to_string()).into())
        }
        process => Ok(process?),
    }
}

/// Interprets the last message of an exec stream, which is `None` if the connection broke.
pub fn parse_status(status: Option<Status>) -> Stop {
    let Some(status) = status else { return Stop::Disconnected };
    if status.status.as_deref() == Some("Success") {
        return Stop::Exited(0);
    }
    let causes = status.details.and_then(|details| details.causes).unwrap_or_default();
    let code = causes.into_iter().find(|cause| cause.reason.as_deref() == Some("ExitCode"));
    match (code.and_then(|cause| cause.message?.parse().ok()), status.message.unwrap_or_default()) {
        (Some(code), _) => Stop::Exited(code),
        (None, why) if why.contains("failed to start exec") || why.contains("OCI runtime") => Stop::NotStarted(why),
        (None, _) => Stop::Disconnected,
    }
}
