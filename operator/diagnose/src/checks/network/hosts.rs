//! Ingresses and routes that claim the same host and path.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::{
    Finding, Ref, Report, View, Words,
    checks::{estate::App, owners::is_in_question},
    codes, ident,
    model::{Ingress, Kind, Object},
    words,
};

codes! {
    HOST_COLLISION = "HostCollision", Warning,
        "Two Ingresses of one class, or two routes on one Gateway, claim the same host and path; only one gets the traffic.",
        "Give the newer one another host or path, or merge the two.";
}

/// What must be equal for two rules to collide.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Claim {
    /// The class, or the Gateway and its listener.
    door: String,
    host: String,
    path: String,
    /// The kind of match, with any headers or method.
    condition: String,
}

type Claims<'a> = Vec<(Claim, &'a dyn Object)>;

fn of_ingress(ingress: &Ingress) -> Claims<'_> {
    let annotations = &ingress.meta.annotations;
    // A canary is meant to share its host.
    if annotations.iter().any(|(key, value)| key.ends_with("/canary") && value == "true") {
        return Vec::new();
    }
    let class =
        ingress.spec.ingress_class_name.or(annotations.value("kubernetes.io/ingress.class").unwrap_or_default());
    // Rules without a host often have a load balancer each.
    let rules = ingress.spec.rules.iter().filter(|rule| !rule.host.is_empty());
    let claims = rules.flat_map(|rule| {
        rule.http.paths.iter().map(move |path| Claim {
            door: class.into(),
            host: rule.host.as_str().into(),
            path: path.path.or("/").into(),
            condition: if path.path_type == "Exact" { "Exact" } else { "Prefix" }.into(),
        })
    });
    claims.map(|claim| (claim, ingress as &dyn Object)).collect()
}

fn of_route<'a>(route: &'a dyn Object, spec: &Value) -> Claims<'a> {
    // An empty list stands for one entry with every default.
    let each = |list: &Value| list.as_array().filter(|it| !it.is_empty()).cloned().unwrap_or_else(|| vec![Value::Null]);
    let conditions: Vec<_> = each(&spec["rules"]).iter().flat_map(|rule| each(&rule["matches"])).collect();
    let mut claims = Vec::new();
    for parent in spec["parentRefs"].as_array().into_iter().flatten() {
        let namespace = parent["namespace"].as_str().unwrap_or(&route.meta().namespace);
        let door =
            format!("{} {namespace} {} {} {}", route.kind(), parent["name"], parent["sectionName"], parent["port"]);
        for host in each(&spec["hostnames"]) {
            claims.extend(conditions.iter().map(|it| Claim {
                door: door.clone(),
                host: host.as_str().unwrap_or("*").into(),
                path: it["path"]["value"].as_str().unwrap_or("/").into(),
                condition: format!(
                    "{} {} {} {}",
                    it["path"]["type"].as_str().unwrap_or("PathPrefix"),
                    it["headers"],
                    it["queryParams"],
                    it["method"]
                ),
            }));
        }
    }
    claims.into_iter().map(|claim| (claim, route)).collect()
}

pub fn scan<'a>(view: View<'a>, _: &[App<'a>], report: &mut Report<'a>) {
    let in_question = |object: &dyn Object| is_in_question(view, object);
    let mut claims = Claims::new();
    for kind in [Kind::Ingress, Kind::HttpRoute, Kind::GrpcRoute] {
        let own = view.objects(kind).unwrap_or_default();
        if own.iter().any(|object| in_question(*object)) {
            // The rival may be in any namespace.
            let all = view.objects_in(kind, "").unwrap_or(own);
            claims.extend(all.iter().filter_map(|it| it.downcast()).flat_map(of_ingress));
            claims.extend(
                view.decode::<Value>(all).into_iter().flat_map(|(route, fields)| of_route(route, &fields["spec"])),
            );
        }
    }
    claims.sort_by(|(left, one), (right, other)| {
        (left, one.meta().creation_timestamp).cmp(&(right, other.meta().creation_timestamp))
    });

    // The oldest wins, so each later claimant is one finding, whatever the number of its paths.
    let mut lost = BTreeMap::<(Ref, Ref), BTreeSet<Words>>::new();
    for rivals in claims.chunk_by(|(left, _), (right, _)| left == right) {
        let [(claim, winner), losers @ ..] = rivals else { continue };
        for (_, loser) in losers
            .iter()
            .filter(|(_, loser)| !std::ptr::addr_eq(*loser, *winner) && (in_question(*loser) || in_question(*winner)))
        {
            lost.entry(((*loser).into(), (*winner).into()))
                .or_default()
                .insert(ident(&format!("{}{}", claim.host, claim.path)));
        }
    }
    report.findings.extend(lost.into_iter().map(|((loser, winner), places)| {
        let summary = words!("{} claims {}, as the older {} does.", loser, Words::list(&places, 2), winner);
        Finding::new(HOST_COLLISION, loser, summary).weight(places.len())
    }));
}
