//! The one pass over a text that calls each rule at its trigger, and the byte helpers that the rules share.

use super::{Span, addresses, calls, cards, encoded, lists, pairs, pem, phrases::Phrases, random, urls, vendors};

/// How far a rule may look without consuming.
pub const REACH: usize = 256;

pub fn secrets(text: &[u8]) -> Vec<Span> {
    let mut spans = pem::bodies(text);
    words(text, &mut spans);
    signs(text, &mut spans);
    calls::secrets(text, &mut spans);
    urls::find_invalid_ports(text, &mut spans);
    spans
}

/// The rules that start at a word.
fn words(text: &[u8], spans: &mut Vec<Span>) {
    let mut phrases = Phrases::default();
    let mut at = 0;
    while let Some(&byte) = text.get(at) {
        if !is_token(byte) {
            phrases.passed(byte);
            let escape = byte == b'\\' && matches!(byte_at(text, at + 1), b'n' | b'r' | b't');
            at += if escape { 2 } else { 1 };
            continue;
        }
        let word = at..forward(text, at, is_token);
        at = word.end;
        if let Some(secret) = phrases.after(text, word.clone()) {
            // In `-pSECRET`, no other rule may hide the flag: that would tell whether the secret looks random.
            let is_attached = secret.start < word.end && word.end <= secret.end;
            spans.push(secret);
            if is_attached {
                continue;
            }
        }
        spans.extend(cards::number(text, word.clone()));
        if let Some(key) = vendors::key(text, word.clone()) {
            at = at.max(key.end);
            random::stretches(text, word.start..key.start, spans);
            spans.push(key);
        } else {
            random::stretches(text, word, spans);
        }
    }
}

/// The rules that start at a separator.
fn signs(text: &[u8], spans: &mut Vec<Span>) {
    let (mut at, mut listed) = (0, 0);
    let mut url_passwords: Vec<Span> = Vec::new();
    while let Some(&byte) = text.get(at) {
        let known = spans.len();
        let mut find_url_password =
            |start| addresses::url_password(text, start).inspect(|password| url_passwords.push(password.clone()));
        if matches!(byte, b':' | b'=') && at >= listed {
            listed = lists::items(text, at, spans);
        }
        let found = match byte {
            b':' if text[at..].starts_with(b"://") => find_url_password(at + 3),
            b':' if text[at..].starts_with(br":\/\/") => find_url_password(at + 5),
            b':' | b'=' | b'>' => pairs::value(text, at..at + 1),
            b'%' if starts_with(&text[at..], "%3d") => pairs::value(text, at..at + 3),
            b'%' if text[at..].starts_with(b"%40") => addresses::around(text, at..at + 3),
            b'\\' if starts_with(&text[at..], r"\u003d") => pairs::value(text, at..at + 6),
            b'%' if starts_with(&text[at..], "%3a%2f%2f") => encoded::url_password(text, at + 9),
            b'%' => encoded::json_value(text, at, "%22", "%3a"),
            b'&' => encoded::json_value(text, at, "&quot;", ":"),
            b',' if is_quote(byte_before(text, at)) => pairs::in_tuple(text, at),
            b'/' => urls::find_webhook_token(text, at),
            // The end of a password and the host are not an e-mail address.
            b'@' if url_passwords.last().is_some_and(|password| password.end == at) => None,
            b'@' => addresses::around(text, at..at + 1),
            _ => None,
        };
        spans.extend(found);
        // The last byte of a value may be the separator of the next pair.
        at = spans[known..].iter().map(|span| span.end.saturating_sub(1)).fold(at + 1, usize::max);
    }
    for password in &url_passwords {
        urls::find_password_fragments(text, password, spans);
    }
}

/// A byte of either base64 alphabet, which also covers flags, names and paths.
pub fn is_token(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_' | b'+' | b'/')
}

pub fn is_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_' | b'.')
}

pub fn is_blank(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t')
}

pub fn is_quote(byte: u8) -> bool {
    matches!(byte, b'"' | b'\'' | b'`')
}

/// The end of the text reads as the end of a line.
pub fn byte_at(text: &[u8], at: usize) -> u8 {
    text.get(at).copied().unwrap_or(b'\n')
}

/// So does its start.
pub fn byte_before(text: &[u8], at: usize) -> u8 {
    byte_at(text, at.wrapping_sub(1))
}

/// Where the run of wanted bytes that starts at `from` ends.
pub fn forward(text: &[u8], from: usize, wanted: impl Fn(u8) -> bool) -> usize {
    let mut at = from.min(text.len());
    while at < text.len() && wanted(text[at]) {
        at += 1;
    }
    at
}

/// The text up to [`REACH`] bytes past `from`.
pub fn near(text: &[u8], from: usize) -> &[u8] {
    &text[..text.len().min(from + REACH)]
}

/// Where the run of wanted bytes that ends at `from` starts, within [`REACH`].
pub fn backward(text: &[u8], from: usize, wanted: impl Fn(u8) -> bool) -> usize {
    let mut at = from;
    while at > from.saturating_sub(REACH) && wanted(text[at - 1]) {
        at -= 1;
    }
    at
}

pub fn line_end(text: &[u8], from: usize) -> usize {
    forward(text, from, |byte| !matches!(byte, b'\n' | b'\r'))
}

/// Ignores case, as do the next two.
pub fn starts_with(text: &[u8], prefix: &str) -> bool {
    text.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix.as_bytes()))
}

pub fn ends_with(text: &[u8], suffix: &str) -> bool {
    text.len().checked_sub(suffix.len()).is_some_and(|at| text[at..].eq_ignore_ascii_case(suffix.as_bytes()))
}

/// Whether the word is in a list that is separated by spaces.
pub fn is_among(word: &[u8], list: &str) -> bool {
    list.as_bytes().split(|byte| *byte == b' ').any(|known| word.eq_ignore_ascii_case(known))
}
