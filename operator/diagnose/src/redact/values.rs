//! Where a value ends, and whether it is worth hiding.

use super::{
    MARK, Span,
    scan::{byte_at, forward, is_among, is_blank, is_name, is_quote, line_end, near},
};

/// The inside of the string that opens at `start`, at any depth of JSON escaping. An unclosed one ends with its line.
pub fn quoted(text: &[u8], start: usize) -> Option<Span> {
    let opening = forward(near(text, start), start, |byte| byte == b'\\');
    let (quote, depth) = (byte_at(text, opening), opening - start);
    if !is_quote(quote) {
        return None;
    }
    let (mut at, mut backslashes) = (opening + 1, 0);
    while !matches!(byte_at(text, at), b'\n' | b'\r') {
        if text[at] == quote && backslashes % (2 * depth + 2) == depth {
            // YAML and SQL write a quote by doubling it.
            if quote != b'\'' || byte_at(text, at + 1) != quote {
                return Some(opening + 1..at - depth);
            }
            at += 1;
        }
        backslashes = if text[at] == b'\\' { backslashes + 1 } else { 0 };
        at += 1;
    }
    Some(opening + 1..at)
}

/// Where the text goes on after the string that [`quoted`] found.
pub fn past_quote(text: &[u8], inside: &Span) -> usize {
    let quote = forward(text, inside.end, |byte| byte == b'\\');
    quote + usize::from(is_quote(byte_at(text, quote)))
}

/// A value without quotes. Punctuation ends it only where it plainly belongs to the text around it.
pub fn bare(text: &[u8], start: usize) -> Span {
    let (mut at, mut open) = (start, 0usize);
    loop {
        let ends = match byte_at(text, at) {
            byte if byte.is_ascii_whitespace() => true,
            b'&' | b';' | b',' => closes(text, at + 1) || starts_pair(text, at + 1),
            b'(' | b'[' | b'{' => {
                open += 1;
                false
            }
            b')' | b']' | b'}' if open > 0 => {
                open -= 1;
                false
            }
            b')' | b']' | b'}' | b'"' | b'\'' | b'`' => closes(text, at + 1),
            b'\\' => is_quote(byte_at(text, at + 1)) && closes(text, at + 2),
            _ => false,
        };
        if ends {
            return start..at;
        }
        at += 1;
    }
}

/// Whether only closing punctuation is left of this word, or the next field of a JSON object starts.
fn closes(text: &[u8], at: usize) -> bool {
    let end = forward(&text[..text.len().min(at + 8)], at, |byte| b")]}\"'`,;:.\\".contains(&byte));
    byte_at(text, end).is_ascii_whitespace()
        || text[at.min(end)..end].windows(2).any(|pair| pair == b",\"" || pair == b",\\")
}

/// Whether `name=` or `name:` starts here.
pub fn starts_pair(text: &[u8], at: usize) -> bool {
    let start = at + usize::from(is_quote(byte_at(text, at)));
    let end = forward(near(text, start), start, is_name);
    end > start && matches!(byte_at(text, end + usize::from(is_quote(byte_at(text, end)))), b'=' | b':')
}

/// Quoted or bare.
pub fn any(text: &[u8], start: usize) -> Span {
    quoted(text, start).unwrap_or_else(|| bare(text, start))
}

/// A plain YAML scalar: the words up to a comment, another pair or the end of the line.
pub fn phrase(text: &[u8], start: usize) -> Span {
    let mut end = start;
    loop {
        end = forward(text, end, |byte| !byte.is_ascii_whitespace());
        let next = forward(text, end, is_blank);
        if matches!(byte_at(text, next), b'\n' | b'\r' | b'#' | b'(') || starts_pair(text, next) {
            return start..end;
        }
        end = next.max(end + 1);
    }
}

/// The lines after `from` that are indented further than `indent`.
pub fn block(text: &[u8], from: usize, indent: usize) -> Option<Span> {
    let mut found: Option<Span> = None;
    let mut at = line_end(text, from);
    while at < text.len() {
        let line = forward(text, at, |byte| matches!(byte, b'\n' | b'\r'));
        let content = forward(text, line, is_blank);
        if content - line <= indent {
            break;
        }
        at = line_end(text, content);
        found = Some(found.map_or(content, |span| span.start)..at);
    }
    found
}

/// `a=b; c=d`, as a Cookie header has it.
pub fn cookies(text: &[u8], start: usize) -> Span {
    let mut end = bare(text, start).end;
    while byte_at(text, end) == b';' {
        let next = forward(text, end + 1, is_blank);
        if !starts_pair(text, next) {
            break;
        }
        end = bare(text, next).end;
    }
    start..end
}

/// Whether a value under a plural such as `TOKENS` says how many there are, or where.
pub fn is_count_or_path(value: &[u8]) -> bool {
    value.starts_with(b"/") || value.iter().all(|byte| byte.is_ascii_digit() || matches!(byte, b',' | b'.'))
}

/// Whether a value says only that there is none, or where it comes from.
pub fn is_placeholder(value: &[u8]) -> bool {
    let reference = match value {
        [b'$', b'(', name @ .., b')'] | [b'$', b'{', name @ .., b'}'] => name.iter().all(|byte| is_name(*byte)),
        _ => false,
    };
    reference
        || value == MARK.as_bytes()
        || value.iter().all(|byte| *byte == b'*')
        || is_among(value, "true false yes no null nil <nil> none <none> undefined {} []")
}
