//! Webhooks, aggregated APIs and custom resources.

use super::{prelude::*, references, services};

/// Why a Service that the API server calls cannot answer.
fn backend<'a>(
    world: &World<'a>,
    code: &'static Code,
    caller: &dyn Object,
    need: Words,
    wanted: &'a ServiceRef,
) -> Option<Fault> {
    let Some(service) = world.view.get::<Service>(&wanted.namespace, &wanted.name).ok()? else {
        let fault =
            references::missing(world, code, Ref::from(caller), need, Kind::Service, &wanted.namespace, &wanted.name);
        return Some(fault.because(Ref::from(caller)));
    };
    let unserved = || Fault::on(code, caller, words!("{} {}, which has no ready pod.", need, Ref::from(service)));
    let outage = services::outage(world, service).map(|fault| fault.felt_by(Ref::from(caller)));
    outage.or_else(|| services::is_unserved(world, service).then(unserved))
}

pub fn webhooks<'a>(world: &World<'a>, object: &'a dyn Object) -> Vec<Fault> {
    let broken = hooks(object).iter().filter_map(|hook| {
        let need = words!("its webhook {} calls", hook.name);
        let fault = backend(world, WEBHOOK_UNAVAILABLE, object, need, hook.client_config.service.as_ref()?)?;
        let ignored = hook.failure_policy == "Ignore";
        let effect = if ignored {
            "Its failurePolicy is Ignore, so requests pass unchecked."
        } else {
            "Every request that the webhook matches is refused."
        };
        Some(fault.and(effect).at_most(Severity::Info, ignored))
    });
    broken.collect()
}

fn hooks(object: &dyn Object) -> &[Webhook] {
    let validating = object.downcast().map(|ValidatingWebhookConfiguration(it)| it);
    validating.or(object.downcast().map(|MutatingWebhookConfiguration(it)| it)).map_or(&[], |it| &it.webhooks)
}

/// Follows a refused creation to the webhook that does not answer, and on to why.
pub fn behind_webhook<'a>(world: &World<'a>, webhook: &str, own: Fault) -> Fault {
    let kinds = [Kind::ValidatingWebhookConfiguration, Kind::MutatingWebhookConfiguration];
    let mut configurations = kinds.into_iter().flat_map(|kind| world.view.objects_in(kind, "").unwrap_or_default());
    let Some(configuration) = configurations.find(|it| hooks(*it).iter().any(|hook| hook.name == webhook)) else {
        return own;
    };
    match webhooks(world, configuration).into_iter().find(Fault::is_fault) {
        Some(fault) => fault.felt_by(own.object),
        None => own.because(Ref::from(configuration)),
    }
}

pub fn api_service<'a>(world: &World<'a>, api: &'a ApiService) -> Option<Fault> {
    let available = api.status.conditions.of("Available").filter(|it| !it.is_true())?;
    let behind = api
        .spec
        .service
        .as_ref()
        .and_then(|it| backend(world, API_SERVICE_UNAVAILABLE, api, "it is unavailable: it calls".into(), it));
    Some(behind.unwrap_or_else(|| Fault::on(API_SERVICE_UNAVAILABLE, api, "it is unavailable.")).condition(available))
}

/// Reads the conditions whose meaning is agreed. Any other may be bad when true or when false.
pub fn conditions(world: &World<'_>, object: &Generic) -> Option<Fault> {
    #[derive(Default, serde::Deserialize)]
    #[serde(default)]
    struct Phased {
        status: Phase,
    }
    #[derive(Default, serde::Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Phase {
        phase: Str,
        message: Str,
        connection_state: Connection,
    }
    #[derive(Default, serde::Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Connection {
        last_observed_state: Str,
    }

    const GOOD: [&str; 9] =
        ["Ready", "Available", "Accepted", "Programmed", "Synced", "Healthy", "Installed", "Serving", "ResolvedRefs"];
    const BAD: [&str; 8] = [
        "Stalled",
        "Degraded",
        "Failed",
        "ResolutionFailed",
        "InstallPlanFailed",
        "CatalogSourcesUnhealthy",
        "MultipleOperatorGroup",
        "Error",
    ];
    let is_bad = |it: &&Condition| BAD.contains(&&*it.r#type) && it.is_true();
    let is_not_good = |it: &&Condition| {
        GOOD.contains(&&*it.r#type) && (it.is_false() || (it.status == "Unknown" && it.reason == "Pending"))
    };
    let Some(condition) = object.conditions.iter().find(is_bad).or(object.conditions.iter().find(is_not_good)) else {
        // The Operator Lifecycle Manager reports by phase.
        let status =
            object.decode::<Phased>().ok().filter(|_| object.kind.info().group == "operators.coreos.com")?.status;
        let state = [status.phase, status.connection_state.last_observed_state]
            .into_iter()
            .find(|it| *it == "Failed" || *it == "TRANSIENT_FAILURE")?;
        return Some(
            Fault::on(CONDITION_FAILING, object, words!("its state is {}.", state))
                .quote("status.message", &status.message),
        );
    };
    let summary =
        words!("its condition {} is {}, for the reason {}.", condition.r#type, condition.status, condition.reason);
    let working =
        object.conditions.holds("Reconciling") || object.conditions.holds("Progressing") || world.is_young(object);
    let early = !is_bad(&condition) && working && world.since(condition.last_transition_time) < PATIENCE;
    Some(Fault::on(CONDITION_FAILING, object, summary).condition(condition).unless_early(early))
}
