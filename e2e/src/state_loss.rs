//! Deletes or rewinds the operator's stored state, its audit and its keys, while no replica runs.

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::{ConfigMap, Pod, Secret};
use kube::ResourceExt;
use serde_json::json;

use crate::{Cluster, User, audit, install, wait_until};

/// What happens to the operator's state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StateLoss {
    /// The audit is deleted.
    AuditDeleted,
    /// The audit is replaced by the backup's.
    AuditRestored,
    /// The key Secret is deleted.
    KeysDeleted,
}

/// A copy of the audit and the keys.
pub struct Backup {
    cluster: Cluster,
    system: User,
    audit: Vec<ConfigMap>,
    keys: Secret,
}

impl Backup {
    /// Copies the current state.
    pub fn create(cluster: &Cluster) -> Result<Self> {
        let system = cluster.user("admin", install::NAMESPACE)?;
        let audit = audit::save_config_maps(&system)?;
        let keys = system.get("countersign-keys")?;
        Ok(Self { cluster: cluster.clone(), system, audit, keys })
    }

    /// Kills every replica, applies `loss`, and starts the operator again. `when_stopped` runs in between.
    pub fn apply_loss(&self, loss: StateLoss, when_stopped: impl FnOnce() -> Result<()>) -> Result<()> {
        self.restart_operator(|| {
            when_stopped()?;
            match loss {
                StateLoss::AuditDeleted => self.replace_audit(&[]),
                StateLoss::AuditRestored => self.replace_audit(&self.audit),
                StateLoss::KeysDeleted => self.system.kubectl("delete secret countersign-keys").ok().map(drop),
            }
        })
    }

    fn replace_audit(&self, config_maps: &[ConfigMap]) -> Result<()> {
        audit::delete_config_maps(&self.system)?;
        audit::restore_objects(&self.system, config_maps)
    }

    /// Puts the audit and the keys back as they were.
    pub fn restore(&self) -> Result<()> {
        self.restart_operator(|| {
            self.system.kubectl("delete secret countersign-keys --ignore-not-found").ok()?;
            audit::restore_objects(&self.system, std::slice::from_ref(&self.keys))?;
            self.replace_audit(&self.audit)
        })
    }

    fn restart_operator(&self, when_stopped: impl FnOnce() -> Result<()>) -> Result<()> {
        let scale_to =
            |replicas: usize| self.system.patch("deployment/countersign", json!({"spec": {"replicas": replicas}})).ok();
        let pods = self.system.list::<Pod>(install::SELECTOR)?;
        let processes = pods.iter().map(|pod| self.cluster.process_in(&pod.name_any())).collect::<Result<Vec<_>>>()?;
        // Stopped first, so that none makes another write while it shuts down.
        processes.iter().try_for_each(|process| self.cluster.signal(*process, "STOP"))?;
        scale_to(0)?;
        wait_until("the scale-down", || {
            ensure!(
                self.system.list::<Pod>(install::SELECTOR)?.iter().all(|pod| pod.metadata.deletion_timestamp.is_some())
            );
            Ok(())
        })?;
        self.system.kubectl("delete pods --wait=false --grace-period 1 -l").arg(install::SELECTOR).ok()?;
        wait_until("the replicas to be gone", || {
            ensure!(self.system.list::<Pod>(install::SELECTOR)?.is_empty());
            Ok(())
        })?;
        self.system.kubectl("delete lease countersign --ignore-not-found").ok()?;
        let result = when_stopped();
        scale_to(pods.len())?;
        result.and(install::ready(&self.cluster))
    }
}
