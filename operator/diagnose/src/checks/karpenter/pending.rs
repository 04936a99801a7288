//! Pods for which no node comes, and why.

use std::collections::BTreeMap;

use chrono::TimeDelta;

use super::{Fleet, schema::Pool};
use crate::{
    Finding, Ref, Report, View, Words,
    checks::owners::{Owned, by_owner},
    codes, count, ident,
    model::{Conditions, Event, Kind, Pod, PodSpec},
    usage::Resource,
    words,
};

codes! {
    NODE_POOL_FULL = "NodePoolFull", Critical,
        "Pods wait because another node would take their pool past its limits.",
        "Raise the pool's spec.limits, which raises what it can spend, or lower the requests of what runs there.";
    NO_POOL_MATCHES = "NoNodePoolMatches", Critical,
        "No pool can make a node that a pending pod's selector, affinity and tolerations allow.",
        "Change the pod's selector or tolerations, or add a pool that offers what it asks for.";
    POD_TOO_BIG = "PodTooBigForNodePools", Critical,
        "No instance type that a pool allows has room for a pending pod.",
        "Lower its requests, or allow larger instance types, which cost more.";
    NOT_PROVISIONED = "PodNotProvisioned", Warning,
        "A pod has been unschedulable for 10 minutes, and no node came for it.",
        "Run Diagnose on it: a volume, a topology rule or pod affinity may be what holds it.";
    NEAR_LIMIT = "NodePoolNearLimit", Warning,
        "A pool has used 90% of one of its limits, so the next pods may have to wait.",
        "Raise the pool's spec.limits, which raises what it can spend, or lower the requests of what runs there.";
}

/// How long a node takes to come.
const PATIENCE: TimeDelta = TimeDelta::minutes(2);
const UNEXPLAINED: TimeDelta = TimeDelta::minutes(10);
const NEARLY_FULL: f64 = 0.9;

/// Why a pod waits.
enum Why<'a> {
    Full(&'a Pool<'a>),
    Other(Finding),
}

/// `blocked` are the pools whose fault is already reported.
pub(super) fn report<'a>(view: View<'a>, fleet: &Fleet<'a>, blocked: &[&str], report: &mut Report<'_>) {
    let waiting = fleet.pods.iter().copied().filter(|pod| waited(view, pod).is_some_and(|age| age > PATIENCE));
    // A DaemonSet's pod is for a node that exists.
    let mut workloads = by_owner(view, waiting);
    workloads.retain(|workload| workload.owner.kind() != Kind::DaemonSet);
    let mut full = BTreeMap::<&str, Vec<_>>::new();
    for workload in &workloads {
        let said = verdict(view, workload);
        match explain(view, fleet, blocked, workload, said) {
            Some(Why::Full(pool)) => full.entry(pool.name()).or_default().push((workload, said)),
            Some(Why::Other(finding)) if fleet.only.is_none() => report.add(finding),
            _ => {}
        }
    }
    if !workloads.is_empty() {
        let pods: usize = workloads.iter().map(|workload| workload.pods.len()).sum();
        report.line(words!(
            "Unschedulable for over {}: {} of {}.",
            PATIENCE,
            count(pods, "pod"),
            count(workloads.len(), "workload")
        ));
    }
    for pool in fleet.pools() {
        let (name, limit) = (Ref::from(pool.object), pool.tightest());
        if let Some(waiting) = full.get(pool.name()) {
            let pods: usize = waiting.iter().map(|(workload, _)| workload.pods.len()).sum();
            let owners = Words::list(waiting.iter().map(|(workload, _)| Ref::from(workload.owner)), 2);
            let used = limit.map(|limit| words!(" ({})", limit.tell())).unwrap_or_default();
            let summary = words!(
                "{} has no room under its limits{} for {} of {}.",
                name,
                used,
                count(pods, "pending pod"),
                owners
            );
            let finding = Finding::new(NODE_POOL_FULL, waiting[0].0.owner, summary).cause(name).weight(pods);
            report.add(finding.quote("event FailedScheduling", waiting[0].1));
        } else if let Some(limit) = limit.filter(|limit| !pool.is_static && limit.share() >= NEARLY_FULL) {
            report.add(Finding::new(NEAR_LIMIT, pool.object, words!("{} has used {}.", name, limit.tell())));
        }
    }
}

fn waited(view: View<'_>, pod: &Pod) -> Option<TimeDelta> {
    let unplaced = pod.node.is_empty() && !pod.meta.is_deleting() && !pod.is_finished();
    let condition =
        unplaced.then(|| pod.status.conditions.of("PodScheduled"))?.filter(|it| it.reason == "Unschedulable")?;
    view.age(condition.last_transition_time.or(pod.meta.creation_timestamp))
}

/// Karpenter's latest refusal, unless it has since found the pod a node. The scheduler's events have the same reason.
fn verdict<'a>(view: View<'a>, workload: &Owned<'a>) -> &'a str {
    let refusal =
        |event: &Event| event.reason == "FailedScheduling" && event.message.starts_with("Failed to schedule pod");
    let events = workload.pods.iter().take(3).flat_map(|pod| view.events(*pod).unwrap_or_default());
    let latest =
        events.filter(|event| refusal(event) || event.reason == "Nominated").max_by_key(|event| event.last_seen());
    latest.filter(|event| refusal(event)).map_or("", |event| &event.message)
}

fn explain<'a>(
    view: View<'_>,
    fleet: &'a Fleet<'a>,
    blocked: &[&str],
    workload: &Owned<'_>,
    said: &str,
) -> Option<Why<'a>> {
    let (pod, owner) = (workload.pods[0], Ref::from(workload.owner));
    let found = |code, why: Words| {
        let summary = words!("{} has {}: {}.", owner, count(workload.pods.len(), "pending pod"), why);
        let finding = Finding::new(code, pod, summary).cause(workload.owner).weight(workload.pods.len());
        Some(Why::Other(finding.quote("event FailedScheduling", said)))
    };
    let objections = Vec::from_iter(fleet.pools().iter().map(|pool| (pool, objection(pool, &pod.spec))));
    let fitting = Vec::from_iter(objections.iter().filter(|(_, objection)| objection.is_none()).map(|(pool, _)| *pool));

    if let Some(part) = said.split(';').find(|part| part.contains("exceed limits") || part.contains("exceeds limit")) {
        let named = |pool: &&Pool<'_>| part.split(['"', '=', '(', ')', ',']).any(|word| word == pool.name());
        let pool = fleet.pools().iter().find(named).or(fitting.first().copied().filter(|_| fleet.only.is_none()));
        return pool
            .map(Why::Full)
            .or_else(|| found(NODE_POOL_FULL, words!("their pool has no room under its limits")));
    }
    let too_big =
        ["has enough resources", "had the required resources", "had enough resources and the required offering met"];
    if too_big.iter().any(|mark| said.contains(mark))
        || (said.contains("satisfied resources") && !said.contains("(no instance type"))
    {
        let [cpu, memory] = Resource::BOTH.map(|resource| resource.show(resource.requested_by(&pod.spec)));
        return found(
            POD_TOO_BIG,
            words!("no allowed instance type has room for {} of CPU and {} of memory", cpu, memory),
        );
    }
    if fleet.pools.is_some() && fitting.is_empty() {
        let reasons =
            objections.iter().filter_map(|(pool, why)| Some(words!("{} {}", ident(pool.name()), why.as_ref()?)));
        let reasons = if objections.is_empty() { words!("there is no pool") } else { Words::list(reasons, 3) };
        return found(NO_POOL_MATCHES, words!("no pool fits, as {}", reasons));
    }
    if fitting.iter().any(|pool| blocked.contains(&pool.name())) {
        return None;
    }
    if ["incompatible requirements", "did not tolerate", "no instance type"].iter().any(|mark| said.contains(mark)) {
        return found(
            NO_POOL_MATCHES,
            words!("Karpenter finds no pool with an instance type that meets their requirements"),
        );
    }
    if said.is_empty()
        && fitting.iter().all(|pool| pool.is_exhausted())
        && let Some(pool) = fitting.first()
    {
        return Some(Why::Full(pool));
    }
    let age = waited(view, pod).filter(|age| *age > UNEXPLAINED)?;
    found(NOT_PROVISIONED, words!("no node has come in {}", age))
}

/// Why `pool` certainly cannot make a node for `pod`.
fn objection(pool: &Pool<'_>, pod: &PodSpec) -> Option<Words> {
    if let Some(taint) = pool.taints.iter().find(|taint| taint.repels(&pod.tolerations)) {
        return Some(words!("has the taint {}", taint.key));
    }
    if let Some((key, value)) = pod.node_selector.iter().find(|(key, value)| !pool.may_label(key, value)) {
        return Some(words!("lacks {}", ident(&format!("{}={}", key.as_str(), value.as_str()))));
    }
    let terms = &pod.affinity.node_affinity.required.as_ref()?.node_selector_terms;
    let unmet = terms.iter().map(|term| {
        let mut lists = term.match_expressions.iter().filter(|rule| rule.operator == "In");
        lists.find(|rule| !rule.values.iter().any(|value| pool.may_label(&rule.key, value)))
    });
    unmet.collect::<Option<Vec<_>>>()?.first().map(|rule| words!("lacks the required {}", rule.key))
}
