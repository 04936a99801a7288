//! Reads a text as a person sees it, without the colour codes and invisible characters that may split a secret.

use std::borrow::Cow;

use super::{
    Span,
    scan::{byte_at, forward, near},
};

/// The escape character, raw and as loggers spell it.
const ESCAPES: [&str; 7] = ["\u{1b}", r"\u001b", r"\u001B", r"\u{1b}", r"\x1b", r"\033", r"\e"];

fn is_invisible(character: char) -> bool {
    (character.is_control() && !matches!(character, '\n' | '\r' | '\t'))
        || matches!(character, '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}')
        || matches!(character, '\u{180b}'..='\u{180f}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202f}')
        || matches!(character, '\u{a0}' | '\u{2060}'..='\u{206f}' | '\u{3164}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}')
        || matches!(character, '\u{ffa0}' | '\u{fff0}'..='\u{fffb}' | '\u{1d173}'..='\u{1d17a}' | '\u{e0000}'..='\u{e0fff}')
}

/// The length of the terminal sequence that starts the text.
fn sequence(text: &str) -> Option<usize> {
    let start = ESCAPES.iter().find(|escape| text.starts_with(**escape))?.len();
    let bytes = near(text.as_bytes(), start);
    let last = match byte_at(bytes, start) {
        b'[' => forward(bytes, start + 1, |byte| matches!(byte, b'0'..=b'?')),
        b'(' => start + 1,
        _ => return None,
    };
    byte_at(bytes, last).is_ascii_alphabetic().then_some(last + 1)
}

/// Everything that prints as nothing.
pub fn gaps(text: &str) -> Vec<Span> {
    let mut gaps: Vec<Span> = Vec::new();
    let mut at = 0;
    loop {
        at = forward(text.as_bytes(), at, |byte| matches!(byte, b' '..=b'[' | b']'..=b'~' | b'\n'));
        let Some(character) = text[at..].chars().next() else { return gaps };
        let hidden = sequence(&text[at..]).or(is_invisible(character).then_some(character.len_utf8()));
        let end = at + hidden.unwrap_or(character.len_utf8());
        match gaps.last_mut() {
            _ if hidden.is_none() => {}
            Some(last) if last.end == at => last.end = end,
            _ => gaps.push(at..end),
        }
        at = end;
    }
}

/// A text with a filler in place of each gap.
pub struct Reading {
    pub text: String,
    /// Where each visible piece starts: here, and in the original.
    pieces: Vec<(usize, usize)>,
}

impl Reading {
    pub fn new(original: &str, gaps: &[Span], filler: &str) -> Self {
        let mut reading = Self { text: String::with_capacity(original.len()), pieces: vec![(0, 0)] };
        let mut done = 0;
        for gap in gaps {
            reading.text.push_str(&original[done..gap.start]);
            reading.text.push_str(filler);
            reading.pieces.push((reading.text.len(), gap.end));
            done = gap.end;
        }
        reading.text.push_str(&original[done..]);
        reading
    }

    /// The same span of the original, with the gaps inside it.
    pub fn in_original(&self, span: Span) -> Span {
        let place = |at: usize| {
            let (here, there) = self.pieces[self.pieces.partition_point(|(here, _)| *here <= at) - 1];
            there + at - here
        };
        place(span.start)..place(span.end - 1) + 1
    }
}

/// The text without its colour codes, which only clutter a quote.
pub fn without_colour(text: &str) -> Cow<'_, str> {
    let mut codes = gaps(text);
    codes.retain(|gap| sequence(&text[gap.clone()]).is_some());
    if codes.is_empty() { Cow::Borrowed(text) } else { Cow::Owned(Reading::new(text, &codes, "").text) }
}
