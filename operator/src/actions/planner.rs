//! What an action plans with. The requester can read the plan, so every read is checked against its rights.

use std::sync::atomic::{AtomicBool, Ordering};

use countersign_crds::{Identity, ObjectRef, Plan, text};
use kube::api::ListParams;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Reader, Write, resource::Resource};
use crate::{
    access::Right,
    context::Context,
    ending::{Ending, Halt, refuse},
};

/// Why a plan is derived.
#[derive(Clone, Copy)]
pub enum Purpose<'a> {
    /// Only to learn whether it is refused.
    Admission,
    /// For people to read and sign.
    Approval,
    /// To compare with this signed plan, whose choices are kept.
    Gate(&'a Plan),
}

pub struct Planner<'a> {
    context: &'a Context,
    rehearsed: AtomicBool,
    /// Reads with the operator's own rights. Nothing that it returns may show in a plan.
    pub reader: Reader<'a>,
    pub requester: &'a Identity,
    pub request_uid: &'a str,
    pub target: &'a ObjectRef,
    purpose: Purpose<'a>,
}

impl<'a> Planner<'a> {
    pub fn new(
        context: &'a Context,
        requester: &'a Identity,
        request_uid: &'a str,
        target: &'a ObjectRef,
        purpose: Purpose<'a>,
    ) -> Self {
        Self {
            context,
            rehearsed: AtomicBool::new(false),
            reader: Reader::new(context),
            requester,
            request_uid,
            target,
            purpose,
        }
    }

    /// The plan that people signed; `None` for a new one.
    pub fn signed_plan(&self) -> Option<&'a Plan> {
        let Purpose::Gate(signed) = self.purpose else { return None };
        Some(signed)
    }

    /// What the signed plan chose; `None` for a new one.
    pub fn chosen(&self, key: &str) -> Option<&'a String> {
        self.signed_plan()?.choices.get(key)
    }

    /// Whether people will read this plan. The gate only compares its digest, and records its diff and writes.
    pub fn is_for_signers(&self) -> bool {
        matches!(self.purpose, Purpose::Approval)
    }

    /// The target as it is now.
    pub async fn live_target(&self, resource: Resource) -> Result<Value, Halt> {
        let target = self.target;
        self.check_visible(resource, "get", target.namespace.as_deref()).await?;
        match self.reader.get(resource, target).await? {
            Some(live) if live["metadata"]["deletionTimestamp"].is_null() => Ok(live),
            Some(_) => refuse("Terminating", format!("{target} is being deleted; wait until it has gone")),
            None => {
                let place = target.namespace.as_ref().map(|namespace| format!(" -n {namespace}")).unwrap_or_default();
                refuse(
                    "NotFound",
                    format!("{target} does not exist; check the name with: kubectl get {}{place}", resource.plural),
                )
            }
        }
    }

    pub async fn list<T: DeserializeOwned>(
        &self,
        resource: Resource,
        namespace: Option<&str>,
        filter: ListParams,
    ) -> Result<Vec<T>, Halt> {
        self.check_visible(resource, "list", namespace).await?;
        Ok(self.reader.list(resource, namespace, filter).await?)
    }

    /// `None` if the requester may not see them, for what a plan can do without.
    pub async fn list_if_visible<T: DeserializeOwned>(
        &self,
        resource: Resource,
        namespace: Option<&str>,
        filter: ListParams,
    ) -> Result<Option<Vec<T>>, Halt> {
        if !self.may_see(resource, "list", namespace).await? {
            return Ok(None);
        }
        Ok(Some(self.reader.list(resource, namespace, filter).await?))
    }

    pub async fn may_see(&self, resource: Resource, verb: &str, namespace: Option<&str>) -> Result<bool, Halt> {
        Ok(self.context.access.may_see(self.requester, resource.group, resource.plural, verb, namespace).await?)
    }

    /// Whether the requester holds the ordinary verb `get` in the target's namespace. `investigate` does not count.
    pub async fn may_get(&self, resource: Resource) -> Result<bool, Halt> {
        let right = Right {
            verb: "get".into(),
            group: resource.group.into(),
            resource: resource.plural.into(),
            namespace: self.target.namespace.clone(),
        };
        Ok(self.context.access.may(self.requester, &right).await?)
    }

    /// A server-side dry run. Returns the object as it would be stored.
    pub async fn rehearse(&self, write: &Write) -> Result<Value, Halt> {
        self.rehearsed.store(true, Ordering::Relaxed);
        write.rehearse(&self.context.client, self.request_uid).await.map_err(|error| {
            if !error.is_rejection() {
                return error.into();
            }
            let message = format!("the API server would refuse to {write}; status.untrustedDetail has its reason");
            Ending::refused("DryRunFailed", message).because(error.to_string()).into()
        })
    }

    pub fn rehearsed(&self) -> bool {
        self.rehearsed.load(Ordering::Relaxed)
    }

    pub async fn check_visible(&self, resource: Resource, verb: &str, namespace: Option<&str>) -> Result<(), Halt> {
        if self.may_see(resource, verb, namespace).await? {
            return Ok(());
        }
        let (who, plural) = (text::quote(&self.requester.username), resource.plural);
        let place = namespace.map_or("cluster-wide".into(), |namespace| format!("in {}", text::quote(namespace)));
        refuse(
            "Forbidden",
            format!(
                "the plan would show {plural} that {who} may not see; grant it {verb} or investigate on {plural} {place}"
            ),
        )
    }
}
