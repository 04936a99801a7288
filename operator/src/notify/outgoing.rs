//! Delivers the outgoing webhook. Its URL is a credential, so no message holds it.

use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use countersign_collect::tls;
use http::{Request, Response, StatusCode, Uri, header};

use crate::config::Notify;

const DEADLINE: Duration = Duration::from_secs(10);
const PAUSES_SECONDS: [u64; 6] = [1, 2, 5, 15, 30, 60];
const LONGEST_RETRY_AFTER_SECONDS: u64 = 120;

pub struct Outgoing {
    settings: Notify,
}

impl Outgoing {
    /// `None` if no URL is set.
    pub fn new(settings: &Notify) -> anyhow::Result<Option<Self>> {
        if settings.url_file.is_none() {
            if settings.url.is_empty() {
                return Ok(None);
            }
            parse(&settings.url)?;
        }
        let outgoing = Self { settings: settings.clone() };
        outgoing.client()?;
        Ok(Some(outgoing))
    }

    /// A new one for each call, so that a renewed CA counts.
    fn client(&self) -> anyhow::Result<tls::Client> {
        tls::client(self.settings.ca_file.as_deref()).context("cannot use privateCA")
    }

    /// Tries for about two minutes, unless the receiver refuses the message itself. Redirects are not followed.
    pub async fn deliver(&self, json: String) -> anyhow::Result<()> {
        let mut pauses = PAUSES_SECONDS.into_iter();
        loop {
            let (error, asked) = match self.post(json.clone()).await {
                Ok(answer) if answer.status().is_success() => return Ok(()),
                Ok(answer) => {
                    let status = answer.status();
                    let passing = [StatusCode::REQUEST_TIMEOUT, StatusCode::TOO_MANY_REQUESTS].contains(&status);
                    ensure!(passing || status.is_server_error(), "the receiver refused it with {status}");
                    let asked = answer.headers().get(header::RETRY_AFTER).and_then(|it| it.to_str().ok()?.parse().ok());
                    (anyhow!("the receiver answered {status}"), asked.unwrap_or(0))
                }
                Err(error) => (error, 0),
            };
            let pause = pauses.next().ok_or(error)?.max(LONGEST_RETRY_AFTER_SECONDS.min(asked));
            tokio::time::sleep(Duration::from_secs(pause)).await;
        }
    }

    async fn post(&self, json: String) -> anyhow::Result<Response<()>> {
        let url = match &self.settings.url_file {
            Some(path) => tokio::fs::read_to_string(path).await.context("cannot read the URL from notify.urlSecret")?,
            None => self.settings.url.clone(),
        };
        let request = Request::post(parse(&url)?)
            .header(header::CONTENT_TYPE, "application/json")
            .header(header::USER_AGENT, concat!("countersign/", env!("CARGO_PKG_VERSION")))
            .body(json)?;
        let answer = tokio::time::timeout(DEADLINE, self.client()?.request(request)).await;
        Ok(answer.context("the receiver did not answer in time")??.map(drop))
    }
}

fn parse(url: &str) -> anyhow::Result<Uri> {
    let url = url.trim().parse::<Uri>().ok().filter(|url| matches!(url.scheme_str(), Some("http" | "https")));
    url.context("the URL to notify is not valid; write it like https://hooks.example.com/path")
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use axum::{Router, routing::post};
    use parking_lot::Mutex;
    use rustls::sign::SingleCertAndKey;
    use tokio::net::TcpListener;

    use super::*;
    use crate::{clock, keys::Stored, webhook::TlsListener};

    /// An HTTPS receiver under a private CA that gives these answers in turn, with the bodies that it got.
    async fn receiver(answers: &'static [u16], folder: &std::path::Path) -> (Notify, Arc<Mutex<Vec<String>>>) {
        let keys = Stored::generate(&["127.0.0.1".into()], clock::now(), false).unwrap();
        let tcp = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (url_file, ca_file) = (folder.join("url"), folder.join("ca"));
        std::fs::write(&url_file, format!("https://{}/t0ken\r\n", tcp.local_addr().unwrap())).unwrap();
        std::fs::write(&ca_file, &keys.certificate).unwrap();
        let bodies = Arc::new(Mutex::new(Vec::new()));
        let got = bodies.clone();
        let answer = move |body: String| async move {
            let mut got = got.lock();
            got.push(body);
            StatusCode::from_u16(answers[got.len() - 1]).unwrap()
        };
        let listener = TlsListener::new(tcp, Arc::new(SingleCertAndKey::from(keys.certified().unwrap()))).unwrap();
        tokio::spawn(axum::serve(listener, Router::new().route("/t0ken", post(answer))).into_future());
        (Notify { url_file: Some(url_file), ca_file: Some(ca_file), ..Notify::default() }, bodies)
    }

    #[tokio::test]
    async fn tries_again_after_a_passing_fault_but_not_after_a_refusal() {
        let folder = tempfile::tempdir().unwrap();
        let (settings, bodies) = receiver(&[503, 200, 403], folder.path()).await;
        let outgoing = Outgoing::new(&settings).unwrap().unwrap();
        outgoing.deliver("1".into()).await.unwrap();
        assert!(outgoing.deliver("2".into()).await.unwrap_err().to_string().contains("403"));
        assert_eq!(*bodies.lock(), ["1", "1", "2"]);
    }

    #[tokio::test]
    async fn follows_a_new_url_and_a_renewed_ca() {
        let folder = tempfile::tempdir().unwrap();
        let outgoing = Outgoing::new(&receiver(&[], folder.path()).await.0).unwrap().unwrap();
        receiver(&[200], folder.path()).await;
        assert_eq!(outgoing.post("1".into()).await.unwrap().status(), 200);
    }

    #[tokio::test]
    async fn sends_nothing_to_a_receiver_it_cannot_trust_and_keeps_the_url_to_itself() {
        let folder = tempfile::tempdir().unwrap();
        let (settings, bodies) = receiver(&[200], folder.path()).await;
        let outgoing = Outgoing::new(&Notify { ca_file: None, ..settings }).unwrap().unwrap();
        let error = format!("{:#}", outgoing.post("1".into()).await.unwrap_err());
        assert!(error.contains("certificate") && !error.contains("t0ken"), "{error}");
        assert!(bodies.lock().is_empty());
    }
}
