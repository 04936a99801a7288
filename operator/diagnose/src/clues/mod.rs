//! Reads what programs and Kubernetes write for people: logs, events and status messages.

pub mod address;
pub mod admission;
pub mod kubelet;
pub mod near;
pub mod scheduler;
pub mod telling;

/// A constant regular expression, compiled on first use.
macro_rules! pattern {
    ($source:expr) => {{
        #[allow(clippy::expect_used, reason = "the pattern is a constant")]
        static PATTERN: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($source).expect("a valid pattern"));
        &*PATTERN
    }};
}
pub(crate) use pattern;

/// The text between `open` and the next `close`.
pub fn between<'a>(text: &'a str, open: &str, close: &str) -> Option<&'a str> {
    Some(text.split_once(open)?.1.split_once(close)?.0)
}

/// Whether `text` holds any of `phrases`.
pub fn has_any(text: &str, phrases: &[&str]) -> bool {
    phrases.iter().any(|phrase| text.contains(phrase))
}
