//! Decides whether a write fits the storage budget and the rate limits, and counts what the watches report.

use std::{collections::HashMap, sync::Arc};

use chrono::{DateTime, TimeDelta, Utc};

use super::{
    ledger::{Ledger, ObjectKind, Record},
    rate::{RateExceeded, RateLimiter},
};
use crate::config::Limits;

/// What an unanswered Investigation counts for its status.
pub const STATUS_RESERVATION_BYTES: usize = 24 << 10;
/// What an unplanned request counts for its Approval.
pub const APPROVAL_RESERVATION_BYTES: usize = 160 << 10;
/// One tenant's burst of written bytes, in minutes of its rate.
const WRITE_BURST_MINUTES: usize = 4;
/// The write rate and burst of all tenants together, as multiples of one tenant's.
const TOTAL_WRITE_RATE_FACTOR: usize = 4;
const TOTAL_WRITE_BURST_FACTOR: usize = 2;
/// The daily requests of all tenants together, as a multiple of one tenant's. Two days of them are never evicted from the audit.
const TOTAL_REQUEST_FACTOR: usize = 3;
const ALL_TENANTS: &str = "";

#[derive(Clone, Copy)]
pub enum WriteKind<'a> {
    /// A new Investigation or a rerun.
    InvestigationRun,
    Request,
    Evidence,
    /// A change of labels or annotations, by the tenant `caller`.
    Metadata {
        caller: &'a str,
        previous_bytes: usize,
    },
}

/// A write of one object.
#[derive(Clone, Copy)]
pub struct Write<'a> {
    pub kind: WriteKind<'a>,
    /// The tenant that the object belongs to.
    pub tenant: &'a str,
    /// The object's size after the write.
    pub bytes: usize,
}

#[derive(Debug, thiserror::Error)]
pub enum QuotaExceeded {
    #[error(transparent)]
    Rate(#[from] RateExceeded),
    #[error(
        "the storage budget has no room for {needed_kibibytes} KiB more: the requester holds {tenant_kibibytes} KiB, \
         may hold as much as is free, and {free_kibibytes} KiB are free; try again when its objects have been evicted \
         or have expired, or ask an administrator to delete them or raise limits.storageMebibytes"
    )]
    Storage { needed_kibibytes: usize, tenant_kibibytes: usize, free_kibibytes: usize },
    #[error("the requester's Evidence would exceed limits.evidenceMebibytes")]
    Evidence,
}

pub struct Accounts {
    pub ledger: Ledger,
    pub daily_requests: RateLimiter,
    total_daily_requests: RateLimiter,
    requests: RateLimiter,
    investigations: RateLimiter,
    written_bytes: RateLimiter,
    total_written_bytes: RateLimiter,
    /// The creation times and tenants that a list in progress has reported. A list is not in order of time.
    listed_creations: HashMap<ObjectKind, Vec<Creation>>,
}

/// When an object was created, and for which tenant.
type Creation = (DateTime<Utc>, Arc<str>);

impl Accounts {
    pub fn new(limits: &Limits) -> Self {
        let minute = TimeDelta::minutes(1);
        let investigation_count = limits.investigations_per_minute as usize;
        let investigation_burst = limits.investigation_burst as usize;
        let request_count = limits.requests_per_minute as usize;
        let daily_count = limits.requests_per_day as usize;
        let total_daily_count = daily_count * TOTAL_REQUEST_FACTOR;
        let write_mebibytes = limits.write_mebibytes_per_minute as usize;
        let total_write_mebibytes = write_mebibytes * TOTAL_WRITE_RATE_FACTOR;
        let write_burst = (write_mebibytes << 20) * WRITE_BURST_MINUTES;
        Self {
            ledger: Ledger::new((limits.storage_mebibytes as usize) << 20, (limits.evidence_mebibytes as usize) << 20),
            daily_requests: RateLimiter::new(
                daily_count,
                TimeDelta::days(1),
                daily_count,
                format!("for one requester is {daily_count} requests a day (limits.requestsPerDay)"),
            ),
            total_daily_requests: RateLimiter::new(
                total_daily_count,
                TimeDelta::days(1),
                total_daily_count,
                format!(
                    "for all requesters together is {total_daily_count} requests a day ({TOTAL_REQUEST_FACTOR} times limits.requestsPerDay)"
                ),
            ),
            requests: RateLimiter::new(
                request_count,
                minute,
                request_count,
                format!("for one requester is {request_count} requests a minute (limits.requestsPerMinute)"),
            ),
            investigations: RateLimiter::new(
                investigation_count,
                minute,
                investigation_burst,
                format!(
                    "for one requester is {investigation_count} investigations a minute, in bursts of \
                     {investigation_burst} (limits.investigationsPerMinute)"
                ),
            ),
            written_bytes: RateLimiter::new(
                write_mebibytes << 20,
                minute,
                write_burst,
                format!("for one requester is {write_mebibytes} MiB written a minute (limits.writeMebibytesPerMinute)"),
            ),
            total_written_bytes: RateLimiter::new(
                total_write_mebibytes << 20,
                minute,
                write_burst * TOTAL_WRITE_BURST_FACTOR,
                format!(
                    "for all requesters together is {total_write_mebibytes} MiB written a minute \
                     ({TOTAL_WRITE_RATE_FACTOR} times limits.writeMebibytesPerMinute)"
                ),
            ),
            listed_creations: HashMap::new(),
        }
    }

    /// Counts `write` against the rates if it fits every limit. A refused write counts against none.
    pub fn admit_write(&mut self, write: Write<'_>, now: DateTime<Utc>) -> Result<(), QuotaExceeded> {
        let Write { kind, tenant, bytes } = write;
        let mut payer = tenant;
        let mut creation_kind = None;
        match kind {
            WriteKind::InvestigationRun => {
                self.check_storage(tenant, bytes + STATUS_RESERVATION_BYTES, 0)?;
                creation_kind = Some(ObjectKind::Investigation);
            }
            WriteKind::Request => {
                self.check_storage(tenant, bytes + APPROVAL_RESERVATION_BYTES, 0)?;
                self.total_daily_requests.check_cost(ALL_TENANTS, 1, now)?;
                creation_kind = Some(ObjectKind::Request);
            }
            WriteKind::Evidence if bytes > self.ledger.get_evidence_headroom(tenant) => {
                return Err(QuotaExceeded::Evidence);
            }
            WriteKind::Evidence => self.check_storage(tenant, bytes, 0)?,
            WriteKind::Metadata { caller, previous_bytes } if caller == tenant => {
                self.check_storage(tenant, bytes.saturating_sub(previous_bytes), 0)?;
            }
            WriteKind::Metadata { caller, previous_bytes } => {
                // The watch charges the object's tenant, so another caller must leave that tenant a margin.
                self.check_storage(tenant, bytes.saturating_sub(previous_bytes), self.ledger.get_eviction_headroom())?;
                self.written_bytes.check_cost(tenant, bytes + self.written_bytes.burst() / 2, now)?;
                payer = caller;
            }
        }
        self.written_bytes.check_cost(payer, bytes, now)?;
        self.total_written_bytes.check_cost(ALL_TENANTS, bytes, now)?;
        if let Some(kind) = creation_kind {
            let mut limiters = self.get_creation_limiters(kind);
            limiters.iter().try_for_each(|limiter| limiter.check_cost(tenant, 1, now))?;
            limiters.iter_mut().for_each(|limiter| limiter.record_admitted(tenant, 1, now));
        }
        if matches!(kind, WriteKind::Request) {
            self.total_daily_requests.record_admitted(ALL_TENANTS, 1, now);
        }
        self.written_bytes.record_admitted(payer, bytes, now);
        self.total_written_bytes.record_admitted(ALL_TENANTS, bytes, now);
        Ok(())
    }

    fn check_storage(&self, tenant: &str, growth_bytes: usize, margin_bytes: usize) -> Result<(), QuotaExceeded> {
        if growth_bytes == 0 || growth_bytes + margin_bytes <= self.ledger.get_headroom(tenant) {
            return Ok(());
        }
        Err(QuotaExceeded::Storage {
            needed_kibibytes: (growth_bytes + margin_bytes).div_ceil(1024),
            tenant_kibibytes: self.ledger.get_tenant_bytes(tenant) / 1024,
            free_kibibytes: self.ledger.limit_bytes().saturating_sub(self.ledger.total_bytes()) / 1024,
        })
    }

    fn get_creation_limiters(&mut self, kind: ObjectKind) -> Vec<&mut RateLimiter> {
        match kind {
            ObjectKind::Investigation => vec![&mut self.investigations],
            ObjectKind::Request => vec![&mut self.daily_requests, &mut self.requests],
            ObjectKind::Evidence | ObjectKind::Approval | ObjectKind::Transcript | ObjectKind::PodTranscript => vec![],
        }
    }

    /// Returns whether the object is new or was rerun.
    fn insert_object(&mut self, record: &Record) -> bool {
        self.ledger.insert_object(record).is_none_or(|previous_run| record.run > previous_run)
    }

    /// Counts a watch event, which is one etcd revision of `written_bytes`. Returns whether it is a creation or a rerun.
    pub fn observe_write(&mut self, record: &Record, written_bytes: usize, now: DateTime<Utc>) -> bool {
        let is_creation = self.insert_object(record);
        let tenant = self.ledger.get_group_tenant(&record.root_uid);
        if is_creation {
            for limiter in self.get_creation_limiters(record.kind) {
                limiter.record_observed(&tenant, 1, now);
            }
        }
        if is_creation && record.kind == ObjectKind::Request {
            self.total_daily_requests.record_observed(ALL_TENANTS, 1, now);
        }
        self.written_bytes.record_observed(&tenant, written_bytes, now);
        self.total_written_bytes.record_observed(ALL_TENANTS, written_bytes, now);
        is_creation
    }

    /// Counts a listed object. `admitted_at` is the time in its stamp, if it has one.
    pub fn observe_listed(&mut self, record: &Record, admitted_at: Option<DateTime<Utc>>) {
        if self.insert_object(record)
            && let Some(time) = admitted_at
        {
            let tenant = self.ledger.get_group_tenant(&record.root_uid);
            self.listed_creations.entry(record.kind).or_default().push((time, tenant));
        }
    }

    pub fn finish_list(&mut self, kind: ObjectKind, now: DateTime<Utc>) {
        self.ledger.finish_list(kind);
        let mut creations = self.listed_creations.remove(&kind).unwrap_or_default();
        creations.sort_unstable();
        for (time, tenant) in creations {
            for limiter in self.get_creation_limiters(kind) {
                limiter.record_listed(&tenant, time.min(now));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::quota::ledger::tests::{build_record, to_time};

    const MEBIBYTE: usize = 1 << 20;

    fn create_accounts() -> Accounts {
        Accounts::new(&Limits {
            requests_per_minute: 100,
            requests_per_day: 100,
            investigations_per_minute: 1,
            investigation_burst: 3,
            evidence_mebibytes: 1,
            storage_mebibytes: 16,
            write_mebibytes_per_minute: 1,
            ..Limits::default()
        })
    }

    fn admit_write(accounts: &mut Accounts, kind: WriteKind<'_>, tenant: &str, bytes: usize) -> Result<(), String> {
        accounts.admit_write(Write { kind, tenant, bytes }, to_time(1000)).map_err(|error| error.to_string())
    }

    #[test]
    fn counts_creations_and_reruns_once_from_lists_and_events() {
        let mut accounts = create_accounts();
        let record = build_record(ObjectKind::Investigation, "recent", "a", 1);
        for _relist in 0..2 {
            accounts.observe_listed(&record, Some(to_time(999)));
            accounts.observe_listed(&build_record(ObjectKind::Investigation, "old", "a", 1), Some(to_time(0)));
            accounts.finish_list(ObjectKind::Investigation, to_time(1000));
        }
        assert!(!accounts.observe_write(&record, 1, to_time(1000)));
        assert!(accounts.observe_write(&Record { run: 2, ..record.clone() }, 1, to_time(1000)));
        assert!(admit_write(&mut accounts, WriteKind::InvestigationRun, "a", 1).is_ok());
        accounts.observe_write(&Record { run: 3, ..record }, 1, to_time(1000));
        assert!(admit_write(&mut accounts, WriteKind::InvestigationRun, "a", 1).unwrap_err().contains("a minute"));
    }

    #[test]
    fn daily_requests_are_bounded_over_all_tenants() {
        let mut accounts = create_accounts();
        let admitted =
            (0..400).filter(|index| admit_write(&mut accounts, WriteKind::Request, &index.to_string(), 1).is_ok());
        assert_eq!(admitted.count(), 300);
    }

    #[test]
    fn a_full_tenant_can_only_shrink_its_objects() {
        let mut accounts = create_accounts();
        accounts.observe_listed(&build_record(ObjectKind::Transcript, "t", "a", 8 * MEBIBYTE), None);
        let update = WriteKind::Metadata { caller: "a", previous_bytes: 100 };
        for kind in [WriteKind::InvestigationRun, WriteKind::Request, WriteKind::Evidence, update] {
            assert!(admit_write(&mut accounts, kind, "a", 101).unwrap_err().contains("limits.storageMebibytes"));
            assert!(admit_write(&mut accounts, kind, "b", 101).is_ok());
        }
        assert!(admit_write(&mut accounts, update, "a", 99).is_ok());
        let refusal = admit_write(&mut accounts, WriteKind::Evidence, "b", MEBIBYTE + 1).unwrap_err();
        assert!(refusal.contains("limits.evidenceMebibytes"));
    }

    #[test]
    fn updates_by_another_tenant_cannot_exhaust_the_owners_write_rate() {
        let mut accounts = create_accounts();
        let record = build_record(ObjectKind::Request, "r", "owner", MEBIBYTE);
        let update = WriteKind::Metadata { caller: "other", previous_bytes: MEBIBYTE };
        while admit_write(&mut accounts, update, "owner", MEBIBYTE).is_ok() {
            accounts.observe_write(&record, MEBIBYTE, to_time(1000));
        }
        assert!(admit_write(&mut accounts, WriteKind::Request, "owner", 2 * MEBIBYTE).is_ok());
    }

    #[test]
    fn written_bytes_are_limited_per_tenant_and_in_total() {
        let mut accounts = create_accounts();
        let mut write_burst = |tenant| admit_write(&mut accounts, WriteKind::Request, tenant, 4 * MEBIBYTE);
        assert!(write_burst("a").is_ok());
        assert!(write_burst("a").unwrap_err().contains("for one requester"));
        assert!(write_burst("b").is_ok());
        assert!(write_burst("c").unwrap_err().contains("for all requesters"));
    }
}
