//! Payment card numbers.

use super::{
    Span,
    scan::{byte_at, byte_before},
};

/// The card number that starts this word, written whole or in groups.
pub fn number(text: &[u8], word: Span) -> Option<Span> {
    let fraction = byte_before(text, word.start) == b'.' && byte_before(text, word.start - 1).is_ascii_digit();
    if !matches!(text[word.start], b'2'..=b'6') || fraction {
        return None;
    }
    let mut digits = [0; 19];
    let (mut count, mut group, mut found) = (0, 0, None);
    for at in word.start.. {
        let byte = byte_at(text, at);
        if byte.is_ascii_digit() && count < digits.len() {
            digits[count] = byte - b'0';
            (count, group) = (count + 1, group + 1);
            continue;
        }
        let joined = byte.is_ascii_alphanumeric()
            || (matches!(byte, b'-' | b'.') && byte_at(text, at + 1).is_ascii_alphanumeric());
        if !joined && is_card(&digits[..count]) {
            found = Some(word.start..at);
        }
        if !matches!(byte, b' ' | b'-') || !matches!(group, 4 | 6) {
            break;
        }
        group = 0;
    }
    found.map(|span| span.start..span.end - usize::from(!byte_before(text, span.end).is_ascii_digit()))
}

/// The prefix and length of a card network, and Luhn's check. Timestamps start with 1 or 20, which no network does.
fn is_card(digits: &[u8]) -> bool {
    let issued = matches!(
        (digits, digits.len()),
        ([4, ..], 13 | 16 | 19)
            | ([5, ..] | [2, 2..=7, ..] | [3, 5, ..], 16)
            | ([3, 4 | 7, ..], 15)
            | ([3, 0 | 6 | 8, ..], 14)
            | ([6, ..], 16 | 19)
    );
    let weighted =
        |(place, digit): (usize, &u8)| u32::from(if place % 2 == 0 { *digit } else { digit * 2 % 10 + digit / 5 });
    issued && digits.iter().rev().enumerate().map(weighted).sum::<u32>().is_multiple_of(10)
}
