//! URL credentials outside the userinfo: webhook paths, and password fragments that a parser's error repeats.

use memchr::memmem;

use super::{
    Span, random,
    scan::{backward, byte_at, byte_before, forward, is_among, is_name, line_end, near, starts_with},
    values,
};

const WEBHOOK_SEGMENTS: &str = "hook hooks webhook webhooks webhookb2 incomingwebhook incoming-webhook";
const MIN_TOKEN_BYTES: usize = 16;
const MIN_FRAGMENT_BYTES: usize = 3;
const MAX_FRAGMENTS: usize = 8;
/// The text before and after the quoted "port" in the errors of Go's and Python's URL parsers. If a password contains
/// an unescaped `/`, `?` or `#`, that port is its start.
const PORT_ERRORS: [(&str, &str); 2] =
    [("invalid port ", " after host"), ("Port could not be cast to integer value as ", "")];

/// Returns the path after the segment that starts at `slash`, if that is a webhook's and the path contains a token.
pub fn find_webhook_token(text: &[u8], slash: usize) -> Option<Span> {
    if !matches!(byte_at(text, slash + 1).to_ascii_lowercase(), b'h' | b'w' | b'i' | b's') {
        return None;
    }
    let window = near(text, slash);
    let segment = slash + 1..forward(window, slash + 1, is_name);
    let is_hook_host = || starts_with(&text[backward(text, slash, is_name)..slash], "hooks.");
    if byte_at(text, segment.end) != b'/' || !(is_among(&text[segment.clone()], WEBHOOK_SEGMENTS) || is_hook_host()) {
        return None;
    }
    let start = segment.end + 1;
    let is_path_byte = |byte| is_name(byte) || matches!(byte, b'/' | b'@' | b'%' | b'~');
    let path = text.get(start..forward(window, start, is_path_byte))?;
    let has_token = path.split(|byte| matches!(byte, b'/' | b'@' | b'.')).any(is_token_segment)
        || (is_hook_host() && path.iter().any(u8::is_ascii_digit));
    if !has_token {
        return None;
    }
    let end = forward(text, start, is_path_byte);
    Some(start..end - usize::from(byte_before(text, end) == b'.'))
}

fn is_token_segment(segment: &[u8]) -> bool {
    let is_uuid = segment.len() == 36 && segment.iter().all(|byte| byte.is_ascii_hexdigit() || *byte == b'-');
    let is_token = |part: &[u8]| {
        part.len() >= MIN_TOKEN_BYTES && (part.iter().any(u8::is_ascii_digit) || random::oddness(part) >= 43)
    };
    is_uuid || segment.split(|byte| !byte.is_ascii_alphanumeric()).any(is_token)
}

/// Adds the copies, later in the line, of the fragments into which a URL parser splits `password`.
///
/// A password without a delimiter is not searched for: hiding a user or database of the same name would reveal it.
pub fn find_password_fragments(text: &[u8], password: &Span, spans: &mut Vec<Span>) {
    let is_delimiter = |byte: &u8| matches!(byte, b'/' | b'?' | b'#' | b'@');
    if !text[password.clone()].iter().any(is_delimiter) {
        return;
    }
    let rest = &text[password.end..line_end(near(text, password.end), password.end)];
    let fragments = text[password.clone()].split(is_delimiter).filter(|it| it.len() >= MIN_FRAGMENT_BYTES);
    for fragment in fragments.take(MAX_FRAGMENTS) {
        for offset in memmem::find_iter(rest, fragment) {
            let copy = password.end + offset..password.end + offset + fragment.len();
            if !byte_before(text, copy.start).is_ascii_alphanumeric()
                && !byte_at(text, copy.end).is_ascii_alphanumeric()
            {
                spans.push(copy);
            }
        }
    }
}

/// Adds the non-numeric ports that URL parsers' errors quote.
pub fn find_invalid_ports(text: &[u8], spans: &mut Vec<Span>) {
    for (prefix, suffix) in PORT_ERRORS {
        for index in memmem::find_iter(text, prefix) {
            let quote = index + prefix.len();
            let window = near(text, quote);
            let Some(quoted) = values::quoted(window, quote) else { continue };
            let port = quoted.start + usize::from(byte_at(text, quoted.start) == b':')..quoted.end;
            let Some(value) = text.get(port.clone()) else { continue };
            let is_harmless = value.iter().all(u8::is_ascii_digit) || values::is_placeholder(value);
            if !is_harmless && text[values::past_quote(window, &quoted)..].starts_with(suffix.as_bytes()) {
                spans.push(port);
            }
        }
    }
}
