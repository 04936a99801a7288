//! Writes who asked into an Investigation or a request, and seals it.

use chrono::SubsecRound;
use countersign_crds::{Requester, names, text};
use serde_json::json;

use super::review::{Accepted, Call, Refusal};
use crate::{clock, context::Context, keys, seal::Stamped};

/// What holds wherever a stamp is given.
pub fn check_place(context: &Context, call: &Call, pin: &str) -> Result<(), Refusal> {
    if !pin.is_empty() && pin != context.cluster {
        let message = format!(
            "spec.cluster pins this to cluster {}, and this is another cluster; switch to the right context",
            text::quote(pin)
        );
        return Err(Refusal::forbidden(message));
    }
    if context.config.is_own_namespace(&call.namespace) {
        return Err(Refusal::forbidden(format!(
            "{} belongs to Countersign; use another namespace",
            text::quote(&call.namespace)
        )));
    }
    Ok(())
}

pub fn check_unstamped(call: &Call) -> Result<(), Refusal> {
    if call.object["spec"]["requester"].is_null() {
        return Ok(());
    }
    Err(Refusal::forbidden("spec.requester is written by admission; remove it"))
}

/// Stamps `resource` with the caller. `uid` is that of a resource that already exists.
pub fn stamped<R: Stamped>(
    context: &Context,
    call: &Call,
    mut resource: R,
    uid: Option<&str>,
) -> Result<Accepted, Refusal> {
    let nonce = keys::random_hex(16).map_err(|_| Refusal::unavailable("the operator has no randomness; try again"))?;
    resource.meta_mut().namespace = Some(call.namespace.clone());
    *resource.stamp_mut() = Some(Requester {
        identity: call.user.clone(),
        nonce,
        time: clock::now().trunc_subsecs(0),
        seal: String::new(),
    });
    let mut spec = resource.spec_json();
    // A dry run's answer goes back to the caller, who could store it later.
    if !call.dry_run {
        spec["requester"]["seal"] = json!(resource.statement(&context.cluster, uid).seal(&context.keys));
    }
    Ok(call.with_spec(spec).label(names::EXCLUDE_FROM_BACKUP_LABEL, "true"))
}

/// Whether the caller left the stored stamp as it is, or left it out.
pub fn keeps(given: Option<&Requester>, stored: Option<&Requester>) -> Result<(), Refusal> {
    if given.is_none() || given == stored {
        return Ok(());
    }
    Err(Refusal::forbidden("spec.requester cannot be changed; remove it from your file"))
}
