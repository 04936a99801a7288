//! Situations that no capture holds, written down by their essentials.

use countersign_crds::{Check, Finding, Severity};
use serde_json::{Value, json};

use crate::testing::Cluster;

const LONG_AGO: &str = "2027-01-01T11:57:00Z";

/// A ready pod with the label `app=NAME`, whose container is called `app`.
fn pod(name: &str, mut container: Value) -> Value {
    container["name"] = "app".into();
    json!({"kind": "Pod", "metadata": {"name": name, "labels": {"app": name}, "creationTimestamp": LONG_AGO},
        "spec": {"nodeName": "one", "containers": [container]},
        "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}],
            "containerStatuses": [{"name": "app", "ready": true, "state": {"running": {"startedAt": LONG_AGO}}}]}})
}

fn crashed(container: &str) -> Value {
    json!({"name": container, "restartCount": 4, "state": {"terminated": {"exitCode": 1}}})
}

fn crashing(name: &str, container: Value) -> Value {
    let mut pod = pod(name, container);
    pod["status"] = json!({"phase": "Running", "containerStatuses": [crashed("app")]});
    pod
}

fn service(name: &str, target_port: i32) -> Value {
    json!({"kind": "Service", "metadata": {"name": name},
        "spec": {"selector": {"app": name}, "ports": [{"port": 80, "targetPort": target_port}]}})
}

fn cluster(objects: Value) -> Cluster {
    Cluster::new("[]").with(objects).namespace("shop")
}

/// The top finding, unless that is mere advice.
fn fault(cluster: Cluster) -> Option<Finding> {
    let status = cluster.run(Check::Diagnose).status;
    assert_eq!(status.phase, countersign_crds::InvestigationPhase::Completed, "{}", status.summary);
    status.findings.into_iter().next().filter(|top| top.severity != Severity::Info)
}

#[track_caller]
fn expect(cluster: Cluster, code: &str, cause: &str, mention: &str) {
    let top = fault(cluster).unwrap();
    assert_eq!((&*top.code, &*format!("{}/{}", top.cause.kind, top.cause.name)), (code, cause), "{top:?}");
    assert!(format!("{top:?}").contains(mention), "{top:?}");
}

#[test]
fn an_undeclared_port_is_a_fault_only_with_proof() {
    let probe = |path| json!({"readinessProbe": {"httpGet": {"path": path, "port": 3000}}});
    for (container, is_fault) in [
        (json!({"command": ["httpd", "-f", "-p", "3000"]}), true),
        (json!({"command": ["httpd", "-f", "-p", "3000"], "ports": [{"containerPort": 8080}]}), true),
        (json!({"env": [{"name": "PORT", "value": "3000"}]}), true),
        (json!({"image": "nginx"}), true),
        (probe("/"), true),
        (probe("/healthz"), false),
        (json!({"command": ["sh", "-c", "httpd -p 3000; httpd -f -p 8080"]}), false),
        (json!({"image": "nginx", "volumeMounts": [{"name": "settings", "mountPath": "/etc/nginx"}]}), false),
        (json!({"image": "example.com/own"}), false),
    ] {
        let asked = cluster(json!([pod("web", container.clone()), service("web", 8080)])).target("Service", "web");
        assert_eq!(fault(asked).is_some(), is_fault, "{container}");
    }
}

#[test]
fn a_refused_client_settles_a_doubt_about_a_port() {
    let (server, calls) = (pod("web", json!({"ports": [{"containerPort": 3000}]})), json!({"args": ["http://web"]}));
    let asked = |client: Value, log| {
        cluster(json!([server, service("web", 8080), client])).log("client", "app", false, log).target("Service", "web")
    };
    for client in [pod("client", calls.clone()), crashing("client", calls.clone())] {
        expect(asked(client, "dial web:80: connection refused"), "PortMismatch", "Service/web", "refused");
    }
    assert!(fault(asked(pod("client", calls), "200 OK")).is_none());
}

#[test]
fn a_complaint_without_a_port_is_about_the_configured_one() {
    let mut web = service("web", 80);
    web["spec"]["clusterIP"] = "10.96.0.7".into();
    let objects = json!([pod("web", json!({})), web, pod("client", json!({"args": ["http://web:8080"]}))]);
    let asked = |log| cluster(objects.clone()).log("client", "app", false, log).target("Pod", "client");
    for log in ["can't connect to remote host (10.96.0.7)", "connection to web failed", "download timed out"] {
        expect(asked(log), "PortMismatch", "Pod/client", "8080");
    }
    assert!(fault(asked("dial mail.example.com:25: connection refused")).is_none());
}

#[test]
fn a_quiet_namespace_has_its_clients_heard() {
    let objects = json!([pod("web", json!({})), service("web", 80), pod("client", json!({"args": ["http://wbe"]}))]);
    let asked = |log| cluster(objects.clone()).log("client", "app", false, log);
    expect(asked("wget: bad address 'wbe'"), "ServiceMissing", "Pod/client", "one called");
    assert!(fault(asked("ERROR cart is empty")).is_none());
}

#[test]
fn follows_a_call_to_one_pod_of_a_headless_service() {
    let headless = json!({"kind": "Service", "metadata": {"name": "db"}, "spec": {"clusterIP": "None", "selector": {"app": "db"}}});
    let asked = cluster(json!([headless, crashing("db", json!({})), crashing("client", json!({}))]))
        .log("client", "app", false, "nc: bad address 'db-0.db'")
        .log("db", "app", false, "FATAL wal is corrupt");
    expect(asked.target("Pod", "client"), "CrashLoop", "Pod/db", "wal is corrupt");
}

#[test]
fn a_lookup_that_names_no_host_leads_to_the_resolver() {
    let (mut resolver, mut server) = (service("kube-dns", 53), crashing("kube-dns", json!({})));
    for object in [&mut resolver, &mut server] {
        object["metadata"]["namespace"] = "kube-system".into();
    }
    let mut client = pod("client", json!({"command": ["nslookup", "web"]}));
    let asked = |objects| {
        let log = ";; connection timed out; no servers could be reached";
        cluster(objects).log("client", "app", false, log).target("Pod", "client")
    };
    assert!(fault(asked(json!([client]))).is_none());
    expect(asked(json!([client, resolver, server])), "CrashLoop", "Pod/kube-dns", "no servers");
    client["spec"]["dnsPolicy"] = "None".into();
    client["spec"]["dnsConfig"] = json!({"nameservers": ["192.0.2.1"]});
    expect(asked(json!([client])), "DnsBroken", "Pod/client", "192.0.2.1");
}

#[test]
fn a_silent_scheduler_may_be_waiting_for_a_volume() {
    let mut waiting = pod("db", json!({}));
    waiting["spec"]["nodeName"] = "".into();
    waiting["spec"]["volumes"] = json!([{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]);
    waiting["status"] = json!({"phase": "Pending"});
    let asked = |annotations: Value| {
        cluster(json!([waiting,
            {"kind": "StorageClass", "metadata": {"name": "lazy"}, "provisioner": "disk.example.com", "volumeBindingMode": "WaitForFirstConsumer"},
            {"kind": "PersistentVolumeClaim", "metadata": {"name": "data", "annotations": annotations}, "spec": {"storageClassName": "lazy"}}]))
        .target("Pod", "db")
    };
    let chosen = json!({"volume.kubernetes.io/selected-node": "one"});
    expect(asked(chosen), "ClaimUnbound", "PersistentVolumeClaim/data", "disk.example.com");
    expect(asked(json!({})), "SchedulerAbsent", "Pod/db", "schedulerName");
}

#[test]
fn a_node_is_not_at_fault_for_a_program_that_crashes_on_it() {
    let node = json!({"kind": "Node", "metadata": {"name": "one"}, "status": {"conditions": [{"type": "Ready", "status": "True"}]}});
    assert!(fault(cluster(json!([node, crashing("web", json!({}))])).target("Node", "one")).is_none());
}

#[test]
fn a_hook_that_never_returns_is_named() {
    let mut stuck = pod("web", json!({"lifecycle": {"postStart": {"exec": {"command": ["warm-cache"]}}}}));
    stuck["status"] = json!({"phase": "Pending", "conditions": [{"type": "Ready", "status": "False"}], "containerStatuses": [{"name": "app", "state": {"waiting": {"reason": "ContainerCreating"}}}]});
    let started = json!({"kind": "Event", "metadata": {"name": "started"}, "reason": "Started", "lastTimestamp": LONG_AGO,
        "involvedObject": {"kind": "Pod", "namespace": "shop", "name": "web", "fieldPath": "spec.containers{app}"}});
    expect(cluster(json!([stuck, started])), "HookFailed", "Pod/web", "warm-cache");
}

#[test]
fn a_neighbours_crash_is_not_hidden() {
    let mut both = crashing("web", json!({"readinessProbe": {"tcpSocket": {"port": 80}}}));
    both["spec"]["containers"].as_array_mut().unwrap().push(json!({"name": "proxy"}));
    let unready = json!({"name": "app", "state": {"running": {"startedAt": LONG_AGO}}});
    for first in [crashed("app"), unready] {
        both["status"]["containerStatuses"] = json!([first, crashed("proxy")]);
        let asked = cluster(both.clone()).log("web", "app", false, "ERROR proxy is gone");
        expect(asked.log("web", "proxy", false, "FATAL bad route"), "CrashLoop", "Pod/web", "bad route");
    }
}

#[test]
fn one_restart_is_a_fault_until_the_new_run_outlives_the_old() {
    for (restarted, is_fault) in [("2027-01-01T11:59:00Z", true), ("2027-01-01T11:57:10Z", false)] {
        let mut slow = pod("web", json!({}));
        slow["status"]["containerStatuses"] = json!([{"name": "app", "ready": true, "restartCount": 1,
            "state": {"running": {"startedAt": restarted}},
            "lastState": {"terminated": {"exitCode": 1, "startedAt": LONG_AGO, "finishedAt": restarted}}}]);
        assert_eq!(fault(cluster(slow)).is_some(), is_fault);
    }
}

#[test]
fn a_ready_pod_flaps_only_if_its_probe_passed_between_failures() {
    let at = |time: &str| format!("2027-01-01T{time}Z");
    let asked = |started, ready, failures: &[(u32, &str, &str)]| {
        let mut web = pod("web", json!({"readinessProbe": {"httpGet": {"path": "/ready", "port": 80}}}));
        web["status"]["conditions"][0]["lastTransitionTime"] = at(ready).into();
        web["status"]["containerStatuses"][0]["state"]["running"]["startedAt"] = at(started).into();
        let events = failures.iter().zip(500..).map(|((count, first, last), status)| {
            json!({"kind": "Event", "metadata": {"name": format!("web.{status}")}, "type": "Warning", "reason": "Unhealthy",
                "message": format!("Readiness probe failed: HTTP probe failed with statuscode: {status}"),
                "count": count, "firstTimestamp": at(first), "lastTimestamp": at(last),
                "involvedObject": {"kind": "Pod", "namespace": "shop", "name": "web", "fieldPath": "spec.containers{app}"}})
        });
        cluster(events.chain([web]).collect())
    };
    let flapping = || asked("11:50:00", "11:59:40", &[(28, "11:50:30", "11:59:30")]);
    expect(flapping(), "ReadinessProbeFailing", "Pod/web", "on and off: 28 times");
    assert_eq!(fault(flapping().target("Pod", "web")).unwrap().severity, Severity::Warning);
    for (case, started, ready, failures) in [
        ("a slow start", "11:50:00", "11:59:40", &[(58, "11:50:00", "11:59:30")][..]),
        ("throttled events", "11:50:00", "11:59:40", &[(25, "11:50:00", "11:54:00"), (3, "11:59:00", "11:59:20")]),
        ("a slow start, then a slip", "11:54:00", "11:56:00", &[(13, "11:54:00", "11:59:50")]),
        ("two slow starts", "11:58:00", "11:59:40", &[(20, "11:40:00", "11:59:30")]),
        ("one outage", "11:00:00", "11:59:40", &[(12, "11:57:40", "11:59:30")]),
        ("a start and one outage", "11:00:00", "11:59:40", &[(5, "11:00:00", "11:59:30")]),
        ("slips below the threshold", "11:00:00", "11:00:10", &[(28, "11:10:00", "11:59:30")]),
        ("steady again", "11:40:00", "11:50:00", &[(28, "11:40:30", "11:49:50")]),
    ] {
        assert_eq!(fault(asked(started, ready, failures)), None, "{case}");
    }
}

#[test]
fn a_bad_value_is_blamed_on_the_config_map_that_holds_it() {
    let map = json!({"kind": "ConfigMap", "metadata": {"name": "tuning"}, "data": {"POOL_SIZE": "many"}});
    let single = json!({"env": [{"name": "POOL_SIZE", "valueFrom": {"configMapKeyRef": {"name": "tuning", "key": "POOL_SIZE"}}}]});
    for container in [single, json!({"envFrom": [{"configMapRef": {"name": "tuning"}}]})] {
        let asked = |log| cluster(json!([map, crashing("web", container.clone())])).log("web", "app", false, log);
        expect(asked("FATAL invalid POOL_SIZE"), "CrashLoop", "ConfigMap/tuning", "POOL_SIZE");
        expect(asked("FATAL invalid MAX_POOL_SIZE"), "CrashLoop", "Pod/web", "MAX_POOL_SIZE");
    }
}

#[test]
fn says_where_a_memory_limit_came_from() {
    let mut hungry = crashing("web", json!({"resources": {"limits": {"memory": "16Mi"}}}));
    hungry["status"]["containerStatuses"][0]["state"]["terminated"] = json!({"exitCode": 137, "reason": "OOMKilled"});
    hungry["metadata"]["annotations"] = json!({"kubernetes.io/limit-ranger":
        "LimitRanger plugin set: memory request for container app; memory limit for container app"});
    expect(cluster(hungry), "OomKilled", "Pod/web", "LimitRange");
}

#[test]
fn says_that_a_pull_secret_has_the_wrong_type() {
    let mut private = crashing("web", json!({"image": "example.com/own"}));
    private["spec"]["imagePullSecrets"] = json!([{"name": "login"}]);
    private["status"]["containerStatuses"] = json!([{"name": "app", "state": {"waiting": {"reason": "ErrImagePull"}}}]);
    let secret = json!({"kind": "Secret", "metadata": {"name": "login"}, "type": "Opaque"});
    expect(cluster(json!([private, secret])), "ImagePullFailed", "Pod/web", "Opaque");
}

#[test]
fn a_route_to_another_namespace_needs_a_grant() {
    let version = "gateway.networking.k8s.io/v1";
    let asked = |from| {
        cluster(json!([
            {"apiVersion": version, "kind": "HTTPRoute", "metadata": {"name": "door"},
                "spec": {"rules": [{"backendRefs": [{"namespace": "data", "name": "api", "port": 80}]}]}},
            {"kind": "Service", "metadata": {"namespace": "data", "name": "api"}, "spec": {"ports": [{"port": 80}]}},
            {"apiVersion": version, "kind": "ReferenceGrant", "metadata": {"namespace": "data", "name": "open"},
                "spec": {"from": [{"kind": "HTTPRoute", "namespace": json!(from)}], "to": [{"kind": "Service"}]}}]))
    };
    expect(asked("other"), "RouteRefused", "HTTPRoute/door", "ReferenceGrant");
    assert!(fault(asked("shop")).is_none());
}

#[test]
fn the_operator_lifecycle_manager_reports_by_phase() {
    for (kind, bad, good) in [
        ("ClusterServiceVersion", json!({"phase": "Failed"}), json!({"phase": "Succeeded"})),
        ("CatalogSource", json!({"connectionState": {"lastObservedState": "TRANSIENT_FAILURE"}}), json!({})),
        ("Subscription", json!({"conditions": [{"type": "ResolutionFailed", "status": "True"}]}), json!({})),
    ] {
        let asked = |status: Value| {
            cluster(
                json!({"apiVersion": "operators.coreos.com/v1alpha1", "kind": kind, "metadata": {"name": "etcd"}, "status": status}),
            )
        };
        expect(asked(bad), "ConditionFailing", &format!("{kind}/etcd"), "etcd");
        assert!(fault(asked(good)).is_none());
    }
}
