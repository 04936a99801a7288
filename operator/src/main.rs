//! The Countersign operator: how it starts, leads and stops.

mod access;
mod actions;
mod admission;
mod api;
mod audit;
mod clock;
mod config;
mod context;
mod ending;
mod gate;
mod health;
mod investigations;
mod keys;
mod lease;
mod logging;
mod metrics;
mod notify;
mod planning;
mod policy;
mod quota;
mod requests;
mod retry;
mod seal;
mod signers;
mod watch;
mod webhook;

use std::{
    convert::Infallible,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    num::NonZero,
    sync::Arc,
    time::Duration,
};

use anyhow::Context as _;
use countersign_diagnose::redact::Redactor;
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
    task::JoinSet,
};
use tokio_util::sync::CancellationToken;

use crate::{config::Config, context::Context, health::Health, lease::Election, webhook::Certificate};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Two keep admission answering beside a long analysis; more than four would only cost memory on a large node.
const THREADS: std::ops::RangeInclusive<usize> = 2..=4;
/// How long readiness waits for the cache. A kind that takes longer shows as stale, and must not hold up signatures.
const FILL_CACHE: Duration = Duration::from_secs(60);
/// How long admission goes on after the signal to stop, while the Service's endpoints move.
const DRAIN: Duration = Duration::from_secs(5);
/// How long the calls in flight then get.
const LAST_CALLS: Duration = Duration::from_secs(10);

fn main() -> anyhow::Result<()> {
    let path = std::env::var_os("COUNTERSIGN_CONFIG").context("set COUNTERSIGN_CONFIG to the configuration file")?;
    let config = Config::load(path.as_ref())?;
    let redactor = Arc::new(Redactor::new(&config.redaction.patterns)?);
    logging::init(&config.log_level, redactor.clone()).context("logLevel is error, warn, info, debug or trace")?;
    let threads = std::thread::available_parallelism().map_or(1, NonZero::get).clamp(*THREADS.start(), *THREADS.end());
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build()?;
    let ended = runtime.block_on(run(config, redactor));
    runtime.shutdown_timeout(Duration::from_secs(1));
    ended
}

async fn run(config: Config, redactor: Arc<Redactor>) -> anyhow::Result<()> {
    let mut stop = std::pin::pin!(stop_signal()?);
    let pod = std::env::var("POD_NAME").or_else(|_| keys::random_hex(8))?;
    tracing::info!(version = env!("CARGO_PKG_VERSION"), "starting");
    let health = Health::starting();
    tokio::spawn(health.clone().serve(listen(config.ports.metrics).await?));
    let port = listen(config.ports.webhook).await?;
    let client = countersign_collect::client::connect(kube::Config::infer().await?)?;

    // None of these ends of its own accord. If one does, the process ends too and the kubelet starts another.
    let mut upkeep = JoinSet::new();
    upkeep.spawn(actions::leftovers::expire_loans(client.clone()));
    let closing = CancellationToken::new();
    let start = async {
        let context = Context::new(config, client, redactor, &pod).await?;
        health.report_metrics_of(context.clone());
        let certificate = Arc::new(Certificate::default());
        upkeep.spawn(clock::maintain(context.client.clone()));
        upkeep.spawn(context.sources.cache.clone().run());
        upkeep.spawn(context.keys.clone().maintain(context.metrics.clone()));
        upkeep.spawn(certificate.clone().maintain(context.clone()));

        let admission = admission::Admission::start(context.clone());
        let server =
            tokio::spawn(webhook::serve(port, certificate.clone(), context.clone(), admission, closing.clone()));

        health.unready("publishing the webhook's certificate");
        certificate.trusted().await;
        health.unready("filling the cache");
        let _ = tokio::time::timeout(FILL_CACHE, context.sources.cache.caught_up(|kind| !kind.is_optional())).await;
        health.ready();
        anyhow::Ok((context, server))
    };
    let (context, server) = tokio::select! {
        started = start => started?,
        () = &mut stop => return Ok(()),
    };

    let mut election = Election::new(&context, pod);
    let ended = tokio::select! {
        failed = campaign(&mut election, &context) => failed.map(|_| ()),
        _ = upkeep.join_next() => Err(anyhow::anyhow!("the upkeep of the keys or the cache stopped")),
        () = stop => Ok(()),
    };

    health.unready("shutting down");
    let (released, ()) = tokio::join!(election.release(), tokio::time::sleep(DRAIN));
    if let Err(error) = released {
        tracing::warn!(%error, "cannot release the Lease");
    }
    closing.cancel();
    let _ = tokio::time::timeout(LAST_CALLS, async { (server.await, context.audit.flush().await) }).await;
    ended
}

/// Runs the controllers whenever this replica holds the Lease.
async fn campaign(election: &mut Election, context: &Arc<Context>) -> anyhow::Result<Infallible> {
    loop {
        let ended = election.lead(control(context.clone())).await;
        context.metrics.set_leader(false);
        anyhow::ensure!(ended.is_none(), "a controller stopped");
    }
}

/// The leader's work. Dropping it stops all of it.
async fn control(context: Arc<Context>) {
    context.metrics.set_leader(true);
    retry::until_done("read the audit", || context.audit.reload()).await;
    let mut controllers = JoinSet::new();
    controllers.spawn(audit::maintain(context.clone()));
    controllers.spawn(investigations::run(context.clone()));
    controllers.spawn(quota::save_checkpoints(context.clone()));
    controllers.spawn(requests::run(context.clone()));
    controllers.join_next().await;
}

/// Listens on IPv6 and IPv4, or on IPv4 alone where the node has no IPv6.
async fn listen(port: u16) -> anyhow::Result<TcpListener> {
    let addresses = [SocketAddr::from((Ipv6Addr::UNSPECIFIED, port)), (Ipv4Addr::UNSPECIFIED, port).into()];
    TcpListener::bind(&addresses[..]).await.with_context(|| format!("cannot listen on port {port}"))
}

fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}
