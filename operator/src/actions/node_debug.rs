//! `nodeDebug`: runs a recipe, a command or a shell in a short-lived pod on a node.

use countersign_crds::{
    ObjectRef,
    action::{self, Recipe, Session},
    names, text,
};
use serde_json::{Value, json};

use super::{
    Draft, Effect, Planner, Remedy, Run, Stopped, Write,
    json::{self, string},
    resource::Resource,
    session::{self, SessionState},
};
use crate::{
    config::DebugPods,
    ending::{Halt, refuse},
    gate::Writer,
};

const CONTAINER: &str = "debug";

pub struct NodeDebug<'a>(pub &'a action::NodeDebug);

impl Remedy for NodeDebug<'_> {
    fn target(&self, _own_namespace: &str) -> Result<ObjectRef, Halt> {
        Ok(ObjectRef::new("Node", "", &self.0.node))
    }

    async fn plan(&self, planner: &Planner<'_>) -> Result<Draft, Halt> {
        let (target, settings) = (planner.target, &planner.reader.config().debug);
        let node = planner.live_target(Resource::NODE).await?;
        if node["status"]["nodeInfo"]["operatingSystem"] == "windows" {
            return refuse("WindowsNode", format!("{target} runs Windows, and debug pods need Linux"));
        }
        let session = &self.0.session;
        let (what, command) = match self.0.recipe {
            Some(recipe) => {
                (format!("Run the read-only recipe {recipe:?}"), ["sh", "-c", script(recipe)].map(String::from).into())
            }
            None => (format!("{} as root", session::verb(session)), session::command(session)?),
        };
        let (pod, privileged) = (pod_of(settings, planner.request_uid), self.0.recipe.is_none());
        let spec = pod_spec(settings, &target.name, &command, privileged, session);
        let metadata = json!({"namespace": pod.namespace, "name": pod.name});
        let write = Write::create(
            Resource::POD,
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}),
        );
        let admitted = planner.rehearse(&write).await?;

        let mut privileges = vec!["runs as root, with the node's processes and network".to_owned()];
        let mut warnings = Vec::new();
        if privileged {
            privileges.push("privileged, with the node's files writable at /host".into());
            let who = if session.interactive { "The shell" } else { "The requester wrote this command. It" };
            warnings.push(format!("{who} can read and change anything on the node, every pod's secrets included."));
        } else {
            privileges.push("not privileged, with the node's files read-only at /host".into());
        }
        if !json::is_ready(&node) {
            warnings.push("The node is not Ready, so the pod may never start.".into());
        }
        let mut containers = json::items(&admitted["spec"]["containers"]).iter();
        let image = containers.find(|container| container["name"] == CONTAINER).map_or("", |own| string(&own["image"]));
        let draft = Draft {
            summary: format!("{what} on {target} for at most {}.", session.timeout()),
            target_uid: json::uid(&node).into(),
            assumes: spec,
            writes: vec![write],
            later_writes: vec![format!("delete {pod}")],
            diff: vec![format!("+ image: {}", text::quote(image))],
            privileges,
            warnings,
            ..Draft::default()
        };
        let mut draft = session::complete(draft, session, &command, &pod);
        session::add_dry_run_result(&mut draft, planner, &to_template(&admitted));
        Ok(draft)
    }

    async fn verify(&self, run: &Run<'_>) -> Result<Effect, Halt> {
        let session = &self.0.session;
        let state = match get_debug_pod(run).await? {
            Some(pod) => Some(session::observe(run, session, &pod, CONTAINER).await?),
            None => SessionState::from_checkpoint(run).await?,
        };
        Ok(state.map_or(Effect::Absent, |state| state.into_effect(run, session)))
    }

    async fn proceed(&self, run: &Run<'_>, writer: &Writer) -> Result<(), Halt> {
        run.host.serve(&pod_of(&run.reader.config().debug, run.request_uid), CONTAINER, writer).await
    }

    async fn stop(&self, run: &Run<'_>, _writer: &Writer) -> Result<Stopped, Halt> {
        session::cancel(run, &self.0.session, get_debug_pod(run).await?, CONTAINER).await
    }
}

/// Reads the request's pod in the debug namespace.
pub async fn get_debug_pod(run: &Run<'_>) -> Result<Option<Value>, Halt> {
    Ok(run.reader.get(Resource::POD, &pod_of(&run.reader.config().debug, run.request_uid)).await?)
}

/// The spec, labels and annotations of `pod`. Its other metadata differs in each dry run.
fn to_template(pod: &Value) -> Value {
    let mut template = json!({"spec": pod["spec"]});
    for field in ["labels", "annotations"] {
        let entries = pod["metadata"][field].as_object().into_iter().flatten();
        for (key, value) in entries.filter(|(key, _)| *key != names::REQUEST_LABEL) {
            template["metadata"][field][key] = value.clone();
        }
    }
    template
}

/// Its name follows from the request, so a second attempt cannot make a second pod.
pub fn pod_of(settings: &DebugPods, request_uid: &str) -> ObjectRef {
    ObjectRef::new("Pod", &settings.namespace, &format!("{}{request_uid}", names::DEBUG_POD_PREFIX))
}

fn script(recipe: Recipe) -> &'static str {
    match recipe {
        Recipe::Processes => "uptime; top -b -n 1 | head -n 20; echo; ps -o pid,ppid,user,rss,stat,args",
        Recipe::Disk => "df -h | grep -v /pods/; echo; df -i | grep -v /pods/; echo; cat /proc/diskstats",
        Recipe::Memory => {
            "free -m; echo; cat /proc/meminfo; echo; grep oom_kill /proc/vmstat; cat /proc/pressure/memory 2>/dev/null; true"
        }
        Recipe::Network => "ip addr; echo; ip route; echo; netstat -ltun; echo; cat /proc/net/dev /proc/net/sockstat",
        Recipe::KubeletLogs => {
            "chroot /host journalctl -u kubelet -n 500 --no-pager || tail -n 500 /host/var/log/kubelet.log"
        }
    }
}

fn pod_spec(settings: &DebugPods, node: &str, command: &[String], privileged: bool, session: &Session) -> Value {
    let security = if privileged {
        json!({"runAsUser": 0, "privileged": true})
    } else {
        json!({"runAsUser": 0, "allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"], "add": ["SYS_CHROOT"]}})
    };
    json!({
        "nodeName": node,
        "restartPolicy": "Never",
        "activeDeadlineSeconds": session.timeout().as_secs(),
        "terminationGracePeriodSeconds": 1,
        "automountServiceAccountToken": false,
        "enableServiceLinks": false,
        // Under disk or PID pressure the kubelet admits only critical pods.
        "priorityClassName": "system-node-critical",
        "tolerations": [{"operator": "Exists"}],
        "hostPID": true,
        "hostNetwork": true,
        "hostIPC": privileged,
        "imagePullSecrets": settings.image_pull_secrets.iter().map(|name| json!({"name": name})).collect::<Vec<_>>(),
        "volumes": [{"name": "host", "hostPath": {"path": "/"}}],
        "containers": [{
            "name": CONTAINER,
            "image": settings.image,
            "imagePullPolicy": "IfNotPresent",
            "command": session::for_kubelet(command),
            "stdin": session.interactive,
            "tty": session.interactive,
            "securityContext": security,
            "volumeMounts": [{"name": "host", "mountPath": "/host", "readOnly": !privileged}],
        }],
    })
}
