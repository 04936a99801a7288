//! Finds what actions have left in a cluster, with the caller's own rights and no operator.

use std::collections::HashMap;

use chrono::{DateTime, Utc};
use countersign_crds::{ObjectRef, RemediationRequest, RequestPhase, names};
use k8s_openapi::api::{
    core::v1::{Node, Pod},
    rbac::v1::{Role, RoleBinding},
};
use kube::{
    Resource, ResourceExt,
    api::{ListParams, ObjectList},
    core::{DeserializeGuard, Request},
};
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    cluster::Cluster,
    error::{self, Result},
    target,
};

const PAGE: u32 = 250;

#[derive(Debug, Serialize)]
pub struct Leftover {
    pub object: ObjectRef,
    /// Why it stays; `None` if it can go.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remains: Option<String>,
    #[serde(skip)]
    pub collection: String,
    #[serde(skip)]
    pub uid: Option<String>,
}

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Survey {
    pub leftovers: Vec<Leftover>,
    /// The kinds that the caller may not list.
    pub not_checked: Vec<String>,
}

/// Each request's path and phase, by UID; `None` if they cannot be listed.
type Requests = Option<HashMap<String, (String, RequestPhase)>>;

/// Looks in one namespace, or everywhere.
pub async fn survey(cluster: &Cluster, namespace: Option<&str>) -> Result<Survey> {
    let mut survey = Survey::default();
    let (all, labelled) = (ListParams::default(), ListParams::default().labels(names::REQUEST_LABEL));
    // Objects first: a request that is created later cannot own any of them.
    let ours = |binding: RoleBinding| is_named_for_request(&binding, names::LOAN_PREFIX).then_some(binding);
    let bindings = survey.gather(cluster, namespace, &labelled, ours).await?;
    let ours = |role: Role| is_named_for_request(&role, names::LOAN_PREFIX).then_some(role);
    let roles = survey.gather(cluster, namespace, &labelled, ours).await?;
    let ours = |pod: Pod| (is_debug_pod(&pod) || has_our_container(&pod)).then_some(pod);
    let pods = survey.gather(cluster, namespace, &all, ours).await?;
    let standing = |request: DeserializeGuard<RemediationRequest>| {
        let request = request.0.ok()?;
        Some((request.uid()?, (target::path(&request), request.phase())))
    };
    let requests = survey.gather(cluster, None, &all, standing).await?.map(HashMap::from_iter);

    let now = Utc::now();
    let leftovers = &mut survey.leftovers;
    leftovers.extend(bindings.iter().flatten().map(|binding| leftover(binding, in_use(binding, &requests, now))));
    leftovers.extend(roles.iter().flatten().map(|role| leftover(role, in_use(role, &requests, now))));
    let stuck = "holds an ephemeral container of ours, which Kubernetes removes only with the pod";
    let remains = |pod| if is_debug_pod(pod) { in_use(pod, &requests, now) } else { Some(stuck.into()) };
    leftovers.extend(pods.iter().flatten().map(|pod| leftover(pod, remains(pod))));
    if namespace.is_none() {
        let cordoned = |node: Node| {
            let is_ours = node.annotations().contains_key(names::APPLIED_ANNOTATION);
            let why = "is cordoned, perhaps by a request; uncordon it when its work is done";
            (is_ours && node.spec.as_ref()?.unschedulable?).then(|| leftover(&node, Some(why.into())))
        };
        let nodes = survey.gather(cluster, None, &all, cordoned).await?;
        survey.leftovers.extend(nodes.into_iter().flatten());
    }
    Ok(survey)
}

impl Survey {
    /// Page by page, keeping only what `pick` takes. `None` if the caller may not look.
    async fn gather<K: Resource<DynamicType = ()> + Clone + DeserializeOwned, T>(
        &mut self,
        cluster: &Cluster,
        namespace: Option<&str>,
        filter: &ListParams,
        pick: impl Fn(K) -> Option<T>,
    ) -> Result<Option<Vec<T>>> {
        let (mut filter, mut picked) = (filter.clone().limit(PAGE), Vec::new());
        loop {
            let request = Request::new(K::url_path(&(), namespace)).list(&filter).map_err(kube::Error::BuildRequest)?;
            let page =
                match cluster.within(async { Ok(cluster.client.request::<ObjectList<K>>(request).await) }).await? {
                    // Our own kinds may have been uninstalled.
                    Err(refusal) if error::code(&refusal) == Some(404) => return Ok(Some(picked)),
                    Err(refusal) if error::code(&refusal) == Some(403) => {
                        self.not_checked.push(K::plural(&()).into());
                        return Ok(None);
                    }
                    page => page?,
                };
            picked.extend(page.items.into_iter().filter_map(&pick));
            filter.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if filter.continue_token.is_none() {
                return Ok(Some(picked));
            }
        }
    }
}

fn leftover<K: Resource<DynamicType = ()>>(object: &K, remains: Option<String>) -> Leftover {
    let namespace = object.namespace();
    Leftover {
        object: ObjectRef::new(&K::kind(&()), namespace.as_deref().unwrap_or_default(), &object.name_any()),
        remains,
        collection: K::url_path(&(), namespace.as_deref()),
        uid: object.uid(),
    }
}

/// A label alone proves nothing, since it survives a copy under another name.
fn is_named_for_request(object: &impl Resource, prefix: &str) -> bool {
    let uid = object.labels().get(names::REQUEST_LABEL).filter(|uid| !uid.is_empty());
    let (name, seat) = (object.name_any(), |seat: &str| seat.parse::<u32>().is_ok());
    let rest = uid.and_then(|uid| name.strip_prefix(prefix)?.strip_prefix(uid.as_str()));
    rest.is_some_and(|rest| rest.is_empty() || rest.strip_prefix('-').is_some_and(seat))
}

fn is_debug_pod(pod: &Pod) -> bool {
    is_named_for_request(pod, names::DEBUG_POD_PREFIX)
}

fn has_our_container(pod: &Pod) -> bool {
    let mut added = pod.spec.iter().flat_map(|spec| spec.ephemeral_containers.iter().flatten());
    added.any(|container| container.name.starts_with(names::EPHEMERAL_PREFIX))
}

/// Why the object is still needed, if it is.
fn in_use(object: &impl Resource, requests: &Requests, now: DateTime<Utc>) -> Option<String> {
    let expires =
        object.annotations().get(names::EXPIRES_ANNOTATION).and_then(|time| time.parse::<DateTime<Utc>>().ok());
    if expires.is_some_and(|expires| expires <= now) {
        return None;
    }
    let Some(requests) = requests else { return Some("may be in use; you may not list requests to tell".into()) };
    let (path, phase) = requests.get(object.labels().get(names::REQUEST_LABEL)?)?;
    let is_lent = expires.is_some() && *phase == RequestPhase::Succeeded;
    (is_lent || !phase.is_final()).then(|| format!("is in use by request {path}; delete that to end it"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn role(name: &str, uid: &str, expires: &str) -> Role {
        let (labels, annotations) = (json!({names::REQUEST_LABEL: uid}), json!({names::EXPIRES_ANNOTATION: expires}));
        serde_json::from_value(json!({"metadata": {"name": name, "labels": labels, "annotations": annotations}}))
            .unwrap()
    }

    #[test]
    fn only_what_is_named_for_its_request_is_ours() {
        for (name, uid, ours) in [
            ("countersign-loan-a", "a", true),
            ("countersign-loan-a-1", "a", true),
            ("countersign-loan-a-copy", "a", false),
            ("countersign-loan-b", "a", false),
            ("countersign-loan-", "", false),
        ] {
            assert_eq!(is_named_for_request(&role(name, uid, ""), names::LOAN_PREFIX), ours, "{name}");
        }
    }

    #[test]
    fn keeps_what_a_request_may_still_need() {
        let (past, future) = ("1969-01-01T00:00:00Z", "1971-01-01T00:00:00Z");
        let with = |phase| Some([("a".to_owned(), (String::new(), phase))].into());
        for (case, requests, expires, kept) in [
            ("running", with(RequestPhase::Verifying), "", true),
            ("lent", with(RequestPhase::Succeeded), future, true),
            ("overdue", with(RequestPhase::Verifying), past, false),
            ("failed", with(RequestPhase::Failed), future, false),
            ("its request is gone", Some(HashMap::new()), future, false),
            ("unknown", None, future, true),
        ] {
            assert_eq!(in_use(&role("", "a", expires), &requests, DateTime::UNIX_EPOCH).is_some(), kept, "{case}");
        }
    }
}
