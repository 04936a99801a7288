//! The HTTPS server that the API server calls for admission.

mod authentication;
mod certificate;
mod host;
mod tls;

use std::{io, sync::Arc, time::Duration};

use axum::{
    Router,
    body::{Bytes, HttpBody},
    extract::{DefaultBodyLimit, FromRequest, Request, State},
    http::{StatusCode, header::CONTENT_TYPE},
    response::{IntoResponse, Response},
    routing::post,
};
use tokio::{net::TcpListener, sync::Semaphore};
use tokio_util::sync::CancellationToken;

use self::authentication::{Authenticator, Review};
pub use self::{
    authentication::remove_attestation,
    certificate::Certificate,
    host::{format_service_host, is_certificate_valid_for},
    tls::TlsListener,
};
use crate::{admission::Admission, clock, context::Context};

/// A review holds the old object and the new, and the API server takes 3 MiB for each.
const MAX_BODY: usize = 7 << 20;
/// Anyone can send a body to `/admit`, so only a few of more than `SMALL_BODY` bytes are held at once, and briefly.
const SMALL_BODY: u64 = 64 << 10;
const CONCURRENT_LARGE_BODIES: usize = 8;
const BODY_TIMEOUT: Duration = Duration::from_secs(5);

struct Server {
    large_bodies: Semaphore,
    context: Arc<Context>,
    admission: Admission,
}

/// Serves both webhooks until `stop`, then finishes the calls in flight.
pub async fn serve(
    tcp: TcpListener,
    certificate: Arc<Certificate>,
    context: Arc<Context>,
    admission: Admission,
    stop: CancellationToken,
) -> io::Result<()> {
    let routes = Router::new()
        .route("/attest/{token}", post(handle_attest))
        .route("/admit", post(handle_admit))
        .layer(DefaultBodyLimit::max(MAX_BODY))
        .with_state(Arc::new(Server { large_bodies: Semaphore::new(CONCURRENT_LARGE_BODIES), context, admission }));
    axum::serve(TlsListener::new(tcp, certificate).map_err(io::Error::other)?, routes)
        .with_graceful_shutdown(stop.cancelled_owned())
        .await
}

async fn handle_attest(State(server): State<Arc<Server>>, request: Request) -> Result<Response, StatusCode> {
    let ring = server.context.keys.ring();
    let authenticator = Authenticator { ring: &ring, cluster: &server.context.cluster, now: clock::now() };
    if !authenticator.verify_path(request.uri().path()) {
        return Err(StatusCode::NOT_FOUND);
    }
    let body = Bytes::from_request(request, &()).await.map_err(|rejection| rejection.status())?;
    let review = Review::parse(&body).ok_or(StatusCode::BAD_REQUEST)?;
    Ok(respond_with_json(authenticator.attest_review(review).to_string().into()))
}

async fn handle_admit(State(server): State<Arc<Server>>, request: Request) -> Result<Response, StatusCode> {
    let is_small = request.body().size_hint().upper().is_some_and(|length| length <= SMALL_BODY);
    let permit = if is_small { None } else { server.large_bodies.acquire().await.ok() };
    let body = tokio::time::timeout(BODY_TIMEOUT, Bytes::from_request(request, &())).await;
    let body = body.map_err(|_| StatusCode::REQUEST_TIMEOUT)?.map_err(|rejection| rejection.status())?;
    let review = Review::parse(&body).ok_or(StatusCode::BAD_REQUEST)?;
    let ring = server.context.keys.ring();
    let authenticator = Authenticator { ring: &ring, cluster: &server.context.cluster, now: clock::now() };
    if !authenticator.verify_review(&review) {
        server.context.metrics.admitted("Unauthenticated", false);
        return Ok(respond_with_json(review.refuse_unauthenticated().to_string().into()));
    }
    drop((review, permit));
    Ok(respond_with_json(server.admission.review(&body).await))
}

fn respond_with_json(body: Vec<u8>) -> Response {
    ([(CONTENT_TYPE, "application/json")], body).into_response()
}
