//! The Gateway API: Gateways and their routes.

use serde::Deserialize;

use super::{extensions, prelude::*, references, routes::backend};

/// The fields of Gateways, routes and ReferenceGrants that matter here.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    gateway_class_name: Str,
    listeners: Vec<Listener>,
    parent_refs: Vec<Link>,
    rules: Vec<RouteRule>,
    from: Vec<Link>,
    to: Vec<Link>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Link {
    kind: Str,
    namespace: Str,
    name: Str,
    section_name: Str,
    port: Option<i32>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct RouteRule {
    backend_refs: Vec<Link>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Listener {
    name: Str,
    port: i32,
    allowed_routes: AllowedRoutes,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct AllowedRoutes {
    namespaces: AllowedNamespaces,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct AllowedNamespaces {
    from: Str,
    selector: LabelSelector,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    #[serde(alias = "listeners")]
    parents: Vec<ConditionsOnly>,
}

impl Status {
    fn refusal(&self) -> Option<&Condition> {
        let mut conditions = self.parents.iter().flat_map(|it| &it.conditions);
        conditions.find(|it| it.is_false() && matches!(&*it.r#type, "Accepted" | "ResolvedRefs" | "Programmed"))
    }
}

pub fn gateway(world: &World<'_>, gateway: &Generic) -> Option<Fault> {
    let fields: Fields = gateway.decode().unwrap_or_default();
    let wanted = &fields.spec.gateway_class_name;
    let of_class = match world.view.object(Kind::GatewayClass, "", wanted) {
        Ok(None) => Some(references::missing(
            world,
            GATEWAY_CLASS_MISSING,
            Ref::from(gateway),
            "no controller serves it: it names",
            Kind::GatewayClass,
            "",
            wanted,
        )),
        Ok(Some(class)) => class
            .downcast()
            .and_then(|class| extensions::conditions(world, class))
            .map(|fault| fault.felt_by(Ref::from(gateway))),
        Err(_) => None,
    };
    let of_listener = || {
        fields.status.refusal().map(|it| {
            Fault::on(CONDITION_FAILING, gateway, words!("one of its listeners is not {}.", it.r#type)).condition(it)
        })
    };
    of_class.or_else(|| extensions::conditions(world, gateway)).or_else(of_listener)
}

pub fn route<'a>(world: &World<'a>, route: &'a Generic) -> Vec<Fault> {
    let (fields, home): (Fields, _) = (route.decode().unwrap_or_default(), &*route.meta.namespace);
    let links = fields
        .spec
        .rules
        .iter()
        .flat_map(|rule| &rule.backend_refs)
        .filter(|link| link.kind.or("Service") == "Service");
    let backends = links.filter_map(|link| {
        let port = link.port.map(|port| port.to_string()).unwrap_or_default();
        ungranted(world, route, link).or_else(|| backend(world, route, link.namespace.or(home), &link.name, &port))
    });
    let parents = fields.spec.parent_refs.iter().filter(|link| link.kind.or("Gateway") == "Gateway");
    let mut faults: Vec<_> = backends.chain(parents.filter_map(|link| parent(world, route, link))).collect();
    if let Some(refusal) = fields.status.refusal().filter(|_| !faults.iter().any(Fault::is_fault)) {
        faults.push(
            Fault::on(ROUTE_REFUSED, route, words!("its Gateway refuses it, for the reason {}.", refusal.reason))
                .condition(refusal),
        );
    }
    faults
}

fn ungranted(world: &World<'_>, route: &Generic, link: &Link) -> Option<Fault> {
    if link.namespace.or(&route.meta.namespace) == &*route.meta.namespace {
        return None;
    }
    let grants = world.view.decode::<Fields>(world.view.objects_in(Kind::ReferenceGrant, &link.namespace).ok()?);
    let granted = grants.iter().any(|(_, grant)| {
        grant.spec.from.iter().any(|from| from.kind == route.kind.name() && from.namespace == route.meta.namespace)
            && grant.spec.to.iter().any(|to| to.kind == "Service" && (to.name.is_empty() || to.name == link.name))
    });
    let summary = words!(
        "it routes to Service {} in namespace {}, where no ReferenceGrant allows that.",
        link.name,
        link.namespace
    );
    (!granted).then(|| Fault::on(ROUTE_REFUSED, route, summary))
}

fn parent(world: &World<'_>, route: &Generic, link: &Link) -> Option<Fault> {
    let (home, there) = (&*route.meta.namespace, link.namespace.or(&route.meta.namespace));
    let Some(found) = world.view.object(Kind::Gateway, there, &link.name).ok()? else {
        return Some(references::missing(
            world,
            GATEWAY_MISSING,
            Ref::from(route),
            "it attaches to",
            Kind::Gateway,
            there,
            &link.name,
        ));
    };
    let found = found.downcast::<Generic>()?;
    let listeners = found.decode::<Fields>().ok()?.spec.listeners;
    let mut meant = listeners
        .iter()
        .filter(|it| {
            (link.section_name.is_empty() || it.name == link.section_name)
                && link.port.is_none_or(|port| port == it.port)
        })
        .peekable();
    let welcomes = |it: &Listener| match it.allowed_routes.namespaces.from.or("Same") {
        "Same" => home == there,
        "Selector" => world
            .get::<Namespace>("", home)
            .is_none_or(|namespace| it.allowed_routes.namespaces.selector.matches(&namespace.meta.labels)),
        _ => true,
    };
    let why = match (meant.peek().is_some(), meant.any(welcomes)) {
        (false, _) => words!("has no such listener; it has {}", names(listeners.iter().map(|it| &it.name))),
        (true, false) => "allows no routes from this namespace (allowedRoutes)".into(),
        (true, true) => {
            return gateway(world, found).map(|fault| Fault { aside: true, ..fault.felt_by(Ref::from(route)) });
        }
    };
    Some(Fault::on(ROUTE_REFUSED, route, words!("{} {}.", Ref::from(found), why)))
}
