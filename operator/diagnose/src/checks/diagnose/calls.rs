//! From a client to what it calls: Services, DNS and the Kubernetes API.

use std::collections::BTreeSet;

use super::{
    containers::{self, Part},
    pods, policies,
    prelude::*,
    references, rights,
    said::{self, Said},
    services,
};
use crate::clues::{
    address::{self, Address, Trouble},
    pattern,
};

const MOST_CALLS: usize = 8;
/// How many templates are searched for clients, and how many of those have their logs read.
const MOST_TEMPLATES: usize = 100;
const MOST_CLIENTS: usize = 5;

/// The texts that configure a container.
pub fn settings(container: &Container) -> impl Iterator<Item = &str> {
    container.command.iter().chain(&container.args).chain(container.env.iter().map(|it| &it.value)).map(Str::as_str)
}

/// A Service that a client calls, and on which port.
#[derive(Clone, Copy)]
struct Call<'a> {
    service: &'a Service,
    port: Option<u16>,
}

impl<'a> Call<'a> {
    fn to(world: &World<'a>, pod: &'a Pod, address: Address<'_>) -> Option<Self> {
        let view = if address.is_internal() { world.view } else { world.view.quietly() };
        let service = match address.service(&pod.meta.namespace) {
            // Most names of two labels are outside the cluster, and not worth a question to the API server.
            Some((namespace, _)) if !address.is_internal() && is_top_level_domain(namespace) => None,
            Some((namespace, name)) => {
                // `db-0.db` is a pod of the headless Service `db`.
                let headless = || world.get::<Service>(&pod.meta.namespace, namespace);
                headless()
                    .filter(|it| !address.is_internal() && it.spec.cluster_ip == "None")
                    .or_else(|| view.get::<Service>(namespace, name).ok().flatten())
            }
            None if address.host.parse::<std::net::Ipv4Addr>().is_err() => None,
            None => world
                .browse(Kind::Service, &pod.meta.namespace)
                .into_iter()
                .filter_map(|it| it.downcast::<Service>())
                .find(|it| it.spec.cluster_ip == address.host),
        };
        let is_own = |service: &&Service| {
            service.meta.namespace == pod.meta.namespace
                && !service.spec.selector.is_empty()
                && pod.meta.labels.includes(&service.spec.selector)
        };
        service.filter(|service| !is_own(service)).map(|service| Self { service, port: address.port })
    }

    fn service_port(&self) -> Option<&'a ServicePort> {
        self.service.spec.ports.iter().find(|it| self.port.is_none_or(|port| it.port == i32::from(port)))
    }

    /// Why this call cannot work. `failed` says that it was seen to fail.
    fn obstacle(&self, world: &World<'a>, patient: &Patient<'a>, failed: bool) -> Option<Fault> {
        let service = self.service;
        let is_proxied = service.spec.cluster_ip != "None" && service.spec.r#type != "ExternalName";
        if let Some(wanted) = self.port.filter(|_| is_proxied && self.service_port().is_none()) {
            let offered = list(service.spec.ports.iter().map(|it| words!("{}", it.port)));
            let summary =
                words!("it calls port {} of Service {}, which offers only {}.", wanted, service.meta.name, offered);
            return Some(patient.fault(PORT_MISMATCH, summary).at_most(Severity::Info, !failed));
        }
        let blocked = self.service_port().and_then(|port| policies::between_them(world, patient.pod, service, port));
        if let Some(fault) = blocked.or_else(|| services::outage(world, service)) {
            return Some(through(service, patient, fault));
        }
        if !failed {
            return None;
        }
        // What would be mere advice is the answer once calls are known to fail.
        let faults = world.service_faults(service);
        if let Some(doubt) = faults.iter().find(|fault| fault.code == PORT_MISMATCH) {
            return Some(through(service, patient, Fault { severity: PORT_MISMATCH.severity, ..doubt.clone() }));
        }
        let makers = services::is_unserved(world, service)
            .then(|| world.makers_by_label(&service.meta.namespace).with(&service.spec.selector))?;
        let asleep = makers.into_iter().find(|maker| maker.as_workload().is_some_and(|it| it.desired() == 0))?;
        let scale = Action::Scale(countersign_crds::action::Scale { target: Ref::from(asleep).target(), replicas: 1 });
        Some(through(
            service,
            patient,
            Fault::on(SCALED_TO_ZERO, asleep, "it is scaled to zero (0 replicas).").suggest(Some(scale)),
        ))
    }
}

fn is_top_level_domain(label: &str) -> bool {
    matches!(
        label,
        "com" | "org" | "net" | "io" | "local" | "internal" | "go" | "py" | "js" | "rs" | "java" | "rb" | "conf"
    )
}

fn through(service: &Service, patient: &Patient<'_>, fault: Fault) -> Fault {
    let is_direct = fault.subject == patient.owner || fault.subject == Ref::from(service);
    let link = if is_direct {
        Words::default()
    } else {
        words!("So Service {}, which the client calls, has no ready endpoints.", service.meta.name)
    };
    fault.and(link).felt_by(patient.owner.clone())
}

pub fn command_line<'a>(words: impl IntoIterator<Item = &'a Str>) -> String {
    words.into_iter().map(Str::as_str).collect::<Vec<_>>().join(" ")
}

/// The texts that may name hosts: a container's command, variables and probes.
fn configured(container: &Container) -> Vec<String> {
    let probes = [&container.readiness_probe, &container.liveness_probe, &container.startup_probe];
    let probes =
        probes.into_iter().filter_map(|probe| probe.as_ref()?.exec.as_ref()).map(|exec| command_line(&exec.command));
    let variables =
        container.env.iter().filter(|it| !it.value.is_empty() && !it.name.eq_ignore_ascii_case("no_proxy")).map(|it| {
            let names_a_host = has_any(&it.name, &["HOST", "ADDR", "SERVER", "SERVICE", "ENDPOINT"])
                && !has_any(&it.name, &["NAME", "ACCOUNT"]);
            if names_a_host && !it.value.contains([':', ' ']) {
                format!("host={}", &*it.value)
            } else {
                it.value.to_string()
            }
        });
    // What a script only prints, it does not call.
    let command = command_line(container.command.iter().chain(&container.args));
    let command = pattern!(r#"\b(echo|printf) +("[^"]*"|'[^']*'|[^;&|\n]*)"#).replace_all(&command, "").into_owned();
    [command].into_iter().chain(probes).chain(variables).collect()
}

fn configured_calls<'a>(world: &World<'a>, pod: &'a Pod, container: &Container) -> Vec<Call<'a>> {
    let texts = configured(container);
    let addresses: BTreeSet<_> = texts.iter().flat_map(|text| address::all(text)).take(MOST_CALLS).collect();
    addresses.into_iter().filter_map(|address| Call::to(world, pod, address)).collect()
}

/// Replaces a container's own fault by that of something it needs, where the evidence leads there.
pub fn behind<'a>(world: &World<'a>, patient: &Patient<'a>, part: Part<'a>, said: &Said, own: Fault) -> Fault {
    if !said.was_read() {
        return own;
    }
    // After a crash only the telling lines count: an error that it had survived did not end it.
    let running = part.status.state.running.is_some() && part.status.restart_count == 0;
    let lines: Vec<_> = said
        .telling()
        .chain(said.latest().take(if running || said.explanation().is_none() { 10 } else { 0 }))
        .collect();
    let complains = lines.iter().any(|line| address::trouble(line).is_some());
    let mut found = complaint(world, patient, said, &lines, true);
    let names_a_host =
        || lines.iter().any(|line| address::trouble(line).is_some() && address::all(line).next().is_some());
    if found.is_none()
        && ((complains && !names_a_host()) || (said.explanation().is_none() && own.code != EXITS_AT_ONCE))
    {
        // An error that names no host is about the one that was announced just before, or else a configured one.
        let announced = said.latest().take(if complains { 5 } else { 0 }).flat_map(address::all);
        let announced = announced.take(MOST_CALLS).filter_map(|address| Call::to(world, patient.pod, address));
        let mut obstacles = announced
            .chain(configured_calls(world, patient.pod, part.spec))
            .filter_map(|call| call.obstacle(world, patient, complains || part.is_init));
        found = obstacles.find(Fault::is_fault).map(|fault| said.attach(fault));
    }
    found
        .filter(Fault::is_fault)
        .map_or(own.clone(), |fault| Fault { severity: fault.severity.min(own.severity), ..fault })
}

/// The first of `lines` that the state of the cluster bears out.
fn complaint<'a>(
    world: &World<'a>,
    patient: &Patient<'a>,
    said: &Said,
    lines: &[&str],
    is_failing: bool,
) -> Option<Fault> {
    let mut seen = BTreeSet::new();
    lines.iter().filter(|line| seen.insert(**line)).find_map(|line| {
        let fault = rights::denied(world, patient, line).or_else(|| {
            let trouble = address::trouble(line)?;
            let named =
                address::all(line).take(MOST_CALLS).find_map(|address| match Call::to(world, patient.pod, address) {
                    Some(call) if trouble == Trouble::Lookup => {
                        dns(world, patient, true).or_else(|| call.obstacle(world, patient, true))
                    }
                    Some(call) => call.obstacle(world, patient, true),
                    None => unknown_host(world, patient, address, trouble, is_failing),
                });
            named.or_else(|| implied(world, patient, line, trouble))
        })?;
        Some(said.prove(fault, line))
    })
}

/// A complaint often leaves out the host or the port, which the pod's settings then supply.
fn implied<'a>(world: &World<'a>, patient: &Patient<'a>, line: &str, trouble: Trouble) -> Option<Fault> {
    let (pod, is_nameless) = (patient.pod, address::all(line).next().is_none());
    if trouble == Trouble::Lookup {
        return (is_nameless && names_a_service(pod, None)).then(|| dns(world, patient, true))?;
    }
    let is_meant = |call: &Call<'_>| {
        let names = [&call.service.meta.name, &call.service.spec.cluster_ip];
        let mut words = line.split(|letter: char| !letter.is_ascii_alphanumeric() && !"-.".contains(letter));
        words.any(|word| !word.is_empty() && names.iter().any(|name| *name == word))
            || (is_nameless && call.service_port().is_none())
    };
    let calls = pod.spec.all_containers().flat_map(|container| configured_calls(world, pod, container));
    calls.filter(is_meant).find_map(|call| call.obstacle(world, patient, true))
}

fn unknown_host<'a>(
    world: &World<'a>,
    patient: &Patient<'a>,
    address: Address<'_>,
    trouble: Trouble,
    is_failing: bool,
) -> Option<Fault> {
    if trouble != Trouble::Lookup {
        return None;
    }
    let Some((namespace, name)) = address.service(patient.namespace()).filter(|_| address.is_internal()) else {
        return policies::blocking_dns(world, patient.pod);
    };
    // Anybody can log a name; a running pod's word counts only if it is set up to call that host.
    let is_configured =
        || patient.pod.spec.all_containers().flat_map(configured).any(|text| text.contains(address.host));
    if !(is_failing || is_configured()) {
        return None;
    }
    if world.exists(Kind::Service, namespace, name) != Some(false) {
        return dns(world, patient, true);
    }
    let need = words!("it cannot resolve {}: it calls", ident(address.host));
    let fault =
        references::missing(world, SERVICE_MISSING, patient.owner.clone(), need, Kind::Service, namespace, name);
    let everywhere =
        world.browse(Kind::Service, "").into_iter().chain(world.browse(Kind::Service, patient.namespace()));
    let elsewhere = everywhere.map(Ref::from).find(|it| it.name == name);
    Some(fault.because(patient.owner.clone()).and(elsewhere.map_or(Words::default(), |it| words!("There is {}.", it))))
}

/// Why a pod cannot resolve a Service that exists. `failed` says that it was seen not to.
fn dns<'a>(world: &World<'a>, patient: &Patient<'a>, failed: bool) -> Option<Fault> {
    let spec = &patient.pod.spec;
    let why = match spec.dns_policy.or("ClusterFirst") {
        "Default" => "its dnsPolicy is Default, which uses the node's resolver".into(),
        "ClusterFirst" if spec.host_network => "with hostNetwork, its dnsPolicy ClusterFirst falls back to the node's resolver; it needs ClusterFirstWithHostNet".into(),
        "None" if failed => words!("its dnsPolicy is None, with the nameservers {} from dnsConfig", names(spec.dns_config.iter().flat_map(|it| &it.nameservers))),
        _ => {
            let resolver = || world.get::<Service>("kube-system", "kube-dns");
            let down = || Some(services::outage(world, resolver()?)?.felt_by(patient.owner.clone()));
            return policies::blocking_dns(world, patient.pod).or_else(|| failed.then(down).flatten());
        }
    };
    Some(patient.fault(DNS_BROKEN, words!("it cannot resolve the names of Services: {}.", why)))
}

/// What stands in the way of the calls that a running pod is set up to make.
pub fn planned<'a>(world: &World<'a>, patient: &Patient<'a>) -> Vec<Fault> {
    let calls: Vec<_> =
        patient.pod.spec.containers.iter().flat_map(|it| configured_calls(world, patient.pod, it)).collect();
    let mut faults: Vec<_> = calls.iter().filter_map(|call| call.obstacle(world, patient, false)).collect();
    if !calls.is_empty() && !faults.iter().any(Fault::is_fault) {
        faults.extend(dns(world, patient, false));
    }
    faults
}

/// What a ready pod's newest log lines complain of, where the cluster bears them out. Error words alone are no fault.
pub fn overheard<'a>(world: &World<'a>, patient: &Patient<'a>) -> Vec<Fault> {
    let running = containers::parts(patient.pod).filter(|part| part.status.state.running.is_some()).take(3);
    let listen = |part: Part<'a>| {
        let _ = world.view.log(&said::request(patient.pod, part.spec, false));
        let said = Said::so_far(world, patient, part);
        complaint(world, patient, &said, &said.latest().take(10).collect::<Vec<_>>(), false)
    };
    running.filter_map(listen).collect()
}

/// Whether a pod is set up to call a Service, or the one of this name.
fn names_a_service(pod: &Pod, wanted: Option<&str>) -> bool {
    let fits = |address: Address<'_>| {
        address.service("").is_some_and(|(_, name)| wanted.map_or(address.is_internal(), |wanted| wanted == name))
    };
    pod.spec.all_containers().flat_map(configured).any(|text| address::all(&text).any(fits))
}

/// What a few clients of any Service, or of the one of this name, say and the cluster bears out.
pub fn ask_clients<'a>(world: &World<'a>, namespace: &str, service: Option<&str>) -> Vec<Fault> {
    let mut seen = foldhash::HashSet::default();
    let selector = &world.view.question().selector;
    let templates = world.all::<Pod>(namespace).filter(|pod| {
        !pod.is_finished()
            && !pod.meta.is_deleting()
            && selector.matches(&pod.meta.labels)
            && seen.insert(pod.spec.id())
    });
    let mut faults = Vec::new();
    for pod in templates.take(MOST_TEMPLATES).filter(|pod| names_a_service(pod, service)).take(MOST_CLIENTS) {
        let own = pods::faults(world, [pod]);
        for request in own.iter().flat_map(|fault| &fault.wants) {
            let _ = world.view.quietly().log(request);
        }
        faults.extend(own);
        if pod.is_ready() {
            faults.extend(overheard(world, &Patient::new(world, pod)));
        }
    }
    faults.retain(Fault::is_fault);
    faults
}

/// The clients in `namespace` that a policy keeps from a Service which `concerns` accepts.
pub fn blocked_clients<'a>(world: &World<'a>, namespace: &'a str, concerns: impl Fn(&Service) -> bool) -> Vec<Fault> {
    if world.policies(namespace).is_empty() {
        return Vec::new();
    }
    let mut seen = foldhash::HashSet::default();
    let clients = world
        .all::<Pod>(namespace)
        .filter(|pod| !pod.is_finished() && seen.insert((pod.spec.id(), pod.meta.controller())));
    let blocked = |pod: &'a Pod| {
        let calls = pod.spec.containers.iter().flat_map(|it| configured_calls(world, pod, it));
        calls.filter(|call| concerns(call.service)).find_map(|call| {
            let fault = policies::between_them(world, pod, call.service, call.service_port()?)?;
            Some(fault.felt_by(Ref::from(call.service)).felt_by(world.top_owner(pod)))
        })
    };
    clients.filter_map(blocked).collect()
}
