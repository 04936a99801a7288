//! The storage budget and the rate limits. Every replica counts from its own watches, so a check makes no API call.

mod accounts;
mod checkpoint;
mod ledger;
mod measured;
mod rate;
mod watches;

use std::{collections::HashSet, sync::Arc, time::Duration};

use kube::Client;
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot, watch};

use self::{accounts::Accounts, ledger::ObjectKind};
pub use self::{
    accounts::{QuotaExceeded, Write, WriteKind},
    checkpoint::save_checkpoints,
    measured::SPEC_BYTES_ANNOTATION,
    rate::RateLimiter,
};
use crate::{clock, config::Config, metrics::Metrics, retry};

/// How long startup waits for the first counts. A slower list must not block signatures.
const STARTUP_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Quota {
    accounts: Mutex<Accounts>,
    /// The kinds whose first list is complete.
    listed_kinds: watch::Sender<HashSet<ObjectKind>>,
    request_created: Notify,
    metrics: Metrics,
}

impl Quota {
    /// Starts the watches, and waits until the stored objects and the saved counts are loaded.
    pub async fn start(client: &Client, config: &Config, metrics: &Metrics) -> Arc<Self> {
        let quota = Arc::new(Self {
            accounts: Mutex::new(Accounts::new(&config.limits)),
            listed_kinds: watch::Sender::default(),
            request_created: Notify::new(),
            metrics: metrics.clone(),
        });
        let (loaded_sender, loaded) = oneshot::channel();
        tokio::spawn(quota.clone().run(client.clone(), config.clone(), loaded_sender));
        if tokio::time::timeout(STARTUP_TIMEOUT, loaded).await.is_err() {
            tracing::warn!("stored objects not counted within {STARTUP_TIMEOUT:?}; starting with partial counts");
        }
        quota
    }

    async fn run(self: Arc<Self>, client: Client, config: Config, loaded: oneshot::Sender<()>) {
        let load_counts = async {
            // The checkpoint includes the listed requests, so it is merged after they are counted.
            self.wait_until_listed().await;
            retry::until_done("read the daily request counts", || checkpoint::load_checkpoint(&self, &client, &config))
                .await;
            let _ = loaded.send(());
        };
        tokio::join!(watches::watch_kinds(&self, &client, &config), load_counts);
    }

    async fn wait_until_listed(&self) {
        let _ = self.listed_kinds.subscribe().wait_for(|kinds| kinds.len() == watches::KIND_COUNT).await;
    }

    /// Counts `write` against the rates if it fits every limit.
    pub fn admit_write(&self, write: Write<'_>) -> Result<(), QuotaExceeded> {
        self.accounts.lock().admit_write(write, clock::now())
    }

    /// The UIDs of the Investigations to delete. One is returned again until the watches report its deletion.
    pub fn select_evictions(&self) -> Vec<Arc<str>> {
        if self.listed_kinds.borrow().len() < watches::KIND_COUNT {
            return Vec::new();
        }
        self.accounts.lock().ledger.select_evictions(clock::now())
    }
}
