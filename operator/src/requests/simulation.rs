//! Runs [`decide`] against a model of the cluster, under crashes and the loss of the audit or the keys.

use countersign_crds::{Decision, RequestPhase, Span, Terms};
use proptest::{prelude::*, test_runner::RngSeed};

use super::decide::{Interruption, Observed, Signing, Stage, StatusProgress, Step, Underway, decide};
use crate::{
    actions::Effect,
    seal::Unsealed,
    signers::{
        VerifiedSignature, count,
        tests::{at, signature},
    },
};

const DECIDE_BY: i64 = 100;
const START_WITHIN: i64 = 30;

#[derive(Clone, Copy, Debug)]
enum Event {
    Sign(&'static str, Decision),
    AdvanceClock(i64),
    ChangeTarget,
    /// Someone takes the change back, or the operator deletes its debug pod.
    RemoveMarker,
    DeleteApproval,
    Cancel,
    BreakSeal,
    BackUpAudit,
    RestoreAudit,
    DeleteAudit,
    DeleteKeys,
    /// One reconcile, of which only this many writes land before the operator dies.
    Reconcile(usize),
}

#[derive(Clone, Copy, Default)]
struct Audit {
    chain: u32,
    has_request: bool,
    has_plan: bool,
    intent_time: Option<i64>,
    outcome: Option<RequestPhase>,
}

/// Its gate checks only for a changed target, so all else rests on `decide`.
#[derive(Default)]
struct Model {
    now: i64,
    audit: Audit,
    audit_backup: Audit,
    chain_count: u32,
    status: StatusProgress,
    final_phase: Option<RequestPhase>,
    approval_chain: u32,
    signatures: Vec<VerifiedSignature>,
    has_marker: bool,
    is_target_changed: bool,
    is_approval_deleted: bool,
    is_cancelled: bool,
    is_seal_broken: bool,
    execution_count: u32,
}

impl Model {
    fn observe(&self) -> Observed {
        let stage = match self.audit.intent_time {
            _ if self.audit.outcome.is_some() => Stage::Ended,
            Some(began) => Stage::Begun(Underway {
                effect: if self.has_marker {
                    Effect::Healthy { message: String::new(), restarts: 0 }
                } else {
                    Effect::Absent
                },
                deadline: at(began + 60),
                stable_at: at(began + 15),
            }),
            None if self.audit.has_plan => Stage::Planned,
            None if self.audit.has_request => Stage::Recorded { plan_by: at(DECIDE_BY) },
            None => Stage::Unrecorded { plan_by: at(DECIDE_BY) },
        };
        let start_within = Span::seconds(START_WITHIN as u32);
        let terms = Terms { quorum: 2, decide_by: at(DECIDE_BY), start_within, ..Terms::default() };
        let signing = if self.is_approval_deleted || !self.audit.has_plan {
            Signing::Absent
        } else if self.approval_chain != self.audit.chain {
            Signing::OtherChain
        } else {
            Signing::Counted(count(&terms, &self.signatures))
        };
        Observed {
            stage,
            status: self.status,
            unsealed: self.is_seal_broken.then_some(Unsealed::Broken),
            signing,
            interruption: self.is_cancelled.then(|| Interruption::Cancelled { username: "alice".into() }),
        }
    }

    fn apply(&mut self, event: Event) {
        match event {
            Event::Sign(name, decision) if self.audit.has_plan => {
                self.signatures.push(signature(name, decision, at(self.now)))
            }
            Event::AdvanceClock(seconds) => self.now += seconds,
            Event::ChangeTarget => self.is_target_changed = true,
            Event::RemoveMarker if self.status >= StatusProgress::Applied => self.has_marker = false,
            Event::DeleteApproval => self.is_approval_deleted |= self.audit.has_plan,
            Event::Cancel => self.is_cancelled = true,
            Event::BreakSeal => self.is_seal_broken = true,
            Event::BackUpAudit => self.audit_backup = self.audit,
            Event::RestoreAudit => self.audit = self.audit_backup,
            Event::DeleteAudit => {
                self.chain_count += 1;
                self.audit = Audit { chain: self.chain_count, ..Audit::default() };
            }
            Event::DeleteKeys => {
                self.apply(Event::DeleteAudit);
                self.apply(Event::BreakSeal);
            }
            Event::Reconcile(write_count @ 1..) => self.reconcile(write_count),
            Event::Sign(..) | Event::RemoveMarker | Event::Reconcile(_) => {}
        }
    }

    fn reconcile(&mut self, write_count: usize) {
        match decide(self.observe(), at(self.now)) {
            Step::Record => self.audit.has_request = true,
            Step::Plan => {
                assert!(self.status < StatusProgress::Planned, "a second Approval");
                self.audit.has_plan = true;
                if self.approval_chain != self.audit.chain {
                    self.approval_chain = self.audit.chain;
                    self.signatures.clear();
                }
            }
            Step::WaitUntil(_) => self.set_status(StatusProgress::Planned),
            Step::Execute if self.is_target_changed => self.end(RequestPhase::Stale, write_count),
            Step::Execute => {
                self.audit.intent_time.get_or_insert(self.now);
                if write_count > 1 {
                    self.set_status(StatusProgress::Started);
                }
                if write_count > 2 {
                    self.execute();
                }
                if write_count > 3 {
                    self.set_status(StatusProgress::Applied);
                }
            }
            Step::Acknowledge | Step::Proceed(_) | Step::Watch(_) => self.set_status(StatusProgress::Applied),
            Step::Stop(interruption) => self.end(interruption.into_ending(Some("")).phase, write_count),
            Step::End(finish) => self.end(finish.ending.phase, write_count),
            Step::Settle => self.publish_outcome(),
        }
    }

    fn set_status(&mut self, status: StatusProgress) {
        assert!(status >= self.status, "the status went from {:?} to {status:?}", self.status);
        self.status = status;
    }

    fn end(&mut self, phase: RequestPhase, write_count: usize) {
        assert_eq!(self.final_phase, None, "a request that had ended became {phase:?}");
        let claims_nothing_ran =
            !matches!(phase, RequestPhase::Succeeded | RequestPhase::Failed | RequestPhase::Cancelled);
        assert!(!(claims_nothing_ran && self.execution_count > 0), "it ran, and is reported as {phase:?}");
        self.audit.outcome = Some(phase);
        if write_count > 1 {
            self.publish_outcome();
        }
    }

    fn publish_outcome(&mut self) {
        self.final_phase = self.final_phase.or(self.audit.outcome);
        self.set_status(StatusProgress::Final);
    }

    fn execute(&mut self) {
        let first_signed_at = |name: &str| {
            let signature = self.signatures.iter().find(|signature| signature.identity.username == name)?;
            Some(signature.stored.time.timestamp())
        };
        let quorum_time = first_signed_at("alice").zip(first_signed_at("bob")).map(|(alice, bob)| alice.max(bob));
        assert!(
            quorum_time.is_some_and(|time| time <= DECIDE_BY && self.now < time + START_WITHIN),
            "unsigned or expired"
        );
        assert!(self.signatures.iter().all(|signature| signature.stored.decision == Decision::Approved), "denied");
        assert!(self.final_phase.is_none() && !self.is_cancelled, "ended or cancelled");
        assert!(!self.is_approval_deleted && !self.is_seal_broken, "withdrawn");
        self.execution_count += 1;
        self.has_marker = true;
    }
}

fn arbitrary_event() -> impl Strategy<Value = Event> {
    let person = || prop_oneof![Just("alice"), Just("bob")];
    prop_oneof![
        60 => (0..6usize).prop_map(Event::Reconcile),
        20 => person().prop_map(|name| Event::Sign(name, Decision::Approved)),
        8 => (1..25i64).prop_map(Event::AdvanceClock),
        6 => Just(Event::RemoveMarker),
        6 => Just(Event::BackUpAudit),
        5 => Just(Event::RestoreAudit),
        2 => Just(Event::DeleteAudit),
        1 => person().prop_map(|name| Event::Sign(name, Decision::Denied)),
        2 => prop::sample::select(vec![Event::ChangeTarget, Event::DeleteApproval, Event::Cancel, Event::BreakSeal, Event::DeleteKeys]),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), cases: 3000, ..ProptestConfig::default() })]

    #[test]
    fn no_order_of_events_runs_an_action_unsigned_or_twice_or_leaves_it_open(events in prop::collection::vec(arbitrary_event(), 0..70)) {
        let mut model = Model::default();
        let afterwards = [Event::AdvanceClock(1000), Event::Reconcile(4)].repeat(4);
        events.into_iter().chain(afterwards).for_each(|event| model.apply(event));
        prop_assert!(model.execution_count <= 1);
        prop_assert!(model.final_phase.is_some());
    }
}

#[test]
fn a_crash_after_the_intent_is_recovered_once() {
    use Event::{Reconcile, Sign};
    let mut model = Model::default();
    let signed = [Reconcile(4), Reconcile(4), Sign("alice", Decision::Approved), Sign("bob", Decision::Approved)];
    signed.into_iter().chain([1, 2, 3, 4, 4].map(Reconcile)).for_each(|event| model.apply(event));
    assert_eq!((model.execution_count, model.status), (1, StatusProgress::Applied));
}
