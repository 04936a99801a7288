//! Waits for one resource to reach a state.

use std::{fmt::Debug, time::Duration};

use futures::TryStreamExt;
use kube::{
    Api, Resource, ResourceExt,
    api::{WatchEvent, WatchParams},
};
use serde::de::DeserializeOwned;

use crate::{
    error::{self, Error, Result},
    target,
};

const PAUSE_AFTER_A_BREAK: Duration = Duration::from_millis(500);

/// Keeps `object` current until it is `done`. The caller sets the deadline, and then still has the latest state.
pub async fn until<K>(api: &Api<K>, object: &mut K, done: impl Fn(&K) -> bool) -> Result<()>
where
    K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned,
{
    let name = object.name_any();
    let gone = Error::user(format!("{} {} was deleted meanwhile", K::kind(&()), target::path(object)));
    let only_this = WatchParams::default().fields(&format!("metadata.name={name}"));
    // Going on from the version in hand spares the list that a watcher starts with.
    let mut version = object.resource_version().unwrap_or_default();
    while !done(object) {
        match api.watch(&only_this, &version).await {
            Ok(events) => {
                let mut events = std::pin::pin!(events);
                while let Ok(Some(event)) = events.try_next().await {
                    match event {
                        WatchEvent::Added(now) | WatchEvent::Modified(now) if now.uid() == object.uid() => {
                            *object = now
                        }
                        WatchEvent::Deleted(last) if last.uid() == object.uid() => return Err(gone),
                        WatchEvent::Error(_) => break,
                        _ => {}
                    }
                    if done(object) {
                        return Ok(());
                    }
                }
            }
            Err(refusal) if matches!(error::code(&refusal), Some(401 | 403)) => return Err(refusal.into()),
            Err(_) => {}
        }
        tokio::time::sleep(PAUSE_AFTER_A_BREAK).await;
        match api.get_opt(&name).await {
            Ok(Some(now)) if now.uid() == object.uid() => *object = now,
            Ok(_) => return Err(gone),
            Err(_) => {}
        }
        version = "0".into();
    }
    Ok(())
}
