//! A length of time as people write it.

use std::{borrow::Cow, fmt, str::FromStr, time::Duration};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use crate::text;

/// Whole seconds, written like `90s`, `15m`, `1h30m` or `7d`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Span(u32);

/// Text that is no length of time.
#[derive(Debug, thiserror::Error)]
#[error("{0} is not a length of time; write it like 90s, 15m, 1h30m or 7d")]
pub struct BadSpan(String);

impl Span {
    /// That many seconds.
    pub const fn seconds(seconds: u32) -> Self {
        Self(seconds)
    }

    /// That many minutes.
    pub const fn minutes(minutes: u32) -> Self {
        Self(minutes.saturating_mul(60))
    }

    /// The whole seconds of `delta`; zero if it is negative.
    pub fn of(delta: chrono::TimeDelta) -> Self {
        Self(u32::try_from(delta.num_seconds().max(0)).unwrap_or(u32::MAX))
    }

    /// The length in seconds.
    pub const fn as_secs(self) -> u32 {
        self.0
    }

    /// For timers.
    pub fn duration(self) -> Duration {
        Duration::from_secs(self.0.into())
    }

    /// For arithmetic on dates.
    pub fn delta(self) -> chrono::TimeDelta {
        chrono::TimeDelta::seconds(self.0.into())
    }
}

impl FromStr for Span {
    type Err = BadSpan;

    fn from_str(written: &str) -> Result<Self, BadSpan> {
        let seconds = humantime::parse_duration(written).ok().and_then(|length| length.as_secs().try_into().ok());
        seconds.map(Self).ok_or_else(|| BadSpan(text::quote(&text::clip(written, 40))))
    }
}

impl fmt::Display for Span {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut rest = self.0;
        for (size, unit) in [(86_400, 'd'), (3_600, 'h'), (60, 'm')] {
            if rest >= size {
                write!(out, "{}{unit}", rest / size)?;
                rest %= size;
            }
        }
        if rest > 0 || self.0 == 0 { write!(out, "{rest}s") } else { Ok(()) }
    }
}

impl TryFrom<String> for Span {
    type Error = BadSpan;

    fn try_from(written: String) -> Result<Self, BadSpan> {
        written.parse()
    }
}

impl From<Span> for String {
    fn from(span: Span) -> Self {
        span.to_string()
    }
}

impl JsonSchema for Span {
    fn schema_name() -> Cow<'static, str> {
        "Span".into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "maxLength": 24, "pattern": "^([0-9]{1,4}d|[0-9]{1,5}h|[0-9]{1,7}[ms]){1,4}$"})
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_what_it_writes() {
        for (written, seconds) in [("0s", 0), ("1m30s", 90), ("15m", 900), ("1h30m", 5400), ("7d", 604_800)] {
            assert_eq!(written.parse::<Span>().unwrap(), Span::seconds(seconds));
            assert_eq!(Span::seconds(seconds).to_string(), written);
        }
        assert!("soon".parse::<Span>().unwrap_err().to_string().contains("like 90s"));
    }
}
