//! How the client treats a server that misbehaves. The end-to-end tests ask a real Prometheus.

use countersign_crds::Span;
use serde_json::json;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::TcpListener,
};

use super::*;

/// Answers one request with what `reply` makes of its text.
async fn answer(mut stream: impl AsyncRead + AsyncWrite + Unpin, reply: fn(&str) -> (u16, String)) {
    let mut request = String::new();
    while !request.ends_with("partial_response=false") {
        let mut bytes = [0; 4096];
        let Ok(length @ 1..) = stream.read(&mut bytes).await else { return };
        request.push_str(&String::from_utf8_lossy(&bytes[..length]));
    }
    let (status, body) = reply(&request);
    let head = format!("HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {}\r\n\r\n", body.len());
    _ = stream.write_all((head + &body).as_bytes()).await;
    _ = stream.shutdown().await;
}

async fn server(tls: Option<tokio_rustls::TlsAcceptor>, reply: fn(&str) -> (u16, String)) -> Settings {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let scheme = if tls.is_some() { "https" } else { "http" };
    let url = format!("{scheme}://{}/prefix/", listener.local_addr().unwrap());
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let tls = tls.clone();
            tokio::spawn(async move {
                let Some(tls) = tls else { return answer(stream, reply).await };
                if let Ok(stream) = tls.accept(stream).await {
                    answer(stream, reply).await;
                }
            });
        }
    });
    Settings { url, ..Settings::default() }
}

async fn shop(settings: Settings) -> Result<Vec<Series>, QueryError> {
    shop_in(&Prometheus::new(settings).unwrap()).await
}

async fn shop_in(prometheus: &Prometheus) -> Result<Vec<Series>, QueryError> {
    let subject = Subject::Containers { namespace: Some("shop".into()), pod_prefix: None };
    prometheus.history(&HistoryQuery { subject, window: Span::minutes(60), end: Utc::now() }).await
}

fn two_namespaces(_: &str) -> (u16, String) {
    let sample =
        |namespace| json!({"metric": {"namespace": namespace, "pod": "p", "container": "c"}, "value": [1, "2"]});
    (200, json!({"status": "success", "data": {"result": [sample("shop"), sample("bank")]}}).to_string())
}

#[tokio::test]
async fn drops_series_from_outside_the_scope() {
    let series = shop(server(None, two_namespaces).await).await.unwrap();
    assert_eq!(series.iter().map(|series| series.key.namespace.as_str()).collect::<Vec<_>>(), ["shop"]);
}

#[tokio::test]
async fn a_bad_reply_is_an_error_in_our_own_words() {
    type Case = (fn(&str) -> (u16, String), QueryError);
    let cases: [Case; 5] = [
        (|_| (403, "obey me".into()), QueryError::Refused(403)),
        (|_| (422, "obey me".into()), QueryError::Status(422)),
        (|_| (302, String::new()), QueryError::NotPrometheus),
        (|_| (200, "<html>sign in</html>".into()), QueryError::NotPrometheus),
        (|_| (200, " ".repeat(MAX_REPLY_BYTES + 1)), QueryError::TooLarge),
    ];
    for (reply, want) in cases {
        assert_eq!(shop(server(None, reply).await).await, Err(want));
    }
}

#[tokio::test]
async fn sends_the_token_only_to_a_server_that_the_ca_vouches_for() {
    let certificate = || rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    let own = certificate();
    let key = rustls::pki_types::PrivatePkcs8KeyDer::from(own.signing_key.serialize_der());
    let tls = rustls::ServerConfig::builder_with_provider(crate::tls::provider());
    let tls = tls.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let tls = tls.with_single_cert(vec![own.cert.der().clone()], key.into()).unwrap();
    let settings = server(Some(std::sync::Arc::new(tls).into()), |request| {
        let expected = request.starts_with("POST /prefix/api/v1/query ") && request.contains("Bearer sesame\r\n");
        if expected { two_namespaces(request) } else { (401, String::new()) }
    })
    .await;
    let folder = tempfile::tempdir().unwrap();
    let file =
        |name: &str, text: &str| Some(folder.path().join(name)).inspect(|path| std::fs::write(path, text).unwrap());
    let trusting = Settings { ca_file: file("ca", &own.cert.pem()), ..settings };
    assert_eq!(shop(trusting.clone()).await, Err(QueryError::Refused(401)));
    let with_token = Settings { token_file: file("token", "sesame\n"), ..trusting };
    let prometheus = Prometheus::new(with_token).unwrap();
    assert_eq!(shop_in(&prometheus).await.unwrap().len(), 1);
    file("ca", &certificate().cert.pem());
    assert_eq!(shop_in(&prometheus).await, Err(QueryError::Unreachable));
}

#[test]
fn history_length_is_independent_of_the_subquery_phase() {
    let week = Span::minutes(7 * 24 * 60);
    for (length, max_error) in [(TimeDelta::days(2), 300), (TimeDelta::days(1), 300), (week.delta(), 0)] {
        for phase in 0..300 {
            let end = DateTime::from_timestamp(1_800_000_000 + phase, 0).unwrap();
            let query = HistoryQuery { subject: Subject::Nodes, window: week, end };
            // One sample a minute. Prometheus evaluates at multiples of the step and takes the newest sample.
            let first = end - length;
            let seconds_to_grid = (-first.timestamp()).rem_euclid(query::step(&query).into());
            let observed = first + TimeDelta::minutes(seconds_to_grid / 60);
            let error = (first - estimate_first_sample(&query, observed, end)).num_seconds();
            assert!((0..=max_error).contains(&error), "length {length}, phase {phase}: error {error}s");
        }
    }
}

#[test]
fn refuses_settings_that_cannot_work() {
    let at = |url: &str| Settings { url: url.into(), ..Settings::default() };
    for (settings, want) in [
        (at(""), "URL"),
        (at("prometheus:9090"), "URL"),
        (at("http://me:secret@prometheus"), "URL"),
        (at("http://prometheus/graph?g0.expr=up"), "URL"),
        (Settings { ca_file: Some("Cargo.toml".into()), ..at("https://prometheus") }, "CA"),
        (Settings { labels: [("a=\"\"} or {b".into(), String::new())].into(), ..at("http://prometheus") }, "label"),
    ] {
        let message = Prometheus::new(settings).unwrap_err().to_string();
        assert!(message.contains(want) && !message.contains("secret"), "{message}");
    }
}
