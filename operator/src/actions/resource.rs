//! The kinds that actions read and write.

use countersign_crds::{ObjectRef, Target, text};
use serde::Serialize;

use crate::ending::{Halt, refuse};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Resource {
    pub group: &'static str,
    pub plural: &'static str,
    pub kind: &'static str,
}

impl Resource {
    pub const POD: Self = Self::new("", "pods", "Pod");
    pub const NODE: Self = Self::new("", "nodes", "Node");
    pub const DEPLOYMENT: Self = Self::new("apps", "deployments", "Deployment");
    pub const REPLICA_SET: Self = Self::new("apps", "replicasets", "ReplicaSet");
    pub const STATEFUL_SET: Self = Self::new("apps", "statefulsets", "StatefulSet");
    pub const DAEMON_SET: Self = Self::new("apps", "daemonsets", "DaemonSet");
    pub const CONTROLLER_REVISION: Self = Self::new("apps", "controllerrevisions", "ControllerRevision");
    pub const JOB: Self = Self::new("batch", "jobs", "Job");
    pub const CONFIG_MAP: Self = Self::new("", "configmaps", "ConfigMap");
    pub const SECRET: Self = Self::new("", "secrets", "Secret");
    pub const SERVICE: Self = Self::new("", "services", "Service");
    pub const CLAIM: Self = Self::new("", "persistentvolumeclaims", "PersistentVolumeClaim");
    pub const AUTOSCALER: Self = Self::new("autoscaling", "horizontalpodautoscalers", "HorizontalPodAutoscaler");
    pub const BUDGET: Self = Self::new("policy", "poddisruptionbudgets", "PodDisruptionBudget");
    pub const ROLE: Self = Self::new("rbac.authorization.k8s.io", "roles", "Role");
    pub const ROLE_BINDING: Self = Self::new("rbac.authorization.k8s.io", "rolebindings", "RoleBinding");

    pub const fn new(group: &'static str, plural: &'static str, kind: &'static str) -> Self {
        Self { group, plural, kind }
    }

    /// The collection's URL; `None` is cluster-wide.
    pub fn path(self, namespace: Option<&str>) -> String {
        let root = if self.group.is_empty() { "/api/v1".into() } else { format!("/apis/{}/v1", self.group) };
        match namespace {
            Some(namespace) => format!("{root}/namespaces/{namespace}/{}", self.plural),
            None => format!("{root}/{}", self.plural),
        }
    }

    /// The one of `kinds` that is called `kind`.
    pub fn among(kinds: &[Self], kind: &str) -> Result<Self, Halt> {
        match kinds.iter().find(|known| known.kind.eq_ignore_ascii_case(kind)) {
            Some(known) => Ok(*known),
            None => {
                let known = kinds.iter().map(|known| known.kind).collect::<Vec<_>>().join(", ");
                refuse(
                    "WrongKind",
                    format!("this action cannot target a {}; set target.kind to one of {known}", text::quote(kind)),
                )
            }
        }
    }

    /// What `target` names, which must be of one of the namespaced `kinds`.
    pub fn resolve(kinds: &[Self], target: &Target, own_namespace: &str) -> Result<ObjectRef, Halt> {
        let resource = Self::among(kinds, &target.kind)?;
        if target.api_group.as_deref().is_some_and(|group| !group.is_empty() && group != resource.group) {
            return refuse(
                "WrongKind",
                format!("this action targets only the built-in {}; remove target.apiGroup", resource.kind),
            );
        }
        Ok(ObjectRef::new(resource.kind, target.namespace.as_deref().unwrap_or(own_namespace), &target.name))
    }
}
