//! The one task in a replica that writes a chain. Whatever queues up during a write goes into the next.

use std::{
    collections::{BTreeSet, VecDeque},
    sync::Arc,
    time::{Duration, Instant},
};

use chrono::SubsecRound;
use countersign_crds::audit::{ChainId, Closure, Entry, Head, Line, Mark, PublicKey, Record};
use parking_lot::RwLock;
use tokio::sync::{mpsc, oneshot, watch};

use super::{
    Appended, AuditError,
    draft::Draft,
    index::{Index, WINDOW},
    recover::{Recovered, Tip, has_lost_rotation, recover},
    store::{Extent, Segment, Store, Written},
};
use crate::{clock, keys::Keys, metrics::Metrics};

const MAX_GROUP: usize = 64;
const MAX_CONFLICTS: u32 = 16;
/// Pauses grow from this to about 25 s in all, to outlast a burst from another replica.
const CONFLICT_PAUSE: Duration = Duration::from_millis(20);
/// The shortest time in which others may write a segment and the leader may compact it, with and without an index.
const INDEXED_TIP_TTL: Duration = Duration::from_secs(24 * 3600);
const TIP_TTL: Duration = Duration::from_secs(5);

pub type Reply<T> = oneshot::Sender<Result<T, AuditError>>;

pub enum Job {
    Append(Box<Record>, Reply<Appended>),
    /// Catch up with what other replicas wrote.
    Reload(Reply<()>),
    /// Write what the chain owes: a new key, or damage.
    Settle(Reply<()>),
    Flush(Reply<()>),
}

/// What a writer last knew of its chain.
#[derive(Default)]
pub struct ChainStatus {
    pub chain_id: Option<ChainId>,
    /// The key that signed the last entry.
    pub key: Option<PublicKey>,
    pub segment_count: usize,
}

pub struct Writer {
    store: Arc<Store>,
    keys: Keys,
    metrics: Metrics,
    index: Option<Arc<RwLock<Index>>>,
    tip: Tip,
    /// Whether `tip` is worth trying. If it is wrong all the same, the compare-and-swap fails.
    current: bool,
    last_write: Instant,
    /// The first damaged place that is not in the chain yet, and all that were ever found.
    unreported: Option<u64>,
    damaged: BTreeSet<u64>,
    /// Where this replica last saw its previous chain end, until the current one says so. A cut tail stays visible.
    previous_head: Option<Closure>,
    /// Another replica's write ends in a reload, so no list is needed between.
    segment_count: usize,
    /// The ConfigMap that reserves the chain's identity until its first segment is stored.
    reservation: Option<String>,
    status: watch::Sender<ChainStatus>,
    echo: mpsc::Sender<String>,
}

impl Writer {
    pub fn new(store: Arc<Store>, cluster: &str, keys: &Keys, metrics: &Metrics, echo: mpsc::Sender<String>) -> Self {
        Self {
            tip: Tip::after(Head::empty(store.chain, cluster), None),
            store,
            keys: keys.clone(),
            metrics: metrics.clone(),
            index: None,
            current: false,
            last_write: Instant::now(),
            unreported: None,
            damaged: BTreeSet::new(),
            previous_head: None,
            segment_count: 0,
            reservation: None,
            status: watch::Sender::default(),
            echo,
        }
    }

    pub fn indexed(self, index: Arc<RwLock<Index>>) -> Self {
        Self { index: Some(index), ..self }
    }

    pub fn subscribe(&self) -> watch::Receiver<ChainStatus> {
        self.status.subscribe()
    }

    pub async fn run(mut self, mut jobs: mpsc::Receiver<Job>) {
        let mut taken = Vec::new();
        while jobs.recv_many(&mut taken, MAX_GROUP).await > 0 {
            self.work(std::mem::take(&mut taken)).await;
            if self.tip.head.seq > 0 {
                self.release_reservation().await;
            }
        }
    }

    async fn work(&mut self, jobs: Vec<Job>) {
        let (mut records, mut replies, mut flushes) = (Vec::new(), VecDeque::new(), Vec::new());
        for job in jobs {
            match job {
                Job::Append(record, reply) => {
                    records.push(*record);
                    replies.push_back(reply);
                }
                Job::Reload(reply) => drop(reply.send(self.reload().await)),
                Job::Settle(reply) => drop(reply.send(self.commit(&[]).await.map(drop))),
                Job::Flush(reply) => flushes.push(reply),
            }
        }
        while !replies.is_empty() {
            let waiting = &records[records.len() - replies.len()..];
            let answers = self.commit(waiting).await.unwrap_or_else(|error| vec![Err(error); waiting.len()]);
            for (reply, answer) in replies.drain(..answers.len()).zip(answers) {
                let _ = reply.send(answer);
            }
        }
        flushes.into_iter().for_each(|reply| drop(reply.send(Ok(()))));
    }

    /// Commits as many of `records` as fit one write, and answers for those.
    async fn commit(&mut self, records: &[Record]) -> Result<Vec<Result<Appended, AuditError>>, AuditError> {
        self.try_commit(records).await.inspect_err(|error| {
            tracing::error!(chain = self.store.chain.name(), %error, "cannot write the audit");
            self.metrics.audit_failed(self.store.chain);
        })
    }

    async fn try_commit(&mut self, records: &[Record]) -> Result<Vec<Result<Appended, AuditError>>, AuditError> {
        let started = Instant::now();
        for conflicts in 0..MAX_CONFLICTS {
            if !self.current || self.is_tip_expired() {
                self.reload().await?;
            }
            // An idle chain must forget too, or a key that is due again would count as taken for ever.
            self.remember([]);
            let ring = self.keys.ring();
            if self.tip.head.key.is_some_and(|key| ring.audit_key(key).is_none()) {
                // The Secret was replaced. The reload starts a new chain.
                self.current = false;
                continue;
            }
            let mut draft = Draft::new(self.tip.clone(), &ring, clock::now().trunc_subsecs(6), self.unreported)?;
            if let Some(closure) = &self.previous_head {
                draft.push(closure.to_record(), None)?;
            }
            let answers =
                draft.take(records, |once| self.index.as_ref().is_some_and(|index| index.read().find(once).is_some()));
            if draft.entries.is_empty() {
                return Ok(answers);
            }
            let Draft { tip: Tip { head, open }, entries, .. } = draft;
            let new_lines = open.lines[self.tip.open.lines.len()..].to_owned();
            match self.store.write(&open, &head).await? {
                Written::As(stored) => self.tip = Tip::after(head, Some(stored)),
                Written::Overtaken => (self.tip.head, self.current) = (head, false),
                Written::Conflict => {
                    self.current = false;
                    tokio::time::sleep(CONFLICT_PAUSE * conflicts.pow(2)).await;
                    continue;
                }
            }
            (self.unreported, self.last_write) = (None, Instant::now());
            self.previous_head = None;
            self.metrics.audit_written(self.store.chain, entries.len(), started.elapsed());
            self.remember(entries);
            let _ = self.echo.send(new_lines).await;
            self.segment_count += usize::from(open.version.is_none());
            self.publish_status();
            return Ok(answers);
        }
        Err(AuditError::Unavailable("other writers keep changing it".into()))
    }

    /// A free name does not prove that the tip is current: others may have written and compacted that segment since.
    fn is_tip_expired(&self) -> bool {
        let ttl = if self.index.is_some() { INDEXED_TIP_TTL } else { TIP_TTL };
        self.tip.open.version.is_none() && self.last_write.elapsed() >= ttl
    }

    fn publish_status(&self) {
        let Head { chain_id, key, .. } = &self.tip.head;
        self.metrics.set_audit_segments(self.store.chain, self.segment_count);
        self.status.send_replace(ChainStatus {
            chain_id: Some(chain_id.clone()),
            key: *key,
            segment_count: self.segment_count,
        });
    }

    fn remember(&self, entries: impl IntoIterator<Item = Arc<Entry>>) {
        if let Some(index) = &self.index {
            let mut index = index.write();
            entries.into_iter().for_each(|entry| index.insert(entry));
            index.forget_old(clock::now());
        }
    }

    /// Continues the newest chain, or starts another if that one is closed, from another cluster or under a lost key.
    async fn reload(&mut self) -> Result<(), AuditError> {
        let mut extents = self.store.list().await?;
        let newest_id = extents.last().map(|extent| extent.id.chain_id.clone());
        // A chain whose segments were all deleted under this replica is continued, so that the loss is recorded.
        let known_id = (self.tip.head.seq > 0).then(|| self.tip.head.chain_id.clone());
        if let Some(chain_id) = newest_id.clone().max(known_id) {
            extents.retain(|extent| extent.id.chain_id == chain_id);
            let known = if chain_id == self.tip.head.chain_id {
                self.tip.head.clone()
            } else {
                self.create_empty_head(chain_id)
            };
            let Some(segments) = self.read_newest_segments(&extents, known.seq).await? else {
                return Box::pin(self.reload()).await;
            };
            if let Some(recovered) = self.recover_own_chain(&extents, segments, &known).await? {
                self.adopt_chain(recovered, extents.len());
                return Ok(());
            }
        }

        let (chain_id, reservation) = self.store.reserve_chain_id(newest_id.as_ref()).await?;
        self.reservation = Some(reservation);
        // A reservation is released only after its chain is stored, so this list shows a chain under an earlier one.
        if self.store.list().await?.pop().map(|extent| extent.id.chain_id) != newest_id {
            self.release_reservation().await;
            return Box::pin(self.reload()).await;
        }
        let tip = Tip::after(self.create_empty_head(chain_id), None);
        self.adopt_chain(Recovered { tip, entries: Vec::new(), damaged: BTreeSet::new() }, 0);
        Ok(())
    }

    fn create_empty_head(&self, chain_id: ChainId) -> Head {
        Head { chain_id, ..Head::empty(self.store.chain, &self.tip.head.cluster) }
    }

    async fn release_reservation(&mut self) {
        let Some(name) = &self.reservation else { return };
        match self.store.delete_config_map(name).await {
            Ok(()) => self.reservation = None,
            Err(error) => tracing::warn!(%error, name, "cannot delete the reservation of the audit's identity"),
        }
    }

    /// Reads back from the newest segment, as far as the index needs. `None` if a segment was deleted since the list.
    async fn read_newest_segments(
        &self,
        extents: &[Extent],
        known_seq: u64,
    ) -> Result<Option<Vec<Segment>>, AuditError> {
        let compacted = extents.iter().filter(|extent| extent.id.revision > 0);
        let last_compacted_seq = compacted.map(|extent| extent.last).max().unwrap_or(0);
        let mut segments = Vec::new();
        for extent in extents.iter().rev().take_while(|extent| extent.id.first > last_compacted_seq) {
            let Some(segment) = self.store.get(&extent.id).await? else { return Ok(None) };
            let first: Option<Entry> = segment.lines.lines().next().and_then(|line| Line(line).parse().ok());
            let is_before_window = first.is_some_and(|entry| entry.time < clock::now() - WINDOW);
            // With two segments, one that is damaged is not mistaken for a foreign chain.
            let enough =
                segment.first <= known_seq || !segments.is_empty() && (self.index.is_none() || is_before_window);
            segments.push(segment);
            if enough {
                break;
            }
        }
        segments.reverse();
        Ok(Some(segments))
    }

    /// Returns `None` if this replica cannot append to the chain in a way that verifies.
    async fn recover_own_chain(
        &self,
        extents: &[Extent],
        segments: Vec<Segment>,
        known: &Head,
    ) -> Result<Option<Recovered>, AuditError> {
        // After the segments, so that it holds every key that signed them.
        let ring = self.keys.refresh().await.map_err(|error| AuditError::Unavailable(format!("{error:#}")))?;
        let own_keys = Vec::from_iter(ring.all().iter().map(|generation| generation.audit.public()));
        if extents.iter().any(|extent| extent.closed_by.is_some()) || has_lost_rotation(&segments, &own_keys) {
            return Ok(None);
        }
        let recovered = recover(extents, segments, known, |key| own_keys.contains(&key));
        Ok(recovered.tip.head.key.is_some_and(|key| own_keys.contains(&key)).then_some(recovered))
    }

    fn adopt_chain(&mut self, recovered: Recovered, segment_count: usize) {
        let Recovered { tip, entries, damaged } = recovered;
        let is_other_chain = tip.head.chain_id != self.tip.head.chain_id || tip.head.seq == 0;
        if is_other_chain {
            if let Some(closure) = describe_head(&self.tip.head) {
                self.previous_head = Some(closure);
            }
            self.damaged.clear();
            self.unreported = None;
        }
        if let Some(&place) = damaged.difference(&self.damaged).next() {
            tracing::error!(chain = self.store.chain.name(), entry = place, "the audit is damaged; run audit verify");
            self.metrics.audit_damaged(self.store.chain);
            self.unreported = Some(place);
        }
        self.damaged.extend(damaged);
        self.tip = tip;
        self.segment_count = segment_count;
        self.current = true;
        self.last_write = Instant::now();
        // The identity changes first, so that no reader pairs the old one with an empty index.
        self.publish_status();
        if let Some(index) = self.index.as_ref().filter(|_| is_other_chain) {
            *index.write() = Index::default();
        }
        self.remember(entries.into_iter().map(Arc::new));
    }
}

/// Returns `None` for a chain without entries.
fn describe_head(head: &Head) -> Option<Closure> {
    Some(Closure {
        chain_id: head.chain_id.clone(),
        cluster: head.cluster.clone(),
        head: Mark { place: Some((head.chain, head.seq)), hash: head.hash },
        key: head.key?,
        authenticated: false,
    })
}
