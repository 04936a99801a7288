//! Gets the live data that checks ask for.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use countersign_diagnose::{
    Fetch, LogRequest, Unread,
    log::{FetchedLog, split_timestamp},
    redact::tail::CONTEXT_LINES,
    usage::NO_PROMETHEUS,
};
use k8s_openapi::ByteString;
use kube::Client;
use serde::Deserialize;

use crate::{
    api::{self, Chunks},
    prometheus::Prometheus,
    samples,
};

const DEADLINE: Duration = Duration::from_secs(10);
/// Enough for a timestamp, or for the start of a message in [`NO_LOG`].
const PROBE_BYTES: usize = 128;
/// Runtimes split longer lines into records of at least this size, and `tailLines` counts records.
const MIN_RECORD_BYTES: usize = 8 << 10;
/// What the kubelet sends, as a success, when the runtime has no such log.
const NO_LOG: &[&str] = &["unable to retrieve container logs for ", "failed to try resolving symlinks in path "];

/// The sources of live data. The caller has checked that the requester may see it.
#[derive(Clone)]
pub struct Fetcher {
    client: Client,
    prometheus: Option<Arc<Prometheus>>,
}

impl Fetcher {
    /// Fetches with the rights of `client`.
    pub fn new(client: Client) -> Self {
        Self { client, prometheus: None }
    }

    /// Reads usage history from `prometheus`, if there is one.
    pub fn with_prometheus(self, prometheus: Option<Arc<Prometheus>>) -> Self {
        Self { prometheus, ..self }
    }

    /// One piece of live data. Of a log, the last `max_log_bytes`.
    pub async fn get(&self, fetch: &Fetch, max_log_bytes: usize) -> Result<String, Unread> {
        match fetch {
            Fetch::Log(request) => in_time(self.log(request, max_log_bytes)).await,
            Fetch::CertificateExpiry { namespace, secret } => in_time(self.expiry(namespace, secret)).await,
            Fetch::Sample(subject) => {
                in_time(async { samples::answer(subject, &samples::live(&self.client, subject).await?) }).await
            }
            Fetch::History(query) => {
                let history = self.prometheus.as_ref().ok_or(NO_PROMETHEUS)?.history(query).await;
                samples::answer(&query.subject, &history.map_err(|error| Unread(error.to_string().into()))?)
            }
            Fetch::DeprecatedApis => in_time(self.deprecated_apis()).await,
        }
    }

    /// Returns an encoded [`FetchedLog`]. `since_seconds` does not limit its text, since redaction needs the lines before
    /// the window.
    async fn log(&self, request: &LogRequest, max_bytes: usize) -> Result<String, Unread> {
        let LogRequest { namespace, pod, container, previous, .. } = request;
        let [namespace, pod, container] = plain([namespace, pod, container])?;
        let line_count = request.get_tail_lines() + CONTEXT_LINES;
        let path = format!(
            "/api/v1/namespaces/{namespace}/pods/{pod}/log\
             ?container={container}&previous={previous}&timestamps=true&tailLines={line_count}"
        );
        let mut window_start = None;
        if let Some(seconds) = request.since_seconds {
            // The kubelet finds the window's first line, so that clock skew between nodes has no effect.
            let probe_path = format!("{path}&sinceSeconds={}&limitBytes={PROBE_BYTES}", seconds.max(1));
            let (probe, _) = self.read_log_tail(&probe_path, max_bytes).await?;
            if probe.is_empty() {
                return Ok(FetchedLog::default().encode());
            }
            window_start = split_timestamp(&probe).0.parse().ok();
        }
        // The server's limitBytes would drop the newest lines, so the end is kept here.
        let (text, exceeds_max_bytes) = self.read_log_tail(&path, max_bytes).await?;
        let record_count: usize = text.lines().map(|line| 1 + line.len() / MIN_RECORD_BYTES).sum();
        let is_truncated = exceeds_max_bytes || record_count >= line_count;
        Ok(FetchedLog { is_truncated, window_start, text: &text }.encode())
    }

    /// Returns the whole lines in the last `max_bytes` of the log at `path`, and whether there were more.
    async fn read_log_tail(&self, path: &str, max_bytes: usize) -> Result<(String, bool), Unread> {
        let mut body = Chunks::open(&self.client, path).await?;
        let mut tail = Tail::new(max_bytes);
        while let Some(chunk) = body.next(DEADLINE).await? {
            tail.push(&chunk);
        }
        let is_cut = tail.cut;
        let text = tail.text();
        let is_absent = NO_LOG.iter().any(|start| text.starts_with(start)) && !text.trim_end().contains('\n');
        if is_absent { Err(Unread::UNAVAILABLE) } else { Ok((text, is_cut)) }
    }

    /// The API server's metrics run to megabytes, of which a few lines matter.
    async fn deprecated_apis(&self) -> Result<String, Unread> {
        const MAX_BYTES: usize = 1 << 20;
        let (mut body, mut rest, mut kept) = (Chunks::open(&self.client, "/metrics").await?, Vec::new(), Vec::new());
        while let Some(chunk) = body.next(DEADLINE).await? {
            rest.extend_from_slice(&chunk);
            let whole = memchr::memrchr(b'\n', &rest).map_or(0, |end| end + 1);
            for start in memchr::memmem::find_iter(&rest[..whole], "apiserver_requested_deprecated_apis{") {
                kept.extend(rest[start..whole].split_inclusive(|byte| *byte == b'\n').next().unwrap_or_default());
            }
            rest.drain(..whole);
            if rest.len().max(kept.len()) > MAX_BYTES {
                return Err(Unread::because("TooLarge"));
            }
        }
        Ok(String::from_utf8_lossy(&kept).into_owned())
    }

    async fn expiry(&self, namespace: &str, name: &str) -> Result<String, Unread> {
        #[derive(Deserialize)]
        struct Secret {
            data: Data,
        }
        #[derive(Deserialize)]
        struct Data {
            #[serde(rename = "tls.crt")]
            certificate: ByteString,
        }

        let [namespace, name] = plain([namespace, name])?;
        let secret: Secret = api::json(&self.client, &format!("/api/v1/namespaces/{namespace}/secrets/{name}")).await?;
        let pem = x509_parser::pem::parse_x509_pem(&secret.data.certificate.0).ok();
        let seconds = pem.and_then(|(_, pem)| Some(pem.parse_x509().ok()?.validity().not_after.timestamp()));
        let expiry = seconds.and_then(|seconds| chrono::DateTime::from_timestamp(seconds, 0));
        expiry.map(|time| time.to_rfc3339()).ok_or(Unread::because("Undecodable"))
    }
}

async fn in_time(fetch: impl Future<Output = Result<String, Unread>>) -> Result<String, Unread> {
    tokio::time::timeout(DEADLINE, fetch).await.unwrap_or(Err(Unread::TIMEOUT))
}

fn plain<const N: usize>(names: [&str; N]) -> Result<[&str; N], Unread> {
    if names.iter().all(|name| !name.is_empty() && api::is_plain(name)) { Ok(names) } else { Err(Unread::UNAVAILABLE) }
}

/// The last bytes of a stream.
struct Tail {
    bytes: VecDeque<u8>,
    max: usize,
    cut: bool,
}

impl Tail {
    fn new(max: usize) -> Self {
        Self { bytes: VecDeque::new(), max, cut: false }
    }

    fn push(&mut self, chunk: &[u8]) {
        self.bytes.extend(chunk);
        let excess = self.bytes.len().saturating_sub(self.max);
        self.bytes.drain(..excess);
        self.cut |= excess > 0;
    }

    /// Without the line that was cut, in which redaction could miss half a secret.
    fn text(mut self) -> String {
        let bytes = self.bytes.make_contiguous();
        let start = if self.cut { memchr::memchr(b'\n', bytes).map_or(bytes.len(), |end| end + 1) } else { 0 };
        String::from_utf8_lossy(&bytes[start..]).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_the_newest_whole_lines() {
        for (max, want) in [(100, "password=hunter2\nlast \u{fffd}\n"), (12, "last \u{fffd}\n"), (3, "")] {
            let mut tail = Tail::new(max);
            b"password=hunter2\nlast \xff\n".chunks(5).for_each(|chunk| tail.push(chunk));
            assert_eq!(tail.text(), want);
        }
    }
}
