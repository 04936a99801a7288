//! What an Investigation may see, and its life from creation to deletion.

use anyhow::{Context, ensure};
use countersign_crds::{Evidence, Investigation, InvestigationPhase, InvestigationStatus, NotChecked};
use countersign_e2e::{
    Result, Scenario, User, app, exclusive,
    install::{self, AGENTS},
    probe, run_parallel, scenario, wait_until,
};
use k8s_openapi::api::core::v1::{ConfigMap, Pod};
use serde_json::{Value, json};

fn manifest(spec: Value) -> Value {
    json!({"apiVersion": "countersign.dev/v1alpha1", "kind": "Investigation", "metadata": {"name": "no"}, "spec": spec})
}

/// A Deployment whose pod cannot start, because it misspells the name of `config_map`.
fn misconfigured(admin: &User, name: &str, config_map: &str) -> Result<()> {
    admin.kubectl("create configmap").arg(config_map).ok()?;
    let mut deployment = app::workload("Deployment", name);
    deployment["spec"]["template"]["spec"]["containers"][0]["envFrom"] =
        json!([{"configMapRef": {"name": "settingz"}}]);
    admin.apply(deployment).ok()?;
    wait_until("the pod to fail", || {
        let pods = json!(admin.list::<Pod>(&format!("app={name}"))?).to_string();
        ensure!(pods.contains("CreateContainerConfigError"), "it has not yet");
        Ok(())
    })
}

/// All that the requester can read of an answer.
fn everything(user: &User, status: &InvestigationStatus) -> Result<String> {
    let evidence = status.evidence_ref.as_ref().map(|it| user.get::<Evidence>(&it.name)).transpose()?;
    let evidence = evidence.map(|evidence| evidence.spec.unpack()).transpose()?.unwrap_or_default();
    Ok(format!("{}{}", json!(status), String::from_utf8(evidence)?))
}

fn unread(status: &InvestigationStatus, what: &str, why: &str) -> bool {
    status.not_checked.contains(&NotChecked { what: what.into(), why: why.into() })
}

/// A user who may create Investigations and read their results in `namespace`, and nothing else.
fn asker(s: &Scenario, name: &str, namespace: &str) -> Result<User> {
    let (user, admin) = (s.new_user(&format!("{name}-{}", s.namespace), "guests")?, s.admin.within(namespace)?);
    admin.kubectl("create role --verb create,get --resource investigations,evidence").arg(&user.name).ok()?;
    admin.kubectl("create rolebinding").args([&user.name, "--role", &user.name, "--user", &user.name]).ok()?;
    user.within(namespace)
}

#[test]
fn an_answer_holds_only_what_its_place_and_its_requester_allow() -> Result<()> {
    scenario("scope", |s| {
        let other = s.other_namespace()?;
        misconfigured(&s.admin, "web", "settings")?;
        misconfigured(&s.admin.within(&other)?, "payroll", "salaries")?;

        // Whoever can read an Investigation sees its result, so its place limits even an agent with every right.
        for spec in [
            json!({"allNamespaces": true}),
            json!({"namespace": other}),
            json!({"target": {"kind": "Deployment", "name": "payroll", "namespace": other}}),
            json!({"target": {"kind": "no", "name": s.node()?}, "namespace": other}),
            json!({"target": {"kind": "Namespace", "name": other}}),
        ] {
            s.agent.apply(manifest(spec)).refused("clusterNamespaces")?;
        }
        s.agent.apply(manifest(json!({"selector": "app in web"}))).refused("app=web")?;
        s.agent.apply(manifest(json!({"target": {"kind": "Deplyoment", "name": "web"}}))).refused("is not known")?;
        for check in ["Diagnose", "ClusterStatus", "Events", "SecurityScan", "NetworkScan", "CostScan", "OutdatedScan"]
        {
            let status = s.agent.investigate(&check.to_lowercase(), json!({"check": check}))?;
            let seen = everything(&s.agent, &status)?;
            ensure!(status.phase == InvestigationPhase::Completed, "{seen}");
            ensure!(!seen.contains("payroll") && !seen.contains(&other), "{check} looked next door: {seen}");
        }

        // From a cluster namespace, a requester who is bound in one namespace gets that one and is told of the rest.
        let tenant = asker(s, "tenant", AGENTS)?;
        s.bind(&tenant.name, "countersign-agent", Some(&s.namespace))?;
        let status = tenant.investigate(&s.namespace, json!({"allNamespaces": true}))?;
        let seen = everything(&tenant, &status)?;
        ensure!(status.findings.iter().any(|finding| finding.object.name == "web"), "{seen}");
        ensure!(unread(&status, "pods in other namespaces", "Forbidden"), "{seen}");
        ensure!(!seen.contains("payroll") && !seen.contains(&other), "{seen}");

        // It cannot tell what exists there from what does not.
        for name in ["payroll", "payrol"] {
            let spec = json!({"target": {"kind": "Deployment", "name": name, "namespace": other}});
            let status = tenant.investigate(&format!("{name}-{other}"), spec)?;
            ensure!(status.phase == InvestigationPhase::Failed && unread(&status, "deployments", "Forbidden"));
            ensure!(status.summary.contains("could not be read (Forbidden)"), "{}", status.summary);
        }

        // A hint is a read too, and what is forbidden is not called healthy.
        let web = json!({"target": {"kind": "Deployment", "name": "web"}});
        let hinted = s.agent.investigate("hinted", web.clone())?;
        ensure!(everything(&s.agent, &hinted)?.contains("settings"), "{}", hinted.summary);
        let narrow = asker(s, "narrow", &s.namespace)?;
        s.admin.kubectl("create role narrow --verb list --resource pods,deployments,replicasets").ok()?;
        s.admin.kubectl("create rolebinding narrow --role narrow --user").arg(&narrow.name).ok()?;
        let status = narrow.investigate("narrow", web)?;
        let seen = everything(&narrow, &status)?;
        ensure!(status.total_findings > 0 && unread(&status, "configmaps", "Forbidden"), "{seen}");
        ensure!(!seen.contains("settings"), "{seen}");
        Ok(())
    })
}

#[test]
fn namespaced_agent_investigates_nodes_without_seeing_other_namespaces() -> Result<()> {
    scenario("node-scope", |s| {
        let other = s.other_namespace()?;
        misconfigured(&s.admin, "web", "settings")?;
        misconfigured(&s.admin.within(&other)?, "payroll", "salaries")?;
        let node = s.admin.kubectl("get pods -o jsonpath={.items[0].spec.nodeName}").ok()?;
        let target = json!({"kind": "Node", "name": node});

        // The Investigation's namespace limits the result, even if its requester has rights in every namespace.
        for (user, check) in [&s.agent2, &s.agent].into_iter().flat_map(|user| {
            ["Diagnose", "ClusterStatus", "Events", "Logs", "Metrics", "SecurityScan"].map(|check| (user, check))
        }) {
            let name = format!("{}-{}", user.name, check.to_lowercase());
            let status = user.investigate(&name, json!({"check": check, "target": target}))?;
            let result = everything(user, &status)?;
            ensure!(status.phase == InvestigationPhase::Completed, "{result}");
            ensure!(unread(&status, "pods in other namespaces", "OutOfScope"), "{check}: {result}");
            ensure!(!unread(&status, "node usage", "OutOfScope"), "{check}: {result}");
            for foreign_name in ["payroll", &other, install::NAMESPACE] {
                ensure!(!result.contains(foreign_name), "{check} shows {foreign_name}: {result}");
            }
        }

        let investigation: Investigation = s.agent2.plugin(&format!("investigate node/{node} -o json")).json()?;
        ensure!(investigation.metadata.namespace.as_ref() == Some(&s.namespace), "{investigation:?}");
        let result = everything(&s.agent2, &investigation.status.context("no status")?)?;
        ensure!(result.contains("web-"), "its own pod on the node is missing: {result}");
        s.agent2.within(AGENTS)?.kubectl("get investigations").refused("forbidden")?;

        let without_node_rights = asker(s, "no-nodes", &s.namespace)?;
        let status = without_node_rights.investigate("forbidden", json!({"target": target}))?;
        ensure!(status.phase == InvestigationPhase::Failed && unread(&status, "nodes", "Forbidden"), "{status:?}");
        Ok(())
    })
}

#[test]
fn an_investigation_is_current_can_be_rerun_and_expires() -> Result<()> {
    scenario("rerun", |s| {
        let create =
            |name: &str| s.admin.create::<ConfigMap>(&serde_json::from_value(json!({"metadata": {"name": name}}))?);
        let about = |name: &str| json!({"target": {"kind": "cm", "name": name}});
        for name in (0..20).map(|index| format!("fresh-{index}")) {
            create(&name)?;
            let status = s.agent.investigate(&name, about(&name))?;
            ensure!(status.phase == InvestigationPhase::Completed, "{}", status.summary);
        }

        create("settings")?;
        let missing = s.agent.investigate("why", about("setings"))?;
        ensure!(missing.phase == InvestigationPhase::Failed && missing.evidence_ref.is_none());
        ensure!(missing.summary.contains(r#"There is one called "settings""#), "{}", missing.summary);
        create("setings")?;
        for run in [2, 3] {
            s.agent.patch("investigation/why", json!({"spec": {"run": run}})).ok()?;
            s.agent.kubectl("wait investigation/why --for condition=Ready --timeout 3m").ok()?;
            let status = s.agent.get::<Investigation>("why")?.status.context("no status")?;
            ensure!(status.run == run && status.phase == InvestigationPhase::Completed, "{status:?}");
        }
        let evidence_of = |owner: &str, count: usize| {
            wait_until(&format!("{owner} to own {count} Evidence"), || {
                let owners = s.agent.list::<Evidence>("")?.into_iter().flat_map(|it| it.metadata.owner_references);
                ensure!(owners.flatten().filter(|it| it.name == owner).count() == count);
                Ok(())
            })
        };
        evidence_of("why", 1)?;

        let uid = s.agent.get::<Investigation>("why")?.metadata.uid.context("no UID")?;
        let segments = s.alice.within(install::NAMESPACE)?.list::<ConfigMap>("countersign.dev/audit=reads")?;
        ensure!(json!(segments).to_string().matches(&uid).count() == 3, "each run should be in the audit once");

        s.agent.create(&Investigation::new("brief", serde_json::from_value(json!({"ttlSecondsAfterFinished": 1}))?))?;
        s.agent.kubectl("wait investigation/brief --for delete --timeout 3m").ok()?;
        evidence_of("brief", 0)?;
        s.agent.get::<Investigation>("why").map(drop)
    })
}

#[test]
fn a_flood_is_answered_without_lists_or_growth_and_a_late_kind_is_found() -> Result<()> {
    const FLOOD: usize = 2000;
    exclusive("flood", |s| {
        let group = format!("{}.example.com", s.namespace);
        let flags = "--set limits.investigationBurst=5000 --set rbac.customResources[0].resources[0]=widgets";
        install::upgrade(&s.cluster, &format!("{flags} --set rbac.customResources[0].group={group}"))?;
        let checks = ["Diagnose", "ClusterStatus", "Events", "Logs", "SecurityScan", "NetworkScan", "OutdatedScan"];
        probe::without_lists(&s.cluster, |run| {
            s.agent.investigate(&format!("quiet-{run}"), json!({"check": checks[run % checks.len()]})).map(drop)
        })?;
        countersign_e2e::block_on(
            s.admin.api::<Investigation>().delete_collection(&Default::default(), &Default::default()),
        )?;
        let memory = probe::operator(&s.cluster)?;

        let approval = crate::fixtures::pending(s, &s.agent2, "web")?;
        let spec = json!({"ttlSecondsAfterFinished": 0});
        run_parallel(8, 0..FLOOD, |index| {
            s.agent.create(&Investigation::new(&format!("flood-{index}"), serde_json::from_value(spec.clone())?))?;
            if index == FLOOD / 2 {
                ensure!(s.agent2.investigate("calm", json!({}))?.phase == InvestigationPhase::Completed);
                s.alice.sign(&approval, "Approved").ok()?;
                s.agent2.reaches("web", countersign_crds::RequestPhase::Succeeded)?;
            }
            Ok(())
        })?;
        countersign_e2e::wait_until_within(
            std::time::Duration::from_secs(900),
            "the flood to be answered and deleted",
            || {
                let left = s.agent.list::<Investigation>("")?.len();
                ensure!(left == 1, "{left} are left");
                Ok(())
            },
        )?;
        let after = probe::operator(&s.cluster)?;
        ensure!(after.pids == memory.pids, "the operator was restarted");
        ensure!(after.peak_mib < memory.peak_mib + 40.0, "it grew from {} to {} MiB", memory.peak_mib, after.peak_mib);

        s.delete_afterwards(&format!("crd/widgets.{group}"));
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        s.admin
            .apply(json!({
                "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
                "metadata": {"name": format!("widgets.{group}")},
                "spec": {"group": group, "scope": "Namespaced", "names": {"kind": "Widget", "plural": "widgets"},
                         "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}]},
            }))
            .ok()?;
        let status = json!({"conditions": [{"type": "Ready", "status": "False", "reason": "Jammed",
                                            "lastTransitionTime": "2020-01-01T00:00:00Z"}]});
        let widget =
            json!({"apiVersion": format!("{group}/v1"), "kind": "Widget", "metadata": {"name": "w"}, "status": status});
        wait_until("the kind to be served", || s.admin.apply(&widget).ok())?;
        let mut tries = 0..;
        wait_until("the operator to find it", || {
            let name = format!("widget-{}", tries.next().unwrap_or(0));
            let status = s.agent.investigate(&name, json!({"target": {"kind": "Widget", "name": "w"}}))?;
            ensure!(status.findings.iter().any(|finding| finding.object.kind == "Widget"), "{}", status.summary);
            Ok(())
        })
    })
}
