//! Hosts an open shell: publishes and records it in a Transcript, and lets a signer in once the audit says that they came.

use std::time::Duration;

use chrono::TimeDelta;
use countersign_crds::{
    ObjectRef, RemediationRequest, Transcript,
    audit::{Kind, Record},
    shell::{Shell, Visit},
    text,
};
use kube::ResourceExt;

use super::{
    ledger::{Intent, Ledger},
    transcript,
};
use crate::{
    actions::{Loan, Reader, leftovers},
    api,
    audit::Appended,
    clock,
    ending::Halt,
    gate::Writer,
    seal::Statement,
};

/// After this a visit lends no more, so that a binding that an administrator deletes stays deleted.
const LENT_WITHIN: TimeDelta = TimeDelta::seconds(10);
const CHECKPOINT_INTERVAL: TimeDelta = TimeDelta::seconds(5);
const WRITE_ATTEMPTS: u32 = 3;
const RETRY_DELAY: Duration = Duration::from_secs(1);

pub struct Host<'a> {
    ledger: &'a Ledger<'a>,
    request: &'a RemediationRequest,
    intent: &'a Intent,
}

impl<'a> Host<'a> {
    pub fn new(ledger: &'a Ledger<'a>, request: &'a RemediationRequest, intent: &'a Intent) -> Self {
        Self { ledger, request, intent }
    }

    /// What the status says meanwhile.
    pub fn invitation(&self, shell: &Shell) -> String {
        let (namespace, name) = (self.request.namespace().unwrap_or_default(), self.request.name_any());
        let until = shell.until;
        format!(
            "the shell is open until {until}; a signer enters with: kubectl countersign attach {name} -n {namespace}"
        )
    }

    pub async fn get_transcript(&self) -> Result<Option<Transcript>, api::Error> {
        transcript::get(self.ledger, self.request).await
    }

    /// Creates the Transcript of `shell` if there is none, and saves `log` to it once per `CHECKPOINT_INTERVAL`.
    /// Fails after `WRITE_ATTEMPTS` attempts.
    pub async fn save_output(&self, shell: &Shell, stored: Option<&Transcript>, log: &[u8]) -> Result<(), api::Error> {
        for _ in 1..WRITE_ATTEMPTS {
            if self.try_save_output(shell, stored, log).await.is_ok() {
                return Ok(());
            }
            tokio::time::sleep(RETRY_DELAY).await;
        }
        self.try_save_output(shell, stored, log).await
    }

    async fn try_save_output(&self, shell: &Shell, stored: Option<&Transcript>, log: &[u8]) -> Result<(), api::Error> {
        let Some(Transcript { spec, .. }) = stored else {
            let signers = self.intent.record().signers.iter().map(|signer| signer.username.clone()).collect();
            return match transcript::open(self.ledger, self.request, shell.clone(), signers).await {
                Err(error) if error.is_conflict() => Ok(()),
                opened => opened,
            };
        };
        let is_recent = spec.checkpoint_time.is_some_and(|time| clock::now() < time + CHECKPOINT_INTERVAL);
        if is_recent || spec.is_complete() {
            return Ok(());
        }
        let (lines, _) = transcript::lines(log);
        if lines == spec.untrusted_output {
            return Ok(());
        }
        match transcript::save_checkpoint(self.ledger, self.request, &lines).await {
            // It was deleted since it was read. The next pass creates it again.
            Err(error) if error.is_not_found() => Ok(()),
            saved => saved,
        }
    }

    /// Lends `pods/attach` on `pod` to each signer who has asked to attach. The Transcript does not choose the pod,
    /// because it can be edited while the webhook is absent.
    pub async fn serve(&self, pod: &ObjectRef, container: &str, writer: &Writer) -> Result<(), Halt> {
        let Some(transcript) = self.get_transcript().await? else { return Ok(()) };
        let Some(published) = &transcript.spec.shell else { return Ok(()) };
        let until = published.until.min(self.intent.deadline());
        if clock::now() >= until {
            return Ok(());
        }
        let shell = Shell { pod: pod.clone(), container: container.into(), exec: published.exec, until };
        let loan = Loan {
            reader: Reader::new(self.ledger.context),
            action: self.request.spec.action.kind(),
            request_uid: self.ledger.uid,
            object: pod,
            resource: "pods/attach",
            // A WebSocket needs get, and SPDY create.
            verbs: &["get", "create"],
            until,
        };
        for (seat, visit) in self.genuine(&transcript) {
            if self.record(&shell, visit).await? {
                for write in loan.build_writes(&visit.username, seat).await? {
                    writer.send(&write).await?;
                }
            }
        }
        Ok(())
    }

    /// Asks for the request's own `container` in `pod` to be killed, and keeps its log.
    pub async fn terminate_container(&self, pod: &ObjectRef, container: &str) {
        leftovers::terminate_container(&self.ledger.context.client, pod, container).await;
    }

    /// Kills the request's `exec` shell in `container` of `pod`. Returns false if that could not be confirmed.
    pub async fn kill_exec_shell(&self, pod: &ObjectRef, container: &str) -> bool {
        leftovers::kill_exec_shell(&self.ledger.context.client, pod, container, self.ledger.uid).await
    }

    /// The visits that admission sealed, of people whom the intent names as signers, each with their place there.
    fn genuine<'t>(&self, transcript: &'t Transcript) -> Vec<(usize, &'t Visit)> {
        let signers = &self.intent.record().signers;
        let seated = |visit: &'t Visit| {
            let seat = signers.iter().position(|signer| signer.username == text::escape(&visit.username))?;
            Statement::visit(transcript, visit).bears(&visit.seal, &self.ledger.context.keys).then_some((seat, visit))
        };
        transcript.spec.visits.iter().filter_map(seated).collect()
    }

    /// Writes the Attach entry, once. True while it is recent.
    async fn record(&self, shell: &Shell, visit: &Visit) -> Result<bool, Halt> {
        let (audit, actor) = (&self.ledger.context.audit, text::escape(&visit.username).into_owned());
        let once = format!("attach/{actor}/{}/{}", visit.time.timestamp_millis(), self.ledger.uid);
        if let Some(entry) = audit.find(&once) {
            return Ok(clock::now() < entry.time + LENT_WITHIN);
        }
        let Record { digest, signers, .. } = self.intent.record().clone();
        let route = if shell.exec { "through" } else { "in" };
        let container = text::quote(&shell.container);
        let summary = format!("Attached to the shell {route} container {container} of {}.", shell.pod);
        let record =
            Record { kind: Kind::Attach, once, actor, summary, digest, signers, ..self.ledger.about().clone() };
        Ok(matches!(audit.append(record).await?, Appended::New))
    }
}
