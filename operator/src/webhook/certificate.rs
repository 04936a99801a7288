//! Keeps the webhook configuration's caBundle and token current, and serves only a certificate that the API server trusts.

use std::{sync::Arc, time::Duration};

use anyhow::Context as _;
use futures::StreamExt;
use k8s_openapi::{
    ByteString,
    api::admissionregistration::v1::{MutatingWebhook, MutatingWebhookConfiguration},
};
use kube::{
    Api,
    api::{Patch, PatchParams},
};
use rustls::{
    server::{ClientHello, ResolvesServerCert},
    sign::CertifiedKey,
};
use serde_json::{Value, json};
use tokio::sync::watch;

use super::{
    authentication::{ATTEST_WEBHOOK, Authenticator},
    format_service_host, is_certificate_valid_for,
};
use crate::{api, clock, context::Context, keys::LEAD_TIME, retry};

/// Nothing announces the end of a certificate's grace.
const RECHECK: Duration = Duration::from_secs(3600);

/// The certificate for new connections; none until the API server has been told of it.
#[derive(Debug, Default)]
pub struct Certificate(watch::Sender<Option<Arc<CertifiedKey>>>);

impl ResolvesServerCert for Certificate {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.0.borrow().clone()
    }
}

impl Certificate {
    /// Returns once there is a certificate to serve.
    pub async fn trusted(&self) {
        let _ = self.0.subscribe().wait_for(Option::is_some).await;
    }

    /// Restores the caBundle and the token whenever they are lost, and moves to each new certificate. Never returns.
    pub async fn maintain(self: Arc<Self>, context: Arc<Context>) {
        let configurations = Api::all(context.client.clone());
        let mut edits = crate::watch::changes(configurations.clone(), &context.config.name);
        let mut rotations = context.keys.subscribe();
        loop {
            let wait =
                retry::until_done("publish the webhook's certificate", || self.publish(&configurations, &context));
            let wait = wait.await;
            tokio::select! {
                _ = edits.next() => {}
                _ = rotations.changed() => {}
                () = tokio::time::sleep(wait) => {}
            }
        }
    }

    /// Returns how long the result holds if nothing changes.
    async fn publish(&self, api: &Api<MutatingWebhookConfiguration>, context: &Context) -> anyhow::Result<Duration> {
        let name = &context.config.name;
        // The keys are read second, so that a bundle from a replica with newer keys is never taken for a wrong one.
        let Some(live) = api::call(api.get_opt(name)).await? else {
            tracing::warn!(name, "waiting for the MutatingWebhookConfiguration");
            return Ok(RECHECK);
        };
        let (ring, now) = (context.keys.refresh().await?, clock::now());
        let host = format_service_host(&context.config);
        // After a restore into another namespace only the newest generation, not yet active, has the right name.
        let served = [ring.active(now), ring.newest()]
            .into_iter()
            .find(|generation| is_certificate_valid_for(&generation.stored.certificate, &host));
        let served =
            served.with_context(|| format!("the keys have no certificate for {host} until they are rotated"))?;
        let bundle = ByteString(ring.honoured(now).iter().flat_map(|of| of.stored.certificate.bytes()).collect());
        let authenticator = Authenticator { ring: &ring, cluster: &context.cluster, now };
        let webhooks = live.webhooks.unwrap_or_default();
        if webhooks.first().is_none_or(|webhook| webhook.name != ATTEST_WEBHOOK) {
            tracing::error!(
                name,
                "the configuration does not start with {ATTEST_WEBHOOK}, so every write is refused; upgrade the chart"
            );
        }
        let updated: Vec<_> = webhooks.iter().map(|webhook| update_webhook(webhook, &bundle, &authenticator)).collect();
        if updated != webhooks {
            // The patch lists every webhook, since its order becomes the order of the calls.
            let entries: Vec<Value> = updated
                .iter()
                .map(|webhook| json!({"name": webhook.name, "clientConfig": webhook.client_config}))
                .collect();
            let patch = json!({"metadata": {"resourceVersion": live.metadata.resource_version}, "webhooks": entries});
            match api::call(api.patch(name, &PatchParams::default(), &Patch::Strategic(patch))).await {
                Err(error) if error.is_conflict() => return Ok(Duration::ZERO),
                other => other?,
            };
            tracing::info!("wrote the webhook's caBundle and token");
        }
        self.0.send_replace(Some(served.stored.certified()?));
        let takeover = ring.newest().stored.active_from;
        let next = [takeover, takeover + LEAD_TIME].into_iter().find_map(|moment| (moment - now).to_std().ok());
        Ok(next.unwrap_or(RECHECK))
    }
}

fn update_webhook(live: &MutatingWebhook, bundle: &ByteString, authenticator: &Authenticator<'_>) -> MutatingWebhook {
    let mut webhook = live.clone();
    webhook.client_config.ca_bundle = Some(bundle.clone());
    if webhook.name == ATTEST_WEBHOOK
        && let Some(service) = &mut webhook.client_config.service
    {
        service.path = Some(authenticator.select_path(service.path.as_deref()));
    }
    webhook
}
