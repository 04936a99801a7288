//! The RemediationRequest controller: one task follows each request from its creation to its deletion.

mod decide;
mod finish;
pub mod guards;
pub mod ledger;
mod locks;
mod observe;
mod offer;
mod owned;
mod reconcile;
mod retention;
pub mod shell;
#[cfg(test)]
mod simulation;
mod status;
pub mod transcript;

use std::{
    collections::{HashMap, HashSet},
    panic::AssertUnwindSafe,
    pin::pin,
    sync::Arc,
    time::{Duration, Instant},
};

use countersign_crds::{Approval, ObjectRef, PodTranscript, RemediationRequest, Transcript, names};
use futures::{FutureExt, Stream, StreamExt, stream};
use kube::{ResourceExt, core::PartialObjectMeta, runtime::watcher::Event};
use tokio::{sync::Notify, task::JoinSet};

use self::{
    locks::RequestLocks,
    reconcile::{Follower, Next},
    retention::RetentionSweeper,
};
use crate::{actions::leftovers, context::Context, ending::Halt, policy, watch};

const FIRST_RETRY: Duration = Duration::from_millis(20);
const LAST_RETRY: Duration = Duration::from_secs(3);
const SWEEP_EVERY: Duration = Duration::from_secs(60);

/// Runs until it is dropped, which ends every task with it.
pub async fn run(context: Arc<Context>) {
    tokio::join!(dispatch(&context), sweep(&context), policy::changes::record(&context));
}

struct Followers {
    context: Arc<Context>,
    locks: Arc<RequestLocks>,
    wakers: HashMap<String, Arc<Notify>>,
    tasks: JoinSet<String>,
}

/// Watches only wake a task up. What it acts on, it reads live.
async fn dispatch(context: &Arc<Context>) {
    let mut requests = pin!(watch::events::<RemediationRequest>(context.client.clone()));
    let approvals = owners(watch::events::<PartialObjectMeta<Approval>>(context.client.clone()));
    let transcripts = owners(watch::events::<PartialObjectMeta<Transcript>>(context.client.clone()));
    let pod_transcripts = owners(watch::events::<PartialObjectMeta<PodTranscript>>(context.client.clone()));
    let mut touched = pin!(stream::select(approvals, stream::select(transcripts, pod_transcripts)));
    let mut followers =
        Followers { context: context.clone(), locks: Arc::default(), wakers: HashMap::new(), tasks: JoinSet::new() };
    let mut listed = HashSet::new();
    loop {
        tokio::select! {
            Some(event) = requests.next() => match event {
                Event::Init => listed.clear(),
                Event::InitApply(request) => {
                    listed.extend(request.uid());
                    followers.saw(request);
                }
                Event::Apply(request) => followers.saw(request),
                Event::Delete(request) => followers.wake(&request.uid().unwrap_or_default()),
                Event::InitDone => followers.look_for_deleted(&std::mem::take(&mut listed)),
            },
            Some(uid) = touched.next() => followers.wake(&uid),
            Some(ended) = followers.tasks.join_next() => match ended {
                Ok(uid) => drop(followers.wakers.remove(&uid)),
                Err(error) => tracing::error!(%error, "a request's task failed"),
            },
            else => return,
        }
    }
}

/// The UID of the request that each changed object belongs to.
fn owners<K: ResourceExt>(events: impl Stream<Item = Event<K>>) -> impl Stream<Item = String> {
    events.filter_map(|event| {
        std::future::ready(match event {
            Event::InitApply(object) | Event::Apply(object) | Event::Delete(object) => {
                object.labels().get(names::REQUEST_LABEL).cloned()
            }
            Event::Init | Event::InitDone => None,
        })
    })
}

impl Followers {
    fn wake(&self, uid: &str) {
        if let Some(waker) = self.wakers.get(uid) {
            waker.notify_one();
        }
    }

    fn saw(&mut self, request: RemediationRequest) {
        let (name, uid) = (status::reference(&request), request.uid().unwrap_or_default());
        // A finished request needs no live read, which keeps a start among thousands of them quiet.
        let finished = request.phase().is_final();
        self.follow(name, uid, finished.then(|| Box::new(request)));
    }

    /// A list says nothing of what was deleted while nobody watched.
    fn look_for_deleted(&mut self, listed: &HashSet<String>) {
        self.wakers.iter().filter(|(uid, _)| !listed.contains(*uid)).for_each(|(_, waker)| waker.notify_one());
        for open in ledger::unended(&self.context).iter().filter(|open| !listed.contains(&open.record.uid)) {
            self.follow(open.record.resource.clone().unwrap_or_default(), open.record.uid.clone(), None);
        }
        ledger::report_pending(&self.context);
    }

    fn follow(&mut self, name: ObjectRef, uid: String, known: Option<Box<RemediationRequest>>) {
        if self.wakers.contains_key(&uid) {
            return self.wake(&uid);
        }
        let waker = self.wakers.entry(uid.clone()).or_default().clone();
        let follower = Follower::new(self.context.clone(), self.locks.clone(), name, uid);
        self.tasks.spawn(follow(follower, waker, known));
    }
}

async fn follow(mut follower: Follower, waker: Arc<Notify>, mut known: Option<Box<RemediationRequest>>) -> String {
    let mut retry = FIRST_RETRY;
    loop {
        let started = Instant::now();
        // Boxed, so that a task that only waits is small.
        let reconciled = despite_a_panic(Box::pin(follower.reconcile(known.take(), retry > FIRST_RETRY * 8))).await;
        follower.context.metrics.reconciled("requests", started.elapsed(), reconciled.is_ok());
        let pause = match reconciled {
            Ok(Next::Gone) => return follower.uid,
            Ok(Next::After(pause)) => {
                retry = FIRST_RETRY;
                pause
            }
            Err(error) => {
                tracing::warn!(request = %follower.name, %error, "trying again");
                retry = LAST_RETRY.min(retry * 2);
                retry
            }
        };
        if !pause.is_zero() {
            let _ = tokio::time::timeout(pause, waker.notified()).await;
        }
    }
}

/// A pass that panics is tried again, as after a crash. Otherwise nothing would follow its request any more.
async fn despite_a_panic(pass: impl Future<Output = Result<Next, Halt>>) -> Result<Next, Halt> {
    AssertUnwindSafe(pass).catch_unwind().await.unwrap_or(Err(Halt::Again("an internal error")))
}

async fn sweep(context: &Context) {
    let mut retention = RetentionSweeper::default();
    loop {
        if let Err(error) = retention.sweep(context).await {
            tracing::warn!(%error, "cannot delete expired Approvals and Transcripts");
        }
        if let Err(error) = leftovers::sweep(context).await {
            tracing::warn!(%error, "cannot look for leftovers");
        }
        tokio::time::sleep(SWEEP_EVERY).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_pass_that_panics_is_tried_again() {
        assert!(matches!(despite_a_panic(async { panic!("a bug") }).await, Err(Halt::Again(_))));
    }
}
