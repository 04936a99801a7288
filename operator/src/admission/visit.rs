//! Turns a signer's `spec.attach` into a sealed visit.

use chrono::SubsecRound;
use countersign_crds::{Transcript, shell::Visit, text};
use serde_json::json;

use super::{
    approval::check_signer,
    review::{Accepted, Call, Refusal},
};
use crate::{clock, context::Context, seal::Statement};

const MAX_VISITS: usize = 32;

pub async fn admit(context: &Context, call: &Call, mut transcript: Transcript) -> Result<Accepted, Refusal> {
    let (spec, username) = (&transcript.spec, &call.user.username);
    let Some(shell) = spec.shell.as_ref().filter(|_| !spec.is_complete()) else {
        return Err(Refusal::forbidden("no shell is open here; ask for a new one with interactive: true"));
    };
    if !spec.signers.iter().any(|signer| *signer == text::escape(username)) {
        let signers = text::quote_all(&spec.signers);
        return Err(Refusal::forbidden(format!("only those who signed for this shell may attach: {signers}")));
    }
    let request_namespace = spec.request_namespace.as_deref().unwrap_or(&call.namespace);
    check_signer(context, call, spec.action, &spec.target, request_namespace, &spec.request).await?;

    let is_sealed = |visit: &&Visit| Statement::visit(&transcript, visit).bears(&visit.seal, &context.keys);
    let mut visits: Vec<_> = spec.visits.iter().filter(is_sealed).cloned().collect();
    if clock::now() >= shell.until || visits.len() >= MAX_VISITS {
        return Err(Refusal::forbidden("this shell takes no more visits; ask for a new one"));
    }
    let mut visit = Visit { username: username.clone(), time: clock::now().trunc_subsecs(3), ..Visit::default() };
    if !call.dry_run {
        visit.seal = Statement::visit(&transcript, &visit).seal(&context.keys);
    }
    visits.push(visit);
    transcript.spec.visits = visits;
    Ok(call.with_spec_only(json!(transcript.spec)))
}
