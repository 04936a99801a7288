//! The ClusterStatus check: the cluster in about ten lines.

mod nodes;
mod pods;
#[cfg(test)]
mod tests;

use countersign_crds::Severity;

pub(crate) use self::pods::restarted_recently;
use super::diagnose;
use crate::{Check, Code, Failure, Question, Report, View, Words, count, model::Kind, words};

/// The ClusterStatus check.
pub struct ClusterStatus;

impl<'a> Check<'a> for ClusterStatus {
    fn codes() -> Vec<&'static Code> {
        diagnose::Diagnose::codes()
    }

    fn needs(question: &Question) -> Vec<Kind> {
        [vec![Kind::Node, Kind::Pod], diagnose::Diagnose::needs(question)].concat()
    }

    fn analyse(_: View<'a>) -> Result<Self, Failure> {
        Ok(Self)
    }

    fn finish(self, view: View<'a>) -> Report<'a> {
        let mut report = Report::side_by_side(view, diagnose::root_causes, |view, report| {
            nodes::describe(view, report);
            pods::describe(view, report);
        });
        report.findings.retain(|finding| finding.severity != Severity::Info);
        let critical = report.open_findings().filter(|finding| finding.severity == Severity::Critical).count();
        let worst = report.open_findings().min_by_key(|it| (it.severity, std::cmp::Reverse(it.weight), &it.cause));
        match worst.map(|worst| worst.object.clone()) {
            Some(worst) => {
                report.line(words!("{}, {} critical:", count(report.open_findings().count(), "issue"), critical));
                report.next(words!("Diagnose {}, which also reads its logs.", worst));
            }
            None => {
                report.line(words!("No issue found in what could be read."));
                report.next(words!("Events for recent warnings, or a scan."));
            }
        }
        report
    }
}

/// ", 2 cordoned" for each count that is not zero.
fn notable(counts: impl IntoIterator<Item = (usize, &'static str)>) -> Words {
    Words::join(
        counts.into_iter().filter(|(number, _)| *number > 0).map(|(number, what)| words!(", {} {}", number, what)),
        "",
    )
}
