//! Passwords in URLs and data source names, and e-mail addresses.

use super::{
    Span,
    scan::{backward, byte_at, byte_before, forward, is_among, is_name, near, starts_with},
};

/// The longest user and password that a URL is searched for. Cloud databases take whole signed tokens there.
const LONGEST_LOGIN: usize = 4096;
/// Endings of systemd units and images, which also have an `@` in their names.
const NOT_DOMAINS: &str = "service socket slice scope timer mount target device png jpg svg js";

fn in_url(byte: u8) -> bool {
    !byte.is_ascii_whitespace() && byte != b'"'
}

/// The password of the URL whose authority starts here, or a token that stands as its user.
pub fn url_password(text: &[u8], start: usize) -> Option<Span> {
    let user = forward(text, start, |byte| in_url(byte) && !matches!(byte, b':' | b'/' | b'?'));
    if byte_at(text, user) != b':'
        || is_port(text, user + 1)
        || (byte_at(text, start) == b'[' && !text[start..].starts_with(super::MARK.as_bytes()))
    {
        let login = text[start..user].iter().rposition(|byte| *byte == b'@')?;
        return (login >= 20).then_some(start..start + login);
    }
    // People leave `@`, `/` and `#` unescaped in passwords, so the host is what follows the last `@` before a plain path.
    let mut end = None;
    for at in user + 1..text.len().min(user + LONGEST_LOGIN) {
        match text[at] {
            b'@' if !starts_with(&text[at..], "@sha256:") => end = Some(at),
            b',' if end.is_some() => break,
            b'?' if end.is_some() && super::values::starts_pair(text, at + 1) => break,
            b'/' if end.is_some_and(|sign| text[sign..at].iter().any(|byte| matches!(byte, b'.' | b':'))) => break,
            b':' if text[at..].starts_with(b"://") => break,
            byte if !in_url(byte) => break,
            _ => {}
        }
    }
    Some(user + 1..end?)
}

fn is_port(text: &[u8], start: usize) -> bool {
    let end = forward(near(text, start), start, |byte| byte.is_ascii_digit());
    (1..=5).contains(&(end - start))
        && (matches!(byte_at(text, end), b'/' | b'?' | b',') || !in_url(byte_at(text, end)))
}

/// What an `@` stands in: a login without a scheme, or an e-mail address.
pub fn around(text: &[u8], sign: Span) -> Option<Span> {
    let in_domain = |byte: u8| is_name(byte) || !byte.is_ascii();
    let end = forward(near(text, sign.end), sign.end, is_name);
    let end = backward(text, end, |byte| byte == b'.').max(sign.end);
    let host = &text[sign.end..end];
    let login = backward(text, sign.start, |byte| in_url(byte) && !matches!(byte, b'=' | b'\'' | b'@'));
    let before = &text[login..sign.start];
    let in_authority = before
        .windows(3)
        .rposition(|three| three == b"://")
        .is_some_and(|at| !before[at + 3..].contains(&b'/') && !before[at + 3..].contains(&b'?'));
    if in_authority || host.starts_with(b"sha256") {
        return None;
    }
    let oracle = starts_with(before, "jdbc:oracle:");
    let has_port = byte_at(text, end) == b':' && byte_at(text, end + 1).is_ascii_digit();
    let data_source = oracle || has_port || matches!(byte_at(text, end), b'(' | b'/');
    let separator = if oracle { b'/' } else { b':' };
    if let Some(at) = before.iter().position(|byte| *byte == separator).filter(|_| data_source)
        && (oracle || !before[..at].contains(&b'/'))
        && byte_at(before, at + 1) != b'/'
    {
        return Some(login + at + 1..sign.start);
    }
    let start = backward(text, sign.start, |byte| in_domain(byte) || matches!(byte, b'+' | b'%'));
    let start = start + usize::from(byte_before(text, start) == b'\\' && start < sign.start);
    let ending = host.rsplit(|byte| *byte == b'.').next()?;
    let domain = ending.len() >= 2 && ending.len() < host.len() && ending.iter().all(u8::is_ascii_alphabetic);
    let person = start < sign.start && &text[start..sign.start] != b"git";
    (domain && person && !is_among(ending, NOT_DOMAINS)).then_some(start..end)
}
