//! Ingresses, and the backends and certificates that every kind of route has.

use super::{prelude::*, references, services};

/// Classes that a cloud's controller serves without an IngressClass object.
const BUILT_IN_CLASSES: [&str; 7] = [
    "gce",
    "gce-internal",
    "gce-regional-external",
    "gce-multi-cluster",
    "alb",
    "azure-application-gateway",
    "addon-http-application-routing",
];

/// The faults of one backend. `wanted` is a port's number or name, or empty.
pub fn backend<'a>(world: &World<'a>, router: &dyn Object, namespace: &str, name: &str, wanted: &str) -> Option<Fault> {
    let Some(service) = world.view.get::<Service>(namespace, name).ok()? else {
        return Some(references::missing(
            world,
            SERVICE_MISSING,
            Ref::from(router),
            "it routes to",
            Kind::Service,
            namespace,
            name,
        ));
    };
    let ports = &service.spec.ports;
    if !wanted.is_empty()
        && service.spec.r#type != "ExternalName"
        && !ports.iter().any(|it| it.name == wanted || wanted.parse() == Ok(it.port))
    {
        let offered =
            list(ports.iter().map(|it| {
                if it.name.is_empty() { words!("{}", it.port) } else { words!("{} ({})", it.port, it.name) }
            }));
        return Some(Fault::on(
            PORT_MISMATCH,
            router,
            words!(
                "it routes to port {} of Service {}, which offers only {}.",
                port(wanted),
                service.meta.name,
                offered
            ),
        ));
    }
    let doubt = || world.service_faults(service).iter().find(|fault| fault.code == PORT_MISMATCH).cloned();
    services::outage(world, service).or_else(doubt).map(|fault| fault.felt_by(Ref::from(router)))
}

fn tls_secret(world: &World<'_>, router: &dyn Object, namespace: &str, name: &str) -> Option<Fault> {
    let absent = !name.is_empty() && world.view.object(Kind::Secret, namespace, name).ok()?.is_none();
    absent.then(|| {
        references::missing(
            world,
            SECRET_MISSING,
            Ref::from(router),
            "its TLS certificate is to come from",
            Kind::Secret,
            namespace,
            name,
        )
        .at_most(Severity::Warning, true)
    })
}

pub fn ingress<'a>(world: &World<'a>, ingress: &'a Ingress) -> Vec<Fault> {
    let (spec, namespace) = (&ingress.spec, &ingress.meta.namespace);
    let paths = spec.rules.iter().flat_map(|rule| &rule.http.paths).map(|path| &path.backend);
    let backends = paths.chain(&spec.default_backend).filter_map(|it| it.service.as_ref());
    // AWS's controller takes this port name to mean that the backend is an annotation.
    let backends = backends.filter(|it| it.port.name != "use-annotation").filter_map(|it| {
        let port = if it.port.name.is_empty() { it.port.number.to_string() } else { it.port.name.to_string() };
        backend(world, ingress, namespace, &it.name, &port)
    });
    let secrets = spec.tls.iter().filter_map(|tls| tls_secret(world, ingress, namespace, &tls.secret_name));
    backends.chain(class(world, ingress).map(|fault| Fault { aside: true, ..fault })).chain(secrets).collect()
}

fn class(world: &World<'_>, ingress: &Ingress) -> Option<Fault> {
    let wanted = &*ingress.spec.ingress_class_name;
    if !ingress.status.load_balancer.ingress.is_empty() || BUILT_IN_CLASSES.contains(&wanted) {
        return None;
    }
    if !wanted.is_empty() {
        let absent = !world.exists(Kind::IngressClass, "", wanted)?;
        return absent.then(|| {
            references::missing(
                world,
                INGRESS_CLASS_MISSING,
                Ref::from(ingress),
                "no controller serves it: it names",
                Kind::IngressClass,
                "",
                wanted,
            )
        });
    }
    // The old annotation needs no object, and some controllers take whatever has no class.
    let summary = "it names no IngressClass, got no default one, and has no address yet.";
    (!ingress.meta.annotations.contains_key("kubernetes.io/ingress.class"))
        .then(|| Fault::on(INGRESS_CLASS_MISSING, ingress, summary).at_most(Severity::Info, true))
}
