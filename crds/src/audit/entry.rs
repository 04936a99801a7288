//! An entry, and the line that stores it.
//!
//! A line is one JSON object whose last member is `sig`. The signature covers the bytes before that member and the
//! hash covers the whole line. Neither depends on parsing, so a field added later breaks no entry and no reader.

use std::{fmt, str::FromStr};

use chrono::{DateTime, Utc};
use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};

use super::{ChainId, PublicKey, Record, SigningKey};
use crate::is_default;

const VERSION: u32 = 1;
const BEFORE_SIGNATURE: &str = r#","sig":""#;
const AFTER_SIGNATURE: &str = r#""}"#;

/// There are two, so that a flood of investigations cannot push out an action.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Chain {
    /// Requests, and what became of them.
    #[default]
    Actions,
    /// Investigations, and calls that admission refused.
    Reads,
}

impl Chain {
    /// Both chains.
    pub const ALL: [Self; 2] = [Self::Actions, Self::Reads];

    /// Its name in entries, labels and flags.
    pub fn name(self) -> &'static str {
        match self {
            Self::Actions => "actions",
            Self::Reads => "reads",
        }
    }
}

impl fmt::Display for Chain {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())
    }
}

impl FromStr for Chain {
    type Err = &'static str;

    fn from_str(written: &str) -> Result<Self, Self::Err> {
        Self::ALL.into_iter().find(|chain| chain.name() == written).ok_or("the chains are actions and reads")
    }
}

/// The SHA-256 of a line, without its line ending. Written in hex.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Hash([u8; 32]);

impl Hash {
    /// The hash of `line`.
    pub fn of(line: &str) -> Self {
        let mut bytes = [0; 32];
        bytes.copy_from_slice(digest(&SHA256, line.as_bytes()).as_ref());
        Self(bytes)
    }
}

impl fmt::Display for Hash {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&hex::encode(self.0))
    }
}

impl TryFrom<String> for Hash {
    type Error = hex::FromHexError;

    fn try_from(written: String) -> Result<Self, Self::Error> {
        hex::FromHex::from_hex(written).map(Self)
    }
}

impl From<Hash> for String {
    fn from(hash: Hash) -> Self {
        hash.to_string()
    }
}

/// A record at its place in a chain.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry<R = Record> {
    /// The format's version.
    pub v: u32,
    /// Which chain it is in.
    pub chain: Chain,
    /// Its place there, from 1.
    pub seq: u64,
    /// When it was written.
    pub time: DateTime<Utc>,
    /// What it says.
    #[serde(flatten)]
    pub record: R,
    /// The UID of the cluster's kube-system namespace.
    pub cluster: String,
    /// The chain's identity.
    #[serde(default, rename = "chainId", skip_serializing_if = "is_default")]
    pub chain_id: ChainId,
    /// The hash of the line before; zeros for the first.
    pub prev: Hash,
    /// In `actions`, the hash of the last earlier line that is not `evictable`. It proves that no tombstone hides one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub anchor: Option<Hash>,
    /// In `actions`, whether a tombstone may replace this line.
    #[serde(default, skip_serializing_if = "is_default")]
    pub evictable: bool,
    /// The key that signed it.
    pub key: PublicKey,
    /// Where the key changes: the old key's signature over `prev` and the new key.
    #[serde(default, skip_serializing_if = "is_default")]
    pub endorsement: String,
}

impl<R> Entry<R> {
    /// Whether `old` handed the chain over to this entry's key, at this place.
    pub fn is_endorsed_by(&self, old: &PublicKey) -> bool {
        old.signed(handover(self.prev, self.key).as_bytes(), &self.endorsement)
    }
}

impl Entry {
    /// Returns the line that stores this entry.
    pub(super) fn sign(&self, key: &SigningKey) -> serde_json::Result<String> {
        let mut line = ascii(serde_json::to_string(self)?);
        line.pop();
        let signature = key.sign(line.as_bytes());
        line.extend([BEFORE_SIGNATURE, &signature, AFTER_SIGNATURE]);
        Ok(line)
    }
}

// Unlike an entry, this does not start with a brace, so one signature cannot pass for the other.
fn handover(prev: Hash, new: PublicKey) -> String {
    format!("countersign audit key {new} after {prev}")
}

/// The same JSON in printable ASCII, which no terminal obeys and no shell or code page changes on its way to a file.
fn ascii(json: String) -> String {
    if json.bytes().all(|byte| byte <= b'~') {
        return json;
    }
    let mut plain = String::new();
    for unit in json.encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte @ ..=b'~') => plain.push(byte.into()),
            _ => plain.push_str(&format!("\\u{unit:04x}")),
        }
    }
    plain
}

/// Where a chain ends.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Head {
    /// Which chain.
    pub chain: Chain,
    /// Whose chain.
    pub cluster: String,
    /// The chain's identity.
    pub chain_id: ChainId,
    /// The last entry's place; 0 for an empty chain.
    pub seq: u64,
    /// The last line's hash.
    pub hash: Hash,
    /// The hash of the last line that is not `evictable`.
    pub anchor: Hash,
    /// The key that signed the last line.
    pub key: Option<PublicKey>,
}

impl Head {
    /// A chain without entries.
    pub fn empty(chain: Chain, cluster: &str) -> Self {
        Self {
            chain,
            cluster: cluster.into(),
            chain_id: ChainId::default(),
            seq: 0,
            hash: Hash::default(),
            anchor: Hash::default(),
            key: None,
        }
    }

    /// The chain that ends in `entry`, whose line has `hash`.
    pub fn at<R>(entry: &Entry<R>, hash: Hash) -> Self {
        Self {
            chain: entry.chain,
            cluster: entry.cluster.clone(),
            chain_id: entry.chain_id.clone(),
            seq: entry.seq,
            hash,
            anchor: entry.anchor.filter(|_| entry.evictable).unwrap_or(hash),
            key: Some(entry.key),
        }
    }

    /// The next entry, without `anchor` and `endorsement`.
    pub(super) fn build_entry(&self, record: Record, time: DateTime<Utc>, key: &SigningKey) -> Entry {
        Entry {
            v: VERSION,
            chain: self.chain,
            seq: self.seq + 1,
            time,
            record,
            cluster: self.cluster.clone(),
            chain_id: self.chain_id.clone(),
            prev: self.hash,
            key: key.public(),
            ..Entry::default()
        }
    }

    /// Makes the next entry and its line, and moves on to it. A change of key needs the old one as `endorser`.
    pub fn extend(
        &mut self,
        record: Record,
        time: DateTime<Utc>,
        key: &SigningKey,
        endorser: Option<&SigningKey>,
    ) -> serde_json::Result<(Entry, String)> {
        let mut entry = self.build_entry(record, time, key);
        if let Some(old) = endorser {
            entry.endorsement = old.sign(handover(self.hash, key.public()).as_bytes());
        }
        if self.chain == Chain::Actions {
            entry.anchor = Some(self.anchor);
            entry.evictable = entry.record.is_evictable();
        }
        let line = entry.sign(key)?;
        *self = Self::at(&entry, Hash::of(&line));
        Ok((entry, line))
    }
}

/// A stored line, without its line ending.
#[derive(Clone, Copy, Debug)]
pub struct Line<'a>(pub &'a str);

/// Why a line is no entry.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LineError {
    /// Not the JSON of an entry. The parser's own message would quote the line.
    #[error("it is not an audit entry (at column {0})")]
    Malformed(usize),
    /// From a later release.
    #[error("it has format version {0}; upgrade Countersign to read it")]
    Version(u32),
}

impl Line<'_> {
    /// Reads the entry, with as much of its record as `R` asks for. This does not check the signature.
    pub fn parse<R: serde::de::DeserializeOwned>(self) -> Result<Entry<R>, LineError> {
        let entry: Entry<R> = serde_json::from_str(self.0).map_err(|error| LineError::Malformed(error.column()))?;
        if entry.v == VERSION { Ok(entry) } else { Err(LineError::Version(entry.v)) }
    }

    /// Whether `key` signed exactly these bytes.
    pub fn is_signed_by(self, key: &PublicKey) -> bool {
        let parts = self.0.strip_suffix(AFTER_SIGNATURE).and_then(|rest| rest.rsplit_once(BEFORE_SIGNATURE));
        parts.is_some_and(|(body, signature)| key.signed(body.as_bytes(), signature))
    }
}
