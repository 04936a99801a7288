//! `forget`

use countersign_crds::envelope::{Envelope, Render};
use serde_json::json;

use crate::{
    error::Result,
    evidence::cache,
    global::Global,
    output::Format,
    page::{PLAIN, Page},
};

/// Clear the cached evidence on this machine; the cluster is not touched
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  kubectl countersign forget\n  kubectl countersign forget --all")]
pub struct Args {
    /// Of every cluster, not only of this context's and of --from
    #[arg(long)]
    all: bool,
}

impl Args {
    pub async fn run(self, global: &Global) -> Result<()> {
        let profile = match global.profile().await {
            Err(why) if global.context.is_some() || global.kubeconfig.is_some() => return Err(why),
            // Whoever uses only --from has no kubeconfig.
            profile => profile.ok(),
        };
        let removed: Vec<_> =
            cache::forget(profile.as_ref(), self.all)?.iter().map(|it| it.display().to_string()).collect();
        let said = match (removed.is_empty(), self.all) {
            (true, _) => "Nothing was cached.",
            (false, true) => "Cleared all cached evidence.",
            (false, false) => "Cleared the cached evidence of this cluster and of --from.",
        };
        match global.output {
            Format::Text => Page::for_stdout().line(PLAIN, said).print(),
            Format::Envelope => global.reply(Envelope::ok(Render::Verbatim, said, Some(json!({"removed": removed})))),
            data => data.data(&json!({"removed": removed}))?,
        }
        Ok(())
    }
}
