//! The Countersign kubectl plugin and MCP server.

/// The end of a `--help`.
macro_rules! examples {
    ($($arguments:literal),+) => {
        concat!("Examples:", $("\n  kubectl countersign ", $arguments),+)
    };
}

mod checks;
mod cluster;
mod commands;
mod error;
mod evidence;
mod files;
mod global;
mod identity;
mod leftovers;
mod live;
mod mcp;
mod output;
mod page;
mod requests;
mod setup;
mod shell;
mod skills;
mod target;
mod terminal;
#[cfg(test)]
mod tests;
mod watch;

use std::{ffi::OsString, process::exit};

use clap::Parser;
use countersign_crds::envelope::{Envelope, Render};

use crate::{
    commands::Command,
    error::{Error, Result},
    global::Global,
    output::Format,
};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const EXAMPLES: &str = "\
Examples:
  kubectl countersign investigate deploy/checkout -n shop
  kubectl countersign request rollback deploy/checkout -n shop --reason crashes
  kubectl countersign inbox
  kubectl countersign status --local";

/// Find out what is wrong in a cluster, and change it only after a person signs.
#[derive(Debug, Parser)]
#[command(name = "kubectl-countersign", bin_name = "kubectl countersign", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: Global,
}

fn main() {
    let arguments: Vec<OsString> = std::env::args_os().collect();
    if arguments.get(1).is_some_and(|first| first == evidence::worker::ARGUMENT) {
        exit(evidence::worker::main().is_err().into());
    }
    if let Some(candidates) = commands::completion::for_kubectl(&arguments) {
        return output::print(&candidates);
    }
    let Cli { command, global } = match Cli::try_parse_from(&arguments) {
        Ok(cli) => cli,
        Err(usage) if Format::envelope_is_among(&arguments) => return output::envelope(&usage_envelope(&usage)),
        Err(usage) => usage.exit(),
    };
    let serves = matches!(command, Command::Mcp(_));
    let Err(error) = run(command, &global) else { return };
    // The MCP server's standard output carries nothing but MCP.
    if global.output == Format::Envelope && !serves {
        return global.reply(error.envelope());
    }
    terminal::error(&error);
    exit(1)
}

fn run(command: Command, global: &Global) -> Result<()> {
    // Two workers at least, so that deadlines fire while a credential plugin blocks one.
    let workers = std::thread::available_parallelism().map_or(2, |cores| cores.get().clamp(2, 4));
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(workers).enable_all().build();
    let runtime = runtime.map_err(|error| Error::infra(format!("cannot start: {error}")))?;
    let result = runtime.block_on(command.run(global));
    // Work that has passed its deadline must not hold up the exit.
    runtime.shutdown_background();
    result
}

fn usage_envelope(usage: &clap::Error) -> Envelope {
    let text = usage.render().to_string();
    if usage.use_stderr() {
        return Error::user(text.trim_start_matches("error: ").trim_end()).envelope();
    }
    Envelope::ok(Render::Verbatim, &text, None)
}
