//! Mirrors a request's progress in its status, and its outcome in its Approval.

use countersign_crds::{
    Approval, ObjectRef, RemediationRequest, RequestPhase, RequestStatus, approval::ApprovalStatus, audit::Entry,
};
use kube::{
    Api, Client, ResourceExt,
    api::{Patch, PatchParams},
};
use serde_json::json;

use super::{
    ledger::{self, Ledger, detail},
    owned,
};
use crate::{api, clock};

pub fn reference(request: &RemediationRequest) -> ObjectRef {
    ObjectRef::new("RemediationRequest", &request.namespace().unwrap_or_default(), &request.name_any())
}

pub fn at(
    ledger: &Ledger<'_>,
    request: &RemediationRequest,
    phase: RequestPhase,
    reason: &str,
    message: &str,
) -> RequestStatus {
    let previous = request.status.as_ref().map_or(&[][..], |status| &status.conditions);
    let generation = request.metadata.generation;
    let planned = ledger.plan().and_then(|plan| ledger::noted_ref(&plan, detail::APPROVAL));
    RequestStatus {
        phase,
        reason: reason.into(),
        message: message.into(),
        observed_generation: generation,
        action: ledger.about().action,
        target: ledger.about().target.clone(),
        // It stays if the audit is lost, as evidence that the request was planned.
        approval_ref: planned.or_else(|| request.status.as_ref()?.approval_ref.clone()),
        conditions: phase.progress().conditions(reason, message, generation, previous, clock::now()),
        ..RequestStatus::default()
    }
}

/// The status that the audit's last entry about the request calls for.
pub fn ended(ledger: &Ledger<'_>, request: &RemediationRequest, end: &Entry) -> RequestStatus {
    RequestStatus {
        untrusted_detail: end.record.untrusted_detail.clone(),
        transcript_ref: ledger::noted_ref(end, detail::TRANSCRIPT),
        evidence_ref: ledger::noted_ref(end, detail::EVIDENCE),
        ..at(
            ledger,
            request,
            end.record.outcome.unwrap_or(RequestPhase::Failed),
            &end.record.reason,
            &end.record.summary,
        )
    }
}

/// Stores `status` and puts it in `request`, unless the stored phase is no longer that of `request`.
///
/// That compare-and-swap keeps a former leader from moving a phase backwards or out of a final one.
pub async fn write(
    ledger: &Ledger<'_>,
    request: &mut RemediationRequest,
    status: RequestStatus,
) -> Result<(), api::Error> {
    if request.status.as_ref() == Some(&status) {
        return Ok(());
    }
    let same_phase = match &request.status {
        Some(stored) => json!({"op": "test", "path": "/status/phase", "value": stored.phase}),
        None => json!({"op": "test", "path": "/status", "value": null}),
    };
    let operations = json!([
        {"op": "test", "path": "/metadata/uid", "value": ledger.uid},
        same_phase,
        {"op": "add", "path": "/status", "value": status},
    ]);
    let requests = owned::api::<RemediationRequest>(ledger.context, request);
    api::call(async {
        let patch = Patch::<()>::Json(serde_json::from_value(operations).map_err(kube::Error::SerdeError)?);
        requests.patch_status(&request.name_any(), &PatchParams::default(), &patch).await
    })
    .await?;
    request.status = Some(status);
    Ok(())
}

/// Takes the Approval out of the approvers' inbox. An outcome that it already has stays.
pub async fn close(client: &Client, approval: &Approval, phase: RequestPhase, message: &str) -> Result<(), api::Error> {
    if approval.status.as_ref().is_some_and(|status| status.outcome.is_some()) {
        return Ok(());
    }
    let closed = ApprovalStatus { outcome: Some(phase), message: message.into() };
    let approvals = Api::<Approval>::namespaced(client.clone(), &approval.namespace().unwrap_or_default());
    let uid = approval.uid().unwrap_or_default();
    api::call(async {
        approvals
            .patch_status(&approval.name_any(), &PatchParams::default(), &api::replacing_status(&uid, None, &closed)?)
            .await
    })
    .await
    .map(drop)
}
