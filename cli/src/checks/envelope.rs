//! An answer as an agent gets it.

use std::path::Path;

use countersign_crds::{
    Finding,
    envelope::{Envelope, Render, Untrusted},
    text,
};
use serde_json::{Value, json};

use super::Answer;

/// The findings in `agent_context` stay this small; the evidence has all of them.
const MAX_FINDINGS_BYTES: usize = 2048;

/// `cache` is the file that holds the evidence.
pub fn of(answer: &Answer, cache: Option<&Path>) -> Envelope {
    let status = answer.status();
    let envelope = match answer.failure() {
        Some(failure) => failure.envelope(),
        None => {
            let mut room = MAX_FINDINGS_BYTES;
            let fits = |finding: &Value| room.checked_sub(finding.to_string().len()).map(|left| room = left).is_some();
            let findings: Vec<_> = (1..).zip(&status.findings).map(follow_up).take_while(fits).collect();
            let context = json!({
                "investigation": answer.stored_as(),
                "evidence": answer.evidence_id,
                "cache": cache.map(Path::to_string_lossy),
                "pin": Some(&answer.investigation.spec.cluster).filter(|pin| !pin.is_empty()),
                "totalFindings": status.total_findings,
                "notChecked": status.not_checked.len(),
                "findings": findings,
            });
            Envelope::ok(Render::Agent, &status.summary, Some(context)).quoting(quotes(&status.findings))
        }
    };
    Envelope { notice: (!status.notice.is_empty()).then(|| text::line(&status.notice, 1024)), ..envelope }
}

fn follow_up((number, finding): (usize, &Finding)) -> Value {
    json!({
        "finding": number,
        "code": finding.code,
        "cause": finding.cause,
        "fix": Some(&finding.fix).filter(|fix| !fix.is_empty()),
        "suggestion": finding.suggestion,
    })
}

/// Every finding's first quote has its place before any finding's second.
fn quotes(findings: &[Finding]) -> Untrusted {
    let mut ranked = Vec::new();
    for (number, finding) in (1..).zip(findings) {
        ranked.extend(finding.quotes.iter().enumerate().map(|(rank, quote)| (rank, number, quote)));
    }
    ranked.sort_by_key(|(rank, number, _)| (*rank, *number));
    let line =
        |number: usize, quote: &countersign_crds::Quote| format!("[{number}] {}: {}", quote.source, quote.untrusted);
    let mut trial = Untrusted::default();
    ranked.retain(|(_, number, quote)| trial.push(&line(*number, quote)));
    ranked.sort_by_key(|(rank, number, _)| (*number, *rank));
    let mut untrusted = Untrusted::default();
    ranked.iter().for_each(|(_, number, quote)| _ = untrusted.push(&line(*number, quote)));
    untrusted
}

#[cfg(test)]
mod tests {
    use super::{super::view::tests::sample, *};

    #[test]
    fn cluster_text_is_in_untrusted_and_nowhere_else() {
        let mut envelope = of(&sample(), None);
        assert!(envelope.untrusted.take().unwrap().starts_with("[1] log of checkout-6d4-a: FATAL"));
        assert!(!json!(envelope).to_string().contains("FATAL"));
    }

    #[test]
    fn one_wordy_finding_does_not_crowd_out_the_next() {
        let mut findings = sample().status().findings;
        findings[0].quotes = vec![findings[0].quotes[0].clone(); 40];
        assert!(quotes(&findings).as_str().lines().last().unwrap().starts_with("[2] "));
    }
}
