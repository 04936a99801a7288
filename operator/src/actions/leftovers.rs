//! Removes what actions have created, once its time is over.

mod loan_expiry;
mod processes;

use chrono::{DateTime, TimeDelta, Utc};
use countersign_crds::{ActionKind, ObjectRef, RemediationRequest, RequestPhase, names};
use kube::{
    Api,
    api::{ListParams, ObjectMeta},
};
use serde::Deserialize;

pub use self::{
    loan_expiry::expire_loans,
    processes::{SHELL_MARKER_VARIABLE, kill_exec_shell, terminate_container},
};
use super::{Reader, Write, container, debug_container, exec::streams, loan, resource::Resource};
use crate::{
    api, clock,
    context::Context,
    requests::{ledger, transcript},
};

/// A binding goes before its Role.
const LOAN_RESOURCES: [Resource; 2] = [Resource::ROLE_BINDING, Resource::ROLE];
/// A loan that ran out longer ago than this is the sweep's.
const JUST_RAN_OUT: TimeDelta = TimeDelta::minutes(2);

#[derive(Deserialize)]
struct Listed {
    metadata: ObjectMeta,
}

struct Leftover {
    request_uid: String,
    delete: Write,
}

/// Removes what a request that has ended no longer needs. While its loan runs, returns when to come back.
pub async fn settle(context: &Context, request_uid: &str, is_news: bool) -> Result<Option<DateTime<Utc>>, api::Error> {
    let (now, until) = (clock::now(), lent_until(context, request_uid));
    match until {
        Some(until) if now < until => return Ok(Some(until)),
        _ if is_news || until.is_some_and(|until| now < until + JUST_RAN_OUT) => remove(context, request_uid).await?,
        _ => {}
    }
    Ok(None)
}

/// Removes what one request created, and kills its ephemeral container.
pub async fn remove(context: &Context, request_uid: &str) -> Result<(), api::Error> {
    streams::remove(request_uid);
    let Some(intent) = ledger::intent(context, request_uid) else { return Ok(()) };
    let (Some(action), Some(target)) = (intent.record().action, &intent.record().target) else { return Ok(()) };
    let selector = format!("{}={request_uid}", names::REQUEST_LABEL);
    let mut leftovers = Vec::new();
    if matches!(action, ActionKind::NodeDebug | ActionKind::Exec) {
        leftovers.extend(find_loans(context, Some(&context.config.debug.namespace), &selector).await?);
        leftovers.extend(find_debug_pods(context, &selector).await?);
    }
    // The first release lent an `exec` shell's right in the target's namespace.
    if matches!(action, ActionKind::DebugContainer | ActionKind::ReadSecret | ActionKind::Exec) {
        leftovers.extend(find_loans(context, target.namespace.as_deref(), &selector).await?);
    }
    for leftover in leftovers {
        leftover.remove(context).await?;
    }
    if action == ActionKind::DebugContainer {
        let name = debug_container::name(request_uid);
        let pod = Reader::new(context).get(Resource::POD, target).await?.unwrap_or_default();
        if container::is_running(&pod, &name) {
            terminate_container(&context.client, target, &name).await;
        }
    }
    Ok(())
}

/// Removes what a crash or a lost audit left behind, and converts what the first release left.
pub async fn sweep(context: &Context) -> Result<(), api::Error> {
    streams::retain(|request_uid| ledger::is_running(context, request_uid));
    let mut leftovers = find_loans(context, None, names::REQUEST_LABEL).await?;
    leftovers.extend(find_debug_pods(context, names::REQUEST_LABEL).await?);
    for leftover in leftovers {
        if !is_needed(context, &leftover.request_uid).await? {
            leftover.remove(context).await?;
        }
    }
    transcript::migrate_first_release(context).await
}

/// The audit's end of a loan, which holds even if the annotation that `expire_loans` reads is edited.
fn lent_until(context: &Context, request_uid: &str) -> Option<DateTime<Utc>> {
    ledger::outcome(context, request_uid).filter(|outcome| *outcome == RequestPhase::Succeeded)?;
    ledger::intent(context, request_uid)?.record().details.get(loan::LENT_UNTIL)?.parse().ok()
}

async fn is_needed(context: &Context, request_uid: &str) -> Result<bool, api::Error> {
    if ledger::is_running(context, request_uid) {
        return Ok(true);
    }
    let lasts = lent_until(context, request_uid).is_some_and(|until| clock::now() < until);
    let intent = ledger::intent(context, request_uid).filter(|_| lasts);
    let Some(request) = intent.as_ref().and_then(|intent| intent.record().resource.as_ref()) else { return Ok(false) };
    let namespace = request.namespace.as_deref().unwrap_or_default();
    let requests = Api::<RemediationRequest>::namespaced(context.client.clone(), namespace);
    let live = api::call(requests.get_metadata_opt(&request.name)).await?;
    Ok(live.is_some_and(|live| live.metadata.uid.as_deref() == Some(request_uid)))
}

async fn find_loans(context: &Context, namespace: Option<&str>, selector: &str) -> Result<Vec<Leftover>, api::Error> {
    let mut loans = Vec::new();
    for resource in LOAN_RESOURCES {
        let listed = Reader::new(context).list::<Listed>(resource, namespace, ListParams::default().labels(selector));
        let own = listed.await?.into_iter().filter(|object| loan::get_expiry(&object.metadata).is_some());
        loans.extend(own.filter_map(|object| Leftover::new(resource, object.metadata)));
    }
    Ok(loans)
}

async fn find_debug_pods(context: &Context, selector: &str) -> Result<Vec<Leftover>, api::Error> {
    let namespace = Some(context.config.debug.namespace.as_str());
    let listed = Reader::new(context).list::<Listed>(Resource::POD, namespace, ListParams::default().labels(selector));
    Ok(listed.await?.into_iter().filter_map(|pod| Leftover::new(Resource::POD, pod.metadata)).collect())
}

impl Leftover {
    /// Returns `None` if the object is already being deleted.
    fn new(resource: Resource, metadata: ObjectMeta) -> Option<Self> {
        if metadata.deletion_timestamp.is_some() {
            return None;
        }
        let object = ObjectRef::new(resource.kind, &metadata.namespace?, &metadata.name?);
        let request_uid = metadata.labels?.remove(names::REQUEST_LABEL)?;
        Some(Self { request_uid, delete: Write::delete(resource, object, &metadata.uid?) })
    }

    async fn remove(&self, context: &Context) -> Result<(), api::Error> {
        match self.delete.send(&context.client, &self.request_uid).await {
            Err(error) if error.is_not_found() => Ok(()),
            // One object that the cluster keeps must not keep the others. The next sweep tries again.
            Err(error) if error.is_rejection() => {
                tracing::warn!(%error, "cannot {}; `kubectl countersign cleanup` can", self.delete);
                Ok(())
            }
            sent => sent.map(drop),
        }
    }
}
