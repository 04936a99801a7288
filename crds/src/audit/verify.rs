//! Checks an audit line by line, in constant memory.

use std::{collections::BTreeMap, fmt, str::FromStr};

use serde::Serialize;

use super::{Chain, ChainId, Closure, Hash, Line, PublicKey, link::Brief, walk::Walk};

/// What the auditor knows from elsewhere.
#[derive(Clone, Debug, Default)]
pub struct Expected {
    /// One of these must have signed part of each chain. Endorsements and hashes vouch for the rest.
    pub keys: Vec<PublicKey>,
    /// The chains that must be there.
    pub chains: Vec<Chain>,
    /// The UID of the cluster's kube-system namespace. A closed chain may have another.
    pub cluster: Option<String>,
    /// Entries that were seen before.
    pub heads: Vec<Mark>,
}

/// Names one entry and, through its hash, all before it. Written `CHAIN:SEQ:HASH`, or as the hash alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(into = "String")]
pub struct Mark {
    /// Where the entry is.
    pub place: Option<(Chain, u64)>,
    /// Its line's hash.
    pub hash: Hash,
}

impl FromStr for Mark {
    type Err = &'static str;

    fn from_str(written: &str) -> Result<Self, Self::Err> {
        let parse = || {
            let (place, hash) = match written.split(':').collect::<Vec<_>>()[..] {
                [chain, seq, hash] => (Some((chain.parse().ok()?, seq.parse().ok()?)), hash),
                [hash] => (None, hash),
                _ => return None,
            };
            Some(Self { place, hash: hash.to_owned().try_into().ok()? })
        };
        parse().ok_or("write a head as `audit verify` prints it: CHAIN:ENTRY:HASH, with 64 hex digits")
    }
}

impl fmt::Display for Mark {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.place {
            Some((chain, seq)) => write!(out, "{chain}:{seq}:{}", self.hash),
            None => self.hash.fmt(out),
        }
    }
}

impl From<Mark> for String {
    fn from(mark: Mark) -> Self {
        mark.to_string()
    }
}

/// What is wrong at one place.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum Problem {
    #[error("is unreadable: {0}")]
    Unreadable(super::LineError),
    #[error("was altered: its signature does not match")]
    Altered,
    #[error("is missing or out of order: entry {next} comes in its place")]
    Missing { next: u64 },
    #[error("is out of order: entry {found} comes again in its place")]
    Repeated { found: u64 },
    #[error("does not follow the entry before it: it holds another hash")]
    Unlinked,
    #[error("is from another chain or cluster")]
    Foreign,
    #[error("is signed with a new key that the key before did not endorse")]
    Unendorsed,
    #[error("is signed with {0}, which is not a trusted key")]
    Untrusted(PublicKey),
    #[error("is missing: the chain is cut off before it")]
    Cut,
    #[error("is not the head that was recorded: it or an earlier entry was rewritten")]
    Rewritten,
    #[error("follows a tombstone that hides an entry which is never evicted")]
    Unanchored,
}

/// A bad entry.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, thiserror::Error)]
#[error("entry {seq} {problem}")]
pub struct Fault {
    /// Its place.
    pub seq: u64,
    /// What is wrong with it.
    #[serde(serialize_with = "in_words")]
    pub problem: Problem,
}

fn in_words<S: serde::Serializer>(problem: &Problem, out: S) -> Result<S::Ok, S::Error> {
    out.collect_str(problem)
}

/// What was found in one chain.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ChainReport {
    /// Which chain.
    pub chain: Chain,
    /// Its identity.
    pub chain_id: String,
    /// The cluster that wrote it.
    pub cluster: String,
    /// Whether a later chain has replaced it.
    pub closed: bool,
    /// How many lines were read.
    pub entries: u64,
    /// How many entries signed tombstones replace.
    pub evicted: u64,
    /// In `actions`, the last entry that is never evicted. Unlike `head`, it can always be compared later.
    pub anchor: Option<Mark>,
    /// Signed checkpoints allow the entries up to this one to be gone.
    pub pruned_through: u64,
    /// The last entry. Keep it elsewhere, to find out later whether the tail was cut.
    pub head: Option<Mark>,
    /// The key that signed it.
    pub public_key: Option<PublicKey>,
    /// The first bad entries, in order.
    pub faults: Vec<Fault>,
}

impl ChainReport {
    /// The chain's name in messages.
    pub fn format_name(&self) -> String {
        if self.closed { format!("{} (closed chain {})", self.chain, self.chain_id) } else { self.chain.to_string() }
    }
}

/// The verdict.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    /// Whether all is well.
    pub verified: bool,
    /// Each chain that was met or expected: the current ones, then the closed ones.
    pub chains: Vec<ChainReport>,
    /// Heads, given as a hash alone, that are in no chain.
    pub heads_not_found: Vec<Mark>,
}

impl Report {
    /// The first thing that is wrong.
    pub fn first_fault(&self) -> Option<String> {
        let in_chain = |of: &ChainReport| of.faults.first().map(|fault| format!("{} {fault}", of.format_name()));
        let lost = |head| format!("no entry has the hash {head}: the chain was cut off, rewritten or pruned since");
        self.chains.iter().find_map(in_chain).or_else(|| self.heads_not_found.first().map(lost))
    }
}

/// Takes the lines of all chains, each chain's in order.
pub struct Verifier {
    expected: Expected,
    walks: BTreeMap<Chain, BTreeMap<ChainId, Walk>>,
    last_chain: Chain,
    last_chain_id: ChainId,
}

impl Verifier {
    /// Starts without lines.
    pub fn new(expected: Expected) -> Self {
        let marked = expected.heads.iter().filter_map(|mark| Some(mark.place?.0));
        let chains = expected.chains.iter().copied().chain(marked);
        let walks = chains.map(|chain| (chain, BTreeMap::new())).collect();
        Self { expected, walks, last_chain: Chain::default(), last_chain_id: ChainId::default() }
    }

    /// Takes the next line. `stored_in` is the chain that it was found in, where the source tells.
    pub fn push(&mut self, line: &str, stored_in: Option<Chain>) {
        let parsed = Line(line).parse::<Brief>();
        let chain = stored_in.or(parsed.as_ref().ok().map(|entry| entry.chain)).unwrap_or(self.last_chain);
        self.last_chain = chain;
        if let Ok(entry) = &parsed {
            self.last_chain_id.clone_from(&entry.chain_id);
        }
        let walk = self.walks.entry(chain).or_default().entry(self.last_chain_id.clone());
        let walk = walk.or_insert_with_key(|chain_id| Walk::new(chain, chain_id.clone(), self.expected.clone()));
        walk.push(line, parsed);
        // The chains change keys together, and the other may have pruned its record of that.
        if let Some(key) = walk.trusted_key().filter(|key| !self.expected.keys.contains(key)) {
            self.expected.keys.push(key);
            self.walks.values_mut().flat_map(BTreeMap::values_mut).for_each(|walk| walk.trust(key));
        }
    }

    /// Nothing is known to be good before this.
    pub fn finish(self) -> Report {
        let mut heads_not_found = self.expected.heads.clone();
        let is_met = |mark: &Mark| self.walks.values().flat_map(BTreeMap::values).any(|walk| walk.met(mark));
        heads_not_found.retain(|mark| mark.place.is_none() && !is_met(mark));
        let mut chains = Vec::new();
        for (chain, walks) in self.walks {
            chains.extend(finish_walks(chain, walks, &self.expected));
        }
        chains.sort_by_key(|report| report.closed);
        let verified = heads_not_found.is_empty() && chains.iter().all(|chain| chain.faults.is_empty());
        Report { verified, chains, heads_not_found }
    }
}

/// Reports on the chains called `chain`, newest first, since a chain's closures are about earlier ones.
fn finish_walks(chain: Chain, mut walks: BTreeMap<ChainId, Walk>, expected: &Expected) -> Vec<ChainReport> {
    let create_walk = |chain_id: &ChainId| Walk::new(chain, chain_id.clone(), expected.clone());
    walks.values_mut().for_each(Walk::settle);
    let (_, mut current) = walks.pop_last().unwrap_or_else(|| (ChainId::default(), create_walk(&ChainId::default())));
    if let Some(cluster) = &expected.cluster {
        current.require_cluster(cluster);
    }
    for mark in expected.heads.iter().filter(|mark| mark.place.is_some_and(|place| place.0 == chain)) {
        let is_in_closed_chain = walks.values().any(|walk| walk.met(mark));
        if let Some(fault) = current.check_head(mark).filter(|_| !is_in_closed_chain) {
            current.fault(fault.seq, fault.problem);
        }
    }

    let mut reports = Vec::new();
    let mut next = Some((None, current));
    while let Some((closed_id, mut walk)) = next {
        let closures = walk.take_closures();
        let report = walk.finish(closed_id.is_some());
        let is_earlier = |closure: &Closure| closed_id.as_ref().is_none_or(|own_id| closure.chain_id < *own_id);
        for mut closure in closures.into_iter().filter(is_earlier) {
            closure.authenticated &= report.faults.is_empty();
            walks.entry(closure.chain_id.clone()).or_insert_with_key(create_walk).apply_closure(&closure);
        }
        reports.push(report);
        next = walks.pop_last().map(|(chain_id, walk)| (Some(chain_id), walk));
    }
    reports
}
