//! Which Helm charts are installed, by the labels that charts set.

use serde_json::json;

use super::OFFLINE;
use crate::{Report, View, Words, checks::owners::Owned, count, group_by, words};

const CHART: &str = "helm.sh/chart";

pub(super) fn report(view: View<'_>, workloads: &[Owned<'_>], report: &mut Report<'_>) {
    let labelled = workloads.iter().filter_map(|workload| {
        let meta =
            [workload.owner.meta(), &workload.pods[0].meta].into_iter().find(|it| it.labels.contains_key(CHART))?;
        Some((meta.labels.get(CHART)?, meta))
    });
    let releases =
        group_by(labelled, |(chart, meta)| (*chart, &meta.namespace, meta.labels.get("app.kubernetes.io/instance")));
    if releases.is_empty() {
        return;
    }
    view.not_checked("newer charts", OFFLINE);
    let mut charts = Vec::from_iter(releases.keys().map(|(chart, ..)| *chart));
    charts.dedup();
    report.line(words!("{}: {}.", count(charts.len(), "Helm chart"), Words::list(&charts, 3)));
    report.evidence.rows("charts", releases, |((chart, namespace, release), workloads)| {
        let app = workloads[0].1.labels.get("app.kubernetes.io/version");
        json!({"chart": chart, "namespace": namespace, "release": release, "appVersion": app, "workloads": workloads.len()})
    });
}
