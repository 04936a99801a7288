//! Finding and signing Approvals.

use chrono::{DateTime, Utc};
use countersign_crds::{Approval, Decision, RemediationRequest, names};
use kube::{
    Api, Resource, ResourceExt,
    api::{ListParams, Patch, PatchParams},
    client::Body,
    core::{DeserializeGuard, Request, Status},
};
use serde_json::{Value, json};

use crate::{
    cluster::Cluster,
    error::{self, Error, Result},
    target::{self, Named},
};

/// An object that was stored past admission may be malformed. It must not hide the others.
pub type Stored = DeserializeGuard<Approval>;

pub fn is_waiting(approval: &Approval, now: DateTime<Utc>) -> bool {
    let ended = approval.status.as_ref().is_some_and(|status| status.outcome.is_some());
    approval.spec.decision == Decision::Pending
        && !ended
        && !approval.spec.cancelled
        && now < approval.spec.terms.decide_by
}

/// The Approval of that name, or of the request of that name. With no namespace given, anywhere if it is unique.
pub async fn find(cluster: &Cluster, named: &Named, namespace_is_given: bool) -> Result<Approval> {
    let namespace = named.namespace_or(&cluster.profile.namespace);
    let anywhere = named.namespace.is_none() && !namespace_is_given;
    let here = in_namespace(cluster, namespace, &named.name).await;
    if anywhere && !matches!(here, Ok(Some(_))) {
        match &namespaces_holding(cluster, &named.name).await[..] {
            [] => {}
            [only] => {
                return Box::pin(find(cluster, &Named { namespace: Some(only.clone()), ..named.clone() }, true)).await;
            }
            several => return Err(Error::user(format!("that name is in {}; choose one with -n", several.join(", ")))),
        }
    }
    here?.ok_or_else(|| {
        Error::user(format!("there is no Approval or request {namespace}/{}", named.name))
            .hint("`kubectl countersign inbox` lists what waits.")
    })
}

async fn in_namespace(cluster: &Cluster, namespace: &str, name: &str) -> Result<Option<Approval>> {
    let approvals = cluster.api::<Approval>(namespace);
    if let Some(approval) = approvals.get_opt(name).await? {
        return Ok(Some(approval));
    }
    let Some(request) = cluster.api::<RemediationRequest>(namespace).get_opt(name).await? else { return Ok(None) };
    let status = request.status.unwrap_or_default();
    let no_plan = || Error::user(format!("request {namespace}/{name} has no plan: it is {:?}", status.phase));
    let reference =
        status.approval_ref.as_ref().ok_or_else(|| no_plan().hint(&countersign_crds::text::escape(&status.message)))?;
    Ok(Some(approvals.get(&reference.name).await?))
}

/// Empty for someone who may not look everywhere.
async fn namespaces_holding(cluster: &Cluster, name: &str) -> Vec<String> {
    let by_name = ListParams::default().fields(&format!("metadata.name={name}"));
    let approvals = Api::<Approval>::all(cluster.client.clone()).list_metadata(&by_name).await;
    let requests = Api::<RemediationRequest>::all(cluster.client.clone()).list_metadata(&by_name).await;
    let approvals = approvals.into_iter().flatten().filter_map(|it| it.metadata.namespace);
    approvals.chain(requests.into_iter().flatten().filter_map(|it| it.metadata.namespace)).collect()
}

/// Signs exactly the object that was read. Returns it as stored, with the API server's warnings.
pub async fn sign(
    cluster: &Cluster,
    approval: &Approval,
    decision: Decision,
    comment: Option<&str>,
) -> Result<(Approval, Vec<String>)> {
    update(cluster, approval, json!({"decision": decision, "comment": comment}), PatchParams::default()).await
}

/// The Approval with the whole diff, which the operator gives only to an eligible signer and never stores.
pub async fn reveal(cluster: &Cluster, approval: &Approval) -> Result<Approval> {
    let (revealed, _) = update(cluster, approval, json!({"reveal": true}), PatchParams::default().dry_run()).await?;
    Ok(revealed)
}

/// Cancels the request of `approval` as a signer.
pub async fn cancel(cluster: &Cluster, approval: &Approval) -> Result<()> {
    update(cluster, approval, json!({"cancelled": true}), PatchParams::default()).await.map(drop)
}

async fn update(
    cluster: &Cluster,
    approval: &Approval,
    spec: Value,
    options: PatchParams,
) -> Result<(Approval, Vec<String>)> {
    // The UID is a precondition. A resourceVersion would make one of two signers at once lose.
    let patch = json!({"metadata": {"uid": approval.uid()}, "spec": spec});
    let options = PatchParams { field_manager: Some(format!("kubectl-{}", names::MANAGER)), ..options };
    let url = Approval::url_path(&(), approval.metadata.namespace.as_deref());
    let request = Request::new(url).patch(&approval.name_any(), &options, &Patch::Merge(patch));
    let response = cluster.client.send(request.map_err(kube::Error::BuildRequest)?.map(Body::from)).await?;
    let (head, body) = response.into_parts();
    let body = body.collect_bytes().await?;
    if head.status.is_success() {
        let warnings = head.headers.get_all(http::header::WARNING).iter().map(|it| warning_text(it.as_bytes()));
        return Ok((serde_json::from_slice(&body).map_err(kube::Error::SerdeError)?, warnings.collect()));
    }
    let unreadable = |_| Status::failure("no reason was given", "").with_code(head.status.as_u16());
    let status: Status = serde_json::from_slice(&body).unwrap_or_else(unreadable);
    let replaced = status.message.contains("metadata.uid") || status.message.contains("UID in precondition");
    let refusal = kube::Error::Api(status.boxed());
    if replaced || error::code(&refusal) == Some(404) {
        let path = target::path(approval);
        return Err(Error::user(format!(
            "Approval {path} was deleted or replaced since it was shown; nothing was signed"
        )));
    }
    Err(refusal.into())
}

/// The text of `299 - "text"`.
fn warning_text(header: &[u8]) -> String {
    let header = String::from_utf8_lossy(header);
    let quoted = header.splitn(3, ' ').nth(2).unwrap_or(&header);
    serde_json::from_str(quoted).unwrap_or_else(|_| quoted.into())
}
