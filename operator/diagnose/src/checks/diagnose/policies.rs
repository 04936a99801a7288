//! NetworkPolicies that stand between a client and what it needs.

use std::net::Ipv4Addr;

use super::{prelude::*, services};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Way {
    In,
    Out,
}

impl Way {
    pub fn rules(self, policy: &NetworkPolicy) -> Option<&[NetworkRule]> {
        let (spec, unstated) = (&policy.spec, policy.spec.policy_types.is_empty());
        let states = |way: &str| spec.policy_types.iter().any(|it| it == way);
        match self {
            Self::In => (unstated || states("Ingress")).then_some(&spec.ingress),
            Self::Out => (states("Egress") || (unstated && !spec.egress.is_empty())).then_some(&spec.egress),
        }
    }
}

/// The policies that isolate `pod`, unless one of their rules satisfies `allows`. The likeliest to need a change is first.
fn denying<'a>(
    world: &World<'a>,
    pod: &'a Pod,
    way: Way,
    allows: impl Fn(&NetworkRule) -> bool,
) -> Option<&'a NetworkPolicy> {
    let policies = world.policies(&pod.meta.namespace);
    let isolating = policies
        .iter()
        .filter(|it| it.spec.pod_selector.matches(&pod.meta.labels))
        .filter_map(|it| Some((*it, way.rules(it)?)));
    let open = pod.spec.host_network || isolating.clone().any(|(_, rules)| rules.iter().any(&allows));
    isolating
        .min_by_key(|(policy, rules)| (rules.is_empty(), policy.spec.pod_selector.is_empty()))
        .filter(|_| !open)
        .map(|(policy, _)| policy)
}

fn opens(rule: &NetworkRule, number: i32, protocol: &str, server: Option<&Pod>) -> bool {
    let fits = |it: &PolicyPort| match it.port.parse::<i32>() {
        Ok(first) => (first..=it.end_port.unwrap_or(first)).contains(&number),
        Err(_) if it.port.is_empty() => true,
        Err(_) => server.is_none_or(|pod| {
            services::declared(&pod.spec).any(|port| port.name == it.port && port.container_port == number)
        }),
    };
    rule.ports.is_empty() || rule.ports.iter().any(|it| it.protocol.or("TCP") == protocol && fits(it))
}

/// What cannot be seen counts as admitted.
fn admits(world: &World<'_>, rule: &NetworkRule, home: &str, other: &Pod) -> bool {
    let namespace = &other.meta.namespace;
    let fits = |peer: &Peer| {
        if let Some(block) = &peer.ip_block {
            return within(&block.cidr, &other.status.pod_ip) != Some(false)
                && block.except.iter().all(|it| within(it, &other.status.pod_ip) != Some(true));
        }
        let labelled = |wanted: &LabelSelector| {
            world.get::<Namespace>("", namespace).is_none_or(|it| wanted.matches(&it.meta.labels))
        };
        peer.pod_selector.as_ref().is_none_or(|it| it.matches(&other.meta.labels))
            && peer.namespace_selector.as_ref().map_or(namespace == home, labelled)
    };
    rule.peers.is_empty() || rule.peers.iter().any(fits)
}

fn within(cidr: &str, address: &str) -> Option<bool> {
    let (base, bits) = cidr.split_once('/')?;
    let differing = base.parse::<Ipv4Addr>().ok()?.to_bits() ^ address.parse::<Ipv4Addr>().ok()?.to_bits();
    Some(differing.leading_zeros() >= bits.parse().ok()?)
}

pub fn describe_peer(peer: &Peer) -> Words {
    match (&peer.ip_block, &peer.pod_selector, &peer.namespace_selector) {
        (Some(block), ..) => ident(&block.cidr),
        (_, pods, None) => words!("pods with {}", selector(&pods.clone().unwrap_or_default())),
        (_, pods, Some(namespaces)) => words!(
            "pods with {} in namespaces with {}",
            selector(&pods.clone().unwrap_or_default()),
            selector(namespaces)
        ),
    }
}

fn allowed(policy: &NetworkPolicy, way: Way) -> Words {
    let rule = |rule: &NetworkRule| {
        let who =
            if rule.peers.is_empty() { "anyone".into() } else { Words::list(rule.peers.iter().map(describe_peer), 2) };
        if rule.ports.is_empty() {
            who
        } else {
            words!("{} on port {}", who, list(rule.ports.iter().map(|it| port(&it.port))))
        }
    };
    match way.rules(policy).unwrap_or_default() {
        [] => "denies all".into(),
        rules => words!("allows only {}", Words::join(rules.iter().take(2).map(rule), "; ")),
    }
}

/// The policy that keeps `client` from every pod of `service`.
pub fn between_them<'a>(world: &World<'a>, client: &'a Pod, service: &'a Service, port: &ServicePort) -> Option<Fault> {
    if world.policies(&client.meta.namespace).is_empty() && world.policies(&service.meta.namespace).is_empty() {
        return None;
    }
    let obstacle = |server: &'a Pod| {
        let number = services::target_number(port, &server.spec)?;
        let lets = |rule: &NetworkRule, home: &Pod, other: &Pod| {
            opens(rule, number, port.protocol.or("TCP"), Some(server))
                && admits(world, rule, &home.meta.namespace, other)
        };
        let inbound =
            denying(world, server, Way::In, |rule| lets(rule, server, client)).map(|policy| (policy, Way::In, number));
        inbound.or_else(|| {
            denying(world, client, Way::Out, |rule| lets(rule, client, server)).map(|policy| (policy, Way::Out, number))
        })
    };
    let obstacles: Option<Vec<_>> = services::backends(world, service).into_iter().take(8).map(obstacle).collect();
    let &(policy, way, number) = obstacles?.first()?;
    let own =
        client.meta.labels.iter().filter(|(key, _)| !key.ends_with("-hash")).map(|(key, value)| label(key, value));
    let summary = words!(
        "it calls Service {} (pod port {}), but NetworkPolicy {} blocks that: for {} it {}. The caller's labels are {}.",
        service.meta.name,
        number,
        policy.meta.name,
        if way == Way::In { "ingress" } else { "egress" },
        allowed(policy, way),
        list(own)
    );
    Some(Fault::new(TRAFFIC_BLOCKED, world.top_owner(client), summary).because(Ref::from(policy)))
}

/// The policy that keeps `client` from any DNS server.
pub fn blocking_dns<'a>(world: &World<'a>, client: &'a Pod) -> Option<Fault> {
    let leaves = |peer: &Peer| {
        peer.ip_block.is_some() || peer.namespace_selector.is_some() || client.meta.namespace == "kube-system"
    };
    let lets =
        |rule: &NetworkRule| opens(rule, 53, "UDP", None) && (rule.peers.is_empty() || rule.peers.iter().any(leaves));
    let policy = denying(world, client, Way::Out, lets)?;
    let summary = words!(
        "it cannot resolve names: NetworkPolicy {} blocks egress to DNS on UDP port 53; it {}.",
        policy.meta.name,
        allowed(policy, Way::Out)
    );
    Some(
        Fault::new(DNS_BROKEN, world.top_owner(client), summary)
            .because(Ref::from(policy))
            .fix("Allow egress to the cluster's DNS on port 53, UDP and TCP."),
    )
}

/// A Service none of whose ports any rule opens. With no rule at all, that is a default deny, and meant.
pub fn closed<'a>(world: &World<'a>, service: &'a Service, server: &'a Pod) -> Option<Fault> {
    let targets = service
        .spec
        .ports
        .iter()
        .filter_map(|port| Some((services::target_number(port, &server.spec)?, port.protocol.or("TCP"))));
    let (number, _) = targets.clone().next()?;
    let policy = denying(world, server, Way::In, |rule| {
        targets.clone().any(|(number, protocol)| opens(rule, number, protocol, Some(server)))
    })?;
    let summary = words!(
        "NetworkPolicy {} blocks all ingress to its pods' port {}: it {}.",
        policy.meta.name,
        number,
        allowed(policy, Way::In)
    );
    Some(
        Fault::on(TRAFFIC_BLOCKED, service, summary)
            .because(Ref::from(policy))
            .at_most(Severity::Info, policy.spec.ingress.is_empty()),
    )
}

pub fn selected<'a>(world: &World<'a>, policy: &'a NetworkPolicy) -> Vec<&'a Pod> {
    let mut pods = world.pods(&policy.meta.namespace).with(&policy.spec.pod_selector.match_labels);
    pods.retain(|pod| policy.spec.pod_selector.matches(&pod.meta.labels));
    pods
}

pub fn idle<'a>(world: &World<'a>, policy: &'a NetworkPolicy) -> Option<Fault> {
    let wanted = &policy.spec.pod_selector;
    let is_idle =
        !wanted.is_empty() && world.sees(Kind::Pod, &policy.meta.namespace) && selected(world, policy).is_empty();
    is_idle.then(|| {
        Fault::on(POLICY_SELECTS_NOTHING, policy, words!("its podSelector {} matches no pod.", selector(wanted)))
    })
}
