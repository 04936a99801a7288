//! The versions of the control plane and the kubelets.

use countersign_crds::Severity;
use serde_json::json;

use super::{
    OFFLINE,
    tables::{self, RELEASES, Version},
};
use crate::{
    Finding, Ref, Report, Unread, View, Words, checks::owners::narrow_target, codes, count, group_by, model::Node,
    words,
};

codes! {
    END_OF_LIFE = "KubernetesEndOfLife", Critical,
        "The control plane's release gets no more security fixes upstream. On EKS and GKE, which patch for longer, this \
         is a Warning.",
        "Upgrade one minor release at a time, the control plane first.";
    NEAR_END_OF_LIFE = "KubernetesNearEndOfLife", Warning,
        "The control plane's release reaches its end of life within 90 days.",
        "Plan the upgrade to the next minor release.";
    PATCH_BEHIND = "KubernetesPatchBehind", Info,
        "The control plane's release has a later patch.",
        "Move to the latest patch of this release.";
    KUBELET_SKEW = "KubeletSkewUnsupported", Critical,
        "A kubelet's minor release is newer than the API server's, or more than three behind it.",
        "Replace or upgrade the nodes, so that they run the control plane's release.";
    KUBELET_BEHIND = "KubeletBehind", Info,
        "A kubelet's minor release is older than the API server's. Past its end of life, or three behind, this is a Warning.",
        "Replace or upgrade the nodes, so that they run the control plane's release.";
}

const NOTICE_DAYS: i64 = 90;

/// What findings about the control plane name.
pub(super) fn control_plane() -> Ref {
    Ref::new("Cluster", "", "control-plane")
}

pub(super) fn report(view: View<'_>, report: &mut Report<'_>) {
    view.not_checked("CVEs of Kubernetes and nodes", OFFLINE);
    let written = view.server_version();
    let server = written.and_then(|version| Version::parse(version));
    if tables::too_old(view.now()) || server.is_some_and(|server| server.minor > RELEASES[0].minor) {
        view.not_checked("newer releases and patches", "TablesTooOld");
        report.line(words!("Those tables are too old to judge what is current; upgrade Countersign."));
    }
    let managed = written.is_some_and(|version| version.contains("-eks-") || version.contains("-gke."));
    match server {
        Some(server) => report.findings.extend(of_control_plane(view, server, managed)),
        None => view.not_checked("the control plane's version", Unread::UNAVAILABLE),
    }

    let target = narrow_target(view).and_then(|target| target.downcast::<Node>());
    let nodes = target.map_or_else(|| view.list::<Node>(), |node| Ok(vec![node])).unwrap_or_default();
    let by_minor = group_by(nodes.iter().copied(), |node| kubelet(node).map(|version| version.minor));
    let mut kubelets = Vec::new();
    for (minor, nodes) in &by_minor {
        let Some(minor) = *minor else {
            view.not_checked("some kubelets' versions", "Undecodable");
            continue;
        };
        kubelets.push(words!("{} on 1.{}", count(nodes.len(), "node"), minor));
        report.findings.extend(of_kubelets(view, server, minor, nodes));
    }
    let plane = written.map_or(words!("of unknown version"), |version| words!("{}", version));
    let support =
        server.and_then(|server| tables::release(server.minor)).filter(|it| it.end_of_life >= view.now().date_naive());
    let support = support.map(|release| words!(", supported until {}", release.end_of_life)).unwrap_or_default();
    let kubelets = if kubelets.is_empty() { Words::default() } else { words!("; {}", Words::list(kubelets, 4)) };
    report.line(words!(
        "Control plane {}{}{}. Newest known release: 1.{}.",
        plane,
        support,
        kubelets,
        RELEASES[0].minor
    ));
    let builds = group_by(nodes, |node| {
        let info = &node.status.node_info;
        (&info.kubelet_version, &info.os_image, &info.kernel_version, &info.container_runtime_version)
    });
    report.evidence.rows("nodeVersions", builds, |((kubelet, os, kernel, runtime), nodes)| {
        json!({"kubelet": kubelet, "os": os, "kernel": kernel, "runtime": runtime, "nodes": nodes.len(), "example": nodes[0].meta.name})
    });
}

fn kubelet(node: &Node) -> Option<Version> {
    Version::parse(&node.status.node_info.kubelet_version)
}

/// "on 2026-10-27" or "years ago", if the release is past its end of life.
fn ended(view: View<'_>, minor: u32) -> Option<Words> {
    match tables::release(minor) {
        Some(release) => (release.end_of_life < view.now().date_naive()).then(|| words!("on {}", release.end_of_life)),
        None => (minor < RELEASES[0].minor).then(|| words!("years ago")),
    }
}

fn of_control_plane(view: View<'_>, server: Version, managed: bool) -> Vec<Finding> {
    let (today, minor) = (view.now().date_naive(), server.minor);
    let found = |code, summary| Finding::new(code, control_plane(), summary).weight(u32::MAX);
    let provider = if managed { " Your provider may patch it for longer, at a price: see its calendar." } else { "" };
    if let Some(when) = ended(view, minor) {
        let supported = RELEASES.iter().rev().find(|release| (release.end_of_life - today).num_days() > NOTICE_DAYS);
        let goal = supported.map(|it| words!(" to 1.{} or later,", it.minor)).unwrap_or_default();
        let summary = words!(
            "Kubernetes 1.{} reached its end of life {}, and gets no more upstream security fixes.{}",
            minor,
            when,
            provider
        );
        let finding = found(END_OF_LIFE, summary)
            .fix(words!("Upgrade{} one minor release at a time, the control plane first.", goal));
        return vec![finding.severity(if managed { Severity::Warning } else { Severity::Critical })];
    }
    let Some(release) = tables::release(minor) else { return Vec::new() };
    let left = (release.end_of_life - today).num_days();
    let ending = words!(
        "Kubernetes 1.{} reaches its end of life on {}, in {}.{}",
        minor,
        release.end_of_life,
        count(left, "day"),
        provider
    );
    let behind = words!(
        "The control plane runs 1.{}.{}; 1.{}.{} is out, and perhaps later ones.",
        minor,
        server.patch,
        minor,
        release.patch
    );
    let findings =
        [(left <= NOTICE_DAYS, NEAR_END_OF_LIFE, ending), (server.patch < release.patch, PATCH_BEHIND, behind)];
    findings.into_iter().filter(|(applies, ..)| *applies).map(|(_, code, summary)| found(code, summary)).collect()
}

fn of_kubelets(view: View<'_>, server: Option<Version>, minor: u32, nodes: &[&Node]) -> Option<Finding> {
    let names = Words::list(nodes.iter().map(|node| &node.meta.name), 2);
    let found = |code, state: Words| {
        let summary = words!("Kubelet 1.{} on {} ({}) {}.", minor, count(nodes.len(), "node"), names, state);
        Finding::new(code, nodes[0], summary).weight(nodes.len())
    };
    let ended = ended(view, minor).map(|when| words!("reached its end of life {}", when));
    let Some(server) = server.map(|server| server.minor) else {
        return ended.map(|ended| found(KUBELET_BEHIND, ended).severity(Severity::Warning));
    };
    let allowed = if minor < 25 { 2 } else { 3 };
    let Some(behind) = server.checked_sub(minor) else {
        let finding =
            found(KUBELET_SKEW, words!("is newer than the API server's 1.{}, which is not supported", server));
        return Some(finding.fix(words!("Upgrade the control plane, or put these nodes back on its release.")));
    };
    let gap = words!("is {} behind the API server's 1.{}", count(behind, "minor release"), server);
    match ended {
        _ if behind == 0 => None,
        _ if behind > allowed => Some(found(KUBELET_SKEW, words!("{}, and at most {} are supported", gap, allowed))),
        _ if behind == allowed => {
            Some(found(KUBELET_BEHIND, words!("{}, which blocks the next upgrade", gap)).severity(Severity::Warning))
        }
        Some(ended) => Some(found(KUBELET_BEHIND, words!("{}, and {}", gap, ended)).severity(Severity::Warning)),
        None => Some(found(KUBELET_BEHIND, gap)),
    }
}
