//! An answer as a person sees it.

use countersign_crds::{Finding, Severity};

use super::Answer;
use crate::page::{BOLD, CYAN, DIM, PLAIN, Page, RED, YELLOW};

const INDENT: &str = "    ";

/// The summary, with its list of findings replaced by the findings in full.
pub fn answer(page: &mut Page, answer: &Answer) {
    let status = answer.status();
    if !status.notice.is_empty() {
        page.item((YELLOW.bold(), "Notice: "), YELLOW, &status.notice).blank();
    }
    let lists_a_finding = |line: &str| {
        let names = |it: &Finding| line.starts_with(&format!("- {:?} {}: ", it.severity, it.code));
        status.findings.iter().any(names) || (line.starts_with("And ") && line.contains(" more; "))
    };
    let closes = |line: &&str| line.starts_with("Not checked: ") || line.starts_with("Next: ");
    let (closing, opening): (Vec<_>, Vec<_>) =
        status.summary.lines().filter(|it| !lists_a_finding(it)).partition(closes);

    for line in opening {
        page.hanging((PLAIN, ""), "  ", PLAIN, line);
    }
    for (number, it) in (1..).zip(&status.findings) {
        finding(page.blank(), number, it, answer.stored_as().as_deref());
    }
    page.blank();
    let unlisted = (status.total_findings as usize).saturating_sub(status.findings.len());
    if let Some(id) = answer.evidence_id.as_ref().filter(|_| unlisted > 0) {
        page.line(PLAIN, &format!("And {unlisted} more:")).command(2, &format!("evidence {id} --jq .findings"));
    }
    let repeats_a_fix = |line: &str| status.findings.iter().any(|it| line.strip_prefix("Next: ") == Some(&it.fix));
    for line in closing.into_iter().filter(|line| !repeats_a_fix(line)) {
        page.hanging((PLAIN, ""), "  ", if line.starts_with("Not") { YELLOW } else { DIM }, line);
    }
}

fn finding(page: &mut Page, number: usize, finding: &Finding, investigation: Option<&str>) {
    let style = match finding.severity {
        Severity::Critical => RED,
        Severity::Warning => YELLOW,
        Severity::Info => CYAN,
    };
    page.item((BOLD, &format!("{number:>2}. ")), style.bold(), &format!("{:?} {}", finding.severity, finding.code));
    page.item((PLAIN, INDENT), PLAIN, &finding.summary);
    let mut source = "";
    for quote in &finding.quotes {
        if quote.source != source {
            source = &quote.source;
            page.item((PLAIN, INDENT), DIM, source);
        }
        page.quote(INDENT.len(), &quote.untrusted);
    }
    if !finding.fix.is_empty() {
        page.item((BOLD, &format!("{INDENT}Fix: ")), PLAIN, &finding.fix);
    }
    if let (Some(action), Some(investigation)) = (&finding.suggestion, investigation) {
        page.item((PLAIN, INDENT), DIM, &format!("To propose the suggested {}:", action.kind()));
        page.command(INDENT.len(), &format!("request suggested {investigation} --finding {number}"));
    }
}

#[cfg(test)]
pub mod tests {
    use serde_json::json;

    use super::*;

    pub fn sample() -> Answer {
        let checkout = json!({"kind": "Deployment", "namespace": "shop", "name": "checkout"});
        let investigation = json!({
            "metadata": {"namespace": "shop", "name": "diagnose-b2n4q", "uid": "1"},
            "spec": {},
            "status": {
                "phase": "Completed",
                "notice": "Change freeze until Monday.",
                "summary": "Namespace \"shop\" has 12 faults.\n- Critical CrashLoop: It crashes.\n\
                    And 11 more; the Evidence lists them.\nNot checked: nodes (Forbidden).\nNext: run Logs.",
                "totalFindings": 12,
                "findings": [
                    {
                        "code": "CrashLoop", "severity": "Critical", "object": checkout, "cause": checkout,
                        "summary": "Container \"app\" of Deployment \"shop/checkout\" exits with code 1 since revision 7.",
                        "fix": "Roll back to revision 6, whose pods are still ready.",
                        "quotes": [{
                            "source": "log of checkout-6d4-a",
                            "untrusted": "FATAL: cannot reach the database at db.invalid:5432 after 5 attempts, giving up\u{1b}[2J",
                        }],
                        "suggestion": {"rollback": {"target": checkout}},
                    },
                    {
                        "code": "ProbeFailing", "severity": "Warning", "object": checkout, "cause": checkout,
                        "summary": "Its readiness probe fails.",
                        "quotes": [{"source": "event", "untrusted": "Readiness probe failed: connection refused, and it goes on at some length"}],
                    },
                ],
            },
        });
        let investigation = serde_json::from_value(investigation).unwrap();
        Answer { investigation, evidence_id: Some("shop/diagnose-b2n4q-1".into()), json: None }
    }

    #[test]
    fn an_answer_at_80_columns() {
        let mut page = Page::new(80);
        answer(&mut page, &sample());
        insta::assert_snapshot!(page.plain());
    }
}
