//! The bodies of PEM blocks, also where a log's tail or a size limit has cut off one end.

use memchr::memmem;

use super::{
    MARK, Span,
    scan::{backward, byte_at, byte_before, forward, is_blank, line_end, near},
};

/// Boundaries further apart than this belong to different blocks.
pub const LONGEST_BLOCK: usize = 16 << 10;
/// No word is this long, so a run of base64 of this length is a part of the body.
const SURELY_BODY: usize = 20;

pub fn bodies(text: &[u8]) -> Vec<Span> {
    let mut spans = Vec::new();
    let mut open = None;
    let mut done = 0;
    for start in memmem::find_iter(text, b"-----") {
        let label = &text[start + 5..];
        if label.starts_with(b"BEGIN ") {
            let window = near(text, start);
            let name = forward(window, start + 5, |byte| byte.is_ascii_alphanumeric() || byte == b' ');
            let body = forward(window, name, |byte| byte == b'-');
            spans.extend(open.replace(body).map(|unclosed| after(&text[..start.max(unclosed)], unclosed)));
        } else if label.starts_with(b"END ") {
            match open.take() {
                Some(body) if start.saturating_sub(body) <= LONGEST_BLOCK => spans.push(trimmed(text, body..start)),
                unclosed => {
                    spans.extend(unclosed.map(|body| after(&text[..start], body)));
                    let found = before(&text[done..start]);
                    spans.push(done + found.start..done + found.end);
                }
            }
            done = start;
        }
    }
    spans.extend(open.map(|unclosed| after(text, unclosed)));
    spans
}

fn trimmed(text: &[u8], span: Span) -> Span {
    forward(text, span.start, |byte| byte.is_ascii_whitespace())..backward(text, span.end, |byte| {
        byte.is_ascii_whitespace()
    })
}

fn in_body(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'=' | b'\\')
}

/// The body after a BEGIN line that has no END.
fn after(text: &[u8], start: usize) -> Span {
    let mut end = start;
    loop {
        let next = forward(text, end, |byte| byte.is_ascii_whitespace());
        if text[next..].starts_with(b"Proc-Type:") || text[next..].starts_with(b"DEK-Info:") {
            end = line_end(text, next);
            continue;
        }
        let run = forward(text, next, in_body);
        let ends_line = matches!(byte_at(text, run), b'\n' | b'\r' | b'"');
        if run == next || (run - next < SURELY_BODY && !ends_line) {
            return trimmed(text, start..end);
        }
        end = run;
    }
}

/// The body before an END line that has no BEGIN. The text stops at that line's dashes.
fn before(text: &[u8]) -> Span {
    let mut start = text.len();
    loop {
        let end = backward(text, start, |byte| byte.is_ascii_whitespace());
        let run = backward(text, end, in_body);
        let starts_line = byte_before(text, backward(text, run, is_blank)) == b'\n';
        let short_last = if starts_line { byte_at(text, end) != b' ' } else { ends_in_body(&text[..run]) };
        if run == end || (end - run < SURELY_BODY && !short_last) {
            break;
        }
        start = run;
    }
    if start < text.len() {
        return trimmed(text, start..text.len());
    }
    // Behind a logger's prefix, the long lines look random by themselves. The short last one does not.
    let end = backward(text, backward(text, start, |byte| byte != b'\n'), |byte| matches!(byte, b'\n' | b'\r'));
    let previous = backward(text, backward(text, end, |byte| byte != b'\n'), |byte| matches!(byte, b'\n' | b'\r'));
    if ends_in_body(&text[..previous]) { backward(text, end, in_body)..end } else { end..end }
}

fn ends_in_body(text: &[u8]) -> bool {
    let end = backward(text, text.len(), |byte| byte.is_ascii_whitespace());
    end - backward(text, end, in_body) >= SURELY_BODY || text[..end].ends_with(MARK.as_bytes())
}
