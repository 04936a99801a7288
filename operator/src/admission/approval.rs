//! Admits a person's update of an Approval: a signature, a cancellation, or a dry run that reveals the whole diff.

use std::time::Duration;

use chrono::SubsecRound;
use countersign_crds::{
    ActionKind, Approval, Decision, Identity, ObjectRef, RemediationRequest, approval::Cancellation, names, text,
};
use kube::{Api, ResourceExt};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    hygiene,
    review::{Accepted, Call, Refusal},
};
use crate::{
    access::Right,
    api, clock,
    context::Context,
    ending::Halt,
    gate,
    seal::{Stamped, Statement},
    signers::{self, Verdict, VerifiedSignature},
};

/// Below the webhook's default timeout.
const REVEAL_TIMEOUT: Duration = Duration::from_secs(8);

/// All that a signer may write.
#[derive(Default, Deserialize)]
#[serde(default)]
struct ApprovalUpdate {
    decision: Decision,
    comment: String,
    cancelled: bool,
    reveal: bool,
    signatures: Vec<Value>,
}

pub async fn admit(context: &Context, call: &Call) -> Result<Accepted, Refusal> {
    let update: ApprovalUpdate = call.spec()?;
    let approval: Approval = call.stored()?;
    call.check_only_changes(
        &["decision", "comment", "cancelled", "reveal", "signatures"],
        "set only spec.decision, spec.comment or spec.cancelled",
    )?;
    let stored = &call.old_object["spec"];
    // A copy saved before the latest signature lacks it, which is harmless.
    if !update.signatures.iter().all(|given| stored["signatures"].as_array().is_some_and(|known| known.contains(given)))
    {
        return Err(Refusal::forbidden("spec.signatures is written by admission; set spec.decision instead"));
    }
    if update.reveal {
        return reveal(context, call, approval).await;
    }
    if update.cancelled && !approval.spec.cancelled {
        return cancel(context, call, approval).await;
    }
    let unchanged = || call.with_spec_only(stored.clone());
    match (approval.spec.decision, update.decision) {
        (Decision::Pending, Decision::Pending) if update.comment.is_empty() => Ok(unchanged()),
        (Decision::Pending, Decision::Pending) => {
            Err(Refusal::invalid("a comment is kept with a signature; set spec.decision to Approved or Denied too"))
        }
        (Decision::Pending, _) => sign(context, call, approval, update).await,
        (old, new) if old == new && (update.comment.is_empty() || update.comment == approval.spec.comment) => {
            Ok(unchanged().warning(format!("this was already {old:?}, so nothing has changed")))
        }
        (old, _) => Err(Refusal::forbidden(format!(
            "the decision {old:?} is final; set spec.cancelled to stop the request, or ask for a new one"
        ))),
    }
}

async fn sign(
    context: &Context,
    call: &Call,
    mut approval: Approval,
    update: ApprovalUpdate,
) -> Result<Accepted, Refusal> {
    check_open_to_caller(context, call, &approval).await?;
    if clock::now() > approval.spec.terms.decide_by {
        let decide_by = approval.spec.terms.decide_by;
        return Err(Refusal::forbidden(format!("this Approval expired at {decide_by}; ask for a new request")));
    }
    hygiene::check_printable("spec.comment", &json!(update.comment))?;
    let mut signatures = signers::genuine(&approval, context);
    let quorum = approval.spec.terms.quorum;
    if update.decision == Decision::Approved {
        check_groups(call, &approval)?;
        if signatures.iter().any(|earlier| signers::same_person(&earlier.identity, &call.user)) {
            return Err(Refusal::forbidden(format!(
                "you have already signed; the quorum is {quorum} different people, so ask another"
            )));
        }
    }
    let time = clock::now().trunc_subsecs(3);
    let mut signature =
        VerifiedSignature::new(&call.user, update.decision, update.comment.clone(), time, &context.keys)
            .map_err(|error| Refusal::unavailable(format!("{error}; try again")))?;
    if !call.dry_run {
        signature.stored.seal = Statement::signature(&approval, &signature.stored).seal(&context.keys);
    }
    signatures.push(signature);

    let verdict = signers::count(&approval.spec.terms, &signatures);
    let count = signatures.len();
    approval.spec.signatures = signatures.into_iter().map(|signature| signature.stored).collect();
    if let Verdict::Open { .. } = verdict {
        // The comment stays with its signature only, or the next signer would inherit it.
        let warning = format!(
            "your signature is {count} of the {quorum} that the quorum needs; the decision stays Pending until the rest have signed"
        );
        return Ok(call.with_spec_only(json!(approval.spec)).warning(warning));
    }
    approval.spec.decision = update.decision;
    approval.spec.comment = update.comment;
    Ok(call.with_spec_only(json!(approval.spec)))
}

/// Whoever may deny a request may cancel it.
async fn cancel(context: &Context, call: &Call, mut approval: Approval) -> Result<Accepted, Refusal> {
    check_open_to_caller(context, call, &approval).await?;
    let mut cancellation = Cancellation { username: call.user.username.clone(), seal: String::new() };
    if !call.dry_run {
        cancellation.seal = Statement::cancellation(&approval, &cancellation.username).seal(&context.keys);
    }
    approval.spec.cancelled = true;
    approval.spec.cancellation = Some(cancellation);
    Ok(call.with_spec_only(json!(approval.spec)))
}

/// Computes the plan again and returns the signers' rendering of its diff. Only the caller of a dry run sees it.
async fn reveal(context: &Context, call: &Call, mut approval: Approval) -> Result<Accepted, Refusal> {
    if !call.dry_run {
        return Err(Refusal::invalid("spec.reveal would store the diff where agents read it; add --dry-run=server"));
    }
    let (request, requester) = check_open_to_caller(context, call, &approval).await?;
    check_groups(call, &approval)?;
    let plan = gate::recompute_plan(context, &request, &requester, &approval);
    approval.spec.plan.diff = match tokio::time::timeout(REVEAL_TIMEOUT, plan).await {
        Ok(Ok(plan)) => plan.signer_diff,
        Ok(Err(Halt::End(_))) => {
            return Err(Refusal::invalid(
                "the target or the policy changed after the plan was made; ask for a new request",
            ));
        }
        Ok(Err(_)) | Err(_) => return Err(Refusal::unavailable("the operator could not compute the plan; try again")),
    };
    Ok(call.with_spec_only(json!(approval.spec)))
}

fn check_groups(call: &Call, approval: &Approval) -> Result<(), Refusal> {
    signers::check_groups(&approval.spec.terms, &call.user).map_err(|outsider| Refusal::forbidden(outsider.to_string()))
}

/// Checks that the Approval is genuine, that its request has not ended, and that the caller may decide on it.
async fn check_open_to_caller(
    context: &Context,
    call: &Call,
    approval: &Approval,
) -> Result<(RemediationRequest, Identity), Refusal> {
    let spec = &approval.spec;
    check_open(context, approval)?;
    let (request, requester) =
        check_signer(context, call, spec.plan.action, &spec.plan.target, &call.namespace, &spec.request.name).await?;
    if request.phase().is_final() || request.spec.cancelled {
        return Err(Refusal::forbidden("its request has ended or is being cancelled; ask for a new request"));
    }
    Ok((request, requester))
}

/// Checks that the caller is a person, not the requester, and holds the verb `approve` right now. Returns the request
/// that the reviewed object belongs to, and its requester.
pub async fn check_signer(
    context: &Context,
    call: &Call,
    action: ActionKind,
    target: &ObjectRef,
    request_namespace: &str,
    request_name: &str,
) -> Result<(RemediationRequest, Identity), Refusal> {
    let right = Right::to_approve(action, target);
    let requests = Api::<RemediationRequest>::namespaced(context.client.clone(), request_namespace);
    let (request, is_allowed) =
        tokio::try_join!(api::call(requests.get_opt(request_name)), context.access.may(&call.user, &right))?;
    let request_uid = call.old_object["metadata"]["labels"][names::REQUEST_LABEL].as_str();
    let request = request.filter(|request| request.uid().as_deref() == request_uid);
    let request = request.ok_or_else(|| {
        Refusal::forbidden("its request was deleted, so it can no longer be changed or shared; ask for a new request")
    })?;
    let stamp = request.requester(context);
    let stamp = stamp.map_err(|_| Refusal::forbidden("its request failed seal verification; ask for a new request"))?;
    let requester = stamp.identity.clone();
    signers::check_person(&context.config.signers, &call.user, &requester)
        .map_err(|why| Refusal::forbidden(why.to_string()))?;
    if is_allowed {
        return Ok((request, requester));
    }
    let (who, resource) = (text::quote(&call.user.username), &right.resource);
    Err(Refusal::forbidden(match &right.namespace {
        Some(namespace) => format!(
            "{who} lacks the verb approve on {resource} in {}; ask for the role countersign-approver there",
            text::quote(namespace)
        ),
        None => format!(
            "{who} lacks the verb approve on {resource} cluster-wide, which an action on a node needs; ask for the role countersign-node-approver"
        ),
    }))
}

fn check_open(context: &Context, approval: &Approval) -> Result<(), Refusal> {
    let spec = &approval.spec;
    if !Statement::approval(&context.cluster, spec).bears(&spec.seal, &context.keys) {
        return Err(Refusal::forbidden(
            "this Approval is not as the operator wrote it, so its plan cannot be trusted; ask for a new request",
        ));
    }
    if let Some(outcome) = approval.status.as_ref().and_then(|status| status.outcome) {
        return Err(Refusal::forbidden(format!("its request has already ended as {outcome:?}; ask for a new request")));
    }
    if spec.cancelled {
        return Err(Refusal::forbidden("its request is being cancelled; ask for a new request"));
    }
    Ok(())
}
