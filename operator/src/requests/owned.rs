//! Writes the objects that belong to a request.

use std::fmt::Debug;

use countersign_crds::{RemediationRequest, names};
use kube::{
    Api, Resource, ResourceExt,
    api::{ObjectMeta, Patch, PatchParams},
    core::NamespaceResourceScope,
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{api, context::Context};

/// The API of `K` in the request's namespace.
pub fn api<K>(context: &Context, request: &RemediationRequest) -> Api<K>
where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope>,
{
    Api::namespaced(context.client.clone(), &request.namespace().unwrap_or_default())
}

/// For an object that is deleted with the request.
pub fn metadata(request: &RemediationRequest, name: &str) -> ObjectMeta {
    ObjectMeta { owner_references: Some(Vec::from_iter(request.owner_ref(&()))), ..retained_metadata(request, name) }
}

/// For an object that can outlive the request. [`super::retention`] deletes it.
pub fn retained_metadata(request: &RemediationRequest, name: &str) -> ObjectMeta {
    let labels = [
        (names::REQUEST_LABEL.into(), request.uid().unwrap_or_default()),
        (names::EXCLUDE_FROM_BACKUP_LABEL.into(), "true".into()),
    ];
    ObjectMeta { name: Some(name.into()), labels: Some(labels.into()), ..ObjectMeta::default() }
}

/// [`apply`], for an object that is deleted with the request.
pub async fn put<K>(context: &Context, request: &RemediationRequest, name: &str, spec: Value) -> Result<K, api::Error>
where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope> + Clone + Debug + DeserializeOwned,
{
    apply(context, request, metadata(request, name), spec).await
}

/// By server-side apply, so that doing it again after a crash is harmless.
pub async fn apply<K>(
    context: &Context,
    request: &RemediationRequest,
    metadata: ObjectMeta,
    spec: Value,
) -> Result<K, api::Error>
where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope> + Clone + Debug + DeserializeOwned,
{
    let name = metadata.name.as_deref().unwrap_or_default();
    let object = json!({"apiVersion": K::api_version(&()), "kind": K::kind(&()), "metadata": metadata, "spec": spec});
    api::call(api::<K>(context, request).patch(
        name,
        &PatchParams::apply(names::MANAGER).force(),
        &Patch::Apply(object),
    ))
    .await
}
