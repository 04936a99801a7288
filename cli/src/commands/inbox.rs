//! `inbox`

use std::{collections::HashMap, pin::pin};

use chrono::Utc;
use countersign_crds::{
    Approval,
    envelope::{Envelope, Render},
    text,
};
use futures::StreamExt;
use kube::{
    Api, ResourceExt,
    api::ListParams,
    runtime::{WatchStreamExt, watcher},
};
use serde_json::json;

use crate::{
    cluster::Cluster,
    error::{self, Error, Result},
    global::Global,
    output::Format,
    page::{DIM, Page},
    requests::{
        approvals::{Stored, is_waiting},
        view,
    },
    target, terminal,
};

const MAX_NAMED_TO_AGENTS: usize = 20;

/// List the requests that wait for a signature
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Without -n it lists every namespace, or the context's if you may not.

Examples:
  kubectl countersign inbox
  kubectl countersign inbox -n shop --watch")]
pub struct Args {
    /// Keep showing requests as they come and go
    #[arg(short, long)]
    watch: bool,
    /// List every namespace, or fail
    #[arg(short = 'A', long)]
    all_namespaces: bool,
}

impl Args {
    pub async fn run(self, global: &Global) -> Result<()> {
        if self.watch {
            global.refuse_envelope("inbox --watch")?;
        }
        let cluster = global.connect().await?;
        let (api, scope, stored) = cluster.within(self.list(&cluster, global)).await?;
        let (now, mut waiting) = (Utc::now(), Vec::new());
        for object in stored {
            match object.0 {
                Ok(approval) if is_waiting(&approval, now) => waiting.push(approval),
                Err(malformed) if global.output != Format::Envelope => {
                    let name = text::quote(malformed.metadata.name.as_deref().unwrap_or_default());
                    terminal::warn(&format!("Approval {name} is malformed and was left out"));
                }
                _ => {}
            }
        }
        waiting.sort_by_key(|approval| approval.spec.terms.decide_by);
        let count = format!("{} waiting in {scope}.", text::plural(waiting.len(), "request"));
        match global.output {
            Format::Text => {
                let mut page = Page::for_stdout();
                waiting.iter().for_each(|approval| view::entry(&mut page, approval, now));
                page.line(DIM, &count);
                if let Some(first) = waiting.first().filter(|_| !self.watch) {
                    page.line(DIM, "Read and sign the first with:")
                        .command(2, &format!("approve {}", target::path(first)));
                }
                page.print();
            }
            Format::Envelope => {
                let names: Vec<_> = waiting.iter().take(MAX_NAMED_TO_AGENTS).map(target::path).collect();
                global.reply(Envelope::ok(Render::Agent, &count, Some(json!({"approvals": names}))));
            }
            data if self.watch => waiting.iter().try_for_each(|approval| data.data(approval))?,
            data => data.data(&json!({"apiVersion": "v1", "kind": "List", "items": waiting}))?,
        }
        if self.watch { watch(api, waiting, global.output).await } else { Ok(()) }
    }

    async fn list(&self, cluster: &Cluster, global: &Global) -> Result<(Api<Stored>, String, Vec<Stored>)> {
        if self.all_namespaces || global.namespace.is_none() {
            let everywhere = Api::<Stored>::all(cluster.client.clone());
            match everywhere.list(&ListParams::default()).await {
                Err(refusal) if error::is_forbidden(&refusal) && !self.all_namespaces => {}
                listed => return Ok((everywhere, "all namespaces".into(), listed?.items)),
            }
        }
        let api = cluster.api::<Stored>(&cluster.profile.namespace);
        let listed = api.list(&ListParams::default()).await.map_err(|refusal| match error::is_forbidden(&refusal) {
            true => Error::from(refusal).hint("Name a namespace in which you sign, with -n."),
            false => refusal.into(),
        })?;
        Ok((api, format!("namespace {}", cluster.profile.namespace), listed.items))
    }
}

/// Shows each new request, each further signature, and how the ones that were shown end.
async fn watch(api: Api<Stored>, shown: Vec<Approval>, format: Format) -> Result<()> {
    let progress = |it: &Approval| (it.spec.signatures.len(), it.status.as_ref().and_then(|status| status.outcome));
    let mut shown: HashMap<_, _> = shown.iter().map(|approval| (approval.uid(), progress(approval))).collect();
    let mut events = pin!(watcher(api, watcher::Config::default()).default_backoff());
    while let Some(event) = events.next().await {
        let (approval, deleted) = match event {
            Ok(watcher::Event::Apply(stored) | watcher::Event::InitApply(stored)) => (stored.0, false),
            Ok(watcher::Event::Delete(stored)) => (stored.0, true),
            Ok(_) => continue,
            Err(why) => {
                terminal::warn(&format!("lost the cluster, trying again: {}", error::root_cause(&why)));
                continue;
            }
        };
        let Ok(approval) = approval else { continue };
        let (now, state) = (Utc::now(), progress(&approval));
        let waiting = is_waiting(&approval, now) && !deleted;
        let before = shown.remove(&approval.uid());
        if (waiting || before.is_some()) && !deleted && state.1.is_none() {
            shown.insert(approval.uid(), state);
        }
        if before.map_or(!waiting, |before| before == state && !deleted) {
            continue;
        }
        let mut page = Page::for_stdout();
        match format {
            Format::Text if waiting => view::entry(&mut page, &approval, now),
            Format::Text => {
                let (style, state) = if deleted { (DIM, "Withdrawn".into()) } else { view::state(&approval, now) };
                page.line(style, &format!("{}: {state}", target::path(&approval)));
            }
            data => data.data(&approval)?,
        }
        page.print();
    }
    Err(Error::infra("the watch ended"))
}
