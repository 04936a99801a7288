//! Asks the API server what a user may do.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use countersign_crds::{ActionKind, Identity, ObjectRef, names};
use k8s_openapi::api::authorization::v1::{
    NonResourceAttributes, ResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec,
};
use kube::{Api, Client, api::PostParams};
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use crate::api;

const REMEMBER_FOR: Duration = Duration::from_secs(5);

/// One verb on one resource.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Right {
    pub verb: String,
    pub group: String,
    /// Like `pods` or `pods/log`, or a URL such as `/metrics`.
    pub resource: String,
    /// `None` asks for the whole cluster.
    pub namespace: Option<String>,
}

impl Right {
    /// What a signer needs. A node has no namespace, so the right must then be cluster-wide.
    pub fn to_approve(action: ActionKind, target: &ObjectRef) -> Self {
        Self {
            verb: names::VERB_APPROVE.into(),
            group: names::GROUP.into(),
            resource: format!("remediationrequests/{}", action.subresource()),
            namespace: target.namespace.clone(),
        }
    }
}

/// Callers who ask the same question at once share one review.
type Answer = Arc<OnceCell<bool>>;

/// The answers of the current period, which are all dropped when it ends.
struct Remembered {
    since: Instant,
    answers: HashMap<Identity, HashMap<Right, Answer>>,
}

pub struct Access {
    reviews: Api<SubjectAccessReview>,
    remembered: Mutex<Remembered>,
}

impl Access {
    pub fn new(client: Client) -> Self {
        let remembered = Remembered { since: Instant::now(), answers: HashMap::new() };
        Self { reviews: Api::all(client), remembered: Mutex::new(remembered) }
    }

    /// Asks now; nothing is remembered.
    pub async fn may(&self, user: &Identity, right: &Right) -> Result<bool, api::Error> {
        let (resource, subresource) = right.resource.split_once('/').unwrap_or((&right.resource, ""));
        let mut spec = SubjectAccessReviewSpec {
            user: Some(user.username.clone()),
            uid: user.uid.clone(),
            groups: Some(user.groups.clone()),
            extra: Some(user.extra.clone()),
            resource_attributes: Some(ResourceAttributes {
                verb: Some(right.verb.clone()),
                group: Some(right.group.clone()),
                resource: Some(resource.into()),
                subresource: Some(subresource.into()),
                namespace: right.namespace.clone(),
                ..Default::default()
            }),
            ..Default::default()
        };
        if right.resource.starts_with('/') {
            let url = NonResourceAttributes { path: Some(right.resource.clone()), verb: Some(right.verb.clone()) };
            (spec.resource_attributes, spec.non_resource_attributes) = (None, Some(url));
        }
        let review = SubjectAccessReview { spec, ..Default::default() };
        let answered = api::call(self.reviews.create(&PostParams::default(), &review)).await?;
        Ok(answered.status.is_some_and(|status| status.allowed))
    }

    /// Whether `user` holds `investigate` or the ordinary read `verb`. The answer is at most five seconds old.
    pub async fn may_see(
        &self,
        user: &Identity,
        group: &str,
        resource: &str,
        verb: &str,
        namespace: Option<&str>,
    ) -> Result<bool, api::Error> {
        let with = |verb: &str| Right {
            verb: verb.into(),
            group: group.into(),
            resource: resource.into(),
            namespace: namespace.map(Into::into),
        };
        let ordinary = with(verb);
        let ask =
            || async { Ok(self.may(user, &with(names::VERB_INVESTIGATE)).await? || self.may(user, &ordinary).await?) };
        self.answer(user, &ordinary).get_or_try_init(ask).await.copied()
    }

    fn answer(&self, user: &Identity, right: &Right) -> Answer {
        let mut remembered = self.remembered.lock();
        if remembered.since.elapsed() > REMEMBER_FOR {
            *remembered = Remembered { since: Instant::now(), answers: HashMap::new() };
        }
        if let Some(known) = remembered.answers.get(user).and_then(|answers| answers.get(right)) {
            return known.clone();
        }
        remembered.answers.entry(user.clone()).or_default().entry(right.clone()).or_default().clone()
    }
}
