//! `evidence`

use crate::{
    error::{Error, Result},
    evidence::{self, cache::Cache, jq},
    global::Global,
    output::{self, Format},
};

const MAX_OUTPUT_BYTES: usize = 16 << 20;

/// Query the bulk data behind an answer with jq
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kubectl countersign evidence --jq 'keys'
  kubectl countersign evidence -r --jq '.findings[].code'
  kubectl countersign evidence shop/why-checkout > evidence.json")]
pub struct Args {
    /// The evidence, Investigation or request, as [NAMESPACE/]NAME [default: the latest answer]
    id: Option<String>,
    /// A jq filter
    #[arg(long, value_name = "FILTER", allow_hyphen_values = true)]
    jq: Option<String>,
    /// Print strings without quotes
    #[arg(short, long)]
    raw_output: bool,
    /// Leave out this many results
    #[arg(long, default_value_t = 0, value_name = "N")]
    skip: usize,
}

impl Args {
    pub async fn run(self, global: &Global) -> Result<()> {
        let json = self.load(global).await?;
        if global.output == Format::Envelope {
            global.reply(evidence::query(json, self.jq.as_deref(), self.raw_output, self.skip).await?);
            return Ok(());
        }
        let filter = self.jq.unwrap_or_else(|| ".".into());
        let results = jq::run(jq::Query { filter, skip: self.skip, max_bytes: MAX_OUTPUT_BYTES }, json).await?;
        if results.cut {
            return Err(Error::user("the filter gives more than 16 MiB; narrow it"));
        }
        for line in &results.lines {
            match serde_json::from_str::<serde_json::Value>(line) {
                Ok(value) if !value.is_string() => {
                    output::print(if global.output == Format::Yaml { "---\n" } else { "" });
                    global.output.data(&value)?;
                }
                _ => output::print(&(jq::line(line, self.raw_output) + "\n")),
            }
        }
        Ok(())
    }

    async fn load(&self, global: &Global) -> Result<Vec<u8>> {
        let files = Cache::of_files()?;
        // Answers from saved files need no kubeconfig.
        let cluster = global.profile().await.and_then(|profile| Cache::of(&profile));
        let latest = || cluster.iter().chain([&files]).filter_map(Cache::latest).max().map(|(_, id)| id);
        let Some(id) = self.id.clone().or_else(latest) else {
            return Err(Error::user("nothing is cached yet; run a check first, or name an Investigation"));
        };
        if id.starts_with("files:") {
            return evidence::load(&files, None, &id).await;
        }
        let cache = cluster?;
        // The cache goes by context, so a pin that was given beside it has to be held against the cluster itself.
        if global.pin.is_some() {
            global.connect().await?;
        }
        match cache.read(&id) {
            Some(json) => Ok(json),
            None => evidence::load(&cache, Some(&global.connect().await?), &id).await,
        }
    }
}
