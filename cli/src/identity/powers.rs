//! Reads an RBAC rule for the powers that it gives.

use countersign_crds::{ActionKind, names, text};
use k8s_openapi::api::authorization::v1::ResourceRule;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Power {
    Sign,
    Impersonate,
    Write,
    ReadSecrets,
    /// Reads the webhook configuration, whose token lets a caller pose as the API server.
    ReadWebhookCredential,
    /// Sees logs, manifests or transcripts without redaction.
    ReadRaw,
    /// Holds the agent's own verb.
    Investigate,
}

impl Power {
    pub fn words(self) -> &'static str {
        match self {
            Self::Sign => "sign",
            Self::Impersonate => "impersonate",
            Self::Write => "write",
            Self::ReadSecrets => "read Secrets",
            Self::ReadWebhookCredential => "read the webhook's credential",
            Self::ReadRaw => "read unredacted data",
            Self::Investigate => "investigate",
        }
    }
}

/// One power, with the rule that gives it.
#[derive(Clone, Debug)]
pub struct Grant {
    pub power: Power,
    /// Empty for a cluster-scoped resource.
    pub namespace: String,
    pub rule: ResourceRule,
}

impl Grant {
    pub fn describe(&self) -> String {
        let resources = self.rule.resources.as_deref().unwrap_or_default().join(",");
        let rule = text::line(&format!("{} on {resources}", self.rule.verbs.join(",")), 100);
        let scope = if self.namespace.is_empty() { "the cluster" } else { &self.namespace };
        format!("can {} ({rule}, in {scope})", self.power.words())
    }

    /// The Secret, if this is no more than `get` on a single one, as a loan is.
    pub fn single_secret(&self) -> Option<&str> {
        let only_get = self.rule.verbs == ["get"] && self.rule.resources.as_deref().unwrap_or_default() == ["secrets"];
        match self.rule.resource_names.as_deref() {
            Some([name]) if only_get => Some(name),
            _ => None,
        }
    }
}

pub const READ: &[&str] = &["get", "list", "watch"];
const WRITE: &[&str] = &["create", "update", "patch", "delete", "deletecollection", "bind", "escalate"];

pub fn grants(rule: &ResourceRule, namespace: &str) -> Vec<Grant> {
    let (groups, resources) =
        (rule.api_groups.as_deref().unwrap_or_default(), rule.resources.as_deref().unwrap_or_default());
    let allows = |verbs: &[&str], group: &str, resource: &str| {
        let any_parent = resource.split_once('/').map(|(_, subresource)| format!("*/{subresource}"));
        rule.verbs.iter().any(|verb| verb == "*" || verbs.contains(&verb.as_str()))
            && groups.iter().any(|it| it == "*" || it == group)
            && resources.iter().any(|it| it == "*" || it == resource || Some(it) == any_parent.as_ref())
    };
    let signs = |action: &ActionKind| {
        allows(&[names::VERB_APPROVE], names::GROUP, &format!("remediationrequests/{}", action.subresource()))
    };
    let writes =
        rule.verbs.iter().filter(|verb| *verb == "*" || WRITE.contains(&verb.as_str())).any(|verb| {
            groups.iter().any(|group| resources.iter().any(|resource| !is_harmless(verb, group, resource)))
        });
    // A GET opens these streams too.
    let enters =
        ["pods/exec", "pods/attach", "pods/portforward", "nodes/proxy"].iter().any(|it| allows(&["get"], "", it));
    let raw = [
        ("", "pods"),
        ("", "pods/log"),
        ("", "configmaps"),
        (names::GROUP, "transcripts"),
        (names::GROUP, "podtranscripts"),
    ];
    let held = [
        (Power::Sign, ActionKind::ALL.iter().any(signs)),
        (
            Power::Impersonate,
            ["users", "groups", "serviceaccounts"].iter().any(|whom| allows(&["impersonate"], "", whom))
                || rule.verbs.iter().any(|verb| verb.starts_with("impersonate:")),
        ),
        (Power::Write, writes || enters),
        (Power::ReadSecrets, allows(READ, "", "secrets")),
        (Power::ReadRaw, raw.iter().any(|(group, resource)| allows(READ, group, resource))),
        (Power::Investigate, rule.verbs.iter().any(|verb| verb == names::VERB_INVESTIGATE)),
    ];
    let held = held.into_iter().filter(|(_, held)| *held);
    held.map(|(power, _)| Grant { power, namespace: namespace.into(), rule: rule.clone() }).collect()
}

/// Asking and proposing change nothing.
fn is_harmless(verb: &str, group: &str, resource: &str) -> bool {
    match group {
        names::GROUP => {
            matches!(resource, "investigations" | "remediationrequests")
                && matches!(verb, "create" | "patch" | "update")
        }
        "authorization.k8s.io" | "authentication.k8s.io" | "authorization.openshift.io" => {
            resource.starts_with("selfsubject")
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::{Power::*, *};

    #[test]
    fn names_the_powers_of_a_rule_and_no_others() {
        let list = |words: &str| words.split(',').map(String::from).collect::<Vec<_>>();
        for (verbs, groups, resources, want) in [
            ("create,patch,get,list,watch", "countersign.dev", "investigations,remediationrequests", &[][..]),
            ("create", "authorization.k8s.io", "selfsubjectaccessreviews,selfsubjectrulesreviews", &[]),
            ("investigate", "", "secrets,pods/log", &[Investigate]),
            ("approve", "countersign.dev", "remediationrequests/drain", &[Sign]),
            ("approve", "*", "*/rollback", &[Sign]),
            ("approve", "countersign.dev", "remediationrequests/*", &[]),
            ("approve", "certificates.k8s.io", "signers", &[]),
            ("patch", "countersign.dev", "approvals", &[Write]),
            ("delete", "countersign.dev", "remediationrequests", &[Write]),
            ("create", "", "serviceaccounts/token", &[Write]),
            ("get", "", "nodes/proxy", &[Write]),
            ("*", "apps", "deployments", &[Write]),
            ("impersonate", "", "groups", &[Impersonate]),
            ("watch", "", "secrets", &[ReadSecrets]),
            ("get", "example.com", "secrets", &[]),
            ("get", "", "pods/log", &[ReadRaw]),
            ("*", "*", "*", &[Sign, Impersonate, Write, ReadSecrets, ReadRaw]),
        ] {
            let rule = ResourceRule {
                verbs: list(verbs),
                api_groups: Some(list(groups)),
                resources: Some(list(resources)),
                resource_names: None,
            };
            let powers: Vec<_> = grants(&rule, "shop").iter().map(|grant| grant.power).collect();
            assert_eq!(powers, want, "{verbs} on {resources}");
        }
    }
}
