//! Makes any text safe to store and to print: one line, nothing invisible, bounded.

use std::{borrow::Cow, sync::LazyLock};

use regex::{Captures, Regex};

/// What an agent may write: letters, marks, numbers, punctuation, symbols and spaces.
pub const PRINTABLE: &str = r"^[\p{L}\p{M}\p{N}\p{P}\p{S} ]*$";
/// As [`PRINTABLE`], for the contents of a file.
pub const PRINTABLE_LINES: &str = r"^[\p{L}\p{M}\p{N}\p{P}\p{S} \t\r\n]*$";
/// A DNS subdomain, which is what most objects' names are.
pub const NAME: &str = r"^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$";

const ELLIPSIS: &str = "…";

// Fillers and variation selectors count as letters and marks, yet print as nothing.
#[expect(clippy::expect_used, reason = "the pattern is a constant")]
static UNSAFE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"[[^\p{L}\p{M}\p{N}\p{P}\p{S} ]\p{Default_Ignorable_Code_Point}]").expect("a valid pattern")
});

/// Spells out control, bidi and invisible characters, as `\n` or `\u{202e}`. Escaping twice changes nothing.
pub fn escape(text: &str) -> Cow<'_, str> {
    if is_plain_ascii(text) {
        return Cow::Borrowed(text);
    }
    UNSAFE.replace_all(text, |found: &Captures<'_>| found[0].escape_default().to_string())
}

/// Whether `text` matches [`PRINTABLE`].
pub fn is_printable(text: &str) -> bool {
    #[expect(clippy::expect_used, reason = "the pattern is a constant")]
    static PATTERN: LazyLock<Regex> = LazyLock::new(|| Regex::new(PRINTABLE).expect("a valid pattern"));
    is_plain_ascii(text) || PATTERN.is_match(text)
}

fn is_plain_ascii(text: &str) -> bool {
    text.bytes().all(|byte| (b' '..=b'~').contains(&byte))
}

/// Escapes and wraps in double quotes. Different texts never give the same result.
pub fn quote(text: &str) -> String {
    format!("\"{}\"", escape(&text.replace('\\', r"\\").replace('"', "\\\"")))
}

/// A command line in which the bounds of every argument show.
pub fn quote_all(arguments: &[impl AsRef<str>]) -> String {
    arguments.iter().map(|argument| quote(argument.as_ref())).collect::<Vec<_>>().join(" ")
}

/// Cuts to at most `max_bytes`, ending in an ellipsis if anything was lost.
pub fn clip(text: &str, max_bytes: usize) -> Cow<'_, str> {
    if text.len() <= max_bytes {
        return Cow::Borrowed(text);
    }
    match max_bytes.checked_sub(ELLIPSIS.len()) {
        Some(room) => Cow::Owned(format!("{}{ELLIPSIS}", &text[..text.floor_char_boundary(room)])),
        None => Cow::Borrowed(""),
    }
}

/// One safe line of at most `max_bytes`. Redact first: a secret that was cut in two is no longer recognised.
pub fn line(text: &str, max_bytes: usize) -> String {
    clip(&escape(&clip(text, max_bytes)), max_bytes).into_owned()
}

/// "1 pod", "2 pods".
pub fn plural(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn spells_out_what_a_terminal_would_obey_or_hide() {
        for (text, want) in [
            ("a\nb", r"a\nb"),
            ("\u{1b}[2J", r"\u{1b}[2J"),
            ("x\u{202e}y\u{200b}", r"x\u{202e}y\u{200b}"),
            ("\u{3164}\u{85}", r"\u{3164}\u{85}"),
            ("naïve 日本語 हिन्दी", "naïve 日本語 हिन्दी"),
        ] {
            assert_eq!(escape(text), want);
        }
    }

    #[test]
    fn quoting_tells_an_escape_from_its_spelling() {
        assert_ne!(quote("\n"), quote(r"\n"));
        assert_ne!(quote_all(&["a\" \"b"]), quote_all(&["a", "b"]));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 128, ..ProptestConfig::default() })]

        #[test]
        fn a_line_is_printable_bounded_and_stable(chars in prop::collection::vec(any::<char>(), 0..80), max in 0..200usize) {
            let safe = line(&String::from_iter(chars), max);
            prop_assert!(is_printable(&safe));
            prop_assert!(safe.len() <= max);
            prop_assert_eq!(line(&safe, max), safe);
        }
    }
}
