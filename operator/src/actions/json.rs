//! Reads objects that are held as JSON. An absent field reads as empty.

use chrono::{DateTime, Utc};
use serde_json::Value;

pub fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn time(value: &Value) -> Option<DateTime<Utc>> {
    value.as_str()?.parse().ok()
}

pub fn uid(object: &Value) -> &str {
    string(&object["metadata"]["uid"])
}

/// The owner reference of the object's controller.
pub fn controller(object: &Value) -> Option<&Value> {
    items(&object["metadata"]["ownerReferences"]).iter().find(|owner| owner["controller"] == true)
}

pub fn is_ready(node: &Value) -> bool {
    items(&node["status"]["conditions"]).iter().any(|it| it["type"] == "Ready" && it["status"] == "True")
}
