//! CVEs in images, from trivy-operator's reports.

use std::collections::BTreeSet;

use countersign_crds::Severity;
use foldhash::HashSet;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::OFFLINE;
use crate::{
    Finding, Ref, Report, View, Words,
    checks::owners::{Owned, narrow_target},
    codes, count, group_by, ident,
    model::{Generic, Kind, Object, Str, Time},
    words,
};

codes! {
    VULNERABLE_IMAGE = "VulnerableImage", Warning,
        "trivy-operator found critical CVEs in an image in use. With only high ones, this is Info.",
        "Rebuild the image with the fixed packages, or move to a newer tag.";
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Body {
    report: Scan,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Scan {
    update_timestamp: Time,
    registry: Registry,
    artifact: Artifact,
    summary: Counts,
    /// The projection keeps the worst few, worst first.
    vulnerabilities: Option<Vec<Vulnerability>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Registry {
    server: Str,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Artifact {
    repository: Str,
    tag: Str,
    digest: Str,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct Counts {
    critical_count: u32,
    high_count: u32,
    medium_count: u32,
    low_count: u32,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct Vulnerability {
    #[serde(rename = "vulnerabilityID")]
    id: String,
    severity: String,
    resource: String,
    installed_version: String,
    fixed_version: String,
    title: String,
}

impl Scan {
    fn image(&self) -> String {
        let Artifact { repository, tag, .. } = &self.artifact;
        let image = format!("{}/{}:{}", &*self.registry.server, &**repository, &**tag);
        image.trim_matches(['/', ':']).into()
    }

    fn worst(&self) -> &[Vulnerability] {
        self.vulnerabilities.as_deref().unwrap_or_default()
    }
}

/// The top owner of what a report is about, unless that is gone or is an old revision with no pods.
fn subject<'a>(view: View<'a>, report: &Generic) -> Option<&'a dyn Object> {
    let label = |name| report.meta.labels.value(name);
    let labelled = label("trivy-operator.resource.kind").zip(label("trivy-operator.resource.name"));
    let (kind, name) = report.meta.owners().first().map(|owner| (&*owner.kind, &*owner.name)).or(labelled)?;
    let scanned = view.object(Kind::of("", kind)?, &report.meta.namespace, name).ok()??;
    scanned.as_workload().is_none_or(|workload| workload.desired() > 0).then(|| view.top_owner(scanned))
}

pub(super) fn report<'a>(view: View<'a>, workloads: &[Owned<'a>], report: &mut Report<'a>) {
    if !view.is_installed(Kind::VulnerabilityReport) {
        return view.not_checked("image CVEs", "NeedsTrivyOperator");
    }
    let Ok(reports) = view.generic::<Body>(Kind::VulnerabilityReport) else { return };
    view.not_checked("which CVEs are exploited", OFFLINE);
    let running: HashSet<_> = workloads.iter().map(|workload| Ref::from(workload.owner)).collect();
    let target = narrow_target(view).map(Ref::from);
    let asked = |owner: &dyn Object| match &target {
        Some(target) => *target == Ref::from(owner),
        // A CronJob has no pod between its runs.
        None => owner.kind() == Kind::CronJob && view.question().selector.matches(&owner.meta().labels),
    };
    let scans = Vec::from_iter(reports.iter().filter_map(|(object, body)| {
        let owner = subject(view, object)?;
        Some((Ref::from(owner), &body.report)).filter(|(name, _)| running.contains(name) || asked(owner))
    }));
    let scanned: HashSet<_> = scans.iter().map(|(owner, _)| owner).collect();
    let unscanned = running.iter().filter(|owner| !scanned.contains(owner)).count();
    if unscanned > 0 {
        view.not_checked(words!("image CVEs of {}", count(unscanned, "workload")).render(view.redactor()), "NoReport");
    }

    let images = group_by(&scans, |(_, scan)| scan.artifact.digest.or(&scan.image()).to_owned());
    let mut images = Vec::from_iter(images.into_values().filter_map(|reports| {
        let newest = reports.iter().map(|(_, scan)| *scan).max_by_key(|scan| scan.update_timestamp)?;
        Some((newest, BTreeSet::from_iter(reports.iter().map(|(owner, _)| owner))))
    }));
    images.sort_by_key(|(scan, _)| std::cmp::Reverse((scan.summary.critical_count, scan.summary.high_count)));
    if let Some(oldest) = view.age(images.iter().filter_map(|(scan, _)| scan.update_timestamp).min()) {
        report.line(words!(
            "trivy-operator scanned {}; its oldest report is {} old.",
            count(images.len(), "image"),
            oldest
        ));
    }
    report.findings.extend(images.iter().filter_map(|(scan, owners)| finding(view, scan, owners)));
    report.evidence.rows("vulnerabilities", &images, |(scan, owners)| {
        json!({
            "image": scan.image(), "digest": scan.artifact.digest, "scanned": scan.update_timestamp,
            "counts": scan.summary, "worst": scan.worst(), "workloads": Vec::from_iter(owners.iter().take(10)),
        })
    });
}

fn finding(view: View<'_>, scan: &Scan, owners: &BTreeSet<&Ref>) -> Option<Finding> {
    let Counts { critical_count: critical, high_count: high, .. } = scan.summary;
    let owner = owners.first().filter(|_| critical > 0 || high > 0)?;
    let mut seen = HashSet::default();
    let worst = Vec::from_iter(scan.worst().iter().filter(|it| seen.insert(&it.id)).take(3));
    let names = Words::list(worst.iter().map(|it| ident(&it.id)), 3);
    let summary = words!(
        "Image {} of {} has {} critical and {} high CVEs{}{}.",
        ident(&scan.image()),
        Words::list(owners, 2),
        critical,
        high,
        if names.is_empty() { names } else { words!(", the worst {}", names) },
        view.age(scan.update_timestamp).map(|age| words!(" (scanned {} ago)", age)).unwrap_or_default(),
    );
    let severity = if critical > 0 { Severity::Warning } else { Severity::Info };
    let weight = u64::from(critical) * 100 + u64::from(high.min(99));
    let mut finding = Finding::new(VULNERABLE_IMAGE, (*owner).clone(), summary).severity(severity).weight(weight);
    if !worst.is_empty() && worst.iter().all(|it| it.fixed_version.is_empty()) {
        finding.fix =
            words!("The worst have no fix yet. Use an image without those packages, or limit what reaches it.");
    }
    Some(worst.iter().fold(finding, |finding, it| {
        let fixed =
            if it.fixed_version.is_empty() { "no fix".into() } else { format!("fixed in {}", it.fixed_version) };
        finding.quote(
            "VulnerabilityReport",
            format!("{} in {} {}, {fixed}: {}", it.id, it.resource, it.installed_version, it.title),
        )
    }))
}
