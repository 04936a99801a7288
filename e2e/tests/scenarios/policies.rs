//! CountersignPolicy, the gate's second look, and the guards against an agent that loops.

use std::thread;

use anyhow::ensure;
use countersign_crds::{Approval, RemediationRequest, RequestPhase, RequestSpec};
use countersign_e2e::{Result, Scenario, User, app, run_parallel, scenario, wait_until};
use kube::ResourceExt;
use serde_json::{Value, json};

use crate::fixtures::{audited, pending, policy, rolled_back};

/// Makes a request that the controller refuses, and returns its reason and message.
fn refused(s: &Scenario, name: &str, action: Value) -> Result<(String, String)> {
    s.agent.request(name, action).ok()?;
    let status = s.agent.reaches(name, RequestPhase::Refused)?;
    ensure!(status.approval_ref.is_none(), "{name} was put before the approvers");
    Ok((status.reason, status.message))
}

#[test]
fn two_signers_at_once_both_count_and_the_action_runs_once() -> Result<()> {
    scenario("at-once", |s| {
        policy(s, json!({"quorum": 2, "signerGroups": ["sre"]}))?;
        let approval = pending(s, &s.agent, "web")?;
        let outsider = s.new_user(&format!("{}-outsider", s.namespace), "developers")?;
        s.bind(&outsider.name, "countersign-approver", Some(&s.namespace))?;
        outsider.sign(&approval, "Approved").refused("one of the groups \"sre\"")?;

        let signings = [&s.alice, &s.bob].map(|person| person.sign(&approval, "Approved"));
        thread::scope(|threads| {
            let running = signings.map(|signing| threads.spawn(|| signing.ok()));
            running
                .into_iter()
                .try_for_each(|signing| signing.join().map_err(|_| anyhow::anyhow!("panicked"))?.map(drop))
        })?;
        s.agent.reaches("web", RequestPhase::Succeeded)?;
        let mut entries = audited(s, "actions")?;
        entries.retain(|entry| entry["kind"] != "Policy");
        assert_eq!(
            Vec::from_iter(entries.iter().map(|entry| &entry["kind"])),
            ["Request", "Plan", "Signature", "Signature", "Intent", "Outcome"]
        );
        let outcome = &entries[5];
        assert_eq!(
            (outcome["signers"].as_array().map(Vec::len), &outcome["diff"]),
            (Some(2), &json!(approval.spec.plan.diff))
        );
        Ok(())
    })
}

#[test]
fn a_right_revoked_or_a_policy_tightened_after_signing_stops_the_action() -> Result<()> {
    scenario("second-look", |s| {
        policy(s, json!({"quorum": 2}))?;
        let leaver = s.new_user(&format!("{}-leaver", s.namespace), "sre")?;
        let binding = s.bind(&leaver.name, "countersign-approver", Some(&s.namespace))?;
        let revoked = pending(s, &s.agent, "revoked")?;
        leaver.sign(&revoked, "Approved").ok()?;
        s.admin.kubectl("delete").arg(binding).ok()?;
        wait_until("the right to go", || leaver.kubectl("get approvals").refused("orbidden"))?;
        s.alice.sign(&revoked, "Approved").ok()?;
        assert_eq!(s.agent.reaches("revoked", RequestPhase::Refused)?.reason, "SignerRevoked");

        let tightened = pending(s, &s.agent, "tightened")?;
        s.bob.sign(&tightened, "Approved").ok()?;
        policy(s, json!({"quorum": 3}))?;
        s.alice.sign(&tightened, "Approved").ok()?;
        assert_eq!(s.agent.reaches("tightened", RequestPhase::Stale)?.reason, "PolicyChanged");
        ensure!(!rolled_back(s, "revoked")? && !rolled_back(s, "tightened")?);

        s.admin.kubectl("delete countersignpolicy").arg(&s.namespace).ok()?;
        let admin = s.admin.kubectl("auth whoami -o jsonpath={.status.userInfo.username}").ok()?;
        wait_until("the policy's history in the audit", || {
            let entries = audited(s, "actions")?;
            let history: Vec<_> = entries
                .iter()
                .filter(|entry| entry["kind"] == "Policy")
                .map(|entry| json!([entry["reason"], entry["actor"]]))
                .collect();
            ensure!(
                json!(history) == json!([["InForce", admin], ["InForce", admin], ["Deleted", null]]),
                "{history:?}"
            );
            Ok(())
        })
    })
}

#[test]
fn a_policy_refuses_and_a_cooldown_holds_the_next_action_back() -> Result<()> {
    scenario("cooldown", |s| {
        policy(s, json!({"cooldown": "1h"}))?;
        s.alice.sign(&pending(s, &s.agent, "web")?, "Approved").ok()?;
        s.agent.reaches("web", RequestPhase::Succeeded)?;
        assert_eq!(refused(s, "too-soon", app::undo("web"))?.0, "Cooldown");

        pending(s, &s.agent, "other")?;
        policy(s, json!({"refuse": true}))?;
        let (reason, message) = refused(s, "frozen", app::undo("other"))?;
        ensure!(reason == "PolicyRefuses" && message.contains(&s.namespace), "{message}");
        ensure!(policy(s, json!({"quorum": 0})).is_err_and(|error| error.to_string().contains("without a person")));
        Ok(())
    })
}

#[test]
fn a_duplicate_points_to_the_pending_request_and_denials_pause_only_their_requester() -> Result<()> {
    scenario("loops", |s| {
        let first = pending(s, &s.agent, "web")?;
        let same_change = json!({"rollback": {"target": {"kind": "Deployment", "name": "web"}, "toRevision": 1}});
        let (reason, message) = refused(s, "again", same_change)?;
        ensure!(reason == "Duplicate" && message.contains(&first.name_any()), "{message}");

        let deny = |name: &str, approval: &Approval| {
            s.alice.sign(approval, "Denied").ok()?;
            s.agent.reaches(name, RequestPhase::Denied)
        };
        deny("web", &first)?;
        for name in ["second", "third"] {
            deny(name, &s.agent.propose(name, app::undo("web"))?)?;
        }
        assert_eq!(refused(s, "fourth", app::undo("web"))?.0, "Paused");
        s.agent2.propose("someone-else", app::undo("web")).map(drop)
    })
}

#[test]
fn one_action_runs_on_a_target_at_a_time_and_a_signature_does_not_keep() -> Result<()> {
    scenario("one-at-a-time", |s| {
        app::deploy(&s.admin, "web")?;
        let pod = s.admin.kubectl("get pods -o jsonpath={.items[0].metadata.name}").ok()?;
        let shell = json!({"debugContainer": {"pod": pod, "command": ["sleep", "600"], "timeoutSeconds": 600}});
        s.alice.sign(&s.agent.propose("first", shell)?, "Approved").ok()?;
        s.agent.reaches("first", RequestPhase::Verifying)?;

        policy(s, json!({"startWithin": "2s"}))?;
        let command = json!({"exec": {"pod": pod, "command": ["touch", "/tmp/ran"]}});
        s.alice.sign(&s.agent.propose("second", command)?, "Approved").ok()?;
        assert_eq!(s.agent.reaches("second", RequestPhase::Expired)?.reason, "NotStarted");
        s.admin.kubectl("exec").arg(&pod).words("-- ls /tmp/ran").refused("No such file")?;
        s.agent.reaches("first", RequestPhase::Verifying).map(drop)
    })
}

#[test]
fn one_requester_cannot_fill_the_inbox() -> Result<()> {
    /// As `e2e/values.yaml` sets it.
    const LIMIT: usize = 100;
    scenario("inbox-limit", |s| {
        let eager = s.new_user(&format!("{}-eager", s.namespace), "agents")?;
        s.bind(&eager.name, "countersign-agent", Some(&s.namespace))?;
        app::idle_with_two_revisions(&s.admin, "web")?;
        for replicas in 1..=LIMIT + 3 {
            let scale = json!({"scale": {"target": {"kind": "Deployment", "name": "web"}, "replicas": replicas}});
            let request = RemediationRequest::new(
                &format!("to-{replicas}"),
                RequestSpec::new("more", serde_json::from_value(scale)?),
            );
            wait_until("the binding", || eager.create(&request))?;
        }
        wait_until("all to be answered", || {
            let requests = eager.list::<RemediationRequest>("")?;
            let count = |reason| {
                requests.iter().filter(|it| it.status.as_ref().is_some_and(|status| status.reason == reason)).count()
            };
            ensure!((count("AwaitingApproval"), count("TooManyPending")) == (LIMIT, 3));
            Ok(())
        })?;
        s.agent.propose("someone-else", app::undo("web")).map(drop)
    })
}

#[test]
fn one_requesters_slow_plans_delay_nobody_else() -> Result<()> {
    scenario("slow-plans", |s| {
        let slow_namespace = s.other_namespace()?;
        let (admin, requester) = (s.admin.within(&slow_namespace)?, s.new_user(&slow_namespace, "agents")?);
        s.bind(&requester.name, "countersign-agent", Some(&slow_namespace))?;
        let requester = requester.within(&slow_namespace)?;
        app::idle_with_two_revisions(&admin, "web")?;
        app::idle_with_two_revisions(&s.admin, "web")?;
        block_deployment_updates(s, &admin)?;
        wait_until("the binding", || requester.kubectl("get remediationrequests").ok())?;
        run_parallel(SLOW_PLAN_COUNT, 1..=SLOW_PLAN_COUNT, |replicas| {
            let scale = json!({"scale": {"target": {"kind": "Deployment", "name": "web"}, "replicas": replicas}});
            let spec = RequestSpec::new("slow", serde_json::from_value(scale)?);
            requester.create(&RemediationRequest::new(&format!("slow-{replicas}"), spec))
        })?;

        s.agent.propose("fast", app::undo("web"))?;
        // A slow plan gets a status when its dry run times out. In a shared queue, "fast" would come after all of them.
        let requests = requester.list::<RemediationRequest>("")?;
        let planned_count = requests.iter().filter(|request| request.status.is_some()).count();
        ensure!(planned_count < SLOW_PLAN_COUNT / 2, "{planned_count} slow plans were finished first");
        Ok(())
    })
}

const SLOW_PLAN_COUNT: usize = 24;

/// Sends every update of a Deployment in `admin`'s namespace to a webhook that does not answer within its timeout.
fn block_deployment_updates(s: &Scenario, admin: &User) -> Result<()> {
    let name = &admin.namespace;
    admin.kubectl("run silent --image").arg(app::IMAGE).words("-- nc -ll -p 8443 -e sleep 60").ok()?;
    admin.kubectl("expose pod silent --port 443 --target-port 8443").ok()?;
    admin.kubectl("wait pod/silent --for condition=Ready --timeout 3m").ok()?;
    s.delete_afterwards(&format!("validatingwebhookconfiguration/{name}"));
    let webhook = json!({
        "name": "silent.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "failurePolicy": "Ignore",
        "timeoutSeconds": 8,
        "clientConfig": {"service": {"namespace": name, "name": "silent"}},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}},
        "rules": [{"apiGroups": ["apps"], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["deployments"]}],
    });
    let kind = "ValidatingWebhookConfiguration";
    let configuration = json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": name}, "webhooks": [webhook]});
    admin.apply(configuration).ok()?;
    wait_until("the webhook to block", || {
        let update = admin.patch("deployment/web", json!({"spec": {"minReadySeconds": 1}}));
        ensure!(update.words("--dry-run=server --request-timeout 3s").ok().is_err());
        Ok(())
    })
}
