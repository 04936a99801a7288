//! The objects of a cluster at one moment, indexed.

use std::{collections::BTreeMap, sync::Arc};

use crate::model::{EndpointSlice, Event, Kind, Object, Str, digest};

/// Objects by kind, namespace and name. A clone is cheap, and a later write copies only the namespace that it touches.
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    tables: BTreeMap<Kind, Arc<Table>>,
}

type Table = BTreeMap<Str, Arc<Shard>>;

#[derive(Clone, Debug, Default)]
struct Shard {
    by_name: BTreeMap<Str, Arc<dyn Object>>,
    /// By the digest of the parent's name, then by name.
    by_parent: BTreeMap<(u64, Str), Arc<dyn Object>>,
}

/// The name of what an event is about, of an EndpointSlice's Service, or of any other object's controller.
pub(crate) fn parent_name(object: &dyn Object) -> Option<&Str> {
    if let Some(event) = object.downcast::<Event>() {
        return Some(&event.involved_object.name);
    }
    if let Some(slice) = object.downcast::<EndpointSlice>() {
        return slice.meta.labels.get("kubernetes.io/service-name");
    }
    object.meta().controller().map(|owner| &owner.name)
}

fn parent_key(object: &dyn Object) -> Option<(u64, Str)> {
    parent_name(object).map(|parent| (digest(parent), object.meta().name.clone()))
}

impl Snapshot {
    /// Adds an object, or replaces the one of its name.
    pub fn insert(&mut self, object: Arc<dyn Object>) {
        let table = Arc::make_mut(self.tables.entry(object.kind()).or_default());
        let shard = Arc::make_mut(table.entry(object.meta().namespace.clone()).or_default());
        let old = shard.by_name.insert(object.meta().name.clone(), object.clone());
        if let Some(key) = old.and_then(|old| parent_key(&*old)) {
            shard.by_parent.remove(&key);
        }
        if let Some(key) = parent_key(&*object) {
            shard.by_parent.insert(key, object);
        }
    }

    /// Removes an object, if it is there.
    pub fn remove(&mut self, kind: Kind, namespace: &str, name: &str) {
        let Some(table) = self.tables.get_mut(&kind).map(Arc::make_mut) else { return };
        let Some(shard) = table.get_mut(namespace).map(Arc::make_mut) else { return };
        if let Some(key) = shard.by_name.remove(name).and_then(|old| parent_key(&*old)) {
            shard.by_parent.remove(&key);
        }
        if shard.by_name.is_empty() {
            table.remove(namespace);
        }
    }

    /// Removes all objects of a kind.
    pub fn clear(&mut self, kind: Kind) {
        self.tables.remove(&kind);
    }

    /// The namespaces that hold objects of `kind`.
    pub fn namespaces(&self, kind: Kind) -> impl Iterator<Item = &Str> {
        self.tables.get(&kind).into_iter().flat_map(|table| table.keys())
    }

    /// One object. `namespace` is empty for a cluster-scoped kind.
    pub fn get(&self, kind: Kind, namespace: &str, name: &str) -> Option<&dyn Object> {
        self.shard(kind, namespace)?.by_name.get(name).map(|object| &**object)
    }

    /// The objects of one namespace, by name.
    pub fn list<'a>(&'a self, kind: Kind, namespace: &str) -> impl Iterator<Item = &'a dyn Object> + use<'a> {
        self.shard(kind, namespace).into_iter().flat_map(|shard| shard.by_name.values()).map(|object| &**object)
    }

    /// The objects of all namespaces, by namespace and name.
    pub fn all(&self, kind: Kind) -> impl Iterator<Item = &dyn Object> {
        let shards = self.tables.get(&kind).into_iter().flat_map(|table| table.values());
        shards.flat_map(|shard| shard.by_name.values()).map(|object| &**object)
    }

    /// The objects whose [`parent_name`] is `parent`.
    pub(crate) fn under(&self, kind: Kind, namespace: &str, parent: &str) -> Vec<&dyn Object> {
        let Some(shard) = self.shard(kind, namespace) else { return Vec::new() };
        let key = digest(parent);
        let near = shard.by_parent.range((key, Str::default())..).take_while(|((found, _), _)| *found == key);
        near.map(|(_, object)| &**object).filter(|it| parent_name(*it).is_some_and(|name| name == parent)).collect()
    }

    fn shard(&self, kind: Kind, namespace: &str) -> Option<&Shard> {
        self.tables.get(&kind)?.get(namespace).map(|shard| &**shard)
    }
}
