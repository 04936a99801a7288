//! Secrets that nothing uses, and tokens that never expire. Only names and types are read.

use foldhash::HashSet;
use serde_json::Value;

use crate::{
    Finding, Ref, Report, Unread, View, Words,
    checks::{
        diagnose::uses,
        estate::{App, add_advice, is_system, namespace_ref},
        network::gateway_secrets,
        owners::{in_question, narrow_target},
    },
    codes, count, group_by,
    model::{Ingress, Kind, Pod, Secret, ServiceAccount, Str},
    words,
};

codes! {
    LEGACY_TOKEN = "LegacyTokenSecret", Warning,
        "A Secret holds a ServiceAccount token that never expires.",
        "Use a projected token or kubectl create token, then delete the Secret.";
    UNUSED_SECRET = "UnusedSecret", Info,
        "No pod, template, ServiceAccount, Ingress, Gateway or Certificate names these Secrets.",
        "Delete them, unless a controller or a person reads them through the API.";
}

const TOKEN_TYPE: &str = "kubernetes.io/service-account-token";
/// Their own tools read these through the API.
const TOOL_TYPES: [&str; 3] = [TOKEN_TYPE, "helm.sh/release.v1", "bootstrap.kubernetes.io/token"];

pub fn scan<'a>(view: View<'a>, _: &[App<'a>], report: &mut Report<'a>) {
    if narrow_target(view).is_some_and(|target| target.kind() != Kind::Secret) {
        return;
    }
    let secrets = in_question::<Secret>(view).unwrap_or_default();
    for secret in secrets.iter().filter(|secret| secret.r#type == TOKEN_TYPE) {
        let account = secret.meta.annotations.value("kubernetes.io/service-account.name").unwrap_or_default();
        let summary = words!(
            "{} holds a token for ServiceAccount {} that never expires.",
            Ref::from(*secret),
            crate::ident(account)
        );
        report.add(Finding::new(LEGACY_TOKEN, *secret, summary));
    }
    let plain = |secret: &&Secret| {
        !TOOL_TYPES.contains(&&*secret.r#type)
            && secret.meta.owners().is_empty()
            && !is_system(view, &secret.meta.namespace)
    };
    let mut advice = Vec::new();
    for (namespace, mut secrets) in group_by(secrets.into_iter().filter(plain), |secret| secret.meta.namespace.clone())
    {
        let Ok(used) = used_in(view, &namespace) else { continue };
        secrets.retain(|secret| !used.contains(&secret.meta.name));
        let Some(first) = secrets.first() else { continue };
        let names = Words::list(secrets.iter().map(|secret| &secret.meta.name), 5);
        let summary = words!("Nothing in namespace {} names {}: {}.", namespace, count(secrets.len(), "Secret"), names);
        let cause = if secrets.len() > 1 { namespace_ref(&namespace) } else { Ref::from(*first) };
        advice.push(Finding::new(UNUSED_SECRET, *first, summary).cause(cause).weight(secrets.len()));
        report.evidence.table("unusedSecrets", secrets.into_iter().map(Ref::from));
    }
    add_advice(view, report, advice);
}

/// An error if any user of Secrets cannot be read: a Secret is not unused because its user is hidden.
fn used_in(view: View<'_>, namespace: &str) -> Result<HashSet<Str>, Unread> {
    let mut specs: Vec<_> = view.list_in::<Pod>(namespace)?.into_iter().map(|pod| &pod.spec).collect();
    // Old ReplicaSets count, since a rollback needs what they name.
    for kind in [Kind::Deployment, Kind::ReplicaSet, Kind::StatefulSet, Kind::DaemonSet, Kind::Job, Kind::CronJob] {
        specs.extend(view.objects_in(kind, namespace)?.into_iter().filter_map(|it| Some(&it.template()?.spec)));
    }
    specs.dedup_by_key(|spec| spec.id());
    let mut used = HashSet::default();
    for spec in specs {
        used.extend(uses(spec).into_iter().filter(|it| it.kind == Kind::Secret).map(|it| Str::from(it.name)));
        used.extend(spec.image_pull_secrets.iter().map(|secret| secret.name.clone()));
    }
    let accounts = view.list_in::<ServiceAccount>(namespace)?.into_iter();
    used.extend(
        accounts.flat_map(|it| it.secrets.iter().chain(&it.image_pull_secrets)).map(|secret| secret.name.clone()),
    );
    used.extend(
        view.list_in::<Ingress>(namespace)?.into_iter().flat_map(|it| &it.spec.tls).map(|tls| tls.secret_name.clone()),
    );
    for (gateway, fields) in view.decode::<Value>(view.objects_in(Kind::Gateway, namespace)?) {
        used.extend(gateway_secrets(gateway, &fields).into_iter().map(|(_, name)| name));
    }
    let certificates = view.decode::<Value>(view.objects_in(Kind::Certificate, namespace)?);
    used.extend(certificates.iter().filter_map(|(_, fields)| fields["spec"]["secretName"].as_str()).map(Str::from));
    Ok(used)
}
