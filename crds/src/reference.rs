//! Ways to name an object.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::text;

/// The object that a requester asks about or wants changed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Target {
    /// Its API group, where the kind alone is ambiguous or is a custom resource.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), pattern(r"^[-a-z0-9.]*$"))]
    pub api_group: Option<String>,
    /// Its kind, such as Deployment.
    #[schemars(length(max = 63), pattern(r"^[A-Za-z][A-Za-z0-9]*$"))]
    pub kind: String,
    /// Its namespace. Defaults to this resource's; only the chart's clusterNamespaces may name another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), pattern(text::NAME))]
    pub namespace: Option<String>,
    /// Its name.
    #[schemars(length(max = 253), pattern(text::NAME))]
    pub name: String,
}

/// An object, as the operator resolved it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ObjectRef {
    /// Its kind.
    pub kind: String,
    /// Its namespace; absent if it is cluster-scoped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// Its name.
    pub name: String,
}

impl ObjectRef {
    /// An empty `namespace` means cluster-scoped.
    pub fn new(kind: &str, namespace: &str, name: &str) -> Self {
        Self { kind: kind.into(), namespace: (!namespace.is_empty()).then(|| namespace.into()), name: name.into() }
    }
}

/// `Deployment "shop/checkout"`, escaped.
impl fmt::Display for ObjectRef {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = match &self.namespace {
            Some(namespace) => format!("{namespace}/{}", self.name),
            None => self.name.clone(),
        };
        write!(out, "{} {}", text::escape(&self.kind), text::quote(&path))
    }
}

/// Another Countersign resource in the same namespace.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct NameRef {
    /// Its name.
    pub name: String,
}

impl NameRef {
    /// `owner-suffix`, with the owner's name shortened so that the whole is a valid name.
    pub fn derived(owner: &str, suffix: &str) -> Self {
        let room = 252usize.saturating_sub(suffix.len());
        let stem = owner[..owner.floor_char_boundary(room)].trim_end_matches(['.', '-']);
        Self { name: format!("{stem}-{suffix}") }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_derived_name_stays_valid_for_the_longest_owner() {
        let owner = format!("{}.{}", "a".repeat(235), "b".repeat(17));
        assert_eq!(NameRef::derived(&owner, "0123456789abcdef").name, format!("{}-0123456789abcdef", "a".repeat(235)));
    }
}
