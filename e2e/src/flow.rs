//! The steps of the main job, as a user takes them.

use anyhow::{Context, Result, ensure};
use countersign_crds::{
    Approval, Investigation, InvestigationPhase, InvestigationStatus, RemediationRequest, RequestPhase, RequestStatus,
};
use serde_json::{Value, json};

use crate::{Cmd, User};

impl User {
    /// Creates an Investigation with this `spec`, and waits until it has completed or failed.
    pub fn investigate(&self, name: &str, spec: Value) -> Result<InvestigationStatus> {
        self.create(&Investigation::new(name, serde_json::from_value(spec)?))?;
        let finished = self.wait_for(name, "finish", |it: &Investigation| {
            it.status.as_ref().is_some_and(|status| status.phase != InvestigationPhase::Pending)
        })?;
        finished.status.context("no status")
    }

    /// `kubectl apply` of a RemediationRequest with this `spec.action`.
    pub fn request(&self, name: &str, action: Value) -> Cmd {
        self.apply(json!({
            "apiVersion": "countersign.dev/v1alpha1",
            "kind": "RemediationRequest",
            "metadata": {"name": name},
            "spec": {"reason": "a scenario asks for it", "action": action},
        }))
    }

    /// Makes a request, and waits for the Approval with its plan.
    pub fn propose(&self, name: &str, action: Value) -> Result<Approval> {
        self.request(name, action).ok()?;
        self.approval_of(name)
    }

    /// Waits until a request awaits approval, and returns its Approval.
    pub fn approval_of(&self, request: &str) -> Result<Approval> {
        let status = self.reaches(request, RequestPhase::AwaitingApproval)?;
        self.get(&status.approval_ref.context("the request names no Approval")?.name)
    }

    /// The `kubectl patch` that sets a decision: `Approved` or `Denied`.
    pub fn sign(&self, approval: &Approval, decision: &str) -> Cmd {
        let metadata = &approval.metadata;
        let object = format!("approval/{}", metadata.name.as_deref().unwrap_or_default());
        self.patch(&object, json!({"spec": {"decision": decision}})).arg("--namespace").args(&metadata.namespace)
    }

    /// Waits until a request is in `phase`. It fails at once if the request ends otherwise.
    pub fn reaches(&self, request: &str, phase: RequestPhase) -> Result<RequestStatus> {
        let seen = self.wait_for(request, &format!("be {phase:?}"), |it: &RemediationRequest| {
            it.status.as_ref().is_some_and(|status| status.phase == phase || status.phase.is_final())
        })?;
        let status = seen.status.context("no status")?;
        let RequestStatus { phase: ended, reason, message, .. } = &status;
        ensure!(*ended == phase, "{request} should be {phase:?}, but ended {ended:?} ({reason}): {message}");
        Ok(status)
    }
}
