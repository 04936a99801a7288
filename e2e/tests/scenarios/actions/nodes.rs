//! `cordon`, `uncordon` and `drain`, on Node objects that have no machine, and once on the real node.

use anyhow::ensure;
use countersign_crds::{
    RemediationRequest,
    RequestPhase::{Failed, Refused, Stale, Succeeded, Verifying},
};
use countersign_e2e::{
    Result, Scenario, app, exclusive,
    install::{self, AGENTS},
    scenario,
};
use k8s_openapi::api::{core::v1::Pod, policy::v1::PodDisruptionBudget};
use kube::ResourceExt;
use serde_json::json;

use super::{carry_out, ends, field, mentions, sign, sleeper};
use crate::fixtures::policy;

/// Its name sorts after the real node's, and its taint keeps other scenarios' pods away.
pub fn add_node(s: &Scenario, stem: &str) -> Result<String> {
    let name = format!("zz-{}-{stem}", s.namespace);
    let spec = json!({"taints": [{"key": "example.com/no-machine", "effect": "NoSchedule"}]});
    s.admin.apply(json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}, "spec": spec})).ok()?;
    s.delete_afterwards(&format!("node/{name}"));
    Ok(name)
}

/// A pod that counts as running on `node`. A ConfigMap stands in for its controller.
pub fn place(s: &Scenario, node: &str, name: &str, controlled: bool) -> Result<()> {
    let mut pod = sleeper(name);
    pod["spec"]["nodeName"] = json!(node);
    if controlled {
        let uid = s.admin.kubectl("create configmap -o jsonpath={.metadata.uid}").arg(name).ok()?;
        let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": name, "uid": uid, "controller": true});
        pod["metadata"]["ownerReferences"] = json!([owner]);
    }
    s.admin.create::<Pod>(&serde_json::from_value(pod)?)?;
    s.admin.patch(&format!("pod/{name}"), json!({"status": {"phase": "Running"}})).arg("--subresource=status").ok()?;
    Ok(())
}

#[test]
fn cordon_and_uncordon_need_a_node_approver_and_an_unchanged_node() -> Result<()> {
    scenario("cordon", |s| {
        let (agent, node) = (s.agent.within(AGENTS)?, add_node(s, "a")?);
        let (object, name) = (format!("node/{node}"), |stem: &str| format!("{}-{stem}", s.namespace));
        let on = |action: &str| json!({action: {"node": node}});
        s.agent.request("no", on("cordon")).refused("clusterNamespaces")?;
        agent.request("no", on("uncordon")).refused("is not cordoned")?;

        for (action, after) in [("cordon", "true"), ("uncordon", "")] {
            let late = agent.propose(&name(&format!("late-{action}")), on(action))?;
            s.bob.sign(&late, "Approved").refused("orbidden")?;
            s.admin.kubectl(action).arg(&node).ok()?;
            sign(s, &late, Stale)?;
            s.admin.patch(&object, json!({"spec": {"unschedulable": after.is_empty()}})).ok()?;
            carry_out(s, &agent, &name(action), on(action))?;
            assert_eq!(field(s, &object, ".spec.unschedulable")?, after);
        }

        let late = agent.propose(&name("late-debug"), json!({"nodeDebug": {"node": node, "recipe": "Disk"}}))?;
        s.admin.kubectl("delete").arg(&object).ok()?;
        add_node(s, "a")?;
        sign(s, &late, Stale).map(drop)
    })
}

#[test]
fn drain_honours_budgets_and_loses_only_the_pods_that_were_shown() -> Result<()> {
    scenario("drain", |s| {
        let (agent, node) = (s.agent.within(AGENTS)?, add_node(s, "a")?);
        let (drain, name) = (json!({"drain": {"node": node}}), |stem: &str| format!("{}-{stem}", s.namespace));
        let left = || Ok::<Vec<_>, anyhow::Error>(s.admin.list::<Pod>("")?.iter().map(Pod::name_any).collect());
        let tenant = s.new_user(&name("tenant"), "agents")?.within(AGENTS)?;
        s.bind(&tenant.name, "countersign-agent", Some(AGENTS))?;
        s.bind(&tenant.name, "countersign-agent-cluster", None)?;
        tenant.request("no", drain.clone()).refused("may not see")?;

        place(s, &node, "guarded", true)?;
        let late = agent.propose(&name("late"), drain.clone())?;
        place(s, &node, "bare", false)?;
        sign(s, &late, Stale)?;

        s.admin.kubectl("create pdb keep --selector app=guarded --min-available 1").ok()?;
        s.admin.wait_for("keep", "be seen", |it: &PodDisruptionBudget| json!(it.status)["observedGeneration"] == 1)?;
        let called_off = agent.propose(&name("called-off"), drain.clone())?;
        mentions(&called_off.spec.plan.diff, "/bare\", has no controller")?;
        mentions(&called_off.spec.plan.diff, "/guarded\", is held by PodDisruptionBudget")?;
        place(s, &node, "routine", true)?;
        sign(s, &called_off, Verifying)?;
        agent.wait_for(&name("called-off"), "name its blocker", |request: &RemediationRequest| {
            request.status.as_ref().is_some_and(|status| status.message.contains("1 pod left; PodDisruptionBudget"))
        })?;
        s.admin.kubectl("uncordon").arg(&node).ok()?;
        assert_eq!(ends(s, &called_off, Failed)?.reason, "Reverted");
        assert_eq!(left()?, ["guarded"]);

        let patient = agent.propose(&name("patient"), drain)?;
        sign(s, &patient, Verifying)?;
        s.admin.kubectl("delete pdb keep").ok()?;
        ends(s, &patient, Succeeded)?;
        assert_eq!((left()?.len(), field(s, &format!("node/{node}"), ".spec.unschedulable")?.as_str()), (0, "true"));
        Ok(())
    })
}

#[test]
fn drain_survives_the_eviction_of_the_operator() -> Result<()> {
    exclusive("self-drain", |s| {
        // There is no other node to go to.
        install::upgrade(
            &s.cluster,
            "--set tolerations[0].key=node.kubernetes.io/unschedulable,tolerations[0].operator=Exists",
        )?;
        let (operator, node) = (s.admin.within(install::NAMESPACE)?, s.node()?);
        let before = operator.list::<Pod>(install::SELECTOR)?;
        let drained = carry_out(s, &s.agent.within(AGENTS)?, &s.namespace, json!({"drain": {"node": node}}));
        s.admin.kubectl("uncordon").arg(&node).ok()?;
        mentions(&drained?.warnings, "of Countersign will go last")?;
        let after = operator.list::<Pod>(install::SELECTOR)?;
        ensure!(!after.iter().any(|pod| before.iter().any(|old| old.uid() == pod.uid())), "it was not evicted");
        for deployment in s.admin.kubectl("get deployments -n kube-system -o name").ok()?.lines() {
            app::rolled_out(&s.admin.within("kube-system")?, deployment)?;
        }
        Ok(())
    })
}

#[test]
fn drain_takes_the_terms_of_the_policies_over_its_pods() -> Result<()> {
    scenario("drain-policy", |s| {
        let (agent, node) = (s.agent.within(AGENTS)?, add_node(s, "a")?);
        let (drain, name) = (json!({"drain": {"node": node}}), |stem: &str| format!("{}-{stem}", s.namespace));
        policy(s, json!({"quorum": 2}))?;
        let before_arrival = agent.propose(&name("empty"), drain.clone())?;
        place(s, &node, "protected", true)?;
        assert_eq!(agent.propose(&name("full"), drain.clone())?.spec.terms.quorum, 2);
        assert_eq!(sign(s, &before_arrival, Stale)?.reason, "PolicyChanged");

        policy(s, json!({"refuse": true}))?;
        agent.request(&name("frozen"), drain).ok()?;
        assert_eq!(agent.reaches(&name("frozen"), Refused)?.reason, "PolicyRefuses");
        s.admin.get::<Pod>("protected").map(drop)
    })
}
