//! Takes and prints measurements.

use std::{
    fs,
    os::unix::process::CommandExt,
    process::Stdio,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use futures::TryStreamExt;
use kube::{
    Api,
    api::{ListParams, WatchEvent, WatchParams},
};

use crate::{Cmd, block_on, probe, user::Kind};

const PATIENCE: Duration = Duration::from_secs(120);

/// The times of several runs.
pub struct Times(Vec<Duration>);

impl Times {
    pub fn new(mut times: Vec<Duration>) -> Self {
        times.sort();
        Self(times)
    }

    /// Of runs that time themselves.
    pub fn of(runs: usize, run: impl FnMut(usize) -> Result<Duration>) -> Result<Self> {
        (0..runs).map(run).collect::<Result<_>>().map(Self::new)
    }

    /// Of runs whose output must name `expected`.
    pub fn naming(expected: &str, runs: usize, mut run: impl FnMut() -> Result<String>) -> Result<Self> {
        Self::of(runs, |_| {
            let start = Instant::now();
            let (said, took) = (run()?, start.elapsed());
            ensure!(said.contains(expected), "the answer does not name {expected}: {said:.600}");
            Ok(took)
        })
    }

    /// In milliseconds, by nearest rank.
    pub fn percentile(&self, percent: usize) -> f64 {
        let rank = (self.0.len() * percent).div_ceil(100).saturating_sub(1);
        self.0.get(rank).map_or(f64::NAN, |time| time.as_secs_f64() * 1000.0)
    }
}

pub fn heading(title: &str) {
    println!("\n{title:<34}{:>9}{:>9}  {:<13}{:>9}{:>9}{:>8}  goal", "p50", "p99", "against", "p50", "p99", "ratio");
}

/// A row of times, with those of another tool and the ratio that is aimed at.
pub fn times(name: &str, ours: &Times, other: Option<(&str, &Times, f64)>) {
    let cells = |times: &Times| format!("{:>9.1}{:>9.1}", times.percentile(50), times.percentile(99));
    let compared = other.map(|(tool, theirs, goal)| {
        format!("  {tool:<13}{}{}", cells(theirs), verdict(ours.percentile(50), theirs.percentile(50), goal))
    });
    println!("{name:<34}{}{}", cells(ours), compared.unwrap_or_default());
}

/// A row of memory.
pub fn memory(name: &str, ours: f64, other: Option<(&str, f64, f64)>) {
    let compared = other
        .map(|(tool, theirs, goal)| format!("{:11}{tool:<13}{theirs:>9.1}{:9}{}", "", "", verdict(ours, theirs, goal)));
    println!("{name:<34}{ours:>9.1}{}", compared.unwrap_or_default());
}

fn verdict(ours: f64, theirs: f64, goal: f64) -> String {
    format!("{:>7.1}x  {goal}x {}", theirs / ours, if theirs / ours >= goal { "met" } else { "MISSED" })
}

/// The time from the start of `cause` to the watch event in which the object `name` is `done`.
pub fn until_seen<K: Kind>(
    api: &Api<K>,
    name: &str,
    cause: impl Future<Output = Result<()>>,
    done: impl Fn(&K) -> bool,
) -> Result<(Duration, K)> {
    let only = format!("metadata.name={name}");
    let measure = async {
        let listing = ListParams::default().fields(&only);
        // A watch from version 0 is a streaming list, which an older etcd cannot serve.
        let version = api.list_metadata(&listing).await?.metadata.resource_version.unwrap_or_default();
        let mut events = Box::pin(api.watch(&WatchParams::default().fields(&only), &version).await?);
        // The watch keeps its connection, so this opens the one that `cause` will use.
        api.list_metadata(&listing).await?;
        let start = Instant::now();
        cause.await?;
        while let Some(event) = events.try_next().await? {
            match event {
                WatchEvent::Added(object) | WatchEvent::Modified(object) if done(&object) => {
                    return Ok((start.elapsed(), object));
                }
                WatchEvent::Error(status) => bail!("the watch of {name} failed: {}", status.message),
                _ => {}
            }
        }
        bail!("the watch of {name} ended")
    };
    block_on(async { tokio::time::timeout(PATIENCE, measure).await.with_context(|| format!("{name} took too long"))? })
}

/// The highest sum of the peak memory of a command's processes that live at one time.
pub fn peak_of(command: Cmd) -> Result<f64> {
    let mut child = command.into_command().process_group(0).stdin(Stdio::null()).stdout(Stdio::null()).spawn()?;
    let (group, mut peak) = (child.id().to_string(), 0f64);
    let member = |entry: fs::DirEntry| {
        let stat = fs::read_to_string(entry.path().join("stat")).ok()?;
        stat.rsplit_once(") ")?.1.split(' ').nth(2).filter(|found| *found == group)?;
        probe::peak_mib(&fs::read_to_string(entry.path().join("status")).ok()?)
    };
    loop {
        if let Some(status) = child.try_wait()? {
            ensure!(status.success(), "a measured command failed");
            return Ok(peak);
        }
        peak = peak.max(fs::read_dir("/proc")?.flatten().filter_map(member).sum());
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// The machine's CPU time so far. On a virtual machine, what is stolen lengthens every wait for another process.
pub struct Ticks {
    all: f64,
    stolen: f64,
}

impl Ticks {
    pub fn now() -> Result<Self> {
        let stat = fs::read_to_string("/proc/stat")?;
        let ticks: Vec<f64> = stat.split_whitespace().skip(1).take(8).map(str::parse).collect::<Result<_, _>>()?;
        Ok(Self { all: ticks.iter().sum(), stolen: *ticks.last().context("no CPU times")? })
    }

    /// In percent.
    pub fn stolen_since(&self) -> Result<f64> {
        Self::now().map(|now| 100.0 * (now.stolen - self.stolen) / (now.all - self.all))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_by_nearest_rank() {
        let times = Times::new((1..=200).rev().map(Duration::from_secs).collect());
        assert_eq!((times.percentile(50), times.percentile(99)), (100_000.0, 198_000.0));
    }
}
