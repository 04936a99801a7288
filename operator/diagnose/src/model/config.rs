//! What pods mount, and what limits them.

use serde::{Deserialize, Deserializer, Serialize, de::IgnoredAny};
use serde_json::value::RawValue;

use super::{meta::project_map, *};

model! {
    PersistentVolumeClaim { #[serde(rename = "metadata")] meta: Meta, spec: ClaimSpec, status: ClaimStatus }
    /// An empty `storage_class_name` asks for no class; an absent one for the default.
    ClaimSpec {
        storage_class_name: Option<Str>, volume_name: Str, volume_mode: Str, access_modes: List<Str>,
        resources: Requirements, selector: Option<LabelSelector>,
    }
    ClaimStatus { phase: Str, capacity: Resources, conditions: List<Condition> }
    PersistentVolume { #[serde(rename = "metadata")] meta: Meta, spec: VolumeSpec, status: VolumeStatus }
    VolumeSpec {
        capacity: Resources, access_modes: List<Str>, storage_class_name: Str, volume_mode: Str,
        claim_ref: Option<Reference>, persistent_volume_reclaim_policy: Str, node_affinity: NodeAffinity, csi: Option<Csi>,
    }
    VolumeStatus { phase: Str, reason: Str, message: Str, last_phase_transition_time: Time }
    StorageClass {
        #[serde(rename = "metadata")] meta: Meta, provisioner: Str, volume_binding_mode: Str, reclaim_policy: Str,
        allow_volume_expansion: bool,
    }

    ResourceQuota { #[serde(rename = "metadata")] meta: Meta, spec: QuotaSpec, status: QuotaStatus }
    QuotaSpec { hard: Resources, scopes: List<Str>, scope_selector: Option<Present> }
    QuotaStatus { hard: Resources, used: Resources }
    LimitRange { #[serde(rename = "metadata")] meta: Meta, spec: LimitRangeSpec }
    LimitRangeSpec { limits: List<Limit> }
    Limit {
        r#type: Str, min: Resources, max: Resources, default: Resources, default_request: Resources,
        max_limit_request_ratio: Resources,
    }
}

/// A ConfigMap's keys, each with about the size of its value.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ConfigMap {
    #[serde(rename = "metadata")]
    pub meta: Meta,
    #[serde(deserialize_with = "sizes")]
    pub data: Map<usize>,
    #[serde(deserialize_with = "sizes")]
    pub binary_data: Map<usize>,
}

impl ConfigMap {
    pub fn keys(&self) -> impl Iterator<Item = &Str> + Clone {
        self.data.keys().chain(self.binary_data.keys())
    }

    pub fn bytes(&self) -> usize {
        self.data.iter().chain(self.binary_data.iter()).map(|(_, size)| size).sum()
    }
}

fn sizes<'de, D: Deserializer<'de>>(input: D) -> Result<Map<usize>, D::Error> {
    project_map(input, |_, value: &RawValue| Some(value.get().len().saturating_sub(2)))
}

/// A Secret's type and the names of its keys.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default)]
pub struct Secret {
    #[serde(rename = "metadata", deserialize_with = "harmless")]
    pub meta: Meta,
    pub r#type: Str,
    #[serde(rename = "data", deserialize_with = "names")]
    pub keys: Map<Present>,
}

fn names<'de, D: Deserializer<'de>>(input: D) -> Result<Map<Present>, D::Error> {
    project_map(input, |_, _: IgnoredAny| Some(Present {}))
}

/// Tools copy a Secret's data into annotations, so only those known to hold names are kept.
fn harmless<'de, D: Deserializer<'de>>(input: D) -> Result<Meta, D::Error> {
    let meta = Meta::deserialize(input)?;
    let known = |key: &str| key == "kubernetes.io/service-account.name" || key == "cert-manager.io/certificate-name";
    let annotations = meta.annotations.iter().filter(|(key, _)| known(key));
    Ok(Meta { annotations: annotations.map(|(key, value)| (key.clone(), value.clone())).collect(), ..meta })
}
