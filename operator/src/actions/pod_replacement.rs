//! Deletes the broken pods that a workload's controller would not replace after a template change.
//!
//! The plan fixes those pods by name and UID, and the digest covers them. A replacement has another UID, so each is
//! deleted at most once, and a pod that becomes unready later is never deleted.

use std::collections::BTreeSet;

use countersign_crds::{ObjectRef, text};
use serde_json::json;

use super::{Draft, Planner, Run, Write, pod_brief::PodBrief, resource::Resource, workload::Workload};
use crate::ending::Halt;

/// Key of the choice and the memo: the pods to delete, as `NAME:UID` separated by spaces.
const PODS_TO_DELETE: &str = "podsToDelete";
/// Key of the memo: the ControllerRevision that the change results in, if it existed before.
const REVISION_NAME: &str = "revisionName";
/// Bounds the size of the Approval and of the audit entry.
const MAX_POD_COUNT: usize = 200;

/// Adds the deletions to `draft`. `revision` names the resulting ControllerRevision, or is empty if it is a new one.
pub fn add_to_plan(draft: &mut Draft, planner: &Planner<'_>, workload: &Workload, pods: &[PodBrief], revision: &str) {
    if !needs_deletions(workload, revision) {
        return;
    }
    if !revision.is_empty() {
        draft.memo.insert(REVISION_NAME.into(), revision.into());
    }
    let mut broken: Vec<_> = find_broken(workload, pods, revision).take(MAX_POD_COUNT).collect();
    remove_futile(&mut broken, workload, pods);
    let signed_keys = planner.chosen(PODS_TO_DELETE);
    if let Some(signed) = planner.signed_plan() {
        // An Approval of version 0.1.0 has no such choice: it lists its pods by name alone, under its seal.
        broken.retain(|pod| signed.writes.iter().any(|write| write.contains(&text::quote(&pod.metadata.name))));
    }
    let keys =
        signed_keys.cloned().unwrap_or_else(|| broken.iter().map(|pod| format_key(pod)).collect::<Vec<_>>().join(" "));
    if keys.is_empty() {
        return;
    }
    let names: Vec<_> = keys.split(' ').filter_map(|key| key.split(':').next()).collect();
    let names = text::quote_all(&names);
    draft
        .later_writes
        .push(format!("delete the unready pods that its controller would not replace (now: {names}), and no other"));
    draft.privileges.push("delete pods".into());
    let volumes: BTreeSet<_> = broken.iter().flat_map(|pod| pod.list_scratch_volumes()).collect();
    if !volumes.is_empty() {
        let volumes = text::quote_all(&Vec::from_iter(volumes));
        draft
            .warnings
            .push(format!("Deleting {names} erases the data in the ephemeral or emptyDir volumes {volumes}."));
    }
    if planner.signed_plan().is_none() || signed_keys.is_some() {
        draft.assumes[PODS_TO_DELETE] = json!(keys);
    }
    draft.choices.insert(PODS_TO_DELETE.into(), keys.clone());
    draft.memo.insert(PODS_TO_DELETE.into(), keys);
}

/// The deletions that are still due. A pod that was deleted before the controller had seen the new template would
/// come back as broken as it was.
pub async fn list_due(workload: &Workload, run: &Run<'_>) -> Result<Vec<Write>, Halt> {
    let signed_keys = run.noted(PODS_TO_DELETE);
    if !has_deletions(run) || !workload.is_observed() {
        return Ok(Vec::new());
    }
    let namespace = run.target.namespace.as_deref().unwrap_or_default();
    let is_signed = |pod: &&PodBrief| signed_keys.split(' ').any(|key| key == format_key(pod));
    let delete = |pod: &PodBrief| {
        Write::delete(Resource::POD, ObjectRef::new("Pod", namespace, &pod.metadata.name), &pod.metadata.uid)
    };
    let pods = workload.pods(run).await?;
    Ok(find_broken(workload, &pods, get_revision(workload, run)).filter(is_signed).map(delete).collect())
}

/// Whether the plan lists any pod.
pub fn has_deletions(run: &Run<'_>) -> bool {
    !run.noted(PODS_TO_DELETE).is_empty()
}

/// The name of the ControllerRevision that new pods get; empty if neither the status nor the plan names it.
pub fn get_revision<'a>(workload: &'a Workload, run: &'a Run<'_>) -> &'a str {
    workload.live["status"]["updateRevision"].as_str().unwrap_or(run.noted(REVISION_NAME))
}

/// A StatefulSet waits indefinitely for a broken pod to become ready, and under OnDelete so does a DaemonSet. Only
/// the former says which revision is current.
fn needs_deletions(workload: &Workload, revision: &str) -> bool {
    workload.resource == Resource::STATEFUL_SET || (workload.updates_on_delete() && !revision.is_empty())
}

fn format_key(pod: &PodBrief) -> String {
    format!("{}:{}", pod.metadata.name, pod.metadata.uid)
}

/// The unready pods of other revisions, except those that a partition holds back.
fn find_broken<'a>(
    workload: &'a Workload,
    pods: &'a [PodBrief],
    revision: &'a str,
) -> impl Iterator<Item = &'a PodBrief> {
    pods.iter().filter(move |pod| {
        !pod.is_ready() && !pod.is_leaving() && !pod.is_of_revision(revision) && !workload.holds_back(pod)
    })
}

/// Removes from `broken` the pods that would come back at the revision that they have.
///
/// With `type: RollingUpdate` and no `rollingUpdate`, a StatefulSet creates a pod at `status.currentRevision` if its
/// index is below the number of remaining pods of that revision.
fn remove_futile(broken: &mut Vec<&PodBrief>, workload: &Workload, pods: &[PodBrief]) {
    let strategy = &workload.live["spec"]["updateStrategy"];
    let Some(current_revision) = workload.live["status"]["currentRevision"].as_str() else { return };
    if strategy["type"] != "RollingUpdate" || !strategy["rollingUpdate"].is_null() {
        return;
    }
    let is_current = |pod: &PodBrief| pod.is_of_revision(current_revision) && !pod.is_leaving();
    let current_count = pods.iter().filter(|pod| is_current(pod)).count();
    loop {
        let remaining_count = (current_count - broken.iter().filter(|pod| is_current(pod)).count()) as u64;
        let count_before = broken.len();
        broken.retain(|pod| !is_current(pod) || workload.get_pod_index(pod) >= remaining_count);
        if broken.len() == count_before {
            return;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pod_that_would_come_back_unchanged_is_not_deleted() {
        let build_pod = |index| {
            serde_json::from_value(
                json!({"metadata": {"name": format!("db-{index}"), "labels": {"controller-revision-hash": "db-old"}}}),
            )
            .unwrap()
        };
        let pods: Vec<PodBrief> = (0..3).map(build_pod).collect();
        let (implicit, explicit) =
            (json!({"type": "RollingUpdate"}), json!({"type": "RollingUpdate", "rollingUpdate": {"partition": 0}}));
        for (strategy, indexes, expected_count) in [
            (&explicit, &[0][..], 1),
            (&implicit, &[0], 0),
            (&implicit, &[2], 1),
            (&implicit, &[0, 1], 0),
            (&implicit, &[0, 1, 2], 3),
        ] {
            let live = json!({"spec": {"updateStrategy": strategy}, "status": {"currentRevision": "db-old"}});
            let mut broken = Vec::from_iter(indexes.iter().map(|index| &pods[*index]));
            remove_futile(&mut broken, &Workload { resource: Resource::STATEFUL_SET, live }, &pods);
            assert_eq!(broken.len(), expected_count, "{strategy} {indexes:?}");
        }
    }
}
