//! Every action in flight while the operator is killed: once before its write lands, and once just after.

use anyhow::ensure;
use countersign_crds::{
    Approval,
    RequestPhase::{Executing, Failed, Succeeded, Verifying},
};
use countersign_e2e::{
    Result, Scenario, app, exclusive,
    install::{self, AGENTS},
    wait_until,
};
use serde_json::{Value, json};

use super::{
    ends, field,
    loans::{add_secret, labelled_role},
    mentions,
    nodes::{add_node, place},
    shells, sign, start_sleeper, taken_back, target, transcript,
};

const OPERATOR: &str = "system:serviceaccount:countersign-system:countersign";

/// Makes the operator's writes to `resources` fail, as if the API server were unwell, in place of any earlier hold.
fn hold(s: &Scenario, name: &str, resources: &[&str]) -> Result<()> {
    let rule = json!({"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["CREATE", "UPDATE", "DELETE"], "resources": ([resources, &["serviceaccounts"]].concat())});
    let held = format!(
        "request.?name.orValue('') == 'probe' || (request.userInfo.username == '{OPERATOR}' && !request.dryRun \
         && request.?namespace.orValue('') != '{}')",
        install::NAMESPACE
    );
    let webhook = json!({
        "name": format!("{name}.example.com"),
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"service": {"namespace": s.namespace, "name": "absent"}},
        "rules": [rule],
        "matchConditions": [{"name": "held", "expression": held}],
    });
    let kind = "ValidatingWebhookConfiguration";
    let (version, metadata) = ("admissionregistration.k8s.io/v1", json!({"name": s.namespace}));
    s.admin.apply(json!({"apiVersion": version, "kind": kind, "metadata": metadata, "webhooks": [webhook]})).ok()?;
    wait_until("the hold", || s.admin.kubectl("create serviceaccount probe --dry-run=server").refused(name)).map(drop)
}

fn kill_operator(s: &Scenario) -> Result<()> {
    s.admin.kubectl("delete pods --grace-period 1 -n").args([install::NAMESPACE, "-l", install::SELECTOR]).ok()?;
    install::ready(&s.cluster)
}

/// A request, and the field of an object that shows its write.
struct Flight {
    approval: Approval,
    object: String,
    path: &'static str,
    written: &'static str,
}

fn prepare(s: &Scenario) -> Result<Vec<Flight>> {
    for name in ["restart", "scale", "limit"] {
        s.admin.apply(app::workload("Deployment", name)).ok()?;
    }
    for name in ["edit", "doomed"] {
        s.admin.kubectl("create configmap").arg(name).ok()?;
    }
    let (open, closed, full) = (add_node(s, "open")?, add_node(s, "closed")?, add_node(s, "full")?);
    s.admin.kubectl("cordon").arg(&closed).ok()?;
    place(s, &full, "evicted", true)?;
    add_secret(s, "long")?;
    start_sleeper(s, "box")?;

    let deployment = |name| (target("Deployment", name), format!("deployment/{name}"));
    let [restart, scale, limit] = ["restart", "scale", "limit"].map(deployment);
    let (cordoned, agents) = (".spec.unschedulable", s.agent.within(AGENTS)?);
    let flights: [(&str, Value, String, &'static str, &'static str); 10] = [
        (
            "restart",
            json!({"target": restart.0}),
            restart.1,
            "..annotations.deployment\\.kubernetes\\.io/revision",
            "2",
        ),
        ("scale", json!({"target": scale.0, "replicas": 0}), scale.1, ".spec.replicas", "0"),
        ("setResources", json!({"target": limit.0, "limits": {"memory": "64Mi"}}), limit.1, "..limits.memory", "64Mi"),
        ("editConfigMap", json!({"name": "edit", "set": {"a": "1"}}), "configmap/edit".into(), ".data.a", "1"),
        (
            "delete",
            json!({"target": target("ConfigMap", "doomed")}),
            "configmaps".into(),
            ".items[?(@.metadata.name=='doomed')].kind",
            "",
        ),
        ("cordon", json!({"node": open}), format!("node/{open}"), cordoned, "true"),
        ("uncordon", json!({"node": closed}), format!("node/{closed}"), cordoned, ""),
        ("drain", json!({"node": full}), format!("node/{full}"), cordoned, "true"),
        (
            "debugContainer",
            json!({"pod": "box", "command": ["echo", "once"]}),
            "pod/box".into(),
            ".spec.ephemeralContainers[*].image",
            app::IMAGE,
        ),
        (
            "readSecret",
            json!({"name": "long", "minutes": 30}),
            "roles".into(),
            ".items[?(@.rules[0].resourceNames[0]=='long')].kind",
            "Role",
        ),
    ];
    let propose = |(action, parameters, object, path, written): (&str, Value, _, _, _)| {
        let agent = if parameters["node"].is_string() { &agents } else { &s.agent };
        let approval =
            agent.propose(&format!("{}-{}", s.namespace, action.to_lowercase()), json!({action: parameters}))?;
        Ok(Flight { approval, object, path, written })
    };
    flights.into_iter().map(propose).collect()
}

fn check_written(s: &Scenario, flights: &[Flight], expected: bool) -> Result<()> {
    for Flight { object, path, written, .. } in flights {
        let found = field(s, object, path)?;
        ensure!((found == *written) == expected, "{path} of {object} is {found:?}");
    }
    Ok(())
}

#[test]
fn every_action_happens_once_however_the_operator_dies() -> Result<()> {
    exclusive("crashes", |s| {
        s.delete_afterwards(&format!("validatingwebhookconfiguration/{}", s.namespace));
        let flights = prepare(s)?;
        s.admin.apply(labelled_role("countersign-loan-unsealed", "unsealed")).ok()?;
        add_secret(s, "brief")?;
        let brief = s.agent.propose("brief", json!({"readSecret": {"name": "brief", "minutes": 1}}))?;
        sign(s, &brief, Succeeded)?;
        start_sleeper(s, "counter")?;
        let count = json!({"pod": "counter", "command": ["sh", "-c", "echo ran >> /tmp/runs; sleep 600"], "timeoutSeconds": 900});
        let exec = s.agent.propose("exec", json!({"exec": count}))?;
        sign(s, &exec, Verifying)?;
        let runs = || s.admin.kubectl("exec counter -- cat /tmp/runs").ok();
        wait_until("the command to start", runs)?;
        start_sleeper(s, "desk")?;
        let shell = s.agent.propose("shell", json!({"debugContainer": {"pod": "desk", "interactive": true}}))?;
        s.alice.sign(&shell, "Approved").ok()?;
        let terminal = shells::enter(s, &shell)?;

        hold(s, "writes", &["deployments", "configmaps", "nodes", "pods/ephemeralcontainers", "pods", "roles"])?;
        let on_node = json!({"nodeDebug": {"node": s.node()?, "command": ["echo", "once"]}});
        let on_node = s.agent.within(AGENTS)?.propose(&s.namespace, on_node)?;
        let approvals = || flights.iter().map(|flight| &flight.approval).chain([&on_node]);
        for approval in approvals() {
            sign(s, approval, Executing)?;
        }
        kill_operator(s)?;
        check_written(s, &flights, false)?;
        assert_eq!(ends(s, &exec, Failed)?.reason, "OutcomeUnknown");

        hold(s, "statuses", &["remediationrequests/status"])?;
        wait_until("every write", || check_written(s, &flights, true))?;
        kill_operator(s)?;
        // A second write to any of them would now fail its request by timing out.
        hold(s, "repeats", &["deployments", "configmaps", "nodes", "pods/ephemeralcontainers"])?;
        for approval in approvals() {
            let status = ends(s, approval, Succeeded)?;
            if status.transcript_ref.is_some() {
                let reader = s.alice.within(approval.metadata.namespace.as_deref().unwrap_or_default())?;
                assert_eq!(transcript(&reader, &status)?.untrusted_output, ["once"]);
            }
        }
        check_written(s, &flights, true)?;
        s.admin.kubectl("get pod evicted").refused("not found")?;
        assert_eq!(runs()?, "ran\n");
        taken_back(s, &brief)?;
        terminal.enter("exit")?;
        mentions(&transcript(&s.alice, &ends(s, &shell, Succeeded)?)?.untrusted_output, "42-answers")?;
        taken_back(s, &shell)?;

        s.agent.kubectl("get secret long").ok()?;
        install::upgrade(&s.cluster, "--set replicas=0")?;
        s.admin.kubectl("delete remediationrequest").arg(format!("{}-readsecret", s.namespace)).ok()?;
        install::upgrade(&s.cluster, "--set replicas=1,actions.restart.enabled=false")?;
        wait_until("the loan to end", || s.agent.kubectl("get secret long").refused("orbidden"))?;
        s.admin.kubectl("get role countersign-loan-unsealed").ok()?;
        let restart = json!({"restart": {"target": target("Deployment", "restart")}});
        s.agent.request("off", restart).refused("actions.restart.enabled=true").map(drop)
    })
}
