//! Shells and their Transcripts.

pub mod relay;

use countersign_crds::{ActionKind, RemediationRequest, Transcript, names, transcript::Location};
use kube::{
    ResourceExt,
    api::{ListParams, ObjectList, Patch, PatchParams},
};
use serde_json::{Value, json};

use crate::{
    cluster::Cluster,
    error::{self, Error, Result},
    global::Global,
    requests::{self, approvals},
    target::Named,
};

/// The request that `name` means, itself or through its Approval.
pub async fn request(cluster: &Cluster, global: &Global, name: &Named) -> Result<RemediationRequest> {
    let finding = approvals::find(cluster, name, global.namespace.is_some());
    requests::behind(cluster, &cluster.within(finding).await?).await
}

/// The request's Transcript or PodTranscript.
pub async fn transcript(cluster: &Cluster, request: &RemediationRequest) -> Result<Option<Transcript>> {
    let selector = format!("{}={}", names::REQUEST_LABEL, request.uid().unwrap_or_default());
    let location = Location::from_request(request);
    let finding = async {
        match list_transcripts(cluster, &location, &selector).await {
            Err(refusal) if error::code(&refusal) == Some(403) => Err(Error::from(refusal)
                .hint("Shells and transcripts are for approvers of that action; an agent asks one to share.")),
            found => Ok(found?.pop()),
        }
    };
    cluster.within(finding).await
}

/// Finds a readable transcript of a request called `request_name`, which need not exist any more.
pub async fn find_by_request_name(
    cluster: &Cluster,
    namespace: &str,
    request_name: &str,
) -> Option<(Location, Transcript)> {
    for action in [ActionKind::NodeDebug, ActionKind::Exec] {
        let location = Location::new(action, namespace);
        let listing = async { Ok(list_transcripts(cluster, &location, names::REQUEST_LABEL).await?) };
        let transcripts = cluster.within(listing).await.unwrap_or_default();
        if let Some(found) = transcripts.into_iter().find(|transcript| transcript.spec.request == request_name) {
            return Some((location, found));
        }
    }
    None
}

async fn list_transcripts(cluster: &Cluster, location: &Location, selector: &str) -> kube::Result<Vec<Transcript>> {
    let request = location.to_collection().list(&ListParams::default().labels(selector));
    let list: ObjectList<Transcript> = cluster.client.request(request.map_err(kube::Error::BuildRequest)?).await?;
    Ok(list.items)
}

/// Sets fields of the spec of this Transcript or PodTranscript, and of no namesake.
pub async fn amend(cluster: &Cluster, transcript: &Transcript, spec: Value) -> Result<Transcript> {
    let patch = Patch::Merge(json!({"metadata": {"uid": transcript.uid()}, "spec": spec}));
    let location = Location::new(transcript.spec.action, &transcript.namespace().unwrap_or_default());
    let request = location.to_collection().patch(&transcript.name_any(), &PatchParams::default(), &patch);
    let request = request.map_err(kube::Error::BuildRequest)?;
    cluster.within(async { Ok(cluster.client.request(request).await?) }).await
}
