//! Rules for text whose start was cut off, so that the key that marks a value as secret may be missing.
//!
//! A rule looks back either a bounded distance, which [`count_context_lines`] covers, or over an unbounded run of
//! continuation lines (a YAML block, a list, a PEM body), which [`OrphanDetector`] covers.

use super::without_colour;
use crate::clues::telling::is_frame;

/// The lookbehind is complete after this many lines, or after [`CONTEXT_BYTES`].
pub const CONTEXT_LINES: usize = 512;
const CONTEXT_BYTES: usize = super::pem::LONGEST_BLOCK;
const MIN_BASE64_LINE_BYTES: usize = 20;
const LOG_LEVELS: [&str; 8] = ["trace", "debug", "info", "notice", "warn", "warning", "error", "fatal"];

/// Returns how many of `lines` make up the lookbehind of the line that comes after them.
pub fn count_context_lines<'a>(lines: impl Iterator<Item = &'a str>) -> usize {
    let mut byte_count = 0;
    let is_needed = |line: &&str| {
        let is_needed = byte_count < CONTEXT_BYTES;
        byte_count += line.len() + 1;
        is_needed
    };
    lines.take(CONTEXT_LINES).take_while(is_needed).count()
}

/// Returns the index of the first line that the redactor must read in order to redact `lines[first_shown..]`.
pub fn find_context_start(lines: &[&str], first_shown: usize) -> usize {
    let skip_lookbehind = |index: usize| index - count_context_lines(lines[..index].iter().rev().copied());
    let mut index = skip_lookbehind(first_shown);
    while index > 0 && index < lines.len() && is_continuation(lines[index - 1], lines[index]) {
        index -= 1;
    }
    // The line that opens a block can itself depend on earlier lines: `name: PASSWORD`, then `value: |`.
    skip_lookbehind(index)
}

/// Finds the continuation lines at the start of a truncated text. Their heading is unknown, so they may be secret.
#[derive(Clone, Debug, Default)]
pub struct OrphanDetector {
    previous_line: String,
    is_finished: bool,
}

impl OrphanDetector {
    /// Takes the next line, and returns whether it must be hidden.
    pub fn check_line(&mut self, line: &str) -> bool {
        if self.is_finished || line.trim().is_empty() {
            return false;
        }
        self.is_finished = !is_continuation(&self.previous_line, line);
        line.clone_into(&mut self.previous_line);
        !self.is_finished && !is_log_record(&without_colour(line))
    }
}

/// Removes the first line of `text`, which may be partial, and the continuation lines after it.
pub fn strip_truncated_start(text: &str) -> String {
    let mut lines = text.split_inclusive('\n');
    let previous_line = lines.next().unwrap_or_default().trim_end_matches('\n').to_owned();
    let mut orphans = OrphanDetector { previous_line, is_finished: false };
    lines.filter(|line| !orphans.check_line(line.trim_end_matches('\n'))).collect()
}

/// Whether `line` has the form of a line inside a multi-line value.
fn is_continuation(previous_line: &str, line: &str) -> bool {
    let line = without_colour(line);
    let content = line.trim();
    let previous_content = previous_line.trim();
    // Some loggers indent every line by one space.
    let is_indented =
        line.starts_with("  ") || line.starts_with('\t') || (line.starts_with(' ') && !content.contains(' '));
    let is_list_item = content.starts_with("- ")
        || content.ends_with(',')
        || previous_content.ends_with(',')
        || (content.starts_with(['"', '\'']) && content.ends_with(['"', '\'', ']', ')']));
    let is_pem_body = is_base64_line(content) || (is_base64_line(previous_content) && is_base64(content));
    let is_redis_argument = is_redis_length(content) || is_redis_length(previous_content);
    content.is_empty()
        || is_indented
        || is_list_item
        || is_pem_body
        || is_redis_argument
        || content.starts_with("value:")
}

fn is_base64(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'='))
}

/// Digests and container IDs are hexadecimal, and do not count.
fn is_base64_line(text: &str) -> bool {
    let is_digest = text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
    text.len() >= MIN_BASE64_LINE_BYTES && is_base64(text) && !is_digest
}

fn is_redis_length(text: &str) -> bool {
    text.strip_prefix('$').is_some_and(|length| length.parse::<u32>().is_ok())
}

/// Whether `line` is a stack frame, or starts with a timestamp, a log level or an access log's empty fields.
fn is_log_record(line: &str) -> bool {
    let content = line.trim_start_matches([' ', '\t', '[']);
    let has_date = matches!(content.as_bytes(), [b'2', b'0', _, _, b'-' | b'/', _, _, b'-' | b'/', ..]);
    let has_time = matches!(content.as_bytes(), [b'0'..=b'2', b'0'..=b'9', b':', b'0'..=b'5', b'0'..=b'9', b':', ..]);
    let first_word = content.split([' ', ':', ']']).next().unwrap_or_default();
    let has_level = first_word.len() < content.len() && LOG_LEVELS.iter().any(|it| it.eq_ignore_ascii_case(first_word));
    has_date || has_time || has_level || content.starts_with("- - ") || is_frame(line)
}
