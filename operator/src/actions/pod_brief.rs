//! The little that actions need of a pod.

use chrono::{DateTime, Utc};
use serde::{Deserialize, de::IgnoredAny};

/// A container that has crashed this often before is in a crash loop.
const CRASH_LOOP_RESTART_COUNT: u64 = 2;
/// The reasons for which a container waits until somebody changes something.
const CANNOT_START: [&str; 6] = [
    "ErrImagePull",
    "ImagePullBackOff",
    "InvalidImageName",
    "ErrImageNeverPull",
    "CreateContainerConfigError",
    "CreateContainerError",
];

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct PodBrief {
    pub metadata: PodMetadata,
    spec: PodSpec,
    status: PodStatus,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct PodSpec {
    volumes: Vec<Volume>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Volume {
    name: String,
    empty_dir: Option<IgnoredAny>,
    ephemeral: Option<IgnoredAny>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodMetadata {
    pub name: String,
    pub uid: String,
    labels: RevisionLabels,
    pub owner_references: Vec<Owner>,
    pub creation_timestamp: DateTime<Utc>,
    deletion_timestamp: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct RevisionLabels {
    controller_revision_hash: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Owner {
    pub uid: String,
    pub kind: String,
    pub name: String,
    pub controller: bool,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodStatus {
    conditions: Vec<PodCondition>,
    container_statuses: Vec<ContainerStatus>,
    init_container_statuses: Vec<ContainerStatus>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct PodCondition {
    r#type: String,
    status: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ContainerStatus {
    restart_count: u64,
    ready: bool,
    state: ContainerState,
    last_state: ContainerState,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct ContainerState {
    waiting: Option<StateDetail>,
    terminated: Option<StateDetail>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct StateDetail {
    reason: String,
}

impl ContainerStatus {
    fn find_failure(&self) -> Option<&'static str> {
        let waiting_reason = self.state.waiting.as_ref().map(|waiting| waiting.reason.as_str());
        if let Some(reason) = CANNOT_START.into_iter().find(|reason| waiting_reason == Some(reason)) {
            return Some(reason);
        }
        // Between restarts a container shows as waiting or as terminated. A completed init container is ready.
        let is_down = !self.ready && (waiting_reason.is_some() || self.state.terminated.is_some());
        if !is_down || self.restart_count < CRASH_LOOP_RESTART_COUNT {
            return None;
        }
        let exit = self.state.terminated.as_ref().or(self.last_state.terminated.as_ref());
        Some(if exit.is_some_and(|exit| exit.reason == "OOMKilled") { "OOMKilled" } else { "CrashLoopBackOff" })
    }
}

impl PodBrief {
    pub fn is_ready(&self) -> bool {
        self.status.conditions.iter().any(|condition| condition.r#type == "Ready" && condition.status == "True")
    }

    pub fn is_leaving(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }

    pub fn restarts(&self) -> u64 {
        self.status.container_statuses.iter().map(|container| container.restart_count).sum()
    }

    /// Why one of its containers keeps failing, as one of a fixed set of words.
    pub fn find_failure(&self) -> Option<&'static str> {
        let mut containers = self.status.init_container_statuses.iter().chain(&self.status.container_statuses);
        containers.find_map(ContainerStatus::find_failure).filter(|_| !self.is_leaving())
    }

    /// The names of the emptyDir and generic ephemeral volumes, whose data goes with the pod.
    pub fn list_scratch_volumes(&self) -> impl Iterator<Item = &str> {
        let volumes = self.spec.volumes.iter();
        volumes
            .filter(|volume| volume.empty_dir.is_some() || volume.ephemeral.is_some())
            .map(|volume| volume.name.as_str())
    }

    /// Whether it was made from this ControllerRevision. A StatefulSet's pods carry its name, a DaemonSet's its hash.
    pub fn is_of_revision(&self, name: &str) -> bool {
        let label = &self.metadata.labels.controller_revision_hash;
        label == name || name.rsplit_once('-').is_some_and(|(_, hash)| hash == label)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn find_failure_ignores_transient_and_past_restarts() {
        let waiting = |reason| json!({"waiting": {"reason": reason}});
        let terminated = |reason| json!({"terminated": {"reason": reason}});
        for (case, list, state, restart_count, ready, expected) in [
            ("starting", "containerStatuses", waiting("ContainerCreating"), 0, false, None),
            ("one restart", "containerStatuses", waiting("CrashLoopBackOff"), 1, false, None),
            ("recovered", "containerStatuses", json!({"running": {}}), 5, false, None),
            ("a completed init container", "initContainerStatuses", terminated("Completed"), 5, true, None),
            ("a crash loop", "containerStatuses", terminated("Error"), 2, false, Some("CrashLoopBackOff")),
            ("in an init container", "initContainerStatuses", terminated("OOMKilled"), 2, false, Some("OOMKilled")),
            ("no image", "containerStatuses", waiting("ImagePullBackOff"), 0, false, Some("ImagePullBackOff")),
        ] {
            let status = json!({list: [{"state": state, "restartCount": restart_count, "ready": ready}]});
            let pod: PodBrief = serde_json::from_value(json!({"status": status})).unwrap();
            assert_eq!(pod.find_failure(), expected, "{case}");
        }
    }
}
