//! The example application, to break.

use anyhow::{Result, ensure};
use k8s_openapi::api::{
    apps::v1::Deployment,
    core::v1::{ContainerStatus, Pod},
};
use serde_json::{Value, json};

use crate::{User, wait_until};

/// The one image that every test cluster has.
pub const IMAGE: &str = "busybox:1.36";
/// What the broken revision prints before it exits.
pub const LAST_WORDS: &str = "FATAL: cannot reach the database at db.invalid:5432";

/// A workload of this `apps/v1` kind, with one container `app` and the label `app=NAME`.
pub fn workload(kind: &str, name: &str) -> Value {
    let example = serde_saphyr::from_multiple::<Value>(include_str!("../../deploy/examples/app.yaml"));
    let mut workload = example.unwrap_or_default().pop().unwrap_or_default();
    workload["kind"] = json!(kind);
    workload["metadata"] = json!({"name": name});
    workload["spec"]["selector"]["matchLabels"]["app"] = json!(name);
    workload["spec"]["template"]["metadata"]["labels"]["app"] = json!(name);
    workload
}

/// Creates a healthy Deployment, at revision 1.
pub fn deploy(admin: &User, name: &str) -> Result<()> {
    admin.create::<Deployment>(&serde_json::from_value(workload("Deployment", name))?)?;
    rolled_out(admin, &format!("deployment/{name}"))
}

/// Waits until the workload `KIND/NAME` is healthy at its newest revision.
pub fn rolled_out(admin: &User, workload: &str) -> Result<()> {
    admin.kubectl("rollout status --timeout 3m").arg(workload).ok().map(drop)
}

/// Gives the workload `KIND/NAME` a revision that crashes, and waits until it has crashed twice.
pub fn crash(admin: &User, workload: &str) -> Result<()> {
    admin.kubectl("set env").args([workload, "DATABASE=db.invalid"]).ok()?;
    crashed(admin, workload.rsplit('/').next().unwrap_or(workload))
}

/// Waits until a container of the workload `name` has crashed twice.
pub fn crashed(admin: &User, name: &str) -> Result<()> {
    let selector = format!("app={name}");
    wait_until("a crash loop", || {
        let pods = admin.list::<Pod>(&selector)?;
        let mut containers = pods.into_iter().filter_map(|pod| pod.status?.container_statuses).flatten();
        ensure!(containers.any(has_crashed_again), "no container has crashed twice");
        Ok(())
    })
}

/// On a busy node the runtime now and then fails to start a container at all, which is another fault.
fn has_crashed_again(container: ContainerStatus) -> bool {
    let (now, before) = (container.state.unwrap_or_default(), container.last_state.unwrap_or_default());
    let exit = now.terminated.or(before.terminated).and_then(|exit| exit.reason);
    container.restart_count > 0 && now.running.is_none() && exit.as_deref() != Some("StartError")
}

/// The action that takes a workload back to its previous revision.
pub fn roll_back(kind: &str, name: &str) -> Value {
    json!({"rollback": {"target": {"kind": kind, "name": name}}})
}

/// As [`roll_back`], for a Deployment.
pub fn undo(deployment: &str) -> Value {
    roll_back("Deployment", deployment)
}

/// A Deployment without pods, which costs the node nothing. `DATABASE` is `db` in revision 1 and `second` in revision 2.
pub fn idle_with_two_revisions(admin: &User, name: &str) -> Result<()> {
    let mut idle = workload("Deployment", name);
    idle["spec"]["replicas"] = json!(0);
    admin.create::<Deployment>(&serde_json::from_value(idle)?)?;
    revise(admin, name, "second")
}

/// Gives a Deployment one more revision, with this `DATABASE`, and waits until its controller has seen it.
pub fn revise(admin: &User, name: &str, database: &str) -> Result<()> {
    let observed =
        |it: &Deployment| it.status.as_ref().and_then(|status| status.observed_generation) == it.metadata.generation;
    admin.wait_for(name, "be observed", observed)?;
    admin.kubectl(&format!("set env deployment/{name} DATABASE={database}")).ok()?;
    admin.wait_for(name, "be observed", observed).map(drop)
}

/// A Deployment at revision 4, whose revisions 3 and 4 cannot be scheduled, so that a rollback keeps being verified.
pub fn never_healthy(admin: &User, name: &str) -> Result<()> {
    idle_with_two_revisions(admin, name)?;
    let stuck = json!({"spec": {"replicas": 1, "template": {"spec": {"nodeSelector": {"no": "such-node"}}}}});
    admin.patch(&format!("deployment/{name}"), stuck).ok()?;
    revise(admin, name, "fourth")
}
