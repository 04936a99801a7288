//! Secrets that are passed to a function, as a traceback or a script shows them.

use super::{
    Span, names, pairs,
    scan::{backward, byte_at, forward, is_name, is_quote, near},
    values,
};

/// Calls have a pass of their own, since the value of a pair may end inside one: `auth=BasicAuth("a", "b")`.
pub fn secrets(text: &[u8], spans: &mut Vec<Span>) {
    let mut done = 0;
    for opening in memchr::memchr_iter(b'(', text) {
        if opening >= done {
            done = arguments(text, opening, spans);
        }
    }
}

/// Adds the strings among the arguments in `setPassword("…")` or `basicAuth("…", "…")`, which start after `opening`.
/// Returns the end of the last string, secret or not, so that none is read twice.
fn arguments(text: &[u8], opening: usize, spans: &mut Vec<Span>) -> usize {
    let function = backward(text, opening, |byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let mut found = Vec::new();
    if !names::takes_secret(&text[function..opening]) {
        return opening;
    }
    let (mut at, mut reach, mut depth) = (opening + 1, near(text, opening).len(), 0usize);
    while at < reach {
        if let Some(inside) = values::quoted(text, at) {
            at = values::past_quote(text, &inside);
            reach = near(text, at).len();
            found.push(inside);
            continue;
        }
        let word = at..forward(near(text, at), at, is_name);
        at = word.end;
        match byte_at(text, at) {
            // `os.getenv("DB_PASSWORD")` and `env["DB_PASSWORD"]` say where the secret is kept.
            b'(' if names::only_refers(&text[word.clone()]) => break,
            b'[' if !word.is_empty() => break,
            b'(' => depth += 1,
            b')' if depth > 0 => depth -= 1,
            b')' => break,
            // Only a list of arguments that is plainly unfinished goes on in the next line.
            b'\n' if !matches!(text[..at].trim_ascii_end().last(), Some(b'(' | b',')) => break,
            byte if !word.is_empty() && (is_quote(byte) || byte == b'\\') => {
                // Either the prefix of a Python string, or the end of a string around the call.
                if matches!(&text[word], b"b" | b"u" | b"r" | b"f") {
                    continue;
                }
                break;
            }
            _ => {}
        }
        at += 1;
    }
    // Errors are printed in this form too: `Auth("failed to refresh")`.
    let is_message = |span: &Span| {
        text[function].is_ascii_uppercase()
            && text[span.clone()].contains(&b' ')
            && pairs::is_complaint(text, span.start)
    };
    let end = found.last().map_or(opening, |span| span.end);
    spans.extend(found.into_iter().filter(|span| !values::is_placeholder(&text[span.clone()]) && !is_message(span)));
    end
}
