//! Puts the current build into the cluster, through the image and the chart.

use std::fs;

use anyhow::{Context, Result, bail, ensure};
use countersign_crds::Investigation;
use k8s_openapi::api::{apps::v1::Deployment, coordination::v1::Lease, core::v1::Pod};
use kube::api::PostParams;
use serde_json::json;

use crate::{Cluster, Cmd, User, block_on, image, paths, wait_until};

/// The operator's namespace.
pub const NAMESPACE: &str = "countersign-system";
/// Where agents of the whole cluster make their requests.
pub const AGENTS: &str = "countersign-agents";
/// Selects the operator's pods.
pub const SELECTOR: &str = "app.kubernetes.io/name=countersign";

/// Values that change with the image, so that a new build replaces the pods.
const BUILD_VALUES: &str = "build.json";

/// Loads the operator that was built with this program, and installs it.
pub fn deploy(cluster: &Cluster) -> Result<()> {
    eprintln!("Installing the chart");
    let archive = cluster.folder.join("operator.tar");
    let id = image::operator(&paths::program("countersign-operator")?, image::OPERATOR, &archive)?;
    cluster.load(&archive)?;
    fs::remove_file(archive)?;
    fs::write(cluster.folder.join(BUILD_VALUES), json!({"podAnnotations": {"build": id}}).to_string())?;
    upgrade(cluster, "")
}

/// Installs or upgrades with `e2e/values.yaml` and these flags, such as `--set replicas=1`, and waits.
pub fn upgrade(cluster: &Cluster, flags: &str) -> Result<()> {
    build_upgrade_command(cluster, flags).ok()?;
    ready(cluster)
}

/// The helm command of [`upgrade`]. `flags` may name another `--namespace`.
pub fn build_upgrade_command(cluster: &Cluster, flags: &str) -> Cmd {
    helm(cluster, "upgrade --install --create-namespace --force-conflicts countersign charts/countersign")
        .words("--take-ownership --history-max 2 --values e2e/values.yaml --values")
        .arg(cluster.folder.join(BUILD_VALUES))
        .words(flags)
}

/// helm, in the repository and the operator's namespace.
pub fn helm(cluster: &Cluster, words: &str) -> Cmd {
    cluster.tool("helm").in_folder(paths::repository("")).args(["--namespace", NAMESPACE]).words(words)
}

/// Waits until only the newest pods are left, all are ready, and admission answers.
pub fn ready(cluster: &Cluster) -> Result<()> {
    let admin = cluster.user("admin", NAMESPACE)?;
    let settled = wait_until("the operator", || {
        let pods = admin.list::<Pod>(SELECTOR)?;
        let Deployment { metadata, spec, status } = admin.get("countersign")?;
        let (wanted, status) = (spec.and_then(|spec| spec.replicas).unwrap_or(1), status.unwrap_or_default());
        ensure!(status.observed_generation == metadata.generation, "the rollout has not begun");
        if pods.iter().max_by_key(|pod| &pod.metadata.creation_timestamp).is_some_and(is_crashing) {
            return Ok(None);
        }
        let counts = [status.updated_replicas, status.ready_replicas, i32::try_from(pods.len()).ok()];
        ensure!(counts.iter().all(|count| count.unwrap_or(0) == wanted), "updated, ready and all pods: {counts:?}");
        Ok(Some(wanted))
    });
    match settled.with_context(|| logs(cluster))? {
        None => bail!("the operator keeps crashing:\n{}", logs(cluster)),
        Some(0) => Ok(()),
        Some(_) => admission_answers(cluster).with_context(|| logs(cluster)),
    }
}

fn is_crashing(pod: &Pod) -> bool {
    let mut containers = pod.status.iter().flat_map(|status| status.container_statuses.iter().flatten());
    containers.any(|container| container.restart_count >= 2 && container.started != Some(true))
}

fn admission_answers(cluster: &Cluster) -> Result<()> {
    let admin = cluster.user("admin", "default")?;
    wait_until("admission", || call_admission(&admin))
}

/// Has the webhook admit something that is not stored.
pub fn call_admission(user: &User) -> Result<()> {
    let probe = Investigation::new("probe", serde_json::from_value(json!({}))?);
    Ok(block_on(user.api().create(&PostParams { dry_run: true, ..Default::default() }, &probe)).map(drop)?)
}

/// The pod that holds the Lease. `system` is an administrator in the operator's namespace.
pub fn leader(system: &User) -> Result<String> {
    wait_until("a leader", || {
        system.get::<Lease>("countersign")?.spec.and_then(|spec| spec.holder_identity).context("nobody leads")
    })
}

/// The value of one series in one of the operator's pods, named without `countersign_`.
pub fn metric(admin: &User, pod: &str, series: &str) -> Result<f64> {
    let (page, start) =
        (admin.kubectl("get --raw").arg(endpoint(pod, "metrics")).ok()?, format!("countersign_{series} "));
    let value = page.lines().find_map(|line| line.strip_prefix(&start));
    Ok(value.with_context(|| format!("{series} is not among:\n{page}"))?.parse()?)
}

/// The API server's path to `metrics` or `readyz` of one of the operator's pods.
pub fn endpoint(pod: &str, page: &str) -> String {
    format!("/api/v1/namespaces/{NAMESPACE}/pods/{pod}:8080/proxy/{page}")
}

/// The end of the operator's logs.
pub fn logs(cluster: &Cluster) -> String {
    let logs = cluster.tool("kubectl").args(["logs", "--tail=12", "-n", NAMESPACE, "-l", SELECTOR]);
    logs.ok().unwrap_or_else(|error| error.to_string())
}
