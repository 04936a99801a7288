//! `logs`

use countersign_crds::envelope::{Envelope, Render};

use super::check;
use crate::{
    checks::{
        SourceFlags,
        question::{Ask, Logs},
    },
    error::{Error, Result},
    global::Global,
    live::{
        follow::{self, Stream},
        pane::{self, Access},
    },
    output::Format,
    page::{PLAIN, Page},
};

/// Summarise a workload's logs, or follow them live
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kubectl countersign logs deploy/web --since 1h --grep 'timeout|refused'
  kubectl countersign logs deploy/web --follow
  kubectl countersign logs -l app=web --follow --pane -o envelope")]
pub struct Args {
    #[command(flatten)]
    flags: Logs,
    #[command(flatten)]
    source: SourceFlags,
    #[command(flatten)]
    live: Live,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Live logs, read with your own rights")]
struct Live {
    /// Stream the lines of all matching pods, new ones too
    #[arg(short, long, conflicts_with_all = ["from", "previous", "all_namespaces"])]
    follow: bool,
    /// Stream into a tmux pane, for the person's eyes only
    #[arg(long, conflicts_with_all = ["from", "previous", "all_namespaces"])]
    pane: bool,
    /// Redact the pane, and let the agent read it with --read-pane
    #[arg(long, requires = "pane", conflicts_with = "detach")]
    trust_pane: bool,
    /// Leave the agent no handle on the pane
    #[arg(long, requires = "pane")]
    detach: bool,
    /// Print the newest lines of a trusted pane
    #[arg(long, value_name = "PANE", conflicts_with_all = ["follow", "pane", "close_pane", "target"])]
    read_pane: Option<String>,
    /// Close a pane that was not detached
    #[arg(long, value_name = "PANE", conflicts_with_all = ["follow", "pane", "target"])]
    close_pane: Option<String>,
    /// Hide credentials and personal data in the stream
    #[arg(long, requires = "follow", conflicts_with = "pane")]
    redact: bool,
}

impl Args {
    pub async fn run(self, global: &Global) -> Result<()> {
        let Self { flags, source, live } = self;
        if let Some(id) = &live.read_pane {
            return say(global, pane::read(id).await?);
        }
        if let Some(id) = &live.close_pane {
            pane::close(id).await?;
            return say(global, Envelope::ok(Render::Verbatim, "Closed the pane.", None));
        }
        let question = flags.question()?;
        if !live.follow && !live.pane {
            return check::run(question, source, global).await;
        }
        if !live.pane && global.output != Format::Text {
            return Err(Error::user("a live stream is for a person; add --pane, or leave out --follow for a summary"));
        }
        let cluster = global.connect().await?;
        let stream = cluster.within(Stream::prepare(&cluster, &question.spec, live.redact)).await?;
        if !live.pane {
            return follow::run(stream).await;
        }
        let access = match live {
            Live { trust_pane: true, .. } => Access::Read,
            Live { detach: true, .. } => Access::None,
            Live { .. } => Access::Close,
        };
        say(global, pane::open(global, &cluster.profile, &question.spec, access).await?)
    }
}

fn say(global: &Global, envelope: Envelope) -> Result<()> {
    match global.output {
        Format::Envelope => global.reply(envelope),
        Format::Text => {
            let mut page = Page::for_stdout();
            envelope.text().lines().for_each(|line| _ = page.line(PLAIN, line));
            envelope.untrusted.iter().flat_map(|it| it.lines()).for_each(|line| _ = page.quote(0, line));
            page.print();
        }
        data => data.data(&envelope)?,
    }
    Ok(())
}
