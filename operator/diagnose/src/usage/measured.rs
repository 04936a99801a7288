//! Joins usage to workloads, with that of the pods that they had earlier in the window.

use chrono::TimeDelta;
use foldhash::HashMap;

use super::{Prefer, Reading, Resource, Series, Stats, covered, lasting};
use crate::{
    View,
    checks::owners::{Owned, by_owner},
    count,
    model::{Container, Kind, Object, Pod},
    words,
};

/// How long a new pod may go without a sample.
const FIRST_SAMPLE: TimeDelta = TimeDelta::minutes(3);

/// The workloads in question that run, and their usage if a source has any.
pub(crate) struct Usage<'a> {
    pub workloads: Vec<Owned<'a>>,
    pub reading: Option<Reading>,
}

/// A workload's usage.
pub(crate) struct Measured<'a> {
    pub owner: &'a dyn Object,
    pub pods: &'a [&'a Pod],
    /// The newest of them, whose spec is the one in force.
    pub newest: &'a Pod,
    /// Its series, each with its pod if that still runs.
    pub series: Vec<(&'a Series, Option<&'a Pod>)>,
}

impl<'a> Usage<'a> {
    /// Reads the usage of those of `pods` that run. With no `prefer`, it only groups them.
    pub fn read(view: View<'a>, mut pods: Vec<&'a Pod>, prefer: Option<Prefer>) -> Self {
        pods.retain(|pod| pod.status.phase == "Running" && !pod.meta.is_deleting());
        let reading = prefer.filter(|_| !pods.is_empty()).and_then(|prefer| Reading::of_pods(view, &pods, prefer));
        Self { workloads: by_owner(view, pods), reading }
    }

    /// Every workload with its series. Pods that should have one and do not are noted as not checked.
    pub fn measured(&self, view: View<'_>) -> Vec<Measured<'_>> {
        let mut measured = Vec::from_iter(self.workloads.iter().map(|Owned { owner, pods }| {
            let newest = pods.iter().max_by_key(|pod| pod.meta.creation_timestamp).unwrap_or(&pods[0]);
            Measured { owner: *owner, pods, newest, series: Vec::new() }
        }));
        let Some(reading) = &self.reading else { return measured };
        let (mut running, mut owners) = (HashMap::default(), HashMap::default());
        for (place, workload) in self.workloads.iter().enumerate() {
            let meta = workload.owner.meta();
            owners.insert((meta.namespace.as_str(), workload.owner.kind(), meta.name.as_str()), place);
            running.extend(workload.pods.iter().map(|pod| ((&*meta.namespace, &*pod.meta.name), (place, *pod, false))));
        }
        for series in &reading.series {
            let (namespace, name) = (series.key.namespace.as_str(), series.key.name.as_str());
            if let Some((place, pod, seen)) = running.get_mut(&(namespace, name)) {
                *seen = true;
                measured[*place].series.push((series, Some(*pod)));
            } else if reading.is_history()
                && let Some(place) = makers(name).find_map(|(kind, owner)| owners.get(&(namespace, kind, owner)))
            {
                measured[*place].series.push((series, None));
            }
        }
        let overdue = |pod: &Pod| view.age(pod.status.start_time).is_none_or(|age| age > FIRST_SAMPLE);
        let unseen = running.values().filter(|(_, pod, seen)| !seen && overdue(pod)).count();
        if unseen > 0 {
            view.not_checked(words!("usage of {}", count(unseen, "running pod")).render(view.redactor()), "NoData");
        }
        measured
    }
}

/// The workloads that could have given a pod this name.
fn makers(pod: &str) -> impl Iterator<Item = (Kind, &str)> {
    let random = |part: &str| part.bytes().all(|byte| b"bcdfghjklmnpqrstvwxz2456789".contains(&byte));
    let (stem, suffix) = pod.rsplit_once('-').unwrap_or_default();
    let generated = suffix.len() == 5 && random(suffix);
    let (name, hash) = stem.rsplit_once('-').unwrap_or_default();
    let candidates = [
        (Kind::StatefulSet, stem, suffix.parse::<u32>().is_ok()),
        (Kind::DaemonSet, stem, generated),
        (Kind::Deployment, name, generated && (6..=10).contains(&hash.len()) && random(hash)),
        (Kind::CronJob, name, generated && hash.parse::<u64>().is_ok()),
    ];
    candidates.into_iter().filter(|(.., fits)| *fits).map(|(kind, name, _)| (kind, name))
}

impl<'a> Measured<'a> {
    /// Its containers that keep running.
    pub fn containers(&self) -> impl Iterator<Item = &'a Container> + use<'a> {
        lasting(&self.newest.spec)
    }

    /// One container's use in whichever pod, past or present, used most.
    pub fn busiest(&self, container: &Container, resource: Resource) -> Option<Stats> {
        let own = self.series.iter().filter(|(series, _)| container.name == series.key.container);
        own.filter_map(|(series, _)| resource.of(series)).reduce(|left, right| left.merge(right, f64::max))
    }

    /// The sum over the pods that run now.
    pub fn total(&self, resource: Resource) -> Option<Stats> {
        let running = self.series.iter().filter(|(_, pod)| pod.is_some());
        running.filter_map(|(series, _)| resource.of(series)).reduce(|left, right| left.merge(right, |a, b| a + b))
    }

    /// What all of its pods request.
    pub fn requested(&self, resource: Resource) -> f64 {
        resource.requested_by(&self.newest.spec) * self.pods.len() as f64
    }

    /// How much history it has.
    pub fn history(&self, view: View<'_>) -> TimeDelta {
        let first = self.series.iter().map(|(series, _)| series.first).min();
        let last = self.series.iter().map(|(series, _)| series.last).max();
        first.zip(last).map(|(first, last)| covered(view, first, last)).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_past_pod_belongs_only_to_what_could_have_named_it() {
        for (pod, kind, owner, want) in [
            ("web-7d4b9c6f58-x2x9k", Kind::Deployment, "web", true),
            ("web-canary-7d4b9c6f58-x2x9k", Kind::Deployment, "web", false),
            ("web-migrate-x2x9k", Kind::Deployment, "web", false),
            ("db-12", Kind::StatefulSet, "db", true),
            ("db-backup", Kind::StatefulSet, "db", false),
            ("agent-x2x9k", Kind::DaemonSet, "agent", true),
            ("report-29981100-x2x9k", Kind::CronJob, "report", true),
        ] {
            assert_eq!(makers(pod).any(|maker| maker == (kind, owner)), want, "{pod}");
        }
    }
}
