//! The scheduler's rules about nodes, as far as explaining a refusal takes them.

use crate::{
    model::{Container, Node, NodeSelector, PodSpec, Taint},
    quantity::Quantity,
};

/// Whether the node selector and the required node affinity allow `node`.
pub fn selects(spec: &PodSpec, node: &Node) -> bool {
    node.meta.labels.includes(&spec.node_selector)
        && spec.affinity.node_affinity.required.as_ref().is_none_or(|it| admits(it, node))
}

fn admits(selector: &NodeSelector, node: &Node) -> bool {
    selector.node_selector_terms.iter().any(|term| {
        term.match_expressions.iter().all(|wanted| wanted.admits(node.meta.labels.value(&wanted.key)))
            && term.match_fields.iter().all(|wanted| wanted.admits(Some(&node.meta.name)))
    })
}

/// The taints that keep such a pod off `node`.
pub fn untolerated<'a>(spec: &PodSpec, node: &'a Node) -> impl Iterator<Item = &'a Taint> {
    node.spec.taints.iter().filter(|taint| taint.repels(&spec.tolerations))
}

/// How much of `resource` the scheduler reserves for such a pod.
pub fn requested(spec: &PodSpec, resource: &str) -> Quantity {
    let of = |container: &Container| {
        container
            .resources
            .requests
            .get(resource)
            .or(container.resources.limits.get(resource))
            .copied()
            .unwrap_or_default()
    };
    let (mut sidecars, mut starting) = (Quantity::ZERO, Quantity::ZERO);
    for container in &spec.init_containers {
        starting = starting.max(sidecars + of(container));
        if container.restart_policy == "Always" {
            sidecars += of(container);
        }
    }
    let running = spec.containers.iter().map(|container| of(container)).sum::<Quantity>() + sidecars;
    let whole = spec.resources.requests.get(resource).copied().unwrap_or(running.max(starting));
    whole + spec.overhead.get(resource).copied().unwrap_or_default()
}
