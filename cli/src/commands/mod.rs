//! The commands. Each file holds one, or a few that differ only in their arguments.

mod attach;
mod audit;
mod cancel;
mod check;
mod cleanup;
pub mod completion;
mod doctor;
mod evidence;
mod forget;
mod inbox;
mod logs;
mod mcp;
mod request;
mod setup;
mod share;
mod show;
mod sign;

use countersign_crds::Decision;

use crate::{checks::question, error::Result, global::Global};

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Find the root causes of what is wrong with an object or a namespace
    #[command(after_help = examples!(
        "investigate deploy/checkout -n shop",
        "investigate -A -o envelope",
        "investigate -n shop --local",
        "investigate --from dump.yaml"
    ))]
    Investigate(check::Args<question::Investigate>),
    /// Summarise the whole cluster, or with -n one namespace
    #[command(after_help = examples!("status", "status -n shop --local"))]
    Status(check::Args<question::Status>),
    /// Group recent events by reason, warnings first
    #[command(after_help = examples!("events -A --window 30m", "events deploy/web -n shop"))]
    Events(check::Args<question::Events>),
    Logs(logs::Args),
    /// Report CPU and memory use
    #[command(after_help = examples!("metrics -A", "metrics deploy/web --window 6h"))]
    Metrics(check::Args<question::Metrics>),
    /// Check Karpenter's pools, claims and pending pods
    #[command(after_help = examples!("karpenter"))]
    Karpenter(check::Args<question::Karpenter>),
    /// Audit security, networking, cost or outdated versions
    #[command(after_help = examples!("scan security -A --part rbac", "scan network -n shop", "scan cost -A --window 7d"))]
    Scan(check::Args<question::Scan>),
    Evidence(evidence::Args),
    Request(request::Args),
    Wait(request::Wait),
    Cancel(cancel::Args),
    Inbox(inbox::Args),
    Show(show::Args),
    /// Read a plan and sign it
    #[command(after_help = examples!(
        "approve shop/rollback-x7k2p --wait",
        "approve shop/rollback-x7k2p-3fa9c1d27be04a55 --yes"
    ))]
    Approve(sign::Args),
    /// Read a plan and refuse it
    #[command(after_help = examples!("deny shop/rollback-x7k2p -m 'fixing forward'"))]
    Deny(sign::Args),
    Attach(attach::Args),
    Share(share::Args),
    Cleanup(cleanup::Args),
    Setup(setup::Args),
    Mcp(mcp::Args),
    Doctor(doctor::Args),
    Forget(forget::Args),
    Audit(audit::Args),
    Completion(completion::Args),
}

impl Command {
    pub async fn run(self, global: &Global) -> Result<()> {
        match self {
            Self::Investigate(args) => args.run(global).await,
            Self::Status(args) => args.run(global).await,
            Self::Events(args) => args.run(global).await,
            Self::Logs(args) => args.run(global).await,
            Self::Metrics(args) => args.run(global).await,
            Self::Karpenter(args) => args.run(global).await,
            Self::Scan(args) => args.run(global).await,
            Self::Evidence(args) => args.run(global).await,
            Self::Request(args) => args.run(global).await,
            Self::Wait(args) => args.run(global).await,
            Self::Cancel(args) => args.run(global).await,
            Self::Inbox(args) => args.run(global).await,
            Self::Show(args) => args.run(global).await,
            Self::Approve(args) => args.run(Decision::Approved, global).await,
            Self::Deny(args) => args.run(Decision::Denied, global).await,
            Self::Attach(args) => args.run(global).await,
            Self::Share(args) => args.run(global).await,
            Self::Cleanup(args) => args.run(global).await,
            Self::Setup(args) => args.run(global).await,
            Self::Mcp(args) => args.run(global).await,
            Self::Doctor(args) => args.run(global).await,
            Self::Forget(args) => args.run(global).await,
            Self::Audit(args) => args.run(global).await,
            Self::Completion(args) => args.run(global),
        }
    }
}
