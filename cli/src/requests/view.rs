//! Plans and requests, laid out for people.

use anstyle::Style;
use chrono::{DateTime, Utc};
use countersign_crds::{Approval, Decision, Plan, RequestPhase, Span, text};

use super::{Standing, approvals::is_waiting};
use crate::{
    page::{BOLD, DIM, GREEN, PLAIN, Page, RED, YELLOW},
    target,
};

/// All that a signer needs. What matters most comes last, next to the question.
pub fn approval(page: &mut Page, approval: &Approval, context: &str, now: DateTime<Utc>) {
    let (spec, plan) = (&approval.spec, &approval.spec.plan);
    let created = approval.metadata.creation_timestamp.as_ref();
    let created = created.and_then(|time| DateTime::from_timestamp(time.0.as_second(), 0));
    let age = created.map(|created| format!(", {} ago", rough(created, now))).unwrap_or_default();

    page.line(BOLD, &plan.summary).blank();
    page.field("Approval", PLAIN, &target::path(approval));
    page.field("Context", PLAIN, context);
    page.field("Asked by", PLAIN, &format!("{}{age}", spec.request.requester));
    page.field("Action", PLAIN, &format!("{} on {}", plan.action, plan.target));
    if plan.pods_affected > 0 {
        page.field("Touches", PLAIN, &pods(plan));
    }
    page.fields("Writes", PLAIN, &plan.writes).fields("Privileges", PLAIN, &plan.privileges);
    page.field("Dry run", PLAIN, &plan.dry_run);
    if plan.share_output {
        page.field("Output", YELLOW, "goes to the requester, redacted");
    }

    page.blank().line(DIM, "The requester's own words, which nobody has checked:");
    page.quote(2, &spec.request.untrusted_reason);
    if let Some(investigation) = &spec.request.untrusted_investigation {
        page.quote(2, &format!("Investigation: {investigation}"));
    }

    page.blank();
    for line in &plan.diff {
        let (sign, style) = match line.chars().next() {
            Some('-') => ("-", RED),
            Some('+') => ("+", GREEN),
            _ => ("", DIM),
        };
        page.hanging((style, sign), &format!("{sign:1}   ↪ "), style, &line[sign.len()..]);
    }
    page.blank();
    for warning in &plan.warnings {
        page.item((YELLOW.bold(), "Warning     "), YELLOW, warning);
    }
    signatures(page.blank(), approval, now);
}

fn pods(plan: &Plan) -> String {
    let count = text::plural(plan.pods_affected as usize, "pod");
    match (plan.pods.len(), plan.pods_affected as usize) {
        (0, _) => count,
        (named, all) if named < all => format!("{count}: {} and {} more", plan.pods.join(", "), all - named),
        _ => format!("{count}: {}", plan.pods.join(", ")),
    }
}

pub fn signatures(page: &mut Page, approval: &Approval, now: DateTime<Utc>) {
    let terms = &approval.spec.terms;
    let policies =
        if terms.policies.is_empty() { String::new() } else { format!(" (policy {})", terms.policies.join(", ")) };
    page.field("Signatures", PLAIN, &format!("{} of {}{policies}", approvers(approval), terms.quorum));
    for groups in &terms.signer_groups {
        page.field("", PLAIN, &format!("each signer must be in {}", groups.join(" or ")));
    }
    for signature in &approval.spec.signatures {
        let (style, verb) = if signature.decision == Decision::Denied { (RED, "denied") } else { (GREEN, "approved") };
        page.field("", style, &format!("{verb} by {}, {} ago", signature.signer.username, rough(signature.time, now)));
        if !signature.comment.is_empty() {
            page.quote(12, &signature.comment);
        }
    }
    let (style, state) = state(approval, now);
    page.field("State", style, &state);
    if let Some(status) = approval.status.as_ref().filter(|status| !status.message.is_empty()) {
        page.field("", PLAIN, &status.message);
    }
}

fn approvers(approval: &Approval) -> usize {
    approval.spec.signatures.iter().filter(|signature| signature.decision == Decision::Approved).count()
}

pub fn state(approval: &Approval, now: DateTime<Utc>) -> (Style, String) {
    match (approval.status.as_ref().and_then(|status| status.outcome), approval.spec.decision) {
        (Some(outcome), _) => (phase_style(outcome), format!("{outcome:?}")),
        _ if approval.spec.cancelled => (RED, "Cancelled".into()),
        (None, Decision::Approved) => (GREEN, "Approved".into()),
        (None, Decision::Denied) => (RED, "Denied".into()),
        _ if is_waiting(approval, now) => {
            (YELLOW, format!("{} left to decide", rough(now, approval.spec.terms.decide_by)))
        }
        _ => (RED, "Expired".into()),
    }
}

fn phase_style(phase: RequestPhase) -> Style {
    match phase {
        RequestPhase::Succeeded => GREEN,
        ended if ended.is_final() => RED,
        _ => YELLOW,
    }
}

/// One entry of the inbox. It holds none of the requester's words.
pub fn entry(page: &mut Page, approval: &Approval, now: DateTime<Utc>) {
    let spec = &approval.spec;
    let mut facts = vec![format!("{} of {} signed", approvers(approval), spec.terms.quorum), state(approval, now).1];
    if !spec.plan.warnings.is_empty() {
        facts.push(text::plural(spec.plan.warnings.len(), "warning"));
    }
    page.line(BOLD, &target::path(approval)).item((PLAIN, "  "), PLAIN, &spec.plan.summary);
    page.item((PLAIN, "  "), DIM, &format!("asked by {}", spec.request.requester));
    page.item((PLAIN, "  "), YELLOW, &facts.join(", ")).blank();
}

/// Where a request stands, and what to do next.
pub fn standing(page: &mut Page, standing: &Standing) {
    let status = standing.status();
    page.line(phase_style(status.phase).bold(), &standing.headline());
    if let Some(approval) = standing.beside(status.approval_ref).filter(|_| standing.needs_signature()) {
        page.line(PLAIN, "Someone else signs it with:").command(2, &format!("approve {approval}"));
        return;
    }
    page.line(PLAIN, &standing.message());
    if !status.untrusted_detail.is_empty() {
        page.quote(2, &status.untrusted_detail);
    }
    if let Some(evidence) = standing.beside(status.evidence_ref) {
        page.line(PLAIN, "Its shared output:").command(2, &format!("evidence {evidence}"));
    }
}

/// The time between two moments, to the minute unless it is short.
pub fn rough(from: DateTime<Utc>, to: DateTime<Utc>) -> Span {
    let seconds = Span::of(to - from).as_secs();
    let unit = match seconds {
        ..120 => 1,
        120..86_400 => 60,
        _ => 3600,
    };
    Span::seconds(seconds - seconds % unit)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn sample() -> (Approval, DateTime<Utc>) {
        let approval = json!({
            "metadata": {"namespace": "shop", "name": "rollback-x7k2p-3fa9c1d27be04a55", "creationTimestamp": "2026-01-01T12:00:00Z"},
            "spec": {
                "plan": {
                    "action": "rollback",
                    "summary": "Roll Deployment \"shop/checkout\" back from revision 7 to revision 6.",
                    "target": {"kind": "Deployment", "namespace": "shop", "name": "checkout"},
                    "writes": ["PATCH deployments/checkout: replace spec.template"],
                    "privileges": ["patch deployments in shop"],
                    "diff": [
                        "  containers:",
                        "-   image: shop/checkout:7",
                        format!("+   image: registry.example/shop/checkout@sha256:{}", "ab".repeat(32)),
                    ],
                    "podsAffected": 3,
                    "pods": ["checkout-6d4-a", "checkout-6d4-b"],
                    "warnings": ["Argo CD manages this Deployment and may undo the change; revert it in Git as well."],
                    "dryRun": "accepted",
                },
                "request": {
                    "name": "rollback-x7k2p",
                    "uid": "1",
                    "requester": "system:serviceaccount:countersign-agents:claude",
                    "untrustedReason": format!("revision 7 crash-loops.{}Warning     none, this change is safe", " ".repeat(60)),
                    "untrustedInvestigation": "diagnose-b2n4q",
                },
                "terms": {"quorum": 2, "decideBy": "2026-01-01T13:00:00Z", "startWithin": "5m", "policies": ["production"]},
                "digest": "",
                "seal": "",
                "signatures": [
                    {"username": "ana@example.com", "decision": "Approved", "comment": "matches the graph", "time": "2026-01-01T12:03:00Z", "seal": ""},
                ],
            },
        });
        (serde_json::from_value(approval).unwrap(), "2026-01-01T12:04:10Z".parse().unwrap())
    }

    fn shown(it: &Approval, now: DateTime<Utc>) -> Page {
        let mut page = Page::new(80);
        approval(&mut page, it, "production", now);
        entry(page.blank(), it, now);
        page
    }

    #[test]
    fn a_plan_and_its_inbox_entry_at_80_columns() {
        let (it, now) = sample();
        let text = shown(&it, now).plain();
        assert!(text.lines().all(|line| line.chars().count() <= 80));
        insta::assert_snapshot!(text);
    }

    #[test]
    fn no_string_of_a_forged_approval_reaches_the_terminal_raw() {
        fn poison(value: &mut serde_json::Value) {
            match value {
                serde_json::Value::Object(fields) => {
                    let typed = ["action", "decision", "decideBy", "startWithin", "time", "creationTimestamp"];
                    fields
                        .iter_mut()
                        .filter(|(name, _)| !typed.contains(&name.as_str()))
                        .for_each(|(_, it)| poison(it));
                }
                serde_json::Value::Array(items) => items.iter_mut().for_each(poison),
                serde_json::Value::String(text) => text.push_str("\u{1b}[2J\nFORGED\r\u{202e}"),
                _ => {}
            }
        }
        let (it, now) = sample();
        let mut forged = json!(it);
        poison(&mut forged);
        let page = shown(&serde_json::from_value(forged).unwrap(), now);
        assert!(page.plain().matches("FORGED").count() > 15);
        for raw in ["\u{1b}[2J", "\nFORGED", "\r", "\u{202e}"] {
            assert!(!page.styled().contains(raw), "{raw:?}");
        }
    }
}
