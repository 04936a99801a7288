//! `setup` and `doctor`.

use std::{fs, os::unix::fs::PermissionsExt};

use anyhow::Context;
use countersign_e2e::{Result, mcp::Mcp, scenario, wait_until};
use serde_json::{Value, json};

use super::Reply;

#[test]
fn setup_makes_an_agent_that_works_and_doctor_catches_one_with_too_much() -> Result<()> {
    scenario("plugin-setup", |s| {
        let (other, name, project) = (s.other_namespace()?, &s.namespace, s.admin.home().join("project"));
        s.delete_afterwards(&format!("clusterrolebinding/countersign-agent-cluster:{name}"));
        fs::create_dir_all(project.join(".cursor"))?;
        fs::write(project.join(".mcp.json"), r#"{"mcpServers": {"other": {"command": "mine"}}}"#)?;
        fs::write(project.join(".cursor/mcp.json"), "{broken")?;
        let setup = |flags: &str| s.admin.plugin("setup --project project --duration 2h --name").arg(name).words(flags);
        let account = || s.admin.kubectl("get serviceaccount -n countersign-agents").arg(name);

        assert!(setup("--client claude --dry-run").ok()?.contains(&format!("countersign-agent in namespace {name}")));
        setup("--client claude").refused("--yes")?;
        setup("--client claude,cursor --yes").refused("mcp.json")?;
        setup("--namespaces absent --yes").refused("not found")?;
        account().refused("not found")?;

        fs::remove_file(project.join(".cursor/mcp.json"))?;
        let said = setup(&format!("--client claude,codex,cursor --namespaces {name},{other} --yes")).ok()?;
        assert!(said.contains("expires in 2h") && said.contains("To renew"), "{said}");
        for file in [".claude/skills", ".agents/skills", ".cursor/skills"] {
            assert!(
                fs::read_to_string(project.join(file).join("countersign-request/SKILL.md"))?.contains("Never sign")
            );
        }
        assert!(fs::read_to_string(project.join(".codex/config.toml"))?.starts_with("[mcp_servers.countersign]"));
        let servers = fs::read_to_string(project.join(".mcp.json"))?.parse::<Value>()?["mcpServers"].take();
        assert_eq!(servers["other"], json!({"command": "mine"}));
        let arguments: Vec<String> = serde_json::from_value(servers["countersign"]["args"].clone())?;
        let kubeconfig = arguments.last().context("no arguments")?;
        assert_eq!(fs::metadata(kubeconfig)?.permissions().mode() & 0o777, 0o600);

        let program = servers["countersign"]["command"].as_str().context("no command")?;
        let mut server = Mcp::start(s.admin.run(program).args(&arguments))?;
        let mut look = |namespace: &str| Reply::valid(server.call("investigate", json!({"namespace": namespace}))?);
        wait_until("the bindings to hold", || look(&other)?.ok())?;
        look("default")?.fails("user", "forbidden")?;
        assert!(setup("--yes").ok()?.contains(&format!("take back countersign-agent in namespace {other}")));
        wait_until("the right to end", || look(&other)?.fails("user", "forbidden"))?;

        let doctor = || s.admin.plugin("doctor --kubeconfig").arg(kubeconfig);
        let healthy = doctor().ok()?;
        assert!(healthy.contains("answered an Investigation") && healthy.contains("warn credential"), "{healthy}");
        s.admin.plugin("doctor --agent").refused("can sign")?;
        let username = format!("system:serviceaccount:countersign-agents:{name}");
        let named_secret = "create role extra --verb get --resource secrets --resource-name db";
        for (role, power) in [
            (named_secret, "can read Secrets"),
            ("create role extra --verb patch --resource deployments", "can write"),
            ("create role extra --verb impersonate --resource serviceaccounts", "can impersonate"),
        ] {
            s.admin.kubectl(role).ok()?;
            s.admin.kubectl("create rolebinding extra --role extra --user").arg(&username).ok()?;
            wait_until("doctor to notice", || doctor().refused(power))?;
            s.admin.kubectl("delete role/extra rolebinding/extra").ok()?;
        }
        // The agent's kubeconfig no longer names this namespace, so only an administrator's run can see it.
        s.bind(&username, "countersign-approver", Some(&other))?;
        wait_until("doctor to notice", || s.admin.plugin("doctor").refused(&format!("{username} can sign")))?;

        s.admin
            .kubectl(&format!("delete sa,rolebinding,clusterrolebinding -A -l countersign.dev/agent={name}"))
            .ok()?;
        wait_until("the token to be revoked", || look(name)?.fails("user", "credential")).map(drop)
    })
}
