//! The test cluster's command line. The Makefile calls it.

use std::{
    io::{BufRead, BufReader},
    path::PathBuf,
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use countersign_e2e::{Cluster, Scenario, bench, cluster::Tenancy, demo, image, install, paths};

/// Runs Countersign on a test cluster. CLUSTER_DIR, CLUSTER_PORT and CLUSTER_VERSION choose it.
#[derive(Parser)]
enum Task {
    /// Start a cluster that stays, or use the one that is up, and install the current build.
    Up {
        /// Install nothing.
        #[arg(long)]
        empty: bool,
    },
    /// Stop the cluster and erase it.
    Down,
    /// Install the current build and run scenarios, on the cluster that is up or else on a temporary one.
    Test {
        /// For the test binary, such as parts of the scenarios' names.
        #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
        arguments: Vec<String>,
    },
    /// Tell the story of one incident, on the cluster that is up or else on a temporary one.
    Demo,
    /// Measure the current build on a temporary cluster with a made-up estate.
    Bench(bench::Options),
    /// Pack an operator binary as an image archive.
    Image {
        program: PathBuf,
        archive: PathBuf,
        #[arg(long, default_value = image::OPERATOR)]
        name: String,
    },
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Up { empty } => up(empty),
        Task::Down => Cluster::find()?.map_or(Ok(()), Cluster::stop),
        Task::Test { arguments } => test(&arguments),
        Task::Demo => demo(),
        Task::Bench(options) => bench::run(options),
        Task::Image { program, archive, name } => image::operator(&program, &name, &archive).map(drop),
    }
}

fn up(empty: bool) -> Result<()> {
    let cluster = Cluster::running()?.map_or_else(Cluster::start, Ok)?;
    if !empty {
        install::deploy(&cluster)?;
    }
    println!("export KUBECONFIG={}", cluster.kubeconfig().display());
    Ok(())
}

fn demo() -> Result<()> {
    let tenancy = Tenancy::begin()?;
    install::deploy(&tenancy.cluster)?;
    tenancy.cluster.tool("kubectl").words("delete namespace shop --ignore-not-found").ok()?;
    demo::tell(&Scenario::new(&tenancy.cluster, "shop")?, anstream::stdout())
}

fn test(arguments: &[String]) -> Result<()> {
    let program = paths::program("scenarios")?;
    let listed = Command::new(&program).args(arguments).arg("--list").output()?.stdout;
    ensure!(String::from_utf8_lossy(&listed).contains(": test"), "no scenario matches {arguments:?}");
    let tenancy = Tenancy::begin()?;
    install::deploy(&tenancy.cluster)?;

    // Every scenario gets a thread and then waits for its turn, so the runner's notes on slow tests mean nothing.
    let mut scenarios = Command::new(program);
    scenarios.args(arguments).env("RUST_TEST_THREADS", "256").current_dir(paths::repository("e2e"));
    let mut scenarios = scenarios.stdout(Stdio::piped()).spawn()?;
    let lines = BufReader::new(scenarios.stdout.take().context("no output")?).lines().map_while(Result::ok);
    lines.filter(|line| !line.contains("has been running for over")).for_each(|line| println!("{line}"));
    ensure!(scenarios.wait()?.success(), "scenarios failed");
    Ok(())
}
