//! The Metrics check: who uses CPU and memory, and what is about to run out of either.

mod nodes;
mod workloads;

use super::{
    owners::{narrow_target, scope},
    parts::Parts,
};
use crate::{
    Check, Code, Failure, Question, Report, View, Words,
    model::Kind,
    usage::{Prefer, Reading, Resource, Stats, Usage},
    words,
};

/// The share of a limit or a node from which little room is left.
const NEARLY_FULL: f64 = 0.9;
/// How many top consumers the summary names.
const TOP: usize = 3;

/// The Metrics check.
pub struct Metrics<'a> {
    pods: Option<Usage<'a>>,
    nodes: Option<Reading>,
}

impl<'a> Check<'a> for Metrics<'a> {
    fn codes() -> Vec<&'static Code> {
        [workloads::CODES, nodes::CODES].concat()
    }

    fn needs(_: &Question) -> Vec<Kind> {
        vec![Kind::Pod, Kind::ReplicaSet, Kind::Deployment]
    }

    fn analyse(view: View<'a>) -> Result<Self, Failure> {
        let (parts, prefer) = (Parts::of(view, &["pods", "nodes"])?, Prefer::Sample.unless_asked(view)?);
        let question = view.question();
        let whole = question.namespace.is_empty() && question.selector.is_empty();
        let on_nodes = narrow_target(view).map_or(whole, |target| target.kind() == Kind::Node);
        let pods = parts.has("pods").then(|| view.pods_in_question().ok()).flatten();
        Ok(Self {
            pods: pods.map(|pods| Usage::read(view, pods, Some(prefer))),
            nodes: (parts.has("nodes") && (on_nodes || !parts.has("pods")))
                .then(|| Reading::of_nodes(view, prefer))
                .flatten(),
        })
    }

    fn finish(self, view: View<'a>) -> Report<'a> {
        let mut report = Report::new(view);
        let of_pods = self.pods.as_ref().and_then(|usage| usage.reading.as_ref());
        let Some(reading) = of_pods.or(self.nodes.as_ref()) else {
            if self.pods.is_some_and(|usage| usage.workloads.is_empty()) {
                report.line(words!("No running pods in {}.", scope(view)));
            } else {
                report.line(words!("No usage could be read for {}, so nothing is known about it.", scope(view)));
                report.next(words!(
                    "usage needs metrics-server or the chart's prometheus.url, and the right to read it."
                ));
            }
            return report;
        };
        report.line(words!("Usage of {}. Source: {}.", scope(view), reading.describe(view)));
        report.evidence.field("source", reading.source());
        if let Some(usage) = self.pods.as_ref().filter(|_| of_pods.is_some()) {
            workloads::report(view, usage, reading.is_history(), &mut report);
        }
        if let Some(nodes) = &self.nodes {
            if nodes.is_history() != reading.is_history() {
                report.line(words!("Source for nodes: {}.", nodes.describe(view)));
            }
            nodes::report(view, nodes, &mut report);
        }
        report.next(match report.findings.is_empty() {
            true => words!("CostScan compares requests with use."),
            false => words!("Diagnose on a finding's cause shows whether it already hurts."),
        });
        report
    }
}

/// `250m`, or `p50 100m, p95 250m, max 1.2 cores`.
fn show(resource: Resource, stats: Stats, history: bool) -> Words {
    let [p50, p95, max] = [stats.p50, stats.p95, stats.max].map(|amount| resource.show(amount));
    if history { words!("p50 {}, p95 {}, max {}", p50, p95, max) } else { max }
}

/// What decides whether there is room, and its name: one peak of memory kills, one of CPU only slows.
fn pressure(resource: Resource, stats: Stats, history: bool) -> (f64, &'static str) {
    (resource.pick(stats.p95, stats.max), if history { resource.pick(" at p95", " at its peak") } else { "" })
}

#[cfg(test)]
mod tests;
