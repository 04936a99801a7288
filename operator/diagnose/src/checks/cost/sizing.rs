//! Requests and limits against use.

use chrono::TimeDelta;
use foldhash::HashSet;
use serde_json::json;

use super::tier;
use crate::{
    Finding, Ref, Report, View, Words,
    checks::{estate::is_system, parts::Parts},
    codes, count,
    model::{Container, HorizontalPodAutoscaler, Kind, Pod, Terminated},
    quantity::Quantity,
    usage::{MIB, Measured, Resource, Stats, set_resources},
    words,
};

codes! {
    KILLED_FOR_MEMORY = "KilledForMemory", Warning,
        "A container was killed for lack of memory within the window, which wastes its work.",
        "Raise its memory limit and request.";
    REQUESTS_ABOVE_USE = "RequestsAboveUse", Info,
        "A workload requests at least twice what it needs, and the gap is at least 250m of CPU or 512Mi of memory.",
        "Lower the requests.";
    IDLE_WORKLOAD = "IdleWorkload", Info,
        "A Deployment or StatefulSet holds requests, yet has used next to no CPU for a day or more.",
        "Ask its owners whether it is still needed, then scale it to zero or lower its requests. Low CPU does not \
         prove that nothing calls it.";
    NO_REQUESTS = "NoRequests", Info,
        "A container requests no CPU or no memory, so nodes are packed and scaled without regard to it.",
        "Set its requests to what it uses.";
}

/// Less history than this has not seen a daily peak.
const ENOUGH_HISTORY: TimeDelta = TimeDelta::days(1);
const HEADROOM: f64 = 1.25;

/// Judges the size of workloads.
pub(crate) struct Sizing<'a> {
    view: View<'a>,
    history: bool,
    /// What autoscalers scale by a share of the request: namespace, kind, name and resource.
    scaled: HashSet<(&'a str, &'a str, &'a str, &'a str)>,
    /// Without that, no change is suggested.
    knows_autoscalers: bool,
}

/// Adds the findings, and returns the CPU and memory that following them would free.
pub(super) fn report<'a>(
    view: View<'a>,
    workloads: &[Measured<'_>],
    history: bool,
    parts: Parts<'_>,
    report: &mut Report<'a>,
) -> [f64; 2] {
    let (sizing, mut spare) = (Sizing::new(view, history), [0.0; 2]);
    if parts.has("idle") && !workloads.iter().any(|workload| sizing.is_settled(workload)) {
        view.not_checked("idle workloads", "NeedsADayOfHistory");
    }
    for workload in workloads {
        let idle = parts.has("idle").then(|| sizing.idle(workload)).flatten();
        let waste = idle.or_else(|| parts.has("requests").then(|| sizing.above_use(workload)).flatten());
        if let Some((finding, freed)) = waste {
            spare = [spare[0] + freed[0], spare[1] + freed[1]];
            report.add(finding);
        }
        if parts.has("requests") {
            report.findings.extend(sizing.killed(workload).into_iter().chain(sizing.no_requests(workload)));
        }
    }
    let containers = workloads.iter().flat_map(|workload| workload.containers().map(move |it| (workload, it)));
    report.evidence.rows("containers", containers, |(workload, container)| {
        let [cpu, memory] = Resource::BOTH.map(|it| it.numbers(workload.busiest(container, it)));
        json!({
            "workload": Ref::from(workload.owner), "container": container.name, "pods": workload.pods.len(),
            "resources": container.resources, "cpuMillis": cpu, "memoryBytes": memory,
            "historySeconds": if history { workload.history(view).num_seconds() } else { 0 },
        })
    });
    spare
}

/// The request that would do: p95 of CPU or the peak of memory, with headroom.
fn enough(resource: Resource, stats: Stats) -> Quantity {
    resource.round_up((resource.pick(stats.p95, stats.max) * HEADROOM).max(resource.pick(0.01, 32.0 * MIB)))
}

fn memory_kill<'a>(pod: &'a Pod, container: &Container) -> Option<&'a Terminated> {
    let status = pod.container_statuses().find(|status| status.name == container.name)?;
    [&status.state, &status.last_state]
        .into_iter()
        .filter_map(|it| it.terminated.as_deref())
        .find(|it| it.reason == "OOMKilled")
}

impl<'a> Sizing<'a> {
    pub fn new(view: View<'a>, history: bool) -> Self {
        let autoscalers = view.quietly().list::<HorizontalPodAutoscaler>();
        let knows_autoscalers = autoscalers.is_ok();
        let scaled = autoscalers.into_iter().flatten().flat_map(|autoscaler| {
            let (namespace, target) = (&*autoscaler.meta.namespace, &autoscaler.spec.scale_target_ref);
            let metrics = autoscaler.spec.metrics.iter().filter_map(|metric| metric.resource.as_ref());
            let shares =
                metrics.filter(|metric| metric.target.average_utilization.is_some()).map(|metric| &*metric.name);
            let default = autoscaler.spec.metrics.is_empty().then_some("cpu");
            shares.chain(default).map(move |resource| (namespace, &*target.kind, &*target.name, resource))
        });
        Self { view, history, scaled: scaled.collect(), knows_autoscalers }
    }

    /// Add-ons are sized by whoever provides them.
    fn is_provided(&self, workload: &Measured<'_>) -> bool {
        is_system(self.view, &workload.owner.meta().namespace)
    }

    fn is_settled(&self, workload: &Measured<'_>) -> bool {
        self.history && workload.history(self.view) >= ENOUGH_HISTORY
    }

    fn is_scaled_by(&self, workload: &Measured<'_>, resource: Resource) -> bool {
        let meta = workload.owner.meta();
        self.scaled.contains(&(&*meta.namespace, workload.owner.kind().name(), &*meta.name, resource.key()))
    }

    fn period(&self, workload: &Measured<'_>) -> Words {
        if self.history { words!("over {}", workload.history(self.view)) } else { words!("in one sample") }
    }

    /// One finding for all of a workload's gaps, with the CPU and memory that they hold.
    pub fn above_use(&self, workload: &Measured<'_>) -> Option<(Finding, [f64; 2])> {
        let (settled, pods) = (self.is_settled(workload), workload.pods.len());
        let mut gaps = Vec::new();
        for (container, resource) in workload.containers().flat_map(|it| Resource::BOTH.map(|resource| (it, resource)))
        {
            let request = resource.within(&container.resources.requests);
            let Some((request, stats)) = request.zip(workload.busiest(container, resource)) else { continue };
            let wanted = enough(resource, stats);
            let freed = (request - wanted.as_f64()) * pods as f64;
            let far = request >= wanted.as_f64() * if settled { 2.0 } else { 4.0 };
            // Samples miss the spike that killed it.
            let killed =
                || resource == Resource::Memory && workload.pods.iter().any(|it| memory_kill(it, container).is_some());
            if far && freed >= resource.pick(0.25, 512.0 * MIB) && !killed() {
                gaps.push(Gap { container, resource, request, stats, wanted, freed });
            }
        }
        let widest = gaps.iter().max_by_key(|gap| gap.resource.price(gap.freed))?.container;
        let freed =
            Resource::BOTH.map(|it| gaps.iter().filter(|gap| gap.resource == it).fold(0.0, |sum, gap| sum + gap.freed));
        let weight = tier::COMPUTE + Resource::Cpu.price(freed[0]) + Resource::Memory.price(freed[1]);

        let (own, others): (Vec<_>, Vec<_>) = gaps.iter().partition(|gap| gap.container.name == widest.name);
        let told = Words::list(own.iter().map(|gap| gap.tell(self.history)), 2);
        let more = match others.first() {
            Some(other) => words!(" Container {} has a gap too.", other.container.name),
            None => Words::default(),
        };
        let (owner, period) = (Ref::from(workload.owner), self.period(workload));
        let summary = words!(
            "{} ({}): container {} requests {} {}.{}",
            owner,
            count(pods, "pod"),
            widest.name,
            told,
            period,
            more
        );

        let amounts = Words::list(own.iter().map(|gap| words!("{} {}", gap.resource.name(), gap.wanted)), 2);
        let frees = Words::list(own.iter().map(|gap| gap.resource.show(gap.freed)), 2);
        let scaled = own.iter().any(|gap| self.is_scaled_by(workload, gap.resource));
        let cautions = [
            (!settled, " Confirm first with a day or more of history: this may have missed its peak."),
            (scaled, " An autoscaler follows this request and would add pods sooner: review its target too."),
            (workload.newest.status.qos_class == "Guaranteed", " Its pods stay Guaranteed only if the limits follow."),
        ];
        let safe = self.knows_autoscalers && cautions.iter().all(|(applies, _)| !applies);
        let cautions = Words::join(cautions.iter().filter(|(applies, _)| *applies).map(|(_, caution)| *caution), "");
        let fix = words!("Request {}, which leaves 25% of headroom and frees {}.{}", amounts, frees, cautions);
        let mut finding = Finding::new(REQUESTS_ABOVE_USE, owner, summary).fix(fix).weight(weight);
        if safe {
            let requests = Vec::from_iter(own.iter().map(|gap| (gap.resource, gap.wanted)));
            finding.suggestions.extend(set_resources(workload.owner, &widest.name, &requests, &[]));
        }
        Some((finding, freed))
    }

    fn idle(&self, workload: &Measured<'_>) -> Option<(Finding, [f64; 2])> {
        let scalable = matches!(workload.owner.kind(), Kind::Deployment | Kind::StatefulSet);
        if !scalable || self.is_provided(workload) || !self.is_settled(workload) {
            return None;
        }
        let each = workload.containers().map(|container| workload.busiest(container, Resource::Cpu));
        let busiest =
            each.collect::<Option<Vec<_>>>()?.into_iter().reduce(|left, right| left.merge(right, f64::max))?;
        let held @ [cpu, memory] = Resource::BOTH.map(|resource| workload.requested(resource));
        if busiest.p95 >= 0.002 || busiest.max >= 0.02 || (cpu < 0.25 && memory < 512.0 * MIB) {
            return None;
        }
        let summary = words!(
            "{} ({}) holds {} of CPU and {} of memory, yet its CPU never passed {} {}.",
            Ref::from(workload.owner),
            count(workload.pods.len(), "pod"),
            Resource::Cpu.show(cpu),
            Resource::Memory.show(memory),
            Resource::Cpu.show(busiest.max.max(0.001)),
            self.period(workload),
        );
        let weight = tier::COMPUTE + Resource::Cpu.price(cpu) + Resource::Memory.price(memory);
        Some((Finding::new(IDLE_WORKLOAD, workload.owner, summary).weight(weight), held))
    }

    fn killed(&self, workload: &Measured<'_>) -> Option<Finding> {
        let window = self.view.question().spec.window.map_or(TimeDelta::days(7), |window| window.delta());
        workload.containers().find_map(|container| {
            let limit = Resource::Memory.within(&container.resources.limits);
            let limit_of = |pod: &Pod| Resource::Memory.within(&pod.spec.container(&container.name)?.resources.limits);
            let kills = workload
                .pods
                .iter()
                .filter_map(|pod| Some((self.view.age(memory_kill(pod, container)?.finished_at)?, *pod)));
            let kills = Vec::from_iter(kills.filter(|(age, pod)| *age <= window && limit_of(pod) == limit));
            let (age, pod) = kills.iter().copied().min_by_key(|(age, _)| *age)?;
            let summary = words!(
                "Container {} of {} was killed for lack of memory in {} of {}, last {} ago, {}.",
                container.name,
                Ref::from(workload.owner),
                kills.len(),
                count(workload.pods.len(), "pod"),
                age,
                limit.map_or(words!("with no limit of its own"), |it| words!(
                    "at a limit of {}",
                    Resource::Memory.show(it)
                )),
            );
            let finding = Finding::new(KILLED_FOR_MEMORY, pod, summary).cause(workload.owner).weight(kills.len());
            let Some(limit) = limit else {
                return Some(
                    finding.fix(words!("Its node ran out. Request the memory that it uses, so that it gets room.")),
                );
            };
            let raised = Resource::Memory.round_up(1.5 * limit);
            let mut finding =
                finding.fix(words!("Raise the memory limit to {}, or find what makes memory grow.", raised));
            finding.suggestions.extend(set_resources(
                workload.owner,
                &container.name,
                &[],
                &[(Resource::Memory, raised)],
            ));
            Some(finding)
        })
    }

    fn no_requests(&self, workload: &Measured<'_>) -> Option<Finding> {
        let lacks = |container: &Container, resource: Resource| {
            let requests = [&container.resources.requests, &workload.newest.spec.resources.requests];
            requests.iter().all(|requests| resource.within(requests).is_none())
        };
        let bare = Vec::from_iter(
            workload.containers().filter(|it| Resource::BOTH.iter().any(|resource| lacks(it, *resource))),
        );
        let container = *bare.first().filter(|_| !self.is_provided(workload))?;
        let lacking = Vec::from_iter(Resource::BOTH.into_iter().filter(|resource| lacks(container, *resource)));
        let others = Words::list(bare[1..].iter().map(|container| &container.name), 3);
        let summary = words!(
            "Container {} of {} requests no {}.{}",
            container.name,
            Ref::from(workload.owner),
            Words::join(lacking.iter().map(|resource| resource.name()), " and no "),
            if others.is_empty() { others } else { words!(" Also incomplete: {}.", others) },
        );
        let mut finding = Finding::new(NO_REQUESTS, workload.owner, summary).weight(workload.pods.len());
        let wanted = lacking.iter().map(|it| Some((*it, enough(*it, workload.busiest(container, *it)?))));
        if let Some(wanted) = wanted.collect::<Option<Vec<_>>>() {
            let amounts =
                Words::list(wanted.iter().map(|(resource, amount)| words!("{} {}", resource.name(), amount)), 2);
            finding.fix = words!("Request {}: its use {}, with 25% of headroom.", amounts, self.period(workload));
            if self.is_settled(workload) {
                finding.suggestions.extend(set_resources(workload.owner, &container.name, &wanted, &[]));
            }
        }
        Some(finding)
    }
}

struct Gap<'a> {
    container: &'a Container,
    resource: Resource,
    request: f64,
    stats: Stats,
    wanted: Quantity,
    /// Over all pods.
    freed: f64,
}

impl Gap<'_> {
    fn tell(&self, history: bool) -> Words {
        let Self { resource, stats, .. } = *self;
        let statistic = if history { resource.pick("p95", "peak") } else { "uses" };
        let used = resource.show(resource.pick(stats.p95, stats.max));
        words!("{} of {} ({} {})", resource.show(self.request), resource.name(), statistic, used)
    }
}
