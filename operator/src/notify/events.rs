//! Kubernetes Events.

use countersign_crds::NameRef;
use k8s_openapi::{
    api::{core::v1::ObjectReference, events::v1::Event},
    apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta},
    jiff::Timestamp,
};
use kube::{Api, Client, api::PostParams};

use crate::api;

/// The API's limit.
pub const MAX_NOTE_BYTES: usize = 1024;
const CONTROLLER: &str = "countersign.dev/operator";

/// Each Event stands alone: merging repeats would keep only the first one's note.
pub fn describe(regarding: ObjectReference, warning: bool, reason: &str, note: String, pod: &str) -> Event {
    let now = Timestamp::now();
    let name = NameRef::derived(regarding.name.as_deref().unwrap_or_default(), &format!("{:x}", now.as_nanosecond()));
    Event {
        metadata: ObjectMeta { name: Some(name.name), namespace: regarding.namespace.clone(), ..ObjectMeta::default() },
        regarding: Some(regarding),
        type_: Some(if warning { "Warning" } else { "Normal" }.into()),
        reason: Some(reason.into()),
        action: Some(reason.into()),
        note: Some(note),
        event_time: Some(MicroTime(now)),
        reporting_controller: Some(CONTROLLER.into()),
        reporting_instance: Some(pod.into()),
        ..Event::default()
    }
}

pub async fn post(client: Client, event: Event) -> anyhow::Result<()> {
    // That is where kubectl looks for the Events of a cluster-scoped object.
    let events = Api::namespaced(client, event.metadata.namespace.as_deref().unwrap_or("default"));
    api::call(events.create(&PostParams::default(), &event)).await?;
    Ok(())
}
