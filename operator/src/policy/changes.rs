//! Records every change of a policy in the audit.

use std::{collections::HashSet, pin::pin, time::Duration};

use countersign_crds::{
    CountersignPolicy, ObjectRef, PolicySpec,
    audit::{Kind, Record},
    text,
};
use futures::StreamExt;
use kube::{ResourceExt, runtime::watcher::Event};
use serde_json::json;

use crate::{context::Context, watch};

/// A policy whose entry has left the audit's index is recorded again at the next list, or its deletion could be missed.
const LIST_EVERY: Duration = Duration::from_secs(3600);

pub async fn record(context: &Context) {
    loop {
        let _ = tokio::time::timeout(LIST_EVERY, follow(context)).await;
    }
}

async fn follow(context: &Context) {
    let mut events = pin!(watch::events::<CountersignPolicy>(context.client.clone()));
    let mut listed = HashSet::new();
    while let Some(event) = events.next().await {
        let records = match event {
            Event::Init => {
                listed.clear();
                continue;
            }
            Event::InitApply(policy) | Event::Apply(policy) => {
                listed.extend(policy.uid());
                vec![changed(&policy)]
            }
            Event::Delete(policy) => vec![deleted(&changed(&policy))],
            Event::InitDone => {
                let unlisted = context
                    .audit
                    .open(|entry| entry.record.kind == Kind::Policy && !listed.contains(&entry.record.uid));
                unlisted.iter().map(|entry| deleted(&entry.record)).collect()
            }
        };
        for record in records {
            while let Err(error) = context.audit.append(record.clone()).await {
                tracing::warn!(%error, "cannot record a policy change yet");
                tokio::time::sleep(Duration::from_secs(2)).await;
            }
        }
    }
}

fn changed(policy: &CountersignPolicy) -> Record {
    let (uid, generation) = (policy.uid().unwrap_or_default(), policy.metadata.generation.unwrap_or_default());
    let terms = json!(PolicySpec { changed_by: String::new(), ..policy.spec.clone() });
    Record {
        kind: Kind::Policy,
        once: format!("policy/{uid}/{generation}"),
        actor: text::escape(&policy.spec.changed_by).into(),
        summary: format!("Generation {generation} of the policy is in force."),
        resource: Some(ObjectRef::new("CountersignPolicy", "", &policy.name_any())),
        uid,
        reason: "InForce".into(),
        details: [("spec".into(), text::escape(&terms.to_string()).into())].into(),
        ..Record::default()
    }
}

/// Admission never sees a deletion, so its author is unknown.
fn deleted(last: &Record) -> Record {
    Record {
        once: format!("policy/{}/deleted", last.uid),
        actor: String::new(),
        summary: "The policy was deleted.".into(),
        reason: "Deleted".into(),
        ..last.clone()
    }
}
