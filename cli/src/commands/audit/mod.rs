//! `audit`

mod list;
mod source;
mod verify;

use std::io::{BufWriter, Write};

use countersign_crds::audit::{Chain, Report};

use self::source::Source;
pub use self::source::{find_audit_namespace, verify_stored_audit};
use crate::{
    error::{Error, Result},
    global::Global,
    output,
};

/// Read, verify and export the signed record of what was asked, signed and done
#[derive(Debug, clap::Args)]
#[command(after_help = examples!("audit list --since 24h", "audit verify"))]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    List(list::Args),
    Verify(verify::Args),
    Export(Export),
}

impl Args {
    pub async fn run(self, global: &Global) -> Result<()> {
        global.refuse_envelope("audit")?;
        match self.command {
            Command::List(args) => args.run(global).await,
            Command::Verify(args) => args.run(global).await,
            Command::Export(args) => args.run(global).await,
        }
    }
}

/// Print the stored lines, to keep or to verify offline
#[derive(Debug, clap::Args)]
#[command(after_help = examples!("audit export > audit.jsonl"))]
struct Export {
    #[command(flatten)]
    source: Source,
}

impl Export {
    async fn run(self, global: &Global) -> Result<()> {
        let mut out = BufWriter::new(std::io::stdout());
        // Unlike a view, an export that is cut short by a full disk must not pass for a whole one.
        let failed = |error| Error::infra(format!("cannot write the export: {error}"));
        // Only a line that was tampered with has anything to escape.
        let write = |line: &str| writeln!(out, "{}", output::safe_json(line)).map_err(failed);
        let report = self.source.read(global, global.namespace.as_deref(), &Chain::ALL, write).await?;
        out.flush().map_err(failed)?;
        verdict(report.as_ref())
    }
}

/// Whatever was printed, a bad chain ends in an error.
fn verdict(report: Option<&Report>) -> Result<()> {
    match report.map(Report::first_fault) {
        Some(Some(fault)) => return Err(Error::infra(format!("the audit does not verify: {fault}"))),
        Some(None) => {}
        None => crate::terminal::warn("these entries are not verified; give --public-key to have them checked"),
    }
    Ok(())
}
