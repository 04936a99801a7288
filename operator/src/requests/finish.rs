//! Ends a request: records its outcome, publishes the final status, cleans up, and deletes it after its TTL.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use countersign_crds::{Approval, RemediationRequest, RequestPhase, RequestStatus, condition};
use kube::{
    Api, Resource, ResourceExt,
    api::{DeleteParams, Preconditions},
};

use super::{
    ledger::{self, Ledger, MAX_DETAIL_BYTES, detail},
    owned,
    reconcile::{Follower, Next, Pass, until},
    retention, status, transcript,
};
use crate::{
    actions::{Finish, Output, leftovers},
    api, clock,
    context::Context,
    ending::{Ending, Halt},
    seal::Stamped,
    signers,
};

impl Pass<'_> {
    pub async fn end(&mut self, finish: Finish) -> Result<Next, Halt> {
        let Finish { mut ending, output } = finish;
        let (mut sha256, mut outputs) = (String::new(), BTreeMap::new());
        if let Some(output) = &output {
            sha256 = transcript::hash(output);
            match self.store(output, &mut outputs).await {
                // A quota or a policy must not keep the outcome from the audit, nor a debug pod alive.
                Err(Halt::Api(refused)) if refused.is_rejection() => {
                    ending.message += "; the API server refused to store its output";
                    ending.detail = refused.to_string();
                }
                stored => stored?,
            }
        }
        if ending.phase == RequestPhase::Cancelled {
            // A cancelled action stops even if its outcome cannot be recorded yet.
            leftovers::remove(self.ledger.context, self.ledger.uid).await?;
        }
        let recorded = match self.audit_error.take() {
            Some(error) => Err(error),
            None => self.ledger.record_end(&ending, sha256, outputs).await,
        };
        match recorded {
            Ok(()) => self.memory.finish = None,
            // Where nothing ran, the request ends without waiting for the audit. `settle` records it later.
            Err(_) if self.ledger.intent().is_none() || ending.phase == RequestPhase::Expired => {
                let mut status = status::at(&self.ledger, &self.request, ending.phase, ending.reason, &ending.message);
                status.untrusted_detail = self.ledger.context.redactor.line(&ending.detail, MAX_DETAIL_BYTES);
                self.publish(status).await?;
                self.memory.unrecorded = Some(ending);
            }
            Err(error) => return Err(error.into()),
        }
        self.settle().await
    }

    /// Notes in `outputs` the name of each object that it has written.
    async fn store(&self, output: &Output, outputs: &mut BTreeMap<String, String>) -> Result<(), Halt> {
        let kept = transcript::keep(&self.ledger, &self.request, output).await?;
        outputs.insert(detail::TRANSCRIPT.into(), kept.name_any());
        if self.request.spec.share_output {
            outputs
                .insert(detail::EVIDENCE.into(), transcript::release(&self.ledger, &self.request, &kept).await?.name);
        }
        Ok(())
    }

    /// Closes the Approval and stores the final `status`.
    async fn publish(&mut self, status: RequestStatus) -> Result<(), Halt> {
        let context = self.ledger.context;
        if let Some(reference) = &status.approval_ref {
            let namespace = self.request.namespace().unwrap_or_default();
            if let Some(approval) = get_approval(context, &namespace, &reference.name, self.ledger.uid).await? {
                status::close(&context.client, &approval, status.phase, &status.message).await?;
            }
        }
        status::write(&self.ledger, &mut self.request, status.clone()).await?;
        tracing::info!(phase = ?status.phase, reason = status.reason, "the request has ended");
        let is_warning = status.phase != RequestPhase::Succeeded;
        context.notifier.event(
            self.request.object_ref(&()),
            is_warning,
            &format!("{:?}", status.phase),
            status.message,
        );
        Ok(())
    }

    /// Cleans up, publishes the outcome, serves a later share, and deletes the request after its TTL.
    pub async fn settle(&mut self) -> Result<Next, Halt> {
        let context = self.ledger.context;
        let is_new = !self.request.phase().is_final();
        if !is_new {
            self.record_published_outcome().await?;
        }
        let lent_until = leftovers::settle(context, self.ledger.uid, is_new).await?;
        let mut status = self.request.status.clone().unwrap_or_default();
        if is_new {
            let end = self.ledger.end().ok_or(Halt::Again("the audit was replaced"))?;
            status = status::ended(&self.ledger, &self.request, &end);
            self.publish(status.clone()).await?;
        } else if status.transcript_ref.is_some() && status.evidence_ref.is_none() {
            status.evidence_ref = transcript::release_if_shared(&self.ledger, &self.request).await?;
            status::write(&self.ledger, &mut self.request, status.clone()).await?;
        }
        if let Some(lent_until) = lent_until {
            return Ok(until(lent_until));
        }
        let ttl = TimeDelta::seconds(self.request.spec.ttl_seconds_after_finished.into());
        let delete_at = condition::finished_at(&status.conditions).unwrap_or_else(|| self.request.created()) + ttl;
        if clock::now() < delete_at {
            return Ok(until(delete_at));
        }
        let preconditions = Preconditions { uid: Some(self.ledger.uid.into()), resource_version: None };
        let requests = owned::api::<RemediationRequest>(context, &self.request);
        api::call(requests.delete(&self.request.name_any(), &DeleteParams::background().preconditions(preconditions)))
            .await?;
        // The next pass finds it gone, and deletes its Approval if that is unsigned.
        Ok(Next::AT_ONCE)
    }

    /// Gives the audit the outcome of a request whose status is final, if the audit was unwritable or restored.
    async fn record_published_outcome(&mut self) -> Result<(), Halt> {
        if self.memory.unrecorded.is_none() && !self.ledger.is_open() {
            return Ok(());
        }
        self.read_signatures().await?;
        if let Some(error) = self.audit_error.take() {
            return Err(error.into());
        }
        let ending = self.memory.unrecorded.clone().unwrap_or_else(|| Ending::copied_from_status(self.request.phase()));
        self.ledger.record_end(&ending, String::new(), BTreeMap::new()).await?;
        self.memory.unrecorded = None;
        Ok(())
    }
}

impl Follower {
    /// A deleted request still gets its outcome, and leaves only what the retention keeps.
    pub async fn abandon(&self) -> Result<Next, Halt> {
        let context = &*self.context;
        self.locks.clear_blocked(&self.uid);
        leftovers::remove(context, &self.uid).await?;
        let plan = ledger::find_plan(context, &self.uid);
        let planned_name = plan.as_ref().and_then(|plan| ledger::noted(plan, detail::APPROVAL));
        let approval = match planned_name.or(self.memory.approval_name.as_deref()) {
            Some(name) => {
                get_approval(context, self.name.namespace.as_deref().unwrap_or_default(), name, &self.uid).await?
            }
            None => None,
        };
        if let Some(ledger) = Ledger::of_deleted(context, &self.locks, &self.uid) {
            let closed_as = approval.as_ref().and_then(|approval| approval.status.as_ref()?.outcome);
            let ending = match (&self.memory.unrecorded, closed_as, ledger.intent()) {
                (Some(ending), ..) => ending.clone(),
                (None, Some(phase), _) => Ending::copied_from_status(phase),
                (None, None, Some(_)) => Ending::failed(
                    "Abandoned",
                    "the request was deleted after its action had begun, so the result is unverified",
                ),
                (None, None, None) => Ending::new(
                    RequestPhase::Expired,
                    "Withdrawn",
                    "the request was deleted before any recorded action",
                ),
            };
            if let Some(approval) = &approval {
                ledger.record_signatures(approval, &signers::genuine(approval, context)).await?;
            }
            ledger.record_end(&ending, String::new(), BTreeMap::new()).await?;
        }
        if let Some(approval) = &approval {
            if let Some(end) = ledger::find_end(context, &self.uid) {
                let phase = end.record.outcome.unwrap_or(RequestPhase::Failed);
                status::close(&context.client, approval, phase, &end.record.summary).await?;
            }
            retention::delete_if_unsigned(context, approval).await?;
        }
        Ok(Next::Gone)
    }
}

/// The Approval `name`, if it belongs to the request with `request_uid`.
async fn get_approval(
    context: &Context,
    namespace: &str,
    name: &str,
    request_uid: &str,
) -> Result<Option<Approval>, api::Error> {
    let found = api::call(Api::<Approval>::namespaced(context.client.clone(), namespace).get_opt(name)).await?;
    Ok(found.filter(|approval| approval.spec.request.uid == request_uid))
}
