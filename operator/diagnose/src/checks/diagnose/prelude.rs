//! What every family of faults uses, and the phrases that they share.

pub use chrono::TimeDelta;
pub use countersign_crds::{Action, Severity};

pub use super::{codes::*, fault::Fault, pods::Patient, world::World};
pub use crate::{
    Code, Finding, LogRequest, Ref, Words,
    clues::{between, has_any},
    count, ident,
    model::*,
    near_miss, words,
};

/// How long something may merely wait before that is a fault.
pub const PATIENCE: TimeDelta = TimeDelta::minutes(2);
/// How long a restart, an eviction or a warning stays news.
pub const RECENT: TimeDelta = TimeDelta::minutes(15);

pub fn list(items: impl IntoIterator<Item = Words>) -> Words {
    Words::list(items, 5)
}

pub fn names(items: impl IntoIterator<Item = impl AsRef<str>>) -> Words {
    list(items.into_iter().map(|item| ident(item.as_ref())))
}

/// A port's number, or its name in quotes.
pub fn port(text: &str) -> Words {
    text.parse::<u32>().map_or_else(|_| ident(text), |number| words!("{}", number))
}

pub fn label(key: &str, value: &str) -> Words {
    ident(&format!("{key}={value}"))
}

pub fn labels(labels: &Labels) -> Words {
    list(labels.iter().map(|(key, value)| label(key, value)))
}

pub fn requirement(wanted: &Requirement) -> Words {
    match (&*wanted.operator, &*wanted.values) {
        ("In", [value]) => label(&wanted.key, value),
        ("In", values) => words!("{} in ({})", wanted.key, Words::join(values.iter().take(5), ", ")),
        ("NotIn", values) => words!("{} not in ({})", wanted.key, Words::join(values.iter().take(5), ", ")),
        ("Exists", _) => words!("a label {}", wanted.key),
        ("DoesNotExist", _) => words!("no label {}", wanted.key),
        (operator, values) => {
            words!("{} {} {}", wanted.key, if operator == "Gt" { "above" } else { "below" }, names(values))
        }
    }
}

pub fn selector(selector: &LabelSelector) -> Words {
    let pairs = selector.match_labels.iter().map(|(key, value)| label(key, value));
    let all = list(pairs.chain(selector.match_expressions.iter().map(requirement)));
    if all.is_empty() { "any labels".into() } else { all }
}
