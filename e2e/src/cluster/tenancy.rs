//! Leaves nothing running, however this process ends.

use std::{
    os::unix::process::CommandExt,
    process::{Child, Command, Stdio},
};

use anyhow::Result;

use crate::{Cluster, paths};

/// The use of a cluster: the one that is up, or else one that lasts as long as this value.
pub struct Tenancy {
    /// The cluster.
    pub cluster: Cluster,
    _janitor: Option<Janitor>,
}

impl Tenancy {
    /// Finds or starts the cluster.
    pub fn begin() -> Result<Self> {
        if let Some(cluster) = Cluster::running()? {
            return Ok(Self { cluster, _janitor: None });
        }
        let janitor = Janitor::hire()?;
        Ok(Self { cluster: Cluster::start()?, _janitor: Some(janitor) })
    }
}

/// Stops the cluster when its input closes, which even SIGKILL brings about. Ctrl-C does not reach its process group.
struct Janitor(Child);

impl Janitor {
    fn hire() -> Result<Self> {
        let mut shell = Command::new("sh");
        shell.args(["-c", r#"read -r _; exec "$0" down"#]).arg(paths::program("e2e")?);
        Ok(Self(shell.stdin(Stdio::piped()).process_group(0).spawn()?))
    }
}

impl Drop for Janitor {
    fn drop(&mut self) {
        // Waiting closes its input first.
        let _ = self.0.wait();
    }
}
