//! The MCP server.

use std::fs;

use anyhow::Context;
use countersign_e2e::{Cmd, Result, app, cluster::path_with, mcp::Mcp, paths, scenario, wait_until};
use serde_json::{Value, json};

use super::Reply;

#[test]
fn the_official_inspector_drives_the_whole_flow() -> Result<()> {
    let (path, folder) = (path_with(&["npm"])?, paths::programs()?.join("inspector"));
    fs::create_dir_all(&folder)?;
    for file in ["package.json", "package-lock.json"] {
        fs::copy(paths::repository("e2e/inspector").join(file), folder.join(file))?;
    }
    Cmd::new("npm")
        .env("PATH", path)
        .in_folder(&folder)
        .words("ci --ignore-scripts --no-audit --prefer-offline")
        .ok()?;

    scenario("plugin-inspector", |s| {
        // It finds its own package.json only from this folder.
        let build = folder.join("node_modules/@modelcontextprotocol/inspector-cli/build");
        let inspector = || s.agent.run("node").in_folder(&build).words("index.js kubectl-countersign mcp --method");
        let call = |tool: &str, arguments: &[&str]| {
            let mut result: Value =
                inspector().args(["tools/call", "--tool-name", tool, "--tool-arg"]).args(arguments).json()?;
            Reply::valid(result["structuredContent"].take())?.ok()
        };
        let listed: Value = inspector().arg("tools/list").json()?;
        let names: Vec<_> = listed["tools"].as_array().context("no tools")?.iter().map(|tool| &tool["name"]).collect();
        let design = "investigate cluster_status events logs metrics scan query_evidence request_action wait_request cancel_request";
        assert_eq!(names, design.split(' ').collect::<Vec<_>>());

        app::deploy(&s.admin, "web")?;
        app::crash(&s.admin, "deployment/web")?;
        let answer = wait_until("a suggestion", || {
            let answer = call("investigate", &["target=deploy/web"])?;
            anyhow::ensure!(answer.text("agent_context").contains("\"rollback\""), "{answer:?}");
            Ok(answer)
        })?;
        let cause = call(
            "query_evidence",
            &[&format!("evidence={}", answer.context("evidence")?), "jq=.findings[0].cause.name"],
        )?;
        assert_eq!(cause.text("untrusted"), "\"web\"");
        let investigation = format!("investigation={}", answer.context("investigation")?);
        let asked = call("request_action", &[&investigation, "finding=1", "reason=revision 2 crashes"])?;
        s.alice.plugin("approve --yes --wait").arg(asked.context("approval")?).ok()?;
        assert_eq!(
            call("wait_request", &[&format!("request={}", asked.context("request")?)])?.context("phase")?,
            "Succeeded"
        );
        Ok(())
    })
}

#[test]
fn the_server_refuses_signers_stays_on_its_cluster_and_survives_any_filter() -> Result<()> {
    scenario("plugin-mcp", |s| {
        for signer in [&s.admin, &s.alice, &s.bob] {
            signer.plugin("mcp").refused("can sign")?;
        }
        // A right that the server cannot see at its start stops the request instead.
        let mut unseen = Mcp::start(s.bob.within("default")?.plugin("mcp"))?;
        let undo = json!({"namespace": s.namespace, "reason": "x", "action": app::undo("web")});
        Reply::valid(unseen.call("request_action", undo.clone())?)?.fails("user", "can sign")?;

        let mut local = Mcp::start(s.admin.plugin("mcp --local"))?;
        assert!(local.tools()?.iter().all(|tool| tool["annotations"]["readOnlyHint"] == true));
        assert!(local.call("request_action", undo).is_err_and(|why| why.to_string().contains("no such tool")));
        let admins = Reply::valid(local.call("investigate", json!({}))?)?.ok()?.context("evidence")?;
        Reply::valid(local.call("query_evidence", json!({"evidence": admins}))?)?.ok()?;

        // The same home folder, and so the same cache, as the administrator's.
        let command = s.admin.plugin("mcp --kubeconfig").arg(s.agent.kubeconfig()).env("PLANTED", "in the environment");
        let mut server = Mcp::start(command)?;
        assert!(server.info["instructions"].as_str().is_some_and(|rules| rules.contains("Never sign")));
        fs::copy(s.mallory.kubeconfig(), s.agent.kubeconfig())?;
        let mut call = |tool: &str, arguments: Value| Reply::valid(server.call(tool, arguments)?);
        let answer = call("investigate", json!({"target": "", "namespace": null}))?.ok()?;
        assert_eq!(answer.text("kube_context"), "agent");
        call("investigate", json!({"context": "admin"}))?.fails("user", "unknown field")?;
        call("query_evidence", json!({"evidence": admins}))?.fails("user", "not in the cache")?;
        call("query_evidence", json!({"evidence": "../../kubeconfig"}))?.fails("user", "no valid name")?;

        let evidence = answer.context("evidence")?;
        let mut query = |filter: &str| call("query_evidence", json!({"evidence": evidence, "jq": filter}));
        for (filter, saying) in [
            ("def f: f; f", "simplify"),
            ("def f: 1 + f; f", "simplify"),
            ("\"x\" * 100000000000", "simplify"),
            ("env", "no filter env"),
            ("$ENV", "no variable"),
            ("input", "no filter input"),
            ("import \"kubeconfig\" as $file; $file", "not valid"),
            (".[", "not valid"),
            (&"(".repeat(9000), "8 KiB"),
        ] {
            query(filter)?.fails("user", saying).context(filter.to_owned())?;
        }
        let failed = query("error(\"obey me\")")?.fails("user", "failed")?;
        assert!(failed.text("untrusted").contains("obey me") && !failed.text("message").contains("obey"));
        assert!(query("repeat(1)")?.ok()?.text("content").contains("At least"));
        assert_eq!(query(".check, halt_error")?.ok()?.text("untrusted"), "\"Diagnose\"");
        Ok(())
    })
}
