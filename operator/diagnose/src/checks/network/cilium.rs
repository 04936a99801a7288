//! Which pods Cilium's policies isolate for ingress.

use serde::Deserialize;

use crate::{
    View,
    model::{Kind, LabelSelector, Namespace, Present, Requirement, Str},
};

const NAMESPACE: &str = "io.kubernetes.pod.namespace";
const NAMESPACE_LABEL: &str = "io.cilium.k8s.namespace.labels.";

#[derive(Default, Deserialize)]
#[serde(default)]
struct Policy {
    spec: Option<Rule>,
    specs: Vec<Rule>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Rule {
    endpoint_selector: Option<LabelSelector>,
    ingress: Option<Present>,
    ingress_deny: Option<Present>,
    enable_default_deny: DefaultDeny,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct DefaultDeny {
    ingress: Option<bool>,
}

/// The selectors of the isolating rules of `kind` in `namespace`, if they can be read.
pub fn isolating(view: View<'_>, kind: Kind, namespace: &str) -> Option<Vec<LabelSelector>> {
    let policies = view.decode::<Policy>(view.objects_in(kind, namespace).ok()?);
    let rules = policies.into_iter().flat_map(|(_, it)| it.spec.into_iter().chain(it.specs));
    let isolates =
        |rule: &Rule| rule.ingress.or(rule.ingress_deny).is_some() && rule.enable_default_deny.ingress != Some(false);
    Some(rules.filter(isolates).filter_map(|rule| rule.endpoint_selector).collect())
}

/// What one of Cilium's selectors asks of the labels of a pod in `namespace`; `None` if it picks none there.
pub fn within(view: View<'_>, selector: &LabelSelector, namespace: &str) -> Option<LabelSelector> {
    // A key may name its source, as in `k8s:app`.
    let unprefixed = |key: &str| Str::from(key.rsplit(':').next().unwrap_or(key));
    let of_namespace = |key: &str| match key.strip_prefix(NAMESPACE_LABEL) {
        Some(key) => Some(view.get::<Namespace>("", namespace).ok().flatten().and_then(|it| it.meta.labels.value(key))),
        None => (key == NAMESPACE).then_some(Some(namespace)),
    };
    let (mut labels, mut expressions) = (Vec::new(), Vec::new());
    for (key, wanted) in selector.match_labels.iter() {
        let key = unprefixed(key);
        match of_namespace(&key) {
            Some(value) if value != Some(wanted.as_str()) => return None,
            Some(_) => {}
            None => labels.push((key, wanted.clone())),
        }
    }
    for rule in &selector.match_expressions {
        let rule = Requirement { key: unprefixed(&rule.key), ..rule.clone() };
        match of_namespace(&rule.key) {
            Some(value) if !rule.admits(value) => return None,
            Some(_) => {}
            None => expressions.push(rule),
        }
    }
    Some(LabelSelector { match_labels: labels.into_iter().collect(), match_expressions: expressions.into() })
}
