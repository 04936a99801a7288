use serde_json::json;

use super::*;
use crate::{LogRequest, model::*, testing::Cluster};

const OBJECTS: &str = "
- {kind: Deployment, metadata: {name: web, uid: d}}
- kind: ReplicaSet
  metadata: {name: web-1, uid: r, ownerReferences: [{kind: Deployment, name: web, uid: d, controller: true}]}
- kind: Pod
  metadata: {name: web-1-a, uid: p, ownerReferences: [{kind: ReplicaSet, name: web-1, uid: r, controller: true}]}
  spec: {nodeName: node-1, containers: [{name: app}]}
- kind: Pod
  metadata: {name: orphan, ownerReferences: [{kind: ReplicaSet, name: web-1, uid: earlier, controller: true}]}
- {kind: Pod, metadata: {name: payroll, namespace: hr}, spec: {nodeName: node-1}}
- {kind: Event, metadata: {name: now}, involvedObject: {kind: Pod, name: web-1-a, uid: p}}
- {kind: Event, metadata: {name: then}, involvedObject: {kind: Pod, name: web-1-a, uid: earlier}}
- {kind: Node, metadata: {name: node-1}}
- {kind: PersistentVolume, metadata: {name: ours}, spec: {claimRef: {namespace: shop}}}
- {kind: PersistentVolume, metadata: {name: theirs}, spec: {claimRef: {namespace: hr}}}
";

fn names<T: Object>(objects: Result<Vec<&T>, Unread>) -> Vec<&str> {
    objects.unwrap().iter().map(|object| object.meta().name.as_str()).collect()
}

fn noted(not_checked: Vec<NotChecked>) -> Vec<String> {
    not_checked.iter().map(|it| format!("{}: {}", it.what, it.why)).collect()
}

fn log(namespace: &str, pod: &str, container: &str) -> LogRequest {
    LogRequest { namespace: namespace.into(), pod: pod.into(), container: container.into(), ..LogRequest::default() }
}

#[test]
fn relations_follow_uids_and_not_names_alone() {
    Cluster::new(OBJECTS).target("deploy", "web").look(|view, _| {
        assert_eq!(names(view.pods_in_question()), ["web-1-a"]);
        let [orphan, pod] = view.list::<Pod>().unwrap()[..] else { panic!("two pods") };
        assert_eq!((view.top_owner(pod).kind(), view.top_owner(orphan).kind()), (Kind::Deployment, Kind::Pod));
        assert_eq!(names(view.events(pod)), ["now"]);
    });
}

#[test]
fn a_confined_view_ends_at_its_namespace() {
    Cluster::new(OBJECTS).confined_to("shop").look(|view, not_checked| {
        assert_eq!(names(view.pods_on("node-1")), ["web-1-a"]);
        assert_eq!(names(view.list::<Node>()), ["node-1"]);
        assert!(view.get::<PersistentVolume>("", "ours").unwrap().is_some());
        assert!(not_checked().is_empty());
        for refused in [
            view.get::<Pod>("hr", "payroll").err(),
            view.get::<Pod>("hr", "absent").err(),
            view.everywhere::<Pod>().err(),
            view.get::<PersistentVolume>("", "theirs").err(),
            view.list::<Namespace>().err(),
            view.log(&log("hr", "payroll", "app")).err(),
        ] {
            assert_eq!(refused, Some(Unread::OUT_OF_SCOPE));
        }
    });
}

#[test]
fn a_namespaced_node_check_sees_only_its_own_pods_and_reports_the_rest() {
    Cluster::new(OBJECTS).confined_to("shop").target("node", "node-1").look(|view, not_checked| {
        assert_eq!(names(view.pods_in_question()), ["web-1-a"]);
        assert_eq!(noted(not_checked()), ["pods in other namespaces: OutOfScope"]);
        assert_eq!(view.fetched(&Fetch::Sample(crate::usage::Subject::Nodes)), Err(Unread::PENDING));
        assert_eq!(view.fetched(&Fetch::DeprecatedApis), Err(Unread::OUT_OF_SCOPE));
        assert_eq!(view.log(&log("hr", "payroll", "app")), Err(Unread::OUT_OF_SCOPE));
    });
}

#[test]
fn a_requester_who_is_bound_in_one_namespace_gets_that_one_and_is_told_of_the_rest() {
    let mut cluster = Cluster::new(OBJECTS).forbid(Kind::Pod);
    cluster.knowledge.settle(Read { kind: Kind::Pod, namespace: "hr".into() }, Ok(()));
    cluster.look(|view, not_checked| {
        assert_eq!(names(view.quietly().pods_on("node-1")), ["payroll"]);
        assert!(not_checked().is_empty());
        assert_eq!(names(view.pods_on("node-1")), ["payroll"]);
        assert_eq!(noted(not_checked()), ["pods in other namespaces: Forbidden"]);
        assert!(view.everywhere::<Pod>().is_err());
    });
}

#[test]
fn whatever_was_assumed_stays_open_and_the_undecodable_is_not_missing() {
    let mut cluster = Cluster::new(OBJECTS).namespace("shop");
    cluster.knowledge.undecodable.push(Address { kind: Kind::Job, namespace: "shop".into(), name: "odd".into() });
    cluster.look(|view, not_checked| {
        assert!(view.get::<Job>("shop", "odd").is_err());
        assert_eq!(noted(not_checked()), ["jobs: Undecodable"]);
        assert!(view.quietly().get::<ConfigMap>("hr", "absent").unwrap().is_none());
        assert!(view.objects(Kind::Gateway).unwrap().is_empty());
        let open = view.session.open.take();
        let reads: Vec<_> = open.reads.iter().map(|read| (read.kind, &*read.namespace)).collect();
        assert_eq!(reads, [(Kind::ConfigMap, "hr"), (Kind::Job, "shop")]);
        assert_eq!(open.missing.iter().map(|address| &*address.name).collect::<Vec<_>>(), ["absent"]);
    });
}

#[test]
fn our_own_logs_are_never_fetched() {
    let debug = json!({"kind": "Pod", "metadata": {"name": "debug", "labels": {"countersign.dev/request": "1"}}});
    Cluster::new(OBJECTS).with(debug).look(|view, _| {
        for (request, want) in [
            (log("countersign-system", "operator", "app"), Unread::PRIVATE),
            (log("countersign-debug", "node", "app"), Unread::PRIVATE),
            (log("shop", "debug", "app"), Unread::PRIVATE),
            (log("shop", "web-1-a", "countersign-1"), Unread::PRIVATE),
            (log("shop", "web-1-a", "app"), Unread::PENDING),
        ] {
            assert_eq!(view.log(&request), Err(want));
        }
        assert_eq!(view.session.open.take().fetches.len(), 1);
    });
}

#[test]
fn a_requester_with_no_right_at_all_is_not_told_of_other_namespaces() {
    let mut cluster = Cluster::new(OBJECTS).forbid(Kind::Pod);
    cluster.knowledge.settle(Read { kind: Kind::Pod, namespace: "hr".into() }, Err(Unread::FORBIDDEN));
    cluster.look(|view, not_checked| {
        assert!(view.list::<Pod>().is_err() && view.list_in::<Pod>("hr").is_err());
        assert_eq!(noted(not_checked()), ["pods: Forbidden"]);
    });
}

#[test]
fn what_a_second_thread_reads_is_reviewed_and_what_it_misses_is_noted() {
    Cluster::new(OBJECTS).forbid(Kind::Pod).look(|view, not_checked| {
        view.beside(drop, |view| assert!(view.list::<Pod>().is_err() && view.get::<Node>("", "node-2") == Ok(None)));
        assert_eq!(noted(not_checked()), ["pods: Forbidden"]);
        let open = view.session.open.borrow();
        assert!(open.reads.iter().any(|read| read.kind == Kind::Node), "{open:?}");
        assert!(open.missing.iter().any(|address| address.name == "node-2"), "{open:?}");
    });
}
