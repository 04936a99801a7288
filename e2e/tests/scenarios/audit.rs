//! The record comes first, and whatever is done to it shows.

use std::fs;

use anyhow::{Context, ensure};
use countersign_crds::{
    Investigation, InvestigationSpec, RemediationRequest, RequestPhase,
    audit::{Chain, Entry, Kind, segment},
};
use countersign_e2e::{
    Result, Scenario, User, app,
    audit::{newest_segment, segments, under_a_full_quota},
    exclusive, install, run_parallel, scenario, wait_until,
};
use k8s_openapi::api::{apps::v1::Deployment, core::v1::ConfigMap};
use kube::ResourceExt;
use serde_json::{Value, json};

use crate::fixtures::{audited, undoable};

/// What the audit, which must verify, says of a request in this scenario.
pub fn story(s: &Scenario, request: &str) -> Result<Vec<Kind>> {
    let entries: Vec<Entry> =
        s.alice.plugin(&format!("audit list -n {} --request {request} -o json", s.namespace)).json()?;
    Ok(entries.iter().map(|entry| entry.record.kind).collect())
}

pub const DONE_ONCE: [Kind; 5] = [Kind::Request, Kind::Plan, Kind::Signature, Kind::Intent, Kind::Outcome];

/// Deleting and creating works on a sealed segment too.
fn put(system: &User, segment: &ConfigMap) -> Result<()> {
    system.kubectl("delete configmap --ignore-not-found").arg(segment.name_any()).ok()?;
    let mut fresh = segment.clone();
    fresh.metadata.resource_version = None;
    system.create(&fresh).map(drop)
}

#[test]
fn an_auditor_verifies_an_export_offline() -> Result<()> {
    scenario("audit-export", |s| {
        let approval = s.agent.propose("undo", undoable(s)?)?;
        s.alice.sign(&approval, "Approved").ok()?;
        s.agent.reaches("undo", RequestPhase::Succeeded)?;
        assert_eq!(story(s, "undo")?, DONE_ONCE);
        s.agent.plugin("audit list").refused("countersign-auditor")?;
        s.alice.kubectl("get secrets -n").arg(install::NAMESPACE).refused("forbidden")?;

        let report: Value = s.alice.plugin("audit verify -o json").json()?;
        let field = |name: &str| report["chains"][0][name].as_str().context("the report lacks a field");
        let (key, head) = (field("publicKey")?, field("head")?);
        let export = s.alice.plugin("audit export --chain actions").ok()?;
        let printed = s.admin.kubectl("logs --tail=-1 -n").args([install::NAMESPACE, "-l", install::SELECTOR]).ok()?;
        let intent = export.lines().find(|line| line.contains(&s.namespace) && line.contains(r#""kind":"Intent""#));
        let intent = intent.context("no intent")?;
        assert!(printed.contains(intent), "standard output has the same line");

        let verify = |bytes: Vec<u8>| {
            fs::write(s.mallory.home().join("audit.jsonl"), bytes)?;
            anyhow::Ok(s.mallory.plugin("audit verify --from audit.jsonl --public-key").args([key, "--head", head]))
        };
        let powershell = format!("\u{feff}{}", export.replace('\n', "\r\n"));
        verify(powershell.encode_utf16().flat_map(u16::to_le_bytes).collect())?.ok()?;
        let seq = serde_json::from_str::<Entry>(intent)?.seq;
        let (before, _) = export.split_once(intent).context("no intent")?;
        for (tampered, verdict) in [
            (export.replace(intent, &intent.replace("alice", "bob")), "was altered"),
            (export.replace(intent, ""), "is missing"),
            (before.to_owned(), "is missing: the chain is cut off"),
        ] {
            verify(tampered.into())?.refused(&format!("actions entry {seq} {verdict}"))?;
        }
        Ok(())
    })
}

#[test]
fn a_full_quota_stops_actions_and_a_deleted_segment_stays_missing() -> Result<()> {
    exclusive("audit-faults", |s| {
        let system = s.admin.within(install::NAMESPACE)?;
        let approval = s.agent.propose("undo", undoable(s)?)?;
        let generation = || anyhow::Ok(s.admin.get::<Deployment>("web")?.metadata.generation);
        let before = generation()?;

        let held = under_a_full_quota(&system, || {
            s.alice.sign(&approval, "Approved").ok()?;
            s.agent.wait_for("undo", "say why it waits", |it: &RemediationRequest| {
                it.status
                    .as_ref()
                    .is_some_and(|it| it.reason == "AuditUnavailable" && it.untrusted_detail.contains("quota"))
            })?;
            generation()
        })?;
        assert_eq!(held, before, "nothing ran without its record");
        s.agent.reaches("undo", RequestPhase::Succeeded)?;
        assert_eq!(story(s, "undo")?, DONE_ONCE);
        let metric = |series| install::metric(&system, &install::leader(&system)?, series);
        assert!(metric(r#"audit_failures_total{chain="actions"}"#)? > 0.0);
        assert!(metric(r#"actions_total{action="rollback",outcome="Succeeded"}"#)? > 0.0);
        wait_until("the segments to be counted", || {
            ensure!(metric(r#"audit_segments{chain="actions"}"#)? == segments(&system, Chain::Actions)?.len() as f64);
            Ok(())
        })?;

        let whole = newest_segment(&system)?;
        let first =
            segment::SegmentId::parse(&whole.name_any(), Chain::Actions).context("no number in the name")?.first;
        let mut edited = whole.clone();
        edited
            .data
            .iter_mut()
            .flatten()
            .for_each(|(_, lines)| *lines = lines.replacen("\"summary\":\"", "\"summary\":\"x", 1));
        let noticed = (|| {
            put(&system, &edited)?;
            s.alice.plugin("audit verify").refused(&format!("actions entry {first} was altered"))?;
            system.kubectl("delete configmap").arg(whole.name_any()).ok()?;
            s.agent.propose("redo", app::undo("web"))?;
            s.alice.plugin("audit list --kind Damage").refused(&format!("actions entry {first} is missing"))
        })();
        put(&system, &whole)?;
        assert!(noticed?.contains(&format!("found broken at entry {first}")));
        assert_eq!(metric(r#"audit_damaged{chain="actions"}"#)?, 1.0);
        s.alice.plugin("audit verify").ok().map(drop)
    })
}

#[test]
fn two_replicas_write_one_bounded_reads_chain_and_a_flood_evicts_only_its_own_entries() -> Result<()> {
    const SEGMENT_LIMIT: usize = 8;
    exclusive("audit-reads", |s| {
        install::upgrade(&s.cluster, &format!("--set replicas=2 --set audit.keepReadSegments={SEGMENT_LIMIT}"))?;
        let quiet = s.new_user(&s.namespace, "agents")?;
        s.bind(&quiet.name, "countersign-agent", Some(&s.namespace))?;
        wait_until("the role binding", || quiet.investigate("before-flood", json!({})))?;
        std::thread::scope(|threads| {
            // Either replica may be the one that refuses, and records it.
            let elsewhere = json!({"allNamespaces": true});
            threads
                .spawn(move || (0..40).for_each(|_| assert!(s.agent2.investigate("far", elsewhere.clone()).is_err())));
            (0..200).try_for_each(|number| s.agent.investigate(&format!("look-{number}"), json!({})).map(drop))
        })?;
        let system = s.admin.within(install::NAMESPACE)?;
        wait_until("the segment limit", || {
            let segment_count = segments(&system, Chain::Reads)?.len();
            ensure!(segment_count <= SEGMENT_LIMIT, "{segment_count} segments");
            Ok(())
        })?;
        let listed = s.alice.plugin("audit list --kind Investigation -n").arg(&s.namespace).ok()?;
        ensure!(listed.contains("before-flood"), "the flood evicted another requester's entry");
        ensure!(listed.contains("look-199") && !listed.contains("look-0"), "the oldest are evicted first:\n{listed}");
        assert!(s.alice.plugin("audit verify --chain reads").ok()?.contains("evicted"));
        Ok(())
    })
}

#[test]
fn one_users_flood_of_refusals_does_not_suppress_anothers() -> Result<()> {
    scenario("refusal-flood", |s| {
        let spec: InvestigationSpec = serde_json::from_value(json!({"allNamespaces": true}))?;
        let flooder = s.new_user(&s.namespace, "agents")?;
        s.bind(&flooder.name, "countersign-agent", Some(&s.namespace))?;
        wait_until("the binding", || flooder.kubectl("get investigations").ok())?;
        // More than the bursts of both replicas.
        run_parallel(8, 0..500, |_| Ok(flooder.create(&Investigation::new("flood", spec.clone())).is_err()))?;
        for _ in 0..20 {
            assert!(s.agent2.create(&Investigation::new("other", spec.clone())).is_err());
        }
        wait_until("the other user's refusals", || {
            let count = audited(s, "reads")?.iter().filter(|entry| entry["actor"] == "agent2").count();
            ensure!(count == 20, "{count} are recorded");
            Ok(())
        })
    })
}
