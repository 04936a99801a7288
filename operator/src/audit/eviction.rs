//! Decides which entries to evict: always the oldest of the requester that holds the most bytes.

use std::collections::{HashMap, HashSet, VecDeque};

use crate::signers::get_username_group;

/// The approximate length of a tombstone's line.
pub const TOMBSTONE_BYTES: usize = 600;

/// An entry that may be evicted.
#[derive(Clone, Debug)]
pub struct Candidate {
    pub seq: u64,
    pub bytes: usize,
    pub requester: std::sync::Arc<str>,
}

#[derive(Default)]
struct Holding<'a> {
    bytes: usize,
    candidates: VecDeque<&'a Candidate>,
}

/// Returns the `seq` of each entry to evict in order to free `excess_bytes`, net of the tombstones that replace them.
///
/// `candidates` are oldest first. `tombstone_ends` holds the first and last `seq` of each existing tombstone.
pub fn select_evictions(candidates: &[Candidate], tombstone_ends: &HashSet<u64>, excess_bytes: usize) -> HashSet<u64> {
    let mut holdings = HashMap::<&str, Holding>::new();
    let mut group_bytes = HashMap::<&str, usize>::new();
    for candidate in candidates {
        let holding = holdings.entry(&candidate.requester).or_default();
        holding.bytes += candidate.bytes;
        holding.candidates.push_back(candidate);
        *group_bytes.entry(get_username_group(&candidate.requester)).or_default() += candidate.bytes;
    }

    let mut evicted = HashSet::new();
    let mut required_bytes = excess_bytes;
    let mut freed_bytes = 0;
    while freed_bytes < required_bytes {
        let largest = holdings.iter_mut().max_by_key(|(requester, holding)| {
            (group_bytes.get(get_username_group(requester)).copied(), holding.bytes)
        });
        let Some((requester, holding)) = largest else { break };
        let Some(candidate) = holding.candidates.pop_front() else { break };
        holding.bytes -= candidate.bytes;
        *group_bytes.entry(get_username_group(requester)).or_default() -= candidate.bytes;

        // The entry gets a tombstone, which then merges with each adjacent one.
        let neighbors = [candidate.seq.saturating_sub(1), candidate.seq.saturating_add(1)];
        let merge_count = neighbors.iter().filter(|seq| evicted.contains(*seq) || tombstone_ends.contains(seq)).count();
        required_bytes += TOMBSTONE_BYTES;
        freed_bytes += candidate.bytes + merge_count * TOMBSTONE_BYTES;
        evicted.insert(candidate.seq);
    }
    evicted
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn eviction_takes_the_oldest_entries_of_the_largest_group_and_its_largest_member() {
        const ENTRY_BYTES: usize = 10 * TOMBSTONE_BYTES;
        let accounts = ["a", "b", "c"].map(|name| format!("system:serviceaccount:shop:{name}"));
        let [a, b, c] = accounts.each_ref().map(String::as_str);
        for (case, requesters, excess_bytes, expected) in [
            ("within the budget", vec!["flood", "flood"], 0, vec![]),
            ("one flood", vec!["quiet", "flood", "flood", "flood", "flood"], ENTRY_BYTES, vec![2, 3]),
            ("many accounts of one namespace", vec!["quiet", "quiet", a, b, c, c], 1, vec![5]),
            ("a flood beside another account", vec![a, b, b, b], ENTRY_BYTES, vec![2, 3]),
            ("more than there is", vec!["quiet", "flood"], 9 * ENTRY_BYTES, vec![1, 2]),
        ] {
            let build =
                |(requester, seq): (&str, u64)| Candidate { seq, bytes: ENTRY_BYTES, requester: requester.into() };
            let candidates = Vec::from_iter(requesters.into_iter().zip(1..).map(build));
            assert_eq!(
                select_evictions(&candidates, &HashSet::new(), excess_bytes),
                HashSet::from_iter(expected),
                "{case}"
            );
        }
    }
}
