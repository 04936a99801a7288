//! What the outgoing webhook says about a new Approval.

use std::sync::LazyLock;

use countersign_crds::{Approval, text};
use kube::ResourceExt;
use regex::Regex;
use serde_json::{Value, json};

/// Escaping can make text five times as long, and Slack takes 3,000 characters in a block.
const SLACK_TEXT_BYTES: usize = 560;
const SLACK_WARNINGS: usize = 5;

/// A dot that a chat client would take for part of a host's name.
#[expect(clippy::expect_used, reason = "the pattern is a constant")]
static HOST_DOT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\b[.。．｡](\p{L}{2})").expect("a valid pattern"));

fn review_command(approval: &Approval) -> String {
    format!("kubectl -n {} describe approval {}", approval.namespace().unwrap_or_default(), approval.name_any())
}

/// The diff stays in the cluster, where RBAC decides who reads it.
pub fn generic(approval: &Approval, cluster: &str) -> Value {
    let spec = &approval.spec;
    json!({
        "event": "AwaitingApproval",
        "id": approval.uid(),
        "cluster": cluster,
        "namespace": approval.namespace(),
        "approval": approval.name_any(),
        "request": spec.request.name,
        "requester": spec.request.requester,
        "action": spec.plan.action,
        "target": spec.plan.target,
        "summary": spec.plan.summary,
        "warnings": spec.plan.warnings,
        "quorum": spec.terms.quorum,
        "decideBy": spec.terms.decide_by,
        "untrustedReason": spec.request.untrusted_reason,
        "review": review_command(approval),
    })
}

/// All of it is plain text, and the preview holds nothing that the requester chose.
pub fn slack(approval: &Approval, cluster: &str) -> Value {
    let spec = &approval.spec;
    let plain = |text: String| json!({"type": "plain_text", "text": text, "emoji": false});
    let section = |text: String| json!({"type": "section", "text": plain(text)});
    let headline = format!("Countersign: a {} request awaits approval", spec.plan.action.name());
    let terms = format!(
        "Asked by {} in cluster {cluster}. Needs {} by {}.",
        escape(&spec.request.requester),
        text::plural(spec.terms.quorum as usize, "signature"),
        spec.terms.decide_by.format("%Y-%m-%d %H:%M UTC")
    );
    let warnings = spec.plan.warnings.iter().take(SLACK_WARNINGS).map(|warning| format!("Warning: {}", inert(warning)));
    let lines = [inert(&spec.plan.summary), terms].into_iter().chain(warnings).chain([format!(
        "The requester's own words, unverified: {}",
        inert(&text::quote(&spec.request.untrusted_reason))
    )]);
    // A name may look like a host's, and only in preformatted text does it stay both exact and unlinked.
    let command =
        json!({"type": "rich_text_preformatted", "elements": [{"type": "text", "text": review_command(approval)}]});
    let blocks: Vec<_> = std::iter::once(json!({"type": "header", "text": plain(headline.clone())}))
        .chain(lines.map(section))
        .chain([json!({"type": "rich_text", "elements": [command]})])
        .collect();
    json!({"text": headline, "mrkdwn": false, "unfurl_links": false, "unfurl_media": false, "blocks": blocks})
}

/// Slack's mentions and links are written in angle brackets.
fn escape(words: &str) -> String {
    text::line(words, SLACK_TEXT_BYTES).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

/// Also breaks what a client would turn into a link or a mention by itself.
fn inert(words: &str) -> String {
    HOST_DOT.replace_all(&escape(words), "[.]$1").replace("://", "[:]//").replace('@', "[at]")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_requester_cannot_mention_or_link() {
        let words = "<!channel> @here <https://evil.example/x|docs> www.evil.example <@U1> & v1.2 is bad. Really";
        let approval = serde_json::from_value(json!({
            "metadata": {"namespace": "shop", "name": "undo-1"},
            "spec": {
                "plan": {"action": "exec", "summary": words, "warnings": [words], "dryRun": "", "target": {"kind": "Pod", "name": "web"}},
                "request": {"name": "undo", "uid": "1", "requester": "agent", "untrustedReason": words},
                "terms": {"quorum": 1, "decideBy": "2027-01-01T00:00:00Z", "startWithin": "5m"},
                "digest": "", "seal": "",
            },
        }))
        .unwrap();
        let sent = slack(&approval, "c").to_string();
        for live in ["<", ">", "@", "://", "evil.example", "\"type\":\"mrkdwn\""] {
            assert!(!sent.contains(live), "{live} in {sent}");
        }
        assert!(sent.contains("v1.2 is bad. Really") && sent.contains("describe approval undo-1"), "{sent}");
        assert_eq!(generic(&approval, "c")["untrustedReason"], words);
    }
}
