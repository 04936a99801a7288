//! A made-up production cluster: its objects, with the statuses that their controllers would give them.

use anyhow::Result;
use chrono::{SecondsFormat, TimeDelta, Utc};
use serde_json::{Value, json};

use super::Options;
use crate::{User, block_on, run_parallel};

const WRITERS: usize = 8;
const PODS_PER_NODE: usize = 40;
const PODS_PER_NAMESPACE: usize = 100;
const REPLICAS: [usize; 10] = [1, 1, 2, 2, 3, 3, 4, 6, 12, 32];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Crash,
    OutOfMemory,
    Image,
}

#[derive(Clone, Debug)]
pub struct Workload {
    pub namespace: String,
    pub name: String,
    pub fault: Option<Fault>,
    pub privileged: bool,
    /// Whether there is an earlier revision to go back to.
    pub has_history: bool,
    pods: std::ops::Range<usize>,
    seed: u64,
}

pub struct Estate {
    pub workloads: Vec<Workload>,
    namespaces: usize,
    nodes: usize,
}

impl Estate {
    /// The same options always give the same estate. Its first workload cannot pull its image; its second is privileged.
    pub fn plan(options: &Options) -> Self {
        let mut random = fastrand::Rng::with_seed(options.seed);
        let namespaces = (options.pods / PODS_PER_NAMESPACE).max(1);
        let (mut workloads, mut first) = (Vec::new(), 0);
        while first < options.pods {
            let index = workloads.len();
            let end = (first + REPLICAS[random.usize(..REPLICAS.len())]).min(options.pods);
            let fault = [Fault::Crash, Fault::OutOfMemory, Fault::Image][random.usize(..3)];
            let fault = (random.u8(..100) < options.broken_percent).then_some(fault);
            workloads.push(Workload {
                namespace: format!(
                    "unit-{}",
                    if first < options.big_namespace { 0 } else { random.usize(..namespaces) }
                ),
                name: format!("app-{index}"),
                fault: if index == 0 { Some(Fault::Image) } else { fault },
                privileged: index == 1,
                has_history: random.bool(),
                pods: first..end,
                seed: random.u64(..),
            });
            first = end;
        }
        Self { workloads, namespaces, nodes: options.pods.div_ceil(PODS_PER_NODE) }
    }

    /// Writes it. No controller may be running.
    pub fn build(&self, admin: &User) -> Result<()> {
        run_parallel(WRITERS, 0..self.nodes, |index| create(admin, "/api/v1/nodes", node(index)).map(drop))?;
        run_parallel(WRITERS, 0..self.namespaces, |index| {
            let path = format!("/api/v1/namespaces/unit-{index}");
            create(admin, "/api/v1/namespaces", json!({"metadata": {"name": format!("unit-{index}")}}))?;
            create(admin, &format!("{path}/serviceaccounts"), json!({"metadata": {"name": "default"}}))?;
            create(
                admin,
                &format!("{path}/configmaps"),
                json!({"metadata": {"name": "kube-root-ca.crt"}, "data": {"ca.crt": ""}}),
            )
        })?;
        run_parallel(WRITERS, self.workloads.iter(), |workload| workload.build(admin, self.nodes)).map(drop)
    }
}

fn send(admin: &User, request: http::request::Builder, body: &Value) -> Result<Value> {
    Ok(block_on(admin.client.request(request.body(serde_json::to_vec(body)?)?))?)
}

fn patch(admin: &User, path: &str, body: &Value) -> Result<Value> {
    send(admin, http::Request::patch(path).header("content-type", "application/merge-patch+json"), body)
}

/// Creates `object`, and then writes its status, which a create ignores.
fn create(admin: &User, path: &str, object: Value) -> Result<Value> {
    let made = send(admin, http::Request::post(path).header("content-type", "application/json"), &object)?;
    if let (Some(status), Some(name)) = (object.get("status"), made["metadata"]["name"].as_str()) {
        patch(admin, &format!("{path}/{name}/status?fieldManager=controller"), &json!({"status": status}))?;
    }
    Ok(made)
}

fn ago(minutes: i64) -> String {
    (Utc::now() - TimeDelta::minutes(minutes)).to_rfc3339_opts(SecondsFormat::Secs, true)
}

fn conditions(states: &[(&str, bool)]) -> Value {
    let one = |(name, holds): &(&str, bool)| json!({"type": name, "status": if *holds { "True" } else { "False" }, "lastTransitionTime": ago(90)});
    states.iter().map(one).collect()
}

fn controlled_by(owner: &Value) -> Value {
    let Value::Object(metadata) = &owner["metadata"] else { return json!([]) };
    json!([{"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": metadata["name"], "uid": metadata["uid"], "controller": true}])
}

fn node(index: usize) -> Value {
    let size = json!({"cpu": "16", "memory": "64Gi", "pods": "110"});
    let states = [("Ready", true), ("MemoryPressure", false), ("DiskPressure", false), ("PIDPressure", false)];
    json!({
        "metadata": {"name": format!("host-{index}"), "labels": {"topology.kubernetes.io/zone": format!("z{}", index % 3)}},
        "status": {"capacity": size, "allocatable": size, "conditions": conditions(&states), "nodeInfo": {"kubeletVersion": "v1.34.3"}},
    })
}

impl Workload {
    fn pod_name(&self, index: usize) -> String {
        format!("{}-{}-{index:05x}", self.name, self.hash(2))
    }

    fn hash(&self, revision: u64) -> String {
        format!("{:010x}", (self.seed >> 24) ^ revision)
    }

    fn spec(&self, revision: u64) -> Value {
        let mut random = fastrand::Rng::with_seed(self.seed);
        let variables = 0..random.usize(3..18);
        let env: Value =
            variables.map(|at| json!({"name": format!("OPTION_{at}"), "value": random.u32(..).to_string()})).collect();
        let probe = json!({"httpGet": {"path": "/ready", "port": "http"}});
        let mut containers = vec![json!({
            "name": "app", "image": format!("images.example.com/{}:2.{revision}.0", self.name), "env": env,
            "ports": [{"name": "http", "containerPort": 8080}], "livenessProbe": probe, "readinessProbe": probe,
            "resources": {"requests": {"cpu": "50m", "memory": "192Mi"}, "limits": {"memory": "384Mi"}},
            "securityContext": {"privileged": self.privileged},
        })];
        if random.u8(..3) == 0 {
            containers.push(json!({"name": "mesh", "image": "images.example.com/mesh:1.9.2", "resources": {"requests": {"cpu": "20m"}}}));
        }
        json!({"containers": containers})
    }

    fn container_status(&self, container: &Value) -> Value {
        let mut status =
            json!({"name": container["name"], "image": container["image"], "imageID": "", "restartCount": 0});
        let fault = self.fault.filter(|_| container["name"] == "app");
        (status["ready"], status["started"]) = (fault.is_none().into(), fault.is_none().into());
        status["state"] = match fault {
            None => json!({"running": {"startedAt": ago(90)}}),
            Some(Fault::Image) => {
                json!({"waiting": {"reason": "ErrImagePull", "message": "manifest unknown: not found"}})
            }
            Some(fault) => {
                let (code, reason) = if fault == Fault::Crash { (1, "Error") } else { (137, "OOMKilled") };
                status["restartCount"] = 20.into();
                status["lastState"] = json!({"terminated": {"exitCode": code, "reason": reason, "startedAt": ago(1), "finishedAt": ago(1)}});
                json!({"waiting": {"reason": "CrashLoopBackOff"}})
            }
        };
        status
    }

    /// A Deployment or a ReplicaSet.
    fn controller(&self, name: &str, labels: &Value, revision: u64, replicas: usize) -> Value {
        let ready = if self.fault.is_some() { 0 } else { replicas };
        json!({
            "metadata": {"name": name, "labels": labels, "annotations": {"deployment.kubernetes.io/revision": revision.to_string()}},
            "spec": {"replicas": replicas, "selector": {"matchLabels": labels},
                     "template": {"metadata": {"labels": labels}, "spec": self.spec(revision)}},
            "status": {"observedGeneration": 1, "replicas": replicas, "readyReplicas": ready, "availableReplicas": ready},
        })
    }

    fn build(&self, admin: &User, nodes: usize) -> Result<()> {
        let Self { namespace, name, .. } = self;
        let path = |group: &str, plural: &str| format!("/{group}/v1/namespaces/{namespace}/{plural}");
        let labels = json!({"app": name, "team": namespace});
        let mut deployment = self.controller(name, &labels, 2, self.pods.len());
        deployment["status"]["updatedReplicas"] = self.pods.len().into();
        deployment["status"]["conditions"] = conditions(&[("Available", self.fault.is_none())]);
        let deployment = create(admin, &path("apis/apps", "deployments"), deployment)?;
        let replica_set = |revision, replicas| {
            let labels = json!({"app": name, "team": namespace, "pod-template-hash": self.hash(revision)});
            let mut set = self.controller(&format!("{name}-{}", self.hash(revision)), &labels, revision, replicas);
            set["metadata"]["ownerReferences"] = controlled_by(&deployment);
            create(admin, &path("apis/apps", "replicasets"), set)
        };
        if self.has_history {
            replica_set(1, 0)?;
        }
        let owner = replica_set(2, self.pods.len())?;
        let endpoints = self.pods.clone().map(|index| self.build_pod(admin, &owner, index, index % nodes));
        let endpoints = endpoints.collect::<Result<Vec<_>>>()?;
        let service = json!({"metadata": {"name": name}, "spec": {"selector": labels, "ports": [{"port": 80, "targetPort": "http"}]}});
        let service = create(admin, &path("api", "services"), service)?;
        let metadata = json!({"name": name, "labels": {"kubernetes.io/service-name": name}, "ownerReferences": controlled_by(&service)});
        let slice = json!({"metadata": metadata, "addressType": "IPv4", "endpoints": endpoints, "ports": [{"name": "", "port": 8080}]});
        create(admin, &path("apis/discovery.k8s.io", "endpointslices"), slice).map(drop)
    }

    /// Returns its endpoint.
    fn build_pod(&self, admin: &User, owner: &Value, index: usize, node: usize) -> Result<Value> {
        let (name, healthy) = (self.pod_name(index), self.fault.is_none());
        let address = std::net::Ipv4Addr::from(0x6440_0001 + u32::try_from(index)?);
        let mut spec = self.spec(2);
        spec["nodeName"] = format!("host-{node}").into();
        let containers: Value =
            spec["containers"].as_array().into_iter().flatten().map(|it| self.container_status(it)).collect();
        let states = [("PodScheduled", true), ("Initialized", true), ("ContainersReady", healthy), ("Ready", healthy)];
        let pod = json!({
            "metadata": {"name": name, "labels": owner["metadata"]["labels"], "ownerReferences": controlled_by(owner)},
            "spec": spec,
            "status": {"phase": if self.fault == Some(Fault::Image) { "Pending" } else { "Running" }, "podIP": address,
                       "startTime": ago(90), "conditions": conditions(&states), "containerStatuses": containers},
        });
        let path = format!("/api/v1/namespaces/{}", self.namespace);
        let pod = create(admin, &format!("{path}/pods"), pod)?;
        let reference =
            json!({"kind": "Pod", "namespace": self.namespace, "name": name, "uid": pod["metadata"]["uid"]});
        if !healthy || index.is_multiple_of(3) {
            let (severity, reason) = if healthy { ("Normal", "Pulled") } else { ("Warning", "BackOff") };
            let event = json!({
                "metadata": {"name": format!("{name}.0")}, "involvedObject": reference, "type": severity, "reason": reason,
                "message": format!("{reason}: container app of {name}"), "count": 1, "firstTimestamp": ago(30), "lastTimestamp": ago(1),
            });
            create(admin, &format!("{path}/events"), event)?;
        }
        Ok(json!({"addresses": [address], "conditions": {"ready": healthy}, "targetRef": reference}))
    }

    /// Changes its first pod, so that every watcher hears of it.
    pub fn touch(&self, admin: &User, stamp: usize) -> Result<()> {
        let path = format!("/api/v1/namespaces/{}/pods/{}", self.namespace, self.pod_name(self.pods.start));
        patch(admin, &path, &json!({"metadata": {"annotations": {"touched": stamp.to_string()}}})).map(drop)
    }
}
