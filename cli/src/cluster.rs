//! The chosen kubeconfig context, and a connection to its cluster.

use std::io::IsTerminal;

use countersign_crds::{Span, names, text};
use k8s_openapi::{
    NamespaceResourceScope,
    api::{core::v1::Namespace, rbac::v1::ClusterRoleBinding},
};
use kube::{
    Api, Client, Config, Resource,
    config::{ExecInteractiveMode, KubeConfigOptions, Kubeconfig, KubeconfigError},
};
use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;

use crate::{
    error::{self, Error, Result},
    global::Global,
    output::Format,
};

const DEFAULT_CLUSTER_NAMESPACE: &str = "countersign-agents";
/// The chart binds the operator's ServiceAccount with this ClusterRoleBinding, and its user roles may get it.
const OPERATOR_BINDING: &str = "countersign:operator";

/// What `setup` records in an agent's kubeconfig, as the context's extension `countersign.dev`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Extension {
    pub pin: Option<String>,
    pub cluster_namespace: Option<String>,
    /// Where the agent is bound; empty if everywhere.
    pub namespaces: Vec<String>,
}

/// A kubeconfig context with the flags applied. It is read once, so a later change cannot redirect us.
#[derive(Clone)]
pub struct Profile {
    pub config: Config,
    pub context: String,
    /// The kubeconfig's entry for the cluster; `None` inside a pod.
    pub server: Option<kube::config::Cluster>,
    /// From `-n`, else the context's.
    pub namespace: String,
    /// Where resources go that reach beyond one namespace.
    pub cluster_namespace: String,
    pub bound_namespaces: Vec<String>,
    pub pin: Option<String>,
    pub timeout: Span,
}

impl Profile {
    pub async fn load(global: &Global) -> Result<Self> {
        let file = global.kubeconfig.as_ref().map_or_else(read_default, Kubeconfig::read_from);
        let chosen =
            global.kubeconfig.is_some() || global.context.is_some() || std::env::var_os("KUBECONFIG").is_some();
        let server = file.as_ref().ok().and_then(|file| server(file, global));
        let (mut config, context, extension) = match file {
            Ok(file) => from_file(file, global).await?,
            Err(why) if chosen => return Err(unusable(&why)),
            Err(why) => (Config::incluster().map_err(|_| unusable(&why))?, "in-cluster".into(), Extension::default()),
        };
        if let Some(user) = &global.as_user {
            config.auth_info.impersonate = Some(user.clone());
            config.auth_info.impersonate_groups = Some(global.as_group.clone());
        }
        // A credential plugin that may prompt gets our standard input and error, which are the agent's channel.
        let attended = global.output != Format::Envelope && std::io::stdin().is_terminal();
        if let Some(plugin) = config.auth_info.exec.as_mut().filter(|_| !attended) {
            plugin.interactive_mode = Some(ExecInteractiveMode::Never);
        }
        let cluster_namespace = global.cluster_namespace.clone().or(extension.cluster_namespace);
        Ok(Self {
            context: text::line(&context, 253),
            namespace: global.namespace.clone().unwrap_or_else(|| config.default_namespace.clone()),
            cluster_namespace: cluster_namespace.unwrap_or_else(|| DEFAULT_CLUSTER_NAMESPACE.into()),
            bound_namespaces: extension.namespaces,
            pin: [global.pin.clone(), extension.pin].into_iter().flatten().find(|pin| !pin.is_empty()),
            timeout: global.timeout(),
            server,
            config,
        })
    }
}

/// Like kubectl, passes over the entries of KUBECONFIG that do not exist.
fn read_default() -> Result<Kubeconfig, KubeconfigError> {
    let listed = std::env::var_os("KUBECONFIG").unwrap_or_default();
    let files = std::env::split_paths(&listed).filter(|path| path.exists()).map(Kubeconfig::read_from);
    files.reduce(|merged, next| merged?.merge(next?)).unwrap_or_else(Kubeconfig::read)
}

fn server(file: &Kubeconfig, global: &Global) -> Option<kube::config::Cluster> {
    let name = global.context.as_ref().or(file.current_context.as_ref())?;
    let context = file.contexts.iter().find(|context| context.name == *name)?.context.as_ref()?;
    let name = global.kube_cluster.as_ref().unwrap_or(&context.cluster);
    file.clusters.iter().find(|cluster| cluster.name == *name)?.cluster.clone()
}

async fn from_file(file: Kubeconfig, global: &Global) -> Result<(Config, String, Extension)> {
    let name = global.context.clone().or_else(|| file.current_context.clone()).filter(|name| !name.is_empty());
    let name = name.ok_or_else(|| Error::user("the kubeconfig has no current context; name one with --context"))?;
    let Some(context) = file.contexts.iter().find(|context| context.name == name) else {
        return Err(Error::user(format!("the kubeconfig has no context {}", text::quote(&name))));
    };
    let mut extensions = context.context.iter().flat_map(|context| context.extensions.iter().flatten());
    let extension = extensions.find(|it| it.name == names::GROUP).map(|it| Extension::deserialize(&it.extension));
    let extension = extension.transpose().map_err(|why| Error::user(format!("cannot use the kubeconfig: {why}")))?;
    let options = KubeConfigOptions {
        context: Some(name.clone()),
        cluster: global.kube_cluster.clone(),
        user: global.kube_user.clone(),
    };
    let config = Config::from_custom_kubeconfig(file, &options).await.map_err(|why| unusable(&why))?;
    Ok((config, name, extension.unwrap_or_default()))
}

fn unusable(why: &KubeconfigError) -> Error {
    // A YAML error goes on to show the lines around the fault, which may hold a credential.
    let why = why.to_string();
    Error::user(format!("cannot use the kubeconfig: {}", why.lines().next().unwrap_or_default()))
        .hint("Name one with --kubeconfig or KUBECONFIG.")
}

pub struct Cluster {
    pub client: Client,
    pub profile: Profile,
    uid: OnceCell<Option<String>>,
}

impl Cluster {
    pub async fn connect(profile: Profile) -> Result<Self> {
        Self::with(countersign_collect::client::connect, profile).await
    }

    /// For asking the operator: the create, the watch and the evidence share one connection.
    pub async fn multiplexed(profile: Profile) -> Result<Self> {
        Self::with(countersign_collect::client::multiplexed, profile).await
    }

    async fn with(connect: fn(Config) -> kube::Result<Client>, profile: Profile) -> Result<Self> {
        let config = profile.config.clone();
        // Building a client runs the kubeconfig's credential plugin, which may hang.
        let building = tokio::task::spawn_blocking(move || connect(config));
        let built = within(profile.timeout, "the kubeconfig's credential plugin", async {
            building.await.map_err(Error::infra)
        });
        let unusable = |why| Error::user(format!("cannot use the kubeconfig: {}", error::root_cause(&why)));
        Ok(Self { client: built.await?.map_err(unusable)?, profile, uid: OnceCell::new() })
    }

    pub fn api<K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>>(&self, namespace: &str) -> Api<K> {
        Api::namespaced(self.client.clone(), namespace)
    }

    /// Ends `work` at `--timeout`.
    pub async fn within<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        within(self.profile.timeout, "the cluster", work).await
    }

    /// The UID to pin resources to: the configured one, else this cluster's if the caller may read it.
    pub async fn pin(&self) -> Result<Option<String>> {
        match &self.profile.pin {
            Some(pin) => Ok(Some(pin.clone())),
            None => self.uid().await,
        }
    }

    /// The UID of kube-system, read once; `None` if that is forbidden.
    pub async fn uid(&self) -> Result<Option<String>> {
        let read = || async {
            match Api::<Namespace>::all(self.client.clone()).get_metadata("kube-system").await {
                Ok(namespace) => Ok(namespace.metadata.uid),
                Err(refusal) if error::code(&refusal) == Some(403) => Ok(None),
                Err(other) => Err(Error::from(other)),
            }
        };
        self.uid.get_or_try_init(read).await.cloned()
    }

    /// The namespace that the operator is installed in; `None` if it is not installed or the lookup is forbidden.
    pub async fn find_operator_namespace(&self) -> Result<Option<String>> {
        match Api::<ClusterRoleBinding>::all(self.client.clone()).get(OPERATOR_BINDING).await {
            Ok(binding) => Ok(binding.subjects.into_iter().flatten().find_map(|subject| subject.namespace)),
            Err(refusal) if matches!(error::code(&refusal), Some(403 | 404)) => Ok(None),
            Err(other) => Err(Error::from(other)),
        }
    }

    /// Holds a configured pin where no operator will.
    pub async fn verify_pin(&self) -> Result<()> {
        let Some(pin) = &self.profile.pin else { return Ok(()) };
        match self.uid().await? {
            Some(uid) if uid == *pin => Ok(()),
            Some(uid) => Err(Error::user(format!("this call is pinned to cluster {pin}, but reached cluster {uid}"))),
            None => Err(Self::cannot_pin()),
        }
    }

    /// Explains a refusal to create something in the cluster namespace.
    pub fn refused_beyond(&self, refusal: kube::Error) -> Error {
        if !error::is_forbidden(&refusal) && !error::is_missing_object(&refusal) {
            return refusal.into();
        }
        Error::from(refusal).hint(&format!(
            "Nodes and all namespaces at once are asked about in {}, which takes rights there. \
             Name one namespace, or another of the chart's clusterNamespaces with --cluster-namespace.",
            self.profile.cluster_namespace
        ))
    }

    pub fn cannot_pin() -> Error {
        Error::user("cannot tell which cluster this is: this identity may not get the namespace kube-system")
            .hint("Ask an administrator to bind it to the ClusterRole countersign-agent-cluster.")
    }
}

/// Ends `work` after `limit`, and blames `whom`.
pub async fn within<T>(limit: Span, whom: &str, work: impl Future<Output = Result<T>>) -> Result<T> {
    let late = |_| Error::infra(format!("{whom} did not answer within {limit}"));
    tokio::time::timeout(limit.duration(), work).await.map_err(late)?
}
