//! Finds out which optional kinds the cluster serves.

use countersign_diagnose::model::{Kind, Str};
use futures::future::try_join_all;
use kube::Client;
use serde::Deserialize;

use crate::api::{self, ApiError, Served};

/// Custom resources that may be read besides those in the table, as an RBAC rule names them.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CustomResources {
    /// Their API group.
    pub group: String,
    /// Their plural names, or `*`.
    pub resources: Vec<String>,
}

#[derive(Deserialize)]
struct Groups {
    groups: Vec<Group>,
}

#[derive(Deserialize)]
struct Group {
    name: String,
    /// The preferred one first.
    versions: Vec<Version>,
}

#[derive(Deserialize)]
struct Version {
    version: String,
}

#[derive(Default, Deserialize)]
struct Resources {
    resources: Vec<Resource>,
}

#[derive(Deserialize)]
struct Resource {
    name: String,
    kind: String,
    namespaced: bool,
    verbs: Vec<String>,
}

/// The optional kinds of the table and those of `custom` that are served, each in its preferred version.
pub async fn optional(client: &Client, custom: &[CustomResources]) -> Result<Vec<Served>, ApiError> {
    let wanted = |group: &str, plural: Option<&str>| {
        let table =
            Kind::ALL.iter().filter(|kind| kind.is_optional()).map(|kind| (kind.info().group, kind.info().plural));
        let custom = custom.iter().flat_map(|it| it.resources.iter().map(|name| (it.group.as_str(), name.as_str())));
        let fits =
            |(known, name): (&str, &str)| known == group && plural.is_none_or(|plural| name == plural || name == "*");
        table.into_iter().any(fits) || custom.into_iter().any(fits)
    };
    let groups = api::json::<Groups>(client, "/apis").await?.groups;
    let mut lookups = Vec::new();
    for group in groups.iter().filter(|group| wanted(&group.name, None)) {
        lookups.extend(group.versions.iter().map(|it| resources(client, &group.name, &it.version)).collect::<Vec<_>>());
    }
    let mut served = Vec::<Served>::new();
    for (group, version, resources) in try_join_all(lookups).await? {
        let watchable = |it: &&Resource| !it.name.contains('/') && it.verbs.iter().any(|verb| verb == "watch");
        for resource in resources.iter().filter(watchable).filter(|it| wanted(group, Some(&it.name))) {
            let kind = Kind::custom(group, &resource.kind, &resource.name, resource.namespaced);
            if kind.is_optional() && served.iter().all(|known| known.kind != kind) {
                served.push(Served { kind, version: version.into() });
            }
        }
    }
    Ok(served)
}

async fn resources<'a>(
    client: &Client,
    group: &'a str,
    version: &'a str,
) -> Result<(&'a str, &'a str, Vec<Resource>), ApiError> {
    match api::json::<Resources>(client, &format!("/apis/{group}/{version}")).await {
        Err(error) if error.code() == Some(404) => Ok((group, version, Vec::new())),
        other => Ok((group, version, other?.resources)),
    }
}

/// The API server's `gitVersion`.
pub async fn server_version(client: &Client) -> Result<Str, ApiError> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Info {
        git_version: Str,
    }
    Ok(api::json::<Info>(client, "/version").await?.git_version)
}
