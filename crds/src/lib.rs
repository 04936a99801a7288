//! Countersign's public formats: its resources, the agent's envelope and the audit.

pub mod action;
pub mod approval;
pub mod audit;
pub mod condition;
pub mod envelope;
pub mod evidence;
pub mod finding;
pub mod identity;
pub mod investigation;
pub mod manifests;
pub mod names;
pub mod plan;
pub mod policy;
pub mod reference;
pub mod request;
pub mod shell;
pub mod span;
pub mod text;
pub mod transcript;

pub use action::{Action, ActionKind};
pub use approval::{Approval, ApprovalSpec, Decision, Signature, Terms};
pub use condition::{Condition, Progress};
pub use evidence::{Evidence, EvidenceSpec};
pub use finding::{Finding, NotChecked, Quote, Severity};
pub use identity::{Identity, Requester};
pub use investigation::{Check, Investigation, InvestigationPhase, InvestigationSpec, InvestigationStatus, LogOptions};
pub use plan::Plan;
pub use policy::{CountersignPolicy, PolicySpec};
pub use reference::{NameRef, ObjectRef, Target};
pub use request::{RemediationRequest, RequestPhase, RequestSpec, RequestStatus};
pub use span::Span;
pub use transcript::{PodTranscript, Transcript, TranscriptSpec};

/// For `skip_serializing_if`: a field left at its default stays out of seals, so adding one breaks none.
pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
