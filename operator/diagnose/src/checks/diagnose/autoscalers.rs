//! HorizontalPodAutoscalers.

use super::{extensions, prelude::*, references};

pub fn target<'a>(world: &World<'a>, scaler: &HorizontalPodAutoscaler) -> Option<&'a dyn Object> {
    let wanted = &scaler.spec.scale_target_ref;
    world.view.object(Kind::of(&wanted.api_version, &wanted.kind)?, &scaler.meta.namespace, &wanted.name).ok()?
}

pub fn fault<'a>(world: &World<'a>, scaler: &'a HorizontalPodAutoscaler) -> Option<Fault> {
    let (wanted, namespace, conditions) =
        (&scaler.spec.scale_target_ref, &scaler.meta.namespace, &scaler.status.conditions);
    let unable = conditions.of("AbleToScale").filter(|it| it.is_false());
    let target = target(world, scaler);
    if target.is_none() {
        let absent = Kind::of(&wanted.api_version, &wanted.kind)
            .filter(|kind| world.exists(*kind, namespace, &wanted.name) == Some(false));
        let fault = match absent {
            Some(kind) => Some(references::missing(
                world,
                AUTOSCALER_TARGET_MISSING,
                Ref::from(scaler),
                "its scaleTargetRef names",
                kind,
                namespace,
                &wanted.name,
            )),
            None => unable.map(|_| {
                Fault::on(
                    AUTOSCALER_TARGET_MISSING,
                    scaler,
                    words!("it cannot find or scale its target, {}.", Ref::new(&wanted.kind, namespace, &wanted.name)),
                )
            }),
        };
        if let Some(fault) = fault {
            return Some(unable.into_iter().fold(fault.because(Ref::from(scaler)), Fault::condition));
        }
    }
    if target.and_then(|it| it.as_workload()).is_some_and(|it| it.desired() == 0) {
        return None;
    }
    let inactive = conditions.of("ScalingActive").filter(|it| it.is_false() && it.reason != "ScalingDisabled");
    if let Some(fault) =
        target.filter(|_| !conditions.holds("ScalingActive")).and_then(|it| lacks_request(world, scaler, it))
    {
        return Some(inactive.into_iter().fold(fault, Fault::condition));
    }
    if let Some(inactive) = inactive {
        return Some(lacks_metrics(world, scaler, inactive));
    }
    let limited = conditions.of("ScalingLimited").filter(|it| it.is_true() && it.reason == "TooManyReplicas")?;
    let pinned = scaler.spec.min_replicas.unwrap_or(1) == scaler.spec.max_replicas;
    let summary = words!("it wants more pods than its maxReplicas of {} allows.", scaler.spec.max_replicas);
    Some(Fault::on(AUTOSCALER_AT_MAXIMUM, scaler, summary).condition(limited).at_most(Severity::Info, pinned))
}

fn lacks_request<'a>(world: &World<'a>, scaler: &HorizontalPodAutoscaler, target: &'a dyn Object) -> Option<Fault> {
    // A pod has the requests that a LimitRange adds; its template has not.
    let pod = world
        .view
        .quietly()
        .pods_of(target)
        .unwrap_or_default()
        .into_iter()
        .max_by_key(|pod| pod.meta.creation_timestamp);
    let spec = pod.map(|pod| &*pod.spec).or(target.template().map(|it| &*it.spec))?;
    let mut metrics = scaler
        .spec
        .metrics
        .iter()
        .filter_map(|it| it.resource.as_ref())
        .filter(|it| it.target.average_utilization.is_some());
    metrics.find_map(|metric| {
        let has = |resources: &Requirements| {
            resources.requests.contains_key(&metric.name) || resources.limits.contains_key(&metric.name)
        };
        let mut counted =
            spec.containers.iter().filter(|it| metric.container.is_empty() || it.name == metric.container);
        let container = counted.find(|it| !has(&it.resources) && !has(&spec.resources))?;
        let resource = if metric.name == "memory" { "memory" } else { "cpu" };
        let summary = words!(
            "it cannot compute utilisation, because container {} of {} has no {} request.",
            container.name,
            Ref::from(target),
            resource
        );
        Some(Fault::on(AUTOSCALER_NEEDS_REQUESTS, scaler, summary).because(Ref::from(target)))
    })
}

fn lacks_metrics<'a>(world: &World<'a>, scaler: &'a HorizontalPodAutoscaler, inactive: &Condition) -> Fault {
    let api = match &*inactive.reason {
        "FailedGetResourceMetric" | "FailedGetContainerResourceMetric" => {
            Some(("v1beta1.metrics.k8s.io", "metrics API (metrics-server)"))
        }
        "FailedGetExternalMetric" => Some(("v1beta1.external.metrics.k8s.io", "external metrics API")),
        "FailedGetPodsMetric" | "FailedGetObjectMetric" => {
            Some(("v1beta1.custom.metrics.k8s.io", "custom metrics API"))
        }
        _ => None,
    };
    let unserved = has_any(
        &inactive.message,
        &[
            "could not find the requested resource",
            "unable to handle the request",
            "no known available metric versions",
            "no custom metrics API",
        ],
    );
    let Some((name, title)) = api.filter(|_| unserved) else {
        let summary = words!("it cannot scale, because it gets no usable metrics ({}).", inactive.reason);
        return Fault::on(AUTOSCALER_LACKS_METRICS, scaler, summary)
            .condition(inactive)
            .unless_early(api.is_some() && world.since(inactive.last_transition_time) < PATIENCE);
    };
    let registered = world.view.quietly().get::<ApiService>("", name).ok().flatten();
    let fault = match registered.and_then(|api| extensions::api_service(world, api)) {
        Some(fault) => fault.felt_by(Ref::from(scaler)),
        None => Fault::on(
            AUTOSCALER_LACKS_METRICS,
            scaler,
            words!("it cannot scale, because the {} does not answer.", title),
        ),
    };
    fault.condition(inactive)
}
