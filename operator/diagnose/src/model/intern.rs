//! Values that are stored once, however many objects hold them.

use std::{
    any::Any,
    borrow::Borrow,
    cmp::Ordering,
    fmt,
    hash::{BuildHasher, Hash, Hasher},
    ops::Deref,
    sync::{Arc, LazyLock, Weak},
};

use arcstr::ArcStr;
use foldhash::{HashMap, fast::RandomState};
use parking_lot::Mutex;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Visitor};

const SHARDS: usize = 16;

/// Live values by hash. Two values with one hash are both right, and merely not shared.
struct Pool<Handle> {
    hasher: RandomState,
    shards: [Mutex<HashMap<u64, Handle>>; SHARDS],
    in_use: fn(&Handle) -> bool,
}

static STRINGS: LazyLock<Pool<ArcStr>> = LazyLock::new(|| Pool::new(|text| ArcStr::strong_count(text) > Some(1)));
static VALUES: LazyLock<Pool<Weak<dyn Any + Send + Sync>>> =
    LazyLock::new(|| Pool::new(|value| Weak::strong_count(value) > 0));

impl<Handle: Clone> Pool<Handle> {
    fn new(in_use: fn(&Handle) -> bool) -> Self {
        Self { hasher: RandomState::default(), shards: std::array::from_fn(|_| Mutex::default()), in_use }
    }

    fn find(&self, hash: u64) -> Option<Handle> {
        self.shard(hash).lock().get(&hash).cloned()
    }

    fn add(&self, hash: u64, value: Handle) {
        let mut shard = self.shard(hash).lock();
        // Sweeping when full, and leaving room for half as many again, costs a constant per value.
        if shard.len() == shard.capacity() {
            shard.retain(|_, value| (self.in_use)(value));
            let room = shard.len() / 2;
            shard.reserve(room);
        }
        shard.insert(hash, value);
    }

    fn shard(&self, hash: u64) -> &Mutex<HashMap<u64, Handle>> {
        &self.shards[hash as usize % SHARDS]
    }
}

/// An interned string, one pointer wide; empty where the field is absent. It is cluster text, so it has no `Display`.
#[derive(Clone, Default)]
pub struct Str(Option<ArcStr>);

impl Str {
    /// The text.
    #[inline]
    pub fn as_str(&self) -> &str {
        self.0.as_deref().unwrap_or_default()
    }

    /// The text, or `fallback` if it is empty.
    pub fn or<'a>(&'a self, fallback: &'a str) -> &'a str {
        self.0.as_deref().unwrap_or(fallback)
    }
}

impl From<&str> for Str {
    fn from(text: &str) -> Self {
        if text.is_empty() {
            return Self(None);
        }
        let hash = STRINGS.hasher.hash_one(text);
        let known = STRINGS.find(hash).filter(|known| **known == *text);
        Self(Some(known.unwrap_or_else(|| {
            let new = ArcStr::from(text);
            STRINGS.add(hash, new.clone());
            new
        })))
    }
}

impl Deref for Str {
    type Target = str;

    fn deref(&self) -> &str {
        self.as_str()
    }
}

impl AsRef<str> for Str {
    fn as_ref(&self) -> &str {
        self
    }
}

impl Borrow<str> for Str {
    fn borrow(&self) -> &str {
        self
    }
}

impl<T: AsRef<str> + ?Sized> PartialEq<T> for Str {
    fn eq(&self, other: &T) -> bool {
        std::ptr::eq(self.as_str(), other.as_ref()) || self.as_str() == other.as_ref()
    }
}

impl Eq for Str {}

impl PartialOrd for Str {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Str {
    fn cmp(&self, other: &Self) -> Ordering {
        self.as_str().cmp(other.as_str())
    }
}

impl Hash for Str {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.as_str().hash(state);
    }
}

impl fmt::Debug for Str {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(out)
    }
}

impl Serialize for Str {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(self)
    }
}

/// Any scalar is text here: a port may be a name or a number, and hand-written YAML leaves quotes out.
impl<'de> Deserialize<'de> for Str {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        struct Scalar;

        impl Visitor<'_> for Scalar {
            type Value = Str;

            fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                out.write_str("a string")
            }

            fn visit_str<E>(self, text: &str) -> Result<Str, E> {
                Ok(text.into())
            }

            fn visit_u64<E>(self, number: u64) -> Result<Str, E> {
                Ok(number.to_string().as_str().into())
            }

            fn visit_i64<E>(self, number: i64) -> Result<Str, E> {
                Ok(number.to_string().as_str().into())
            }

            fn visit_f64<E>(self, number: f64) -> Result<Str, E> {
                Ok(number.to_string().as_str().into())
            }

            fn visit_bool<E>(self, truth: bool) -> Result<Str, E> {
                Ok(if truth { "true" } else { "false" }.into())
            }

            fn visit_unit<E>(self) -> Result<Str, E> {
                Ok(Str::default())
            }
        }

        input.deserialize_any(Scalar)
    }
}

/// A value that equal objects share, such as the spec of all replicas.
#[derive(Debug, Default, PartialEq, Eq, Hash, Serialize)]
#[serde(transparent)]
pub struct Shared<T>(Arc<T>);

impl<T: Any + Send + Sync + Hash + Eq> Shared<T> {
    /// The one copy of `value`.
    pub fn new(value: T) -> Self {
        let hash = VALUES.hasher.hash_one((value.type_id(), &value));
        let known =
            VALUES.find(hash).and_then(|known| known.upgrade()?.downcast::<T>().ok()).filter(|known| **known == value);
        Self(known.unwrap_or_else(|| {
            let new = Arc::new(value);
            VALUES.add(hash, Arc::<T>::downgrade(&new));
            new
        }))
    }
}

impl<T> Shared<T> {
    /// The same for values that share their copy: a cheap key for judging each distinct spec once.
    pub fn id(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }
}

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Deref for Shared<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<'de, T: Deserialize<'de> + Any + Send + Sync + Hash + Eq> Deserialize<'de> for Shared<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        T::deserialize(input).map(Self::new)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_string_is_stored_once_and_forgotten_after_its_last_use() {
        let kept = Str::from("kept by this test");
        (0..500_000).for_each(|number| drop(Str::from(&*format!("passing {number}"))));
        assert!(std::ptr::eq(kept.as_str(), Str::from("kept by this test").as_str()));
        let passing =
            |shard: &Mutex<HashMap<u64, ArcStr>>| shard.lock().values().filter(|it| it.starts_with("passing ")).count();
        assert!(STRINGS.shards.iter().map(passing).sum::<usize>() < 250_000);
    }
}
