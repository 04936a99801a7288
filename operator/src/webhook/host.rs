//! The DNS name that the API server expects in the webhook's certificate.

use rustls::{
    pki_types::{CertificateDer, ServerName, pem::PemObject},
    server::ParsedCertificate,
};

use crate::config::Config;

pub fn format_service_host(config: &Config) -> String {
    format!("{}.{}.svc", config.name, config.namespace)
}

/// Whether the PEM `certificate` names `host`. An unparsable certificate names nothing.
pub fn is_certificate_valid_for(certificate: &str, host: &str) -> bool {
    let Ok(der) = CertificateDer::from_pem_slice(certificate.as_bytes()) else { return false };
    let Ok(parsed) = ParsedCertificate::try_from(&der) else { return false };
    ServerName::try_from(host).is_ok_and(|name| rustls::client::verify_server_name(&parsed, &name).is_ok())
}

#[cfg(test)]
mod tests {
    use chrono::DateTime;

    use super::*;
    use crate::keys::Stored;

    #[test]
    fn certificate_is_valid_only_for_its_own_namespace() {
        let stored =
            Stored::generate(&["countersign.old.svc".into()], DateTime::UNIX_EPOCH + chrono::Days::new(400), false)
                .unwrap();
        assert!(is_certificate_valid_for(&stored.certificate, "countersign.old.svc"));
        assert!(!is_certificate_valid_for(&stored.certificate, "countersign.new.svc"));
        assert!(!is_certificate_valid_for("", "countersign.old.svc"));
    }
}
