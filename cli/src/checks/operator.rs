//! Asks the operator: one create, one watch.

use countersign_crds::{Investigation, InvestigationPhase, InvestigationSpec, Target};
use countersign_diagnose::model::Kind;
use kube::api::{ObjectMeta, PostParams};

use super::question::Question;
use crate::{
    cluster::Cluster,
    error::{self, Error, Result},
    target, watch,
};

pub async fn ask(cluster: &Cluster, question: Question) -> Result<Investigation> {
    let timeout = cluster.profile.timeout;
    let deadline = tokio::time::Instant::now() + timeout.duration();
    let mut investigation = cluster.within(create(cluster, question)).await?;
    let api = cluster.api(investigation.metadata.namespace.as_deref().unwrap_or_default());
    let answered = |it: &Investigation| it.status.as_ref().is_some_and(|it| it.phase != InvestigationPhase::Pending);
    match tokio::time::timeout_at(deadline, watch::until(&api, &mut investigation, answered)).await {
        Ok(watched) => watched.map(|()| investigation),
        Err(_) => Err(Error::infra(format!("the Countersign operator did not answer within {timeout}"))
            .hint("A person can look at its pods, or run the checks with --local.")),
    }
}

async fn create(cluster: &Cluster, question: Question) -> Result<Investigation> {
    let profile = &cluster.profile;
    let namespace = question.namespace.as_deref().unwrap_or(&profile.namespace);
    let spec = InvestigationSpec { cluster: cluster.pin().await?.unwrap_or_default(), ..question.spec.clone() };
    let beyond = |spec| post(cluster, &profile.cluster_namespace, spec);

    if question.prefers_whole_cluster() {
        match beyond(InvestigationSpec { all_namespaces: true, ..spec.clone() }).await {
            // Whoever may not see the whole cluster gets their own namespace, as the summary then says.
            Err(refusal) if error::is_forbidden(&refusal) => {}
            created => return Ok(created?),
        }
    } else if spec.target.as_ref().is_some_and(is_node) {
        match beyond(spec.clone()).await {
            // In its own namespace the caller gets the node, with that namespace's pods only.
            Err(refusal) if error::is_forbidden(&refusal) || error::is_missing_object(&refusal) => {}
            created => return Ok(created?),
        }
    } else if spec.all_namespaces || spec.target.as_ref().is_some_and(target::is_cluster_scoped) {
        return beyond(spec).await.map_err(|refusal| cluster.refused_beyond(refusal));
    }
    match post(cluster, namespace, spec.clone()).await {
        // Nothing can be created in a namespace that is being deleted, and why it hangs is a fair question.
        Err(refusal) if is_terminating(&refusal) => {
            let spec = InvestigationSpec { namespace: Some(namespace.into()), ..spec };
            beyond(spec).await.map_err(|_| refusal.into())
        }
        created => Ok(created?),
    }
}

async fn post(cluster: &Cluster, namespace: &str, spec: InvestigationSpec) -> kube::Result<Investigation> {
    let stem = format!("{:?}-", spec.check).to_lowercase();
    let metadata = ObjectMeta { generate_name: Some(stem), ..ObjectMeta::default() };
    cluster.api(namespace).create(&PostParams::default(), &Investigation { metadata, spec, status: None }).await
}

fn is_node(target: &Target) -> bool {
    Kind::Node.answers_to(&target.kind, target.api_group.as_deref())
}

fn is_terminating(refusal: &kube::Error) -> bool {
    let kube::Error::Api(status) = refusal else { return false };
    status.details.iter().flat_map(|details| &details.causes).any(|cause| cause.reason == "NamespaceTerminating")
}
