//! One test's share of the cluster.

use std::{
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    sync::{Mutex, PoisonError},
};

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::ServiceAccount;
use serde_json::json;

use crate::{Cluster, User, install, turns::Turn, wait_until};

/// A fresh namespace, and users who work in it.
pub struct Scenario {
    /// The namespace's name.
    pub namespace: String,
    /// The cluster.
    pub cluster: Cluster,
    /// May do anything.
    pub admin: User,
    /// `countersign-agent` everywhere. Group `agents`.
    pub agent: User,
    /// `countersign-agent` in scenarios' namespaces only, and `countersign-agent-cluster`. Group `agents`.
    pub agent2: User,
    /// Approver, node approver and auditor everywhere. Group `sre`.
    pub alice: User,
    /// `countersign-approver` in scenarios' namespaces only. Group `sre`.
    pub bob: User,
    /// Has no rights. Group `guests`.
    pub mallory: User,
    /// What to delete at the end, as `KIND/NAME`.
    leftovers: Mutex<Vec<String>>,
}

/// Runs a test beside others. `name` starts the name of its namespace.
pub fn scenario(name: &str, test: impl FnOnce(&Scenario) -> Result<()>) -> Result<()> {
    run(name, false, test)
}

/// Runs a test alone, so that it may change the install or stop the operator. The install is restored afterwards.
pub fn exclusive(name: &str, test: impl FnOnce(&Scenario) -> Result<()>) -> Result<()> {
    run(name, true, test)
}

fn run(name: &str, exclusive: bool, test: impl FnOnce(&Scenario) -> Result<()>) -> Result<()> {
    let _turn = Turn::wait(exclusive);
    let cluster = Cluster::find()?.context("there is no test cluster; run the scenarios with `make e2e`")?;
    let scenario = Scenario::new(&cluster, &unique(name))?;
    let outcome = catch_unwind(AssertUnwindSafe(|| test(&scenario)));
    if !matches!(outcome, Ok(Ok(()))) {
        scenario.report();
    }
    let restored = if exclusive { install::upgrade(&cluster, "") } else { Ok(()) };
    if std::env::var_os("KEEP").is_none() {
        scenario.clean_up();
    }
    outcome.unwrap_or_else(|panic| resume_unwind(panic)).and(restored)
}

fn unique(stem: &str) -> String {
    format!("{stem}-{:04x}", fastrand::u16(..))
}

impl Scenario {
    /// Creates the namespace with this exact name, and binds `agent2` and `bob` in it.
    pub fn new(cluster: &Cluster, namespace: &str) -> Result<Self> {
        let user = |name| cluster.user(name, namespace);
        let scenario = Self {
            namespace: namespace.to_owned(),
            cluster: cluster.clone(),
            admin: user("admin")?,
            agent: user("agent")?,
            agent2: user("agent2")?,
            alice: user("alice")?,
            bob: user("bob")?,
            mallory: user("mallory")?,
            leftovers: Mutex::default(),
        };
        scenario.create_namespace(namespace)?;
        scenario.bind("agent2", "countersign-agent", Some(namespace))?;
        scenario.bind("agent2", "countersign-agent-cluster", None)?;
        scenario.bind("bob", "countersign-approver", Some(namespace))?;
        Ok(scenario)
    }

    /// Creates one more namespace, in which nobody is bound, and returns its name.
    pub fn other_namespace(&self) -> Result<String> {
        let name = unique(&self.namespace);
        self.create_namespace(&name)?;
        Ok(name)
    }

    fn create_namespace(&self, name: &str) -> Result<()> {
        self.admin.kubectl("create namespace").arg(name).ok()?;
        self.delete_afterwards(&format!("namespace/{name}"));
        let admin = self.admin.within(name)?;
        wait_until("the namespace to admit pods", || admin.get::<ServiceAccount>("default").map(drop))
    }

    /// A new user without rights. No other scenario should use the name.
    pub fn new_user(&self, name: &str, group: &str) -> Result<User> {
        User::new(&self.cluster, name, &self.namespace, self.cluster.issue(name, group)?)
    }

    /// Creates a ServiceAccount without rights in the namespace, and acts with its token.
    pub fn service_account(&self, name: &str) -> Result<User> {
        self.admin.kubectl("create serviceaccount").arg(name).ok()?;
        let token = self.admin.kubectl("create token").arg(name).ok()?;
        let username = format!("system:serviceaccount:{}:{name}", self.namespace);
        User::new(&self.cluster, &username, &self.namespace, json!({"token": token.trim()}))
    }

    /// Gives a user a ClusterRole in a namespace, or everywhere. Returns the binding as `KIND/NAME`.
    pub fn bind(&self, username: &str, role: &str, namespace: Option<&str>) -> Result<String> {
        let kind = if namespace.is_some() { "rolebinding" } else { "clusterrolebinding" };
        let name = unique(&format!("{}-{role}", self.namespace));
        let create = self.admin.kubectl(&format!("create {kind} {name} --clusterrole {role} --user")).arg(username);
        create.args(namespace.map(|namespace| format!("--namespace={namespace}"))).ok()?;
        let binding = format!("{kind}/{name}");
        if namespace.is_none() {
            self.delete_afterwards(&binding);
        }
        Ok(binding)
    }

    /// Has a cluster-scoped object, given as `KIND/NAME`, deleted at the end.
    pub fn delete_afterwards(&self, object: &str) {
        self.leftovers.lock().unwrap_or_else(PoisonError::into_inner).push(object.to_owned());
    }

    /// The name of a node.
    pub fn node(&self) -> Result<String> {
        self.admin.kubectl("get nodes -o jsonpath={.items[0].metadata.name}").ok()
    }

    /// Deletes the namespaces and whatever else was noted, without waiting.
    pub fn clean_up(self) {
        let leftovers = self.leftovers.into_inner().unwrap_or_else(PoisonError::into_inner);
        if let Err(error) = self.admin.kubectl("delete --ignore-not-found --wait=false").args(leftovers).ok() {
            eprintln!("{error}");
        }
    }

    fn report(&self) {
        let objects = self.admin.kubectl("get pods,investigations,remediationrequests,approvals -o wide").ok();
        eprintln!("In {} (KEEP=1 keeps it):\n{}", self.namespace, objects.unwrap_or_else(|error| error.to_string()));
        eprintln!("The operator's last words:\n{}", install::logs(&self.cluster));
    }
}
