//! Proposing a change, and following what becomes of it.

pub mod approvals;
pub mod flags;
pub mod view;

use countersign_crds::{
    Action, Approval, Decision, Investigation, RemediationRequest, RequestPhase, RequestSpec, RequestStatus, Span,
    envelope::{Envelope, Render, Untrusted},
    text,
};
use kube::{
    ResourceExt,
    api::{ObjectMeta, Patch, PatchParams, PostParams},
};
use serde_json::json;

use crate::{
    cluster::Cluster,
    error::{self, Error, Result},
    target::{self, Named},
    watch,
};

/// How long a wait lasts unless the caller says. Clients of agents end a call after about a minute.
pub const AGENT_WAIT: Span = Span::seconds(50);
pub const PERSON_WAIT: Span = Span::minutes(15);

/// A request, with its plan once there is one.
pub struct Standing {
    pub request: RemediationRequest,
    pub approval: Option<Approval>,
}

/// What finding `number` (from 1) of an Investigation suggests; without a number, the only suggestion.
pub async fn suggested(cluster: &Cluster, named: &Named, number: Option<usize>) -> Result<(String, RequestSpec)> {
    let api = cluster.api::<Investigation>(named.namespace_or(&cluster.profile.namespace));
    let investigation = cluster.within(async { Ok(api.get(&named.name).await?) }).await?;
    let findings = investigation.status.iter().flat_map(|status| &status.findings);
    let suggestions: Vec<_> =
        (1..).zip(findings).filter_map(|(at, it)| Some((at, it, it.suggestion.as_ref()?))).collect();
    let chosen: Vec<_> = suggestions.iter().filter(|(at, ..)| number.is_none_or(|number| number == *at)).collect();
    let [(_, finding, action)] = chosen[..] else {
        let numbers: Vec<_> = suggestions.iter().map(|(at, ..)| at.to_string()).collect();
        return Err(Error::user(match numbers.is_empty() {
            true => "no finding of this Investigation suggests an action".into(),
            false => format!("name a finding that suggests an action: {}", numbers.join(" or ")),
        }));
    };
    let reason = text::line(&format!("{}: {}", finding.code, finding.summary), 500);
    let spec = RequestSpec { investigation: Some(named.name.clone()), ..RequestSpec::new(reason, (*action).clone()) };
    Ok((finding.cause.namespace.clone().or(investigation.namespace()).unwrap_or_default(), spec))
}

/// Where a request goes: beside its target, so that the approvers of that namespace see it.
pub fn home<'a>(cluster: &'a Cluster, namespace: &'a str, action: &'a Action) -> &'a str {
    let named = match action {
        Action::NodeDebug(_) | Action::Cordon(_) | Action::Uncordon(_) | Action::Drain(_) => {
            return &cluster.profile.cluster_namespace;
        }
        Action::Rollback(it) => &it.target.namespace,
        Action::Restart(it) | Action::Delete(it) => &it.target.namespace,
        Action::Scale(it) => &it.target.namespace,
        Action::SetResources(it) => &it.target.namespace,
        Action::EditConfigMap(it) => &it.namespace,
        Action::Exec(it) | Action::DebugContainer(it) => &it.namespace,
        Action::ReadSecret(it) => &it.namespace,
    };
    named.as_deref().unwrap_or(namespace)
}

/// Creates the request, pinned, and waits for its plan or refusal.
pub async fn submit(cluster: &Cluster, namespace: &str, mut spec: RequestSpec) -> Result<RemediationRequest> {
    if spec.reason.trim().is_empty() || spec.reason.chars().count() > 500 || !text::is_printable(&spec.reason) {
        return Err(Error::user("give a reason for the signers: one line of printable text, at most 500 characters"));
    }
    let home = crate::global::namespace(home(cluster, namespace, &spec.action))?;
    let api = cluster.api::<RemediationRequest>(&home);
    let create = async {
        spec.cluster = cluster.pin().await?.ok_or_else(Cluster::cannot_pin)?;
        let stem = format!("{}-", spec.action.kind().subresource());
        let metadata = ObjectMeta { generate_name: Some(stem), ..ObjectMeta::default() };
        let created = api.create(&PostParams::default(), &RemediationRequest { metadata, spec, status: None }).await;
        created.map_err(|refusal| if home == namespace { refusal.into() } else { cluster.refused_beyond(refusal) })
    };
    let mut request = cluster.within(create).await?;
    follow(cluster, &mut request, cluster.profile.timeout, |phase| phase != RequestPhase::Pending).await?;
    if request.phase() == RequestPhase::Pending {
        let (path, timeout) = (target::path(&request), cluster.profile.timeout);
        return Err(Error::infra(format!("the operator did not plan request {path} within {timeout}"))
            .hint("The request stands; wait for it instead of asking again."));
    }
    Ok(request)
}

pub async fn get(cluster: &Cluster, named: &Named) -> Result<RemediationRequest> {
    let api = cluster.api::<RemediationRequest>(named.namespace_or(&cluster.profile.namespace));
    cluster.within(async { Ok(api.get(&named.name).await?) }).await
}

/// The request that `approval` answers.
pub async fn behind(cluster: &Cluster, approval: &Approval) -> Result<RemediationRequest> {
    let request =
        get(cluster, &Named { namespace: approval.namespace(), ..approval.spec.request.name.parse()? }).await?;
    if request.uid().as_ref() != Some(&approval.spec.request.uid) {
        return Err(Error::user("the request of this Approval was deleted"));
    }
    Ok(request)
}

/// Cancels `request` as its requester or else as a signer, and waits until it has ended.
pub async fn cancel(cluster: &Cluster, mut request: RemediationRequest) -> Result<RemediationRequest> {
    let namespace = request.namespace().unwrap_or_default();
    if request.phase().is_final() {
        return Err(Error::user(format!(
            "request {} has already ended as {:?}",
            target::path(&request),
            request.phase()
        )));
    }
    let patch = Patch::Merge(json!({"metadata": {"uid": request.uid()}, "spec": {"cancelled": true}}));
    let approval_name = request.status.as_ref().and_then(|status| Some(&status.approval_ref.as_ref()?.name));
    let update = async {
        let requests = cluster.api::<RemediationRequest>(&namespace);
        match (requests.patch(&request.name_any(), &PatchParams::default(), &patch).await, approval_name) {
            (Err(refusal), Some(name)) if error::code(&refusal) == Some(403) => {
                let approval = cluster.api::<Approval>(&namespace).get(name).await?;
                let cancelled = approvals::cancel(cluster, &approval).await;
                cancelled.map_err(|error| error.hint("Only the requester or an eligible signer can cancel a request."))
            }
            (patched, _) => Ok(patched.map(drop)?),
        }
    };
    cluster.within(update).await?;
    follow(cluster, &mut request, cluster.profile.timeout, RequestPhase::is_final).await?;
    Ok(request)
}

/// Keeps `request` current until its phase is `enough` or `limit` has passed.
pub async fn follow(
    cluster: &Cluster,
    request: &mut RemediationRequest,
    limit: Span,
    enough: impl Fn(RequestPhase) -> bool,
) -> Result<()> {
    let api = cluster.api(&request.namespace().unwrap_or_default());
    let watching = watch::until(&api, request, |request| enough(request.phase()));
    tokio::time::timeout(limit.duration(), watching).await.unwrap_or(Ok(()))
}

impl Standing {
    /// Adds the plan until its action starts.
    pub async fn of(cluster: &Cluster, request: RemediationRequest) -> Self {
        let waiting = request
            .status
            .as_ref()
            .filter(|status| matches!(status.phase, RequestPhase::Pending | RequestPhase::AwaitingApproval));
        let mut approval = None;
        if let Some(reference) = waiting.and_then(|status| status.approval_ref.as_ref()) {
            let api = cluster.api::<Approval>(&request.namespace().unwrap_or_default());
            // The request exists by now, and the caller must hear of it even if its plan cannot be read.
            approval = cluster.within(async { Ok(api.get(&reference.name).await?) }).await.ok();
        }
        Self { request, approval }
    }

    pub fn status(&self) -> RequestStatus {
        self.request.status.clone().unwrap_or_default()
    }

    /// The Approval is ahead of the status while the operator has not acted on a decision.
    fn decision(&self) -> Decision {
        self.approval.as_ref().map_or(Decision::Pending, |approval| approval.spec.decision)
    }

    fn is_cancelled(&self) -> bool {
        self.request.spec.cancelled || self.approval.as_ref().is_some_and(|approval| approval.spec.cancelled)
    }

    pub fn needs_signature(&self) -> bool {
        self.request.phase() == RequestPhase::AwaitingApproval
            && self.decision() == Decision::Pending
            && !self.is_cancelled()
    }

    pub fn message(&self) -> String {
        if self.request.phase() == RequestPhase::AwaitingApproval && !self.needs_signature() {
            return "the operator has not acted on that yet".into();
        }
        self.status().message
    }

    pub fn headline(&self) -> String {
        let status = self.status();
        let state = match status.phase {
            phase if !phase.is_final() && self.is_cancelled() => "is being cancelled",
            RequestPhase::AwaitingApproval if self.decision() == Decision::Denied => "was denied",
            RequestPhase::Pending | RequestPhase::AwaitingApproval if self.decision() == Decision::Approved => {
                "is signed and waits to start; nothing has changed yet"
            }
            RequestPhase::Pending => "is being planned",
            RequestPhase::AwaitingApproval => "waits for a person to sign; nothing has changed yet",
            RequestPhase::Executing => "is signed and runs",
            RequestPhase::Verifying => "has run and is being verified",
            RequestPhase::Succeeded => "succeeded",
            RequestPhase::Failed => "failed",
            RequestPhase::Denied => "was denied",
            RequestPhase::Expired => "expired",
            RequestPhase::Stale => "is stale and did not run",
            RequestPhase::Refused => "was refused",
            RequestPhase::Cancelled => "was cancelled",
        };
        format!("Request {} {state}.", target::path(&self.request))
    }

    /// The `NAMESPACE/NAME` of one of the request's own resources.
    pub fn beside(&self, reference: Option<countersign_crds::NameRef>) -> Option<String> {
        // It ends up in commands that people copy, and a status may be forged.
        let name = reference.map(|reference| reference.name).filter(|name| crate::global::is_name(name))?;
        Some(format!("{}/{name}", self.request.namespace()?))
    }

    pub fn envelope(&self) -> Envelope {
        let status = self.status();
        let mut content = format!("{}\n{}", self.headline(), text::escape(&self.message()));
        let mut untrusted = Untrusted::default();
        if !status.untrusted_detail.is_empty() {
            untrusted.push(&status.untrusted_detail);
        }
        if status.phase == RequestPhase::Refused {
            return Error::user(content).envelope().quoting(untrusted);
        }
        let approval = self.beside(status.approval_ref);
        if let Some(approval) = approval.as_ref().filter(|_| self.needs_signature()) {
            content += &format!("\nAsk a person to run: kubectl countersign approve {approval}");
        }
        if let Some(Approval { spec, .. }) = &self.approval {
            let warnings = spec.plan.warnings.iter().map(|warning| format!("warning: {warning}"));
            let diff = spec.plan.diff.iter().map(|line| format!("diff: {line}"));
            let mut lines = [format!("plan: {}", spec.plan.summary)].into_iter().chain(warnings).chain(diff);
            lines.all(|line| untrusted.push(&line));
        }
        let context = json!({
            "request": target::path(&self.request),
            "phase": status.phase,
            "finished": status.phase.is_final(),
            "reason": text::line(&status.reason, 64),
            "approval": approval,
            "evidence": self.beside(status.evidence_ref),
            "pin": self.request.spec.cluster,
        });
        Envelope::ok(Render::Agent, &content, Some(context)).quoting(untrusted)
    }
}
