//! Running a check, for the plugin and the MCP server alike.

pub mod envelope;
pub mod operator;
mod prometheus;
pub mod question;
pub mod view;

use std::{path::PathBuf, sync::Arc};

use countersign_collect::{Fetcher, prometheus::Prometheus};
use countersign_crds::{Investigation, InvestigationPhase, InvestigationStatus, Span, envelope::ErrorKind};
use kube::ResourceExt;

use self::question::Question;
use crate::{
    cluster::{self, Cluster},
    error::{Error, Result},
    evidence::{self, cache::Cache},
    files,
    global::Global,
    target,
};

/// Without an operator, a check has whole lists to read.
const TIMEOUT_WITHOUT_OPERATOR: Span = Span::minutes(2);

#[derive(Clone, Debug, clap::Args)]
pub struct SourceFlags {
    /// Run the check here, with your own rights and no operator
    #[arg(long)]
    pub local: bool,
    /// Run it on saved `kubectl get -o json|yaml` output: a file, a folder, or - for standard input; may be repeated
    #[arg(long, value_name = "FILE", conflicts_with = "local")]
    pub from: Vec<PathBuf>,
    #[command(flatten)]
    prometheus: prometheus::PrometheusFlags,
}

/// Who answers.
pub enum Source {
    Operator(Cluster),
    Local(Cluster, Span, Option<Arc<Prometheus>>),
    Files(Vec<PathBuf>, Span),
}

pub struct Answer {
    /// As stored, or as it would be.
    pub investigation: Investigation,
    /// What `evidence` calls the bulk data.
    pub evidence_id: Option<String>,
    /// The bulk data, where it was made on this machine.
    json: Option<Vec<u8>>,
}

impl SourceFlags {
    pub async fn open(self, global: &Global) -> Result<Source> {
        let timeout = global.timeout_or(TIMEOUT_WITHOUT_OPERATOR);
        Ok(match self {
            Self { from, .. } if !from.is_empty() => Source::Files(from, timeout),
            Self { local: true, prometheus, .. } => Source::Local(global.connect().await?, timeout, prometheus.open()?),
            Self { .. } => Source::Operator(global.connect_to_ask().await?),
        })
    }
}

impl Source {
    pub fn cluster(&self) -> Option<&Cluster> {
        match self {
            Self::Operator(cluster) | Self::Local(cluster, ..) => Some(cluster),
            Self::Files(..) => None,
        }
    }

    pub fn cache(&self) -> Result<Cache> {
        self.cluster().map_or_else(Cache::of_files, |cluster| Cache::of(&cluster.profile))
    }

    pub async fn ask(&self, question: Question) -> Result<Answer> {
        match self {
            Self::Operator(cluster) => {
                let investigation = operator::ask(cluster, question).await?;
                let evidence = investigation.status.as_ref().and_then(|status| status.evidence_ref.as_ref());
                let namespace = investigation.namespace().unwrap_or_default();
                let evidence_id = evidence.map(|evidence| format!("{namespace}/{}", evidence.name));
                Ok(Answer { investigation, evidence_id, json: None })
            }
            Self::Local(cluster, timeout, prometheus) => {
                cluster::within(*timeout, "the cluster", local(cluster, prometheus.clone(), question)).await
            }
            Self::Files(paths, timeout) => cluster::within(*timeout, "the input", saved(paths.clone(), question)).await,
        }
    }

    /// Puts the answer's bulk data in the cache, and returns where.
    pub async fn keep(&self, id: &str, json: Option<Vec<u8>>) -> Result<PathBuf> {
        let cache = self.cache()?;
        let json = match json {
            Some(json) => json,
            None => evidence::load(&cache, self.cluster(), id).await?,
        };
        cache.write(id, &json)
    }
}

async fn local(cluster: &Cluster, prometheus: Option<Arc<Prometheus>>, question: Question) -> Result<Answer> {
    let namespace = question.namespace.clone().unwrap_or_else(|| cluster.profile.namespace.clone());
    let mut whole = question.prefers_whole_cluster();
    if whole {
        whole = crate::identity::may(&cluster.client, "", "list", "", "pods").await?;
    }
    let mut spec = question.spec;
    spec.all_namespaces |= whole;
    let fetcher = Fetcher::new(cluster.client.clone()).with_prometheus(prometheus);
    let answer =
        countersign_collect::local::investigate_with(fetcher, cluster.client.clone(), &spec, &namespace).await?;
    Ok(Answer::made_here("local", &namespace, spec, answer))
}

async fn saved(paths: Vec<PathBuf>, question: Question) -> Result<Answer> {
    // Reading blocks, and standard input may never end.
    let reading = tokio::task::spawn_blocking(move || {
        let Question { spec, namespace } = question;
        let answering = countersign_collect::files::investigate(&paths, &spec, namespace.as_deref());
        let answer = tokio::runtime::Handle::current().block_on(answering).map_err(Error::user)?;
        Ok(Answer::made_here("files", &namespace.unwrap_or_default(), spec, answer))
    });
    reading.await.map_err(Error::infra)?
}

impl Answer {
    fn made_here(
        origin: &str,
        namespace: &str,
        spec: countersign_crds::InvestigationSpec,
        answer: countersign_collect::Answer,
    ) -> Self {
        let mut investigation = Investigation::new(origin, spec);
        investigation.metadata.namespace = Some(namespace.to_owned()).filter(|namespace| !namespace.is_empty());
        let completed = answer.status.phase == InvestigationPhase::Completed;
        investigation.status = Some(answer.status);
        let evidence_id = completed.then(|| format!("{origin}:{}", files::fingerprint(&answer.evidence)));
        Self { investigation, evidence_id, json: Some(answer.evidence) }
    }

    pub fn status(&self) -> InvestigationStatus {
        self.investigation.status.clone().unwrap_or_default()
    }

    /// `NAMESPACE/NAME`, if the Investigation is in the cluster.
    pub fn stored_as(&self) -> Option<String> {
        self.investigation.uid().map(|_| target::path(&self.investigation))
    }

    pub fn take_json(&mut self) -> Option<Vec<u8>> {
        self.json.take()
    }

    /// Why the check could not run, if it could not.
    pub fn failure(&self) -> Option<Error> {
        let status = self.investigation.status.as_ref().filter(|status| status.phase == InvestigationPhase::Failed)?;
        let reason = status.conditions.first().map(|condition| condition.reason.as_str());
        let callers = matches!(reason, Some("Invalid" | "NotFound" | "Forbidden" | "OutOfScope"));
        let kind = if callers { ErrorKind::User } else { ErrorKind::Infra };
        Some(Error { kind, ..Error::user(&status.summary) })
    }
}
