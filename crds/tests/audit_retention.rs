//! Tombstones and closures excuse exactly what they name.
#![expect(clippy::unwrap_used, reason = "these are tests")]

use chrono::DateTime;
use countersign_crds::audit::{segment::SegmentId, *};

const OWN_KEY: u8 = 1;
const OTHER_KEY: u8 = 2;

fn create_key(seed: u8) -> SigningKey {
    SigningKey::from_seed(&[seed; 32]).unwrap()
}

fn append_records(head: &mut Head, seed: u8, records: impl IntoIterator<Item = Record>) -> Vec<String> {
    let key = create_key(seed);
    records.into_iter().map(|record| head.extend(record, DateTime::UNIX_EPOCH, &key, None).unwrap().1).collect()
}

fn find_problem(lines: &[String], seeds: &[u8], heads: &[Mark]) -> Option<Problem> {
    let keys = seeds.iter().map(|seed| create_key(*seed).public()).collect();
    let expected = Expected { keys, heads: heads.into(), cluster: Some("ours".into()), ..Expected::default() };
    let mut verifier = Verifier::new(expected);
    lines.iter().for_each(|line| verifier.push(line, None));
    verifier.finish().chains.into_iter().flat_map(|chain| chain.faults).next().map(|fault| fault.problem)
}

#[test]
fn a_tombstone_replaces_only_evictable_entries_and_needs_a_trusted_key() {
    let mut head = Head::empty(Chain::Actions, "ours");
    let kinds = [Kind::Key, Kind::Request, Kind::Outcome, Kind::Intent, Kind::Request, Kind::Request];
    let lines = append_records(&mut head, OWN_KEY, kinds.map(|kind| Record { kind, ..Record::default() }));
    let evict = |first: usize, last: usize, seed| {
        let [start, end] = [first, last].map(|seq| Link::parse(&lines[seq - 1]).unwrap());
        let link = Link { last: end.last, hash: end.hash, ..start };
        let tombstone = link.sign_tombstone(&head, DateTime::UNIX_EPOCH, &create_key(seed)).unwrap();
        [&lines[..first - 1], &[tombstone], &lines[last..]].concat()
    };
    let mut widened = evict(2, 2, OWN_KEY);
    widened[1] = widened[1].replace(r#""evictedThrough":"2""#, r#""evictedThrough":"3""#);
    widened.remove(2);
    let mut shortened = evict(2, 2, OWN_KEY);
    shortened.remove(2);
    for (case, lines, expected) in [
        ("an undecided request", evict(2, 3, OWN_KEY), None),
        ("an intent", evict(2, 4, OWN_KEY), Some(Problem::Unanchored)),
        ("the first key entry", evict(1, 2, OWN_KEY), Some(Problem::Unanchored)),
        ("the tail", evict(4, 6, OWN_KEY), Some(Problem::Cut)),
        ("another key", evict(2, 3, OTHER_KEY), Some(Problem::Untrusted(create_key(OTHER_KEY).public()))),
        ("an edited range", widened, Some(Problem::Altered)),
        ("a removal beside it", shortened, Some(Problem::Missing { next: 4 })),
    ] {
        assert_eq!(find_problem(&lines, &[OWN_KEY], &[]), expected, "{case}");
    }
}

#[test]
fn a_rotated_key_cannot_replace_later_entries() {
    let (old_key, new_key) = (create_key(OTHER_KEY), create_key(OWN_KEY));
    let mut head = Head::empty(Chain::Reads, "ours");
    let mut lines = append_records(&mut head, OTHER_KEY, [Record::default()]);
    lines.push(head.extend(Record::default(), DateTime::UNIX_EPOCH, &new_key, Some(&old_key)).unwrap().1);
    lines.extend(append_records(&mut head, OWN_KEY, vec![Record::default(); 2]));
    let link = Link::parse(&lines[2]).unwrap();
    for (key, expected) in [(&new_key, None), (&old_key, Some(Problem::Untrusted(old_key.public())))] {
        lines[2] = link.sign_tombstone(&head, DateTime::UNIX_EPOCH, key).unwrap();
        assert_eq!(find_problem(&lines, &[OWN_KEY], &[]), expected);
    }
}

#[test]
fn an_evicted_range_of_a_closed_chain_excuses_no_head_of_the_current_one() {
    let mut old_head = Head::empty(Chain::Reads, "ours");
    let mut lines = append_records(&mut old_head, OWN_KEY, vec![Record::default(); 3]);
    let link = Link::parse(&lines[1]).unwrap();
    lines[1] = link.sign_tombstone(&old_head, DateTime::UNIX_EPOCH, &create_key(OWN_KEY)).unwrap();
    let chain_id = ChainId::default().create_successor(DateTime::UNIX_EPOCH, "ab");
    let mut head = Head { chain_id, ..Head::empty(Chain::Reads, "ours") };
    lines.extend(append_records(&mut head, OWN_KEY, vec![Record::default(); 2]));
    let mark = Mark { place: Some((Chain::Reads, 2)), hash: head.hash };
    assert_eq!(find_problem(&lines, &[OWN_KEY], &[mark]), None);
    assert_eq!(find_problem(&lines[..4], &[OWN_KEY], &[mark]), Some(Problem::Cut));
}

#[test]
fn a_closure_pins_the_closed_chain_and_vouches_for_it_only_if_authenticated() {
    let mut old_head = Head::empty(Chain::Actions, "theirs");
    let old = append_records(&mut old_head, OTHER_KEY, vec![Record::default(); 3]);
    let mark = Mark { place: Some((Chain::Actions, 3)), hash: old_head.hash };
    let old_key = create_key(OTHER_KEY).public();
    let close = |old_lines: &[String], authenticated| {
        let closure =
            Closure { chain_id: ChainId::default(), cluster: "theirs".into(), head: mark, key: old_key, authenticated };
        let chain_id = ChainId::default().create_successor(DateTime::UNIX_EPOCH, "ab");
        let mut head = Head { chain_id, ..Head::empty(Chain::Actions, "ours") };
        [old_lines, &append_records(&mut head, OWN_KEY, [closure.to_record()])].concat()
    };
    let extended = [old.clone(), append_records(&mut old_head, OTHER_KEY, [Record::default()])].concat();
    let other_record = Record { summary: "rewritten".into(), ..Record::default() };
    let rewritten = append_records(&mut Head::empty(Chain::Actions, "theirs"), OTHER_KEY, vec![other_record; 3]);
    let both_keys = &[OWN_KEY, OTHER_KEY][..];
    for (case, lines, keys, expected) in [
        ("authenticated", close(&old, true), &[OWN_KEY][..], None),
        ("its key is given", close(&old, false), both_keys, None),
        ("its key is unknown", close(&old, false), &[OWN_KEY], Some(Problem::Untrusted(old_key))),
        ("extended", close(&extended, true), &[OWN_KEY], Some(Problem::Untrusted(old_key))),
        ("cut", close(&old[..2], true), both_keys, Some(Problem::Cut)),
        ("deleted", close(&[], true), both_keys, Some(Problem::Cut)),
        ("rewritten", close(&rewritten, true), both_keys, Some(Problem::Rewritten)),
        ("not closed yet", old.clone(), both_keys, Some(Problem::Foreign)),
    ] {
        assert_eq!(find_problem(&lines, keys, &[]), expected, "{case}");
    }
    assert_eq!(find_problem(&close(&old, true), both_keys, &[mark]), None, "a head of the closed chain");
}

#[test]
fn segment_names_round_trip_and_sort_in_chain_order() {
    let first_id = ChainId::default().create_successor(DateTime::from_timestamp_nanos(1 << 60), "ff");
    let second_id = first_id.create_successor(DateTime::UNIX_EPOCH, "00");
    let ids = [
        (ChainId::default(), 7, 0),
        (first_id.clone(), 1, 0),
        (first_id.clone(), 1, 2),
        (first_id, 10, 0),
        (second_id, 1, 0),
    ]
    .map(|(chain_id, first, revision)| SegmentId { chain_id, first, revision });
    let names = ids.each_ref().map(|id| id.to_name("countersign", Chain::Reads));
    assert!(ids.is_sorted() && names.is_sorted(), "{names:?}");
    assert_eq!(names.map(|name| SegmentId::parse(&name, Chain::Reads).unwrap()), ids);
}
