//! Admits a RemediationRequest, and refuses at once what could never be planned.

use std::time::Duration;

use countersign_crds::{Identity, RemediationRequest, RequestSpec};

use super::{
    hygiene, quota,
    review::{Accepted, Call, Operation, Refusal},
    stamp,
};
use crate::{actions::Purpose, context::Context, ending::Halt, planning, quota::WriteKind, signers};

const MAX_BYTES: usize = 128 << 10;
/// Well within the webhook's timeout. The controller plans again anyway.
const PLAN_WITHIN: Duration = Duration::from_secs(3);

pub async fn admit(context: &Context, call: &Call) -> Result<Accepted, Refusal> {
    hygiene::check(&call.object, MAX_BYTES)?;
    let spec: RequestSpec = call.spec()?;
    if call.operation == Operation::Update {
        let stored: RemediationRequest = call.stored()?;
        let mut accepted_spec = call.old_object["spec"].clone();
        return match validate_update(&stored, spec, &call.user)? {
            SpecUpdate::Unchanged => {
                quota::charge_metadata_update(context, call, stored.spec.requester.as_ref())?;
                Ok(call.with_spec(accepted_spec))
            }
            // No quota refuses a cancellation, so it may not change the metadata.
            SpecUpdate::Cancel => {
                accepted_spec["cancelled"] = true.into();
                Ok(call.with_spec_only(accepted_spec))
            }
        };
    }
    if spec.cancelled {
        return Err(Refusal::invalid("a request cannot be created with spec.cancelled=true; remove the field"));
    }
    stamp::check_unstamped(call)?;
    stamp::check_place(context, call, &spec.cluster)?;
    quota::charge_creation(context, call, WriteKind::Request)?;
    let mut request = RemediationRequest::new("", spec);
    request.metadata.namespace = Some(call.namespace.clone());
    match tokio::time::timeout(PLAN_WITHIN, planning::derive(context, &request, &call.user, Purpose::Admission)).await {
        // A refusal in the cluster's own words is left to the status, which has a field that marks them as untrusted.
        Ok(Err(Halt::End(refusal))) if refusal.detail.is_empty() => Err(match refusal.reason {
            "Forbidden" | "OutOfScope" | "OwnNamespace" | "ActionDisabled" => Refusal::forbidden(refusal.message),
            _ => Refusal::invalid(refusal.message),
        }),
        _ => stamp::stamped(context, call, request, None),
    }
}

#[derive(Debug, PartialEq, Eq)]
enum SpecUpdate {
    Unchanged,
    Cancel,
}

/// The only change allowed to a stored spec is `cancelled` from false to true, by the requester.
fn validate_update(stored: &RemediationRequest, spec: RequestSpec, user: &Identity) -> Result<SpecUpdate, Refusal> {
    stamp::keeps(spec.requester.as_ref(), stored.spec.requester.as_ref())?;
    let is_cancellation = spec.cancelled && !stored.spec.cancelled;
    let comparable = RequestSpec { requester: stored.spec.requester.clone(), cancelled: stored.spec.cancelled, ..spec };
    if comparable != stored.spec {
        return Err(Refusal::invalid(
            "a request's spec is immutable except for spec.cancelled; create a new RemediationRequest under another name",
        ));
    }
    if !is_cancellation {
        return Ok(SpecUpdate::Unchanged);
    }
    if !stored.spec.requester.as_ref().is_some_and(|stamp| signers::same_person(&stamp.identity, user)) {
        return Err(Refusal::forbidden(
            "only its requester can cancel a request; a signer sets spec.cancelled on its Approval",
        ));
    }
    let phase = stored.phase();
    if phase.is_final() {
        return Err(Refusal::invalid(format!("the request already ended in phase {phase:?} and cannot be cancelled")));
    }
    Ok(SpecUpdate::Cancel)
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn only_the_requester_cancels_and_only_before_a_final_phase() {
        use SpecUpdate::{Cancel, Unchanged};
        for (case, username, phase, stored_cancelled, cancelled, expected) in [
            ("the requester", "agent", "Verifying", false, true, Some(Cancel)),
            ("another user", "other", "Verifying", false, true, None),
            ("a final phase", "agent", "Succeeded", false, true, None),
            ("the original file applied again", "agent", "Cancelled", true, false, Some(Unchanged)),
            ("a label added to a cancelled request", "other", "Cancelled", true, true, Some(Unchanged)),
        ] {
            let stored: RemediationRequest = from_value(json!({
                "metadata": {},
                "spec": {
                    "reason": "test",
                    "action": {"rollback": {"target": {"kind": "Deployment", "name": "api"}}},
                    "cancelled": stored_cancelled,
                    "requester": {"username": "agent", "nonce": "", "time": "2026-01-01T00:00:00Z", "seal": ""},
                },
                "status": {"phase": phase},
            }))
            .unwrap();
            let spec = RequestSpec { cancelled, requester: None, ..stored.spec.clone() };
            let user = Identity { username: username.into(), ..Identity::default() };
            assert_eq!(validate_update(&stored, spec, &user).ok(), expected, "{case}");
        }
    }
}
