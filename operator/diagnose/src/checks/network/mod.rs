//! The NetworkScan check: Diagnose's rules for traffic, and what only a scan looks for.

mod certificates;
mod cilium;
mod dns;
mod hosts;
mod mesh;
mod policies;
mod services;
#[cfg(test)]
mod tests;

pub(crate) use self::certificates::gateway_secrets;
use super::{
    diagnose,
    estate::{self, APP_KINDS, App, area},
    owners::{narrow_target, scope},
    parts::Parts,
};
use crate::{Check, Code, Failure, Finding, Question, Report, View, Words, model::Kind, words};

type Scan = for<'a> fn(View<'a>, &[App<'a>], &mut Report<'a>);

/// Each part, with the kinds that Diagnose judges for it and with its own rules.
const PARTS: [(&str, &[Kind], &[Scan]); 5] = [
    ("policies", &[Kind::NetworkPolicy], &[policies::scan]),
    ("services", &[Kind::Service], &[services::scan]),
    (
        "ingress",
        &[Kind::Ingress, Kind::GatewayClass, Kind::Gateway, Kind::HttpRoute, Kind::GrpcRoute],
        &[hosts::scan, certificates::scan],
    ),
    ("dns", &[], &[dns::scan]),
    ("mesh", &[], &[mesh::scan]),
];

/// The NetworkScan check.
pub struct NetworkScan<'a> {
    parts: Parts<'a>,
    apps: Vec<App<'a>>,
    faults: Vec<Finding>,
}

/// What a part's verdicts depend on besides the kinds that it judges.
fn rests_on(part: &str) -> &'static [Kind] {
    match part {
        "policies" | "mesh" => APP_KINDS,
        "services" => &[Kind::Pod, Kind::EndpointSlice],
        "ingress" => &[Kind::Service, Kind::Secret, Kind::IngressClass, Kind::ReferenceGrant],
        _ => &[],
    }
}

/// The part under which one of Diagnose's findings is counted.
fn part_of(finding: &Finding) -> Option<&'static str> {
    let judging = |kind: &str| PARTS.iter().find(|(_, kinds, _)| kinds.iter().any(|it| it.name() == kind));
    let by_policy = finding.cause.kind == "NetworkPolicy";
    let kinds = if by_policy { [&finding.cause.kind; 2] } else { [&finding.object.kind, &finding.cause.kind] };
    kinds.into_iter().find_map(|kind| judging(kind)).map(|(part, ..)| *part)
}

impl<'a> Check<'a> for NetworkScan<'a> {
    fn codes() -> Vec<&'static Code> {
        [policies::CODES, services::CODES, hosts::CODES, certificates::CODES, dns::CODES, mesh::CODES, diagnose::CODES]
            .concat()
    }

    fn needs(_: &Question) -> Vec<Kind> {
        [APP_KINDS, &[Kind::Service, Kind::Ingress, Kind::NetworkPolicy]].concat()
    }

    fn analyse(view: View<'a>) -> Result<Self, Failure> {
        let parts = Parts::of(view, &PARTS.map(|(part, ..)| part))?;
        let asked = PARTS.iter().filter(|(part, ..)| parts.has(part));
        let kinds: Vec<_> = asked.flat_map(|(_, kinds, _)| *kinds).copied().collect();
        Ok(Self { parts, apps: estate::apps(view), faults: diagnose::traffic(view, &kinds) })
    }

    fn finish(mut self, view: View<'a>) -> Report<'a> {
        let mut report = Report::new(view);
        report.line(words!("Network of {}.", scope(view)));
        // Without a target, what fits no part is a workload that a Service's trouble was traced to.
        let fallback = narrow_target(view).is_none().then_some("services");
        let mut areas = Vec::new();
        for (part, kinds, scans) in PARTS.into_iter().filter(|(part, ..)| self.parts.has(part)) {
            let only_part = fallback.is_some() && !view.question().spec.part.is_empty();
            let belongs = |finding: &mut Finding| only_part || part_of(finding).or(fallback) == Some(part);
            areas.push(area(view, &mut report, part, &[kinds, rests_on(part)].concat(), |report| {
                report.findings.extend(self.faults.extract_if(.., belongs));
                scans.iter().for_each(|scan| scan(view, &self.apps, report));
            }));
        }
        report.line(words!("In what could be read, {}.", Words::join(areas, "; ")));
        report.next(words!(
            "Diagnose a finding's object for its logs and events. No packet was sent: this rests on configuration."
        ));
        report
    }
}
