//! Leader election. It keeps replicas from doing the same work; the audit's compare-and-swap is what fences them.
//!
//! No replica reads another's timestamps: a Lease has lapsed once it has stayed unchanged, by the local monotonic
//! clock, for its duration.

use std::time::Duration;

use countersign_crds::names;
use k8s_openapi::{api::coordination::v1::Lease, apimachinery::pkg::apis::meta::v1::MicroTime, jiff::Timestamp};
use kube::{Api, ResourceExt, api::PostParams};
use tokio::time::{Instant, sleep, timeout_at};

use crate::{api, context::Context};

const DURATION_SECONDS: u16 = 15;
const DURATION: Duration = Duration::from_secs(DURATION_SECONDS as u64);
/// A leader that cannot renew steps down this long after its last renewal, well before another may take over.
const STEP_DOWN_AFTER: Duration = Duration::from_secs(12);
const RENEW_EVERY: Duration = Duration::from_secs(3);
const RETRY_EVERY: Duration = Duration::from_secs(1);
const CALL_DEADLINE: Duration = Duration::from_secs(4);

pub struct Election {
    api: Api<Lease>,
    name: String,
    identity: String,
    /// The Lease's version, and when this replica first saw it.
    seen: Option<(Option<String>, Instant)>,
}

impl Election {
    /// `identity` is the pod's name, so a restarted container takes its own Lease back at once.
    pub fn new(context: &Context, identity: String) -> Self {
        let api = Api::namespaced(context.client.clone(), &context.config.namespace);
        Self { api, name: context.config.name.clone(), identity, seen: None }
    }

    /// Waits for the Lease, then runs `work` until the Lease is lost (`None`) or the work ends.
    pub async fn lead<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        let taken = loop {
            match self.claim().await {
                Ok(Some(taken)) => break taken,
                Ok(None) => {}
                Err(error) => tracing::warn!(%error, "cannot take the Lease"),
            }
            sleep(RETRY_EVERY).await;
        };
        tracing::info!("took the Lease");
        tokio::select! {
            // A process that wakes from a freeze must see that its time is up before it does anything else.
            biased;
            () = self.hold(taken) => None,
            done = work => Some(done),
        }
    }

    async fn hold(&mut self, mut renewed: Instant) {
        while Instant::now() < renewed + STEP_DOWN_AFTER {
            let Ok(Some(again)) = timeout_at(renewed + STEP_DOWN_AFTER, self.renew(renewed)).await else { break };
            renewed = again;
        }
        tracing::warn!("lost the Lease");
    }

    async fn renew(&mut self, renewed: Instant) -> Option<Instant> {
        tokio::time::sleep_until(renewed + RENEW_EVERY).await;
        while renewed.elapsed() < STEP_DOWN_AFTER {
            match self.claim().await {
                Ok(claimed) => return claimed,
                Err(error) => tracing::warn!(%error, "cannot renew the Lease"),
            }
            sleep(RETRY_EVERY).await;
        }
        None
    }

    /// Takes or renews the Lease and returns since when it holds, or `None` if it is another replica's.
    async fn claim(&mut self) -> Result<Option<Instant>, api::Error> {
        let mut lease = api::within(CALL_DEADLINE, self.api.get_opt(&self.name)).await?.unwrap_or_default();
        let version = lease.metadata.resource_version.clone();
        let unchanged_since = match &self.seen {
            Some((seen, since)) if *seen == version => *since,
            _ => self.seen.insert((version.clone(), Instant::now())).1,
        };
        let (started, now) = (Instant::now(), MicroTime(Timestamp::now()));
        let spec = lease.spec.get_or_insert_default();
        let holder = spec.holder_identity.as_deref().unwrap_or_default();
        if holder != self.identity {
            if !holder.is_empty() && unchanged_since.elapsed() < DURATION {
                return Ok(None);
            }
            spec.holder_identity = Some(self.identity.clone());
            spec.acquire_time = Some(now.clone());
            spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |so_far| so_far.saturating_add(1)));
        }
        spec.renew_time = Some(now);
        spec.lease_duration_seconds = Some(DURATION_SECONDS.into());
        lease.metadata.name = Some(self.name.clone());
        lease.labels_mut().insert(names::EXCLUDE_FROM_BACKUP_LABEL.into(), "true".into());
        let params = PostParams::default();
        match version {
            Some(_) => api::within(CALL_DEADLINE, self.api.replace(&self.name, &params, &lease)).await?,
            None => api::within(CALL_DEADLINE, self.api.create(&params, &lease)).await?,
        };
        Ok(Some(started))
    }

    /// Gives the Lease up, if this replica holds it, so that another need not wait for it to lapse.
    pub async fn release(&self) -> Result<(), api::Error> {
        let mut lease = api::within(CALL_DEADLINE, self.api.get_opt(&self.name)).await?.unwrap_or_default();
        if lease.spec.as_mut().and_then(|spec| spec.holder_identity.take()).as_ref() == Some(&self.identity) {
            api::within(CALL_DEADLINE, self.api.replace(&self.name, &PostParams::default(), &lease)).await?;
        }
        Ok(())
    }
}
