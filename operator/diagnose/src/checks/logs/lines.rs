//! A log's lines. They exist only redacted, so neither a filter nor a count can give a secret away.

use std::ops::Range;

use regex::Regex;

use super::sources::Source;
use crate::{View, log::RedactedLog, model::Time, redact::without_colour};

/// One container's log, redacted and filtered.
pub struct Log<'a> {
    pub source: &'a Source<'a>,
    /// How many lines there were before filtering.
    pub total: usize,
    /// Whether a limit on lines or bytes left older lines out.
    pub cut: bool,
    pub oldest: Time,
    pub lines: Vec<Line<'a>>,
    redacted: String,
}

pub struct Line<'a> {
    stamp: &'a str,
    place: Range<usize>,
}

impl Line<'_> {
    /// Only a pattern's first and last lines need theirs parsed.
    pub fn time(&self) -> Time {
        self.stamp.parse().ok()
    }
}

impl<'a> Log<'a> {
    pub fn read<'v: 'a>(view: View<'v>, source: &'a Source<'a>, grep: Option<&Regex>) -> Option<Self> {
        let fetched = view.log(&source.request).ok()?;
        let log = RedactedLog::new(fetched, &source.request, source.pod, view.redactor());
        let stamps = log.timestamps;
        let redacted = without_colour(&log.text).into_owned();
        let mut start = 0;
        let mut lines = Vec::new();
        for (text, stamp) in redacted.split('\n').zip(&stamps) {
            if !text.trim().is_empty() && grep.is_none_or(|grep| grep.is_match(text)) {
                lines.push(Line { stamp, place: start..start + text.len() });
            }
            start += text.len() + 1;
        }
        Some(Self {
            source,
            total: stamps.len(),
            cut: log.is_incomplete,
            oldest: stamps.first().and_then(|stamp| stamp.parse().ok()),
            lines,
            redacted,
        })
    }

    pub fn text(&self, line: &Line<'_>) -> &str {
        &self.redacted[line.place.clone()]
    }
}
