//! The entries of one write, signed but not stored yet.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use countersign_crds::audit::{Entry, Kind, Record, SigningKey};

use super::{Appended, AuditError, recover::Tip};
use crate::keys::Ring;

/// A write takes no more records once its segment is this large.
const GROUP_BYTES: usize = 48 << 10;
/// With the rest of its segment, this stays well below a ConfigMap's 1 MiB.
pub const MAX_ENTRY_BYTES: usize = 768 << 10;

pub struct Draft<'a> {
    pub tip: Tip,
    pub entries: Vec<Arc<Entry>>,
    key: &'a SigningKey,
    now: DateTime<Utc>,
}

impl<'a> Draft<'a> {
    /// Starts with what the chain owes: word of a new key, and of damage from entry `damaged` on.
    pub fn new(tip: Tip, ring: &'a Ring, now: DateTime<Utc>, damaged: Option<u64>) -> Result<Self, AuditError> {
        let last_key = tip.head.key;
        let mut draft = Self { key: ring.next_audit_key(last_key, now), tip, entries: Vec::new(), now };
        if last_key != Some(draft.key.public()) {
            let endorser = last_key.and_then(|old| ring.audit_key(old));
            let summary = match endorser {
                Some(_) => "The signing key was rotated.",
                None => "The chain starts.",
            };
            draft.push(Record { kind: Kind::Key, summary: summary.into(), ..Record::default() }, endorser)?;
        }
        if let Some(place) = damaged {
            let summary = format!("The chain was found broken at entry {place}.");
            draft.push(Record { kind: Kind::Damage, summary, ..Record::default() }, None)?;
        }
        Ok(draft)
    }

    /// Adds records from the front of `records`, at least one, and answers for each that it took.
    pub fn take(&mut self, records: &[Record], stored: impl Fn(&str) -> bool) -> Vec<Result<Appended, AuditError>> {
        let mut answers = Vec::new();
        for record in records {
            let once = &record.once;
            let taken =
                !once.is_empty() && (stored(once) || self.entries.iter().any(|entry| entry.record.once == *once));
            answers.push(if taken {
                Ok(Appended::Already)
            } else {
                self.push(record.clone(), None).map(|()| Appended::New)
            });
            if self.tip.open.lines.len() >= GROUP_BYTES {
                break;
            }
        }
        answers
    }

    pub fn push(&mut self, record: Record, endorser: Option<&SigningKey>) -> Result<(), AuditError> {
        let mut head = self.tip.head.clone();
        let signed = head.extend(record, self.now, self.key, endorser);
        let (entry, line) = signed.map_err(|error| AuditError::Unavailable(error.to_string()))?;
        if line.len() > MAX_ENTRY_BYTES {
            return Err(AuditError::TooLarge(line.len()));
        }
        self.tip.head = head;
        self.tip.open.lines.extend([&line, "\n"]);
        self.entries.push(Arc::new(entry));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use countersign_crds::audit::{Chain, Head};

    use super::*;
    use crate::{clock, keys::Stored};

    #[test]
    fn a_group_takes_each_once_key_once_and_survives_an_oversized_record() {
        let now = clock::now();
        let ring = Ring::new(vec![Stored::generate(&[], now, false).unwrap()]).unwrap();
        let mut draft = Draft::new(Tip::after(Head::empty(Chain::Actions, "ours"), None), &ring, now, None).unwrap();
        let record = |(once, bytes): (&str, usize)| Record {
            once: once.into(),
            summary: "x".repeat(bytes),
            ..Record::default()
        };
        let records = [("a", 1), ("a", 1), ("stored", 1), ("", MAX_ENTRY_BYTES), ("", 1), ("", GROUP_BYTES), ("b", 1)];
        let answers: Vec<_> =
            draft.take(&records.map(record), |once| once == "stored").into_iter().map(Result::ok).collect();
        let (new, already) = (Some(Appended::New), Some(Appended::Already));
        assert_eq!(answers, [new, already, already, None, new, new], "the last waits for the next write");
        assert_eq!((draft.tip.head.seq, draft.tip.open.lines.lines().count()), (4, 4), "with the Key entry");
    }
}
