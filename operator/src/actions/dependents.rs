//! Finds the objects that the garbage collector deletes together with a target.

use std::collections::{HashMap, HashSet};

use futures::future::try_join_all;
use kube::api::ListParams;
use serde::Deserialize;

use super::{Planner, pod_brief::Owner, resource::Resource};
use crate::ending::Halt;

/// The namespaced built-in kinds that the operator can list.
const KINDS: [Resource; 17] = [
    Resource::POD,
    Resource::REPLICA_SET,
    Resource::DEPLOYMENT,
    Resource::STATEFUL_SET,
    Resource::DAEMON_SET,
    Resource::JOB,
    Resource::new("batch", "cronjobs", "CronJob"),
    Resource::CLAIM,
    Resource::CONFIG_MAP,
    Resource::SERVICE,
    Resource::new("", "serviceaccounts", "ServiceAccount"),
    Resource::AUTOSCALER,
    Resource::BUDGET,
    Resource::new("networking.k8s.io", "ingresses", "Ingress"),
    Resource::new("networking.k8s.io", "networkpolicies", "NetworkPolicy"),
    Resource::ROLE,
    Resource::ROLE_BINDING,
];

#[derive(Deserialize)]
struct Object {
    metadata: Metadata,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    pub uid: String,
    owner_references: Vec<Owner>,
}

#[derive(Debug)]
pub struct Dependent {
    pub resource: Resource,
    pub metadata: Metadata,
}

impl Dependent {
    /// Whether a controller creates and deletes it as part of scaling or a rollout.
    pub fn is_routine(&self) -> bool {
        let is_controlled = self.metadata.owner_references.iter().any(|owner| owner.controller);
        is_controlled && [Resource::POD, Resource::REPLICA_SET, Resource::CLAIM].contains(&self.resource)
    }
}

pub struct Dependents {
    /// In the order of `KINDS`, and then by name.
    pub found: Vec<Dependent>,
    /// The kinds that were not searched, because the requester may not see them.
    pub hidden_kinds: Vec<&'static str>,
}

/// The direct and indirect dependents of the planner's target, which has `target_uid`.
pub async fn find(planner: &Planner<'_>, target_uid: &str) -> Result<Dependents, Halt> {
    let namespace = planner.target.namespace.as_deref();
    let lists =
        KINDS.iter().map(|resource| planner.list_if_visible::<Object>(*resource, namespace, ListParams::default()));
    let mut candidates = Vec::new();
    let mut hidden_kinds = Vec::new();
    for (resource, objects) in KINDS.into_iter().zip(try_join_all(lists).await?) {
        match objects {
            Some(objects) => {
                candidates.extend(objects.into_iter().map(|Object { metadata }| Dependent { resource, metadata }))
            }
            None => hidden_kinds.push(resource.kind),
        }
    }
    Ok(Dependents { found: select_collected(candidates, target_uid), hidden_kinds })
}

/// The garbage collector deletes an object once all its owners are gone.
fn select_collected(mut candidates: Vec<Dependent>, target_uid: &str) -> Vec<Dependent> {
    let mut by_owner: HashMap<&str, Vec<&Metadata>> = HashMap::new();
    for Dependent { metadata, .. } in &candidates {
        metadata.owner_references.iter().for_each(|owner| by_owner.entry(&owner.uid).or_default().push(metadata));
    }
    let mut deleted = HashSet::from([target_uid.to_owned()]);
    let mut unvisited = vec![target_uid];
    while let Some(owner_uid) = unvisited.pop() {
        for child in by_owner.get(owner_uid).into_iter().flatten() {
            if child.owner_references.iter().all(|owner| deleted.contains(&owner.uid))
                && deleted.insert(child.uid.clone())
            {
                unvisited.push(&child.uid);
            }
        }
    }
    candidates.retain(|candidate| candidate.metadata.uid != target_uid && deleted.contains(&candidate.metadata.uid));
    candidates
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_object_is_collected_once_all_its_owners_are() {
        let objects: [(&str, &[&str]); 7] = [
            ("target", &["child"]),
            ("grandchild", &["child"]),
            ("child", &["target"]),
            ("both-deleted", &["target", "grandchild"]),
            ("shared", &["target", "other"]),
            ("of-shared", &["shared"]),
            ("other", &[]),
        ];
        let candidates = objects.map(|(uid, owners)| {
            let owner_references = owners.iter().map(|uid| Owner { uid: (*uid).into(), ..Owner::default() }).collect();
            Dependent {
                resource: Resource::CONFIG_MAP,
                metadata: Metadata { uid: uid.into(), owner_references, ..Metadata::default() },
            }
        });
        let collected = select_collected(candidates.into(), "target");
        assert_eq!(
            Vec::from_iter(collected.iter().map(|found| &found.metadata.uid)),
            ["grandchild", "child", "both-deleted"]
        );
    }
}
