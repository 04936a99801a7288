//! The Events check: warnings in groups, then notable events; routine ones are only counted.

mod scope;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;

use chrono::TimeDelta;
use countersign_crds::Severity;
use serde_json::json;

use self::scope::Pods;
use crate::{
    Check, Code, Failure, Finding, Question, Ref, Report, View, Words, codes, count, group_by,
    model::{Conditions, Event, Kind, Str, Time},
    words,
};

codes! {
    WARNING_EVENTS = "WarningEvents", Warning,
        "Kubernetes warned about objects of one kind, for one reason. It is Info once the warnings have stopped.",
        "Run Diagnose on the object to find the cause.";
    NOTABLE_EVENTS = "NotableEvents", Info,
        "Something disruptive happened that is no warning in itself, such as a container being stopped or preempted.",
        "Nothing, if a rollout or maintenance explains it. Otherwise run Diagnose on the object.";
}

const NOTABLE: [&str; 7] =
    ["Killing", "Preempting", "Preempted", "NodeNotReady", "Rebooted", "FailedScheduling", "TaintManagerEviction"];
const ROUTINE: [&str; 6] = ["Pulling", "Pulled", "Created", "Started", "Scheduled", "SuccessfulCreate"];
/// The longest back-off is five minutes, and repeats are reported as rarely, so a longer silence means it stopped.
const STILL_CURRENT: TimeDelta = TimeDelta::minutes(15);
const MAX_OBJECTS_IN_ROW: usize = 20;

/// The Events check.
pub struct Events<'a> {
    /// `None` if they cannot be read.
    events: Option<Vec<&'a Event>>,
}

/// The events of one type, reason, kind and namespace, newest first.
struct Group<'a> {
    newest: &'a Event,
    events: Vec<&'a Event>,
    objects: Vec<&'a Str>,
}

fn occurrences<'a>(events: impl IntoIterator<Item = &'a &'a Event>) -> u64 {
    events.into_iter().map(|event| u64::from(event.times())).sum()
}

fn subject(event: &Event) -> Ref {
    let about = &event.involved_object;
    Ref { kind: about.kind.clone(), namespace: about.namespace.clone(), name: about.name.clone() }
}

impl<'a> Group<'a> {
    fn new(mut events: Vec<&'a Event>) -> Option<Self> {
        events.sort_by_key(|event| Reverse(event.last_seen()));
        let mut seen = foldhash::HashSet::default();
        let objects =
            events.iter().map(|event| &event.involved_object.name).filter(|name| seen.insert(*name)).collect();
        Some(Self { newest: events.first()?, objects, events })
    }

    fn first_seen(&self) -> Time {
        self.events.iter().filter_map(|event| event.first_seen()).min()
    }

    fn finding(&self, view: View<'a>, pods: &mut Pods<'a>) -> Option<Finding> {
        let newest = self.newest;
        let code = match () {
            () if newest.is_warning() => WARNING_EVENTS,
            () if NOTABLE.contains(&&*newest.reason) => NOTABLE_EVENTS,
            () => return None,
        };
        let current = self.events.iter().find(|event| is_current(view, pods, event));
        let shown = current.unwrap_or(&newest);
        let others = match self.objects.len() - 1 {
            0 => Words::default(),
            others => words!(" and {} more", others),
        };
        let when = match (view.age(self.first_seen()), view.age(newest.last_seen())) {
            (Some(first), Some(last)) if first != last => words!(", first {} and last {} ago", first, last),
            (_, Some(last)) => words!(", {} ago", last),
            _ => Words::default(),
        };
        let over = code == WARNING_EVENTS && current.is_none();
        let times = occurrences(&self.events);
        let summary = words!(
            "{} on {}{}, {}{}.{}",
            newest.reason,
            subject(shown),
            others,
            count(times, "time"),
            when,
            if over { " It has stopped." } else { "" }
        );
        let mut finding = Finding::new(code, subject(shown), summary)
            .severity(if over { Severity::Info } else { code.severity })
            .weight(
                u64::from(newest.is_warning()) << 62 | (self.objects.len() as u64) << 32 | times.min(u32::MAX.into()),
            );
        if let Some(pod) = pods.about(shown) {
            finding = finding.cause(view.quietly().top_owner(pod));
        }
        let proofs = std::iter::once(shown).chain(self.events.iter().take(2));
        Some(
            proofs.fold(finding, |finding, event| finding.quote(words!("event on {}", subject(event)), &event.message)),
        )
    }

    fn row(&self) -> serde_json::Value {
        let newest = self.newest;
        json!({
            "type": newest.r#type, "reason": newest.reason, "kind": newest.involved_object.kind,
            "namespace": newest.involved_object.namespace, "count": occurrences(&self.events),
            "first": self.first_seen(), "last": newest.last_seen(), "untrusted": newest.message,
            "objectCount": self.objects.len(), "objects": self.objects[..self.objects.len().min(MAX_OBJECTS_IN_ROW)],
        })
    }
}

/// Whether it is recent, and its pod has not become ready since.
fn is_current<'a>(view: View<'a>, pods: &mut Pods<'a>, event: &'a Event) -> bool {
    let ready = pods.about(event).and_then(|pod| pod.status.conditions.of("Ready")).filter(|ready| ready.is_true());
    // A container that keeps crashing is ready for a moment after each start.
    let recovered =
        event.reason != "BackOff" && ready.is_some_and(|ready| ready.last_transition_time >= event.last_seen());
    !recovered && view.age(event.last_seen()).is_none_or(|age| age <= STILL_CURRENT)
}

impl<'a> Check<'a> for Events<'a> {
    fn codes() -> Vec<&'static Code> {
        CODES.to_vec()
    }

    fn needs(_: &Question) -> Vec<Kind> {
        vec![Kind::Event]
    }

    fn analyse(view: View<'a>) -> Result<Self, Failure> {
        let window = view.question().spec.window;
        let within =
            |event: &&Event| window.zip(view.age(event.last_seen())).is_none_or(|(window, age)| age <= window.delta());
        Ok(Self { events: scope::events(view).ok().map(|events| events.into_iter().filter(within).collect()) })
    }

    fn finish(self, view: View<'a>) -> Report<'a> {
        let mut report = Report::new(view);
        let Some(events) = self.events else {
            report.line(words!("The events could not be read, so nothing is known about them."));
            return report;
        };
        let (routine, mut telling): (Vec<_>, Vec<_>) =
            events.into_iter().partition(|event| !event.is_warning() && ROUTINE.contains(&&*event.reason));
        telling.sort_by_key(|event| (!event.is_warning(), Reverse(event.last_seen())));
        let groups = group_by(telling.iter().copied(), |event| {
            let (event, about): (&'a Event, _) = (*event, &event.involved_object);
            (!event.is_warning(), &event.reason, about.kind.clone(), about.namespace.clone())
        });
        let groups: Vec<_> = groups.into_values().filter_map(Group::new).collect();
        let mut pods = Pods::new(view);
        report.findings.extend(groups.iter().filter_map(|group| group.finding(view, &mut pods)));

        let warnings = occurrences(telling.iter().filter(|event| event.is_warning()));
        let window = view.question().spec.window.map(|window| words!(", last {}", window)).unwrap_or_default();
        report.line(words!(
            "Events of {}{}: {} in {}, {} other.",
            super::owners::scope(view),
            window,
            count(warnings, "warning"),
            count(groups.iter().filter(|group| group.newest.is_warning()).count(), "group"),
            occurrences(&telling) - warnings + occurrences(&routine)
        ));
        let routine = group_by(routine, |event| event.reason.clone());
        let routine =
            Vec::from_iter(ROUTINE.into_iter().filter_map(|reason| Some((reason, occurrences(routine.get(reason)?)))));
        if !routine.is_empty() {
            let counts = routine.iter().map(|(reason, times)| words!("{} {}", reason, times));
            report.line(words!("Routine: {}.", Words::join(counts, ", ")));
        }
        match report.open_findings().filter(|it| it.severity != Severity::Info).max_by_key(|it| it.weight) {
            Some(worst) => report.next(words!("Diagnose {}.", worst.cause)),
            None => report
                .line(words!("No warning is current. Events expire, usually after an hour, so that proves little.")),
        }
        report.list_findings(8);
        report.evidence.table("groups", groups.iter().map(Group::row));
        report
            .evidence
            .table("routine", routine.iter().map(|(reason, times)| json!({"reason": reason, "count": times})));
        report.evidence.table(
            "events",
            telling.iter().map(|event| Row {
                object: subject(event),
                r#type: &event.r#type,
                reason: &event.reason,
                count: event.times(),
                last: event.last_seen(),
                untrusted: &event.message,
            }),
        );
        report
    }
}

#[derive(serde::Serialize)]
struct Row<'a> {
    object: Ref,
    r#type: &'a str,
    reason: &'a str,
    count: u32,
    last: Time,
    untrusted: &'a str,
}
