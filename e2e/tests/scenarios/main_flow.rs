//! The main job from end to end.

use anyhow::{Context, ensure};
use countersign_crds::{RequestPhase, Severity};
use countersign_e2e::{Result, app, demo, scenario, wait_until};
use k8s_openapi::api::apps::v1::Deployment;
use regex::Regex;
use serde_json::json;

use crate::manual::pages;

#[test]
fn plain_kubectl_is_enough() -> Result<()> {
    scenario("main-flow", |s| {
        app::deploy(&s.admin, "checkout")?;
        let template = || s.admin.get::<Deployment>("checkout").map(|it| it.spec.map(|spec| spec.template));
        let healthy = template()?;
        app::crash(&s.admin, "deployment/checkout")?;
        let broken = template()?;

        s.agent2.kubectl("logs deployment/checkout").refused("Forbidden")?;
        let spec = json!({"target": {"kind": "Deployment", "name": "checkout"}});
        let finding = s.agent2.investigate("why", spec.clone())?.findings.into_iter().next().context("no finding")?;
        ensure!(finding.quotes.iter().any(|quote| quote.untrusted.contains(app::LAST_WORDS)), "{finding:?}");

        let approval = s.agent2.propose("undo", json!(finding.suggestion.context("nothing is suggested")?))?;
        let described = s.bob.kubectl("describe approval").args(&approval.metadata.name).ok()?;
        ensure!(described.contains("db.invalid"), "the plan does not show what changes:\n{described}");
        s.agent2.sign(&approval, "Approved").refused("Forbidden")?;
        assert_eq!(template()?, broken);

        s.bob.sign(&approval, "Approved").ok()?;
        s.agent2.kubectl("wait remediationrequest/undo --for condition=Finished --timeout 3m").ok()?;
        s.agent2.reaches("undo", RequestPhase::Succeeded)?;
        assert_eq!(template()?, healthy);
        wait_until("the fault to be gone", || {
            let findings = s.agent2.investigate(&format!("again-{}", fastrand::u32(..)), spec.clone())?.findings;
            ensure!(findings.iter().all(|it| it.severity == Severity::Info), "{findings:?}");
            Ok(())
        })?;

        let audit = s.alice.kubectl("get configmaps -n countersign-system -l countersign.dev/audit=actions");
        let audit = audit.arg(r"-o=jsonpath={.items[*].data.log\.jsonl}").ok()?;
        let signed = |line: &str| line.contains(&s.namespace) && line.contains(r#""bob""#);
        ensure!(audit.lines().any(signed), "the audit does not name the signer:\n{audit}");
        Ok(())
    })
}

#[test]
fn the_demo_tells_its_story_on_two_screens() -> Result<()> {
    scenario("demo", |s| {
        let mut story = Vec::new();
        demo::tell(s, &mut story)?;
        let story = String::from_utf8(story)?;
        for expected in [app::LAST_WORDS, "is healthy", "load average"] {
            ensure!(story.contains(expected), "{expected:?} is missing from:\n{story}");
        }
        ensure!(story.lines().count() <= 100, "too long:\n{story}");
        let (_, mended) = story.split_once("healthy again").context("no happy end")?;
        ensure!(mended.matches("\n  checkout-").count() == 1, "the broken pod is still shown:\n{mended}");

        let (prompt, generated) = (Regex::new(r"(?m)^\w+\$ .*")?, Regex::new(r"rollback-\S+")?);
        let story = generated.replace_all(&story, "NAME");
        for line in prompt.find_iter(&generated.replace_all(&pages::blocks("console")?.concat(), "NAME")) {
            ensure!(story.contains(line.as_str()), "the README has `{}`, unlike:\n{story}", line.as_str());
        }
        Ok(())
    })
}
