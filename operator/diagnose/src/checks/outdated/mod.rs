//! The OutdatedScan check: what has fallen behind, as far as the cluster itself can tell.

mod apis;
mod charts;
mod images;
mod tables;
mod versions;
mod vulnerabilities;

use super::{
    owners::{by_owner, narrow_target, scope},
    parts::Parts,
};
use crate::{Check, Code, Failure, Fetch, Question, Report, View, model::Kind, words};

/// Why a subject is in `notChecked` when it would take a registry, a repository or a feed.
const OFFLINE: &str = "NeedsInternet";

/// The OutdatedScan check.
pub struct OutdatedScan<'a> {
    parts: Parts<'a>,
}

impl<'a> Check<'a> for OutdatedScan<'a> {
    fn codes() -> Vec<&'static Code> {
        [versions::CODES, apis::CODES, images::CODES, vulnerabilities::CODES].concat()
    }

    fn needs(_: &Question) -> Vec<Kind> {
        vec![Kind::Node, Kind::Pod, Kind::ReplicaSet, Kind::Deployment]
    }

    fn analyse(view: View<'a>) -> Result<Self, Failure> {
        let parts = Parts::of(view, &["versions", "apis", "images", "charts", "vulnerabilities"])?;
        if includes_cluster(view, parts, "apis") {
            view.want(Fetch::DeprecatedApis);
        }
        Ok(Self { parts })
    }

    fn finish(self, view: View<'a>) -> Report<'a> {
        let (Self { parts }, mut report) = (self, Report::new(view));
        report.line(words!("Scanned {}; the built-in release tables date from {}.", scope(view), tables::DATE));
        report.evidence.field("tablesDate", tables::DATE);
        if includes_cluster(view, parts, "versions") {
            versions::report(view, &mut report);
        }
        if includes_cluster(view, parts, "apis") {
            apis::report(view, &mut report);
        }
        if parts.has("apis") {
            report.findings.extend(apis::in_files(view));
        }
        let on_workloads = ["images", "charts", "vulnerabilities"].iter().any(|part| parts.has(part));
        if let Some(Ok(pods)) = on_workloads.then(|| view.pods_in_question()) {
            let workloads = by_owner(view, pods.into_iter().filter(|pod| !pod.is_finished()));
            if parts.has("images") {
                images::report(view, &workloads, &mut report);
            }
            if parts.has("charts") {
                charts::report(view, &workloads, &mut report);
            }
            if parts.has("vulnerabilities") {
                vulnerabilities::report(view, &workloads, &mut report);
            }
        }
        if report.findings.is_empty() {
            report.line(words!("Nothing outdated in what could be checked."));
        }
        report.next(words!("SecurityScan shows what an outdated workload could reach."));
        report
    }
}

/// A question about one workload is not about the cluster, unless it names such a part.
fn includes_cluster(view: View<'_>, parts: Parts<'_>, part: &str) -> bool {
    let on_workload = narrow_target(view).is_some_and(|target| target.kind() != Kind::Node);
    parts.has(part) && (!on_workload || !parts.has("images"))
}

#[cfg(test)]
mod tests;
