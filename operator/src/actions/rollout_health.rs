//! Judges a workload after a change: healthy, still rolling out, or failing.

use countersign_crds::{ObjectRef, text};
use kube::api::ObjectMeta;
use serde::Deserialize;

use super::{
    Effect, Run,
    json::{items, string},
    pod_brief::PodBrief,
    pod_replacement,
    resource::Resource,
    workload::{Workload, count},
};
use crate::ending::{Ending, Halt};

/// Key of the memo: a pod created before this time does not count as new, whatever its revision.
pub const NEW_PODS_SINCE: &str = "newPodsSince";
const REVISION_ANNOTATION: &str = "deployment.kubernetes.io/revision";

/// The pod counts in a workload's spec and status.
#[derive(Clone, Copy, Debug)]
struct PodCounts {
    desired: u64,
    existing: u64,
    updated: u64,
    available: u64,
    /// How many the controller itself will update.
    to_update: u64,
}

impl PodCounts {
    fn of(workload: &Workload) -> Self {
        let status = |field: &str| count(&workload.live["status"][field]);
        let (desired, existing, updated, available) = if workload.resource == Resource::DAEMON_SET {
            let desired = status("desiredNumberScheduled");
            (desired, desired, status("updatedNumberScheduled"), status("numberAvailable"))
        } else {
            let desired = count(&workload.live["spec"]["replicas"]);
            (desired, status("replicas"), status("updatedReplicas"), status("availableReplicas"))
        };
        let to_update = if workload.updates_on_delete() { 0 } else { desired.saturating_sub(workload.partition()) };
        Self { desired, existing, updated, available, to_update }
    }

    /// What the rollout still lacks; `None` once the controller has nothing left to do.
    fn describe_remainder(self) -> Option<String> {
        let Self { desired, existing, updated, available, to_update } = self;
        if updated < to_update || available < desired {
            Some(format!("{updated} of {desired} pods are up to date and {available} available"))
        } else if existing > desired {
            Some(format!("{} still to go", text::plural((existing - desired) as usize, "old pod")))
        } else {
            None
        }
    }

    /// Rises when a pod is updated, becomes available, or is removed as surplus.
    fn measure_progress(self) -> u64 {
        let updated = self.updated.min(self.desired);
        let surplus = self.existing.saturating_sub(updated);
        (u64::from(u32::MAX) + updated + self.available.min(self.desired)).saturating_sub(surplus)
    }
}

/// [`check`] after a template change, which is verified only if the pods that should get the template have it.
pub async fn check_replaced(workload: &Workload, run: &Run<'_>) -> Result<Effect, Halt> {
    let effect = check(workload, run).await?;
    let PodCounts { desired, updated, .. } = PodCounts::of(workload);
    Ok(match effect {
        Effect::Healthy { .. } if updated < desired && (updated == 0 || workload.updates_on_delete()) => {
            let cause =
                if workload.updates_on_delete() { "the update strategy is OnDelete" } else { "of the partition" };
            let message = format!(
                "the template was changed, but only {updated} of {desired} pods run it, because {cause}; have a person replace the rest"
            );
            Effect::Failing(Ending::failed("PodsNotReplaced", message))
        }
        Effect::Healthy { message, restarts } if updated < desired => {
            let message = format!("{message}; the partition keeps {} of them on another template", desired - updated);
            Effect::Healthy { message, restarts }
        }
        Effect::Healthy { .. }
            if desired > 0 && workload.updates_on_delete() && !pod_replacement::has_deletions(run) =>
        {
            Ending::succeeded(
                "Applied",
                "the template was changed; the action replaced no pod, and all run that template",
            )
            .into()
        }
        effect => effect,
    })
}

/// How far `workload` is from having all its pods up to date and available.
pub async fn check(workload: &Workload, run: &Run<'_>) -> Result<Effect, Halt> {
    if !workload.is_observed() {
        return Ok(Effect::Settling("its controller has not seen the change yet".into()));
    }
    let counts = PodCounts::of(workload);
    let Some(message) = counts.describe_remainder() else {
        let pods = workload.pods(run).await?;
        // `updatedReplicas` also counts the pods below a partition, so it can be reached before the others are replaced.
        let revision = pod_replacement::get_revision(workload, run);
        if workload.partition() > 0 && pods.iter().any(|pod| !workload.holds_back(pod) && !pod.is_of_revision(revision))
        {
            let message = "a pod above the partition is not up to date".into();
            return Ok(Effect::RollingOut { message, progress: counts.measure_progress() });
        }
        let restarts = pods.iter().filter(|pod| !pod.is_leaving()).map(PodBrief::restarts).sum();
        let message = format!("{} is healthy, with {} ready", run.target, text::plural(counts.desired as usize, "pod"));
        return Ok(Effect::Healthy { message, restarts });
    };
    Ok(match find_failure(workload, run, counts).await? {
        Some(ending) => Effect::Failing(ending),
        None => Effect::RollingOut { message, progress: counts.measure_progress() },
    })
}

/// Why the rollout cannot finish. The failure of an old pod counts only where it blocks the controller.
async fn find_failure(workload: &Workload, run: &Run<'_>, counts: PodCounts) -> Result<Option<Ending>, Halt> {
    let namespace = run.target.namespace.as_deref();
    // This runs twice a second, so it reads the API server's cache and not etcd.
    let pods = workload.own(run.reader.list(Resource::POD, namespace, workload.selection().match_any()).await?);
    let conditions = items(&workload.live["status"]["conditions"]);
    let refusal =
        conditions.iter().find(|condition| condition["reason"] == "FailedCreate" && condition["status"] == "True");
    // A terminating pod may still release the quota that a new one needs.
    if let Some(refusal) = refusal.filter(|_| counts.updated == 0 && !pods.iter().any(PodBrief::is_leaving)) {
        let message = "the change was made, but its pods cannot be created; status.untrustedDetail has the reason";
        return Ok(Some(Ending::failed("PodsFailed", message).because(string(&refusal["message"]))));
    }
    let created_since = run.noted_time(NEW_PODS_SINCE);
    let recent_pods = pods.iter().filter(|pod| pod.metadata.creation_timestamp >= created_since);
    let failing: Vec<_> = recent_pods.filter_map(|pod| Some((pod, pod.find_failure()?))).collect();
    if failing.is_empty() {
        return Ok(None);
    }
    let revision = find_current_revision(workload, run).await?;
    let is_new = |pod: &PodBrief| {
        pod.is_of_revision(&revision) || pod.metadata.owner_references.iter().any(|owner| owner.name == revision)
    };
    let is_blocked_by_old_pods = workload.updates_on_delete()
        || (workload.resource == Resource::STATEFUL_SET && workload.live["spec"]["podManagementPolicy"] != "Parallel");
    let describe = |pod: &PodBrief| ObjectRef::new("Pod", namespace.unwrap_or_default(), &pod.metadata.name);
    Ok(match failing.iter().find(|(pod, _)| is_new(pod)).or(failing.first()) {
        _ if revision.is_empty() => None,
        Some((pod, reason)) if is_new(pod) => {
            let message =
                format!("the change was made, but {} fails with it ({reason}); investigate again", describe(pod));
            Some(Ending::failed("PodsFailed", message))
        }
        Some((pod, reason)) if is_blocked_by_old_pods => {
            let message = format!(
                "the change was made, but the controller does not replace {}, which fails on another template ({reason}) and was not in the plan; delete that pod",
                describe(pod)
            );
            Some(Ending::failed("PodsNotReplaced", message))
        }
        _ => None,
    })
}

#[derive(Deserialize)]
struct Revision {
    metadata: ObjectMeta,
    /// A ControllerRevision's number. A ReplicaSet has it in an annotation.
    revision: Option<u64>,
}

/// The name of the ReplicaSet or ControllerRevision that new pods come from.
async fn find_current_revision(workload: &Workload, run: &Run<'_>) -> Result<String, Halt> {
    let known = pod_replacement::get_revision(workload, run);
    if !known.is_empty() {
        return Ok(known.into());
    }
    let revisions: Vec<Revision> =
        run.reader.list(workload.revision_resource(), run.target.namespace.as_deref(), workload.selection()).await?;
    let is_own = |revision: &Revision| {
        revision.metadata.owner_references.iter().flatten().any(|owner| owner.uid == workload.uid())
    };
    let get_number = |revision: &Revision| {
        revision.revision.or_else(|| revision.metadata.annotations.as_ref()?.get(REVISION_ANNOTATION)?.parse().ok())
    };
    Ok(revisions
        .into_iter()
        .filter(is_own)
        .max_by_key(get_number)
        .and_then(|newest| newest.metadata.name)
        .unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn count_pods(resource: Resource, spec: &Value, [existing, updated, available]: [u64; 3]) -> PodCounts {
        let status = json!({"replicas": existing, "updatedReplicas": updated, "availableReplicas": available});
        PodCounts::of(&Workload { resource, live: json!({"spec": spec, "status": status}) })
    }

    #[test]
    fn a_rollout_is_done_only_when_no_old_pod_carries_it() {
        let three = json!({"replicas": 3});
        let partitioned = json!({"replicas": 3, "updateStrategy": {"rollingUpdate": {"partition": 2}}});
        for (case, resource, spec, status, is_done) in [
            ("done", Resource::DEPLOYMENT, &three, [3, 3, 3], true),
            ("ready on old pods", Resource::DEPLOYMENT, &three, [4, 1, 3], false),
            ("an old pod is left", Resource::DEPLOYMENT, &three, [4, 3, 3], false),
            ("a partition holds two back", Resource::STATEFUL_SET, &partitioned, [3, 1, 3], true),
            ("one is unavailable", Resource::STATEFUL_SET, &three, [3, 3, 2], false),
        ] {
            assert_eq!(count_pods(resource, spec, status).describe_remainder().is_none(), is_done, "{case}");
        }
    }

    #[test]
    fn progress_rises_with_each_step_of_a_rollout_or_a_scaling() {
        for (case, steps) in [
            ("a surge", &[[3, 0, 3], [4, 1, 3], [3, 1, 3], [4, 2, 3], [3, 3, 3]][..]),
            ("one by one", &[[3, 0, 3], [3, 1, 2], [3, 2, 2], [3, 3, 3]]),
            ("scaling up", &[[1, 1, 1], [3, 3, 1], [3, 3, 2]]),
            ("scaling down", &[[9, 9, 9], [8, 8, 8], [4, 4, 4]]),
        ] {
            let progress = steps
                .iter()
                .map(|step| count_pods(Resource::DEPLOYMENT, &json!({"replicas": 3}), *step).measure_progress());
            assert!(progress.is_sorted_by(|earlier, later| earlier < later), "{case}");
        }
    }
}
