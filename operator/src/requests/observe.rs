//! Collects what [`super::decide`] needs: the audit's entries, the Approval, and the action's effect.

use chrono::{DateTime, TimeDelta, Utc};
use countersign_crds::{Action, Approval};
use kube::ResourceExt;

use super::{
    decide::{Interruption, Observed, Signing, Stage, StatusProgress, Underway},
    ledger::{self, Intent, Ledger, detail},
    owned,
    reconcile::Pass,
};
use crate::{
    actions::{Effect, Remedy},
    api, clock,
    ending::Halt,
    planning,
    seal::{Stamped, Statement},
    signers,
};

/// Just short of how far the audit's index reaches back.
const REMEMBERED_FOR: TimeDelta = TimeDelta::hours(47);
const PLAN_WITHIN: TimeDelta = TimeDelta::minutes(5);

/// Follows a rollout between passes. A new leader starts again, which can only lengthen the wait.
#[derive(Default)]
pub struct RolloutTracker {
    /// Since when the target has been healthy, and with how many restarts.
    healthy: Option<(DateTime<Utc>, u64)>,
    /// Since when it has been failing.
    failing_since: Option<DateTime<Utc>>,
    /// When the rollout last advanced, and to which maximum.
    progress: Option<(DateTime<Utc>, u64)>,
}

impl RolloutTracker {
    fn update(&mut self, effect: &Effect, now: DateTime<Utc>) {
        self.healthy = match (effect, self.healthy) {
            (Effect::Healthy { restarts, .. }, Some((since, before))) if *restarts == before => Some((since, before)),
            (Effect::Healthy { restarts, .. }, _) => Some((now, *restarts)),
            _ => None,
        };
        self.failing_since = matches!(effect, Effect::Failing(_)).then(|| self.failing_since.unwrap_or(now));
        let progress = match effect {
            Effect::RollingOut { progress, .. } => *progress,
            Effect::Healthy { .. } => u64::MAX,
            _ => return,
        };
        if self.progress.is_none_or(|(_, maximum)| progress > maximum) {
            self.progress = Some((now, progress));
        }
    }

    /// `deadline`, or `timeout` after the last progress if that is later.
    fn extend_deadline(&self, deadline: DateTime<Utc>, timeout: TimeDelta) -> DateTime<Utc> {
        self.progress.map_or(deadline, |(advanced_at, _)| deadline.max(advanced_at + timeout))
    }
}

impl Pass<'_> {
    pub async fn observe(&mut self) -> Result<Observed, Halt> {
        let status = StatusProgress::of(self.request.status.as_ref());
        let unsealed = self.stamp.as_ref().err().copied();
        if status == StatusProgress::Final || self.ledger.end().is_some() {
            return Ok(Observed {
                stage: Stage::Ended,
                status,
                unsealed,
                signing: Signing::Absent,
                interruption: None,
            });
        }
        if self.is_ahead_of_audit(status) {
            // Usually a former leader wrote the entries after this one had read the audit.
            self.ledger.context.audit.reload().await?;
        }
        let signing = self.read_signatures().await?;
        let interruption = self.find_interruption();
        let stage = self.read_stage(interruption.as_ref()).await?;
        Ok(Observed { stage, status, unsealed, signing, interruption })
    }

    fn is_ahead_of_audit(&self, status: StatusProgress) -> bool {
        (status >= StatusProgress::Started && self.ledger.intent().is_none())
            || (status >= StatusProgress::Planned && self.ledger.plan().is_none())
    }

    async fn read_stage(&mut self, interruption: Option<&Interruption>) -> Result<Stage, Halt> {
        let context = self.ledger.context;
        let created = self.request.created();
        let decide_by = created + context.config.clocks.decide_within.delta();
        Ok(match self.ledger.intent() {
            _ if self.ledger.end().is_some() => Stage::Ended,
            intent if clock::now() - created > REMEMBERED_FOR => Stage::Forgotten { begun: intent.is_some() },
            Some(intent) => Stage::Begun(self.read_effect(&intent, interruption).await?),
            None if self.ledger.plan().is_some() => Stage::Planned,
            None => match self.stamp.as_ref().ok().and_then(|stamp| Ledger::first_with(context, stamp)) {
                Some(recorded) => Stage::Recorded { plan_by: decide_by.min(recorded.time + PLAN_WITHIN) },
                None => Stage::Unrecorded { plan_by: decide_by },
            },
        })
    }

    /// Reads the Approval, records its new signatures, and counts them. A failure to record is kept in `audit_error`,
    /// so that the request can still expire.
    pub async fn read_signatures(&mut self) -> Result<Signing, api::Error> {
        let context = self.ledger.context;
        let Some(plan) = self.ledger.plan() else { return Ok(Signing::Absent) };
        let name = ledger::noted(&plan, detail::APPROVAL).unwrap_or_default();
        let found = api::call(owned::api::<Approval>(context, &self.request).get_opt(name)).await?;
        let Some(approval) = found.filter(|approval| {
            approval.uid().as_deref() == ledger::noted(&plan, detail::APPROVAL_UID)
                && approval.metadata.deletion_timestamp.is_none()
        }) else {
            return Ok(Signing::Absent);
        };
        if !Statement::approval(&context.cluster, &approval.spec).bears(&approval.spec.seal, &context.keys) {
            return Ok(Signing::Tampered);
        }
        let signatures = signers::genuine(&approval, context);
        self.audit_error = self.ledger.record_signatures(&approval, &signatures).await.err();
        let chain = &approval.spec.request.audit_chain;
        let signing = if let Some(outcome) = approval.status.as_ref().and_then(|status| status.outcome) {
            Signing::Closed(outcome)
        } else if chain.is_some() && *chain != context.audit.chain_id() {
            Signing::OtherChain
        } else {
            Signing::Counted(signers::count(&approval.spec.terms, &signatures))
        };
        self.approval = Some(approval);
        Ok(signing)
    }

    fn find_interruption(&self) -> Option<Interruption> {
        let context = self.ledger.context;
        if let Some(approval) = self.approval.as_ref().filter(|approval| approval.spec.cancelled) {
            let sealed = approval.spec.cancellation.as_ref().filter(|cancellation| {
                Statement::cancellation(approval, &cancellation.username).bears(&cancellation.seal, &context.keys)
            });
            let username = sealed.map(|cancellation| cancellation.username.clone()).unwrap_or_default();
            return Some(Interruption::Cancelled { username });
        }
        if self.request.spec.cancelled {
            let username = self.stamp.as_ref().map(|stamp| stamp.identity.username.clone()).unwrap_or_default();
            return Some(Interruption::Cancelled { username });
        }
        // Until the request is planned, planning refuses it.
        self.ledger.plan()?;
        let target = match planning::target_in_reach(&context.config, &self.request) {
            Err(Halt::End(refusal)) => {
                return Some(Interruption::Disabled { reason: refusal.reason, message: refusal.message });
            }
            target => target.ok()?,
        };
        let is_running = self.ledger.intent().is_some();
        let by = self
            .ledger
            .locks
            .find_blocked(&target)
            .filter(|_| is_running && !runs_a_process(&self.request.spec.action))?;
        Some(Interruption::Superseded { by })
    }

    async fn read_effect(&mut self, intent: &Intent, interruption: Option<&Interruption>) -> Result<Underway, Halt> {
        let clocks = &self.ledger.context.config.clocks;
        let timeout = clocks.healthy_within.delta() + clocks.stable_for.delta();
        let now = clock::now();
        let action = &self.request.spec.action;
        if !runs_a_process(action) {
            // A former leader may have extended the deadline.
            self.memory.rollout.progress.get_or_insert((now, 0));
        }
        let must_end = now >= self.memory.rollout.extend_deadline(intent.deadline(), timeout)
            || matches!(interruption, Some(Interruption::Cancelled { .. } | Interruption::Disabled { .. }));
        let is_cancelled = matches!(interruption, Some(Interruption::Cancelled { .. }));
        let effect = match &self.memory.finish {
            Some(finish) => Effect::Finished(finish.clone()),
            None if self.stamp.is_err() => Effect::Settling(String::new()),
            None => match action.verify(&self.run_of(intent)?).await {
                Err(Halt::End(ending)) => ending.into(),
                Err(_) if must_end => Effect::Settling("its state could not be read".into()),
                // A loan is a result that can still be withdrawn.
                Ok(Effect::Finished(_)) if is_cancelled && matches!(action, Action::ReadSecret(_)) => {
                    Effect::Settling(String::new())
                }
                effect => effect?,
            },
        };
        let rollout = &mut self.memory.rollout;
        rollout.update(&effect, now);
        let unchanged_since = rollout.healthy.map(|(since, _)| since).or(rollout.failing_since).unwrap_or(now);
        let stable_at = unchanged_since + clocks.stable_for.delta();
        Ok(Underway { effect, deadline: rollout.extend_deadline(intent.deadline(), timeout), stable_at })
    }
}

/// Such an action is still at work while it is being verified, so no other request supersedes it.
fn runs_a_process(action: &Action) -> bool {
    matches!(action, Action::NodeDebug(_) | Action::Exec(_) | Action::DebugContainer(_))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::signers::tests::at;

    #[test]
    fn only_a_new_maximum_of_progress_extends_the_deadline() {
        let mut tracker = RolloutTracker::default();
        let rolling_out = |progress| Effect::RollingOut { message: String::new(), progress };
        let healthy = Effect::Healthy { message: String::new(), restarts: 0 };
        for (now, effect, expected) in [
            (50, Effect::Settling(String::new()), 100),
            (60, rolling_out(1), 160),
            (150, rolling_out(2), 250),
            (170, rolling_out(1), 250),
            (190, rolling_out(2), 250),
            (240, healthy.clone(), 340),
            (250, rolling_out(3), 340),
            (260, healthy, 340),
        ] {
            tracker.update(&effect, at(now));
            assert_eq!(tracker.extend_deadline(at(100), TimeDelta::seconds(100)), at(expected), "at {now}");
        }
    }
}
