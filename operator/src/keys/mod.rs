//! The operator's secrets: the key of its seals, the audit's signing key and the webhook's certificate.

mod ring;
mod secret;

use std::{sync::Arc, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use chrono::{DateTime, Utc};
use futures::StreamExt;
use kube::Client;
use tokio::sync::{Mutex, watch};

#[cfg(test)]
pub use self::ring::Stored;
pub use self::ring::{LEAD_TIME, Ring};
use self::secret::KeySecret;
use crate::{clock, config::Config, metrics::Metrics, retry};

const ROTATE_AGAIN_AFTER: Duration = Duration::from_secs(60);

/// The keys, kept current. Clones share them.
#[derive(Clone)]
pub struct Keys(Arc<Shared>);

struct Shared {
    secret: KeySecret,
    ring: watch::Sender<Arc<Ring>>,
    /// Keeps a slow read from overwriting a later one.
    refreshing: Mutex<()>,
}

impl Keys {
    /// Reads the keys, or makes the first ones.
    pub async fn load(client: Client, config: &Config) -> Self {
        let secret = KeySecret::new(client, config);
        let ring = retry::until_done("load the keys", || secret.read_or_create(None)).await;
        Self(Arc::new(Shared { secret, ring: watch::Sender::new(Arc::new(ring)), refreshing: Mutex::new(()) }))
    }

    /// A seal over `message`, as 64 hex digits, that holds for this `purpose` only. It changes when the keys rotate.
    pub fn mac(&self, purpose: &str, message: &[u8]) -> String {
        self.ring().mac(purpose, message, clock::now())
    }

    /// Whether `mac` is the seal over `message` by this key or a recent one.
    pub fn verify(&self, purpose: &str, message: &[u8], mac: &str) -> bool {
        self.ring().verify(purpose, message, mac, clock::now())
    }

    /// `plaintext` encrypted for this `purpose`, in base64.
    pub fn encrypt(&self, purpose: &str, plaintext: Vec<u8>) -> Result<String, NoRandomness> {
        let encrypted = self.ring().encrypt(purpose, plaintext, clock::now()).ok_or(NoRandomness)?;
        Ok(BASE64_STANDARD.encode(encrypted))
    }

    pub fn decrypt(&self, purpose: &str, encrypted: &str) -> Option<Vec<u8>> {
        self.ring().decrypt(purpose, &BASE64_STANDARD.decode(encrypted).ok()?, clock::now())
    }

    pub fn ring(&self) -> Arc<Ring> {
        self.0.ring.borrow().clone()
    }

    pub fn subscribe(&self) -> watch::Receiver<Arc<Ring>> {
        self.0.ring.subscribe()
    }

    /// Reads the Secret now, for a caller that cannot rely on the watch having caught up.
    pub async fn refresh(&self) -> anyhow::Result<Arc<Ring>> {
        let _turn = self.0.refreshing.lock().await;
        let known = self.ring();
        let fresh = self.0.secret.read_or_create(Some(&known)).await?;
        if fresh.stored() != known.stored() {
            self.0.ring.send_replace(Arc::new(fresh));
        }
        Ok(self.ring())
    }

    /// Follows the Secret and rotates on schedule. Never returns.
    pub async fn maintain(self, metrics: Metrics) {
        let mut changes = crate::watch::changes(self.0.secret.api.clone(), &self.0.secret.name);
        loop {
            let ring = retry::until_done("refresh the keys", || self.refresh()).await;
            let until = |due: DateTime<Utc>| (due - clock::now()).to_std().unwrap_or_default();
            let rotated = self.0.secret.rotate_if_due().await;
            metrics.set_rotation_failing(rotated.is_err());
            let wait = match rotated {
                Ok(()) => self.0.secret.due(&ring).map_or(Duration::MAX, until),
                Err(error) => {
                    tracing::warn!(
                        error = format!("{error:#}"),
                        "cannot rotate the keys; the present ones stay in use"
                    );
                    ROTATE_AGAIN_AFTER
                }
            };
            let _ = tokio::time::timeout(wait, changes.next()).await;
        }
    }
}

/// The system has no randomness to give.
#[derive(Debug, thiserror::Error)]
#[error("the system's random number generator failed")]
pub struct NoRandomness;

/// That many secure random bytes, in hex.
pub fn random_hex(bytes: usize) -> Result<String, NoRandomness> {
    use ::ring::rand::{SecureRandom, SystemRandom};
    let mut random = vec![0; bytes];
    SystemRandom::new().fill(&mut random).map_err(|_| NoRandomness)?;
    Ok(hex::encode(random))
}
