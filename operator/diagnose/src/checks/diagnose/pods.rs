//! Sorts pods into groups that suffer alike, and follows one of each through the stages of its life.

use std::hash::{BuildHasher, Hash, Hasher};

use foldhash::{HashMap, HashMapExt, fast::FixedState};

use super::{changes, containers, deletion, fault::merge, nodes, prelude::*, probes, references, scheduling};

use crate::redact::Redactor;

/// A pod under examination.
pub struct Patient<'a> {
    pub pod: &'a Pod,
    /// The top owner, or the pod itself.
    pub owner: Ref,
    /// The pod's events, newest first.
    pub events: Vec<&'a Event>,
    pub age: TimeDelta,
    pub redactor: &'a Redactor,
}

impl<'a> Patient<'a> {
    pub fn new(world: &World<'a>, pod: &'a Pod) -> Self {
        let age = world.since(pod.meta.creation_timestamp);
        Self { pod, owner: world.top_owner(pod), events: world.events(pod), age, redactor: world.view.redactor() }
    }

    pub fn namespace(&self) -> &'a str {
        &self.pod.meta.namespace
    }

    pub fn fault(&self, code: &'static Code, summary: impl Into<Words>) -> Fault {
        Fault::new(code, self.owner.clone(), summary)
    }

    /// The newest event with one of these reasons.
    pub fn event(&self, reasons: &[&str]) -> Option<&'a Event> {
        self.events.iter().copied().find(|event| reasons.contains(&&*event.reason))
    }

    /// One container's events, newest first.
    pub fn events_of(&self, container: &str) -> impl Iterator<Item = &'a Event> {
        let about = move |event: &&Event| between(&event.involved_object.field_path, "{", "}") == Some(container);
        self.events.iter().copied().filter(about)
    }

    /// A command, fit to be quoted: a secret may follow its flag.
    pub fn shown(&self, command: impl IntoIterator<Item = &'a Str>) -> String {
        self.redactor.arguments(&Vec::from_iter(command)).join(" ")
    }

    pub fn is_young(&self) -> bool {
        self.age < PATIENCE
    }
}

/// What is wrong with these pods, one fault for each root cause.
pub fn faults<'a>(world: &World<'a>, pods: impl IntoIterator<Item = &'a Pod>) -> Vec<Fault> {
    let mut places = HashMap::new();
    let mut groups: Vec<(&Pod, usize)> = Vec::new();
    for pod in pods.into_iter().filter(|pod| is_suspect(world, pod)) {
        let place = *places.entry(likeness(world, pod)).or_insert(groups.len());
        match groups.get_mut(place) {
            Some((example, count)) => {
                *count += 1;
                if pod.meta.creation_timestamp < example.meta.creation_timestamp {
                    *example = pod;
                }
            }
            None => groups.push((pod, 1)),
        }
    }
    let mut found = Vec::new();
    for (pod, count) in groups {
        let Some(severity) = weight_in_job(world, pod) else { continue };
        let patient = Patient::new(world, pod);
        for mut fault in merge(examine(world, &patient), usize::max) {
            fault.hurts.insert(patient.owner.clone(), count);
            found.push(changes::of_pod(world, pod, fault.at_most(severity, true)));
        }
    }
    merge(found, usize::saturating_add)
}

fn is_suspect<'a>(world: &World<'a>, pod: &'a Pod) -> bool {
    if pod.status.phase == "Succeeded" {
        return pod.meta.is_deleting() || pod.status.reason == "Evicted";
    }
    !pod.is_ready()
        || pod.meta.is_deleting()
        || pod.has_waiting_container()
        || world.since(pod.last_exit()) < RECENT
        || world.is_down(&pod.node)
        || (pod.has_liveness_probe() && world.has_failed_liveness(pod))
        || probes::flaps(world, pod)
}

/// Equal for pods of one controller and template that show the same symptoms.
fn likeness<'a>(world: &World<'a>, pod: &'a Pod) -> u64 {
    let mut hasher = FixedState::default().build_hasher();
    let owner = pod.meta.controller().map(|owner| (&owner.kind, &owner.name)).ok_or(&pod.meta.name);
    (&pod.meta.namespace, owner, pod.spec.id(), &pod.status.phase, &pod.status.reason).hash(&mut hasher);
    (pod.meta.is_deleting(), pod.is_ready(), pod.node.is_empty(), probes::flaps(world, pod)).hash(&mut hasher);
    world.is_down(&pod.node).then_some(&pod.node).hash(&mut hasher);
    for status in pod.container_statuses() {
        let exit = status.state.terminated.as_ref().or(status.last_state.terminated.as_ref());
        let waiting = status.state.waiting.as_ref().map(|waiting| &waiting.reason);
        (status.ready, exit.map(|exit| (exit.exit_code, &exit.reason)), waiting).hash(&mut hasher);
    }
    hasher.finish()
}

/// How much a pod's trouble can matter, given what became of its Job. `None` if it no longer does.
fn weight_in_job(world: &World<'_>, pod: &Pod) -> Option<Severity> {
    let Some(job) = world.controller(pod).and_then(|owner| owner.downcast::<Job>()) else {
        return Some(Severity::Critical);
    };
    if !pod.meta.is_deleting() && (super::jobs::is_settled(world, job) || job.spec.suspend) {
        return None;
    }
    let retrying = job.status.active > 0 && pod.is_finished();
    Some(if retrying { Severity::Warning } else { Severity::Critical })
}

fn examine<'a>(world: &World<'a>, patient: &Patient<'a>) -> Vec<Fault> {
    let pod = patient.pod;
    if !pod.is_finished()
        && let Some(fault) = nodes::under(world, patient)
    {
        return vec![fault];
    }
    if pod.meta.is_deleting() {
        return Vec::from_iter(deletion::stuck(world, pod).map(|fault| fault.felt_by(patient.owner.clone())));
    }
    if let Some(fault) = ended(world, patient) {
        return vec![fault];
    }
    if pod.node.is_empty() && !pod.is_finished() {
        return Vec::from_iter(scheduling::unplaced(world, patient));
    }
    let mut found = containers::faults(world, patient);
    if found.is_empty() && !pod.is_ready() {
        found.extend(references::before_start(world, patient).or_else(|| probes::gate(patient)));
    }
    if found.is_empty() && !pod.is_ready() && !patient.is_young() && !probes::allow_longer(world, pod) {
        found.push(undetermined(world, patient));
    }
    found
}

/// A pod that the kubelet ended or never admitted.
fn ended(world: &World<'_>, patient: &Patient<'_>) -> Option<Fault> {
    let status = &patient.pod.status;
    let disruption = status.conditions.of("DisruptionTarget").filter(|it| it.is_true());
    if !patient.pod.is_finished() || (status.reason.is_empty() && disruption.is_none()) {
        return None;
    }
    let fault = match &*status.reason {
        "Evicted" => {
            let own = has_any(&status.message, &["exceeds the", "exceeded its local"]);
            let why = if own { "it used more ephemeral storage than its limit" } else { "its node ran short" };
            let fault = patient.fault(EVICTED, words!("the kubelet evicted a pod, because {}.", why));
            match world.get::<Node>("", &patient.pod.node).filter(|node| !own && nodes::pressure(node).is_some()) {
                Some(node) => fault.because(Ref::from(node)),
                None => fault,
            }
        }
        "DeadlineExceeded" => {
            patient.fault(DEADLINE_EXCEEDED, "a pod ran past its activeDeadlineSeconds and was ended.")
        }
        "Preempting" => patient.fault(PREEMPTED, "a pod was preempted for one of higher priority."),
        "" | "Terminated" | "Shutdown" | "NodeShutdown" => patient.fault(EVICTED, "a pod was ended by a disruption."),
        reason => {
            patient.fault(POD_REJECTED, words!("node {} refused a pod: {}.", ident(&patient.pod.node), ident(reason)))
        }
    };
    let when = status.conditions.iter().filter_map(|it| it.last_transition_time).max();
    let history = world.since(when.or(patient.pod.meta.creation_timestamp)) > RECENT || status.reason != "Evicted";
    let replaced = world.controller(patient.pod).and_then(|it| it.as_workload());
    let replaced = replaced.is_some_and(|owner| owner.status.ready_replicas >= owner.desired());
    let fault = disruption.into_iter().fold(fault.quote("status.message", &status.message), Fault::condition);
    Some(fault.at_most(Severity::Info, replaced && history))
}

fn undetermined(world: &World<'_>, patient: &Patient<'_>) -> Fault {
    let pod = patient.pod;
    let unready = pod.status.conditions.of("Ready").map_or(patient.age, |it| world.since(it.last_transition_time));
    let seen = words!(
        "pod {} is {} and has not been ready for {}",
        ident(&pod.meta.name),
        ident(pod.status.phase.or("Pending")),
        unready
    );
    let fault = patient.fault(UNDETERMINED, words!("{}; cause undetermined.", seen));
    let fault = fault
        .event(patient.events.iter().copied().find(|event| event.is_warning()).or(patient.events.first().copied()));
    pod.status.conditions.iter().filter(|it| it.is_false()).take(1).fold(fault, Fault::condition)
}
