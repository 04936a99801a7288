//! `readSecret`, and the plugin's `cleanup`.

use anyhow::ensure;
use chrono::{TimeDelta, Utc};
use countersign_crds::{
    Approval,
    RequestPhase::{Failed, Stale, Succeeded},
};
use countersign_e2e::{
    Result, Scenario, audit, exclusive,
    install::{self, AGENTS},
    scenario, wait_until,
};
use serde_json::{Value, json};

use super::{sign, taken_back};

pub fn add_secret(s: &Scenario, name: &str) -> Result<()> {
    s.admin.kubectl("create secret generic --from-literal key=planted-value").arg(name).ok().map(drop)
}

/// A Role that bears our label.
pub fn labelled_role(name: &str, request: &str) -> Value {
    let metadata = json!({"name": name, "labels": {"countersign.dev/request": request}});
    json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": metadata})
}

#[test]
fn read_secret_lends_one_secret_to_the_requester_until_its_request_goes() -> Result<()> {
    scenario("secret", |s| {
        let read = |name: &str| json!({"readSecret": {"name": name}});
        let keys = json!({"readSecret": {"name": "countersign-keys", "namespace": install::NAMESPACE}});
        s.agent.within(AGENTS)?.request("no", keys).refused("belongs to Countersign")?;
        for verb in ["escalate", "bind"] {
            let operator = "--as system:serviceaccount:countersign-system:countersign";
            s.admin.kubectl(&format!("auth can-i {verb} roles {operator}")).refused("no")?;
        }
        add_secret(s, "db")?;
        add_secret(s, "other")?;

        // Only a signature lets the agent learn whether a Secret exists.
        let (late, absent) = (s.agent.propose("late", read("db"))?, s.agent.propose("absent", read("absent"))?);
        assert_eq!(
            (&late.spec.plan.target_uid, &late.spec.plan.warnings),
            (&String::new(), &absent.spec.plan.warnings)
        );
        s.admin.request("no", read("absent")).refused("does not exist")?;
        assert_eq!(sign(s, &absent, Failed)?.reason, "NotFound");
        taken_back(s, &absent)?;
        s.admin.kubectl("delete secret db").ok()?;
        add_secret(s, "db")?;
        sign(s, &late, Stale)?;

        let loan = s.agent.propose("loan", read("db"))?;
        s.agent.kubectl("get secret db").refused("orbidden")?;
        sign(s, &loan, Succeeded)?;
        wait_until("the right", || s.agent.kubectl("get secret db").ok())?;
        for (user, what) in
            [(&s.agent, "secret other"), (&s.agent, "secrets"), (&s.agent2, "secret db"), (&s.alice, "secret db")]
        {
            user.kubectl("get").words(what).refused("orbidden")?;
        }
        let ours = s.admin.kubectl("get countersign,roles -o yaml").ok()?;
        ensure!(!ours.contains("planted-value") && !ours.contains("cGxhbnRlZC12YWx1ZQ"));

        s.admin.apply(labelled_role("copy", &loan.spec.request.uid)).ok()?;
        let cleanup = || s.admin.plugin("cleanup -n").arg(&s.namespace);
        let report = cleanup().ok()?;
        ensure!(report.contains("nothing to remove") && report.contains("is in use by request"), "{report}");
        s.admin.kubectl("delete remediationrequest loan").ok()?;
        wait_until("the right to go", || s.agent.kubectl("get secret db").refused("orbidden"))?;

        s.admin.apply(labelled_role("countersign-loan-gone", "gone")).ok()?;
        cleanup().refused("countersign-loan-gone")?;
        s.admin.kubectl("get role countersign-loan-gone").ok()?;
        ensure!(s.mallory.plugin("cleanup --yes").ok()?.contains("Not checked"));
        cleanup().arg("--yes").ok()?;
        assert_eq!(s.admin.kubectl("get roles -o jsonpath={..metadata.name}").ok()?, "copy");
        Ok(())
    })
}

/// Lends the agent a new Secret called `name`, for 30 minutes.
fn lend_secret(s: &Scenario, name: &str) -> Result<Approval> {
    add_secret(s, name)?;
    let approval = s.agent.propose(name, json!({"readSecret": {"name": name, "minutes": 30}}))?;
    sign(s, &approval, Succeeded)?;
    wait_until("the right", || s.agent.kubectl("get secret").arg(name).ok())?;
    Ok(approval)
}

#[test]
fn a_loan_ends_despite_an_unwritable_audit_revoked_keys_or_a_disabled_action() -> Result<()> {
    exclusive("loan-expiry", |s| {
        let system = s.admin.within(install::NAMESPACE)?;
        let unaudited = lend_secret(s, "unaudited")?;
        let revoked = lend_secret(s, "revoked")?;
        let disabled = lend_secret(s, "disabled")?;

        // Moving the expiry forward saves a minute, and shows that it is enforced without the audit.
        audit::under_a_full_quota(&system, || {
            let expires = (Utc::now() + TimeDelta::seconds(2)).format("countersign.dev/expires=%FT%TZ").to_string();
            let selector = format!("countersign.dev/request={}", unaudited.spec.request.uid);
            s.admin.kubectl("annotate --overwrite roles,rolebindings -l").args([selector, expires]).ok()?;
            taken_back(s, &unaudited)
        })?;

        let get_keys = || system.kubectl("get secret countersign-keys -o jsonpath={.data}").ok();
        let old_keys = get_keys()?;
        system.kubectl("annotate secret countersign-keys countersign.dev/rotate=revoke").ok()?;
        wait_until("new keys", || {
            ensure!(get_keys()? != old_keys);
            Ok(())
        })?;
        install::upgrade(&s.cluster, "--set podAnnotations.restart=revoked")?;
        s.admin.kubectl("delete remediationrequest revoked").ok()?;
        taken_back(s, &revoked)?;

        s.agent.kubectl("get secret disabled").ok()?;
        install::upgrade(&s.cluster, "--set actions.readSecret.enabled=false")?;
        taken_back(s, &disabled)
    })
}
