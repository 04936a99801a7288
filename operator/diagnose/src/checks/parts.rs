//! `spec.part`: one part of a scan, or all of it.

use crate::{Failure, View, Words, ident, words};

/// The parts of a check that are asked for.
#[derive(Clone, Copy)]
pub(crate) struct Parts<'a>(&'a str);

impl<'a> Parts<'a> {
    /// Refuses a part that is not among `known`.
    pub fn of(view: View<'a>, known: &[&'static str]) -> Result<Self, Failure> {
        let part = view.question().spec.part.as_str();
        if part.is_empty() || known.contains(&part) {
            return Ok(Self(part));
        }
        let known = Words::join(known, ", ");
        Err(Failure::invalid(words!(
            "This check has no part {}. Leave it out, or name one of: {}.",
            ident(part),
            known
        )))
    }

    pub fn has(self, part: &str) -> bool {
        self.0.is_empty() || self.0 == part
    }
}
