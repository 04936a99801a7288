//! `rollback`: puts an earlier pod template back.

use countersign_crds::{ObjectRef, action};
use serde_json::{Value, json};

use super::{
    Draft, Effect, Planner, Remedy, Run,
    pod_brief::PodBrief,
    resource::Resource,
    rollout,
    workload::{self, Workload},
};
use crate::{
    ending::{Halt, refuse},
    gate::Writer,
};

const REVISION: &str = "revision";

pub struct Rollback<'a>(pub &'a action::Rollback);

impl Remedy for Rollback<'_> {
    fn target(&self, own_namespace: &str) -> Result<ObjectRef, Halt> {
        Resource::resolve(&workload::KINDS, &self.0.target, own_namespace)
    }

    async fn plan(&self, planner: &Planner<'_>) -> Result<Draft, Halt> {
        let (target, workload) = (planner.target, Workload::planned(planner).await?);
        workload.check_not_paused(target)?;
        let namespace = target.namespace.as_deref();
        let (holders, pods) = tokio::try_join!(
            planner.list::<Value>(workload.revision_resource(), namespace, workload.selection()),
            workload.affected_pods(planner)
        )?;
        let current = workload.template();
        let history = history(&workload, &holders, &pods);
        let fixed = planner.chosen(REVISION).and_then(|number| number.parse().ok());
        let wanted = self.0.to_revision.map(u64::from).or(fixed);
        let chosen = choose(target, &history, &current, wanted)?;

        let mut replacement = chosen.template.clone();
        replacement["$patch"] = json!("replace");
        let mut draft = rollout::draft(planner, &workload, &pods, replacement, Some(&chosen.name)).await?;
        draft.assumes["revision"] = json!([chosen.number, chosen.uid]);
        if !chosen.has_ready_pods {
            draft
                .warnings
                .push(format!("Revision {} has no ready pod, so nothing shows that it works.", chosen.number));
        }
        let from = history.iter().rev().find(|revision| revision.template == current).map(|revision| revision.number);
        let leaving = from.map(|number| format!(" from revision {number}")).unwrap_or_default();
        draft.choices.insert(REVISION.into(), chosen.number.to_string());
        Ok(Draft { summary: format!("Roll back {target}{leaving} to revision {}.", chosen.number), ..draft })
    }

    async fn verify(&self, run: &Run<'_>) -> Result<Effect, Halt> {
        rollout::verify(run).await
    }

    async fn proceed(&self, run: &Run<'_>, writer: &Writer) -> Result<(), Halt> {
        rollout::proceed(run, writer).await
    }
}

#[derive(Debug)]
struct Revision {
    number: u64,
    name: String,
    uid: String,
    template: Value,
    has_ready_pods: bool,
}

/// The workload's own revisions, oldest first.
fn history(workload: &Workload, holders: &[Value], pods: &[PodBrief]) -> Vec<Revision> {
    let revision = |holder: &Value| {
        let metadata = &holder["metadata"];
        metadata["ownerReferences"]
            .as_array()?
            .iter()
            .find(|owner| owner["controller"] == true && owner["uid"] == workload.uid())?;
        let (name, uid) = (metadata["name"].as_str()?.to_owned(), metadata["uid"].as_str()?.to_owned());
        let (number, template, has_ready_pods) = if workload.resource == Resource::DEPLOYMENT {
            let number = metadata["annotations"]["deployment.kubernetes.io/revision"].as_str()?.parse().ok()?;
            (number, workload::template_of(holder), holder["status"]["readyReplicas"].as_u64() > Some(0))
        } else {
            let ready = pods.iter().any(|pod| pod.is_ready() && pod.is_of_revision(&name));
            (holder["revision"].as_u64()?, workload::template_of(&holder["data"]), ready)
        };
        template.is_object().then_some(Revision { number, name, uid, template, has_ready_pods })
    };
    let mut history: Vec<_> = holders.iter().filter_map(revision).collect();
    history.sort_by_key(|revision| revision.number);
    history
}

fn choose<'a>(
    target: &ObjectRef,
    history: &'a [Revision],
    current: &Value,
    wanted: Option<u64>,
) -> Result<&'a Revision, Halt> {
    if let Some([twin, _]) = history.array_windows().find(|[one, next]| one.number == next.number) {
        let number = twin.number;
        return refuse(
            "DuplicateRevision",
            format!(
                "{target} has two revisions numbered {number}, so one was planted or altered; have a person inspect them and delete the false one"
            ),
        );
    }
    // A number above the live template's is no history of this workload's making.
    let newest = history
        .iter()
        .rev()
        .find(|revision| revision.template == *current)
        .map_or(u64::MAX, |revision| revision.number);
    let older: Vec<_> =
        history.iter().filter(|revision| revision.number < newest && revision.template != *current).collect();
    let chosen = match wanted {
        Some(number) => older.iter().find(|revision| revision.number == number),
        None => older.iter().rev().find(|revision| revision.has_ready_pods).or(older.last()),
    };
    let kept = older.iter().map(|revision| revision.number.to_string()).collect::<Vec<_>>().join(", ");
    let advice = if older.is_empty() {
        "it keeps no earlier revision, so fix its template instead".into()
    } else {
        format!("set toRevision to one of {kept}")
    };
    match (chosen, wanted) {
        (Some(revision), _) if has_directive(&revision.template) => refuse(
            "PlantedRevision",
            format!(
                "revision {} of {target} holds patch directives, so it was planted or altered; have a person inspect it",
                revision.number
            ),
        ),
        (Some(revision), _) => Ok(revision),
        (None, Some(number))
            if history.iter().any(|revision| revision.number == number && revision.template == *current) =>
        {
            refuse("NoChange", format!("{target} already runs revision {number}; {advice}"))
        }
        (None, Some(number)) => {
            refuse("NoSuchRevision", format!("{target} has no revision {number} to go back to; {advice}"))
        }
        (None, None) => refuse("NoSuchRevision", format!("{target} cannot be rolled back; {advice}")),
    }
}

fn has_directive(value: &Value) -> bool {
    match value {
        Value::Object(fields) => fields.iter().any(|(name, field)| name.starts_with('$') || has_directive(field)),
        Value::Array(items) => items.iter().any(has_directive),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each revision is its number, its image and whether it has ready pods. The live image is `now`.
    fn chosen(revisions: &[(u64, &str, bool)], wanted: Option<u64>) -> Result<u64, &'static str> {
        let revision = |&(number, image, has_ready_pods): &(u64, &str, bool)| Revision {
            number,
            name: String::new(),
            uid: String::new(),
            template: json!({image: true}),
            has_ready_pods,
        };
        let history: Vec<_> = revisions.iter().map(revision).collect();
        match choose(&ObjectRef::default(), &history, &json!({"now": true}), wanted) {
            Ok(revision) => Ok(revision.number),
            Err(Halt::End(ending)) => Err(ending.reason),
            Err(other) => panic!("{other}"),
        }
    }

    #[test]
    fn chooses_the_newest_older_revision_that_works() {
        let now = (3, "now", false);
        for (case, history, wanted, want) in [
            ("skips a broken one", vec![(1, "a", true), (2, "b", false), now], None, Ok(1)),
            ("falls back on the previous", vec![(1, "a", false), (2, "b", false), now], None, Ok(2)),
            ("as asked", vec![(1, "a", true), (2, "b", false), now], Some(2), Ok(2)),
            ("an unknown one", vec![(1, "a", true), now], Some(9), Err("NoSuchRevision")),
            ("the live one", vec![(1, "a", true), now], Some(3), Err("NoChange")),
            ("no history", vec![now], None, Err("NoSuchRevision")),
            ("a twin", vec![(1, "a", true), (1, "evil", true), now], None, Err("DuplicateRevision")),
            ("one planted in the future", vec![(1, "a", false), now, (9, "evil", true)], None, Ok(1)),
            ("one with a directive", vec![(1, "$retainKeys", true), now], None, Err("PlantedRevision")),
        ] {
            assert_eq!(chosen(&history, wanted), want, "{case}");
        }
    }
}
