//! The plugin with `-o envelope`.

use std::{fs, net::TcpListener, os::unix::fs::PermissionsExt, path::Path};

use anyhow::Context;
use countersign_crds::{Investigation, RemediationRequest};
use countersign_e2e::{Result, Scenario, app, scenario, wait_until};
use serde_json::{Value, json};

use super::Reply;

#[test]
fn an_agent_gets_answers_evidence_and_a_plan() -> Result<()> {
    scenario("plugin-agent", |s| {
        app::deploy(&s.admin, "web")?;
        app::crash(&s.admin, "deployment/web")?;
        let agent = &s.agent2;
        let answer = wait_until("the crash's last words", || {
            let answer = Reply::of(agent.plugin("investigate deploy/web"))?.ok()?;
            anyhow::ensure!(answer.text("untrusted").contains(app::LAST_WORDS), "{answer:?}");
            Ok(answer)
        })?;
        assert_eq!(answer.text("kube_context"), "agent2");
        assert!(!answer.text("content").contains("FATAL") && !answer.text("agent_context").contains("FATAL"));
        let pin = s.admin.kubectl("get namespace kube-system -o jsonpath={.metadata.uid}").ok()?;
        assert_eq!(answer.context("pin")?, pin);

        for check in ["status", "events", "logs deploy/web", "scan security", "scan network -l app=web", "doctor"] {
            Reply::of(agent.plugin(check))?.ok()?;
        }
        for beyond in ["status".into(), "events -A".into(), format!("investigate node/{}", s.node()?)] {
            let stored = Reply::of(s.agent.plugin(&beyond))?.ok()?.context("investigation")?;
            assert!(stored.starts_with("countersign-agents/"), "{beyond} went to {stored}");
        }

        let (id, cache) = (answer.context("evidence")?, answer.context("cache")?);
        let cache = Path::new(&cache);
        let mode = |path: &Path| anyhow::Ok(fs::metadata(path)?.permissions().mode() & 0o777);
        assert_eq!((mode(cache)?, mode(cache.parent().context("no folder")?)?), (0o600, 0o700));
        let query = |filter: &str| Reply::of(agent.plugin("evidence -r").args([&id, "--jq", filter]));
        assert_eq!(query(".findings[0].cause.name")?.ok()?.text("untrusted"), "web");
        assert!(Reply::of(agent.plugin("evidence").arg(&id))?.text("untrusted").contains("findings: "));
        let page = Reply::of(agent.plugin("evidence --skip 7 --jq range(5000)"))?.ok()?;
        assert!(page.text("untrusted").starts_with("7\n8\n") && page.text("content").contains("did not fit"));
        Reply::of(agent.plugin("forget"))?.ok()?;
        assert!(!cache.exists());
        assert_eq!(query(".check")?.text("untrusted"), "Diagnose");

        let investigation = answer.context("investigation")?;
        let asked = Reply::of(agent.plugin("request suggested").arg(&investigation))?.ok()?;
        assert!(asked.text("content").contains(&format!("approve {}", asked.context("approval")?)));
        assert!(asked.text("untrusted").contains("db.invalid"));
        assert_eq!(agent.list::<RemediationRequest>("")?[0].spec.cluster, pin);
        let request = asked.context("request")?;
        assert_eq!(Reply::of(agent.plugin("wait --timeout 1s").arg(&request))?.context("phase")?, "AwaitingApproval");
        Reply::of(agent.plugin("approve --yes").arg(asked.context("approval")?))?.fails("user", "for people")?;
        agent.plugin("approve --yes").arg(asked.context("approval")?).refused("forbidden")?;

        the_same_without_an_operator(s, &agent.plugin("investigate deploy/web -o json").json()?)?;

        s.bob.plugin("approve --yes").arg(asked.context("approval")?).ok()?;
        assert_eq!(Reply::of(agent.plugin("wait --timeout 3m").arg(&request))?.context("phase")?, "Succeeded");
        Ok(())
    })
}

fn the_same_without_an_operator(s: &Scenario, operators: &Investigation) -> Result<()> {
    let top = |it: &Investigation| it.status.as_ref()?.findings.first().map(|it| (it.code.clone(), it.cause.clone()));
    assert!(top(operators).is_some());
    assert_eq!(top(&s.admin.plugin("investigate deploy/web --local -o json").json()?), top(operators));
    Reply::of(s.agent.plugin("investigate deploy/web --local"))?.fails("user", "Forbidden")?;

    let saved = s.admin.kubectl("get deployments,replicasets,pods -o yaml").ok()?;
    let as_powershell_saves_it = format!("\u{feff}{}", saved.replace('\n', "\r\n"));
    let bytes: Vec<_> = as_powershell_saves_it.encode_utf16().flat_map(u16::to_le_bytes).collect();
    fs::write(s.mallory.home().join("dump.yaml"), bytes)?;
    let offline = |words: &str| s.mallory.plugin(words).env("KUBECONFIG", "absent");
    let from_file: Investigation = offline("investigate --from dump.yaml -o json").json()?;
    assert_eq!(top(&from_file), top(operators));
    assert!(from_file.status.is_some_and(|status| status.not_checked.iter().any(|it| it.why == "NotInFiles")));
    Reply::of(offline("investigate deploy/web --from -").stdin(saved))?.ok()?;
    assert_eq!(offline("evidence -r --jq .findings[0].cause.name").ok()?, "web\n");
    fs::write(s.mallory.home().join("broken.json"), "{\"kind\": \"List\",\n\"items\": [}")?;
    let broken = Reply::of(offline("investigate --from broken.json"))?.fails("user", "broken.json")?;
    assert!(broken.text("message").contains("line 2"), "{broken:?}");
    Ok(())
}

#[test]
fn every_expected_failure_is_a_typed_error() -> Result<()> {
    scenario("plugin-errors", |s| {
        let other = s.other_namespace()?;
        for (command, saying) in [
            ("investigate --no-such-flag", "--no-such-flag"),
            ("investigate web", "KIND/NAME"),
            ("investigate deploy/absent", "does not exist"),
            ("investigate -l a==(", "selector"),
            (&format!("investigate -n {other}"), "forbidden"),
            ("investigate -A", "--cluster-namespace"),
            ("investigate --context absent", "no context"),
            ("investigate --kubeconfig absent", "kubeconfig"),
            ("investigate --pin another-cluster", "another cluster"),
            ("investigate --pin another-cluster --local", "pinned"),
            ("request rollback deploy/web --reason x --pin another-cluster", "another cluster"),
            ("request rollback deploy/web", "--reason"),
            ("request rollback deploy/absent --reason x", "absent"),
            ("request cordon a --reason x", "countersign-agents"),
            ("wait absent", "not found"),
            ("wait absent --pin another-cluster", "pinned"),
            ("evidence absent", "no evidence"),
            ("logs --follow", "--pane"),
            ("logs --pane", "pods/log"),
            ("logs --pane --trust-pane --detach", "cannot be used with"),
        ] {
            Reply::of(s.agent2.plugin(command))?.fails("user", saying).context(command.to_owned())?;
        }
        assert_eq!(s.agent2.plugin("investigate --no-such-flag").output()?.code, Some(2));
        assert_eq!(s.agent2.plugin("investigate deploy/absent").output()?.code, Some(1));

        let changed = |pointer: &str, value: Value| {
            let mut config: Value = fs::read_to_string(s.agent2.kubeconfig())?.parse()?;
            *config.pointer_mut(pointer).context("no such field")? = value;
            fs::write(s.agent2.home().join("changed"), config.to_string())?;
            Reply::of(s.agent2.plugin("status --kubeconfig changed").words(if pointer == SERVER {
                "--timeout 2s"
            } else {
                ""
            }))
        };
        changed("/users/0/user", json!({"token": "expired"}))?.fails("user", "credential")?;
        // One that accepts connections and says nothing, and then one that is gone.
        let silent = TcpListener::bind("127.0.0.1:0")?;
        let address = json!(format!("https://{}", silent.local_addr()?));
        changed(SERVER, address.clone())?.fails("infra", "did not answer within 2s")?;
        drop(silent);
        changed(SERVER, address)?.fails("infra", "cannot reach the cluster")?;
        Ok(())
    })
}

const SERVER: &str = "/clusters/0/cluster/server";
