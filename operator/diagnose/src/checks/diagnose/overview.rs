//! The summary's first and last lines, and the Evidence.

use serde_json::json;

use super::{containers, prelude::*, said};
use crate::{Fetch, Report, View, log::RedactedLog};

const MOST_PODS_IN_EVIDENCE: usize = 50;
const MOST_WORKLOADS_IN_EVIDENCE: usize = 200;
const LOG_EXCERPT_LINES: usize = 60;

pub fn write<'a>(view: View<'a>, report: &mut Report<'a>) {
    let pods = view.quietly().pods_in_question().unwrap_or_default();
    let live = pods.iter().filter(|pod| !pod.is_finished());
    let readiness = match (live.clone().filter(|pod| pod.is_ready()).count(), live.count()) {
        (_, 0) => Words::default(),
        (ready, all) => words!(" {} of {} ready.", ready, count(all, "pod")),
    };
    let place = match (view.target(), &view.question().namespace) {
        (Some(target), _) => words!("{}", Ref::from(target)),
        (None, all) if all.is_empty() => "the cluster".into(),
        (None, namespace) => words!("namespace {}", namespace),
    };
    let faults = report.open_findings().filter(|it| it.severity != Severity::Info).count();
    let top = report.open_findings().next().filter(|_| faults > 0).map(|top| top.fix.clone());
    report.line(match faults {
        0 => words!("No fault found in {}.{}", place, readiness),
        _ => words!("Found {} for {}.{}", count(faults, "root cause"), place, readiness),
    });
    report.next(top.unwrap_or_default());
    evidence(view, report, &pods);
}

fn evidence<'a>(view: View<'a>, report: &mut Report<'a>, pods: &[&'a Pod]) {
    let quiet = view.quietly();
    let kinds = [Kind::Deployment, Kind::StatefulSet, Kind::DaemonSet];
    let makers = view.target().map_or_else(
        || kinds.into_iter().flat_map(|kind| quiet.objects(kind).unwrap_or_default()).collect(),
        |it| vec![it],
    );
    let mut workloads: Vec<_> = makers.into_iter().filter_map(|it| Some((it, it.as_workload()?))).collect();
    workloads.sort_by_key(|(_, it)| it.status.ready_replicas >= it.desired());
    let unwell: Vec<_> =
        pods.iter().copied().filter(|pod| !pod.is_ready() && pod.status.phase != "Succeeded").collect();
    let totals = json!({"workloads": workloads.len(), "pods": pods.len(), "unhealthyPods": unwell.len()});
    report.evidence.field("totals", totals);
    let shown = if view.target().is_some() && unwell.is_empty() { pods } else { &unwell };
    let omitted = json!({
        "workloads": workloads.len().saturating_sub(MOST_WORKLOADS_IN_EVIDENCE),
        "pods": shown.len().saturating_sub(MOST_PODS_IN_EVIDENCE),
    });
    report.evidence.field("omitted", omitted);
    report.evidence.table("workloads", workloads.into_iter().take(MOST_WORKLOADS_IN_EVIDENCE).map(|(object, it)| {
        let images: Vec<_> = it.spec.template.spec.containers.iter().map(|it| &it.image).collect();
        json!({"workload": Ref::from(object), "desired": it.desired(), "ready": it.status.ready_replicas, "updated": it.status.updated_replicas, "revision": it.revision(), "images": images})
    }));
    let shown = &shown[..shown.len().min(MOST_PODS_IN_EVIDENCE)];
    report.evidence.table(
        "pods",
        shown.iter().map(|pod| {
            let events = quiet.events(*pod).unwrap_or_default();
            let warnings = events.iter().rev().filter(|it| it.is_warning()).take(5);
            let warnings: Vec<_> =
                warnings.map(|it| json!({"reason": it.reason, "count": it.times(), "untrusted": it.message})).collect();
            json!({"pod": Ref::from(*pod), "node": pod.node, "status": pod.status, "warnings": warnings})
        }),
    );
    let runs = shown.iter().flat_map(|pod| {
        containers::parts(pod)
            .flat_map(|part| [false, true].map(|previous| (*pod, said::request(pod, part.spec, previous))))
    });
    report.evidence.table("logs", runs.filter_map(|(pod, run)| {
        let text = RedactedLog::new(view.already_fetched(&Fetch::Log(run.clone()))?, &run, pod, view.redactor()).text;
        let mut lines: Vec<_> = text.lines().rev().take(LOG_EXCERPT_LINES).collect();
        lines.reverse();
        Some(json!({"namespace": run.namespace, "pod": run.pod, "container": run.container, "previous": run.previous, "untrusted": lines}))
    }));
}
