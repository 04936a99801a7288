//! The CostScan check: what is reserved or paid for, and not used.

mod jobs;
mod leftovers;
pub(super) mod sizing;

use countersign_crds::Span;

use super::{owners::scope, parts::Parts};
use crate::{
    Check, Code, Failure, Question, Report, View, count,
    model::Kind,
    usage::{Prefer, Resource, Usage},
    words,
};

/// A week holds a weekend and every daily peak.
pub(super) const WEEK: Prefer = Prefer::History(Span::seconds(7 * 86_400));

/// Added to a weight, so that gaps and idleness rank above balancers, those above storage, and that above tidiness.
pub(super) mod tier {
    pub const COMPUTE: u64 = 3 << 40;
    pub const BALANCER: u64 = 2 << 40;
    pub const STORAGE: u64 = 1 << 40;
}

/// The CostScan check.
pub struct CostScan<'a> {
    parts: Parts<'a>,
    usage: Option<Usage<'a>>,
}

impl<'a> Check<'a> for CostScan<'a> {
    fn codes() -> Vec<&'static Code> {
        [sizing::CODES, jobs::CODES, leftovers::CODES].concat()
    }

    fn needs(_: &Question) -> Vec<Kind> {
        use Kind::*;
        vec![Pod, ReplicaSet, Deployment, Job, CronJob, PersistentVolumeClaim, Service]
    }

    fn analyse(view: View<'a>) -> Result<Self, Failure> {
        let parts = Parts::of(view, &["requests", "idle", "jobs", "storage", "balancers"])?;
        let prefer = WEEK.unless_asked(view)?;
        let pods = (parts.has("requests") || parts.has("idle")).then(|| view.pods_in_question().ok()).flatten();
        Ok(Self { parts, usage: pods.map(|pods| Usage::read(view, pods, Some(prefer))) })
    }

    fn finish(self, view: View<'a>) -> Report<'a> {
        let mut report = Report::new(view);
        let Self { parts, usage } = self;
        let size = usage.as_ref().map(|usage| words!(": {} running", count(usage.workloads.len(), "workload")));
        report.line(words!("Cost of {}{}.", scope(view), size.unwrap_or_default()));
        if let Some(usage) = usage.filter(|usage| !usage.workloads.is_empty()) {
            let workloads = usage.measured(view);
            if let Some(reading) = &usage.reading {
                let caution = if reading.is_history() { "" } else { " It misses peaks, so only large gaps are shown." };
                report.line(words!("Source: {}.{}", reading.describe(view), caution));
                report.evidence.field("source", reading.source());
            } else {
                report.line(words!("No usage could be read, so requests were not compared with use."));
            }
            let history = usage.reading.as_ref().is_some_and(|reading| reading.is_history());
            let spare = sizing::report(view, &workloads, history, parts, &mut report);
            let requested =
                Resource::BOTH.map(|it| it.show(workloads.iter().fold(0.0, |sum, one| sum + one.requested(it))));
            let freed = match spare {
                [0.0, 0.0] => words!(""),
                [cpu, memory] => words!(
                    "; the findings would free {} and {}",
                    Resource::Cpu.show(cpu),
                    Resource::Memory.show(memory)
                ),
            };
            report.line(words!("Requested: {} of CPU and {} of memory{}.", requested[0], requested[1], freed));
        }
        if parts.has("jobs") {
            report.findings.extend(jobs::findings(view));
        }
        if parts.has("storage") {
            report
                .findings
                .extend(leftovers::released_volumes(view).into_iter().chain(leftovers::unmounted_claims(view)));
        }
        if parts.has("balancers") {
            report.findings.extend(leftovers::idle_balancers(view));
        }
        if report.findings.is_empty() {
            report.line(words!("No waste found in what could be checked."));
        } else {
            report.next(words!("Metrics on a finding's cause, with a window, shows its use in detail."));
        }
        report
    }
}

#[cfg(test)]
mod tests;
