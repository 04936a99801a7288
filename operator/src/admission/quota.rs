//! Charges a write of an Investigation or a request to its tenant's quota.

use countersign_crds::Requester;
use serde_json::Value;

use super::review::{Call, Refusal};
use crate::{
    context::Context,
    quota::{QuotaExceeded, Write, WriteKind},
};

/// For a create or a rerun, which belongs to the caller.
pub fn charge_creation(context: &Context, call: &Call, kind: WriteKind<'_>) -> Result<(), Refusal> {
    let tenant = context.config.get_tenant(&call.user.username);
    Ok(context.quota.admit_write(Write { kind, tenant, bytes: measure_json(&call.object) })?)
}

/// For an update that keeps the stored spec, whose stamp is `requester`.
pub fn charge_metadata_update(context: &Context, call: &Call, requester: Option<&Requester>) -> Result<(), Refusal> {
    let metadata = &call.object["metadata"];
    let previous_metadata = &call.old_object["metadata"];
    // The API server stores no revision for an unchanged object.
    if metadata == previous_metadata {
        return Ok(());
    }
    let previous_bytes = measure_json(&call.old_object);
    let bytes = (previous_bytes + measure_json(metadata)).saturating_sub(measure_json(previous_metadata));
    let kind = WriteKind::Metadata { caller: context.config.get_tenant(&call.user.username), previous_bytes };
    let tenant = requester.map_or("", |stamp| context.config.get_tenant(&stamp.identity.username));
    Ok(context.quota.admit_write(Write { kind, tenant, bytes })?)
}

fn measure_json(value: &Value) -> usize {
    serde_json::to_vec(value).map_or(0, |json| json.len())
}

impl From<QuotaExceeded> for Refusal {
    fn from(exceeded: QuotaExceeded) -> Self {
        Self::too_many(exceeded.to_string())
    }
}
