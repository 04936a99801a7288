//! The storage budget and the rate limits.

use anyhow::{Context, bail, ensure};
use countersign_crds::{Evidence, Investigation, InvestigationPhase, RemediationRequest, RequestPhase};
use countersign_e2e::{Result, Scenario, User, app, block_on, exclusive, install, wait_until};
use k8s_openapi::api::core::v1::{ConfigMap, Pod};
use kube::{ResourceExt, api::Patch};
use serde_json::{Value, from_value, json};

fn build_metadata(name: &str, padding_kibibytes: usize) -> Value {
    json!({"name": name, "annotations": {"padding": "x".repeat(padding_kibibytes << 10)}})
}

fn create_investigation(user: &User, name: &str, padding_kibibytes: usize) -> Result<()> {
    let object = json!({"metadata": build_metadata(name, padding_kibibytes), "spec": {}});
    user.create::<Investigation>(&from_value(object)?).map(drop)
}

fn create_request(user: &User, name: &str, padding_kibibytes: usize) -> Result<()> {
    let spec = json!({"reason": "test", "action": {"restart": {"target": {"kind": "Deployment", "name": "web"}}}});
    let object = json!({"metadata": build_metadata(name, padding_kibibytes), "spec": spec});
    user.create::<RemediationRequest>(&from_value(object)?).map(drop)
}

fn annotate_request(user: &User, name: &str, value: &str) -> Result<()> {
    let patch = Patch::Merge(json!({"metadata": {"annotations": {"padding": value}}}));
    block_on(user.api::<RemediationRequest>().patch(name, &Default::default(), &patch))?;
    Ok(())
}

/// Calls `write` with increasing indexes until it is refused for `limit`, and returns the number of accepted writes.
fn write_until_refused(limit: &str, max_count: usize, write: impl Fn(usize) -> Result<()>) -> Result<usize> {
    for index in 0..=max_count {
        match write(index) {
            Ok(()) => {}
            Err(error) if error.to_string().contains(limit) => return Ok(index),
            Err(error) => return Err(error),
        }
    }
    bail!("more than {max_count} writes were accepted; expected a refusal that names {limit}")
}

/// Retries while the webhook is unreachable, and fails if `write` is accepted.
fn expect_refusal(limit: &str, write: impl Fn() -> Result<()>) -> Result<()> {
    let accepted_count = wait_until("admission to respond", || match write() {
        Ok(()) => Ok(1),
        Err(error) if error.to_string().contains(limit) => Ok(0),
        Err(error) => Err(error),
    })?;
    ensure!(accepted_count == 0, "the write was accepted; expected a refusal that names {limit}");
    Ok(())
}

/// Creates two ServiceAccounts of one namespace with the agent's role, and the Deployment that requests name.
fn create_tenant(s: &Scenario) -> Result<[User; 2]> {
    let mut deployment = app::workload("Deployment", "web");
    deployment["spec"]["replicas"] = json!(0);
    s.admin.apply(deployment).ok()?;
    let accounts = [s.service_account("first")?, s.service_account("second")?];
    for account in &accounts {
        s.bind(&account.name, "countersign-agent", Some(&s.namespace))?;
    }
    Ok(accounts)
}

fn list_operator_pods(system: &User) -> Result<Vec<String>> {
    Ok(system.list::<Pod>(install::SELECTOR)?.iter().map(ResourceExt::name_any).collect())
}

fn restart_operator(s: &Scenario) -> Result<()> {
    s.admin.within(install::NAMESPACE)?.kubectl("delete pod --selector").arg(install::SELECTOR).ok()?;
    install::ready(&s.cluster)
}

#[test]
fn storage_budget_evicts_oldest_investigations_then_refuses_only_the_largest_tenant() -> Result<()> {
    const LIMIT: &str = "limits.storageMebibytes";
    exclusive("budget", |s| {
        // Objects of earlier scenarios would count against the small budget.
        let kinds = "investigations,remediationrequests,approvals,evidence,transcripts,podtranscripts";
        s.admin.kubectl("delete --all --all-namespaces --wait=false").arg(kinds).ok()?;
        install::upgrade(&s.cluster, &format!("--set {LIMIT}=2"))?;
        let accounts = create_tenant(s)?;
        s.agent2.investigate("bystander", json!({}))?;
        let list_names = || -> Result<Vec<String>> {
            let names = s.admin.list::<Investigation>("")?.into_iter().map(|object| object.name_any());
            Ok(names.filter(|name| name.starts_with("bulk-")).collect())
        };
        for index in 0..22 {
            let name = format!("bulk-{index:02}");
            create_investigation(&accounts[index % 2], &name, 14)?;
            s.admin.wait_for(&name, "finish", |object: &Investigation| object.status.is_some())?;
        }
        // An unplanned request also counts for its future Approval, so each is awaited.
        let create_planned = |name: String, index: usize, padding_kibibytes: usize| {
            create_request(&accounts[index % 2], &name, padding_kibibytes)?;
            s.admin.wait_for(&name, "be planned", |request: &RemediationRequest| {
                request.phase() != RequestPhase::Pending
            })?;
            Ok(())
        };
        (0..6).try_for_each(|index| create_planned(format!("small-{index}"), index, 0))?;

        // Requests are never evicted, so they displace the tenant's Investigations, oldest first.
        for index in 0..4 {
            wait_until("room for a request", || create_planned(format!("large-{index}"), index, 100))?;
        }
        let remaining = wait_until("the oldest Investigation to be evicted", || {
            let names = list_names()?;
            ensure!(names.first().is_none_or(|name| name != "bulk-00"), "{names:?}");
            Ok(names)
        })?;
        ensure!(remaining.last().is_some_and(|name| name == "bulk-21"), "the newest was evicted: {remaining:?}");
        let mut rounds = 0..;
        wait_until("requests to displace every Investigation and its Evidence", || {
            let round = rounds.next().unwrap_or_default();
            let evidence_count = s.admin.list::<Evidence>("")?.len();
            let is_displaced = list_names()?.is_empty() && evidence_count == 1;
            let accepted_count =
                write_until_refused(LIMIT, 12, |index| create_planned(format!("more-{round}-{index}"), index, 100))?;
            ensure!(is_displaced && accepted_count == 0, "{evidence_count} Evidence objects remain");
            Ok(())
        })?;

        // New replicas count the same bytes, and growth by updates counts too.
        restart_operator(s)?;
        expect_refusal(LIMIT, || create_request(&accounts[1], "after-restart", 120))?;
        let padding = "y".repeat(120 << 10);
        write_until_refused(LIMIT, 5, |index| annotate_request(&accounts[0], &format!("small-{index}"), &padding))?;
        let system = s.admin.within(install::NAMESPACE)?;
        for pod in list_operator_pods(&system)? {
            let bytes = install::metric(&system, &pod, "storage_bytes")?;
            ensure!((800_000.0..1_400_000.0).contains(&bytes), "{pod} counts {bytes} bytes");
        }

        s.agent2.get::<Investigation>("bystander")?;
        let status = s.agent2.investigate("unaffected", json!({}))?;
        ensure!(status.phase == InvestigationPhase::Completed && status.evidence_ref.is_some(), "{status:?}");
        create_request(&s.agent2, "unaffected", 0)
    })
}

#[test]
fn rate_limits_hold_across_service_accounts_replicas_and_restarts() -> Result<()> {
    const WRITE_LIMIT: &str = "limits.writeMebibytesPerMinute";
    exclusive("rates", |s| {
        let flags = "--set limits.requestsPerDay=3,limits.investigationsPerMinute=1,limits.investigationBurst=6";
        install::upgrade(&s.cluster, &format!("{flags},{WRITE_LIMIT}=1"))?;
        let accounts = create_tenant(s)?;
        let system = s.admin.within(install::NAMESPACE)?;

        let investigation_count = write_until_refused("a minute", 7, |index| {
            create_investigation(&accounts[index % 2], &format!("burst-{index}"), 0)
        })?;
        ensure!(investigation_count >= 6, "only {investigation_count} Investigations were accepted");
        for index in 0..3 {
            create_request(&accounts[index % 2], &format!("daily-{index}"), 0)?;
        }

        // The replica that admitted none of these requests has counted them.
        let series = r#"admissions_total{kind="RemediationRequest",result="allowed"}"#;
        let pods = list_operator_pods(&system)?;
        let admitting_pod = pods.iter().find(|pod| install::metric(&system, pod, series).is_ok());
        system.kubectl("delete pod").arg(admitting_pod.context("no replica admitted a request")?).ok()?;
        expect_refusal("a day", || create_request(&accounts[0], "other-replica", 0))?;
        install::ready(&s.cluster)?;

        // Updates store no more bytes, but etcd keeps every revision until it compacts.
        let update_count = write_until_refused(WRITE_LIMIT, 100, |index| {
            annotate_request(&accounts[0], "daily-0", &format!("{index}{}", "x".repeat(100 << 10)))
        })?;
        ensure!(update_count >= 10, "only {update_count} updates were accepted");
        accounts[0].patch("remediationrequest/daily-0", json!({"spec": {"cancelled": true}})).ok()?;
        let bystander = s.new_user(&format!("bystander-{}", s.namespace), "agents")?;
        s.bind(&bystander.name, "countersign-agent", Some(&s.namespace))?;
        bystander.investigate("unaffected", json!({}))?;

        // The day's count outlives both the requests and the replicas.
        wait_until("the leader to save the day's count", || {
            let checkpoint = json!(system.get::<ConfigMap>("countersign-rates")?).to_string();
            ensure!(checkpoint.contains(&s.namespace), "{checkpoint}");
            Ok(())
        })?;
        s.admin.kubectl("delete remediationrequests --all").ok()?;
        restart_operator(s)?;
        expect_refusal("a day", || create_request(&accounts[1], "after-restart", 0))
    })
}
