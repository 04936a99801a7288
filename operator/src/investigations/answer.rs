//! Answers one Investigation: the audit entry beside the check, then the Evidence, then one status write.

use std::{sync::Arc, time::Instant};

use countersign_crds::{
    Evidence, EvidenceSpec, Investigation, InvestigationPhase, InvestigationStatus, NameRef, NotChecked, ObjectRef,
    Requester,
    audit::{Kind, Record},
    evidence::{MAX_DATA_BYTES, MAX_JSON_BYTES},
    names, text,
};
use countersign_diagnose::{self as diagnose, Failure, Outcome, Question, words};
use kube::{
    Api, Resource, ResourceExt,
    api::{DeleteParams, PatchParams, PostParams},
    core::PartialObjectMeta,
};

use super::{get_tenant, source};
use crate::{
    api, clock,
    context::Context,
    keys,
    quota::{SPEC_BYTES_ANNOTATION, Write, WriteKind},
    retry,
    seal::{Stamped, Unsealed},
};

pub async fn answer(context: Arc<Context>, investigation: Box<Investigation>, first_use: bool) {
    let started = Instant::now();
    let Outcome { mut status, evidence } =
        outcome(&context, &investigation, first_use).await.unwrap_or_else(|failure| failed(&context, &failure));
    if let Some(evidence) = evidence {
        match keep(&context, &investigation, evidence).await {
            Ok(Some(name)) => status.evidence_ref = Some(name),
            Ok(None) => status.not_checked.push(NotChecked { what: "evidence".into(), why: "OverLimit".into() }),
            Err(error) => {
                tracing::warn!(%error, "cannot store Evidence");
                status.not_checked.push(NotChecked { what: "evidence".into(), why: "NotStored".into() });
            }
        }
    }
    let completed = status.phase == InvestigationPhase::Completed;
    // A rerun replaces the earlier Evidence, unless its own answer is refused.
    let mut unnamed = investigation.status.as_ref().and_then(|status| status.evidence_ref.clone());
    let new = status.evidence_ref.clone();
    if !publish(&context, &investigation, status).await {
        unnamed = new;
        // If it was deleted or rerun, this is refused too. Otherwise it must not stay pending for ever.
        let failure = Failure::new("Internal", words!("The answer could not be stored. Try a narrower target."));
        publish(&context, &investigation, failed(&context, &failure).status).await;
    }
    context.metrics.investigated(investigation.spec.check, completed, started.elapsed());

    if let Some(unnamed) = unnamed {
        // What cannot be deleted now goes with its owner.
        let _ = api::call(evidence_api(&context, &investigation).delete(&unnamed.name, &DeleteParams::default())).await;
    }
}

fn failed(context: &Context, failure: &Failure) -> Outcome {
    Outcome::failed(failure, Vec::new(), clock::now(), &context.sources.settings)
}

async fn outcome(context: &Context, investigation: &Investigation, first_use: bool) -> Result<Outcome, Failure> {
    let stamp =
        investigation.requester(context).and_then(|stamp| if first_use { Ok(stamp) } else { Err(Unsealed::Copied) });
    let requester = stamp.map_err(|why| {
        let summary = format!("Investigation refused: {why}");
        context
            .audit
            .note("", Record { kind: Kind::Refusal, summary, reason: "Unsealed".into(), ..about(investigation) });
        Failure::new("Unsealed", words!("This Investigation is refused: {}.", why.message()))
    })?;
    let question = source::question(context, &investigation.spec, &investigation.namespace().unwrap_or_default())?;
    let recorded = context.audit.read(record(investigation, requester, &question));
    let (recorded, outcome) = tokio::join!(recorded, source::investigate(context, &requester.identity, question));
    let unrecorded = words!("The audit cannot be written, so nothing is shown. Raise spec.run to try again.");
    recorded.map(|()| outcome).map_err(|_| Failure::new("AuditUnavailable", unrecorded))
}

fn about(investigation: &Investigation) -> Record {
    let namespace = investigation.namespace().unwrap_or_default();
    Record {
        resource: Some(ObjectRef::new("Investigation", &namespace, &investigation.name_any())),
        uid: investigation.uid().unwrap_or_default(),
        ..Record::default()
    }
}

fn record(investigation: &Investigation, requester: &Requester, question: &Question) -> Record {
    let target = match &question.target {
        Some(target) => Some(ObjectRef::new(target.kind.name(), &target.namespace, &target.name)),
        None => (!question.namespace.is_empty()).then(|| ObjectRef::new("Namespace", "", &question.namespace)),
    };
    let (spec, username) = (&investigation.spec, text::escape(&requester.identity.username));
    let subject = target.as_ref().map_or("all namespaces".into(), ToString::to_string);
    let details = [("check", format!("{:?}", spec.check)), ("run", spec.run.to_string())];
    Record {
        kind: Kind::Investigation,
        actor: username.to_string(),
        requester: username.into(),
        summary: format!("{:?} of {subject}", spec.check),
        target,
        details: details.into_iter().map(|(key, value)| (key.into(), value)).collect(),
        ..about(investigation)
    }
}

fn evidence_api(context: &Context, investigation: &Investigation) -> Api<PartialObjectMeta<Evidence>> {
    Api::namespaced(context.client.clone(), &investigation.namespace().unwrap_or_default())
}

/// Cuts rows until the compressed form fits too.
fn pack(evidence: &diagnose::Evidence) -> std::io::Result<EvidenceSpec> {
    let mut budget = MAX_JSON_BYTES / 2;
    loop {
        let (json, cut) = evidence.to_json(budget);
        let packed = EvidenceSpec::pack(&json, cut)?;
        if packed.data.len() <= MAX_DATA_BYTES || budget == 0 {
            return Ok(packed);
        }
        budget /= 2;
    }
}

/// `None` if the Evidence does not fit its requester's quota.
async fn keep(
    context: &Context,
    investigation: &Investigation,
    evidence: diagnose::Evidence,
) -> anyhow::Result<Option<NameRef>> {
    // Evidence cannot change, so each attempt has a name of its own.
    let name = NameRef::derived(&investigation.name_any(), &keys::random_hex(5)?);
    let mut object = Evidence::new(&name.name, tokio::task::spawn_blocking(move || pack(&evidence)).await??);
    let bytes = object.spec.data.len() + object.spec.cut.iter().map(String::len).sum::<usize>();
    let write = Write { kind: WriteKind::Evidence, tenant: get_tenant(context, investigation), bytes };
    if let Err(error) = context.quota.admit_write(write) {
        tracing::debug!(%error, "Evidence is not stored");
        return Ok(None);
    }
    object.annotations_mut().insert(SPEC_BYTES_ANNOTATION.into(), bytes.to_string());
    object.metadata.owner_references = Some(Vec::from_iter(investigation.owner_ref(&())));
    object.labels_mut().insert(names::EXCLUDE_FROM_BACKUP_LABEL.into(), "true".into());
    let stored = Api::<Evidence>::namespaced(context.client.clone(), &investigation.namespace().unwrap_or_default());
    retry::until_done("store Evidence", || async {
        match api::call(stored.create(&PostParams::default(), &object)).await {
            Err(error) if error.is_rejection() => Ok(Err(error)),
            Err(error) if !error.is_conflict() => Err(error),
            _ => Ok(Ok(())),
        }
    })
    .await?;
    Ok(Some(name))
}

/// Writes the status, unless the Investigation is no longer the one that was answered.
async fn publish(context: &Context, investigation: &Investigation, mut status: InvestigationStatus) -> bool {
    let generation = investigation.metadata.generation;
    (status.observed_generation, status.run) = (generation, investigation.spec.run);
    status.conditions.iter_mut().for_each(|condition| condition.observed_generation = generation);
    status.notice = text::escape(&context.config.notice).into_owned();
    let Ok(patch) = api::replacing_status(&investigation.uid().unwrap_or_default(), generation, &status) else {
        return false;
    };
    let name = investigation.name_any();
    let stored =
        Api::<Investigation>::namespaced(context.client.clone(), &investigation.namespace().unwrap_or_default());
    retry::until_done("write an Investigation's status", || async {
        match api::call(stored.patch_status(&name, &PatchParams::default(), &patch)).await {
            Err(error) if error.is_rejection() => {
                tracing::debug!(%error, "an Investigation's status was refused");
                Ok(false)
            }
            written => written.map(|_| true),
        }
    })
    .await
}
