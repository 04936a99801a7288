//! Works out from stored segments where a chain goes on, and what in them can be believed.
//!
//! Damage is never mended. The chain goes on after the last entry known to be ours, in a new segment if need be, so
//! whatever is wrong stays there for `audit verify` to find.

use std::collections::{BTreeSet, HashSet};

use countersign_crds::audit::{Entry, Hash, Head, Line, PublicKey};
use serde::de::IgnoredAny;

use super::store::{Extent, Segment};

/// Where the next entry goes.
#[derive(Clone, Debug)]
pub struct Tip {
    pub head: Head,
    /// The segment that it joins, which may not exist yet.
    pub open: Segment,
}

impl Tip {
    /// Joins `last` if it is there and has room.
    pub fn after(head: Head, last: Option<Segment>) -> Self {
        let open = last.filter(|last| !last.sealed).unwrap_or(Segment { first: head.seq + 1, ..Segment::default() });
        Self { head, open }
    }
}

pub struct Recovered {
    pub tip: Tip,
    /// The genuine entries, oldest first.
    pub entries: Vec<Entry>,
    /// The places where the chain breaks.
    pub damaged: BTreeSet<u64>,
}

/// `segments` are the newest ones, oldest first; `known` is where this replica last saw the chain end.
pub fn recover(
    extents: &[Extent],
    mut segments: Vec<Segment>,
    known: &Head,
    ours: impl Fn(PublicKey) -> bool,
) -> Recovered {
    let mut damaged = BTreeSet::new();
    let mut claimed = None::<u64>;
    for extent in extents {
        damaged.extend(claimed.map(|last| last.saturating_add(1)).filter(|next| *next < extent.id.first));
        claimed = claimed.max(Some(extent.last.max(extent.id.first)));
    }
    let (mut entries, mut head, mut ends_well) = (Vec::new(), None::<Head>, false);
    let genuine = genuine(&segments, known, ours);
    for segment in &segments {
        ends_well = false;
        for (place, text) in (segment.first..).zip(segment.lines.lines()) {
            let hash = Hash::of(text);
            let signed = Line(text).parse::<IgnoredAny>().ok().filter(|_| genuine.contains(&hash));
            ends_well = false;
            let Some(entry) = signed.filter(|entry| head.as_ref().is_none_or(|head| entry.seq > head.seq)) else {
                damaged.insert(place);
                continue;
            };
            match &head {
                Some(head) if entry.prev != head.hash => drop(damaged.insert(head.seq + 1)),
                None if entry.seq != place => drop(damaged.insert(place)),
                _ => {}
            }
            if entry.seq == known.seq && hash != known.hash {
                damaged.insert(entry.seq);
            }
            (head, ends_well) = (Some(Head::at(&entry, hash)), true);
            // A record from a later release is part of the chain even where this one cannot read it.
            entries.extend(Line(text).parse());
        }
    }

    let found =
        head.unwrap_or_else(|| Head { chain_id: known.chain_id.clone(), ..Head::empty(known.chain, &known.cluster) });
    let (found_seq, claimed) = (found.seq, claimed.unwrap_or(0));
    let last = segments.pop();
    let whole = last.as_ref().is_none_or(|last| ends_well && last.lines.ends_with('\n'));
    if whole && found_seq >= known.seq.max(claimed) {
        return Recovered { tip: Tip::after(found, last), entries, damaged };
    }
    damaged.insert(found_seq + 1);
    let mut head = if known.seq > found_seq { known.clone() } else { found };
    // The places of lost entries are not given out again.
    head.seq = head.seq.max(claimed.min(u64::MAX / 2));
    Recovered { tip: Tip::after(head, None), entries, damaged }
}

/// Whether one of `own_keys` endorsed a key that is not among them, as after restoring an older Secret.
pub fn has_lost_rotation(segments: &[Segment], own_keys: &[PublicKey]) -> bool {
    let lines =
        segments.iter().flat_map(|segment| segment.lines.lines()).filter(|line| line.contains("\"endorsement\""));
    let mut rotations = lines.filter_map(|line| Line(line).parse::<IgnoredAny>().ok());
    rotations.any(|entry| !own_keys.contains(&entry.key) && own_keys.iter().any(|key| entry.is_endorsed_by(key)))
}

/// The hashes of the lines that one of our keys signed, and of those that they follow. The latter may be older than
/// any key that is still kept.
fn genuine(segments: &[Segment], known: &Head, ours: impl Fn(PublicKey) -> bool) -> HashSet<Hash> {
    let mut genuine = HashSet::new();
    for text in segments.iter().flat_map(|segment| segment.lines.lines()).rev() {
        let (hash, Ok(entry)) = (Hash::of(text), Line(text).parse::<IgnoredAny>()) else { continue };
        let belongs = (entry.chain, &entry.cluster, &entry.chain_id) == (known.chain, &known.cluster, &known.chain_id);
        if genuine.contains(&hash) || belongs && ours(entry.key) && Line(text).is_signed_by(&entry.key) {
            genuine.extend([hash, entry.prev]);
        }
    }
    genuine
}

#[cfg(test)]
mod tests {
    use countersign_crds::audit::{Chain, Record, SigningKey};

    use super::*;

    /// Entries 1 to 3 in a sealed segment and 4 to 6 in an open one.
    fn stored(key: &SigningKey) -> (Vec<Segment>, Head) {
        let mut head = Head::empty(Chain::Actions, "ours");
        let segments = [1, 4].map(|first| {
            let mut line = || head.extend(Record::default(), chrono::DateTime::UNIX_EPOCH, key, None).unwrap().1 + "\n";
            Segment { first, lines: line() + &line() + &line(), version: Some("7".into()), sealed: first == 1 }
        });
        (segments.into(), head)
    }

    fn drop_line(segment: &mut Segment, index: usize) {
        segment.lines = segment.lines.replace(segment.lines.split_inclusive('\n').nth(index).unwrap(), "");
    }

    #[test]
    fn a_key_that_is_no_longer_kept_counts_only_where_a_later_entry_follows_it() {
        let [old, new] = [1, 2].map(|seed| SigningKey::from_seed(&[seed; 32]).unwrap());
        let (mut segments, mut head) = stored(&old);
        let mut add = |key| head.extend(Record::default(), chrono::DateTime::UNIX_EPOCH, key, None).unwrap().1 + "\n";
        let found = |segments: &[Segment]| {
            let found = recover(&[], segments.into(), &Head::empty(Chain::Actions, "ours"), |key| key == new.public());
            (found.entries.len(), Vec::from_iter(found.damaged))
        };
        segments[1].lines += &add(&new);
        assert_eq!(found(&segments), (7, vec![]));
        segments[1].lines += &add(&old);
        assert_eq!(found(&segments), (7, vec![8]));
    }

    #[test]
    fn believes_only_its_own_entries_and_never_writes_over_damage() {
        type Case = (&'static str, fn(&mut Vec<Segment>), bool, &'static [u64], Option<u64>, (u64, u64));
        let edit: fn(&mut Vec<Segment>) = |all| all[0].lines = all[0].lines.replace(r#""seq":2,"#, r#""seq":2,"x":1,"#);
        let forge: fn(&mut Vec<Segment>) = |all| all[1] = stored(&SigningKey::from_seed(&[2; 32]).unwrap()).0.remove(1);
        // What is done, whether this replica saw the chain before; what it believes, the first damage, and the segment
        // and place of the next entry.
        let cases: [Case; 8] = [
            ("nothing", |_| (), false, &[1, 2, 3, 4, 5, 6], None, (4, 7)),
            ("an edit", edit, false, &[1, 3, 4, 5, 6], Some(2), (4, 7)),
            ("a removal", |all| drop_line(&mut all[1], 1), false, &[1, 2, 3, 4, 6], Some(5), (4, 7)),
            ("a cut", |all| drop_line(&mut all[1], 2), false, &[1, 2, 3, 4, 5], Some(6), (7, 7)),
            ("junk at the end", |all| all[1].lines += "junk", false, &[1, 2, 3, 4, 5, 6], Some(7), (7, 7)),
            ("another key", forge, false, &[1, 2, 3], Some(4), (7, 7)),
            ("the last segment deleted", |all| drop(all.pop()), true, &[1, 2, 3], Some(4), (7, 7)),
            ("all deleted", Vec::clear, true, &[], Some(1), (7, 7)),
        ];
        let key = SigningKey::from_seed(&[1; 32]).unwrap();
        for (case, tamper, seen_before, believed, damaged, next) in cases {
            let (mut segments, head) = stored(&key);
            tamper(&mut segments);
            let extents: Vec<_> = segments.iter().map(|it| Extent::new(it.first, it.first + 2)).collect();
            let known = if seen_before { head } else { Head::empty(Chain::Actions, "ours") };
            let found = recover(&extents, segments, &known, |signer| signer == key.public());
            assert_eq!(found.entries.iter().map(|entry| entry.seq).collect::<Vec<_>>(), believed, "{case}");
            assert_eq!(found.damaged.first().copied(), damaged, "{case}");
            assert_eq!((found.tip.open.first, found.tip.head.seq + 1), next, "{case}");
        }
    }
}
