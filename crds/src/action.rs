//! The changes that a request can ask for.

use std::{borrow::Cow, collections::BTreeMap, fmt};

use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};

use crate::{Target, is_default, text};

macro_rules! actions {
    ($($(#[$doc:meta])* $name:literal $field:ident: $variant:ident($parameters:ty),)*) => {
        /// Exactly one change.
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        #[serde(rename_all = "camelCase", try_from = "ActionFields")]
        pub enum Action {
            $($(#[$doc])* $variant($parameters),)*
        }

        /// An action without its parameters.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
        #[serde(rename_all = "camelCase")]
        #[expect(missing_docs, reason = "see `Action`")]
        pub enum ActionKind {
            $($variant,)*
        }

        #[derive(Deserialize, JsonSchema)]
        #[serde(rename_all = "camelCase")]
        struct ActionFields {
            $($(#[$doc])* $field: Option<$parameters>,)*
        }

        impl ActionFields {
            fn given(self) -> Vec<Action> {
                [$(self.$field.map(Action::$variant),)*].into_iter().flatten().collect()
            }
        }

        impl Action {
            /// Which action this is.
            pub fn kind(&self) -> ActionKind {
                match self {
                    $(Self::$variant(_) => ActionKind::$variant,)*
                }
            }
        }

        impl ActionKind {
            /// Every action.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// Its key in `spec.action` and in the chart's `actions`.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

actions! {
    /// Put an earlier pod template back on a Deployment, StatefulSet or DaemonSet.
    "rollback" rollback: Rollback(Rollback),
    /// Run a recipe, a command or a shell in a short-lived pod on a node.
    "nodeDebug" node_debug: NodeDebug(NodeDebug),
    /// Replace a workload's pods one by one.
    "restart" restart: Restart(OnTarget),
    /// Set a workload's number of replicas.
    "scale" scale: Scale(Scale),
    /// Set a container's requests or limits.
    "setResources" set_resources: SetResources(SetResources),
    /// Set or remove keys of a ConfigMap.
    "editConfigMap" edit_config_map: EditConfigMap(EditConfigMap),
    /// Delete one object.
    "delete" delete: Delete(OnTarget),
    /// Stop new pods from being placed on a node.
    "cordon" cordon: Cordon(OnNode),
    /// Let new pods be placed on a node again.
    "uncordon" uncordon: Uncordon(OnNode),
    /// Cordon a node and evict its pods, honouring disruption budgets.
    "drain" drain: Drain(OnNode),
    /// Run a command or a shell in a running container.
    "exec" exec: Exec(InContainer),
    /// Run a command or a shell in an ephemeral container beside a running one.
    "debugContainer" debug_container: DebugContainer(InContainer),
    /// Lend the requester the right to get one Secret, for some minutes.
    "readSecret" read_secret: ReadSecret(ReadSecret),
}

impl ActionKind {
    /// The subresource of `remediationrequests` on which a signer needs the verb `approve`.
    pub fn subresource(self) -> String {
        self.name().to_lowercase()
    }
}

impl fmt::Display for ActionKind {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(self.name())
    }
}

fn names<'a>(kinds: impl Iterator<Item = &'a ActionKind>, each: impl Fn(&str) -> String) -> String {
    kinds.map(|kind| each(kind.name())).collect::<Vec<_>>().join(", ")
}

impl TryFrom<ActionFields> for Action {
    type Error = String;

    fn try_from(fields: ActionFields) -> Result<Self, String> {
        match <[Self; 1]>::try_from(fields.given()) {
            Ok([action]) => Ok(action),
            Err(none) if none.is_empty() => Err(format!(
                "spec.action must hold exactly one action; set one of {}",
                names(ActionKind::ALL.iter(), str::to_owned)
            )),
            Err(several) => Err(format!(
                "spec.action must hold exactly one action, but has {}; write one request for each",
                names(several.iter().map(Self::kind).collect::<Vec<_>>().iter(), str::to_owned)
            )),
        }
    }
}

impl JsonSchema for Action {
    fn schema_name() -> Cow<'static, str> {
        "Action".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let mut schema = ActionFields::json_schema(generator);
        let given = names(ActionKind::ALL.iter(), |name| format!("has(self.{name})"));
        let rule = serde_json::json!([{
            "rule": format!("[{given}].exists_one(given, given)"),
            "message": "set exactly one action; write one request for each change",
        }]);
        schema.insert("x-kubernetes-validations".into(), rule);
        schema
    }
}

/// Parameters of `rollback`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Rollback {
    /// A Deployment, StatefulSet or DaemonSet.
    pub target: Target,
    /// Defaults to the newest older revision that has ready pods, else the previous one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 2_147_483_647))]
    pub to_revision: Option<u32>,
}

/// A read-only command that is known by name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[expect(missing_docs, reason = "the plan shows what each runs")]
pub enum Recipe {
    Processes,
    Disk,
    Memory,
    Network,
    KubeletLogs,
}

/// What runs in a container, and for how long.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Session {
    /// The program and its arguments. No shell reads them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), inner(length(max = 4096), pattern(text::PRINTABLE)))]
    pub command: Vec<String>,
    /// Open a shell that only the signers can attach to.
    #[serde(default, skip_serializing_if = "is_default")]
    pub interactive: bool,
    /// Seconds after which it is ended. Defaults to 120, or 900 for a shell.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 3600))]
    pub timeout_seconds: Option<u32>,
}

impl Session {
    /// How long it may run.
    pub fn timeout(&self) -> crate::Span {
        crate::Span::seconds(self.timeout_seconds.unwrap_or(if self.interactive { 900 } else { 120 }))
    }
}

/// Parameters of `nodeDebug`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "[has(self.recipe), has(self.command) && size(self.command) > 0, has(self.interactive) && self.interactive].exists_one(given, given)",
    "message": "set exactly one of recipe, command and interactive"
}]))]
pub struct NodeDebug {
    /// The node's name.
    #[schemars(length(max = 253), pattern(text::NAME))]
    pub node: String,
    /// A read-only command that is known by name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recipe: Option<Recipe>,
    /// A command or a shell.
    #[serde(flatten)]
    pub session: Session,
}

/// Parameters of an action that needs only an object.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct OnTarget {
    /// The object.
    pub target: Target,
}

/// Parameters of an action that needs only a node.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct OnNode {
    /// The node's name.
    #[schemars(length(max = 253), pattern(text::NAME))]
    pub node: String,
}

/// Parameters of `scale`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Scale {
    /// A Deployment or StatefulSet.
    pub target: Target,
    /// How many pods it should have.
    #[schemars(range(max = 10_000))]
    pub replicas: u32,
}

/// Parameters of `setResources`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SetResources {
    /// A Deployment, StatefulSet or DaemonSet.
    pub target: Target,
    /// May be left out if the pod has one container.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), pattern(text::NAME))]
    pub container: Option<String>,
    /// Requests to set, such as cpu: 100m. Others stay as they are.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("maxProperties" = 16))]
    pub requests: BTreeMap<String, Quantity>,
    /// Limits to set, such as memory: 512Mi. Others stay as they are.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("maxProperties" = 16))]
    pub limits: BTreeMap<String, Quantity>,
}

/// Parameters of `editConfigMap`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct EditConfigMap {
    /// The ConfigMap's name.
    #[schemars(length(max = 253), pattern(text::NAME))]
    pub name: String,
    /// Its namespace. Defaults to the request's; only the chart's clusterNamespaces may name another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), pattern(text::NAME))]
    pub namespace: Option<String>,
    /// Keys to add or replace.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend(
        "maxProperties" = 32,
        "additionalProperties" = {"type": "string", "maxLength": 16_384, "pattern": text::PRINTABLE_LINES}
    ))]
    pub set: BTreeMap<String, String>,
    /// Keys to remove.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32), inner(length(max = 253), pattern(r"^[-._a-zA-Z0-9]+$")))]
    pub remove: Vec<String>,
}

/// Parameters of `exec` and `debugContainer`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "(has(self.command) && size(self.command) > 0) != (has(self.interactive) && self.interactive)",
    "message": "set exactly one of command and interactive"
}]))]
pub struct InContainer {
    /// The pod's name.
    #[schemars(length(max = 253), pattern(text::NAME))]
    pub pod: String,
    /// Its namespace. Defaults to the request's; only the chart's clusterNamespaces may name another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), pattern(text::NAME))]
    pub namespace: Option<String>,
    /// May be left out if the pod has one container, or names a default one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), pattern(text::NAME))]
    pub container: Option<String>,
    /// A command or a shell.
    #[serde(flatten)]
    pub session: Session,
}

/// Parameters of `readSecret`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ReadSecret {
    /// The Secret's name.
    #[schemars(length(max = 253), pattern(text::NAME))]
    pub name: String,
    /// Its namespace. Defaults to the request's; only the chart's clusterNamespaces may name another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), pattern(text::NAME))]
    pub namespace: Option<String>,
    /// How long the right is lent.
    #[serde(default = "five")]
    #[schemars(range(min = 1, max = 60))]
    pub minutes: u32,
}

const fn five() -> u32 {
    5
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn holds_exactly_one_action() {
        let one = json!({"cordon": {"node": "a"}});
        assert_eq!(json!(serde_json::from_value::<Action>(one.clone()).unwrap()), one);
        let error = |value| serde_json::from_value::<Action>(value).unwrap_err().to_string();
        assert!(error(json!({})).contains("set one of rollback, nodeDebug"));
        assert!(error(json!({"cordon": {"node": "a"}, "drain": {"node": "a"}})).contains("has cordon, drain"));
    }

    #[test]
    fn names_are_the_keys_that_users_write() {
        for kind in ActionKind::ALL {
            assert_eq!(json!(kind), kind.name());
        }
    }
}
