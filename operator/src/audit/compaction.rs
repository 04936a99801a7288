//! Plans and builds the segments that replace old ones, with tombstones for the evicted entries. No I/O.
//!
//! A damaged segment is never rewritten, and a tombstone keeps the hashes at both its ends, so compaction hides no damage.

use std::{collections::HashSet, ops::Range};

use chrono::{DateTime, Utc};
use countersign_crds::audit::{
    Hash, Head, Link, PublicKey, SigningKey,
    segment::{OverlapFilter, SegmentId},
};

use super::{
    eviction::select_evictions,
    scan::{ChainScan, SegmentSummary},
    store::FULL_BYTES,
};

/// Adjacent segments are merged only up to this size.
const MAX_MERGED_BYTES: usize = 4 * FULL_BYTES;

pub enum Budget {
    /// For all lines before the newest segment.
    TotalBytes(usize),
    /// For the entries that can be evicted now.
    EvictableBytes(usize),
}

pub struct Plan {
    pub evicted: HashSet<u64>,
    /// Ranges of `ChainScan::segments`. Each becomes one segment.
    pub rewrites: Vec<Range<usize>>,
}

/// Consecutive segments that are rewritten together, or not at all.
struct Group {
    segments: Range<usize>,
    first: u64,
    last: u64,
    /// After the eviction.
    bytes: usize,
    is_rewritable: bool,
    has_evictions: bool,
}

impl Group {
    fn absorb(&mut self, next: &Self) {
        self.segments.end = next.segments.end;
        self.last = self.last.max(next.last);
        self.bytes += next.bytes;
        self.is_rewritable &= next.is_rewritable;
        self.has_evictions |= next.has_evictions;
    }

    fn can_merge(&self, next: &Self) -> bool {
        let fits = self.bytes < FULL_BYTES && self.bytes + next.bytes <= MAX_MERGED_BYTES;
        fits && self.is_rewritable && next.is_rewritable && self.last.saturating_add(1) == next.first
    }
}

/// Plans to bring the chain within `budget`, changing no segment that holds `first_protected_seq` or a later entry.
pub fn plan_compaction(
    scan: &ChainScan,
    trusted_keys: &HashSet<PublicKey>,
    first_protected_seq: u64,
    budget: &Budget,
) -> Plan {
    let mut groups = Vec::<Group>::new();
    for (index, segment) in scan.segments.iter().enumerate() {
        let is_authentic = segment.keys.as_ref().is_some_and(|keys| keys.iter().all(|key| trusted_keys.contains(key)));
        let group = Group {
            segments: index..index + 1,
            first: segment.id.first,
            last: segment.last,
            bytes: segment.bytes,
            is_rewritable: is_authentic && segment.last < first_protected_seq,
            has_evictions: false,
        };
        match groups.last_mut() {
            Some(previous) if group.first <= previous.last => previous.absorb(&group),
            _ => groups.push(group),
        }
    }

    let is_rewritable = |seq| find_group(&groups, seq).is_some_and(|index| groups[index].is_rewritable);
    let candidates = Vec::from_iter(scan.iter_candidates().filter(|candidate| is_rewritable(candidate.seq)).cloned());
    let (used_bytes, budget_bytes): (usize, _) = match *budget {
        Budget::TotalBytes(bytes) => (groups.iter().rev().skip(1).map(|group| group.bytes).sum(), bytes),
        Budget::EvictableBytes(bytes) => (candidates.iter().map(|candidate| candidate.bytes).sum(), bytes),
    };
    let evicted = select_evictions(&candidates, &scan.tombstone_ends, used_bytes.saturating_sub(budget_bytes));
    for candidate in candidates.iter().filter(|candidate| evicted.contains(&candidate.seq)) {
        if let Some(index) = find_group(&groups, candidate.seq) {
            // Tombstones are not counted, so that a merged segment is at least as large as planned.
            groups[index].bytes = groups[index].bytes.saturating_sub(candidate.bytes);
            groups[index].has_evictions = true;
        }
    }

    let mut merged = Vec::<Group>::new();
    for group in groups {
        match merged.last_mut() {
            Some(previous) if previous.can_merge(&group) => previous.absorb(&group),
            _ => merged.push(group),
        }
    }
    merged.retain(|group| group.is_rewritable && (group.has_evictions || group.segments.len() > 1));
    Plan { evicted, rewrites: merged.into_iter().map(|group| group.segments).collect() }
}

fn find_group(groups: &[Group], seq: u64) -> Option<usize> {
    let index = groups.partition_point(|group| group.last < seq);
    groups.get(index).filter(|group| group.first <= seq).map(|_| index)
}

/// Builds the segment that replaces one range of [`Plan::rewrites`].
pub struct SegmentBuilder<'a> {
    evicted: &'a HashSet<u64>,
    tombstone_ends: &'a HashSet<u64>,
    overlap: OverlapFilter,
    id: Option<SegmentId>,
    parts: Vec<Part>,
}

enum Part {
    Line(String),
    Tombstone(Link),
}

impl<'a> SegmentBuilder<'a> {
    pub fn new(scan: &'a ChainScan, plan: &'a Plan) -> Self {
        Self {
            evicted: &plan.evicted,
            tombstone_ends: &scan.tombstone_ends,
            overlap: OverlapFilter::default(),
            id: None,
            parts: Vec::new(),
        }
    }

    /// Adds the next source segment, whose current lines are `text`.
    pub fn add_segment(&mut self, source: &SegmentSummary, text: &str) -> anyhow::Result<()> {
        anyhow::ensure!(Hash::of(text) == source.content_hash, "segment {} changed after the scan", source.id.first);
        let id = self.id.get_or_insert_with(|| source.id.clone());
        id.revision = id.revision.max(source.id.revision.saturating_add(1));
        for line in self.overlap.select_lines(&source.id, text) {
            let is_gone = |link: &Link| self.evicted.contains(&link.first) || self.tombstone_ends.contains(&link.first);
            let Some(link) = Link::parse(line).filter(is_gone) else {
                self.parts.push(Part::Line(line.into()));
                continue;
            };
            match self.parts.last_mut() {
                Some(Part::Tombstone(previous)) if link.prev == previous.hash || link.first <= previous.last => {
                    previous.last = link.last;
                    previous.hash = link.hash;
                }
                _ => self.parts.push(Part::Tombstone(link)),
            }
        }
        Ok(())
    }

    /// Returns the new segment's name and lines. `key` must have signed an entry of the chain.
    pub fn finish(self, head: &Head, now: DateTime<Utc>, key: &SigningKey) -> serde_json::Result<(SegmentId, String)> {
        let mut lines = String::new();
        for part in self.parts {
            lines += &match part {
                Part::Line(line) => line,
                Part::Tombstone(link) => link.sign_tombstone(head, now, key)?,
            };
            lines.push('\n');
        }
        Ok((self.id.unwrap_or_default(), lines))
    }
}

#[cfg(test)]
mod tests;
