//! One pass over one request: observe, decide, act, write the status.

use std::{sync::Arc, time::Duration};

use chrono::{DateTime, Utc};
use countersign_crds::{Approval, Decision, ObjectRef, RemediationRequest, RequestPhase, Requester, text};
use kube::{Api, ResourceExt};

use super::{
    decide::{Interruption, Stage, Step, decide},
    ledger::{Intent, Ledger, MAX_DETAIL_BYTES, detail},
    locks::RequestLocks,
    observe::RolloutTracker,
    offer,
    shell::Host,
    status,
};
use crate::{
    actions::{Finish, Reader, Remedy, Run, Stopped},
    api,
    audit::AuditError,
    clock,
    context::Context,
    ending::{Ending, Halt},
    gate,
    seal::{Stamped, Unsealed},
};

const LOOK_EVERY: Duration = Duration::from_millis(500);

pub enum Next {
    After(Duration),
    Gone,
}

impl Next {
    pub const AT_ONCE: Self = Self::After(Duration::ZERO);
}

pub struct Follower {
    pub context: Arc<Context>,
    pub name: ObjectRef,
    pub uid: String,
    pub locks: Arc<RequestLocks>,
    pub memory: Memory,
}

/// What the cluster cannot tell. Losing it in a crash errs on the safe side.
#[derive(Default)]
pub struct Memory {
    /// A result that is not recorded yet.
    pub finish: Option<Finish>,
    /// An outcome that is in the status, but not in the audit yet.
    pub unrecorded: Option<Ending>,
    /// Outlives the request, whose status named it.
    pub approval_name: Option<String>,
    pub rollout: RolloutTracker,
}

/// One request as it was just read.
pub struct Pass<'a> {
    pub ledger: Ledger<'a>,
    /// Its status follows this pass's writes.
    pub request: RemediationRequest,
    pub stamp: Result<Requester, Unsealed>,
    pub approval: Option<Approval>,
    /// Why the Approval's signatures could not be recorded.
    pub audit_error: Option<AuditError>,
    pub memory: &'a mut Memory,
    /// Whether earlier passes failed too.
    is_retry: bool,
}

impl Follower {
    pub fn new(context: Arc<Context>, locks: Arc<RequestLocks>, name: ObjectRef, uid: String) -> Self {
        Self { context, name, uid, locks, memory: Memory::default() }
    }

    /// `is_retry` says that earlier passes failed too, which the status should then tell.
    #[tracing::instrument(skip_all, fields(request = %self.name))]
    pub async fn reconcile(&mut self, known: Option<Box<RemediationRequest>>, is_retry: bool) -> Result<Next, Halt> {
        let context = &*self.context;
        let namespace = self.name.namespace.as_deref().unwrap_or_default();
        let requests = Api::<RemediationRequest>::namespaced(context.client.clone(), namespace);
        let request = match known {
            Some(finished) => Some(*finished),
            None => api::call(requests.get_opt(&self.name.name)).await?,
        };
        let Some(request) =
            request.filter(|it| it.uid().as_ref() == Some(&self.uid) && it.metadata.deletion_timestamp.is_none())
        else {
            return self.abandon().await;
        };
        let stamp = request.requester(context).and_then(|stamp| match Ledger::first_with(context, stamp) {
            Some(first) if first.record.uid != self.uid => Err(Unsealed::Copied),
            _ => Ok(stamp.clone()),
        });
        let ledger = Ledger::of(context, &self.locks, &self.uid, &request, stamp.as_ref().ok());
        let mut pass =
            Pass { ledger, request, stamp, approval: None, audit_error: None, memory: &mut self.memory, is_retry };
        let next = match pass.run().await {
            Err(Halt::End(ending)) => pass.end(ending.into()).await,
            other => other,
        };
        if let Err(halt) = &next {
            pass.explain(halt).await;
        }
        pass.memory.approval_name = pass.request.status.and_then(|status| Some(status.approval_ref?.name));
        next
    }
}

impl Pass<'_> {
    async fn run(&mut self) -> Result<Next, Halt> {
        let observed = self.observe().await?;
        let recovering = matches!(observed.stage, Stage::Begun(_));
        let stamp = self.stamp.clone().map_err(Ending::from);
        let step = decide(observed, clock::now());
        if let (Step::WaitUntil(_) | Step::Execute, Some(error)) = (&step, &self.audit_error) {
            return Err(error.clone().into());
        }
        match step {
            Step::Settle => self.settle().await,
            Step::End(finish) => {
                // If `end` fails, a session that was stopped meanwhile could not tell why again.
                if finish.output.is_some() {
                    self.memory.finish = Some(finish.clone());
                }
                self.end(finish).await
            }
            Step::Stop(interruption) => self.stop(interruption).await,
            Step::Record => Ok(self.ledger.record_request(&stamp?).await.map(|()| Next::AT_ONCE)?),
            Step::Plan => offer::offer(&self.ledger, &self.request, &stamp?.identity).await.map(|()| Next::AT_ONCE),
            Step::WaitUntil(decide_by) => {
                self.report(RequestPhase::AwaitingApproval, &self.how_to_sign()).await?;
                Ok(until(decide_by))
            }
            Step::Execute => self.execute(&stamp?, recovering).await,
            Step::Acknowledge => self.acknowledge().await,
            Step::Proceed(progress) => {
                self.report(RequestPhase::Verifying, &progress).await?;
                if let Some(intent) = self.ledger.intent() {
                    let writer = gate::resume(self.ledger.context, &intent);
                    self.request.spec.action.proceed(&self.run_of(&intent)?, &writer).await?;
                }
                Ok(Next::After(LOOK_EVERY))
            }
            Step::Watch(progress) => {
                self.report(RequestPhase::Verifying, &progress).await?;
                Ok(Next::After(LOOK_EVERY))
            }
        }
    }

    pub fn run_of<'a>(&'a self, intent: &'a Intent) -> Result<Run<'a>, Halt> {
        let record = intent.record();
        Ok(Run {
            reader: Reader::new(self.ledger.context),
            request_uid: self.ledger.uid,
            target: record.target.as_ref().ok_or(Halt::Again("the intent names no target"))?,
            target_uid: record.details.get(detail::TARGET_UID).map_or("", String::as_str),
            memo: &record.details,
            deadline: intent.deadline(),
            host: Host::new(&self.ledger, &self.request, intent),
        })
    }

    async fn execute(&mut self, stamp: &Requester, recovering: bool) -> Result<Next, Halt> {
        let approval = self.approval.as_ref().ok_or(Halt::Again("the Approval has not been read"))?;
        let signed = gate::admit(&self.ledger, &self.request, &stamp.identity, approval, recovering).await?;
        // Stored before the action, so that the status vetoes a second run if the audit loses the intent.
        if self.request.phase() != RequestPhase::Executing {
            self.report(RequestPhase::Executing, "signed; carrying out the plan").await?;
        }
        self.memory.finish = match self.request.spec.action.apply(signed).await {
            Err(Halt::End(ending)) => Some(ending.into()),
            applied => applied?,
        };
        self.acknowledge().await
    }

    async fn acknowledge(&mut self) -> Result<Next, Halt> {
        self.report(RequestPhase::Verifying, "checking the result").await?;
        Ok(Next::AT_ONCE)
    }

    async fn stop(&mut self, interruption: Interruption) -> Result<Next, Halt> {
        let intent = self.ledger.intent().ok_or(Halt::Again("the audit was replaced"))?;
        let writer = gate::resume(self.ledger.context, &intent);
        let finish = match self.request.spec.action.stop(&self.run_of(&intent)?, &writer).await {
            Ok(Stopped { message, output }) => Finish { ending: interruption.into_ending(Some(&message)), output },
            Err(error) if !self.is_retry && !matches!(error, Halt::End(_)) => return Err(error),
            // An unreachable node or a right that was withdrawn must not keep the request open.
            Err(error) => {
                let message = "its action had begun, and its state could not be read; check the target by hand";
                interruption.into_ending(Some(message)).because(error.to_string()).into()
            }
        };
        self.memory.finish = Some(finish.clone());
        self.end(finish).await
    }

    async fn report(&mut self, phase: RequestPhase, message: &str) -> Result<(), api::Error> {
        let status = status::at(&self.ledger, &self.request, phase, &format!("{phase:?}"), message);
        status::write(&self.ledger, &mut self.request, status).await
    }

    /// Says in the status why nothing is moving.
    async fn explain(&mut self, halt: &Halt) {
        let (reason, message, detail) = match halt {
            _ if self.request.phase().is_final() => return,
            Halt::Audit(error) => {
                ("AuditUnavailable", "the audit cannot be written, and nothing runs until it can", error.to_string())
            }
            Halt::Api(error) if self.is_retry => {
                ("ApiUnavailable", "a call to the API server keeps failing", error.to_string())
            }
            Halt::Again(why) if self.is_retry => ("Waiting", *why, String::new()),
            _ => return,
        };
        let is_signed = self.approval.as_ref().is_some_and(|approval| approval.spec.decision == Decision::Approved);
        let (phase, message) = match self.request.phase() {
            RequestPhase::Pending | RequestPhase::AwaitingApproval if is_signed => {
                (RequestPhase::Pending, format!("signed, but {message}"))
            }
            phase => (phase, message.into()),
        };
        let mut waiting = status::at(&self.ledger, &self.request, phase, reason, &message);
        waiting.untrusted_detail = self.ledger.context.redactor.line(&detail, MAX_DETAIL_BYTES);
        if let Err(error) = status::write(&self.ledger, &mut self.request, waiting).await {
            tracing::debug!(%error, "cannot say why the request waits");
        }
    }

    fn how_to_sign(&self) -> String {
        let Some(approval) = &self.approval else { return String::new() };
        let missing = (approval.spec.terms.quorum as usize).saturating_sub(approval.spec.signatures.len()).max(1);
        let (namespace, name) = (approval.namespace().unwrap_or_default(), approval.name_any());
        format!(
            "waiting for {}; a person reads the plan with: kubectl -n {namespace} describe approval {name}",
            text::plural(missing, "signature")
        )
    }
}

pub fn until(time: DateTime<Utc>) -> Next {
    Next::After((time - clock::now()).to_std().unwrap_or_default())
}
