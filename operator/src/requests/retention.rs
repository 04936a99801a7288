//! Deletes the Approvals and Transcripts of requests that are gone.
//!
//! They have no owner reference, because the requester chooses a request's TTL. An unsigned Approval goes with its
//! request. A signed one and a Transcript stay until the chart's `retention` has passed since their creation.

use std::{collections::HashSet, fmt::Debug};

use countersign_crds::{Approval, PodTranscript, RemediationRequest, Transcript, names};
use kube::{
    Api, Resource,
    api::{DeleteParams, ListParams, ObjectMeta, Patch, PatchParams, Preconditions},
    core::NamespaceResourceScope,
};
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::{api, clock, context::Context};

const PAGE_SIZE: u32 = 500;

trait OwnKind: Resource<DynamicType = (), Scope = NamespaceResourceScope> + Clone + Debug + DeserializeOwned {}

impl<K: Resource<DynamicType = (), Scope = NamespaceResourceScope> + Clone + Debug + DeserializeOwned> OwnKind for K {}

/// Deletes `approval`, whose request is gone, unless a person signed or cancelled it.
pub async fn delete_if_unsigned(context: &Context, approval: &Approval) -> Result<(), api::Error> {
    if approval.spec.signatures.is_empty() && !approval.spec.cancelled {
        delete::<Approval>(context, &approval.metadata).await?;
    }
    Ok(())
}

#[derive(Default)]
pub struct RetentionSweeper {
    /// The UIDs of the Approvals that the last sweep retained, which need not be read again.
    signed_approvals: HashSet<String>,
}

impl RetentionSweeper {
    pub async fn sweep(&mut self, context: &Context) -> Result<(), api::Error> {
        let labelled = ListParams::default().labels(names::REQUEST_LABEL);
        let approvals = list_metadata::<Approval>(context, labelled.clone()).await?;
        let transcripts = list_metadata::<Transcript>(context, labelled.clone()).await?;
        let pod_transcripts = list_metadata::<PodTranscript>(context, labelled).await?;
        // Listed last, so that a request that is missing here was deleted, and not created since.
        let requests = list_metadata::<RemediationRequest>(context, ListParams::default()).await?;
        let request_uids: HashSet<_> = requests.into_iter().filter_map(|request| request.uid).collect();

        for approval in approvals.iter().filter(|approval| approval.owner_references.is_some()) {
            remove_owner(context, approval).await?;
        }
        delete_expired::<Transcript>(context, transcripts, &request_uids).await?;
        delete_expired::<PodTranscript>(context, pod_transcripts, &request_uids).await?;
        let mut signed_approvals = HashSet::new();
        for metadata in delete_expired::<Approval>(context, approvals, &request_uids).await? {
            let uid = metadata.uid.clone().unwrap_or_default();
            if !self.signed_approvals.contains(&uid) {
                let name = metadata.name.as_deref().unwrap_or_default();
                let Some(approval) = api::call(get_api::<Approval>(context, &metadata).get_opt(name)).await? else {
                    continue;
                };
                delete_if_unsigned(context, &approval).await?;
            }
            signed_approvals.insert(uid);
        }
        self.signed_approvals = signed_approvals;
        Ok(())
    }
}

/// Of the `objects` whose request is gone, deletes those past the retention and returns the rest.
async fn delete_expired<K: OwnKind>(
    context: &Context,
    objects: Vec<ObjectMeta>,
    request_uids: &HashSet<String>,
) -> Result<Vec<ObjectMeta>, api::Error> {
    let cutoff = (clock::now() - context.config.retention.delta()).timestamp();
    let mut retained = Vec::new();
    for metadata in objects {
        let request_uid = metadata.labels.as_ref().and_then(|labels| labels.get(names::REQUEST_LABEL));
        if request_uid.is_some_and(|uid| request_uids.contains(uid)) {
            continue;
        }
        if metadata.creation_timestamp.as_ref().is_some_and(|created| created.0.as_second() < cutoff) {
            delete::<K>(context, &metadata).await?;
        } else {
            retained.push(metadata);
        }
    }
    Ok(retained)
}

/// Migrates an Approval of version 0.1.0, which its request owned.
async fn remove_owner(context: &Context, metadata: &ObjectMeta) -> Result<(), api::Error> {
    let patch = Patch::Merge(json!({"metadata": {"uid": metadata.uid, "ownerReferences": null}}));
    let name = metadata.name.as_deref().unwrap_or_default();
    ignore_if_gone(api::call(get_api::<Approval>(context, metadata).patch(name, &PatchParams::default(), &patch)).await)
}

async fn delete<K: OwnKind>(context: &Context, metadata: &ObjectMeta) -> Result<(), api::Error> {
    let preconditions = Preconditions { uid: metadata.uid.clone(), resource_version: None };
    let parameters = DeleteParams::background().preconditions(preconditions);
    let name = metadata.name.as_deref().unwrap_or_default();
    ignore_if_gone(api::call(get_api::<K>(context, metadata).delete(name, &parameters)).await)
}

fn ignore_if_gone<T>(result: Result<T, api::Error>) -> Result<(), api::Error> {
    match result {
        Err(error) if !error.is_not_found() && !error.is_conflict() => Err(error),
        _ => Ok(()),
    }
}

fn get_api<K: OwnKind>(context: &Context, metadata: &ObjectMeta) -> Api<K> {
    Api::namespaced(context.client.clone(), metadata.namespace.as_deref().unwrap_or_default())
}

async fn list_metadata<K: OwnKind>(context: &Context, filter: ListParams) -> Result<Vec<ObjectMeta>, api::Error> {
    let mut parameters = filter.limit(PAGE_SIZE);
    let mut objects = Vec::new();
    loop {
        let page = api::call(Api::<K>::all(context.client.clone()).list_metadata(&parameters)).await?;
        let without_bulk = |metadata| ObjectMeta { managed_fields: None, annotations: None, ..metadata };
        objects.extend(page.items.into_iter().map(|object| without_bulk(object.metadata)));
        parameters.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if parameters.continue_token.is_none() {
            return Ok(objects);
        }
    }
}
