//! The view as the rules need it, with what they would otherwise work out again and again.

use std::{
    cell::{Cell, OnceCell, RefCell},
    hash::Hash,
    rc::Rc,
};

use foldhash::{HashMap, HashSet};

use super::prelude::*;
use crate::{Fetch, View, checks::labelled::Labelled};

/// How many objects one run may look through for hints, such as near misses. Past that, findings are plainer.
const HINT_BUDGET: usize = 200_000;
/// How many Services a chain may pass through.
const LONGEST_CHAIN: u8 = 4;

/// The kinds whose templates make pods.
pub const MAKERS: [Kind; 6] =
    [Kind::Deployment, Kind::StatefulSet, Kind::DaemonSet, Kind::CronJob, Kind::Job, Kind::ReplicaSet];

/// Results that are worked out once.
pub struct Memo<K, V>(RefCell<HashMap<K, V>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(RefCell::default())
    }
}

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    pub fn get(&self, key: K, make: impl FnOnce() -> V) -> V {
        let known = self.0.borrow().get(&key).cloned();
        known.unwrap_or_else(|| {
            let value = make();
            self.0.borrow_mut().insert(key, value.clone());
            value
        })
    }
}

/// An accessor finds nothing where it may not look, and the view notes that. Only [`Self::exists`] proves absence.
pub struct World<'a> {
    pub view: View<'a>,
    budget: Cell<usize>,
    depth: Cell<u8>,
    down: Memo<&'a str, bool>,
    unhealthy: OnceCell<HashSet<(&'a str, &'a str)>>,
    pods: Memo<&'a str, Rc<Labelled<'a, &'a Pod>>>,
    makers: Memo<&'a str, Rc<Labelled<'a, &'a dyn Object>>>,
    policies: Memo<&'a str, Rc<[&'a NetworkPolicy]>>,
    services: Memo<(&'a str, &'a str), Rc<[Fault]>>,
    /// The nodes that a selector and affinity allow.
    pub selected_nodes: Memo<(&'a Labels, usize), Option<Rc<[&'a Node]>>>,
}

impl<'a> World<'a> {
    pub fn new(view: View<'a>) -> Self {
        Self {
            view,
            budget: Cell::new(HINT_BUDGET),
            depth: Cell::new(0),
            down: Memo::default(),
            unhealthy: OnceCell::new(),
            pods: Memo::default(),
            makers: Memo::default(),
            policies: Memo::default(),
            services: Memo::default(),
            selected_nodes: Memo::default(),
        }
    }

    /// How long ago that was. An unknown time counts as long ago.
    pub fn since(&self, time: Time) -> TimeDelta {
        self.view.age(time).unwrap_or(TimeDelta::days(365))
    }

    pub fn is_young(&self, object: &dyn Object) -> bool {
        self.since(object.meta().creation_timestamp) < PATIENCE
    }

    pub fn get<T: Typed>(&self, namespace: &str, name: &str) -> Option<&'a T> {
        self.view.get(namespace, name).ok().flatten()
    }

    pub fn all<T: Typed>(&self, namespace: &str) -> std::vec::IntoIter<&'a T> {
        self.view.list_in(namespace).unwrap_or_default().into_iter()
    }

    pub fn children<T: Typed>(&self, owner: &dyn Object) -> Vec<&'a T> {
        self.view.children(owner).unwrap_or_default()
    }

    /// `None` if that cannot be seen. Few installations may read Secrets, and the kubelet reports on those.
    pub fn exists(&self, kind: Kind, namespace: &str, name: &str) -> Option<bool> {
        let view = if kind == Kind::Secret { self.view.quietly() } else { self.view };
        view.object(kind, namespace, name).ok().map(|found| found.is_some())
    }

    pub fn sees(&self, kind: Kind, namespace: &str) -> bool {
        self.view.object(kind, namespace, "").is_ok()
    }

    /// Objects to look through for a hint. There are none once the budget is spent.
    pub fn browse(&self, kind: Kind, namespace: &str) -> Vec<&'a dyn Object> {
        let found = (self.budget.get() > 0).then(|| self.view.quietly().objects_in(kind, namespace).ok()).flatten();
        let found = found.unwrap_or_default();
        self.budget.set(self.budget.get().saturating_sub(found.len() * 10));
        found
    }

    /// Whether a hint that looks at this many objects is affordable.
    pub fn affords(&self, objects: usize) -> bool {
        self.budget.replace(self.budget.get().saturating_sub(objects)) > 0
    }

    pub fn names(&self, kind: Kind, namespace: &str) -> Vec<&'a str> {
        self.browse(kind, namespace).into_iter().map(|it| &*it.meta().name).collect()
    }

    /// Newest first.
    pub fn events(&self, object: &dyn Object) -> Vec<&'a Event> {
        let mut events = self.view.events(object).unwrap_or_default();
        events.reverse();
        events
    }

    /// The newest event with one of these reasons.
    pub fn event(&self, object: &dyn Object, reasons: &[&str]) -> Option<&'a Event> {
        self.events(object).into_iter().find(|event| reasons.contains(&&*event.reason))
    }

    pub fn recent_warning(&self, object: &dyn Object) -> Option<&'a Event> {
        self.events(object).into_iter().find(|event| event.is_warning() && self.since(event.last_seen()) < RECENT)
    }

    /// Whether a pod's liveness probe has failed lately. A survey reads the events once, not once for each pod.
    pub fn has_failed_liveness(&self, pod: &'a Pod) -> bool {
        let tells = |event: &&Event| {
            event.reason == "Unhealthy"
                && event.message.starts_with("Liveness probe")
                && self.since(event.last_seen()) < RECENT
        };
        if self.view.question().target.is_some() {
            return self.view.events(pod).unwrap_or_default().iter().any(tells);
        }
        let unhealthy = self.unhealthy.get_or_init(|| {
            let events = self.view.list::<Event>().unwrap_or_default().into_iter().filter(tells);
            events.map(|event| (&*event.meta.namespace, &*event.involved_object.name)).collect()
        });
        unhealthy.contains(&(&*pod.meta.namespace, &*pod.meta.name))
    }

    pub fn controller(&self, object: &dyn Object) -> Option<&'a dyn Object> {
        self.view.owner(object).ok().flatten()
    }

    /// What a person would edit to change `object`, even if that is of a kind that cannot be read.
    pub fn top_owner(&self, object: &'a dyn Object) -> Ref {
        let top = self.view.top_owner(object);
        match top.meta().controller().filter(|owner| Kind::of(&owner.api_version, &owner.kind).is_none()) {
            Some(owner) if top.kind() != Kind::Deployment && top.kind() != Kind::StatefulSet => {
                Ref::new(&owner.kind, &top.meta().namespace, &owner.name)
            }
            _ => Ref::from(top),
        }
    }

    /// Whether the node is known to have stopped working.
    pub fn is_down(&self, node: &'a str) -> bool {
        let look = || self.view.quietly().get::<Node>("", node).ok().flatten();
        !node.is_empty()
            && self.down.get(node, || {
                look().is_some_and(|node| node.status.conditions.of("Ready").is_some_and(|it| !it.is_true()))
            })
    }

    pub fn pods(&self, namespace: &'a str) -> Rc<Labelled<'a, &'a Pod>> {
        self.pods.get(namespace, || {
            Rc::new(Labelled::from_iter(self.all::<Pod>(namespace).map(|pod| (&pod.meta.labels, pod))))
        })
    }

    /// The workloads, Jobs and CronJobs that people made, by the labels of their pods.
    pub fn makers_by_label(&self, namespace: &'a str) -> Rc<Labelled<'a, &'a dyn Object>> {
        self.makers.get(namespace, || {
            Rc::new(Labelled::from_iter(
                self.makers(namespace).filter_map(|it| Some((&it.template()?.meta.labels, it))),
            ))
        })
    }

    pub fn makers(&self, namespace: &str) -> impl Iterator<Item = &'a dyn Object> {
        let all = MAKERS.into_iter().flat_map(|kind| self.view.objects_in(kind, namespace).unwrap_or_default());
        all.filter(|it| !is_managed(*it))
    }

    pub fn policies(&self, namespace: &'a str) -> Rc<[&'a NetworkPolicy]> {
        self.policies.get(namespace, || self.all(namespace).collect())
    }

    /// What is wrong with a Service and behind it. Clients and Services can call each other in circles.
    pub fn service_faults(&self, service: &'a Service) -> Rc<[Fault]> {
        if self.depth.get() >= LONGEST_CHAIN {
            return Rc::default();
        }
        let key = (&*service.meta.namespace, &*service.meta.name);
        self.services.get(key, || {
            self.services.get(key, Rc::default);
            self.depth.update(|depth| depth + 1);
            let faults = super::services::faults(self, service);
            self.depth.update(|depth| depth - 1);
            faults.into()
        })
    }

    /// A log that has been fetched already.
    pub fn log(&self, request: &LogRequest) -> Option<&'a str> {
        self.view.already_fetched(&Fetch::Log(request.clone()))
    }
}

/// Whether it is a Deployment's ReplicaSet or a CronJob's Job, and so is examined through its owner.
pub fn is_managed(object: &dyn Object) -> bool {
    object.meta().controller().is_some_and(|owner| matches!(&*owner.kind, "Deployment" | "CronJob"))
}
