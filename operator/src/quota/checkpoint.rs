//! Saves each tenant's daily request count in a ConfigMap, because a list does not show deleted requests.

use std::{sync::Arc, time::Duration};

use countersign_crds::names;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Api, Client, ResourceExt, api::PostParams};

use super::Quota;
use crate::{api, clock, config::Config, context::Context, retry};

const DATA_KEY: &str = "requestsPerDay.json";
const MIN_SAVE_INTERVAL: Duration = Duration::from_secs(2);

/// The leader's task: saves the counts after requests were created. Never returns.
pub async fn save_checkpoints(context: Arc<Context>) {
    context.quota.wait_until_listed().await;
    loop {
        context.quota.request_created.notified().await;
        retry::until_done("save the daily request counts", || save_checkpoint(&context)).await;
        tokio::time::sleep(MIN_SAVE_INTERVAL).await;
    }
}

/// Merges the saved counts into `quota`. Returns the ConfigMap, which has no resource version if none is stored.
pub async fn load_checkpoint(quota: &Quota, client: &Client, config: &Config) -> Result<ConfigMap, api::Error> {
    let name = format!("{}-rates", config.name);
    let config_maps = Api::<ConfigMap>::namespaced(client.clone(), &config.namespace);
    let mut config_map = api::call(config_maps.get_opt(&name)).await?.unwrap_or_default();
    config_map.metadata.name = Some(name);
    if let Some(json) = config_map.data.as_ref().and_then(|data| data.get(DATA_KEY)) {
        match serde_json::from_str(json) {
            Ok(buckets) => quota.accounts.lock().daily_requests.merge_buckets(buckets, clock::now()),
            Err(error) => tracing::warn!(%error, "ignoring invalid daily request counts"),
        }
    }
    Ok(config_map)
}

async fn save_checkpoint(context: &Context) -> anyhow::Result<()> {
    let mut config_map = load_checkpoint(&context.quota, &context.client, &context.config).await?;
    let buckets = context.quota.accounts.lock().daily_requests.export_buckets(clock::now());
    config_map.data = Some([(DATA_KEY.into(), serde_json::to_string(&buckets)?)].into());
    config_map.labels_mut().insert(names::EXCLUDE_FROM_BACKUP_LABEL.into(), "true".into());
    let config_maps = Api::<ConfigMap>::namespaced(context.client.clone(), &context.config.namespace);
    let parameters = PostParams::default();
    match config_map.resource_version() {
        Some(_) => api::call(config_maps.replace(&config_map.name_any(), &parameters, &config_map)).await?,
        None => api::call(config_maps.create(&parameters, &config_map)).await?,
    };
    Ok(())
}
