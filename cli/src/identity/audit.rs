//! Judges agents' identities, for `doctor`.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};
use countersign_crds::{Action, RemediationRequest, RequestPhase, Span, condition::finished_at};
use k8s_openapi::api::rbac::v1::{ClusterRoleBinding, RoleBinding, Subject};
use kube::{Api, api::ListParams};

use super::powers::{Grant, Power};
use crate::{
    cluster::Cluster,
    error::{self, Result},
    setup::account::AGENT_ROLE,
};

/// Time that the operator has to take a loan back.
const LOAN_GRACE: Span = Span::minutes(1);

/// Someone who is bound to the agent's role.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Agent {
    User(String),
    Group(String),
}

impl Agent {
    fn of(subject: Subject, binding_namespace: Option<&str>) -> Self {
        match subject.kind.as_str() {
            "Group" => Self::Group(subject.name),
            "ServiceAccount" => {
                let namespace = subject.namespace.as_deref().or(binding_namespace).unwrap_or_default();
                Self::User(format!("system:serviceaccount:{namespace}:{}", subject.name))
            }
            _ => Self::User(subject.name),
        }
    }

    pub fn name(&self) -> String {
        match self {
            Self::User(name) => name.clone(),
            Self::Group(name) => format!("group {name}"),
        }
    }

    /// Asks the API server, as this agent, what it may do.
    pub async fn grants(&self, cluster: &Cluster, namespaces: BTreeSet<String>) -> Result<Vec<Grant>> {
        let mut profile = cluster.profile.clone();
        let credentials = &mut profile.config.auth_info;
        (credentials.impersonate, credentials.impersonate_groups) = match self {
            Self::User(name) => (Some(name.clone()), None),
            Self::Group(name) => (Some("countersign:doctor".into()), Some(vec![name.clone()])),
        };
        super::grants(&Cluster::connect(profile).await?.client, namespaces).await
    }
}

/// Every agent, and the namespaces that have bindings; `None` if the caller may not list bindings.
pub async fn agents(cluster: &Cluster) -> Result<Option<(BTreeSet<Agent>, BTreeSet<String>)>> {
    let (local, wide) =
        (Api::<RoleBinding>::all(cluster.client.clone()), Api::<ClusterRoleBinding>::all(cluster.client.clone()));
    let all = ListParams::default();
    let (local, wide) = match tokio::try_join!(local.list(&all), wide.list(&all)) {
        Err(refusal) if error::is_forbidden(&refusal) => return Ok(None),
        listed => listed?,
    };
    let local = local.into_iter().map(|it| (it.metadata.namespace, it.role_ref, it.subjects));
    let (mut agents, mut namespaces) = (BTreeSet::new(), super::known_namespaces(&cluster.profile));
    for (namespace, role, subjects) in local.chain(wide.into_iter().map(|it| (None, it.role_ref, it.subjects))) {
        if role.kind == "ClusterRole" && role.name == AGENT_ROLE {
            agents.extend(subjects.into_iter().flatten().map(|subject| Agent::of(subject, namespace.as_deref())));
        }
        namespaces.extend(namespace);
    }
    Ok(Some((agents, namespaces)))
}

/// One grant for each power that `username` holds, a signed loan aside.
pub async fn powers(cluster: &Cluster, username: &str, grants: Vec<Grant>) -> BTreeMap<Power, Grant> {
    let mut powers = BTreeMap::new();
    for grant in grants {
        if !powers.contains_key(&grant.power) && !is_loan(cluster, username, &grant).await {
            powers.insert(grant.power, grant);
        }
    }
    powers
}

async fn is_loan(cluster: &Cluster, username: &str, grant: &Grant) -> bool {
    let Some(secret) = grant.single_secret() else { return false };
    for home in [&grant.namespace, &cluster.profile.cluster_namespace] {
        let api = cluster.api::<RemediationRequest>(home);
        let requests = cluster.within(async { Ok(api.list(&ListParams::default()).await?) }).await;
        if requests.iter().flatten().any(|it| lent(it, Utc::now()) == Some((username, &grant.namespace, secret))) {
            return true;
        }
    }
    false
}

/// The borrower, namespace and name of the Secret that `request` lends at this time.
fn lent(request: &RemediationRequest, now: DateTime<Utc>) -> Option<(&str, &str, &str)> {
    let (Action::ReadSecret(loan), Some(status)) = (&request.spec.action, &request.status) else { return None };
    let signed = matches!(status.phase, RequestPhase::Executing | RequestPhase::Verifying | RequestPhase::Succeeded);
    let lasts = Span::minutes(loan.minutes).delta() + LOAN_GRACE.delta();
    let current = finished_at(&status.conditions).is_none_or(|since| now < since + lasts);
    let namespace = loan.namespace.as_ref().or(request.metadata.namespace.as_ref())?;
    (signed && current).then_some((&request.spec.requester.as_ref()?.identity.username, namespace, &loan.name))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_loan_excuses_a_right_only_once_signed_and_while_it_lasts() {
        let start: DateTime<Utc> = "2026-01-01T12:00:00Z".parse().unwrap();
        for (phase, minutes_later, excused) in [
            (RequestPhase::Succeeded, 4, true),
            (RequestPhase::Succeeded, 7, false),
            (RequestPhase::AwaitingApproval, 0, false),
            (RequestPhase::Denied, 0, false),
        ] {
            let requester = json!({"username": "agent", "nonce": "", "time": start, "seal": ""});
            let request = serde_json::from_value(json!({
                "metadata": {"namespace": "shop"},
                "spec": {"reason": "x", "action": {"readSecret": {"name": "db", "minutes": 5}}, "requester": requester},
                "status": {"phase": phase, "conditions": phase.progress().conditions("", "", None, &[], start)},
            }));
            let now = start + Span::minutes(minutes_later).delta();
            assert_eq!(lent(&request.unwrap(), now), excused.then_some(("agent", "shop", "db")), "{phase:?}");
        }
    }
}
