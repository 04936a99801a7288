//! JSON logs on standard error, redacted. Standard output belongs to the audit.

use std::{fmt, sync::Arc};

use chrono::SecondsFormat;
use countersign_diagnose::redact::Redactor;
use serde_json::{Map, Value};
use tracing::{
    Event, Level, Subscriber,
    field::{Field, Visit},
    level_filters::LevelFilter,
};
use tracing_subscriber::{
    filter::Targets,
    fmt::{FmtContext, FormatEvent, FormatFields, format::Writer},
    prelude::*,
    registry::LookupSpan,
};

use crate::clock;

const MAX_FIELD_BYTES: usize = 4096;

/// Logs our own events from `level` up, and panics.
pub fn init(level: &str, redactor: Arc<Redactor>) -> anyhow::Result<()> {
    let level: LevelFilter = level.parse()?;
    let targets = Targets::new()
        .with_default(level.min(LevelFilter::WARN))
        .with_target("countersign", level)
        // At WARN it logs whole response bodies.
        .with_target("kube_client::client", level.min(LevelFilter::ERROR));
    let json = tracing_subscriber::fmt::layer().event_format(RedactedJson(redactor)).with_writer(std::io::stderr);
    tracing_subscriber::registry().with(targets).with(json).try_init()?;
    std::panic::set_hook(Box::new(|panic| tracing::event!(Level::ERROR, %panic, "panicked")));
    Ok(())
}

/// Redacts each field before it is encoded: JSON's escapes would hide a secret's shape from the rules.
struct RedactedJson(Arc<Redactor>);

impl<S, N> FormatEvent<S, N> for RedactedJson
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(&self, _: &FmtContext<'_, S, N>, mut out: Writer<'_>, event: &Event<'_>) -> fmt::Result {
        let mut fields = Fields { redactor: &self.0, json: Map::new() };
        fields.json.insert("time".into(), clock::now().to_rfc3339_opts(SecondsFormat::Millis, true).into());
        fields.json.insert("level".into(), event.metadata().level().as_str().into());
        fields.json.insert("target".into(), event.metadata().target().into());
        event.record(&mut fields);
        writeln!(out, "{}", Value::Object(fields.json))
    }
}

struct Fields<'a> {
    redactor: &'a Redactor,
    json: Map<String, Value>,
}

impl Visit for Fields<'_> {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.json.insert(field.name().into(), self.redactor.line(value, MAX_FIELD_BYTES).into());
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.record_str(field, &format!("{value:?}"));
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.json.insert(field.name().into(), value.into());
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.json.insert(field.name().into(), value.into());
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Read, pipe};

    use super::*;

    #[test]
    fn an_event_is_one_line_of_json_without_its_secrets() {
        let (mut reader, writer) = pipe().unwrap();
        let format = RedactedJson(Arc::default());
        let logger = tracing_subscriber::fmt().event_format(format).with_writer(Arc::new(writer)).finish();
        let error = "cannot reach postgres://app:hunter2swordfish@db/shop\n{\"level\":\"INFO\"}";
        tracing::subscriber::with_default(logger, || tracing::warn!(%error, "failed: {error}"));
        let mut logged = String::new();
        reader.read_to_string(&mut logged).unwrap();
        assert!(!logged.contains("hunter2"), "{logged}");
        let event: Value = serde_json::from_str(&logged).unwrap();
        assert_eq!(event["level"], "WARN");
        assert!(event["error"].as_str().unwrap().contains("@db/shop"));
    }
}
