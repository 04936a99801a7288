//! The flags that every command takes.

use std::{path::PathBuf, sync::OnceLock};

use countersign_crds::{Span, envelope::Envelope};

use crate::{
    cluster::{Cluster, Profile},
    error::{Error, Result},
    output::{self, Format},
};

const DEFAULT_TIMEOUT: Span = Span::seconds(30);

#[derive(Debug, Default, clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct Global {
    /// The namespace [default: the context's]
    #[arg(short, long, global = true, value_parser = namespace)]
    pub namespace: Option<String>,
    /// How to print the result; envelope is for agents
    #[arg(short, long, global = true, value_enum, default_value_t, value_name = "FORMAT")]
    pub output: Format,
    /// The kubeconfig file
    #[arg(long, global = true, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig context
    #[arg(long, global = true, value_name = "NAME")]
    pub context: Option<String>,
    /// Give up after this long [default: 30s]
    #[arg(long, global = true, alias = "request-timeout", value_name = "SPAN")]
    pub timeout: Option<Span>,
    /// Refuse every cluster but the one whose kube-system namespace has this UID
    #[arg(long, global = true, env = variable("COUNTERSIGN_PIN"), value_name = "UID", hide_short_help = true)]
    pub pin: Option<String>,
    /// One of the chart's clusterNamespaces, for -A and nodes [default: countersign-agents]
    #[arg(long, global = true, value_name = "NAME", hide_short_help = true)]
    #[arg(env = variable("COUNTERSIGN_CLUSTER_NAMESPACE"), value_parser = namespace)]
    pub cluster_namespace: Option<String>,
    /// The kubeconfig cluster
    #[arg(long = "cluster", global = true, value_name = "NAME", hide_short_help = true)]
    pub kube_cluster: Option<String>,
    /// The kubeconfig user
    #[arg(long = "user", global = true, value_name = "NAME", hide_short_help = true)]
    pub kube_user: Option<String>,
    /// A user to impersonate
    #[arg(long = "as", global = true, value_name = "USER", hide_short_help = true)]
    pub as_user: Option<String>,
    /// A group to impersonate; may be repeated
    #[arg(long, global = true, value_name = "GROUP", requires = "as_user", hide_short_help = true)]
    pub as_group: Vec<String>,
    /// The context in use, once it is known, so that errors name it too.
    #[arg(skip)]
    resolved_context: OnceLock<String>,
}

impl Global {
    /// Reads the kubeconfig. No network.
    pub async fn profile(&self) -> Result<Profile> {
        let profile = Profile::load(self).await?;
        self.resolved_context.get_or_init(|| profile.context.clone());
        Ok(profile)
    }

    /// A client for the chosen context, after one round trip if there is a pin to hold.
    pub async fn connect(&self) -> Result<Cluster> {
        let cluster = Cluster::connect(self.profile().await?).await?;
        cluster.within(cluster.verify_pin()).await?;
        Ok(cluster)
    }

    /// A client for creating Investigations and requests, whose pin the operator holds. No round trip yet.
    pub async fn connect_to_ask(&self) -> Result<Cluster> {
        Cluster::multiplexed(self.profile().await?).await
    }

    pub fn timeout(&self) -> Span {
        self.timeout_or(DEFAULT_TIMEOUT)
    }

    /// kubectl takes 0 for "no limit". Here every call has one.
    pub fn timeout_or(&self, usual: Span) -> Span {
        self.timeout.filter(|span| span.as_secs() > 0).unwrap_or(usual)
    }

    /// Prints the one envelope of this call.
    pub fn reply(&self, envelope: Envelope) {
        output::envelope(&Envelope { kube_context: self.resolved_context.get().cloned(), ..envelope });
    }

    /// For a command that only people run.
    pub fn refuse_envelope(&self, command: &str) -> Result<()> {
        match self.output {
            Format::Envelope => Err(Error::user(format!("`{command}` is for people; an agent asks one to run it"))),
            _ => Ok(()),
        }
    }
}

/// For a flag's `env`. To a script an empty variable is an unset one, but clap would take it for a value.
pub fn variable(name: &'static str) -> Option<&'static str> {
    std::env::var_os(name).is_none_or(|value| !value.is_empty()).then_some(name)
}

/// Accepts what Kubernetes accepts as a namespace's name, which is also safe in a URL and a file name.
pub fn namespace(name: &str) -> Result<String> {
    if name.len() <= 63 && !name.contains('.') && is_name(name) {
        return Ok(name.into());
    }
    Err(Error::user("a namespace's name has at most 63 lower-case letters, digits and hyphens"))
}

/// Whether `name` is a DNS subdomain, as most objects' names are.
pub fn is_name(name: &str) -> bool {
    let plain = |letter: char| letter.is_ascii_lowercase() || letter.is_ascii_digit();
    name.len() <= 253
        && name.starts_with(plain)
        && name.ends_with(plain)
        && name.chars().all(|letter| plain(letter) || matches!(letter, '-' | '.'))
}
