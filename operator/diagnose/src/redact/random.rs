//! Values that look generated, whatever they are called.
//!
//! Entropy cannot tell a short key from a class name. Neighbouring characters can: about three pairs in four of a
//! random text change case, mix a digit with a letter or do not occur in English, against one in five of a name.

use super::{
    Span, pairs,
    scan::{byte_at, byte_before, forward},
};

const SHORTEST: usize = 16;

/// For each letter, those that commonly follow it.
const FOLLOWERS: [u32; 26] = {
    let lists = [
        "bcdfgiklmnprstuvwxy",
        "aeijlorsuy",
        "acehiklortuy",
        "abdeilorsuy",
        "abcdefglmnpqrstvwxy",
        "aefilortuy",
        "aeghilnorsu",
        "aeiortuy",
        "abcdefglmnoprstvxz",
        "aeosu",
        "aeisu",
        "adeilostuy",
        "abeilmopsuy",
        "acdefgiklnostuvy",
        "abcdfgiklmnoprstuvwx",
        "aehiloprstu",
        "lu",
        "acdegiklmnoprstuvy",
        "acehiklopqstuy",
        "acehiloprstuy",
        "abcdegilmnprst",
        "aeio",
        "aehinors",
        "ceipt",
        "elmnopst",
        "aeio",
    ];
    let mut masks = [0; 26];
    let mut letter = 0;
    while letter < 26 {
        let mut at = 0;
        while at < lists[letter].len() {
            masks[letter] |= 1 << (lists[letter].as_bytes()[at] - b'a');
            at += 1;
        }
        letter += 1;
    }
    masks
};

fn is_odd(left: u8, right: u8) -> bool {
    if left.is_ascii_digit() || right.is_ascii_digit() {
        return left.is_ascii_digit() != right.is_ascii_digit();
    }
    let index = |letter: u8| letter.to_ascii_lowercase() - b'a';
    (left.is_ascii_lowercase() && right.is_ascii_uppercase())
        || FOLLOWERS[usize::from(index(left))] >> index(right) & 1 == 0
}

/// The share of odd pairs among neighbouring letters and digits, in percent.
pub fn oddness(text: &[u8]) -> usize {
    let pairs = text.windows(2).filter(|pair| pair.iter().all(u8::is_ascii_alphanumeric));
    let (odd, all) = pairs.fold((0, 0), |(odd, all), pair| (odd + usize::from(is_odd(pair[0], pair[1])), all + 1));
    odd * 100 / usize::max(all, 1)
}

/// Whether no capital follows the first character, or there is no small letter.
pub fn is_single_case(text: &[u8]) -> bool {
    !(text.iter().skip(1).any(u8::is_ascii_uppercase) && text.iter().any(u8::is_ascii_lowercase))
}

/// Whether this is as long as a key written in hexadecimal.
pub fn is_hex_key(text: &[u8]) -> bool {
    text.len() >= 32 && text.iter().all(u8::is_ascii_hexdigit) && text.iter().any(u8::is_ascii_alphabetic)
}

/// Whether a part between separators is a word or a hash, and so ends any key that it touches.
fn is_readable(part: &[u8]) -> bool {
    let word =
        part.len() >= 4 && part.iter().all(u8::is_ascii_alphabetic) && is_single_case(part) && oddness(part) < 20;
    word || (part.len() >= 8 && part.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f')))
}

/// Adds the generated-looking stretches of a word, leaving the path or prefix around them.
pub fn stretches(text: &[u8], word: Span, spans: &mut Vec<Span>) {
    let word = word.start + count_escape_bytes(text, &word)..word.end;
    if word.len() < SHORTEST {
        return;
    }
    let mut judge = |stretch: Span| {
        if stretch.len() >= SHORTEST && is_generated(text, &stretch) {
            let padding = forward(text, stretch.end, |byte| byte == b'=');
            spans.push(
                stretch.start..if byte_at(text, padding).is_ascii_alphanumeric() { stretch.end } else { padding },
            );
        }
    };
    let (mut start, mut at) = (word.start, word.start);
    for part in text[word.clone()].split(|byte| !byte.is_ascii_alphanumeric()) {
        if is_readable(part) {
            judge(start..at.saturating_sub(1));
            start = at + part.len() + 1;
        }
        at += part.len() + 1;
    }
    judge(start..word.end);
}

/// The rest of an escape such as `%3D` or `\u003d` at the start of `word`, which is no part of what follows it.
fn count_escape_bytes(text: &[u8], word: &Span) -> usize {
    let is_hex = |range: Span| text[word.clone()].get(range).is_some_and(|it| it.iter().all(u8::is_ascii_hexdigit));
    match byte_before(text, word.start) {
        b'%' if is_hex(0..2) => 2,
        b'\\' if byte_at(text, word.start) == b'u' && is_hex(1..5) => 5,
        _ => 0,
    }
}

fn is_generated(text: &[u8], stretch: &Span) -> bool {
    let value = &text[stretch.clone()];
    let parts = || value.split(|byte| !byte.is_ascii_alphanumeric());
    let mixed: usize = parts().filter(|part| !is_single_case(part)).map(<[u8]>::len).sum();
    if mixed * 2 >= value.len() {
        let mangled_symbol = value.starts_with(b"_ZN");
        return !mangled_symbol && oddness(value) >= if value.len() < 20 { 55 } else { 43 };
    }
    // In one case only, it could be a part of a name, a host or an image tag; and digests are hexadecimal.
    let in_name = matches!(byte_before(text, stretch.start), b'-' | b'.' | b'/' | b':')
        || byte_at(text, stretch.end) == b'-'
        || (byte_at(text, stretch.end) == b'.' && byte_at(text, stretch.end + 1).is_ascii_alphanumeric());
    let key = |part: &[u8]| {
        let hex = part.strip_prefix(b"0x").unwrap_or(part).iter().all(u8::is_ascii_hexdigit);
        part.len() >= 20 && !hex && oddness(part) >= 45
    };
    let dashed = value.contains(&b'-') || value.contains(&b'/');
    !in_name && !dashed && parts().any(key) && !pairs::is_identified(text, stretch.start)
}
