//! What is known about Kubernetes' releases without asking the internet.
//!
//! To refresh: kubernetes.io/releases and the deprecated API migration guide; then set [`DATE`].

use chrono::{DateTime, NaiveDate, TimeDelta, Utc};

/// The newest fact in the tables.
pub const DATE: NaiveDate = day(2026, 12, 16);
/// A minor release comes every four months; after two, most of what is supported is not in the tables.
const TRUSTED_FOR: TimeDelta = TimeDelta::days(240);

/// One minor release of Kubernetes 1.
#[derive(Clone, Copy, Debug)]
pub struct Release {
    pub minor: u32,
    pub end_of_life: NaiveDate,
    /// A patch that is known to exist. There may be later ones.
    pub patch: u32,
}

/// Newest first.
pub const RELEASES: [Release; 14] = [
    Release { minor: 38, end_of_life: day(2028, 2, 28), patch: 0 },
    Release { minor: 37, end_of_life: day(2027, 10, 28), patch: 4 },
    Release { minor: 36, end_of_life: day(2027, 6, 28), patch: 4 },
    Release { minor: 35, end_of_life: day(2027, 2, 28), patch: 9 },
    Release { minor: 34, end_of_life: day(2026, 10, 27), patch: 9 },
    Release { minor: 33, end_of_life: day(2026, 6, 28), patch: 10 },
    Release { minor: 32, end_of_life: day(2026, 2, 28), patch: 13 },
    Release { minor: 31, end_of_life: day(2025, 11, 11), patch: 14 },
    Release { minor: 30, end_of_life: day(2025, 7, 15), patch: 14 },
    Release { minor: 29, end_of_life: day(2025, 2, 28), patch: 14 },
    Release { minor: 28, end_of_life: day(2024, 10, 22), patch: 15 },
    Release { minor: 27, end_of_life: day(2024, 7, 16), patch: 16 },
    Release { minor: 26, end_of_life: day(2024, 2, 28), patch: 15 },
    Release { minor: 25, end_of_life: day(2023, 10, 28), patch: 16 },
];

/// An API version that a release stops serving: group and version, resource (empty for all), that release, successor.
const REMOVALS: [(&str, &str, u32, &str); 28] = [
    ("flowcontrol.apiserver.k8s.io/v1beta3", "", 32, "flowcontrol.apiserver.k8s.io/v1"),
    ("flowcontrol.apiserver.k8s.io/v1beta2", "", 29, "flowcontrol.apiserver.k8s.io/v1"),
    ("storage.k8s.io/v1beta1", "csistoragecapacities", 27, "storage.k8s.io/v1"),
    ("flowcontrol.apiserver.k8s.io/v1beta1", "", 26, "flowcontrol.apiserver.k8s.io/v1"),
    ("autoscaling/v2beta2", "", 26, "autoscaling/v2"),
    ("autoscaling/v2beta1", "", 25, "autoscaling/v2"),
    ("batch/v1beta1", "", 25, "batch/v1"),
    ("discovery.k8s.io/v1beta1", "", 25, "discovery.k8s.io/v1"),
    ("events.k8s.io/v1beta1", "", 25, "events.k8s.io/v1"),
    ("policy/v1beta1", "poddisruptionbudgets", 25, "policy/v1"),
    ("policy/v1beta1", "podsecuritypolicies", 25, "Pod Security admission"),
    ("node.k8s.io/v1beta1", "", 25, "node.k8s.io/v1"),
    ("extensions/v1beta1", "ingresses", 22, "networking.k8s.io/v1"),
    ("networking.k8s.io/v1beta1", "ingresses", 22, "networking.k8s.io/v1"),
    ("networking.k8s.io/v1beta1", "ingressclasses", 22, "networking.k8s.io/v1"),
    ("rbac.authorization.k8s.io/v1beta1", "", 22, "rbac.authorization.k8s.io/v1"),
    ("apiextensions.k8s.io/v1beta1", "", 22, "apiextensions.k8s.io/v1"),
    ("apiregistration.k8s.io/v1beta1", "", 22, "apiregistration.k8s.io/v1"),
    ("admissionregistration.k8s.io/v1beta1", "mutatingwebhookconfigurations", 22, "admissionregistration.k8s.io/v1"),
    ("admissionregistration.k8s.io/v1beta1", "validatingwebhookconfigurations", 22, "admissionregistration.k8s.io/v1"),
    ("scheduling.k8s.io/v1beta1", "priorityclasses", 22, "scheduling.k8s.io/v1"),
    ("storage.k8s.io/v1beta1", "storageclasses", 22, "storage.k8s.io/v1"),
    ("storage.k8s.io/v1beta1", "csidrivers", 22, "storage.k8s.io/v1"),
    ("extensions/v1beta1", "networkpolicies", 16, "networking.k8s.io/v1"),
    ("extensions/v1beta1", "podsecuritypolicies", 16, "Pod Security admission"),
    ("extensions/v1beta1", "", 16, "apps/v1"),
    ("apps/v1beta1", "", 16, "apps/v1"),
    ("apps/v1beta2", "", 16, "apps/v1"),
];

#[expect(clippy::expect_used, reason = "evaluated while compiling")]
const fn day(year: i32, month: u32, day: u32) -> NaiveDate {
    NaiveDate::from_ymd_opt(year, month, day).expect("a real date")
}

/// Whether the absence of a newer release or patch from the tables has stopped meaning anything.
pub fn too_old(now: DateTime<Utc>) -> bool {
    now.date_naive() - DATE > TRUSTED_FOR
}

pub fn release(minor: u32) -> Option<Release> {
    RELEASES.iter().find(|release| release.minor == minor).copied()
}

/// The minor release that stops serving an API, and what to use instead.
pub fn removal(api_version: &str, resource: &str) -> Option<(u32, &'static str)> {
    let row = REMOVALS.iter().find(|row| row.0 == api_version && (row.1.is_empty() || row.1 == resource))?;
    Some((row.2, row.3))
}

/// A version of Kubernetes 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    pub minor: u32,
    pub patch: u32,
}

impl Version {
    /// Reads `v1.34.3`, `v1.34.3-eks-5d632ec`, `v1.34.3+k3s1` and `1.34`.
    pub fn parse(text: &str) -> Option<Self> {
        let mut numbers = text.trim_start_matches('v').strip_prefix("1.")?.split(|mark: char| !mark.is_ascii_digit());
        let minor = numbers.next()?.parse::<u16>().ok()?.into();
        Some(Self { minor, patch: numbers.next().and_then(|patch| patch.parse().ok()).unwrap_or(0) })
    }
}
