//! Jobs and CronJobs.

use croner::parser::{CronParser, Seconds};

use super::{creation, prelude::*};

fn failure(job: &Job) -> Option<&Condition> {
    ["Failed", "FailureTarget"].into_iter().find_map(|kind| job.status.conditions.of(kind).filter(|it| it.is_true()))
}

fn has_succeeded(job: &Job) -> bool {
    job.status.conditions.holds("Complete") || job.status.conditions.holds("SuccessCriteriaMet")
}

/// Whether its failures are history: it succeeded in the end, or a later run of its CronJob did.
pub fn is_settled(world: &World<'_>, job: &Job) -> bool {
    let cron = || world.controller(job)?.downcast::<CronJob>();
    let overtaken =
        |cron: &CronJob| cron.spec.suspend || cron.status.last_successful_time > job.meta.creation_timestamp;
    has_succeeded(job) || (job.status.active == 0 && cron().is_some_and(overtaken))
}

pub fn faults<'a>(world: &World<'a>, maker: &'a dyn Object, explained: bool) -> Vec<Fault> {
    let Some(cron) = maker.downcast::<CronJob>() else {
        return Vec::from_iter(maker.downcast().and_then(|it| job(world, it, explained)));
    };
    if cron.spec.suspend {
        return vec![Fault::on(SUSPENDED, cron, "it is suspended, so it starts no Jobs.")];
    }
    let mut faults: Vec<_> =
        world.children::<Job>(cron).into_iter().filter_map(|it| job(world, it, explained)).collect();
    if !explained && faults.is_empty() {
        faults.extend(schedule(world, cron));
    }
    faults
}

fn job<'a>(world: &World<'a>, job: &'a Job, explained: bool) -> Option<Fault> {
    if is_settled(world, job) {
        return None;
    }
    let owner = world.top_owner(job);
    let Some(failure) = failure(job) else {
        if job.spec.suspend {
            return Some(Fault::new(SUSPENDED, owner, "it is suspended, so it starts no pods."));
        }
        return (job.status.active < job.spec.parallelism.unwrap_or(1))
            .then(|| creation::refused(world, job))
            .flatten();
    };
    let which = if owner.kind == "Job" { "it".into() } else { words!("its Job {}", job.meta.name) };
    if failure.reason == "DeadlineExceeded" {
        let summary = words!(
            "{} ran past its activeDeadlineSeconds of {} and was ended.",
            which,
            job.spec.active_deadline_seconds.unwrap_or(0)
        );
        return Some(Fault::new(DEADLINE_EXCEEDED, owner, summary).condition(failure));
    }
    let mut summary =
        words!("{} has failed ({}; backoffLimit {}).", which, failure.reason, job.spec.backoff_limit.unwrap_or(6));
    if !explained && world.children::<Pod>(job).is_empty() {
        summary = words!("{} Its pods and their logs are gone; cause undetermined.", summary);
    }
    let fault = Fault::new(JOB_FAILED, owner, summary).condition(failure);
    let deletes_pods = job.spec.template.spec.restart_policy == "OnFailure";
    (!explained).then(|| {
        fault.fix(if deletes_pods {
            "Run it again with restartPolicy Never, which keeps failed pods and their logs."
        } else {
            ""
        })
    })
}

fn schedule(world: &World<'_>, cron: &CronJob) -> Option<Fault> {
    let invalid = |why| Some(Fault::on(SCHEDULE_INVALID, cron, why).quote("spec.schedule", &cron.spec.schedule));
    let warning = || world.recent_warning(cron);
    let last = cron.status.last_schedule_time.or(cron.meta.creation_timestamp)?;
    let parser = CronParser::builder().seconds(Seconds::Disallowed).build();
    // Kubernetes also takes `@every 1h` and time zone prefixes, so only its own complaint proves a schedule wrong.
    let Ok(parsed) = parser.parse(&cron.spec.schedule) else {
        let complaint =
            warning().filter(|event| has_any(&event.reason, &["Unparseable", "InvalidSchedule", "UnknownTimeZone"]))?;
        return invalid("its schedule cannot be read, so it never runs.").map(|fault| fault.event(Some(complaint)));
    };
    let Ok(due) = parsed.find_next_occurrence(&last, false) else {
        return invalid("its schedule names a date that never comes.");
    };
    // Without a table of time zones, a local schedule is known only to within a day.
    let is_local = !matches!(&*cron.spec.time_zone, "" | "UTC" | "Etc/UTC")
        && !cron.spec.schedule.split(' ').skip(1).all(|field| field == "*");
    let due = if is_local {
        parsed.find_next_occurrence(&(last + TimeDelta::days(1)), false).ok()? + TimeDelta::days(1)
    } else {
        due
    };
    let late = world.view.now() - due;
    if late < TimeDelta::minutes(1) {
        return None;
    }
    let blocker = cron.status.active.first().filter(|_| cron.spec.concurrency_policy == "Forbid");
    let why = match (blocker, cron.spec.starting_deadline_seconds) {
        (Some(job), _) => words!("Job {} is still running, and its concurrencyPolicy is Forbid", job.name),
        (None, Some(seconds @ ..10)) => {
            words!("its startingDeadlineSeconds of {} leaves the controller too little time", seconds)
        }
        _ if warning().is_some() => "the controller's reason is quoted".into(),
        _ if late < PATIENCE => return None,
        _ => "cause undetermined".into(),
    };
    let fault = Fault::on(SCHEDULE_MISSED, cron, words!("it missed the run that was due {} ago: {}.", late, why));
    Some(
        fault
            .event(warning().or_else(|| world.event(cron, &["JobAlreadyActive"])))
            .quote("spec.schedule", &cron.spec.schedule),
    )
}
