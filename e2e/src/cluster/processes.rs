//! The processes on the test cluster's node.

use anyhow::{Context, Result, ensure};

use super::{Cluster, Provider};
use crate::wait_until;

impl Cluster {
    /// The id of the process in one of the operator's pods.
    pub fn process_in(&self, pod: &str) -> Result<u32> {
        self.process_with(&format!("-z POD_NAME={pod} /proc/[0-9]*/environ"))
    }

    fn daemon(&self, name: &str) -> Result<u32> {
        // The kernel keeps 15 characters of a name.
        self.process_with(&format!("{name:.15} /proc/[0-9]*/comm"))
    }

    fn process_with(&self, line: &str) -> Result<u32> {
        let found = self.on_node("sh -c").arg(format!("grep -lx {line} 2>/dev/null | cut -d/ -f3")).ok()?;
        found.trim().parse().with_context(|| format!("looking for {line} found {found:?}"))
    }

    /// Sends a signal, such as `STOP` or `KILL`.
    pub fn signal(&self, process: u32, signal: &str) -> Result<()> {
        self.on_node("sh -c").arg(format!("kill -{signal} {process}")).ok().map(drop)
    }

    /// Stops a part of the control plane, or kube-proxy, for the rest of the cluster's life.
    pub fn halt(&self, daemon: &str) -> Result<()> {
        self.signal(self.daemon(daemon)?, "STOP")?;
        // The kubelet would replace a static pod that stops answering.
        if self.provider == Provider::Kind {
            self.on_node(&format!("rm -f /etc/kubernetes/manifests/{daemon}.yaml")).ok()?;
        }
        Ok(())
    }

    /// Kills the API server, and waits until its successor serves.
    pub fn restart_api_server(&self) -> Result<()> {
        let old = self.daemon("kube-apiserver")?;
        self.signal(old, "KILL")?;
        wait_until("the API server", || {
            ensure!(self.daemon("kube-apiserver")? != old, "it has not ended");
            self.tool("kubectl").words("get --raw /readyz").ok().map(drop)
        })
    }
}
