//! Bindings, resolved to the rules that they grant and to those who hold them.

use foldhash::HashMap;

use super::powers::{self, Powers};
use crate::{
    Ref, View, Words,
    checks::estate::is_platforms,
    ident,
    model::{Binding, ClusterRole, ClusterRoleBinding, Kind, Meta, Object, Role, RoleBinding, Rules, Str, Subject},
    words,
};

/// How the platforms name what they set up themselves.
const PLATFORM_PREFIXES: [&str; 5] = ["system:", "kubeadm:", "eks:", "gce:", "aks-"];
const PLATFORM_LABELS: [&str; 4] = [
    "kubernetes.io/bootstrapping",
    "addonmanager.kubernetes.io/mode",
    "eks.amazonaws.com/component",
    "kubernetes.azure.com/managedby",
];

/// Who a subject stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Holder<'a> {
    Account {
        namespace: &'a str,
        name: &'a str,
    },
    AccountsIn(&'a str),
    /// Every ServiceAccount, and perhaps every user.
    Everyone(&'a Str),
    Anonymous(&'a Str),
    /// A user or group that is named like one of the control plane.
    Platform(&'a Subject),
    People(&'a Subject),
}

impl<'a> Holder<'a> {
    fn of(subject: &'a Subject, binding_namespace: &'a str) -> Self {
        let (name, group) = (&*subject.name, subject.kind == "Group");
        let as_user = name.strip_prefix("system:serviceaccount:").and_then(|rest| rest.split_once(':'));
        match (name, as_user, name.strip_prefix("system:serviceaccounts:")) {
            _ if subject.kind == "ServiceAccount" => {
                Self::Account { namespace: subject.namespace.or(binding_namespace), name }
            }
            (_, Some((namespace, name)), _) if !group => Self::Account { namespace, name },
            (.., Some(namespace)) if group => Self::AccountsIn(namespace),
            ("system:authenticated" | "system:serviceaccounts", ..) if group => Self::Everyone(&subject.name),
            ("system:anonymous" | "system:unauthenticated", ..) => Self::Anonymous(&subject.name),
            _ if PLATFORM_PREFIXES.iter().any(|prefix| name.starts_with(prefix)) => Self::Platform(subject),
            _ => Self::People(subject),
        }
    }

    pub fn describe(self) -> Words {
        match self {
            Self::Account { namespace, name } => words!("{}", Ref::new("ServiceAccount", namespace, name)),
            Self::AccountsIn(namespace) => words!("every ServiceAccount of namespace {}", ident(namespace)),
            Self::Everyone(group) => words!("every pod and member of {}", group),
            Self::Anonymous(name) => words!("anyone without credentials ({})", name),
            Self::Platform(subject) | Self::People(subject) => words!("{}", Ref::new(&subject.kind, "", &subject.name)),
        }
    }
}

/// One binding.
pub struct Grant<'a> {
    pub object: &'a dyn Object,
    pub binding: &'a Binding,
    /// `Ok(None)` if the role does not exist, and an error if it cannot be read.
    pub role: Result<Option<&'a Rules>, crate::Unread>,
    pub powers: Powers,
    pub holders: Vec<Holder<'a>>,
}

impl Grant<'_> {
    /// Empty if it holds in the whole cluster.
    pub fn namespace(&self) -> &Str {
        &self.binding.meta.namespace
    }

    pub fn role_ref(&self) -> Ref {
        let role = &self.binding.role_ref;
        Ref::new(&role.kind, if role.kind == "Role" { self.namespace() } else { "" }, &role.name)
    }
}

/// Whether the platform made this role or binding. In a tenant's namespace, a name or label proves nothing.
pub fn is_built_in(view: View<'_>, meta: &Meta) -> bool {
    (meta.namespace.is_empty() || is_platforms(view, &meta.namespace))
        && (PLATFORM_PREFIXES.iter().any(|prefix| meta.name.starts_with(prefix))
            || PLATFORM_LABELS.iter().any(|label| meta.labels.contains_key(label)))
}

/// Every binding that can be read, and whether those include all that could name an account in question.
pub fn all<'a>(view: View<'a>) -> (Vec<Grant<'a>>, bool) {
    let cluster_wide = view.everywhere::<ClusterRoleBinding>();
    // A binding in another namespace can name an account of this one.
    let namespaced = view.everywhere::<RoleBinding>();
    let complete = cluster_wide.is_ok() && namespaced.is_ok();
    let namespaced = namespaced.or_else(|_| view.list()).unwrap_or_default();
    let bindings = (cluster_wide.unwrap_or_default().into_iter().map(|it| (it as &dyn Object, &it.0)))
        .chain(namespaced.into_iter().map(|it| (it as &dyn Object, &it.0)));

    let mut by_rules = HashMap::default();
    let grant = |(object, binding): (&'a dyn Object, &'a Binding)| {
        let (namespace, name) = (&*binding.meta.namespace, &*binding.role_ref.name);
        let role = match &*binding.role_ref.kind {
            "Role" => view.get::<Role>(namespace, name).map(|role| role.map(|role| &role.0)),
            _ => view.get::<ClusterRole>("", name).map(|role| role.map(|role| &role.0)),
        };
        let cluster_wide = object.kind() == Kind::ClusterRoleBinding;
        let powers = role.iter().flatten().next().map(|role| {
            by_rules
                .entry((role.rules.id(), cluster_wide))
                .or_insert_with(|| powers::of(&role.rules, cluster_wide))
                .clone()
        });
        let holders = binding.subjects.iter().map(|subject| Holder::of(subject, namespace)).collect();
        Grant { object, binding, role, powers: powers.unwrap_or_default(), holders }
    };
    (bindings.map(grant).collect(), complete)
}
