//! How objects hang together.

use foldhash::HashMap;

use super::{View, typed};
use crate::{
    Unread,
    model::{EndpointSlice, Event, Job, Kind, Object, Pod, ReplicaSet, Service, Typed},
};

impl<'a> View<'a> {
    /// The objects of type `T` that `owner` controls.
    pub fn children<T: Typed>(self, owner: &dyn Object) -> Result<Vec<&'a T>, Unread> {
        let mut children = self.under::<T>(&owner.meta().namespace, owner)?;
        children.retain(|child| {
            child
                .meta()
                .controller()
                .is_some_and(|it| it.kind == owner.kind().name() && it.uid.agrees(owner.meta().uid))
        });
        Ok(children)
    }

    /// The controller of `object`, if it has one that exists and is of a kind in the table.
    pub fn owner(self, object: &dyn Object) -> Result<Option<&'a dyn Object>, Unread> {
        let Some(owner) = object.meta().controller() else { return Ok(None) };
        let Some(kind) = Kind::of(&owner.api_version, &owner.kind) else { return Ok(None) };
        Ok(self.object(kind, &object.meta().namespace, &owner.name)?.filter(|it| it.meta().uid.agrees(owner.uid)))
    }

    /// The last controller above `object` that can be read, or `object` itself. A static pod is its own.
    pub fn top_owner(self, object: &'a dyn Object) -> &'a dyn Object {
        let above = |object: &&'a dyn Object| self.owner(*object).ok().flatten().filter(|it| it.kind() != Kind::Node);
        // Owner references can form a circle.
        std::iter::successors(Some(object), above).take(8).last().unwrap_or(object)
    }

    /// The pods of a pod, workload, Job, CronJob, Service or node.
    pub fn pods_of(self, object: &'a dyn Object) -> Result<Vec<&'a Pod>, Unread> {
        if let Some(service) = object.downcast::<Service>() {
            let (selector, mut pods) = (&service.spec.selector, self.list_in::<Pod>(&service.meta.namespace)?);
            pods.retain(|pod| !selector.is_empty() && pod.meta.labels.includes(selector));
            return Ok(pods);
        }
        match object.kind() {
            Kind::Pod => Ok(typed([object])),
            Kind::Node => self.pods_on(&object.meta().name),
            Kind::Namespace => self.list_in(&object.meta().name),
            Kind::Deployment => self.grandchildren::<ReplicaSet>(object),
            Kind::CronJob => self.grandchildren::<Job>(object),
            _ => self.children(object),
        }
    }

    /// The pods that the question is about: the target's, or else all in scope, narrowed by the selector.
    pub fn pods_in_question(self) -> Result<Vec<&'a Pod>, Unread> {
        let mut pods = self.target().map_or_else(|| self.list(), |target| self.pods_of(target))?;
        pods.retain(|pod| self.question().selector.matches(&pod.meta.labels));
        Ok(pods)
    }

    /// Those pods of [`Self::list`] that are on `node`.
    pub fn pods_on(self, node: &str) -> Result<Vec<&'a Pod>, Unread> {
        if self.session.pods_by_node.get().is_none() {
            let mut by_node = HashMap::<_, Vec<_>>::default();
            for pod in self.list::<Pod>()? {
                by_node.entry(pod.node.as_str()).or_default().push(pod);
            }
            self.session.pods_by_node.get_or_init(|| by_node);
        }
        // The call that built the index may have been a quiet one.
        self.open_parts(Kind::Pod);
        Ok(self.session.pods_by_node.get().and_then(|by_node| by_node.get(node)).cloned().unwrap_or_default())
    }

    /// The events about `object`, oldest first, without those of an earlier object of its name.
    pub fn events(self, object: &dyn Object) -> Result<Vec<&'a Event>, Unread> {
        let mut events = self.under::<Event>(object.meta().namespace.or("default"), object)?;
        // The kubelet gives a node's name as its UID.
        let same = |event: &Event| object.kind() == Kind::Node || event.involved_object.uid.agrees(object.meta().uid);
        events.retain(|event| event.involved_object.kind == object.kind().name() && same(event));
        events.sort_by_key(|event| event.last_seen());
        Ok(events)
    }

    /// The EndpointSlices of `service`.
    pub fn slices(self, service: &Service) -> Result<Vec<&'a EndpointSlice>, Unread> {
        self.under(&service.meta.namespace, service)
    }

    fn grandchildren<Between: Typed>(self, owner: &dyn Object) -> Result<Vec<&'a Pod>, Unread> {
        let pods = self.children::<Between>(owner)?.into_iter().map(|between| self.children::<Pod>(between));
        Ok(pods.collect::<Result<Vec<_>, _>>()?.concat())
    }

    fn under<T: Typed>(self, namespace: &str, parent: &dyn Object) -> Result<Vec<&'a T>, Unread> {
        self.admit(T::KIND, namespace)?;
        Ok(typed(self.session.knowledge.snapshot.under(T::KIND, namespace, &parent.meta().name)))
    }
}
