//! Keys rotate and leaders come and go, and nobody who uses Countersign notices.

use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, ensure};
use chrono::{TimeDelta, Utc};
use countersign_crds::{
    RequestPhase,
    audit::{Chain, Entry},
};
use countersign_e2e::{
    Result, Scenario, User, exclusive,
    install::{self, leader},
    wait_until,
};
use k8s_openapi::api::{core::v1::Secret, policy::v1::PodDisruptionBudget};
use serde_json::{Value, json};

use crate::{
    audit::{DONE_ONCE, story},
    fixtures::undoable,
    webhook_security::{build_review, get_attest_path, post_review},
};

/// Calls admission all through `work`, and fails if one call is refused.
fn without_a_refusal(s: &Scenario, work: impl FnOnce() -> Result<()>) -> Result<()> {
    let done = AtomicBool::new(false);
    std::thread::scope(|threads| {
        let caller = threads.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                install::call_admission(&s.agent)?;
                std::thread::sleep(std::time::Duration::from_millis(150));
            }
            anyhow::Ok(())
        });
        let worked = work();
        done.store(true, Ordering::Relaxed);
        caller.join().ok().context("the caller panicked")?.context("admission refused a call").and(worked)
    })
}

fn successor(system: &User, of: &str) -> Result<String> {
    wait_until("another leader", || Some(leader(system)?).filter(|next| next != of).context("the same leads"))
}

fn ca_bundle(system: &User) -> Result<String> {
    let template = "--template={{(index .webhooks 0).clientConfig.caBundle | base64decode}}";
    system.kubectl("get mutatingwebhookconfiguration countersign").arg(template).ok()
}

fn audit_key(s: &Scenario) -> Result<String> {
    let report: Value = s.alice.plugin("audit verify -o json").json()?;
    report["chains"][0]["publicKey"].as_str().map(String::from).context("no key")
}

fn replaced(s: &Scenario, key: &str) -> Result<()> {
    wait_until("a new audit key", || (audit_key(s)? != key).then_some(()).context("the same key"))
}

#[test]
fn keys_and_certificate_rotate_under_a_pending_approval() -> Result<()> {
    exclusive("rotation", |s| {
        let system = s.admin.within(install::NAMESPACE)?;
        let approval = s.agent.propose("undo", undoable(s)?)?;
        let key = || audit_key(s);
        let rotate = |how: &str| {
            let old = key()?;
            system.kubectl("annotate secret countersign-keys").arg(format!("countersign.dev/rotate={how}")).ok()?;
            replaced(s, &old).map(|()| old)
        };
        let old_bundle = ca_bundle(&system)?;
        let old_path = get_attest_path(s)?;
        let call_old_path = || post_review(s, &old_path, &build_review(s, "Investigation", json!({"name": "old"})));

        without_a_refusal(s, || {
            let old_key = rotate("now")?;
            s.alice.sign(&approval, "Approved").ok()?;
            s.agent.reaches("undo", RequestPhase::Succeeded)?;
            s.alice.plugin("audit verify --public-key").arg(old_key).ok()?;
            let rotations: Vec<Entry> = s.alice.plugin("audit list --kind Key --tail 2 -o json").json()?;
            ensure!(rotations.iter().all(|entry| !entry.endorsement.is_empty()), "{rotations:?}");
            ensure!(get_attest_path(s)? != old_path, "the webhook's credential did not rotate");
            call_old_path().ok()?;

            // Once the old certificates are out of the bundle, only the new one can be what answers.
            rotate("revoke")?;
            let bundle = wait_until("one certificate", || {
                Some(ca_bundle(&system)?).filter(|it| it.matches("BEGIN").count() == 1).context("several")
            })?;
            ensure!(!old_bundle.contains(&bundle));
            call_old_path().refused("NotFound")?;
            s.agent.investigate("afterwards", json!({})).map(drop)
        })?;

        let (bundle, key_before) = (ca_bundle(&system)?, key()?);
        system.kubectl("delete secret countersign-keys").ok()?;
        let path = get_attest_path(s)?;
        let erase = r#"[{"op": "remove", "path": "/webhooks/0/clientConfig/caBundle"},
            {"op": "remove", "path": "/webhooks/0/clientConfig/service/path"}]"#;
        system.kubectl("patch mutatingwebhookconfiguration countersign --type json -p").arg(erase).ok()?;
        wait_until("the same keys to be put back", || {
            system.kubectl("get secret countersign-keys").ok()?;
            ensure!(ca_bundle(&system)? == bundle && key()? == key_before && get_attest_path(s)? == path);
            Ok(())
        })
    })
}

#[test]
fn old_keys_rotate_unasked_and_serve_for_as_long_as_they_cannot() -> Result<()> {
    exclusive("old-keys", |s| {
        let system = s.admin.within(install::NAMESPACE)?;
        let stored = || {
            let data = system.get::<Secret>("countersign-keys")?.data.unwrap_or_default();
            anyhow::Ok(serde_json::from_slice::<Vec<Value>>(&data.get("keys.json").context("no keys")?.0)?)
        };
        let let_91_days_pass = |immutable: bool| {
            let mut keys = stored()?;
            keys.iter_mut().for_each(|it| it["activeFrom"] = json!(Utc::now() - TimeDelta::days(91)));
            let patch = json!({"immutable": immutable, "stringData": {"keys.json": json!(keys).to_string()}});
            system.patch("secret/countersign-keys", patch).ok()
        };
        let restart = || {
            system.kubectl("delete pods -l").arg(install::SELECTOR).ok()?;
            install::ready(&s.cluster)?;
            s.agent.investigate(&format!("look-{}", fastrand::u32(..)), json!({}))
        };
        let metric = |series: &str| install::metric(&system, &leader(&system)?, series);

        let first = audit_key(s)?;
        let_91_days_pass(true)?;
        let failing = restart().and_then(|_| metric("key_rotation_failing"));
        let log = leader(&system).and_then(|pod| system.kubectl("logs").arg(pod).ok());
        // The operator puts it back, as one that can be written.
        system.kubectl("delete secret countersign-keys").ok()?;
        assert_eq!(failing?, 1.0);
        ensure!(log?.contains("cannot rotate the keys"));
        replaced(s, &first)?;
        assert_eq!(metric("key_rotation_failing")?, 0.0);

        let second = audit_key(s)?;
        let_91_days_pass(false)?;
        replaced(s, &second)?;
        assert_eq!(stored()?.len(), 2, "the first key is dropped");
        restart()?;
        for chain in Chain::ALL {
            assert_eq!(metric(&format!("audit_damaged{{chain=\"{chain}\"}}"))?, 0.0);
        }
        Ok(())
    })
}

#[test]
fn another_replica_takes_over_from_a_stopped_or_frozen_leader() -> Result<()> {
    exclusive("failover", |s| {
        install::upgrade(&s.cluster, "--set replicas=2")?;
        let system = s.admin.within(install::NAMESPACE)?;
        let approval = s.agent.propose("undo", undoable(s)?)?;

        system.wait_for("countersign", "let one replica go", |budget: &PodDisruptionBudget| {
            let status = json!(budget.status);
            status["expectedPods"] == 2 && status["disruptionsAllowed"] == 1
        })?;

        let first = leader(&system)?;
        without_a_refusal(s, || {
            system.kubectl("delete pod").arg(&first).ok()?;
            install::ready(&s.cluster)
        })?;
        let second = successor(&system, &first)?;

        let process = s.cluster.process_in(&second)?;
        let signal = |name| s.cluster.signal(process, name);
        signal("STOP")?;
        let taken_over = successor(&system, &second).and_then(|_| {
            wait_until("a signature", || s.alice.sign(&approval, "Approved").ok())?;
            s.agent.reaches("undo", RequestPhase::Succeeded)
        });
        signal("CONT")?;
        taken_over?;
        wait_until("the woken leader to step down", || {
            ensure!(system.kubectl("logs").arg(&second).ok()?.contains("lost the Lease"));
            Ok(())
        })?;
        assert_eq!(story(s, "undo")?, DONE_ONCE);
        Ok(())
    })
}
