//! The identity of a chain.

use std::fmt;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

const LEGACY_NAME: &str = "legacy";
const TIMESTAMP_DIGITS: usize = 8;

/// Distinguishes the chains that an install has started or restored. A later chain compares greater.
///
/// It is a timestamp and a random suffix, in hex. The default is the identity of a chain that the first release started.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ChainId(String);

impl ChainId {
    /// Returns an identity that is greater than `self`, even if `now` is earlier than the timestamp in `self`.
    pub fn create_successor(&self, now: DateTime<Utc>, random_hex: &str) -> Self {
        let timestamp = self.0.get(..TIMESTAMP_DIGITS).and_then(|digits| i64::from_str_radix(digits, 16).ok());
        let timestamp = now.timestamp().max(timestamp.unwrap_or(0) + 1);
        Self(format!("{timestamp:0TIMESTAMP_DIGITS$x}{random_hex}"))
    }

    /// Reads what `Display` writes. A timestamp that leaves no room for a successor is invalid.
    pub fn parse(text: &str) -> Option<Self> {
        if text == LEGACY_NAME {
            return Some(Self::default());
        }
        let is_hex = text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
        let is_valid = is_hex && (TIMESTAMP_DIGITS..=32).contains(&text.len()) && !text.starts_with("ffffffff");
        is_valid.then(|| Self(text.into()))
    }

    /// Whether the first release started the chain. Its entries and segment names hold no identity.
    pub fn is_legacy(&self) -> bool {
        self.0.is_empty()
    }
}

impl fmt::Display for ChainId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_legacy() { out.write_str(LEGACY_NAME) } else { self.0.escape_default().fmt(out) }
    }
}
