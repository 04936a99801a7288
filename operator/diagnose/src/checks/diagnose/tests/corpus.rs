//! Holds every capture in `tests/corpus` against the expectations that stand in its manifests:
//!
//! ```text
//! #> [NAMESPACE/]KIND/NAME [later|late] [info] CODE CAUSE MENTION
//! #> [NAMESPACE/]KIND/NAME [later|late] not CODE...
//! ```
//!
//! The first form describes the top finding; CAUSE is `.` for the target itself, and all three are regular expressions.
//! The second is a healthy lookalike of those codes, which must get no Critical or Warning finding at all.
//! `later` leaves out the early capture and `late` the middle one too. `CORPUS=FOLDER` tries another corpus.

use std::{fs, io::read_to_string, path::PathBuf};

use countersign_crds::{Check, InvestigationPhase, Severity};
use flate2::read::GzDecoder;
use regex::Regex;
use serde_json::Value;

use crate::{Fetch, checks::diagnose::CODES, testing::Cluster};

const MOMENTS: [&str; 3] = ["early", "middle", "late"];

fn folder() -> PathBuf {
    std::env::var_os("CORPUS")
        .map_or_else(|| concat!(env!("CARGO_MANIFEST_DIR"), "/tests/corpus").into(), PathBuf::from)
}

pub fn capture(moment: &str) -> Value {
    let file = fs::File::open(folder().join(format!("{moment}.json.gz"))).unwrap();
    serde_json::from_str(&read_to_string(GzDecoder::new(file)).unwrap()).unwrap()
}

/// Makes the captured cluster again and again, without parsing it again.
pub fn replay(capture: Value) -> impl Fn() -> Cluster {
    let (now, logs) = (capture["capturedAt"].as_str().unwrap().to_owned(), std::rc::Rc::new(capture["logs"].clone()));
    let loaded = Cluster::new("[]").with(capture).knowledge;
    move || {
        let logs = logs.clone();
        let mut cluster = Cluster::new("[]").at(&now).answering(move |fetch| {
            let Fetch::Log(log) = fetch else { return None };
            let text =
                logs[format!("{}/{}/{}/{}", &*log.namespace, &*log.pod, &*log.container, log.previous)].as_str()?;
            (!text.starts_with("unable to retrieve container logs")).then(|| Ok(text.to_owned()))
        });
        (cluster.knowledge.snapshot, cluster.knowledge.installed) = (loaded.snapshot.clone(), loaded.installed.clone());
        cluster
    }
}

struct Case {
    namespace: String,
    target: String,
    from: usize,
    expected: Vec<String>,
}

fn cases(within: &str) -> Vec<Case> {
    let files = fs::read_dir(folder().join(within)).unwrap().map(|entry| entry.unwrap().path());
    let mut cases = Vec::new();
    for file in files.filter(|file| file.extension().is_some_and(|it| it == "yaml")) {
        let stem = file.file_prefix().unwrap().to_str().unwrap();
        for line in fs::read_to_string(&file).unwrap().lines().filter_map(|line| line.strip_prefix("#> ")) {
            let mut words = line.split(' ').map(str::to_owned).peekable();
            let path = words.next().unwrap();
            let (namespace, target) =
                path.split_once('/').filter(|(_, rest)| rest.contains('/')).unwrap_or((stem, &path));
            let from =
                words.next_if(|word| word.starts_with("late")).map_or(0, |word| if word == "later" { 1 } else { 2 });
            cases.push(Case { namespace: namespace.into(), target: target.into(), from, expected: words.collect() });
        }
    }
    cases
}

fn judge(case: &Case, cluster: Cluster) -> Result<(), String> {
    let (kind, name) = case.target.split_once('/').unwrap();
    let status = cluster.namespace(&case.namespace).target(kind, name).run(Check::Diagnose).status;
    let matches = |pattern: &str, text: &str| Regex::new(&format!("(?i){pattern}")).unwrap().is_match(text);
    let top = status.findings.first();
    let is_fault = top.is_some_and(|top| top.severity != Severity::Info);
    let is_advice = case.expected[0] == "info";
    let right = match (&case.expected[usize::from(is_advice)..], top) {
        ([not, ..], _) if not == "not" => !is_fault && status.phase == InvestigationPhase::Completed,
        ([code, cause, mention @ ..], Some(top)) => {
            let cause = if cause == "." { &case.target } else { cause };
            is_fault != is_advice
                && matches(&format!("^({code})$"), &top.code)
                && matches(&format!("^({cause})$"), &format!("{}/{}", top.cause.kind, top.cause.name))
                && matches(&mention.join(" "), &serde_json::to_string(top).unwrap())
        }
        _ => false,
    };
    let got = format!(
        "{}/{} {}\n{}\n{:?}",
        case.namespace,
        case.target,
        case.expected.join(" "),
        status.summary,
        top.map(|it| (&it.cause.name, &it.quotes))
    );
    println!("{got}\n");
    if right { Ok(()) } else { Err(got) }
}

#[test]
fn every_case_is_right_at_every_moment() {
    hold("./", 0);
}

#[test]
fn every_tricky_case_is_right_in_the_end() {
    hold("tricky/", 2);
}

fn hold(within: &str, first_moment: usize) {
    let (cases, mut wrong) = (cases(within), Vec::new());
    for (place, moment) in MOMENTS.into_iter().enumerate().skip(first_moment) {
        let cluster = replay(capture(&format!("{within}{moment}")));
        let due = cases.iter().filter(|case| case.from <= place);
        wrong.extend(due.filter_map(|case| judge(case, cluster()).err()).map(|got| format!("WRONG {moment}: {got}")));
    }
    assert!(wrong.is_empty(), "{} wrong answers in {} cases:\n{}", wrong.len(), cases.len(), wrong.join("\n\n"));
}

#[test]
fn every_code_has_a_fault_and_a_healthy_lookalike() {
    // These would need metrics-server, or would upset other cases. `altered` has them.
    let altered = [("AutoscalerAtMaximum", false), ("SeveralDefaultClasses", false)];
    let cases = cases("");
    let has = |code: &str, healthy| {
        cases.iter().any(|it| (it.expected[0] == "not") == healthy && it.expected.iter().any(|word| word == code))
    };
    let lacking: Vec<_> = CODES
        .iter()
        .flat_map(|code| [(code.name, false), (code.name, true)])
        .filter(|(code, healthy)| !has(code, *healthy) && !altered.contains(&(code, *healthy)))
        .collect();
    assert!(lacking.is_empty(), "(code, lookalike) without a case: {lacking:?}");
}
