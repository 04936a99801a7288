//! Summarizes a chain's segments for compaction, without keeping their lines.

use std::{
    collections::HashSet,
    hash::{BuildHasher, RandomState},
    sync::Arc,
};

use chrono::{DateTime, Utc};
use countersign_crds::audit::{
    Chain, Entry, Hash, Kind, Line, Link, PublicKey,
    segment::{OverlapFilter, SegmentId},
};

use super::eviction::Candidate;

pub struct SegmentSummary {
    pub id: SegmentId,
    /// Of all its lines, to detect a change between the scan and the rewrite.
    pub content_hash: Hash,
    pub last: u64,
    /// Without the lines that an overlapping segment accounts for.
    pub bytes: usize,
    pub first_time: Option<DateTime<Utc>>,
    /// The keys whose signatures authenticate its lines. `None` if it is damaged.
    pub keys: Option<Vec<PublicKey>>,
}

#[derive(Default)]
pub struct ChainScan {
    pub segments: Vec<SegmentSummary>,
    pub tombstone_ends: HashSet<u64>,
    /// Each with the digest of its request's UID.
    candidates: Vec<(Candidate, u64)>,
    /// The digests of the UIDs of the requests that a person decided on.
    decided_requests: HashSet<u64>,
    requesters: HashSet<Arc<str>>,
    seen_keys: HashSet<PublicKey>,
    /// The old and the new key of each rotation, oldest first.
    rotations: Vec<(PublicKey, PublicKey)>,
    overlap: OverlapFilter,
    hasher: RandomState,
}

struct ParsedLine<'a> {
    text: &'a str,
    entry: Entry,
    link: Link,
}

impl<'a> ParsedLine<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        Some(Self { text, entry: Line(text).parse().ok()?, link: Link::parse(text)? })
    }

    fn is_tombstone(&self) -> bool {
        self.entry.record.kind == Kind::Eviction
    }

    fn follows(&self, previous: &Link) -> bool {
        let is_overlapping = self.is_tombstone() && (self.link.first..self.link.last).contains(&previous.last);
        is_overlapping || (self.link.first, self.link.prev) == (previous.last.saturating_add(1), previous.hash)
    }
}

/// Returns the keys that signed `lines`, if they are linked and start at `id.first`. A signature also authenticates
/// the lines before it, back to the last tombstone.
fn authenticate_lines(id: &SegmentId, lines: &[ParsedLine]) -> Option<Vec<PublicKey>> {
    if lines.first()?.link.first != id.first {
        return None;
    }
    let mut keys = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        let next = lines.get(index + 1);
        if line.entry.chain_id != id.chain_id || next.is_some_and(|next| !next.follows(&line.link)) {
            return None;
        }
        if line.is_tombstone() || next.is_none_or(ParsedLine::is_tombstone) {
            if !Line(line.text).is_signed_by(&line.entry.key) {
                return None;
            }
            keys.push(line.entry.key);
        }
    }
    keys.dedup();
    Some(keys)
}

impl ChainScan {
    /// Segments must come in the order of their names.
    pub fn add_segment(&mut self, id: SegmentId, text: &str) {
        let lines = Vec::from_iter(text.lines().filter_map(ParsedLine::parse));
        let is_readable = lines.len() == text.lines().count();
        let skipped_count = text.lines().count() - self.overlap.select_lines(&id, text).count();
        for line in lines.iter().skip(skipped_count) {
            self.add_line(line);
        }
        self.segments.push(SegmentSummary {
            content_hash: Hash::of(text),
            last: lines.last().map_or(id.first, |line| line.link.last),
            bytes: text.lines().skip(skipped_count).map(|line| line.len() + 1).sum(),
            first_time: lines.iter().find(|line| !line.is_tombstone()).map(|line| line.entry.time),
            keys: authenticate_lines(&id, &lines).filter(|_| is_readable),
            id,
        });
    }

    fn add_line(&mut self, line: &ParsedLine) {
        let ParsedLine { text, entry, link } = line;
        if !entry.endorsement.is_empty() && Line(text).is_signed_by(&entry.key) {
            let old_key = self.seen_keys.iter().find(|key| entry.is_endorsed_by(key));
            self.rotations.extend(old_key.map(|old_key| (*old_key, entry.key)));
        }
        self.seen_keys.insert(entry.key);
        if line.is_tombstone() {
            self.tombstone_ends.extend([link.first, link.last]);
            return;
        }
        let record = &entry.record;
        let request_digest = self.hasher.hash_one(&record.uid);
        if entry.chain == Chain::Actions && entry.anchor.is_none() {
            // An entry of the first release has no anchor, so it cannot follow a tombstone.
            self.candidates.pop_if(|(previous, _)| previous.seq == entry.seq.saturating_sub(1));
        }
        if record.is_decision() {
            self.decided_requests.insert(request_digest);
        }
        if record.is_evictable() && (entry.evictable || entry.chain == Chain::Reads) {
            let name = if record.requester.is_empty() { &record.actor } else { &record.requester };
            let requester = self.requesters.get(name.as_str()).cloned().unwrap_or_else(|| name.as_str().into());
            self.requesters.insert(requester.clone());
            self.candidates.push((Candidate { seq: entry.seq, bytes: text.len() + 1, requester }, request_digest));
        }
    }

    /// The evictable entries, oldest first, except those of requests that a person decided on.
    pub fn iter_candidates(&self) -> impl Iterator<Item = &Candidate> {
        let undecided = self.candidates.iter().filter(|(_, request)| !self.decided_requests.contains(request));
        undecided.map(|(candidate, _)| candidate)
    }

    /// Returns `own_keys` and their predecessors in the chain.
    pub fn collect_trusted_keys(&self, own_keys: impl IntoIterator<Item = PublicKey>) -> HashSet<PublicKey> {
        let mut trusted = HashSet::from_iter(own_keys);
        for (old_key, new_key) in self.rotations.iter().rev() {
            if trusted.contains(new_key) {
                trusted.insert(*old_key);
            }
        }
        trusted
    }
}
