//! The live bytes of each tenant, and which Investigations to evict.
//!
//! A tenant may hold as many bytes as the budget has free. So one tenant gets half of it, two a third each, and
//! tenants at their limit always leave room for another.

use std::{
    collections::{BTreeSet, HashMap},
    hash::{BuildHasher, RandomState},
    sync::Arc,
};

use chrono::{DateTime, TimeDelta, Utc};

/// How long a result is kept at least, so that its requester can read it.
const MIN_RESULT_AGE: TimeDelta = TimeDelta::seconds(30);
/// Enough headroom for the largest Evidence.
const MIN_EVICTION_HEADROOM: usize = 2 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ObjectKind {
    Investigation,
    Evidence,
    Request,
    Approval,
    Transcript,
    PodTranscript,
}

/// When an Investigation finished, and its resource version, which orders those of the same second.
pub type FinishOrder = (DateTime<Utc>, u64);

/// What the ledger needs to know of one stored object.
#[derive(Clone, Debug)]
pub struct Record {
    pub kind: ObjectKind,
    pub uid: String,
    /// The UID of the Investigation or request that it is or belongs to.
    pub root_uid: String,
    /// `None` for Evidence, which belongs to the tenant of its root.
    pub tenant: Option<String>,
    pub bytes: usize,
    /// `spec.run` of an Investigation, otherwise zero.
    pub run: u32,
    pub finished: Option<FinishOrder>,
}

#[derive(Clone, Copy, Default)]
struct Usage {
    bytes: usize,
    evidence_bytes: usize,
}

impl Usage {
    fn of_object(kind: ObjectKind, bytes: usize) -> Self {
        Self { bytes, evidence_bytes: if kind == ObjectKind::Evidence { bytes } else { 0 } }
    }

    fn add(&mut self, other: Self) {
        self.bytes += other.bytes;
        self.evidence_bytes += other.evidence_bytes;
    }

    fn subtract(&mut self, other: Self) {
        self.bytes = self.bytes.saturating_sub(other.bytes);
        self.evidence_bytes = self.evidence_bytes.saturating_sub(other.evidence_bytes);
    }
}

struct Object {
    root_uid: Arc<str>,
    bytes: usize,
    run: u32,
    kind: ObjectKind,
    /// Set from the start of a list until the list reports the object.
    is_unconfirmed: bool,
}

/// An Investigation or a request, with the objects that belong to it.
#[derive(Default)]
struct Group {
    /// Empty until an object names it.
    tenant: Arc<str>,
    usage: Usage,
    /// Stays set while a deleted Investigation's Evidence remains, so that nothing else is evicted in its stead.
    finished: Option<FinishOrder>,
}

#[derive(Default)]
struct Tenant {
    usage: Usage,
    finished_groups: BTreeSet<(FinishOrder, Arc<str>)>,
}

#[derive(Default)]
pub struct Ledger {
    limit_bytes: usize,
    evidence_limit_bytes: usize,
    total_bytes: usize,
    hasher: RandomState,
    /// By the hash of the UID.
    objects: HashMap<u64, Object>,
    groups: HashMap<Arc<str>, Group>,
    tenants: HashMap<Arc<str>, Tenant>,
}

impl Ledger {
    /// `limit_bytes` is for all objects, and `evidence_limit_bytes` for the Evidence of each tenant.
    pub fn new(limit_bytes: usize, evidence_limit_bytes: usize) -> Self {
        Self { limit_bytes, evidence_limit_bytes, ..Self::default() }
    }

    pub fn limit_bytes(&self) -> usize {
        self.limit_bytes
    }

    pub fn total_bytes(&self) -> usize {
        self.total_bytes
    }

    pub fn get_tenant_bytes(&self, tenant: &str) -> usize {
        self.get_usage(tenant).bytes
    }

    /// How many more bytes `tenant` may store.
    pub fn get_headroom(&self, tenant: &str) -> usize {
        self.limit_bytes.saturating_sub(self.total_bytes + self.get_tenant_bytes(tenant))
    }

    pub fn get_evidence_headroom(&self, tenant: &str) -> usize {
        self.evidence_limit_bytes.saturating_sub(self.get_usage(tenant).evidence_bytes)
    }

    /// The headroom that eviction maintains for each tenant.
    pub fn get_eviction_headroom(&self) -> usize {
        compute_eviction_headroom(self.limit_bytes)
    }

    fn get_usage(&self, tenant: &str) -> Usage {
        self.tenants.get(tenant).map(|tenant| tenant.usage).unwrap_or_default()
    }

    pub fn get_group_tenant(&self, root_uid: &str) -> Arc<str> {
        self.groups.get(root_uid).map(|group| group.tenant.clone()).unwrap_or_default()
    }

    /// Adds or replaces an object. Returns its previous `run`, if it was known.
    pub fn insert_object(&mut self, record: &Record) -> Option<u32> {
        let key = self.hasher.hash_one(&record.uid);
        let root_uid = get_shared_key(&self.groups, &record.root_uid);
        let tenant = record.tenant.as_ref().map(|tenant| get_shared_key(&self.tenants, tenant));
        self.update_group(&root_uid, |group| {
            group.usage.add(Usage::of_object(record.kind, record.bytes));
            if let Some(tenant) = tenant {
                group.tenant = tenant;
            }
            if record.kind == ObjectKind::Investigation {
                group.finished = record.finished;
            }
        });
        let object =
            Object { root_uid, bytes: record.bytes, run: record.run, kind: record.kind, is_unconfirmed: false };
        let previous = self.objects.insert(key, object)?;
        self.release_object(&previous);
        Some(previous.run)
    }

    pub fn remove_object(&mut self, uid: &str) {
        if let Some(object) = self.objects.remove(&self.hasher.hash_one(uid)) {
            self.release_object(&object);
        }
    }

    /// Objects of `kind` keep counting during the list.
    pub fn start_list(&mut self, kind: ObjectKind) {
        for object in self.objects.values_mut().filter(|object| object.kind == kind) {
            object.is_unconfirmed = true;
        }
    }

    /// Removes the objects of `kind` that the list did not report.
    pub fn finish_list(&mut self, kind: ObjectKind) {
        let deleted: Vec<_> =
            self.objects.extract_if(|_, object| object.kind == kind && object.is_unconfirmed).collect();
        for (_, object) in deleted {
            self.release_object(&object);
        }
    }

    fn release_object(&mut self, object: &Object) {
        self.update_group(&object.root_uid, |group| group.usage.subtract(Usage::of_object(object.kind, object.bytes)));
    }

    /// Takes the group out of the totals, applies `update`, and adds it again unless it is empty.
    fn update_group(&mut self, root_uid: &Arc<str>, update: impl FnOnce(&mut Group)) {
        let mut group = self.groups.remove(root_uid).unwrap_or_default();
        self.total_bytes = self.total_bytes.saturating_sub(group.usage.bytes);
        if let Some(tenant) = self.tenants.get_mut(&group.tenant) {
            tenant.usage.subtract(group.usage);
            if let Some(finished) = group.finished {
                tenant.finished_groups.remove(&(finished, root_uid.clone()));
            }
            if tenant.usage.bytes == 0 {
                self.tenants.remove(&group.tenant);
            }
        }
        update(&mut group);
        if group.usage.bytes == 0 {
            return;
        }
        self.total_bytes += group.usage.bytes;
        let tenant = self.tenants.entry(group.tenant.clone()).or_default();
        tenant.usage.add(group.usage);
        if let Some(finished) = group.finished {
            tenant.finished_groups.insert((finished, root_uid.clone()));
        }
        self.groups.insert(root_uid.clone(), group);
    }

    /// The UIDs of the Investigations whose deletion restores every tenant's headroom, as far as that is possible.
    /// Each is the oldest of the tenant that then holds the most.
    pub fn select_evictions(&self, now: DateTime<Utc>) -> Vec<Arc<str>> {
        let max_bytes = self.limit_bytes - compute_eviction_headroom(self.limit_bytes);
        let max_evidence_bytes = self.evidence_limit_bytes - compute_eviction_headroom(self.evidence_limit_bytes);
        let is_evictable = |((finished_at, _), _): &&(FinishOrder, Arc<str>)| now - *finished_at > MIN_RESULT_AGE;
        let mut candidates: Vec<_> = self
            .tenants
            .values()
            .map(|tenant| (tenant.usage, tenant.finished_groups.iter().take_while(is_evictable)))
            .collect();
        let mut total_bytes = self.total_bytes;
        let mut evictions = Vec::new();
        loop {
            candidates.retain(|(usage, _)| {
                total_bytes + usage.bytes > max_bytes || usage.evidence_bytes > max_evidence_bytes
            });
            let largest = candidates.iter_mut().enumerate().max_by_key(|(_, (usage, _))| usage.bytes);
            let Some((index, (usage, oldest_first))) = largest else { return evictions };
            let Some((_, root_uid)) = oldest_first.next() else {
                drop(candidates.swap_remove(index));
                continue;
            };
            let freed = self.groups.get(root_uid).map(|group| group.usage).unwrap_or_default();
            usage.subtract(freed);
            total_bytes = total_bytes.saturating_sub(freed.bytes);
            evictions.push(root_uid.clone());
        }
    }
}

/// An eighth of `limit_bytes`, or up to a quarter of a small limit.
fn compute_eviction_headroom(limit_bytes: usize) -> usize {
    MIN_EVICTION_HEADROOM.clamp(limit_bytes / 8, limit_bytes / 4)
}

/// Reuses the allocation of `key` if `map` has one.
fn get_shared_key<V>(map: &HashMap<Arc<str>, V>, key: &str) -> Arc<str> {
    map.get_key_value(key).map_or_else(|| key.into(), |(shared, _)| shared.clone())
}

#[cfg(test)]
pub mod tests {
    use super::{ObjectKind::*, *};

    pub fn to_time(seconds: i64) -> DateTime<Utc> {
        DateTime::from_timestamp_secs(seconds).unwrap()
    }

    pub fn build_record(kind: ObjectKind, uid: &str, tenant: &str, bytes: usize) -> Record {
        Record {
            kind,
            uid: uid.into(),
            root_uid: uid.into(),
            tenant: Some(tenant.into()),
            bytes,
            run: 0,
            finished: None,
        }
    }

    fn build_finished(uid: &str, tenant: &str, bytes: usize, seconds: i64) -> Record {
        Record { finished: Some((to_time(seconds), 0)), ..build_record(Investigation, uid, tenant, bytes) }
    }

    fn build_evidence(root_uid: &str, bytes: usize) -> Record {
        let uid = format!("{root_uid}-evidence");
        Record { root_uid: root_uid.into(), tenant: None, ..build_record(Evidence, &uid, "", bytes) }
    }

    fn build_ledger(evidence_limit_bytes: usize, records: &[Record]) -> Ledger {
        let mut ledger = Ledger::new(1000, evidence_limit_bytes);
        for record in records {
            ledger.insert_object(record);
        }
        ledger
    }

    fn list_evictions(ledger: &Ledger, seconds: i64) -> String {
        ledger.select_evictions(to_time(seconds)).join(" ")
    }

    #[test]
    fn counts_updates_and_dependents_in_any_order_and_frees_everything() {
        let mut ledger = build_ledger(1000, &[build_evidence("i", 50), build_finished("i", "a", 10, 0)]);
        ledger.insert_object(&build_finished("i", "a", 30, 0));
        ledger.insert_object(&build_record(Approval, "approval", "b", 7));
        assert_eq!([ledger.get_tenant_bytes("a"), ledger.get_tenant_bytes(""), ledger.total_bytes()], [80, 0, 87]);

        ledger.remove_object("i");
        ledger.start_list(Evidence);
        assert_eq!(ledger.get_tenant_bytes("a"), 50);
        ledger.finish_list(Evidence);
        assert_eq!(ledger.total_bytes(), 7);
        ledger.remove_object("approval");
        assert!(ledger.objects.is_empty() && ledger.groups.is_empty() && ledger.tenants.is_empty());
    }

    #[test]
    fn tenants_at_their_limit_leave_headroom_for_another() {
        let ledger = build_ledger(1000, &[build_record(Request, "1", "a", 500), build_record(Request, "2", "b", 250)]);
        assert_eq!(["a", "b", "c"].map(|tenant| ledger.get_headroom(tenant)), [0, 0, 250]);
        assert_eq!(list_evictions(&ledger, 1000), "");
    }

    #[test]
    fn evicts_the_oldest_of_the_largest_tenant_once_they_are_old_enough() {
        let mut ledger = build_ledger(
            1000,
            &[
                build_finished("bystander", "b", 20, 0),
                build_finished("second", "a", 60, 20),
                build_finished("first", "a", 20, 10),
                build_evidence("first", 40),
                build_finished("third", "a", 60, 30),
                build_record(Investigation, "pending", "a", 100),
                build_record(Transcript, "transcript", "a", 200),
            ],
        );
        assert_eq!([35, 45, 1000].map(|seconds| list_evictions(&ledger, seconds)), ["", "first", "first second"]);

        // Evidence that waits for its deletion causes no further eviction.
        ledger.remove_object("first");
        assert_eq!(list_evictions(&ledger, 1000), "first second");
        // A rerun is pending again.
        ledger.insert_object(&build_record(Investigation, "second", "a", 60));
        assert_eq!(list_evictions(&ledger, 1000), "first third");
    }

    #[test]
    fn evicts_for_the_evidence_limit_too() {
        let records = [("old", 0), ("new", 1)]
            .map(|(uid, seconds)| [build_finished(uid, "a", 1, seconds), build_evidence(uid, 45)])
            .concat();
        let ledger = build_ledger(100, &records);
        assert_eq!(ledger.get_evidence_headroom("a"), 10);
        assert_eq!(list_evictions(&ledger, 1000), "old");
    }
}
