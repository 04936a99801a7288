//! `doctor`

use std::{collections::BTreeMap, time::Instant};

use chrono::{TimeDelta, Utc};
use countersign_crds::{
    Check, InvestigationPhase, InvestigationSpec,
    envelope::{Envelope, ErrorKind, Render},
    names,
};
use serde::Serialize;

use super::audit::{find_audit_namespace, verify_stored_audit};
use crate::{
    checks::{self, question::Question},
    cluster::Cluster,
    error::{Error, Result},
    global::Global,
    identity::{
        self, audit,
        powers::{Grant, Power},
    },
    output::Format,
    page::{GREEN, PLAIN, Page, RED, YELLOW},
    requests::view::rough,
    terminal,
};

const RESOURCES: [&str; 7] = [
    "investigations",
    "evidence",
    "remediationrequests",
    "approvals",
    "transcripts",
    "podtranscripts",
    "countersignpolicies",
];

/// Check the install and its audit, and that no agent can sign, write or read Secrets
#[derive(Debug, clap::Args)]
#[command(after_help = "\
As an administrator, it checks everyone who is bound to countersign-agent.
With an agent's kubeconfig, it checks that agent.

Examples:
  kubectl countersign doctor
  kubectl countersign doctor --agent --kubeconfig agent.yaml")]
pub struct Args {
    /// Judge this identity as an agent's, even if it looks like a person's
    #[arg(long)]
    agent: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Verdict {
    Ok,
    Warn,
    Fail,
}

#[derive(Debug, Default, Serialize)]
struct Report {
    checks: Vec<Item>,
    /// Whose the first failure is.
    #[serde(skip)]
    failure: Option<ErrorKind>,
}

#[derive(Debug, Serialize)]
struct Item {
    check: &'static str,
    verdict: Verdict,
    detail: String,
}

impl Args {
    pub async fn run(self, global: &Global) -> Result<()> {
        let cluster = Cluster::connect(global.profile().await?).await?;
        // Whoever asks for an envelope is an agent.
        let examining = examine(&cluster, self.agent || global.output == Format::Envelope);
        let report = terminal::with_progress(global.output, "Checking", examining).await;
        let mut page = if global.output == Format::Text { Page::for_stdout() } else { Page::new(usize::MAX) };
        report.view(&mut page);
        match (global.output, report.failure) {
            (Format::Envelope, Some(kind)) => global.reply(Envelope::error(kind, &page.plain())),
            (Format::Envelope, None) => global.reply(Envelope::ok(Render::Verbatim, &page.plain(), None)),
            (Format::Text, _) => page.print(),
            (data, _) => data.data(&report)?,
        }
        if report.failure.is_some() && global.output != Format::Envelope { Err(Error::already_shown()) } else { Ok(()) }
    }
}

async fn examine(cluster: &Cluster, as_agent: bool) -> Report {
    let mut report = Report::default();
    if !report.attempt("cluster", cluster.within(reach(cluster)).await) {
        return report;
    }
    if report.attempt("resources", cluster.within(resources(cluster)).await) {
        report.attempt("operator", operator(cluster).await);
        if let Some(outcome) = check_audit(cluster, as_agent).await.transpose() {
            report.attempt("audit", outcome);
        }
    }
    if let Some(expires) = identity::expiry(&cluster.profile) {
        let soon = expires - Utc::now() < TimeDelta::days(3);
        let detail = format!("expires in {}, at {}", rough(Utc::now(), expires), expires.format("%F %R UTC"));
        report.add("credential", if soon { Verdict::Warn } else { Verdict::Ok }, detail);
    }
    if let Err(why) = identities(cluster, as_agent, &mut report).await {
        report.attempt("identity", Err(why));
    }
    report
}

async fn reach(cluster: &Cluster) -> Result<(Verdict, String)> {
    let version = cluster.client.apiserver_version().await?.git_version;
    cluster.verify_pin().await?;
    Ok(match cluster.uid().await? {
        Some(uid) => (Verdict::Ok, format!("{}, Kubernetes {version}, pin {uid}", cluster.profile.context)),
        None => (Verdict::Warn, Cluster::cannot_pin().message),
    })
}

async fn resources(cluster: &Cluster) -> Result<(Verdict, String)> {
    let served = cluster.client.list_api_group_resources(&format!("{}/v1alpha1", names::GROUP)).await?.resources;
    match RESOURCES.iter().find(|name| !served.iter().any(|resource| resource.name == **name)) {
        Some(missing) => Err(Error::infra(format!("the resource {missing} is missing; upgrade the chart"))),
        None => Ok((Verdict::Ok, "all are served".into())),
    }
}

/// One real Investigation proves admission, the controller and its watches together.
async fn operator(cluster: &Cluster) -> Result<(Verdict, String)> {
    let namespace = &cluster.profile.namespace;
    if !cluster.within(identity::may(&cluster.client, namespace, "create", names::GROUP, "investigations")).await? {
        return Ok((Verdict::Warn, format!("not checked: you may not create Investigations in {namespace}")));
    }
    let spec =
        InvestigationSpec { check: Check::Diagnose, selector: "countersign.dev/doctor".into(), ..Default::default() };
    let started = Instant::now();
    let answered = checks::operator::ask(cluster, Question { spec, namespace: None }).await?;
    if let Some(status) = answered.status.filter(|status| status.phase == InvestigationPhase::Failed) {
        return Err(Error::infra(format!("an Investigation failed: {}", status.summary)));
    }
    if answered.spec.requester.is_none() {
        return Err(Error::infra("admission did not stamp an Investigation; its webhook configuration is missing"));
    }
    Ok((Verdict::Ok, format!("answered an Investigation in {} ms", started.elapsed().as_millis())))
}

/// Returns `None` for an agent, which is not expected to read the audit.
async fn check_audit(cluster: &Cluster, as_agent: bool) -> Result<Option<(Verdict, String)>> {
    if as_agent {
        return Ok(None);
    }
    let namespace = find_audit_namespace(cluster).await?;
    if !cluster.within(identity::may(&cluster.client, &namespace, "list", "", "configmaps")).await? {
        return Ok(Some((Verdict::Warn, "not checked: reading it takes the role countersign-auditor".into())));
    }
    let report = verify_stored_audit(cluster, &namespace).await?;
    if let Some(fault) = report.first_fault() {
        return Err(Error::infra(format!("{fault}; run `kubectl countersign audit verify`")));
    }
    let entry_count: u64 = report.chains.iter().map(|chain| chain.entries).sum();
    Ok(Some((Verdict::Ok, format!("{entry_count} entries verify"))))
}

async fn identities(cluster: &Cluster, as_agent: bool, report: &mut Report) -> Result<()> {
    let username = cluster.within(identity::username(&cluster.client)).await?;
    let bound = cluster.within(audit::agents(cluster)).await?;
    let namespaces = match &bound {
        Some((_, namespaces)) => namespaces.clone(),
        None => {
            &identity::known_namespaces(&cluster.profile) | &identity::all_namespaces(cluster).await.unwrap_or_default()
        }
    };
    let grants = cluster.within(identity::grants(&cluster.client, namespaces.clone())).await?;
    let powers = audit::powers(cluster, &username, grants).await;
    if as_agent || powers.contains_key(&Power::Investigate) || username.starts_with("system:serviceaccount:") {
        report.judge(&username, &powers);
        if !powers.keys().any(|power| matches!(power, Power::Investigate | Power::ReadRaw)) {
            report.add(
                "agent",
                Verdict::Warn,
                format!("{username} may investigate nothing; bind it to countersign-agent"),
            );
        }
        return Ok(());
    }
    let role = if powers.contains_key(&Power::Sign) {
        "may sign: never give this kubeconfig to an agent"
    } else {
        "is no agent"
    };
    report.add("you", Verdict::Ok, format!("{username} {role}"));

    let Some((agents, _)) = bound else {
        report.add(
            "agent",
            Verdict::Warn,
            "not checked: you may not list role bindings; use an agent's kubeconfig".into(),
        );
        return Ok(());
    };
    if agents.is_empty() {
        report.add("agent", Verdict::Warn, "there is none yet; make one with `kubectl countersign setup`".into());
    }
    for agent in agents {
        match cluster.within(agent.grants(cluster, namespaces.clone())).await {
            Ok(grants) => report.judge(&agent.name(), &audit::powers(cluster, &agent.name(), grants).await),
            Err(why) => report.add("agent", Verdict::Warn, format!("{} was not checked: {why}", agent.name())),
        }
    }
    Ok(())
}

impl Report {
    fn add(&mut self, check: &'static str, verdict: Verdict, detail: String) {
        self.checks.push(Item { check, verdict, detail: detail.replace('\n', ". ") });
    }

    /// Records the outcome, and says whether it is worth going on.
    fn attempt(&mut self, check: &'static str, outcome: Result<(Verdict, String)>) -> bool {
        let (verdict, detail) = outcome.unwrap_or_else(|why| {
            self.failure.get_or_insert(why.kind);
            (Verdict::Fail, why.message)
        });
        self.add(check, verdict, detail);
        verdict != Verdict::Fail
    }

    fn judge(&mut self, agent: &str, powers: &BTreeMap<Power, Grant>) {
        let forbidden: Vec<_> =
            powers.values().filter(|grant| grant.power < Power::ReadRaw).map(Grant::describe).collect();
        if !forbidden.is_empty() {
            let why = Error::user(format!("{agent} {}", forbidden.join(", ")));
            self.attempt("agent", Err(why.hint("Take that away, or give the agent an identity from `setup`.")));
            return;
        }
        self.add("agent", Verdict::Ok, format!("{agent} cannot sign, write, impersonate or read Secrets"));
        if let Some(raw) = powers.get(&Power::ReadRaw) {
            self.add("agent", Verdict::Warn, format!("{agent} {}", raw.describe()));
        }
    }

    fn view(&self, page: &mut Page) {
        for Item { check, verdict, detail } in &self.checks {
            let (style, word) = match verdict {
                Verdict::Ok => (GREEN, "ok"),
                Verdict::Warn => (YELLOW, "warn"),
                Verdict::Fail => (RED.bold(), "FAIL"),
            };
            page.item((style, &format!("{word:5}{check:11}")), PLAIN, detail);
        }
    }
}
