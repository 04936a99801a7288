//! JSON and URLs that were escaped for a query string or for HTML.

use super::{
    Span, names,
    scan::{backward, is_name, near, starts_with},
    values,
};

/// The value in `%22password%22%3A%22…%22`, where `at` is the key's closing `quote`.
pub fn json_value(text: &[u8], at: usize, quote: &str, colon: &str) -> Option<Span> {
    let past = |at: usize, part: &str| starts_with(&text[at..], part).then_some(at + part.len());
    let start = past(past(past(at, quote)?, colon)?, quote)?;
    // The digits of `%22` would read as a part of the key.
    let key = &text[backward(text, at, is_name)..at];
    names::secrecy(key.strip_prefix(b"22").unwrap_or(key))?;
    let ends = |at: &usize| matches!(text[*at], b'\n' | b'\r') || starts_with(&text[*at..], quote);
    let end = (start..text.len()).find(ends).unwrap_or(text.len());
    (!values::is_placeholder(&text[start..end])).then_some(start..end)
}

/// The password in `app%3A…%40db`, which starts at `start`.
pub fn url_password(text: &[u8], start: usize) -> Option<Span> {
    let text = near(text, start);
    let is = |at: usize, sign: &str| starts_with(&text[at..], sign);
    let ends = |at: &usize| text[*at].is_ascii_whitespace() || text[*at] == b'&' || is(*at, "%2f");
    let end = (start..text.len()).find(ends).unwrap_or(text.len());
    let host = (start..end).rfind(|at| is(*at, "%40"))?;
    Some((start..host).find(|at| is(*at, "%3a"))? + 3..host)
}
