//! `debugContainer`: runs a command or a shell in an ephemeral container, beside one of a pod's own.

use countersign_crds::{ObjectRef, action, names, shell, text};
use serde_json::{Value, json};

use super::{
    Draft, Effect, Planner, Remedy, Run, Stopped, Write,
    container::{self, Container},
    exec::{self, Exec},
    json::{items, string},
    resource::Resource,
    session::{self, SessionState},
};
use crate::{
    ending::{Halt, refuse},
    gate::Writer,
};

/// Key of the choice. A crash-looping container runs at one moment and not at the next.
const SEES_PROCESSES: &str = "seesProcesses";
const NOBODY: u32 = 65_534;

pub struct DebugContainer<'a>(pub &'a action::InContainer);

impl Remedy for DebugContainer<'_> {
    fn target(&self, own_namespace: &str) -> Result<ObjectRef, Halt> {
        Exec(self.0).target(own_namespace)
    }

    async fn plan(&self, planner: &Planner<'_>) -> Result<Draft, Halt> {
        let (target, session, image) = (planner.target, &self.0.session, &planner.reader.config().debug.image);
        let (command, timeout) = (session::command(session)?, session.timeout());
        let pod = planner.live_target(Resource::POD).await?;
        if pod["spec"]["nodeName"].is_null() || matches!(string(&pod["status"]["phase"]), "Succeeded" | "Failed") {
            return refuse("NotRunning", format!("{target} is not running on a node; investigate it instead"));
        }
        let beside = Container::choose(target, &pod, self.0.container.as_deref())?;
        let runs = || container::is_running(&pod, beside.name);
        let sees_processes = planner.chosen(SEES_PROCESSES).map_or_else(runs, |chosen| chosen == "true");

        let mut spec = json!({
            "image": image,
            "imagePullPolicy": "IfNotPresent",
            "command": session::for_kubelet(&shell::with_deadline(timeout, &command)),
            "stdin": session.interactive,
            "tty": session.interactive,
            "securityContext": security(&pod, beside),
        });
        if sees_processes {
            spec["targetContainerName"] = json!(beside.name);
        }
        let assumes = json!([spec, beside.name, beside.spec["image"]]);
        spec["name"] = json!(name(planner.request_uid));
        let write = Write::patch(Resource::POD, &pod, json!({"spec": {"ephemeralContainers": [spec]}}))
            .through("ephemeralcontainers");
        let admitted_pod = planner.rehearse(&write).await?;
        let mut admitted = find_container(&admitted_pod, planner.request_uid).unwrap_or(&spec).clone();
        admitted["name"] = json!("debug");

        let mut draft = exec::draft(target, &pod, beside, session);
        let container = text::quote(beside.name);
        let image = text::quote(string(&admitted["image"]));
        draft.diff = vec![format!("+ image: {image}"), format!("+ timer: sh kills it after {timeout}")];
        draft.privileges = exec::pod_powers(&pod);
        draft.privileges.push("shares the pod's network, and adds no capability".into());
        draft.warnings.push("An ephemeral container stays in the pod's spec, stopped, until the pod goes.".into());
        draft.warnings.push("Whoever may read this pod's logs can read the output.".into());
        if sees_processes {
            draft.privileges.push(format!("sees the processes of {container}, and through them its files"));
        } else {
            draft.warnings.push(format!("Container {container} is not running, so its processes cannot be seen."));
        }
        let verb = session::verb(session);
        let draft = Draft {
            summary: format!("{verb} in a new container beside {container} in {target}, for at most {timeout}."),
            assumes,
            writes: vec![write],
            choices: [(SEES_PROCESSES.into(), sees_processes.to_string())].into(),
            ..draft
        };
        let mut draft = session::complete(draft, session, &command, target);
        session::add_dry_run_result(&mut draft, planner, &json!({"spec": {"ephemeralContainers": [admitted]}}));
        Ok(draft)
    }

    async fn verify(&self, run: &Run<'_>) -> Result<Effect, Halt> {
        let session = &self.0.session;
        let pod = match run.live_target(Resource::POD).await {
            Err(Halt::End(target_gone)) => {
                let state = SessionState::from_checkpoint(run).await?;
                return Ok(state.map_or(target_gone.into(), |state| state.into_effect(run, session)));
            }
            pod => pod?,
        };
        if find_container(&pod, run.request_uid).is_none() {
            return Ok(Effect::Absent);
        }
        Ok(session::observe(run, session, &pod, &name(run.request_uid)).await?.into_effect(run, session))
    }

    async fn proceed(&self, run: &Run<'_>, writer: &Writer) -> Result<(), Halt> {
        run.host.serve(run.target, &name(run.request_uid), writer).await
    }

    async fn stop(&self, run: &Run<'_>, _writer: &Writer) -> Result<Stopped, Halt> {
        let pod = run.reader.get(Resource::POD, run.target).await?;
        let pod = pod.filter(|pod| find_container(pod, run.request_uid).is_some());
        session::cancel(run, &self.0.session, pod, &name(run.request_uid)).await
    }
}

/// The spec of the request's ephemeral container in `pod`.
fn find_container<'a>(pod: &'a Value, request_uid: &str) -> Option<&'a Value> {
    let name = name(request_uid);
    items(&pod["spec"]["ephemeralContainers"]).iter().find(|container| container["name"] == name)
}

/// It follows from the request, and is the marker that stays.
pub fn name(request_uid: &str) -> String {
    format!("{}{request_uid}", names::EPHEMERAL_PREFIX)
}

/// As its neighbour's, so that Pod Security admits it and it can see that one's files, but never with more.
fn security(pod: &Value, beside: Container<'_>) -> Value {
    let theirs = &beside.spec["securityContext"];
    let mut ours = json!({"allowPrivilegeEscalation": false});
    for field in ["runAsUser", "runAsGroup", "runAsNonRoot", "seccompProfile", "appArmorProfile"] {
        if let Some(value) = theirs.get(field) {
            ours[field] = value.clone();
        }
    }
    if let Some(dropped) = theirs["capabilities"].get("drop") {
        ours["capabilities"] = json!({"drop": dropped});
    }
    // The debug image's own user may be root.
    let in_force = |field| theirs.get(field).unwrap_or(&pod["spec"]["securityContext"][field]);
    if *in_force("runAsNonRoot") == true && in_force("runAsUser").is_null() {
        ours["runAsUser"] = json!(NOBODY);
    }
    ours
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_its_neighbours_limits_and_none_of_its_powers() {
        let theirs = json!({"privileged": true, "capabilities": {"add": ["SYS_ADMIN"], "drop": ["ALL"]}});
        let containers = json!([{"name": "app", "securityContext": theirs}]);
        let pod = json!({"spec": {"securityContext": {"runAsNonRoot": true}, "containers": containers}});
        let ours = security(&pod, Container::choose(&ObjectRef::default(), &pod, None).unwrap());
        let want = json!({"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}, "runAsUser": NOBODY});
        assert_eq!(ours, want);
    }
}
