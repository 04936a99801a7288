//! Follows one chain.
//!
//! A line holds the hash of the one before, so one good signature vouches for all the linked lines that lead to it.
//! Only the last of each window is checked; the others only when that fails, to name the first bad one.

use std::collections::HashMap;

use super::{
    Chain, ChainId, ChainReport, Closure, Entry, Expected, Fault, Hash, Head, Line, LineError, Mark, Problem,
    PublicKey, link::Brief,
};

const WINDOW_BYTES: usize = 256 << 10;
const MAX_FAULTS: usize = 20;

/// Linked lines under one key whose signatures are not checked yet.
#[derive(Default)]
struct Window {
    first: u64,
    lines: Vec<String>,
    bytes: usize,
    pruned_through: u64,
}

/// Entries whose keys hand over to one another. One trusted key among them vouches for all.
struct Run {
    first: u64,
    keys: Vec<PublicKey>,
    trusted: bool,
}

pub struct Walk {
    expected: Expected,
    head: Head,
    window: Window,
    run: Option<Run>,
    /// After a bad line, the next good one cannot be expected to link, and further bad ones are the same fault.
    adrift: bool,
    entries: u64,
    pruned_through: u64,
    met: Vec<Mark>,
    faults: Vec<Fault>,
    /// Kept apart, as a later checkpoint may excuse the early ones, which must not crowd out the last.
    gaps: Vec<(u64, u64)>,
    /// The `seq` of the first genuine line.
    first_seq: Option<u64>,
    /// The last entry that no tombstone may replace. `None` after a gap.
    anchor: Option<Mark>,
    follows_tombstone: bool,
    evicted_count: u64,
    /// The keys that signed tombstones, each with the `seq` of its first one. They can be later than `head.key`.
    tombstone_keys: HashMap<PublicKey, u64>,
    /// The keys of the trusted runs that have ended.
    trusted_keys: Vec<PublicKey>,
    /// The expected heads whose `seq` has another hash here.
    contradicted: Vec<Mark>,
    closures: Vec<Closure>,
}

impl Walk {
    pub fn new(chain: Chain, chain_id: ChainId, expected: Expected) -> Self {
        Self {
            head: Head { chain_id, ..Head::empty(chain, "") },
            expected,
            window: Window::default(),
            run: None,
            adrift: false,
            entries: 0,
            pruned_through: 0,
            met: Vec::new(),
            faults: Vec::new(),
            gaps: Vec::new(),
            first_seq: None,
            anchor: Some(Mark { place: None, hash: Hash::default() }),
            follows_tombstone: false,
            evicted_count: 0,
            tombstone_keys: HashMap::new(),
            trusted_keys: Vec::new(),
            contradicted: Vec::new(),
            closures: Vec::new(),
        }
    }

    pub fn met(&self, mark: &Mark) -> bool {
        self.met.contains(mark)
    }

    /// The key in use, if a trusted one has handed over to it or it is trusted itself.
    pub fn trusted_key(&self) -> Option<PublicKey> {
        self.head.key.filter(|_| self.run.as_ref().is_some_and(|run| run.trusted))
    }

    /// Trusts one more key, also for the entries so far if it signed the first of them.
    pub fn trust(&mut self, key: PublicKey) {
        self.expected.keys.push(key);
        if let Some(run) = &mut self.run {
            run.trusted |= run.keys.first() == Some(&key);
        }
    }

    fn next(&self) -> u64 {
        self.head.seq.saturating_add(1)
    }

    pub fn push(&mut self, line: &str, parsed: Result<Entry<Brief>, LineError>) {
        self.entries += 1;
        match parsed {
            Ok(entry) if self.simply_follows(&entry) => self.defer(line, &entry),
            other => {
                self.settle();
                match other {
                    Ok(entry) => self.examine(line, &entry),
                    Err(error) => self.drift(self.next(), Problem::Unreadable(error)),
                }
            }
        }
    }

    fn simply_follows(&self, entry: &Entry<Brief>) -> bool {
        let head = &self.head;
        !self.adrift
            && !self.follows_tombstone
            && entry.record.get_evicted_end().is_none()
            && entry.record.get_closure().is_none()
            && (entry.seq, entry.prev, Some(entry.key)) == (self.next(), head.hash, head.key)
            && (entry.chain, &entry.cluster) == (head.chain, &head.cluster)
    }

    fn defer(&mut self, line: &str, entry: &Entry<Brief>) {
        if self.window.lines.is_empty() {
            self.window.first = entry.seq;
        }
        self.window.lines.push(line.into());
        self.window.bytes += line.len();
        self.window.pruned_through = self.window.pruned_through.max(entry.record.pruned_through());
        self.advance(line, entry);
        if self.window.bytes >= WINDOW_BYTES {
            self.settle();
        }
    }

    pub fn settle(&mut self) {
        let window = std::mem::take(&mut self.window);
        let forged = |line: &String| !Line(line).is_signed_by(&self.head.key.unwrap_or_default());
        match window.lines.last().is_some_and(forged).then(|| window.lines.iter().position(forged)).flatten() {
            Some(index) => {
                let seq = window.first.saturating_add(index as u64);
                self.head.seq = seq - 1;
                self.drift(seq, Problem::Altered);
            }
            None => self.pruned_through = self.pruned_through.max(window.pruned_through),
        }
    }

    /// For the first line, a change of key, and anything irregular.
    fn examine(&mut self, line: &str, entry: &Entry<Brief>) {
        let place = if self.first_seq.is_some() { self.next() } else { entry.seq };
        if !Line(line).is_signed_by(&entry.key) {
            return self.drift(place, Problem::Altered);
        }
        if entry.chain != self.head.chain || self.first_seq.is_some() && entry.cluster != self.head.cluster {
            return self.drift(self.next(), Problem::Foreign);
        }
        let evicted_end = entry.record.get_evicted_end();
        if evicted_end.map_or(entry.seq, |(last, _)| last) < self.next() {
            return self.fault(self.next(), Problem::Repeated { found: entry.seq });
        }
        self.first_seq.get_or_insert(entry.seq);
        self.head.cluster.clone_from(&entry.cluster);
        if let Some((last, hash)) = evicted_end {
            return self.skip_evicted(entry, last, hash);
        }
        let follows_tombstone = std::mem::take(&mut self.follows_tombstone);
        if std::mem::take(&mut self.adrift) {
            // The fault is reported. The line that endorsed a new key may be the one that was lost.
            if self.head.key != Some(entry.key) {
                self.end_run();
            }
        } else if entry.seq > self.next() {
            self.record_gap(entry.seq);
        } else if self.head.key.is_some_and(|old| old != entry.key && !entry.is_endorsed_by(&old)) {
            self.fault(entry.seq, Problem::Unendorsed);
            self.end_run();
        } else if entry.prev != self.head.hash {
            self.fault(entry.seq, Problem::Unlinked);
        } else if follows_tombstone
            && entry.chain == Chain::Actions
            && self.anchor.is_some_and(|anchor| entry.anchor != Some(anchor.hash))
        {
            self.fault(entry.seq, Problem::Unanchored);
        }
        let run = self.run.get_or_insert(Run { first: entry.seq, keys: Vec::new(), trusted: false });
        if run.keys.last() != Some(&entry.key) {
            run.keys.push(entry.key);
        }
        run.trusted |= self.expected.keys.contains(&entry.key);
        if run.trusted {
            self.pruned_through = self.pruned_through.max(entry.record.pruned_through());
        }
        self.closures.extend(entry.record.get_closure());
        self.advance(line, entry);
    }

    /// Continues after entry `last`. `tombstone` may start before the head, where two compactions overlap.
    fn skip_evicted(&mut self, tombstone: &Entry<Brief>, last: u64, hash: Hash) {
        if !self.adrift && tombstone.seq > self.next() {
            self.record_gap(tombstone.seq);
            self.head.key = None;
        } else if !self.adrift && tombstone.seq == self.next() && tombstone.prev != self.head.hash {
            self.fault(tombstone.seq, Problem::Unlinked);
        }
        let count = last.saturating_sub(tombstone.seq.max(self.next())).saturating_add(1);
        self.evicted_count = self.evicted_count.saturating_add(count);
        // A key that was rotated out, and perhaps revoked, cannot replace the entries that follow its rotation.
        let mut earlier_keys = self.run.iter().flat_map(|run| run.keys.iter().rev().skip(1));
        if earlier_keys.any(|key| *key == tombstone.key) {
            self.fault(tombstone.seq, Problem::Untrusted(tombstone.key));
        }
        self.tombstone_keys.entry(tombstone.key).or_insert(tombstone.seq);
        self.follows_tombstone = true;
        self.head.seq = last;
        self.head.hash = hash;
    }

    fn record_gap(&mut self, next_seq: u64) {
        if self.gaps.len() == MAX_FAULTS {
            self.gaps.pop();
        }
        self.gaps.push((self.next(), next_seq));
        self.anchor = None;
        self.end_run();
    }

    fn advance(&mut self, line: &str, entry: &Entry<Brief>) {
        let hash = Hash::of(line);
        (self.head.seq, self.head.hash, self.head.key) = (entry.seq, hash, Some(entry.key));
        let place = Some((self.head.chain, entry.seq));
        if !(entry.evictable && entry.record.is_evictable()) {
            self.anchor = Some(Mark { place, hash });
        }
        for mark in &self.expected.heads {
            if mark.hash == hash {
                self.met.push(*mark);
            } else if mark.place == place {
                self.contradicted.push(*mark);
            }
        }
    }

    fn end_run(&mut self) {
        let Some(run) = self.run.take() else { return };
        if run.trusted {
            self.trusted_keys.extend(run.keys);
        } else {
            self.fault(run.first, Problem::Untrusted(run.keys.first().copied().unwrap_or_default()));
        }
    }

    fn drift(&mut self, seq: u64, problem: Problem) {
        self.anchor = None;
        if !std::mem::replace(&mut self.adrift, true) {
            self.fault(seq, problem);
        }
    }

    /// Keeps the earliest faults, one for each place.
    pub fn fault(&mut self, seq: u64, problem: Problem) {
        if let Err(index) = self.faults.binary_search_by_key(&seq, |fault| fault.seq) {
            self.faults.insert(index, Fault { seq, problem });
            self.faults.truncate(MAX_FAULTS);
        }
    }

    /// Returns the fault if `mark` should be in this chain. An entry that was pruned or evicted cannot be compared.
    pub fn check_head(&self, mark: &Mark) -> Option<Fault> {
        let (_, seq) = mark.place?;
        if self.contradicted.contains(mark) {
            return Some(Fault { seq, problem: Problem::Rewritten });
        }
        (seq > self.head.seq).then(|| Fault { seq: self.next(), problem: Problem::Cut })
    }

    /// Only the current chain must be from the cluster that is asked.
    pub fn require_cluster(&mut self, cluster: &str) {
        if let Some(seq) = self.first_seq.filter(|_| self.head.cluster != cluster) {
            self.fault(seq, Problem::Foreign);
        }
    }

    pub fn take_closures(&mut self) -> Vec<Closure> {
        std::mem::take(&mut self.closures)
    }

    /// Compares the end of this chain with `closure`. A longer chain was still being restored when it was closed.
    pub fn apply_closure(&mut self, closure: &Closure) {
        let seq = closure.head.place.map_or(0, |(_, seq)| seq);
        if seq > self.head.seq {
            self.fault(self.next(), Problem::Cut);
        } else if seq == self.head.seq && closure.head.hash != self.head.hash {
            self.fault(seq, Problem::Rewritten);
        } else if let Some(run) = &mut self.run {
            run.trusted |= closure.authenticated && seq == self.head.seq;
        }
    }

    pub fn finish(mut self, closed: bool) -> ChainReport {
        self.end_run();
        for (key, seq) in std::mem::take(&mut self.tombstone_keys) {
            if !self.trusted_keys.contains(&key) && !self.expected.keys.contains(&key) {
                self.fault(seq, Problem::Untrusted(key));
            }
        }
        let first_kept = self.pruned_through.saturating_add(1);
        for (from, next) in std::mem::take(&mut self.gaps).into_iter().filter(|(_, next)| *next > first_kept) {
            self.fault(from.max(first_kept), Problem::Missing { next });
        }
        let Head { chain, seq, hash, key, .. } = self.head;
        if self.entries == 0 || self.follows_tombstone {
            self.fault(self.next(), Problem::Cut);
        }
        ChainReport {
            chain,
            chain_id: self.head.chain_id.to_string(),
            cluster: self.head.cluster,
            closed,
            entries: self.entries,
            evicted: self.evicted_count,
            anchor: self.anchor.filter(|anchor| chain == Chain::Actions && anchor.place.is_some()),
            pruned_through: self.pruned_through,
            head: key.filter(|_| !self.adrift).map(|_| Mark { place: Some((chain, seq)), hash }),
            public_key: key,
            faults: self.faults,
        }
    }
}
