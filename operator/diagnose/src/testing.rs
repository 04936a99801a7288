//! Runs a check on objects that a test writes down.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use countersign_crds::{Check, InvestigationSpec, InvestigationStatus, NotChecked, Target};
use serde_json::Value;

use crate::{
    Fetch, Knowledge, Outcome, Question, Reach, Read, Settings, Unread, View, attempt,
    model::{Kind, Str, group_of},
    view::Session,
};

type Answerer = Box<dyn Fn(&Fetch) -> Option<Result<String, Unread>>>;

/// A cluster in which everything can be read, asked about all namespaces. An object without one is in `shop`.
pub struct Cluster {
    pub knowledge: Knowledge,
    pub spec: InvestigationSpec,
    pub settings: Settings,
    pub reach: Reach,
    pub now: DateTime<Utc>,
    answerers: Vec<Answerer>,
}

/// What a check said.
#[derive(Debug)]
pub struct Said {
    pub status: InvestigationStatus,
    pub evidence: Value,
}

impl Cluster {
    /// The default time of a test.
    pub const NOW: &str = "2027-01-01T12:00:00Z";

    /// From YAML or JSON: objects, arrays or lists, in any number of documents.
    pub fn new(documents: &str) -> Self {
        let empty = Self {
            knowledge: Knowledge { server_version: "v1.34.3".into(), ..Knowledge::default() },
            spec: InvestigationSpec { all_namespaces: true, ..InvestigationSpec::default() },
            settings: Settings::default(),
            reach: Reach::Cluster,
            now: Self::NOW.parse().unwrap(),
            answerers: Vec::new(),
        };
        let values = serde_json::from_str(documents).map(|value| vec![value]);
        values.unwrap_or_else(|_| serde_saphyr::from_multiple(documents).unwrap()).into_iter().fold(empty, Self::with)
    }

    /// Adds or replaces an object, an array or a list. `apiVersion` may be left out for a kind in the table.
    pub fn with(mut self, mut value: Value) -> Self {
        if let Some(items) = value.as_array().or(value["items"].as_array()) {
            return items.iter().cloned().fold(self, Self::with);
        }
        let (version, name) = (value["apiVersion"].as_str().unwrap_or_default(), value["kind"].as_str().unwrap());
        let kind = Kind::of(version, name)
            .unwrap_or_else(|| Kind::custom(group_of(version), name, &format!("{}s", name.to_lowercase()), true));
        if kind.is_namespaced() && value["metadata"]["namespace"].is_null() {
            value["metadata"]["namespace"] = "shop".into();
        }
        self.knowledge.snapshot.insert(kind.parse(&value.to_string()).unwrap());
        self.install(kind)
    }

    /// Serves an optional kind, even without objects.
    pub fn install(mut self, kind: Kind) -> Self {
        if kind.is_optional() && !self.knowledge.installed.contains(&kind) {
            self.knowledge.installed.push(kind);
        }
        self
    }

    pub fn at(self, now: &str) -> Self {
        Self { now: now.parse().unwrap(), ..self }
    }

    pub fn namespace(mut self, namespace: &str) -> Self {
        (self.spec.namespace, self.spec.all_namespaces) = (Some(namespace.into()), false);
        self
    }

    /// As a tenant's Investigation in `namespace`, which sees nothing beyond it.
    pub fn confined_to(self, namespace: &str) -> Self {
        Self { reach: Reach::Namespace, ..self.namespace(namespace) }
    }

    pub fn target(mut self, kind: &str, name: &str) -> Self {
        self.spec.target = Some(Target { kind: kind.into(), name: name.into(), ..Target::default() });
        self.spec.all_namespaces = false;
        self
    }

    pub fn forbid(mut self, kind: Kind) -> Self {
        self.knowledge.settle(Read { kind, namespace: Str::default() }, Err(Unread::FORBIDDEN));
        self
    }

    /// Gives a container's current or previous log. One that is not given is unavailable.
    pub fn log(self, pod: &str, container: &str, previous: bool, text: &str) -> Self {
        let (pod, container, text) = (Str::from(pod), Str::from(container), text.to_owned());
        self.answering(move |fetch| match fetch {
            Fetch::Log(log) if log.pod == pod && log.container == container && log.previous == previous => {
                Some(Ok(text.clone()))
            }
            _ => None,
        })
    }

    /// Answers fetches of any sort.
    pub fn answering(mut self, answerer: impl Fn(&Fetch) -> Option<Result<String, Unread>> + 'static) -> Self {
        self.answerers.push(Box::new(answerer));
        self
    }

    /// Hands out a view, and a way to take what it has noted.
    pub fn look<T>(self, look: impl FnOnce(View<'_>, &dyn Fn() -> Vec<NotChecked>) -> T) -> T {
        let own = self.spec.namespace.as_deref().unwrap_or("shop");
        let question = Question::new(&self.spec, own, self.reach, &[], self.now, Arc::new(self.settings)).unwrap();
        let session = Session::new(&question, &self.knowledge);
        look(View::new(&session), &|| Vec::from_iter(session.not_checked.take()))
    }

    pub fn run(mut self, check: Check) -> Said {
        self.spec.check = check;
        let own = self.spec.namespace.as_deref().unwrap_or("shop");
        let settings = Arc::new(self.settings);
        let outcome =
            match Question::new(&self.spec, own, self.reach, &self.knowledge.installed, self.now, settings.clone()) {
                Err(failure) => Outcome::failed(&failure, Vec::new(), self.now, &settings),
                Ok(question) => loop {
                    let run = attempt(&question, &self.knowledge);
                    let forbidden = |read: &Read| matches!(self.knowledge.verdict(read.kind, ""), Some(Err(_)));
                    let refused: Vec<_> = run.open.reads.into_iter().filter(forbidden).collect();
                    if let Some(outcome) = run.outcome.filter(|_| refused.is_empty()) {
                        break outcome;
                    }
                    refused.into_iter().for_each(|read| self.knowledge.settle(read, Err(Unread::FORBIDDEN)));
                    for fetch in run.open.fetches {
                        let answer = self.answerers.iter().find_map(|answerer| answerer(&fetch));
                        self.knowledge.fetched.insert(fetch, answer.unwrap_or(Err(Unread::UNAVAILABLE)));
                    }
                },
            };
        for finding in &outcome.status.findings {
            assert!(
                crate::codes_of(check).iter().any(|code| code.name == finding.code),
                "{} is not declared",
                finding.code
            );
        }
        let evidence =
            outcome.evidence.map(|evidence| serde_json::from_slice(&evidence.to_json(usize::MAX).0).unwrap());
        Said { status: outcome.status, evidence: evidence.unwrap_or_default() }
    }
}

impl Said {
    /// The codes of all findings, ranked, also past the tenth.
    pub fn codes(&self) -> Vec<&str> {
        self.evidence["findings"].as_array().into_iter().flatten().filter_map(|it| it["code"].as_str()).collect()
    }

    /// The top finding with this code.
    pub fn finding(&self, code: &str) -> countersign_crds::Finding {
        let at = self.codes().iter().position(|found| *found == code);
        let at = at.unwrap_or_else(|| panic!("no {code} in {:#?}", self.status));
        serde_json::from_value(self.evidence["findings"][at].clone()).unwrap()
    }
}
