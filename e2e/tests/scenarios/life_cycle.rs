//! Installing, upgrading and removing.

use anyhow::{Context, ensure};
use countersign_crds::{ActionKind, RequestPhase, Transcript};
use countersign_e2e::{Result, Scenario, User, exclusive, install, wait_until};
use k8s_openapi::api::{authorization::v1::SelfSubjectRulesReview, core::v1::Secret};
use serde_json::{Value, json};

use crate::{
    fixtures::undoable,
    manual::commands::{
        BACK_UP, ERASE, INSTALL, INSTALL_WITHOUT_HELM, RESTORE_AUDIT, RESTORE_KEYS, UNINSTALL, UNINSTALL_WITHOUT_HELM,
        UPGRADE, build_step, step,
    },
};

#[test]
fn approvals_keys_and_audit_outlive_upgrade_and_reinstall() -> Result<()> {
    exclusive("upgrade", |s| {
        let approval = s.agent.propose("undo", undoable(s)?)?;
        let names = "get crd approvals.countersign.dev -o jsonpath={.spec.names.categories}";
        let older = json!({"spec": {"names": {"categories": ["older"]}}});
        s.admin.patch("crd/approvals.countersign.dev", older).ok()?;
        install::upgrade(&s.cluster, "--set notice=upgraded")?;
        assert_eq!(s.admin.kubectl(names).ok()?, r#"["countersign"]"#);
        s.alice.sign(&approval, "Approved").ok()?;
        s.agent.reaches("undo", RequestPhase::Succeeded)?;

        let operator = s.admin.within(install::NAMESPACE)?;
        let keys = operator.get::<Secret>("countersign-keys")?.data;
        let audit = s.admin.plugin("audit export").ok()?;
        step(s, UNINSTALL)?.ok()?;
        step(s, INSTALL)?.ok()?;
        install::ready(&s.cluster)?;
        ensure!(operator.get::<Secret>("countersign-keys")?.data == keys, "the keys changed");
        s.admin.reaches("undo", RequestPhase::Succeeded)?;

        step(s, UPGRADE)?.stdin("subjects: {approvers: [{kind: Group, name: oncall}]}").ok()?;
        s.admin.kubectl("get clusterrolebinding countersign:approver").ok()?;
        let values: Value = install::helm(&s.cluster, "get values countersign -o json").json()?;
        assert_eq!(values["image"]["tag"], "dev");

        follow_the_notes(s)?;
        let later = s.admin.plugin("audit export").ok()?;
        let ours: Vec<_> = audit.lines().filter(|entry| entry.contains(&s.namespace)).collect();
        ensure!(!ours.is_empty() && ours.iter().all(|entry| later.contains(entry)), "entries were lost");
        s.admin.plugin("audit verify").ok().map(drop)
    })
}

/// Runs the commands that `helm install` prints: the indented lines, and the documents that they read.
fn follow_the_notes(s: &Scenario) -> Result<()> {
    let notes = install::helm(&s.cluster, "get notes countersign").ok()?;
    let mut in_document = false;
    let commands = notes.lines().filter(|line| {
        let is_command = in_document || line.starts_with("  ");
        in_document = (in_document || line.ends_with("<<END")) && *line != "END";
        is_command
    });
    s.delete_afterwards("clusterrolebinding/first-agent");
    let printed = s.admin.run("sh").args(["-ec", &commands.collect::<Vec<_>>().join("\n")]).ok()?;
    let agents = s.admin.within("countersign-agents")?;
    agents.reaches("first-request", RequestPhase::Succeeded)?;
    ensure!(printed.contains("Filesystem"), "the notes do not end at the disks:\n{printed}");
    agents.kubectl("delete serviceaccount/first-agent investigation/first-look rr/first-request").ok().map(drop)
}

#[test]
fn everything_can_be_removed_and_installed_without_helm() -> Result<()> {
    exclusive("manifest", |s| {
        for words in [UNINSTALL].into_iter().chain(ERASE) {
            step(s, words)?.ok()?;
        }
        let kinds = "crds,namespaces,clusterroles,mutatingwebhookconfigurations,validatingadmissionpolicies";
        let left = s.admin.kubectl("get -o name").arg(kinds).ok()?;
        ensure!(!left.contains("countersign"), "something is left:\n{left}");

        let absent = s.admin.plugin("investigate -o envelope").ok()?;
        ensure!(absent.contains(r#""kind":"infra","message":"Countersign is not installed"#), "{absent}");

        step(s, INSTALL_WITHOUT_HELM)?.ok()?;
        install::ready(&s.cluster)?;
        let image = s.admin.kubectl("get deployment countersign -o wide -n").arg(install::NAMESPACE).ok()?;
        ensure!(image.contains("/countersign:dev"), "the registry was not put in:\n{image}");
        s.bind("agent", "countersign-agent", None)?;
        s.bind("alice", "countersign-node-approver", None)?;
        let (agent, alice) = (s.agent.within("countersign-agents")?, s.alice.within("countersign-agents")?);
        let approval =
            agent.propose(&s.namespace, json!({"nodeDebug": {"node": s.node()?, "command": ["echo", "hi"]}}))?;
        alice.sign(&approval, "Approved").ok()?;
        agent.reaches(&s.namespace, RequestPhase::Succeeded)?;
        assert_eq!(alice.list::<Transcript>("")?[0].spec.untrusted_output, ["hi"]);

        let system = s.admin.within(install::NAMESPACE)?;
        let seeds = read_seeds(&system)?;
        let audit = s.admin.plugin("audit export --chain actions").ok()?;
        step(s, UNINSTALL_WITHOUT_HELM)?.ok()?;
        let kinds = "deployments,clusterroles,mutatingwebhookconfigurations,validatingadmissionpolicies";
        let remaining = system.kubectl("get -o name").arg(kinds).ok()?;
        ensure!(!remaining.contains("countersign"), "the removal left:\n{remaining}");
        step(s, INSTALL_WITHOUT_HELM)?.ok()?;
        install::ready(&s.cluster)?;
        assert_eq!(read_seeds(&system)?, seeds);
        ensure!(s.admin.plugin("audit export --chain actions").ok()?.starts_with(&audit), "audit entries were lost");
        agent.reaches(&s.namespace, RequestPhase::Succeeded).map(drop)
    })
}

/// The seed of each key generation, from which the seal key and the audit key are derived.
fn read_seeds(system: &User) -> Result<Vec<Value>> {
    let data = system.get::<Secret>("countersign-keys")?.data.unwrap_or_default();
    let generations: Vec<Value> = serde_json::from_slice(&data.get("keys.json").context("no keys.json")?.0)?;
    Ok(generations.iter().map(|generation| generation["seed"].clone()).collect())
}

#[test]
fn backup_restores_into_another_namespace_before_or_after_the_operator_starts() -> Result<()> {
    exclusive("restore", |s| {
        let namespace = s.other_namespace()?;
        let seeds = read_seeds(&s.admin.within(install::NAMESPACE)?)?;
        let audit = s.admin.plugin("audit export --chain actions").ok()?;
        for words in BACK_UP {
            step(s, words)?.in_folder(s.admin.home()).ok()?;
        }
        step(s, UNINSTALL)?.ok()?;
        let result = restore_into(s, &namespace, &seeds, &audit);
        build_step(s, UNINSTALL, &namespace)?.ok().and(result)
    })
}

fn restore_into(s: &Scenario, namespace: &str, seeds: &[Value], audit: &str) -> Result<()> {
    let system = s.admin.within(namespace)?;
    let restore = |words| build_step(s, words, namespace)?.in_folder(s.admin.home()).ok();
    let wait_for_restored_keys = || {
        wait_until("admission with the restored keys", || {
            let current_seeds = read_seeds(&system)?;
            ensure!(current_seeds.len() > seeds.len(), "no generation has the new name");
            ensure!(current_seeds.starts_with(seeds), "the restored keys were dropped");
            install::call_admission(&s.agent)
        })
    };

    restore(RESTORE_KEYS)?;
    restore(RESTORE_AUDIT)?;
    install::build_upgrade_command(&s.cluster, &format!("--namespace {namespace} --set replicas=1")).ok()?;
    wait_for_restored_keys()?;
    wait_until("an Investigation", || s.agent.plugin("investigate").ok())?;
    let restored_audit = s.alice.plugin("audit export --chain actions --operator-namespace").arg(namespace).ok()?;
    ensure!(restored_audit.starts_with(audit), "audit entries were lost");

    system.kubectl("scale deployment countersign --replicas 0").ok()?;
    system.kubectl("wait pods --for delete --timeout 3m -l").arg(install::SELECTOR).ok()?;
    system.kubectl("delete secret countersign-keys").ok()?;
    system.kubectl("scale deployment countersign --replicas 1").ok()?;
    wait_until("admission with new keys", || install::call_admission(&s.agent))?;
    restore(RESTORE_KEYS)?;
    wait_for_restored_keys()?;
    // Without `--operator-namespace`, the plugin must find the install. The export fails unless every chain verifies.
    let final_audit = wait_until("an intact audit", || s.alice.plugin("audit export --chain actions").ok())?;
    ensure!(final_audit.starts_with(audit), "audit entries were lost");
    Ok(())
}

#[test]
fn without_actions_nothing_can_be_written_and_without_replicas_nothing_hangs() -> Result<()> {
    exclusive("read-only", |s| {
        let undo = undoable(s)?;
        s.agent.investigate("look", json!({}))?;
        s.agent.propose("undo", undo.clone())?;

        let off: String =
            ActionKind::ALL.iter().map(|action| format!("--set actions.{action}.enabled=false ")).collect();
        let confined = "--set actions.rollback.enabled=true --set actions.rollback.namespaces={default}";
        install::upgrade(&s.cluster, &format!("{off} {confined}"))?;
        ensure!(writable(s, "default")?.contains(&"deployments".to_owned()));
        ensure!(!writable(s, &s.namespace)?.contains(&"deployments".to_owned()));
        s.agent.request("elsewhere", undo.clone()).refused("namespaces")?;

        install::upgrade(&s.cluster, &format!("{off} --set replicas=0"))?;
        for namespace in [&s.namespace, "default", "kube-system", "countersign-debug"] {
            assert_eq!(
                writable(s, namespace)?,
                ["events", "mutatingwebhookconfigurations/countersign"],
                "in {namespace}"
            );
        }

        let error = s.agent.request("unchecked", undo).refused("failed calling webhook")?;
        ensure!(!error.contains("/attest"), "the error shows the webhook's credential: {error}");
        let down = s.agent.plugin("investigate -o envelope").ok()?;
        ensure!(down.contains(r#""kind":"infra","message":"the Countersign operator does not answer"#), "{down}");
        s.admin.kubectl("delete investigation/look --cascade=foreground --timeout 3m").ok()?;
        s.admin.kubectl("delete namespace --timeout 3m").arg(&s.namespace).ok().map(drop)
    })
}

/// What the API server says that the operator may change in a namespace, apart from our own kinds and reviews.
fn writable(s: &Scenario, namespace: &str) -> Result<Vec<String>> {
    let review = json!({"apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectRulesReview", "spec": {"namespace": namespace}});
    let ask = s
        .admin
        .kubectl("create --validate=false -o json -f - --as system:serviceaccount:countersign-system:countersign");
    let rules =
        ask.stdin(review.to_string()).json::<SelfSubjectRulesReview>()?.status.unwrap_or_default().resource_rules;
    let harmless = ["countersign.dev", "authorization.k8s.io", "authentication.k8s.io"];
    let mut resources = Vec::new();
    for rule in rules {
        let only_reads = rule.verbs.iter().all(|verb| ["get", "list", "watch"].contains(&verb.as_str()));
        if !only_reads && !rule.api_groups.iter().flatten().all(|group| harmless.contains(&group.as_str())) {
            let names = rule.resource_names.map(|names| format!("/{}", names.join(","))).unwrap_or_default();
            resources.extend(rule.resources.into_iter().flatten().map(|resource| resource + &names));
        }
    }
    resources.sort();
    Ok(resources)
}
