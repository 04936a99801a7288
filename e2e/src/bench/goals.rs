//! The measurements that have a goal, and the same under load.

use std::{
    collections::BTreeSet,
    path::Path,
    sync::atomic::{AtomicBool, Ordering},
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::{
    AGENTS, Bench, LIVE, peer,
    timing::{self, Times},
};
use crate::{User, app, mcp::Mcp, probe, run_parallel};

pub const BASELINE: &str = "kubectl, jq";

fn diagnose(namespace: &str, name: &str) -> Value {
    json!({"target": {"kind": "Deployment", "namespace": namespace, "name": name}})
}

pub fn whole_cluster(check: &str) -> Value {
    json!({"check": check, "allNamespaces": true})
}

impl Bench {
    /// One Investigation whose findings must mention `expected`.
    fn time(&self, user: &User, spec: &Value, expected: &str) -> Result<Duration> {
        let (took, status) = self.ask(user, spec)?;
        ensure!(
            json!(status.findings).to_string().contains(expected),
            "{spec} does not name {expected}: {}",
            status.summary
        );
        Ok(took)
    }

    fn times(&self, spec: &Value, expected: &str) -> Result<Times> {
        Times::of(self.options.runs, |_| self.time(&self.agent, spec, expected))
    }

    /// Requesters whom the operator has never seen.
    fn strangers(&self, stem: &str) -> Result<Vec<User>> {
        run_parallel(4, 0..self.options.requesters, |index| {
            self.scenario.service_account(&format!("{stem}-{index}"))?.within(AGENTS)
        })
    }

    /// Every planted fault is found, and no healthy workload is blamed.
    fn check_planted_faults(&self, check: &str) -> Result<()> {
        let (_, status) = self.ask(&self.agent, &whole_cluster(check))?;
        let evidence = self.evidence(&status)?;
        let faults = evidence["findings"].as_array().into_iter().flatten().filter(|it| it["severity"] != "Info");
        let blamed = faults.filter_map(|finding| finding["cause"]["name"].as_str());
        let blamed: BTreeSet<_> = blamed.filter(|name| name.starts_with("app-")).collect();
        let planted: BTreeSet<_> =
            self.estate.workloads.iter().filter(|it| it.fault.is_some()).map(|it| &*it.name).collect();
        ensure!(blamed.is_subset(&planted), "false alarms: {:?}", blamed.difference(&planted));
        let cut = evidence["cut"].to_string().contains("findings");
        let complete = if cut { status.total_findings as usize >= planted.len() } else { blamed == planted };
        ensure!(complete, "missed: {:?}", planted.difference(&blamed));
        let rest =
            if cut { format!(" before its Evidence is cut, counts {}", status.total_findings) } else { String::new() };
        println!(
            "{check} names {} of {} planted faults{rest}, and blames no healthy workload",
            blamed.len(),
            planted.len()
        );
        Ok(())
    }

    /// Returns the peer's peak memory.
    pub(super) fn goals(&self, peer: Option<&Path>) -> Result<Option<f64>> {
        ["Diagnose", "ClusterStatus"].into_iter().try_for_each(|check| self.check_planted_faults(check))?;
        let (broken, privileged) = (&self.estate.workloads[0], &self.estate.workloads[1]);
        let (one, strangers) = (diagnose(&broken.namespace, &broken.name), self.strangers("first")?);
        let asked = [
            (whole_cluster("ClusterStatus"), "app-".to_owned()),
            (one, broken.name.clone()),
            (diagnose(LIVE, "web"), app::LAST_WORDS.to_owned()),
            (whole_cluster("SecurityScan"), format!("\"{}\"", privileged.name)),
        ];
        // In turns, so that a slow spell of the API server's, such as a garbage collection, falls on all alike.
        let (mut taken, mut first) = ([const { Vec::new() }; 4], Vec::new());
        for run in 0..self.options.runs {
            for (times, (spec, expected)) in taken.iter_mut().zip(&asked) {
                times.push(self.time(&self.agent, spec, expected)?);
            }
            while first.len() < strangers.len() * (run + 1) / self.options.runs {
                first.push(self.time(&strangers[first.len()], &asked[1].0, &broken.name)?);
            }
        }
        let ([status, warm, with_logs, security], first) = (taken.map(Times::new), Times::new(first));
        let count = probe::without_lists(self.cluster(), |run| self.ask(&self.agent, &asked[run % 4].0).map(drop))?;
        println!("The API server counts no list call in {count} investigations");

        let slow = self.options.slow_runs;
        let baseline = |words: &str, runs, expected: &str| {
            (!self.options.alone).then(|| Times::naming(expected, runs, || self.baseline(words).ok())).transpose()
        };
        let row = |name, ours: &Times, theirs: &Option<Times>, goal| {
            timing::times(name, ours, theirs.as_ref().map(|theirs| (BASELINE, theirs, goal)));
        };
        timing::heading("Milliseconds");
        let mut peer_mib = None;
        if let Some(program) = peer {
            let mut peer = Mcp::start(self.scenario.admin.run(program).words(peer::ARGUMENTS))?;
            let theirs = Times::naming(&broken.name, slow, || peer.text_of("pods_list", &json!({})))?;
            timing::times("ClusterStatus", &status, Some(("peer", &theirs, 100.0)));
            peer_mib = Some(peer.peak_mib()?);
        }
        let their_status = baseline("status", slow, &broken.name)?;
        row("ClusterStatus", &status, &their_status, 100.0);
        let theirs = baseline(&format!("diagnose {} {}", broken.namespace, broken.name), slow * 3, &broken.name)?;
        row("Diagnose", &warm, &theirs, 10.0);
        row("Diagnose, a requester's first call", &first, &theirs, 10.0);
        let theirs = baseline(&format!("diagnose {LIVE} web logs"), slow * 3, app::LAST_WORDS)?;
        row("Diagnose with logs", &with_logs, &theirs, 5.0);
        row("SecurityScan", &security, &baseline("security", slow, &privileged.name)?, 100.0);
        let local = Times::naming("app-", slow, || self.scenario.admin.plugin("status --local -A").ok())?;
        row("status --local", &local, &their_status, 5.0);
        Ok(peer_mib)
    }

    pub(super) fn load(&self) -> Result<()> {
        let broken = &self.estate.workloads[0];
        let (one, crowd) = (diagnose(&broken.namespace, &broken.name), self.strangers("crowd")?);
        timing::heading("Under load");
        let each = |user| (0..10).map(|_| self.time(user, &one, &broken.name)).collect::<Result<Vec<_>>>();
        let times = Times::new(run_parallel(crowd.len(), crowd.iter(), each)?.concat());
        timing::times(&format!("Diagnose, {} requesters at once", crowd.len()), &times, None);

        let (done, start) = (AtomicBool::new(false), Instant::now());
        let churn = || {
            let due = (0..).take_while(|_| self.options.churn > 0 && !done.load(Ordering::Relaxed));
            run_parallel(16, due, |update: u32| {
                std::thread::sleep(
                    (Duration::from_secs(1) * update / self.options.churn).saturating_sub(start.elapsed()),
                );
                self.estate.workloads[update as usize % self.estate.workloads.len()]
                    .touch(&self.scenario.admin, update as usize)
            })
        };
        let (measured, updates) = std::thread::scope(|scope| {
            let updates = scope.spawn(churn);
            let measured = (self.times(&one, &broken.name), self.times(&whole_cluster("ClusterStatus"), "app-"));
            done.store(true, Ordering::Relaxed);
            (measured, updates.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        });
        let rate = updates?.len() as f64 / start.elapsed().as_secs_f64();
        timing::times(&format!("Diagnose, {rate:.0} updates/s"), &measured.0?, None);
        timing::times(&format!("ClusterStatus, {rate:.0} updates/s"), &measured.1?, None);
        Ok(())
    }
}
