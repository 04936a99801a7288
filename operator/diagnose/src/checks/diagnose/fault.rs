//! A finding in the making, and how findings that share a root cause become one.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashMapExt};

use super::prelude::*;

/// One explanation. Its quotes are still raw.
#[derive(Clone, Debug)]
pub struct Fault {
    pub code: &'static Code,
    pub severity: Severity,
    pub object: Ref,
    pub cause: Ref,
    /// The object that `summary` speaks of. It lies between `object` and `cause` in a chain.
    pub subject: Ref,
    /// A sentence that follows the subject's name and a colon.
    pub summary: Words,
    /// Empty where the code's own advice will do.
    pub fix: Words,
    /// Sources and texts.
    pub quotes: Vec<(Words, String)>,
    pub suggestion: Option<Action>,
    /// The logs that could tell more.
    pub wants: Vec<LogRequest>,
    /// Everything that it hurts, each with its number of affected pods.
    pub hurts: BTreeMap<Ref, usize>,
    /// Whether it was found beside the target, not in it.
    pub aside: bool,
}

impl Fault {
    /// A fault that is its own cause.
    pub fn new(code: &'static Code, object: Ref, summary: impl Into<Words>) -> Self {
        Self {
            code,
            severity: code.severity,
            cause: object.clone(),
            subject: object.clone(),
            hurts: BTreeMap::from([(object.clone(), 0)]),
            object,
            summary: summary.into(),
            fix: Words::default(),
            quotes: Vec::new(),
            suggestion: None,
            wants: Vec::new(),
            aside: false,
        }
    }

    pub fn on(code: &'static Code, object: &dyn Object, summary: impl Into<Words>) -> Self {
        Self::new(code, Ref::from(object), summary)
    }

    pub fn because(self, cause: Ref) -> Self {
        Self { cause, ..self }
    }

    pub fn fix(self, fix: impl Into<Words>) -> Self {
        Self { fix: fix.into(), ..self }
    }

    pub fn suggest(self, suggestion: Option<Action>) -> Self {
        Self { suggestion, ..self }
    }

    /// Lowers the severity to `severity` if `when`.
    pub fn at_most(self, severity: Severity, when: bool) -> Self {
        Self { severity: if when { self.severity.max(severity) } else { self.severity }, ..self }
    }

    /// Adds a sentence, unless it is empty.
    pub fn and(self, sentence: impl Into<Words>) -> Self {
        let sentence = sentence.into();
        if sentence.is_empty() { self } else { Self { summary: words!("{} {}", self.summary, sentence), ..self } }
    }

    /// Makes it advice while the thing it describes may still resolve itself.
    pub fn unless_early(self, early: bool) -> Self {
        self.at_most(Severity::Info, early).and(if early { "It is too early to call this a fault." } else { "" })
    }

    /// Makes it advice if what was lacking has been provided since the evidence was written.
    pub fn mended(self, mended: bool) -> Self {
        self.at_most(Severity::Info, mended).and(if mended {
            "That has been mended since, so the next try should work."
        } else {
            ""
        })
    }

    pub fn quote(mut self, source: impl Into<Words>, text: &str) -> Self {
        if !text.trim().is_empty() && self.quotes.iter().all(|(_, known)| known != text.trim()) {
            self.quotes.push((source.into(), text.trim().to_owned()));
        }
        self
    }

    pub fn event(self, event: Option<&Event>) -> Self {
        match event {
            Some(event) => self.quote(words!("event {}", event.reason), &event.message),
            None => self,
        }
    }

    pub fn condition(self, condition: &Condition) -> Self {
        let text = [&*condition.reason, &*condition.message].into_iter().filter(|part| !part.is_empty());
        self.quote(words!("condition {}", condition.r#type), &text.collect::<Vec<_>>().join(": "))
    }

    /// The same fault, seen from something that depends on its object.
    pub fn felt_by(mut self, object: Ref) -> Self {
        self.hurts.entry(object.clone()).or_default();
        Self { object, ..self }
    }

    pub fn is_fault(&self) -> bool {
        self.severity != Severity::Info
    }

    pub fn pods(&self) -> usize {
        self.hurts.values().sum()
    }

    fn into_finding(self, weight: usize) -> (Finding, Vec<LogRequest>) {
        let with_pods = |object: &Ref| match self.hurts.get(object) {
            Some(&pods) if pods > 1 => words!("{} ({})", object, count(pods, "pod")),
            _ => words!("{}", object),
        };
        let through = if self.object == self.subject {
            Words::default()
        } else {
            words!("{} is held up by ", with_pods(&self.object))
        };
        let others = self.hurts.keys().filter(|it| ![&self.object, &self.subject].contains(it));
        let others = match (Words::list(others, 3), self.pods()) {
            (none, _) if none.is_empty() => none,
            (others, ..=1) => words!(" It also hurts {}.", others),
            (others, pods) => words!(" It also hurts {}: {} in all.", others, count(pods, "pod")),
        };
        let summary = words!("{}{}: {}{}", through, with_pods(&self.subject), self.summary, others);
        let mut finding =
            Finding::new(self.code, self.object, summary).cause(self.cause).severity(self.severity).weight(weight);
        if !self.fix.is_empty() {
            finding.fix = self.fix;
        }
        (Finding { quotes: self.quotes, suggestions: Vec::from_iter(self.suggestion), ..finding }, self.wants)
    }
}

/// Leaves one fault for each code and cause. `count` combines two counts of the same owner's pods.
pub fn merge(faults: Vec<Fault>, count: fn(usize, usize) -> usize) -> Vec<Fault> {
    if faults.len() < 2 {
        return faults;
    }
    let mut places = HashMap::with_capacity(faults.len());
    let mut merged: Vec<Fault> = Vec::with_capacity(faults.len());
    for mut fault in faults {
        let place = *places.entry((fault.code.name, fault.cause.clone())).or_insert(merged.len());
        let Some(kept) = merged.get_mut(place) else {
            merged.push(fault);
            continue;
        };
        let weight = |it: &Fault| (it.severity, it.aside, it.quotes.is_empty(), it.object != it.subject);
        if weight(&fault) < weight(kept) {
            std::mem::swap(kept, &mut fault);
        }
        if fault.hurts.len() > kept.hurts.len() {
            std::mem::swap(&mut kept.hurts, &mut fault.hurts);
        }
        for (object, pods) in fault.hurts {
            kept.hurts.entry(object).and_modify(|known| *known = count(*known, pods)).or_insert(pods);
        }
    }
    merged
}

/// The findings for these faults, one for each root cause, each with the logs that could tell more. The worst is first.
pub fn rank(faults: Vec<Fault>) -> Vec<(Finding, Vec<LogRequest>)> {
    let mut faults = merge(faults, usize::max);
    faults.sort_by_cached_key(|it| (it.severity, it.aside, std::cmp::Reverse(it.pods() + it.hurts.len())));
    let places = (1..=faults.len()).rev();
    faults.into_iter().zip(places).map(|(fault, place)| fault.into_finding(place)).collect()
}
