//! The pods on a node, as a drain sees them.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use countersign_crds::{ObjectRef, names};
use countersign_diagnose::report::validated;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use kube::{
    ResourceExt,
    api::ListParams,
    core::{Selector, SelectorExt},
};
use serde::{Deserialize, de::IgnoredAny};

use super::pod_brief::Owner;
use crate::config::Config;

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Occupant {
    metadata: Metadata,
    spec: Spec,
    status: Status,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    namespace: String,
    name: String,
    uid: String,
    labels: BTreeMap<String, String>,
    annotations: Annotations,
    owner_references: Vec<Owner>,
    creation_timestamp: DateTime<Utc>,
    deletion_timestamp: Option<IgnoredAny>,
}

#[derive(Debug, Default, Deserialize)]
struct Annotations {
    #[serde(rename = "kubernetes.io/config.mirror")]
    mirror: Option<IgnoredAny>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Spec {
    volumes: Vec<Volume>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Volume {
    empty_dir: Option<IgnoredAny>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Status {
    phase: String,
}

pub fn on_node(node: &ObjectRef) -> ListParams {
    ListParams::default().fields(&format!("spec.nodeName={}", node.name))
}

impl Occupant {
    pub fn reference(&self) -> ObjectRef {
        ObjectRef::new("Pod", &self.metadata.namespace, &self.metadata.name)
    }

    /// `namespace/name`.
    pub fn path(&self) -> String {
        format!("{}/{}", self.metadata.namespace, self.metadata.name)
    }

    pub fn namespace(&self) -> &str {
        &self.metadata.namespace
    }

    pub fn uid(&self) -> &str {
        &self.metadata.uid
    }

    pub fn created(&self) -> DateTime<Utc> {
        self.metadata.creation_timestamp
    }

    pub fn is_leaving(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }

    pub fn is_operator(&self, config: &Config) -> bool {
        self.metadata.namespace == config.namespace
    }

    /// A static or DaemonSet pod would only come back, and a debug pod ends by itself.
    pub fn stays(&self, debug_namespace: &str) -> bool {
        let metadata = &self.metadata;
        let of_daemon_set = self.controller().is_some_and(|owner| owner.kind == "DaemonSet") && !self.is_finished();
        let debugs = metadata.namespace == debug_namespace && metadata.labels.contains_key(names::REQUEST_LABEL);
        metadata.annotations.mirror.is_some() || of_daemon_set || debugs
    }

    /// Whether evicting it stops something that nothing starts again.
    pub fn is_irreplaceable(&self) -> bool {
        self.controller().is_none() && !self.is_finished() && !self.is_leaving()
    }

    pub fn loses_data(&self) -> bool {
        !self.is_finished() && self.spec.volumes.iter().any(|volume| volume.empty_dir.is_some())
    }

    /// The budget that forbids evicting it just now.
    pub fn blocker(&self, budgets: &[PodDisruptionBudget]) -> Option<ObjectRef> {
        let covers = |budget: &PodDisruptionBudget| {
            let selector = budget.spec.as_ref().and_then(|spec| Selector::try_from(spec.selector.clone()?).ok());
            selector.is_some_and(|selector| selector.matches(&self.metadata.labels))
        };
        let is_spent = |budget: &PodDisruptionBudget| {
            budget.status.as_ref().and_then(|status| Option::from(status.disruptions_allowed)).unwrap_or(0) < 1
        };
        // Eviction consults no budget for a pod that does not run.
        let is_exempt = self.status.phase == "Pending" || self.is_finished() || self.is_leaving();
        let namespace = &self.metadata.namespace;
        let mut near = budgets.iter().filter(|budget| budget.metadata.namespace.as_ref() == Some(namespace));
        let found = near.find(|budget| !is_exempt && is_spent(budget) && covers(budget))?;
        // A budget's name may be any text.
        Some(ObjectRef::new("PodDisruptionBudget", namespace, validated(&found.name_any())))
    }

    fn controller(&self) -> Option<&Owner> {
        self.metadata.owner_references.iter().find(|owner| owner.controller)
    }

    fn is_finished(&self) -> bool {
        matches!(self.status.phase.as_str(), "Succeeded" | "Failed")
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn pod(mut metadata: Value, phase: &str) -> Occupant {
        metadata["namespace"] = json!("shop");
        serde_json::from_value(json!({"metadata": metadata, "status": {"phase": phase}})).unwrap()
    }

    #[test]
    fn tells_which_pods_stay_and_which_are_lost() {
        let owned = |kind| json!({"ownerReferences": [{"kind": kind, "controller": true}]});
        for (case, pod, want) in [
            ("replicated", pod(owned("ReplicaSet"), "Running"), (false, false)),
            ("a daemon", pod(owned("DaemonSet"), "Running"), (true, false)),
            ("a dead daemon", pod(owned("DaemonSet"), "Failed"), (false, false)),
            ("static", pod(json!({"annotations": {"kubernetes.io/config.mirror": ""}}), "Failed"), (true, false)),
            ("bare", pod(json!({}), "Running"), (false, true)),
            ("bare and done", pod(json!({}), "Succeeded"), (false, false)),
            ("posing as a debug pod", pod(json!({"labels": {names::REQUEST_LABEL: "1"}}), "Running"), (false, true)),
        ] {
            assert_eq!((pod.stays("debug"), pod.is_irreplaceable()), want, "{case}");
        }
    }

    #[test]
    fn only_a_spent_budget_that_covers_a_running_pod_blocks() {
        let web = json!({"matchLabels": {"app": "web"}});
        for (case, namespace, selector, allowed, phase, blocks) in [
            ("spent", "shop", &web, 0, "Running", true),
            ("with room", "shop", &web, 1, "Running", false),
            ("elsewhere", "other", &web, 0, "Running", false),
            ("a pending pod", "shop", &web, 0, "Pending", false),
            ("an empty selector", "shop", &json!({}), 0, "Running", true),
            ("no selector", "shop", &Value::Null, 0, "Running", false),
        ] {
            let (spec, status) = (json!({"selector": selector}), json!({"disruptionsAllowed": allowed}));
            let budget = json!({"metadata": {"namespace": namespace}, "spec": spec, "status": status});
            let budgets = [serde_json::from_value(budget).unwrap()];
            assert_eq!(pod(json!({"labels": {"app": "web"}}), phase).blocker(&budgets).is_some(), blocks, "{case}");
        }
    }
}
