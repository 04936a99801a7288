//! Kills the processes that an action started. Deleting a loan closes no open stream.

use countersign_crds::{ObjectRef, names};
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, Client,
    api::{AttachParams, Patch, PatchParams},
};
use serde_json::json;

use crate::api;

/// Holds the request's UID in the environment of an `exec` shell and of its descendants.
pub const SHELL_MARKER_VARIABLE: &str = "COUNTERSIGN_REQUEST";

/// Kills the other processes of its own container. The PID namespace may be shared, but the mount namespace is not.
const KILL_CONTAINER_SCRIPT: &str = r#"for p in /proc/[0-9]*; do [ "$p" != "/proc/$$" ] && [ "$p/ns/mnt" -ef "/proc/$$/ns/mnt" ] && kill -KILL "${p#/proc/}"; done; exit 0"#;
/// Kills the processes whose environment contains `$0`. BusyBox's `grep -F` would stop at the first NUL.
const KILL_MARKED_SCRIPT: &str = r#"command -v cat >/dev/null || exit 1; for p in /proc/[0-9]*; do case "$(cat "$p/environ")" in *"$0"*) kill -KILL "${p#/proc/}";; esac; done; exit 0"#;

/// Asks for a container of ours to be killed, and keeps its log. The pod's status tells whether that worked.
pub async fn terminate_container(client: &Client, pod: &ObjectRef, container: &str) {
    let result = if container.starts_with(names::EPHEMERAL_PREFIX) {
        run_command(client, pod, container, &["sh", "-c", KILL_CONTAINER_SCRIPT]).await.map(drop)
    } else {
        let patch = Patch::Merge(json!({"spec": {"activeDeadlineSeconds": 1}}));
        api::call(get_pod_api(client, pod).patch(&pod.name, &PatchParams::default(), &patch)).await.map(drop)
    };
    if let Err(error) = result {
        tracing::warn!(%error, %pod, container, "cannot terminate a debug container");
    }
}

/// Kills the `exec` shell of `request_uid` and its descendants. Returns false if that could not be confirmed.
pub async fn kill_exec_shell(client: &Client, pod: &ObjectRef, container: &str, request_uid: &str) -> bool {
    let marker = format!("{SHELL_MARKER_VARIABLE}={request_uid}");
    match run_command(client, pod, container, &["sh", "-c", KILL_MARKED_SCRIPT, &marker]).await {
        Ok(succeeded) => succeeded,
        Err(error) if error.is_not_found() => true,
        Err(error) => {
            tracing::warn!(%error, %pod, container, "cannot kill an exec shell");
            false
        }
    }
}

/// Returns whether `command` exited with 0.
async fn run_command(client: &Client, pod: &ObjectRef, container: &str, command: &[&str]) -> Result<bool, api::Error> {
    let options = AttachParams::default().container(container).stderr(false);
    api::call(async {
        let mut process = get_pod_api(client, pod).exec(&pod.name, command.iter().copied(), &options).await?;
        let Some(status) = process.take_status() else { return Ok(false) };
        Ok(status.await.is_some_and(|status| status.status.as_deref() == Some("Success")))
    })
    .await
}

fn get_pod_api(client: &Client, pod: &ObjectRef) -> Api<Pod> {
    Api::namespaced(client.clone(), pod.namespace.as_deref().unwrap_or_default())
}
