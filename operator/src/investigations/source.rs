//! The cache and live data, as far as one requester may see them.

use std::{convert::Infallible, sync::Arc, time::Duration};

use countersign_collect::{Fetcher, Source, cache, cache::Cache, drive, prometheus::Prometheus};
use countersign_crds::{Identity, InvestigationSpec};
use countersign_diagnose::{
    Address, Enabled, Failure, Fetch, Knowledge, Outcome, Question, Reach, Read, Right, Settings, Unread,
    model::{Kind, Object, RoleBinding, Str, Subject},
    needs,
    redact::Redactor,
};
use futures::{StreamExt, stream};
use kube::Client;

use crate::{clock, config::Config, context::Context};

/// How long an answer waits for a watch that is catching up, before it names that kind as stale.
const CATCH_UP: Duration = Duration::from_secs(5);
const REVIEWS_AT_ONCE: usize = 16;

/// What every investigation draws on.
pub struct Sources {
    pub cache: Arc<Cache>,
    pub settings: Arc<Settings>,
    fetcher: Fetcher,
}

impl Sources {
    pub fn new(config: &Config, client: &Client, redactor: &Arc<Redactor>) -> anyhow::Result<Self> {
        let enabled = config.actions.iter().filter(|(_, action)| action.enabled);
        let actions =
            enabled.map(|(kind, it)| (*kind, Enabled { namespaces: it.namespaces.clone(), kinds: it.kinds.clone() }));
        let settings = Settings {
            redactor: redactor.clone(),
            actions: actions.collect(),
            accepted: config.accepted_findings.clone(),
            own_namespaces: vec![config.namespace.clone(), config.debug.namespace.clone()],
        };
        let options = cache::Options { secrets: config.investigate_secrets, custom: config.custom_resources.clone() };
        let cache = Cache::new(client.clone(), options);
        let prometheus = config.prometheus.clone().map(Prometheus::new).transpose()?;
        let fetcher = Fetcher::new(client.clone()).with_prometheus(prometheus.map(Arc::new));
        Ok(Self { cache, settings: Arc::new(settings), fetcher })
    }
}

/// Understands `spec`, asked in the namespace `own`.
pub fn question(context: &Context, spec: &InvestigationSpec, own: &str) -> Result<Question, Failure> {
    let Sources { cache, settings, .. } = &context.sources;
    let reach = if context.config.is_cluster_namespace(own) { Reach::Cluster } else { Reach::Namespace };
    Question::new(spec, own, reach, &cache.installed(), clock::now(), settings.clone())
}

/// Answers with what `requester` may see.
pub async fn investigate(context: &Context, requester: &Identity, mut question: Question) -> Outcome {
    let (cache, needed) = (&context.sources.cache, needs(&question));
    let _ = tokio::time::timeout(CATCH_UP, cache.caught_up(|kind| needed.iter().any(|read| read.kind == kind))).await;
    question.now = clock::now();
    let source = Reviewed { context, requester, all_namespaces: question.namespace.is_empty() };
    let Ok(outcome) = drive(&source, question, cache.knowledge()).await;
    outcome
}

struct Reviewed<'a> {
    context: &'a Context,
    requester: &'a Identity,
    all_namespaces: bool,
}

impl Reviewed<'_> {
    async fn review(&self, right: Right) -> Result<(), Unread> {
        let namespace = Some(right.namespace.as_str()).filter(|namespace| !namespace.is_empty());
        match self.context.access.may_see(self.requester, right.group, right.resource, right.verb, namespace).await {
            Ok(true) => Ok(()),
            Ok(false) => Err(Unread::FORBIDDEN),
            Err(error) => {
                tracing::warn!(%error, "an access review failed");
                Err(Unread::because("AccessReviewFailed"))
            }
        }
    }

    /// Settles `reads`, and returns those that may not be made.
    async fn review_all(&self, reads: Vec<Read>, knowledge: &mut Knowledge) -> Vec<Read> {
        let review = |read: &Read| {
            let info = read.kind.info();
            self.review(Right {
                group: info.group,
                resource: info.plural,
                verb: "list",
                namespace: read.namespace.clone(),
            })
        };
        let reviews: Vec<_> = reads.iter().map(review).collect();
        let verdicts: Vec<_> = stream::iter(reviews).buffered(REVIEWS_AT_ONCE).collect().await;
        let mut refused = Vec::new();
        for (read, verdict) in reads.into_iter().zip(verdicts) {
            refused.extend(verdict.is_err().then(|| read.clone()));
            knowledge.settle(read, verdict);
        }
        refused
    }

    /// The namespaces that are worth a review of their own. A binding grants nothing here: the review decides.
    fn bound_in(&self, knowledge: &Knowledge) -> Vec<Str> {
        let Identity { username, groups, .. } = self.requester;
        let names_requester = |subject: &Subject, namespace: &str| match &*subject.kind {
            "Group" => groups.iter().any(|group| subject.name == group),
            "ServiceAccount" => {
                *username == format!("system:serviceaccount:{}:{}", subject.namespace.or(namespace), &*subject.name)
            }
            _ => subject.name == username,
        };
        let bindings = knowledge.snapshot.all(Kind::RoleBinding).filter_map(<dyn Object>::downcast::<RoleBinding>);
        let own = bindings.filter(|it| it.subjects.iter().any(|subject| names_requester(subject, &it.meta.namespace)));
        let mut namespaces: Vec<_> = own.map(|binding| binding.meta.namespace.clone()).collect();
        namespaces.dedup();
        namespaces
    }
}

impl Source for Reviewed<'_> {
    type Error = Infallible;

    async fn settle(&self, reads: Vec<Read>, knowledge: &mut Knowledge) -> Result<bool, Infallible> {
        let refused = self.review_all(reads, knowledge).await;
        let mut narrower = Vec::new();
        if self.all_namespaces && !refused.is_empty() {
            let namespaces = self.bound_in(knowledge);
            for Read { kind, .. } in refused.iter().filter(|it| it.kind.is_namespaced() && it.namespace.is_empty()) {
                narrower.extend(namespaces.iter().map(|namespace| Read { kind: *kind, namespace: namespace.clone() }));
            }
        }
        self.review_all(narrower, knowledge).await;
        Ok(!refused.is_empty())
    }

    async fn look_up(&self, address: &Address) -> Option<Arc<dyn Object>> {
        self.context.sources.cache.look_up(address).await
    }

    async fn fetch(&self, fetch: &Fetch, max_log_bytes: usize) -> Result<String, Unread> {
        if fetch.right().resource == "secrets" && !self.context.config.investigate_secrets {
            return Err(Unread::NOT_GRANTED);
        }
        self.review(fetch.right()).await?;
        // The requester may, so it is the operator that was refused.
        let fetched = self.context.sources.fetcher.get(fetch, max_log_bytes).await;
        fetched.map_err(|why| if why == Unread::FORBIDDEN { Unread::NOT_GRANTED } else { why })
    }
}
