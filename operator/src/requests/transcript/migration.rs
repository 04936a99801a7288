//! Converts the first release's Transcripts, which were owned by their request and also held the output of pods.

use countersign_crds::{ActionKind, Transcript, TranscriptSpec, transcript::Location};
use kube::{
    Api, ResourceExt,
    api::{DeleteParams, ListParams, ObjectMeta, Patch, PatchParams},
};
use serde_json::json;

use super::storage::Storage;
use crate::{api, context::Context, seal::Statement};

/// Converts every Transcript that has an owner reference. Each step can be repeated after a crash.
pub async fn migrate_first_release(context: &Context) -> Result<(), api::Error> {
    let transcripts = Api::<Transcript>::all(context.client.clone());
    let listed = api::call(transcripts.list_metadata(&ListParams::default())).await?;
    for owned in listed.iter().filter(|transcript| !transcript.owner_references().is_empty()) {
        let (namespace, name) = (owned.namespace().unwrap_or_default(), owned.name_any());
        if let Err(error) = migrate_transcript(context, &namespace, &name).await {
            tracing::warn!(%error, namespace, name, "cannot convert a Transcript of the first release");
        }
    }
    Ok(())
}

async fn migrate_transcript(context: &Context, namespace: &str, name: &str) -> Result<(), api::Error> {
    let transcripts = Api::<Transcript>::namespaced(context.client.clone(), namespace);
    let Some(original) = api::call(transcripts.get_opt(name)).await? else { return Ok(()) };
    if original.spec.action == ActionKind::NodeDebug {
        let patch = Patch::Merge(json!({"metadata": {"ownerReferences": null}}));
        return api::call(transcripts.patch_metadata(name, &PatchParams::default(), &patch)).await.map(drop);
    }
    let target_namespace = original.spec.target.namespace.as_deref().unwrap_or(namespace);
    match copy_to_pod_transcript(context, &original, target_namespace).await {
        // The target's namespace has been deleted.
        Err(error) if error.is_not_found() => copy_to_pod_transcript(context, &original, namespace).await?,
        copied => copied?,
    }
    api::call(transcripts.delete(name, &DeleteParams::default())).await.map(drop)
}

async fn copy_to_pod_transcript(context: &Context, original: &Transcript, namespace: &str) -> Result<(), api::Error> {
    let storage = Storage::new(&context.client, Location::new(original.spec.action, namespace));
    let name = original.name_any();
    let copy = match storage.get(&name).await? {
        Some(copy) => copy,
        None => {
            let labels = original.metadata.labels.clone();
            let metadata = ObjectMeta { name: Some(name.clone()), labels, ..ObjectMeta::default() };
            let request_namespace = original.namespace().filter(|own| own != namespace);
            storage.create(&metadata, &TranscriptSpec { request_namespace, ..original.spec.clone() }).await?
        }
    };
    // The seal covers the object's UID, which the copy does not have.
    let is_shared = Statement::share(original).bears(&original.spec.share_seal, &context.keys);
    if is_shared && copy.spec.sha256 == original.spec.sha256 && copy.spec.shared_by == original.spec.shared_by {
        storage.merge(&name, json!({"spec": {"shareSeal": Statement::share(&copy).seal(&context.keys)}})).await?;
    }
    Ok(())
}
