//! Top consumers, and containers at their limits.

use countersign_crds::Severity;
use serde_json::json;

use super::{NEARLY_FULL, TOP, pressure, show};
use crate::{
    Finding, Ref, Report, View, Words, codes, count,
    model::Container,
    usage::{Measured, Resource, Stats, Usage, set_resources},
    words,
};

codes! {
    MEMORY_NEAR_LIMIT = "MemoryNearLimit", Warning,
        "A container's working set has reached 90% of its memory limit, at which it is killed.",
        "Raise the memory limit, or find what makes it grow.";
    CPU_AT_LIMIT = "CpuAtLimit", Warning,
        "A container uses 90% of its CPU limit at p95, so it is being throttled. From one sample, this is Info.",
        "Raise or remove the CPU limit, or add replicas.";
}

/// How much more than the present limit to propose.
const RAISE: f64 = 1.5;

pub(super) fn report(view: View<'_>, usage: &Usage<'_>, history: bool, report: &mut Report<'_>) {
    let mut workloads = usage.measured(view);
    workloads.retain(|workload| workload.series.iter().any(|(_, pod)| pod.is_some()));
    let total = |workload: &Measured<'_>, resource| workload.total(resource).unwrap_or_default();
    let pods: usize = workloads.iter().map(|workload| workload.pods.len()).sum();
    let summed = if history && pods > 1 { "; statistics are each pod's own, added up" } else { "" };
    report.line(words!("Measured {} of {}{}.", count(pods, "pod"), count(workloads.len(), "workload"), summed));
    for resource in Resource::BOTH {
        let mut ranked = Vec::from_iter(workloads.iter().filter_map(|it| Some((it.total(resource)?, it.owner))));
        ranked.sort_by(|(left, _), (right, _)| right.p95.total_cmp(&left.p95));
        let Some(sum) = ranked.iter().map(|(stats, _)| *stats).reduce(|sum, it| sum.merge(it, |a, b| a + b)) else {
            view.not_checked(format!("{} usage", resource.name()), "NoData");
            continue;
        };
        let requested = resource.show(workloads.iter().fold(0.0, |sum, workload| sum + workload.requested(resource)));
        let top =
            ranked.iter().take(TOP).map(|(stats, owner)| words!("{} {}", Ref::from(*owner), resource.show(stats.p95)));
        let top = match ranked.len() {
            1 => Words::default(),
            _ => words!(" Most{}: {}.", if history { " at p95" } else { "" }, Words::join(top, ", ")),
        };
        let name = resource.pick("CPU", "Memory");
        report.line(words!("{}: {}; {} requested.{}", name, show(resource, sum, history), requested, top));
    }
    for workload in &workloads {
        for container in workload.containers() {
            report
                .findings
                .extend(Resource::BOTH.map(|it| at_limit(workload, container, it, history)).into_iter().flatten());
        }
    }

    let price =
        |it: &Measured<'_>| Resource::BOTH.map(|resource| resource.price(total(it, resource).p95)).iter().sum::<u64>();
    workloads.sort_by_cached_key(|workload| std::cmp::Reverse(price(workload)));
    let workload_row = |workload: &Measured<'_>| {
        let [cpu, memory] =
            Resource::BOTH.map(|it| (it.numbers(workload.total(it)), it.number(workload.requested(it))));
        json!({
            "workload": Ref::from(workload.owner), "pods": workload.pods.len(),
            "cpuMillis": cpu.0, "cpuRequestMillis": cpu.1, "memoryBytes": memory.0, "memoryRequestBytes": memory.1,
        })
    };
    report.evidence.rows("workloads", &workloads, workload_row);
    let series =
        workloads.iter().flat_map(|workload| &workload.series).filter_map(|(series, pod)| Some((*series, (*pod)?)));
    report.evidence.rows("containers", series, |(series, pod)| {
        json!({
            "namespace": pod.meta.namespace, "pod": pod.meta.name, "container": series.key.container, "node": pod.node,
            "cpuMillis": Resource::Cpu.numbers(series.cpu), "memoryBytes": Resource::Memory.numbers(series.memory),
        })
    });
}

/// Each pod is held against its own limit, and only those that have the limit now in force count.
fn at_limit(workload: &Measured<'_>, container: &Container, resource: Resource, history: bool) -> Option<Finding> {
    let limit = resource.within(&container.resources.limits)?;
    let own = workload.series.iter().filter(|(series, _)| container.name == series.key.container);
    let full = own.filter_map(|(series, pod)| {
        let pod = pod.filter(|pod| {
            pod.spec.container(&container.name).and_then(|it| resource.within(&it.resources.limits)) == Some(limit)
        })?;
        // A StatefulSet's pod keeps its name, so its history may be of an earlier pod under another limit.
        let possible = |stats: &Stats| pressure(resource, *stats, history).0 <= 1.1 * limit;
        let (used, when) = pressure(resource, resource.of(series).filter(possible)?, history);
        (used >= NEARLY_FULL * limit).then_some((used, when, pod))
    });
    let full = Vec::from_iter(full);
    let (used, when, pod) = full.iter().copied().max_by(|left, right| left.0.total_cmp(&right.0))?;
    let summary = words!(
        "Container {} of {} uses {} of {}{}, {:.0}% of its {} limit, in {} of {}.",
        container.name,
        Ref::from(workload.owner),
        resource.show(used),
        resource.name(),
        when,
        100.0 * used / limit,
        resource.show(limit),
        full.len(),
        count(workload.pods.len(), "pod"),
    );
    let raised = resource.round_up(limit * RAISE);
    let fix = match resource {
        Resource::Cpu => {
            words!("It is being throttled. Raise the CPU limit to {}, remove it, or add replicas.", raised)
        }
        Resource::Memory => {
            words!("At the limit it is killed. Raise it to {}, or find what makes memory grow.", raised)
        }
    };
    let mut finding = Finding::new(resource.pick(CPU_AT_LIMIT, MEMORY_NEAR_LIMIT), pod, summary);
    if resource == Resource::Cpu && !history {
        finding.severity = Severity::Info;
    }
    finding.suggestions.extend(set_resources(workload.owner, &container.name, &[], &[(resource, raised)]));
    Some(finding.cause(workload.owner).fix(fix).weight(full.len() * resource.pick(1, 10)))
}
