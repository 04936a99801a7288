//! The API server's wall clock, which every replica uses in place of its node's.
//!
//! Replicas compare each other's timestamps (signatures, deadlines, key activation) and the API server's
//! (`creationTimestamp`). With one clock, skew between nodes has no effect on those comparisons.

use std::{
    sync::atomic::{AtomicI64, Ordering},
    time::{Duration, Instant},
};

use chrono::{DateTime, TimeDelta, Utc};
use kube::{Client, client::Body};

use crate::api;

const SYNC_INTERVAL: Duration = Duration::from_secs(10);
/// The `Date` header has a resolution of one second, so a smaller difference is measurement error.
const TOLERANCE: TimeDelta = TimeDelta::seconds(1);

static OFFSET_MILLISECONDS: AtomicI64 = AtomicI64::new(0);

/// The current time on the API server.
pub fn now() -> DateTime<Utc> {
    read_node_clock() + get_offset()
}

#[expect(clippy::disallowed_methods, reason = "the only read of the node's clock")]
fn read_node_clock() -> DateTime<Utc> {
    Utc::now()
}

fn get_offset() -> TimeDelta {
    TimeDelta::milliseconds(OFFSET_MILLISECONDS.load(Ordering::Relaxed))
}

/// Measures the offset of the node's clock once, from the `Date` header of an API response.
pub async fn synchronize(client: &Client) -> Result<(), api::Error> {
    let started = Instant::now();
    let response = api::call(async {
        client.send(http::Request::get("/version").body(Body::empty()).map_err(kube::Error::HttpError)?).await
    })
    .await?;
    let (received_at, round_trip) = (read_node_clock(), TimeDelta::from_std(started.elapsed()).unwrap_or_default());
    let header = response.headers().get(http::header::DATE).and_then(|value| value.to_str().ok());
    let Some(server_time) = header.and_then(|date| DateTime::parse_from_rfc2822(date).ok()) else { return Ok(()) };
    let current = get_offset();
    let offset = compute_offset(current, server_time.to_utc(), received_at, round_trip);
    if offset != current {
        tracing::warn!(offset_seconds = offset.num_seconds(), "the node's clock differs from the API server's");
        OFFSET_MILLISECONDS.store(offset.num_milliseconds(), Ordering::Relaxed);
    }
    Ok(())
}

/// Repeats [`synchronize`]. Never returns.
pub async fn maintain(client: Client) {
    loop {
        tokio::time::sleep(SYNC_INTERVAL).await;
        if let Err(error) = synchronize(&client).await {
            tracing::debug!(%error, "cannot read the API server's clock");
        }
    }
}

/// Keeps `current` unless the measurement contradicts it. `server_time` is truncated to seconds and was read
/// at some point during `round_trip`.
fn compute_offset(
    current: TimeDelta,
    server_time: DateTime<Utc>,
    received_at: DateTime<Utc>,
    round_trip: TimeDelta,
) -> TimeDelta {
    let uncertainty = (round_trip + TimeDelta::seconds(1)) / 2;
    let measured = server_time + uncertainty - received_at;
    if (measured - current).abs() > uncertainty + TOLERANCE { measured } else { current }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn offset_changes_only_when_a_measurement_contradicts_it() {
        let received_at = DateTime::from_timestamp_secs(1000).unwrap();
        for (case, current_ms, server_seconds, round_trip_ms, expected_ms) in [
            ("synchronized clocks", 0, 999, 10, 0),
            ("a slow response", 0, 992, 9000, 0),
            ("the node is five minutes ahead", 0, 700, 0, -299_500),
            ("the node is five minutes behind", 0, 1300, 0, 300_500),
            ("the skew persists", 300_500, 1299, 0, 300_500),
            ("the node's clock was corrected", 300_500, 1000, 0, 500),
        ] {
            let offset = compute_offset(
                TimeDelta::milliseconds(current_ms),
                DateTime::from_timestamp_secs(server_seconds).unwrap(),
                received_at,
                TimeDelta::milliseconds(round_trip_ms),
            );
            assert_eq!(offset.num_milliseconds(), expected_ms, "{case}");
        }
    }
}
