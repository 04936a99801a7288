//! A change of a workload's pod template: its plan, and seeing it through to healthy pods.

use countersign_crds::text;
use serde_json::{Value, json};

use super::{
    Draft, Effect, Planner, Run, Write, diff, managers,
    pod_brief::PodBrief,
    pod_replacement, rollout_health,
    workload::{self, TEMPLATE_MEMO, Workload},
};
use crate::{ending::Halt, gate::Writer};

/// Plans a strategic merge `patch` of the template. `revision` names the ControllerRevision that results, if it exists.
pub async fn draft(
    planner: &Planner<'_>,
    workload: &Workload,
    pods: &[PodBrief],
    patch: Value,
    revision: Option<&str>,
) -> Result<Draft, Halt> {
    let write = Write::patch(workload.resource, &workload.live, json!({"spec": {"template": patch}}));
    // What the API server would store, defaults and other webhooks' changes included, is what would run.
    let (before, after) = (workload.template(), workload::template_of(&planner.rehearse(&write).await?));
    let diff = diff::templates(&before, &after, planner.reader.redactor());

    let mut warnings = [diff.warnings, managers::warnings(&workload.live)].concat();
    if workload.updates_on_delete() {
        warnings
            .push("The update strategy is OnDelete: ready pods keep their template until someone deletes them.".into());
    } else if workload.partition() > 0 {
        let kept = text::plural(workload.partition() as usize, "pod");
        warnings.push(format!("The partition keeps the first {kept} as they are."));
    } else if workload.live["spec"]["strategy"]["type"] == "Recreate" {
        warnings.push("The strategy is Recreate: every pod stops before a new one starts.".into());
    }
    let spec = &workload.live["spec"];
    let mut draft = Draft {
        target_uid: workload.uid().into(),
        assumes: json!({"before": before, "after": after, "strategy": [spec["strategy"], spec["updateStrategy"]]}),
        writes: vec![write],
        diff: diff.lines,
        signer_diff: Some(diff.signer_lines),
        privileges: vec![format!("patch {}", workload.resource.plural)],
        pods: pods.iter().map(|pod| pod.metadata.name.clone()).collect(),
        warnings,
        memo: [(TEMPLATE_MEMO.into(), planner.reader.fingerprint(&after))].into(),
        ..Draft::default()
    };
    pod_replacement::add_to_plan(&mut draft, planner, workload, pods, revision.unwrap_or_default());
    Ok(draft)
}

pub async fn verify(run: &Run<'_>) -> Result<Effect, Halt> {
    let workload = Workload::acted_on(run).await?;
    if let Some(departure) = workload.departure(run) {
        return Ok(departure);
    }
    if pod_replacement::has_deletions(run) && !workload.is_observed() {
        return Ok(Effect::Unfinished("its controller has not seen the change yet".into()));
    }
    match pod_replacement::list_due(&workload, run).await?.len() {
        0 => rollout_health::check_replaced(&workload, run).await,
        count => Ok(Effect::Unfinished(format!("replacing {}", text::plural(count, "broken pod")))),
    }
}

pub async fn proceed(run: &Run<'_>, writer: &Writer) -> Result<(), Halt> {
    let workload = Workload::acted_on(run).await?;
    if workload.departure(run).is_none() {
        for delete in pod_replacement::list_due(&workload, run).await? {
            match writer.send(&delete).await {
                // The pod went by itself, or the cluster keeps it; the next look tells which.
                Err(Halt::End(refusal)) => tracing::warn!(detail = refusal.detail, "{}", refusal.message),
                sent => sent?,
            }
        }
    }
    Ok(())
}
