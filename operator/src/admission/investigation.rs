//! Admits an Investigation, and a rerun of one.

use countersign_crds::{Investigation, InvestigationSpec};
use countersign_diagnose::model::Kind;
use kube::ResourceExt;

use super::{
    hygiene, quota,
    review::{Accepted, Call, Operation, Refusal},
    stamp,
};
use crate::{context::Context, investigations::source, quota::WriteKind};

const MAX_BYTES: usize = 16 << 10;

pub fn admit(context: &Context, call: &Call) -> Result<Accepted, Refusal> {
    hygiene::check(&call.object, MAX_BYTES)?;
    let spec: InvestigationSpec = call.spec()?;
    let mut uid = None;
    if call.operation == Operation::Create {
        stamp::check_unstamped(call)?;
    } else {
        let stored: Investigation = call.stored()?;
        stamp::keeps(spec.requester.as_ref(), stored.spec.requester.as_ref())?;
        if (InvestigationSpec { run: stored.spec.run, requester: stored.spec.requester.clone(), ..spec.clone() })
            != stored.spec
        {
            return Err(Refusal::invalid(
                "only spec.run can be changed; create a new Investigation for a new question",
            ));
        }
        // Applying the first file again after a rerun brings back the old number.
        if spec.run <= stored.spec.run {
            quota::charge_metadata_update(context, call, stored.spec.requester.as_ref())?;
            return Ok(call.with_spec(call.old_object["spec"].clone()));
        }
        if stored.spec.requester.as_ref().is_none_or(|stamp| stamp.identity.username != call.user.username) {
            return Err(Refusal::forbidden("only its requester can run an Investigation again; create your own"));
        }
        uid = stored.uid();
    }
    stamp::check_place(context, call, &spec.cluster)?;
    check_reach(context, call, &spec)?;
    source::question(context, &spec, &call.namespace)
        .and_then(|question| countersign_diagnose::validate(&question))
        .map_err(|failure| Refusal::invalid(failure.message.render(&context.redactor)))?;
    quota::charge_creation(context, call, WriteKind::InvestigationRun)?;
    stamp::stamped(context, call, Investigation::new("", spec), uid.as_deref())
}

fn check_reach(context: &Context, call: &Call, spec: &InvestigationSpec) -> Result<(), Refusal> {
    let named = |kind: &Kind| spec.target.as_ref().is_some_and(|it| kind.answers_to(&it.kind, it.api_group.as_deref()));
    let kind = Kind::ALL.iter().copied().find(named);
    // A result about a node is limited to the Investigation's namespace, like any other.
    let fits_namespace = kind.is_none_or(|kind| kind.is_namespaced() || kind == Kind::Node);
    let reach = spec.scope(&call.namespace).filter(|_| fits_namespace);
    context.config.check_reach(&call.namespace, reach).map_err(Refusal::forbidden)
}
