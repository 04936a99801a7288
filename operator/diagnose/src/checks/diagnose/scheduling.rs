//! Pods that no node takes.

use std::rc::Rc;

use countersign_crds::action::OnNode;

use super::{nodes, placement, prelude::*, storage};
use crate::clues::scheduler::{Obstacle, obstacles};

pub fn unplaced<'a>(world: &World<'a>, patient: &Patient<'a>) -> Option<Fault> {
    let spec = &*patient.pod.spec;
    if !spec.scheduling_gates.is_empty() {
        let summary =
            words!("it is held by the scheduling gate {}.", names(spec.scheduling_gates.iter().map(|gate| &gate.name)));
        return Some(patient.fault(SCHEDULING_GATED, summary).unless_early(patient.is_young()));
    }
    let condition = patient.pod.status.conditions.of("PodScheduled").map(|it| &*it.message).filter(|it| !it.is_empty());
    let Some(message) = condition.or_else(|| patient.event(&["FailedScheduling"]).map(|event| &*event.message)) else {
        // The scheduler is silent for ten minutes while it waits for a volume on the node that it chose.
        if let Some(fault) = storage::of_pod(world, patient, false) {
            return Some(fault);
        }
        let summary = words!(
            "no scheduler has taken it up in {}; its schedulerName is {}.",
            patient.age,
            ident(spec.scheduler_name.or("default-scheduler"))
        );
        let fix = if spec.scheduler_name == "default-scheduler" {
            "Check that the scheduler runs, and that the pod's resourceClaims exist."
        } else {
            ""
        };
        return (!patient.is_young()).then(|| patient.fault(SCHEDULER_ABSENT, summary).fix(fix));
    };
    let found = obstacles(message);
    let fault = match found.first().copied().unwrap_or(Obstacle::Other) {
        Obstacle::Claim => match storage::of_pod(world, patient, true) {
            Some(fault) => Some(fault),
            // Its claims have been bound since, and the scheduler is about to notice.
            None if patient.is_young() => return None,
            None => None,
        },
        Obstacle::VolumePlace => Some(storage::out_of_reach(world, patient)),
        Obstacle::Insufficient(_) => Some(insufficient(world, patient, &found)),
        Obstacle::AntiAffinity => Some(affinity(patient, &spec.affinity.pod_anti_affinity, true)),
        Obstacle::Affinity => Some(affinity(patient, &spec.affinity.pod_affinity, false)),
        Obstacle::Spread => Some(spread(patient, message)),
        Obstacle::HostPort => {
            let ports = spec.all_containers().flat_map(|it| &it.ports).filter(|port| port.host_port > 0);
            let ports = list(ports.map(|port| words!("{}", port.host_port)));
            Some(patient.fault(
                HOST_PORT_TAKEN,
                words!("it cannot be scheduled: its hostPort {} is taken on every node that could run it.", ports),
            ))
        }
        Obstacle::Other => None,
        obstacle => Some(ruled_out(world, patient, obstacle)),
    };
    let fault = fault
        .unwrap_or_else(|| patient.fault(UNSCHEDULABLE, "it cannot be scheduled; the scheduler's reason is quoted."));
    let room_is_coming = !patient.pod.status.nominated_node_name.is_empty()
        || patient.event(&["TriggeredScaleUp", "Nominated"]).is_some();
    let reason =
        message.split(" preemption:").next().unwrap_or(message).trim_end_matches("no new claims to deallocate,");
    Some(fault.quote("scheduler", reason).unless_early(room_is_coming && patient.is_young()))
}

/// The nodes that the pod's selector and affinity allow. `None` if nodes cannot be seen.
pub fn selected<'a>(world: &World<'a>, spec: &'a PodSpec) -> Option<Rc<[&'a Node]>> {
    world.selected_nodes.get((&spec.node_selector, spec.affinity.id()), || {
        Some(world.view.everywhere::<Node>().ok()?.into_iter().filter(|node| placement::selects(spec, node)).collect())
    })
}

/// What a pod asks of a node's labels, and what the nodes have instead.
pub fn unmatched(world: &World<'_>, spec: &PodSpec) -> Words {
    let affinity = spec.affinity.node_affinity.required.as_ref();
    let asks = [
        (!spec.node_selector.is_empty()).then(|| words!("nodeSelector {}", labels(&spec.node_selector))),
        affinity.map(|required| words!("node affinity {}", terms(required))),
    ];
    let nodes = world.browse(Kind::Node, "");
    let expressions =
        affinity.into_iter().flat_map(|it| &it.node_selector_terms).flat_map(|term| &term.match_expressions);
    let offer = spec.node_selector.keys().chain(expressions.map(|it| &it.key)).find_map(|key| {
        let values: std::collections::BTreeSet<_> =
            nodes.iter().filter_map(|node| node.meta().labels.get(key)).collect();
        let offered = !values.is_empty() && spec.node_selector.get(key).is_none_or(|wanted| !values.contains(wanted));
        offered.then(|| words!(" Nodes have {}.", list(values.into_iter().map(|value| label(key, value)))))
    });
    words!("no node matches its {}.{}", list(asks.into_iter().flatten()), offer.unwrap_or_default())
}

pub fn terms(selector: &NodeSelector) -> Words {
    let term = |term: &NodeTerm| list(term.match_expressions.iter().chain(&term.match_fields).map(requirement));
    Words::join(selector.node_selector_terms.iter().take(3).map(term), " or ")
}

/// The scheduler counts a node under its first failing filter, so its message cannot tell which nodes were meant.
fn ruled_out<'a>(world: &World<'a>, patient: &Patient<'a>, obstacle: Obstacle<'_>) -> Fault {
    let spec = &*patient.pod.spec;
    let no_match =
        || patient.fault(NODE_SELECTOR_UNMATCHED, words!("it cannot be scheduled: {}", unmatched(world, spec)));
    let unnamed = || match obstacle {
        Obstacle::Selector => no_match(),
        Obstacle::Taint => {
            patient.fault(TAINT_NOT_TOLERATED, "it cannot be scheduled: it does not tolerate the nodes' taints.")
        }
        _ => patient.fault(NODE_CORDONED, "it cannot be scheduled: the nodes are cordoned."),
    };
    let Some(nodes) = selected(world, spec) else { return unnamed() };
    let deliberate =
        |node: &'a Node| placement::untolerated(spec, node).find(|taint| !taint.key.starts_with("node.kubernetes.io/"));
    let looked_at = if world.affords(nodes.len()) { nodes.len() } else { 16 };
    let meant = nodes.iter().take(looked_at).copied().find(|node| deliberate(node).is_none());
    let Some(node) = meant.or(nodes.first().copied()) else { return no_match() };
    if let Some(taint) = deliberate(node) {
        let taint = ident(&format!(
            "{}{}{}:{}",
            &*taint.key,
            if taint.value.is_empty() { "" } else { "=" },
            &*taint.value,
            &*taint.effect
        ));
        let summary = words!(
            "it cannot be scheduled: every node that it selects is tainted, and it has no toleration for {} on node {}.",
            taint,
            node.meta.name
        );
        return patient.fault(TAINT_NOT_TOLERATED, summary);
    }
    if node.spec.unschedulable {
        return patient
            .fault(
                NODE_CORDONED,
                words!("it cannot be scheduled: node {}, which could run it, is cordoned.", node.meta.name),
            )
            .because(Ref::from(node))
            .suggest(Some(Action::Uncordon(OnNode { node: node.meta.name.to_string() })));
    }
    nodes::fault(world, node).map_or_else(unnamed, |fault| fault.felt_by(patient.owner.clone()))
}

fn insufficient<'a>(world: &World<'a>, patient: &Patient<'a>, found: &[Obstacle<'_>]) -> Fault {
    let spec = &*patient.pod.spec;
    let nodes = selected(world, spec).filter(|nodes| world.affords(nodes.len())).unwrap_or_default();
    let open: Vec<_> = nodes.iter().filter(|node| placement::untolerated(spec, node).next().is_none()).collect();
    let mut crowded = true;
    let shortages = found.iter().filter_map(|obstacle| {
        let Obstacle::Insufficient(resource) = *obstacle else { return None };
        let asked = placement::requested(spec, resource);
        let most = open.iter().map(|node| node.status.allocatable.get(resource).copied().unwrap_or_default()).max();
        crowded &= most.is_none_or(|most| most >= asked);
        let against = match most {
            _ if resource == "pods" => return Some("the nodes run as many pods as they may".into()),
            Some(most) if most.is_zero() => "which no node open to it offers".into(),
            Some(most) if most < asked => words!("but the largest node open to it has {}", most),
            Some(most) => words!("but other pods have reserved too much of the {} that the largest node has", most),
            None => "more than any node has free".into(),
        };
        Some(words!("it requests {} of {}, {}", asked, ident(resource), against))
    });
    let summary = words!("it cannot be scheduled: {}.", Words::join(shortages, "; "));
    match crowded.then(|| preemption(world, patient)).flatten() {
        Some(event) => patient
            .fault(
                PREEMPTED,
                words!(
                    "a pod of higher priority preempted its pod (priority {}), and now {}",
                    spec.priority.unwrap_or(0),
                    summary
                ),
            )
            .event(Some(event)),
        None => patient.fault(INSUFFICIENT_RESOURCES, summary),
    }
}

/// The event about the pod that this one replaces, which is gone.
fn preemption<'a>(world: &World<'a>, patient: &Patient<'a>) -> Option<&'a Event> {
    let owner = &patient.pod.meta.controller()?.name;
    let sibling = |event: &Event| event.involved_object.name.rsplit_once('-').is_some_and(|(stem, _)| owner == stem);
    let events = world.browse(Kind::Event, patient.namespace()).into_iter().filter_map(|it| it.downcast::<Event>());
    events.filter(|event| event.reason == "Preempted" && sibling(event)).max_by_key(|event| event.last_seen())
}

fn affinity(patient: &Patient<'_>, rules: &PodAffinity, apart: bool) -> Fault {
    let term = |term: &PodTerm| {
        words!("{} per {}", term.label_selector.as_ref().map(selector).unwrap_or_default(), term.topology_key)
    };
    let terms = list(rules.required.iter().map(term));
    let why = match (apart, terms.is_empty()) {
        (true, true) => {
            "the required anti-affinity of pods that are already running keeps it off every node that could run it"
                .into()
        }
        (true, false) => words!(
            "its required pod anti-affinity forbids joining a pod with {}, and every node that could run it has one",
            terms
        ),
        (false, _) => {
            words!("its required pod affinity needs a pod with {}, and no node that could run it has one", terms)
        }
    };
    patient.fault(POD_AFFINITY_UNMET, words!("it cannot be scheduled: {}.", why))
}

fn spread(patient: &Patient<'_>, message: &str) -> Fault {
    let strict =
        patient.pod.spec.topology_spread_constraints.iter().filter(|it| it.when_unsatisfiable != "ScheduleAnyway");
    let rules = list(strict.map(|it| {
        let domains = it.min_domains.map_or(Words::default(), |domains| words!(", minDomains {}", domains));
        words!("{} (maxSkew {}{})", it.topology_key, it.max_skew, domains)
    }));
    let why = if message.contains("missing required label") {
        "the nodes lack that label"
    } else {
        "every node would exceed the skew"
    };
    patient.fault(
        TOPOLOGY_SPREAD_UNMET,
        words!("it cannot be scheduled: it has a topology spread constraint on {}, and {}.", rules, why),
    )
}
