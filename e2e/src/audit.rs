//! The stored audit: reading it, backing it up, restoring it, and making it unwritable.

use anyhow::{Context, Result};
use countersign_crds::{
    audit::{Chain, segment},
    names::AUDIT_LABEL,
};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{ResourceExt, api::ObjectMeta};
use serde_json::json;

use crate::{User, block_on, user::Kind, wait_until};

/// A chain's segments, oldest first. `system` is an administrator in the operator's namespace.
pub fn segments(system: &User, chain: Chain) -> Result<Vec<ConfigMap>> {
    system.list(&segment::selector(chain))
}

/// The segment that the next entry about an action goes into.
pub fn newest_segment(system: &User) -> Result<ConfigMap> {
    segments(system, Chain::Actions)?.pop().context("the audit is empty")
}

/// Does `work` while a quota leaves no room for the next entry about an action.
pub fn under_a_full_quota<T>(system: &User, work: impl FnOnce() -> Result<T>) -> Result<T> {
    system.kubectl("create quota full --hard count/configmaps=1").ok()?;
    let worked = (|| {
        wait_until("the quota", || system.kubectl("create configmap probe --dry-run=server").refused("exceeded"))?;
        // A sealed segment takes no more, so the next entry needs a new ConfigMap.
        system.patch(&format!("configmap/{}", newest_segment(system)?.name_any()), json!({"immutable": true})).ok()?;
        work()
    })();
    system.kubectl("delete quota full").ok().and(worked)
}

/// Returns the segments of both chains and the ConfigMaps with the public keys. The keys' Secret is not included.
pub fn save_config_maps(system: &User) -> Result<Vec<ConfigMap>> {
    let mut backup = system.list(AUDIT_LABEL)?;
    backup.extend(system.list(segment::KEYS_LABEL)?);
    Ok(backup)
}

/// Deletes every ConfigMap that [`save_config_maps`] returns.
pub fn delete_config_maps(system: &User) -> Result<()> {
    for label in [AUDIT_LABEL, segment::KEYS_LABEL] {
        block_on(
            system
                .api::<ConfigMap>()
                .delete_collection(&Default::default(), &kube::api::ListParams::default().labels(label)),
        )?;
    }
    Ok(())
}

/// Creates each object of `backup` in the namespace of `system`. Like Velero, it skips a name that exists.
pub fn restore_objects<K: Kind>(system: &User, backup: &[K]) -> Result<()> {
    for saved in backup {
        let ObjectMeta { name, labels, annotations, .. } = saved.meta().clone();
        let mut object = saved.clone();
        *object.meta_mut() = ObjectMeta { name, labels, annotations, ..ObjectMeta::default() };
        match block_on(system.api().create(&Default::default(), &object)) {
            Err(kube::Error::Api(status)) if status.code == 409 => {}
            created => drop(created?),
        }
    }
    Ok(())
}
