//! Services: their selectors, their ports and the pods behind them.

use super::{pods, policies, ports::mismatch, prelude::*, workloads};

fn is_selecting(service: &Service) -> bool {
    service.spec.r#type != "ExternalName" && !service.spec.selector.is_empty()
}

pub fn backends<'a>(world: &World<'a>, service: &'a Service) -> Vec<&'a Pod> {
    let mut pods = if is_selecting(service) {
        world.pods(&service.meta.namespace).with(&service.spec.selector)
    } else {
        Vec::new()
    };
    pods.retain(|pod| !pod.is_finished());
    pods
}

/// Whether it is known to have no ready pod.
pub fn is_unserved<'a>(world: &World<'a>, service: &'a Service) -> bool {
    is_selecting(service)
        && world.sees(Kind::Pod, &service.meta.namespace)
        && !backends(world, service).iter().any(|pod| pod.is_ready())
}

/// Why calls to it fail, if they do.
pub fn outage<'a>(world: &World<'a>, service: &'a Service) -> Option<Fault> {
    let faults = world.service_faults(service);
    let own = Ref::from(service);
    let down = !faults.is_empty() && is_unserved(world, service);
    faults.iter().find(|fault| fault.is_fault() && (down || fault.subject == own) && !fault.aside).cloned()
}

/// Ask [`World::service_faults`], which remembers.
pub fn faults<'a>(world: &World<'a>, service: &'a Service) -> Vec<Fault> {
    let namespace = &*service.meta.namespace;
    let mut faults = Vec::from_iter(balancer(world, service));
    if !is_selecting(service) || !world.sees(Kind::Pod, namespace) {
        return faults;
    }
    let pods = backends(world, service);
    let mut behind = pods::faults(world, pods.iter().copied());
    if let Some(pod) = pods.iter().find(|pod| pod.is_ready()).or(pods.first()) {
        faults.extend(service.spec.ports.iter().filter_map(|port| mismatch(service, port, &pods)));
        faults.extend(policies::closed(world, service, pod));
    } else {
        let makers = world.makers_by_label(namespace).with(&service.spec.selector);
        behind.extend(makers.iter().flat_map(|maker| workloads::with_pods(world, *maker)));
        let ran = || !world.pods(namespace).with(&service.spec.selector).is_empty();
        if makers.is_empty() && !ran() && world.sees(Kind::Deployment, namespace) {
            faults.push(selects_nothing(world, service));
        }
    }
    let is_down = !pods.iter().any(|pod| pod.is_ready());
    let behind = behind.into_iter().map(|fault| fault.felt_by(Ref::from(service)));
    let place = if is_down { 0 } else { faults.len() };
    faults.splice(place..place, behind);
    faults
}

fn selects_nothing<'a>(world: &World<'a>, service: &'a Service) -> Fault {
    let wanted = &service.spec.selector;
    let fault = Fault::on(
        SELECTOR_MATCHES_NOTHING,
        service,
        words!("its selector {} matches no pod, so it has no endpoints.", labels(wanted)),
    );
    let Some((owner, has)) = nearest(world, service) else { return fault };
    let differences = wanted.iter().filter(|(key, value)| has.get(key) != Some(value)).map(|(key, value)| {
        let instead = has.iter().find(|(other, _)| *other == key).or(has.iter().find(|(_, other)| *other == value));
        instead.map_or_else(
            || words!("no label {}", key),
            |(other, has)| words!("the label {} instead of {}", label(other, has), label(key, value)),
        )
    });
    let mut fault = fault.and(words!("The pods of {} come closest; they have {}.", owner, list(differences)));
    fault.hurts.insert(owner.clone(), 0);
    fault
}

/// The owner and labels of the pods that a selector was most likely meant for.
fn nearest<'a>(world: &World<'a>, service: &'a Service) -> Option<(Ref, &'a Labels)> {
    let pods = world.browse(Kind::Pod, &service.meta.namespace);
    let likeness = |has: &Labels| -> usize {
        let each = service.spec.selector.iter().map(|(key, value)| match has.get(key) {
            Some(other) if other == value => 4,
            Some(other) if near_miss(value, [other]).is_some() => 3,
            _ if has.iter().any(|(_, other)| other == value) => 3,
            Some(other) if near_miss(&service.meta.name, [other]).is_some() || *other == service.meta.name => 2,
            _ => 0,
        });
        each.sum()
    };
    let (score, pod) = pods.iter().map(|pod| (likeness(&pod.meta().labels), *pod)).max_by_key(|(score, _)| *score)?;
    let only_owner = || pods.iter().all(|other| other.meta().labels == pod.meta().labels);
    (score > 0 || only_owner()).then(|| (world.top_owner(pod), &pod.meta().labels))
}

/// The number of the pod's port to which `port` leads.
pub fn target_number(port: &ServicePort, spec: &PodSpec) -> Option<i32> {
    if port.target_port.is_empty() {
        return Some(port.port);
    }
    let named =
        || declared(spec).find(|it| it.name == port.target_port && it.protocol.or("TCP") == port.protocol.or("TCP"));
    port.target_port.parse().ok().or_else(|| named().map(|it| it.container_port))
}

pub fn declared(spec: &PodSpec) -> impl Iterator<Item = &ContainerPort> + Clone {
    spec.all_containers().flat_map(|container| &container.ports)
}

fn balancer(world: &World<'_>, service: &Service) -> Option<Fault> {
    if service.spec.r#type != "LoadBalancer"
        || !service.status.load_balancer.ingress.is_empty()
        || world.is_young(service)
    {
        return None;
    }
    let warning = world.recent_warning(service);
    let why = if warning.is_some() { "its provider fails" } else { "no load balancer controller has taken it up" };
    let mut fault =
        Fault::on(LOAD_BALANCER_PENDING, service, words!("it has no external address: {}.", why)).event(warning);
    fault.aside = true;
    Some(fault.at_most(Severity::Info, warning.is_none()))
}

/// Whether it selects `pod`, or misses it by one label that looks like a slip.
pub fn may_be_meant_for(service: &Service, pod: &Pod) -> bool {
    let (wanted, has) = (&service.spec.selector, &pod.meta.labels);
    let mut differing = wanted.iter().filter(|(key, value)| has.get(key) != Some(value));
    let is_slip = |key: &Str, value: &Str| {
        let is_numbered = |it: &Str| it.ends_with(|letter: char| letter.is_ascii_digit());
        wanted.len() > 1
            || has.iter().any(|(_, other)| other == value)
            || (!is_numbered(value) && near_miss(value, has.get(key)).is_some())
    };
    is_selecting(service)
        && differing.next().is_none_or(|(key, value)| differing.next().is_none() && is_slip(key, value))
}

/// The faults of a Service beside `pod`, without looking at the namespace's other pods where all is plainly well.
pub fn own_faults<'a>(world: &World<'a>, service: &'a Service, pod: &'a Pod) -> Vec<Fault> {
    if pod.meta.labels.includes(&service.spec.selector) {
        let ports = service.spec.ports.iter().filter_map(|port| mismatch(service, port, &[pod]));
        let doubts: Vec<_> = ports.chain(policies::closed(world, service, pod)).collect();
        if doubts.is_empty() {
            return Vec::from_iter(balancer(world, service));
        }
    } else if world.view.quietly().slices(service).is_ok_and(|slices| slices.iter().any(|it| !it.endpoints.is_empty()))
    {
        return Vec::new();
    }
    world.service_faults(service).to_vec()
}
