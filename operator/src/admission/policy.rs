//! Checks a CountersignPolicy, and notes who changed it.

use countersign_crds::{CountersignPolicy, PolicySpec};
use kube::core::Selector;
use serde_json::json;

use super::review::{Accepted, Call, Operation, Refusal};
use crate::policy::LONGEST_CLOCK;

pub fn admit(call: &Call) -> Result<Accepted, Refusal> {
    let spec: PolicySpec = call.spec()?;
    if let Some(Err(error)) = spec.matches.namespace_selector.clone().map(Selector::try_from) {
        return Err(Refusal::invalid(format!(
            "spec.match.namespaceSelector: {error}; the operators are In, NotIn, Exists and DoesNotExist"
        )));
    }
    if spec.cooldown > Some(LONGEST_CLOCK) {
        return Err(Refusal::invalid("spec.cooldown is at most 24h; use refuse: true to stop an action for longer"));
    }
    let stored = (call.operation == Operation::Update).then(|| call.stored::<CountersignPolicy>().ok()).flatten();
    let same = stored
        .filter(|stored| PolicySpec { changed_by: stored.spec.changed_by.clone(), ..spec.clone() } == stored.spec);
    // The rest stays as it was written, or a GitOps tool would see drift in `60m` against `1h`.
    let mut written = call.object.get("spec").cloned().unwrap_or_else(|| json!({}));
    written["changedBy"] = json!(same.map_or_else(|| call.user.username.clone(), |stored| stored.spec.changed_by));
    Ok(call.with_spec(written))
}
