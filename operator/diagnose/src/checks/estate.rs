//! What the scans share: the workloads in question, and ways to keep a list short.

use std::cmp::Reverse;

use countersign_crds::Severity;
use foldhash::HashSet;

use super::owners::{by_owner, in_question, narrow_target};
use crate::{
    Finding, Ref, Report, View, Words, count,
    model::{CronJob, DaemonSet, Deployment, Kind, Labels, Object, Pod, PodSpec, Shared, StatefulSet, Typed},
    words,
};

/// Anyone may take such a name, so it only spares a namespace advice, and never hides a privilege.
const ADD_ON_NAMESPACES: [&str; 5] =
    ["local-path-storage", "calico-system", "tigera-operator", "gmp-system", "gmp-public"];
/// What [`apps`] reads.
pub(crate) const APP_KINDS: &[Kind] =
    &[Kind::Pod, Kind::ReplicaSet, Kind::Deployment, Kind::StatefulSet, Kind::DaemonSet, Kind::CronJob];
/// Advice that holds in more namespaces than this is given once.
const MAX_REPEATS: usize = 3;

/// A top owner, with what it runs or would run.
pub(crate) struct App<'a> {
    pub owner: &'a dyn Object,
    /// Without those that have finished.
    pub pods: Vec<&'a Pod>,
    /// Its distinct kinds of pod, or its template while it has none. Never empty.
    pub shapes: Vec<Shape<'a>>,
}

/// What replicas have in common.
#[derive(Clone, Copy)]
pub(crate) struct Shape<'a> {
    pub spec: &'a Shared<PodSpec>,
    pub labels: &'a Labels,
    pub annotations: &'a Labels,
}

impl<'a> App<'a> {
    pub fn namespace(&self) -> &'a str {
        &self.owner.meta().namespace
    }

    /// Whether it is a part of the platform. Only someone who may write to its namespaces can make it look so.
    pub fn is_component(&self, view: View<'_>) -> bool {
        let marked = |shape: &Shape<'_>| {
            let labelled = |labels: &Labels| {
                ["k8s-app", "addonmanager.kubernetes.io/mode"].iter().any(|key| labels.contains_key(key))
            };
            shape.spec.priority_class_name.starts_with("system-")
                || shape.annotations.contains_key("kubernetes.io/config.mirror")
                || labelled(shape.labels)
                || labelled(&self.owner.meta().labels)
        };
        is_platforms(view, self.namespace()) && (self.namespace() != "kube-system" || self.shapes.iter().any(marked))
    }
}

/// Whether privileges are to be expected in the namespace. A question about one object gets the whole answer.
pub(crate) fn is_platforms(view: View<'_>, namespace: &str) -> bool {
    view.platform_owns(namespace) && narrow_target(view).is_none()
}

/// Whether someone else looks after the namespace, so that advice on it would be noise.
pub(crate) fn is_system(view: View<'_>, namespace: &str) -> bool {
    let provided = ADD_ON_NAMESPACES.contains(&namespace) || view.question().settings.is_own(namespace);
    (provided || view.platform_owns(namespace)) && narrow_target(view).is_none()
}

/// The workloads in question, by namespace.
pub(crate) fn apps<'a>(view: View<'a>) -> Vec<App<'a>> {
    fn all<'a, T: Typed>(view: View<'a>) -> impl Iterator<Item = &'a dyn Object> {
        in_question::<T>(view).unwrap_or_default().into_iter().map(|object| object as &dyn Object)
    }
    let live = view.pods_in_question().unwrap_or_default().into_iter().filter(|pod| !pod.is_finished());
    let mut apps = Vec::new();
    for owned in by_owner(view, live) {
        let shape =
            |pod: &&'a Pod| Shape { spec: &pod.spec, labels: &pod.meta.labels, annotations: &pod.meta.annotations };
        let mut shapes: Vec<_> = owned.pods.iter().map(shape).collect();
        shapes.dedup_by(|next, last| {
            next.spec.id() == last.spec.id() && next.labels == last.labels && next.annotations == last.annotations
        });
        apps.push(App { owner: owned.owner, pods: owned.pods, shapes });
    }
    let address = |object: &dyn Object| std::ptr::from_ref(object).addr();
    let running: HashSet<_> = apps.iter().map(|app| address(app.owner)).collect();
    let declared: Vec<_> = match narrow_target(view) {
        Some(target) => Vec::from_iter(apps.is_empty().then_some(target)),
        None => all::<Deployment>(view)
            .chain(all::<StatefulSet>(view))
            .chain(all::<DaemonSet>(view))
            .chain(all::<CronJob>(view))
            .collect(),
    };
    apps.extend(declared.into_iter().filter(|owner| !running.contains(&address(*owner))).filter_map(|owner| {
        let shape = match owner.downcast::<Pod>() {
            Some(pod) => Shape { spec: &pod.spec, labels: &pod.meta.labels, annotations: &pod.meta.annotations },
            None => owner.template().map(|it| Shape {
                spec: &it.spec,
                labels: &it.meta.labels,
                annotations: &it.meta.annotations,
            })?,
        };
        Some(App { owner, pods: Vec::new(), shapes: vec![shape] })
    }));
    apps.sort_by_key(App::namespace);
    apps
}

/// A namespace as a finding's object or cause.
pub(crate) fn namespace_ref(namespace: &str) -> Ref {
    Ref::new("Namespace", "", namespace)
}

/// `Deployment "shop/a", Job "shop/b" and 7 more`.
pub(crate) fn named<'a, 'b: 'a>(apps: impl IntoIterator<Item = &'a App<'b>>) -> Words {
    Words::list(apps.into_iter().map(|app| Ref::from(app.owner)), 2)
}

/// Adds one piece of advice that was found for each of several namespaces. Past a few, the heaviest stands for all.
pub(crate) fn add_advice<'a>(view: View<'a>, report: &mut Report<'a>, findings: impl IntoIterator<Item = Finding>) {
    let settings = &view.question().settings;
    let (accepted, mut open): (Vec<_>, Vec<_>) =
        findings.into_iter().partition(|it| settings.accepts(it.code.name, &it.cause).is_some());
    open.sort_by_key(|finding| Reverse(finding.weight));
    if open.len() > MAX_REPEATS {
        let others = open.split_off(1);
        open[0].summary = words!("{} The same goes for {}.", open[0].summary, count(others.len(), "more namespace"));
        report
            .evidence
            .table("alike", others.iter().map(|it| serde_json::json!({"code": it.code.name, "cause": it.cause})));
    }
    report.findings.extend(accepted.into_iter().chain(open));
}

/// "1 critical, 2 warnings, 3 notes", or nothing.
fn tally<'f>(findings: impl Iterator<Item = &'f Finding>) -> Words {
    let severities: Vec<_> = findings.map(|finding| finding.severity).collect();
    let [critical, warnings, notes] = [Severity::Critical, Severity::Warning, Severity::Info]
        .map(|wanted| severities.iter().filter(|it| **it == wanted).count());
    let parts = [
        (critical, words!("{} critical", critical)),
        (warnings, count(warnings, "warning")),
        (notes, count(notes, "note")),
    ];
    Words::join(parts.into_iter().filter(|(number, _)| *number > 0).map(|(_, words)| words), ", ")
}

/// Runs one part of a scan, and says what it found. `rests_on` is what was read for it beforehand.
pub(crate) fn area<'a>(
    view: View<'a>,
    report: &mut Report<'a>,
    name: &'static str,
    rests_on: &[Kind],
    scan: impl FnOnce(&mut Report<'a>),
) -> Words {
    let (before, gaps) = (report.open_findings().count(), view.gaps());
    scan(report);
    match tally(report.open_findings().skip(before)) {
        found if !found.is_empty() => words!("{}: {}", name, found),
        _ if view.gaps() > gaps || rests_on.iter().any(|kind| view.has_missed(*kind)) => {
            words!("{}: not fully checked", name)
        }
        _ => words!("{}: nothing found", name),
    }
}
