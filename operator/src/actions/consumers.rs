//! The pods that use a ConfigMap or a PersistentVolumeClaim.

use kube::api::ListParams;
use serde::Deserialize;
use serde_json::Value;

use super::{
    Planner,
    json::{items, string},
    resource::Resource,
};
use crate::ending::Halt;

/// What a pod refers to. The rest of it is dropped as each page arrives.
#[derive(Deserialize)]
#[serde(from = "Value")]
struct References {
    pod: String,
    /// The kind and name of each object, and whether a change of it reaches the running pod.
    objects: Vec<(Resource, String, bool)>,
}

pub struct Consumer {
    pub pod: String,
    /// It reads the object only when a container starts.
    pub needs_restart: bool,
}

impl From<Value> for References {
    fn from(pod: Value) -> Self {
        let spec = &pod["spec"];
        let containers = || items(&spec["containers"]).iter().chain(items(&spec["initContainers"]));
        let of_containers = |field: &'static str| containers().flat_map(move |container| items(&container[field]));
        let mut objects = Vec::new();
        let mut note = |resource, name: &Value, is_live| {
            objects.extend(name.as_str().map(|name| (resource, name.to_owned(), is_live)));
        };
        for volume in items(&spec["volumes"]) {
            let is_live = !of_containers("volumeMounts").any(|mount| {
                mount["name"] == volume["name"] && (mount["subPath"].is_string() || mount["subPathExpr"].is_string())
            });
            note(Resource::CLAIM, &volume["persistentVolumeClaim"]["claimName"], true);
            for source in items(&volume["projected"]["sources"]).iter().chain([volume]) {
                note(Resource::CONFIG_MAP, &source["configMap"]["name"], is_live);
            }
        }
        let variables = of_containers("env").map(|variable| &variable["valueFrom"]["configMapKeyRef"]);
        for source in variables.chain(of_containers("envFrom").map(|source| &source["configMapRef"])) {
            note(Resource::CONFIG_MAP, &source["name"], false);
        }
        Self { pod: string(&pod["metadata"]["name"]).into(), objects }
    }
}

impl References {
    fn consumer_of(self, resource: Resource, name: &str) -> Option<Consumer> {
        let uses = self.objects.iter().filter(|(kind, used, _)| *kind == resource && used == name);
        let all_live = uses.map(|(.., is_live)| *is_live).reduce(|all, next| all && next)?;
        Some(Consumer { pod: self.pod, needs_restart: !all_live })
    }
}

/// The unfinished pods that use the planner's target.
pub async fn of_target(planner: &Planner<'_>, resource: Resource) -> Result<Vec<Consumer>, Halt> {
    let unfinished = ListParams::default().fields("status.phase!=Succeeded,status.phase!=Failed");
    let pods: Vec<References> = planner.list(Resource::POD, planner.target.namespace.as_deref(), unfinished).await?;
    Ok(pods.into_iter().filter_map(|pod| pod.consumer_of(resource, &planner.target.name)).collect())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn finds_every_way_to_use_a_config_map() {
        let it = json!({"name": "settings"});
        let volumes = json!([{"name": "v", "configMap": it}]);
        let one_file = json!([{"volumeMounts": [{"name": "v", "subPath": "a"}]}]);
        for (spec, needs_restart) in [
            (json!({"volumes": volumes}), Some(false)),
            (json!({"volumes": [{"projected": {"sources": [{"configMap": it}]}}]}), Some(false)),
            (json!({"volumes": volumes, "containers": one_file}), Some(true)),
            (json!({"initContainers": [{"envFrom": [{"configMapRef": it}]}]}), Some(true)),
            (json!({"containers": [{"env": [{"valueFrom": {"configMapKeyRef": it}}]}]}), Some(true)),
            (json!({"containers": [{"envFrom": [{"secretRef": it}]}]}), None),
            (json!({"volumes": [{"persistentVolumeClaim": {"claimName": "settings"}}]}), None),
        ] {
            let found = References::from(json!({"spec": spec})).consumer_of(Resource::CONFIG_MAP, "settings");
            assert_eq!(found.map(|consumer| consumer.needs_restart), needs_restart, "{spec}");
        }
    }
}
