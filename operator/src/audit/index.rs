//! The recent entries of a chain, in memory. Those of a request that has ended are seldom read, and are kept packed.

use std::{
    collections::{BTreeMap, HashMap},
    hash::{BuildHasher, RandomState},
    sync::Arc,
};

use chrono::{DateTime, TimeDelta, Utc};
use countersign_crds::{
    ObjectRef, RequestPhase,
    audit::{Entry, Kind},
};
use flate2::{Compression, read::DeflateDecoder, write::DeflateEncoder};

/// How far back the index reaches.
pub const WINDOW: TimeDelta = TimeDelta::hours(48);

/// Holds only entries that this replica wrote or found genuine.
#[derive(Default)]
pub struct Index {
    by_seq: BTreeMap<u64, Arc<Entry>>,
    by_once: HashMap<String, Arc<Entry>>,
    /// By the place of their outcome.
    ended: BTreeMap<u64, Ended>,
    /// From the digest of a `once` key to that place.
    ended_by_once: HashMap<u64, u64>,
    hasher: RandomState,
}

/// What the guards ask about a request that has ended, so that they unpack nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fate {
    /// The time of its intent, if it came that far.
    pub began: Option<DateTime<Utc>>,
    pub ended: DateTime<Utc>,
    pub phase: RequestPhase,
    pub reason: Arc<str>,
    pub requester: Arc<str>,
}

/// A request's entries up to its outcome. They repeat each other, so together they compress well.
struct Ended {
    first_seq: u64,
    fate: Fate,
    target_digest: u64,
    packed: Box<[u8]>,
}

impl Ended {
    fn entries(&self) -> impl Iterator<Item = Arc<Entry>> + use<> {
        let json = std::io::read_to_string(DeflateDecoder::new(&*self.packed)).unwrap_or_default();
        serde_json::from_str::<Vec<Arc<Entry>>>(&json).into_iter().flatten()
    }
}

fn pack(entries: &[Arc<Entry>]) -> std::io::Result<Box<[u8]>> {
    let mut encoder = DeflateEncoder::new(Vec::new(), Compression::default());
    std::io::Write::write_all(&mut encoder, &serde_json::to_vec(entries)?)?;
    // A copy, because shrinking in place would keep the larger block.
    Ok(encoder.finish()?.as_slice().into())
}

impl Index {
    /// A reload brings some entries a second time. A key that was forgotten may have been used again since.
    pub fn insert(&mut self, entry: Arc<Entry>) {
        let once = &entry.record.once;
        if !once.is_empty() {
            if self.find(once).is_some_and(|known| known.seq >= entry.seq) {
                return;
            }
            self.by_once.insert(once.clone(), entry.clone());
        }
        self.by_seq.insert(entry.seq, entry.clone());
        if let Some(phase) = entry.record.outcome {
            self.put_away(&entry, phase);
        }
    }

    fn put_away(&mut self, outcome: &Entry, phase: RequestPhase) {
        let is_its_own = |entry: &&Arc<Entry>| entry.record.uid == outcome.record.uid && !entry.record.once.is_empty();
        let entries =
            Vec::from_iter(self.by_seq.range(..=outcome.seq).map(|(_, entry)| entry).filter(is_its_own).cloned());
        let (Some(first), Ok(packed)) = (entries.first(), pack(&entries)) else { return };
        let target_digest = self.hasher.hash_one(outcome.record.target.as_ref());
        let began = entries.iter().find(|entry| entry.record.kind == Kind::Intent).map(|intent| intent.time);
        let fate = Fate {
            began,
            ended: outcome.time,
            phase,
            reason: outcome.record.reason.as_str().into(),
            requester: outcome.record.requester.as_str().into(),
        };
        self.ended.insert(outcome.seq, Ended { first_seq: first.seq, fate, target_digest, packed });
        for entry in entries {
            self.by_seq.remove(&entry.seq);
            self.by_once.remove(&entry.record.once);
            self.ended_by_once.insert(self.hasher.hash_one(&entry.record.once), outcome.seq);
        }
    }

    pub fn forget_old(&mut self, now: DateTime<Utc>) {
        while let Some(oldest) = self.by_seq.first_entry().filter(|oldest| oldest.get().time < now - WINDOW) {
            let Entry { seq, record, .. } = &*oldest.remove();
            if self.by_once.get(&record.once).is_some_and(|newest| newest.seq == *seq) {
                self.by_once.remove(&record.once);
            }
        }
        let remembered = self.ended.len();
        while let Some(oldest) = self.ended.first_entry().filter(|oldest| oldest.get().fate.ended < now - WINDOW) {
            oldest.remove();
        }
        if self.ended.len() < remembered {
            let oldest = self.ended.keys().next();
            self.ended_by_once.retain(|_, place| oldest.is_some_and(|oldest| *place >= *oldest));
        }
    }

    pub fn find(&self, once: &str) -> Option<Arc<Entry>> {
        self.by_once.get(once).cloned().or_else(|| {
            let ended = self.ended.get(self.ended_by_once.get(&self.hasher.hash_one(once))?)?;
            ended.entries().find(|entry| entry.record.once == once)
        })
    }

    /// All but those that led to a request's outcome, oldest first.
    pub fn open(&self) -> impl Iterator<Item = &Arc<Entry>> {
        self.by_seq.values()
    }

    /// Of the requests for this target, in the order in which they ended.
    pub fn fates(&self, target: &ObjectRef) -> Vec<Fate> {
        let digest = self.hasher.hash_one(Some(target));
        self.ended.values().filter(|ended| ended.target_digest == digest).map(|ended| ended.fate.clone()).collect()
    }

    /// The place of the oldest entry.
    pub fn first_seq(&self) -> Option<u64> {
        self.ended.values().map(|ended| ended.first_seq).chain(self.by_seq.keys().next().copied()).min()
    }
}

#[cfg(test)]
mod tests {
    use countersign_crds::audit::Record;

    use super::*;
    use crate::clock;

    fn target(name: &str) -> ObjectRef {
        ObjectRef::new("Deployment", "shop", name)
    }

    /// Three requests that overlap. `a` and `b` end, `a` gets a late entry, and `c` has the target of `a`.
    fn story(time: DateTime<Utc>) -> Vec<Arc<Entry>> {
        let keys = ["plan/a", "plan/b", "intent/a", "plan/c", "end/b", "end/a", "share/a"];
        let entry = |(once, seq): (&str, u64)| {
            let (step, uid) = once.split_once('/').unwrap();
            let record = Record {
                kind: if step == "intent" { Kind::Intent } else { Kind::Plan },
                once: once.into(),
                uid: uid.into(),
                target: Some(target(if uid == "b" { "other" } else { "web" })),
                outcome: (step == "end").then_some(RequestPhase::Succeeded),
                details: [("step".into(), step.into())].into(),
                ..Record::default()
            };
            Arc::new(Entry { seq, time, record, ..Entry::default() })
        };
        keys.into_iter().zip(1..).map(entry).collect()
    }

    #[test]
    fn an_ended_request_is_packed_and_found_whole_until_it_is_old() {
        let (mut index, now) = (Index::default(), clock::now());
        let story = story(now);
        story.iter().chain(&story).for_each(|entry| index.insert(entry.clone()));
        index.forget_old(now + WINDOW);
        for entry in &story {
            assert_eq!(index.find(&entry.record.once).as_ref(), Some(entry));
        }
        assert_eq!(index.find("end/c"), None);
        assert_eq!(Vec::from_iter(index.open().map(|entry| entry.seq)), [4, 7]);
        let fate =
            |began| Fate { began, ended: now, phase: RequestPhase::Succeeded, reason: "".into(), requester: "".into() };
        assert_eq!(["web", "other"].map(|name| index.fates(&target(name))), [[fate(Some(now))], [fate(None)]]);
        assert_eq!(index.first_seq(), Some(1));

        index.forget_old(now + WINDOW + TimeDelta::seconds(1));
        assert_eq!((index.first_seq(), index.by_once.len(), index.ended_by_once.len()), (None, 0, 0));
    }

    #[test]
    fn expired_entries_that_a_reload_brings_back_take_no_newer_one_with_them() {
        let (mut index, now) = (Index::default(), clock::now());
        let mut story = story(now - WINDOW * 2);
        story[6] = Arc::new(Entry { time: now, ..Entry::clone(&story[6]) });
        story.push(Arc::new(Entry { seq: 8, time: now, ..Entry::clone(&story[3]) }));
        for _reload in 0..2 {
            story.iter().for_each(|entry| index.insert(entry.clone()));
            index.forget_old(now);
            let found = ["end/a", "share/a", "plan/c"].map(|once| index.find(once).map(|entry| entry.seq));
            assert_eq!(found, [None, Some(7), Some(8)]);
        }
    }
}
