//! What NetworkPolicies leave open, and rules that can never match.

use foldhash::HashMap;
use serde_json::json;

use super::{super::labelled::Labelled, cilium};
use crate::{
    Finding, Ref, Report, View, Words,
    checks::{
        diagnose::{self, Way},
        estate::{App, add_advice, is_system, named, namespace_ref},
        owners::{in_question, narrow_target},
    },
    codes, count,
    model::{Kind, LabelSelector, Namespace, NetworkPolicy, Peer, Pod, PodSpec, PolicyPort, Service},
    words,
};

codes! {
    NO_DEFAULT_DENY = "NoDefaultDeny", Info,
        "No policy isolates all of a namespace's pods, so any pod in the cluster can reach those that none selects.",
        "Add a NetworkPolicy with an empty podSelector and policyTypes [Ingress], then allow what is needed.";
    UNCOVERED = "UncoveredPods", Warning,
        "A namespace isolates some workloads with NetworkPolicies but leaves others open to every pod.",
        "Give them a policy too, or add a default deny: an empty podSelector with policyTypes [Ingress].";
    IDLE_PEER = "PolicyPeerMatchesNothing", Warning,
        "A rule of a NetworkPolicy admits pods or namespaces by labels that nothing has.",
        "Correct the labels. A podSelector alone means the policy's own namespace; add a namespaceSelector for another.";
    IDLE_PORT = "PolicyPortNotExposed", Warning,
        "An ingress rule opens a port that its pods do not declare. It is Info where they may listen on it all the same.",
        "Name the container's port. Policies apply to the pod's port, not the Service's.";
}

pub fn scan<'a>(view: View<'a>, apps: &[App<'a>], report: &mut Report<'a>) {
    let mut open_namespaces = Vec::new();
    let cluster_wide = cilium::isolating(view, Kind::CiliumClusterwideNetworkPolicy, "");
    for neighbours in apps.chunk_by(|left, right| left.namespace() == right.namespace()) {
        let namespace = neighbours[0].namespace();
        if is_system(view, namespace) {
            continue;
        }
        let Ok(policies) = view.list_in::<NetworkPolicy>(namespace) else { continue };
        let local = cilium::isolating(view, Kind::CiliumNetworkPolicy, namespace);
        let doubt =
            if local.is_some() && cluster_wide.is_some() { "" } else { " Cilium's policies, if any, were not read." };
        let by_cilium =
            local.iter().chain(&cluster_wide).flatten().filter_map(|it| cilium::within(view, it, namespace));
        let by_cilium: Vec<_> = by_cilium.collect();
        let native = policies.iter().filter(|it| Way::In.rules(it).is_some()).map(|it| &it.spec.pod_selector);
        let isolated: Vec<_> = native.chain(&by_cilium).collect();
        let open = uncovered(neighbours, &isolated);
        let Some(first) = open.first() else { continue };
        let (place, apps) = (namespace_ref(namespace), named(open.iter().copied()));
        if isolated.is_empty() {
            let summary =
                words!("{} has no ingress policy, so every pod in the cluster can reach {}.{}", place, apps, doubt);
            open_namespaces.push(Finding::new(NO_DEFAULT_DENY, place, summary).weight(open.len()));
        } else {
            let summary = words!("{} has policies but no default deny, and none selects {}.{}", place, apps, doubt);
            report.add(Finding::new(UNCOVERED, first.owner, summary).cause(place).weight(open.len()));
        }
        let names: Vec<_> = open.iter().map(|app| &app.owner.meta().name).collect();
        report.evidence.table("uncovered", [json!({"namespace": namespace, "workloads": names})]);
    }
    add_advice(view, report, open_namespaces);

    let mut policies = in_question::<NetworkPolicy>(view).unwrap_or_default();
    if let Some(app) = apps.first().filter(|_| narrow_target(view).is_some()) {
        let selects =
            |policy: &&NetworkPolicy| app.shapes.iter().any(|shape| policy.spec.pod_selector.matches(shape.labels));
        policies.extend(view.list_in::<NetworkPolicy>(app.namespace()).unwrap_or_default().into_iter().filter(selects));
    }
    let mut world = World { view, namespaces: None, members: HashMap::default(), peers: HashMap::default() };
    for policy in &policies {
        report.findings.extend(world.idle_peers(policy));
        report.findings.extend(world.idle_port(policy));
    }
    report.evidence.rows("policies", policies, |it| json!({"policy": Ref::from(it), "spec": it.spec}));
}

/// The workloads with a pod that no selector picks. No policy applies on the node's network.
fn uncovered<'s, 'a>(apps: &'s [App<'a>], selectors: &[&LabelSelector]) -> Vec<&'s App<'a>> {
    if selectors.iter().any(|selector| selector.is_empty()) {
        return Vec::new();
    }
    let shapes = apps.iter().flat_map(|app| app.shapes.iter().map(move |shape| (app, shape)));
    let shapes: Vec<_> = shapes.filter(|(_, shape)| !shape.spec.host_network).collect();
    let index: Labelled<'_, _> = shapes.iter().enumerate().map(|(place, (_, shape))| (shape.labels, place)).collect();
    let mut covered = vec![false; shapes.len()];
    for (_, place) in selectors.iter().flat_map(|selector| index.matching(selector)) {
        covered[*place] = true;
    }
    let mut open: Vec<_> =
        shapes.iter().zip(covered).filter(|(_, covered)| !covered).map(|((app, _), _)| *app).collect();
    open.dedup_by(|next, last| std::ptr::eq(*next, *last));
    open
}

type Members<'a> = Labelled<'a, &'a PodSpec>;

/// What selectors are matched against, each read once.
struct World<'a> {
    view: View<'a>,
    namespaces: Option<Option<Vec<&'a Namespace>>>,
    members: HashMap<&'a str, Option<Members<'a>>>,
    /// Policies repeat their peers. The namespace is empty where the peer names its own.
    peers: HashMap<(&'a Peer, &'a str), Option<bool>>,
}

impl<'a> World<'a> {
    /// The pods of a namespace, and the templates of those that run only now and then.
    fn members(&mut self, namespace: &'a str) -> Option<&Members<'a>> {
        let view = self.view;
        let read = || {
            let mut members: Vec<_> =
                view.list_in::<Pod>(namespace).ok()?.iter().map(|pod| (&pod.meta.labels, &*pod.spec)).collect();
            members.dedup_by(|next, last| next.0 == last.0 && std::ptr::eq(next.1, last.1));
            for kind in [Kind::Deployment, Kind::StatefulSet, Kind::DaemonSet, Kind::CronJob] {
                let templates = view.objects_in(kind, namespace).ok()?.into_iter().filter_map(|it| it.template());
                members.extend(templates.map(|it| (&it.meta.labels, &*it.spec)));
            }
            Some(Members::from_iter(members))
        };
        self.members.entry(namespace).or_insert_with(read).as_ref()
    }

    /// `None` if that cannot be known.
    fn matches(&mut self, peer: &'a Peer, home: &'a str) -> Option<bool> {
        let key = (peer, if peer.namespace_selector.is_some() { "" } else { home });
        let found = self.peers.get(&key).copied().unwrap_or_else(|| self.search(peer, home));
        self.peers.insert(key, found);
        found
    }

    fn search(&mut self, peer: &Peer, home: &'a str) -> Option<bool> {
        let view = self.view;
        let namespaces: Vec<&'a str> = match &peer.namespace_selector {
            Some(wanted) => {
                let all = self.namespaces.get_or_insert_with(|| view.everywhere().ok()).as_ref()?;
                all.iter().filter(|it| wanted.matches(&it.meta.labels)).map(|it| &*it.meta.name).collect()
            }
            None => vec![home],
        };
        let Some(wanted) = peer.pod_selector.as_ref().filter(|it| !it.is_empty()) else {
            return Some(!namespaces.is_empty());
        };
        for namespace in namespaces {
            if self.members(namespace)?.matching(wanted).next().is_some() {
                return Some(true);
            }
        }
        Some(false)
    }

    fn idle_peers(&mut self, policy: &'a NetworkPolicy) -> Option<Finding> {
        let rules = [Way::In, Way::Out].into_iter().filter_map(|way| way.rules(policy)).flatten();
        let idle =
            rules.flat_map(|rule| &rule.peers).filter(|peer| self.matches(peer, &policy.meta.namespace) == Some(false));
        let idle: Vec<_> = idle.map(diagnose::describe_peer).collect();
        let summary = words!(
            "{} has {} that nothing matches: {}.",
            Ref::from(policy),
            count(idle.len(), "peer"),
            Words::list(&idle, 2)
        );
        (!idle.is_empty()).then(|| Finding::new(IDLE_PEER, policy, summary))
    }

    fn idle_port(&mut self, policy: &'a NetworkPolicy) -> Option<Finding> {
        let view = self.view;
        let opened = Way::In.rules(policy)?.iter().flat_map(|rule| &rule.ports).filter(|it| !it.port.is_empty());
        opened.clone().next()?;
        let selected: Vec<_> = self.members(&policy.meta.namespace)?.matching(&policy.spec.pod_selector).collect();
        let declared = selected.iter().flat_map(|(_, spec)| spec.all_containers()).flat_map(|it| &it.ports);
        let declared = std::collections::BTreeSet::from_iter(
            declared.map(|it| (it.container_port, &it.name, it.protocol.or("TCP"))),
        );
        let numbers =
            |port: &PolicyPort| port.port.parse::<i32>().ok().map(|first| first..=port.end_port.unwrap_or(first));
        let fits = |port: &PolicyPort, number: i32| numbers(port).is_some_and(|range| range.contains(&number));
        let undeclared = opened.filter(|port| {
            !declared.iter().any(|(number, name, protocol)| {
                *protocol == port.protocol.or("TCP") && (fits(port, *number) || port.port == *name)
            })
        });
        selected.first().and(undeclared.clone().next())?;
        let services = view.list_in::<Service>(&policy.meta.namespace).unwrap_or_default().into_iter();
        let fronting = services.filter(|it| {
            !it.spec.selector.is_empty() && selected.iter().any(|(labels, _)| labels.includes(&it.spec.selector))
        });
        let service_ports: Vec<_> = fronting.flat_map(|it| &it.spec.ports).collect();
        let served = |port: &PolicyPort| {
            let mut targets = service_ports
                .iter()
                .filter_map(|it| if it.target_port.is_empty() { Some(it.port) } else { it.target_port.parse().ok() });
            targets.any(|target| fits(port, target))
        };
        let of_a_service = |port: &PolicyPort| service_ports.iter().any(|it| port.port.parse() == Ok(it.port));
        // An undeclared port still works, unless it is named.
        let surely = |port: &PolicyPort| numbers(port).is_none() || of_a_service(port);
        let idle = undeclared.filter(|port| !served(port) && (surely(port) || !declared.is_empty()));
        let port = idle.max_by_key(|port| surely(port))?;
        let offered = match declared.is_empty() {
            true => words!("no port"),
            false => words!(
                "only {}",
                Words::list(
                    declared.iter().map(|(number, _, _)| *number).collect::<std::collections::BTreeSet<_>>(),
                    4
                )
            ),
        };
        let whose = if of_a_service(port) { ", which is the Service's," } else { "," };
        let summary =
            words!("{} opens port {}{} but its pods declare {}.", Ref::from(policy), port.port, whose, offered);
        let finding = Finding::new(IDLE_PORT, policy, summary);
        Some(if surely(port) { finding } else { finding.severity(countersign_crds::Severity::Info) })
    }
}
