//! Batch work that has failed or stood still for long.

use chrono::TimeDelta;

use crate::{
    Finding, Ref, View,
    checks::owners::in_question,
    codes, count,
    model::{Conditions, CronJob, Job, Object, Time},
    words,
};

codes! {
    LONG_FAILING = "LongFailing", Info,
        "A Job or CronJob has failed, without a success, for more than a day.",
        "Run Diagnose on it, then repair it or delete it.";
    LONG_SUSPENDED = "LongSuspended", Info,
        "A Job or CronJob is suspended and has not run for more than a week.",
        "Resume it, or delete it if it is no longer needed.";
}

const FAILING: TimeDelta = TimeDelta::days(1);
const SUSPENDED: TimeDelta = TimeDelta::days(7);

pub(super) fn findings(view: View<'_>) -> Vec<Finding> {
    let crons = in_question::<CronJob>(view).into_iter().flatten().filter_map(|cron| of_cron_job(view, cron));
    let jobs = in_question::<Job>(view).into_iter().flatten().filter(|job| job.meta.controller().is_none());
    crons.chain(jobs.filter_map(|job| of_job(view, job))).collect()
}

fn suspended(view: View<'_>, object: &dyn Object, since: Time) -> Option<Finding> {
    let age = view.age(since.or(object.meta().creation_timestamp)).filter(|age| *age > SUSPENDED)?;
    Some(Finding::new(
        LONG_SUSPENDED,
        object,
        words!("{} is suspended and has not run for {}.", Ref::from(object), age),
    ))
}

fn of_cron_job(view: View<'_>, cron: &CronJob) -> Option<Finding> {
    if cron.spec.suspend {
        return suspended(view, cron, cron.status.last_schedule_time);
    }
    let success = cron.status.last_successful_time;
    let age = view.age(success.or(cron.meta.creation_timestamp)).filter(|age| *age > FAILING)?;
    let mut ended = view.children::<Job>(cron).ok()?;
    ended.retain(|job| job.status.conditions.holds("Failed") || job.status.conditions.holds("Complete"));
    let last = ended.into_iter().max_by_key(|job| job.meta.creation_timestamp)?;
    let failure = last.status.conditions.of("Failed").filter(|condition| condition.is_true())?;
    let record = if success.is_some() { "has not succeeded for" } else { "has never succeeded in" };
    let summary = words!("{} {} {}, and its last run failed.", Ref::from(cron), record, age);
    Some(Finding::new(LONG_FAILING, cron, summary).weight(2).quote(words!("{}", Ref::from(last)), &failure.message))
}

fn of_job(view: View<'_>, job: &Job) -> Option<Finding> {
    let (status, name) = (&job.status, Ref::from(job));
    if status.conditions.holds("Complete") {
        return None;
    }
    if let Some(failure) = status.conditions.of("Failed").filter(|condition| condition.is_true()) {
        let age = view.age(failure.last_transition_time).filter(|age| *age > FAILING)?;
        let finding = Finding::new(LONG_FAILING, job, words!("{} failed {} ago and is still there.", name, age));
        return Some(finding.quote("condition Failed", &failure.message));
    }
    if job.spec.suspend {
        return suspended(view, job, status.conditions.of("Suspended").and_then(|it| it.last_transition_time));
    }
    // One lost pod in a long run is not a habit.
    let age =
        view.age(status.start_time).filter(|age| *age > FAILING && status.failed >= 3 && status.succeeded == 0)?;
    let summary =
        words!("{} has been trying for {}: {}, and no success.", name, age, count(status.failed, "failed pod"));
    Some(Finding::new(LONG_FAILING, job, summary).weight(3))
}
