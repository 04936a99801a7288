//! Pods that the API server refuses to create.

use super::{extensions, prelude::*, references};
use crate::clues::admission::{Refusal, refusal};

/// Why `creator`, which lacks pods, cannot make them.
pub fn refused<'a>(world: &World<'a>, creator: &'a dyn Object) -> Option<Fault> {
    let condition =
        creator.as_workload().and_then(|it| it.status.conditions.of("ReplicaFailure")).filter(|it| it.is_true());
    let events = world.events(creator);
    let event = events.iter().find(|event| event.reason == "FailedCreate");
    let created = events.iter().find(|event| event.reason == "SuccessfulCreate").and_then(|event| event.last_seen());
    // A ReplicaSet's condition says that it still fails, but keeps its first message.
    let event = event
        .filter(|event| condition.is_some() || (creator.kind() != Kind::ReplicaSet && event.last_seen() >= created));
    let message = event.map(|event| &*event.message).or(condition.map(|it| &*it.message))?;
    let (owner, namespace) = (world.top_owner(creator), &*creator.meta().namespace);
    let fault = |code, why: Words| Fault::new(code, owner.clone(), words!("its pods cannot be created: {}.", why));
    let fault = match refusal(message) {
        Refusal::QuotaExceeded(quota) => {
            fault(QUOTA_EXCEEDED, words!("they would exceed ResourceQuota {}{}", ident(quota), numbers(message)))
                .because(Ref::new("ResourceQuota", namespace, quota))
        }
        Refusal::QuotaNeeds(quota, needs) => {
            let needs = needs.split("; ").flat_map(|part| part.split(' ').next().unwrap_or_default().split(','));
            fault(
                QUOTA_NEEDS_RESOURCES,
                words!("ResourceQuota {} requires {}, which the template does not set", ident(quota), names(needs)),
            )
        }
        Refusal::LimitRange => fault(
            LIMIT_RANGE_VIOLATED,
            words!(
                "their resources are outside the bounds or default limits of LimitRange {}",
                names(world.names(Kind::LimitRange, namespace))
            ),
        ),
        Refusal::PodSecurity(level) => {
            fault(POD_SECURITY_REFUSED, words!("they violate the namespace's Pod Security level {}", ident(level)))
        }
        Refusal::Missing(kind, name) => {
            let (code, kind) = match kind {
                "ServiceAccount" => (SERVICE_ACCOUNT_MISSING, Kind::ServiceAccount),
                "PriorityClass" => (PRIORITY_CLASS_MISSING, Kind::PriorityClass),
                _ => (RUNTIME_CLASS_MISSING, Kind::RuntimeClass),
            };
            let mended = world.exists(kind, namespace, name) == Some(true);
            references::missing(world, code, owner.clone(), "its pods cannot be created without", kind, namespace, name)
                .mended(mended)
        }
        Refusal::WebhookDown(webhook) => {
            let own = fault(WEBHOOK_UNAVAILABLE, words!("the admission webhook {} does not answer", ident(webhook)));
            extensions::behind_webhook(world, webhook, own)
        }
        Refusal::Denied(by) => {
            fault(ADMISSION_DENIED, words!("the admission webhook or policy {} denies them", ident(by)))
        }
        Refusal::Other => fault(POD_CREATION_FAILED, "the API server's reason is quoted".into()),
    };
    let message = world.view.redactor().redact(message);
    Some(fault.quote("FailedCreate", message.split_once("is forbidden: ").map_or(&*message, |(_, reason)| reason)))
}

/// ` (requested "cpu=2", used "cpu=1", limit "cpu=2")`.
fn numbers(message: &str) -> Words {
    let amounts = |text: &str| names(text.split(','));
    match (
        between(message, "requested: ", ", used"),
        between(message, "used: ", ", limited"),
        message.split_once("limited: "),
    ) {
        (Some(asked), Some(used), Some((_, limit))) => {
            words!(" (requested {}; used {}; limit {})", amounts(asked), amounts(used), amounts(limit))
        }
        _ => Words::default(),
    }
}
