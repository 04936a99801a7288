//! Who can sign, and how.

use anyhow::{Context, ensure};
use countersign_crds::{Approval, Decision, Identity, RequestPhase};
use countersign_e2e::{Cmd, Result, User, app, scenario, wait_until};
use serde_json::json;

use crate::fixtures::{pending, policy, rolled_back};

#[test]
fn a_stranger_the_requester_and_a_service_account_cannot_sign() -> Result<()> {
    scenario("signers", |s| {
        // Bob asks, so that the requester holds every right that a signer needs.
        s.bind("bob", "countersign-agent", Some(&s.namespace))?;
        let approval = pending(s, &s.bob, "web")?;
        let robot = s.service_account("robot")?;
        let cloud_robot = s.new_user(&format!("{}@ci.iam.gserviceaccount.com", s.namespace), "sre")?;
        for powerful in [&robot, &cloud_robot] {
            s.bind(&powerful.name, "cluster-admin", Some(&s.namespace))?;
        }
        s.admin.kubectl("create role patcher --verb get,patch --resource approvals").ok()?;
        s.admin.kubectl("create rolebinding patcher --role patcher --user mallory").ok()?;

        for decision in ["Approved", "Denied"] {
            s.agent.sign(&approval, decision).refused("orbidden")?;
            s.mallory.sign(&approval, decision).refused("lacks the verb approve on remediationrequests/rollback")?;
            s.bob.sign(&approval, decision).refused("the requester cannot sign")?;
            robot.sign(&approval, decision).refused("only a person can sign")?;
            cloud_robot.sign(&approval, decision).refused("only a person can sign")?;
        }
        assert_eq!(s.bob.approval_of("web")?.spec, approval.spec);
        assert!(!rolled_back(s, "web")?);

        s.alice.sign(&approval, "Approved").ok()?;
        s.bob.reaches("web", RequestPhase::Succeeded)?;
        assert!(rolled_back(s, "web")?);
        Ok(())
    })
}

#[test]
fn nothing_runs_once_denied_withdrawn_or_expired() -> Result<()> {
    scenario("unsigned", |s| {
        let denied = pending(s, &s.agent, "denied")?;
        s.alice.sign(&denied, "Denied").ok()?;
        s.agent.reaches("denied", RequestPhase::Denied)?;
        s.bob.sign(&denied, "Approved").refused("final")?;

        let deleted = pending(s, &s.agent, "deleted")?.metadata.name.context("no name")?;
        s.admin.kubectl("delete approval").arg(&deleted).ok()?;
        assert_eq!(s.agent.reaches("deleted", RequestPhase::Denied)?.reason, "ApprovalDeleted");
        s.admin.kubectl("get approval").arg(&deleted).refused("NotFound")?;

        policy(s, json!({"decideWithin": "1s"}))?;
        app::idle_with_two_revisions(&s.admin, "expired")?;
        s.agent.request("expired", app::undo("expired")).ok()?;
        let expired = s.agent.reaches("expired", RequestPhase::Expired)?.approval_ref.context("no Approval")?;
        s.alice.sign(&s.alice.get(&expired.name)?, "Approved").refused("Expired")?;

        for name in ["denied", "deleted", "expired"] {
            ensure!(!rolled_back(s, name)?, "{name} was rolled back");
        }
        Ok(())
    })
}

#[test]
fn five_people_sign_by_patch_edit_replace_and_both_kinds_of_apply() -> Result<()> {
    scenario("ways", |s| {
        policy(s, json!({"quorum": 5}))?;
        let approval = pending(s, &s.agent, "web")?;
        let name = approval.metadata.name.as_deref().context("no name")?;
        let minimal = json!({"apiVersion": "countersign.dev/v1alpha1", "kind": "Approval", "metadata": {"name": name}, "spec": {"decision": "Approved"}});
        let person = |way: &str| {
            let user = s.new_user(&format!("{}-{way}@example.com", s.namespace), "sre")?;
            s.bind(&user.name, "countersign-approver", Some(&s.namespace))?;
            anyhow::Ok(user)
        };

        s.alice.sign(&approval, "Approved").arg("--dry-run=server").ok()?;
        let first = s
            .alice
            .patch(&format!("approval/{name}"), json!({"spec": {"decision": "Approved", "comment": "seen it"}}))
            .output()?;
        ensure!(first.stderr.contains("1 of the 5"), "{}", first.stderr);
        s.alice.sign(&approval, "Approved").refused("already signed")?;
        s.bob.kubectl("edit approval").arg(name).env("KUBE_EDITOR", "sed -i /decision:/s/Pending/Approved/").ok()?;
        person("replace")?.kubectl("replace -f -").stdin(minimal.to_string()).ok()?;
        person("apply")?.apply(&minimal).ok()?;
        let waiting = s.agent.approval_of("web")?.spec;
        assert_eq!(
            (waiting.decision, waiting.signatures.len(), &waiting.plan),
            (Decision::Pending, 4, &approval.spec.plan)
        );
        assert!(!rolled_back(s, "web")?);

        person("server-side")?.apply(&minimal).arg("--server-side").ok()?;
        s.agent.reaches("web", RequestPhase::Succeeded)?;
        let comments: Vec<_> =
            s.agent.get::<Approval>(name)?.spec.signatures.into_iter().map(|it| it.comment).collect();
        assert_eq!(comments, ["seen it", "", "", "", ""]);
        Ok(())
    })
}

#[test]
fn a_namespaces_approver_signs_what_a_cluster_wide_agent_asks_there_and_a_quota_hangs_nothing() -> Result<()> {
    scenario("inbox-role", |s| {
        let (agents, name) = ("countersign-agents", &s.namespace);
        let (agent, local) = (s.agent.within(agents)?, s.new_user(&format!("{name}-local"), "sre")?);
        s.bind(&local.name, "countersign-approver", Some(name))?;
        let binding = s.bind(&local.name, "countersign-inbox", Some(agents))?;
        app::idle_with_two_revisions(&s.admin, "web")?;
        let approval = agent
            .propose(name, json!({"rollback": {"target": {"kind": "Deployment", "name": "web", "namespace": name}}}))?;
        local.sign(&approval, "Approved").ok()?;
        agent.reaches(name, RequestPhase::Succeeded)?;
        local.within(agents)?.kubectl("get transcripts").refused("orbidden")?;
        s.admin.within(agents)?.kubectl("delete").arg(binding).ok()?;

        s.admin.kubectl("create quota none --hard count/approvals.countersign.dev=0").ok()?;
        s.admin.kubectl("wait quota/none --for jsonpath={.status.hard} --timeout 3m").ok()?;
        s.agent.request("blocked", app::undo("web")).ok()?;
        assert_eq!(s.agent.reaches("blocked", RequestPhase::Refused)?.reason, "ApprovalRefused");
        Ok(())
    })
}

#[test]
fn only_an_eligible_signer_sees_the_whole_diff_and_no_agent_sees_a_signers_groups() -> Result<()> {
    scenario("reveal", |s| {
        const TOKEN: &str = "q8ZrT2vLx9KpW4mNc7HsB3yD";
        app::idle_with_two_revisions(&s.admin, "web")?;
        s.admin.kubectl("set env deployment/web REQUIRE_AUTH=off").arg(format!("API_TOKEN={TOKEN}")).ok()?;
        app::rolled_out(&s.admin, "deployment/web")?;
        s.admin.kubectl("set env deployment/web REQUIRE_AUTH- API_TOKEN-").ok()?;
        app::revise(&s.admin, "web", "third")?;
        let rollback = json!({"rollback": {"target": {"kind": "Deployment", "name": "web"}, "toRevision": 3}});
        let approval = s.agent.propose("undo", rollback)?;
        let path = format!("approval/{}", approval.metadata.name.as_deref().context("no name")?);
        let reveal = |user: &User| user.patch(&path, json!({"spec": {"reveal": true}}));

        let revealed: Approval = reveal(&s.bob).words("--dry-run=server -o json").json()?;
        for shown in [revealed.spec.plan.diff.join("\n"), s.bob.plugin("show undo").ok()?] {
            ensure!(shown.contains(r#"[REQUIRE_AUTH].value: "off""#) && !shown.contains(TOKEN), "{shown}");
        }
        reveal(&s.bob).refused("--dry-run=server")?;
        s.bind("mallory", "countersign-inbox", Some(&s.namespace))?;
        wait_until("the binding", || reveal(&s.mallory).arg("--dry-run=server").refused("lacks the verb approve"))?;

        s.bob.sign(&approval, "Approved").ok()?;
        s.agent.reaches("undo", RequestPhase::Succeeded)?;
        let visible = s.agent.plugin("show undo").ok()? + &s.agent.kubectl("get -o yaml").arg(&path).ok()?;
        ensure!(visible.contains("bob") && !visible.contains(r#""off""#), "{visible}");
        let signer = s.agent.get::<Approval>(&path["approval/".len()..])?.spec.signatures.remove(0).signer;
        assert_eq!(signer, Identity { username: "bob".into(), ..Identity::default() });
        Ok(())
    })
}

#[test]
fn eks_sessions_count_as_people_only_where_the_caller_cannot_choose_their_name() -> Result<()> {
    scenario("eks", |s| {
        let group = format!("{}-engineers", s.namespace);
        for role in ["countersign-agent", "countersign-approver"] {
            s.admin.kubectl(&format!("create rolebinding {role} --clusterrole {role} --group {group}")).ok()?;
        }
        let as_session = |command: Cmd, role: &str, session: &str| {
            let username = format!("--as=arn:aws:sts::111122223333:assumed-role/{role}/{session}");
            let uid = format!("--as-uid=aws-iam-authenticator:111122223333:AROA{role}");
            command.args([username, uid, format!("--as-group={group}")])
        };
        let sso = "AWSReservedSSO_Admin_0123456789abcdef";
        policy(s, json!({"quorum": 3}))?;
        app::idle_with_two_revisions(&s.admin, "web")?;
        wait_until("the binding", || as_session(s.admin.request("web", app::undo("web")), "Agent", "one").ok())?;
        let approval = s.agent.approval_of("web")?;
        let sign_as = |role, session| as_session(s.admin.sign(&approval, "Approved"), role, session);

        sign_as("Agent", "two").refused("the requester cannot sign")?;
        sign_as(sso, "ana@example.com").ok()?;
        sign_as("AWSReservedSSO_Oncall_fedcba9876543210", "ana@example.com").refused("already signed")?;
        sign_as(sso, "ben@example.com").ok()?;
        s.admin.sign(&approval, "Approved").args(["--as=system:admin", &format!("--as-group={group}")]).ok()?;
        s.agent.reaches("web", RequestPhase::Succeeded).map(drop)
    })
}
