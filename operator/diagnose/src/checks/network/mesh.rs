//! Istio, Linkerd and Cilium: workloads outside the mesh, and traffic that need not be authenticated.

use std::collections::BTreeMap;

use countersign_crds::Severity;
use serde::Deserialize;
use serde_json::Value;

use crate::{
    Finding, Ref, Report, View, Words,
    checks::{
        estate::{App, Shape, add_advice, is_system, named, namespace_ref},
        owners::narrow_target,
    },
    codes,
    model::{Generic, Kind, Meta, Namespace, Present, Str},
    words,
};

codes! {
    OUTSIDE_MESH = "OutsideMesh", Warning,
        "Workloads run without the mesh's proxy although their namespace asks for it. It is Info where it does not, or they opt out.",
        "Restart pods that are older than the namespace's injection setting; otherwise enable injection, or accept this.";
    PERMISSIVE_MTLS = "PermissiveMtls", Warning,
        "The mesh accepts unauthenticated traffic. It is Info where that is only the mesh's default.",
        "Once every client is in the mesh, set Istio's mtls.mode to STRICT, Linkerd's inbound policy to all-authenticated, or Cilium's authentication.mode to required.";
}

const ISTIO_ROOT: &str = "istio-system";
const MESH_NAMESPACES: [&str; 4] = [ISTIO_ROOT, "linkerd", "linkerd-viz", "linkerd-cni"];

#[derive(Default, Deserialize)]
#[serde(default)]
struct PeerAuthentication {
    spec: Authentication,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Authentication {
    selector: Option<Present>,
    mtls: Option<Mtls>,
    port_level_mtls: BTreeMap<String, Mtls>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Mtls {
    mode: Str,
}

fn in_istio(shape: &Shape<'_>) -> bool {
    shape.spec.container("istio-proxy").is_some()
        || shape.annotations.value("ambient.istio.io/redirection") == Some("enabled")
}

fn in_a_mesh(shape: &Shape<'_>) -> bool {
    in_istio(shape) || shape.spec.container("linkerd-proxy").is_some()
}

fn asks_for_injection(namespace: &Meta) -> bool {
    let labels = &namespace.labels;
    labels.value("istio-injection").map_or(labels.contains_key("istio.io/rev"), |it| it == "enabled")
        || labels.value("istio.io/dataplane-mode") == Some("ambient")
        || namespace.annotations.value("linkerd.io/inject") == Some("enabled")
}

fn opts_out(shape: &Shape<'_>) -> bool {
    [shape.labels, shape.annotations].iter().any(|map| {
        [("sidecar.istio.io/inject", "false"), ("istio.io/dataplane-mode", "none"), ("linkerd.io/inject", "disabled")]
            .iter()
            .any(|(key, value)| map.value(key) == Some(value))
    })
}

pub fn scan<'a>(view: View<'a>, apps: &[App<'a>], report: &mut Report<'a>) {
    // Injection happens to pods, so a template says nothing.
    let running: Vec<_> = apps.iter().filter(|app| !app.pods.is_empty()).collect();
    let meshed = running.iter().filter(|app| app.shapes.iter().all(in_a_mesh)).count();
    let (mut outside, mut lax) = (Vec::new(), Vec::new());
    for neighbours in running.chunk_by(|left, right| left.namespace() == right.namespace()) {
        let namespace = neighbours[0].namespace();
        if is_system(view, namespace) || MESH_NAMESPACES.contains(&namespace) {
            continue;
        }
        let reader = if meshed > 0 { view } else { view.quietly() };
        let settings = reader.get::<Namespace>("", namespace).ok().flatten();
        let asked = settings.is_some_and(|it| asks_for_injection(&it.meta));
        let strays = neighbours
            .iter()
            .copied()
            .filter(|app| app.shapes.iter().any(|shape| !in_a_mesh(shape) && !shape.spec.host_network));
        let (missed, apart): (Vec<_>, Vec<_>) = strays.partition(|app| asked && !app.shapes.iter().all(opts_out));
        if let Some(first) = missed.first() {
            let summary = words!(
                "{} asks for the mesh's proxy, but {} runs without it.",
                namespace_ref(namespace),
                named(missed.iter().copied())
            );
            report.add(Finding::new(OUTSIDE_MESH, first.owner, summary).weight(missed.len()));
        }
        if let Some(first) = apart.first().filter(|_| meshed > 0) {
            let summary =
                words!("The mesh leaves out {}, so that traffic is not encrypted by it.", named(apart.iter().copied()));
            outside.push(Finding::new(OUTSIDE_MESH, first.owner, summary).severity(Severity::Info).weight(apart.len()));
        }
        lax.extend(permissive_by_default(view, namespace, neighbours));
    }
    add_advice(view, report, outside);
    add_advice(view, report, lax);
    report.findings.extend(permissive_policies(view));
    if meshed > 0 {
        report.line(words!("Mesh: {} of {} running workloads have a proxy.", meshed, running.len()));
    }
}

fn permissive_by_default(view: View<'_>, namespace: &str, apps: &[&App<'_>]) -> Option<Finding> {
    let shapes = || apps.iter().flat_map(|app| &app.shapes);
    let sets_a_mode = |namespace| {
        let policies = view.decode::<PeerAuthentication>(view.objects_in(Kind::PeerAuthentication, namespace).ok()?);
        let decides = |spec: &Authentication| {
            spec.selector.is_none() && spec.mtls.as_ref().is_some_and(|it| it.mode.or("UNSET") != "UNSET")
        };
        Some(policies.iter().any(|(_, policy)| decides(&policy.spec)))
    };
    let mut linkerd =
        shapes().filter_map(|shape| shape.spec.container("linkerd-proxy")).flat_map(|proxy| proxy.env.iter());
    let why = if linkerd
        .any(|it| it.name == "LINKERD2_PROXY_INBOUND_DEFAULT_POLICY" && it.value.ends_with("-unauthenticated"))
    {
        "Linkerd's default inbound policy allows it"
    } else if shapes().any(in_istio) && !sets_a_mode(namespace)? && !sets_a_mode(ISTIO_ROOT)? {
        "no PeerAuthentication sets STRICT for it or for the mesh"
    } else {
        return None;
    };
    let place = namespace_ref(namespace);
    let summary = words!("{} accepts traffic without mTLS: {}.", place, why);
    Some(Finding::new(PERMISSIVE_MTLS, place, summary).severity(Severity::Info).weight(apps.len()))
}

fn permissive_policies(view: View<'_>) -> Vec<Finding> {
    let asked = |policy: &Generic| narrow_target(view).is_none_or(|target| std::ptr::addr_eq(target, policy));
    let finding = |policy: &Generic, what: Words| {
        Finding::new(PERMISSIVE_MTLS, policy, words!("{} {}.", Ref::from(policy), what))
    };
    let mut istio = view.generic::<PeerAuthentication>(Kind::PeerAuthentication).unwrap_or_default();
    if !view.question().namespace.is_empty() && view.question().namespace != ISTIO_ROOT {
        let mesh_wide = view
            .decode::<PeerAuthentication>(view.objects_in(Kind::PeerAuthentication, ISTIO_ROOT).unwrap_or_default());
        istio.extend(mesh_wide.into_iter().filter(|(_, policy)| policy.spec.selector.is_none()));
    }
    let istio = istio.iter().filter(|(policy, _)| asked(policy)).filter_map(|(object, policy)| {
        let mut modes = policy.spec.mtls.iter().chain(policy.spec.port_level_mtls.values());
        let lax = modes.find(|it| it.mode == "PERMISSIVE" || it.mode == "DISABLE")?;
        Some(finding(object, words!("sets mTLS to {}, so plain traffic from outside the mesh is accepted", lax.mode)))
    });
    let cilium = [Kind::CiliumNetworkPolicy, Kind::CiliumClusterwideNetworkPolicy]
        .map(|kind| view.generic::<Value>(kind).unwrap_or_default());
    let cilium = cilium.iter().flatten().filter(|(policy, _)| asked(policy)).filter_map(|(object, fields)| {
        let specs = fields["specs"].as_array().into_iter().flatten().chain([&fields["spec"]]);
        let mut rules = specs.filter_map(|spec| spec["ingress"].as_array()).flatten();
        rules
            .any(|rule| rule["authentication"]["mode"] == "disabled")
            .then(|| finding(object, words!("turns mutual authentication off")))
    });
    istio.chain(cilium).collect()
}
