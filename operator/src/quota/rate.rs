//! A leaky-bucket rate limiter that holds across replicas without a call between them.
//!
//! Each key has two buckets, and a write must fit in both. One counts what this replica admitted, at once. The other
//! counts what the watch reports as stored, whichever replica admitted it, plus this replica's writes that it has not
//! reported yet. Replicas can exceed the burst together only by each other's unreported writes, and the excess delays
//! later writes.

use std::collections::HashMap;

use chrono::{DateTime, TimeDelta, Utc};
use countersign_crds::Span;
use serde::{Deserialize, Serialize};

/// Empty buckets are dropped when a map has more keys than this.
const PRUNE_THRESHOLD: usize = 1024;

/// An admitted write that the watch has not reported by then was a dry run or was not stored.
const IN_FLIGHT_TIMEOUT: TimeDelta = TimeDelta::seconds(2);

pub type Buckets = HashMap<String, Bucket>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Bucket {
    level: f64,
    updated_at: DateTime<Utc>,
}

#[derive(Clone, Copy)]
struct Rate {
    per_second: f64,
    burst: f64,
}

impl Rate {
    fn get_level(self, bucket: &Bucket, now: DateTime<Utc>) -> f64 {
        let elapsed_seconds = (now - bucket.updated_at).as_seconds_f64().max(0.0);
        (bucket.level - elapsed_seconds * self.per_second).max(0.0)
    }

    fn add_cost(self, buckets: &mut Buckets, key: &str, cost: usize, now: DateTime<Utc>) {
        if buckets.len() > PRUNE_THRESHOLD && !buckets.contains_key(key) {
            buckets.retain(|_, bucket| self.get_level(bucket, now) > 0.0);
        }
        let bucket = buckets.entry(key.into()).or_default();
        bucket.level = self.get_level(bucket, now) + cost as f64;
        bucket.updated_at = bucket.updated_at.max(now);
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the limit {description}; try again in {retry_after}")]
pub struct RateExceeded {
    description: String,
    retry_after: Span,
}

pub struct RateLimiter {
    rate: Rate,
    /// Completes "the limit ..." in a refusal.
    description: String,
    admitted: Buckets,
    observed: Buckets,
    /// The admitted cost that the watch has not reported, and when the oldest part of it was admitted.
    in_flight: HashMap<String, (usize, DateTime<Utc>)>,
}

impl RateLimiter {
    pub fn new(amount: usize, period: TimeDelta, burst: usize, description: String) -> Self {
        let rate = Rate { per_second: amount.max(1) as f64 / period.as_seconds_f64(), burst: burst as f64 };
        Self { rate, description, admitted: Buckets::new(), observed: Buckets::new(), in_flight: HashMap::new() }
    }

    pub fn burst(&self) -> usize {
        self.rate.burst as usize
    }

    /// Checks that `cost` fits, and records nothing.
    pub fn check_cost(&self, key: &str, cost: usize, now: DateTime<Utc>) -> Result<(), RateExceeded> {
        let get_level = |buckets: &Buckets| buckets.get(key).map_or(0.0, |bucket| self.rate.get_level(bucket, now));
        let in_flight = self.in_flight.get(key).filter(|(_, since)| now - *since < IN_FLIGHT_TIMEOUT);
        let shared_level = get_level(&self.observed) + in_flight.map_or(0, |(cost, _)| *cost) as f64;
        let excess = get_level(&self.admitted).max(shared_level) + cost as f64 - self.rate.burst;
        if excess <= 0.0 {
            return Ok(());
        }
        let retry_after = Span::seconds((excess / self.rate.per_second).ceil() as u32);
        Err(RateExceeded { description: self.description.clone(), retry_after })
    }

    pub fn record_admitted(&mut self, key: &str, cost: usize, now: DateTime<Utc>) {
        self.rate.add_cost(&mut self.admitted, key, cost, now);
        self.in_flight.retain(|_, (cost, since)| *cost > 0 && now - *since < IN_FLIGHT_TIMEOUT);
        self.in_flight.entry(key.into()).or_insert((0, now)).0 += cost;
    }

    pub fn record_observed(&mut self, key: &str, cost: usize, time: DateTime<Utc>) {
        self.rate.add_cost(&mut self.observed, key, cost, time);
        if let Some((in_flight_cost, _)) = self.in_flight.get_mut(key) {
            *in_flight_cost = in_flight_cost.saturating_sub(cost);
        }
    }

    /// Counts a past write, unless the bucket is full: it may have been admitted under a higher limit.
    pub fn record_listed(&mut self, key: &str, time: DateTime<Utc>) {
        if self.observed.get(key).is_none_or(|bucket| self.rate.get_level(bucket, time) < self.rate.burst) {
            self.record_observed(key, 1, time);
        }
    }

    /// The observed buckets that are not empty at `now`.
    pub fn export_buckets(&self, now: DateTime<Utc>) -> Buckets {
        let nonempty = self.observed.iter().filter(|(_, bucket)| self.rate.get_level(bucket, now) > 0.0);
        nonempty.map(|(key, bucket)| (key.clone(), *bucket)).collect()
    }

    /// Raises each observed bucket to its level in `saved`, up to the burst.
    pub fn merge_buckets(&mut self, saved: Buckets, now: DateTime<Utc>) {
        for (key, saved_bucket) in saved {
            let level = self.rate.get_level(&saved_bucket, now).min(self.rate.burst);
            let bucket = self.observed.entry(key).or_default();
            if level > self.rate.get_level(bucket, now) {
                *bucket = Bucket { level, updated_at: now };
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_limiter(per_minute: usize, burst: usize) -> RateLimiter {
        RateLimiter::new(per_minute, TimeDelta::minutes(1), burst, String::new())
    }

    fn to_time(seconds: i64) -> DateTime<Utc> {
        DateTime::from_timestamp_secs(seconds).unwrap()
    }

    fn count_admitted(limiter: &mut RateLimiter, key: &str, seconds: i64) -> usize {
        let mut count = 0;
        while limiter.check_cost(key, 1, to_time(seconds)).is_ok() {
            limiter.record_admitted(key, 1, to_time(seconds));
            count += 1;
        }
        count
    }

    #[test]
    fn allows_a_burst_and_then_the_steady_rate_for_each_key() {
        let mut limiter = create_limiter(60, 3);
        let counts =
            [("a", 0), ("b", 0), ("a", 2), ("a", 600)].map(|(key, seconds)| count_admitted(&mut limiter, key, seconds));
        assert_eq!(counts, [3, 3, 2, 3]);
    }

    #[test]
    fn two_replicas_together_admit_the_rate_once() {
        let mut replicas = [create_limiter(60, 10), create_limiter(60, 10)];
        let mut total = 0;
        for seconds in 0..=100 {
            // Both replicas admit all they can before either watch delivers anything.
            let count: usize = replicas.iter_mut().map(|replica| count_admitted(replica, "a", seconds)).sum();
            replicas.iter_mut().for_each(|replica| replica.record_observed("a", count, to_time(seconds)));
            total += count;
        }
        // The burst, 100 seconds at the rate, and at most one write of excess.
        assert!((110..=111).contains(&total), "{total}");
    }

    #[test]
    fn an_admitted_write_counts_once_whether_or_not_it_is_stored() {
        let mut limiter = create_limiter(1, 10);
        limiter.record_observed("a", 6, to_time(0));
        limiter.record_admitted("a", 1, to_time(0));
        limiter.record_observed("a", 1, to_time(0));
        assert_eq!(count_admitted(&mut limiter, "a", 0), 3);
        // Those three were not stored, so they now count only in this replica's own bucket.
        assert_eq!(count_admitted(&mut limiter, "a", 2), 3);
    }

    #[test]
    fn merged_buckets_keep_their_count_when_the_limit_changes() {
        let mut original = create_limiter(1, 10);
        original.record_observed("a", 8, to_time(0));
        for (burst, expected) in [(10, 2), (100, 92), (4, 0)] {
            let mut restarted = create_limiter(1, burst);
            restarted.record_observed("a", 3, to_time(0));
            restarted.merge_buckets(original.export_buckets(to_time(0)), to_time(0));
            assert_eq!(count_admitted(&mut restarted, "a", 0), expected, "burst {burst}");
        }
        assert!(original.export_buckets(to_time(480)).is_empty());
    }
}
