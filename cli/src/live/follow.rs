//! Merges the logs of a workload's pods as they are written.

use std::{collections::HashMap, pin::pin, time::Duration};

use anstyle::{AnsiColor, Style};
use chrono::{DateTime, TimeDelta, Utc};
use countersign_crds::{InvestigationSpec, Span, Target, text};
use countersign_diagnose::{log::split_timestamp, model::Kind};
use futures::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, StreamExt};
use k8s_openapi::{
    api::core::v1::{ContainerStatus, Pod},
    apimachinery::pkg::apis::meta::v1::LabelSelector,
    jiff::Timestamp,
};
use kube::{
    Api, ResourceExt,
    api::{ApiResource, DynamicObject, GroupVersionKind, LogParams},
    core::Selector,
    runtime::{WatchStreamExt, watcher},
};
use regex::Regex;
use serde_json::json;
use tokio::sync::watch;

use super::lines::Lines;
use crate::{
    cluster::Cluster,
    error::{self, Error, Result},
    identity, output, target, terminal,
};

const DEFAULT_SINCE: Span = Span::minutes(15);
const MAX_CONTAINERS: usize = 100;
const MAX_LINE_BYTES: u64 = 64 << 10;
/// Enough for a timestamp.
const PROBE_BYTES: i64 = 64;
const RETRY_AFTER: Duration = Duration::from_secs(2);
const COLOURS: [AnsiColor; 5] =
    [AnsiColor::Cyan, AnsiColor::Green, AnsiColor::Magenta, AnsiColor::Yellow, AnsiColor::Blue];

#[derive(Clone)]
pub struct Stream {
    pods: Api<Pod>,
    which: watcher::Config,
    container: String,
    since: Span,
    lines: Lines,
}

/// What a container's status says of its log.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Run {
    number: i32,
    running: bool,
}

impl Stream {
    /// Finds out all that can go wrong before the first line.
    pub async fn prepare(cluster: &Cluster, spec: &InvestigationSpec, redact: bool) -> Result<Self> {
        let grep = (!spec.logs.grep.is_empty()).then(|| Regex::new(&spec.logs.grep)).transpose();
        let grep = grep.map_err(|why| Error::user(format!("--grep is not a regular expression: {why}")))?;
        let namespace = &cluster.profile.namespace;
        for (verb, resource) in [("get", "pods/log"), ("list", "pods"), ("watch", "pods")] {
            if !identity::may(&cluster.client, namespace, verb, "", resource).await? {
                return Err(Error::user(format!("following needs the right to {verb} {resource} in {namespace}"))
                    .hint("A person can follow these logs. Without --follow, this gives a redacted summary."));
            }
        }
        let mut which = watcher::Config::default();
        let mut labels = vec![spec.selector.clone()];
        match &spec.target {
            Some(target) if target.kind == Kind::Pod.name() => {
                cluster.api::<Pod>(namespace).get_metadata(&target.name).await?;
                which = which.fields(&format!("metadata.name={}", target.name));
            }
            Some(target) => labels.push(selector_of(cluster, target).await?),
            None => {}
        }
        labels.retain(|selector| !selector.is_empty());
        let (pods, which) = (cluster.api::<Pod>(namespace), which.labels(&labels.join(",")));
        pods.list_metadata(&kube::api::ListParams::default().labels(&labels.join(",")).limit(1)).await?;
        let (container, since) = (spec.logs.container.clone(), spec.logs.since.unwrap_or(DEFAULT_SINCE));
        Ok(Self { pods, which, container, since, lines: Lines::new(grep, redact) })
    }
}

async fn selector_of(cluster: &Cluster, target: &Target) -> Result<String> {
    use Kind::{DaemonSet, Deployment, Job, ReplicaSet, Service, StatefulSet};
    let no_pods =
        || Error::user(format!("this {} selects no pods; follow a pod, a workload, or labels with -l", target.kind));
    let kind = target::kind(target)
        .filter(|it| matches!(it, Deployment | StatefulSet | DaemonSet | ReplicaSet | Job | Service));
    let info = kind.ok_or_else(no_pods)?.info();
    let resource =
        ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(info.group, info.version, info.name), info.plural);
    let api = Api::<DynamicObject>::namespaced_with(cluster.client.clone(), &cluster.profile.namespace, &resource);
    let selector = api.get(&target.name).await?.data["spec"]["selector"].take();
    let selector = if kind == Some(Service) { json!({"matchLabels": selector}) } else { selector };
    let selector = Selector::try_from(serde_json::from_value::<LabelSelector>(selector)?).map_err(|_| no_pods())?;
    if selector.selects_all() { Err(no_pods()) } else { Ok(selector.to_string()) }
}

/// Runs until it is interrupted.
pub async fn run(stream: Stream) -> Result<()> {
    let mut events = pin!(watcher(stream.pods.clone(), stream.which.clone()).default_backoff());
    let mut followed: HashMap<(Option<String>, String), watch::Sender<Run>> = HashMap::new();
    let (mut started, mut warned) = (0, false);
    while let Some(event) = events.next().await {
        let pod = match event {
            Ok(watcher::Event::Apply(pod) | watcher::Event::InitApply(pod)) => pod,
            Ok(watcher::Event::Delete(pod)) => {
                followed.retain(|(uid, _), _| *uid != pod.uid());
                continue;
            }
            Ok(watcher::Event::InitDone) if followed.is_empty() => {
                terminal::warn("no matching container has started; waiting for one");
                continue;
            }
            Ok(_) => continue,
            Err(why) => {
                terminal::warn(&format!("lost the cluster, trying again: {}", error::root_cause(&why)));
                continue;
            }
        };
        for status in started_containers(&pod).filter(|it| stream.container.is_empty() || it.name == stream.container) {
            let running = status.state.as_ref().is_some_and(|state| state.running.is_some());
            let (key, run) = ((pod.uid(), status.name.clone()), Run { number: status.restart_count, running });
            if let Some(known) = followed.get(&key) {
                known.send_if_modified(|known| std::mem::replace(known, run) != run);
            } else if followed.values().filter(|it| !it.is_closed() && it.borrow().running).count() < MAX_CONTAINERS {
                let (sender, receiver) = watch::channel(run);
                let colour = COLOURS[started % COLOURS.len()].on_default();
                let lines = stream.lines.clone().with_start_times(list_start_times(status));
                tokio::spawn(tail(
                    Stream { lines, ..stream.clone() },
                    pod.name_any(),
                    status.name.clone(),
                    colour,
                    receiver,
                ));
                followed.insert(key, sender);
                started += 1;
            } else if !std::mem::replace(&mut warned, true) {
                terminal::warn(&format!("following only {MAX_CONTAINERS} containers; choose fewer with -l or -c"));
            }
        }
    }
    Err(Error::infra("the watch ended"))
}

fn started_containers(pod: &Pod) -> impl Iterator<Item = &ContainerStatus> {
    let lists = pod.status.iter().flat_map(|status| [&status.init_container_statuses, &status.container_statuses]);
    lists.flatten().flatten().filter(|status| status.container_id.is_some())
}

fn list_start_times(status: &ContainerStatus) -> Vec<DateTime<Utc>> {
    let states = [&status.state, &status.last_state].into_iter().flatten();
    let start_times = states.filter_map(|state| match (&state.running, &state.terminated) {
        (Some(running), _) => running.started_at.as_ref(),
        (None, terminated) => terminated.as_ref()?.started_at.as_ref(),
    });
    start_times.filter_map(|time| DateTime::from_timestamp(time.0.as_second(), 0)).collect()
}

/// Follows one container through its restarts, until its pod is gone.
async fn tail(stream: Stream, pod: String, container: String, colour: Style, mut run: watch::Receiver<Run>) {
    let Stream { pods, since, mut lines, .. } = stream;
    let source = text::escape(&format!("{pod}/{container}")).into_owned();
    let mut complained = false;
    loop {
        match open_log(&pods, &pod, &container, since, &mut lines).await {
            Ok(log) => {
                let mut log = pin!(log);
                while let Some(line) = next_line(&mut log).await {
                    if let Some(line) = lines.take(&line) {
                        output::print(&format!("{colour}{source}{colour:#} {line}\n"));
                    }
                }
            }
            Err(gone) if error::code(&gone) == Some(404) => return,
            // A container between two runs gives 400.
            Err(why) if error::code(&why) != Some(400) && !std::mem::replace(&mut complained, true) => {
                terminal::warn(&format!("{source}: {}", Error::from(why)));
            }
            Err(_) => {}
        }
        // A stream can also break while the container runs on.
        let running = run.borrow().running;
        tokio::select! {
            changed = run.changed() => if changed.is_err() { return },
            () = tokio::time::sleep(RETRY_AFTER), if running => {}
        }
    }
}

/// Opens the stream where `lines` left off. A redacted stream starts at the log's first line, because a line before
/// `since` can mark a later one as secret.
async fn open_log(
    pods: &Api<Pod>,
    pod: &str,
    container: &str,
    since: Span,
    lines: &mut Lines,
) -> kube::Result<impl AsyncBufRead + use<>> {
    let mut options = LogParams { container: Some(container.into()), timestamps: true, ..LogParams::default() };
    let since_seconds = Some(since.as_secs().max(1).into());
    match lines.resume() {
        Some(time) => options.since_time = Timestamp::from_second(time.timestamp()).ok(),
        None if lines.is_redacting() => {
            // The kubelet finds the window's start, so that the local clock has no effect.
            let newest = read_first_timestamp(pods, pod, LogParams { tail_lines: Some(1), ..options.clone() }).await?;
            let first = read_first_timestamp(pods, pod, LogParams { since_seconds, ..options.clone() }).await?;
            lines.set_window_start(first.or(newest.map(|time| time + TimeDelta::nanoseconds(1))));
        }
        None => options.since_seconds = since_seconds,
    }
    pods.log_stream(pod, &LogParams { follow: true, ..options }).await
}

async fn read_first_timestamp(pods: &Api<Pod>, pod: &str, options: LogParams) -> kube::Result<Option<DateTime<Utc>>> {
    let mut log = pin!(pods.log_stream(pod, &LogParams { limit_bytes: Some(PROBE_BYTES), ..options }).await?);
    Ok(next_line(&mut log).await.and_then(|line| split_timestamp(&line).0.parse().ok()))
}

/// The start of the next whole line.
async fn next_line(log: &mut (impl AsyncBufRead + Unpin)) -> Option<String> {
    let (mut line, mut rest) = (Vec::new(), Vec::new());
    let mut full = log.take(MAX_LINE_BYTES).read_until(b'\n', &mut line).await.ok()? > 0 && !line.ends_with(b"\n");
    if full && line.len() as u64 == MAX_LINE_BYTES {
        // The redactor may not recognise the part of a secret before the cut.
        line.truncate(line.iter().rposition(|byte| b" ,".contains(byte)).map_or(0, |index| index + 1));
    }
    while full {
        rest.clear();
        full = log.take(MAX_LINE_BYTES).read_until(b'\n', &mut rest).await.ok()? > 0 && !rest.ends_with(b"\n");
    }
    (!line.is_empty()).then(|| String::from_utf8_lossy(&line).into_owned())
}
