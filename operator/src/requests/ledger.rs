//! A request's entries in the audit. They, and not its status, say how far it has come.

use std::{collections::BTreeMap, sync::Arc};

use chrono::{DateTime, Utc};
use countersign_crds::{
    Approval, Decision, NameRef, RemediationRequest, RequestPhase, Requester,
    audit::{Entry, Kind, Record, Signer},
    text,
};
use kube::ResourceExt;

use super::{locks::RequestLocks, status};
use crate::{
    actions::Remedy,
    audit::{Appended, AuditError},
    clock,
    context::Context,
    ending::Ending,
    planning::Derived,
    signers::VerifiedSignature,
};

pub const MAX_DETAIL_BYTES: usize = 512;
const MAX_REASON_BYTES: usize = 2000;
const MAX_UNSIGNED_DIFF_BYTES: usize = 2048;

/// Keys of `Record::details`.
pub mod detail {
    pub const APPROVAL: &str = "approval";
    pub const APPROVAL_UID: &str = "approvalUid";
    pub const DEADLINE: &str = "deadline";
    pub const EVIDENCE: &str = "evidence";
    pub const LIKENESS: &str = "likeness";
    pub const TARGET_UID: &str = "targetUid";
    pub const TRANSCRIPT: &str = "transcript";
    pub const WRITES: &str = "writes";
}

pub struct Ledger<'a> {
    pub context: &'a Context,
    pub locks: &'a RequestLocks,
    pub uid: &'a str,
    /// What each entry repeats, so that it can be read alone.
    about: Record,
}

/// A recorded intent. Only the audit can hand one out.
pub struct Intent(Arc<Entry>);

impl Intent {
    pub fn request_uid(&self) -> &str {
        &self.0.record.uid
    }

    pub fn record(&self) -> &Record {
        &self.0.record
    }

    pub fn deadline(&self) -> DateTime<Utc> {
        noted(&self.0, detail::DEADLINE).and_then(|time| time.parse().ok()).unwrap_or(self.0.time)
    }
}

pub fn noted<'a>(entry: &'a Entry, key: &str) -> Option<&'a str> {
    entry.record.details.get(key).map(String::as_str)
}

pub fn noted_ref(entry: &Entry, key: &str) -> Option<NameRef> {
    noted(entry, key).map(|name| NameRef { name: name.into() })
}

fn find(context: &Context, step: &str, uid: &str) -> Option<Arc<Entry>> {
    context.audit.find(&format!("{step}/{uid}"))
}

pub fn intent(context: &Context, uid: &str) -> Option<Intent> {
    find(context, "intent", uid).map(Intent)
}

pub fn outcome(context: &Context, uid: &str) -> Option<RequestPhase> {
    find(context, "end", uid)?.record.outcome
}

pub fn find_plan(context: &Context, uid: &str) -> Option<Arc<Entry>> {
    find(context, "plan", uid)
}

pub fn find_end(context: &Context, uid: &str) -> Option<Arc<Entry>> {
    find(context, "end", uid)
}

pub fn has_ended(context: &Context, uid: &str) -> bool {
    find(context, "end", uid).is_some()
}

pub fn is_running(context: &Context, uid: &str) -> bool {
    find(context, "intent", uid).is_some() && !has_ended(context, uid)
}

/// The first entry of every request that has not ended.
pub fn unended(context: &Context) -> Vec<Arc<Entry>> {
    let mut requests = context.audit.open(|entry| entry.record.kind == Kind::Request);
    requests.retain(|entry| !has_ended(context, &entry.record.uid));
    requests
}

/// The plan of every request that waits for signatures, oldest first.
pub fn pending(context: &Context) -> Vec<Arc<Entry>> {
    let mut plans = context.audit.open(|entry| entry.record.kind == Kind::Plan);
    plans.retain(|plan| !has_ended(context, &plan.record.uid) && find(context, "intent", &plan.record.uid).is_none());
    plans
}

pub fn report_pending(context: &Context) {
    let pending = pending(context);
    context.metrics.set_pending(pending.len(), pending.first().map(|oldest| oldest.time));
}

/// Anyone who may ask can cause a plan, and the chain is never pruned. The whole diff comes with a person's decision.
fn start_of(diff: &[String]) -> Vec<String> {
    let mut room = MAX_UNSIGNED_DIFF_BYTES;
    let fits = |line: &&String| room.checked_sub(line.len()).inspect(|left| room = *left).is_some();
    let mut start: Vec<_> = diff.iter().take_while(fits).cloned().collect();
    if start.len() < diff.len() {
        start.push(format!("… and {}", text::plural(diff.len() - start.len(), "more line")));
    }
    start
}

impl<'a> Ledger<'a> {
    /// `requester` is `None` where the stamp is not believed.
    pub fn of(
        context: &'a Context,
        locks: &'a RequestLocks,
        uid: &'a str,
        request: &RemediationRequest,
        requester: Option<&Requester>,
    ) -> Self {
        let about = Record {
            resource: Some(status::reference(request)),
            uid: uid.into(),
            requester: requester.map(|it| text::escape(&it.identity.username).into()).unwrap_or_default(),
            untrusted_reason: context.redactor.line(&request.spec.reason, MAX_REASON_BYTES),
            action: Some(request.spec.action.kind()),
            target: request.spec.action.target(&request.namespace().unwrap_or_default()).ok(),
            ..Record::default()
        };
        Self { context, locks, uid, about }
    }

    /// For a request that is gone and has not ended.
    pub fn of_deleted(context: &'a Context, locks: &'a RequestLocks, uid: &'a str) -> Option<Self> {
        let first = unended(context).into_iter().find(|entry| entry.record.uid == uid)?;
        Some(Self {
            context,
            locks,
            uid,
            about: Record { actor: String::new(), details: BTreeMap::new(), ..first.record.clone() },
        })
    }

    pub fn about(&self) -> &Record {
        &self.about
    }

    /// The request that first showed this stamp.
    pub fn first_with(context: &Context, stamp: &Requester) -> Option<Arc<Entry>> {
        find(context, "request", &stamp.nonce)
    }

    pub fn plan(&self) -> Option<Arc<Entry>> {
        find_plan(self.context, self.uid)
    }

    pub fn intent(&self) -> Option<Intent> {
        intent(self.context, self.uid)
    }

    pub fn end(&self) -> Option<Arc<Entry>> {
        find_end(self.context, self.uid)
    }

    /// Whether the audit has entries of this request, but no outcome.
    pub fn is_open(&self) -> bool {
        !self.context.audit.open(|entry| entry.record.uid == self.uid && entry.record.kind == Kind::Request).is_empty()
            && self.end().is_none()
    }

    pub async fn record_request(&self, stamp: &Requester) -> Result<(), AuditError> {
        let action = self.about.action.map_or("", |action| action.name());
        let target = self.about.target.as_ref().map(|target| format!(" of {target}")).unwrap_or_default();
        let record = Record {
            once: format!("request/{}", stamp.nonce),
            actor: self.about.requester.clone(),
            ..self.entry(Kind::Request, "request", format!("Asked for {action}{target}."))
        };
        self.context.audit.append(record).await.map(drop)
    }

    pub async fn record_plan(&self, derived: &Derived, approval: &Approval) -> Result<(), AuditError> {
        let details = [
            (detail::APPROVAL, approval.name_any()),
            (detail::APPROVAL_UID, approval.uid().unwrap_or_default()),
            (detail::LIKENESS, derived.likeness.seal(&self.context.keys)),
        ];
        let record = Record {
            digest: approval.spec.digest.clone(),
            diff: start_of(&derived.plan.diff),
            details: details.map(|(key, value)| (key.into(), value)).into(),
            ..self.entry(Kind::Plan, "plan", derived.plan.summary.clone())
        };
        self.append_changing_pending(record).await.map(drop)
    }

    pub async fn record_signatures(
        &self,
        approval: &Approval,
        signatures: &[VerifiedSignature],
    ) -> Result<(), AuditError> {
        for signature in signatures {
            let (kind, verb) = match signature.stored.decision {
                Decision::Denied => (Kind::Denial, "Denied"),
                _ => (Kind::Signature, "Approved"),
            };
            let signer = self.signer(signature);
            let step = format!("{}/{}", verb.to_lowercase(), signer.username);
            if find(self.context, &step, self.uid).is_none() {
                let record = Record {
                    actor: signer.username.clone(),
                    digest: approval.spec.digest.clone(),
                    diff: approval.spec.plan.diff.clone(),
                    signers: vec![signer],
                    ..self.entry(kind, &step, format!("{verb}: {}", approval.spec.plan.summary))
                };
                self.context.audit.append(record).await?;
            }
        }
        Ok(())
    }

    /// Claims the request. False if it was claimed before.
    pub async fn record_intent(
        &self,
        fresh: &Derived,
        digest: &str,
        signatures: &[VerifiedSignature],
    ) -> Result<bool, AuditError> {
        let clocks = &self.context.config.clocks;
        let deadline = clock::now()
            + fresh.draft.takes.map_or(clocks.healthy_within.delta() + clocks.stable_for.delta(), |it| it.delta());
        let mut details = fresh.draft.memo.clone();
        details.insert(detail::DEADLINE.into(), deadline.to_rfc3339_opts(chrono::SecondsFormat::Secs, true));
        details.insert(detail::TARGET_UID.into(), fresh.plan.target_uid.clone());
        details.insert(detail::WRITES.into(), fresh.plan.writes.join("; "));
        let record = Record {
            digest: digest.into(),
            diff: fresh.plan.diff.clone(),
            signers: signatures.iter().map(|signature| self.signer(signature)).collect(),
            details,
            ..self.entry(Kind::Intent, "intent", fresh.plan.summary.clone())
        };
        self.append_changing_pending(record).await
    }

    /// `outputs` names the Transcript and Evidence, where there are any.
    pub async fn record_end(
        &self,
        ending: &Ending,
        transcript_sha256: String,
        outputs: BTreeMap<String, String>,
    ) -> Result<(), AuditError> {
        let kind = if ending.phase == RequestPhase::Refused { Kind::Refusal } else { Kind::Outcome };
        let earlier = self.intent().map(|intent| intent.0).or_else(|| self.plan());
        let earlier = earlier.map(|entry| entry.record.clone()).unwrap_or_default();
        let record = Record {
            actor: text::escape(&ending.actor).into(),
            digest: earlier.digest,
            diff: earlier.diff,
            signers: earlier.signers,
            outcome: Some(ending.phase),
            reason: ending.reason.into(),
            untrusted_detail: self.context.redactor.line(&ending.detail, MAX_DETAIL_BYTES),
            transcript_sha256,
            details: outputs,
            ..self.entry(kind, "end", text::escape(&ending.message).into())
        };
        if let (true, Some(action)) = (self.append_changing_pending(record).await?, self.about.action) {
            self.context.metrics.action_ended(action, ending.phase);
        }
        Ok(())
    }

    pub async fn record_share(&self, person: &str, transcript_sha256: &str) -> Result<(), AuditError> {
        let record = Record {
            actor: text::escape(person).into(),
            transcript_sha256: transcript_sha256.into(),
            ..self.entry(Kind::Share, "share", "Released a redacted copy of the transcript to the requester.".into())
        };
        self.context.audit.append(record).await.map(drop)
    }

    async fn append_changing_pending(&self, record: Record) -> Result<bool, AuditError> {
        self.locks.clear_blocked(self.uid);
        let appended = self.context.audit.append(record).await?;
        report_pending(self.context);
        Ok(matches!(appended, Appended::New))
    }

    fn entry(&self, kind: Kind, step: &str, summary: String) -> Record {
        Record { kind, once: format!("{step}/{}", self.uid), summary, ..self.about.clone() }
    }

    fn signer(&self, signature: &VerifiedSignature) -> Signer {
        let comment = self.context.redactor.line(&signature.stored.comment, MAX_REASON_BYTES);
        Signer { username: text::escape(&signature.identity.username).into(), comment }
    }
}
