//! Deployments, StatefulSets and DaemonSets: their template and their pods.

use countersign_crds::ObjectRef;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::{api::ListParams, core::Selector};
use serde::Deserialize;
use serde_json::Value;

use super::{
    Effect, Planner, Run, json,
    pod_brief::{Owner, PodBrief},
    resource::Resource,
};
use crate::ending::{Halt, refuse};

pub const KINDS: [Resource; 3] = [Resource::DEPLOYMENT, Resource::STATEFUL_SET, Resource::DAEMON_SET];

/// The memo's key for the fingerprint of the template that an action put in place.
pub const TEMPLATE_MEMO: &str = "template";

pub struct Workload {
    pub resource: Resource,
    pub live: Value,
}

impl Workload {
    /// The planner's target.
    pub async fn planned(planner: &Planner<'_>) -> Result<Self, Halt> {
        let resource = Resource::among(&KINDS, &planner.target.kind)?;
        Ok(Self { resource, live: planner.live_target(resource).await? })
    }

    /// The run's target; its absence ends the request.
    pub async fn acted_on(run: &Run<'_>) -> Result<Self, Halt> {
        let resource = Resource::among(&KINDS, &run.target.kind)?;
        Ok(Self { resource, live: run.live_target(resource).await? })
    }

    pub fn uid(&self) -> &str {
        json::uid(&self.live)
    }

    pub fn template(&self) -> Value {
        template_of(&self.live)
    }

    /// A paused Deployment takes a new template but starts no pod from it.
    pub fn check_not_paused(&self, target: &ObjectRef) -> Result<(), Halt> {
        if self.live["spec"]["paused"] != true {
            return Ok(());
        }
        let (namespace, name) = (target.namespace.as_deref().unwrap_or_default(), &target.name);
        refuse(
            "Paused",
            format!(
                "{target} is paused; resume it first with: kubectl -n {namespace} rollout resume deployment/{name}"
            ),
        )
    }

    /// Whether pods take a new template only when someone deletes them.
    pub fn updates_on_delete(&self) -> bool {
        self.live["spec"]["updateStrategy"]["type"] == "OnDelete"
    }

    /// How many of a StatefulSet's first pods keep their old template.
    pub fn partition(&self) -> u64 {
        count(&self.live["spec"]["updateStrategy"]["rollingUpdate"]["partition"])
    }

    /// A StatefulSet pod's index, counted from 0 whatever `spec.ordinals.start` is.
    pub fn get_pod_index(&self, pod: &PodBrief) -> u64 {
        let ordinal = pod.metadata.name.rsplit('-').next().and_then(|ordinal| ordinal.parse::<u64>().ok());
        ordinal.unwrap_or(0).saturating_sub(count(&self.live["spec"]["ordinals"]["start"]))
    }

    /// Whether a partition keeps `pod` at its revision.
    pub fn holds_back(&self, pod: &PodBrief) -> bool {
        self.get_pod_index(pod) < self.partition()
    }

    /// The kind that holds its revisions.
    pub fn revision_resource(&self) -> Resource {
        if self.resource == Resource::DEPLOYMENT { Resource::REPLICA_SET } else { Resource::CONTROLLER_REVISION }
    }

    /// Whether its controller has seen its latest spec.
    pub fn is_observed(&self) -> bool {
        count(&self.live["status"]["observedGeneration"]) >= count(&self.live["metadata"]["generation"])
    }

    /// Selects its pods and revisions, and possibly some of others.
    pub fn selection(&self) -> ListParams {
        let selector =
            LabelSelector::deserialize(&self.live["spec"]["selector"]).ok().and_then(|it| Selector::try_from(it).ok());
        ListParams::default().labels_from(&selector.unwrap_or_default())
    }

    /// Those of the selected pods that are its own.
    pub fn own(&self, mut selected: Vec<PodBrief>) -> Vec<PodBrief> {
        let name = self.live["metadata"]["name"].as_str();
        let is_ours = |owner: &Owner| match self.resource {
            Resource::DEPLOYMENT => {
                owner.kind == "ReplicaSet" && owner.name.rsplit_once('-').map(|(stem, _)| stem) == name
            }
            _ => owner.uid == self.uid(),
        };
        selected.retain(|pod| pod.metadata.owner_references.iter().any(|owner| owner.controller && is_ours(owner)));
        selected
    }

    /// Its pods, for a plan.
    pub async fn listed_pods(&self, planner: &Planner<'_>) -> Result<Vec<PodBrief>, Halt> {
        Ok(self.own(planner.list(Resource::POD, planner.target.namespace.as_deref(), self.selection()).await?))
    }

    /// Its pods, for a plan that changes its spec. A Deployment's are only named to the signers, so admission and the
    /// gate do without a list that takes longer the more pods the namespace has.
    pub async fn affected_pods(&self, planner: &Planner<'_>) -> Result<Vec<PodBrief>, Halt> {
        if planner.is_for_signers() || self.resource != Resource::DEPLOYMENT {
            return self.listed_pods(planner).await;
        }
        planner.check_visible(Resource::POD, "list", planner.target.namespace.as_deref()).await.map(|()| Vec::new())
    }

    pub async fn pods(&self, run: &Run<'_>) -> Result<Vec<PodBrief>, Halt> {
        Ok(self.own(run.reader.list(Resource::POD, run.target.namespace.as_deref(), self.selection()).await?))
    }

    /// `None` while the template is the one that the run's memo names. Otherwise, what became of it.
    pub fn departure(&self, run: &Run<'_>) -> Option<Effect> {
        let in_place = run.reader.has_fingerprint(&self.template(), run.noted(TEMPLATE_MEMO));
        (!in_place).then(|| run.missing_from(&self.live))
    }
}

pub fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

/// The pod template of a workload, ReplicaSet or revision, without what only its controller adds.
pub fn template_of(holder: &Value) -> Value {
    let mut template = holder["spec"]["template"].clone();
    for (path, key) in [("", "$patch"), ("/metadata", "creationTimestamp"), ("/metadata/labels", "pod-template-hash")] {
        if let Some(fields) = template.pointer_mut(path).and_then(Value::as_object_mut) {
            fields.shift_remove(key);
        }
    }
    template
}
