//! What the operator costs, as its node and the API server count it.

use anyhow::{Context, Result, bail, ensure};

use crate::Cluster;

/// The kernel reports CPU time in hundredths of a second.
const TICKS_PER_SECOND: f64 = 100.0;

/// The operator's processes.
#[derive(Debug)]
pub struct Processes {
    /// Their ids on the node.
    pub pids: Vec<String>,
    /// The most memory that any of them ever held.
    pub peak_mib: f64,
    /// The CPU time of all of them.
    pub cpu_seconds: f64,
}

/// Reads the operator's processes on the node.
pub fn operator(cluster: &Cluster) -> Result<Processes> {
    let pids = cluster.on_node("pidof countersign-operator").ok().context("the operator is not running")?;
    let mut processes = Processes { pids: Vec::new(), peak_mib: 0.0, cpu_seconds: 0.0 };
    for pid in pids.split_whitespace() {
        let files = cluster.on_node(&format!("cat /proc/{pid}/stat /proc/{pid}/status")).ok()?;
        let ticks: Vec<f64> = files.split(' ').skip(13).take(2).filter_map(|field| field.parse().ok()).collect();
        ensure!(ticks.len() == 2, "cannot read the CPU time of process {pid}");
        processes.cpu_seconds += ticks.iter().sum::<f64>() / TICKS_PER_SECOND;
        processes.peak_mib = processes.peak_mib.max(peak_mib(&files).context("no peak memory")?);
        processes.pids.push(pid.to_owned());
    }
    Ok(processes)
}

/// The peak resident memory in the text of `/proc/PID/status`.
pub fn peak_mib(status: &str) -> Option<f64> {
    let kib = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(kib.trim().trim_end_matches(" kB").parse::<f64>().ok()? / 1024.0)
}

/// How many lists the API server has served, of the resources whose names start with `resource`.
/// Investigations are left out, since whoever waits for one lists it.
pub fn lists_of(cluster: &Cluster, resource: &str) -> Result<u64> {
    let metrics = cluster.tool("kubectl").words("get --raw /metrics").ok()?;
    let counters = metrics.lines().filter(|line| line.starts_with("apiserver_request_total{"));
    let lists =
        counters.filter(|line| line.contains(r#"verb="LIST""#) && !line.contains(r#"resource="investigations""#));
    let wanted = format!(",resource=\"{resource}");
    lists
        .filter(|line| line.contains(&wanted))
        .map(|line| Ok(line.rsplit(' ').next().unwrap_or_default().parse::<u64>()?))
        .sum()
}

/// Has `investigate` run, by number, until the API server counts no list in a batch. Returns the batch's size.
///
/// Others make a list now and then, so one batch may be unlucky. Each is long enough to fill two audit segments.
pub fn without_lists(cluster: &Cluster, investigate: impl Fn(usize) -> Result<()>) -> Result<usize> {
    const BATCH: usize = 64;
    const BATCHES: usize = 12;
    let mut counted = Vec::new();
    for batch in 0..BATCHES {
        let before = lists_of(cluster, "")?;
        (batch * BATCH..).take(BATCH).try_for_each(&investigate)?;
        match lists_of(cluster, "")? - before {
            0 => return Ok(BATCH),
            lists => counted.push(lists),
        }
    }
    bail!("there were list calls in every batch of investigations: {counted:?}")
}
