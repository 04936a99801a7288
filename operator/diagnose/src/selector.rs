//! Label selectors.

use std::str::FromStr;

use countersign_crds::text;

use crate::model::{LabelSelector, Labels, Requirement, Str};

/// Selects objects by their labels. The default selects all.
pub type Selector = LabelSelector;

/// Text that is no label selector.
#[derive(Debug, thiserror::Error)]
#[error("{0} is not a label selector; write it like app=web,tier!=cache or env in (test,prod)")]
pub struct BadSelector(String);

impl Selector {
    /// Whether `labels` meet every requirement.
    pub fn matches(&self, labels: &Labels) -> bool {
        labels.includes(&self.match_labels) && self.match_expressions.iter().all(|it| it.admits(labels.value(&it.key)))
    }

    /// Whether it selects everything.
    pub fn is_empty(&self) -> bool {
        self.match_labels.is_empty() && self.match_expressions.is_empty()
    }
}

impl Requirement {
    /// Whether a label with this value, or without one, meets it.
    pub fn admits(&self, value: Option<&str>) -> bool {
        let listed = || value.is_some_and(|value| self.values.iter().any(|wanted| wanted == value));
        let numbers = || value?.parse::<i64>().ok().zip(self.values.first()?.parse::<i64>().ok());
        match &*self.operator {
            "In" => listed(),
            "NotIn" => !listed(),
            "Exists" => value.is_some(),
            "DoesNotExist" => value.is_none(),
            "Gt" => numbers().is_some_and(|(value, bound)| value > bound),
            "Lt" => numbers().is_some_and(|(value, bound)| value < bound),
            _ => false,
        }
    }
}

/// Reads kubectl's syntax.
impl FromStr for Selector {
    type Err = BadSelector;

    fn from_str(written: &str) -> Result<Self, BadSelector> {
        if written.trim().is_empty() {
            return Ok(Self::default());
        }
        let mut in_set = false;
        let parts = written.split(|it| {
            in_set = it == '(' || (in_set && it != ')');
            it == ',' && !in_set
        });
        let requirements = parts.map(|part| requirement(part.trim())).collect::<Option<_>>();
        let match_expressions = requirements.ok_or_else(|| BadSelector(text::quote(&text::clip(written, 80))))?;
        Ok(Self { match_labels: Labels::default(), match_expressions })
    }
}

fn requirement(written: &str) -> Option<Requirement> {
    let is_word = |it: char| it.is_ascii_alphanumeric() || "-_./".contains(it);
    let (absent, written) = written.strip_prefix('!').map_or((false, written), |rest| (true, rest.trim_start()));
    let (key, rest) = written.split_at(written.find(|it| !is_word(it)).unwrap_or(written.len()));
    let (operator, values) = match rest.trim_start() {
        "" => (if absent { "DoesNotExist" } else { "Exists" }, Vec::new()),
        _ if absent => return None,
        rest => comparison(rest)?,
    };
    let valid = !key.is_empty() && values.iter().all(|value| value.chars().all(is_word));
    let values = values.into_iter().map(Str::from).collect();
    valid.then(|| Requirement { key: key.into(), operator: operator.into(), values })
}

fn comparison(written: &str) -> Option<(&'static str, Vec<&str>)> {
    let single = [("!=", "NotIn"), ("==", "In"), ("=", "In"), (">", "Gt"), ("<", "Lt")];
    let one = single.iter().find_map(|(sign, operator)| Some((*operator, vec![written.strip_prefix(sign)?.trim()])));
    one.or_else(|| {
        [("notin", "NotIn"), ("in", "In")].iter().find_map(|(word, operator)| {
            let set = written.strip_prefix(word)?.trim().strip_prefix('(')?.strip_suffix(')')?;
            Some((*operator, set.split(',').map(str::trim).collect()))
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn selects_as_kubectl_does() {
        let labels: Labels = serde_json::from_str(r#"{"app":"web","a.io/tier":"3"}"#).unwrap();
        for (written, want) in [
            ("", true),
            ("app=web, a.io/tier==3", true),
            ("app!=web", false),
            ("env!=prod,!env", true),
            ("app in (db, web),a.io/tier notin (1,2)", true),
            ("env in (prod)", false),
            ("app,a.io/tier>2", true),
            ("app=", false),
        ] {
            assert_eq!(written.parse::<Selector>().unwrap().matches(&labels), want, "{written}");
        }
        for written in ["=web", "app=a b", "app in web", "app,", "!app=web", "app in (a"] {
            assert!(written.parse::<Selector>().is_err(), "{written}");
        }
    }
}
