//! CPU and memory, so that a rule is written once for both.

use countersign_crds::{Action, action::SetResources};
use serde_json::{Value, json};

use super::{Series, Stats};
use crate::{
    Ref, Words,
    checks::diagnose::placement,
    model::{Container, Kind, Object, PodSpec, Resources, Str},
    quantity::Quantity,
    words,
};

pub(crate) const MIB: f64 = 1_048_576.0;
pub(crate) const GIB: f64 = 1024.0 * MIB;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Resource {
    Cpu,
    Memory,
}

impl Resource {
    pub const BOTH: [Self; 2] = [Self::Cpu, Self::Memory];

    /// Its key in requests and limits.
    pub fn key(self) -> &'static str {
        self.pick("cpu", "memory")
    }

    /// Its name in a sentence.
    pub fn name(self) -> &'static str {
        self.pick("CPU", "memory")
    }

    pub fn pick<T>(self, cpu: T, memory: T) -> T {
        if self == Self::Cpu { cpu } else { memory }
    }

    pub fn of(self, series: &Series) -> Option<Stats> {
        self.pick(series.cpu, series.memory)
    }

    /// Its amount in `resources`, unless that is absent or zero.
    pub fn within(self, resources: &Resources) -> Option<f64> {
        resources.get(self.key()).map(|amount| amount.as_f64()).filter(|amount| *amount > 0.0)
    }

    /// What the scheduler reserves for one pod.
    pub fn requested_by(self, pod: &PodSpec) -> f64 {
        placement::requested(pod, self.key()).as_f64()
    }

    /// `250m`, `1.5 cores`, `512Mi` or `2Gi`.
    pub fn show(self, amount: f64) -> Words {
        let tenths = |amount: f64| (amount * 10.0).round() / 10.0;
        match self {
            Self::Cpu if amount < 0.9995 => words!("{:.0}m", amount * 1000.0),
            Self::Cpu => words!("{} {}", tenths(amount), if tenths(amount) == 1.0 { "core" } else { "cores" }),
            Self::Memory if amount < GIB => words!("{:.0}Mi", amount / MIB),
            Self::Memory if amount >= 1024.0 * GIB => words!("{}Ti", tenths(amount / GIB / 1024.0)),
            Self::Memory => words!("{}Gi", tenths(amount / GIB)),
        }
    }

    /// The next amount that a person would write: a multiple of 10m or of 16Mi.
    pub fn round_up(self, amount: f64) -> Quantity {
        // The allowance keeps 0.25 × 1.2 from becoming 310m.
        let steps = (amount / self.pick(0.01, 16.0 * MIB) - 1e-6).ceil().max(1.0) as i64;
        self.pick(Quantity::from_millis(10), Quantity::from_units(16 << 20)) * steps
    }

    /// An amount in millicores of about the same price. Clouds charge for a core what they charge for 7 to 8 GiB.
    pub fn price(self, amount: f64) -> u64 {
        (amount * self.pick(1000.0, 135.0 / GIB)) as u64
    }

    /// For the Evidence: millicores or bytes.
    pub fn number(self, amount: f64) -> u64 {
        (amount * self.pick(1000.0, 1.0)).round() as u64
    }

    /// For the Evidence.
    pub fn numbers(self, stats: Option<Stats>) -> Value {
        let json =
            |it: Stats| json!({"p50": self.number(it.p50), "p95": self.number(it.p95), "max": self.number(it.max)});
        stats.map(json).unwrap_or_default()
    }
}

/// The containers that keep running: the ordinary ones and sidecars.
pub(super) fn lasting(pod: &PodSpec) -> impl Iterator<Item = &Container> {
    let sidecars = pod.init_containers.iter().filter(|container| container.restart_policy == "Always");
    pod.containers.iter().chain(sidecars).map(|container| &**container)
}

/// The action that changes one container of `owner`, unless it is injected or another controller would undo it.
pub(crate) fn set_resources(
    owner: &dyn Object,
    container: &Str,
    requests: &[(Resource, Quantity)],
    limits: &[(Resource, Quantity)],
) -> Option<Action> {
    let workload =
        owner.as_workload().filter(|it| owner.kind() != Kind::ReplicaSet && it.meta.controller().is_none())?;
    workload.spec.template.spec.container(container)?;
    let amounts = |amounts: &[(Resource, Quantity)]| {
        serde_json::from_value(amounts.iter().map(|(resource, amount)| (resource.key(), amount.to_string())).collect())
    };
    Some(Action::SetResources(SetResources {
        target: Ref::from(owner).target(),
        container: Some(container.as_str().into()),
        requests: amounts(requests).ok()?,
        limits: amounts(limits).ok()?,
    }))
}
