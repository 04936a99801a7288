//! Probes and readiness gates that fail.

use super::{
    calls,
    containers::{Part, parts},
    prelude::*,
    said::Said,
};

/// The kubelet sends this many warnings about a pod at once, and after that one in five minutes.
const EVENT_BURST: u32 = 24;
const EVENT_REFILL: TimeDelta = TimeDelta::seconds(330);
/// A pod that has stayed ready for this long no longer flaps.
const STEADY_AFTER: TimeDelta = TimeDelta::minutes(5);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    Startup,
    Liveness,
    Readiness,
}

impl Purpose {
    /// Its code, its name in a sentence, and how the kubelet's events about it begin.
    fn terms(self) -> (&'static Code, &'static str, &'static str) {
        match self {
            Self::Startup => (STARTUP_PROBE_FAILING, "startup", "Startup probe"),
            Self::Liveness => (LIVENESS_PROBE_FAILING, "liveness", "Liveness probe"),
            Self::Readiness => (READINESS_PROBE_FAILING, "readiness", "Readiness probe"),
        }
    }

    fn probe(self, container: &Container) -> Option<&Probe> {
        match self {
            Self::Startup => container.startup_probe.as_deref(),
            Self::Liveness => container.liveness_probe.as_deref(),
            Self::Readiness => container.readiness_probe.as_deref(),
        }
    }

    /// Its failures, newest first.
    fn failures<'a>(self, patient: &Patient<'a>, part: Part<'a>) -> impl Iterator<Item = &'a Event> {
        patient.events_of(&part.spec.name).filter(move |event| event.message.contains(self.terms().2))
    }
}

fn period(probe: &Probe) -> TimeDelta {
    TimeDelta::seconds(probe.period_seconds.unwrap_or(10).clamp(1, 86_400).into())
}

/// How long after its start a container may fail this probe.
fn allowance(probe: &Probe) -> TimeDelta {
    TimeDelta::seconds(probe.initial_delay_seconds.into())
        + period(probe) * probe.failure_threshold.unwrap_or(3).clamp(1, 100_000)
}

fn times<'a>(events: impl Iterator<Item = &'a Event>) -> u32 {
    events.map(Event::times).fold(0, u32::saturating_add)
}

pub fn dial(probe: &Probe) -> Option<&Dial> {
    probe.http_get.as_ref().or(probe.tcp_socket.as_ref()).or(probe.grpc.as_ref())
}

/// Whether some container is still within the time that its own probes give it.
pub fn allow_longer(world: &World<'_>, pod: &Pod) -> bool {
    parts(pod).any(|part| !part.status.ready && is_within_allowance(world, part))
}

fn is_within_allowance(world: &World<'_>, part: Part<'_>) -> bool {
    let startup = part.spec.startup_probe.as_deref().filter(|_| part.status.started != Some(true));
    let allowed = startup.or(part.spec.readiness_probe.as_deref()).map_or(TimeDelta::seconds(10), allowance);
    part.uptime(world).is_some_and(|uptime| uptime < allowed)
}

/// The probe for which the kubelet ended the last run.
pub fn killed<'a>(world: &World<'a>, patient: &Patient<'a>, part: Part<'a>, exit: &Terminated) -> Option<Fault> {
    let was_told_to_stop = matches!(exit.exit_code, 0 | 137 | 143);
    let lasted = exit.finished_at.zip(exit.started_at).map_or(TimeDelta::zero(), |(end, start)| end - start);
    let purpose = [Purpose::Liveness, Purpose::Startup].into_iter().find(|purpose| {
        let Some(probe) = purpose.probe(part.spec) else { return false };
        let verdict = format!("failed {} probe", purpose.terms().1);
        let kill = patient.events_of(&part.spec.name).find(|event| event.message.contains(&verdict));
        let failures = times(purpose.failures(patient, part));
        // Events are throttled, so the one about this very run may never have been sent.
        let fits = was_told_to_stop && lasted + period(probe) * 2 >= allowance(probe);
        match kill {
            Some(kill) => fits || kill.last_seen() >= exit.started_at,
            None => {
                fits && *purpose == Purpose::Liveness
                    && i64::from(failures) >= probe.failure_threshold.unwrap_or(3).into()
            }
        }
    })?;
    let effect = words!("so the kubelet kills it after {}", lasted);
    let said = Said::at_exit(world, patient, part, "");
    describe(world, patient, part, purpose, effect, &said)
}

/// Whether the liveness probe keeps failing in the current run.
pub fn still_fails<'a>(world: &World<'_>, patient: &Patient<'a>, part: Part<'a>) -> bool {
    let (Some(probe), Some(uptime)) = (part.spec.liveness_probe.as_deref(), part.uptime(world)) else { return false };
    let failures = times(Purpose::Liveness.failures(patient, part));
    let throttled = failures >= EVENT_BURST / 2
        && times(patient.events.iter().copied().filter(|it| it.is_warning())) >= EVENT_BURST;
    let silence = period(probe) * 2 + if throttled { EVENT_REFILL } else { TimeDelta::seconds(5) };
    let last = Purpose::Liveness.failures(patient, part).next().map(|event| world.since(event.last_seen()));
    failures >= 4 && last.is_some_and(|last| last <= silence && last < uptime)
}

/// Whether a ready pod keeps losing its readiness. Most pods are cleared without a look at their events.
pub fn flaps<'a>(world: &World<'a>, pod: &'a Pod) -> bool {
    newly_ready_for(world, pod).is_some() && pod.spec.all_containers().any(|it| it.readiness_probe.is_some()) && {
        let patient = Patient::new(world, pod);
        parts(pod).any(|part| flapping(world, &patient, part).is_some())
    }
}

fn newly_ready_for(world: &World<'_>, pod: &Pod) -> Option<TimeDelta> {
    Some(world.since(pod.ready_since())).filter(|lasted| *lasted < STEADY_AFTER)
}

/// The effect of a readiness probe that fails on and off.
///
/// No record says that a pod was ready before. But a slow start, like a single outage, fails at every turn of the probe,
/// so turns without a failure between the first failure and the last return to readiness show an earlier return.
fn flapping<'a>(world: &World<'a>, patient: &Patient<'a>, part: Part<'a>) -> Option<Words> {
    let (probe, uptime) = (part.spec.readiness_probe.as_deref()?, part.uptime(world)?);
    let ready_for = newly_ready_for(world, patient.pod)?;
    let of_this_run = || Purpose::Readiness.failures(patient, part).filter(|it| world.since(it.last_seen()) <= uptime);
    let failures = times(of_this_run());
    let turn = period(probe).num_seconds().max(probe.timeout_seconds.unwrap_or(1).into());
    // Each event is measured alone, since throttling can swallow the failures that lie between two.
    let has_gaps = |event: &Event| {
        let (first, last) = (world.since(event.first_seen()), world.since(event.last_seen()));
        let turns = (first - last.max(ready_for)).num_seconds() / turn;
        first <= uptime && last < RECENT && turns > i64::from(failures) * 5 / 4 + 2
    };
    let repeated = i64::from(failures) >= i64::from(probe.failure_threshold.unwrap_or(3).max(2)) * 3;
    (repeated && of_this_run().any(has_gaps)).then(|| {
        let failed = count(failures, "time");
        words!(
            "on and off: {} so far, so the pod drops out of service and has been back for only {}",
            failed,
            ready_for
        )
    })
}

/// A probe that fails in the current run.
pub fn failing<'a>(world: &World<'a>, patient: &Patient<'a>, part: Part<'a>) -> Option<Fault> {
    let uptime = part.uptime(world)?;
    let said = || Said::so_far(world, patient, part);
    if part.status.ready {
        let (purpose, effect) = if still_fails(world, patient, part) {
            let threshold = part.spec.liveness_probe.as_ref()?.failure_threshold.unwrap_or(3);
            (Purpose::Liveness, words!("and only its failureThreshold of {} has kept it from a restart", threshold))
        } else {
            (Purpose::Readiness, flapping(world, patient, part)?)
        };
        return Some(describe(world, patient, part, purpose, effect, &said())?.at_most(Severity::Warning, true));
    }
    let starting = part.spec.startup_probe.is_some() && part.status.started != Some(true);
    let purpose = if starting { Purpose::Startup } else { Purpose::Readiness };
    purpose.probe(part.spec)?;
    let failure = purpose.failures(patient, part).next();
    let unready = patient.pod.status.conditions.of("Ready").map_or(uptime, |it| world.since(it.last_transition_time));
    let was_ready = uptime - unready > TimeDelta::seconds(5);
    // Waiting does not mend a probe that asks for something that is not there.
    let hopeless = failure
        .is_some_and(|it| has_any(&it.message, &["statuscode: 404", "strconv.Atoi", "executable file not found"]));
    let overdue = was_ready || !patient.is_young() || (hopeless && uptime.num_seconds() >= 30);
    let early = !overdue || (is_within_allowance(world, part) && !was_ready);
    if early && failure.is_none() {
        return None;
    }
    let fault = describe(world, patient, part, purpose, "so the pod is not ready and gets no traffic".into(), &said())?;
    Some(fault.unless_early(early))
}

fn describe<'a>(
    world: &World<'a>,
    patient: &Patient<'a>,
    part: Part<'a>,
    purpose: Purpose,
    effect: Words,
    said: &Said,
) -> Option<Fault> {
    let (code, title, _) = purpose.terms();
    let probe = purpose.probe(part.spec)?;
    // A probe that races the server's start or stop is refused; an answer tells more.
    let failures: Vec<_> = purpose.failures(patient, part).collect();
    let failure = failures.iter().copied().rev().max_by_key(|event| event.times());
    let asks = match (dial(probe), &probe.http_get) {
        (Some(dial), Some(_)) => words!("GET {} on port {}", ident(dial.path.or("/")), port(&dial.port)),
        (Some(dial), None) => words!("port {}", port(&dial.port)),
        (None, _) => "a command".into(),
    };
    let message = failure.map_or("", |event| &event.message);
    let mut fault = patient
        .fault(code, words!("the {} probe of {} ({}) fails, {}.", title, part.title(), asks, effect))
        .and(why(part.spec, probe, message))
        .event(failure)
        .quote(
            words!("{}Probe", title),
            &probe.exec.as_ref().map(|exec| patient.shown(&exec.command)).unwrap_or_default(),
        );
    if purpose != Purpose::Readiness && has_any(message, &["refused"]) && is_declared(part.spec, probe) != Some(false) {
        let knobs = if purpose == Purpose::Liveness {
            "add a startupProbe or raise initialDelaySeconds"
        } else {
            "raise failureThreshold"
        };
        fault = fault.and(words!("It allows {} for starting; if that is too short, {}.", allowance(probe), knobs));
    }
    if purpose == Purpose::Liveness
        && let Some(other) = Purpose::Readiness.failures(patient, part).find(|it| it.times() > 2 && !part.status.ready)
    {
        let path = part.spec.readiness_probe.as_deref().and_then(dial).filter(|dial| !dial.path.is_empty());
        fault = fault
            .and(words!(
                "Its readiness probe{} fails too.",
                path.map_or(Words::default(), |dial| words!(" ({})", ident(&dial.path)))
            ))
            .event(Some(other));
    }
    // A probe that is wrong on its face needs no log.
    if message.contains("statuscode: 404") || message.contains("strconv.Atoi") {
        return Some(fault);
    }
    let fault = match said.explanation().or(said.telling().next()) {
        Some(line) => said.prove(fault, line),
        None => said.want(fault),
    };
    Some(calls::behind(world, patient, part, said, fault))
}

/// Whether the probe's port is among the container's. `None` if it declares none.
fn is_declared(container: &Container, probe: &Probe) -> Option<bool> {
    let port = &dial(probe).filter(|_| !container.ports.is_empty())?.port;
    Some(container.ports.iter().any(|declared| declared.name == *port || port.parse() == Ok(declared.container_port)))
}

fn why(container: &Container, probe: &Probe, message: &str) -> Words {
    let status = message.split_once("statuscode: ").and_then(|(_, rest)| rest.get(..3)?.parse::<u16>().ok());
    let declared = || list(container.ports.iter().map(|port| words!("{}", port.container_port)));
    match status {
        Some(404) => "The server answers 404: it has no such path.".into(),
        Some(status) => words!("The server answers {}.", status),
        None if message.contains("strconv.Atoi") => "The container has no port of that name.".into(),
        None if message.contains("refused") && is_declared(container, probe) == Some(false) => {
            words!("Nothing listens there; the container declares port {}.", declared())
        }
        None if message.contains("refused") && dial(probe).is_some() => "Nothing listens there.".into(),
        None if has_any(message, &["timed out after", "deadline exceeded", "Timeout exceeded", "i/o timeout"]) => {
            words!("It gets no answer within its timeout of {} s (timeoutSeconds).", probe.timeout_seconds.unwrap_or(1))
        }
        None if message.contains("HTTP response to HTTPS") => "It speaks HTTPS to a plain HTTP port.".into(),
        None => Words::default(),
    }
}

/// A readiness gate that holds back a pod whose containers are ready.
pub fn gate(patient: &Patient<'_>) -> Option<Fault> {
    let conditions = &patient.pod.status.conditions;
    let gates = patient.pod.spec.readiness_gates.iter().map(|gate| &gate.condition_type);
    let unmet: Vec<_> = gates.filter(|gate| conditions.holds("ContainersReady") && !conditions.holds(gate)).collect();
    let summary = words!("its containers are ready, but the readiness gate {} is not true.", names(&unmet));
    let fault = patient
        .fault(READINESS_GATE_UNMET, summary)
        .condition(conditions.of(unmet.first()?).or(conditions.of("Ready"))?);
    Some(fault.unless_early(patient.is_young()))
}
