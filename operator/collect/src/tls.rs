//! TLS for peers other than the API server.

use std::{io, path::Path, sync::Arc};

use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::{
    client::legacy::{self, connect::HttpConnector},
    rt::TokioExecutor,
};
use rustls::{
    ClientConfig, RootCertStore,
    crypto::CryptoProvider,
    pki_types::{CertificateDer, pem::PemObject},
};

/// The cryptography behind it.
#[expect(deprecated, reason = "kube and the audit use ring already; the alternative would be a second library")]
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// Speaks HTTP and HTTPS, and follows no redirect.
pub type Client = legacy::Client<HttpsConnector<HttpConnector>, String>;

/// Trusts the system's certificates and those that `ca_file` holds now.
pub fn client(ca_file: Option<&Path>) -> io::Result<Client> {
    let mut roots = RootCertStore::empty();
    if let Some(path) = ca_file {
        roots.add_parsable_certificates(
            CertificateDer::pem_file_iter(path).map_err(io::Error::other)?.map_while(Result::ok),
        );
        if roots.is_empty() {
            return Err(io::Error::other("it holds no certificate in PEM"));
        }
    }
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    let tls = ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .map_err(io::Error::other)?;
    let tls = tls.with_root_certificates(roots).with_no_client_auth();
    let connector = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http().enable_http1().build();
    Ok(legacy::Client::builder(TokioExecutor::new()).build(connector))
}
