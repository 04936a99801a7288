//! `show`

use chrono::Utc;

use crate::{
    error::Result,
    global::Global,
    output::Format,
    page::Page,
    requests::{self, Standing, approvals, view},
    target::Named,
    terminal,
};

/// Show a request's plan, signatures and state
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  kubectl countersign show shop/rollback-x7k2p")]
pub struct Args {
    /// The Approval or its request, as [NAMESPACE/]NAME
    name: Named,
}

impl Args {
    pub async fn run(self, global: &Global) -> Result<()> {
        let cluster = global.connect().await?;
        let mut approval = cluster.within(approvals::find(&cluster, &self.name, global.namespace.is_some())).await?;
        if global.output != Format::Envelope && approvals::is_waiting(&approval, Utc::now()) {
            match cluster.within(approvals::reveal(&cluster, &approval)).await {
                Ok(revealed) => approval = revealed,
                Err(error) => terminal::warn(&format!("the diff is shown redacted: {error}")),
            }
        }
        match global.output {
            Format::Text => {
                let mut page = Page::for_stdout();
                view::approval(&mut page, &approval, &cluster.profile.context, Utc::now());
                page.print();
            }
            Format::Envelope => {
                let request = requests::behind(&cluster, &approval).await?;
                global.reply(Standing { request, approval: Some(approval) }.envelope());
            }
            data => data.data(&approval)?,
        }
        Ok(())
    }
}
