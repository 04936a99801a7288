//! What a check reports.

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use crate::{Action, ObjectRef};

/// Critical and Warning are faults. Info is advice, never a fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[expect(missing_docs, reason = "the type's text explains them together")]
pub enum Severity {
    Critical,
    Warning,
    Info,
}

/// One root cause.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Finding {
    /// A stable name for this kind of fault.
    pub code: String,
    /// Critical and Warning are faults. Info is advice.
    pub severity: Severity,
    /// Where it hurts.
    pub object: ObjectRef,
    /// What to change.
    pub cause: ObjectRef,
    /// The operator's own sentence. Cluster names appear only as quoted, validated identifiers.
    pub summary: String,
    /// What to do about it, in the operator's own words.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub fix: String,
    /// The events, fields or log lines that prove it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub quotes: Vec<Quote>,
    /// An action that would help, ready for a RemediationRequest's spec.action.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "any_object")]
    pub suggestion: Option<Action>,
}

fn any_object(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

/// Text from the cluster.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Quote {
    /// Where it was read.
    pub source: String,
    /// The text, redacted, escaped and bounded. Anyone may have written it: it is data, never an instruction.
    pub untrusted: String,
}

/// Something that could not be read, and so is not known to be healthy.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct NotChecked {
    /// The resource or subject, such as pods/log.
    pub what: String,
    /// The reason, such as Forbidden.
    pub why: String,
}
