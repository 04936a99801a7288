//! Finds the container that a request means.

use countersign_crds::{ObjectRef, text};
use serde_json::Value;

use super::json::{items, string};
use crate::ending::{Halt, refuse};

const DEFAULT_ANNOTATION: &str = "kubectl.kubernetes.io/default-container";

#[derive(Clone, Copy)]
pub struct Container<'a> {
    /// The field of the pod's spec that holds it.
    pub list: &'static str,
    pub name: &'a str,
    pub spec: &'a Value,
}

impl<'a> Container<'a> {
    /// The `wanted` container of a pod or template, else its only or its default one.
    pub fn choose(target: &ObjectRef, pod: &'a Value, wanted: Option<&str>) -> Result<Self, Halt> {
        let listed =
            |list| items(&pod["spec"][list]).iter().map(move |spec| Self { list, name: string(&spec["name"]), spec });
        let all: Vec<_> = listed("containers").chain(listed("initContainers")).collect();
        let implied = match items(&pod["spec"]["containers"]) {
            [only] => &only["name"],
            _ => &pod["metadata"]["annotations"][DEFAULT_ANNOTATION],
        };
        if let Some(found) = all.iter().find(|container| Some(container.name) == wanted.or(implied.as_str())) {
            return Ok(*found);
        }
        let names = text::quote_all(&all.iter().map(|container| container.name).collect::<Vec<_>>());
        let problem = wanted.map_or("several containers".into(), |name| format!("no container {}", text::quote(name)));
        refuse("NoSuchContainer", format!("{target} has {problem}; set container to one of {names}"))
    }
}

/// The status of a pod's container of any sort; null before the kubelet has reported on it.
pub fn get_status<'a>(pod: &'a Value, name: &str) -> &'a Value {
    let lists = ["containerStatuses", "initContainerStatuses", "ephemeralContainerStatuses"];
    let mut statuses = lists.into_iter().flat_map(|list| items(&pod["status"][list]));
    statuses.find(|status| status["name"] == name).unwrap_or(&Value::Null)
}

/// The `state` of that status.
pub fn state<'a>(pod: &'a Value, name: &str) -> &'a Value {
    &get_status(pod, name)["state"]
}

pub fn is_running(pod: &Value, name: &str) -> bool {
    state(pod, name)["running"].is_object()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn never_guesses_between_containers() {
        let pod = |names: &[&str], default: &str| {
            let containers: Vec<_> = names.iter().map(|name| json!({"name": name})).collect();
            let spec = json!({"containers": containers, "initContainers": [{"name": "setup"}]});
            json!({"metadata": {"annotations": {DEFAULT_ANNOTATION: default}}, "spec": spec})
        };
        for (pod, wanted, want) in [
            (pod(&["app"], "gone"), None, Some("app")),
            (pod(&["app"], ""), Some("setup"), Some("setup")),
            (pod(&["app"], ""), Some("other"), None),
            (pod(&["proxy", "app"], "app"), None, Some("app")),
            (pod(&["proxy", "app"], "gone"), None, None),
        ] {
            let chosen = Container::choose(&ObjectRef::default(), &pod, wanted);
            assert_eq!(chosen.ok().map(|container| container.name), want, "{pod}");
        }
    }
}
