//! Waiting for conditions.

use std::{
    sync::LazyLock,
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use tokio::runtime::Runtime;

/// Generous, because a test machine may be very busy. A passing test never waits this long.
const PATIENCE: Duration = Duration::from_secs(180);

/// Runs a future, such as a call of a [`kube::Client`], from a test's own thread.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    #[expect(clippy::expect_used, reason = "no test can run without it")]
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().expect("cannot start tokio"));
    RUNTIME.block_on(future)
}

/// Repeats `attempt` until it succeeds. Giving up reports `what` and the last error, so use `ensure!` in it.
pub fn wait_until<T>(what: &str, attempt: impl FnMut() -> Result<T>) -> Result<T> {
    wait_until_within(PATIENCE, what, attempt)
}

/// [`wait_until`], with another deadline.
pub fn wait_until_within<T>(patience: Duration, what: &str, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    let start = Instant::now();
    loop {
        match attempt() {
            Err(_) if start.elapsed() < patience => {
                sleep((start.elapsed() / 4).clamp(Duration::from_millis(50), Duration::from_secs(1)));
            }
            last => return last.with_context(|| format!("waited {}s for {what}", patience.as_secs())),
        }
    }
}

/// Works through `items` on this many threads, and returns the results in no order, or an error.
pub fn run_parallel<T, R: Send>(
    threads: usize,
    items: impl Iterator<Item = T> + Send,
    work: impl Fn(T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let items = std::sync::Mutex::new(items);
    let worker = || std::iter::from_fn(|| items.lock().ok()?.next()).map(&work).collect::<Result<Vec<_>>>();
    std::thread::scope(|scope| {
        let mut results = Vec::new();
        for thread in (0..threads).map(|_| scope.spawn(worker)).collect::<Vec<_>>() {
            results.extend(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
        }
        Ok(results)
    })
}
