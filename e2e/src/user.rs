//! Someone who works with the cluster.

use std::{
    ffi::OsStr,
    fmt::{Debug, Display},
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, ensure};
use k8s_openapi::NamespaceResourceScope;
use kube::{
    Api, Client, Config, Resource,
    config::{KubeConfigOptions, Kubeconfig},
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Cluster, Cmd, block_on, wait_until};

/// A namespaced kind, built in or ours.
pub trait Kind:
    Resource<Scope = NamespaceResourceScope, DynamicType = ()> + Clone + Debug + Serialize + DeserializeOwned
{
}

impl<K> Kind for K where
    K: Resource<Scope = NamespaceResourceScope, DynamicType = ()> + Clone + Debug + Serialize + DeserializeOwned
{
}

/// An identity with a default namespace, a home folder and a kubeconfig of its own.
#[derive(Clone)]
pub struct User {
    /// The username.
    pub name: String,
    /// Where its commands and calls go unless they say otherwise.
    pub namespace: String,
    /// For what the methods here do not cover; see [`block_on`].
    pub client: Client,
    cluster: Cluster,
    credentials: Value,
    home: Arc<TempDir>,
}

impl User {
    /// `credentials` is a kubeconfig's `user`.
    pub(crate) fn new(cluster: &Cluster, name: &str, namespace: &str, credentials: Value) -> Result<Self> {
        let mut config = cluster.read_kubeconfig()?;
        config["users"] = json!([{"name": name, "user": credentials}]);
        config["contexts"] =
            json!([{"name": name, "context": {"cluster": "test", "user": name, "namespace": namespace}}]);
        config["current-context"] = json!(name);
        let home = Arc::new(TempDir::with_prefix_in("home-", &cluster.folder)?);
        fs::write(home.path().join("kubeconfig"), config.to_string())?;

        let client = block_on(async {
            let file: Kubeconfig = serde_json::from_value(config)?;
            let mut config = Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await?;
            config.proxy_url = None;
            config.default_retry = false;
            anyhow::Ok(Client::try_from(config)?)
        })?;
        Ok(Self { name: name.into(), namespace: namespace.into(), client, cluster: cluster.clone(), credentials, home })
    }

    /// The same identity with another default namespace.
    pub fn within(&self, namespace: &str) -> Result<Self> {
        Self::new(&self.cluster, &self.name, namespace, self.credentials.clone())
    }

    /// Its home folder, which is erased with it.
    pub fn home(&self) -> &Path {
        self.home.path()
    }

    /// A kubeconfig with this identity alone.
    pub fn kubeconfig(&self) -> PathBuf {
        self.home().join("kubeconfig")
    }

    /// Any program, run in the home folder as this user, with kubectl and the plugin on its PATH.
    pub fn run(&self, program: impl AsRef<OsStr>) -> Cmd {
        let command = self.cluster.tool(program).in_folder(self.home()).env("KUBECONFIG", self.kubeconfig());
        command
            .env("HOME", self.home())
            .env("XDG_CACHE_HOME", self.home().join(".cache"))
            .env("XDG_CONFIG_HOME", self.home().join(".config"))
    }

    /// kubectl with these arguments, split at white space.
    pub fn kubectl(&self, words: &str) -> Cmd {
        self.run("kubectl").words(words)
    }

    /// `kubectl countersign` with these arguments, split at white space.
    pub fn plugin(&self, words: &str) -> Cmd {
        self.run("kubectl-countersign").words(words)
    }

    /// `kubectl apply` of YAML text or a JSON value.
    pub fn apply(&self, manifest: impl Display) -> Cmd {
        self.kubectl("apply -f -").stdin(manifest.to_string())
    }

    /// `kubectl patch KIND/NAME` with a merge patch.
    pub fn patch(&self, object: &str, patch: Value) -> Cmd {
        self.kubectl("patch --type merge").args([object, "--patch", &patch.to_string()])
    }

    /// The API of a kind in the default namespace.
    pub fn api<K: Kind>(&self) -> Api<K> {
        Api::namespaced(self.client.clone(), &self.namespace)
    }

    /// Creates an object, without the cost of starting kubectl.
    pub fn create<K: Kind>(&self, object: &K) -> Result<K> {
        Ok(block_on(self.api().create(&Default::default(), object))?)
    }

    /// Reads an object.
    pub fn get<K: Kind>(&self, name: &str) -> Result<K> {
        block_on(self.api().get(name)).with_context(|| format!("{} cannot get {} {name}", self.name, K::kind(&())))
    }

    /// Lists the objects that match a label selector, which may be empty.
    pub fn list<K: Kind>(&self, selector: &str) -> Result<Vec<K>> {
        Ok(block_on(self.api().list(&kube::api::ListParams::default().labels(selector)))?.items)
    }

    /// Waits until an object exists and `holds`. `what` completes "waited for NAME to ...".
    pub fn wait_for<K: Kind>(&self, name: &str, what: &str, holds: impl Fn(&K) -> bool) -> Result<K> {
        wait_until(&format!("{} {name} to {what}", K::kind(&())), || {
            let mut object: K = self.get(name)?;
            object.meta_mut().managed_fields = None;
            ensure!(holds(&object), "last seen as {}", json!(object));
            Ok(object)
        })
    }
}
