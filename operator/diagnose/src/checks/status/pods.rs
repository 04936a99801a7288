//! The pods: counts for the summary, a row for each workload, and the unhealthy ones in detail.

use chrono::TimeDelta;
use serde::Serialize;

use super::notable;
use crate::{
    Report, View,
    checks::owners::{Owned, by_owner, scope},
    model::{Pod, PodStatus},
    words,
};

const RECENTLY: TimeDelta = TimeDelta::hours(1);
/// Replicas fail alike, so a few of each workload tell all.
const DETAILED_PER_WORKLOAD: usize = 3;

#[derive(Default, Serialize)]
struct Workload<'a> {
    kind: &'a str,
    namespace: &'a str,
    name: &'a str,
    /// Without those that have completed.
    pods: usize,
    ready: usize,
    restarts: u64,
}

#[derive(Serialize)]
struct Unhealthy<'a> {
    namespace: &'a str,
    name: &'a str,
    node: &'a str,
    status: &'a PodStatus,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Counts {
    total: usize,
    ready: usize,
    pending: usize,
    failed: usize,
    completed: usize,
    restarted: usize,
    restarted_in_last_hour: usize,
}

/// Whether a container of it ended, and was started again, in the last hour.
pub(crate) fn restarted_recently(view: View<'_>, pod: &Pod) -> bool {
    view.age(pod.last_exit()).is_some_and(|age| age <= RECENTLY)
}

pub fn describe<'a>(view: View<'a>, report: &mut Report<'a>) {
    let Ok(pods) = view.pods_in_question() else { return report.line(words!("Pods: not checked.")) };
    let mut counts = Counts { total: pods.len(), ..Counts::default() };
    let (mut workloads, mut unhealthy) = (Vec::new(), Vec::new());
    for Owned { owner, pods } in by_owner(view, pods) {
        let meta = owner.meta();
        let mut row =
            Workload { kind: owner.kind().name(), namespace: &meta.namespace, name: &meta.name, ..Workload::default() };
        for pod in pods {
            let (ready, restarts) = (pod.is_ready(), pod.restarts());
            if !ready && pod.status.phase == "Succeeded" {
                counts.completed += 1;
                continue;
            }
            row.pods += 1;
            row.ready += usize::from(ready);
            row.restarts += u64::from(restarts);
            counts.restarted += usize::from(restarts > 0);
            counts.restarted_in_last_hour += usize::from(restarts > 0 && restarted_recently(view, pod));
            if !ready {
                counts.pending += usize::from(pod.status.phase == "Pending");
                counts.failed += usize::from(pod.status.phase == "Failed");
                unhealthy.extend((row.pods - row.ready <= DETAILED_PER_WORKLOAD).then_some(pod));
            }
        }
        counts.ready += row.ready;
        workloads.push(row);
    }
    report.line(words!(
        "Pods in {}: {} of {} Ready{}; {} with restarts{}{}.",
        scope(view),
        counts.ready,
        counts.total - counts.completed,
        notable([(counts.pending, "pending"), (counts.failed, "failed")]),
        counts.restarted,
        notable([(counts.restarted_in_last_hour, "in the last hour")]),
        if counts.completed > 0 { words!("; {} more completed", counts.completed) } else { words!("") }
    ));
    workloads.sort_by_key(|row| (row.ready == row.pods, row.restarts == 0));
    report.evidence.field("pods", counts);
    report.evidence.table("workloads", workloads);
    report.evidence.table(
        "unhealthyPods",
        unhealthy.into_iter().map(|pod| Unhealthy {
            namespace: &pod.meta.namespace,
            name: &pod.meta.name,
            node: &pod.node,
            status: &pod.status,
        }),
    );
}
