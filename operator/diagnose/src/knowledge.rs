//! All that a check may be told, and what is known about whether it may.

use std::{borrow::Cow, collections::BTreeMap};

use foldhash::HashMap;

use crate::{Fetch, Snapshot, model::Kind, model::Str};

/// Why something could not be read. It is our own text, never the cluster's.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Unread(pub Cow<'static, str>);

impl Unread {
    /// The requester may not see it.
    pub const FORBIDDEN: Self = Self::because("Forbidden");
    /// The Investigation is confined to its namespace.
    pub const OUT_OF_SCOPE: Self = Self::because("OutOfScope");
    /// The operator itself has no right to it.
    pub const NOT_GRANTED: Self = Self::because("NotGrantedToOperator");
    /// Its watch has fallen behind.
    pub const STALE: Self = Self::because("Stale");
    /// The files do not hold it.
    pub const NOT_IN_FILES: Self = Self::because("NotInFiles");
    /// No answer came in time.
    pub const TIMEOUT: Self = Self::because("Timeout");
    /// Its source failed, or does not have it.
    pub const UNAVAILABLE: Self = Self::because("Unavailable");
    /// It is one more than an investigation may fetch.
    pub const TOO_MANY: Self = Self::because("TooMany");
    /// It is the operator's own, or a debug session's.
    pub const PRIVATE: Self = Self::because("Private");
    /// It is being fetched, and the check will run again.
    pub const PENDING: Self = Self::because("Pending");

    /// Any other reason.
    pub const fn because(why: &'static str) -> Self {
        Self(Cow::Borrowed(why))
    }
}

/// One kind in one namespace or, if that is empty, in the whole cluster.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Read {
    /// The kind.
    pub kind: Kind,
    /// The namespace, or empty.
    pub namespace: Str,
}

/// One object's name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address {
    /// Its kind.
    pub kind: Kind,
    /// Empty if it is cluster-scoped.
    pub namespace: Str,
    /// Its name.
    pub name: Str,
}

/// What a source has gathered for one investigation.
#[derive(Debug, Default)]
pub struct Knowledge {
    /// The objects. It may hold more than the requester may see: `reads` decides.
    pub snapshot: Snapshot,
    /// The API server's `gitVersion`, or empty.
    pub server_version: Str,
    /// The optional kinds that the cluster serves.
    pub installed: Vec<Kind>,
    /// For each kind, the namespaces in which it is settled whether it can be read. Empty stands for all.
    pub reads: BTreeMap<Kind, BTreeMap<Str, Result<(), Unread>>>,
    /// Objects that exist but could not be decoded.
    pub undecodable: Vec<Address>,
    /// Objects that files wrote in a beta version of their API, and that version.
    pub beta_manifests: Vec<(Address, Str)>,
    /// Live data.
    pub fetched: HashMap<Fetch, Result<String, Unread>>,
}

impl Knowledge {
    /// Settles whether something can be read.
    pub fn settle(&mut self, read: Read, verdict: Result<(), Unread>) {
        self.reads.entry(read.kind).or_default().insert(read.namespace, verdict);
    }

    /// Whether `kind` can be read in `namespace`, if that is settled.
    pub fn verdict(&self, kind: Kind, namespace: &str) -> Option<&Result<(), Unread>> {
        let settled = self.reads.get(&kind)?;
        // A refusal for the whole cluster says nothing of one namespace; any other verdict holds in each.
        settled.get(namespace).or(settled.get("").filter(|verdict| **verdict != Err(Unread::FORBIDDEN)))
    }
}
