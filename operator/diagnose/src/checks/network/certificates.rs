//! When the certificates of Ingresses and Gateways expire. One that cannot be read is not an expired one.

use std::collections::BTreeMap;

use chrono::{DateTime, SubsecRound, TimeDelta, Utc};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    Fetch, Finding, Ref, Report, View,
    checks::{
        estate::App,
        owners::{in_question, is_in_question},
    },
    codes,
    model::{Conditions, Generic, Ingress, Kind, Object, Secret, Str, Time},
    words,
};

codes! {
    EXPIRED = "CertificateExpired", Critical,
        "A TLS certificate has expired, so clients refuse it.",
        "Renew it. With cert-manager, the Certificate's conditions and its Issuer say why that did not happen.";
    EXPIRING = "CertificateExpiring", Warning,
        "A TLS certificate expires within 14 days, and no renewal is planned before then.",
        "Renew it. With cert-manager, the Certificate's conditions and its Issuer say why that did not happen.";
    NOT_ISSUED = "CertificateNotReady", Warning,
        "cert-manager reports that a Certificate is not ready.",
        "Read the quoted condition, then check its Issuer and its CertificateRequests.";
}

const SOON: TimeDelta = TimeDelta::days(14);
/// How long cert-manager may take to issue or renew.
const GRACE: TimeDelta = TimeDelta::minutes(10);

#[derive(Default, Deserialize)]
#[serde(default)]
struct Certificate {
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    secret_name: Str,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    not_after: Time,
    renewal_time: Time,
}

/// The first Ingress or Gateway that serves each Secret, by the Secret's namespace and name.
fn servers<'a>(view: View<'a>) -> BTreeMap<(Str, Str), &'a dyn Object> {
    let mut servers = BTreeMap::new();
    for ingress in in_question::<Ingress>(view).unwrap_or_default() {
        for tls in ingress.spec.tls.iter().filter(|tls| !tls.secret_name.is_empty()) {
            servers.entry((ingress.meta.namespace.clone(), tls.secret_name.clone())).or_insert(ingress as &dyn Object);
        }
    }
    for (gateway, fields) in
        view.generic::<Value>(Kind::Gateway).unwrap_or_default().into_iter().filter(|(it, _)| is_in_question(view, *it))
    {
        for (namespace, name) in gateway_secrets(gateway, &fields) {
            servers.entry((namespace, name)).or_insert(gateway);
        }
    }
    servers
}

/// The namespace and name of each Secret that a Gateway's listeners use.
pub(crate) fn gateway_secrets(gateway: &Generic, fields: &Value) -> Vec<(Str, Str)> {
    let listeners = fields["spec"]["listeners"].as_array().into_iter().flatten();
    let references = listeners.filter_map(|listener| listener["tls"]["certificateRefs"].as_array()).flatten();
    let secrets = references.filter(|it| it["kind"].as_str().unwrap_or("Secret") == "Secret");
    secrets
        .filter_map(|it| {
            Some((it["namespace"].as_str().unwrap_or(&gateway.meta.namespace).into(), it["name"].as_str()?.into()))
        })
        .collect()
}

pub fn scan<'a>(view: View<'a>, _: &[App<'a>], report: &mut Report<'a>) {
    let mut servers = servers(view);
    let mut rows = Vec::new();
    for (object, certificate) in view.generic::<Certificate>(Kind::Certificate).unwrap_or_default() {
        let server = servers.remove(&(object.meta.namespace.clone(), certificate.spec.secret_name.clone()));
        if server.is_some() || is_in_question(view, object) {
            rows.push(json!({"source": Ref::from(object), "notAfter": certificate.status.not_after}));
            report.findings.extend(managed(view, server.unwrap_or(object), object, &certificate.status));
        }
    }
    for ((namespace, secret), server) in servers {
        // Diagnose's rules report one that is missing.
        let Ok(Some(found)) = view.get::<Secret>(&namespace, &secret) else { continue };
        let answer = view.fetched(&Fetch::CertificateExpiry { namespace, secret });
        let Some(not_after) = answer.ok().and_then(|text| text.parse().ok()) else { continue };
        rows.push(json!({"source": Ref::from(found), "notAfter": not_after}));
        report.findings.extend(expiry(view, server, found, not_after));
    }
    report.evidence.table("certificates", rows);
}

fn expiry(view: View<'_>, server: &dyn Object, source: &dyn Object, not_after: DateTime<Utc>) -> Option<Finding> {
    let left = not_after - view.now();
    let (code, when) = match left {
        _ if left <= TimeDelta::zero() => (EXPIRED, words!("expired {} ago", -left)),
        _ if left <= SOON => (EXPIRING, words!("expires in {}", left)),
        _ => return None,
    };
    let served =
        if std::ptr::addr_eq(server, source) { words!("") } else { words!(", which {} serves,", Ref::from(server)) };
    let summary =
        words!("The certificate of {}{} {}, at {}.", Ref::from(source), served, when, not_after.trunc_subsecs(0));
    Some(Finding::new(code, server, summary).cause(source).weight((SOON - left).num_days()))
}

fn managed(view: View<'_>, server: &dyn Object, certificate: &Generic, status: &Status) -> Option<Finding> {
    let overdue = |time: Time| view.age(time).is_none_or(|age| age > GRACE);
    let unready =
        certificate.conditions.of("Ready").filter(|ready| !ready.is_true() && overdue(ready.last_transition_time));
    // A short-lived certificate is always about to expire, and is fine until its renewal is late.
    let due = status.not_after.filter(|not_after| *not_after <= view.now() || overdue(status.renewal_time));
    let finding = due.and_then(|not_after| expiry(view, server, certificate, not_after)).or_else(|| {
        unready.map(|_| {
            Finding::new(NOT_ISSUED, server, words!("{} is not ready.", Ref::from(certificate))).cause(certificate)
        })
    })?;
    let telling =
        certificate.conditions.iter().filter(|condition| !condition.is_true() || condition.r#type == "Issuing");
    Some(telling.fold(finding, |finding, condition| {
        finding.quote(words!("condition {}", condition.r#type), &condition.message)
    }))
}
