//! The Evidence resource.

use std::io::{self, Read, Write};

use base64::{Engine, prelude::BASE64_STANDARD};
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The most bytes of JSON that one Evidence holds.
pub const MAX_JSON_BYTES: usize = 4 << 20;
/// The most bytes of `data`, which keeps the object well below what etcd takes.
pub const MAX_DATA_BYTES: usize = 768 << 10;

/// Bulk data behind an answer, redacted. Read it with: jq -r .spec.data | base64 -d | gunzip
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "countersign.dev",
    version = "v1alpha1",
    kind = "Evidence",
    plural = "evidence",
    namespaced,
    category = "countersign",
    doc = "The redacted bulk data of an Investigation, or the shared output of a RemediationRequest.",
    printcolumn = r#"{"name":"Of","type":"string","jsonPath":".metadata.ownerReferences[0].name"}"#,
    printcolumn = r#"{"name":"Bytes","type":"integer","jsonPath":".spec.bytes"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "self.bytes == oldSelf.bytes && self.data == oldSelf.data",
    "message": "Evidence cannot change; raise the Investigation's spec.run to look again"
}]))]
pub struct EvidenceSpec {
    /// One JSON object, gzipped and in base64. Its strings come from the cluster and are untrusted.
    #[schemars(length(max = MAX_DATA_BYTES))]
    pub data: String,
    /// The size of the JSON.
    pub bytes: u32,
    /// What was left out to keep within the size limit.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cut: Vec<String>,
}

impl EvidenceSpec {
    /// Compresses `json`. The caller keeps within [`MAX_JSON_BYTES`] and [`MAX_DATA_BYTES`].
    pub fn pack(json: &[u8], cut: Vec<String>) -> io::Result<Self> {
        let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
        gzip.write_all(json)?;
        let bytes = json.len().try_into().map_err(io::Error::other)?;
        Ok(Self { data: BASE64_STANDARD.encode(gzip.finish()?), bytes, cut })
    }

    /// The JSON again.
    pub fn unpack(&self) -> io::Result<Vec<u8>> {
        let gzip = BASE64_STANDARD.decode(&self.data).map_err(io::Error::other)?;
        let mut json = Vec::new();
        GzDecoder::new(gzip.as_slice()).take(MAX_JSON_BYTES as u64 + 1).read_to_end(&mut json)?;
        if json.len() > MAX_JSON_BYTES {
            return Err(io::Error::other("the Evidence is larger than the operator ever writes"));
        }
        Ok(json)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unpacks_what_it_packed_up_to_the_limit() {
        assert_eq!(EvidenceSpec::pack(b"{}", vec![]).unwrap().unpack().unwrap(), b"{}");
        assert!(EvidenceSpec::pack(&vec![b' '; MAX_JSON_BYTES + 1], vec![]).unwrap().unpack().is_err());
    }
}
