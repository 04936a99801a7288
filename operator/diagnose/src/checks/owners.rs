//! What a scan looks at: pods under their top owners, and other objects in question.

use foldhash::HashMap;

use crate::{
    Ref, Unread, View, Words,
    model::{Kind, Object, Pod, Typed},
    words,
};

/// A top owner and its pods.
pub(crate) struct Owned<'a> {
    pub owner: &'a dyn Object,
    /// Never empty.
    pub pods: Vec<&'a Pod>,
}

/// Groups `pods` by top owner, in the order of their first pods. Each controller is followed up once.
pub(crate) fn by_owner<'a>(view: View<'a>, pods: impl IntoIterator<Item = &'a Pod>) -> Vec<Owned<'a>> {
    let (mut groups, mut places, mut controllers) = (Vec::new(), HashMap::default(), HashMap::default());
    for pod in pods {
        // Equal references are stored once, so the address is as good a key, and cheaper.
        let controller = pod.meta.controller().map(|it| (pod.meta.namespace.as_ptr(), std::ptr::from_ref(it)));
        let place = controller.and_then(|key| controllers.get(&key).copied()).unwrap_or_else(|| {
            let owner = view.top_owner(pod);
            let place = *places.entry(std::ptr::from_ref(owner).addr()).or_insert(groups.len());
            if place == groups.len() {
                groups.push(Owned { owner, pods: Vec::new() });
            }
            // A pod that is its own top owner shares it with no other.
            controllers.extend(controller.filter(|_| owner.kind() != Kind::Pod).map(|key| (key, place)));
            place
        });
        groups[place].pods.push(pod);
    }
    groups
}

/// The target, unless it is a namespace, which only sets the scope.
pub(crate) fn narrow_target(view: View<'_>) -> Option<&dyn Object> {
    view.target().filter(|target| target.kind() != Kind::Namespace)
}

/// The target if it is a `T`; without a target, every `T` that the selector picks.
pub(crate) fn in_question<'a, T: Typed>(view: View<'a>) -> Result<Vec<&'a T>, Unread> {
    narrow_target(view).map_or_else(|| view.selected(), |target| Ok(Vec::from_iter(target.downcast())))
}

/// Whether an object of any kind is the target or, without one, in scope and picked by the selector.
pub(crate) fn is_in_question(view: View<'_>, object: &dyn Object) -> bool {
    let (question, meta) = (view.question(), object.meta());
    let in_scope = question.namespace.is_empty() || meta.namespace.is_empty() || question.namespace == meta.namespace;
    narrow_target(view).map_or(in_scope && question.selector.matches(&meta.labels), |it| std::ptr::addr_eq(it, object))
}

/// The target, the namespace or "all namespaces".
pub(crate) fn scope(view: View<'_>) -> Words {
    match (narrow_target(view), &view.question().namespace) {
        (Some(target), _) => words!("{}", Ref::from(target)),
        (None, namespace) if namespace.is_empty() => words!("all namespaces"),
        (None, namespace) => words!("namespace {}", namespace),
    }
}
