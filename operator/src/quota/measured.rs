//! Decodes a stored object to its size and the few fields that the quota reads.

use std::{borrow::Cow, collections::BTreeMap, marker::PhantomData};

use chrono::{DateTime, Utc};
use countersign_crds::{Condition, condition, names};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::{Resource, api::ObjectMeta};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::{
    accounts::{APPROVAL_RESERVATION_BYTES, STATUS_RESERVATION_BYTES},
    ledger::{FinishOrder, ObjectKind, Record},
};

/// Annotation on Evidence with the size of its spec, so that a watch of its metadata is enough.
pub const SPEC_BYTES_ANNOTATION: &str = "countersign.dev/spec-bytes";

/// An object of kind `K`. Decoding never fails: an object with unexpected fields still counts.
#[derive(Clone, Debug)]
pub struct Measured<K> {
    /// The length of its JSON, which is how etcd stores a custom resource.
    pub bytes: usize,
    metadata: ObjectMeta,
    spec: Spec,
    status: Status,
    kind: PhantomData<fn() -> K>,
}

#[derive(Default, Deserialize)]
struct Fields {
    metadata: Metadata,
    #[serde(default)]
    spec: Spec,
    #[serde(default)]
    status: Status,
}

#[derive(Default, Deserialize)]
struct MetadataOnly {
    metadata: Metadata,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    name: Option<String>,
    namespace: Option<String>,
    uid: Option<String>,
    resource_version: Option<String>,
    generation: Option<i64>,
    labels: Option<BTreeMap<String, String>>,
    annotations: Option<Annotations>,
    owner_references: Option<Vec<OwnerReference>>,
}

#[derive(Deserialize)]
struct Annotations {
    #[serde(rename = "countersign.dev/spec-bytes")]
    spec_bytes: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Spec {
    run: u32,
    requester: Option<Requester>,
    request: Option<Origin>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(untagged)]
enum Requester {
    /// In an Investigation or a request.
    Stamp { username: String, time: DateTime<Utc> },
    /// In a Transcript.
    Username(String),
}

#[derive(Clone, Debug, Deserialize)]
#[serde(untagged)]
enum Origin {
    /// In an Approval.
    Request {
        requester: String,
    },
    Other(serde::de::IgnoredAny),
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    phase: Option<String>,
    observed_generation: Option<i64>,
    conditions: Vec<Condition>,
}

impl<'de, K> Deserialize<'de> for Measured<K> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let raw = Box::<RawValue>::deserialize(deserializer)?;
        let Fields { metadata, spec, status } = serde_json::from_str(raw.get()).unwrap_or_else(|_| {
            let MetadataOnly { metadata } = serde_json::from_str(raw.get()).unwrap_or_default();
            Fields { metadata, ..Fields::default() }
        });
        let spec_bytes = metadata.annotations.and_then(|annotations| annotations.spec_bytes);
        let metadata = ObjectMeta {
            name: metadata.name,
            namespace: metadata.namespace,
            uid: metadata.uid,
            resource_version: metadata.resource_version,
            generation: metadata.generation,
            labels: metadata.labels,
            annotations: spec_bytes.map(|value| [(SPEC_BYTES_ANNOTATION.into(), value)].into()),
            owner_references: metadata.owner_references,
            ..ObjectMeta::default()
        };
        Ok(Self { bytes: raw.get().len(), metadata, spec, status, kind: PhantomData })
    }
}

impl<K> Measured<K> {
    pub fn get_annotated_spec_bytes(&self) -> Option<usize> {
        self.metadata.annotations.as_ref()?.get(SPEC_BYTES_ANNOTATION)?.parse().ok()
    }

    pub fn get_admission_time(&self) -> Option<DateTime<Utc>> {
        match self.spec.requester.as_ref()? {
            Requester::Stamp { time, .. } => Some(*time),
            Requester::Username(_) => None,
        }
    }

    fn get_username(&self) -> Option<&str> {
        match (&self.spec.requester, &self.spec.request) {
            (Some(Requester::Stamp { username, .. } | Requester::Username(username)), _) => Some(username),
            (None, Some(Origin::Request { requester })) => Some(requester),
            (None, Some(Origin::Other(_)) | None) => None,
        }
    }

    fn get_finish_order(&self) -> Option<FinishOrder> {
        if self.status.observed_generation != self.metadata.generation {
            return None;
        }
        let version = self.metadata.resource_version.as_ref().and_then(|version| version.parse().ok());
        Some((condition::finished_at(&self.status.conditions)?, version.unwrap_or(0)))
    }

    pub fn to_record(&self, kind: ObjectKind, get_tenant: impl Fn(&str) -> String) -> Record {
        let uid = self.metadata.uid.clone().unwrap_or_default();
        let mut root_uid = None;
        let mut finished = None;
        let mut bytes = self.bytes;
        // A requester chooses the labels of an Investigation or a request, so only those of other kinds are read.
        match kind {
            ObjectKind::Investigation => {
                finished = self.get_finish_order();
                if finished.is_none() {
                    bytes += STATUS_RESERVATION_BYTES;
                }
            }
            ObjectKind::Request => {
                if self.status.phase.as_ref().is_none_or(|phase| phase == "Pending") {
                    bytes += APPROVAL_RESERVATION_BYTES;
                }
            }
            ObjectKind::Evidence | ObjectKind::Approval | ObjectKind::Transcript | ObjectKind::PodTranscript => {
                let request_uid = self.metadata.labels.as_ref().and_then(|labels| labels.get(names::REQUEST_LABEL));
                let owner = self.metadata.owner_references.iter().flatten().next();
                root_uid = request_uid.or(owner.map(|owner| &owner.uid)).cloned();
            }
        }
        let root_uid = root_uid.unwrap_or_else(|| uid.clone());
        Record { kind, uid, root_uid, tenant: self.get_username().map(get_tenant), bytes, run: self.spec.run, finished }
    }
}

impl<K: Resource> Resource for Measured<K> {
    type DynamicType = K::DynamicType;
    type Scope = K::Scope;

    fn metadata_api() -> bool {
        K::metadata_api()
    }

    fn kind(dynamic_type: &Self::DynamicType) -> Cow<'_, str> {
        K::kind(dynamic_type)
    }

    fn group(dynamic_type: &Self::DynamicType) -> Cow<'_, str> {
        K::group(dynamic_type)
    }

    fn version(dynamic_type: &Self::DynamicType) -> Cow<'_, str> {
        K::version(dynamic_type)
    }

    fn plural(dynamic_type: &Self::DynamicType) -> Cow<'_, str> {
        K::plural(dynamic_type)
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn decode_record(kind: ObjectKind, json: &str) -> Record {
        serde_json::from_str::<Measured<()>>(json).unwrap().to_record(kind, str::to_owned)
    }

    #[test]
    fn stored_samples_are_attributed_to_their_requester() {
        for (kind, json) in [
            (ObjectKind::Investigation, include_str!("../../../crds/tests/samples/investigation.json")),
            (ObjectKind::Request, include_str!("../../../crds/tests/samples/request.json")),
            (ObjectKind::Approval, include_str!("../../../crds/tests/samples/approval.json")),
            (ObjectKind::Transcript, include_str!("../../../crds/tests/samples/transcript.json")),
        ] {
            let record = decode_record(kind, json);
            assert!(record.tenant.is_some_and(|tenant| !tenant.is_empty()), "{kind:?}");
            assert_eq!(record.bytes, json.trim().len(), "{kind:?}");
            assert_eq!(record.finished.is_some(), kind == ObjectKind::Investigation, "{kind:?}");
        }
    }

    #[test]
    fn an_undecodable_object_counts_and_its_requester_cannot_choose_its_root() {
        let metadata = json!({"uid": "own", "labels": {names::REQUEST_LABEL: "root"}});
        let json = json!({"metadata": metadata, "spec": {"run": "text"}}).to_string();
        let investigation = decode_record(ObjectKind::Investigation, &json);
        assert_eq!(investigation.root_uid, "own");
        assert_eq!(investigation.bytes, json.len() + STATUS_RESERVATION_BYTES);
        assert_eq!(decode_record(ObjectKind::Evidence, &json).root_uid, "root");
    }
}
