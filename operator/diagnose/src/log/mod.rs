//! A container's log, from the fetched text to redacted lines. Checks read logs only through [`RedactedLog`].
//!
//! The requester influences where a log is cut: by `logs.since`, by the number of containers that share the byte limit,
//! and by the time of the request. So the window is applied after redaction, and the lines after a cut are not shown
//! until the redactor has its full lookbehind.

#[cfg(test)]
mod tests;

use chrono::{DateTime, TimeDelta, Utc};

use crate::{
    LogRequest,
    model::{Pod, Time},
    redact::{
        MARK, Redactor,
        tail::{OrphanDetector, count_context_lines, find_context_start},
    },
};

/// A log whose first line is later than this after the container's start may have been rotated.
const MAX_FIRST_LINE_DELAY: TimeDelta = TimeDelta::seconds(5);
const TRUNCATED_HEADER: &str = "#truncated\n";
const WINDOW_HEADER: &str = "#since ";

/// The answer to [`crate::Fetch::Log`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FetchedLog<'a> {
    /// Whether a limit on lines or bytes dropped older lines.
    pub is_truncated: bool,
    /// The timestamp of the first line within `since_seconds`, by the node's clock.
    pub window_start: Time,
    /// Unredacted lines, each prefixed with the kubelet's timestamp.
    pub text: &'a str,
}

impl<'a> FetchedLog<'a> {
    /// Serializes it as header lines and `text`. A log line starts with a timestamp, so it cannot pass for a header.
    pub fn encode(&self) -> String {
        let truncated = if self.is_truncated { TRUNCATED_HEADER } else { "" };
        let window = self.window_start.map(|time| format!("{WINDOW_HEADER}{}\n", time.to_rfc3339()));
        [truncated, &window.unwrap_or_default(), self.text].concat()
    }

    fn decode(encoded: &'a str) -> Self {
        let after_truncated = encoded.strip_prefix(TRUNCATED_HEADER);
        let rest = after_truncated.unwrap_or(encoded);
        let (window, text) = rest.strip_prefix(WINDOW_HEADER).and_then(|it| it.split_once('\n')).unwrap_or(("", rest));
        Self { is_truncated: after_truncated.is_some(), window_start: window.parse().ok(), text }
    }
}

/// The requested lines of a log.
#[derive(Debug)]
pub(crate) struct RedactedLog<'a> {
    /// The lines without their timestamps, each terminated by `\n`.
    pub text: String,
    /// The timestamp of each line.
    pub timestamps: Vec<&'a str>,
    /// Whether a limit left out older lines of the requested window.
    pub is_incomplete: bool,
}

impl<'a> RedactedLog<'a> {
    /// Redacts `encoded`, which is the answer to `request` for a container of `pod`.
    pub fn new(encoded: &'a str, request: &LogRequest, pod: &Pod, redactor: &Redactor) -> Self {
        let fetched = FetchedLog::decode(encoded);
        // Not `lines()`, which would remove the carriage returns of Redis's protocol.
        let (mut timestamps, lines): (Vec<_>, Vec<_>) =
            fetched.text.split_terminator('\n').map(split_timestamp).unzip();

        let is_before_window = |timestamp: &&str| timestamp.parse().ok() < fetched.window_start;
        let window_index = timestamps.partition_point(is_before_window);
        let context_count = if fetched.is_truncated { count_context_lines(lines.iter().copied()) } else { 0 };
        let tail_index = lines.len().saturating_sub(request.get_tail_lines());
        let first_shown = window_index.max(context_count).max(tail_index);

        let first_time = timestamps.first().and_then(|timestamp| timestamp.parse().ok());
        let has_start = !fetched.is_truncated && is_first_line(first_time, list_start_times(pod, &request.container));
        let mut orphans = (!has_start).then(OrphanDetector::default);
        let mut is_orphan = |line: &str| orphans.as_mut().is_some_and(|orphans| orphans.check_line(line));
        for line in &lines[..first_shown] {
            is_orphan(line);
        }

        let context_start = find_context_start(&lines, first_shown);
        let joined = lines[context_start..].join("\n");
        let redacted = redactor.redact(&joined);
        let mut text = String::with_capacity(redacted.len() + 1);
        for (line, redacted_line) in
            lines[first_shown..].iter().zip(redacted.split('\n').skip(first_shown - context_start))
        {
            text.push_str(if is_orphan(line) { MARK } else { redacted_line.trim_end_matches('\r') });
            text.push('\n');
        }
        let is_incomplete = first_shown > window_index || (fetched.is_truncated && lines.is_empty());
        Self { text, timestamps: timestamps.split_off(first_shown), is_incomplete }
    }
}

/// Splits `line` into the kubelet's timestamp, which is empty if there is none, and the container's text.
pub fn split_timestamp(line: &str) -> (&str, &str) {
    let (timestamp, rest) = line.split_once(' ').unwrap_or((line, ""));
    let is_timestamp = matches!(timestamp.as_bytes(), [b'2', _, _, _, b'-', _, _, b'-', _, _, b'T', ..]);
    if is_timestamp && timestamp.len() <= 35 { (timestamp, rest) } else { ("", line) }
}

/// Whether a line written at `time` is the first of a run that began at one of `start_times`. Both are by the node's
/// clock. The kubelet serves only the newest file of a rotated log, and does not say that it did.
pub fn is_first_line(time: Time, start_times: impl IntoIterator<Item = DateTime<Utc>>) -> bool {
    time.is_some_and(|time| start_times.into_iter().any(|start| (time - start).abs() <= MAX_FIRST_LINE_DELAY))
}

fn list_start_times(pod: &Pod, container: &str) -> Vec<DateTime<Utc>> {
    let statuses = pod.container_statuses().filter(|status| status.name == container);
    let states = statuses.flat_map(|status| [&status.state, &status.last_state]);
    let start_times = states.filter_map(|state| match (&state.running, &state.terminated) {
        (Some(running), _) => running.started_at,
        (None, terminated) => terminated.as_ref()?.started_at,
    });
    start_times.collect()
}
