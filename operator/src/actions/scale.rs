//! `scale`: sets a workload's number of replicas.

use chrono::SubsecRound;
use countersign_crds::{ObjectRef, action, text};
use kube::api::ListParams;
use serde_json::{Value, json};

use super::{
    Draft, Effect, Planner, Remedy, Run, Write, json::string, managers, resource::Resource, rollout_health,
    workload::Workload,
};
use crate::{
    clock,
    ending::{Halt, refuse},
};

const KINDS: [Resource; 2] = [Resource::DEPLOYMENT, Resource::STATEFUL_SET];

const START_LINE: &str = "- replicas: ";

pub struct Scale<'a>(pub &'a action::Scale);

impl Remedy for Scale<'_> {
    fn target(&self, own_namespace: &str) -> Result<ObjectRef, Halt> {
        Resource::resolve(&KINDS, &self.0.target, own_namespace)
    }

    async fn plan(&self, planner: &Planner<'_>) -> Result<Draft, Halt> {
        let (target, workload) = (planner.target, Workload::planned(planner).await?);
        let spec = &workload.live["spec"];
        let (now, wanted) = (spec["replicas"].as_u64().unwrap_or(1), u64::from(self.0.replicas));
        let replicas = text::plural(wanted as usize, "replica");
        if now == wanted {
            return refuse("NoChange", format!("{target} already has {replicas}; ask for another number"));
        }
        let write = Write::patch(workload.resource, &workload.live, json!({"spec": {"replicas": wanted}}));
        let (_, pods, autoscalers) = tokio::try_join!(
            planner.rehearse(&write),
            workload.affected_pods(planner),
            planner.list_if_visible::<Value>(Resource::AUTOSCALER, target.namespace.as_deref(), ListParams::default())
        )?;
        let autoscaler = autoscalers.iter().flatten().find(|autoscaler| {
            let scaled = &autoscaler["spec"]["scaleTargetRef"];
            scaled["kind"] == target.kind && scaled["name"] == target.name
        });
        let erases = wanted < now && spec["persistentVolumeClaimRetentionPolicy"]["whenScaled"] == "Delete";

        let mut warnings = managers::warnings(&workload.live);
        warnings.extend(autoscaler.map(|autoscaler| overruled(autoscaler, wanted)));
        let others = [
            (autoscalers.is_none(), "The requester may not see autoscalers, so one may undo the change unannounced."),
            (wanted == 0, "This stops every pod, whatever a disruption budget says."),
            (erases, "The PersistentVolumeClaims of the pods that go are deleted too, with their data."),
        ];
        warnings.extend(others.into_iter().filter(|(holds, _)| *holds).map(|(_, warning)| warning.into()));
        // Under an autoscaler the count is routine churn, as long as no more pods go than the signers were shown.
        let start = if autoscaler.is_some() { json!(wanted > now) } else { json!(now) };
        let shown_start =
            planner.signed_plan().and_then(|plan| plan.diff.first()?.strip_prefix(START_LINE)?.parse().ok());
        if shown_start.is_some_and(|shown: u64| now > shown.max(wanted)) {
            return refuse(
                "PlanChanged",
                format!("{target} now has {now} replicas, so more pods would go than the plan shows"),
            );
        }
        Ok(Draft {
            summary: format!("Scale {target} from {now} to {replicas}."),
            target_uid: workload.uid().into(),
            assumes: json!([start, wanted, erases, workload.template()]),
            writes: vec![write],
            diff: vec![format!("{START_LINE}{now}"), format!("+ replicas: {wanted}")],
            privileges: vec![format!("patch {}", workload.resource.plural)],
            pods: pods.into_iter().map(|pod| pod.metadata.name).collect(),
            warnings,
            // Pods that were failing before are what the added ones should relieve.
            memo: [(rollout_health::NEW_PODS_SINCE.into(), clock::now().trunc_subsecs(0).to_rfc3339())].into(),
            ..Draft::default()
        })
    }

    async fn verify(&self, run: &Run<'_>) -> Result<Effect, Halt> {
        let workload = Workload::acted_on(run).await?;
        if workload.live["spec"]["replicas"] != self.0.replicas {
            return Ok(run.missing_from(&workload.live));
        }
        rollout_health::check(&workload, run).await
    }
}

fn overruled(autoscaler: &Value, wanted: u64) -> String {
    let (name, spec) = (text::quote(string(&autoscaler["metadata"]["name"])), &autoscaler["spec"]);
    if wanted == 0 {
        return format!("HorizontalPodAutoscaler {name} stops working at 0 replicas, until someone scales up again.");
    }
    let (least, most) = (spec["minReplicas"].as_u64().unwrap_or(1), spec["maxReplicas"].as_u64().unwrap_or(0));
    let verb = if (least..=most).contains(&wanted) { "may" } else { "will" };
    format!("The autoscaler {name} (HorizontalPodAutoscaler, {least} to {most} replicas) {verb} undo the change.")
}
