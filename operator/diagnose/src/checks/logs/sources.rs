//! Which containers' logs to read.

use std::{cmp::Reverse, collections::BTreeSet};

use countersign_crds::Span;

use crate::{
    Failure, LogRequest, Ref, Unread, View, Words,
    checks::owners::{Owned, by_owner},
    count, ident,
    model::{ContainerStatus, Pod},
    words,
};

const TAIL_LINES: u32 = 5000;
const MAX_CONTAINERS: usize = 20;

/// One container's log.
pub struct Source<'a> {
    pub pod: &'a Pod,
    pub owner: Ref,
    pub request: LogRequest,
}

fn has_log(status: &ContainerStatus, previous: bool) -> bool {
    status.last_state.terminated.is_some() || (!previous && status.state.waiting.is_none())
}

/// Troubled pods first, and one pod of each workload before a second of any.
pub fn choose<'a>(view: View<'a>, pods: Vec<&'a Pod>, since: Option<Span>) -> Result<Vec<Source<'a>>, Failure> {
    let options = &view.question().spec.logs;
    require_container(&pods, &options.container)?;
    let calm = |pod: &Pod| pod.is_ready() || pod.status.phase == "Succeeded";
    let mut candidates = Vec::new();
    for Owned { owner, mut pods } in by_owner(view.quietly(), pods) {
        pods.sort_by_key(|pod| (calm(pod), Reverse(pod.restarts()), Reverse(pod.meta.creation_timestamp)));
        for (turn, pod) in pods.into_iter().enumerate() {
            let named = |status: &&ContainerStatus| options.container.is_empty() || status.name == options.container;
            let readable = pod.container_statuses().filter(named).filter(|status| has_log(status, options.previous));
            candidates.extend(readable.map(|status| {
                let done = status.state.terminated.as_ref().is_some_and(|exit| exit.exit_code == 0);
                ((done && status.restart_count == 0, turn, calm(pod)), owner, pod, status)
            }));
        }
    }
    if candidates.len() > MAX_CONTAINERS {
        let left = count(candidates.len() - MAX_CONTAINERS, "more container").render(view.redactor());
        view.not_checked(format!("logs of {left}; name a target or a selector"), Unread::TOO_MANY);
    }
    candidates.sort_by_key(|(order, ..)| *order);
    let sources = candidates.into_iter().take(MAX_CONTAINERS).map(|(_, owner, pod, status)| Source {
        pod,
        owner: owner.into(),
        request: LogRequest {
            namespace: pod.meta.namespace.clone(),
            pod: pod.meta.name.clone(),
            container: status.name.clone(),
            previous: options.previous,
            since_seconds: since.map(|since| since.as_secs().max(1)),
            tail_lines: Some(TAIL_LINES),
        },
    });
    Ok(sources.collect())
}

fn require_container(pods: &[&Pod], wanted: &str) -> Result<(), Failure> {
    if wanted.is_empty() || pods.is_empty() || pods.iter().any(|pod| pod.spec.container(wanted).is_some()) {
        return Ok(());
    }
    let names =
        BTreeSet::from_iter(pods.iter().flat_map(|pod| pod.spec.all_containers()).map(|container| &container.name));
    let advice = words!(
        "No pod here has a container {}. Set logs.container to one of {}.",
        ident(wanted),
        Words::list(names, 8)
    );
    Err(Failure::new("NotFound", advice))
}
