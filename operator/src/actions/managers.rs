//! Other owners of an object, who may undo a change.

use serde_json::Value;

use super::json::{controller, string};

/// A warning for each tool that manages `object`.
pub fn warnings(object: &Value) -> Vec<String> {
    let metadata = &object["metadata"];
    let (labels, annotations) = (&metadata["labels"], &metadata["annotations"]);
    // Controllers copy annotations to what they make, so the tracking id counts only where it names this object.
    let this = format!("/{}:{}/{}", string(&object["kind"]), string(&metadata["namespace"]), string(&metadata["name"]));
    let argo = string(&annotations["argocd.argoproj.io/tracking-id"]).ends_with(&this);
    let flux =
        ["kustomize.toolkit.fluxcd.io/name", "helm.toolkit.fluxcd.io/name"].iter().any(|key| labels[key].is_string());
    let helm = labels["app.kubernetes.io/managed-by"] == "Helm" && annotations["meta.helm.sh/release-name"].is_string();
    [
        (argo, "Argo CD manages this object and may undo the change at its next sync; change it in Git too."),
        (flux, "Flux manages this object and may undo the change at its next interval; change it in Git too."),
        (helm, "Helm manages this object, and its next upgrade will undo the change; change the release too."),
        (controller(object).is_some(), "A controller owns this object and may undo the change."),
    ]
    .into_iter()
    .filter(|(manages, _)| *manages)
    .map(|(_, warning)| warning.into())
    .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn warns_only_on_proof_of_another_owner() {
        let helm = json!({"app.kubernetes.io/managed-by": "Helm"});
        for (labels, annotations, want) in [
            (json!({}), json!({"argocd.argoproj.io/tracking-id": "a:apps/Deployment:shop/web"}), Some("Argo CD")),
            (json!({}), json!({"argocd.argoproj.io/tracking-id": "a:apps/Deployment:shop/other"}), None),
            (json!({"app.kubernetes.io/instance": "a"}), json!({}), None),
            (json!({"kustomize.toolkit.fluxcd.io/name": "a"}), json!({}), Some("Flux")),
            (helm.clone(), json!({"meta.helm.sh/release-name": "a"}), Some("Helm")),
            (helm, json!({}), None),
        ] {
            let metadata = json!({"namespace": "shop", "name": "web", "labels": labels, "annotations": annotations});
            let found = warnings(&json!({"kind": "Deployment", "metadata": metadata}));
            assert_eq!(found.first().and_then(|it| it.split(" manages").next()), want, "{metadata}");
        }
    }
}
