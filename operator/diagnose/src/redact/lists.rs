//! The items of a list whose key speaks of secrets, in brackets or as a YAML block.

use super::{
    MARK, Span, names,
    pairs::{self, Key},
    scan::{backward, byte_at, byte_before, forward, is_blank, is_name, line_end, near},
    values,
};

/// Adds the secrets in the list after this `:` or `=`. Returns the end of its last item, so that none is read twice.
pub fn items(text: &[u8], separator: usize, spans: &mut Vec<Span>) -> usize {
    let after = separator + 1 + usize::from(text[separator..].starts_with(b"=>"));
    let start = forward(near(text, after), after, is_blank);
    let is_key = |key: &Key| names::lists_secrets(&text[key.name.clone()]) && !is_in_complaint(text, key);
    let Some(key) = Key::before(text, separator).filter(is_key) else { return separator };
    let found = match &text[start..] {
        rest if rest.starts_with(MARK.as_bytes()) => Vec::new(),
        rest if rest.starts_with(b"[]string{") => bracketed(text, start + b"[]string{".len()),
        [b'[', ..] => bracketed(text, start + 1),
        [b'(', ..] if values::quoted(text, start + 1).is_some() => bracketed(text, start + 1),
        [b'\n' | b'\r', ..] => dashed(text, start, key.indent(text).unwrap_or(0)),
        _ if text[separator] == b'=' => Vec::from_iter(joined(text, start)),
        _ => Vec::new(),
    };
    let end = found.last().map_or(separator, |span| span.end);
    spans.extend(found.into_iter().filter(|span| !values::is_placeholder(&text[span.clone()])));
    end
}

/// `missing secrets: [db]` and `cannot list secrets: […]` go on with names or errors.
fn is_in_complaint(text: &[u8], key: &Key) -> bool {
    let end = key.name.start.saturating_sub(1);
    byte_before(text, key.name.start) == b' ' && names::only_refers(&text[backward(text, end, is_name)..end])
}

/// Ends at an object, whose fields are judged by their own keys.
fn bracketed(text: &[u8], mut at: usize) -> Vec<Span> {
    let mut found = Vec::new();
    let mut may_wrap = true;
    loop {
        let next = past_space(text, at);
        if next > forward(text, at, is_blank) && !may_wrap {
            return found;
        }
        at = next;
        if let Some(inside) = values::quoted(text, at) {
            at = values::past_quote(text, &inside);
            // A key: the list was cut off, and the next one needs its own heading.
            if byte_at(text, at) == b':' {
                return found;
            }
            found.push(pairs::without_scheme(text, inside.start).min(inside.end)..inside.end);
        } else if text[at..].starts_with(MARK.as_bytes()) {
            at += MARK.len();
        } else {
            let start = pairs::without_scheme(text, at);
            let end = forward(text, start, |byte| !byte.is_ascii_whitespace() && !b",[]{})".contains(&byte));
            if end == start || (found.is_empty() && is_blank(byte_at(text, end)) && pairs::is_complaint(text, at)) {
                return found;
            }
            if text[end - 1..].starts_with(b": [") {
                return found;
            }
            found.push(start..end);
            at = end;
        }
        may_wrap = byte_at(text, at) == b',';
        at += usize::from(may_wrap);
    }
}

/// Also past the line breaks of JSON that is itself in a string.
fn past_space(text: &[u8], mut at: usize) -> usize {
    loop {
        at = forward(text, at, |byte| byte.is_ascii_whitespace());
        match text[at..] {
            [b'\\', b'n' | b'r' | b't', ..] => at += 2,
            _ => return at,
        }
    }
}

fn dashed(text: &[u8], mut at: usize, indent: usize) -> Vec<Span> {
    let mut found = Vec::new();
    loop {
        let line = forward(text, at, |byte| matches!(byte, b'\n' | b'\r'));
        let dash = forward(text, line, is_blank);
        if dash - line < indent || !text[dash..].starts_with(b"- ") {
            return found;
        }
        let start = forward(text, dash + 1, is_blank);
        at = line_end(text, start);
        let item = &text[start..at];
        let is_object = item.starts_with(b"{") || item.ends_with(b":") || item.windows(2).any(|pair| pair == b": ");
        match values::quoted(text, start) {
            Some(inside) => found.push(inside),
            None if is_object => return found,
            None => found.push(start..at),
        }
    }
}

/// `API_KEYS=a,b`. A single word there is more often a count or a name.
fn joined(text: &[u8], start: usize) -> Option<Span> {
    let first = &text[values::any(near(text, start), start)];
    (first.contains(&b',') && !values::is_count_or_path(first)).then(|| values::any(text, start))
}
