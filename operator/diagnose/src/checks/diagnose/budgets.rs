//! PodDisruptionBudgets that block evictions.

use foldhash::HashMap;

use super::{pods, prelude::*};

pub fn covered<'a>(world: &World<'a>, budget: &'a PodDisruptionBudget) -> Vec<&'a Pod> {
    let Some(selector) = &budget.spec.selector else { return Vec::new() };
    let mut pods = world.pods(&budget.meta.namespace).with(&selector.match_labels);
    pods.retain(|pod| selector.matches(&pod.meta.labels) && !pod.is_finished());
    pods
}

/// The faults of those of `budgets` that `concerns` accepts for one of their pods.
pub fn faults<'a>(
    world: &World<'a>,
    budgets: &[&'a PodDisruptionBudget],
    concerns: impl Fn(&PodDisruptionBudget, &Pod) -> bool,
) -> Vec<Fault> {
    let covers: Vec<_> = budgets.iter().map(|&budget| (budget, covered(world, budget))).collect();
    let mut by_pod = HashMap::<*const Pod, Vec<usize>>::default();
    for (place, (_, pods)) in covers.iter().enumerate() {
        pods.iter().for_each(|&pod| by_pod.entry(pod).or_default().push(place));
    }
    let judge = |(budget, pods): &(&'a PodDisruptionBudget, Vec<&'a Pod>)| {
        let mut concerned = pods.iter().copied().filter(|pod| concerns(budget, pod)).peekable();
        concerned.peek()?;
        let Some((pod, places)) =
            concerned.find_map(|pod| Some((pod, by_pod.get(&(pod as *const Pod)).filter(|it| it.len() > 1)?)))
        else {
            return blocks(world, budget, pods);
        };
        let rivals = places.iter().map(|&place| &covers[place]);
        let breadth = |(budget, pods): &&(&PodDisruptionBudget, Vec<&Pod>)| {
            (pods.len(), budget.spec.selector.as_ref().is_some_and(LabelSelector::is_empty))
        };
        let widest = rivals.clone().rev().max_by_key(breadth)?.0;
        let summary = words!(
            "its pod {} is under more than one PodDisruptionBudget: {} overlap, so every eviction of it fails and drains hang.",
            pod.meta.name,
            names(rivals.map(|(budget, _)| &budget.meta.name))
        );
        Some(
            Fault::new(BUDGETS_OVERLAP, world.top_owner(pod), summary)
                .because(Ref::from(widest))
                .event(world.event(pod, &["MultiplePodDisruptionBudgets"])),
        )
    };
    covers.iter().filter_map(judge).collect()
}

fn blocks<'a>(world: &World<'a>, budget: &'a PodDisruptionBudget, covered: &[&'a Pod]) -> Option<Fault> {
    let status = &budget.status;
    if status.disruptions_allowed > 0 {
        return None;
    }
    let condition = status.conditions.of("DisruptionAllowed");
    if let Some(failed) = condition.filter(|it| it.reason == "SyncFailed") {
        return Some(
            Fault::on(BUDGET_BLOCKS, budget, "it allows no disruption, because its controller cannot count its pods.")
                .condition(failed),
        );
    }
    if status.expected_pods == 0 {
        return None;
    }
    if status.desired_healthy < status.expected_pods {
        // The budget is sound, and does its job: the trouble is with its pods.
        let behind = pods::faults(world, covered.iter().copied()).into_iter().find(Fault::is_fault);
        return behind.map(|fault| fault.felt_by(Ref::from(budget)));
    }
    let rule = if budget.spec.min_available.is_empty() {
        ("maxUnavailable", &budget.spec.max_unavailable)
    } else {
        ("minAvailable", &budget.spec.min_available)
    };
    let bound = rule.1.strip_suffix('%').map_or(port(rule.1), |percent| words!("{}%", port(percent)));
    let summary = words!(
        "with {} {} and {}, it allows no disruption, so evictions are blocked and node drains hang.",
        rule.0,
        bound,
        count(status.expected_pods, "pod")
    );
    let numbers = format!(
        "disruptionsAllowed {}, currentHealthy {}, desiredHealthy {}",
        status.disruptions_allowed, status.current_healthy, status.desired_healthy
    );
    Some(Fault::on(BUDGET_BLOCKS, budget, summary).quote("status", &numbers))
}
