//! Stands between the operator and the real API server: passes calls on, spoils the ones that it is told to, and
//! remembers which writes landed. It runs as a pod, and adds no credentials of its own.

use std::{
    collections::HashSet,
    io,
    sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use anyhow::Result;
use axum::{
    Json, Router,
    body::{Body, Bytes},
    extract::{Request, State},
    response::{IntoResponse, Response},
    routing::get,
};
use futures::{StreamExt, stream};
use http::{Method, StatusCode};
use hyper_util::rt::TokioIo;
use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::{net::TcpListener, sync::watch};

pub const PORT: u16 = 8080;

/// Spoils `calls` calls, starting with the write after the next `after_writes`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Trap {
    pub after_writes: u32,
    pub calls: u32,
    /// Whether the API server still gets the call.
    pub commit: bool,
    pub spoil: Spoil,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Spoil {
    /// No answer until the next order.
    Hold,
    /// Likewise, but for every list or watch of all pods, and for nothing else.
    HoldPods,
    Status(u16),
    /// The connection breaks.
    Drop,
    Delay {
        millis: u64,
    },
    /// Every watch ends as too old.
    ExpireWatches,
}

/// What the proxy has seen since its last trap was set.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Witness {
    pub sprung: bool,
    /// The writes that a trap can aim at.
    pub steps: u32,
    /// In order: `intent` for each new intent in the audit, and `METHOD PATH` for each write to anything not ours.
    pub landed: Vec<String>,
}

#[derive(Default)]
struct Notes {
    trap: Option<Trap>,
    witness: Witness,
    intents: HashSet<String>,
    verifying: bool,
}

/// A call that has been read whole, so that it can be passed on after its caller has given up.
struct Call {
    head: http::request::Parts,
    body: Bytes,
    caller: hyper::upgrade::OnUpgrade,
}

struct Proxy {
    upstream: kube::Client,
    notes: Mutex<Notes>,
    release: watch::Sender<()>,
    expire: watch::Sender<()>,
}

/// Serves until it is killed. `POST /trap` sets a trap, or clears it with `null`; `GET /trap` gives the [`Witness`].
pub async fn serve() -> Result<()> {
    let mut config = kube::Config::incluster()?;
    (config.auth_info, config.default_retry) = (Default::default(), false);
    let (release, expire) = (watch::Sender::new(()), watch::Sender::new(()));
    let proxy = Arc::new(Proxy { upstream: config.try_into()?, notes: Mutex::default(), release, expire });
    let witness = async |State(proxy): State<Arc<Proxy>>| Json(proxy.notes().witness.clone());
    let routes = Router::new().route("/trap", get(witness).post(set_trap)).fallback(relay).with_state(proxy);
    let listener = axum::serve::ListenerExt::tap_io(TcpListener::bind(("0.0.0.0", PORT)).await?, |tcp| {
        drop(tcp.set_nodelay(true))
    });
    Ok(axum::serve(listener, routes).await?)
}

async fn set_trap(State(proxy): State<Arc<Proxy>>, body: Bytes) -> Json<()> {
    let mut notes = proxy.notes();
    notes.trap = serde_json::from_slice(&body).ok();
    if notes.trap.is_some() {
        (notes.witness, notes.verifying) = (Witness::default(), false);
    }
    proxy.release.send_replace(());
    Json(())
}

async fn relay(State(proxy): State<Arc<Proxy>>, request: Request) -> Response {
    let mut released = proxy.release.subscribe();
    let Ok(call) = Call::read(request).await else { return StatusCode::BAD_REQUEST.into_response() };
    let trap = proxy.spring(&call);
    let spoil = trap.map(|trap| trap.spoil);
    // In a task of its own, so that a write lands and is noted even if its caller has gone.
    let passed_on = tokio::spawn(async move {
        match spoil {
            Some(Spoil::Delay { millis }) => tokio::time::sleep(Duration::from_millis(millis)).await,
            Some(Spoil::ExpireWatches) => proxy.expire.send_replace(()),
            _ => {}
        }
        let answer = if trap.is_none_or(|trap| trap.commit) { proxy.forward(call).await.ok() } else { None };
        proxy.notes().witness.sprung |= trap.is_some();
        answer
    });
    let answer = passed_on.await.ok().flatten();
    if matches!(spoil, Some(Spoil::Hold | Spoil::HoldPods)) {
        let _ = released.changed().await;
    }
    match (spoil, answer) {
        (Some(Spoil::Status(code)), _) => {
            let status =
                json!({"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code, "message": "injected"});
            (StatusCode::from_u16(code).unwrap_or_default(), Json(status)).into_response()
        }
        (Some(Spoil::Drop), _) | (_, None) => {
            Body::from_stream(stream::iter([Err::<Bytes, _>(io::Error::other("dropped"))])).into_response()
        }
        (_, Some(answer)) => answer,
    }
}

impl Call {
    async fn read(mut request: Request) -> Result<Self> {
        let caller = hyper::upgrade::on(&mut request);
        let (head, body) = request.into_parts();
        Ok(Self { head, body: axum::body::to_bytes(body, usize::MAX).await?, caller })
    }

    /// Dry runs, reviews, Events and the Lease go on all the time, and are no step of a request.
    fn is_write(&self) -> bool {
        let uri = self.head.uri.to_string();
        let routine = ["dryRun=", "/subjectaccessreviews", "/events", "/leases"].iter().any(|part| uri.contains(part));
        (self.head.method != Method::GET || self.head.uri.path().ends_with("/exec")) && !routine
    }

    fn says_verifying(&self) -> bool {
        String::from_utf8_lossy(&self.body).contains(r#""phase":"Verifying""#)
    }
}

impl Proxy {
    fn notes(&self) -> MutexGuard<'_, Notes> {
        self.notes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The trap, if it catches this call.
    fn spring(&self, call: &Call) -> Option<Trap> {
        let mut notes = self.notes();
        if notes.trap.is_some_and(|trap| trap.spoil == Spoil::HoldPods) {
            return notes.trap.filter(|_| call.head.uri.path() == "/api/v1/pods");
        }
        // How often progress is reported is up to chance, so only the first report counts.
        let is_step = call.is_write() && !(call.says_verifying() && std::mem::replace(&mut notes.verifying, true));
        notes.witness.steps += u32::from(is_step);
        let sprung = notes.witness.sprung;
        let trap = notes.trap.as_mut().filter(|trap| trap.calls > 0 && (sprung || is_step))?;
        if trap.after_writes > 0 {
            trap.after_writes -= 1;
            return None;
        }
        trap.calls -= 1;
        Some(*trap)
    }

    async fn forward(&self, call: Call) -> Result<Response> {
        let writes = call.is_write();
        let Call { mut head, body, caller } = call;
        let (call, watches) =
            (format!("{} {}", head.method, head.uri.path()), head.uri.to_string().contains("watch=true"));
        head.headers.remove(http::header::HOST);
        let mut answer = self.upstream.send(http::Request::from_parts(head, body.to_vec().into())).await?;
        if writes && answer.status().as_u16() < 300 {
            self.note(call, &body);
        }
        if answer.status() == StatusCode::SWITCHING_PROTOCOLS {
            let server = hyper::upgrade::on(&mut answer);
            tokio::spawn(async {
                let (caller, server) = tokio::try_join!(caller, server)?;
                anyhow::Ok(tokio::io::copy_bidirectional(&mut TokioIo::new(caller), &mut TokioIo::new(server)).await?)
            });
        }
        Ok(answer.map(|body| if watches { self.expirable(Body::new(body)) } else { Body::new(body) }))
    }

    fn note(&self, call: String, body: &[u8]) {
        #[expect(clippy::expect_used, reason = "the pattern is a constant")]
        static INTENT: LazyLock<Regex> = LazyLock::new(|| Regex::new("intent/[-0-9a-f]{36}").expect("a valid pattern"));
        let mut notes = self.notes();
        if call.contains(&format!("/namespaces/{}/", crate::install::NAMESPACE)) {
            for intent in INTENT.find_iter(&String::from_utf8_lossy(body)) {
                if notes.intents.insert(intent.as_str().into()) {
                    notes.witness.landed.push("intent".into());
                }
            }
        } else if !call.contains("/countersign.dev/") && !call.contains("/mutatingwebhookconfigurations/") {
            notes.witness.landed.push(call);
        }
    }

    fn expirable(&self, events: Body) -> Body {
        let mut expired = self.expire.subscribe();
        let gone = json!({"type": "ERROR", "object": {"kind": "Status", "status": "Failure", "reason": "Expired", "code": 410, "message": "too old"}});
        let state = Some((events.into_data_stream().boxed(), Box::pin(async move { drop(expired.changed().await) })));
        Body::from_stream(stream::unfold(state, move |state| {
            let gone = format!("{gone}\n");
            async move {
                let (mut events, mut expired) = state?;
                tokio::select! {
                    chunk = events.next() => Some((chunk?, Some((events, expired)))),
                    () = &mut expired => Some((Ok(gone.into()), None)),
                }
            }
        }))
    }
}
