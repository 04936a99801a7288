//! `restart`: has a workload replace its pods, by its own update strategy.

use countersign_crds::{ObjectRef, action, names};
use serde_json::json;

use super::{
    Draft, Effect, Planner, Remedy, Run,
    resource::Resource,
    rollout,
    workload::{self, Workload},
};
use crate::{
    ending::{Halt, refuse},
    gate::Writer,
};

pub struct Restart<'a>(pub &'a action::OnTarget);

impl Remedy for Restart<'_> {
    fn target(&self, own_namespace: &str) -> Result<ObjectRef, Halt> {
        Resource::resolve(&workload::KINDS, &self.0.target, own_namespace)
    }

    async fn plan(&self, planner: &Planner<'_>) -> Result<Draft, Halt> {
        let (target, workload) = (planner.target, Workload::planned(planner).await?);
        workload.check_not_paused(target)?;
        if workload.updates_on_delete() {
            return refuse(
                "OnDelete",
                format!("{target} updates OnDelete, so this would restart no ready pod; ask to delete a pod instead"),
            );
        }
        // Unlike kubectl's timestamp, the request's UID is the same each time that the plan is derived.
        let patch = json!({"metadata": {"annotations": {names::RESTART_ANNOTATION: planner.request_uid}}});
        let mut draft =
            rollout::draft(planner, &workload, &workload.affected_pods(planner).await?, patch, None).await?;
        // Two requests to restart the same template are duplicates.
        draft.assumes["after"]["metadata"]["annotations"][names::RESTART_ANNOTATION].take();
        Ok(Draft { summary: format!("Restart {target}, replacing its pods."), ..draft })
    }

    async fn verify(&self, run: &Run<'_>) -> Result<Effect, Halt> {
        rollout::verify(run).await
    }

    async fn proceed(&self, run: &Run<'_>, writer: &Writer) -> Result<(), Halt> {
        rollout::proceed(run, writer).await
    }
}
