//! What admission, the controllers and the actions share.

use std::sync::Arc;

use countersign_diagnose::redact::Redactor;
use k8s_openapi::api::core::v1::Namespace;
use kube::{Api, Client, ResourceExt};

use crate::{
    access::Access, api, audit::Audit, clock, config::Config, investigations::source::Sources, keys::Keys,
    metrics::Metrics, notify::Notifier, quota::Quota, retry,
};

pub struct Context {
    pub config: Config,
    pub client: Client,
    /// The UID of the kube-system namespace.
    pub cluster: String,
    pub access: Access,
    pub keys: Keys,
    pub audit: Audit,
    pub metrics: Metrics,
    pub notifier: Notifier,
    pub quota: Arc<Quota>,
    pub redactor: Arc<Redactor>,
    pub sources: Sources,
}

impl Context {
    /// Waits for the API server for as long as it takes.
    pub async fn new(config: Config, client: Client, redactor: Arc<Redactor>, pod: &str) -> anyhow::Result<Arc<Self>> {
        let namespaces = Api::<Namespace>::all(client.clone());
        let kube_system = retry::until_done("identify the cluster", || api::call(namespaces.get("kube-system"))).await;
        let cluster = kube_system.uid().unwrap_or_default();
        retry::until_done("read the API server's clock", || clock::synchronize(&client)).await;
        let metrics = Metrics::default();
        let keys = Keys::load(client.clone(), &config).await;
        let audit = Audit::start(&client, &config, &cluster, &keys, &metrics);
        let notifier = Notifier::start(&client, &config, &cluster, pod, &metrics)?;
        let access = Access::new(client.clone());
        let sources = Sources::new(&config, &client, &redactor)?;
        let quota = Quota::start(&client, &config, &metrics).await;
        Ok(Arc::new(Self { quota, sources, access, config, client, cluster, keys, audit, metrics, notifier, redactor }))
    }
}
