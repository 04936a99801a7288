//! Whether a Service's port leads to one on which its pods listen.

use super::{
    calls,
    prelude::*,
    probes,
    services::{declared, target_number},
};
use crate::clues::address;

pub fn mismatch(service: &Service, port: &ServicePort, pods: &[&Pod]) -> Option<Fault> {
    let leads_somewhere =
        |pod: &&Pod| target_number(port, &pod.spec).is_some_and(|number| is_declared(&pod.spec, number));
    if let Some(pod) = pods.iter().copied().find(leads_somewhere) {
        return other_protocol(service, port, pod).or_else(|| listens_elsewhere(service, port, pod));
    }
    let pod = pods.iter().find(|pod| pod.is_ready()).or(pods.first())?;
    let offered = || {
        list(declared(&pod.spec).map(|it| {
            if it.name.is_empty() {
                words!("{}", it.container_port)
            } else {
                words!("{} ({})", it.container_port, it.name)
            }
        }))
    };
    let Some(number) = target_number(port, &pod.spec) else {
        let has = if declared(&pod.spec).next().is_some() {
            words!("they declare {}", offered())
        } else {
            "they declare none".into()
        };
        let summary = words!(
            "its port {} leads to the targetPort {}, but its pods have no port of that name; {}.",
            port.port,
            port.target_port,
            has
        );
        return Some(Fault::on(PORT_MISMATCH, service, summary));
    };
    // A port works without being declared, so this takes proof that the server listens elsewhere.
    if is_in_use(&pod.spec, number) {
        return None;
    }
    let answers = |number| if pod.is_ready() { is_in_use(&pod.spec, number) } else { is_configured(&pod.spec, number) };
    let is_side_door =
        |it: &ContainerPort| has_any(&it.name, &["metrics", "health", "admin", "probe", "management", "prom", "debug"]);
    let proven = declared(&pod.spec)
        .any(|it| !is_served(service, &pod.spec, it.container_port) && !is_side_door(it) && answers(it.container_port));
    if !proven && let Some(fault) = listens_elsewhere(service, port, pod) {
        return Some(fault);
    }
    declared(&pod.spec).next()?;
    let summary = words!(
        "its port {} leads to the targetPort {}, but its pods {} {}.",
        port.port,
        number,
        if proven { "listen on" } else { "declare only" },
        offered()
    );
    let doubt = if proven { "" } else { "That works only if they listen there without saying so." };
    let severity = if proven { Severity::Warning } else { Severity::Info };
    Some(Fault::on(PORT_MISMATCH, service, summary).and(doubt).at_most(severity, true))
}

fn is_declared(spec: &PodSpec, number: i32) -> bool {
    declared(spec).any(|it| it.container_port == number)
}

fn is_served(service: &Service, spec: &PodSpec, number: i32) -> bool {
    service.spec.ports.iter().any(|port| target_number(port, spec) == Some(number))
}

fn dials(container: &Container) -> impl Iterator<Item = &Dial> {
    let all = [&container.readiness_probe, &container.liveness_probe, &container.startup_probe];
    all.into_iter().filter_map(|probe| probes::dial(probe.as_deref()?))
}

/// Whether a command, a variable or a well-known image speaks of this port.
fn is_configured(spec: &PodSpec, number: i32) -> bool {
    let digits = number.to_string();
    let mentions = |text: &str| text.split(|letter: char| !letter.is_ascii_digit()).any(|part| part == digits);
    spec.all_containers().any(|it| stock_port(it) == Some(number) || calls::settings(it).any(mentions))
}

fn is_in_use(spec: &PodSpec, number: i32) -> bool {
    let is_named = |dial: &Dial| declared(spec).any(|it| it.name == dial.port && it.container_port == number);
    spec.all_containers().flat_map(dials).any(|dial| dial.port.parse() == Ok(number) || is_named(dial))
        || is_configured(spec, number)
}

/// A pod's only container listens on a port that it does not declare, and shows no sign of the Service's.
fn listens_elsewhere(service: &Service, port: &ServicePort, pod: &Pod) -> Option<Fault> {
    let spec = &*pod.spec;
    let [container] = &*spec.containers else { return None };
    let has_sidecar = spec.init_containers.iter().any(|it| it.restart_policy == "Always");
    let number = target_number(port, spec).filter(|number| !has_sidecar && !is_in_use(spec, *number))?;
    let commanded = address::listening(&calls::command_line(container.command.iter().chain(&container.args)));
    let commanded = commanded.or_else(|| container.env.iter().find(|it| it.name == "PORT")?.value.parse().ok());
    // Health checks often have a port of their own, so only a probe of the front door counts.
    let probed = dials(container)
        .filter(|_| pod.is_ready() && !is_declared(spec, number))
        .find_map(|dial| dial.port.parse::<i32>().ok().filter(|probed| *probed == port.port || dial.path == "/"));
    let witnesses = [
        (commanded, "is told to listen on"),
        (probed, "passes a probe on"),
        (stock_port(container), "by default listens on"),
    ];
    let (heard, how) = witnesses.into_iter().find_map(|(heard, how)| Some((heard?, how)))?;
    if is_served(service, spec, heard) || is_declared(spec, heard) {
        return None;
    }
    let summary = words!(
        "its port {} leads to the targetPort {}, but container {} of its pods {} port {}.",
        port.port,
        number,
        container.name,
        how,
        heard
    );
    // A declaration outweighs what an image's name suggests.
    let severity = if commanded.is_none() && is_declared(spec, number) { Severity::Info } else { Severity::Warning };
    Some(Fault::on(PORT_MISMATCH, service, summary).at_most(severity, true))
}

/// The port on which a well-known image listens when nothing configures it otherwise.
fn stock_port(container: &Container) -> Option<i32> {
    let holds_no_settings = |it: &VolumeMount| {
        *it.name == TOKEN_VOLUME || ["/html", "/htdocs", "/data"].iter().any(|end| it.mount_path.ends_with(end))
    };
    let is_untouched = container.command.is_empty()
        && container.args.is_empty()
        && container.volume_mounts.iter().all(holds_no_settings);
    let image = container.image.rsplit("library/").next()?.trim_start_matches("docker.io/").split([':', '@']).next()?;
    let known =
        [("nginx", 80), ("httpd", 80), ("redis", 6379), ("memcached", 11211), ("mongo", 27017), ("postgres", 5432)];
    known.into_iter().find(|(name, _)| is_untouched && *name == image).map(|(_, port)| port)
}

/// A port that is declared, but only for a protocol that the Service does not carry.
fn other_protocol(service: &Service, port: &ServicePort, pod: &Pod) -> Option<Fault> {
    let number = target_number(port, &pod.spec)?;
    let carried = |protocol: &str| {
        service
            .spec
            .ports
            .iter()
            .any(|it| it.protocol.or("TCP") == protocol && target_number(it, &pod.spec) == Some(number))
    };
    let mut protocols = declared(&pod.spec).filter(|it| it.container_port == number).map(|it| it.protocol.or("TCP"));
    let theirs = protocols.clone().next().filter(|_| !protocols.any(carried))?;
    let summary = words!(
        "its port {} has the protocol {}, but its pods declare port {} as {}.",
        port.port,
        ident(port.protocol.or("TCP")),
        number,
        ident(theirs)
    );
    // TCP is what a port gets when nobody thought about it.
    Some(
        Fault::on(PORT_MISMATCH, service, summary)
            .at_most(if theirs == "TCP" { Severity::Info } else { Severity::Warning }, true),
    )
}
