//! How full the nodes are.

use countersign_crds::Severity;
use foldhash::HashMap;
use serde_json::json;

use super::{NEARLY_FULL, pressure};
use crate::{
    Finding, Ref, Report, View, Words,
    checks::owners::narrow_target,
    codes, count,
    model::Node,
    usage::{Reading, Resource},
    words,
};

codes! {
    NODE_MEMORY_HIGH = "NodeMemoryHigh", Warning,
        "A node uses 90% of its allocatable memory, so the kubelet may soon evict pods.",
        "Run Metrics on the node to see which pods use it. Raise their memory requests to match, or add nodes.";
    NODE_CPU_HIGH = "NodeCpuHigh", Warning,
        "A node uses 90% of its allocatable CPU at p95, so its pods wait for CPU. From one sample, this is Info.",
        "Run Metrics on the node to see which pods use it. Raise their CPU requests to match, or add nodes.";
}

pub(super) fn report(view: View<'_>, reading: &Reading, report: &mut Report<'_>) {
    let target = narrow_target(view).and_then(|target| target.downcast::<Node>());
    let Ok(nodes) = target.map_or_else(|| view.selected::<Node>(), |node| Ok(vec![node])) else { return };
    let by_name: HashMap<_, _> = reading.series.iter().map(|series| (series.key.name.as_str(), series)).collect();
    let measured = Vec::from_iter(nodes.iter().filter_map(|node| Some((*node, *by_name.get(&*node.meta.name)?))));
    if measured.len() < nodes.len() {
        view.not_checked(
            words!("usage of {}", count(nodes.len() - measured.len(), "node")).render(view.redactor()),
            "NoData",
        );
    }
    let (history, mut shares) = (reading.is_history(), Vec::new());
    for resource in Resource::BOTH {
        let mut loads = Vec::from_iter(measured.iter().filter_map(|(node, series)| {
            let (used, when) = pressure(resource, resource.of(series)?, history);
            Some((*node, used, resource.within(&node.status.allocatable)?, when))
        }));
        loads.sort_by(|left, right| (right.1 / right.2).total_cmp(&(left.1 / left.2)));
        let Some(&(fullest, used, room, when)) = loads.first() else { continue };
        let (all_used, all_room) = loads.iter().fold((0.0, 0.0), |sum, load| (sum.0 + load.1, sum.1 + load.2));
        let share =
            words!("{} {:.0}% of {}{}", resource.name(), 100.0 * all_used / all_room, resource.show(all_room), when);
        let percent = 100.0 * used / room;
        shares.push(if loads.len() > 1 {
            words!("{} (fullest {} {:.0}%)", share, fullest.meta.name, percent)
        } else {
            share
        });

        let full = loads.iter().take_while(|load| load.1 >= NEARLY_FULL * load.2).count();
        if full > 0 {
            let others = loads[1..full].iter().map(|load| &load.0.meta.name);
            let others =
                if full > 1 { words!(" Also above 90%: {}.", Words::list(others, 3)) } else { Words::default() };
            let (node, used, room) = (Ref::from(fullest), resource.show(used), resource.show(room));
            let summary = words!(
                "{} uses {} of {}{}, {:.0}% of its {}.{}",
                node,
                used,
                resource.name(),
                when,
                percent,
                room,
                others
            );
            let severity = if resource == Resource::Cpu && !history { Severity::Info } else { Severity::Warning };
            let finding = Finding::new(resource.pick(NODE_CPU_HIGH, NODE_MEMORY_HIGH), node, summary);
            report.add(finding.severity(severity).weight(full * resource.pick(10, 100)));
        }
    }
    if !shares.is_empty() {
        report.line(words!("{}: {}.", count(measured.len(), "node"), Words::join(shares, "; ")));
    }
    report.evidence.rows("nodes", measured, |(node, series)| {
        let [cpu, memory] =
            Resource::BOTH.map(|it| it.within(&node.status.allocatable).map(|amount| it.number(amount)));
        json!({
            "node": node.meta.name, "cpuMillis": Resource::Cpu.numbers(series.cpu), "cpuAllocatableMillis": cpu,
            "memoryBytes": Resource::Memory.numbers(series.memory), "memoryAllocatableBytes": memory,
        })
    });
}
