//! The one way to a client that changes workloads.

use std::time::{Duration, Instant};

use countersign_crds::{Approval, Identity, RemediationRequest, RequestPhase};
use futures::future::try_join_all;
use kube::Client;

use crate::{
    access::Right,
    actions::{Draft, Purpose, Write},
    api, clock,
    context::Context,
    ending::{Ending, Halt, refuse},
    planning::{self, Derived},
    requests::{
        guards,
        ledger::{Intent, Ledger},
    },
    seal::Statement,
    signers::{self, Verdict, VerifiedSignature},
};

/// Shorter than the Lease, so that a leader that was frozen cannot act on what it checked before.
const GOOD_FOR: Duration = Duration::from_secs(10);

/// Writes on behalf of one signed, recorded request.
pub struct Writer {
    client: Client,
    request_uid: String,
    issued: Instant,
}

impl Writer {
    /// For calls that are not a [`Write`]. Ask again before each one.
    pub fn client(&self) -> Result<&Client, Halt> {
        if self.issued.elapsed() > GOOD_FOR {
            return Err(Halt::Again("the gate's checks have grown too old to act on"));
        }
        Ok(&self.client)
    }

    /// Sends one write, with its preconditions and the request's marker.
    pub async fn send(&self, write: &Write) -> Result<(), Halt> {
        write.send(self.client()?, &self.request_uid).await.map(drop).map_err(|error| match error.code() {
            Some(409) => Halt::Again("the target changed between reading and writing"),
            _ if error.is_rejection() => Ending::failed("Rejected", format!("the API server refused to {write}"))
                .because(error.to_string())
                .into(),
            _ => error.into(),
        })
    }
}

/// Proof that people signed exactly this plan, and that the audit says so. It cannot be made or copied elsewhere.
pub struct Signed {
    draft: Draft,
    writer: Writer,
}

impl Signed {
    pub fn open(self) -> (Draft, Writer) {
        (self.draft, self.writer)
    }
}

/// Checks everything again, records the intent, and only then lets the action run.
///
/// `recovering` says that the caller saw an intent, and then saw that its write never landed.
pub async fn admit(
    ledger: &Ledger<'_>,
    request: &RemediationRequest,
    requester: &Identity,
    approval: &Approval,
    recovering: bool,
) -> Result<Signed, Halt> {
    let (context, issued) = (ledger.context, Instant::now());
    if !Statement::approval(&context.cluster, &approval.spec).bears(&approval.spec.seal, &context.keys) {
        return refuse("Tampered", "the Approval was changed behind admission's back; create the request again");
    }
    let (signatures, fresh) = tokio::join!(
        still_entitled(context, approval, requester),
        recompute_plan(context, request, requester, approval)
    );
    let signatures = signatures?;
    match signers::count(&approval.spec.terms, &signatures) {
        Verdict::Approved { start_by } if clock::now() < start_by => {}
        Verdict::Approved { .. } => return Err(Halt::Again("the time to start has passed")),
        Verdict::Open { .. } | Verdict::Denied => {
            return refuse(
                "SignerRevoked",
                "a signer may no longer sign this, so nothing ran; create the request again",
            );
        }
    }
    let fresh = fresh?;
    if !recovering && fresh.draft.writes.iter().any(|write| write.has_marker(ledger.uid)) {
        return Err(Ending::outcome_unknown("the target has this request's marker, but the audit has no intent").into());
    }

    let _turn = ledger.locks.execution.lock().await;
    guards::may_act(ledger, &fresh.plan.target, &fresh.rules)?;
    let claimed = ledger.record_intent(&fresh, &approval.spec.digest, &signatures).await?;
    if !(claimed || recovering) || ledger.end().is_some() {
        return Err(Halt::Again("another replica has claimed this request"));
    }
    Ok(Signed {
        draft: fresh.draft,
        writer: Writer { client: context.client.clone(), request_uid: ledger.uid.into(), issued },
    })
}

/// Lets an action of several steps go on. Its authority is the recorded intent, which only the gate writes.
pub fn resume(context: &Context, intent: &Intent) -> Writer {
    Writer { client: context.client.clone(), request_uid: intent.request_uid().into(), issued: Instant::now() }
}

/// The genuine signatures whose signers could sign again right now.
async fn still_entitled(
    context: &Context,
    approval: &Approval,
    requester: &Identity,
) -> Result<Vec<VerifiedSignature>, api::Error> {
    let right = &Right::to_approve(approval.spec.plan.action, &approval.spec.plan.target);
    let reviews = signers::genuine(approval, context).into_iter().map(|signature| async move {
        let entitled = signers::check_person(&context.config.signers, &signature.identity, requester).is_ok()
            && signers::check_groups(&approval.spec.terms, &signature.identity).is_ok()
            && context.access.may(&signature.identity, right).await?;
        Ok::<_, api::Error>(entitled.then_some(signature))
    });
    Ok(try_join_all(reviews).await?.into_iter().flatten().collect())
}

/// Computes the plan from the live cluster. Ends the request as Stale unless it has the digest of `approval`.
pub async fn recompute_plan(
    context: &Context,
    request: &RemediationRequest,
    requester: &Identity,
    approval: &Approval,
) -> Result<Derived, Halt> {
    let fresh = planning::derive(context, request, requester, Purpose::Gate(&approval.spec.plan)).await;
    let chain = approval.spec.request.audit_chain.as_deref();
    let stale = |reason, why: &str| Ending::new(RequestPhase::Stale, reason, format!("nothing ran, because {why}"));
    let again = "changed after the plan was made; create the request again";
    match fresh {
        Ok(fresh) if fresh.digest.bind_to_chain(chain).bears(&approval.spec.digest, &context.keys) => Ok(fresh),
        Ok(fresh) => {
            let signed = &approval.spec.terms;
            let terms = fresh.rules.terms(signed.decide_by - fresh.rules.decide_within.delta());
            Err(if terms == *signed && fresh.rules.refused_by.is_none() {
                stale("PlanChanged", &format!("the target or the policy {again}"))
            } else {
                stale("PolicyChanged", &format!("the policy {again}"))
            }
            .into())
        }
        Err(Halt::End(refusal)) => Err(stale("PlanChanged", &format!("the plan no longer holds: {}", refusal.message))
            .because(refusal.detail)
            .into()),
        Err(other) => Err(other),
    }
}
