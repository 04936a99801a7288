//! A real Prometheus in the cluster, loaded with known series.

use std::{
    io::{BufRead, BufReader},
    process::{Child, Stdio},
};

use anyhow::{Context, Result};
use chrono::Utc;
use serde_json::json;

use crate::{Cmd, Scenario, User, block_on, cluster::path_with, image, wait_until};

/// Where this machine's own Prometheus cannot run in a pod, the node pulls this.
const IMAGE: &str = "prom/prometheus:v2.42.0";

/// Labels, and a value for each minute up to now, oldest first.
pub struct Series<'a>(pub Vec<(&'a str, &'a str)>, pub Vec<f64>);

/// Starts it in the scenario's namespace with these series, and returns its URL for pods.
pub fn start(s: &Scenario, series: &[Series<'_>]) -> Result<String> {
    if cfg!(target_os = "linux") {
        let program =
            Cmd::new("sh").args(["-c", "command -v prometheus"]).env("PATH", path_with(&["prometheus"])?).ok()?;
        let archive = s.cluster.folder.join("prometheus.tar");
        image::of_program(program.trim().as_ref(), IMAGE, &archive)?;
        s.cluster.load(&archive)?;
        std::fs::remove_file(archive)?;
    }
    let pod = json!({
        "apiVersion": "v1", "kind": "Pod", "metadata": {"name": "prometheus", "labels": {"app": "prometheus"}},
        "spec": {
            "terminationGracePeriodSeconds": 0,
            "volumes": [{"name": "data", "emptyDir": {}}],
            "containers": [{
                "name": "prometheus", "image": IMAGE, "volumeMounts": [{"name": "data", "mountPath": "/data"}],
                "args": ["--config.file=/dev/null", "--storage.tsdb.path=/data", "--web.enable-remote-write-receiver"],
                "readinessProbe": {"httpGet": {"path": "/-/ready", "port": 9090}, "periodSeconds": 1},
            }],
        },
    });
    s.admin.apply(pod).ok()?;
    s.admin.kubectl("expose pod prometheus --port 9090").ok()?;
    s.admin.kubectl("wait pod/prometheus --for condition=Ready --timeout 3m").ok()?;
    // An empty Prometheus takes old samples only in its first request.
    let path = format!("/api/v1/namespaces/{}/services/prometheus:9090/proxy/api/v1/write", s.namespace);
    wait_until("Prometheus to take the series", || {
        let request = http::Request::post(&path).header("content-type", "application/x-protobuf");
        let request = request.header("content-encoding", "snappy").body(remote_write(series))?;
        Ok(block_on(s.admin.client.request_text(request))?)
    })?;
    Ok(format!("http://{}:9090", s.admin.kubectl("get service prometheus -o jsonpath={.spec.clusterIP}").ok()?))
}

/// `kubectl port-forward` to it, which ends with this value.
pub struct Forward {
    /// Its URL on this machine.
    pub url: String,
    process: Child,
}

impl Forward {
    /// Forwards a free port.
    pub fn open(admin: &User) -> Result<Self> {
        let mut command = admin.kubectl("port-forward --address 127.0.0.1 pod/prometheus :9090").into_command();
        let mut forward = Self { url: String::new(), process: command.stdout(Stdio::piped()).spawn()? };
        let mut line = String::new();
        BufReader::new(forward.process.stdout.as_mut().context("no output")?).read_line(&mut line)?;
        forward.url = format!("http://{}", line.split_whitespace().nth(2).context("port-forward did not start")?);
        Ok(forward)
    }
}

impl Drop for Forward {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

fn varint(mut number: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
    bytes
}

fn field(number: u8, content: &[u8]) -> Vec<u8> {
    [&[(number << 3) | 2][..], &varint(content.len() as u64)[..], content].concat()
}

/// A protobuf `WriteRequest`, as one literal of Snappy's block format.
fn remote_write(series: &[Series<'_>]) -> Vec<u8> {
    let now = Utc::now().timestamp_millis() as u64;
    let encode = |Series(labels, values): &Series<'_>| {
        let mut labels = labels.clone();
        labels.sort_unstable();
        let labels = labels
            .iter()
            .map(|(name, value)| field(1, &[field(1, name.as_bytes()), field(2, value.as_bytes())].concat()));
        let samples = values.iter().enumerate().map(|(index, value)| {
            let time = now - 60_000 * (values.len() - 1 - index) as u64;
            field(2, &[&[0x09][..], &value.to_le_bytes()[..], &[0x10], &varint(time)].concat())
        });
        field(1, &labels.chain(samples).collect::<Vec<_>>().concat())
    };
    let body = series.iter().flat_map(encode).collect::<Vec<_>>();
    [&varint(body.len() as u64)[..], &[63 << 2], &(body.len() as u32 - 1).to_le_bytes(), &body].concat()
}
