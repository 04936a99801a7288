//! The connection to the API server.

use std::time::Duration;

use hyper_rustls::HttpsConnectorBuilder;
use hyper_util::{
    client::legacy::{self, connect::HttpConnector},
    rt::{TokioExecutor, TokioTimer},
};
use kube::{
    Client, Config,
    client::{Body, ConfigExt},
};
use tower::{BoxError, ServiceBuilder};

/// A client that never repeats a request by itself, sends without delay, and soon notices a peer that is gone.
pub fn connect(config: Config) -> Result<Client, kube::Error> {
    build(config, false)
}

/// As [`connect`], over HTTP/2 where possible, so that ending a watch costs no new TLS handshake. It cannot attach.
pub fn multiplexed(config: Config) -> Result<Client, kube::Error> {
    build(config, true)
}

fn build(mut config: Config, http2: bool) -> Result<Client, kube::Error> {
    config.default_retry = false;
    if config.proxy_url.is_some() {
        return Client::try_from(config);
    }
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(config.connect_timeout);
    tcp.set_keepalive(Some(Duration::from_secs(15)));
    tcp.set_keepalive_interval(Some(Duration::from_secs(5)));
    tcp.set_keepalive_retries(Some(3));
    let tls = if http2 && config.tls_server_name.is_none() {
        let builder = HttpsConnectorBuilder::new().with_tls_config(config.rustls_client_config()?);
        builder.https_or_http().enable_all_versions().wrap_connector(tcp)
    } else {
        config.rustls_https_connector_with_connector(tcp)?
    };
    let http: legacy::Client<_, Body> = legacy::Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .pool_max_idle_per_host(32)
        .http1_max_buf_size(64 << 10)
        .build(tls);
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(http);
    Ok(Client::new(service, config.default_namespace))
}
