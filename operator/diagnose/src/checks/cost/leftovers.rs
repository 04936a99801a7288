//! Volumes and load balancers that nothing uses.

use chrono::TimeDelta;
use foldhash::{HashMap, HashSet};

use super::tier;
use crate::{
    Finding, Ref, View, Words,
    checks::owners::in_question,
    codes,
    model::{CronJob, Meta, PersistentVolume, PersistentVolumeClaim, Pod, Resources, Service},
    usage::{MIB, Resource},
    words,
};

codes! {
    IDLE_LOAD_BALANCER = "IdleLoadBalancer", Info,
        "A Service of type LoadBalancer has no ready endpoint, and a cloud bills it all the same.",
        "If it should be serving, run Diagnose on it. Otherwise delete it, which gives up its address.";
    RELEASED_VOLUME = "ReleasedVolume", Info,
        "A PersistentVolume outlived its claim, and its disk is still billed.",
        "Save the data if anyone needs it, then delete the volume and its disk: with Retain, the disk stays behind.";
    UNMOUNTED_CLAIM = "UnmountedClaim", Info,
        "A bound PersistentVolumeClaim is used by no pod and no CronJob.",
        "Save the data if anyone needs it, then delete the claim. That may delete the disk for good.";
}

/// Time for the pods of something new to appear.
const SETTLING: TimeDelta = TimeDelta::minutes(2);

fn is_settled(view: View<'_>, meta: &Meta) -> bool {
    !meta.is_deleting() && view.age(meta.creation_timestamp).is_none_or(|age| age > SETTLING)
}

/// Its size in words, and its weight.
fn size(capacity: &Resources) -> (Words, u64) {
    let bytes = capacity.get("storage").map_or(0.0, |amount| amount.as_f64());
    (Resource::Memory.show(bytes), tier::STORAGE + ((bytes / MIB) as u64).min(tier::STORAGE - 1))
}

pub(super) fn released_volumes(view: View<'_>) -> Vec<Finding> {
    let here = &view.question().namespace;
    let judge = |volume: &PersistentVolume| {
        let claim = volume.spec.claim_ref.as_ref().filter(|claim| here.is_empty() || claim.namespace == *here)?;
        let age = view.age(volume.status.last_phase_transition_time);
        let being_reclaimed =
            volume.spec.persistent_volume_reclaim_policy == "Delete" && age.is_some_and(|it| it <= SETTLING);
        if volume.status.phase != "Released" || being_reclaimed {
            return None;
        }
        let ((size, weight), claim) = (size(&volume.spec.capacity), Ref::new("claim", &claim.namespace, &claim.name));
        let when = age.map(|age| words!(" {} ago", age)).unwrap_or_default();
        let summary = words!("{} ({}) is still there; its {} was deleted{}.", Ref::from(volume), size, claim, when);
        Some(Finding::new(RELEASED_VOLUME, volume, summary).weight(weight))
    };
    in_question(view).into_iter().flatten().filter_map(judge).collect()
}

pub(super) fn unmounted_claims<'a>(view: View<'a>) -> Vec<Finding> {
    let mounted_in = |namespace: &str| {
        let pods = view.list_in::<Pod>(namespace).ok()?.into_iter().filter(|pod| !pod.is_finished());
        let crons = view.list_in::<CronJob>(namespace).ok()?.into_iter();
        let specs = pods.map(|pod| &pod.spec).chain(crons.map(|cron| &cron.spec.job_template.spec.template.spec));
        let claims = specs.flat_map(|spec| &spec.volumes).filter_map(|volume| volume.persistent_volume_claim.as_ref());
        Some(claims.map(|claim| claim.claim_name.as_str()).collect::<HashSet<&'a str>>())
    };
    let mut mounted = HashMap::default();
    let judge = |claim: &'a PersistentVolumeClaim| {
        // An ephemeral volume's claim goes with its pod.
        let ephemeral = claim.meta.controller().is_some_and(|owner| owner.kind == "Pod");
        if claim.status.phase != "Bound" || ephemeral || !is_settled(view, &claim.meta) {
            return None;
        }
        let mounted =
            mounted.entry(&claim.meta.namespace).or_insert_with(|| mounted_in(&claim.meta.namespace)).as_ref()?;
        let (size, weight) = size(&claim.status.capacity);
        let summary = || words!("{} ({}) is mounted by no pod.", Ref::from(claim), size);
        (!mounted.contains(&*claim.meta.name)).then(|| Finding::new(UNMOUNTED_CLAIM, claim, summary()).weight(weight))
    };
    in_question(view).into_iter().flatten().filter_map(judge).collect()
}

pub(super) fn idle_balancers(view: View<'_>) -> Vec<Finding> {
    let judge = |service: &Service| {
        if service.spec.r#type != "LoadBalancer" || !is_settled(view, &service.meta) {
            return None;
        }
        let endpoints = Vec::from_iter(view.slices(service).ok()?.into_iter().flat_map(|slice| &slice.endpoints));
        let state = if endpoints.is_empty() { "has no endpoints" } else { "has endpoints, but none is ready" };
        let billed = if service.status.load_balancer.ingress.is_empty() { " It has no address yet." } else { "" };
        let summary = || words!("The load balancer of {} {}.{}", Ref::from(service), state, billed);
        let idle = !endpoints.iter().any(|endpoint| endpoint.is_ready());
        idle.then(|| Finding::new(IDLE_LOAD_BALANCER, service, summary()).weight(tier::BALANCER))
    };
    in_question(view).into_iter().flatten().filter_map(judge).collect()
}
