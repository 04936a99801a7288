//! What to do next about a request. Time is an argument and the answer is data.

use chrono::{DateTime, Utc};
use countersign_crds::{ObjectRef, RequestPhase, RequestStatus, text};

use crate::{
    actions::{Effect, Finish},
    ending::Ending,
    seal::Unsealed,
    signers::Verdict,
};

#[derive(Clone, Debug)]
pub struct Observed {
    pub stage: Stage,
    pub status: StatusProgress,
    pub unsealed: Option<Unsealed>,
    pub signing: Signing,
    pub interruption: Option<Interruption>,
}

/// How far the audit says that the request has come. Only this can permit an action.
#[derive(Clone, Debug)]
pub enum Stage {
    Unrecorded {
        plan_by: DateTime<Utc>,
    },
    Recorded {
        plan_by: DateTime<Utc>,
    },
    Planned,
    Begun(Underway),
    Ended,
    /// Unfinished, and older than the audit's index.
    Forgotten {
        begun: bool,
    },
}

/// How far the status says that the request has come. It is ahead of the audit if that was lost or restored, and then
/// vetoes the action. It never permits one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum StatusProgress {
    #[default]
    New,
    Planned,
    /// Stored before the action's first write.
    Started,
    Applied,
    Final,
}

impl StatusProgress {
    pub fn of(status: Option<&RequestStatus>) -> Self {
        match status {
            Some(status) if status.phase.is_final() => Self::Final,
            Some(status) if status.phase == RequestPhase::Verifying => Self::Applied,
            Some(status) if status.phase == RequestPhase::Executing => Self::Started,
            Some(status) if status.approval_ref.is_some() => Self::Planned,
            _ => Self::New,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Underway {
    pub effect: Effect,
    pub deadline: DateTime<Utc>,
    /// When the effect will have been healthy, or failing, for long enough.
    pub stable_at: DateTime<Utc>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signing {
    /// There is no Approval, or not the one that the audit names.
    Absent,
    Tampered,
    /// The Approval already has this outcome.
    Closed(RequestPhase),
    /// The Approval is sealed for another audit chain.
    OtherChain,
    Counted(Verdict),
}

/// A reason to end a request early.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Interruption {
    /// `username` is empty if the cancellation has no valid seal.
    Cancelled { username: String },
    /// The chart no longer allows the action on this target.
    Disabled { reason: &'static str, message: String },
    /// This signed request waits for the same target.
    Superseded { by: ObjectRef },
}

impl Interruption {
    /// `result` says what has run, if the action began.
    pub fn into_ending(self, result: Option<&str>) -> Ending {
        let description = result.unwrap_or("nothing ran");
        match self {
            Self::Cancelled { username } => {
                let author = if username.is_empty() { "an unknown user".into() } else { text::quote(&username) };
                let message = format!("cancelled by {author}; {description}");
                Ending { actor: username, ..Ending::new(RequestPhase::Cancelled, "Cancelled", message) }
            }
            Self::Disabled { reason, message } => {
                let phase = if result.is_some() { RequestPhase::Failed } else { RequestPhase::Refused };
                Ending::new(phase, reason, format!("{description}: {message}"))
            }
            Self::Superseded { by } => {
                Ending::new(RequestPhase::Cancelled, "Superseded", format!("superseded by {by}; {description}"))
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    Record,
    Plan,
    WaitUntil(DateTime<Utc>),
    Execute,
    /// Say in the status that the change was made.
    Acknowledge,
    Proceed(String),
    Watch(String),
    /// Stop the running action, and end the request.
    Stop(Interruption),
    End(Finish),
    Settle,
}

impl From<Ending> for Step {
    fn from(ending: Ending) -> Self {
        Self::End(ending.into())
    }
}

impl From<Unsealed> for Ending {
    fn from(why: Unsealed) -> Self {
        Self::refused("Unsealed", why.to_string())
    }
}

pub fn decide(observed: Observed, now: DateTime<Utc>) -> Step {
    let Observed { stage, status, unsealed, signing, interruption } = observed;
    if status == StatusProgress::Final {
        return Step::Settle;
    }
    let has_started = status >= StatusProgress::Started;
    match (stage, unsealed, interruption) {
        (Stage::Ended, ..) => Step::Settle,
        (Stage::Forgotten { begun }, ..) if begun || has_started => {
            Ending::outcome_unknown("its action began before the operator was away").into()
        }
        (Stage::Forgotten { .. }, ..) => expired("TooOld", "the operator was away for too long"),
        (Stage::Begun(_), Some(_), _) => Ending::failed(
            "Tampered",
            "the request was altered, or its key revoked, while its action ran; check the target by hand",
        )
        .into(),
        (Stage::Begun(underway), None, interruption) => by_effect(underway, status, signing, interruption, now),
        _ if has_started => Ending::outcome_unknown("its action began, but the audit no longer has its intent").into(),
        (_, Some(why), _) => Ending::from(why).into(),
        (_, None, Some(interruption)) => interruption.into_ending(None).into(),
        (Stage::Planned, ..) => by_signatures(signing, now),
        _ if status == StatusProgress::Planned => audit_lost(),
        (Stage::Unrecorded { plan_by }, ..) if now < plan_by => Step::Record,
        (Stage::Recorded { plan_by }, ..) if now < plan_by => Step::Plan,
        (Stage::Unrecorded { .. } | Stage::Recorded { .. }, ..) => expired(
            "NotPlanned",
            "the operator, the audit or the API server was unavailable until its time to be planned ended",
        ),
    }
}

fn by_signatures(signing: Signing, now: DateTime<Utc>) -> Step {
    match signing {
        Signing::Absent => {
            Ending::new(RequestPhase::Denied, "ApprovalDeleted", "its Approval was deleted, so nothing ran").into()
        }
        Signing::Tampered => Ending::refused(
            "Tampered",
            "its Approval failed seal verification, so nothing ran; create the request again",
        )
        .into(),
        Signing::Closed(
            phase @ (RequestPhase::Denied | RequestPhase::Expired | RequestPhase::Stale | RequestPhase::Refused),
        ) => Ending::copied_from_status(phase).into(),
        Signing::Closed(_) => Ending::outcome_unknown("its Approval has an outcome that the audit lacks").into(),
        Signing::OtherChain => audit_lost(),
        Signing::Counted(Verdict::Denied) => Ending::new(
            RequestPhase::Denied,
            "Denied",
            "a person denied it, so nothing ran; the Approval has any comment",
        )
        .into(),
        Signing::Counted(Verdict::Open { decide_by }) if now < decide_by => Step::WaitUntil(decide_by),
        Signing::Counted(Verdict::Open { .. }) => expired("NotDecided", "it was not signed in time"),
        Signing::Counted(Verdict::Approved { start_by }) if now < start_by => Step::Execute,
        Signing::Counted(Verdict::Approved { .. }) => {
            expired("NotStarted", "it could not start soon after it was signed")
        }
    }
}

fn by_effect(
    underway: Underway,
    status: StatusProgress,
    signing: Signing,
    interruption: Option<Interruption>,
    now: DateTime<Utc>,
) -> Step {
    let late = now >= underway.deadline;
    let is_applied = status == StatusProgress::Applied;
    // Only a request that has no write left to make is superseded.
    let has_writes_left = matches!(underway.effect, Effect::Absent | Effect::Unfinished(_));
    let interruption =
        interruption.filter(|cause| !(has_writes_left && matches!(cause, Interruption::Superseded { .. })));
    match (underway.effect, interruption) {
        (Effect::Absent, _) if is_applied => {
            Ending::failed("Reverted", "the change was made and then undone; find what else manages the target").into()
        }
        (Effect::Absent, Some(interruption)) => interruption.into_ending(None).into(),
        // The intent was recorded but the write never landed, so the signatures must hold as if it were the first try.
        (Effect::Absent, None) => by_signatures(signing, now),
        _ if !is_applied && !late => Step::Acknowledge,
        (Effect::Finished(finish), _) => Step::End(finish),
        (Effect::Healthy { message, .. }, _) if now >= underway.stable_at => {
            Ending::succeeded("Verified", message).into()
        }
        (Effect::Failing(ending), _) if late || now >= underway.stable_at => ending.into(),
        (_, Some(interruption)) => Step::Stop(interruption),
        (
            Effect::Unfinished(progress) | Effect::Settling(progress) | Effect::RollingOut { message: progress, .. },
            _,
        ) if late => {
            Ending::failed("TimedOut", format!("the change was made, but its time ran out: {progress}")).into()
        }
        (Effect::Healthy { .. }, _) if late => {
            Ending::failed("TimedOut", "the change was made, but the target did not stay healthy").into()
        }
        (Effect::Healthy { message, .. }, _) => Step::Watch(format!("{message}; waiting to see that it stays so")),
        (Effect::Failing(ending), _) => Step::Watch(ending.message),
        (Effect::Unfinished(progress), _) => Step::Proceed(progress),
        (Effect::Settling(progress) | Effect::RollingOut { message: progress, .. }, _) => Step::Watch(progress),
    }
}

fn audit_lost() -> Step {
    let message = "the audit that recorded its plan was lost or replaced, so nothing ran; create the request again";
    Ending::new(RequestPhase::Stale, "AuditLost", message).into()
}

fn expired(reason: &'static str, why: &str) -> Step {
    Ending::new(RequestPhase::Expired, reason, format!("{why}; create the request again if it is still needed")).into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::signers::tests::at;

    fn decide_for(stage: Stage, status: StatusProgress, interruption: Option<Interruption>) -> Step {
        decide(Observed { stage, status, unsealed: None, signing: Signing::Absent, interruption }, at(0))
    }

    #[test]
    fn after_a_long_outage_an_action_that_began_is_not_said_to_have_expired() {
        for (begun, status, expected) in [
            (true, StatusProgress::Planned, RequestPhase::Failed),
            (false, StatusProgress::Applied, RequestPhase::Failed),
            (false, StatusProgress::Planned, RequestPhase::Expired),
        ] {
            let step = decide_for(Stage::Forgotten { begun }, status, None);
            assert!(matches!(&step, Step::End(finish) if finish.ending.phase == expected), "{step:?}");
        }
    }

    #[test]
    fn only_a_request_without_remaining_writes_or_a_result_is_superseded() {
        let superseded = Interruption::Superseded { by: ObjectRef::default() };
        let finish = Finish::from(Ending::succeeded("Completed", ""));
        for (effect, expected) in [
            (Effect::RollingOut { message: String::new(), progress: 1 }, Step::Stop(superseded.clone())),
            (Effect::Unfinished("evicting".into()), Step::Proceed("evicting".into())),
            (Effect::Finished(finish.clone()), Step::End(finish)),
        ] {
            let stage = Stage::Begun(Underway { effect, deadline: at(10), stable_at: at(10) });
            assert_eq!(decide_for(stage, StatusProgress::Applied, Some(superseded.clone())), expected);
        }
    }
}
