use countersign_crds::{Action, Severity, action::OnTarget, action::Rollback};
use serde_json::{Value, json};

use super::*;
use crate::{
    Accepted,
    model::{Kind, Pod},
    testing::Cluster,
    words,
};

mod codes {
    crate::codes! {
        FAULT = "Fault", Warning, "A fault.", "Mend it.";
    }
}

fn finding(namespace: &str, name: &str) -> Finding {
    let object = Ref::new("Deployment", namespace, name);
    Finding::new(codes::CODES[0], object.clone(), words!("{} is broken.", object))
}

fn sealed(cluster: Cluster, fill: impl FnOnce(&mut Report<'_>)) -> (InvestigationStatus, Evidence) {
    let outcome = cluster.look(|view, not_checked| {
        let mut report = Report::new(view);
        fill(&mut report);
        report.seal(not_checked())
    });
    (outcome.status, outcome.evidence.unwrap())
}

#[test]
fn five_thousand_findings_give_ten_ranked_ones_and_a_short_summary_that_names_the_unread() {
    let (status, evidence) = sealed(Cluster::new("[]").forbid(Kind::Pod), |report| {
        assert!(report.view.list::<Pod>().is_err());
        (0..20).for_each(|_| report.line(ident(&"x.".repeat(150))));
        (0..5000).for_each(|index| report.add(finding("shop", &format!("app-{index}")).weight(index)));
        report.add(finding("shop", "worst").severity(Severity::Critical));
    });
    let names: Vec<_> = status.findings.iter().map(|finding| &*finding.cause.name).collect();
    assert_eq!((names.len(), &names[..2], status.total_findings), (10, &["worst", "app-4999"][..], 5001));
    assert!(status.summary.len() <= MAX_SUMMARY_BYTES);
    assert!(status.summary.ends_with("Not checked: pods (Forbidden)."), "{}", status.summary);

    let (json, cut) = evidence.to_json(10_000);
    let kept = serde_json::from_slice::<Value>(&json).unwrap()["findings"].as_array().unwrap().len();
    assert!(json.len() < 11_000 && kept > 10);
    assert_eq!(cut, [format!("findings: kept {kept} of 5001 rows")]);
}

#[test]
fn an_accepted_finding_is_counted_but_not_listed() {
    let mut cluster = Cluster::new("[]");
    let (code, namespace) = ("Fault".into(), Some("legacy".into()));
    cluster.settings.accepted = vec![Accepted { code, namespace, ..Accepted::default() }];
    let (status, _) = sealed(cluster, |report| report.findings = vec![finding("legacy", "a"), finding("shop", "a")]);
    assert_eq!((status.total_findings, status.accepted_findings), (1, 1));
    assert_eq!(status.findings[0].cause.namespace.as_deref(), Some("shop"));
}

#[test]
fn only_an_enabled_action_is_suggested_and_none_in_our_own_namespace() {
    for (namespace, suggested) in [("shop", true), ("countersign-system", false)] {
        let target = Ref::new("Deployment", namespace, "a").target();
        let restart = Action::Restart(OnTarget { target: target.clone() });
        let rollback = Action::Rollback(Rollback { target, to_revision: None });
        let offered = finding(namespace, "a").suggest(restart).suggest(rollback.clone());
        let (status, _) = sealed(Cluster::new("[]"), |report| report.add(offered));
        assert_eq!(status.findings[0].suggestion, suggested.then_some(rollback));
    }
}

#[test]
fn quotes_and_evidence_are_redacted_and_escaped() {
    let text = "postgres://app:hunter2@db\n\u{202e}";
    let (status, evidence) = sealed(Cluster::new("[]"), |report| {
        report.add(finding("shop", "a").quote("log", text));
        let row = json!({text: [text], "env": {"name": "DB_PASSWORD", "value": "hunter2"}, "args": ["--password", "hunter2"]});
        report.evidence.table("rows", [row]);
    });
    let all = format!("{}{}", json!(status), String::from_utf8(evidence.to_json(usize::MAX).0).unwrap());
    assert!(all.contains("postgres://") && !all.contains("hunter2") && !all.contains('\u{202e}'), "{all}");
}

#[test]
fn a_row_whose_every_fragment_looks_harmless_is_still_redacted() {
    let rows = [
        json!({"name": "DB_PASSWORD", "value": "hunter2"}),
        json!({"args": ["--password", "hunter2"]}),
        json!({"command": ["mysql", "-phunter2"]}),
        json!({"line": "{\"password\":\"hunter2\"}"}),
        json!({"password=hunter2": 1}),
    ];
    let (_, evidence) = sealed(Cluster::new("[]"), |report| report.evidence.table("rows", &rows));
    let json: serde_json::Value = serde_json::from_slice(&evidence.to_json(usize::MAX).0).unwrap();
    assert_eq!(json["rows"].as_array().unwrap().len(), rows.len());
    assert!(!json.to_string().contains("hunter2"), "{json}");
}
