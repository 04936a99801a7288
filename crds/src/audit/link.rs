//! The entries that change how a chain is verified: tombstones, checkpoints and closures.

use chrono::{DateTime, Utc};
use serde::{Deserialize, de::IgnoredAny};

use super::{
    ChainId, Entry, Hash, Head, Kind, Line, Mark, PublicKey, Record, SigningKey, record::EVICTABLE_KINDS,
    segment::PRUNED_THROUGH,
};

const LAST_SEQ: &str = "evictedThrough";
const LAST_HASH: &str = "lastHash";

/// All that verification reads of a record, so that kinds and fields from later releases pass.
#[derive(Deserialize)]
pub(super) struct Brief {
    #[serde(default)]
    kind: String,
    #[serde(default)]
    signers: Vec<IgnoredAny>,
    #[serde(default)]
    details: serde_json::Value,
}

impl Brief {
    fn get_detail(&self, kind: &str, key: &str) -> Option<&str> {
        if self.kind == kind { self.details[key].as_str() } else { None }
    }

    pub fn pruned_through(&self) -> u64 {
        self.get_detail("Checkpoint", PRUNED_THROUGH).and_then(|through| through.parse().ok()).unwrap_or(0)
    }

    /// For a tombstone, the `seq` and the hash of the last entry that it replaces.
    pub fn get_evicted_end(&self) -> Option<(u64, Hash)> {
        let seq = self.get_detail("Eviction", LAST_SEQ)?.parse().ok()?;
        let hash = self.get_detail("Eviction", LAST_HASH)?.to_owned().try_into().ok()?;
        Some((seq, hash))
    }

    pub fn get_closure(&self) -> Option<Closure> {
        let get = |key| self.get_detail("Closure", key);
        Some(Closure {
            chain_id: ChainId::parse(get("chainId")?)?,
            cluster: get("cluster")?.into(),
            head: get("head")?.parse().ok()?,
            key: get("key")?.parse().ok()?,
            authenticated: get("authenticated")? == "true",
        })
    }

    /// Holds wherever [`Record::is_evictable`] does.
    pub fn is_evictable(&self) -> bool {
        self.signers.is_empty() && EVICTABLE_KINDS.iter().any(|(_, name)| *name == self.kind)
    }
}

/// The consecutive entries that one line accounts for: itself, or those that a tombstone replaces.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Link {
    /// The `seq` of the first entry.
    pub first: u64,
    /// The `seq` of the last entry.
    pub last: u64,
    /// The hash of the entry before `first`.
    pub prev: Hash,
    /// The hash of the entry `last`.
    pub hash: Hash,
}

impl Link {
    /// Returns `None` if `line` is no entry. This does not check the signature.
    pub fn parse(line: &str) -> Option<Self> {
        let entry = Line(line).parse::<Brief>().ok()?;
        let (last, hash) = entry.record.get_evicted_end().unwrap_or_else(|| (entry.seq, Hash::of(line)));
        Some(Self { first: entry.seq, last, prev: entry.prev, hash })
    }

    /// Returns the line that replaces these entries in the chain of `head`.
    pub fn sign_tombstone(&self, head: &Head, time: DateTime<Utc>, key: &SigningKey) -> serde_json::Result<String> {
        let record = Record {
            kind: Kind::Eviction,
            summary: format!("Entries {} to {} are evicted.", self.first, self.last),
            details: [(LAST_SEQ.into(), self.last.to_string()), (LAST_HASH.into(), self.hash.to_string())].into(),
            ..Record::default()
        };
        Entry { seq: self.first, prev: self.prev, ..head.build_entry(record, time, key) }.sign(key)
    }
}

/// What a `Closure` entry says about a chain that is no longer written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Closure {
    /// The closed chain's identity.
    pub chain_id: ChainId,
    /// The cluster that wrote it.
    pub cluster: String,
    /// Its last entry.
    pub head: Mark,
    /// The key that the last entry names.
    pub key: PublicKey,
    /// Whether the operator holds `key` and checked the signature. If not, the entry does not vouch for the chain.
    pub authenticated: bool,
}

impl Closure {
    /// The record for the current chain.
    pub fn to_record(&self) -> Record {
        let details = [
            ("chainId", self.chain_id.to_string()),
            ("cluster", crate::text::line(&self.cluster, 64)),
            ("head", self.head.to_string()),
            ("key", self.key.to_string()),
            ("authenticated", self.authenticated.to_string()),
        ];
        Record {
            kind: Kind::Closure,
            summary: format!("Chain {} is closed.", self.chain_id),
            details: details.map(|(key, value)| (key.into(), value)).into(),
            ..Record::default()
        }
    }
}
