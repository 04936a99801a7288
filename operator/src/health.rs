//! The plain HTTP server for probes and Prometheus.

use std::{
    io,
    sync::{Arc, OnceLock},
};

use axum::{
    Router,
    extract::State,
    http::{StatusCode, header::CONTENT_TYPE},
    response::{IntoResponse, Response},
    routing::get,
};
use parking_lot::Mutex;
use tokio::net::TcpListener;

use crate::context::Context;

const OPENMETRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// What the probes report. It is served from the start, so that a slow start is not taken for a dead process.
pub struct Health {
    unready: Mutex<Option<&'static str>>,
    context: OnceLock<Arc<Context>>,
}

impl Health {
    pub fn starting() -> Arc<Self> {
        Arc::new(Self { unready: Mutex::new(Some("loading the keys")), context: OnceLock::new() })
    }

    /// Fails `/readyz`, which then says why.
    pub fn unready(&self, why: &'static str) {
        tracing::info!("{why}");
        *self.unready.lock() = Some(why);
    }

    pub fn ready(&self) {
        tracing::info!("ready");
        *self.unready.lock() = None;
    }

    pub fn report_metrics_of(&self, context: Arc<Context>) {
        self.context.get_or_init(|| context);
    }

    pub async fn serve(self: Arc<Self>, tcp: TcpListener) -> io::Result<()> {
        let routes = Router::new()
            .route("/healthz", get(|| async { "ok" }))
            .route("/readyz", get(readiness))
            .route("/metrics", get(metrics));
        axum::serve(tcp, routes.with_state(self)).await
    }
}

async fn readiness(State(health): State<Arc<Health>>) -> (StatusCode, &'static str) {
    health.unready.lock().map_or((StatusCode::OK, "ok"), |why| (StatusCode::SERVICE_UNAVAILABLE, why))
}

async fn metrics(State(health): State<Arc<Health>>) -> Response {
    let Some(context) = health.context.get() else { return StatusCode::SERVICE_UNAVAILABLE.into_response() };
    context.metrics.set_cache_lag(context.sources.cache.lag());
    match context.metrics.render(context.keys.ring().newest().stored.active_from) {
        Ok(text) => ([(CONTENT_TYPE, OPENMETRICS)], text).into_response(),
        Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}
