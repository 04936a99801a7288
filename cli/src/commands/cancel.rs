//! `cancel`

use crate::{
    error::{Error, Result},
    global::Global,
    output::Format,
    page::Page,
    requests::{self, Standing, approvals, view},
    target::Named,
};

/// Cancel a request, as its requester or as a signer
#[derive(Debug, clap::Args)]
#[command(after_help = "\
A running command is stopped. A change that was already made stays.

Examples:
  kubectl countersign cancel shop/rollback-x7k2p")]
pub struct Args {
    /// The request or its Approval, as [NAMESPACE/]NAME
    name: Named,
}

impl Args {
    pub async fn run(self, global: &Global) -> Result<()> {
        let cluster = global.connect().await?;
        let request = match requests::get(&cluster, &self.name).await {
            Ok(request) => request,
            Err(_) => {
                let approval =
                    cluster.within(approvals::find(&cluster, &self.name, global.namespace.is_some())).await?;
                requests::behind(&cluster, &approval).await?
            }
        };
        let standing = Standing::of(&cluster, requests::cancel(&cluster, request).await?).await;
        match global.output {
            Format::Envelope => {
                global.reply(standing.envelope());
                return Ok(());
            }
            Format::Text => {
                let mut page = Page::for_stdout();
                view::standing(&mut page, &standing);
                page.print();
            }
            data => data.data(&standing.request)?,
        }
        if !standing.status().phase.is_final() {
            return Err(Error::infra("the cancellation is stored, but the operator has not ended the request yet"));
        }
        Ok(())
    }
}
