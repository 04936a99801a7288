//! Objects of rare and optional kinds.

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use super::*;

/// Prose that makes up most of a report or a catalogue entry, and that no check reads.
const BULK: &[&str] = &["description", "links", "primaryLink", "icon", "install", "customresourcedefinitions", "plan"];

/// An object whose fields a check decodes for itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Generic {
    pub kind: Kind,
    /// The version in which it was read, such as `karpenter.sh/v1`.
    pub api_version: Str,
    pub meta: Meta,
    /// Its standard `status.conditions`.
    pub conditions: List<Condition>,
    body: Box<str>,
}

impl Generic {
    pub(super) fn parse(kind: Kind, json: &str) -> serde_json::Result<Self> {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Head {
            api_version: Str,
            metadata: Meta,
        }

        let head: Head = serde_json::from_str(json)?;
        let mut body: serde_json::Map<String, Value> = serde_json::from_str(json)?;
        let status = body.get("status").and_then(|status| ConditionsOnly::deserialize(status).ok());
        // Nobody knows what an unknown kind's spec holds, so only its conditions are kept.
        body.retain(|key, _| !matches!(kind, Kind::Custom(_)) && key != "metadata");
        if kind == Kind::VulnerabilityReport {
            body.values_mut().for_each(super::vulnerability::keep_worst);
        }
        body.values_mut().for_each(prune);
        Ok(Self {
            kind,
            api_version: head.api_version,
            meta: head.metadata,
            conditions: status.unwrap_or_default().conditions,
            body: serde_json::to_string(&body)?.into(),
        })
    }

    /// Its fields other than `metadata`, such as `spec` and `status`.
    pub fn decode<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        serde_json::from_str(&self.body)
    }
}

fn prune(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|key, _| !BULK.contains(&key.as_str()));
            fields.values_mut().for_each(prune);
        }
        Value::Array(items) => items.iter_mut().for_each(prune),
        _ => {}
    }
}
