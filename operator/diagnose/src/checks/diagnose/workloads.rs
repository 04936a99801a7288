//! Deployments, StatefulSets, DaemonSets and ReplicaSets: what their pods cannot tell.

use super::{changes, creation, pods, prelude::*, references, scheduling};

/// The faults of a workload, Job or CronJob, with those of its pods.
pub fn with_pods<'a>(world: &World<'a>, maker: &'a dyn Object) -> Vec<Fault> {
    let mut faults = pods::faults(world, world.view.pods_of(maker).unwrap_or_default());
    let explained = faults.iter().any(Fault::is_fault);
    faults.extend(own(world, maker, explained));
    faults
}

/// `explained` says that a fault of its pods is known, which then accounts for any lack of progress.
pub fn own<'a>(world: &World<'a>, maker: &'a dyn Object, explained: bool) -> Vec<Fault> {
    let Some(workload) = maker.as_workload() else { return super::jobs::faults(world, maker, explained) };
    let (status, desired) = (&workload.status, workload.desired());
    let updated =
        maker.kind() == Kind::ReplicaSet || (status.updated_replicas >= desired && status.replicas <= desired);
    let mut faults = Vec::new();
    if status.ready_replicas < desired || !updated || status.observed_generation < workload.meta.generation {
        let creators: Vec<&dyn Object> = match maker.kind() {
            Kind::Deployment => world
                .children::<ReplicaSet>(maker)
                .into_iter()
                .filter(|set| set.status.replicas < set.desired())
                .map(|set| set as _)
                .collect(),
            _ => Vec::from_iter((status.replicas < desired).then_some(maker)),
        };
        let refused = |creator| Some(changes::of_creator(world, creator, creation::refused(world, creator)?));
        faults.extend(creators.into_iter().filter_map(refused));
        if faults.is_empty() && !explained {
            faults.extend(stalled(world, maker, workload));
        }
    }
    if maker.kind() == Kind::DaemonSet && desired == 0 && status.observed_generation > 0 {
        let spec = &*workload.spec.template.spec;
        if scheduling::selected(world, spec).is_some_and(|nodes| nodes.is_empty()) {
            let fault = Fault::on(
                DAEMON_SET_PLACES_NOTHING,
                maker,
                words!("it has no pods: {}", scheduling::unmatched(world, spec)),
            );
            // Clusters ship DaemonSets for hardware and systems that they do not have.
            faults.push(fault.at_most(Severity::Info, world.view.question().target.is_none()));
        }
    }
    let (namespace, service) = (&workload.meta.namespace, &workload.spec.service_name);
    if !service.is_empty() && desired > 0 && world.exists(Kind::Service, namespace, service) == Some(false) {
        let need = "its pods get no DNS names of their own without the headless";
        let fault =
            references::missing(world, SERVICE_MISSING, Ref::from(maker), need, Kind::Service, namespace, service);
        faults.push(fault.at_most(Severity::Info, true));
    }
    faults
}

fn stalled<'a>(world: &World<'a>, maker: &'a dyn Object, workload: &'a Workload) -> Option<Fault> {
    let (status, desired) = (&workload.status, workload.desired());
    let counts =
        words!("{} of {} updated and {} ready", status.updated_replicas, count(desired, "pod"), status.ready_replicas);
    if workload.spec.paused {
        return Some(
            Fault::on(ROLLOUT_PAUSED, maker, words!("its rollout is paused, with {}.", counts))
                .at_most(Severity::Info, status.ready_replicas >= desired),
        );
    }
    if let Some(progress) = status.conditions.of("Progressing").filter(|it| it.is_false()) {
        let summary = words!(
            "its rollout has stopped, with {}: it made no progress within its deadline of {} s.",
            counts,
            workload.spec.progress_deadline_seconds.unwrap_or(600)
        );
        let fault = Fault::on(ROLLOUT_STUCK, maker, summary).condition(progress);
        let newest = world.children::<ReplicaSet>(maker).into_iter().max_by_key(|set| set.revision());
        return Some(newest.into_iter().fold(fault, |fault, set| changes::of_creator(world, set, fault)));
    }
    // With no pod to examine, only the counts are left.
    let unseen = !world.sees(Kind::Pod, &workload.meta.namespace);
    let never_made = status.replicas == 0 && desired > 0;
    let changed =
        status.conditions.iter().filter_map(|it| it.last_transition_time).max().or(workload.meta.creation_timestamp);
    let lasting = world.since(changed) > PATIENCE && status.ready_replicas < desired;
    let summary = words!("it has {}; cause undetermined.", counts);
    ((unseen || never_made) && lasting)
        .then(|| Fault::on(UNDETERMINED, maker, summary).event(world.recent_warning(maker)))
}
