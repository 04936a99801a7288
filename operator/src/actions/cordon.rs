//! `cordon` and `uncordon`: close a node to new pods, and open it again.

use countersign_crds::{ObjectRef, action};
use serde_json::{Value, json};

use super::{Draft, Effect, Planner, Remedy, Run, Write, json, resource::Resource};
use crate::ending::{Halt, refuse};

pub struct Cordon<'a>(pub &'a action::OnNode);
pub struct Uncordon<'a>(pub &'a action::OnNode);

impl Remedy for Cordon<'_> {
    fn target(&self, _own_namespace: &str) -> Result<ObjectRef, Halt> {
        Ok(ObjectRef::new("Node", "", &self.0.node))
    }

    async fn plan(&self, planner: &Planner<'_>) -> Result<Draft, Halt> {
        let (target, node) = (planner.target, planner.live_target(Resource::NODE).await?);
        if is_cordoned(&node) {
            return refuse("NoChange", format!("{target} is already cordoned; ask to drain it if its pods should go"));
        }
        let summary = format!("Cordon {target}: its pods stay, and no new one is placed on it.");
        Ok(Draft { summary, ..draft(planner, &node, true).await? })
    }

    async fn verify(&self, run: &Run<'_>) -> Result<Effect, Halt> {
        verify(run, true).await
    }
}

impl Remedy for Uncordon<'_> {
    fn target(&self, own_namespace: &str) -> Result<ObjectRef, Halt> {
        Cordon(self.0).target(own_namespace)
    }

    async fn plan(&self, planner: &Planner<'_>) -> Result<Draft, Halt> {
        let (target, node) = (planner.target, planner.live_target(Resource::NODE).await?);
        if !is_cordoned(&node) {
            return refuse("NoChange", format!("{target} is not cordoned; look at its taints if pods avoid it"));
        }
        let mut warnings = vec!["Someone cordoned this node, perhaps for work that is still going on.".to_owned()];
        warnings.extend((!json::is_ready(&node)).then(|| "The node is not Ready.".into()));
        let summary = format!("Uncordon {target}, so that new pods can be placed on it.");
        Ok(Draft { summary, warnings, ..draft(planner, &node, false).await? })
    }

    async fn verify(&self, run: &Run<'_>) -> Result<Effect, Halt> {
        verify(run, false).await
    }
}

pub fn is_cordoned(node: &Value) -> bool {
    node["spec"]["unschedulable"] == true
}

/// Plans the one write. It leaves the request's marker even on a node that is already as wanted.
pub async fn draft(planner: &Planner<'_>, node: &Value, cordoned: bool) -> Result<Draft, Halt> {
    let write = Write::patch(Resource::NODE, node, json!({"spec": {"unschedulable": cordoned}}));
    planner.rehearse(&write).await?;
    let diff = [format!("- unschedulable: {}", !cordoned), format!("+ unschedulable: {cordoned}")];
    Ok(Draft {
        target_uid: json::uid(node).into(),
        writes: vec![write],
        diff: if is_cordoned(node) == cordoned { Vec::new() } else { diff.into() },
        privileges: vec!["patch nodes".into()],
        ..Draft::default()
    })
}

async fn verify(run: &Run<'_>, cordoned: bool) -> Result<Effect, Halt> {
    let node = run.live_target(Resource::NODE).await?;
    if is_cordoned(&node) != cordoned {
        return Ok(run.missing_from(&node));
    }
    Ok(Effect::holds(format!("{} is {}", run.target, if cordoned { "cordoned" } else { "open to new pods" })))
}
