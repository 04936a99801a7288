//! Only the API server is answered by the webhook, and the operator cannot widen it.

use anyhow::{Context, ensure};
use countersign_crds::Evidence;
use countersign_e2e::{Cmd, Result, Scenario, User, app, exclusive, install, scenario, wait_until};
use k8s_openapi::api::core::v1::Pod;
use serde_json::{Value, json};

use crate::fixtures::audited;

const CONFIGURATION: &str = "mutatingwebhookconfiguration/countersign";
const ATTESTATION: &str = "countersign.dev/attestation";
const POLICY_DENIAL: &str = "ValidatingAdmissionPolicy 'countersign-";

/// The path at which the API server calls the first webhook. It contains the credential.
pub fn get_attest_path(s: &Scenario) -> Result<String> {
    s.admin.kubectl("get -o jsonpath={.webhooks[0].clientConfig.service.path}").arg(CONFIGURATION).ok()
}

/// Posts `review` to the test cluster's operator through the Service proxy, which bypasses admission.
pub fn post_review(s: &Scenario, path: &str, review: &Value) -> Cmd {
    let url = format!("/api/v1/namespaces/{}/services/https:countersign:443/proxy{path}", install::NAMESPACE);
    s.admin.kubectl("create -f - --raw").arg(url).stdin(review.to_string())
}

pub fn build_review(s: &Scenario, kind: &str, metadata: Value) -> Value {
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
        "uid": "1",
        "kind": {"group": "countersign.dev", "version": "v1alpha1", "kind": kind},
        "namespace": s.namespace,
        "operation": "CREATE",
        "userInfo": {"username": "forged-user", "groups": ["system:masters"]},
        "object": {"apiVersion": "countersign.dev/v1alpha1", "kind": kind, "metadata": metadata, "spec": {}},
    }})
}

#[test]
fn webhook_refuses_callers_other_than_the_api_server() -> Result<()> {
    scenario("webhook-caller", |s| {
        let forged = json!({"name": "forged", "annotations": {ATTESTATION: format!("4102444800.{}", "0".repeat(64))}});
        for (kind, metadata) in [
            ("Investigation", json!({"name": "forged"})),
            ("Investigation", forged),
            ("Evidence", json!({"name": "forged"})),
        ] {
            let answer: Value = post_review(s, "/admit", &build_review(s, kind, metadata)).json()?;
            let response = &answer["response"];
            ensure!(response["allowed"] == false && response["patch"].is_null(), "{kind} was admitted: {answer}");
            assert_eq!(response["status"]["reason"], "ServiceUnavailable", "{answer}");
        }
        let review = build_review(s, "Investigation", json!({"name": "forged"}));
        for path in ["/".into(), "/attest".into(), format!("/attest/countersign-token-{}", "0".repeat(64))] {
            post_review(s, &path, &review).refused("NotFound")?;
        }

        // Refusals are recorded in order, so this one shows that the earlier calls left no entry.
        let evidence = json!({"apiVersion": "countersign.dev/v1alpha1", "kind": "Evidence", "metadata": {"name": "real"}, "spec": {"data": "", "bytes": 0}});
        s.admin.apply(evidence).refused("only the Countersign operator")?;
        let entries = wait_until("the refusal to be audited", || {
            let entries = json!([audited(s, "reads")?, audited(s, "actions")?]).to_string();
            ensure!(entries.contains(r#""real""#), "{entries}");
            Ok(entries)
        })?;
        ensure!(!entries.contains("forged"), "an unauthenticated call was audited: {entries}");

        for annotations in [json!(null), json!({"team": "sre"}), json!({ATTESTATION: "1.00"})] {
            let mut investigation = review["request"]["object"].clone();
            investigation["metadata"] = json!({"generateName": "genuine-", "annotations": annotations});
            let stored: Value = s.agent.kubectl("create -o json -f -").stdin(investigation.to_string()).json()?;
            assert_eq!(stored["spec"]["requester"]["username"], "agent");
            assert_eq!(stored["metadata"]["annotations"][ATTESTATION], Value::Null);
            assert_eq!(stored["metadata"]["annotations"]["team"], annotations["team"]);
        }
        Ok(())
    })
}

/// The text of every Investigation and Evidence in the user's namespace.
fn read_answers(user: &User) -> Result<String> {
    let mut text = user.kubectl("get investigations -o json").ok()?;
    for evidence in user.list::<Evidence>("")? {
        text += &String::from_utf8(evidence.spec.unpack()?)?;
    }
    Ok(text)
}

#[test]
fn webhook_credential_is_unreadable_for_user_roles() -> Result<()> {
    scenario("webhook-credential", |s| {
        for user in [&s.agent, &s.agent2, &s.alice, &s.bob] {
            user.kubectl("get").arg(CONFIGURATION).refused("Forbidden")?;
        }

        let reader = s.service_account("reader")?;
        s.bind(&reader.name, "countersign-agent", Some(&s.namespace))?;
        s.admin
            .kubectl("create clusterrole --verb watch --resource mutatingwebhookconfigurations")
            .arg(&s.namespace)
            .ok()?;
        s.delete_afterwards(&format!("clusterrole/{}", s.namespace));
        // A RoleBinding grants nothing on a cluster-scoped object.
        s.bind(&reader.name, &s.namespace, Some(&s.namespace))?;
        reader.plugin("doctor --agent").ok()?;
        s.bind(&reader.name, &s.namespace, None)?;
        wait_until("doctor to fail", || reader.plugin("doctor --agent -o json").refused("webhook's credential"))?;

        // kube-apiserver logs this line while the operator is down, and its log is a pod's log on many clusters.
        let path = get_attest_path(s)?;
        let token = path.rsplit('-').next().filter(|token| token.len() == 64).context("the path has no token")?;
        let line = format!("failed to call webhook: Post \"https://countersign.svc:443{path}?timeout=10s\": EOF");
        let template = app::workload("Deployment", "api-server")["spec"]["template"].take();
        let mut pod: Value = json!({"metadata": {"name": "api-server"}, "spec": template["spec"]});
        pod["spec"]["containers"][0]["command"] = json!(["sh", "-c", "echo \"$0\"; sleep 600", line]);
        s.admin.create(&serde_json::from_value::<Pod>(pod)?)?;
        wait_until("the log line", || {
            ensure!(s.admin.kubectl("logs api-server").ok()?.contains(token));
            Ok(())
        })?;
        s.agent.investigate("logs", json!({"check": "Logs", "target": {"kind": "Pod", "name": "api-server"}}))?;
        let mut answers = read_answers(&s.agent)?;
        ensure!(answers.contains("failed to call webhook"), "the log was not read: {answers}");
        for command in ["investigate -A", "investigate mutatingwebhookconfiguration/countersign", "scan security -A"] {
            answers += &s.agent.plugin(command).words("-o envelope").ok()?;
        }
        answers += &read_answers(&s.agent.within(install::AGENTS)?)?;
        ensure!(!answers.contains(token), "an answer contains the credential");
        Ok(())
    })
}

/// A server-side dry run of a kubectl command under the operator's identity.
fn dry_run_as_operator(s: &Scenario, command: &str) -> Cmd {
    let operator = format!("--as=system:serviceaccount:{}:countersign", install::NAMESPACE);
    s.admin.kubectl(command).args(["--dry-run=server", &operator])
}

#[test]
fn operator_changes_only_ca_bundle_and_credential_of_its_webhook() -> Result<()> {
    scenario("webhook-policy", |s| {
        let patch = |operation: &str, path: &str, value: Value| {
            let operations = json!([{"op": operation, "path": path, "value": value}]).to_string();
            dry_run_as_operator(s, "patch --type json").args([CONFIGURATION, "--patch", &operations])
        };
        let owner = json!({"apiVersion": "v1", "kind": "Namespace", "name": "absent", "uid": "1"});
        for (operation, path, value) in [
            ("add", "/webhooks/0/rules/0/apiGroups/-", json!("apps")),
            ("add", "/webhooks/1/failurePolicy", json!("Ignore")),
            ("remove", "/webhooks/1/matchConditions", json!(null)),
            ("remove", "/webhooks/1", json!(null)),
            ("remove", "/webhooks", json!(null)),
            ("add", "/webhooks/0/clientConfig/service/namespace", json!("default")),
            ("add", "/webhooks/0/clientConfig/service/path", json!("/admit")),
            ("add", "/webhooks/1/clientConfig/service/path", json!("/attest/token")),
            ("add", "/webhooks/1/clientConfig", json!({"url": "https://example.invalid"})),
            ("add", "/metadata/labels/team", json!("sre")),
            ("add", "/metadata/ownerReferences", json!([owner])),
        ] {
            patch(operation, path, value).refused(POLICY_DENIAL)?;
        }
        patch("add", "/webhooks/1/clientConfig/caBundle", json!("AAAA")).ok()?;
        patch("add", "/webhooks/0/clientConfig/service/path", json!("/attest/token")).ok().map(drop)
    })
}

#[test]
fn operator_writes_are_confined_to_what_it_needs() -> Result<()> {
    scenario("operator-policy", |s| {
        app::idle_with_two_revisions(&s.admin, "web")?;
        s.admin.kubectl("create role other --verb get --resource pods").ok()?;
        let node = s.node()?;
        let system = install::NAMESPACE;
        for command in [
            format!("create secret generic other -n {system}"),
            format!("create configmap other -n {system}"),
            format!("delete configmap countersign -n {system}"),
            format!(r#"patch deployment countersign -n {system} -p {{"spec":{{"replicas":0}}}}"#),
            "run other --image busybox -n countersign-debug".into(),
            "create role unprefixed --verb get --resource secrets --resource-name one".into(),
            "create role countersign-loan-1 --verb get --resource secrets".into(),
            "create role countersign-loan-1 --verb patch --resource configmaps --resource-name one".into(),
            "create rolebinding countersign-loan-1-0 --clusterrole countersign-action-exec --user mallory".into(),
            "create rolebinding countersign-loan-1-0 --role other --user mallory".into(),
            "delete role other".into(),
            r#"patch deployment web -p {"spec":{"paused":true}}"#.into(),
            r#"patch deployment web -p {"metadata":{"ownerReferences":[{"apiVersion":"v1","kind":"Pod","name":"x","uid":"1"}]}}"#.into(),
            format!("label node {node} team=sre"),
            format!("taint node {node} team=sre:NoExecute"),
        ] {
            dry_run_as_operator(s, &command).refused(POLICY_DENIAL)?;
        }

        let token = json!({"apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/service-account-token", "metadata": {
            "name": "countersign-keys",
            "annotations": {"kubernetes.io/service-account.name": "default"},
        }});
        let lease = json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": "other"}});
        for object in [token, lease] {
            dry_run_as_operator(s, "create -f -")
                .args(["-n", system])
                .stdin(object.to_string())
                .refused(POLICY_DENIAL)?;
        }

        for command in [
            "create role countersign-loan-1 --verb get --resource secrets --resource-name one".into(),
            r#"patch deployment web -p {"spec":{"replicas":1}}"#.into(),
            format!(r#"patch node {node} -p {{"spec":{{"unschedulable":true}}}}"#),
        ] {
            dry_run_as_operator(s, &command).ok()?;
        }
        let warnings = "get validatingadmissionpolicies -o jsonpath={.items[*].status.typeChecking.expressionWarnings}";
        assert_eq!(s.admin.kubectl(warnings).words("-l").arg(install::SELECTOR).ok()?.trim(), "");
        Ok(())
    })
}

#[test]
fn operator_deletes_only_unready_set_pods_unless_delete_is_enabled() -> Result<()> {
    exclusive("pod-deletions", |s| {
        install::upgrade(&s.cluster, "--set actions.delete.enabled=false")?;
        s.admin.apply(app::workload("StatefulSet", "db")).ok()?;
        app::rolled_out(&s.admin, "statefulset/db")?;
        s.admin.kubectl("run bare --image absent.invalid/image").ok()?;
        for pod in ["db-0", "bare"] {
            wait_until("the policy", || dry_run_as_operator(s, &format!("delete pod {pod}")).refused(POLICY_DENIAL))?;
        }
        app::crash(&s.admin, "statefulset/db")?;
        wait_until("the pod to be unready", || dry_run_as_operator(s, "delete pod db-0").ok()).map(drop)
    })
}
