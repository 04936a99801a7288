//! Chooses the source of usage, and says what it really gave.

use std::collections::BTreeSet;

use chrono::{DateTime, TimeDelta, Utc};
use countersign_crds::Span;
use serde_json::{Value, json};

use super::{HistoryQuery, Series, Subject};
use crate::{
    Failure, Fetch, Unread, View, Words,
    checks::owners::narrow_target,
    model::{Kind, Pod},
    words,
};

const LONGEST_WINDOW: Span = Span::seconds(90 * 86_400);
/// Data older than this no longer tells how things are now.
pub(crate) const FRESH: TimeDelta = TimeDelta::minutes(10);
/// A controller cuts the stem of its pods' names to this length.
const POD_STEM_BYTES: usize = 58;

/// Which source to try first. The other stands in for it.
#[derive(Clone, Copy)]
pub(crate) enum Prefer {
    History(Span),
    Sample,
}

impl Prefer {
    /// A history over `spec.window` if that is set, and otherwise `self`.
    pub fn unless_asked(self, view: View<'_>) -> Result<Self, Failure> {
        match view.question().spec.window {
            Some(window) if window > LONGEST_WINDOW || window < Span::minutes(1) => {
                Err(Failure::invalid(words!("Set window between 1m and {}, or leave it out.", LONGEST_WINDOW)))
            }
            window => Ok(window.map_or(self, Self::History)),
        }
    }
}

/// What a source answered.
pub(crate) struct Reading {
    /// The window that Prometheus was asked for; `None` for a sample of metrics-server.
    pub window: Option<Span>,
    /// Never empty.
    pub series: Vec<Series>,
}

impl Reading {
    /// The usage of the containers in question, among which are `pods`.
    pub fn of_pods(view: View<'_>, pods: &[&Pod], prefer: Prefer) -> Option<Self> {
        let question = view.question();
        let names_its_pods = |kind| !matches!(kind, Kind::Service | Kind::Node | Kind::Custom(_));
        let target = narrow_target(view).filter(|target| names_its_pods(target.kind()));
        let stem =
            target.map(|target| &target.meta().name).map(|name| &name[..name.floor_char_boundary(POD_STEM_BYTES)]);
        let stem = stem.filter(|stem| pods.iter().all(|pod| pod.meta.name.starts_with(stem)));
        let within = |namespace: &str| Subject::Containers {
            namespace: (!namespace.is_empty()).then(|| namespace.into()),
            pod_prefix: stem.map(Into::into),
        };
        let whole = within(&question.namespace);
        let refused = view.quietly().fetched(&sources(view, &whole, prefer)[0]) == Err(Unread::FORBIDDEN);
        if refused && question.namespace.is_empty() {
            // A requester may be allowed in some namespaces only.
            let namespaces = BTreeSet::from_iter(pods.iter().map(|pod| pod.meta.namespace.as_str()));
            return Self::read(view, &Vec::from_iter(namespaces.into_iter().map(within)), prefer);
        }
        Self::read(view, &[whole], prefer)
    }

    /// The usage of all nodes.
    pub fn of_nodes(view: View<'_>, prefer: Prefer) -> Option<Self> {
        if !view.question().reaches_node_usage() {
            view.not_checked("node usage", Unread::OUT_OF_SCOPE);
            return None;
        }
        Self::read(view, &[Subject::Nodes], prefer)
    }

    fn read(view: View<'_>, subjects: &[Subject], prefer: Prefer) -> Option<Self> {
        let mut failures = Vec::new();
        for choice in 0..2 {
            let (mut window, mut series, earlier) = (None, Vec::new(), failures.len());
            for fetch in subjects.iter().map(|subject| sources(view, subject, prefer)[choice].clone()) {
                if let Fetch::History(query) = &fetch {
                    window = Some(query.window);
                }
                let answer = view.quietly().fetched(&fetch).map(serde_json::from_str::<Vec<Series>>);
                match answer {
                    Ok(Ok(more)) if !more.is_empty() => series.extend(more),
                    Ok(_) => failures.push((fetch.what(), Unread::because("NoData"))),
                    Err(why) => failures.push((fetch.what(), why)),
                }
            }
            if failures.iter().any(|(_, why)| *why == Unread::PENDING) {
                return None;
            }
            if !series.is_empty() {
                // A history tells all that the missing sample would have.
                let told = if matches!(prefer, Prefer::Sample) { earlier } else { 0 };
                failures.drain(told..).for_each(|(what, why)| view.not_checked(what, why));
                return Some(Self { window, series });
            }
        }
        failures.into_iter().for_each(|(what, why)| view.not_checked(what, why));
        None
    }

    pub fn is_history(&self) -> bool {
        self.window.is_some()
    }

    fn bounds(&self) -> (DateTime<Utc>, DateTime<Utc>) {
        let first = self.series.iter().map(|series| series.first).min();
        (first.unwrap_or_default(), self.series.iter().map(|series| series.last).max().unwrap_or_default())
    }

    /// The source, the real window and the age.
    pub fn describe(&self, view: View<'_>) -> Words {
        let (first, last) = self.bounds();
        let age = view.now() - last;
        let warning = if age > FRESH { ", which is stale" } else { "" };
        match self.window {
            None => words!("one metrics-server sample, {} old{}", age, warning),
            Some(asked) => {
                let real = covered(view, first, last);
                let short = if real < asked.delta() { words!(" ({} asked for)", asked) } else { Words::default() };
                words!("Prometheus, {} of history{}, newest sample {} old{}", real, short, age, warning)
            }
        }
    }

    /// The same, for the Evidence.
    pub fn source(&self) -> Value {
        let ((from, to), name) = (self.bounds(), if self.is_history() { "Prometheus" } else { "metrics-server" });
        json!({"name": name, "askedWindow": self.window, "from": from, "to": to})
    }
}

/// How long a history is. One that is still being written runs up to now.
pub(crate) fn covered(view: View<'_>, first: DateTime<Utc>, last: DateTime<Utc>) -> TimeDelta {
    if view.now() - last > FRESH { last - first } else { view.now() - first }
}

fn sources(view: View<'_>, subject: &Subject, prefer: Prefer) -> [Fetch; 2] {
    let history = |window| Fetch::History(HistoryQuery { subject: subject.clone(), window, end: view.now() });
    match prefer {
        Prefer::History(window) => [history(window), Fetch::Sample(subject.clone())],
        Prefer::Sample => [Fetch::Sample(subject.clone()), history(Span::minutes(15))],
    }
}
