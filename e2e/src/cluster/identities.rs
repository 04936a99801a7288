//! The cluster's users. Each has a client certificate, so none needs impersonation.

use std::fs;

use anyhow::{Context, Result};
use base64::{Engine, prelude::BASE64_STANDARD};
use rcgen::{CertificateParams, DistinguishedName, DnType, KeyPair};
use serde_json::{Value, json};

use crate::{Cluster, wait_until};

/// Each user's name and group.
pub const USERS: [(&str, &str); 5] =
    [("agent", "agents"), ("agent2", "agents"), ("alice", "sre"), ("bob", "sre"), ("mallory", "guests")];

impl Cluster {
    /// Calls the only cluster `test` and the only user `admin`, whatever the provider called them.
    pub(super) fn name_administrator(&self) -> Result<()> {
        let mut config = self.read_kubeconfig()?;
        config["clusters"][0]["name"] = json!("test");
        config["users"][0]["name"] = json!("admin");
        config["contexts"] = json!([{"name": "admin", "context": {"cluster": "test", "user": "admin"}}]);
        config["current-context"] = json!("admin");
        Ok(fs::write(self.kubeconfig(), config.to_string())?)
    }

    /// Adds a user without rights to the kubeconfig.
    pub(super) fn add_user(&self, name: &str, group: &str) -> Result<()> {
        let credentials = self.issue(name, group)?;
        let mut config = self.read_kubeconfig()?;
        for (list, entry) in [
            ("users", json!({"name": name, "user": credentials})),
            ("contexts", json!({"name": name, "context": {"cluster": "test", "user": name}})),
        ] {
            config[list].as_array_mut().context("the kubeconfig is damaged")?.push(entry);
        }
        Ok(fs::write(self.kubeconfig(), config.to_string())?)
    }

    /// Has the cluster sign a client certificate, and returns it as a kubeconfig's `user`.
    pub(crate) fn issue(&self, name: &str, group: &str) -> Result<Value> {
        let key = KeyPair::generate()?;
        let mut subject = CertificateParams::default();
        subject.distinguished_name = DistinguishedName::new();
        subject.distinguished_name.push(DnType::CommonName, name);
        subject.distinguished_name.push(DnType::OrganizationName, group);
        let request = json!({
            "apiVersion": "certificates.k8s.io/v1",
            "kind": "CertificateSigningRequest",
            "metadata": {"generateName": "user-"},
            "spec": {
                "request": BASE64_STANDARD.encode(subject.serialize_request(&key)?.pem()?),
                "signerName": "kubernetes.io/kube-apiserver-client",
                "usages": ["client auth"],
            },
        });
        let kubectl = |words: &str| self.tool("kubectl").words(words);
        let request = kubectl("create -o name -f -").stdin(request.to_string()).ok()?;
        kubectl(&format!("certificate approve {request}")).ok()?;
        let certificate = wait_until("a client certificate", || {
            let issued = kubectl(&format!("get {request} -o jsonpath={{.status.certificate}}")).ok()?;
            Some(issued).filter(|issued| !issued.is_empty()).context("it is not issued")
        })?;
        Ok(
            json!({"client-certificate-data": certificate, "client-key-data": BASE64_STANDARD.encode(key.serialize_pem())}),
        )
    }

    /// The `user` that the kubeconfig has under `name`.
    pub(super) fn credentials(&self, name: &str) -> Result<Value> {
        let config = self.read_kubeconfig()?;
        let entry = config["users"].as_array().into_iter().flatten().find(|entry| entry["name"] == name);
        Ok(entry.with_context(|| format!("the cluster has no user {name}"))?["user"].clone())
    }

    pub(crate) fn read_kubeconfig(&self) -> Result<Value> {
        Ok(serde_saphyr::from_str(&fs::read_to_string(self.kubeconfig())?)?)
    }
}
