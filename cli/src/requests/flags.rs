//! Each action's arguments on the command line.

use std::collections::BTreeMap;

use countersign_crds::{
    Action, Span, Target,
    action::{self, Recipe},
};
use countersign_diagnose::{model::Kind, quantity};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;

use crate::{
    error::{Error, Result},
    target,
};

#[derive(Debug, clap::Subcommand)]
pub enum ActionFlags {
    /// Put an earlier pod template back
    #[command(after_help = examples!("request rollback deploy/web --reason 'revision 7 fails'"))]
    Rollback {
        #[command(flatten)]
        on: Object,
        /// [default: the newest older revision that has ready pods]
        #[arg(long, value_name = "N")]
        to_revision: Option<u32>,
    },
    /// Replace a workload's pods one by one
    #[command(after_help = examples!("request restart deploy/web --reason 'stale connections'"))]
    Restart(Object),
    /// Set a workload's number of replicas
    #[command(after_help = examples!("request scale deploy/web --replicas 5 --reason 'load'"))]
    Scale {
        #[command(flatten)]
        on: Object,
        /// How many pods it should have
        #[arg(long, value_name = "N")]
        replicas: u32,
    },
    /// Set a container's requests or limits
    #[command(alias = "setResources", after_help = examples!("request set-resources ds/a --limits cpu=1 --reason slow"))]
    SetResources {
        #[command(flatten)]
        on: Object,
        /// May be left out if the pod has one container
        #[arg(short, long, value_name = "NAME")]
        container: Option<String>,
        /// Such as cpu=100m,memory=256Mi
        #[arg(long, value_delimiter = ',', value_parser = resource, value_name = "NAME=QUANTITY")]
        requests: Vec<(String, Quantity)>,
        /// Such as memory=512Mi
        #[arg(long, value_delimiter = ',', value_parser = resource, value_name = "NAME=QUANTITY")]
        #[arg(required_unless_present = "requests")]
        limits: Vec<(String, Quantity)>,
    },
    /// Set or remove keys of a ConfigMap
    #[command(name = "edit-configmap", aliases = ["editConfigMap", "edit-config-map"])]
    #[command(after_help = examples!("request edit-configmap app --set pool=20 --reason load"))]
    EditConfigMap {
        /// The ConfigMap
        name: String,
        /// A key to add or replace; may be repeated
        #[arg(long, value_parser = pair, value_name = "KEY=VALUE", required_unless_present = "remove")]
        set: Vec<(String, String)>,
        /// A key to remove; may be repeated
        #[arg(long, value_name = "KEY")]
        remove: Vec<String>,
    },
    /// Delete one object
    #[command(after_help = examples!("request delete pod/web-0 --reason 'deadlocked'"))]
    Delete(Object),
    /// Stop new pods from being placed on a node
    #[command(after_help = examples!("request cordon node-1 --reason 'disk errors'"))]
    Cordon(Node),
    /// Let new pods be placed on a node again
    #[command(after_help = examples!("request uncordon node-1 --reason 'disk replaced'"))]
    Uncordon(Node),
    /// Cordon a node and evict its pods
    #[command(after_help = examples!("request drain node-1 --reason 'disk errors'"))]
    Drain(Node),
    /// Run a recipe, a command or a shell on a node
    #[command(alias = "nodeDebug", group = clap::ArgGroup::new("what").required(true).args(["recipe", "command", "interactive"]))]
    #[command(after_help = examples!(
        "request node-debug node-1 --recipe disk --reason full",
        "request node-debug node-1 --reason 'load' -- uptime"
    ))]
    #[command(override_usage = "kubectl countersign request node-debug <NODE> (--recipe R | -i | -- ...)")]
    NodeDebug {
        #[command(flatten)]
        on: Node,
        /// processes, disk, memory, network or kubelet-logs
        #[arg(long, value_parser = recipe)]
        recipe: Option<Recipe>,
        #[command(flatten)]
        session: Session,
    },
    /// Run a command or a shell in a running container
    #[command(after_help = examples!("request exec web-0 --reason 'disk full?' -- df -h"))]
    #[command(override_usage = "kubectl countersign request exec [OPTIONS] <POD> (-i | -- COMMAND...)")]
    Exec(InContainer),
    /// Run a command or a shell beside a container that has no tools
    #[command(alias = "debugContainer", after_help = examples!("request debug-container web-0 -i --reason 'hangs'"))]
    #[command(override_usage = "kubectl countersign request debug-container <POD> (-i | -- COMMAND...)")]
    DebugContainer(InContainer),
    /// Borrow the right to get one Secret, for some minutes
    #[command(alias = "readSecret", after_help = examples!("request read-secret db --reason 'which host is it?'"))]
    ReadSecret {
        /// The Secret
        name: String,
        /// How long the right is lent
        #[arg(long, default_value_t = 5, value_name = "N")]
        minutes: u32,
    },
}

#[derive(Debug, clap::Args)]
pub struct Object {
    /// The object, such as deploy/web
    #[arg(value_name = "KIND/NAME", value_parser = target::parse)]
    target: Target,
}

#[derive(Debug, clap::Args)]
pub struct Node {
    /// The node
    #[arg(value_parser = |written: &str| target::name_of(Kind::Node, written))]
    node: String,
}

#[derive(Debug, clap::Args)]
pub struct Session {
    /// Open a shell that only the signers can attach to
    #[arg(short, long)]
    interactive: bool,
    /// End it after this long [default: 2m, or 15m for a shell]
    #[arg(long, value_name = "SPAN")]
    deadline: Option<Span>,
    /// The program and its arguments; no shell reads them
    #[arg(last = true)]
    command: Vec<String>,
}

#[derive(Debug, clap::Args)]
#[command(group = clap::ArgGroup::new("what").required(true).args(["command", "interactive"]))]
pub struct InContainer {
    /// The pod
    #[arg(value_parser = |written: &str| target::name_of(Kind::Pod, written))]
    pod: String,
    /// May be left out if the pod has one container
    #[arg(short, long, value_name = "NAME")]
    container: Option<String>,
    #[command(flatten)]
    session: Session,
}

impl ActionFlags {
    pub fn action(self) -> Result<Action> {
        let on_node = |Node { node }| action::OnNode { node };
        Ok(match self {
            Self::Rollback { on, to_revision } => Action::Rollback(action::Rollback { target: on.target, to_revision }),
            Self::Restart(Object { target }) => Action::Restart(action::OnTarget { target }),
            Self::Delete(Object { target }) => Action::Delete(action::OnTarget { target }),
            Self::Scale { on, replicas } => Action::Scale(action::Scale { target: on.target, replicas }),
            Self::SetResources { on, container, requests, limits } => Action::SetResources(action::SetResources {
                target: on.target,
                container,
                requests: BTreeMap::from_iter(requests),
                limits: BTreeMap::from_iter(limits),
            }),
            Self::EditConfigMap { name, set, remove } => Action::EditConfigMap(action::EditConfigMap {
                name: target::name_of(Kind::ConfigMap, &name)?,
                namespace: None,
                set: BTreeMap::from_iter(set),
                remove,
            }),
            Self::Cordon(node) => Action::Cordon(on_node(node)),
            Self::Uncordon(node) => Action::Uncordon(on_node(node)),
            Self::Drain(node) => Action::Drain(on_node(node)),
            Self::NodeDebug { on, recipe, session } => {
                Action::NodeDebug(action::NodeDebug { node: on.node, recipe, session: session.into() })
            }
            Self::Exec(flags) => Action::Exec(flags.into()),
            Self::DebugContainer(flags) => Action::DebugContainer(flags.into()),
            Self::ReadSecret { name, minutes } => {
                let name = target::name_of(Kind::Secret, &name)?;
                Action::ReadSecret(action::ReadSecret { name, namespace: None, minutes })
            }
        })
    }
}

impl From<Session> for action::Session {
    fn from(Session { interactive, deadline, command }: Session) -> Self {
        Self { command, interactive, timeout_seconds: deadline.map(Span::as_secs) }
    }
}

impl From<InContainer> for action::InContainer {
    fn from(InContainer { pod, container, session }: InContainer) -> Self {
        Self { pod, namespace: None, container, session: session.into() }
    }
}

fn pair(written: &str) -> Result<(String, String)> {
    let pair = written.split_once('=').filter(|(key, _)| !key.is_empty());
    pair.map(|(key, value)| (key.into(), value.into())).ok_or_else(|| Error::user("write it as NAME=VALUE"))
}

fn resource(written: &str) -> Result<(String, Quantity)> {
    let (name, amount) = pair(written)?;
    amount.parse::<quantity::Quantity>().map_err(Error::user)?;
    Ok((name, Quantity(amount)))
}

fn recipe(written: &str) -> Result<Recipe> {
    let recipes = [Recipe::Processes, Recipe::Disk, Recipe::Memory, Recipe::Network, Recipe::KubeletLogs];
    let found = recipes.into_iter().find(|it| format!("{it:?}").eq_ignore_ascii_case(&written.replace('-', "")));
    found.ok_or_else(|| Error::user("the recipes are processes, disk, memory, network and kubelet-logs"))
}

#[cfg(test)]
mod tests {
    use clap::Parser;
    use countersign_crds::ActionKind;
    use serde_json::json;

    use super::*;

    #[derive(Parser)]
    #[command(no_binary_name = true)]
    struct Line {
        #[command(subcommand)]
        flags: ActionFlags,
    }

    fn action(line: &str) -> Option<Action> {
        Line::try_parse_from(line.split(' ')).ok()?.flags.action().ok()
    }

    #[test]
    fn every_action_can_be_asked_for() {
        let web = json!({"kind": "Deployment", "name": "web"});
        let cases = [
            ("rollback deploy/web --to-revision 6", json!({"target": web, "toRevision": 6})),
            ("node-debug node/a --recipe kubelet-logs", json!({"node": "a", "recipe": "KubeletLogs"})),
            ("restart deploy/web", json!({"target": web})),
            ("scale deploy/web --replicas 0", json!({"target": web, "replicas": 0})),
            (
                "setResources deploy/web -c app --limits cpu=1,memory=1Gi",
                json!({"target": web, "container": "app", "limits": {"cpu": "1", "memory": "1Gi"}}),
            ),
            (
                "edit-configmap cm/a --set k=x=1,2 --remove old",
                json!({"name": "a", "set": {"k": "x=1,2"}, "remove": ["old"]}),
            ),
            ("delete deploy/web", json!({"target": web})),
            ("cordon a", json!({"node": "a"})),
            ("uncordon a", json!({"node": "a"})),
            ("drain a", json!({"node": "a"})),
            ("exec a --deadline 1m -- ls -l", json!({"pod": "a", "command": ["ls", "-l"], "timeoutSeconds": 60})),
            ("debug-container po/a -i", json!({"pod": "a", "interactive": true})),
            ("read-secret db", json!({"name": "db", "minutes": 5})),
        ];
        assert_eq!(cases.len(), ActionKind::ALL.len());
        for ((line, parameters), kind) in cases.into_iter().zip(ActionKind::ALL) {
            assert_eq!(json!(action(line)), json!({kind.name(): parameters}), "{line}");
        }
    }

    #[test]
    fn refuses_what_is_incomplete_or_ambiguous() {
        for line in [
            "exec a",
            "exec a -i -- ls",
            "exec deploy/web -- ls",
            "node-debug a --recipe disk -i",
            "set-resources deploy/web",
            "set-resources deploy/web --limits memory=lots",
            "edit-configmap a",
        ] {
            assert!(action(line).is_none(), "{line}");
        }
    }
}
