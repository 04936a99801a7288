//! Karpenter's pools and claims, in one shape for `v1`, `v1beta1` and `v1alpha5`.

use chrono::{DateTime, Utc};
use countersign_crds::Span;
use serde::Deserialize;

use crate::{
    Words,
    model::{Condition, Generic, Kind, Labels, List, Meta, Reference, Requirement, Resources, Str, Taint},
    quantity::Quantity,
    usage::Resource,
    words,
};

pub(super) const CAPACITY_TYPE: &str = "karpenter.sh/capacity-type";
pub(super) const INSTANCE_TYPE: &str = "node.kubernetes.io/instance-type";

/// The pool that made a node or claim.
pub(super) fn pool_of(meta: &Meta) -> Option<&str> {
    meta.labels.value("karpenter.sh/nodepool").or(meta.labels.value("karpenter.sh/provisioner-name"))
}

/// Which nodes a pool gives back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub(super) enum Consolidation {
    Never,
    WhenEmpty,
    WhenUnderutilized,
}

/// A NodePool or Provisioner.
#[derive(Debug)]
pub(super) struct Pool<'a> {
    pub object: &'a Generic,
    pub labels: Labels,
    pub requirements: List<Requirement>,
    pub taints: List<Taint>,
    pub class: Reference,
    pub limits: Resources,
    pub used: Resources,
    pub consolidation: Consolidation,
    pub consolidate_after: Span,
    pub budgets: List<Budget>,
    /// It keeps a fixed number of nodes, so demand and consolidation do not apply.
    pub is_static: bool,
}

#[derive(Debug, Default, Deserialize, serde::Serialize)]
#[serde(default)]
pub(super) struct Budget {
    pub nodes: Str,
    pub schedule: Str,
    pub reasons: List<Str>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Body<Spec> {
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    resources: Resources,
    node_name: Str,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PoolSpec {
    template: Template,
    disruption: Disruption,
    limits: Resources,
    replicas: Option<i64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Template {
    metadata: Meta,
    spec: TemplateSpec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct TemplateSpec {
    requirements: List<Requirement>,
    taints: List<Taint>,
    node_class_ref: Reference,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Disruption {
    consolidation_policy: Str,
    consolidate_after: Str,
    budgets: List<Budget>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ProvisionerSpec {
    labels: Labels,
    requirements: List<Requirement>,
    taints: List<Taint>,
    provider_ref: Reference,
    limits: Status,
    consolidation: Switch,
    ttl_seconds_after_empty: Option<u32>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Switch {
    enabled: bool,
}

impl<'a> Pool<'a> {
    pub fn read(object: &'a Generic) -> serde_json::Result<Self> {
        if object.kind == Kind::Provisioner {
            return object.decode().map(|body| Self::of_provisioner(object, body));
        }
        let Body::<PoolSpec> { spec, status } = object.decode()?;
        let Disruption { consolidation_policy, consolidate_after, budgets } = spec.disruption;
        Ok(Self {
            object,
            labels: spec.template.metadata.labels,
            requirements: spec.template.spec.requirements,
            taints: spec.template.spec.taints,
            class: spec.template.spec.node_class_ref,
            limits: spec.limits,
            used: status.resources,
            consolidation: match (&*consolidation_policy, &*consolidate_after) {
                (_, "Never") => Consolidation::Never,
                ("WhenEmpty", _) => Consolidation::WhenEmpty,
                _ => Consolidation::WhenUnderutilized,
            },
            consolidate_after: consolidate_after.parse().unwrap_or_default(),
            budgets,
            is_static: spec.replicas.is_some(),
        })
    }

    fn of_provisioner(object: &'a Generic, Body { spec, status }: Body<ProvisionerSpec>) -> Self {
        Self {
            object,
            labels: spec.labels,
            requirements: spec.requirements,
            taints: spec.taints,
            class: spec.provider_ref,
            limits: spec.limits.resources,
            used: status.resources,
            consolidation: match (spec.consolidation.enabled, spec.ttl_seconds_after_empty) {
                (true, _) => Consolidation::WhenUnderutilized,
                (false, Some(_)) => Consolidation::WhenEmpty,
                (false, None) => Consolidation::Never,
            },
            consolidate_after: Span::seconds(spec.ttl_seconds_after_empty.unwrap_or(0)),
            budgets: List::default(),
            is_static: false,
        }
    }

    pub fn name(&self) -> &'a str {
        &self.object.meta.name
    }

    /// The limit of which most is used.
    pub fn tightest(&self) -> Option<Limit<'_>> {
        self.each_limit().max_by(|left, right| left.share().total_cmp(&right.share()))
    }

    pub fn is_exhausted(&self) -> bool {
        self.each_limit()
            .any(|limit| limit.used >= limit.most && matches!(&**limit.resource, "cpu" | "memory" | "nodes"))
    }

    fn each_limit(&self) -> impl Iterator<Item = Limit<'_>> {
        let used = |resource: &str| self.used.get(resource).copied().unwrap_or_default();
        self.limits.iter().map(move |(resource, most)| Limit { resource, used: used(resource), most: *most })
    }

    /// Whether its nodes might carry this label. Karpenter sets well-known ones unasked, and others only if told to.
    pub fn may_label(&self, key: &str, value: &str) -> bool {
        let own = matches!(key, "karpenter.sh/nodepool" | "karpenter.sh/provisioner-name").then(|| self.name());
        if let Some(fixed) = own.or(self.labels.value(key)) {
            return fixed == value;
        }
        let mut rules = self.requirements.iter().filter(|rule| rule.key == key).peekable();
        let known = ["kubernetes.io/", "k8s.aws/", "karpenter.", "eks.amazonaws.com/", "azure.com/", "google.com/"];
        (rules.peek().is_some() || known.iter().any(|domain| key.contains(domain)))
            && rules.all(|rule| matches!(&*rule.operator, "Gte" | "Lte") || rule.admits(Some(value)))
    }

    /// The values to which its requirements confine a label, if they list any.
    pub fn listed(&self, key: &str) -> Option<&[Str]> {
        let lists = self.requirements.iter().filter(|rule| rule.key == key && rule.operator == "In");
        lists.map(|rule| &*rule.values).min_by_key(|values| values.len())
    }
}

/// One of a pool's limits.
pub(super) struct Limit<'a> {
    resource: &'a Str,
    used: Quantity,
    most: Quantity,
}

impl Limit<'_> {
    /// A limit of zero parks a pool on purpose, so none of it counts as used.
    pub fn share(&self) -> f64 {
        if self.most.is_zero() { 0.0 } else { self.used.as_f64() / self.most.as_f64() }
    }

    /// `96 of 100 cores`.
    pub fn tell(&self) -> Words {
        let (used, most) = (self.used.as_f64(), self.most.as_f64());
        match &**self.resource {
            "cpu" => words!("{} of {} cores", used, most),
            "memory" => words!("{} of {}", Resource::Memory.show(used), Resource::Memory.show(most)),
            _ => words!("{} of {} {}", used, most, self.resource),
        }
    }
}

/// The steps from a claim to a working node, in order.
pub(super) const STAGES: [&str; 4] = ["Launched", "Registered", "Initialized", "Ready"];

/// A NodeClaim or Machine.
#[derive(Debug)]
pub(super) struct Claim<'a> {
    pub object: &'a Generic,
    pub node: Str,
}

impl<'a> Claim<'a> {
    pub fn read(object: &'a Generic) -> serde_json::Result<Self> {
        object.decode().map(|body: Body<Switch>| Self { object, node: body.status.node_name })
    }

    pub fn pool(&self) -> &'a str {
        pool_of(&self.object.meta).unwrap_or_default()
    }

    /// A Machine's conditions are named `MachineLaunched` and so on.
    pub fn condition(&self, name: &str) -> Option<&'a Condition> {
        self.object.conditions.iter().find(|condition| condition.r#type.trim_start_matches("Machine") == name)
    }

    pub fn holds(&self, name: &str) -> bool {
        self.condition(name).is_some_and(Condition::is_true)
    }

    /// The first step that it has not passed, and since when it has been at that step.
    pub fn waits_for(&self) -> Option<(&'static str, DateTime<Utc>)> {
        let at = STAGES[..3].iter().position(|stage| !self.holds(stage))?;
        let passed = at.checked_sub(1).and_then(|before| self.condition(STAGES[before])?.last_transition_time);
        Some((STAGES[at], passed.or(self.object.meta.creation_timestamp)?))
    }
}
