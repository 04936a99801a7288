//! Deletes each loan at its expiry time. It runs on every replica, and needs neither the Lease, the keys nor the audit.

use std::{fmt::Debug, time::Duration};

use countersign_crds::names;
use futures::StreamExt;
use k8s_openapi::api::rbac::v1::{Role, RoleBinding};
use kube::{
    Api, Client,
    core::PartialObjectMeta,
    runtime::{WatchStreamExt, reflector, watcher},
};
use serde::de::DeserializeOwned;

use super::Leftover;
use crate::{
    actions::{loan, resource::Resource},
    clock, retry,
};

const CHECK_INTERVAL: Duration = Duration::from_secs(1);
const RETRY_INTERVAL: Duration = Duration::from_secs(10);
/// A dead connection is noticed only when the watch should have ended.
const WATCH_TIMEOUT_SECONDS: u32 = 60;

/// Never returns.
pub async fn expire_loans(client: Client) {
    retry::until_done("read the API server's clock", || clock::synchronize(&client)).await;
    tokio::join!(
        expire_objects::<RoleBinding>(&client, Resource::ROLE_BINDING),
        expire_objects::<Role>(&client, Resource::ROLE)
    );
}

async fn expire_objects<K>(client: &Client, resource: Resource)
where
    K: kube::Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + Sync + 'static,
{
    let (store, store_writer) = reflector::store::<PartialObjectMeta<K>>();
    let config = watcher::Config::default().labels(names::REQUEST_LABEL).timeout(WATCH_TIMEOUT_SECONDS);
    let events = watcher(Api::all(client.clone()), config).default_backoff().reflect(store_writer);
    let delete_expired = async {
        loop {
            let mut delay = CHECK_INTERVAL;
            for object in store.state() {
                if loan::get_expiry(&object.metadata).is_none_or(|expiry| clock::now() < expiry) {
                    continue;
                }
                let Some(expired) = Leftover::new(resource, object.metadata.clone()) else { continue };
                if let Err(error) = expired.delete.send(client, &expired.request_uid).await
                    && !error.is_not_found()
                {
                    tracing::warn!(%error, "cannot {}, which has expired", expired.delete);
                    delay = RETRY_INTERVAL;
                }
            }
            tokio::time::sleep(delay).await;
        }
    };
    tokio::select! {
        () = events.for_each(|_| std::future::ready(())) => {}
        () = delete_expired => {}
    }
}
