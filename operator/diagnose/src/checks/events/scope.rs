//! Which events a question is about.

use foldhash::{HashMap, HashSet};

use crate::{
    Unread, View,
    checks::owners::narrow_target,
    model::{Event, Ingress, Job, Kind, Object, PersistentVolumeClaim, Pod, ReplicaSet, Service},
};

/// All in scope, or those of the target or the selected objects, of their pods and of their owners.
pub fn events<'a>(view: View<'a>) -> Result<Vec<&'a Event>, Unread> {
    let mut events = view.list::<Event>()?;
    let target = narrow_target(view);
    if target.is_none() && view.question().selector.is_empty() {
        return Ok(events);
    }
    let mut related: Vec<&dyn Object> = Vec::from_iter(target);
    related.extend(view.pods_in_question().unwrap_or_default().into_iter().map(|pod| pod as &dyn Object));
    match target {
        Some(target) if target.kind() == Kind::Deployment => {
            related.extend(objects(view.children::<ReplicaSet>(target)))
        }
        Some(target) if target.kind() == Kind::CronJob => related.extend(objects(view.children::<Job>(target))),
        Some(_) => {}
        None => {
            related.extend(objects(view.selected::<Service>()));
            related.extend(objects(view.selected::<Ingress>()));
            related.extend(objects(view.selected::<PersistentVolumeClaim>()));
        }
    }
    let on_node = target.is_some_and(|target| target.kind() == Kind::Node);
    let mut names = HashSet::default();
    while let Some(object) = related.pop() {
        if names.insert((object.kind().name(), &*object.meta().namespace, &*object.meta().name)) && !on_node {
            related.extend(view.owner(object).ok().flatten().filter(|owner| owner.kind() != Kind::Node));
        }
    }
    let one_pod = target.filter(|target| target.kind() == Kind::Pod);
    events.retain(|event| {
        let about = &event.involved_object;
        // A pod that is gone still bears its controller's name.
        let maker = about.name.rsplit_once('-').filter(|_| about.kind == "Pod" && one_pod.is_none());
        let made_here = maker.is_some_and(|(maker, _)| {
            ["ReplicaSet", "StatefulSet", "DaemonSet", "Job"]
                .iter()
                .any(|kind| names.contains(&(*kind, &*about.namespace, maker)))
        });
        let namesake = one_pod.is_some_and(|pod| about.kind == "Pod" && !about.uid.agrees(pod.meta().uid));
        made_here || (names.contains(&(&*about.kind, &*about.namespace, &*about.name)) && !namesake)
    });
    Ok(events)
}

fn objects<T: Object>(read: Result<Vec<&T>, Unread>) -> impl Iterator<Item = &dyn Object> {
    read.unwrap_or_default().into_iter().map(|object| object as &dyn Object)
}

/// Finds the pods that events are about. Many are gone, which is no reason to ask the API server.
pub struct Pods<'a> {
    view: View<'a>,
    by_namespace: HashMap<&'a str, Vec<&'a Pod>>,
}

impl<'a> Pods<'a> {
    pub fn new(view: View<'a>) -> Self {
        Self { view: view.quietly(), by_namespace: HashMap::default() }
    }

    pub fn about(&mut self, event: &'a Event) -> Option<&'a Pod> {
        let about = Some(&event.involved_object).filter(|about| about.kind == "Pod")?;
        let namespace = &*event.meta.namespace;
        let pods =
            self.by_namespace.entry(namespace).or_insert_with(|| self.view.list_in(namespace).unwrap_or_default());
        Some(pods[pods.binary_search_by(|pod| pod.meta.name.cmp(&about.name)).ok()?])
    }
}
