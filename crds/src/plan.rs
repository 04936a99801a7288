//! What a person reads before signing.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ActionKind, ObjectRef, is_default};

/// The change, as the operator worked it out. Every string is one escaped line.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    /// Which action this is.
    pub action: ActionKind,
    /// What will happen, in one sentence.
    pub summary: String,
    /// The object that is acted on.
    pub target: ObjectRef,
    /// Its UID. Another object of the same name makes the plan stale.
    #[serde(default, skip_serializing_if = "is_default")]
    pub target_uid: String,
    /// The API calls that will be made.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub writes: Vec<String>,
    /// What changes: lines that start with - go, lines that start with + come.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub diff: Vec<String>,
    /// The rights and powers that it uses.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub privileges: Vec<String>,
    /// How many pods it touches.
    #[serde(default)]
    pub pods_affected: u32,
    /// The first of them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pods: Vec<String>,
    /// What to consider before signing.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// What the operator chose where the request left it open. These stay fixed.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub choices: BTreeMap<String, String>,
    /// What the API server said to a dry run of the writes.
    pub dry_run: String,
    /// Whether the requester gets a redacted copy of the output.
    #[serde(default)]
    pub share_output: bool,
}
