//! An export from the first release. It must verify and read for ever, so it is never regenerated.

use countersign_crds::audit::{Chain, Entry, Expected, Kind, Line, Verifier};

const SAMPLE: &str = include_str!("samples/audit.jsonl");
const KEY: &str = "O2kP+nu3FMjUxTXg3vEs+Lyo12JIOVsMxKNv/I9NA6s=";
const HEAD: &str = "actions:18:a4b1c6b8d70d8fa59270b2c5e1567919eb5c090108b307a89c6d2d73c9304cf9";

#[test]
fn the_first_format_still_verifies_and_reads() {
    let (keys, heads) = (vec![KEY.parse().unwrap()], vec![HEAD.parse().unwrap()]);
    let mut verifier = Verifier::new(Expected { keys, heads, chains: Chain::ALL.into(), cluster: None });
    SAMPLE.lines().for_each(|line| verifier.push(line, None));
    assert_eq!(verifier.finish().first_fault(), None);

    let entries: Vec<Entry> = SAMPLE.lines().map(|line| Line(line).parse().unwrap()).collect();
    let outcome = &entries.iter().find(|entry| entry.record.kind == Kind::Outcome).unwrap().record;
    assert_eq!((&*outcome.requester, &*outcome.signers[0].username), ("agent", "alice"));
    assert!(entries.iter().any(|entry| !entry.endorsement.is_empty()));
}
