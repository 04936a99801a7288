//! Where things are.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

/// A path in the repository.
pub fn repository(relative: &str) -> PathBuf {
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    package.parent().unwrap_or(package).join(relative)
}

/// The folder with the programs that were built together with this one.
pub fn programs() -> Result<PathBuf> {
    let this = std::env::current_exe()?;
    let folder = this.ancestors().skip(1).find(|folder| !folder.ends_with("deps"));
    Ok(folder.context("this program is in no folder")?.to_owned())
}

/// One of those programs.
pub fn program(name: &str) -> Result<PathBuf> {
    let path = programs()?.join(name);
    ensure!(path.exists(), "{} is missing; run `make build`", path.display());
    Ok(path)
}
