//! Whatever is done to a chain, verification names the first entry that it was done to.
#![expect(clippy::unwrap_used, reason = "these are tests")]

use chrono::DateTime;
use countersign_crds::audit::{segment::PRUNED_THROUGH, *};
use proptest::{prelude::*, test_runner::RngSeed};

const LENGTH: usize = 24;
/// The entry at this index is the first under the second key.
const ROTATION: usize = 10;
const FORGER: u8 = 9;

fn key(seed: u8) -> SigningKey {
    SigningKey::from_seed(&[seed; 32]).unwrap()
}

fn append(head: &mut Head, record: Record, signer: u8, endorser: Option<u8>) -> String {
    head.extend(record, DateTime::UNIX_EPOCH, &key(signer), endorser.map(key).as_ref()).unwrap().1
}

/// Large enough that the chain spans several of the verifier's windows.
fn record(index: usize) -> Record {
    let diff = if index.is_multiple_of(3) { vec!["+".repeat(100_000)] } else { Vec::new() };
    Record { summary: format!("naïve 🦀 \",\"sig\":\" {index}"), diff, ..Record::default() }
}

fn chain_of(chain: Chain, cluster: &str) -> Vec<String> {
    let mut head = Head::empty(chain, cluster);
    let signer = |index| if index < ROTATION { 1 } else { 2 };
    (0..LENGTH).map(|index| append(&mut head, record(index), signer(index), (index == ROTATION).then_some(1))).collect()
}

fn honest() -> Vec<String> {
    static LINES: std::sync::LazyLock<Vec<String>> = std::sync::LazyLock::new(|| chain_of(Chain::Actions, "ours"));
    LINES.clone()
}

fn head_of(lines: &[String]) -> Head {
    let at = |last: &String| Head::at(&Line(last).parse::<Record>().unwrap(), Hash::of(last));
    lines.last().map_or(Head::empty(Chain::Actions, "ours"), at)
}

fn mark(lines: &[String]) -> Mark {
    let head = head_of(lines);
    format!("actions:{}:{}", head.seq, head.hash).parse().unwrap()
}

fn report(lines: &[String], keys: &[u8], heads: Vec<Mark>) -> Report {
    let keys = keys.iter().map(|seed| key(*seed).public()).collect();
    let mut verifier =
        Verifier::new(Expected { keys, chains: vec![Chain::Actions], cluster: Some("ours".into()), heads });
    lines.iter().for_each(|line| verifier.push(line, Some(Chain::Actions)));
    verifier.finish()
}

/// The index of the first bad entry, given both keys and the true head.
fn first_bad(lines: &[String]) -> Option<usize> {
    let report = report(lines, &[1, 2], vec![mark(&honest())]);
    assert_eq!(report.verified, report.first_fault().is_none());
    report.chains[0].faults.first().map(|fault| fault.seq as usize - 1)
}

#[test]
fn any_one_of_its_keys_vouches_for_a_rotated_chain() {
    assert_eq!(first_bad(&honest()), None);
    for (trusted, verified) in [(1, true), (2, true), (FORGER, false)] {
        assert_eq!(report(&honest(), &[trusted], Vec::new()).verified, verified, "key {trusted}");
    }
}

#[test]
fn an_old_key_vouches_for_a_chain_that_pruned_it_if_the_other_shows_the_handover() {
    let pruned_reads = |signer| {
        let mut head = Head { seq: 5, ..Head::empty(Chain::Reads, "ours") };
        let details = [(PRUNED_THROUGH.into(), "5".into())].into();
        let records = [Record::default(), Record { kind: Kind::Checkpoint, details, ..Record::default() }];
        Vec::from(records.map(|record| append(&mut head, record, signer, None)))
    };
    let mut forged = honest();
    forged.push(append(&mut head_of(&forged), Record::default(), FORGER, Some(FORGER)));
    let verify = |parts: [Vec<String>; 2]| {
        let mut verifier = Verifier::new(Expected { keys: vec![key(1).public()], ..Expected::default() });
        parts.concat().iter().for_each(|line| verifier.push(line, None));
        verifier.finish().chains.iter().any(|it| it.chain == Chain::Reads && it.faults.is_empty())
    };
    assert!(verify([honest(), pruned_reads(2)]) && verify([pruned_reads(2), honest()]));
    assert!(!verify([forged, pruned_reads(FORGER)]));
}

#[test]
fn a_line_is_ascii_and_reads_back() {
    let line = &honest()[1];
    assert!(line.is_ascii());
    assert_eq!(Line(line).parse::<Record>().unwrap().record, record(1));
}

#[test]
fn only_a_signed_checkpoint_excuses_missing_entries() {
    let mut lines = honest();
    let details = [(PRUNED_THROUGH.into(), "12".into())].into();
    let checkpoint = Record { kind: Kind::Checkpoint, details, ..Record::default() };
    lines.push(append(&mut head_of(&lines), checkpoint, 2, None));
    assert_eq!(first_bad(&lines), None, "not pruned yet");
    assert_eq!(first_bad(&lines[5..]), None, "half pruned");
    assert_eq!(first_bad(&lines[12..]), None, "pruned");
    assert_eq!(first_bad(&lines[13..]), Some(12), "one more");
    lines[LENGTH] = lines[LENGTH].replace(r#""12""#, r#""13""#);
    assert!(first_bad(&lines[13..]).is_some(), "a forged checkpoint");
}

#[test]
fn a_head_shows_a_tail_that_the_key_holder_cut_or_rewrote() {
    let (mut lines, head) = (honest(), mark(&honest()));
    lines.pop();
    assert!(report(&lines, &[2], Vec::new()).verified);
    assert!(!report(&lines, &[2], vec![head.hash.to_string().parse().unwrap()]).verified);
    assert!(report(&honest(), &[2], vec![head.hash.to_string().parse().unwrap(), mark(&lines)]).verified);
    lines.push(append(&mut head_of(&lines), Record::default(), 2, None));
    assert_eq!(report(&lines, &[2], vec![head]).chains[0].faults[0].problem, Problem::Rewritten);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 48, ..ProptestConfig::default() })]

    #[test]
    fn an_edit_is_named(at in 1..LENGTH, from_end in 1..500usize, to in prop::char::range(' ', '~')) {
        let mut lines = honest();
        let place = lines[at].len().saturating_sub(from_end);
        lines[at].replace_range(place..=place, &to.to_string());
        prop_assume!(lines != honest());
        prop_assert_eq!(first_bad(&lines), Some(at));
    }

    #[test]
    fn an_edit_is_named_when_every_later_hash_is_fixed_up(at in 0..LENGTH) {
        let (mut lines, before) = (honest(), honest());
        lines[at] = lines[at].replace("summary\":\"", "summary\":\"not ");
        for next in at + 1..LENGTH {
            let (old, new) = (Hash::of(&before[next - 1]), Hash::of(&lines[next - 1]));
            lines[next] = lines[next].replace(&old.to_string(), &new.to_string());
        }
        prop_assert_eq!(first_bad(&lines), Some(at));
    }

    #[test]
    fn a_removal_is_named(at in 0..LENGTH, count in 1..=LENGTH) {
        let mut lines = honest();
        lines.drain(at..(at + count).min(LENGTH));
        prop_assert_eq!(first_bad(&lines), Some(at));
    }

    #[test]
    fn a_reordering_or_repeat_is_named(one in 0..LENGTH, other in 0..LENGTH) {
        let mut lines = honest();
        if one == other { lines.insert(one, lines[one].clone()) } else { lines.swap(one, other) }
        prop_assert_eq!(first_bad(&lines), Some(if one == other { one + 1 } else { one.min(other) }));
    }

    #[test]
    fn a_splice_under_the_same_keys_is_named(at in 0..LENGTH, count in 1..=LENGTH, other_cluster: bool) {
        let foreign = if other_cluster { chain_of(Chain::Actions, "theirs") } else { chain_of(Chain::Reads, "ours") };
        let (mut lines, range) = (honest(), at..(at + count).min(LENGTH));
        lines[range.clone()].clone_from_slice(&foreign[range]);
        prop_assert_eq!(first_bad(&lines), Some(at));
    }

    #[test]
    fn signing_with_another_key_is_named(at in 0..LENGTH, count in 1..=LENGTH, endorses_itself: bool) {
        let mut lines = honest();
        let mut head = head_of(&lines[..at]);
        for line in lines.iter_mut().skip(at).take(count) {
            *line = append(&mut head, Record::default(), FORGER, endorses_itself.then_some(FORGER));
        }
        prop_assert_eq!(first_bad(&lines), Some(at));
    }
}
