//! Investigates with the caller's own rights and no operator.

use std::sync::Arc;

use chrono::Utc;
use countersign_crds::InvestigationSpec;
use countersign_diagnose::{Fetch, Knowledge, Outcome, Question, Reach, Read, Settings, Unread, model::Kind, needs};
use futures::future::join_all;
use kube::Client;

use crate::{
    Answer, Fetcher, Projected, Source,
    api::{ApiError, Served, is_plain},
    discovery::{self, CustomResources},
    drive, project,
};

/// Answers `spec`, asked in `namespace`. Only a cluster that cannot be reached, or does not know the caller, is an error.
pub async fn investigate(client: Client, spec: &InvestigationSpec, namespace: &str) -> Result<Answer, ApiError> {
    investigate_with(Fetcher::new(client.clone()), client, spec, namespace).await
}

/// As [`investigate`], with other sources of live data.
pub async fn investigate_with(
    fetcher: Fetcher,
    client: Client,
    spec: &InvestigationSpec,
    namespace: &str,
) -> Result<Answer, ApiError> {
    let group = spec.target.as_ref().and_then(|target| target.api_group.clone());
    let custom = Vec::from_iter(group.map(|group| CustomResources { group, resources: vec!["*".into()] }));
    let (server_version, optional) =
        tokio::join!(discovery::server_version(&client), discovery::optional(&client, &custom));
    let mut knowledge = Knowledge { server_version: server_version?, ..Knowledge::default() };
    let optional = match optional {
        Err(error) if is_fatal(&error) => return Err(error),
        Err(_) => {
            crate::unknown_optional_kinds(&mut knowledge, &Unread::UNAVAILABLE);
            Vec::new()
        }
        Ok(optional) => optional,
    };
    knowledge.installed.extend(optional.iter().map(|served| served.kind));

    let settings = Arc::new(Settings::default());
    let now = Utc::now();
    let question = match Question::new(spec, namespace, Reach::Cluster, &knowledge.installed, now, settings.clone()) {
        Ok(question) => question,
        Err(failure) => return Ok(Answer::new(Outcome::failed(&failure, Vec::new(), now, &settings), spec)),
    };
    let source = Lists { client, fetcher, served: Served::built_in().chain(optional).collect(), own: namespace };
    source.settle(needs(&question), &mut knowledge).await?;
    Ok(Answer::new(drive(&source, question, knowledge).await?, spec))
}

fn is_fatal(error: &ApiError) -> bool {
    matches!(error, ApiError::Transport(_)) || error.code() == Some(401)
}

struct Lists<'a> {
    client: Client,
    fetcher: Fetcher,
    served: Vec<Served>,
    own: &'a str,
}

/// The objects of one read. A namespace can be read by its name without the right to list them all.
async fn load(client: Client, served: Served, read: Read) -> Result<Vec<Projected>, ApiError> {
    let mut objects = Vec::new();
    let mut keep = |json: &str| objects.push(project(read.kind, json));
    if read.kind == Kind::Namespace && !read.namespace.is_empty() {
        served.get(&client, "", &read.namespace).await?.iter().for_each(|json| keep(json));
    } else if is_plain(&read.namespace) {
        served.list(&client, &read.namespace, keep).await?;
    }
    Ok(objects)
}

impl Source for Lists<'_> {
    type Error = ApiError;

    async fn settle(&self, mut reads: Vec<Read>, knowledge: &mut Knowledge) -> Result<bool, ApiError> {
        while !reads.is_empty() {
            let mut loads = Vec::new();
            for read in std::mem::take(&mut reads) {
                if let Some(served) = self.served.iter().find(|served| served.kind == read.kind) {
                    let task = tokio::spawn(load(self.client.clone(), served.clone(), read.clone()));
                    loads.push(async { (read, task.await.unwrap_or(Err(ApiError::Malformed))) });
                }
            }
            for (read, loaded) in join_all(loads).await {
                let verdict = match loaded {
                    Err(error) if is_fatal(&error) => return Err(error),
                    Err(error) => Err(Unread::from(error)),
                    Ok(objects) => {
                        objects.into_iter().for_each(|object| crate::learn(knowledge, object));
                        Ok(())
                    }
                };
                // A caller who may not list everywhere may still list at home.
                let home = Read { kind: read.kind, namespace: self.own.into() };
                if verdict == Err(Unread::FORBIDDEN)
                    && read.kind.is_namespaced()
                    && read.namespace.is_empty()
                    && home != read
                {
                    reads.push(home);
                }
                knowledge.settle(read, verdict);
            }
        }
        Ok(true)
    }

    async fn fetch(&self, fetch: &Fetch, max_log_bytes: usize) -> Result<String, Unread> {
        self.fetcher.get(fetch, max_log_bytes).await
    }
}
