//! The long runs behind `make chaos`.

use std::time::Duration;

use anyhow::Result;
use clap::Parser;
use countersign_e2e::{block_on, chaos, cluster::Tenancy, exclusive, install};

/// Tries Countersign hard, on the cluster that is up or else on a temporary one.
#[derive(Parser)]
enum Task {
    /// Hit signed requests with faults, one each.
    Faults {
        #[arg(long, default_value_t = chaos::EVERY_STEP)]
        count: usize,
        #[arg(long, default_value_t = 1)]
        seed: u64,
    },
    /// Keep the operator busy, and check that nothing grows.
    Soak {
        #[arg(long, default_value_t = 60)]
        minutes: u64,
    },
    /// Be the proxy, inside the cluster.
    #[command(hide = true)]
    Proxy,
}

fn main() -> Result<()> {
    let on_a_cluster = |name, run: &dyn Fn(&countersign_e2e::Scenario) -> Result<()>| {
        let tenancy = Tenancy::begin()?;
        install::deploy(&tenancy.cluster)?;
        exclusive(name, run)
    };
    match Task::parse() {
        Task::Faults { count, seed } => on_a_cluster("faults", &|s| chaos::faults(s, seed, count)),
        Task::Soak { minutes } => on_a_cluster("soak", &|s| chaos::soak::run(s, Duration::from_secs(60 * minutes))),
        Task::Proxy => block_on(chaos::serve_proxy()),
    }
}
