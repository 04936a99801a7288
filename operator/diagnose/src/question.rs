//! What is asked, and under which settings.

use std::{collections::BTreeMap, sync::Arc};

use chrono::{DateTime, Utc};
use countersign_crds::{Action, ActionKind, InvestigationSpec};
use serde::Deserialize;

use crate::{
    Address, Failure, Ref, Selector,
    model::{Kind, Str},
    redact::Redactor,
    report::ident,
    words,
};

/// What the administrator decided. Without an operator, the defaults hold.
#[derive(Clone)]
pub struct Settings {
    /// Hides secrets in cluster text.
    pub redactor: Arc<Redactor>,
    /// The enabled actions. No other is suggested.
    pub actions: BTreeMap<ActionKind, Enabled>,
    /// Known findings, which are counted but not listed.
    pub accepted: Vec<Accepted>,
    /// The operator's and the debug pods' namespaces: no log is read and no action suggested there.
    pub own_namespaces: Vec<String>,
}

/// Where an action is enabled. An empty list limits nothing.
#[derive(Clone, Debug, Default)]
pub struct Enabled {
    /// The namespaces in which it may run.
    pub namespaces: Vec<String>,
    /// The kinds on which it may run.
    pub kinds: Vec<String>,
}

/// Findings of one code whose cause is in this place. A field that is left out matches all.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Accepted {
    /// The finding's code.
    pub code: String,
    /// The cause's kind.
    pub kind: Option<String>,
    /// The cause's namespace.
    pub namespace: Option<String>,
    /// The cause's name.
    pub name: Option<String>,
    /// Why it is accepted.
    #[serde(default)]
    pub reason: String,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            redactor: Arc::default(),
            actions: [ActionKind::Rollback, ActionKind::NodeDebug].map(|kind| (kind, Enabled::default())).into(),
            accepted: Vec::new(),
            own_namespaces: vec!["countersign-system".into(), "countersign-debug".into()],
        }
    }
}

impl Settings {
    /// Whether `namespace` is the operator's or the debug pods'.
    pub fn is_own(&self, namespace: &str) -> bool {
        self.own_namespaces.iter().any(|own| own == namespace)
    }

    pub(crate) fn allows(&self, action: &Action, namespace: &str) -> bool {
        let within = |listed: &[String], it: &str| listed.is_empty() || listed.iter().any(|one| one == it);
        self.actions.get(&action.kind()).is_some_and(|enabled| match action {
            Action::NodeDebug(_) | Action::Cordon(_) | Action::Uncordon(_) | Action::Drain(_) => true,
            Action::Delete(on) if !within(&enabled.kinds, &on.target.kind) => false,
            _ => within(&enabled.namespaces, namespace) && !self.is_own(namespace),
        })
    }

    pub(crate) fn accepts(&self, code: &str, cause: &Ref) -> Option<&Accepted> {
        let fits = |wanted: &Option<String>, it: &Str| wanted.as_ref().is_none_or(|wanted| it == wanted);
        self.accepted.iter().find(|it| {
            it.code == code
                && fits(&it.kind, &cause.kind)
                && fits(&it.namespace, &cause.namespace)
                && fits(&it.name, &cause.name)
        })
    }
}

/// How far an investigation may look.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// Its namespace, the nodes and the classes: whoever can read the Investigation sees its result.
    Namespace,
    /// Wherever its requester may.
    Cluster,
}

/// An Investigation's spec, understood.
#[derive(Clone)]
pub struct Question {
    /// As written.
    pub spec: InvestigationSpec,
    /// The namespace in question; empty for all.
    pub namespace: Str,
    /// The object in question.
    pub target: Option<Address>,
    /// `spec.selector`.
    pub selector: Selector,
    /// How far it may look.
    pub reach: Reach,
    /// The time against which ages are judged.
    pub now: DateTime<Utc>,
    /// The administrator's settings.
    pub settings: Arc<Settings>,
}

impl Question {
    /// Understands `spec`, asked in the namespace `own`. Its target may be of a kind in the table or in `custom`.
    pub fn new(
        spec: &InvestigationSpec,
        own: &str,
        reach: Reach,
        custom: &[Kind],
        now: DateTime<Utc>,
        settings: Arc<Settings>,
    ) -> Result<Self, Failure> {
        let namespace = Str::from(spec.scope(own).unwrap_or_default());
        let selector = spec.selector.parse().map_err(|_| {
            Failure::invalid(words!("The selector cannot be read. Write it like app=web,tier!=cache or env in (a,b)."))
        })?;
        let target = spec.target.as_ref().map(|target| {
            let mut kinds = Kind::ALL.iter().chain(custom).copied();
            let kind =
                kinds.find(|kind| kind.answers_to(&target.kind, target.api_group.as_deref())).ok_or_else(|| {
                    Failure::invalid(words!(
                        "The kind {} is not known. Name one such as Deployment, Pod, Service or Node; an administrator \
                     can add a custom resource to the chart's rbac.customResources.",
                        ident(&target.kind)
                    ))
                })?;
            let namespace = if kind.is_namespaced() { namespace.clone() } else { Str::default() };
            Ok(Address { kind, namespace, name: target.name.as_str().into() })
        });
        let target = target.transpose()?;
        // A cluster-scoped target concerns every namespace. A node can also be examined for one namespace's pods only.
        let whole = target.as_ref().is_some_and(|target| match target.kind {
            Kind::Node => reach == Reach::Cluster,
            kind => !kind.is_namespaced(),
        });
        let namespace = match &target {
            Some(target) if whole && target.kind == Kind::Namespace => target.name.clone(),
            _ if whole => Str::default(),
            _ => namespace,
        };
        if reach == Reach::Namespace && namespace != own {
            let why = words!(
                "An Investigation in {} sees only that namespace. Create it in one of the chart's clusterNamespaces.",
                ident(own)
            );
            return Err(Failure::new("OutOfScope", why));
        }
        Ok(Self { spec: spec.clone(), namespace, target, selector, reach, now, settings })
    }

    /// Whether the target is a node, of whose pods only those in `namespace` are in scope.
    pub(crate) fn is_namespaced_node_check(&self) -> bool {
        self.reach == Reach::Namespace && self.target.as_ref().is_some_and(|target| target.kind == Kind::Node)
    }

    /// Whether the answer may include the total CPU and memory usage of nodes.
    pub(crate) fn reaches_node_usage(&self) -> bool {
        self.reach == Reach::Cluster || self.is_namespaced_node_check()
    }

    /// Whether the answer may draw on `kind` in `namespace`, which is empty for the whole cluster.
    pub fn reaches(&self, kind: Kind, namespace: &str) -> bool {
        use Kind::*;
        self.reach == Reach::Cluster
            || matches!(kind, Node | StorageClass | IngressClass | PriorityClass | RuntimeClass | GatewayClass)
            || (kind.is_namespaced() && self.namespace == namespace)
    }
}
