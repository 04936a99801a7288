//! Steady work for a long time, while memory, objects and metric series are watched.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use countersign_crds::{RemediationRequest, RequestPhase, RequestSpec};
use k8s_openapi::api::core::v1::Event;
use serde_json::{Value, json};

use super::rig::Rig;
use crate::{Scenario, app, block_on, install};

const PACE: Duration = Duration::from_secs(15);
const LIFETIME_SECONDS: u32 = 60;
const CHECKS: [&str; 6] = ["Diagnose", "ClusterStatus", "Events", "Logs", "SecurityScan", "NetworkScan"];
/// How much the last quarter's mean may exceed the second's. The first quarter is the warm-up.
const FLAT: f64 = 1.1;
const WATCHED: [&str; 3] = ["KiB of the leader's own memory", "objects", "metric series"];

/// Every 15 s: a Deployment and its pod come and go, six checks run, and a rollback is signed.
pub fn run(s: &Scenario, length: Duration) -> Result<()> {
    let rig = Rig { scenario: s, system: s.admin.within(install::NAMESPACE)? };
    let (started, leader, mut samples) = (Instant::now(), rig.leader()?, Vec::new());
    let process = s.cluster.process_in(&leader)?;
    while started.elapsed() < length {
        let (beat, name) = (Instant::now(), format!("web-{}", samples.len()));
        work(s, &name)?;
        ensure!(rig.leader()? == leader, "the leader changed");
        samples.push(sample(&rig, &leader, process)?);
        sleep(PACE.saturating_sub(beat.elapsed()));
    }
    let quarter = samples.len() / 4;
    ensure!(quarter > 0, "a soak needs at least a minute");
    let mut flat = true;
    for (index, what) in WATCHED.iter().enumerate() {
        let mean =
            |samples: &[[usize; 3]]| samples.iter().map(|sample| sample[index] as f64).sum::<f64>() / quarter as f64;
        let (early, late) = (mean(&samples[quarter..2 * quarter]), mean(&samples[samples.len() - quarter..]));
        println!("{what}: {early:.0} in the second quarter, {late:.0} in the last");
        flat &= late <= early * FLAT;
    }
    println!("{} rollbacks and {} investigations", samples.len(), samples.len() * CHECKS.len());
    ensure!(flat, "something grows");
    s.alice.plugin("audit verify").ok().map(drop)
}

fn work(s: &Scenario, name: &str) -> Result<()> {
    app::idle_with_two_revisions(&s.admin, name)?;
    s.admin.kubectl("scale --replicas 1 deployment").arg(name).ok()?;
    for check in CHECKS {
        let spec = json!({"check": check, "ttlSecondsAfterFinished": LIFETIME_SECONDS});
        s.agent.investigate(&format!("{name}-{}", check.to_lowercase()), spec)?;
    }
    let undo = serde_json::from_value(app::undo(name))?;
    let spec = RequestSpec { ttl_seconds_after_finished: LIFETIME_SECONDS, ..RequestSpec::new("soak", undo) };
    s.agent.create(&RemediationRequest::new(name, spec))?;
    s.alice.sign(&s.agent.approval_of(name)?, "Approved").ok()?;
    s.agent.reaches(name, RequestPhase::Succeeded)?;
    s.admin.kubectl("delete deployment").arg(name).ok()?;
    // Events last an hour, so the cluster itself would grow all through the soak, and its projection with it.
    Ok(block_on(s.admin.api::<Event>().delete_collection(&Default::default(), &Default::default())).map(drop)?)
}

fn sample(rig: &Rig<'_>, leader: &str, process: u32) -> Result<[usize; 3]> {
    let s = rig.scenario;
    let memory = s.cluster.on_node(&format!("grep RssAnon /proc/{process}/status")).ok()?;
    let memory = memory.split_whitespace().nth(1).context("no memory figure")?.parse()?;
    let objects: Value = s.admin.kubectl("get investigations,evidence,remediationrequests,approvals -o json").json()?;
    let metrics = install::endpoint(leader, "metrics");
    let series = s.admin.kubectl("get --raw").arg(metrics).ok()?.lines().filter(|line| !line.starts_with('#')).count();
    Ok([memory, objects["items"].as_array().map_or(0, Vec::len), series])
}
