//! Nodes, and the pods that go down with them.

use countersign_crds::action::{NodeDebug, Recipe};

use super::prelude::*;

/// Conditions that mean trouble when true. A vendor's may mean anything, so they are left alone.
const TROUBLE: [(&str, Recipe); 4] = [
    ("DiskPressure", Recipe::Disk),
    ("MemoryPressure", Recipe::Memory),
    ("PIDPressure", Recipe::Processes),
    ("NetworkUnavailable", Recipe::Network),
];

pub fn pressure(node: &Node) -> Option<(&Condition, Recipe)> {
    TROUBLE
        .into_iter()
        .find_map(|(name, recipe)| Some((node.status.conditions.of(name).filter(|it| it.is_true())?, recipe)))
}

pub fn fault(world: &World<'_>, node: &Node) -> Option<Fault> {
    let debug = |recipe| {
        Some(Action::NodeDebug(NodeDebug {
            node: node.meta.name.to_string(),
            recipe: Some(recipe),
            session: Default::default(),
        }))
    };
    if let Some(ready) = node.status.conditions.of("Ready").filter(|it| !it.is_true()) {
        let state = if ready.is_false() {
            "its kubelet says that it cannot run pods"
        } else {
            "its kubelet has stopped reporting"
        };
        let lasted =
            world.view.age(ready.last_transition_time).map_or(Words::default(), |time| words!(" for {}", time));
        let fault =
            Fault::on(NODE_NOT_READY, node, words!("it has been NotReady{}: {}.", lasted, state)).condition(ready);
        // A silent kubelet would not start a debug pod.
        return Some(
            fault
                .suggest(debug(Recipe::KubeletLogs).filter(|_| ready.is_false()))
                .unless_early(ready.is_false() && world.is_young(node)),
        );
    }
    if let Some((condition, recipe)) = pressure(node) {
        return Some(
            Fault::on(NODE_UNHEALTHY, node, words!("it reports {}.", condition.r#type))
                .condition(condition)
                .suggest(debug(recipe)),
        );
    }
    node.spec.unschedulable.then(|| {
        Fault::on(NODE_CORDONED, node, "it is cordoned, so it takes no new pods.").at_most(Severity::Info, true)
    })
}

/// The fault of the node under a pod, whose own status can then not be trusted.
pub fn under<'a>(world: &World<'a>, patient: &Patient<'a>) -> Option<Fault> {
    let node = &patient.pod.node;
    if world.is_down(node) {
        return Some(fault(world, world.get("", node)?)?.felt_by(patient.owner.clone()));
    }
    let is_unheard =
        !node.is_empty() && patient.pod.status.conditions.is_empty() && patient.pod.status.phase == "Pending";
    if is_unheard && world.exists(Kind::Node, "", node) == Some(false) {
        let fault = super::references::missing(
            world,
            NODE_SELECTOR_UNMATCHED,
            patient.owner.clone(),
            "its nodeName pins it to",
            Kind::Node,
            "",
            node,
        );
        return Some(fault.because(patient.owner.clone()).fix("Correct or remove nodeName."));
    }
    let event =
        patient.events.first().copied().filter(|event| event.reason == "NodeNotReady" && !patient.pod.is_ready())?;
    let summary = "it is NotReady, by the events of its pods.";
    (!world.sees(Kind::Node, "")).then(|| {
        Fault::new(NODE_NOT_READY, Ref::new("Node", "", node), summary)
            .event(Some(event))
            .felt_by(patient.owner.clone())
    })
}
