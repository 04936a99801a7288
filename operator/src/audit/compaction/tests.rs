use std::collections::BTreeMap;

use countersign_crds::audit::{Chain, Expected, Kind, Record, Report, Signer, Verifier};

use super::*;

const TIME: DateTime<Utc> = DateTime::UNIX_EPOCH;

/// A chain in memory, with the real scan, plan and rewrite.
struct TestChain {
    head: Head,
    key: SigningKey,
    segments: BTreeMap<SegmentId, String>,
}

impl TestChain {
    fn new(chain: Chain) -> Self {
        let key = SigningKey::from_seed(&[1; 32]).unwrap();
        Self { head: Head::empty(chain, "ours"), key, segments: BTreeMap::new() }
    }

    fn append_endorsed(&mut self, record: Record, endorser: Option<&SigningKey>) {
        let line = self.head.extend(record, TIME, &self.key, endorser).unwrap().1;
        let open = self.segments.last_key_value().filter(|(_, lines)| lines.len() < FULL_BYTES);
        let id = open.map_or(SegmentId { first: self.head.seq, ..SegmentId::default() }, |(id, _)| id.clone());
        self.segments.entry(id).or_default().extend([&line, "\n"]);
    }

    fn append_requests(&mut self, requester: &str, count: usize) {
        for _ in 0..count {
            let uid = format!("{requester}-{}", self.head.seq + 1);
            let record = Record { uid, requester: requester.into(), summary: "x".repeat(1000), ..Record::default() };
            self.append_endorsed(record, None);
        }
    }

    fn rotate_key(&mut self, seed: u8) {
        let old_key = std::mem::replace(&mut self.key, SigningKey::from_seed(&[seed; 32]).unwrap());
        self.append_endorsed(Record { kind: Kind::Key, ..Record::default() }, Some(&old_key));
    }

    fn compact(&mut self, budget: &Budget) {
        let mut scan = ChainScan::default();
        self.segments.iter().for_each(|(id, lines)| scan.add_segment(id.clone(), lines));
        let newest_first = scan.segments.last().unwrap().id.first;
        let plan = plan_compaction(&scan, &scan.collect_trusted_keys([self.key.public()]), newest_first, budget);
        for range in &plan.rewrites {
            let mut builder = SegmentBuilder::new(&scan, &plan);
            for source in &scan.segments[range.clone()] {
                builder.add_segment(source, &self.segments.remove(&source.id).unwrap()).unwrap();
            }
            let (id, lines) = builder.finish(&self.head, TIME, &self.key).unwrap();
            self.segments.insert(id, lines);
        }
    }

    fn read_lines(&self) -> Vec<&str> {
        let mut overlap = OverlapFilter::default();
        self.segments.iter().flat_map(|(id, lines)| overlap.select_lines(id, lines)).collect()
    }

    fn count_lines(&self, text: &str) -> usize {
        self.read_lines().iter().filter(|line| line.contains(text)).count()
    }

    fn verify(&self) -> Report {
        let mut verifier = Verifier::new(Expected { keys: vec![self.key.public()], ..Expected::default() });
        self.read_lines().iter().for_each(|line| verifier.push(line, None));
        verifier.finish()
    }
}

#[test]
fn repeated_floods_stay_within_the_budget_and_spare_a_quiet_requester_across_rotations() {
    const BUDGET_SEGMENTS: usize = 4;
    let mut chain = TestChain::new(Chain::Reads);
    for round in 0..10 {
        chain.append_requests("quiet", 1);
        chain.append_requests("flood", 60);
        chain.rotate_key(round + 2);
        chain.compact(&Budget::TotalBytes(BUDGET_SEGMENTS * FULL_BYTES));
        assert!(chain.segments.len() <= BUDGET_SEGMENTS + 2, "round {round}: {}", chain.segments.len());
        assert_eq!(chain.verify().first_fault(), None, "round {round}");
    }
    assert_eq!(chain.count_lines("quiet"), 10);
}

#[test]
fn compaction_keeps_all_entries_of_a_decided_request() {
    let mut chain = TestChain::new(Chain::Actions);
    chain.append_requests("flood", 30);
    let signers = vec![Signer::default()];
    chain.append_endorsed(Record { kind: Kind::Denial, uid: "flood-2".into(), signers, ..Record::default() }, None);
    chain.append_requests("flood", 30);
    chain.compact(&Budget::EvictableBytes(0));
    assert_eq!(["\"flood-1\"", "\"flood-2\"", "\"flood-3\""].map(|uid| chain.count_lines(uid)), [0, 2, 0]);
    assert_eq!(chain.verify().first_fault(), None);
}

#[test]
fn any_source_segment_that_outlives_its_compaction_is_skipped_and_then_removed() {
    let build_chain = || {
        let mut chain = TestChain::new(Chain::Actions);
        chain.append_requests("flood", 60);
        chain
    };
    for (id, lines) in build_chain().segments {
        let mut chain = build_chain();
        chain.compact(&Budget::EvictableBytes(0));
        chain.segments.insert(id.clone(), lines);
        assert_eq!(chain.verify().first_fault(), None, "{id:?}");
        chain.compact(&Budget::EvictableBytes(0));
        assert_eq!((chain.segments.len(), chain.verify().first_fault()), (2, None), "{id:?}");
    }
}

#[test]
fn compaction_hides_no_damage() {
    type Tamper = fn(&mut String);
    let cases: [(&str, Tamper); 4] = [
        ("an edit", |lines| *lines = lines.replacen("xxx", "yyy", 1)),
        ("the first line removed", |lines| *lines = lines.split_once('\n').unwrap().1.into()),
        ("the last line removed", |lines| *lines = lines.trim_end().rsplit_once('\n').unwrap().0.into()),
        ("all lines removed", String::clear),
    ];
    for (case, tamper) in cases {
        let mut chain = TestChain::new(Chain::Reads);
        chain.append_requests("flood", 60);
        tamper(chain.segments.values_mut().nth(2).unwrap());
        let fault = chain.verify().first_fault();
        chain.compact(&Budget::TotalBytes(0));
        let report = chain.verify();
        assert!(fault.is_some() && report.chains[0].evicted > 0, "{case}");
        assert_eq!(report.first_fault(), fault, "{case}");
    }
}
