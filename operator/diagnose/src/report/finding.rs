//! Codes and findings.

use countersign_crds::{self as crds, Action, Severity};

use super::{Ref, Words};
use crate::Settings;

const MAX_QUOTES: usize = 6;
const MAX_QUOTE_BYTES: usize = 400;
const MAX_SENTENCE_BYTES: usize = 700;

/// A kind of fault, as the manual lists it.
#[derive(Debug, PartialEq, Eq)]
pub struct Code {
    /// Its stable name.
    pub name: &'static str,
    /// Its usual severity.
    pub severity: Severity,
    /// What it means.
    pub meaning: &'static str,
    /// What to do, unless a finding knows better.
    pub fix: &'static str,
}

/// Declares codes, each as `OOM_KILLED = "OomKilled", Critical, "meaning", "fix";`, and `CODES`, which lists them.
#[macro_export]
macro_rules! codes {
    ($($constant:ident = $name:literal, $severity:ident, $meaning:literal, $fix:literal;)*) => {
        $(
            #[doc = $meaning]
            pub const $constant: &$crate::Code = &$crate::Code {
                name: $name,
                severity: ::countersign_crds::Severity::$severity,
                meaning: $meaning,
                fix: $fix,
            };
        )*
        /// The codes of this module.
        pub const CODES: &[&$crate::Code] = &[$($constant),*];
    };
}

/// One root cause. Its cluster text is redacted when the report is sealed.
#[derive(Clone, Debug)]
pub struct Finding {
    /// The kind of fault.
    pub code: &'static Code,
    /// Ranks first.
    pub severity: Severity,
    /// Ranks within a severity, heaviest first: the number of pods hurt, say.
    pub weight: u64,
    /// Where it hurts.
    pub object: Ref,
    /// What to change.
    pub cause: Ref,
    /// What is wrong.
    pub summary: Words,
    /// What to do.
    pub fix: Words,
    /// Where each proof was read, and its whole text.
    pub quotes: Vec<(Words, String)>,
    /// Actions that would help. The first that is enabled is shown.
    pub suggestions: Vec<Action>,
}

impl Finding {
    /// A finding with its code's severity and fix, whose cause is `object` itself.
    pub fn new(code: &'static Code, object: impl Into<Ref>, summary: Words) -> Self {
        let object = object.into();
        Self {
            code,
            severity: code.severity,
            weight: 0,
            cause: object.clone(),
            object,
            summary,
            fix: code.fix.into(),
            quotes: Vec::new(),
            suggestions: Vec::new(),
        }
    }

    /// Names what to change.
    pub fn cause(self, cause: impl Into<Ref>) -> Self {
        Self { cause: cause.into(), ..self }
    }

    /// Overrides the code's severity.
    pub fn severity(self, severity: Severity) -> Self {
        Self { severity, ..self }
    }

    /// Sets its rank within the severity.
    pub fn weight(self, weight: impl TryInto<u64>) -> Self {
        Self { weight: weight.try_into().unwrap_or(0), ..self }
    }

    /// Overrides the code's fix.
    pub fn fix(self, fix: Words) -> Self {
        Self { fix, ..self }
    }

    /// Adds a proof, unless `text` is empty. Pass it uncut: it is redacted first and clipped then.
    pub fn quote(mut self, source: impl Into<Words>, text: impl AsRef<str>) -> Self {
        let text = text.as_ref().trim();
        if !text.is_empty() && self.quotes.iter().all(|(_, quoted)| quoted != text) {
            self.quotes.push((source.into(), text.into()));
        }
        self
    }

    /// Offers an action.
    pub fn suggest(mut self, action: Action) -> Self {
        self.suggestions.push(action);
        self
    }

    pub(super) fn render(&self, settings: &Settings) -> crds::Finding {
        let redactor = &settings.redactor;
        let sentence = |words: &Words| crds::text::line(&words.render(redactor), MAX_SENTENCE_BYTES);
        let quote = |(source, text): &(Words, String)| crds::Quote {
            source: sentence(source),
            untrusted: redactor.line(text, MAX_QUOTE_BYTES),
        };
        let namespace = self.cause.namespace.or(&self.object.namespace);
        crds::Finding {
            code: self.code.name.into(),
            severity: self.severity,
            object: self.object.render(redactor),
            cause: self.cause.render(redactor),
            summary: sentence(&self.summary),
            fix: sentence(&self.fix),
            quotes: self.quotes.iter().take(MAX_QUOTES).map(quote).collect(),
            suggestion: self.suggestions.iter().find(|action| settings.allows(action, namespace)).cloned(),
        }
    }
}
