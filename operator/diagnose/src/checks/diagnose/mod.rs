//! The Diagnose check: one finding for each root cause, on the object to change, with the line that proves it.
//!
//! Each family of rules returns faults. A rule that finds the trouble to lie elsewhere returns the fault of that
//! other object, so chains form by calling one another; faults with the same code and cause then merge.

mod autoscalers;
mod budgets;
mod calls;
mod changes;
mod codes;
mod containers;
mod creation;
mod deletion;
mod extensions;
mod fault;
mod gateways;
mod images;
mod jobs;
mod nodes;
mod overview;
pub mod placement;
mod pods;
mod policies;
mod ports;
mod prelude;
mod probes;
pub(crate) mod references;
mod rights;
mod routes;
mod said;
mod scheduling;
mod scope;
mod services;
mod settings;
mod storage;
#[cfg(test)]
mod tests;
mod workloads;
mod world;

pub use self::codes::CODES;
use self::world::World;
pub(crate) use self::{
    policies::{Way, describe_peer},
    references::uses,
};
use crate::{Check, Code, Failure, Fetch, Finding, Question, Report, View, model::Kind};

/// Logs are read for this many findings: those that an answer shows.
const FINDINGS_WITH_LOGS: usize = countersign_crds::investigation::MAX_FINDINGS;

/// The root causes in the question's target, namespace or cluster, worst first. No log is read.
pub fn root_causes(view: View<'_>) -> Vec<Finding> {
    of_target_or(view, scope::survey)
}

/// As [`root_causes`], for the target, or for what keeps traffic from objects of these kinds. Any of [`CODES`] can.
pub fn traffic(view: View<'_>, kinds: &[Kind]) -> Vec<Finding> {
    of_target_or(view, |world| scope::traffic(world, kinds))
}

fn of_target_or<'a>(view: View<'a>, otherwise: impl FnOnce(&World<'a>) -> Vec<fault::Fault>) -> Vec<Finding> {
    let world = World::new(view);
    let faults =
        super::owners::narrow_target(view).map_or_else(|| otherwise(&world), |target| scope::target(&world, target));
    fault::rank(faults).into_iter().map(|(finding, _)| finding).collect()
}

/// The Diagnose check.
pub struct Diagnose {
    findings: Vec<Finding>,
}

impl<'a> Check<'a> for Diagnose {
    fn codes() -> Vec<&'static Code> {
        CODES.to_vec()
    }

    fn needs(_: &Question) -> Vec<Kind> {
        use Kind::*;
        vec![Pod, Event, Deployment, ReplicaSet, Service, NetworkPolicy, HorizontalPodAutoscaler, PodDisruptionBudget]
    }

    /// Uses the logs that are in, and asks for those that the top findings lack. One can lead to another.
    fn analyse(view: View<'a>) -> Result<Self, Failure> {
        let world = World::new(view);
        let mut faults = view.target().map_or_else(|| scope::survey(&world), |target| scope::target(&world, target));
        if !faults.iter().any(fault::Fault::is_fault) {
            faults.extend(scope::second_look(&world, &faults));
        }
        let (findings, wants): (Vec<_>, Vec<_>) = fault::rank(faults).into_iter().unzip();
        for request in wants.into_iter().take(FINDINGS_WITH_LOGS).flatten() {
            // A log that cannot be had is noted as not checked.
            let _ = view.fetched(&Fetch::Log(request));
        }
        Ok(Self { findings })
    }

    fn finish(self, view: View<'a>) -> Report<'a> {
        let mut report = Report::new(view);
        report.findings = self.findings;
        overview::write(view, &mut report);
        report
    }
}
