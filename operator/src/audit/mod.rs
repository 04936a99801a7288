//! Writes the audit: two signed hash chains in ConfigMaps, and the same lines on standard output.

mod closure;
mod compaction;
mod draft;
mod eviction;
mod index;
mod publish;
mod recover;
mod retention;
mod scan;
mod store;
mod writer;

use std::{io::Write, sync::Arc};

use chrono::TimeDelta;
use countersign_crds::{
    ObjectRef,
    audit::{Chain, ChainId, Entry, Record},
};
use kube::Client;
use parking_lot::{Mutex, RwLock};
use tokio::sync::{mpsc, oneshot, watch};

pub use self::index::Fate;
use self::{
    index::Index,
    store::Store,
    writer::{ChainStatus, Job, Reply, Writer},
};
use crate::{api, clock, config::Config, context::Context, keys::Keys, metrics::Metrics, quota::RateLimiter};

const QUEUE: usize = 1024;
/// The rate and burst of one tenant's notes.
const NOTES_PER_SECOND: usize = 2;
const NOTE_BURST: usize = 200;

/// What became of a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Appended {
    New,
    /// The chain has an entry with the same `once` key, so nothing was added.
    Already,
}

/// Why a record is not known to be stored.
#[derive(Clone, Debug, thiserror::Error)]
pub enum AuditError {
    /// If the API server did not answer, the entry may be there all the same; its `once` key tells on the next try.
    #[error("the audit cannot be written: {0}")]
    Unavailable(String),
    #[error("the audit entry would take {0} bytes, and the limit is {max}; ask for a smaller change", max = draft::MAX_ENTRY_BYTES)]
    TooLarge(usize),
}

impl From<api::Error> for AuditError {
    fn from(error: api::Error) -> Self {
        Self::Unavailable(error.to_string())
    }
}

/// The leader's work on the audit: keys, closed chains and retention. Never returns.
pub async fn maintain(context: Arc<Context>) {
    tokio::join!(
        publish::follow_keys(&context),
        retention::enforce_retention(&context, Chain::Actions),
        retention::enforce_retention(&context, Chain::Reads),
    );
}

/// Access to one chain and its writer.
struct ChainHandle {
    queue: mpsc::Sender<Job>,
    store: Arc<Store>,
    status: watch::Receiver<ChainStatus>,
}

impl ChainHandle {
    async fn append(&self, record: Record) -> Result<Appended, AuditError> {
        ask(&self.queue, |reply| Job::Append(Box::new(record), reply)).await
    }

    async fn reload(&self) -> Result<(), AuditError> {
        ask(&self.queue, Job::Reload).await
    }

    fn get_chain_id(&self) -> Option<ChainId> {
        self.status.borrow().chain_id.clone()
    }
}

pub struct Audit {
    actions: ChainHandle,
    reads: ChainHandle,
    index: Arc<RwLock<Index>>,
    note_limiter: Mutex<RateLimiter>,
    metrics: Metrics,
}

impl Audit {
    /// Starts the writers. They read nothing until they are first used.
    pub fn start(client: &Client, config: &Config, cluster: &str, keys: &Keys, metrics: &Metrics) -> Self {
        let (echo, mut lines) = mpsc::channel::<String>(QUEUE);
        std::thread::spawn(move || {
            while let Some(lines) = lines.blocking_recv() {
                let _ = std::io::stdout().write_all(lines.as_bytes());
            }
        });
        let index = Arc::<RwLock<Index>>::default();
        let start_writer = |chain| {
            let store = Arc::new(Store::new(client, config, chain));
            let mut writer = Writer::new(store.clone(), cluster, keys, metrics, echo.clone());
            if chain == Chain::Actions {
                writer = writer.indexed(index.clone());
            }
            let status = writer.subscribe();
            let (queue, jobs) = mpsc::channel(QUEUE);
            tokio::spawn(writer.run(jobs));
            ChainHandle { queue, store, status }
        };
        Self {
            actions: start_writer(Chain::Actions),
            reads: start_writer(Chain::Reads),
            index,
            note_limiter: Mutex::new(RateLimiter::new(
                NOTES_PER_SECOND,
                TimeDelta::seconds(1),
                NOTE_BURST,
                String::new(),
            )),
            metrics: metrics.clone(),
        }
    }

    /// Adds to the `actions` chain, durably. A `once` key is decided under the segment's compare-and-swap, so of all
    /// replicas, before and after any crash, only one caller ever gets `New` for it.
    pub async fn append(&self, record: Record) -> Result<Appended, AuditError> {
        self.actions.append(record).await
    }

    /// The identity of the `actions` chain that this replica writes to. `None` before the first append or reload.
    ///
    /// It survives restarts, pruning and key rotation. It changes when the chain is deleted or closed.
    pub fn chain_id(&self) -> Option<String> {
        self.actions.get_chain_id().map(|chain_id| chain_id.to_string())
    }

    /// The entry of the last 48 hours of `actions` that has this `once` key.
    pub fn find(&self, once: &str) -> Option<Arc<Entry>> {
        self.index.read().find(once)
    }

    /// The entries of the last 48 hours of `actions` that `keep` picks, oldest first, but for those of ended requests.
    pub fn open(&self, keep: impl Fn(&Entry) -> bool) -> Vec<Arc<Entry>> {
        self.index.read().open().filter(|entry| keep(entry)).cloned().collect()
    }

    /// How the requests for this target have ended in the last 48 hours, oldest first.
    pub fn fates(&self, target: &ObjectRef) -> Vec<Fate> {
        self.index.read().fates(target)
    }

    /// Adds to the `reads` chain, durably.
    pub async fn read(&self, record: Record) -> Result<(), AuditError> {
        self.reads.append(record).await.map(drop)
    }

    /// Adds to the `reads` chain in the background, unless `tenant` causes too many such records.
    pub fn note(&self, tenant: &str, record: Record) {
        let now = clock::now();
        let mut limiter = self.note_limiter.lock();
        let job = Job::Append(Box::new(record), oneshot::channel().0);
        if limiter.check_cost(tenant, 1, now).is_ok() && self.reads.queue.try_send(job).is_ok() {
            limiter.record_admitted(tenant, 1, now);
        } else {
            self.metrics.audit_dropped();
        }
    }

    /// Catches up with other replicas. `find`, `open` and `fates` know nothing of their entries before this.
    pub async fn reload(&self) -> Result<(), AuditError> {
        self.ask_both(Job::Reload).await
    }

    /// Waits for the records that are queued.
    pub async fn flush(&self) -> Result<(), AuditError> {
        self.ask_both(Job::Flush).await
    }

    fn get_handle(&self, chain: Chain) -> &ChainHandle {
        match chain {
            Chain::Actions => &self.actions,
            Chain::Reads => &self.reads,
        }
    }

    async fn settle(&self) -> Result<(), AuditError> {
        self.ask_both(Job::Settle).await
    }

    async fn ask_both(&self, job: fn(Reply<()>) -> Job) -> Result<(), AuditError> {
        tokio::try_join!(ask(&self.actions.queue, job), ask(&self.reads.queue, job)).map(drop)
    }
}

async fn ask<T>(writer: &mpsc::Sender<Job>, job: impl FnOnce(Reply<T>) -> Job) -> Result<T, AuditError> {
    let (reply, answer) = oneshot::channel();
    // A job that is not taken drops its reply.
    let _ = writer.send(job(reply)).await;
    answer.await.unwrap_or_else(|_| Err(AuditError::Unavailable("its writer has stopped".into())))
}
