//! `drain`: cordons a node and evicts its pods. All its state is in the cluster, so any replica can carry it on.

use std::{collections::BTreeSet, time::Duration};

use chrono::TimeDelta;
use countersign_crds::{ObjectRef, action, names, text};
use futures::future::join_all;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use kube::api::ListParams;
use serde_json::{Value, json};

use super::{
    Draft, Effect, Planner, Remedy, Run, Stopped, Write, cordon,
    json::{items, time, uid},
    occupants::{self, Occupant},
    resource::Resource,
};
use crate::{
    ending::{Ending, Halt},
    gate::Writer,
};

/// Key of the choice and the memo: the UIDs of the pods without a controller that the signers were shown.
const IRREPLACEABLE: &str = "podsWithoutController";
/// Key of the memo: the namespaces whose policies the signed terms include.
const NAMESPACES: &str = "namespaces";
const EVICTED_AT_ONCE: usize = 16;
const BLOCKED_PAUSE: Duration = Duration::from_secs(2);
/// How long the scheduler may take to notice a cordon.
const SCHEDULER_LAG: TimeDelta = TimeDelta::seconds(5);

pub struct Drain<'a>(pub &'a action::OnNode);

impl Remedy for Drain<'_> {
    fn target(&self, own_namespace: &str) -> Result<ObjectRef, Halt> {
        cordon::Cordon(self.0).target(own_namespace)
    }

    async fn plan(&self, planner: &Planner<'_>) -> Result<Draft, Halt> {
        let (target, config) = (planner.target, planner.reader.config());
        let node = planner.live_target(Resource::NODE).await?;
        let (mut draft, pods, budgets) = tokio::try_join!(
            cordon::draft(planner, &node, true),
            planner.list::<Occupant>(Resource::POD, None, occupants::on_node(target)),
            planner.list::<PodDisruptionBudget>(Resource::BUDGET, None, ListParams::default())
        )?;
        let (staying, going): (Vec<_>, Vec<_>) = pods.iter().partition(|pod| pod.stays(&config.debug.namespace));
        draft.diff.extend(going.iter().map(|pod| line(pod, &budgets)));

        let count = |holds: &dyn Fn(&Occupant) -> bool| going.iter().filter(|pod| holds(pod)).count();
        let counted = [
            (count(&Occupant::is_irreplaceable), "without a controller will not come back"),
            (count(&Occupant::loses_data), "will lose the data in emptyDir volumes"),
            (count(&|pod| pod.blocker(&budgets).is_some()), "must wait for a disruption budget, perhaps in vain"),
            (count(&|pod| pod.is_operator(config)), "of Countersign will go last, and must find another node"),
            (staying.len(), "will stay: static, DaemonSet and debug pods are not evicted"),
        ];
        let warnings = counted.into_iter().filter(|(count, _)| *count > 0);
        draft.warnings.extend(warnings.map(|(count, fate)| format!("{} {fate}.", text::plural(count, "pod"))));
        draft.privileges.push("evict pods in any namespace".into());

        // Replicated pods come and go as a matter of routine. One that would be lost must be one that was shown.
        let now: Vec<_> = going.iter().filter(|pod| pod.is_irreplaceable()).map(|pod| pod.uid()).collect();
        let signed = planner.chosen(IRREPLACEABLE).filter(|signed| now.iter().all(|uid| is_among(uid, signed)));
        let lost = signed.cloned().unwrap_or_else(|| now.join(" "));
        if !lost.is_empty() {
            draft.choices.insert(IRREPLACEABLE.into(), lost.clone());
        }
        let other_namespaces: BTreeSet<_> = going.iter().map(|pod| pod.namespace().to_owned()).collect();
        let mut memo = draft.choices.clone();
        memo.insert(NAMESPACES.into(), Vec::from_iter(other_namespaces.iter().map(String::as_str)).join(" "));
        Ok(Draft {
            summary: format!("Cordon {target} and evict {}.", text::plural(going.len(), "pod")),
            assumes: json!(lost),
            later_writes: vec!["evict these pods, and any with a controller that arrive before the cordon".into()],
            pods: going.iter().map(|pod| pod.path()).collect(),
            other_namespaces,
            memo,
            ..draft
        })
    }

    async fn verify(&self, run: &Run<'_>) -> Result<Effect, Halt> {
        let Some(node) = run.reader.get(Resource::NODE, run.target).await?.filter(|node| uid(node) == run.target_uid)
        else {
            // An autoscaler removes a node as soon as it is empty.
            return Ok(Ending::succeeded("NodeGone", format!("{} has left the cluster", run.target)).into());
        };
        if !is_draining(&node, run) {
            return Ok(run.missing_from(&node));
        }
        let Remaining { due, newcomers } = Remaining::on(&node, run).await?;
        if due.is_empty() {
            let aside = format!(", but for {} that came since and ignore the cordon", text::plural(newcomers, "pod"));
            return Ok(Effect::holds(format!("{} is drained{}", run.target, if newcomers > 0 { &aside } else { "" })));
        }
        let left = format!("{} left", text::plural(due.len(), "pod"));
        if due.iter().all(Occupant::is_leaving) {
            return Ok(Effect::Settling(format!("{left}, terminating")));
        }
        if let Some(unsigned) = due.iter().find(|pod| !is_signed(pod, run)) {
            let message = format!(
                "{} arrived after the plan, without a controller or from another namespace; ask again",
                unsigned.reference()
            );
            return Ok(Ending::failed("UnplannedPod", message).into());
        }
        let mut budgets = Vec::new();
        for namespace in due.iter().filter_map(|pod| pod.reference().namespace).collect::<BTreeSet<_>>() {
            budgets.extend(run.reader.list(Resource::BUDGET, Some(&namespace), ListParams::default()).await?);
        }
        let blocked =
            due.iter().find_map(|pod| Some(format!("; {} holds {}", pod.blocker(&budgets)?, pod.reference())));
        Ok(Effect::Unfinished(format!("evicting, with {left}{}", blocked.unwrap_or_default())))
    }

    async fn proceed(&self, run: &Run<'_>, writer: &Writer) -> Result<(), Halt> {
        let node = run.live_target(Resource::NODE).await?;
        if !is_draining(&node, run) {
            return Ok(());
        }
        let due = Remaining::on(&node, run).await?.due;
        let (ours, others): (Vec<_>, Vec<_>) = due
            .iter()
            .filter(|pod| !pod.is_leaving() && is_signed(pod, run))
            .partition(|pod| pod.is_operator(run.reader.config()));
        let mut all_went = true;
        for batch in if others.is_empty() { ours } else { others }.chunks(EVICTED_AT_ONCE) {
            for went in join_all(batch.iter().map(|pod| evict(pod, writer))).await {
                all_went &= went?;
            }
        }
        if !all_went {
            tokio::time::sleep(BLOCKED_PAUSE).await;
        }
        Ok(())
    }

    async fn stop(&self, run: &Run<'_>, _writer: &Writer) -> Result<Stopped, Halt> {
        let node = run.live_target(Resource::NODE).await?;
        let remaining_count = Remaining::on(&node, run).await?.due.iter().filter(|pod| !pod.is_leaving()).count();
        let remaining = text::plural(remaining_count, "pod");
        Ok(Stopped {
            message: format!("evictions stopped with {remaining} left, and the node stays cordoned"),
            output: None,
        })
    }
}

fn line(pod: &Occupant, budgets: &[PodDisruptionBudget]) -> String {
    let notes = [
        pod.is_irreplaceable().then(|| "has no controller".to_owned()),
        pod.loses_data().then(|| "loses emptyDir data".into()),
        pod.blocker(budgets).map(|budget| format!("is held by {budget}")),
    ];
    let notes: String = notes.into_iter().flatten().map(|note| format!(", {note}")).collect();
    format!("- {}{notes}", pod.reference())
}

fn is_among(item: &str, list: &str) -> bool {
    list.split(' ').any(|listed| listed == item)
}

fn is_signed(pod: &Occupant, run: &Run<'_>) -> bool {
    // An intent of version 0.1.0 names no namespaces.
    run.memo.get(NAMESPACES).is_none_or(|namespaces| is_among(pod.namespace(), namespaces))
        && (!pod.is_irreplaceable() || is_among(pod.uid(), run.noted(IRREPLACEABLE)))
}

/// Uncordoning the node calls the drain off.
fn is_draining(node: &Value, run: &Run<'_>) -> bool {
    cordon::is_cordoned(node) && Write::marked(node, run.request_uid)
}

struct Remaining {
    due: Vec<Occupant>,
    /// Pods that came in spite of the cordon. Evicting those would never end.
    newcomers: usize,
}

impl Remaining {
    async fn on(node: &Value, run: &Run<'_>) -> Result<Self, Halt> {
        // The API server's cache finds a node's pods by index, while etcd would read every pod at every look.
        let mut pods: Vec<Occupant> =
            run.reader.list(Resource::POD, None, occupants::on_node(run.target).match_any()).await?;
        pods.retain(|pod| !pod.stays(&run.reader.config().debug.namespace));
        let our_write = items(&node["metadata"]["managedFields"]).iter().find(|it| it["manager"] == names::MANAGER);
        let closed = our_write.and_then(|write| time(&write["time"])).map(|cordoned| cordoned + SCHEDULER_LAG);
        let (newcomers, due): (Vec<_>, _) =
            pods.into_iter().partition(|pod| closed.is_some_and(|closed| pod.created() > closed));
        Ok(Self { due, newcomers: newcomers.len() })
    }
}

/// False if the pod must be asked again later.
async fn evict(pod: &Occupant, writer: &Writer) -> Result<bool, Halt> {
    match writer.send(&Write::evict(pod.reference(), pod.uid())).await {
        Ok(()) => Ok(true),
        Err(Halt::Api(error)) if error.to_string().contains("more than one PodDisruptionBudget") => {
            let message = format!("several budgets cover {}, so it cannot be evicted; remove one", pod.reference());
            Err(Ending::failed("SeveralBudgets", message).into())
        }
        // A budget says no for now, or the API server is busy.
        Err(Halt::Api(error)) if error.code() == Some(429) => Ok(false),
        // It has gone, its namespace is going, or a webhook is moving it.
        Err(Halt::End(refusal)) => {
            tracing::debug!(detail = refusal.detail, "{}", refusal.message);
            Ok(false)
        }
        Err(other) => Err(other),
    }
}
