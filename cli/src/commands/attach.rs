//! `attach`

use std::{
    io::IsTerminal,
    time::{Duration, Instant},
};

use countersign_crds::{RemediationRequest, RequestPhase, Span, Transcript, shell::Shell, text};
use k8s_openapi::api::core::v1::Pod;
use kube::api::{AttachParams, AttachedProcess};
use serde_json::json;

use crate::{
    cluster::{self, Cluster},
    error::{self, Error, Result},
    global::Global,
    page::{BOLD, DIM, Page},
    requests,
    shell::{self, relay},
    target::{self, Named},
    terminal,
};

/// A debug image may have to be pulled.
const OPEN_WITHIN: Span = Span::minutes(2);
const ASK_EVERY: Duration = Duration::from_millis(200);
/// The container ends the shell first; this is for a connection that hangs.
const LINGER: Duration = Duration::from_secs(10);
/// How long to wait for the outcome of a shell that has closed.
const OUTCOME_TIMEOUT: Span = Span::seconds(5);

/// Enter a shell that you signed for
#[derive(Debug, clap::Args)]
#[command(after_help = examples!("attach shop/exec-x7k2p"))]
pub struct Args {
    /// The request or its Approval, as [NAMESPACE/]NAME
    name: Named,
}

impl Args {
    pub async fn run(self, global: &Global) -> Result<()> {
        global.refuse_envelope("attach")?;
        let cluster = global.connect().await?;
        let mut request = shell::request(&cluster, global, &self.name).await?;
        let path = target::path(&request);
        if !request.spec.action.is_interactive() {
            return Err(Error::user(format!("request {path} is not for a shell; ask for one with --interactive")));
        }
        let opening = cluster::within(global.timeout_or(OPEN_WITHIN), "the shell", opened(&cluster, request.clone()));
        let (transcript, place) = terminal::with_progress(global.output, "waiting for the shell", opening).await?;
        if !std::io::stdin().is_terminal() || !std::io::stdout().is_terminal() {
            return Err(Error::user("a shell needs a terminal; run this in one, without redirecting it"));
        }

        let admitted = shell::amend(&cluster, &transcript, json!({"attach": true})).await?;
        // By the operator's clock, since this machine's may be wrong.
        let came = admitted.spec.visits.last().map_or(place.until, |visit| visit.time);
        let deadline = Instant::now() + (place.until - came).to_std().unwrap_or_default();
        let entering = cluster::within(global.timeout(), "the operator", enter(&cluster, &place, deadline));
        let process = match terminal::with_progress(global.output, "waiting to be let in", entering).await {
            Ok(process) => process,
            Err(error) => return check_outcome(&cluster, &mut request).await.and(Err(error)),
        };

        let (target, context) = (&transcript.spec.target, &cluster.profile.context);
        let mut page = Page::for_stream(&std::io::stderr());
        page.line(BOLD, &format!("{target} on {context}, for {}.", left(deadline)))
            .line(DIM, "What it shows is recorded for approvers. Press Enter if there is no prompt; `exit` ends it.");
        terminal::show(&page);
        relay::run(process, left(deadline).duration() + LINGER).await?;
        let why = if left(deadline).as_secs() > 1 { "You have left the shell." } else { "The shell's time is up." };
        check_outcome(&cluster, &mut request).await?;
        let mut page = Page::for_stream(&std::io::stderr());
        page.line(DIM, "")
            .line(BOLD, why)
            .line(DIM, "To read its transcript, and perhaps release it to the requester:");
        terminal::show(page.command(2, &format!("share {path}")));
        Ok(())
    }
}

/// Fails with the operator's message if the request has failed or was cancelled.
async fn check_outcome(cluster: &Cluster, request: &mut RemediationRequest) -> Result<()> {
    requests::follow(cluster, request, OUTCOME_TIMEOUT, |phase| phase.is_final()).await?;
    match &request.status {
        Some(status) if status.phase.is_final() && status.phase != RequestPhase::Succeeded => {
            let (path, message) = (target::path(request), text::escape(&status.message));
            Err(Error::user(format!("request {path} has ended as {:?}: {message}", status.phase)))
        }
        _ => Ok(()),
    }
}

fn left(deadline: Instant) -> Span {
    Span::seconds(deadline.saturating_duration_since(Instant::now()).as_secs().try_into().unwrap_or(u32::MAX))
}

/// Waits until the operator has published the shell.
async fn opened(cluster: &Cluster, mut request: RemediationRequest) -> Result<(Transcript, Shell)> {
    let path = target::path(&request);
    // A signature of a moment ago may not show yet.
    requests::follow(cluster, &mut request, Span::seconds(5), |phase| phase != RequestPhase::AwaitingApproval).await?;
    if request.phase() == RequestPhase::AwaitingApproval {
        return Err(Error::user(format!("request {path} still waits for signatures"))
            .hint(&format!("Sign it with `kubectl countersign approve {path}`.")));
    }
    loop {
        if let Some(status) = request.status.as_ref().filter(|status| status.phase.is_final()) {
            return Err(Error::user(format!("request {path} has ended as {:?}: {}", status.phase, status.message)));
        }
        if let Some(transcript) = shell::transcript(cluster, &request).await?
            && let Some(place) = transcript.spec.shell.clone()
        {
            return Ok((transcript, place));
        }
        tokio::time::sleep(ASK_EVERY).await;
        request = requests::get(cluster, &path.parse()?).await?;
    }
}

/// The right arrives once the operator has written the audit entry.
async fn enter(cluster: &Cluster, place: &Shell, deadline: Instant) -> Result<AttachedProcess> {
    let pods = cluster.api::<Pod>(place.pod.namespace.as_deref().unwrap_or_default());
    let options = AttachParams::interactive_tty().container(&place.container).max_stdout_buf_size(64 << 10);
    loop {
        match pods.attach(&place.pod.name, &options).await {
            Err(refusal) if error::code(&refusal) == Some(403) && left(deadline).as_secs() > 0 => {
                tokio::time::sleep(ASK_EVERY).await;
            }
            connected => return Ok(connected?),
        }
    }
}
