use countersign_crds::{Check, InvestigationPhase};
use serde_json::{Value, json};

use crate::{
    Fetch,
    log::FetchedLog,
    testing::{Cluster, Said},
};

fn pod(name: &str, ready: &str) -> Value {
    json!({
        "kind": "Pod",
        "metadata": {"name": name, "ownerReferences": [{"kind": "StatefulSet", "name": "web", "controller": true}]},
        "spec": {"containers": [{"name": "app"}]},
        "status": {"conditions": [{"type": "Ready", "status": ready}], "containerStatuses": [{"name": "app", "state": {"running": {}}}]},
    })
}

fn web(log: &str) -> Cluster {
    let stamped: String = log.lines().map(|line| format!("2027-01-01T11:58:00.000000001Z {line}\n")).collect();
    let cluster = Cluster::new("{kind: StatefulSet, metadata: {name: web}}")
        .with(json!([pod("web-0", "True"), pod("web-1", "True")]));
    cluster.log("web-0", "app", false, &stamped).log("web-1", "app", false, &stamped)
}

fn grep(log: &str, pattern: &str) -> Said {
    let mut cluster = web(log);
    cluster.spec.logs.grep = pattern.into();
    cluster.run(Check::Logs)
}

#[test]
fn puts_the_rare_error_before_the_common_one() {
    let noise =
        |id| format!("INFO served order {id} in 1.{id}ms\nERROR cache miss for user-{id}\nWARN slow by {id}s\n");
    let log = "\u{1b}[31mERROR\u{1b}[0m ledger is corrupt\n\tat shop.Ledger.open(Ledger.java:7)\n".to_owned();
    let said = web(&(log + &(0..200).map(noise).collect::<String>())).run(Check::Logs);
    assert_eq!(said.codes(), ["LogError", "LogError", "LogWarning", "LogPattern"]);
    let [rare, common, ..] = &said.status.findings[..] else { panic!("{said:?}") };
    assert_eq!(rare.quotes[0].untrusted, "ERROR ledger is corrupt");
    assert_eq!(rare.quotes[1].untrusted, "at shop.Ledger.open(Ledger.java:7)");
    assert_eq!(
        common.summary,
        r#"Container "app" of StatefulSet "shop/web" logged an error 400 times in 2 pods, last 119s ago."#
    );
    assert!(!said.status.summary.contains("ledger"), "log text stays out of the summary");
}

#[test]
fn tells_errors_from_lines_that_only_mention_them() {
    for (line, want) in [
        (r#"{"level":"error","msg":"no"}"#, "LogError"),
        (r#"10.0.0.1 - - "GET /a HTTP/1.1" 503 12"#, "LogError"),
        (r#"10.0.0.1 - - "GET /a HTTP/1.1" 200 503"#, "LogPattern"),
        ("INFO error budget is fine", "LogPattern"),
        ("W0101 11:58:00.1 1 main.go:1] slow", "LogWarning"),
    ] {
        assert_eq!(web(line).run(Check::Logs).codes(), [want], "{line}");
    }
}

#[test]
fn no_answer_depends_on_a_secret() {
    let log = |secret: &str| format!("ERROR login password={secret} refused\n- name: API_TOKEN\n  value: {secret}");
    for pattern in ["", "password=h", "hunter2x", "value: .{8}$", "refused"] {
        let (one, other) = (grep(&log("hunter2x"), pattern), grep(&log("something-else"), pattern));
        assert_eq!((one.status, one.evidence), (other.status, other.evidence), "{pattern}");
    }
    assert_eq!(grep(&log("hunter2x"), "refused").codes(), ["LogError"]);
}

#[test]
fn says_how_to_fix_a_bad_query() {
    let mut misnamed = web("");
    misnamed.spec.logs.container = "ap".into();
    for (said, advice) in [(grep("", "("), "regular expression"), (misnamed.run(Check::Logs), r#"one of "app""#)] {
        assert_eq!(said.status.phase, InvestigationPhase::Failed);
        assert!(said.status.summary.contains(advice), "{said:?}");
    }
}

#[test]
fn reads_troubled_pods_first_and_names_what_it_left() {
    let pods: Vec<_> =
        (0..30).map(|number| pod(&format!("web-{number}"), if number == 9 { "False" } else { "True" })).collect();
    let answer =
        |fetch: &Fetch| matches!(fetch, Fetch::Log(log) if log.pod == "web-9").then(|| Ok("ERROR here".into()));
    let said =
        Cluster::new("{kind: StatefulSet, metadata: {name: web}}").with(pods.into()).answering(answer).run(Check::Logs);
    assert_eq!(said.finding("LogError").object.name, "web-9");
    let unread: Vec<_> = said.status.not_checked.iter().map(|it| &*it.why).collect();
    assert_eq!(unread, ["TooMany", "Unavailable"]);
}

#[test]
fn says_how_far_back_a_cut_log_goes() {
    let line = "2027-01-01T11:55:00Z served\n";
    let truncated = FetchedLog { is_truncated: true, window_start: None, text: &line.repeat(1000) }.encode();
    for (log, cut) in [(line.to_owned(), false), (truncated, true), (line.repeat(5001), true)] {
        let said = Cluster::new("[]").with(pod("web-0", "True")).log("web-0", "app", false, &log).run(Check::Logs);
        assert_eq!(said.unread("older log lines").is_some(), cut);
        assert_eq!(said.status.summary.contains("only the last 5m is complete"), cut, "{}", said.status.summary);
    }
}
