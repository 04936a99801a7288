//! Every check, through every interface.

use anyhow::Result;
use serde_json::json;

use super::{Bench, LIVE, goals::whole_cluster, timing::Times};
use crate::mcp::Mcp;

/// Each check's name, command and MCP tool.
const CHECKS: [(&str, &str, &str); 10] = [
    ("Diagnose", "investigate", "investigate"),
    ("ClusterStatus", "status", "cluster_status"),
    ("Events", "events", "events"),
    ("Logs", "logs", "logs"),
    ("Metrics", "metrics", "metrics"),
    ("SecurityScan", "scan security", "scan"),
    ("NetworkScan", "scan network", "scan"),
    ("CostScan", "scan cost", "scan"),
    ("OutdatedScan", "scan outdated", "scan"),
    ("Karpenter", "karpenter", "scan"),
];

const SAVED: &str = "nodes,namespaces,pods,deployments,replicasets,services,endpointslices,events,serviceaccounts,\
                     configmaps,roles,rolebindings,clusterroles,clusterrolebindings";

impl Bench {
    pub(super) fn width(&self) -> Result<()> {
        let (admin, slow) = (&self.scenario.admin, self.options.slow_runs);
        let mut server = self.options.wide.then(|| Mcp::start(self.agent.plugin("mcp"))).transpose()?;
        if self.options.wide {
            std::fs::write(admin.home().join("saved.json"), admin.kubectl("get -A -o json").arg(SAVED).ok()?)?;
        }
        let others = if self.options.wide { "   plugin      MCP  --local   --from" } else { "" };
        println!("\n{:<34}{:>9}{:>9}{others}", "Whole cluster", "p50", "p99");
        for (check, command, tool) in CHECKS {
            // Only one workload has logs.
            let (spec, scope, mut arguments) = match check {
                "Logs" => {
                    (json!({"check": check, "namespace": LIVE}), format!("-n {LIVE}"), json!({"namespace": LIVE}))
                }
                _ => (whole_cluster(check), "-A".into(), json!({"all_namespaces": true})),
            };
            let resource = Times::of(self.options.runs.div_ceil(5), |_| Ok(self.ask(&self.agent, &spec)?.0))?;
            print!("{check:<34}{:>9.1}{:>9.1}", resource.percentile(50), resource.percentile(99));
            if let Some(server) = &mut server {
                if tool == "scan" {
                    arguments["kind"] = command.trim_start_matches("scan ").into();
                }
                let words = |source: &str| format!("{command} {scope} {source} -o json");
                for times in [
                    Times::naming("Completed", slow, || self.agent.plugin(&words("")).ok())?,
                    Times::naming(r#""ok""#, slow, || server.text_of(tool, &arguments))?,
                    Times::naming("Completed", slow, || admin.plugin(&words("--local")).ok())?,
                    Times::naming("Completed", slow, || admin.plugin(&words("--from saved.json")).ok())?,
                ] {
                    print!("{:>9.1}", times.percentile(50));
                }
            }
            println!();
        }
        Ok(())
    }
}
