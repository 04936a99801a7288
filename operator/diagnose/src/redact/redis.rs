//! The password in Redis's `AUTH [user] password`: as it is typed, as MONITOR and clients print it, and on the wire.

use super::{
    Span, pairs,
    scan::{backward, byte_at, byte_before, ends_with, forward, is_among, is_blank, is_quote, near},
    values,
};

/// How a sentence about authentication goes on, and the mechanisms that mail and FTP servers name after `AUTH`.
const PROSE: &str = "ok success successful command request response reply for from to with via as on in by of at \
    mode method service server module provider check unavailable ready done complete \
    login plain cram-md5 xoauth2 oauth2 gssapi ntlm tls ssl keys";

/// The password after this word, if it is the command. `in_client` says that the line has named `redis-cli`.
pub fn password(text: &[u8], word: Span, in_client: bool) -> Option<Span> {
    if !matches!(&text[word.clone()], b"AUTH" | b"auth" | b"Auth" | b"AUTH2" | b"auth2") {
        return None;
    }
    let found = on_the_wire(text, word.end).or_else(|| match is_quote(byte_at(text, past_escapes(text, word.end))) {
        true => listed(text, &word, in_client),
        false => typed(text, &word, in_client),
    });
    found.filter(|span| !values::is_placeholder(&text[span.clone()]))
}

fn past_escapes(text: &[u8], at: usize) -> usize {
    forward(near(text, at), at, |byte| byte == b'\\')
}

/// `AUTH\r\n$7\r\nhunter2\r\n`, with real or escaped line breaks.
fn on_the_wire(text: &[u8], end: usize) -> Option<Span> {
    let line_break = ["\r\n$", r"\r\n$"].into_iter().find(|it| text[end..].starts_with(it.as_bytes()))?;
    let line_break = line_break.trim_end_matches('$').as_bytes();
    let argument = |at: usize| {
        let length = text[at..].strip_prefix(line_break)?.strip_prefix(b"$")?;
        let digits = length.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let start = text.len() - length[digits..].strip_prefix(line_break)?.len();
        let end = (start..text.len()).find(|at| text[*at] == b'\n' || text[*at..].starts_with(line_break));
        Some(start..end.unwrap_or(text.len()))
    };
    let first = argument(end)?;
    argument(first.end).or(Some(first))
}

/// `"AUTH" "user" "…"`, `['AUTH', '…']`, and ioredis's `name: 'auth', args: ['…']`.
fn listed(text: &[u8], word: &Span, in_client: bool) -> Option<Span> {
    let next = |at| forward(near(text, at), at, |byte| is_blank(byte) || byte == b',');
    let closed = past_escapes(text, word.end) + 1;
    let label = forward(near(text, closed), closed, |byte| b", \"\\".contains(&byte));
    let start = if text[label..].starts_with(b"args") {
        next(forward(near(text, label), label + 4, |byte| b"\\\": ".contains(&byte)) + 1)
    } else if byte_at(text, closed) == b' ' || in_client || text[word.clone()].starts_with(b"AUTH") {
        next(closed)
    } else {
        // Any list of services or scopes may hold an "auth".
        return None;
    };
    let first = values::quoted(text, start)?;
    // Another kind of quote closes a string around the command.
    let after = next(values::past_quote(text, &first));
    let second = values::quoted(text, after).filter(|second| text[after..second.start] == text[start..first.start]);
    // MIGRATE goes on with its keys.
    second.filter(|second| !is_among(&text[second.clone()], "keys")).or(Some(first))
}

/// `AUTH` is also a word in log lines, so what follows must look like a password or end a command.
fn typed(text: &[u8], word: &Span, in_client: bool) -> Option<Span> {
    let before = &text[..backward(text, word.start, is_blank)];
    let prompted = in_client || matches!(before, [.., b'0'..=b'9' | b']', b'>']) || ends_with(before, "redis>");
    if !prompted && !text[word.clone()].starts_with(b"AUTH") {
        return None;
    }
    let first = argument(text, word.end)?;
    let second = argument(text, first.end);
    let opens = prompted || byte_before(text, before.len()) == b'\n' || is_quote(byte_before(text, word.start));
    let is_secret = |argument: &Argument| {
        let ends = !is_blank(byte_at(text, argument.end))
            || matches!(byte_at(text, forward(text, argument.end, is_blank)), b'\n' | b'\r');
        argument.is_quoted || is_unlike_a_word(&text[argument.value.clone()]) || (opens && ends)
    };
    match second.filter(is_secret) {
        // The first is a user, unless it is the password and a sentence goes on.
        Some(second) if is_secret(&first) && !first.is_quoted && !second.is_quoted => {
            Some(first.value.start..second.value.end)
        }
        Some(second) => Some(second.value),
        None => is_secret(&first).then_some(first.value),
    }
}

struct Argument {
    value: Span,
    end: usize,
    is_quoted: bool,
}

/// The next word, unless it belongs to a sentence.
fn argument(text: &[u8], after: usize) -> Option<Argument> {
    let start = forward(near(text, after), after, is_blank);
    if start == after {
        return None;
    }
    if let Some(value) = values::quoted(text, start) {
        return Some(Argument { end: values::past_quote(text, &value), value, is_quoted: true });
    }
    let value = values::bare(text, start);
    let word = &text[value.clone()];
    let word = word.strip_suffix(b":").or(word.strip_suffix(b".")).unwrap_or(word);
    let is_verb = word.iter().all(u8::is_ascii_alphabetic) && (ends_with(word, "ed") || ends_with(word, "ing"));
    let is_prose = matches!(word.first(), None | Some(b'<' | b'[' | b'(' | b'|' | b'-' | b'/'))
        || is_verb
        || is_among(word, PROSE)
        || (pairs::is_complaint(text, start) && word != b"secret")
        || (values::starts_pair(text, start) && word.contains(&b'=') && !word.ends_with(b"="));
    (!is_prose).then_some(Argument { end: value.end, value, is_quoted: false })
}

fn is_unlike_a_word(value: &[u8]) -> bool {
    value.len() >= 6
        && value.iter().any(u8::is_ascii_alphabetic)
        && value.iter().any(|byte| byte.is_ascii_digit() || b"!#$%*+^~".contains(byte))
}
