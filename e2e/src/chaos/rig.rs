//! The means to break things: the proxy in the operator's way, and its processes on the node.

use std::fs;

use anyhow::Result;
use serde_json::json;

use super::proxy::{PORT, Trap, Witness};
use crate::{Scenario, User, block_on, image, install, paths, wait_until};

const NAME: &str = "fault-proxy";
const IMAGE: &str = "countersign.test/fault-proxy:1";

pub struct Rig<'a> {
    pub scenario: &'a Scenario,
    /// The administrator, in the operator's namespace.
    pub system: User,
}

impl<'a> Rig<'a> {
    /// Starts the proxy, and installs the operator so that it reaches the API server only through it.
    pub fn set_up(scenario: &'a Scenario) -> Result<Self> {
        let (cluster, admin) = (&scenario.cluster, &scenario.admin);
        let archive = cluster.folder.join("fault-proxy.tar");
        image::operator(&paths::program("chaos")?, IMAGE, &archive)?;
        cluster.load(&archive)?;
        fs::remove_file(archive)?;
        let container = json!({"name": NAME, "image": IMAGE, "args": ["proxy"], "readinessProbe": {"tcpSocket": {"port": PORT}, "periodSeconds": 1, "timeoutSeconds": 10}});
        admin.apply(json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": NAME}, "spec": {"containers": [container]}})).ok()?;
        admin.kubectl(&format!("wait pod/{NAME} --for condition=Ready --timeout 3m")).ok()?;
        let address = admin.kubectl(&format!("get pod/{NAME} -o jsonpath={{.status.podIP}}")).ok()?;

        let kubeconfig = json!({
            "current-context": NAME,
            "clusters": [{"name": NAME, "cluster": {"server": format!("http://{address}:{PORT}")}}],
            "users": [{"name": NAME, "user": {"tokenFile": "/var/run/secrets/kubernetes.io/serviceaccount/token"}}],
            "contexts": [{"name": NAME, "context": {"cluster": NAME, "user": NAME}}],
        });
        let from_annotation =
            json!({"items": [{"path": "kubeconfig", "fieldRef": {"fieldPath": "metadata.annotations['kubeconfig']"}}]});
        let values = json!({
            "podAnnotations": {"kubeconfig": kubeconfig.to_string()},
            "extraVolumes": [{"name": NAME, "downwardAPI": from_annotation}],
            "extraVolumeMounts": [{"name": NAME, "mountPath": "/proxy"}],
            "extraEnv": [{"name": "KUBECONFIG", "value": "/proxy/kubeconfig"}],
            "replicas": 2,
            "clocks": {"stableFor": "1s", "decideWithin": "24h"},
            // Faults make actions on the one node fail in a row.
            "limits": {"pauseAfter": 1000},
        });
        let file = cluster.folder.join("chaos.json");
        fs::write(&file, values.to_string())?;
        install::upgrade(cluster, &format!("--values {}", file.display()))?;
        Ok(Self { scenario, system: admin.within(install::NAMESPACE)? })
    }

    fn control(&self) -> String {
        format!("/api/v1/namespaces/{}/pods/{NAME}:{PORT}/proxy/trap", self.scenario.namespace)
    }

    /// `None` clears the trap and lets go of a call that it holds.
    pub fn set_trap(&self, trap: Option<Trap>) -> Result<()> {
        wait_until("the proxy", || {
            let order = http::Request::post(self.control()).body(serde_json::to_vec(&trap)?)?;
            Ok(block_on(self.system.client.request(order))?)
        })
    }

    pub fn witness(&self) -> Result<Witness> {
        wait_until("the proxy", || {
            Ok(block_on(self.system.client.request(http::Request::get(self.control()).body(Vec::new())?))?)
        })
    }

    /// The pod that holds the Lease.
    pub fn leader(&self) -> Result<String> {
        install::leader(&self.system)
    }

    /// Kills the leader without warning, and spares the run the waits for its Lease and for the kubelet's back-off.
    pub fn kill_leader(&self) -> Result<()> {
        let leader = self.leader()?;
        let cluster = &self.scenario.cluster;
        cluster.signal(cluster.process_in(&leader)?, "KILL")?;
        self.system.kubectl("delete pod --wait=false --grace-period 1").arg(&leader).ok()?;
        let release = json!([{"op": "test", "path": "/spec/holderIdentity", "value": leader}, {"op": "remove", "path": "/spec/holderIdentity"}]);
        self.system.kubectl("patch lease countersign --type json --patch").arg(release.to_string()).output().map(drop)
    }
}
