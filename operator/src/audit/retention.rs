//! Keeps the current chains within their limits: by compaction first, and by pruning where that is not enough.

use std::time::{Duration, Instant};

use anyhow::Context as _;
use chrono::{SubsecRound, TimeDelta};
use countersign_crds::audit::{Chain, ChainId, Head, Kind, Record, segment::PRUNED_THROUGH};

use super::{
    ChainHandle,
    compaction::{Budget, SegmentBuilder, plan_compaction},
    index::WINDOW,
    scan::ChainScan,
    store::{Extent, FULL_BYTES},
};
use crate::{clock, context::Context};

/// The budget in `actions` for the requests that nobody decided on and that the index no longer needs.
const UNDECIDED_BYTES: usize = 7 << 20;
/// `actions` can be long, so it is scanned only after this many new segments or after `ACTIONS_SCAN_INTERVAL`.
const ACTIONS_SCAN_SEGMENTS: usize = 256;
const ACTIONS_SCAN_INTERVAL: Duration = Duration::from_secs(6 * 3600);
/// Other replicas append to `reads` without the leader's knowledge.
const READS_POLL_INTERVAL: Duration = Duration::from_secs(60);
const RETRY_DELAY: Duration = Duration::from_secs(10);
/// Keeps compaction clear of the segments that a reload reads.
const WINDOW_MARGIN: TimeDelta = TimeDelta::hours(1);

/// Part of the leader's work. Never returns.
pub async fn enforce_retention(context: &Context, chain: Chain) {
    let handle = context.audit.get_handle(chain);
    let settings = &context.config.audit;
    let (keep, interval) = match chain {
        Chain::Actions => (settings.keep_action_segments, ACTIONS_SCAN_INTERVAL),
        Chain::Reads => (settings.keep_read_segments, READS_POLL_INTERVAL),
    };
    let mut retention =
        Retention { context, handle, limit: if keep == 0 { usize::MAX } else { keep }, last_scan: None };
    loop {
        match retention.enforce_once().await {
            Ok(threshold) => {
                let mut status = handle.status.clone();
                let growth = async { status.wait_for(|status| status.segment_count > threshold).await.is_ok() };
                let _ = tokio::time::timeout(interval, growth).await;
            }
            Err(error) => {
                tracing::warn!(chain = chain.name(), error = format!("{error:#}"), "cannot compact the audit");
                tokio::time::sleep(RETRY_DELAY).await;
            }
        }
    }
}

struct Retention<'a> {
    context: &'a Context,
    handle: &'a ChainHandle,
    /// The number of segments to keep.
    limit: usize,
    /// When `actions` was last scanned, and the `seq` at which its newest segment started.
    last_scan: Option<(Instant, u64)>,
}

impl Retention<'_> {
    /// Returns the segment count above which the next pass is due.
    async fn enforce_once(&mut self) -> anyhow::Result<usize> {
        let chain = self.handle.store.chain;
        self.handle.reload().await?;
        let chain_id = self.handle.get_chain_id().context("the chain has no identity")?;
        let mut extents = self.list_extents(&chain_id).await?;
        let mut newest_first = extents.last().map_or(0, |extent| extent.id.first);
        let is_due = match chain {
            Chain::Reads => extents.len() > self.limit,
            Chain::Actions => self.last_scan.is_none_or(|(time, first)| {
                let new_count = extents.iter().filter(|extent| extent.id.first > first).count();
                time.elapsed() >= ACTIONS_SCAN_INTERVAL || new_count >= ACTIONS_SCAN_SEGMENTS
            }),
        };
        if is_due {
            newest_first = self.compact(&chain_id).await?;
            self.last_scan = Some((Instant::now(), newest_first));
            extents = self.list_extents(&chain_id).await?;
        }
        // Segments that were added after the scan must not cause pruning, which takes every requester's entries.
        extents.retain(|extent| extent.id.first <= newest_first);
        let pruned_count = self.prune(&extents).await?;
        if is_due || pruned_count > 0 {
            self.handle.reload().await?;
        }
        let segment_count = extents.len() - pruned_count;
        let threshold = self.limit.max(segment_count);
        Ok(match chain {
            Chain::Actions => threshold.min(segment_count + ACTIONS_SCAN_SEGMENTS),
            Chain::Reads => threshold,
        })
    }

    async fn list_extents(&self, chain_id: &ChainId) -> anyhow::Result<Vec<Extent>> {
        let mut extents = self.handle.store.list().await?;
        extents.retain(|extent| extent.id.chain_id == *chain_id);
        Ok(extents)
    }

    /// What the index holds must survive a restart, or a `once` key could be used twice.
    fn get_first_indexed_seq(&self) -> Option<u64> {
        match self.handle.store.chain {
            Chain::Actions => self.context.audit.index.read().first_seq(),
            Chain::Reads => None,
        }
    }

    /// Returns the `seq` at which the newest scanned segment starts.
    async fn compact(&self, chain_id: &ChainId) -> anyhow::Result<u64> {
        let store = &self.handle.store;
        let mut scan = ChainScan::default();
        store.read_chain(chain_id, |id, lines| scan.add_segment(id, lines)).await?;
        let newest_first = scan.segments.last().map_or(0, |newest| newest.id.first);
        let (first_protected_seq, budget) = match store.chain {
            Chain::Actions => {
                // A reload reads back to the newest segment that starts before the window.
                let cutoff = clock::now() - WINDOW - WINDOW_MARGIN;
                let boundary =
                    scan.segments.iter().rfind(|segment| segment.first_time.is_some_and(|time| time < cutoff));
                let boundary_seq = boundary.map_or(0, |segment| segment.id.first);
                (
                    boundary_seq.min(self.get_first_indexed_seq().unwrap_or(u64::MAX)),
                    Budget::EvictableBytes(UNDECIDED_BYTES),
                )
            }
            Chain::Reads => {
                // An eighth is freed, so that passes are rare. The last two segments may be partly filled.
                let full_count = (self.limit - self.limit / 8).saturating_sub(2);
                (newest_first, Budget::TotalBytes(full_count.saturating_mul(FULL_BYTES)))
            }
        };

        let ring = self.context.keys.ring();
        let trusted_keys = scan.collect_trusted_keys(ring.all().iter().map(|generation| generation.audit.public()));
        let plan = plan_compaction(&scan, &trusted_keys, first_protected_seq, &budget);
        let head = Head { chain_id: chain_id.clone(), ..Head::empty(store.chain, &self.context.cluster) };
        for range in &plan.rewrites {
            let chain_key = self.handle.status.borrow().key;
            let key = chain_key.and_then(|key| ring.audit_key(key)).context("the chain's signing key changed")?;
            let sources = &scan.segments[range.clone()];
            let mut builder = SegmentBuilder::new(&scan, &plan);
            for source in sources {
                let segment = store.get(&source.id).await?.context("a segment was deleted after the scan")?;
                builder.add_segment(source, &segment.lines)?;
            }
            let (id, lines) = builder.finish(&head, clock::now().trunc_subsecs(6), key)?;
            let last = sources.iter().map(|source| source.last).max().unwrap_or(id.first);
            store.create_compacted(&id, lines, last).await?;
            for source in sources {
                store.delete(&source.id).await?;
            }
        }
        Ok(newest_first)
    }

    /// Removes the oldest segments once a signed entry says that they may be gone, and returns how many.
    async fn prune(&self, extents: &[Extent]) -> anyhow::Result<usize> {
        let count = count_prunable(extents, self.limit, self.get_first_indexed_seq());
        let Some(first_kept) = extents.get(count).filter(|_| count > 0) else { return Ok(0) };
        let through = first_kept.id.first - 1;
        let checkpoint = Record {
            kind: Kind::Checkpoint,
            summary: format!("Entries up to {through} are pruned."),
            details: [(PRUNED_THROUGH.into(), through.to_string())].into(),
            ..Record::default()
        };
        self.handle.append(checkpoint).await?;
        for extent in &extents[..count] {
            self.handle.store.delete(&extent.id).await?;
        }
        Ok(count)
    }
}

/// How many of the oldest segments to remove. A few more go than must, to save on checkpoints.
fn count_prunable(extents: &[Extent], keep: usize, needed_from: Option<u64>) -> usize {
    if extents.len() <= keep {
        return 0;
    }
    let excess = extents.len() - keep + keep / 16;
    let mut count = 0;
    let mut last_seq = 0;
    for (index, pair) in extents.windows(2).take(excess).enumerate() {
        last_seq = pair[0].last.max(last_seq);
        let next_first = pair[1].id.first;
        // Overlapping segments go together or not at all.
        if last_seq < next_first && needed_from.is_none_or(|needed| next_first <= needed) {
            count = index + 1;
        }
    }
    count
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prunes_down_to_the_limit_but_never_what_the_index_needs() {
        let extents = [1, 11, 21, 31].map(|first| Extent::new(first, first + 9));
        for (keep, needed_from, expected) in
            [(4, None, 0), (3, None, 1), (1, None, 3), (1, Some(20), 1), (1, Some(1), 0)]
        {
            assert_eq!(count_prunable(&extents, keep, needed_from), expected, "{keep} {needed_from:?}");
        }
        let overlapping = [Extent::new(1, 30), Extent::new(11, 20), Extent::new(31, 40)];
        assert_eq!([2, 1].map(|keep| count_prunable(&overlapping, keep, None)), [0, 2]);
    }
}
