//! The Karpenter check: why nodes do not come, and why they do not go.

mod claims;
mod classes;
mod disruption;
mod pending;
mod pools;
mod schema;
mod status;

use self::schema::{Claim, Pool, pool_of};
use super::{
    cost::{self, sizing::Sizing},
    owners::narrow_target,
    parts::Parts,
};
use crate::{
    Check, Code, Failure, Question, Report, Unread, View,
    model::{Generic, Kind, Node, Pod},
    usage::Usage,
    words,
};

/// The Karpenter check.
pub struct Karpenter<'a> {
    parts: Parts<'a>,
    /// `None` where Karpenter is not installed.
    fleet: Option<Fleet<'a>>,
    usage: Option<Usage<'a>>,
}

/// What Karpenter manages, narrowed to the target's pool if the target is a pool, claim or node.
struct Fleet<'a> {
    /// `None` if they cannot be read.
    pools: Option<Vec<Pool<'a>>>,
    claims: Option<Vec<Claim<'a>>>,
    nodes: Vec<&'a Node>,
    /// The pods in question, on any node or none.
    pods: Vec<&'a Pod>,
    only: Option<&'a str>,
}

impl<'a> Fleet<'a> {
    fn read(view: View<'a>) -> Self {
        let only = narrow_target(view).and_then(|target| match target.kind() {
            Kind::NodePool | Kind::Provisioner => Some(target.meta().name.as_str()),
            Kind::NodeClaim | Kind::Machine | Kind::Node => Some(pool_of(target.meta()).unwrap_or_default()),
            _ => None,
        });
        let asked = |pool: &str| only.is_none_or(|only| only == pool);
        let mut pools = generations(view, [Kind::NodePool, Kind::Provisioner], Pool::read);
        let mut claims = generations(view, [Kind::NodeClaim, Kind::Machine], Claim::read);
        let mut nodes = view.list::<Node>().unwrap_or_default();
        pools.iter_mut().for_each(|pools| pools.retain(|pool| asked(pool.name())));
        claims.iter_mut().for_each(|claims| claims.retain(|claim| asked(claim.pool())));
        nodes.retain(|node| pool_of(&node.meta).is_some_and(asked));
        let pods = if only.is_some() { view.selected() } else { view.pods_in_question() };
        Self { pools, claims, nodes, pods: pods.unwrap_or_default(), only }
    }

    fn pools(&self) -> &[Pool<'a>] {
        self.pools.as_deref().unwrap_or_default()
    }

    fn claims(&self) -> &[Claim<'a>] {
        self.claims.as_deref().unwrap_or_default()
    }

    /// What to name as the cause for a pool, which may be gone.
    fn pool_ref(&self, name: &str) -> crate::Ref {
        let pool = self.pools().iter().find(|pool| pool.name() == name);
        pool.map_or_else(|| crate::Ref::new("NodePool", "", name), |pool| pool.object.into())
    }
}

/// The objects of a kind and of its `v1alpha5` forerunner, which a cluster serves side by side while it migrates.
fn generations<'a, T>(
    view: View<'a>,
    kinds: [Kind; 2],
    read: fn(&'a Generic) -> serde_json::Result<T>,
) -> Option<Vec<T>> {
    let unsaved = |kind| view.quietly().objects(kind).err() == Some(Unread::NOT_IN_FILES);
    let mut served = Vec::from_iter(kinds.into_iter().filter(|kind| view.is_installed(*kind) && !unsaved(*kind)));
    if served.is_empty() {
        served.push(kinds[0]);
    }
    let objects = served.into_iter().map(|kind| view.objects(kind).ok()).collect::<Option<Vec<_>>>()?.concat();
    let decode = |object: &'a Generic| {
        read(object).inspect_err(|_| view.not_checked(object.kind.info().plural, "Undecodable")).ok()
    };
    Some(objects.into_iter().filter_map(|object| object.downcast().and_then(decode)).collect())
}

impl<'a> Check<'a> for Karpenter<'a> {
    fn codes() -> Vec<&'static Code> {
        let sizing = [cost::sizing::REQUESTS_ABOVE_USE];
        [status::CODES, classes::CODES, claims::CODES, pending::CODES, pools::CODES, disruption::CODES, &sizing]
            .concat()
    }

    fn needs(_: &Question) -> Vec<Kind> {
        vec![Kind::NodePool, Kind::NodeClaim]
    }

    fn analyse(view: View<'a>) -> Result<Self, Failure> {
        let (parts, prefer) = (Parts::of(view, &["status", "provisioning", "cost"])?, cost::WEEK.unless_asked(view)?);
        let fleet =
            (view.is_installed(Kind::NodePool) || view.is_installed(Kind::Provisioner)).then(|| Fleet::read(view));
        let usage = fleet.as_ref().filter(|_| parts.has("cost")).map(|fleet| {
            let own: foldhash::HashSet<_> = fleet.nodes.iter().map(|node| &node.meta.name).collect();
            Usage::read(view, fleet.pods.iter().copied().filter(|pod| own.contains(&pod.node)).collect(), Some(prefer))
        });
        Ok(Self { parts, fleet, usage })
    }

    fn finish(self, view: View<'a>) -> Report<'a> {
        let mut report = Report::new(view);
        let Some(fleet) = self.fleet else {
            report.line(words!("Karpenter is not installed: the cluster does not serve karpenter.sh."));
            return report;
        };
        status::report(view, &fleet, &mut report);
        if self.parts.has("provisioning") {
            let mut blocked = classes::report(view, &fleet, &mut report);
            blocked.extend(claims::report(view, &fleet, &mut report));
            pending::report(view, &fleet, &blocked, &mut report);
        }
        if let Some(usage) = self.usage {
            report.findings.extend(pools::findings(&fleet).into_iter().chain(disruption::findings(view, &fleet)));
            if let Some(reading) = &usage.reading {
                let sizing = Sizing::new(view, reading.is_history());
                report.line(words!("Usage: {}.", reading.describe(view)));
                report.evidence.field("source", reading.source());
                report.findings.extend(usage.measured(view).iter().filter_map(|it| Some(sizing.above_use(it)?.0)));
            } else {
                report.line(words!("No usage was read, so the advice on cost rests on configuration alone."));
            }
        }
        let faulty = report.open_findings().any(|finding| finding.severity != countersign_crds::Severity::Info);
        report.next(match faulty {
            true => words!("Logs on Karpenter's Deployment shows the cloud's own errors."),
            false => words!("CostScan covers what is not about nodes."),
        });
        report
    }
}

#[cfg(test)]
mod tests;
