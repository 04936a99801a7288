//! `request` and `wait`

use chrono::Utc;
use countersign_crds::{RemediationRequest, RequestPhase, RequestSpec, Span};

use crate::{
    cluster::Cluster,
    error::{Error, Result},
    global::Global,
    output::Format,
    page::Page,
    requests::{self, Standing, flags::ActionFlags, view},
    target::Named,
    terminal,
};

/// Propose a change; it runs only after a person signs it
#[derive(Debug, clap::Args)]
#[command(
    subcommand_value_name = "ACTION",
    subcommand_help_heading = "Actions",
    after_help = "\
Examples:
  kubectl countersign request rollback deploy/web --reason 'crashes' --wait
  kubectl countersign request suggested shop/diagnose-b2n4q --finding 1
  kubectl countersign request node-debug node-1 --recipe disk --reason 'full'"
)]
pub struct Args {
    #[command(subcommand)]
    what: What,
    /// Why, in one line for the signers
    #[arg(long, global = true, value_name = "TEXT")]
    reason: Option<String>,
    /// The Investigation that led to this
    #[arg(long, global = true, value_name = "NAME")]
    investigation: Option<Named>,
    /// Ask for a redacted copy of the command's output
    #[arg(long, global = true)]
    share_output: bool,
    /// Wait for the outcome, for as long as `wait` does or for this long
    #[arg(long, global = true, value_name = "SPAN", num_args = 0..=1, require_equals = true)]
    wait: Option<Option<Span>>,
}

#[derive(Debug, clap::Subcommand)]
enum What {
    /// The action that a finding suggests
    #[command(after_help = "Examples:\n  kubectl countersign request suggested shop/diagnose-b2n4q --finding 1")]
    Suggested {
        /// The Investigation, as [NAMESPACE/]NAME
        name: Named,
        /// The finding's number; needed if several suggest an action
        #[arg(long, value_name = "N")]
        finding: Option<usize>,
    },
    #[command(flatten)]
    Action(ActionFlags),
}

impl Args {
    pub async fn run(self, global: &Global) -> Result<()> {
        let cluster = global.connect_to_ask().await?;
        let (namespace, spec) = match self.what {
            What::Suggested { name, finding } => requests::suggested(&cluster, &name, finding).await?,
            What::Action(_) if self.reason.is_none() => return Err(Error::user("tell the signers why, with --reason")),
            What::Action(flags) => (cluster.profile.namespace.clone(), RequestSpec::new("", flags.action()?)),
        };
        let spec = RequestSpec {
            reason: self.reason.unwrap_or(spec.reason),
            investigation: self.investigation.map(|named| named.name).or(spec.investigation),
            share_output: self.share_output,
            ..spec
        };
        let submitting = requests::submit(&cluster, &namespace, spec);
        let request = terminal::with_progress(global.output, "Planning", submitting).await?;
        let standing = Standing::of(&cluster, request).await;
        let Some(limit) = self.wait.filter(|_| !standing.status().phase.is_final()) else {
            return report(global, &cluster, &standing, true);
        };
        if global.output == Format::Text {
            report(global, &cluster, &standing, true)?;
        }
        await_outcome(global, &cluster, standing.request, limit.unwrap_or_else(|| patience(global))).await
    }
}

/// Wait for the outcome of a request
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Waits for 15m, or 50s with -o envelope, unless --timeout says otherwise.

Examples:
  kubectl countersign wait shop/rollback-x7k2p")]
pub struct Wait {
    /// The request, as [NAMESPACE/]NAME
    name: Named,
}

impl Wait {
    pub async fn run(self, global: &Global) -> Result<()> {
        let cluster = global.connect().await?;
        let request = requests::get(&cluster, &self.name).await?;
        await_outcome(global, &cluster, request, patience(global)).await
    }
}

fn patience(global: &Global) -> Span {
    global.timeout_or(if global.output == Format::Envelope { requests::AGENT_WAIT } else { requests::PERSON_WAIT })
}

pub async fn await_outcome(
    global: &Global,
    cluster: &Cluster,
    mut request: RemediationRequest,
    limit: Span,
) -> Result<()> {
    let deadline = Utc::now() + limit.delta();
    loop {
        let (before, left) = (request.phase(), Span::of(deadline - Utc::now() + chrono::TimeDelta::milliseconds(500)));
        if before.is_final() || left.as_secs() == 0 {
            break;
        }
        let following = requests::follow(cluster, &mut request, left, |now| now != before);
        terminal::with_progress(global.output, &format!("{before:?}"), following).await?;
    }
    let standing = Standing::of(cluster, request).await;
    report(global, cluster, &standing, false)?;
    if global.output != Format::Envelope && !standing.status().phase.is_final() {
        return Err(Error::user(format!("it did not finish within {limit}, and still stands")));
    }
    Ok(())
}

fn report(global: &Global, cluster: &Cluster, standing: &Standing, with_plan: bool) -> Result<()> {
    match global.output {
        Format::Envelope => {
            global.reply(standing.envelope());
            return Ok(());
        }
        Format::Text => {
            let mut page = Page::for_stdout();
            if let Some(approval) = standing.approval.as_ref().filter(|_| with_plan) {
                view::approval(&mut page, approval, &cluster.profile.context, Utc::now());
            }
            view::standing(page.blank(), standing);
            page.print();
        }
        data => data.data(&standing.request)?,
    }
    match standing.status() {
        status if !status.phase.is_final() || status.phase == RequestPhase::Succeeded => Ok(()),
        _ if global.output == Format::Text => Err(Error::already_shown()),
        status => Err(Error::user(standing.headline()).hint(&countersign_crds::text::escape(&status.message))),
    }
}
