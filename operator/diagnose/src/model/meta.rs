//! What all kinds have in common.

use std::{
    any::Any,
    fmt,
    hash::{BuildHasher, Hash},
    marker::PhantomData,
};

use chrono::{DateTime, Utc};
use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{IgnoredAny, MapAccess, Visitor},
};

use super::{Shared, Str, model};
use crate::quantity::Quantity;

/// Longer annotations are manifests or configuration. They are dropped whole, since redaction needs whole values.
const MAX_ANNOTATION_BYTES: usize = 512;

/// A list without spare room.
pub type List<T> = Box<[T]>;
/// A time that may be absent.
pub type Time = Option<DateTime<Utc>>;
/// Labels, annotations or a node selector.
pub type Labels = Map<Str>;
/// Amounts by resource name.
pub type Resources = Map<Quantity>;

/// A small sorted map that equal objects share.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Map<V>(Option<Shared<List<(Str, V)>>>);

impl<V> Default for Map<V> {
    fn default() -> Self {
        Self(None)
    }
}

impl<V> Map<V> {
    fn entries(&self) -> &[(Str, V)] {
        self.0.as_ref().map_or(&[], |entries| entries)
    }

    pub fn get(&self, key: &str) -> Option<&V> {
        let entries = self.entries();
        entries.binary_search_by(|(known, _)| known.as_str().cmp(key)).ok().map(|at| &entries[at].1)
    }

    pub fn contains_key(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Str, &V)> + Clone {
        self.entries().iter().map(|(key, value)| (key, value))
    }

    pub fn keys(&self) -> impl Iterator<Item = &Str> + Clone {
        self.iter().map(|(key, _)| key)
    }

    pub fn len(&self) -> usize {
        self.entries().len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }
}

impl Labels {
    /// The value of `key` as text.
    pub fn value(&self, key: &str) -> Option<&str> {
        self.get(key).map(Str::as_str)
    }

    /// Whether every pair of `wanted` is here, as a Service's or a node selector asks.
    pub fn includes(&self, wanted: &Labels) -> bool {
        wanted.iter().all(|(key, value)| self.get(key) == Some(value))
    }
}

impl<V: Any + Send + Sync + Hash + Eq> FromIterator<(Str, V)> for Map<V> {
    fn from_iter<I: IntoIterator<Item = (Str, V)>>(entries: I) -> Self {
        let mut entries = Vec::from_iter(entries);
        entries.sort_by(|(left, _), (right, _)| left.cmp(right));
        Self((!entries.is_empty()).then(|| Shared::new(entries.into())))
    }
}

impl<V: Serialize> Serialize for Map<V> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_map(self.iter())
    }
}

impl<'de, V: Deserialize<'de> + Any + Send + Sync + Hash + Eq> Deserialize<'de> for Map<V> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        project_map(input, |_, value: V| Some(value))
    }
}

/// Reads a map, keeping of each entry what `keep` returns.
pub(super) fn project_map<'de, D, Raw, V>(input: D, keep: fn(&str, Raw) -> Option<V>) -> Result<Map<V>, D::Error>
where
    D: Deserializer<'de>,
    Raw: Deserialize<'de>,
    V: Any + Send + Sync + Hash + Eq,
{
    struct Entries<Raw, V>(fn(&str, Raw) -> Option<V>, PhantomData<Raw>);

    impl<'de, Raw: Deserialize<'de>, V: Any + Send + Sync + Hash + Eq> Visitor<'de> for Entries<Raw, V> {
        type Value = Map<V>;

        fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
            out.write_str("a map")
        }

        fn visit_unit<E>(self) -> Result<Map<V>, E> {
            Ok(Map::default())
        }

        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Map<V>, A::Error> {
            let mut entries = Vec::new();
            while let Some((key, raw)) = map.next_entry::<Str, Raw>()? {
                entries.extend(self.0(&key, raw).map(|value| (key, value)));
            }
            Ok(entries.into_iter().collect())
        }
    }

    input.deserialize_any(Entries(keep, PhantomData))
}

fn annotations<'de, D: Deserializer<'de>>(input: D) -> Result<Labels, D::Error> {
    project_map(input, |key, raw: &serde_json::value::RawValue| {
        let keep = raw.get().len() <= MAX_ANNOTATION_BYTES && !key.ends_with("/last-applied-configuration");
        keep.then(|| serde_json::from_str(raw.get()).ok()).flatten()
    })
}

/// A part of an object of which only its presence matters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize)]
pub struct Present {}

impl<'de> Deserialize<'de> for Present {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        IgnoredAny::deserialize(input).map(|_| Self {})
    }
}

/// A digest of an object's UID, which is only ever compared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize)]
pub struct Uid(u64);

impl Uid {
    /// Whether both can name one object. An absent UID rules nothing out.
    pub fn agrees(self, other: Self) -> bool {
        self == other || self.0 == 0 || other.0 == 0
    }
}

impl<'de> Deserialize<'de> for Uid {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let text = String::deserialize(input)?;
        Ok(Self(if text.is_empty() { 0 } else { digest(&text) }))
    }
}

pub(crate) fn digest(text: &str) -> u64 {
    foldhash::quality::FixedState::default().hash_one(text)
}

/// An object's metadata. `namespace` is empty for cluster-scoped kinds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Meta {
    pub name: Str,
    pub namespace: Str,
    #[serde(skip_serializing)]
    pub uid: Uid,
    pub generation: i64,
    pub creation_timestamp: Time,
    pub deletion_timestamp: Time,
    pub labels: Labels,
    /// Without the last-applied manifest and other long values.
    #[serde(deserialize_with = "annotations")]
    pub annotations: Labels,
    #[serde(deserialize_with = "super::or_default")]
    pub finalizers: List<Str>,
    pub(super) owner_references: Option<Shared<List<OwnerReference>>>,
}

impl Meta {
    pub fn owners(&self) -> &[OwnerReference] {
        self.owner_references.as_ref().map_or(&[], |owners| owners)
    }

    /// The owner that controls this object.
    pub fn controller(&self) -> Option<&OwnerReference> {
        self.owners().iter().find(|owner| owner.controller)
    }

    pub fn is_deleting(&self) -> bool {
        self.deletion_timestamp.is_some()
    }
}

model! {
    OwnerReference { api_version: Str, kind: Str, name: Str, #[serde(skip_serializing)] uid: Uid, controller: bool }
    Condition { r#type: Str, status: Str, reason: Str, message: Str, last_transition_time: Time }
    LabelSelector { match_labels: Labels, match_expressions: List<Requirement> }
    Requirement { key: Str, operator: Str, values: List<Str> }
    Named { name: Str }
    /// A reference to an object of any kind.
    Reference {
        api_version: Str, api_group: Str, kind: Str, namespace: Str, name: Str, field_path: Str,
        #[serde(skip_serializing)] uid: Uid,
    }
}

impl Condition {
    pub fn is_true(&self) -> bool {
        self.status == "True"
    }

    pub fn is_false(&self) -> bool {
        self.status == "False"
    }
}

/// Looks up a list of conditions.
pub trait Conditions {
    /// The condition of that type.
    fn of(&self, r#type: &str) -> Option<&Condition>;

    /// Whether the condition of that type is there and true.
    fn holds(&self, r#type: &str) -> bool {
        self.of(r#type).is_some_and(Condition::is_true)
    }
}

impl Conditions for [Condition] {
    fn of(&self, r#type: &str) -> Option<&Condition> {
        self.iter().find(|condition| condition.r#type == r#type)
    }
}
