//! An agent's ServiceAccount, its bindings and its kubeconfig.

use std::fmt::Debug;

use base64::{Engine, prelude::BASE64_STANDARD};
use chrono::{DateTime, Utc};
use countersign_crds::{Span, names};
use k8s_openapi::api::{
    authentication::v1::{TokenRequest, TokenRequestSpec},
    core::v1::{Namespace, ServiceAccount},
    rbac::v1::{ClusterRole, ClusterRoleBinding, RoleBinding},
};
use kube::{
    Api, Resource, ResourceExt,
    api::{DeleteParams, ListParams, Patch, PatchParams, PostParams},
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{
    cluster::{Cluster, Extension},
    error::{Error, Result},
};

/// On all that `setup` creates; its value is the agent's name.
pub const LABEL: &str = "countersign.dev/agent";
pub const AGENT_ROLE: &str = "countersign-agent";
const CLUSTER_ROLE: &str = "countersign-agent-cluster";

pub struct Account {
    pub name: String,
    /// The ServiceAccount's own namespace.
    pub home: String,
    /// Where it may work; empty for everywhere.
    pub namespaces: Vec<String>,
}

/// A binding of the account, in a namespace or cluster-wide.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Binding {
    pub role: String,
    pub namespace: Option<String>,
}

impl Account {
    pub fn bindings(&self) -> Vec<Binding> {
        let binding =
            |role: &str, namespace: Option<&String>| Binding { role: role.into(), namespace: namespace.cloned() };
        if self.namespaces.is_empty() {
            return vec![binding(AGENT_ROLE, None)];
        }
        let own = self.namespaces.iter().map(|namespace| binding(AGENT_ROLE, Some(namespace)));
        own.chain([binding(CLUSTER_ROLE, None)]).collect()
    }

    /// Checks that all it needs exists, and returns the bindings of an earlier run that are no longer wanted.
    pub async fn survey(&self, cluster: &Cluster) -> Result<Vec<Binding>> {
        let client = || cluster.client.clone();
        if Api::<ClusterRole>::all(client()).get_metadata_opt(AGENT_ROLE).await?.is_none() {
            return Err(Error::not_installed());
        }
        for namespace in self.namespaces.iter().chain([&self.home]) {
            Api::<Namespace>::all(client()).get_metadata(namespace).await?;
        }
        // A token for someone else's account would carry whatever rights that has.
        let existing = cluster.api::<ServiceAccount>(&self.home).get_metadata_opt(&self.name).await?;
        if existing.is_some_and(|it| !it.labels().contains_key(LABEL)) {
            let taken = format!("ServiceAccount {}/{} was not made by setup", self.home, self.name);
            return Err(Error::user(format!("{taken}; choose another --name")));
        }
        let ours = ListParams::default().labels(&format!("{LABEL}={}", self.name));
        let local =
            Api::<RoleBinding>::all(client()).list(&ours).await?.into_iter().map(|it| (it.metadata, it.role_ref));
        let wide = Api::<ClusterRoleBinding>::all(client())
            .list(&ours)
            .await?
            .into_iter()
            .map(|it| (it.metadata, it.role_ref));
        let found = local.chain(wide).filter(|(meta, role)| meta.name == Some(self.binding_name(&role.name)));
        let found = found.map(|(meta, role)| Binding { role: role.name, namespace: meta.namespace });
        Ok(found.filter(|binding| !self.bindings().contains(binding)).collect())
    }

    pub async fn create(&self, cluster: &Cluster, unwanted: &[Binding]) -> Result<()> {
        let everywhere = Api::<ClusterRoleBinding>::all(cluster.client.clone());
        for Binding { role, namespace } in unwanted {
            let (name, options) = (self.binding_name(role), DeleteParams::default());
            match namespace {
                Some(namespace) => drop(cluster.api::<RoleBinding>(namespace).delete(&name, &options).await?),
                None => drop(everywhere.delete(&name, &options).await?),
            }
        }
        let account = json!({"automountServiceAccountToken": false});
        self.apply(&cluster.api::<ServiceAccount>(&self.home), &self.name, account).await?;
        for Binding { role, namespace } in self.bindings() {
            let binding = json!({
                "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role},
                "subjects": [{"kind": "ServiceAccount", "namespace": self.home, "name": self.name}],
            });
            match namespace {
                Some(namespace) => {
                    self.apply(&cluster.api::<RoleBinding>(&namespace), &self.binding_name(&role), binding).await?
                }
                None => self.apply(&everywhere, &self.binding_name(&role), binding).await?,
            }
        }
        Ok(())
    }

    fn binding_name(&self, role: &str) -> String {
        format!("{role}:{}", self.name)
    }

    async fn apply<K>(&self, api: &Api<K>, name: &str, mut object: Value) -> Result<()>
    where
        K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned,
    {
        object["apiVersion"] = json!(K::api_version(&()));
        object["kind"] = json!(K::kind(&()));
        object["metadata"] = json!({"name": name, "labels": {LABEL: self.name}});
        api.patch(name, &PatchParams::apply("kubectl-countersign").force(), &Patch::Apply(object)).await?;
        Ok(())
    }

    /// A kubeconfig with a new token, and when that expires: the cluster may grant less than was asked.
    pub async fn kubeconfig(&self, cluster: &Cluster, lifetime: Span) -> Result<(String, DateTime<Utc>)> {
        let spec =
            TokenRequestSpec { expiration_seconds: Some(lifetime.as_secs().into()), ..TokenRequestSpec::default() };
        let (accounts, request) =
            (cluster.api::<ServiceAccount>(&self.home), TokenRequest { spec, ..TokenRequest::default() });
        let issued = accounts.create_token_request(&self.name, &PostParams::default(), &request).await?;
        let issued = issued.status.ok_or_else(|| Error::infra("the cluster issued no token"))?;

        let profile = &cluster.profile;
        let extension = Extension {
            pin: Some(cluster.uid().await?.ok_or_else(Cluster::cannot_pin)?),
            cluster_namespace: Some(profile.cluster_namespace.clone()),
            namespaces: self.namespaces.clone(),
        };
        let context = json!({
            "cluster": profile.context,
            "user": self.name,
            "namespace": self.namespaces.first().unwrap_or(&profile.namespace),
            "extensions": [{"name": names::GROUP, "extension": extension}],
        });
        // The agent's kubeconfig lies elsewhere, perhaps in a sandbox, so it must not point to a file.
        let mut server = profile.server.clone().unwrap_or_default();
        if let Some(path) = server.certificate_authority.take() {
            let pem = std::fs::read(&path).map_err(Error::file("read", path.as_ref()))?;
            server.certificate_authority_data = Some(BASE64_STANDARD.encode(pem));
        }
        let file = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": profile.context,
            "clusters": [{"name": profile.context, "cluster": server}],
            "users": [{"name": self.name, "user": {"token": issued.token}}],
            "contexts": [{"name": profile.context, "context": context}],
        });
        let expires = DateTime::from_timestamp(issued.expiration_timestamp.0.as_second(), 0).unwrap_or_default();
        let one_line_each = serde_saphyr::ser_options! { prefer_block_scalars: false };
        Ok((serde_saphyr::to_string_with_options(&file, one_line_each).map_err(Error::infra)?, expires))
    }
}
