//! Reads usage history from the one Prometheus that an administrator has named.

mod query;

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use chrono::{DateTime, TimeDelta, Utc};
use countersign_diagnose::usage::{HistoryQuery, Series, SeriesKey, Stats, Subject};
use http::{HeaderValue, Request, Uri, header};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use serde::Deserialize;
use tokio::sync::Semaphore;

use crate::tls;

const DEADLINE: Duration = Duration::from_secs(15);
/// About 100,000 containers.
const MAX_REPLY_BYTES: usize = 16 << 20;
/// Histories read at once, so that a flood of investigations does not become a flood of queries.
const AT_ONCE: usize = 2;

/// Where Prometheus is and how to reach it.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Settings {
    /// What comes before `/api/v1/query`.
    pub url: String,
    /// A file that holds a bearer token. It is read for each history, so it can rotate.
    pub token_file: Option<PathBuf>,
    /// A file of PEM certificates to trust besides the system's. It too is read for each history.
    pub ca_file: Option<PathBuf>,
    /// Labels that pick this cluster's series where Prometheus holds several clusters.
    pub labels: BTreeMap<String, String>,
}

/// Settings that cannot work.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum BadSettings {
    #[error("the Prometheus URL must look like http://prometheus.monitoring:9090, with no password and no query")]
    Url,
    #[error("the Prometheus CA file cannot be read, or holds no PEM certificate")]
    Ca,
    #[error("a Prometheus label's name may hold only letters, digits and underscores, and cannot start with a digit")]
    Label,
}

/// Why there is no history. No message repeats what the server said.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum QueryError {
    #[error("Unreachable: check Prometheus' URL and CA, and network policies")]
    Unreachable,
    #[error("Unreadable: Prometheus' token file holds no token")]
    Token,
    #[error("Unauthorized: Prometheus refused the token (HTTP {0})")]
    Refused(u16),
    #[error("Failed: Prometheus answered HTTP {0}; if it is overloaded, shorten the window or name a namespace")]
    Status(u16),
    #[error("Timeout: Prometheus took over {}s; shorten the window or name a namespace", DEADLINE.as_secs())]
    Timeout,
    #[error("TooLarge: Prometheus sent over {} MiB; shorten the window or name a namespace", MAX_REPLY_BYTES >> 20)]
    TooLarge,
    #[error("Unreadable: the reply is not Prometheus' query API; check the URL's path")]
    NotPrometheus,
}

/// A client for Prometheus' query API, which Thanos, Mimir and VictoriaMetrics serve too. It follows no redirect.
#[derive(Debug)]
pub struct Prometheus {
    endpoint: Uri,
    settings: Settings,
    turns: Semaphore,
}

impl Prometheus {
    /// Checks the settings; connects only when asked for a history.
    pub fn new(settings: Settings) -> Result<Self, BadSettings> {
        let endpoint: Uri =
            format!("{}/api/v1/query", settings.url.trim_end_matches('/')).parse().or(Err(BadSettings::Url))?;
        if !matches!(endpoint.scheme_str(), Some("http" | "https")) || settings.url.contains(['@', '?', '#']) {
            return Err(BadSettings::Url);
        }
        if !settings.labels.keys().all(|name| is_label_name(name)) {
            return Err(BadSettings::Label);
        }
        tls::client(settings.ca_file.as_deref()).or(Err(BadSettings::Ca))?;
        Ok(Self { endpoint, settings, turns: Semaphore::new(AT_ONCE) })
    }

    /// The statistics of every series that `query` covers. The caller has checked the requester's access.
    pub async fn history(&self, query: &HistoryQuery) -> Result<Vec<Series>, QueryError> {
        let read = async {
            let _turn = self.turns.acquire().await;
            let token = self.token().await?;
            let http = tls::client(self.settings.ca_file.as_deref()).or(Err(QueryError::Unreachable))?;
            let expressions = query::expressions(query, &self.settings.labels);
            futures::future::try_join_all(
                expressions.iter().map(|text| self.instant(&http, text, query.end, token.as_ref())),
            )
            .await
        };
        let columns = tokio::time::timeout(DEADLINE, read).await.or(Err(QueryError::Timeout))??;
        Ok(join(query, columns))
    }

    async fn token(&self) -> Result<Option<HeaderValue>, QueryError> {
        let Some(path) = &self.settings.token_file else { return Ok(None) };
        let token = tokio::fs::read_to_string(path).await.or(Err(QueryError::Token))?;
        let mut value = HeaderValue::try_from(format!("Bearer {}", token.trim())).or(Err(QueryError::Token))?;
        value.set_sensitive(true);
        Ok(Some(value))
    }

    async fn instant(
        &self,
        http: &tls::Client,
        expression: &str,
        now: DateTime<Utc>,
        token: Option<&HeaderValue>,
    ) -> Result<Vec<Sample>, QueryError> {
        let form = form_urlencoded::Serializer::new(String::new())
            .append_pair("query", expression)
            .append_pair("time", &now.timestamp().to_string())
            .append_pair("timeout", &DEADLINE.as_secs().to_string())
            // Thanos would otherwise answer with the stores that happen to be up.
            .append_pair("partial_response", "false")
            .finish();
        let mut request =
            Request::post(&self.endpoint).header(header::CONTENT_TYPE, "application/x-www-form-urlencoded");
        if let Some(token) = token {
            request = request.header(header::AUTHORIZATION, token);
        }
        let request = request.body(form).or(Err(QueryError::Unreachable))?;
        let response = http.request(request).await.map_err(|error| {
            tracing::warn!(?error, "cannot reach Prometheus");
            QueryError::Unreachable
        })?;
        match response.status().as_u16() {
            200 => {}
            status @ (401 | 403) => return Err(QueryError::Refused(status)),
            300..=399 | 404 | 405 => return Err(QueryError::NotPrometheus),
            status => return Err(QueryError::Status(status)),
        }
        let body = Limited::new(response.into_body(), MAX_REPLY_BYTES).collect().await.map_err(|error| {
            if error.is::<LengthLimitError>() { QueryError::TooLarge } else { QueryError::Unreachable }
        })?;
        let reply: Reply = serde_json::from_slice(&body.to_bytes()).or(Err(QueryError::NotPrometheus))?;
        Ok(reply.data.result)
    }
}

fn is_label_name(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

#[derive(Deserialize)]
struct Reply {
    data: Vector,
}

#[derive(Deserialize)]
struct Vector {
    result: Vec<Sample>,
}

#[derive(Deserialize)]
struct Sample {
    metric: Labels,
    value: (f64, String),
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Labels {
    namespace: String,
    pod: String,
    container: String,
    node: String,
    instance: String,
}

impl Labels {
    /// `None` for a series that was not asked for, whatever the server made of the query.
    fn key(self, subject: &Subject) -> Option<SeriesKey> {
        let Self { namespace, pod, container, node, instance } = self;
        let key = match subject {
            Subject::Containers { .. } => {
                SeriesKey { namespace: namespace.into(), name: pod.into(), container: container.into() }
            }
            // kube-prometheus adds `node`; Prometheus' own chart has the node's name in `instance`.
            Subject::Nodes => {
                SeriesKey { name: if node.is_empty() { instance } else { node }.into(), ..SeriesKey::default() }
            }
        };
        subject.covers(&key).then_some(key)
    }
}

/// One series from each row of the eight replies.
fn join(query: &HistoryQuery, columns: Vec<Vec<Sample>>) -> Vec<Series> {
    let mut rows = BTreeMap::<SeriesKey, [Option<f64>; 8]>::new();
    for (column, samples) in columns.into_iter().enumerate() {
        for sample in samples {
            let value = sample.value.1.parse().ok().filter(|value: &f64| value.is_finite() && *value >= 0.0);
            if let Some(key) = sample.metric.key(&query.subject) {
                rows.entry(key).or_default()[column] = value;
            }
        }
    }
    let stats = |p50, p95, max| Some(Stats { p50: p50?, p95: p95?, max: max? });
    let time = |seconds: Option<f64>| DateTime::from_timestamp(seconds? as i64, 0);
    rows.into_iter()
        .filter_map(|(key, [cpu50, cpu95, cpu_max, memory50, memory95, memory_max, first, last])| {
            let last = time(last)?;
            let first = estimate_first_sample(query, time(first)?, last);
            let (cpu, memory) = (stats(cpu50, cpu95, cpu_max), stats(memory50, memory95, memory_max));
            Some(Series { key, cpu, memory, first, last })
        })
        .collect()
}

/// Returns the start of a series whose first sample on the subquery's grid is `observed`.
///
/// The true first sample is up to one step earlier, by an amount that depends on the grid's phase. Durations are
/// displayed rounded down, so the earlier bound is used: two days must not read as 47 hours. The correction is at most
/// 5% of the series' length.
fn estimate_first_sample(query: &HistoryQuery, observed: DateTime<Utc>, last: DateTime<Utc>) -> DateTime<Utc> {
    let window_start = query.end - query.window.delta();
    let step = TimeDelta::seconds(query::step(query).into());
    if observed <= window_start + step {
        return window_start;
    }
    observed - ((last - observed) / 20).clamp(TimeDelta::zero(), step)
}

#[cfg(test)]
mod tests;
