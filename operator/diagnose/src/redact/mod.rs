//! Hides credentials and personal data in cluster text, and keeps the rest of each line.
//!
//! The built-in rules are scanners that share one pass over the text, so a redactor costs nothing to construct. Each
//! looks a bounded distance around its trigger or consumes what it reads, which keeps the time linear.

mod addresses;
mod calls;
mod cards;
mod encoded;
mod invisible;
mod lists;
mod names;
mod pairs;
mod pem;
mod phrases;
mod random;
mod redis;
mod scan;
pub mod tail;
#[cfg(test)]
mod tests;
mod urls;
mod values;
mod vendors;

use std::{borrow::Cow, ops::Range};

use countersign_crds::text;
use regex::{Regex, RegexBuilder};

pub use self::invisible::without_colour;

/// What stands in place of hidden text.
pub const MARK: &str = "[REDACTED]";
/// The most patterns that an administrator may add.
pub const MAX_PATTERNS: usize = 64;
/// The most bytes in one such pattern.
pub const MAX_PATTERN_BYTES: usize = 1024;

const MAX_COMPILED_BYTES: usize = 2 << 20;
const MAX_PASSES: usize = 6;

type Span = Range<usize>;

/// Why an administrator's pattern was refused. Patterns are counted from 1.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum PatternError {
    #[error("there are {0} redaction patterns; keep to {MAX_PATTERNS} by joining some with |")]
    TooMany(usize),
    #[error("redaction pattern {0} is longer than {MAX_PATTERN_BYTES} bytes; split it into several")]
    TooLong(usize),
    #[error("redaction pattern {0} matches the empty text; make it require at least one character")]
    MatchesNothing(usize),
    #[error("redaction pattern {0} is not usable; write it in RE2 syntax, with small repeat counts: {1}")]
    Invalid(usize, regex::Error),
}

/// The built-in rules and an administrator's own patterns.
#[derive(Clone, Debug, Default)]
pub struct Redactor {
    patterns: Vec<Regex>,
}

impl Redactor {
    /// Adds regular expressions. Where one has a group named `secret`, only that group is hidden.
    pub fn new(extra_patterns: &[String]) -> Result<Self, PatternError> {
        if extra_patterns.len() > MAX_PATTERNS {
            return Err(PatternError::TooMany(extra_patterns.len()));
        }
        let patterns = (1..).zip(extra_patterns).map(|(number, pattern)| compile(number, pattern));
        Ok(Self { patterns: patterns.collect::<Result<_, _>>()? })
    }

    /// Hides what is sensitive in any text. Line breaks stay, and redacting twice changes nothing.
    pub fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut text = Cow::Borrowed(text);
        // Hiding one thing can change how its neighbours read, so go on until nothing changes.
        for _ in 0..MAX_PASSES {
            match hide(&text, self.find(&text)) {
                Some(hidden) => text = Cow::Owned(hidden),
                None => return text,
            }
        }
        Cow::Owned(vec![MARK; text.split('\n').count()].join("\n"))
    }

    /// The value of an environment variable, ConfigMap key or annotation: hidden whole if its name is sensitive.
    pub fn named_value<'a>(&self, name: &str, value: &'a str) -> Cow<'a, str> {
        let hidden = name.ends_with(names::LAST_APPLIED)
            || (names::secrecy(name.as_bytes()).is_some() && !values::is_placeholder(value.as_bytes()))
            || (names::lists_secrets(name.as_bytes())
                && !values::is_placeholder(value.as_bytes())
                && !values::is_count_or_path(value.as_bytes()))
            || (random::is_hex_key(value.trim().as_bytes()) && !names::is_identifier(name.as_bytes()))
            || self.patterns.iter().any(|pattern| {
                let pair = format!("{name}={value}");
                matches(pattern, &pair).any(|span| span.end > name.len() + 1) && !pattern.is_match(value)
            });
        if hidden {
            Cow::Borrowed(MARK)
        } else if names::is_identifier(name.as_bytes()) && random::is_single_case(value.as_bytes()) {
            let pair = format!("{name}={value}");
            if self.redact(&pair) == pair { Cow::Borrowed(value) } else { self.redact(value) }
        } else {
            self.redact(value)
        }
    }

    /// A command line, in which an argument may be a secret because of the one before it.
    pub fn arguments(&self, arguments: &[impl AsRef<str>]) -> Vec<String> {
        let mut program = None;
        let mut flag: &str = "";
        // `AUTH` takes a password, perhaps after a user.
        let mut owed_to_auth = 0u8;
        let mut shown = Vec::with_capacity(arguments.len());
        for argument in arguments.iter().map(AsRef::as_ref) {
            shown.push(if owed_to_auth > 0 || phrases::takes_secret(program, flag.as_bytes(), argument.as_bytes()) {
                MARK.to_owned()
            } else if phrases::has_attached_secret(program, argument.as_bytes()) {
                format!("-p{MARK}")
            } else {
                self.redact(argument).into_owned()
            });
            program = phrases::Program::named(argument.rsplit('/').next().unwrap_or("").as_bytes()).or(program);
            let is_auth = program == Some(phrases::Program::Redis) && argument.eq_ignore_ascii_case("auth");
            owed_to_auth = if is_auth { 2 } else { owed_to_auth.saturating_sub(1) };
            flag = argument;
        }
        shown
    }

    /// Redacts, then escapes, then clips: the one way out for cluster text.
    pub fn line(&self, text: &str, max_bytes: usize) -> String {
        text::line(&self.redact(text), max_bytes)
    }

    fn find(&self, text: &str) -> Vec<Span> {
        let gaps = invisible::gaps(text);
        if gaps.is_empty() {
            return self.find_in_plain(text);
        }
        // A colour code can split a secret, or be all that parts it from the word before. Read it both ways.
        let mut spans = Vec::new();
        for filler in ["", " "] {
            let reading = invisible::Reading::new(text, &gaps, filler);
            spans.extend(self.find_in_plain(&reading.text).into_iter().map(|span| reading.in_original(span)));
        }
        spans
    }

    fn find_in_plain(&self, text: &str) -> Vec<Span> {
        let mut spans = scan::secrets(text.as_bytes());
        spans.extend(self.patterns.iter().flat_map(|pattern| matches(pattern, text)));
        spans.retain(|span| !span.is_empty());
        spans
    }
}

fn compile(number: usize, pattern: &str) -> Result<Regex, PatternError> {
    if pattern.len() > MAX_PATTERN_BYTES {
        return Err(PatternError::TooLong(number));
    }
    let built = RegexBuilder::new(pattern).multi_line(true).crlf(true).size_limit(MAX_COMPILED_BYTES).build();
    let regex = built.map_err(|error| PatternError::Invalid(number, error))?;
    if regex.is_match("") { Err(PatternError::MatchesNothing(number)) } else { Ok(regex) }
}

fn matches(pattern: &Regex, text: &str) -> impl Iterator<Item = Span> {
    pattern.captures_iter(text).filter_map(|found| Some(found.name("secret").or(found.get(0))?.range()))
}

/// Puts a mark in place of each span, one to a line. `None` if that changes nothing.
fn hide(text: &str, mut spans: Vec<Span>) -> Option<String> {
    if spans.is_empty() {
        return None;
    }
    // Earlier marks merge with what touches them, so that no rule can hide half of one.
    spans.extend(text.match_indices(MARK).map(|(start, _)| start..start + MARK.len()));
    spans.sort_unstable_by_key(|span| span.start);
    spans.dedup_by(|next, merged| {
        let touches = next.start <= merged.end;
        if touches {
            merged.end = merged.end.max(next.end);
        }
        touches
    });
    let mut shown = String::with_capacity(text.len());
    let mut done = 0;
    for span in spans {
        let start = text.floor_char_boundary(span.start).max(done);
        shown.push_str(&text[done..start]);
        done = text.ceil_char_boundary(span.end);
        for line in text[start..done].split_inclusive('\n') {
            let content = line.trim_end_matches(['\r', '\n']);
            shown.push_str(if content.is_empty() { "" } else { MARK });
            shown.push_str(&line[content.len()..]);
        }
    }
    shown.push_str(&text[done..]);
    (shown != text).then_some(shown)
}
