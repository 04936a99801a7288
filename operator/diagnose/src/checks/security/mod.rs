//! The SecurityScan check: what pods may do to their nodes, and what tokens and people may do to the cluster.

mod grants;
mod pods;
mod powers;
mod rbac;
mod secrets;
mod standards;
#[cfg(test)]
mod tests;
mod tokens;

use super::{
    estate::{self, APP_KINDS, App, area},
    owners::scope,
    parts::Parts,
};
use crate::{Check, Code, Failure, Question, Report, View, Words, count, model::Kind, words};

const PARTS: [&str; 3] = ["pods", "rbac", "secrets"];

/// The SecurityScan check.
pub struct SecurityScan<'a> {
    parts: Parts<'a>,
    apps: Vec<App<'a>>,
}

/// How far a privilege reaches, which ranks findings of one severity.
#[derive(Clone, Copy)]
enum Blast {
    Workload,
    Namespace,
    Cluster,
    Node,
}

impl Blast {
    fn weight(self, within: usize) -> u64 {
        (self as u64) << 32 | within as u64
    }
}

impl<'a> Check<'a> for SecurityScan<'a> {
    fn codes() -> Vec<&'static Code> {
        [pods::CODES, rbac::CODES, secrets::CODES].concat()
    }

    fn needs(question: &Question) -> Vec<Kind> {
        use Kind::*;
        let mut kinds = APP_KINDS.to_vec();
        if matches!(&*question.spec.part, "" | "rbac") {
            kinds.extend([ServiceAccount, Role, RoleBinding, ClusterRole, ClusterRoleBinding]);
        }
        kinds
    }

    fn analyse(view: View<'a>) -> Result<Self, Failure> {
        Ok(Self { parts: Parts::of(view, &PARTS)?, apps: estate::apps(view) })
    }

    fn finish(self, view: View<'a>) -> Report<'a> {
        let mut report = Report::new(view);
        let pods = self.apps.iter().map(|app| app.pods.len()).sum::<usize>();
        report.line(words!(
            "Security of {}: {} with {}.",
            scope(view),
            count(self.apps.len(), "workload"),
            count(pods, "pod")
        ));
        let scans = [pods::scan, rbac::scan, secrets::scan];
        let asked = PARTS.into_iter().zip(scans).filter(|(part, _)| self.parts.has(part));
        let areas: Vec<_> = asked
            .map(|(part, scan)| area(view, &mut report, part, APP_KINDS, |report| scan(view, &self.apps, report)))
            .collect();
        report.line(words!(
            "In what could be read, {}. This shows what is granted, not what is used.",
            Words::join(areas, "; ")
        ));
        report.next(words!("apply the findings' fixes from the top; NetworkScan shows what can reach these pods."));
        report
    }
}
