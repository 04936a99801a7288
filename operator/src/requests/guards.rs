//! Keeps an agent that loops from flooding the approvers or hammering a target.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use countersign_crds::{
    ObjectRef, RemediationRequest, RequestPhase, Span,
    audit::{Entry, Kind},
    text,
};
use kube::Api;

use super::ledger::{self, Ledger, detail};
use crate::{
    api,
    audit::Fate,
    clock,
    config::Limits,
    ending::{Halt, refuse},
    planning::Derived,
    policy::Rules,
};

/// Whether the plan may be put before the approvers. The caller holds `RequestLocks::approval_creation`.
pub async fn may_ask(ledger: &Ledger<'_>, derived: &Derived) -> Result<(), Halt> {
    let (context, target) = (ledger.context, &derived.plan.target);
    if let Some(policy) = &derived.rules.refused_by {
        return refuse(
            "PolicyRefuses",
            format!(
                "CountersignPolicy {} refuses {} here; ask an administrator",
                text::quote(policy),
                derived.plan.action
            ),
        );
    }
    let history = History::of(ledger, target);
    check_cooldown(&history, target, derived.rules.cooldown)?;
    let tenant = context.config.get_tenant(&ledger.about().requester);
    let is_same_tenant = |username: &str| context.config.get_tenant(username) == tenant;
    // A denial is about one requester's proposal. A failure of a signed action is about the target.
    let applies = |fate: &&Fate| fate.phase != RequestPhase::Denied || is_same_tenant(&fate.requester);
    let outcomes = history.ended.iter().filter(applies).map(|fate| (fate.ended, fate.phase, &*fate.reason));
    if let Some(until) = paused_until(outcomes, &context.config.limits).filter(|until| *until > clock::now()) {
        let (count, left) = (context.config.limits.pause_after, Span::of(until - clock::now()));
        return refuse(
            "Paused",
            format!(
                "the last {count} requests for {target} failed, or were this requester's and were denied; have a person look, or try again in {left}"
            ),
        );
    }

    let pending = ledger::pending(context);
    let namespace = ledger.about().resource.as_ref().and_then(|own| own.namespace.as_deref()).unwrap_or_default();
    for plan in &pending {
        let Some(other) = plan.record.resource.as_ref().filter(|other| other.namespace.as_deref() == Some(namespace))
        else {
            continue;
        };
        if derived.likeness.bears(ledger::noted(plan, detail::LIKENESS).unwrap_or_default(), &context.keys) {
            // One that was deleted a moment ago may not have ended yet.
            let live = api::call(
                Api::<RemediationRequest>::namespaced(context.client.clone(), namespace).get_opt(&other.name),
            )
            .await?;
            if live.is_some_and(|live| live.metadata.uid.as_ref() == Some(&plan.record.uid)) {
                let approval = text::quote(ledger::noted(plan, detail::APPROVAL).unwrap_or_default());
                return refuse(
                    "Duplicate",
                    format!(
                        "{other} asks for the same change and is pending, with Approval {approval}; wait for that one"
                    ),
                );
            }
        }
    }
    let limit = context.config.limits.pending_requests;
    if pending.iter().filter(|plan| is_same_tenant(&plan.record.requester)).count() >= limit as usize {
        return refuse(
            "TooManyPending",
            format!(
                "this requester already has {limit} pending requests, which is the limit; wait until some are decided"
            ),
        );
    }
    Ok(())
}

/// Whether a signed plan may start now. The caller holds `RequestLocks::execution`.
pub fn may_act(ledger: &Ledger<'_>, target: &ObjectRef, rules: &Rules) -> Result<(), Halt> {
    let history = History::of(ledger, target);
    ledger.locks.clear_blocked(ledger.uid);
    check_cooldown(&history, target, rules.cooldown)?;
    // An intent can land after another replica has ended its request.
    if history.intents.iter().any(|intent| !ledger::has_ended(ledger.context, &intent.record.uid)) {
        // That request ends if it is only being verified.
        ledger.locks.mark_blocked(ledger.uid, ledger.about().resource.clone().unwrap_or_default(), target.clone());
        return Err(Halt::Again("another action on this target has not finished; wait for it or cancel it"));
    }
    ledger.locks.clear_blocked_on(target);
    Ok(())
}

/// The other requests for one target.
struct History {
    /// Those that are not part of a [`Fate`].
    intents: Vec<Arc<Entry>>,
    ended: Vec<Fate>,
}

impl History {
    fn of(ledger: &Ledger<'_>, target: &ObjectRef) -> Self {
        let audit = &ledger.context.audit;
        // In this order, a request that ends meanwhile is in both and not in neither.
        let intents = audit.open(|Entry { record, .. }| {
            record.kind == Kind::Intent && record.target.as_ref() == Some(target) && record.uid != ledger.uid
        });
        Self { intents, ended: audit.fates(target) }
    }
}

fn check_cooldown(history: &History, target: &ObjectRef, cooldown: Span) -> Result<(), Halt> {
    let began = history.ended.iter().filter_map(|fate| fate.began);
    let last = began.chain(history.intents.iter().map(|intent| intent.time)).max();
    match last.map(|began| began + cooldown.delta() - clock::now()) {
        Some(left) if cooldown.as_secs() > 0 && left > chrono::TimeDelta::zero() => refuse(
            "Cooldown",
            format!(
                "a CountersignPolicy sets a cooldown of {cooldown} after each action on {target}; try again in {}",
                Span::of(left)
            ),
        ),
        _ => Ok(()),
    }
}

fn paused_until<'a>(
    outcomes: impl DoubleEndedIterator<Item = (DateTime<Utc>, RequestPhase, &'a str)>,
    limits: &Limits,
) -> Option<DateTime<Utc>> {
    let in_a_row: Vec<_> = outcomes
        .rev()
        .take_while(|(_, phase, _)| *phase != RequestPhase::Succeeded)
        // An exit status is a command's answer, not a failure to run it.
        .filter(|(_, phase, reason)| {
            matches!(phase, RequestPhase::Failed | RequestPhase::Denied) && *reason != "CommandFailed"
        })
        .collect();
    let (last, ..) = in_a_row.first()?;
    (in_a_row.len() >= limits.pause_after as usize).then(|| *last + limits.pause_for.delta())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::signers::tests::at;

    #[test]
    fn pauses_after_failures_or_denials_in_a_row() {
        use RequestPhase::{Denied, Expired, Failed, Succeeded};
        let limits = Limits { pause_after: 3, pause_for: Span::seconds(100), ..Limits::default() };
        for (case, phases, reason, want) in [
            ("three", vec![Failed, Denied, Denied], "", Some(at(102))),
            ("an expiry does not break the row", vec![Failed, Expired, Denied, Denied], "", Some(at(103))),
            ("two", vec![Expired, Denied, Denied], "", None),
            ("a success does", vec![Failed, Failed, Succeeded, Denied], "", None),
            ("exit statuses", vec![Failed, Failed, Failed], "CommandFailed", None),
        ] {
            let outcomes = phases.into_iter().enumerate().map(|(index, phase)| (at(index as i64), phase, reason));
            assert_eq!(paused_until(outcomes, &limits), want, "{case}");
        }
    }
}
