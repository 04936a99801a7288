//! Objects as people name them to kubectl: `deploy/web`, `deployments.apps/web`, `node/a`.

use countersign_crds::{Target, text};
use countersign_diagnose::model::Kind;

use crate::{
    error::{Error, Result},
    global::is_name,
};

/// Reads `KIND/NAME`. A kind that is not built in is written with its group, as `Rollout.argoproj.io/web`.
pub fn parse(written: &str) -> Result<Target> {
    let shown = || text::quote(&text::clip(written, 80));
    let Some((kind, name)) = written.split_once('/') else {
        return Err(Error::user(format!("{} names no kind; write KIND/NAME, such as deploy/web", shown())));
    };
    if !is_name(name) {
        return Err(Error::user(format!("{} holds no valid name; write KIND/NAME, and the namespace apart", shown())));
    }
    let (kind, group) = match (Kind::find(kind), kind.split_once('.')) {
        (Some(known), _) => (known.name(), Some(known.info().group).filter(|_| known.is_optional())),
        (None, Some((kind, group))) if is_name(&kind.to_lowercase()) && is_name(group) => (kind, Some(group)),
        (None, _) => {
            return Err(Error::user(format!("{} is of no known kind", shown()))
                .hint("Write a custom resource with its API group, such as Rollout.argoproj.io/web."));
        }
    };
    Ok(Target { api_group: group.map(Into::into), kind: kind.into(), namespace: None, name: name.into() })
}

/// As [`parse`], where a bare name is of the kind `usual`.
pub fn parse_or(usual: Kind, written: &str) -> Result<Target> {
    if written.contains('/') { parse(written) } else { parse(&format!("{usual}/{written}")) }
}

/// The name in `NAME` or `KIND/NAME`, where only one kind will do.
pub fn name_of(kind: Kind, written: &str) -> Result<String> {
    let target = parse_or(kind, written)?;
    if target.kind != kind.name() {
        return Err(Error::user(format!("this takes a {kind}, not a {}", target.kind)));
    }
    Ok(target.name)
}

/// The built-in kind of `target`, if it is one.
pub fn kind(target: &Target) -> Option<Kind> {
    Kind::ALL.iter().copied().find(|kind| kind.answers_to(&target.kind, target.api_group.as_deref()))
}

pub fn is_cluster_scoped(target: &Target) -> bool {
    kind(target).is_some_and(|kind| !kind.is_namespaced())
}

/// One of our own resources, written `NAME` or `NAMESPACE/NAME`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Named {
    pub namespace: Option<String>,
    pub name: String,
}

impl Named {
    pub fn namespace_or<'a>(&'a self, default: &'a str) -> &'a str {
        self.namespace.as_deref().unwrap_or(default)
    }
}

impl std::str::FromStr for Named {
    type Err = Error;

    fn from_str(written: &str) -> Result<Self> {
        let (prefix, name) = written.split_once('/').map_or((None, written), |(prefix, name)| (Some(prefix), name));
        // `kubectl get -o name` puts the kind there.
        let namespace = prefix.filter(|prefix| !prefix.ends_with(".countersign.dev"));
        if !is_name(name) {
            let shown = text::quote(&text::clip(written, 80));
            return Err(Error::user(format!("{shown} is no valid name; write NAME or NAMESPACE/NAME")));
        }
        Ok(Self { namespace: namespace.map(crate::global::namespace).transpose()?, name: name.into() })
    }
}

/// `NAMESPACE/NAME`, which every command takes.
pub fn path(object: &impl kube::Resource) -> String {
    let meta = object.meta();
    format!("{}/{}", meta.namespace.as_deref().unwrap_or_default(), meta.name.as_deref().unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_names_that_kubectl_takes() {
        for written in ["deploy/web", "Deployment/web", "deployments.apps/web"] {
            assert_eq!(
                serde_json::json!(parse(written).unwrap()),
                serde_json::json!({"kind": "Deployment", "name": "web"})
            );
        }
        assert_eq!(parse("Rollout.argoproj.io/web").unwrap().api_group.unwrap(), "argoproj.io");
        assert!(is_cluster_scoped(&parse("no/a.example").unwrap()));
        assert!(!is_cluster_scoped(&parse("Node.example.com/a").unwrap()));
        for wrong in ["web", "deploy/", "deploy/shop/web", "deploy/a?b", "deplyo/web"] {
            assert!(parse(wrong).is_err(), "{wrong}");
        }
        assert!(name_of(Kind::Node, "pod/a").is_err());
    }

    #[test]
    fn a_name_cannot_leave_its_folder_or_url() {
        assert_eq!("approval.countersign.dev/a".parse::<Named>().unwrap().namespace, None);
        for wrong in ["../a", "a/../b", "a/b/c", "/a", "", "a%2fb"] {
            assert!(wrong.parse::<Named>().is_err(), "{wrong}");
        }
    }
}
