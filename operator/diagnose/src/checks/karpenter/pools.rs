//! Settings of a pool that cost money. Each fix names its risk.

use countersign_crds::Span;

use super::{
    Fleet,
    schema::{CAPACITY_TYPE, Consolidation, INSTANCE_TYPE, Pool, pool_of},
};
use crate::{Finding, Ref, Words, codes, count, group_by, words};

codes! {
    CONSOLIDATION_LIMITED = "ConsolidationLimited", Info,
        "A pool gives back only empty nodes, or none, or waits more than an hour to do so.",
        "Consolidate underused nodes too, after a few minutes. Pods will be moved more often, so give them \
         PodDisruptionBudgets first.";
    ZERO_BUDGET = "DisruptionBudgetZero", Info,
        "A pool has a disruption budget of zero with no schedule, which stops consolidation or replacement for good.",
        "Allow at least one node, or give the budget a schedule. Pods will then be moved.";
    ON_DEMAND_ONLY = "OnDemandOnly", Info,
        "A pool of three or more nodes allows no spot capacity.",
        "Allow spot for workloads that can be interrupted. A spot node can go with two minutes' notice or less.";
    NARROW_CHOICE = "NarrowInstanceChoice", Info,
        "A pool allows at most three instance types, or one family.",
        "Allow more types, so that Karpenter finds cheaper and available ones. Their speed will vary.";
    UNLIMITED = "NodePoolUnlimited", Info,
        "A pool has no limits, so one runaway workload can spend without bound.",
        "Set spec.limits well above normal use. At the limit, new pods wait.";
}

const LONG: Span = Span::minutes(60);

pub(super) fn findings(fleet: &Fleet<'_>) -> Vec<Finding> {
    let nodes = group_by(&fleet.nodes, |node| pool_of(&node.meta).unwrap_or_default());
    let mut findings = Vec::new();
    for pool in fleet.pools().iter().filter(|pool| !pool.is_static) {
        let size = nodes.get(pool.name()).map_or(0, Vec::len);
        let states = [
            (CONSOLIDATION_LIMITED, consolidation(pool)),
            (ZERO_BUDGET, zero_budget(pool)),
            (ON_DEMAND_ONLY, (size >= 3 && !allows_spot(pool)).then(|| words!("allows no spot capacity"))),
            (NARROW_CHOICE, narrow_choice(pool)),
            (UNLIMITED, pool.limits.is_empty().then(|| words!("has no limits"))),
        ];
        // A pool without nodes wastes nothing yet.
        for (rank, (code, state)) in
            states.into_iter().enumerate().filter(|(_, (code, _))| size > 0 || *code == UNLIMITED)
        {
            let summary = state.map(|state| words!("{} ({}) {}.", Ref::from(pool.object), count(size, "node"), state));
            findings.extend(summary.map(|summary| Finding::new(code, pool.object, summary).weight(size * (5 - rank))));
        }
    }
    findings
}

fn consolidation(pool: &Pool<'_>) -> Option<Words> {
    let slow = pool.consolidate_after > LONG;
    match pool.consolidation {
        Consolidation::Never => Some(words!("never consolidates")),
        Consolidation::WhenEmpty if slow => {
            Some(words!("gives back only empty nodes, after {}", pool.consolidate_after))
        }
        Consolidation::WhenEmpty => Some(words!("gives back only nodes that are wholly empty")),
        Consolidation::WhenUnderutilized => {
            slow.then(|| words!("waits {} before it consolidates a node", pool.consolidate_after))
        }
    }
}

fn zero_budget(pool: &Pool<'_>) -> Option<Words> {
    let budget =
        pool.budgets.iter().find(|budget| matches!(&*budget.nodes, "0" | "0%") && budget.schedule.is_empty())?;
    let reasons = if budget.reasons.is_empty() { words!("any reason") } else { Words::list(&budget.reasons, 3) };
    Some(words!("has a standing budget of zero nodes for {}", reasons))
}

/// With no requirement, v1alpha5 means on-demand, and later versions mean any.
fn allows_spot(pool: &Pool<'_>) -> bool {
    let stated = pool.requirements.iter().any(|rule| rule.key == CAPACITY_TYPE);
    pool.may_label(CAPACITY_TYPE, "spot") && (stated || pool.object.kind != crate::model::Kind::Provisioner)
}

fn narrow_choice(pool: &Pool<'_>) -> Option<Words> {
    let types = pool.listed(INSTANCE_TYPE).filter(|types| types.len() <= 3);
    let family = pool.listed("karpenter.k8s.aws/instance-family").filter(|families| families.len() == 1);
    types.or(family).map(|allowed| words!("allows only {}", Words::list(allowed, 3)))
}
