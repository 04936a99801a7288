use countersign_crds::Check::CostScan;
use serde_json::{Value, json};

use crate::{
    model::Kind,
    testing::Cluster,
    usage::{Series, fixtures::*},
};

fn web(cpu: &str, memory: &str) -> Value {
    deployment("web", 2, json!({"requests": {"cpu": cpu, "memory": memory}}))
}

fn used(cpu: [u32; 3], memory: u32, span: &str) -> Vec<Series> {
    (0..2).map(|index| series(&pod("web", index), cpu, [memory / 2, memory, memory], span)).collect()
}

fn cluster(objects: Value) -> Cluster {
    Cluster::new("[]").with(objects).resizable()
}

fn killed(mut objects: Value, reason: &str, when: &str) -> Value {
    let exit = json!({"reason": reason, "exitCode": 137, "finishedAt": ago(when)});
    objects[2]["status"]["containerStatuses"] = json!([{"name": "app", "lastState": {"terminated": exit}}]);
    objects
}

#[test]
fn a_recommendation_comes_with_its_numbers_and_ranks_above_storage() {
    let claim = json!({"kind": "PersistentVolumeClaim", "metadata": {"name": "old"}, "status": {"phase": "Bound", "capacity": {"storage": "9Ti"}}});
    let said = cluster(web("2", "4Gi")).with(claim).history(used([50, 200, 900], 400, "7d")).run(CostScan);
    insta::assert_snapshot!(said.status.summary);
    let finding = said.finding("RequestsAboveUse");
    assert_eq!(
        finding.fix,
        "Request CPU 250m and memory 512Mi, which leaves 25% of headroom and frees 3.5 cores and 7Gi."
    );
    assert_eq!(json!(finding.suggestion)["setResources"]["requests"], json!({"cpu": "250m", "memory": "512Mi"}));
}

#[test]
fn judges_size_by_what_was_really_seen() {
    let peak_before_the_rollout =
        [used([50; 3], 400, "1h"), vec![series("web-5c6d7f8b9d-qwzrt", [900; 3], [400; 3], "7d")]];
    let limited =
        || deployment("web", 2, json!({"requests": {"cpu": "100m", "memory": "4Gi"}, "limits": {"memory": "4Gi"}}));
    for (case, objects, usage, want) in [
        ("too much CPU", web("2", "512Mi"), used([200; 3], 400, "7d"), vec!["RequestsAboveUse"]),
        ("a fair margin", web("400m", "900Mi"), used([200; 3], 400, "7d"), vec![]),
        ("a large ratio but a small gap", web("100m", "128Mi"), used([5; 3], 10, "7d"), vec![]),
        ("an earlier pod needed it", web("2", "512Mi"), peak_before_the_rollout.concat(), vec![]),
        ("idle", web("500m", "1Gi"), used([0, 1, 3], 20, "7d"), vec!["IdleWorkload"]),
        ("busy once a day", web("20m", "512Mi"), used([0, 1, 400], 400, "7d"), vec![]),
        ("quiet for an hour", web("20m", "512Mi"), used([0, 1, 3], 400, "1h"), vec![]),
        ("no requests", deployment("web", 2, json!({})), used([200; 3], 400, "7d"), vec!["NoRequests"]),
        ("killed by a spike", killed(limited(), "OOMKilled", "2h"), used([90; 3], 400, "7d"), vec!["KilledForMemory"]),
        ("killed by a probe", killed(web("250m", "512Mi"), "Error", "2h"), used([200; 3], 400, "7d"), vec![]),
        ("killed long ago", killed(web("250m", "512Mi"), "OOMKilled", "8d"), used([200; 3], 400, "7d"), vec![]),
    ] {
        assert_eq!(cluster(objects).history(usage).run(CostScan).codes(), want, "{case}");
    }
    let mut system = deployment("kube-proxy", 1, json!({}));
    system.as_array_mut().unwrap().iter_mut().for_each(|object| object["metadata"]["namespace"] = "kube-system".into());
    assert_eq!(cluster(system).run(CostScan).codes(), [""; 0]);
}

#[test]
fn suggests_no_change_that_it_cannot_stand_behind() {
    let week = || used([200; 3], 400, "7d");
    let autoscaler = json!({"kind": "HorizontalPodAutoscaler", "metadata": {"name": "web"}, "spec": {
        "scaleTargetRef": {"kind": "Deployment", "name": "web"},
        "metrics": [{"resource": {"name": "cpu", "target": {"averageUtilization": 70}}}],
    }});
    let mut operated = web("2", "512Mi");
    operated[0]["metadata"]["ownerReferences"] = json!([{"kind": "Kafka", "name": "k", "controller": true}]);
    let oversized = || cluster(web("2", "512Mi"));
    for (cluster, caution) in [
        (oversized().samples(vec![sample(&pod("web", 0), 200, 400)]), "Confirm first"),
        (oversized().history(used([200; 3], 400, "3h")), "Confirm first"),
        (oversized().with(autoscaler).history(week()), "An autoscaler"),
        (oversized().forbid(Kind::HorizontalPodAutoscaler).history(week()), "Request CPU 250m"),
        (cluster(operated).history(week()), "Request CPU 250m"),
    ] {
        let finding = cluster.run(CostScan).finding("RequestsAboveUse");
        assert!(finding.suggestion.is_none() && finding.fix.contains(caution), "{finding:?}");
    }
}

#[test]
fn finds_what_is_left_over() {
    let object = |kind: &str, spec: Value, status: Value| json!({"kind": kind, "metadata": {"name": "it", "creationTimestamp": ago("30d")}, "spec": spec, "status": status});
    let ended = |how: &str, when: &str| json!({"conditions": [{"type": how, "status": "True", "lastTransitionTime": ago(when)}]});
    let run = |how: &str| {
        let mut job = object("Job", json!({}), ended(how, "2d"));
        job["metadata"]["ownerReferences"] = json!([{"kind": "CronJob", "name": "it", "controller": true}]);
        job
    };
    let cron = |success: &str| object("CronJob", json!({}), json!({"lastSuccessfulTime": ago(success)}));
    let paused = |since: &str| object("CronJob", json!({"suspend": true}), json!({"lastScheduleTime": ago(since)}));
    let volume = |phase: &str| {
        object("PersistentVolume", json!({"claimRef": {"namespace": "shop", "name": "c"}}), json!({"phase": phase}))
    };
    let claim = |phase: &str| object("PersistentVolumeClaim", json!({}), json!({"phase": phase}));
    let mounts = json!({"volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": "it"}}]});
    let user = |phase: &str| object("Pod", mounts.clone(), json!({"phase": phase}));
    let nightly = object("CronJob", json!({"jobTemplate": {"spec": {"template": {"spec": mounts}}}}), json!({}));
    let service = |of: &str| object("Service", json!({"type": of}), json!({}));
    let slice = json!({"kind": "EndpointSlice", "metadata": {"name": "s", "labels": {"kubernetes.io/service-name": "it"}}, "endpoints": [{}]});
    for (case, objects, want) in [
        ("a Job that failed days ago", json!([object("Job", json!({}), ended("Failed", "3d"))]), "LongFailing"),
        ("one that failed just now", json!([object("Job", json!({}), ended("Failed", "1h"))]), ""),
        (
            "one that keeps trying",
            json!([object("Job", json!({}), json!({"startTime": ago("2d"), "failed": 40}))]),
            "LongFailing",
        ),
        (
            "one that is merely long",
            json!([object("Job", json!({}), json!({"startTime": ago("2d"), "failed": 1}))]),
            "",
        ),
        ("a failing CronJob", json!([cron("9d"), run("Failed")]), "LongFailing"),
        ("a monthly one", json!([cron("20d"), run("Complete")]), ""),
        ("suspended for weeks", json!([paused("20d")]), "LongSuspended"),
        ("suspended today", json!([paused("3h")]), ""),
        ("a released volume", json!([volume("Released")]), "ReleasedVolume"),
        ("a bound one", json!([volume("Bound")]), ""),
        ("a claim of a finished pod", json!([claim("Bound"), user("Succeeded")]), "UnmountedClaim"),
        ("of a starting one", json!([claim("Bound"), user("Pending")]), ""),
        ("of a CronJob between runs", json!([claim("Bound"), nightly]), ""),
        ("one with no disk yet", json!([claim("Pending")]), ""),
        ("an empty balancer", json!([service("LoadBalancer")]), "IdleLoadBalancer"),
        ("one in use", json!([service("LoadBalancer"), slice]), ""),
        ("an empty Service that is free", json!([service("ClusterIP")]), ""),
    ] {
        assert_eq!(cluster(objects).run(CostScan).codes().join(" "), want, "{case}");
    }
    let unseen = cluster(json!([claim("Bound")])).forbid(Kind::Pod).run(CostScan);
    assert_eq!((unseen.codes().len(), unseen.unread("pods")), (0, Some("Forbidden")));
    let both = || cluster(json!([claim("Bound"), service("LoadBalancer"), volume("Released")]));
    assert_eq!(both().asking("balancers", "").run(CostScan).codes(), ["IdleLoadBalancer"]);
    assert_eq!(both().confined_to("shop").run(CostScan).codes(), ["IdleLoadBalancer", "UnmountedClaim"]);
}
