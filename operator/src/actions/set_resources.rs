//! `setResources`: sets a container's requests or limits.

use countersign_crds::{ObjectRef, action, text};
use countersign_diagnose::quantity::Quantity;
use serde_json::{Value, json};

use super::{
    Draft, Effect, Planner, Remedy, Run,
    container::Container,
    resource::Resource,
    rollout,
    workload::{self, Workload},
};
use crate::{
    ending::{Halt, refuse},
    gate::Writer,
};

pub struct SetResources<'a>(pub &'a action::SetResources);

impl Remedy for SetResources<'_> {
    fn target(&self, own_namespace: &str) -> Result<ObjectRef, Halt> {
        Resource::resolve(&workload::KINDS, &self.0.target, own_namespace)
    }

    async fn plan(&self, planner: &Planner<'_>) -> Result<Draft, Halt> {
        let wanted = self.wanted()?;
        let (target, workload) = (planner.target, Workload::planned(planner).await?);
        workload.check_not_paused(target)?;
        let template = workload.template();
        let container = Container::choose(target, &template, self.0.container.as_deref())?;
        let mut resources = json!({});
        for (part, name, amount) in &wanted {
            resources[*part][*name] = json!(amount);
        }
        let patch = json!({"spec": {container.list: [{"name": container.name, "resources": resources}]}});
        let mut draft =
            rollout::draft(planner, &workload, &workload.affected_pods(planner).await?, patch, None).await?;
        let place = format!("container {} of {target}", text::quote(container.name));
        if draft.diff.is_empty() {
            return refuse("NoChange", format!("{place} already has these resources; ask for other amounts"));
        }
        for (part, name, amount) in wanted {
            if part == "limits" && amount_of(&container.spec["resources"][part][name]).is_none_or(|now| amount < now) {
                let risk = if name == "cpu" { "is throttled" } else { "may be killed" };
                let name = text::quote(name);
                draft.warnings.push(format!("This tightens the limit of {name}: a container that needs more {risk}."));
            }
        }
        Ok(Draft { summary: format!("Set the resources of {place}, replacing its pods."), ..draft })
    }

    async fn verify(&self, run: &Run<'_>) -> Result<Effect, Halt> {
        rollout::verify(run).await
    }

    async fn proceed(&self, run: &Run<'_>, writer: &Writer) -> Result<(), Halt> {
        rollout::proceed(run, writer).await
    }
}

impl SetResources<'_> {
    /// Each amount, with `requests` or `limits` and the resource's name.
    fn wanted(&self) -> Result<Vec<(&'static str, &str, Quantity)>, Halt> {
        let mut wanted = Vec::new();
        for (part, amounts) in [("requests", &self.0.requests), ("limits", &self.0.limits)] {
            for (name, amount) in amounts {
                let field = format!("setResources.{part}[{}]", text::quote(&text::clip(name, 64)));
                // In a strategic merge patch, a key that starts with $ is a directive.
                if !name.starts_with(|first: char| first.is_ascii_alphanumeric()) {
                    return refuse("BadResource", format!("{field} names no resource; use one like cpu or memory"));
                }
                match amount.0.parse::<Quantity>() {
                    // 512m of memory is half a byte, and nearly always a slip for 512Mi.
                    Ok(bytes)
                        if name == "memory" && bytes > Quantity::ZERO && bytes < Quantity::from_units(1 << 20) =>
                    {
                        return refuse("BadQuantity", format!("{field} is less than 1Mi; write a unit, as in 512Mi"));
                    }
                    Ok(amount) if amount >= Quantity::ZERO => wanted.push((part, name.as_str(), amount)),
                    _ => return refuse("BadQuantity", format!("{field} is no amount; write one like 250m or 512Mi")),
                }
            }
        }
        if wanted.is_empty() {
            return refuse("NoChange", "set setResources.requests or setResources.limits, such as {memory: 512Mi}");
        }
        Ok(wanted)
    }
}

fn amount_of(value: &Value) -> Option<Quantity> {
    value.as_str()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_only_sensible_amounts_of_named_resources() {
        for (limits, accepted) in [
            (json!({"memory": "512Mi", "cpu": "250m", "example.com/gpu": "1"}), true),
            (json!({}), false),
            (json!({"memory": "512m"}), false),
            (json!({"memory": "512MB"}), false),
            (json!({"cpu": "-1"}), false),
            (json!({"$patch": "1"}), false),
        ] {
            let parameters = json!({"target": {"kind": "Deployment", "name": "web"}, "limits": limits});
            assert_eq!(
                SetResources(&serde_json::from_value(parameters).unwrap()).wanted().is_ok(),
                accepted,
                "{limits}"
            );
        }
    }
}
