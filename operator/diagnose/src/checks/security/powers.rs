//! What RBAC rules allow that leads to more than they say.

use std::collections::BTreeSet;

use crate::{
    Words,
    model::{Rule, Str},
    words,
};

/// A right that leads to others, the strongest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
pub enum Power {
    Everything,
    Escalate,
    Bind,
    Impersonate,
    ChangeWebhooks,
    ApproveCertificates,
    ProxyNodes,
    ReadSecrets,
    CreateTokens,
    CreatePods,
    Exec,
}

pub type Powers = BTreeSet<Power>;

const RBAC: &str = "rbac.authorization.k8s.io";
const WRITE: &[&str] = &["create", "update", "patch"];

/// A power, with the group, resources and verbs that give it.
#[rustfmt::skip]
const SOURCES: &[(Power, &str, &[&str], &[&str])] = &[
    (Power::Everything, "*", &["*"], &["*"]),
    (Power::Escalate, RBAC, &["roles", "clusterroles"], &["escalate"]),
    (Power::Bind, RBAC, &["roles", "clusterroles"], &["bind"]),
    (Power::Impersonate, "", &["users", "groups", "serviceaccounts"], &["impersonate"]),
    (Power::ChangeWebhooks, "admissionregistration.k8s.io", &["mutatingwebhookconfigurations", "validatingwebhookconfigurations"], WRITE),
    (Power::ApproveCertificates, "certificates.k8s.io", &["certificatesigningrequests/approval"], &["update", "patch"]),
    (Power::ProxyNodes, "", &["nodes/proxy"], &["get", "create"]),
    (Power::ReadSecrets, "", &["secrets"], &["get", "list", "watch"]),
    (Power::CreateTokens, "", &["serviceaccounts/token"], &["create"]),
    (Power::CreatePods, "", &["pods", "replicationcontrollers"], &["create"]),
    (Power::CreatePods, "apps", &["deployments", "daemonsets", "statefulsets", "replicasets"], WRITE),
    (Power::CreatePods, "batch", &["jobs", "cronjobs"], &["create"]),
    (Power::Exec, "", &["pods/exec", "pods/attach"], &["create", "get"]),
    (Power::Exec, "", &["pods/ephemeralcontainers"], &["update", "patch"]),
];

impl Power {
    /// Whether it yields the tokens of other ServiceAccounts where it holds.
    pub fn borrows_tokens(self) -> bool {
        matches!(self, Self::Everything | Self::Impersonate | Self::CreateTokens | Self::CreatePods | Self::Exec)
    }

    /// Whether it lets its holder give itself more.
    pub fn raises_itself(self) -> bool {
        self <= Self::Impersonate
    }

    fn needs_cluster(self) -> bool {
        matches!(self, Self::ChangeWebhooks | Self::ApproveCertificates | Self::ProxyNodes)
    }

    fn allows(self) -> &'static str {
        match self {
            Self::Everything => "do anything",
            Self::Escalate => "escalate roles",
            Self::Bind => "bind roles",
            Self::Impersonate => "impersonate others",
            Self::ChangeWebhooks => "change admission webhooks",
            Self::ApproveCertificates => "approve certificates",
            Self::ProxyNodes => "run commands through kubelets",
            Self::ReadSecrets => "read Secrets",
            Self::CreateTokens => "create tokens",
            Self::CreatePods => "create pods",
            Self::Exec => "exec into pods",
        }
    }
}

fn lists(listed: &[Str], wanted: &str) -> bool {
    // Among resources, `*/exec` stands for that subresource of all; `pods/*` stands for nothing.
    let any_parent =
        |it: &str| it.strip_prefix("*/").is_some_and(|sub| wanted.split_once('/').is_some_and(|(_, own)| own == sub));
    listed.iter().any(|it| it == "*" || it == wanted || any_parent(it))
}

/// The powers in `rules`, bound in the whole cluster or in one namespace.
pub fn of(rules: &[Rule], cluster_wide: bool) -> Powers {
    let gives = |rule: &Rule, (power, group, resources, verbs): &(Power, &str, &[&str], &[&str])| {
        // A rule for named objects is the narrow grant that we would advise, unless the name is the key to all.
        let master_key = |name: &Str| power.raises_itself() && (name == "cluster-admin" || name == "system:masters");
        (rule.resource_names.is_empty() || rule.resource_names.iter().any(master_key))
            && (cluster_wide || !power.needs_cluster())
            && lists(&rule.api_groups, group)
            && verbs.iter().any(|verb| lists(&rule.verbs, verb))
            && resources
                .iter()
                .any(|it| lists(&rule.resources, it) && (cluster_wide || !matches!(*it, "users" | "groups")))
    };
    let found = SOURCES.iter().filter(|source| rules.iter().any(|rule| gives(rule, source)));
    let powers: Powers = found.map(|(power, ..)| *power).collect();
    if powers.contains(&Power::Everything) { [Power::Everything].into() } else { powers }
}

/// "read Secrets and create pods in every namespace". `namespace` is empty for the whole cluster.
pub fn describe(powers: &Powers, namespace: &Str) -> Words {
    let place =
        if namespace.is_empty() { words!("in the whole cluster") } else { words!("in namespace {}", namespace) };
    words!("{} {}", Words::list(powers.iter().map(|power| power.allows()), 6), place)
}

/// Whether a rule grants every verb or every resource, also those that are added later.
pub fn has_wildcard(rule: &Rule) -> bool {
    !rule.resources.is_empty() && rule.verbs.iter().chain(&rule.resources).any(|it| it == "*")
}
