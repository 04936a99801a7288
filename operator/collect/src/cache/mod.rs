//! The operator's projection of the cluster, which watches keep current.

mod watch;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::{Duration, Instant},
};

use countersign_diagnose::{
    Address, Knowledge, Read, Snapshot, Unread,
    model::{Kind, Object, Str},
};
use kube::Client;
use parking_lot::Mutex;
use tokio::{
    sync::Notify,
    task::{AbortHandle, JoinSet},
};

use crate::{
    Projected,
    api::Served,
    discovery::{self, CustomResources},
};

/// A new API group is noticed at once; this is for a new kind in a group that was there.
const REDISCOVER_EVERY: Duration = Duration::from_secs(30);
/// A group's kinds arrive one by one, so discovery repeats at growing intervals, starting with this one.
const REDISCOVER_SOON: Duration = Duration::from_millis(250);

/// What the chart lets the operator read besides the table's kinds.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Secrets' names, types and key names.
    pub secrets: bool,
    /// Custom resources' conditions.
    pub custom: Vec<CustomResources>,
}

/// The projection. It is empty until [`Cache::run`] fills it.
pub struct Cache {
    client: Client,
    options: Options,
    state: Mutex<State>,
    health_changed: Notify,
    groups_changed: Notify,
}

#[derive(Default)]
struct State {
    snapshot: Snapshot,
    server_version: Str,
    discovered: bool,
    kinds: BTreeMap<Kind, (Served, Health)>,
    undecodable: BTreeSet<Address>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Health {
    Live,
    Behind { since: Instant },
    NotGranted,
}

impl Cache {
    /// An empty cache.
    pub fn new(client: Client, options: Options) -> Arc<Self> {
        let state = Mutex::default();
        Arc::new(Self { client, options, state, health_changed: Notify::new(), groups_changed: Notify::new() })
    }

    /// Watches until it is dropped.
    pub async fn run(self: Arc<Self>) {
        let mut tasks = JoinSet::new();
        for served in Served::built_in() {
            if served.kind == Kind::Secret && !self.options.secrets {
                self.state.lock().kinds.insert(served.kind, (served, Health::NotGranted));
            } else {
                self.start(served, &mut tasks);
            }
        }
        let (mut optional, mut pause) = (Vec::new(), REDISCOVER_EVERY);
        loop {
            let (version, found) = tokio::join!(
                discovery::server_version(&self.client),
                discovery::optional(&self.client, &self.options.custom)
            );
            match version.and_then(|version| Ok((version, found?))) {
                Ok((version, found)) => self.adopt(version, found, &mut optional, &mut tasks).await,
                Err(error) => {
                    tracing::warn!(%error, "discovery failed");
                    pause = pause.min(Duration::from_secs(5));
                }
            }
            pause = match tokio::time::timeout(pause, self.groups_changed.notified()).await {
                Ok(()) => REDISCOVER_SOON,
                Err(_) => (pause * 2).min(REDISCOVER_EVERY),
            };
        }
    }

    /// Watches the optional kinds that were `found`, and no others.
    async fn adopt(
        self: &Arc<Self>,
        version: Str,
        found: Vec<Served>,
        watched: &mut Vec<(Served, AbortHandle)>,
        tasks: &mut JoinSet<()>,
    ) {
        for (gone, task) in watched.extract_if(.., |(served, _)| !found.contains(served)).collect::<Vec<_>>() {
            task.abort();
            tasks.join_next().await;
            let mut state = self.state.lock();
            state.kinds.remove(&gone.kind);
            state.snapshot.clear(gone.kind);
        }
        for served in found {
            if watched.iter().all(|(known, _)| *known != served) {
                watched.push((served.clone(), self.start(served, tasks)));
            }
        }
        let mut state = self.state.lock();
        (state.server_version, state.discovered) = (version, true);
        self.health_changed.notify_waiters();
    }

    fn start(self: &Arc<Self>, served: Served, tasks: &mut JoinSet<()>) -> AbortHandle {
        self.state.lock().kinds.insert(served.kind, (served.clone(), Health::Behind { since: Instant::now() }));
        tasks.spawn(watch::follow(self.clone(), served))
    }

    /// Returns once no watch of a kind that `matters` is behind.
    pub async fn caught_up(&self, matters: impl Fn(Kind) -> bool) {
        loop {
            let changed = self.health_changed.notified();
            let current = {
                let state = self.state.lock();
                let behind = |(served, health): &(Served, Health)| {
                    matches!(health, Health::Behind { .. }) && matters(served.kind)
                };
                state.discovered && !state.kinds.values().any(behind)
            };
            if current {
                return;
            }
            changed.await;
        }
    }

    /// For how long the watch that is furthest behind has been so.
    pub fn lag(&self) -> Duration {
        let lag = |(_, health): &(Served, Health)| {
            if let Health::Behind { since } = health { since.elapsed() } else { Duration::ZERO }
        };
        self.state.lock().kinds.values().map(lag).max().unwrap_or_default()
    }

    /// The optional kinds that the cluster serves.
    pub fn installed(&self) -> Vec<Kind> {
        self.state.lock().kinds.keys().copied().filter(|kind| kind.is_optional()).collect()
    }

    /// The cluster now. A kind that is behind, or that the operator may not read, is settled as unread.
    pub fn knowledge(&self) -> Knowledge {
        let state = self.state.lock();
        let mut knowledge = Knowledge {
            snapshot: state.snapshot.clone(),
            server_version: state.server_version.clone(),
            installed: state.kinds.keys().copied().filter(|kind| kind.is_optional()).collect(),
            undecodable: state.undecodable.iter().cloned().collect(),
            ..Knowledge::default()
        };
        if !state.discovered {
            crate::unknown_optional_kinds(&mut knowledge, &Unread::STALE);
        }
        for kind in Served::built_in().map(|served| served.kind).chain(knowledge.installed.clone()) {
            let why = match state.kinds.get(&kind) {
                Some((_, Health::Live)) => continue,
                Some((_, Health::NotGranted)) => Unread::NOT_GRANTED,
                Some((_, Health::Behind { .. })) | None => Unread::STALE,
            };
            knowledge.settle(Read { kind, namespace: Str::default() }, Err(why));
        }
        knowledge
    }

    /// Asks the API server for an object whose watch event may still be on its way.
    pub async fn look_up(&self, address: &Address) -> Option<Arc<dyn Object>> {
        let (served, _) = self.state.lock().kinds.get(&address.kind)?.clone();
        let json = served.get(&self.client, &address.namespace, &address.name).await.ok()??;
        address.kind.parse(&json).ok()
    }

    fn set_health(&self, kind: Kind, health: Health) {
        if let Some((_, known)) = self.state.lock().kinds.get_mut(&kind)
            && std::mem::discriminant(known) != std::mem::discriminant(&health)
        {
            *known = health;
            self.health_changed.notify_waiters();
        }
    }

    fn put(&self, object: Projected) {
        let mut state = self.state.lock();
        match object {
            Ok(object) => {
                if !state.undecodable.is_empty() {
                    state.undecodable.remove(&crate::address(&*object));
                }
                state.snapshot.insert(object);
            }
            Err(address) => {
                state.snapshot.remove(address.kind, &address.namespace, &address.name);
                state.undecodable.insert(address);
            }
        }
    }

    fn remove(&self, address: &Address) {
        let mut state = self.state.lock();
        state.snapshot.remove(address.kind, &address.namespace, &address.name);
        state.undecodable.remove(address);
    }

    /// Removes the objects of `kind` that are not among the sorted `listed`.
    fn keep_only(&self, kind: Kind, listed: &[Address]) {
        let unlisted = |address: &Address| address.kind == kind && listed.binary_search(address).is_err();
        let snapshot = self.state.lock().snapshot.clone();
        let gone: Vec<_> = snapshot.all(kind).map(crate::address).filter(unlisted).collect();
        drop(snapshot);
        gone.iter().for_each(|address| self.remove(address));
        self.state.lock().undecodable.retain(|address| !unlisted(address));
    }
}
