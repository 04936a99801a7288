//! The Services as a table, and headless ones that serve no StatefulSet.

use serde::Serialize;

use crate::{
    Finding, Ref, Report, View,
    checks::{
        estate::{App, add_advice, is_system},
        owners::in_question,
    },
    codes, group_by,
    model::{Service, ServicePort, StatefulSet},
    words,
};

codes! {
    STRAY_HEADLESS = "HeadlessWithoutStatefulSet", Info,
        "A headless Service serves no StatefulSet. Its clients get pod addresses and must balance by themselves.",
        "Nothing, if that is meant, as for gRPC. Otherwise recreate it without clusterIP: None.";
}

#[derive(Serialize)]
struct Row<'a> {
    namespace: &'a str,
    name: &'a str,
    r#type: &'a str,
    headless: bool,
    ports: &'a [ServicePort],
}

fn is_headless(service: &Service) -> bool {
    service.spec.cluster_ip == "None"
}

pub fn scan<'a>(view: View<'a>, _: &[App<'a>], report: &mut Report<'a>) {
    let services = in_question::<Service>(view).unwrap_or_default();
    let headless = services
        .iter()
        .filter(|it| is_headless(it) && !it.spec.selector.is_empty() && !is_system(view, &it.meta.namespace));
    let advice =
        group_by(headless, |it| it.meta.namespace.clone()).into_iter().filter_map(|(namespace, mut headless)| {
            let sets = view.list_in::<StatefulSet>(&namespace).ok()?;
            let serves = |service: &Service, set: &StatefulSet| {
                set.spec.service_name == service.meta.name
                    || set.spec.template.meta.labels.includes(&service.spec.selector)
            };
            headless.retain(|service| !sets.iter().any(|set| serves(service, set)));
            let names = crate::Words::list(headless.iter().map(|it| Ref::from(**it)), 3);
            Some(Finding::new(
                STRAY_HEADLESS,
                **headless.first()?,
                words!("No StatefulSet is behind the headless {}.", names),
            ))
        });
    add_advice(view, report, advice);
    report.evidence.table(
        "services",
        services.iter().map(|it| Row {
            namespace: &it.meta.namespace,
            name: &it.meta.name,
            r#type: it.spec.r#type.or("ClusterIP"),
            headless: is_headless(it),
            ports: &it.spec.ports,
        }),
    );
}
