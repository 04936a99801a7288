//! `delete`: removes one named object of an allowed kind.

use countersign_crds::{ActionKind, ObjectRef, action, text};
use countersign_diagnose::{ident, report::validated, words};
use serde_json::{Value, json};

use super::{
    Draft, Effect, Planner, Remedy, Run, Write, consumers,
    dependents::{self, Dependent},
    json::{controller, items, string, uid},
    managers,
    resource::Resource,
    workload::Workload,
};
use crate::ending::{Ending, Halt, refuse};

/// All that `actions.delete.kinds` can allow. Namespaces, CRDs, RBAC, Secrets and our own kinds are never among them.
const KINDS: [Resource; 9] = [
    Resource::POD,
    Resource::JOB,
    Resource::CONFIG_MAP,
    Resource::SERVICE,
    Resource::DEPLOYMENT,
    Resource::REPLICA_SET,
    Resource::STATEFUL_SET,
    Resource::DAEMON_SET,
    Resource::CLAIM,
];
/// In the memo if the plan said that a controller makes a replacement.
const REPLACED: &str = "replacedByController";

pub struct Delete<'a>(pub &'a action::OnTarget);

impl Remedy for Delete<'_> {
    fn target(&self, own_namespace: &str) -> Result<ObjectRef, Halt> {
        Resource::resolve(&KINDS, &self.0.target, own_namespace)
    }

    async fn plan(&self, planner: &Planner<'_>) -> Result<Draft, Halt> {
        let (target, resource) = (planner.target, Resource::among(&KINDS, &planner.target.kind)?);
        let settings = planner.reader.config().enabled(ActionKind::Delete);
        if !settings.is_some_and(|settings| settings.kinds.contains(&target.kind)) {
            return refuse(
                "ActionDisabled",
                format!(
                    "delete is disabled for a {}; ask an administrator to add it to actions.delete.kinds",
                    target.kind
                ),
            );
        }
        let live = planner.live_target(resource).await?;
        let write = Write::delete_unchanged(resource, &live);
        let (_, pods, dependents) = tokio::try_join!(
            planner.rehearse(&write),
            pods_affected(planner, resource, &live),
            dependents::find(planner, uid(&live))
        )?;

        let owner = controller(&live);
        let mut warnings = consequences(resource, &live, pods.len());
        warnings.extend(managers::warnings(&live));
        if !items(&live["metadata"]["finalizers"]).is_empty() {
            warnings.push("It has finalizers, so it stays until their controllers let it go.".into());
        }
        if !dependents.hidden_kinds.is_empty() {
            let kinds = dependents.hidden_kinds.join(", ");
            warnings
                .push(format!("Dependents of these kinds are not listed, as the requester may not see them: {kinds}."));
        }
        let mut assumes = vec![substance(resource, &live), json!(owner.map(|owner| &owner["uid"]))];
        let lasting = dependents.found.iter().filter(|dependent| !dependent.is_routine());
        assumes.extend(lasting.map(|dependent| json!(dependent.metadata.uid)));
        let mut diff = vec![format!("- {target}")];
        diff.extend(describe_controlled(resource, pods.len()));
        diff.extend(describe_dependents(&dependents.found));
        let fate = match owner {
            Some(owner) => {
                let (kind, name) = (ident(string(&owner["kind"])), ident(string(&owner["name"])));
                words!("Its controller, {} {}, may make a replacement.", kind, name).render(planner.reader.redactor())
            }
            None => "It has no controller, so it does not come back.".into(),
        };
        Ok(Draft {
            summary: format!("Delete {target}. {fate}"),
            target_uid: uid(&live).into(),
            assumes: assumes.into(),
            writes: vec![write],
            diff,
            privileges: vec![format!("delete {}", resource.plural)],
            pods,
            warnings,
            memo: owner.map(|_| (REPLACED.into(), "true".into())).into_iter().collect(),
            ..Draft::default()
        })
    }

    async fn verify(&self, run: &Run<'_>) -> Result<Effect, Halt> {
        let target = run.target;
        Ok(match run.reader.get(Resource::among(&KINDS, &target.kind)?, target).await? {
            None => Effect::holds(format!("{target} has gone")),
            Some(live) if uid(&live) == run.target_uid => match live["metadata"]["deletionTimestamp"] {
                Value::Null => Effect::Absent,
                _ => Effect::Settling(format!("{target} is terminating")),
            },
            Some(_) if run.memo.contains_key(REPLACED) => Effect::holds(format!("{target} has been replaced")),
            Some(_) => {
                let message = format!("{target} was deleted and then created again; find what else manages it");
                Ending::failed("Reverted", message).into()
            }
        })
    }
}

/// The pods that go with the target, or lose it.
async fn pods_affected(planner: &Planner<'_>, resource: Resource, live: &Value) -> Result<Vec<String>, Halt> {
    let pods = match resource {
        Resource::POD => return Ok(vec![planner.target.name.clone()]),
        Resource::CONFIG_MAP | Resource::CLAIM => {
            return Ok(consumers::of_target(planner, resource).await?.into_iter().map(|it| it.pod).collect());
        }
        Resource::SERVICE => {
            let Some(labels) = live["spec"]["selector"].as_object() else { return Ok(Vec::new()) };
            let selector: Vec<_> = labels.iter().map(|(key, value)| format!("{key}={}", string(value))).collect();
            let selected = kube::api::ListParams::default().labels(&selector.join(","));
            planner.list(Resource::POD, planner.target.namespace.as_deref(), selected).await?
        }
        _ => Workload { resource, live: live.clone() }.listed_pods(planner).await?,
    };
    Ok(pods.into_iter().map(|pod| pod.metadata.name).collect())
}

/// One line for each kind. Pods and ReplicaSets that a controller made are counted by [`describe_controlled`].
fn describe_dependents(dependents: &[Dependent]) -> Vec<String> {
    let is_named = |dependent: &&Dependent| dependent.resource == Resource::CLAIM || !dependent.is_routine();
    let named: Vec<_> = dependents.iter().filter(is_named).collect();
    let describe_kind = |group: &[&Dependent]| {
        let names: Vec<_> = group.iter().map(|dependent| validated(&dependent.metadata.name)).collect();
        format!("- its dependent {} {}", group[0].resource.kind, text::quote_all(&names))
    };
    named.chunk_by(|one, next| one.resource == next.resource).map(describe_kind).collect()
}

/// What its own controller made, and the garbage collector removes with it.
fn describe_controlled(resource: Resource, pods: usize) -> Option<String> {
    let pods = text::plural(pods, "pod");
    match resource {
        Resource::DEPLOYMENT => Some(format!("- its ReplicaSets, and so its history, and its {pods}")),
        Resource::STATEFUL_SET | Resource::DAEMON_SET => Some(format!("- its revisions and its {pods}")),
        Resource::JOB | Resource::REPLICA_SET => Some(format!("- its {pods}, with their logs")),
        Resource::SERVICE => Some("- its endpoints, its address and its DNS name".into()),
        _ => None,
    }
}

fn consequences(resource: Resource, live: &Value, pods: usize) -> Vec<String> {
    let (spec, used_by) = (&live["spec"], text::plural(pods, "pod"));
    let pod_spec = if resource == Resource::POD { spec } else { &spec["template"]["spec"] };
    let find_volumes = |source: &str| {
        let volumes = items(&pod_spec["volumes"]).iter().filter(|volume| volume[source].is_object());
        text::quote_all(&Vec::from_iter(volumes.map(|volume| string(&volume["name"]))))
    };
    let (empty_dirs, ephemerals) = (find_volumes("emptyDir"), find_volumes("ephemeral"));
    let erases = spec["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] == "Delete";
    let all: [(bool, &str); 9] = [
        (resource == Resource::POD, "Deleting a pod consults no disruption budget, and its logs go with it."),
        (!empty_dirs.is_empty(), &format!("The data in the emptyDir volumes {empty_dirs} is lost.")),
        (
            !ephemerals.is_empty(),
            &format!("The claims of the ephemeral volumes {ephemerals} are deleted, with their data."),
        ),
        (erases, "Its PersistentVolumeClaims are deleted too, with their data."),
        (spec["type"] == "LoadBalancer", "Its load balancer is released, and its external address with it."),
        (resource == Resource::CONFIG_MAP, "No copy of its data is kept."),
        (resource == Resource::CONFIG_MAP && pods > 0, &format!("It is used by {used_by}, which may not start again.")),
        (resource == Resource::CLAIM, "Unless its volume's reclaim policy is Retain, the data is erased."),
        (
            resource == Resource::CLAIM && pods > 0,
            &format!("It is used by {used_by}, and goes only once none is left."),
        ),
    ];
    all.into_iter().filter(|(holds, _)| *holds).map(|(_, warning)| warning.into()).collect()
}

/// What would be lost. A pod's spec changes only as it is scheduled, resized or debugged.
fn substance(resource: Resource, live: &Value) -> Value {
    let mut spec = if resource == Resource::POD { Value::Null } else { live["spec"].clone() };
    // Only whether it runs anything matters, not how many.
    if let Some(replicas) = spec.get_mut("replicas") {
        *replicas = json!(*replicas != 0);
    }
    json!([spec, live["data"], live["binaryData"]])
}
