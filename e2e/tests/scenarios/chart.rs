//! What the chart renders.

use anyhow::ensure;
use countersign_crds::ActionKind;
use countersign_e2e::{Cmd, Result, Scenario, install, scenario};
use serde_json::Value;

fn render(s: &Scenario, flags: &str) -> Cmd {
    install::helm(&s.cluster, "template countersign charts/countersign").words(flags)
}

fn objects(yaml: &str) -> Result<Vec<Value>> {
    Ok(serde_saphyr::from_multiple(yaml)?)
}

#[test]
fn renders_alike_every_time_and_refuses_bad_values() -> Result<()> {
    scenario("chart", |s| {
        let actions = ActionKind::ALL.iter().map(|action| format!("--set actions.{action}.enabled=true "));
        let everything = actions.collect::<String>()
            + "--set networkPolicy.enabled=true,grafanaDashboard.enabled=true,commonLabels.team=sre \
               --set privateCA.configMap=ca,notify.urlSecret.name=hook,imagePullSecrets[0].name=pull";
        let rendered = render(s, &everything).ok()?;
        assert_eq!(rendered, render(s, &everything).ok()?);
        ensure!(!rendered.contains("caBundle:"), "the operator writes caBundle, so rendering it would show as drift");
        ensure!(!rendered.contains("path: /attest"), "the operator writes the credential");
        let admin = s.admin.within(install::NAMESPACE)?;
        admin.apply(&rendered).words("--server-side --force-conflicts --dry-run=server").ok()?;

        let monitoring = "--set serviceMonitor.enabled=true,prometheusRule.enabled=true,grafanaDashboard.enabled=true";
        let monitoring = objects(&render(s, monitoring).words("--show-only templates/monitoring.yaml").ok()?)?;
        let kinds: Vec<_> = monitoring.iter().filter_map(|object| object["kind"].as_str()).collect();
        assert_eq!(kinds, ["ConfigMap", "PrometheusRule", "ServiceMonitor"]);
        serde_json::from_str::<Value>(monitoring[0]["data"]["countersign.json"].as_str().unwrap_or_default())?;

        for (value, reason) in [
            ("actions.rolback.enabled=false", "rolback"),
            ("actions.nodeDebug.namespaces={shop}", "namespaces"),
            ("signers.quorum=0", "quorum"),
            ("clocks.decideWithin=soon", "decideWithin"),
            ("debug.namespace=countersign-system", "choose another"),
            ("clusterNamespaces={countersign-system}", "out of that list"),
        ] {
            render(s, "--set").arg(value).refused(reason)?;
        }
        Ok(())
    })
}
