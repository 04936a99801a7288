//! Fills Countersign's snapshot from a cluster or from files, and gets the live data that checks ask for.

pub mod api;
pub mod cache;
pub mod client;
pub mod discovery;
mod drive;
mod fetch;
pub mod files;
pub mod local;
pub mod prometheus;
mod samples;
mod split;
pub mod tls;

use std::sync::Arc;

use countersign_crds::{InvestigationSpec, InvestigationStatus, evidence::MAX_JSON_BYTES};
use countersign_diagnose::{
    Address, Knowledge, Outcome, Read, Unread,
    model::{Kind, Object, Str},
};
pub use drive::{Source, drive};
pub use fetch::Fetcher;

/// What an investigation without an operator gives.
#[derive(Clone, Debug)]
pub struct Answer {
    /// As the operator would write it.
    pub status: InvestigationStatus,
    /// The bulk data, as JSON; empty if the investigation failed.
    pub evidence: Vec<u8>,
    /// What was left out of it.
    pub cut: Vec<String>,
}

impl Answer {
    fn new(outcome: Outcome, spec: &InvestigationSpec) -> Self {
        let (evidence, cut) = outcome.evidence.map(|evidence| evidence.to_json(MAX_JSON_BYTES)).unwrap_or_default();
        Self { status: InvestigationStatus { run: spec.run, ..outcome.status }, evidence, cut }
    }
}

/// An object, or the name of one that cannot be decoded.
type Projected = Result<Arc<dyn Object>, Address>;

fn project(kind: Kind, json: &str) -> Projected {
    kind.parse(json).map_err(|error| {
        let meta = serde_json::from_str::<api::Head>(json).unwrap_or_default().metadata;
        // The error's text can hold a value of the object's.
        tracing::warn!(%kind, namespace = ?meta.namespace, name = ?meta.name, column = error.column(), "cannot decode");
        Address { kind, namespace: meta.namespace, name: meta.name }
    })
}

fn address(object: &dyn Object) -> Address {
    Address { kind: object.kind(), namespace: object.meta().namespace.clone(), name: object.meta().name.clone() }
}

fn learn(knowledge: &mut Knowledge, object: Projected) {
    match object {
        Ok(object) => knowledge.snapshot.insert(object),
        Err(address) => knowledge.undecodable.push(address),
    }
}

/// Where it is not known which optional kinds are served, none may pass for absent.
fn unknown_optional_kinds(knowledge: &mut Knowledge, why: &Unread) {
    for &kind in Kind::ALL.iter().filter(|kind| kind.is_optional()) {
        knowledge.installed.push(kind);
        knowledge.settle(Read { kind, namespace: Str::default() }, Err(why.clone()));
    }
}
