//! Karpenter's version, and counts of what it manages.

use serde_json::json;

use super::{
    Fleet,
    schema::{CAPACITY_TYPE, Claim, INSTANCE_TYPE, Pool, STAGES, pool_of},
};
use crate::{
    Finding, Reach, Ref, Report, View, Words, codes, count, group_by, ident,
    model::{Deployment, Node},
    words,
};

codes! {
    KARPENTER_DOWN = "KarpenterDown", Critical,
        "Karpenter's controller has no ready pod, so no node is added or removed.",
        "Run Diagnose on its Deployment. It must run on nodes that it does not manage itself.";
}

/// Its controller, where that runs in the cluster and may be seen. A managed Karpenter has none.
fn controller(view: View<'_>) -> Option<&Deployment> {
    let all = view.quietly().everywhere::<Deployment>().ok().filter(|_| view.question().reach == Reach::Cluster)?;
    let own = all.into_iter().filter(|it| it.meta.labels.value("app.kubernetes.io/name") == Some("karpenter"));
    own.max_by_key(|it| it.status.ready_replicas)
}

pub(super) fn report(view: View<'_>, fleet: &Fleet<'_>, report: &mut Report<'_>) {
    let controller = controller(view);
    let release = controller.and_then(|it| it.meta.labels.get("app.kubernetes.io/version")).map(|it| words!(" {}", it));
    let api = fleet.pools().first().map(|pool| words!(" ({})", pool.object.api_version));
    let pools = fleet.pools.as_ref().map_or(words!("pools unread"), |pools| count(pools.len(), "pool"));
    let share = view.list::<Node>().map(|all| words!(", {} of {}", fleet.nodes.len(), count(all.len(), "node")));
    report.line(words!(
        "Karpenter{}{}: {}{}.",
        release.unwrap_or_default(),
        api.unwrap_or_default(),
        pools,
        share.unwrap_or_default()
    ));
    if let Some(down) = controller.filter(|it| it.status.ready_replicas == 0) {
        let summary = words!("{} has no ready pod, so no node is added or removed.", Ref::from(down));
        report.add(Finding::new(KARPENTER_DOWN, down, summary).weight(u64::MAX));
    }

    let claims = fleet.claims();
    if !claims.is_empty() {
        let holding = |name| claims.iter().filter(|claim| claim.holds(name)).count();
        let stages = Words::join(STAGES.map(|stage| words!("{} {}", holding(stage), stage)), ", ");
        let tallies =
            [("Capacity", CAPACITY_TYPE), ("Types", INSTANCE_TYPE)].map(|(title, label)| (title, tally(claims, label)));
        let types = Words::join(
            tallies.iter().filter(|(_, it)| !it.is_empty()).map(|(title, it)| words!(" {}: {}.", title, it)),
            "",
        );
        report.line(words!("{}: {}; {} drifted.{}", count(claims.len(), "claim"), stages, holding("Drifted"), types));
    }
    let nodes = group_by(&fleet.nodes, |node| pool_of(&node.meta).unwrap_or_default());
    let size = |pool: &Pool<'_>| nodes.get(pool.name()).map_or(0, Vec::len);
    let mut pools = Vec::from_iter(fleet.pools());
    pools.sort_by_key(|pool| std::cmp::Reverse(size(pool)));
    if !pools.is_empty() {
        let told = pools.iter().map(|pool| {
            let room = pool.tightest().map_or(words!("no limit"), |limit| limit.tell());
            words!("{} ({}, {})", ident(pool.name()), count(size(pool), "node"), room)
        });
        report.line(words!("Pools: {}.", Words::list(told, 3)));
    }
    if view.question().target.is_none() && !view.question().namespace.is_empty() {
        report.line(words!("Only the pods of namespace {} were looked at.", view.question().namespace));
    }

    report.evidence.rows("pools", pools, |pool| {
        json!({
            "pool": Ref::from(pool.object), "nodes": size(pool), "limits": pool.limits, "resources": pool.used,
            "consolidation": pool.consolidation, "consolidateAfter": pool.consolidate_after, "budgets": pool.budgets,
            "requirements": pool.requirements, "taints": pool.taints, "nodeClass": pool.class,
            "conditions": pool.object.conditions,
        })
    });
    let mut claims = Vec::from_iter(claims);
    claims.sort_by_key(|claim| claim.holds("Ready"));
    report.evidence.rows("claims", claims, |claim| {
        let meta = &claim.object.meta;
        json!({
            "name": meta.name, "pool": claim.pool(), "node": claim.node, "created": meta.creation_timestamp,
            "capacityType": meta.labels.get(CAPACITY_TYPE), "instanceType": meta.labels.get(INSTANCE_TYPE),
            "waitsFor": claim.waits_for().map(|(stage, _)| stage), "ready": claim.holds("Ready"),
            "drifted": claim.holds("Drifted"),
        })
    });
}

/// `7 "spot" and 2 "on-demand"`.
fn tally(claims: &[Claim<'_>], label: &str) -> Words {
    let values = claims.iter().filter_map(|claim| claim.object.meta.labels.get(label));
    let mut counts =
        Vec::from_iter(group_by(values, |value| *value).into_iter().map(|(value, all)| (all.len(), value)));
    counts.sort_by_key(|(number, _)| std::cmp::Reverse(*number));
    Words::list(counts.iter().map(|(number, value)| words!("{} {}", number, value)), 3)
}
