//! The Logs check: recent lines, redacted, filtered and folded into patterns, with rare errors first.

mod lines;
mod patterns;
mod sources;
#[cfg(test)]
mod tests;

use countersign_crds::Span;
use regex::{Regex, RegexBuilder};
use serde_json::json;

use self::{
    lines::Log,
    patterns::{Level, Pattern},
    sources::Source,
};
use crate::{
    Check, Code, Failure, Fetch, Finding, Question, Report, Unread, View, Words, clues::telling, codes, count,
    model::Kind, words,
};

codes! {
    LOG_ERROR = "LogError", Warning,
        "A container logged an error. Lines that differ only in numbers and IDs count as one; the rarest come first.",
        "Read the quote. Run Diagnose on the workload to see whether it hurts.";
    LOG_WARNING = "LogWarning", Info,
        "A container logged a warning.",
        "Read the quote; narrow the lines with logs.grep to see more like it.";
    LOG_PATTERN = "LogPattern", Info,
        "What a container logs most, or what matched logs.grep.",
        "Nothing. The Evidence has every pattern and the newest lines.";
}

const DEFAULT_SINCE: Span = Span::minutes(15);
const MAX_GREP_BYTES: usize = 1 << 20;
/// Ordinary patterns are context, so only the commonest are findings.
const ORDINARY_PATTERNS: usize = 3;
const NEWEST_LINES: usize = 40;

/// The Logs check.
pub struct Logs<'a> {
    /// `None` if the pods cannot be read.
    sources: Option<Vec<Source<'a>>>,
    since: Option<Span>,
    grep: Option<Regex>,
}

impl<'a> Check<'a> for Logs<'a> {
    fn codes() -> Vec<&'static Code> {
        CODES.to_vec()
    }

    fn needs(_: &Question) -> Vec<Kind> {
        vec![Kind::Pod]
    }

    fn analyse(view: View<'a>) -> Result<Self, Failure> {
        let options = &view.question().spec.logs;
        let grep =
            (!options.grep.is_empty()).then(|| RegexBuilder::new(&options.grep).size_limit(MAX_GREP_BYTES).build());
        let grep = grep.transpose().map_err(|_| {
            Failure::invalid(words!(
                "logs.grep is not a usable regular expression. Write it like (?i)error|timeout, with small repeat \
                 counts and a backslash before a literal bracket."
            ))
        })?;
        // The previous run may have ended long ago.
        let since = options.since.or((!options.previous).then_some(DEFAULT_SINCE));
        let sources = view.pods_in_question().ok().map(|pods| sources::choose(view, pods, since)).transpose()?;
        sources.iter().flatten().for_each(|source| view.want(Fetch::Log(source.request.clone())));
        Ok(Self { sources, since, grep })
    }

    fn finish(self, view: View<'a>) -> Report<'a> {
        let mut report = Report::new(view);
        let Some(sources) = &self.sources else {
            report.line(words!("The pods could not be read, so no log was."));
            return report;
        };
        let read = |source| Log::read(view, source, self.grep.as_ref());
        let logs: Vec<_> = sources.iter().filter_map(read).collect();
        let cut: Vec<_> = logs.iter().filter(|log| log.cut).collect();
        let reach = match view.age(cut.iter().filter_map(|log| log.oldest).max()) {
            Some(age) => {
                words!(" A size limit cut {} short, so only the last {} is complete.", count(cut.len(), "log"), age)
            }
            None => {
                let oldest = view.age(logs.iter().filter_map(|log| log.oldest).min());
                oldest.map(|age| words!(" The oldest line is from {} ago.", age)).unwrap_or_default()
            }
        };
        if !cut.is_empty() {
            view.not_checked("older log lines", Unread::TOO_MANY);
        }
        let patterns = patterns::of(&logs);
        report.line(self.query(view));
        report.line(words!("{}{}", self.tally(sources, &logs, &patterns), reach));

        let mut ordinary = 0;
        for (rank, pattern) in patterns.iter().enumerate() {
            ordinary += usize::from(pattern.level == Level::Ordinary);
            if pattern.level != Level::Ordinary || self.grep.is_some() || ordinary <= ORDINARY_PATTERNS {
                report.add(finding(view, pattern).weight(patterns.len() - rank));
            }
        }
        report.next(match patterns.first() {
            Some(first) if first.level <= Level::Error => {
                words!("read the findings' quotes, then Diagnose {}.", first.source.owner)
            }
            Some(_) => words!("query the Evidence for more patterns, or set logs.grep."),
            None if logs.is_empty() => words!("Diagnose, which says why a container has not started."),
            None => words!("widen logs.since, or set logs.previous for the run before a restart."),
        });
        report.evidence.field("query", json!({"since": self.since, "logs": view.question().spec.logs}));
        report.evidence.table("patterns", patterns.iter().map(Pattern::row));
        report.evidence.table(
            "containers",
            logs.iter().map(|log| {
                let (request, newest) =
                    (&log.source.request, &log.lines[log.lines.len().saturating_sub(NEWEST_LINES)..]);
                json!({
                    "namespace": request.namespace, "pod": request.pod, "container": request.container,
                    "lines": log.total, "matched": log.lines.len(),
                    "untrustedNewest": newest.iter().map(|line| log.text(line)).collect::<Vec<_>>(),
                })
            }),
        );
        report
    }
}

impl Logs<'_> {
    /// The pattern is the requester's text, so only the Evidence repeats it.
    fn query(&self, view: View<'_>) -> Words {
        let options = &view.question().spec.logs;
        let narrowed = [
            (!options.container.is_empty()).then(|| words!("container {}", crate::ident(&options.container))),
            options.previous.then(|| words!("previous run")),
            self.since.map(|since| words!("last {}", since)),
            self.grep.as_ref().map(|_| words!("filtered by logs.grep after redaction")),
        ];
        words!("Logs of {}: {}.", super::owners::scope(view), Words::join(narrowed.into_iter().flatten(), ", "))
    }

    fn tally(&self, sources: &[Source<'_>], logs: &[Log<'_>], patterns: &[Pattern<'_>]) -> Words {
        if sources.is_empty() {
            return words!("No container here has such a log.");
        } else if logs.is_empty() {
            return words!("No log could be read, so nothing is known about them.");
        }
        let lines =
            |wanted: fn(Level) -> bool| patterns.iter().filter(|it| wanted(it.level)).map(|it| it.count).sum::<usize>();
        let matched = logs.iter().map(|log| log.lines.len()).sum::<usize>();
        words!(
            "Read {} from {}{}: {}, {} and {}.",
            count(logs.iter().map(|log| log.total).sum::<usize>(), "line"),
            count(logs.len(), "container"),
            if self.grep.is_some() { words!(", of which {} matched", matched) } else { Words::default() },
            count(patterns.len(), "pattern"),
            count(lines(|level| level <= Level::Error), "error line"),
            count(lines(|level| level == Level::Warning), "warning")
        )
    }
}

fn finding(view: View<'_>, pattern: &Pattern<'_>) -> Finding {
    let (code, what) = match pattern.level {
        Level::Fatal => (LOG_ERROR, "a fatal error"),
        Level::Error => (LOG_ERROR, "an error"),
        Level::Warning => (LOG_WARNING, "a warning"),
        Level::Ordinary => (LOG_PATTERN, "one kind of line"),
    };
    let (source, request) = (pattern.source, &pattern.source.request);
    let summary = words!(
        "Container {} of {} logged {} {}{}{}.",
        request.container,
        source.owner,
        what,
        if pattern.count == 1 { words!("once") } else { count(pattern.count, "time") },
        if pattern.pods > 1 { words!(" in {} pods", pattern.pods) } else { Words::default() },
        view.age(pattern.last).map(|age| words!(", last {} ago", age)).unwrap_or_default()
    );
    let finding = Finding::new(code, source.pod, summary).cause(source.owner.clone());
    let finding = finding.quote(words!("log of pod {}", request.pod), telling::focus(pattern.newest));
    pattern.frames.iter().take(2).fold(finding, |finding, frame| finding.quote("its stack trace", frame))
}
