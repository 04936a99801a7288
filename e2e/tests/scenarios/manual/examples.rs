//! Applies the files in deploy/examples, and each YAML block of the manual as what it is.

use std::fs;

use anyhow::{Context, ensure};
use countersign_crds::{ActionKind, Investigation, InvestigationPhase};
use countersign_e2e::{Result, Scenario, app, install, paths, scenario};
use serde_json::{Value, json};

use super::pages;

#[test]
fn every_example_applies() -> Result<()> {
    scenario("examples", |s| {
        let application = paths::repository("deploy/examples/app.yaml");
        s.admin.apply(localise(s, &fs::read_to_string(&application)?)?).ok()?;
        app::rolled_out(&s.admin, "deployment/checkout")?;
        app::revise(&s.admin, "checkout", "db.invalid")?;

        let others = pages::files("deploy/examples")?.into_iter().filter(|file| *file != application);
        apply(s, &others.map(|file| localise(s, &fs::read_to_string(file)?)).collect::<Result<Vec<_>>>()?)
    })
}

#[test]
fn every_yaml_block_is_accepted() -> Result<()> {
    scenario("yaml-blocks", |s| {
        app::idle_with_two_revisions(&s.admin, "checkout")?;
        let spec = app::workload("Deployment", "web")["spec"]["template"]["spec"].take();
        s.admin.apply(json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web-0"}, "spec": spec})).ok()?;
        s.admin.kubectl("create configmap settings --from-literal LEGACY_MODE=on").ok()?;
        s.admin.kubectl("create secret generic db").ok()?;
        s.admin.kubectl("wait pod/web-0 --for condition=Ready --timeout 3m").ok()?;

        let mut resources = Vec::new();
        for block in pages::blocks("yaml")? {
            let block = localise(s, &block)?;
            let value: Value = serde_saphyr::from_str(&block)?;
            if value.get("kind").is_some() {
                resources.push(block);
            } else {
                try_fragment(s, value).with_context(|| format!("the manual says:\n{block}"))?;
            }
        }
        apply(s, &resources)
    })
}

fn localise(s: &Scenario, example: &str) -> Result<String> {
    let example = example.replace("shop", &s.namespace);
    Ok(if example.contains("node-1") { example.replace("node-1", &s.node()?) } else { example })
}

/// Applies each twice, waits for the operator's answer, and in the end deletes them all.
fn apply(s: &Scenario, manifests: &[String]) -> Result<()> {
    let admin = s.admin.within("default")?;
    let applied = manifests.iter().try_for_each(|manifest| {
        admin.apply(manifest).ok()?;
        admin.apply(manifest).ok()?;
        serde_saphyr::from_multiple::<Value>(manifest)?.iter().try_for_each(|object| answered(s, object))
    });
    admin.kubectl("delete --ignore-not-found -f -").stdin(manifests.join("---\n")).ok()?;
    applied
}

fn answered(s: &Scenario, object: &Value) -> Result<()> {
    let metadata = |field: &str| object["metadata"][field].as_str().with_context(|| format!("{object} has no {field}"));
    match object["kind"].as_str() {
        Some("RemediationRequest") => s.admin.within(metadata("namespace")?)?.approval_of(metadata("name")?).map(drop),
        Some("Investigation") => {
            let completed = |it: &Investigation| it.status.iter().any(|it| it.phase == InvestigationPhase::Completed);
            s.admin.within(metadata("namespace")?)?.wait_for(metadata("name")?, "complete", completed).map(drop)
        }
        _ => Ok(()),
    }
}

/// A block that is no whole resource is an Investigation's spec, an action, or else the chart's values.
fn try_fragment(s: &Scenario, fragment: Value) -> Result<()> {
    if let Some(spec) = fragment.get("spec") {
        let name = format!("fragment-{:08x}", fastrand::u32(..));
        let whole = json!({
            "apiVersion": "countersign.dev/v1alpha1",
            "kind": "Investigation",
            "metadata": {"name": name, "namespace": s.namespace},
            "spec": spec,
        });
        s.agent.apply(&whole).ok()?;
        answered(s, &whole)
    } else if let Some(action) = ActionKind::ALL.iter().find_map(|kind| fragment.get(kind.to_string())) {
        if action.get("node").is_some() {
            // Scenarios share the node, and a change that is pending twice is refused.
            let agent = s.agent.within("countersign-agents")?;
            return agent.request("fragment", fragment).arg("--dry-run=server").ok().map(drop);
        }
        s.agent.propose("fragment", fragment)?;
        s.admin.kubectl("delete remediationrequest fragment").ok().map(drop)
    } else {
        let render = || install::helm(&s.cluster, "template countersign charts/countersign --values -");
        ensure!(render().stdin(fragment.to_string()).ok()? != render().ok()?, "these values change nothing");
        Ok(())
    }
}
