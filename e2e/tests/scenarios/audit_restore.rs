//! Restoring the audit, and keeping its size bounded.

use std::fs;

use anyhow::{Context, ensure};
use chrono::{DateTime, TimeDelta, Utc};
use countersign_crds::{
    RequestPhase,
    audit::{Chain, Head, Kind, Record, Signer, SigningKey, segment},
    names::AUDIT_LABEL,
};
use countersign_e2e::{
    Result, Scenario, User,
    audit::{delete_config_maps, newest_segment, restore_objects, save_config_maps, segments},
    exclusive, install, wait_until,
};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::ResourceExt;
use ring::hmac;
use serde_json::{Value, json};

use crate::fixtures::undoable;

const KEYS_SECRET: &str = "countersign-keys";

/// Stops the operator, runs `change`, and starts one replica.
fn restart_after(s: &Scenario, system: &User, change: impl FnOnce() -> Result<()>) -> Result<()> {
    system.kubectl("scale deployment countersign --replicas 0").ok()?;
    install::ready(&s.cluster)?;
    change()?;
    system.kubectl("scale deployment countersign --replicas 1").ok()?;
    install::ready(&s.cluster)
}

/// Runs `test` alone, and then puts the original audit and keys back for the other scenarios.
fn run_with_disposable_audit(name: &str, test: impl FnOnce(&Scenario, &User) -> Result<()>) -> Result<()> {
    exclusive(name, |s| {
        let system = s.admin.within(install::NAMESPACE)?;
        wait_until("an intact audit", || s.alice.plugin("audit verify").ok())?;
        let config_maps = save_config_maps(&system)?;
        let keys: Secret = system.get(KEYS_SECRET)?;
        let result = test(s, &system);
        system.kubectl("scale deployment countersign --replicas 0").ok()?;
        install::ready(&s.cluster)?;
        delete_config_maps(&system)?;
        system.kubectl("delete secret --ignore-not-found").arg(KEYS_SECRET).ok()?;
        restore_objects(&system, &config_maps)?;
        restore_objects(&system, &[keys])?;
        result
    })
}

/// Derives the operator's newest audit key, to write the history that a scenario cannot wait for.
fn read_signing_key(system: &User) -> Result<SigningKey> {
    let data = system.get::<Secret>(KEYS_SECRET)?.data.unwrap_or_default();
    let generations: Vec<Value> = serde_json::from_slice(&data.get("keys.json").context("no keys.json")?.0)?;
    let seed = generations.last().and_then(|newest| newest["seed"].as_str()).context("no seed")?;
    let seed = hmac::Key::new(hmac::HMAC_SHA256, &hex::decode(seed)?);
    Ok(SigningKey::from_seed(hmac::sign(&seed, b"audit").as_ref())?)
}

/// Appends `records` to `head` as one immutable segment, named as the first release named them.
fn build_segment(head: &mut Head, key: &SigningKey, time: DateTime<Utc>, records: Vec<Record>) -> Result<ConfigMap> {
    let name = format!("countersign-audit-{}-{:012}", head.chain, head.seq + 1);
    let mut lines = String::new();
    for record in records {
        lines += &head.extend(record, time, key, None)?.1;
        lines.push('\n');
    }
    Ok(serde_json::from_value(json!({
        "metadata": {
            "name": name,
            "labels": {AUDIT_LABEL: head.chain},
            "annotations": {segment::LAST_ANNOTATION: head.seq.to_string()},
        },
        "immutable": true,
        "data": {segment::LINES_KEY: lines},
    }))?)
}

/// Returns the head and the public key of the current `actions` chain.
fn read_head_and_key(s: &Scenario) -> Result<(String, String)> {
    let report: Value = wait_until("an intact audit", || s.alice.plugin("audit verify -o json").json())?;
    let get_field = |name: &str| report["chains"][0][name].as_str().map(str::to_owned).context("a field is missing");
    Ok((get_field("head")?, get_field("publicKey")?))
}

/// Waits until the audit verifies and the current `actions` chain names `head` as that of a closed chain.
fn wait_for_closure(s: &Scenario, head: &str) -> Result<Value> {
    wait_until("the chain to be closed", || {
        let entries: Vec<Value> = s.alice.plugin("audit list --chain actions -o json").json()?;
        let is_closure = |entry: &Value| entry["kind"] == "Closure" && entry["details"]["head"] == head;
        entries.into_iter().find(is_closure).context("no Closure entry has this head")
    })
}

#[test]
fn a_restore_after_the_operator_started_loses_no_entry_and_hides_no_tampering() -> Result<()> {
    run_with_disposable_audit("audit-late-restore", |s, system| {
        let action = undoable(s)?;
        s.alice.sign(&s.agent.propose("before-backup", action.clone())?, "Denied").ok()?;
        s.agent.reaches("before-backup", RequestPhase::Denied)?;
        s.admin.kubectl("delete remediationrequest before-backup").ok()?;
        let (old_head, old_key) = read_head_and_key(s)?;
        let old_export = s.alice.plugin("audit export --chain actions").ok()?;
        let old_segments = segments(system, Chain::Actions)?;
        let backup = save_config_maps(system)?;
        let old_secret: Secret = system.get(KEYS_SECRET)?;

        restart_after(s, system, || {
            delete_config_maps(system)?;
            system.kubectl("delete secret").arg(KEYS_SECRET).ok().map(drop)
        })?;
        let approval = s.agent.propose("before-restore", action)?;
        let young_export = s.alice.plugin("audit export --chain actions").ok()?;
        restore_objects(system, &backup)?;

        let export = s.alice.plugin("audit export").ok()?;
        let lost_line = old_export.lines().chain(young_export.lines()).find(|line| !export.contains(line));
        ensure!(lost_line.is_none(), "the restore lost {lost_line:?}");
        assert_eq!(wait_for_closure(s, &old_head)?["details"]["key"], old_key);
        s.alice.sign(&approval, "Approved").ok()?;
        s.agent.reaches("before-restore", RequestPhase::Succeeded)?;
        s.alice.plugin("doctor").ok()?;

        let (new_head, new_key) = read_head_and_key(s)?;
        fs::write(s.mallory.home().join("audit.jsonl"), s.alice.plugin("audit export --chain actions").ok()?)?;
        let verify_offline = || s.mallory.plugin("audit verify --from audit.jsonl --public-key").arg(&new_key);
        verify_offline().args(["--public-key", &old_key, "--head", &old_head, "--head", &new_head]).ok()?;
        verify_offline().refused("not a trusted key")?;

        // The backup's Secret replaces the young chain's key under the running operator.
        system.patch(&format!("secret/{KEYS_SECRET}"), json!({"data": old_secret.data})).ok()?;
        assert_eq!(wait_for_closure(s, &new_head)?["details"]["key"], new_key);
        assert_eq!(read_head_and_key(s)?.1, old_key);

        let last_segment = old_segments.last().context("the backup has no segment")?;
        system.kubectl("delete configmap").arg(last_segment.name_any()).ok()?;
        s.alice.plugin("audit verify").refused("the chain is cut off")?;
        s.alice.plugin("doctor").refused("the chain is cut off").map(drop)
    })
}

#[test]
fn a_chain_from_another_cluster_is_closed_and_its_damage_stays_visible() -> Result<()> {
    run_with_disposable_audit("audit-other-cluster", |s, system| {
        let key = read_signing_key(system)?;
        let record = Record { summary: "Written elsewhere.".into(), ..Record::default() };
        let mut head = Head::empty(Chain::Actions, "another-cluster");
        let mut backup = Vec::new();
        for _ in 0..3 {
            backup.push(build_segment(&mut head, &key, Utc::now(), vec![record.clone(); 2])?);
        }
        let middle_segment = backup.remove(1);
        restart_after(s, system, || {
            delete_config_maps(system)?;
            restore_objects(system, &backup)
        })?;
        s.agent.propose("undo", undoable(s)?)?;
        s.alice.plugin("doctor").refused("entry 3 is missing")?;

        restore_objects(system, &[middle_segment])?;
        assert!(s.alice.plugin("audit verify").ok()?.contains("closed"));
        let closure = wait_for_closure(s, &format!("actions:6:{}", head.hash))?;
        assert_eq!(closure["details"]["cluster"], "another-cluster");
        assert_eq!(s.alice.plugin("audit export").ok()?.matches("Written elsewhere.").count(), 6);
        Ok(())
    })
}

#[test]
fn closing_a_chain_under_a_running_operator_does_not_hide_a_cut_tail() -> Result<()> {
    run_with_disposable_audit("audit-cut-and-close", |s, system| {
        restart_after(s, system, || delete_config_maps(system))?;
        read_head_and_key(s)?;
        let earlier_segment = newest_segment(system)?;
        let approval = s.agent.propose("undo", undoable(s)?)?;
        let mut annotations = earlier_segment.annotations().clone();
        annotations.insert("countersign.dev/closed-by".into(), "nobody".into());
        let rewind = json!({"metadata": {"annotations": annotations}, "data": earlier_segment.data});
        system.patch(&format!("configmap/{}", earlier_segment.name_any()), rewind).ok()?;

        s.alice.sign(&approval, "Denied").ok()?;
        wait_until("the cut to be reported", || s.alice.plugin("audit verify").refused("(closed chain"))?;
        s.alice.plugin("audit verify").refused("the chain is cut off").map(drop)
    })
}

/// The entries of one ended request. `signer` denied it, if given.
fn build_request(requester: &str, uid: &str, padding_bytes: usize, signer: Option<&str>) -> Vec<Record> {
    let base = Record { uid: uid.into(), requester: requester.into(), ..Record::default() };
    let mut records = vec![Record { kind: Kind::Request, untrusted_reason: "x".repeat(padding_bytes), ..base.clone() }];
    if let Some(username) = signer {
        let signers = vec![Signer { username: username.into(), comment: String::new() }];
        records.push(Record { kind: Kind::Denial, signers, ..base.clone() });
    }
    let outcome = Some(if signer.is_some() { RequestPhase::Denied } else { RequestPhase::Expired });
    records.push(Record { kind: Kind::Outcome, outcome, ..base });
    records
}

#[test]
fn old_undecided_requests_of_the_largest_requester_are_evicted_from_the_actions_chain() -> Result<()> {
    run_with_disposable_audit("audit-eviction", |s, system| {
        let key = read_signing_key(system)?;
        let cluster = s.admin.kubectl("get namespace kube-system -o jsonpath={.metadata.uid}").ok()?;
        let mut head = Head::empty(Chain::Actions, &cluster);
        let last_week = Utc::now() - TimeDelta::days(7);
        let kept = [build_request("quiet", "expired", 10, None), build_request("flood", "denied", 10, Some("alice"))];
        let mut history = vec![build_segment(&mut head, &key, last_week, kept.concat())?];
        for index in 0..20 {
            let records = build_request("flood", &format!("flood-{index}"), 512 << 10, None);
            history.push(build_segment(&mut head, &key, last_week, records)?);
        }
        history.push(build_segment(&mut head, &key, Utc::now(), build_request("flood", "recent", 10, None))?);
        restart_after(s, system, || {
            delete_config_maps(system)?;
            restore_objects(system, &history)
        })?;

        wait_until("the compaction", || {
            let stored = segments(system, Chain::Actions)?;
            let stored_bytes: usize =
                stored.iter().flat_map(|map| map.data.iter().flatten()).map(|(_, lines)| lines.len()).sum();
            ensure!(stored_bytes < 8 << 20, "the chain takes {stored_bytes} bytes");
            Ok(())
        })?;
        let export = s
            .alice
            .plugin("audit export --chain actions --head")
            .arg(format!("actions:{}:{}", head.seq, head.hash))
            .ok()?;
        let entry_counts = ["expired", "denied", "flood-0", "flood-19", "recent"]
            .map(|uid| export.matches(&format!(r#""uid":"{uid}""#)).count());
        assert_eq!(entry_counts, [2, 3, 0, 2, 2]);

        // A backup from before the compaction overlaps the compacted segments.
        restore_objects(system, &history[..3])?;
        s.alice.plugin("audit verify").ok().map(drop)
    })
}
