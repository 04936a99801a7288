//! Deprecated APIs that clients still call, from the API server's `apiserver_requested_deprecated_apis`,
//! and those in which files are written.

use std::collections::BTreeSet;

use countersign_crds::Severity;

use super::{
    tables::{self, Version},
    versions::control_plane,
};
use crate::{
    Fetch, Finding, Ref, Report, View, Words, checks::owners::is_in_question, codes, count, group_by, ident, words,
};

codes! {
    REMOVED_API_IN_USE = "RemovedApiInUse", Warning,
        "A client calls an API version that the next minor release stops serving. For a later release, this is Info.",
        "Find the client in the API server's audit log, by the annotation k8s.io/deprecated, and update it before upgrading.";
    REMOVED_API_IN_FILE = "RemovedApiInFile", Warning,
        "A file that --from reads writes an object in an API version that a release has removed.",
        "Rewrite it in the version that replaces it; some fields may have changed too.";
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Called<'a> {
    api_version: String,
    resource: &'a str,
    removed_in: Option<u32>,
}

/// Reads `name{group="",removed_release="1.32",resource="x",subresource="",version="v1beta3"} 1`.
fn called(line: &str) -> Option<Called<'_>> {
    let (labels, _) = line.split_once('{')?.1.rsplit_once('}').filter(|(_, value)| value.trim() != "0")?;
    let label = |name: &str| {
        labels.split(',').find_map(|pair| Some(pair.strip_prefix(name)?.strip_prefix('=')?.trim_matches('"')))
    };
    let (version, resource) = (label("version")?, label("resource")?);
    let api_version =
        label("group").filter(|group| !group.is_empty()).map_or(version.into(), |it| format!("{it}/{version}"));
    let announced = label("removed_release").and_then(Version::parse).map(|release| release.minor);
    let removed_in = announced.or(tables::removal(&api_version, resource).map(|(minor, _)| minor));
    Some(Called { api_version, resource, removed_in })
}

pub(super) fn in_files(view: View<'_>) -> impl Iterator<Item = Finding> {
    view.beta_manifests().filter(move |(object, _)| is_in_question(view, *object)).filter_map(|(object, version)| {
        let (removed_in, successor) = tables::removal(version, object.kind().info().plural)?;
        let summary = words!(
            "{} is written in {}, which Kubernetes 1.{} and later refuse.",
            Ref::from(object),
            version,
            removed_in
        );
        Some(
            Finding::new(REMOVED_API_IN_FILE, object, summary)
                .fix(words!("Rewrite it for {}; some fields may have changed too.", successor)),
        )
    })
}

pub(super) fn report(view: View<'_>, report: &mut Report<'_>) {
    let Ok(lines) = view.fetched(&Fetch::DeprecatedApis) else { return };
    let calls = BTreeSet::from_iter(lines.lines().filter_map(called));
    let server = view.server_version().and_then(|version| Version::parse(version));
    let doomed = calls.iter().filter_map(|call| Some((call.removed_in?, call)));
    let doomed = group_by(doomed, |(removed_in, call)| (*removed_in, call.api_version.as_str()));
    report.line(words!(
        "Deprecated APIs called since the API server that answered started: {}, with {} due for removal.",
        calls.len(),
        count(doomed.len(), "version")
    ));
    for ((removed_in, api_version), calls) in doomed {
        let resources = Words::list(calls.iter().map(|(_, call)| ident(call.resource)), 3);
        let successor = tables::removal(api_version, calls[0].1.resource).map(|(_, it)| words!(" Use {} instead.", it));
        let summary = words!(
            "A client calls {} in {}, which Kubernetes 1.{} stops serving.{}",
            resources,
            ident(api_version),
            removed_in,
            successor.unwrap_or_default()
        );
        let later = server.is_some_and(|server| removed_in > server.minor + 1);
        let finding =
            Finding::new(REMOVED_API_IN_USE, control_plane(), summary).cause(Ref::new("API", "", api_version));
        report.add(finding.severity(if later { Severity::Info } else { Severity::Warning }).weight(1000));
    }
    report.evidence.rows("deprecatedApis", &calls, |call| {
        let removed_in = call.removed_in.map(|minor| format!("1.{minor}"));
        serde_json::json!({"apiVersion": call.api_version, "resource": call.resource, "removedIn": removed_in})
    });
}
