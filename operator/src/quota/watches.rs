//! Feeds the quota from a watch of each kind.

use std::{fmt::Debug, pin::pin};

use countersign_crds::{
    Approval, Evidence, Investigation, PodTranscript, RemediationRequest, Transcript, evidence::MAX_DATA_BYTES,
};
use futures::{Stream, StreamExt, stream::BoxStream};
use kube::{Api, Client, Resource, ResourceExt, core::PartialObjectMeta, runtime::watcher::Event};

use super::{Quota, ledger::ObjectKind, measured::Measured};
use crate::{api, clock, config::Config, watch};

/// A list page is in memory as a whole, so its length depends on the kind's largest objects.
const METADATA_PAGE_SIZE: u32 = 500;
const INVESTIGATION_PAGE_SIZE: u32 = 100;
const LARGE_OBJECT_PAGE_SIZE: u32 = 25;
const EVIDENCE_READ_CONCURRENCY: usize = 4;

/// How many kinds [`watch_kinds`] lists.
pub const KIND_COUNT: usize = 6;

/// Never returns.
pub async fn watch_kinds(quota: &Quota, client: &Client, config: &Config) {
    let evidence = watch_kind::<PartialObjectMeta<Evidence>>(client, METADATA_PAGE_SIZE)
        .map(|event| add_evidence_size(client.clone(), event))
        .buffered(EVIDENCE_READ_CONCURRENCY);
    let investigations = watch_kind::<Investigation>(client, INVESTIGATION_PAGE_SIZE);
    let requests = watch_kind::<RemediationRequest>(client, LARGE_OBJECT_PAGE_SIZE);
    let approvals = watch_kind::<Approval>(client, LARGE_OBJECT_PAGE_SIZE);
    let transcripts = watch_kind::<Transcript>(client, LARGE_OBJECT_PAGE_SIZE);
    let pod_transcripts = watch_kind::<PodTranscript>(client, LARGE_OBJECT_PAGE_SIZE);
    tokio::join!(
        count_events(quota, config, ObjectKind::Investigation, investigations),
        count_events(quota, config, ObjectKind::Evidence, evidence),
        count_events(quota, config, ObjectKind::Request, requests),
        count_events(quota, config, ObjectKind::Approval, approvals),
        count_events(quota, config, ObjectKind::Transcript, transcripts),
        count_events(quota, config, ObjectKind::PodTranscript, pod_transcripts),
    );
}

fn watch_kind<K>(client: &Client, page_size: u32) -> BoxStream<'static, Event<Measured<K>>>
where
    K: Resource<DynamicType = ()> + Clone + Debug + 'static,
{
    watch::watch_all(client.clone(), page_size).boxed()
}

type EvidenceEvent = Event<Measured<PartialObjectMeta<Evidence>>>;

/// Takes the size from the annotation. Evidence without it, such as a shared Transcript, is read once.
async fn add_evidence_size(client: Client, mut event: EvidenceEvent) -> EvidenceEvent {
    let (Event::InitApply(evidence) | Event::Apply(evidence)) = &mut event else { return event };
    if let Some(spec_bytes) = evidence.get_annotated_spec_bytes() {
        evidence.bytes += spec_bytes;
        return event;
    }
    let stored = Api::<Measured<Evidence>>::namespaced(client, &evidence.namespace().unwrap_or_default());
    let name = evidence.name_any();
    match api::call(stored.get(&name)).await {
        Ok(complete) => evidence.bytes = complete.bytes,
        Err(error) if error.is_not_found() => {}
        Err(error) => {
            tracing::warn!(%error, "cannot read Evidence; counting it at the maximum size");
            evidence.bytes += MAX_DATA_BYTES;
        }
    }
    event
}

async fn count_events<K: Resource>(
    quota: &Quota,
    config: &Config,
    kind: ObjectKind,
    events: impl Stream<Item = Event<Measured<K>>>,
) {
    let to_record = |object: &Measured<K>| object.to_record(kind, |username| config.get_tenant(username).into());
    let mut events = pin!(events);
    while let Some(event) = events.next().await {
        let mut accounts = quota.accounts.lock();
        match event {
            Event::Init => accounts.ledger.start_list(kind),
            Event::InitApply(object) => accounts.observe_listed(&to_record(&object), object.get_admission_time()),
            Event::InitDone => {
                accounts.finish_list(kind, clock::now());
                quota.listed_kinds.send_if_modified(|kinds| kinds.insert(kind));
            }
            Event::Apply(object) => {
                let is_creation = accounts.observe_write(&to_record(&object), object.bytes, clock::now());
                if is_creation && kind == ObjectKind::Request {
                    quota.request_created.notify_one();
                }
            }
            Event::Delete(object) => accounts.ledger.remove_object(&object.uid().unwrap_or_default()),
        }
        quota.metrics.set_storage(accounts.ledger.total_bytes(), accounts.ledger.limit_bytes());
    }
}
