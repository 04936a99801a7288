//! Which rules apply to one target, and which to a whole namespace or cluster.

use std::collections::BTreeSet;

use super::{
    autoscalers, budgets, calls, deletion, extensions, gateways, nodes, pods, policies,
    prelude::*,
    references, routes, services, storage, workloads,
    world::{MAKERS, is_managed},
};

const TRAFFIC_KINDS: [Kind; 6] =
    [Kind::Service, Kind::Ingress, Kind::GatewayClass, Kind::Gateway, Kind::HttpRoute, Kind::GrpcRoute];
const NAMESPACED_KINDS: [Kind; 8] = [
    Kind::PersistentVolumeClaim,
    Kind::HorizontalPodAutoscaler,
    Kind::Certificate,
    Kind::ClusterServiceVersion,
    Kind::Subscription,
    Kind::InstallPlan,
    Kind::CatalogSource,
    Kind::OperatorGroup,
];
const CLUSTER_KINDS: [Kind; 9] = [
    Kind::Node,
    Kind::Namespace,
    Kind::PersistentVolume,
    Kind::StorageClass,
    Kind::ApiService,
    Kind::ValidatingWebhookConfiguration,
    Kind::MutatingWebhookConfiguration,
    Kind::ClusterCatalog,
    Kind::ClusterExtension,
];

/// What is wrong with one object that makes no pods, or with what it leads to.
fn of_object<'a>(world: &World<'a>, object: &'a dyn Object) -> Vec<Fault> {
    if object.meta().is_deleting() {
        return Vec::from_iter(deletion::stuck(world, object));
    }
    let many = match object.kind() {
        Kind::Service => object.downcast().map(|it| world.service_faults(it).to_vec()),
        Kind::Ingress => object.downcast().map(|it| routes::ingress(world, it)),
        Kind::HttpRoute | Kind::GrpcRoute => object.downcast().map(|it| gateways::route(world, it)),
        Kind::ValidatingWebhookConfiguration | Kind::MutatingWebhookConfiguration => {
            Some(extensions::webhooks(world, object))
        }
        _ => None,
    };
    many.unwrap_or_else(|| {
        Vec::from_iter(match object.kind() {
            Kind::Node => object.downcast().and_then(|it| nodes::fault(world, it)),
            Kind::PersistentVolumeClaim => object.downcast().and_then(|it| storage::claim(world, it, false)),
            Kind::PersistentVolume => object.downcast().and_then(storage::volume),
            Kind::StorageClass => object.downcast().and_then(|it| storage::class(world, it)),
            Kind::HorizontalPodAutoscaler => object.downcast().and_then(|it| autoscalers::fault(world, it)),
            Kind::ApiService => object.downcast().and_then(|it| extensions::api_service(world, it)),
            Kind::Gateway => object.downcast().and_then(|it| gateways::gateway(world, it)),
            Kind::NetworkPolicy => object.downcast().and_then(|it| policies::idle(world, it)),
            Kind::ConfigMap => object.downcast().and_then(|it| references::config_map(world, it)),
            _ => object.downcast().and_then(|it| extensions::conditions(world, it)),
        })
    })
}

/// The objects of these kinds that the question covers.
fn in_scope<'a>(world: &World<'a>, kinds: impl IntoIterator<Item = Kind>) -> impl Iterator<Item = &'a dyn Object> {
    let question = world.view.question();
    let kinds = kinds.into_iter().filter(|kind| kind.is_namespaced() || question.namespace.is_empty());
    let selected = |it: &&dyn Object| {
        question.selector.matches(&it.meta().labels)
            || it.template().is_some_and(|it| question.selector.matches(&it.meta.labels))
    };
    kinds.flat_map(|kind| world.view.objects(kind).unwrap_or_default()).filter(selected)
}

/// Services, Ingresses, Gateways, routes and the policies between clients and Services.
pub fn traffic<'a>(world: &World<'a>, kinds: &[Kind]) -> Vec<Fault> {
    let mut faults: Vec<_> = in_scope(world, kinds.to_vec()).flat_map(|object| of_object(world, object)).collect();
    if !kinds.contains(&Kind::Service) && !kinds.contains(&Kind::NetworkPolicy) {
        return faults;
    }
    let policed = world.view.list::<NetworkPolicy>().unwrap_or_default().into_iter().map(|it| &*it.meta.namespace);
    for namespace in BTreeSet::from_iter(policed) {
        faults.extend(calls::blocked_clients(world, namespace, |service| {
            world.view.question().selector.matches(&service.meta.labels)
        }));
    }
    faults
}

/// Everything in the namespace or the cluster.
pub fn survey<'a>(world: &World<'a>) -> Vec<Fault> {
    let mut faults = pods::faults(world, world.view.selected::<Pod>().unwrap_or_default());
    let explained: BTreeSet<_> =
        faults.iter().filter(|it| it.is_fault()).flat_map(|it| it.hurts.keys().cloned()).collect();
    for maker in in_scope(world, MAKERS).filter(|it| !is_managed(*it)) {
        match maker.meta().is_deleting() {
            true => faults.extend(deletion::stuck(world, maker)),
            false => faults.extend(workloads::own(
                world,
                maker,
                !explained.is_empty() && explained.contains(&world.top_owner(maker)),
            )),
        }
    }
    faults.extend(traffic(world, &TRAFFIC_KINDS));
    let kinds = NAMESPACED_KINDS.into_iter().chain(CLUSTER_KINDS).chain(world.view.custom_kinds());
    faults.extend(in_scope(world, kinds).flat_map(|object| of_object(world, object)));
    faults.extend(in_scope(world, [Kind::ConfigMap]).filter_map(|object| deletion::stuck(world, object)));
    let selector = &world.view.question().selector;
    faults.extend(budgets::faults(world, &world.view.list().unwrap_or_default(), |_, pod| {
        selector.matches(&pod.meta.labels)
    }));
    faults
}

pub fn target<'a>(world: &World<'a>, target: &'a dyn Object) -> Vec<Fault> {
    let namespace = &*target.meta().namespace;
    if target.kind() == Kind::Pod || target.template().is_some() {
        return workload(world, target);
    }
    let mut faults = of_object(world, target);
    let mut beside = Vec::new();
    match target.kind() {
        Kind::Namespace => beside = survey(world),
        Kind::Node => {
            // A program that fails by itself says nothing about the node under it.
            for fault in pods::faults(world, world.view.pods_of(target).unwrap_or_default()) {
                let is_its_own = fault.cause != Ref::from(target);
                beside.push(fault.at_most(Severity::Info, is_its_own));
            }
        }
        Kind::Service => {
            faults.extend(calls::blocked_clients(world, namespace, |service| service.meta == *target.meta()))
        }
        Kind::NetworkPolicy => faults.extend(
            calls::blocked_clients(world, namespace, |_| true).into_iter().filter(|it| it.cause == Ref::from(target)),
        ),
        Kind::PodDisruptionBudget => {
            faults.extend(budgets::faults(world, world.all(namespace).as_slice(), |budget, _| {
                budget.meta == *target.meta()
            }))
        }
        Kind::HorizontalPodAutoscaler => {
            let scaled = target.downcast().and_then(|it| autoscalers::target(world, it));
            let behind = scaled.map(|it| workloads::with_pods(world, it)).unwrap_or_default();
            faults.splice(..0, behind.into_iter().map(|fault| fault.felt_by(Ref::from(target))));
        }
        // Such an object has no health of its own, but it may be what hurts others.
        Kind::ConfigMap
        | Kind::Secret
        | Kind::ServiceAccount
        | Kind::ResourceQuota
        | Kind::LimitRange
        | Kind::PersistentVolumeClaim
        | Kind::Role => {
            let blames = |it: &Fault| {
                [&it.cause, &it.subject].contains(&&Ref::from(target))
                    || (it.code == LIMIT_RANGE_VIOLATED && target.kind() == Kind::LimitRange)
            };
            if !faults.iter().any(Fault::is_fault)
                && target.downcast::<PersistentVolumeClaim>().is_none_or(|it| it.status.phase != "Bound")
            {
                faults.extend(survey(world).into_iter().filter(blames));
            }
        }
        _ => {}
    }
    faults.extend(beside.into_iter().map(|fault| Fault { aside: true, ..fault }));
    faults
}

/// What is worth a closer look, and a few logs, once nothing but `advice` has been found.
pub fn second_look<'a>(world: &World<'a>, advice: &[Fault]) -> Vec<Fault> {
    let namespace = &*world.view.question().namespace;
    let Some(target) = world.view.target().filter(|it| it.kind() != Kind::Namespace) else {
        return if namespace.is_empty() { Vec::new() } else { calls::ask_clients(world, namespace, None) };
    };
    let mut found = Vec::new();
    for fault in advice {
        if fault.code == SERVICE_MISSING && target.kind() == Kind::StatefulSet && fault.subject == Ref::from(target) {
            found.push(Fault { severity: Severity::Warning, ..fault.clone() });
        } else if fault.code == PORT_MISMATCH && fault.cause.kind == "Service" && fault.cause.namespace == namespace {
            let heard = calls::ask_clients(world, namespace, Some(&*fault.cause.name));
            found.extend(heard.into_iter().filter(|it| it.cause == fault.cause));
        }
    }
    found
}

fn workload<'a>(world: &World<'a>, target: &'a dyn Object) -> Vec<Fault> {
    let pods = world.view.pods_of(target).unwrap_or_default();
    let mut faults = match target.kind() {
        Kind::Pod => pods::faults(world, pods.iter().copied()),
        _ if target.meta().is_deleting() => Vec::from_iter(deletion::stuck(world, target)),
        _ => workloads::with_pods(world, target),
    };
    let Some(pod) = pods
        .iter()
        .copied()
        .filter(|pod| !pod.is_finished() && !pod.meta.is_deleting())
        .max_by_key(|pod| pod.is_ready())
    else {
        return faults;
    };
    if pod.is_ready() && !faults.iter().any(Fault::is_fault) {
        let patient = Patient::new(world, pod);
        faults.extend(calls::overheard(world, &patient));
        faults.extend(calls::planned(world, &patient));
        let latent = references::unmet(world, &patient)
            .map(|fault| fault.and("Its running pods are not affected until they restart."));
        faults.extend(latent.map(|fault| fault.at_most(Severity::Warning, true)));
    }
    faults.extend(around(world, target, pod).into_iter().map(|fault| Fault { aside: true, ..fault }));
    faults
}

/// The Services, autoscalers and budgets of a workload, of which `pod` is one pod.
fn around<'a>(world: &World<'a>, target: &'a dyn Object, pod: &'a Pod) -> Vec<Fault> {
    let (namespace, owner) = (&*pod.meta.namespace, world.top_owner(target));
    let selects =
        |service: &Service| !service.spec.selector.is_empty() && pod.meta.labels.includes(&service.spec.selector);
    let mut faults = calls::blocked_clients(world, namespace, selects);
    for service in world.all::<Service>(namespace).filter(|it| services::may_be_meant_for(it, pod)) {
        let own = Ref::from(service);
        faults.extend(
            services::own_faults(world, service, pod)
                .into_iter()
                .filter(|it| it.subject == own && (selects(service) || it.hurts.contains_key(&owner))),
        );
    }
    let scales = |it: &&HorizontalPodAutoscaler| {
        it.spec.scale_target_ref.kind == owner.kind && it.spec.scale_target_ref.name == owner.name
    };
    faults.extend(world.all(namespace).filter(scales).filter_map(|it| autoscalers::fault(world, it)));
    let covers = |it: &&PodDisruptionBudget| it.spec.selector.as_ref().is_some_and(|it| it.matches(&pod.meta.labels));
    faults.extend(budgets::faults(world, &world.all(namespace).filter(covers).collect::<Vec<_>>(), |_, it| {
        std::ptr::eq(it, pod)
    }));
    faults
}
