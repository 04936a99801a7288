//! `mcp`

use rmcp::ServiceExt;

use crate::{
    checks::SourceFlags,
    error::{Error, Result},
    global::Global,
    mcp::Server,
};

/// Serve the MCP tools on standard input and output
#[derive(Debug, clap::Args)]
#[command(after_help = "\
It stays on the cluster that it starts with. It refuses an identity that can
sign, except with --local, which offers only the read-only tools.

Examples:
  kubectl countersign mcp --kubeconfig agent.yaml
  kubectl countersign mcp --local --context staging")]
pub struct Args {
    #[command(flatten)]
    source: SourceFlags,
}

impl Args {
    pub async fn run(self, global: &Global) -> Result<()> {
        if self.source.from.iter().any(|path| path.as_os_str() == "-") {
            return Err(Error::user("standard input carries the MCP messages; give --from a file or folder"));
        }
        let server = Server::start(self.source.open(global).await?, global.namespace.clone()).await?;
        let running = server.serve(rmcp::transport::stdio()).await;
        let running = running.map_err(|why| Error::user(format!("no MCP client spoke to this server: {why}")))?;
        running.waiting().await.map(drop).map_err(Error::infra)
    }
}
