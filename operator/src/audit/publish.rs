//! Publishes the audit's public keys, moves both chains to each new one, and closes the chains that a restore brings.

use std::time::Duration;

use countersign_crds::audit::{
    Chain,
    segment::{KEYS_KEY, KEYS_LABEL},
};
use futures::StreamExt;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{
    Api, ResourceExt,
    api::PostParams,
    runtime::{WatchStreamExt, watcher},
};

use super::{AuditError, closure::close_earlier_chains};
use crate::{api, clock, context::Context, retry};

/// Puts the public keys back if someone deleted them.
const RECHECK: Duration = Duration::from_secs(600);
/// A restore creates its ConfigMaps one by one, so one more pass follows this long after it created the public keys.
const RESTORE_DELAY: Duration = Duration::from_secs(10);

/// Part of the leader's work. Never returns.
pub async fn follow_keys(context: &Context) {
    let maps = Api::<ConfigMap>::namespaced(context.client.clone(), &context.config.namespace);
    let key_events = watcher(maps.clone(), watcher::Config::default().labels(KEYS_LABEL)).default_backoff();
    let mut restores =
        key_events.filter(|event| std::future::ready(matches!(event, Ok(watcher::Event::Apply(_))))).boxed();
    let mut rotations = context.keys.subscribe();
    let mut recheck_delay = RECHECK;
    loop {
        let takeover = rotations.borrow_and_update().newest().stored.active_from;
        let pending = takeover > clock::now();
        retry::until_done("read the audit", || context.audit.reload()).await;
        retry::until_done("publish the audit's public keys", || publish_keys(context, &maps)).await;
        retry::until_done("record the audit's key", || context.audit.settle()).await;
        if let Err(error) = close_chains(context).await {
            tracing::warn!(%error, "cannot close an earlier audit chain");
            recheck_delay = RESTORE_DELAY;
        }
        let wait = if pending { (takeover - clock::now()).to_std().unwrap_or_default() } else { recheck_delay };
        recheck_delay = tokio::select! {
            () = tokio::time::sleep(wait) => RECHECK,
            _ = rotations.changed() => recheck_delay,
            Some(_) = restores.next() => RESTORE_DELAY,
        };
    }
}

async fn close_chains(context: &Context) -> Result<(), AuditError> {
    for chain in Chain::ALL {
        close_earlier_chains(context.audit.get_handle(chain), &context.keys.ring()).await?;
    }
    Ok(())
}

/// The second ConfigMap is named after the chain, so a restore that skips existing objects still brings its keys.
async fn publish_keys(context: &Context, maps: &Api<ConfigMap>) -> Result<(), api::Error> {
    let name = format!("{}-audit-keys", context.config.name);
    if let Some(chain_id) = context.audit.chain_id() {
        add_keys(context, maps, format!("{name}-{chain_id}")).await?;
    }
    add_keys(context, maps, name).await
}

/// Keys are only ever added: an export from years ago still needs the key of its day.
async fn add_keys(context: &Context, maps: &Api<ConfigMap>, name: String) -> Result<(), api::Error> {
    let found = api::call(maps.get_opt(&name)).await?;
    let mut map = found.clone().unwrap_or_default();
    map.metadata.name = Some(name.clone());
    map.labels_mut().insert(KEYS_LABEL.into(), "true".into());
    let published = map.data.get_or_insert_default().entry(KEYS_KEY.into()).or_default();
    for generation in context.keys.ring().all() {
        let line = format!("{}\n", generation.audit.public());
        if !published.contains(&line) {
            published.push_str(&line);
        }
    }
    match found {
        Some(found) if found == map => Ok(()),
        Some(_) => api::call(maps.replace(&name, &PostParams::default(), &map)).await.map(drop),
        None => api::call(maps.create(&PostParams::default(), &map)).await.map(drop),
    }
}
