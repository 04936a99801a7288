//! Connects an `exec` shell to the terminal of a relay pod, which is all that a signer may attach to.
//!
//! ```text
//! signer --attach--> relay pod's terminal <--exec-- operator --exec--> shell in the target
//! ```
//!
//! The relay's container log is the recording, and its `activeDeadlineSeconds` disconnects the signer.

use std::{sync::Arc, time::Duration};

use chrono::{DateTime, Utc};
use countersign_crds::{ObjectRef, Span, shell};
use futures::SinkExt;
use kube::{
    Client,
    api::{AttachParams, AttachedProcess, TerminalSize},
};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader, Lines};

use super::streams::{self, ExecStream, ExecTarget};
use crate::{
    actions::{
        Write,
        json::items,
        leftovers::{self, SHELL_MARKER_VARIABLE},
        node_debug::pod_of,
        resource::Resource,
        session::{self, Stop},
    },
    clock,
    config::DebugPods,
    ending::Halt,
    gate::Writer,
};

pub const RELAY_CONTAINER: &str = "relay";

const NOBODY_UID: u32 = 65_534;
const BUFFER_BYTES: usize = 64 << 10;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(8);
const FLUSH_TIMEOUT: Duration = Duration::from_secs(5);
/// The timer in the target fires after the operator's, and matters only if the operator has died.
const TIMER_DELAY_SECONDS: u32 = 2;

/// PID 1 of the relay. It holds the terminal open and never reads it.
const MAIN_SCRIPT: &str = "trap 'exit 0' USR1 TERM; sleep 86400 & wait";
/// Copies between its own stdin and stdout and that terminal, and writes `ready` and then the terminal's size to
/// stderr. It runs once in a relay: a second run, by a new leader, ends the relay.
/// BusyBox's `cat` would use `sendfile`, which locks the output pipe while it waits for input.
const BRIDGE_SCRIPT: &str = r#"terminal=/proc/1/fd/0
if mkdir /dev/shm/bridge 2>/dev/null && stty raw -echo <$terminal; then
  echo ready >&2
  dd bs=4096 <$terminal 2>/dev/null &
  while sleep 1; do stty size <$terminal >&2; done &
  dd bs=4096 >$terminal 2>/dev/null
fi
kill -USR1 1"#;

/// The relay for a shell in `target_pod`. It meets Pod Security's `restricted` level.
pub fn build_pod(settings: &DebugPods, request_uid: &str, target_pod: &Value, timeout: Span) -> Write {
    let pod = pod_of(settings, request_uid);
    let pull_secrets: Vec<_> = settings.image_pull_secrets.iter().map(|name| json!({"name": name})).collect();
    let spec = json!({
        "restartPolicy": "Never",
        "activeDeadlineSeconds": timeout.as_secs(),
        "terminationGracePeriodSeconds": 1,
        "automountServiceAccountToken": false,
        "enableServiceLinks": false,
        "nodeSelector": {"kubernetes.io/os": "linux"},
        // Every node may be tainted.
        "tolerations": items(&target_pod["spec"]["tolerations"]),
        "imagePullSecrets": pull_secrets,
        "securityContext": {"runAsNonRoot": true, "runAsUser": NOBODY_UID, "seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [{
            "name": RELAY_CONTAINER,
            "image": settings.image,
            "imagePullPolicy": "IfNotPresent",
            "command": session::for_kubelet(&["sh", "-c", MAIN_SCRIPT].map(String::from)),
            "stdin": true,
            "tty": true,
            "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
        }],
    });
    let metadata = json!({"namespace": pod.namespace, "name": pod.name});
    Write::create(Resource::POD, json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}))
}

/// Starts the shell in `target`, and relays it in a task until it exits, the relay ends or `deadline` passes.
pub async fn start_shell(
    writer: &Writer,
    relay_pod: &ObjectRef,
    target: ExecTarget,
    deadline: DateTime<Utc>,
) -> Result<(), Halt> {
    let client = writer.client()?.clone();
    let options = AttachParams::default().container(RELAY_CONTAINER).stdin(true);
    let command = ["sh", "-c", BRIDGE_SCRIPT].map(String::from);
    let mut process = streams::open_stream(writer, relay_pod, &command, &with_buffers(options)).await?;
    let (Some(screen), Some(keyboard), Some(messages)) = (process.stdin(), process.stdout(), process.stderr()) else {
        return Err(Halt::Again("the relay's exec stream lacks a pipe"));
    };
    let mut bridge = Bridge {
        process,
        screen: Box::new(screen),
        keyboard: Box::new(keyboard),
        messages: BufReader::new(Box::new(messages) as Pipe).lines(),
    };
    let first_line = tokio::time::timeout(HANDSHAKE_TIMEOUT, bridge.messages.next_line()).await;
    if !matches!(first_line, Ok(Ok(Some(line))) if line == "ready") {
        return Err(Halt::Again("the relay pod did not accept the connection"));
    }

    let timeout = (deadline - clock::now()).to_std().unwrap_or_default();
    let options = with_buffers(AttachParams::interactive_tty().container(&target.container));
    let command = build_shell_command(&target.request_uid, timeout);
    let shell = streams::open_stream(writer, &target.pod, &command, &options).await?;
    let stream = streams::register(&target.request_uid);
    tokio::spawn(relay_shell(client, target, stream, bridge, shell, timeout));
    Ok(())
}

fn with_buffers(options: AttachParams) -> AttachParams {
    options.max_stdin_buf_size(BUFFER_BYTES).max_stdout_buf_size(BUFFER_BYTES)
}

fn build_shell_command(request_uid: &str, timeout: Duration) -> Vec<String> {
    let seconds = u32::try_from(timeout.as_secs()).unwrap_or_default() + TIMER_DELAY_SECONDS;
    let set_marker = format!(r#"export {SHELL_MARKER_VARIABLE}="$0"; exec "$@""#);
    let mut command = ["sh", "-c", &set_marker, request_uid].map(String::from).to_vec();
    command.extend(shell::with_deadline(Span::seconds(seconds), &shell::COMMAND));
    command
}

type Pipe = Box<dyn AsyncRead + Send + Unpin>;

/// The operator's end of `BRIDGE_SCRIPT`.
struct Bridge {
    process: AttachedProcess,
    screen: Box<dyn AsyncWrite + Send + Unpin>,
    keyboard: Pipe,
    messages: Lines<BufReader<Pipe>>,
}

async fn relay_shell(
    client: Client,
    target: ExecTarget,
    stream: Arc<ExecStream>,
    mut bridge: Bridge,
    mut shell: AttachedProcess,
    timeout: Duration,
) {
    let stop = tokio::select! {
        stop = copy_streams(&mut bridge, &mut shell) => stop,
        () = tokio::time::sleep(timeout) => Stop::Deadline,
        () = stream.removed.cancelled() => Stop::Disconnected,
    };
    let must_kill = matches!(stop, Stop::Deadline | Stop::Disconnected);
    stream.set_stop(stop);
    // At the end of its stdin, the script ends the relay.
    let flush = async {
        bridge.screen.shutdown().await.ok()?;
        bridge.process.take_status()?.await
    };
    if tokio::time::timeout(FLUSH_TIMEOUT, flush).await.is_err() {
        tracing::debug!(pod = %target.pod, "the relay did not confirm the end of its shell");
    }
    if must_kill {
        leftovers::kill_exec_shell(&client, &target.pod, &target.container, &target.request_uid).await;
    }
}

/// Returns when either side closes.
async fn copy_streams(bridge: &mut Bridge, shell: &mut AttachedProcess) -> Stop {
    let (Some(mut input), Some(mut output), Some(mut sizes), Some(status)) =
        (shell.stdin(), shell.stdout(), shell.terminal_size(), shell.take_status())
    else {
        return Stop::Disconnected;
    };
    let Bridge { screen, keyboard, messages, .. } = bridge;
    let forward_sizes = async {
        let mut previous = String::new();
        while let Ok(Some(line)) = messages.next_line().await {
            if line != previous
                && let Some(size) = parse_terminal_size(&line)
                && sizes.send(size).await.is_ok()
            {
                previous = line;
            }
        }
    };
    tokio::select! {
        copied = tokio::io::copy(&mut output, screen) => {
            if copied.is_err() {
                return Stop::Disconnected;
            }
        }
        _ = tokio::io::copy(keyboard, &mut input) => return Stop::Disconnected,
        () = forward_sizes => return Stop::Disconnected,
    }
    match streams::parse_status(status.await) {
        Stop::NotStarted(why) => Stop::NoShell(why),
        stop => stop,
    }
}

/// Parses the output of `stty size`.
fn parse_terminal_size(line: &str) -> Option<TerminalSize> {
    let (rows, columns) = line.split_once(' ')?;
    Some(TerminalSize { height: rows.parse().ok()?, width: columns.parse().ok()? })
}
