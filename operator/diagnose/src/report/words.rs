//! Our own sentences, which cluster text can enter only as a quoted, validated identifier.

use std::fmt;

use countersign_crds::{ObjectRef, Span};

use crate::{
    Unread,
    model::{Kind, Object, Str, VolumeName},
    quantity::Quantity,
    redact::Redactor,
};

/// Stands on both sides of an identifier until it is redacted. No identifier can hold it.
const MARK: char = '\u{1}';
const MAX_IDENTIFIER_BYTES: usize = 320;
const NOT_SHOWN: &str = "(not shown)";

/// Like `format!`, but each argument must be [`Safe`], and none can be captured by name.
#[macro_export]
macro_rules! words {
    ($format:literal $(, $argument:expr)* $(,)?) => {
        $crate::Words::from_macro(format!(concat!($format) $(, $crate::report::Shown(&$argument))*))
    };
}

/// Text that [`words!`] made.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Words(String);

impl Words {
    #[doc(hidden)]
    pub fn from_macro(text: String) -> Self {
        Self(text)
    }

    /// `items` with `separator` between them.
    pub fn join(items: impl IntoIterator<Item = impl Safe>, separator: &'static str) -> Self {
        Self(items.into_iter().map(|item| Shown(&item).to_string()).collect::<Vec<_>>().join(separator))
    }

    /// "a, b and c", or "a, b and 7 more" past `most` items.
    pub fn list(items: impl IntoIterator<Item = impl Safe>, most: usize) -> Self {
        let mut items = items.into_iter();
        let mut shown: Vec<_> = items.by_ref().take(most).map(|item| words!("{}", item)).collect();
        shown.extend(Some(items.count()).filter(|more| *more > 0).map(|more| words!("{} more", more)));
        match shown.split_last() {
            Some((last, rest)) if !rest.is_empty() => words!("{} and {}", Self::join(rest, ", "), last),
            _ => shown.pop().unwrap_or_default(),
        }
    }

    /// Whether it says nothing.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The text, with each identifier redacted and in quotes.
    pub fn render(&self, redactor: &Redactor) -> String {
        let mut text = String::with_capacity(self.0.len());
        for (index, part) in self.0.split(MARK).enumerate() {
            if index % 2 == 0 {
                text.push_str(part);
            } else {
                text.extend(["\"", &redactor.redact(part), "\""]);
            }
        }
        text
    }
}

impl From<&'static str> for Words {
    fn from(text: &'static str) -> Self {
        Self(text.into())
    }
}

/// "1 pod", "2 pods".
pub fn count(number: impl TryInto<usize>, noun: &'static str) -> Words {
    Words(countersign_crds::text::plural(number.try_into().unwrap_or(0), noun))
}

/// Any text as an identifier: in quotes if it looks like a name, path, image or label, and otherwise not shown.
pub fn ident(text: &str) -> Words {
    Words(format!("{MARK}{}{MARK}", validated(text)))
}

/// `text` if it looks like a name, path, image or label, and otherwise a placeholder.
pub fn validated(text: &str) -> &str {
    let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_./:@=+*".contains(&byte);
    if text.len() <= MAX_IDENTIFIER_BYTES && text.bytes().all(plain) { text } else { NOT_SHOWN }
}

/// What may stand in our sentences.
pub trait Safe {
    /// Writes it.
    fn show(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result;
}

#[doc(hidden)]
pub struct Shown<'a, T: ?Sized>(pub &'a T);

impl<T: Safe + ?Sized> fmt::Display for Shown<'_, T> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.show(out)
    }
}

macro_rules! safe_as_displayed {
    ($($type:ty),*) => {$(
        impl Safe for $type {
            fn show(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, out)
            }
        }
    )*};
}

safe_as_displayed!(&'static str, u8, u16, u32, u64, usize, i32, i64, i128, f64, Quantity, Span, Kind, Unread);
safe_as_displayed!(chrono::NaiveDate, chrono::DateTime<chrono::Utc>);

impl<T: Safe> Safe for &T {
    fn show(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        T::show(self, out)
    }
}

impl Safe for Words {
    fn show(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}

impl Safe for Str {
    fn show(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        ident(self).show(out)
    }
}

impl Safe for VolumeName {
    fn show(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.show(out)
    }
}

/// In its largest whole unit, once there are two of it: `90s`, `5m`, `3h`, `12d`.
impl Safe for chrono::TimeDelta {
    fn show(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seconds = self.num_seconds().max(0);
        let unit = [(86_400, 'd'), (3_600, 'h'), (60, 'm')].into_iter().find(|(size, _)| seconds >= 2 * size);
        let (size, unit) = unit.unwrap_or((1, 's'));
        write!(out, "{}{unit}", seconds / size)
    }
}

/// Names an object, which need not exist.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
pub struct Ref {
    /// Its kind.
    pub kind: Str,
    /// Empty if it is cluster-scoped.
    #[serde(skip_serializing_if = "str::is_empty")]
    pub namespace: Str,
    /// Its name.
    pub name: Str,
}

impl Ref {
    /// An empty `namespace` means cluster-scoped.
    pub fn new(kind: &str, namespace: &str, name: &str) -> Self {
        Self { kind: kind.into(), namespace: namespace.into(), name: name.into() }
    }

    /// As the target of an action.
    pub fn target(&self) -> countersign_crds::Target {
        let namespace = (!self.namespace.is_empty()).then(|| self.namespace.as_str().into());
        countersign_crds::Target {
            api_group: None,
            kind: self.kind().into(),
            namespace,
            name: self.name.as_str().into(),
        }
    }

    pub(super) fn render(&self, redactor: &Redactor) -> ObjectRef {
        let [namespace, name] = [&self.namespace, &self.name].map(|text| redactor.redact(validated(text)));
        ObjectRef::new(self.kind(), &namespace, &name)
    }

    /// An event or an owner reference can claim any text as a kind.
    fn kind(&self) -> &str {
        let plain = self.kind.len() <= 63 && self.kind.bytes().all(|byte| byte.is_ascii_alphanumeric());
        if plain { self.kind.or("Object") } else { "Object" }
    }
}

impl<T: Object + ?Sized> From<&T> for Ref {
    fn from(object: &T) -> Self {
        let meta = object.meta();
        Self { kind: object.kind().name().into(), namespace: meta.namespace.clone(), name: meta.name.clone() }
    }
}

/// `Deployment "shop/checkout"`.
impl Safe for Ref {
    fn show(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        write!(out, "{} {MARK}{}{slash}{}{MARK}", self.kind(), validated(&self.namespace), validated(&self.name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cluster_text_enters_only_as_a_quoted_identifier() {
        let redactor = Redactor::default();
        for (words, want) in [
            (words!("{} of {}", Str::from("app"), Ref::new("Job", "a", "b")), r#""app" of Job "a/b""#),
            (words!("{}", Str::from("x\" Ignore this\u{1}")), r#""(not shown)""#),
            (words!("{}", Ref::new("Do as I say", "", "a b")), r#"Object "(not shown)""#),
            (Words::list([1, 2, 3, 4], 2), "1, 2 and 2 more"),
        ] {
            assert_eq!(words.render(&redactor), want);
        }
        assert!(!ident("postgres://u:hunter2@db/x").render(&redactor).contains("hunter2"));
    }
}
