//! What a failing revision changed, and the way back.

use std::collections::BTreeMap;

use countersign_crds::{Target, action::Rollback};
use serde_json::Value;

use super::prelude::*;

const REVISION_LABEL: &str = "controller-revision-hash";
/// A revision that has no pods left is offered only while its successor is this new.
const FRESH: TimeDelta = TimeDelta::hours(6);

/// Stands between the arguments of a command until they are redacted.
const APART: &str = "\0";

struct Revision<'a> {
    number: i64,
    template: &'a PodTemplate,
    created: Time,
    pods: usize,
    ready: usize,
}

/// `owner` as the target of an action that changes a pod template, if it can be one.
pub fn changeable(owner: &Ref) -> Option<Target> {
    matches!(&*owner.kind, "Deployment" | "StatefulSet" | "DaemonSet").then(|| owner.target())
}

fn is_revision_of(revision: &ControllerRevision, pod: &Pod) -> bool {
    pod.meta.labels.value(REVISION_LABEL).is_some_and(|hash| revision.meta.name.ends_with(hash))
}

/// Adds what changed to the fault of a pod of the newest revision.
pub fn of_pod<'a>(world: &World<'a>, pod: &'a Pod, fault: Fault) -> Fault {
    let Some(owner) = world.controller(pod) else { return fault };
    if !matches!(owner.kind(), Kind::StatefulSet | Kind::DaemonSet) {
        return of_creator(world, owner, fault);
    }
    let revisions = world.children::<ControllerRevision>(owner);
    match revisions.iter().max_by_key(|it| it.revision) {
        Some(newest) if is_revision_of(newest, pod) => of_creator(world, owner, fault),
        Some(newest)
            if owner.kind() == Kind::StatefulSet
                && fault.is_fault()
                && pod.meta.labels.contains_key(REVISION_LABEL)
                && !pod.is_ready() =>
        {
            fault
                .and(words!(
                    "The pod is older than revision {}, and a StatefulSet does not replace a pod that is not ready.",
                    newest.revision
                ))
                .fix("Delete the pod, so that it is made again from the current template.")
                .suggest(Some(Action::Delete(countersign_crds::action::OnTarget { target: Ref::from(pod).target() })))
        }
        _ => fault,
    }
}

/// Adds what changed to a fault of the pods that a ReplicaSet, StatefulSet or DaemonSet makes now.
pub fn of_creator<'a>(world: &World<'a>, creator: &'a dyn Object, fault: Fault) -> Fault {
    let owner = world.view.top_owner(creator);
    let generation = owner.meta().generation;
    // Going back mends nothing that lies further down a chain.
    if generation == 1 || !fault.is_fault() || fault.subject != Ref::from(owner) {
        return fault;
    }
    if !world.affords(100 + owner.as_workload().map_or(0, |it| it.status.replicas.unsigned_abs() as usize)) {
        return fault;
    }
    let mut revisions = revisions(world, owner);
    revisions.sort_by_key(|revision| revision.number);
    let Some((new, older)) = revisions.split_last() else { return fault };
    let is_newest =
        creator.kind() != Kind::ReplicaSet || creator.as_workload().and_then(Workload::revision) == Some(new.number);
    let proven = older.iter().rfind(|old| old.ready > 0);
    let presumed = older.last().filter(|old| old.pods == 0 && world.since(new.created) < FRESH);
    let Some(old) = proven.or(presumed).filter(|_| is_newest) else { return fault };

    let differences = differences(world, old.template, new.template);
    let unrelated =
        fault.cause != fault.subject && differences.iter().all(|(_, text)| !text.contains(&*fault.cause.name));
    if differences.is_empty() || (unrelated && proven.is_none()) {
        return fault;
    }
    let health = if old.ready > 0 {
        words!("which still has {}", count(old.ready, "ready pod"))
    } else {
        "whose pods are gone".into()
    };
    let paths = Words::list(differences.iter().map(|(path, _)| ident(path)), 3);
    let mut fault =
        fault.and(words!("Revision {} differs from revision {}, {}, in {}.", new.number, old.number, health, paths));
    for (_, text) in differences.iter().take(3) {
        fault = fault.quote(words!("change from revision {} to {}", old.number, new.number), text);
    }
    let paused = owner.as_workload().is_some_and(|it| it.spec.paused);
    let Some(target) = changeable(&fault.subject).filter(|_| !paused) else { return fault };
    let fix = words!(
        "Roll back to revision {}. {}",
        old.number,
        if fault.fix.is_empty() { fault.code.fix.into() } else { fault.fix.clone() }
    );
    fault.fix(fix).suggest(Some(Action::Rollback(Rollback { target, to_revision: old.number.try_into().ok() })))
}

fn revisions<'a>(world: &World<'a>, owner: &'a dyn Object) -> Vec<Revision<'a>> {
    if owner.kind() == Kind::Deployment {
        let of_set = |set: &'a ReplicaSet| {
            let [pods, ready] = [set.status.replicas, set.status.ready_replicas].map(|it| it.try_into().unwrap_or(0));
            Some(Revision {
                number: set.revision()?,
                template: &set.spec.template,
                created: set.meta.creation_timestamp,
                pods,
                ready,
            })
        };
        return world.children(owner).into_iter().filter_map(of_set).collect();
    }
    let all = world.children::<Pod>(owner);
    let of_revision = |revision: &'a ControllerRevision| {
        let pods = all.iter().filter(|pod| is_revision_of(revision, pod));
        let (template, created) = (&revision.data.spec.template, revision.meta.creation_timestamp);
        Revision {
            number: revision.revision,
            template,
            created,
            pods: pods.clone().count(),
            ready: pods.filter(|pod| pod.is_ready()).count(),
        }
    };
    world.children(owner).into_iter().map(of_revision).collect()
}

/// Each field that differs, with a line that shows how. Values are redacted after they are compared.
fn differences(world: &World<'_>, old: &PodTemplate, new: &PodTemplate) -> Vec<(String, String)> {
    let [old, new] = [old, new].map(|template| {
        let mut fields = BTreeMap::new();
        flatten(String::new(), &serde_json::to_value(&template.spec).unwrap_or_default(), &mut fields);
        flatten(String::new(), &serde_json::to_value(&template.meta).unwrap_or_default(), &mut fields);
        fields.remove("labels.pod-template-hash");
        fields
    });
    let paths: std::collections::BTreeSet<_> =
        old.keys().chain(new.keys()).filter(|path| old.get(*path) != new.get(*path)).collect();
    let mut found: Vec<_> = paths
        .into_iter()
        .map(|path| {
            let variable =
                path.strip_suffix(".value").and_then(|rest| rest.split_once(".env.")).map(|(_, variable)| variable);
            let named = variable.or(path.strip_prefix("annotations.")).unwrap_or_default();
            let redactor = world.view.redactor();
            let shown = |value: &str| {
                redactor
                    .named_value(named, &redactor.arguments(&Vec::from_iter(value.split(APART))).join(" "))
                    .into_owned()
            };
            let [before, after] =
                [&old, &new].map(|side| side.get(path).map_or("(unset)".into(), |value| shown(value)));
            let change = if before == after {
                "changed, hidden".to_owned()
            } else {
                format!("{after}, was {}", countersign_crds::text::clip(&before, 150))
            };
            (path.clone(), format!("{path} is now {change}"))
        })
        .collect();
    found.sort_by_key(|(path, _)| {
        (path.starts_with("annotations.") || path.starts_with("labels."), !path.ends_with(".image"))
    });
    found
}

/// Lists of named things are keyed by name, so that reordering them is no change.
fn flatten(path: String, value: &Value, fields: &mut BTreeMap<String, String>) {
    let below = |key: &str| if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") };
    match value {
        Value::Object(entries) => entries.iter().for_each(|(key, value)| flatten(below(key), value, fields)),
        Value::Array(items) if items.iter().all(Value::is_object) => {
            for (place, item) in items.iter().enumerate() {
                let key = below(&item["name"].as_str().map_or(place.to_string(), str::to_owned));
                flatten(key.clone(), item, fields);
                if item.as_object().is_some_and(|entries| entries.len() > 1) {
                    fields.remove(&format!("{key}.name"));
                }
            }
        }
        Value::Array(items) => {
            drop(fields.insert(path, items.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(APART)))
        }
        other => drop(fields.insert(path, other.as_str().map_or(other.to_string(), str::to_owned))),
    }
}
