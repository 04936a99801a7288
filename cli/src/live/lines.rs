//! Turns one container's stream into the lines to show.

use std::{cmp::Ordering, collections::VecDeque};

use chrono::{DateTime, Utc};
use countersign_crds::text;
use countersign_diagnose::{
    log::is_first_line,
    redact::{MARK, Redactor, tail::OrphanDetector},
};
use regex::Regex;

const MAX_SHOWN_BYTES: usize = 8 << 10;
/// A PEM block that has not ended after this many lines is taken to be cut off.
const MAX_PEM_LINES: usize = 256;
const MAX_DEPTH: usize = 32;
/// Covers the longest form whose lines are not nested: Redis's `AUTH user password` on the wire.
const RECENT_LINE_COUNT: usize = 4;

#[derive(Clone, Debug, Default)]
pub struct Lines {
    grep: Option<Regex>,
    redactor: Option<Redactor>,
    context: RedactionContext,
    /// When the container's runs started, which tells whether the stream starts with the first line of one.
    start_times: Vec<DateTime<Utc>>,
    /// Set if the log may have been rotated.
    orphans: Option<OrphanDetector>,
    /// Older lines are read as context for redaction, and not shown.
    window_start: Option<DateTime<Utc>>,
    newest: Option<DateTime<Utc>>,
    /// After a break, the stream repeats what it sent up to this time.
    repeats_until: Option<DateTime<Utc>>,
}

impl Lines {
    pub fn new(grep: Option<Regex>, redact: bool) -> Self {
        Self { grep, redactor: redact.then(Redactor::default), ..Self::default() }
    }

    pub fn with_start_times(self, start_times: Vec<DateTime<Utc>>) -> Self {
        Self { start_times, ..self }
    }

    pub fn is_redacting(&self) -> bool {
        self.redactor.is_some()
    }

    pub fn set_window_start(&mut self, window_start: Option<DateTime<Utc>>) {
        self.window_start = window_start;
    }

    /// The time from which to read on after a break.
    pub fn resume(&mut self) -> Option<DateTime<Utc>> {
        self.repeats_until = self.newest;
        self.newest
    }

    /// Takes a line with the kubelet's timestamp, and gives it back escaped unless it is to be left out.
    pub fn take(&mut self, stamped: &str) -> Option<String> {
        // Without a timestamp it is the kubelet's own remark, such as that the container is gone.
        let (time, line) = stamped.trim_end_matches('\n').split_once(' ')?;
        let time = time.parse().ok()?;
        if Some(time) <= self.repeats_until {
            return None;
        }
        if self.newest.is_none() && !is_first_line(Some(time), self.start_times.iter().copied()) {
            self.orphans = Some(OrphanDetector::default());
        }
        self.newest = self.newest.max(Some(time));
        let is_in_window = Some(time) >= self.window_start;
        // Redaction comes first, or the filter would tell what is hidden.
        let line = match &self.redactor {
            Some(redactor) => {
                let is_orphan = self.orphans.as_mut().is_some_and(|orphans| orphans.check_line(line));
                let redacted = is_in_window.then(|| self.context.redact_line(redactor, line));
                self.context.push_line(line);
                redacted.map(|redacted| if is_orphan { MARK.to_owned() } else { redacted })?
            }
            None => line.to_owned(),
        };
        let line = line.trim_end_matches('\r');
        let is_match = self.grep.as_ref().is_none_or(|grep| grep.is_match(line));
        is_match.then(|| text::line(&line.replace('\t', "    "), MAX_SHOWN_BYTES))
    }
}

/// The earlier lines that can make the next one a secret.
#[derive(Clone, Debug, Default)]
struct RedactionContext {
    /// The lines under which the last one is nested, outermost first.
    headings: Vec<Heading>,
    recent_lines: VecDeque<String>,
    line_count: usize,
    /// How many more lines can belong to the PEM block that the last heading began.
    pem_lines: usize,
}

#[derive(Clone, Debug)]
struct Heading {
    index: usize,
    indent: usize,
    text: String,
}

impl RedactionContext {
    fn redact_line(&self, redactor: &Redactor, line: &str) -> String {
        let first_recent_index = self.line_count - self.recent_lines.len();
        let headings = self.headings.iter().filter(|heading| heading.index <= first_recent_index);
        let is_first_recent_a_heading = self.headings.iter().any(|heading| heading.index == first_recent_index);
        let recent_lines = self.recent_lines.iter().skip(usize::from(is_first_recent_a_heading));
        let context = headings.map(|heading| &heading.text).chain(recent_lines).map(String::as_str);
        let text = Vec::from_iter(context.chain([line])).join("\n");
        redactor.redact(&text).rsplit('\n').next().unwrap_or_default().to_owned()
    }

    fn push_line(&mut self, line: &str) {
        let is_in_pem = self.pem_lines > 0 && !line.contains("-----BEGIN ");
        let content = line.trim_start();
        if !is_in_pem && !content.is_empty() {
            // An item of a list may have the same indentation as its key.
            let follows_separator = self.recent_lines.back().is_some_and(|it| it.trim_end().ends_with(['[', '(', ',']));
            let is_item = content.starts_with(['-', '"', '\'']);
            let indent = line.len() - content.len() + usize::from(is_item || follows_separator);
            let is_open = |heading: &Heading| {
                heading.indent < indent
                    || (heading.indent == indent && follows_separator && heading.text.ends_with('['))
            };
            self.headings.retain(is_open);
            self.headings.truncate(MAX_DEPTH);
            // A block scalar under `value:` is secret because of the `name:` line before it.
            let text = match self.recent_lines.back() {
                Some(previous_line) if content.starts_with("value:") => format!("{previous_line}\n{line}"),
                _ => line.to_owned(),
            };
            self.headings.push(Heading { index: self.line_count, indent, text });
        }
        self.pem_lines = match line.rfind("-----BEGIN ").cmp(&line.rfind("-----END ")) {
            Ordering::Greater => MAX_PEM_LINES,
            Ordering::Equal => self.pem_lines.saturating_sub(1),
            Ordering::Less => 0,
        };
        if self.recent_lines.len() == RECENT_LINE_COUNT {
            self.recent_lines.pop_front();
        }
        self.recent_lines.push_back(line.to_owned());
        self.line_count += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(second: u32, line: &str) -> String {
        format!("2026-01-01T12:00:{second:02}.5Z {line}\n")
    }

    #[test]
    fn a_resumed_stream_repeats_nothing_and_loses_nothing() {
        let mut lines = Lines::default();
        assert_eq!(lines.take(&at(1, "a\u{1b}[2J")).unwrap(), r"a\u{1b}[2J");
        assert_eq!(lines.take(&at(1, "same instant")).unwrap(), "same instant");
        lines.resume();
        assert_eq!(lines.take(&at(1, "same instant")), None);
        assert_eq!(lines.take("unable to retrieve container logs"), None);
        assert_eq!(lines.take(&at(2, "")).unwrap(), "");
    }

    #[test]
    fn redacts_before_it_filters_and_across_lines() {
        let mut guess = Lines::new(Some(Regex::new("hunter").unwrap()), true);
        assert_eq!(guess.take(&at(1, "password=hunter2")), None);
        let mut key = Lines::new(None, true);
        let block = [
            "-----BEGIN PRIVATE KEY-----",
            "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC",
            "c2hvcnQ=",
            "-----END PRIVATE KEY-----",
            "done",
        ];
        let shown = block.map(|line| key.take(&at(1, line)).unwrap());
        assert_eq!(shown, [block[0], "[REDACTED]", "[REDACTED]", block[3], "done"]);
    }

    #[test]
    fn window_start_does_not_change_what_is_hidden() {
        let long_block = format!("name: TOKEN\nvalue: |{}", "\n  hunter2".repeat(9));
        let long_list = format!("tokens: [{}", "\nhunter2,".repeat(9));
        for block in [
            "\"name\": \"DB_PASSWORD\",\n\"value\": \"hunter2\"",
            "args:\n- --password\n- hunter2",
            "AUTH\r\n$3\r\napp\r\n$7\r\nhunter2\r",
            &long_block,
            &long_list,
        ] {
            let block_lines = Vec::from_iter(["starting"].into_iter().chain(block.split('\n')));
            for first_shown in 0..block_lines.len() {
                let mut lines = Lines::new(None, true);
                lines.set_window_start(format!("2026-01-01T12:00:{first_shown:02}Z").parse().ok());
                let shown =
                    Vec::from_iter((0..).zip(&block_lines).filter_map(|(second, line)| lines.take(&at(second, line))));
                assert_eq!(shown.len(), block_lines.len() - first_shown);
                assert!(!shown.concat().contains("hunter2"), "{shown:?}");
            }
        }
    }

    #[test]
    fn hides_leading_continuation_lines_only_in_a_rotated_log() {
        for (second, expected) in [(1, "  hunter2"), (50, MARK)] {
            let mut lines = Lines::new(None, true).with_start_times(vec!["2026-01-01T12:00:00Z".parse().unwrap()]);
            assert_eq!(lines.take(&at(second, "  hunter2")).unwrap(), expected);
        }
    }

    #[test]
    fn redacts_a_list_or_a_block_that_comes_line_by_line() {
        for block in [["passwords:", "- hunter2"], ["\"secrets\": [", "  \"hunter2\","], ["password: |", "  hunter2"]] {
            let mut lines = Lines::new(None, true);
            lines.take(&at(1, "starting"));
            lines.take(&at(1, block[0]));
            (0..5000).for_each(|_| assert!(!lines.take(&at(1, block[1])).unwrap().contains("hunter2")));
            // After a comma, a bare word would be the list's next item.
            let shown = [block[0], block[1], "]"].map(|line| lines.take(&at(1, line)).unwrap());
            assert!(shown[1].contains("[REDACTED]") && !shown[1].contains("hunter2") && shown[2] == "]", "{shown:?}");
        }
    }
}
