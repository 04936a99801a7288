//! The MCP server that ours is measured against.

use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::{Cmd, paths};

const PEER: &str = "kubernetes-mcp-server";
const VERSION: &str = "0.0.67";
pub const ARGUMENTS: &str = "--read-only --toolsets core";

/// Installs it beside the build, and returns its own binary, without the launcher.
pub fn install() -> Result<PathBuf> {
    let folder = paths::programs()?.join(format!("{PEER}-{VERSION}"));
    let package = format!("{PEER}-linux-{}", if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" });
    let program = folder.join("node_modules").join(&package).join("bin").join(&package);
    if !program.exists() {
        let install = Cmd::new("npm").words("install --ignore-scripts --prefix").arg(&folder);
        install
            .arg(format!("{PEER}@{VERSION}"))
            .ok()
            .context("cannot install the peer; install npm, or pass --alone")?;
    }
    Ok(program)
}
