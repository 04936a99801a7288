//! The test cluster: kind where a Docker engine answers, else the local one.
//!
//! `CLUSTER_DIR`, `CLUSTER_PORT` and `CLUSTER_VERSION` choose it. A kind cluster that is already named
//! `countersign-PORT` is taken over, and deleted like any other.

mod identities;
mod processes;
mod tenancy;

use std::{
    env,
    ffi::{OsStr, OsString},
    fs,
    net::TcpListener,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    process::Stdio,
};

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::ServiceAccount;

pub use self::{identities::USERS, tenancy::Tenancy};
use crate::{Cmd, User, image, paths, wait_until};

/// Marks a folder as ours, and holds the provider's name.
const MARK: &str = "countersign-provider";

/// What runs the cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Provider {
    /// kind, on Docker.
    Kind,
    /// `e2e/scripts/local-cluster.sh`.
    Local,
}

/// A cluster whose folder exists.
#[derive(Clone, Debug)]
pub struct Cluster {
    /// Holds its kubeconfig, logs and state.
    pub folder: PathBuf,
    /// What runs it.
    pub provider: Provider,
    port: String,
    path: OsString,
}

fn setting(name: &str, default: &str) -> String {
    env::var(name).ok().filter(|value| !value.is_empty()).unwrap_or_else(|| default.to_owned())
}

fn location() -> Result<(PathBuf, String)> {
    let port = setting("CLUSTER_PORT", "26443");
    Ok((std::path::absolute(setting("CLUSTER_DIR", &format!("/var/tmp/countersign-{port}")))?, port))
}

/// Fetches the tools that are missing, and returns a PATH with them and with the programs that were built.
pub fn path_with(tools: &[&str]) -> Result<OsString> {
    let mut fetch = Cmd::new(paths::repository("e2e/scripts/tools.sh")).args(tools).into_command();
    let fetched = fetch.stderr(Stdio::inherit()).output()?;
    ensure!(fetched.status.success(), "a tool is missing");
    let first = [paths::programs()?, String::from_utf8(fetched.stdout)?.trim().into()];
    Ok(env::join_paths(first.into_iter().chain(env::split_paths(&env::var_os("PATH").unwrap_or_default())))?)
}

impl Cluster {
    /// The cluster that was started earlier, if there is one.
    pub fn find() -> Result<Option<Self>> {
        let (folder, port) = location()?;
        let provider = match fs::read_to_string(folder.join(MARK)).as_deref() {
            Ok("Kind") => Provider::Kind,
            Ok(_) => Provider::Local,
            Err(_) => return Ok(None),
        };
        Ok(Some(Self { folder, provider, port, path: path_with(&[])? }))
    }

    /// The cluster that was started earlier, if it still answers.
    pub fn running() -> Result<Option<Self>> {
        let answers = |cluster: &Self| cluster.tool("kubectl").words("--context alice get --raw /version").ok().is_ok();
        Ok(Self::find()?.filter(answers))
    }

    /// Starts a cluster with the users and the busybox image, in place of any that was left behind.
    pub fn start() -> Result<Self> {
        Self::find()?.map(Self::stop).transpose()?;
        let (folder, port) = location()?;
        ensure!(!folder.exists(), "{} is in use by something else; set CLUSTER_DIR", folder.display());
        TcpListener::bind(format!("127.0.0.1:{port}"))
            .with_context(|| format!("cannot use port {port}; set CLUSTER_PORT"))?;
        let (provider, tool) = match Cmd::new("docker").arg("info").ok() {
            Ok(_) => (Provider::Kind, "kind"),
            Err(_) => (Provider::Local, "node"),
        };
        let cluster = Self { path: path_with(&[tool, "kubectl", "helm"])?, folder, provider, port };
        fs::DirBuilder::new().recursive(true).mode(0o700).create(&cluster.folder)?;
        fs::write(cluster.folder.join(MARK), format!("{provider:?}"))?;
        eprintln!("Starting a cluster ({provider:?}) in {}", cluster.folder.display());
        cluster.boot().with_context(|| cluster.last_logs())?;
        Ok(cluster)
    }

    fn boot(&self) -> Result<()> {
        match self.provider {
            Provider::Local => self.local().args(["up", &self.port]).ok()?,
            Provider::Kind if self.kind("get nodes").ok()?.contains(&self.kind_name()) => {
                self.kind("export kubeconfig").ok()?
            }
            Provider::Kind => {
                let image = format!("kindest/node:v{}", setting("CLUSTER_VERSION", "1.34.3"));
                let config = "{kind: Cluster, apiVersion: kind.x-k8s.io/v1alpha4, networking: {apiServerPort: PORT}}";
                let config = config.replace("PORT", &self.port);
                self.kind("create cluster --config - --image").arg(image).stdin(config).ok()?
            }
        };
        let busybox = Path::new("/bin/busybox");
        if busybox.exists() {
            let archive = self.folder.join("busybox.tar");
            image::busybox(busybox, &archive)?;
            wait_until("the container runtime", || self.load(&archive))?;
        }
        self.name_administrator()?;
        let admin = self.user("admin", "default")?;
        wait_until("the controllers", || admin.get::<ServiceAccount>("default"))?;
        wait_until("a ready node", || admin.kubectl("wait nodes --all --for condition=Ready --timeout 20s").ok())?;
        USERS.iter().try_for_each(|(name, group)| self.add_user(name, group))
    }

    fn last_logs(&self) -> String {
        let tails = self.tool("sh").args(["-c", "tail -n 4 ./*.log"]).in_folder(&self.folder).output();
        format!("the cluster did not start\n{}", tails.map(|tails| tails.stdout).unwrap_or_default())
    }

    /// Stops it and erases its folder.
    pub fn stop(self) -> Result<()> {
        match self.provider {
            Provider::Local => self.local().args(["down", &self.port]).ok()?,
            Provider::Kind => self.kind("delete cluster").ok()?,
        };
        wait_until("the cluster's files to be free", || Ok(fs::remove_dir_all(&self.folder)?))
    }

    /// Makes the images in an archive available to pods.
    pub fn load(&self, archive: &Path) -> Result<()> {
        match self.provider {
            Provider::Local => self.on_node("ctr --namespace k8s.io images import").arg(archive).ok()?,
            Provider::Kind => self.kind("load image-archive").arg(archive).ok()?,
        };
        Ok(())
    }

    /// A command on the node, where pod and Service addresses work.
    pub fn on_node(&self, words: &str) -> Cmd {
        match self.provider {
            Provider::Local => self.local().arg("on-node"),
            Provider::Kind => self.tool("docker").words(&format!("exec -i {}-control-plane", self.kind_name())),
        }
        .words(words)
    }

    /// Has the contexts `admin`, which is current, and [`USERS`].
    pub fn kubeconfig(&self) -> PathBuf {
        self.folder.join("kubeconfig")
    }

    /// A program that finds the tools and the plugin on its PATH, and acts as the administrator.
    pub fn tool(&self, program: impl AsRef<OsStr>) -> Cmd {
        Cmd::new(program)
            .env("PATH", &self.path)
            .env("KUBECONFIG", self.kubeconfig())
            .env("KUBECACHEDIR", self.folder.join("kubectl-cache"))
    }

    /// One of the kubeconfig's users, working in `namespace`.
    pub fn user(&self, name: &str, namespace: &str) -> Result<User> {
        User::new(self, name, namespace, self.credentials(name)?)
    }

    fn local(&self) -> Cmd {
        self.tool(paths::repository("e2e/scripts/local-cluster.sh")).in_folder(&self.folder)
    }

    fn kind(&self, words: &str) -> Cmd {
        self.tool("kind").env("KIND_CLUSTER_NAME", self.kind_name()).words(words)
    }

    fn kind_name(&self) -> String {
        format!("countersign-{}", self.port)
    }
}
