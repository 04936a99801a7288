//! Nodes that stay although they are not needed, and what holds them.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use foldhash::HashMap;

use super::{Fleet, schema::pool_of};
use crate::{
    Finding, Ref, View, Words,
    checks::cost::tier,
    codes, count, group_by,
    model::{Event, Kind, Node, Pod},
    usage::Resource,
    words,
};

codes! {
    DISRUPTION_BLOCKED = "DisruptionBlocked", Info,
        "A PodDisruptionBudget or a do-not-disrupt annotation keeps Karpenter from replacing or consolidating nodes.",
        "Remove the annotation if the work can be interrupted.";
    UNCONSOLIDATABLE = "NodesUnconsolidatable", Info,
        "Karpenter keeps finding that nodes cannot be consolidated, for another reason than that they are the cheapest.",
        "Loosen what the event names, such as affinity, spread rules or spot-to-spot consolidation. Pods will be moved.";
    IDLE_NODES = "IdleNodes", Info,
        "Nodes older than an hour have less than 20% of both their CPU and their memory requested, DaemonSets aside.",
        "Let the pool consolidate underused nodes, and allow smaller instance types. Their pods will be moved.";
}

/// Karpenter repeats these events every 15 minutes at most for as long as they hold.
const CURRENT: TimeDelta = TimeDelta::minutes(20);

/// What an event says holds a node.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Hold<'a> {
    Blocker(Ref),
    Unconsolidatable(&'a str),
}

pub(super) fn findings<'a>(view: View<'a>, fleet: &Fleet<'a>) -> Vec<Finding> {
    let mut holds = BTreeMap::<Hold<'_>, (Vec<&Node>, &str)>::new();
    for node in &fleet.nodes {
        let lasting =
            |event: &&Event| event.times() > 1 && view.age(event.last_seen()).is_some_and(|age| age < CURRENT);
        let events = view.events(*node).unwrap_or_default();
        if let Some((hold, event)) =
            events.into_iter().rev().filter(lasting).find_map(|it| Some((hold(view, node, it)?, it)))
        {
            holds.entry(hold).or_insert((Vec::new(), &event.message)).0.push(node);
        }
    }
    let held = holds.into_iter().map(|(hold, (nodes, message))| {
        let these =
            words!("{} ({})", count(nodes.len(), "node"), Words::list(nodes.iter().map(|node| &node.meta.name), 2));
        let finding = match hold {
            Hold::Blocker(budget) if budget.kind == "PodDisruptionBudget" => {
                let summary = words!("{} allows no eviction, which keeps {} in place.", budget, these);
                let fix =
                    words!("Let it allow one disruption, or add a replica. One pod at a time will then be moved.");
                Finding::new(DISRUPTION_BLOCKED, nodes[0], summary).cause(budget).fix(fix)
            }
            Hold::Blocker(marked) => {
                let summary = words!("{} is marked do-not-disrupt, which keeps {} in place.", marked, these);
                Finding::new(DISRUPTION_BLOCKED, nodes[0], summary).cause(marked)
            }
            Hold::Unconsolidatable(pool) => {
                let pool = fleet.pool_ref(pool);
                Finding::new(UNCONSOLIDATABLE, nodes[0], words!("{} of {} cannot be consolidated.", these, pool))
                    .cause(pool)
            }
        };
        finding.weight(10 * nodes.len()).quote("Karpenter's event", message)
    });
    held.chain(idle(view, fleet)).collect()
}

fn hold<'a>(view: View<'a>, node: &'a Node, event: &Event) -> Option<Hold<'a>> {
    let message = event.message.to_lowercase();
    if event.reason == "Unconsolidatable" {
        // The first two say that all is well; the others repeat the pool's settings.
        let expected = ["cheaper", "without creating", "consolidation disabled", "consolidation policy"];
        return pool_of(&node.meta)
            .filter(|_| !expected.iter().any(|it| message.contains(it)))
            .map(Hold::Unconsolidatable);
    }
    if !matches!(&*event.reason, "DisruptionBlocked" | "DeprovisioningBlocked") {
        return None;
    }
    let words = message.split(|mark: char| !mark.is_ascii_alphanumeric() && !"-./".contains(mark));
    let named = words.filter(|word| !word.contains("karpenter.sh/")).find_map(|word| word.split_once('/'));
    let marked = ["do-not-disrupt", "do-not-evict", "do-not-consolidate"].iter().any(|mark| message.contains(mark));
    Some(Hold::Blocker(match named {
        Some((namespace, name)) if marked => {
            let pod = view.quietly().object(Kind::Pod, namespace, name).ok().flatten();
            pod.map_or_else(|| Ref::new("Pod", namespace, name), |pod| view.quietly().top_owner(pod).into())
        }
        Some((namespace, name)) if message.contains("pdb") => Ref::new("PodDisruptionBudget", namespace, name),
        None if marked => node.into(),
        _ => return None,
    }))
}

fn idle(view: View<'_>, fleet: &Fleet<'_>) -> Vec<Finding> {
    let old = |node: &&Node| {
        !node.meta.is_deleting() && view.age(node.meta.creation_timestamp).is_some_and(|it| it > TimeDelta::hours(1))
    };
    let nodes = Vec::from_iter(fleet.nodes.iter().copied().filter(old));
    let Some(Ok(pods)) = (!nodes.is_empty()).then(|| view.everywhere::<Pod>()) else { return Vec::new() };
    let mut requested = HashMap::<&str, ([f64; 2], bool)>::default();
    for pod in
        pods.iter().filter(|pod| !pod.is_finished() && pod.meta.controller().is_none_or(|it| it.kind != "DaemonSet"))
    {
        let (sums, device) = requested.entry(&pod.node).or_default();
        *sums = [sums[0] + Resource::Cpu.requested_by(&pod.spec), sums[1] + Resource::Memory.requested_by(&pod.spec)];
        // A node that is there for its GPU is not idle for having CPU to spare.
        *device |= pod.spec.containers.iter().any(|it| it.resources.limits.keys().any(|key| key.contains('/')));
    }
    let room = |node: &Node| Resource::BOTH.map(|resource| resource.within(&node.status.allocatable).unwrap_or(0.0));
    let idle = nodes.into_iter().filter(|node| {
        let ((sums, device), room) = (requested.get(&*node.meta.name).copied().unwrap_or_default(), room(node));
        !device && sums[0] < 0.2 * room[0] && sums[1] < 0.2 * room[1]
    });
    let finding = |(pool, nodes): (&str, Vec<&Node>)| {
        let [cpu, memory] = [0, 1].map(|at| nodes.iter().map(|node| room(node)[at]).sum::<f64>());
        let (pool, names) = (fleet.pool_ref(pool), Words::list(nodes.iter().map(|node| &node.meta.name), 2));
        let (these, size) = (count(nodes.len(), "node"), [Resource::Cpu.show(cpu), Resource::Memory.show(memory)]);
        let summary =
            words!("{} has {} under 20% requested ({}), with {} and {} in all.", pool, these, names, size[0], size[1]);
        let weight = tier::COMPUTE + Resource::Cpu.price(cpu) + Resource::Memory.price(memory);
        Finding::new(IDLE_NODES, nodes[0], summary).cause(pool).weight(weight)
    };
    group_by(idle, |node| pool_of(&node.meta).unwrap_or_default()).into_iter().map(finding).collect()
}
