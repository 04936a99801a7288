//! The webhook's decisions. It stamps requesters, takes signatures, and refuses all else that only the operator may write.

mod approval;
mod hygiene;
mod investigation;
mod policy;
mod quota;
mod request;
mod review;
mod stamp;
mod transcript;
mod visit;

use std::sync::Arc;

use countersign_crds::{
    ObjectRef,
    audit::{Kind, Record},
    text,
};

use self::review::{Accepted, Call, Operation, Refusal};
use crate::context::Context;

pub const KINDS: [&str; 7] =
    ["Investigation", "RemediationRequest", "Approval", "Evidence", "Transcript", "PodTranscript", "CountersignPolicy"];

pub struct Admission {
    context: Arc<Context>,
}

impl Admission {
    pub fn start(context: Arc<Context>) -> Self {
        Self { context }
    }

    /// Answers one AdmissionReview.
    pub async fn review(&self, body: &[u8]) -> Vec<u8> {
        let call = match Call::parse(body) {
            Ok(call) => call,
            Err(refusal) => return review::refuse("", &refusal),
        };
        let verdict = self.judge(&call).await;
        let kind = KINDS.into_iter().find(|kind| *kind == call.kind.kind).unwrap_or("Unknown");
        self.context.metrics.admitted(kind, verdict.is_ok());
        match verdict {
            Ok(accepted) => review::accept(&call, &accepted),
            Err(refusal) => {
                if !call.dry_run {
                    self.note(&call, kind, &refusal);
                }
                review::refuse(&call.uid, &refusal)
            }
        }
    }

    async fn judge(&self, call: &Call) -> Result<Accepted, Refusal> {
        let context = &*self.context;
        if !call.sub_resource.is_empty() {
            return Err(Refusal::forbidden("only the Countersign operator writes a status"));
        }
        match (call.kind.kind.as_str(), call.operation) {
            ("Investigation", _) => investigation::admit(context, call),
            ("RemediationRequest", _) => request::admit(context, call).await,
            ("CountersignPolicy", _) => policy::admit(call),
            ("Approval", Operation::Update) => approval::admit(context, call).await,
            ("Transcript" | "PodTranscript", Operation::Update) => transcript::admit(context, call).await,
            _ => Err(Refusal::forbidden(
                "only the Countersign operator writes this; create an Investigation or a RemediationRequest",
            )),
        }
    }

    fn note(&self, call: &Call, kind: &str, refusal: &Refusal) {
        // Admission runs before the name is validated.
        let name = self.context.redactor.line(call.object["metadata"]["name"].as_str().unwrap_or_default(), 253);
        self.context.audit.note(
            self.context.config.get_tenant(&call.user.username),
            Record {
                kind: Kind::Refusal,
                actor: text::escape(&call.user.username).into(),
                summary: format!(
                    "Admission refused to {} it.",
                    if call.operation == Operation::Create { "create" } else { "change" }
                ),
                resource: Some(ObjectRef::new(kind, &text::line(&call.namespace, 63), &name)),
                reason: refusal.reason.into(),
                untrusted_detail: self.context.redactor.line(&refusal.message, 512),
                ..Record::default()
            },
        );
    }
}
