//! Watches that outlast errors.

use std::{
    fmt::Debug,
    time::{Duration, Instant},
};

use futures::{Stream, StreamExt, stream::BoxStream};
use kube::{
    Api, Client, Resource,
    core::DeserializeGuard,
    runtime::watcher::{Config, Event, watcher},
};
use serde::de::DeserializeOwned;

/// A dead connection shows only when the watch should have ended.
const WATCH_SECONDS: u32 = 60;
const FIRST_PAUSE: Duration = Duration::from_millis(100);
/// A signature waits this long at most once the API server is back.
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// An error that comes later than this after the last one is a new outage.
const CALM: Duration = Duration::from_secs(10);

/// Every change to one of our own kinds. Skips an object that cannot be decoded, which would restart the list for ever.
pub fn events<K>(client: Client) -> impl Stream<Item = Event<K>> + Send
where
    K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + 'static,
{
    watch_all::<DeserializeGuard<K>>(client, 100).filter_map(|event| async {
        match event {
            Event::Init => Some(Event::Init),
            Event::InitDone => Some(Event::InitDone),
            Event::InitApply(object) => object.0.ok().map(Event::InitApply),
            Event::Apply(object) => object.0.ok().map(Event::Apply),
            Event::Delete(object) => object.0.ok().map(Event::Delete),
        }
    })
}

/// Every change to `K`, for a type whose decoding cannot fail.
pub fn watch_all<K>(client: Client, page_size: u32) -> impl Stream<Item = Event<K>> + Send
where
    K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + 'static,
{
    lasting(Api::all(client), Config::default().page_size(page_size))
}

/// Yields whenever the object `name` may have been created, changed or deleted.
pub fn changes<K>(api: Api<K>, name: &str) -> BoxStream<'static, ()>
where
    K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + 'static,
{
    lasting(api, Config::default().fields(&format!("metadata.name={name}"))).map(drop).boxed()
}

fn lasting<K>(api: Api<K>, config: Config) -> impl Stream<Item = Event<K>> + Send + use<K>
where
    K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + 'static,
{
    let mut outage = Outage::default();
    watcher(api, config.timeout(WATCH_SECONDS)).filter_map(move |event| {
        let event = event.map_err(|error| {
            tracing::warn!(kind = %K::kind(&()), %error, "a watch broke and is started again");
            outage.pause(Instant::now())
        });
        async move {
            if let Err(pause) = event {
                tokio::time::sleep(pause).await;
            }
            event.ok()
        }
    })
}

/// When the last error came, and the pause after it.
#[derive(Default)]
struct Outage(Option<(Instant, Duration)>);

impl Outage {
    fn pause(&mut self, now: Instant) -> Duration {
        let ongoing = self.0.filter(|(last, _)| now - *last < CALM);
        self.0.insert((now, ongoing.map_or(FIRST_PAUSE, |(_, pause)| LONGEST_PAUSE.min(pause * 2)))).1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_grow_to_a_second_and_start_afresh_in_a_new_outage() {
        let (mut outage, start) = (Outage::default(), Instant::now());
        let pauses = [0, 1, 2, 3, 4, 5, 20].map(|second| outage.pause(start + Duration::from_secs(second)).as_millis());
        assert_eq!(pauses, [100, 200, 400, 800, 1000, 1000, 100]);
    }
}
