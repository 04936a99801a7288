//! The Secret that holds the keys. Every write is a compare-and-swap, so replicas agree on its contents.

use anyhow::Context;
use chrono::{DateTime, TimeDelta, Utc};
use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::{Api, Client, ResourceExt, api::PostParams};

use super::ring::{LEAD_TIME, Ring, Stored};
use crate::{api, clock, config::Config, webhook};

const DATA_KEY: &str = "keys.json";
/// Asks for a rotation. The value `revoke` also ends the old keys' grace.
const ROTATE_ANNOTATION: &str = "countersign.dev/rotate";

pub struct KeySecret {
    pub api: Api<Secret>,
    pub name: String,
    service_host: String,
    rotate_every: TimeDelta,
}

impl KeySecret {
    pub fn new(client: Client, config: &Config) -> Self {
        Self {
            api: Api::namespaced(client, &config.namespace),
            name: format!("{}-keys", config.name),
            service_host: webhook::format_service_host(config),
            rotate_every: config.keys.rotate_every.delta(),
        }
    }

    /// When the next generation is due. A period of zero means never.
    pub fn due(&self, ring: &Ring) -> Option<DateTime<Utc>> {
        (!self.rotate_every.is_zero()).then(|| ring.newest().stored.active_from + self.rotate_every)
    }

    /// Reads the keys, or makes the first ones. A Secret that vanished is put back from `known`.
    pub async fn read_or_create(&self, known: Option<&Ring>) -> anyhow::Result<Ring> {
        loop {
            let written = match api::call(self.api.get_opt(&self.name)).await? {
                None => self.create(known).await,
                Some(secret) => self.open(&secret),
            };
            if !written.as_ref().is_err_and(|error| error.downcast_ref().is_some_and(api::Error::is_conflict)) {
                return written;
            }
        }
    }

    async fn create(&self, known: Option<&Ring>) -> anyhow::Result<Ring> {
        let stored = match known {
            Some(ring) => ring.stored(),
            None => vec![self.generate_keys(clock::now(), false)?],
        };
        let mut secret = Secret::default();
        secret.metadata.name = Some(self.name.clone());
        store(&mut secret, &stored)?;
        api::call(self.api.create(&PostParams::default(), &secret)).await?;
        tracing::info!(restored = known.is_some(), "stored the keys");
        Ring::new(stored)
    }

    fn generate_keys(&self, active_from: DateTime<Utc>, revokes: bool) -> anyhow::Result<Stored> {
        // The loopback names serve an operator that runs outside the cluster.
        let hosts = [self.service_host.clone(), "localhost".into(), "127.0.0.1".into()];
        Stored::generate(&hosts, active_from, revokes)
    }

    fn open(&self, secret: &Secret) -> anyhow::Result<Ring> {
        parse(secret).with_context(|| format!("Secret {} is damaged; restore it from a backup", self.name))
    }

    /// Adds a generation on schedule, on demand, or because the Secret was restored from another namespace and its
    /// certificate has the wrong name. Of two replicas that try, one does.
    pub async fn rotate_if_due(&self) -> anyhow::Result<()> {
        let mut secret = api::call(self.api.get(&self.name)).await?;
        let (ring, now) = (self.open(&secret)?, clock::now());
        let asked = secret.annotations_mut().remove(ROTATE_ANNOTATION);
        let has_valid_name = webhook::is_certificate_valid_for(&ring.newest().stored.certificate, &self.service_host);
        if asked.is_none() && has_valid_name && self.due(&ring).is_none_or(|due| now < due) {
            return Ok(());
        }
        let mut stored: Vec<_> = ring.kept(now).iter().map(|generation| generation.stored.clone()).collect();
        stored.push(self.generate_keys(now + LEAD_TIME, asked.as_deref() == Some("revoke"))?);
        store(&mut secret, &stored)?;
        match api::call(self.api.replace(&self.name, &PostParams::default(), &secret)).await {
            Ok(_) => tracing::info!(on_demand = asked.is_some(), "rotated the keys"),
            Err(error) if error.is_conflict() => {}
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }
}

fn store(secret: &mut Secret, stored: &[Stored]) -> serde_json::Result<()> {
    secret.data.get_or_insert_default().insert(DATA_KEY.into(), ByteString(serde_json::to_vec(stored)?));
    Ok(())
}

fn parse(secret: &Secret) -> anyhow::Result<Ring> {
    let json = secret.data.as_ref().and_then(|data| data.get(DATA_KEY)).context("keys.json is missing")?;
    // The parser's message could quote a key.
    Ring::new(serde_json::from_slice(&json.0).ok().context("keys.json is unreadable")?)
}
