//! Every action: from the request to its plan through each interface, and from the signature to the change.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use countersign_crds::{Approval, RemediationRequest, RequestPhase, RequestSpec};
use k8s_openapi::api::{apps::v1::Deployment, core::v1::Pod};
use kube::{ResourceExt, api::Patch};
use serde_json::{Value, json};

use super::{
    AGENTS, Bench, LIVE,
    estate::Workload,
    timing::{self, Times},
};
use crate::{User, app, block_on, mcp::Mcp, run_parallel, wait_until};

/// Investigations that one requester creates as fast as it can.
const FLOOD: usize = 2000;
/// How many actions of [`Bench::asks`] need a workload of their own.
const ON_WORKLOADS: usize = 5;

/// One action, as a resource and as the plugin's arguments.
struct Ask {
    namespace: String,
    action: Value,
    words: String,
    /// Whether it can end although no controller runs.
    ends: bool,
}

/// The call that signs, on a connection that is open already.
fn signature(signer: &User, approval: &str) -> Result<impl Future<Output = Result<()>> + use<>> {
    let (approvals, approval) = (signer.api::<Approval>(), approval.to_owned());
    block_on(approvals.get(&approval))?;
    let decision = Patch::Merge(json!({"spec": {"decision": "Approved"}}));
    Ok(async move { Ok(approvals.patch(&approval, &Default::default(), &decision).await.map(drop)?) })
}

impl Bench {
    pub(super) fn actions(&self) -> Result<()> {
        let spare: Vec<_> = self.estate.workloads.iter().filter(|it| it.has_history && it.fault.is_none()).collect();
        let (for_rollbacks, for_the_rest) = spare.split_at(spare.len() / 2);
        self.rollbacks(for_rollbacks)?;
        if self.options.wide { self.every_action(for_the_rest) } else { Ok(()) }
    }

    /// From the signer's call to the watch event with the changed Deployment.
    fn rollbacks(&self, spare: &[&Workload]) -> Result<()> {
        let runs = (self.options.slow_runs * 3).min(spare.len() / 3);
        let signed = |run: usize| {
            let (namespace, name) = (&spare[run].namespace, &spare[run].name);
            let action = app::undo(name);
            let approval = self.scenario.agent.within(namespace)?.propose(name, action)?.name_any();
            let sign = signature(&self.scenario.alice.within(namespace)?, &approval)?;
            let deployments = self.scenario.admin.within(namespace)?.api::<Deployment>();
            Ok(timing::until_seen(&deployments, name, sign, |it| it.metadata.generation > Some(1))?.0)
        };
        let ours = Times::of(runs, signed)?;
        let mut others =
            spare[2 * runs..].iter().map(|it| format!("rollout undo -n {} deployment/{}", it.namespace, it.name));
        let theirs = Times::naming("rolled back", runs, || {
            self.scenario.admin.kubectl(&others.next().unwrap_or_default()).ok()
        })?;
        let flooder = self.scenario.service_account("flooder")?;
        let flood = |index| {
            let spec = serde_json::from_value(json!({"check": "ClusterStatus"}))?;
            flooder.create(&countersign_crds::Investigation::new(&format!("flood-{index}"), spec)).map(drop)
        };
        let flooded = std::thread::scope(|scope| {
            let flooding = scope.spawn(|| run_parallel(8, 0..FLOOD, flood));
            let times = Times::of(runs, |run| signed(runs + run));
            flooding.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).and(times)
        })?;
        // Its turn comes after the flood's.
        self.ask(&flooder, &json!({}))?;
        timing::heading("Actions");
        timing::times("Signature to the rollback's write", &ours, Some(("rollout undo", &theirs, 1.0)));
        timing::times(&format!("The same, in a flood of {FLOOD}"), &flooded, None);
        Ok(())
    }

    fn every_action(&self, spare: &[&Workload]) -> Result<()> {
        let mut server = Mcp::start(self.agent.plugin("mcp"))?;
        let rounds = spare.as_chunks::<ON_WORKLOADS>().0.iter().take(self.options.slow_runs).enumerate();
        let mut rows = Vec::<(String, Vec<[Duration; 4]>)>::new();
        for (round, workloads) in rounds {
            for (row, ask) in self.asks(round, workloads)?.iter().enumerate() {
                let name = ask.words.split(' ').next().unwrap_or_default();
                if round == 0 {
                    rows.push((name.into(), Vec::new()));
                }
                rows[row]
                    .1
                    .push(self.carry_out(ask, &format!("{name}-{round}"), &mut server).context(name.to_owned())?);
            }
        }
        println!(
            "\n{:<34}{:>9}{:>9}{:>9}{:>22}",
            "Request to plan, p50", "resource", "plugin", "MCP", "signature to applied"
        );
        for (name, runs) in rows {
            let [resource, plugin, mcp, signed] =
                [0, 1, 2, 3].map(|column| Times::new(runs.iter().map(|run| run[column]).collect()).percentile(50));
            println!("{name:<34}{resource:>9.1}{plugin:>9.1}{mcp:>9.1}{signed:>22.1}");
        }
        Ok(())
    }

    fn asks(
        &self,
        round: usize,
        [undo, restart, scale, resize, delete]: &[&Workload; ON_WORKLOADS],
    ) -> Result<Vec<Ask>> {
        let (admin, object, host) = (&self.scenario.admin, format!("object-{round}"), format!("host-{round}"));
        admin.kubectl("create configmap").arg(&object).ok()?;
        admin.kubectl("create secret generic").arg(&object).ok()?;
        let running = admin.list::<Pod>("app=web")?.into_iter().min_by_key(ResourceExt::creation_timestamp);
        let (pod, node) =
            running.and_then(|pod| Some((pod.name_any(), pod.spec?.node_name?))).context("no pod runs")?;

        let on = |workload: &Workload, verb: &str, key: &str, mut fields: Value, flags: &str| {
            fields["target"] = json!({"kind": "Deployment", "name": workload.name});
            let words = format!("{verb} deploy/{} {flags}", workload.name);
            Ask { namespace: workload.namespace.clone(), action: json!({key: fields}), words, ends: false }
        };
        let ask = |namespace: &str, action, words| Ask { namespace: namespace.into(), action, words, ends: true };
        let command = json!({"pod": pod, "command": ["true"]});
        Ok(vec![
            on(undo, "rollback", "rollback", json!({}), ""),
            on(restart, "restart", "restart", json!({}), ""),
            on(scale, "scale", "scale", json!({"replicas": 7}), "--replicas 7"),
            on(
                resize,
                "set-resources",
                "setResources",
                json!({"container": "app", "limits": {"memory": "1Gi"}}),
                "-c app --limits memory=1Gi",
            ),
            on(delete, "delete", "delete", json!({}), ""),
            ask(
                LIVE,
                json!({"editConfigMap": {"name": object, "set": {"a": "b"}}}),
                format!("edit-configmap {object} --set a=b"),
            ),
            Ask { ends: false, ..ask(LIVE, json!({"readSecret": {"name": object}}), format!("read-secret {object}")) },
            ask(LIVE, json!({"exec": command}), format!("exec {pod} -- true")),
            ask(LIVE, json!({"debugContainer": command}), format!("debug-container {pod} -- true")),
            ask(
                AGENTS,
                json!({"nodeDebug": {"node": node, "command": ["true"]}}),
                format!("node-debug {node} -- true"),
            ),
            ask(AGENTS, json!({"cordon": {"node": host}}), format!("cordon {host}")),
            ask(AGENTS, json!({"uncordon": {"node": host}}), format!("uncordon {host}")),
            Ask { ends: false, ..ask(AGENTS, json!({"drain": {"node": host}}), format!("drain {host}")) },
        ])
    }

    /// Asks through each interface, and signs the last request.
    fn carry_out(&self, ask: &Ask, name: &str, server: &mut Mcp) -> Result<[Duration; 4]> {
        let (agent, signer) = (self.agent.within(&ask.namespace)?, self.scenario.alice.within(&ask.namespace)?);
        let requests = self.scenario.admin.within(&ask.namespace)?.api::<RemediationRequest>();
        // A request is refused as a duplicate until the operator has seen the one before it go.
        let afresh = |attempt: &mut dyn FnMut() -> Result<Duration>| {
            wait_until("a plan", || {
                block_on(requests.delete_collection(&Default::default(), &Default::default()))?;
                attempt()
            })
        };
        let planned = |asking: &mut dyn FnMut() -> Result<String>| {
            let start = Instant::now();
            let (said, took) = (asking()?, start.elapsed());
            ensure!(said.contains("AwaitingApproval"), "{said}");
            Ok(took)
        };
        let plugin =
            afresh(&mut || planned(&mut || agent.plugin("-o json request --reason bench").words(&ask.words).ok()))?;
        let arguments = json!({"reason": "bench", "namespace": ask.namespace, "action": ask.action});
        let mcp = afresh(&mut || planned(&mut || server.text_of("request_action", &arguments)))?;
        let request =
            RemediationRequest::new(name, RequestSpec::new("bench", serde_json::from_value(ask.action.clone())?));
        let resource = afresh(&mut || {
            let api = agent.api();
            let create = async { Ok(api.create(&Default::default(), &request).await.map(drop)?) };
            let (took, seen) = timing::until_seen(&api, name, create, |it| it.phase() != RequestPhase::Pending)?;
            ensure!(seen.phase() == RequestPhase::AwaitingApproval, "{:?}", seen.status);
            Ok(took)
        })?;

        let sign = signature(&signer, &agent.approval_of(name)?.name_any())?;
        let applied = |it: &RemediationRequest| it.phase() == RequestPhase::Verifying || it.phase().is_final();
        let (signed, seen) = timing::until_seen(&requests, name, sign, applied)?;
        ensure!(matches!(seen.phase(), RequestPhase::Verifying | RequestPhase::Succeeded), "{:?}", seen.status);
        if ask.ends {
            agent.reaches(name, RequestPhase::Succeeded)?;
        }
        Ok([resource, plugin, mcp, signed])
    }
}
