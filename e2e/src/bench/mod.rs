//! Measures the installed operator beside kubectl with jq and another MCP server, on a cluster of its own.

mod actions;
mod audit;
mod estate;
mod goals;
mod peer;
mod timing;
mod width;

use std::{
    sync::atomic::{AtomicUsize, Ordering},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use countersign_crds::{Evidence, Investigation, InvestigationPhase, InvestigationStatus};
use serde_json::{Value, json};

use self::estate::Estate;
use crate::{
    Cluster, Cmd, Scenario, User, app,
    cluster::Tenancy,
    install::{self, AGENTS},
    paths, probe, wait_until, wait_until_within,
};

/// Holds the one workload that really runs, and so has logs.
const LIVE: &str = "bench";
const START_WITHIN: Duration = Duration::from_secs(900);

/// The estate, and how much is measured on it.
#[derive(Clone, Debug, clap::Args)]
pub struct Options {
    /// The number of pods.
    #[arg(long, default_value_t = 10_000, value_parser = clap::builder::RangedU64ValueParser::<usize>::new().range(200..=150_000))]
    pub pods: usize,
    /// Another seed gives another estate.
    #[arg(long, default_value_t = 1)]
    pub seed: u64,
    /// Put this many of the pods into one namespace.
    #[arg(long, default_value_t = 0)]
    pub big_namespace: usize,
    /// The share of the workloads that is broken.
    #[arg(long, default_value_t = 2)]
    pub broken_percent: u8,
    /// Runs of each Investigation.
    #[arg(long, default_value_t = 100)]
    pub runs: usize,
    /// Runs of each command, which can take many seconds.
    #[arg(long, default_value_t = 3)]
    pub slow_runs: usize,
    /// Pod updates a second, in the rows with churn.
    #[arg(long, default_value_t = 200)]
    pub churn: u32,
    /// Requesters in the rows with first calls and with concurrent calls.
    #[arg(long, default_value_t = 50)]
    pub requesters: usize,
    /// Also time every check and action through the plugin, MCP, --local and --from.
    #[arg(long)]
    pub wide: bool,
    /// The length of the chain that `--wide` verifies.
    #[arg(long, default_value_t = 1_000_000)]
    pub audit_entries: usize,
    /// Leave out the peer and kubectl with jq, which need npm, and 16 GiB on 100,000 pods.
    #[arg(long)]
    pub alone: bool,
}

struct Bench {
    options: Options,
    estate: Estate,
    scenario: Scenario,
    /// The agent, in [`AGENTS`].
    agent: User,
    asked: AtomicUsize,
}

/// Runs it all. A wrong answer is an error; a missed goal is only reported.
pub fn run(options: Options) -> Result<()> {
    ensure!(
        Cluster::running()?.is_none(),
        "the benchmarks ruin a cluster; run `make down`, or set CLUSTER_DIR and CLUSTER_PORT"
    );
    let peer = (!options.alone).then(peer::install).transpose()?;
    let tenancy = Tenancy::begin()?;
    let bench = Bench::prepare(&tenancy.cluster, options)?;
    let Options { pods, seed, .. } = bench.options;
    let cores = std::thread::available_parallelism()?;
    let build = if cfg!(debug_assertions) { "a DEV build" } else { "a release build" };
    println!("{pods} pods in {} workloads, seed {seed}; {build} on {cores} cores", bench.estate.workloads.len());
    println!("Start-up to the first answer: {:.1?}", bench.restart_operator()?);

    let before = timing::Ticks::now()?;
    let peer_mib = bench.goals(peer.as_deref())?;
    println!("Meanwhile, this machine's host withheld {:.0}% of the CPU time", before.stolen_since()?);
    bench.load()?;
    bench.width()?;
    bench.idle()?;
    bench.memory(peer_mib)?;
    // Last, because with no controller these requests never end.
    bench.actions()?;
    if bench.options.wide { bench.audit() } else { Ok(()) }
}

impl Bench {
    fn prepare(cluster: &Cluster, options: Options) -> Result<Self> {
        install::deploy(cluster)?;
        let limits = "limits.pauseAfter=1000,limits.investigationsPerMinute=1000000,limits.investigationBurst=100000,limits.evidenceMebibytes=4096";
        let storage = "limits.storageMebibytes=16384,limits.writeMebibytesPerMinute=4096";
        install::upgrade(cluster, &format!("--set replicas=1,{limits},{storage}"))?;
        let scenario = Scenario::new(cluster, LIVE)?;
        let group = format!("--group system:serviceaccounts:{LIVE}");
        scenario
            .admin
            .kubectl(&format!("create clusterrolebinding bench --clusterrole countersign-agent {group}"))
            .ok()?;
        app::deploy(&scenario.admin, "web")?;
        app::crash(&scenario.admin, "deployment/web")?;

        // They would set about repairing the estate. Running pods and Service addresses go on without them.
        for daemon in ["kube-controller-manager", "kube-scheduler", "kube-proxy"] {
            cluster.halt(daemon)?;
        }
        eprintln!("Writing {} pods", options.pods);
        let estate = Estate::plan(&options);
        estate.build(&scenario.admin)?;
        Ok(Self { agent: scenario.agent.within(AGENTS)?, options, estate, scenario, asked: AtomicUsize::new(0) })
    }

    fn cluster(&self) -> &Cluster {
        &self.scenario.cluster
    }

    /// One Investigation, from the create call to the watch event with its result.
    fn ask(&self, user: &User, spec: &Value) -> Result<(Duration, InvestigationStatus)> {
        let (api, name) = (user.api(), format!("bench-{}", self.asked.fetch_add(1, Ordering::Relaxed)));
        let object = Investigation::new(&name, serde_json::from_value(spec.clone())?);
        let create = async { Ok(api.create(&Default::default(), &object).await.map(drop)?) };
        let (took, answered) = timing::until_seen(&api, &name, create, |it| it.status.is_some())?;
        let status = answered.status.context("no status")?;
        ensure!(status.phase == InvestigationPhase::Completed, "{spec} failed: {}", status.summary);
        ensure!(status.not_checked.iter().all(|it| it.why != "Stale"), "{spec} was stale: {}", status.summary);
        Ok((took, status))
    }

    fn evidence(&self, status: &InvestigationStatus) -> Result<Value> {
        let evidence: Evidence = self.agent.get(&status.evidence_ref.as_ref().context("no Evidence")?.name)?;
        Ok(serde_json::from_slice(&evidence.spec.unpack()?)?)
    }

    fn baseline(&self, words: &str) -> Cmd {
        self.scenario.admin.run(paths::repository("e2e/scripts/baseline.sh")).words(words)
    }

    fn answers_again(&self) -> Result<()> {
        let spec = json!({"check": "ClusterStatus", "allNamespaces": true});
        wait_until_within(START_WITHIN, "a current answer", || self.ask(&self.agent, &spec).map(drop))
    }

    /// So that its peak memory is that of a start in the full cluster.
    fn restart_operator(&self) -> Result<Duration> {
        let old = probe::operator(self.cluster())?.pids;
        self.cluster().on_node("kill").args(&old).ok()?;
        wait_until("a new operator", || {
            ensure!(probe::operator(self.cluster())?.pids != old, "the old one still runs");
            Ok(())
        })?;
        let start = Instant::now();
        self.answers_again().map(|()| start.elapsed())
    }

    fn idle(&self) -> Result<()> {
        const QUIET: Duration = Duration::from_secs(20);
        let before = probe::operator(self.cluster())?.cpu_seconds;
        std::thread::sleep(QUIET);
        let used = probe::operator(self.cluster())?.cpu_seconds - before;
        println!("\nIdle: {:.2}% of one core", 100.0 * used / QUIET.as_secs_f64());
        Ok(())
    }

    fn memory(&self, peer_mib: Option<f64>) -> Result<()> {
        println!("\nPeak memory, MiB");
        let local = timing::peak_of(self.scenario.admin.plugin("status --local -A"))?;
        let theirs = (!self.options.alone).then(|| timing::peak_of(self.baseline("status"))).transpose()?;
        timing::memory("status --local", local, theirs.map(|theirs| (goals::BASELINE, theirs, 10.0)));
        let before = probe::operator(self.cluster())?;
        timing::memory("Operator, after all of the above", before.peak_mib, None);

        // A new API server has no history, so every watch has to list again.
        self.restart_operator()?;
        let started = probe::operator(self.cluster())?.pids;
        self.cluster().restart_api_server()?;
        wait_until_within(START_WITHIN, "the relist", || {
            ensure!(probe::lists_of(self.cluster(), "controllerrevisions")? > 0, "it has not begun");
            Ok(())
        })?;
        self.answers_again()?;
        let after = probe::operator(self.cluster())?;
        ensure!(after.pids == started, "the operator did not survive the API server's restart");
        timing::memory("Operator, start-up and a relist", after.peak_mib, peer_mib.map(|peer| ("peer", peer, 10.0)));
        Ok(())
    }
}
