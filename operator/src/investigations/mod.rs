//! The Investigation controller: it answers each generation once, and deletes the answer when it expires or is evicted.

mod answer;
mod expiry;
mod nonces;
mod queue;
pub mod source;

use std::{
    collections::HashMap,
    pin::pin,
    sync::Arc,
    time::{Duration, Instant},
};

use chrono::{DateTime, TimeDelta, Utc};
use countersign_crds::{Investigation, condition};
use futures::StreamExt;
use kube::{ResourceExt, runtime::watcher::Event};
use tokio::{
    task::{Id, JoinSet},
    time::MissedTickBehavior,
};

use self::{expiry::Expiries, nonces::Nonces, queue::FairQueue};
use crate::{context::Context, watch};

/// How many are answered at once, in all and for one requester.
const AT_ONCE: usize = 12;
const AT_ONCE_EACH: usize = 4;
const DELETIONS_AT_ONCE: usize = 2;
const EVICTION_INTERVAL: Duration = Duration::from_millis(500);

struct Controller {
    context: Arc<Context>,
    /// The UIDs of `waiting`, by tenant.
    queue: FairQueue<String>,
    waiting: HashMap<String, Box<Investigation>>,
    /// The generation that was last started, until the watch shows its answer.
    started: HashMap<String, Option<i64>>,
    answering: JoinSet<()>,
    requesters: HashMap<Id, String>,
    nonces: Nonces,
    expiries: Expiries,
    deleting: JoinSet<()>,
    /// Nothing starts during a list: the original of a copy may be yet to come.
    listing: bool,
}

/// Runs until it is dropped, which ends every task with it.
pub async fn run(context: Arc<Context>) {
    let mut events = pin!(watch::events::<Investigation>(context.client.clone()));
    let mut controller = Controller {
        context,
        queue: FairQueue::new(AT_ONCE_EACH),
        waiting: HashMap::new(),
        started: HashMap::new(),
        answering: JoinSet::new(),
        requesters: HashMap::new(),
        nonces: Nonces::default(),
        expiries: Expiries::default(),
        deleting: JoinSet::new(),
        listing: true,
    };
    let mut eviction_timer = tokio::time::interval(EVICTION_INTERVAL);
    eviction_timer.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        controller.start_what_can();
        let may_delete = controller.deleting.len() < DELETIONS_AT_ONCE;
        tokio::select! {
            event = events.next() => match event {
                Some(event) => controller.observe(event),
                None => return,
            },
            Some(ended) = controller.answering.join_next_with_id() => {
                let id = ended.map_or_else(|error| error.id(), |(id, ())| id);
                controller.queue.done(&controller.requesters.remove(&id).unwrap_or_default());
            }
            expired = controller.expiries.next(), if may_delete => {
                controller.deleting.spawn(expired.delete(controller.context.client.clone()));
            }
            _ = eviction_timer.tick() => controller.schedule_evictions(),
            Some(_) = controller.deleting.join_next() => {}
        }
    }
}

/// When its current generation was answered.
fn answered_at(investigation: &Investigation) -> Option<DateTime<Utc>> {
    let status = investigation.status.as_ref()?;
    condition::finished_at(&status.conditions)
        .filter(|_| status.observed_generation == investigation.metadata.generation)
}

fn get_tenant<'a>(context: &Context, investigation: &'a Investigation) -> &'a str {
    investigation.spec.requester.as_ref().map_or("", |stamp| context.config.get_tenant(&stamp.identity.username))
}

impl Controller {
    fn schedule_evictions(&mut self) {
        for uid in self.context.quota.select_evictions() {
            if self.expiries.schedule_eviction(&uid) {
                self.context.metrics.record_eviction();
            }
        }
    }

    fn observe(&mut self, event: Event<Investigation>) {
        match event {
            Event::Init => {
                self.listing = true;
                self.waiting.clear();
                self.expiries = Expiries::default();
            }
            Event::InitDone => {
                self.listing = false;
                if self.answering.is_empty() && self.waiting.is_empty() {
                    self.started.clear();
                }
            }
            Event::InitApply(investigation) | Event::Apply(investigation) => self.saw(investigation),
            Event::Delete(investigation) => self.forget(&investigation.uid().unwrap_or_default()),
        }
    }

    fn saw(&mut self, mut investigation: Investigation) {
        let uid = investigation.uid().unwrap_or_default();
        if let Some(time) = answered_at(&investigation) {
            self.forget(&uid);
            self.nonces.claim(&investigation, Instant::now());
            // The condition's time is in whole seconds, so one more gives the full lifetime.
            let lifetime = TimeDelta::seconds(i64::from(investigation.spec.ttl_seconds_after_finished) + 1);
            return self.expiries.add(&investigation, time + lifetime);
        }
        self.expiries.remove(&uid);
        if self.started.get(&uid) == Some(&investigation.metadata.generation) {
            return;
        }
        let tenant = get_tenant(&self.context, &investigation).to_owned();
        (investigation.metadata.managed_fields, investigation.metadata.annotations) = (None, None);
        if let Some(status) = &mut investigation.status {
            status.findings = Vec::new();
        }
        if self.waiting.insert(uid.clone(), Box::new(investigation)).is_none() {
            self.queue.push(&tenant, uid);
        }
    }

    fn forget(&mut self, uid: &str) {
        self.waiting.remove(uid);
        self.started.remove(uid);
        self.expiries.remove(uid);
    }

    fn start_what_can(&mut self) {
        while !self.listing
            && self.answering.len() < AT_ONCE
            && let Some((requester, uid)) = self.queue.pop()
        {
            let Some(investigation) = self.waiting.remove(&uid) else {
                self.queue.done(&requester);
                continue;
            };
            self.started.insert(uid, investigation.metadata.generation);
            let first_use = self.nonces.claim(&investigation, Instant::now());
            let task = self.answering.spawn(answer::answer(self.context.clone(), investigation, first_use));
            self.requesters.insert(task.id(), requester);
        }
        self.context.metrics.set_queue("investigations", self.waiting.len());
    }
}
