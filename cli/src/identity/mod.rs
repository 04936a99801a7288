//! What an identity can do that an agent must not.

pub mod audit;
pub mod powers;

use std::collections::BTreeSet;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use chrono::{DateTime, Utc};
use countersign_crds::{ActionKind, names};
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::{
    authentication::v1::SelfSubjectReview,
    authorization::v1::{
        ResourceAttributes, ResourceRule, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec, SelfSubjectRulesReview,
        SelfSubjectRulesReviewSpec,
    },
    core::v1::Namespace,
};
use kube::{
    Api, Client,
    api::{ListParams, PostParams},
};

use self::powers::{Grant, Power};
use crate::{
    cluster::{Cluster, Profile},
    error::{Error, Result},
};

const REVIEWS_AT_ONCE: usize = 16;
const WEBHOOK_GROUP: &str = "admissionregistration.k8s.io";
const WEBHOOK_RESOURCE: &str = "mutatingwebhookconfigurations";
const WEBHOOK_NAME: &str = "countersign";

pub async fn username(client: &Client) -> Result<String> {
    let review = Api::all(client.clone()).create(&PostParams::default(), &SelfSubjectReview::default()).await?;
    Ok(review.status.and_then(|status| status.user_info?.username).unwrap_or_default())
}

/// When the profile's token expires, if it says so.
pub fn expiry(profile: &Profile) -> Option<DateTime<Utc>> {
    let credentials = serde_json::to_value(&profile.config.auth_info).ok()?;
    let claims = BASE64_URL_SAFE_NO_PAD.decode(credentials["token"].as_str()?.split('.').nth(1)?).ok()?;
    DateTime::from_timestamp(serde_json::from_slice::<serde_json::Value>(&claims).ok()?["exp"].as_i64()?, 0)
}

/// The namespaces that the kubeconfig and the flags name.
pub fn known_namespaces(profile: &Profile) -> BTreeSet<String> {
    let own = [&profile.namespace, &profile.config.default_namespace, &profile.cluster_namespace];
    own.into_iter().chain(&profile.bound_namespaces).cloned().collect()
}

/// Every namespace, for someone who may list them.
pub async fn all_namespaces(cluster: &Cluster) -> Option<BTreeSet<String>> {
    let api = Api::<Namespace>::all(cluster.client.clone());
    let listed = cluster.within(async { Ok(api.list_metadata(&ListParams::default()).await?) }).await.ok()?;
    Some(listed.into_iter().filter_map(|namespace| namespace.metadata.name).collect())
}

/// What the client's identity may do in these namespaces. Cluster-wide rights show in each.
pub async fn grants(client: &Client, namespaces: BTreeSet<String>) -> Result<Vec<Grant>> {
    let reviews = stream::iter(namespaces).map(|namespace| grants_in(client.clone(), namespace));
    let (mut grants, credential_grant): (Vec<Grant>, _) =
        tokio::try_join!(reviews.buffered(REVIEWS_AT_ONCE).try_concat(), find_webhook_credential_grant(client))?;
    grants.extend(credential_grant);
    Ok(grants)
}

/// Uses access reviews: a rules review also lists a RoleBinding's rules for cluster-scoped resources, which grant nothing.
async fn find_webhook_credential_grant(client: &Client) -> Result<Option<Grant>> {
    let reviews = powers::READ.iter().map(|&verb| {
        let attributes = ResourceAttributes {
            verb: Some(verb.into()),
            group: Some(WEBHOOK_GROUP.into()),
            resource: Some(WEBHOOK_RESOURCE.into()),
            name: Some(WEBHOOK_NAME.into()),
            ..ResourceAttributes::default()
        };
        async move { Ok::<_, Error>(review_access(client, attributes).await?.then(|| verb.to_owned())) }
    });
    let verbs: Vec<_> = futures::future::try_join_all(reviews).await?.into_iter().flatten().collect();
    if verbs.is_empty() {
        return Ok(None);
    }
    let rule = ResourceRule {
        verbs,
        api_groups: Some(vec![WEBHOOK_GROUP.into()]),
        resources: Some(vec![WEBHOOK_RESOURCE.into()]),
        resource_names: Some(vec![WEBHOOK_NAME.into()]),
    };
    Ok(Some(Grant { power: Power::ReadWebhookCredential, namespace: String::new(), rule }))
}

async fn grants_in(client: Client, namespace: String) -> Result<Vec<Grant>> {
    let spec = SelfSubjectRulesReviewSpec { namespace: Some(namespace.clone()) };
    let review = SelfSubjectRulesReview { spec, ..SelfSubjectRulesReview::default() };
    let status = Api::all(client.clone()).create(&PostParams::default(), &review).await?.status.unwrap_or_default();
    let mut rules = status.resource_rules;
    // A cloud's own authorizer lists no rules, but answers questions.
    if status.incomplete {
        let asked = probes().into_iter().map(|probe| allowed_rule(&client, &namespace, probe));
        rules.extend(futures::future::try_join_all(asked).await?.into_iter().flatten());
    }
    Ok(rules.iter().flat_map(|rule| powers::grants(rule, &namespace)).collect())
}

/// Verb, API group and resource.
type Probe = (&'static str, &'static str, String);

fn probes() -> Vec<Probe> {
    let signing = ActionKind::ALL.iter().map(|action| format!("remediationrequests/{}", action.subresource()));
    let others = [
        ("impersonate", "", "users"),
        ("impersonate", "", "serviceaccounts"),
        ("get", "", "secrets"),
        ("list", "", "secrets"),
        ("get", "", "pods/log"),
        ("create", "", "pods"),
        ("delete", "", "pods"),
        ("create", "", "pods/exec"),
        ("patch", "", "configmaps"),
        ("patch", "apps", "deployments"),
    ];
    let others = others.map(|(verb, group, resource)| (verb, group, resource.to_owned()));
    signing.map(|resource| (names::VERB_APPROVE, names::GROUP, resource)).chain(others).collect()
}

async fn allowed_rule(
    client: &Client,
    namespace: &str,
    (verb, group, resource): Probe,
) -> Result<Option<ResourceRule>> {
    Ok(may(client, namespace, verb, group, &resource).await?.then(|| ResourceRule {
        verbs: vec![verb.into()],
        api_groups: Some(vec![group.into()]),
        resources: Some(vec![resource]),
        resource_names: None,
    }))
}

/// `resource` may name a subresource, as `pods/log`.
pub async fn may(client: &Client, namespace: &str, verb: &str, group: &str, resource: &str) -> Result<bool> {
    let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
    let attributes = ResourceAttributes {
        namespace: Some(namespace.into()),
        verb: Some(verb.into()),
        group: Some(group.into()),
        resource: Some(resource.into()),
        subresource: Some(subresource.into()),
        ..ResourceAttributes::default()
    };
    review_access(client, attributes).await
}

async fn review_access(client: &Client, attributes: ResourceAttributes) -> Result<bool> {
    let spec = SelfSubjectAccessReviewSpec { resource_attributes: Some(attributes), non_resource_attributes: None };
    let review = SelfSubjectAccessReview { spec, ..SelfSubjectAccessReview::default() };
    let review = Api::all(client.clone()).create(&PostParams::default(), &review).await?;
    Ok(review.status.is_some_and(|status| status.allowed))
}
