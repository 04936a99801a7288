//! From findings to an answer: ranked, capped and redacted.

mod evidence;
mod finding;
#[cfg(test)]
mod tests;
mod words;

use std::cmp::Reverse;

use chrono::{DateTime, SubsecRound, Utc};
use countersign_crds::{
    self as crds, InvestigationPhase, InvestigationStatus, NotChecked, Progress,
    investigation::{MAX_FINDINGS, MAX_SUMMARY_BYTES},
    text,
};

pub use self::{evidence::*, finding::*, words::*};
use crate::{Failure, Settings, View};

const MAX_NOT_CHECKED: usize = 50;

/// What a check has to say.
///
/// The summary is its lines, then the top findings, what was not checked, and what to run next.
pub struct Report<'a> {
    view: View<'a>,
    lines: Vec<Words>,
    next: Words,
    listed: usize,
    /// In any order: sealing ranks them.
    pub findings: Vec<Finding>,
    /// The bulk data. The findings are added to it by themselves.
    pub evidence: Evidence,
}

/// A finished answer.
pub struct Outcome {
    /// Without `evidenceRef`, `run`, `notice` and generations, which are the caller's.
    pub status: InvestigationStatus,
    /// The bulk data, unless it failed.
    pub evidence: Option<Evidence>,
}

impl<'a> Report<'a> {
    /// An empty report.
    pub fn new(view: View<'a>) -> Self {
        let evidence = Evidence::new(view.question().settings.redactor.clone());
        Self { view, lines: Vec::new(), next: Words::default(), listed: 5, findings: Vec::new(), evidence }
    }

    /// A report whose findings are worked out while `describe` writes its first lines and its Evidence.
    pub(crate) fn side_by_side(
        view: View<'a>,
        find: impl FnOnce(View<'a>) -> Vec<Finding>,
        describe: impl for<'b> FnOnce(View<'b>, &mut Report<'b>) + Send,
    ) -> Self {
        let (findings, (lines, evidence)) = view.beside(find, |view| {
            let mut report = Report::new(view);
            describe(view, &mut report);
            (report.lines, report.evidence)
        });
        Self { findings, lines, evidence, ..Self::new(view) }
    }

    /// Adds a line to the top of the summary.
    pub fn line(&mut self, line: Words) {
        self.lines.push(line);
    }

    /// Says what to run next.
    pub fn next(&mut self, next: Words) {
        self.next = next;
    }

    /// How many findings the summary spells out, if they fit. Five unless set.
    pub fn list_findings(&mut self, listed: usize) {
        self.listed = listed;
    }

    /// Adds a finding.
    pub fn add(&mut self, finding: Finding) {
        self.findings.push(finding);
    }

    /// The findings that no administrator has accepted, for a line that counts them.
    pub fn open_findings(&self) -> impl Iterator<Item = &Finding> {
        let settings = &self.view.question().settings;
        self.findings.iter().filter(|finding| settings.accepts(finding.code.name, &finding.cause).is_none())
    }

    pub(crate) fn seal(mut self, mut not_checked: Vec<NotChecked>) -> Outcome {
        let question = self.view.question();
        let settings = &question.settings;
        let acceptance = |finding: &Finding| settings.accepts(finding.code.name, &finding.cause);
        let (accepted, mut open): (Vec<_>, Vec<_>) = self.findings.iter().partition(|it| acceptance(it).is_some());
        open.sort_by_key(|it| (it.severity, Reverse(it.weight), &it.cause, it.code.name, &it.object));
        not_checked.truncate(MAX_NOT_CHECKED);

        let findings: Vec<_> = open.iter().take(MAX_FINDINGS).map(|finding| finding.render(settings)).collect();
        let summary = self.summary(&findings, open.len(), accepted.len(), &not_checked);
        self.evidence.field("check", question.spec.check);
        self.evidence.field("observedAt", question.now.trunc_subsecs(0));
        self.evidence.field("notChecked", &not_checked);
        self.evidence.safe_rows("findings", &open, |finding| finding.render(settings));
        self.evidence.safe_rows("accepted", &accepted, |finding| {
            let reason = acceptance(finding).map(|accepted| text::escape(&accepted.reason));
            serde_json::json!({"reason": reason, "finding": finding.render(settings)})
        });
        let status = InvestigationStatus {
            phase: InvestigationPhase::Completed,
            observed_at: Some(question.now.trunc_subsecs(3)),
            summary,
            findings,
            total_findings: open.len().try_into().unwrap_or(u32::MAX),
            accepted_findings: accepted.len().try_into().unwrap_or(u32::MAX),
            not_checked,
            conditions: Progress::Done.conditions("Completed", "", None, &[], question.now),
            ..InvestigationStatus::default()
        };
        Outcome { status, evidence: Some(self.evidence) }
    }

    /// What was not checked always has its place; findings fill the room that is left.
    fn summary(&self, top: &[crds::Finding], total: usize, accepted: usize, not_checked: &[NotChecked]) -> String {
        const COUNT_BYTES: usize = 64;
        let redactor = self.view.redactor();
        let mut tail = Vec::new();
        if accepted > 0 {
            tail.push(format!("{} accepted by an administrator.", text::plural(accepted, "more finding")));
        }
        if !not_checked.is_empty() {
            let by_reason = crate::group_by(not_checked, |it| it.why.as_str()).into_iter().map(|(why, unread)| {
                format!("{} ({why})", unread.iter().map(|it| it.what.as_str()).collect::<Vec<_>>().join(", "))
            });
            tail.push(text::line(&format!("Not checked: {}.", by_reason.collect::<Vec<_>>().join("; ")), 400));
        }
        if !self.next.is_empty() {
            tail.push(text::line(&format!("Next: {}", self.next.render(redactor)), 300));
        }

        let mut room = MAX_SUMMARY_BYTES - COUNT_BYTES - tail.iter().map(|line| line.len() + 1).sum::<usize>();
        let mut fits = |line: &String| room.checked_sub(line.len() + 1).map(|left| room = left).is_some();
        let own = self.lines.iter().map(|line| text::line(&line.render(redactor), 600));
        let mut lines: Vec<_> = own.take_while(&mut fits).collect();
        let spelled = top.iter().take(self.listed).map(|it| format!("- {:?} {}: {}", it.severity, it.code, it.summary));
        let spelled: Vec<_> = spelled.take_while(&mut fits).collect();
        let rest = total - spelled.len();
        lines.extend(spelled);
        if rest > 0 && self.listed > 0 {
            lines.push(format!("And {rest} more; the Evidence lists them."));
        }
        lines.extend(tail);
        lines.join("\n")
    }
}

impl Outcome {
    /// The answer to a question that has none.
    pub fn failed(failure: &Failure, not_checked: Vec<NotChecked>, now: DateTime<Utc>, settings: &Settings) -> Self {
        let summary = text::line(&failure.message.render(&settings.redactor), MAX_SUMMARY_BYTES);
        let status = InvestigationStatus {
            phase: InvestigationPhase::Failed,
            observed_at: Some(now.trunc_subsecs(3)),
            conditions: Progress::Stalled.conditions(failure.reason, &summary, None, &[], now),
            summary,
            not_checked,
            ..InvestigationStatus::default()
        };
        Self { status, evidence: None }
    }
}
