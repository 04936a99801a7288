//! The health of the cluster's DNS servers.

use chrono::TimeDelta;

use crate::{
    Finding, Ref, Report, View,
    checks::estate::App,
    codes, count,
    model::{Deployment, Object, Pod},
    words,
};

codes! {
    DNS_DOWN = "ClusterDnsDown", Critical,
        "No pod of the cluster's DNS is ready, so no Service name resolves.",
        "Run Diagnose on it.";
    DNS_DEGRADED = "ClusterDnsDegraded", Warning,
        "Some pods of the cluster's DNS are not ready, or restarted in the last hour.",
        "Run Diagnose on it.";
}

/// Where DNS runs, and the label that it has there. CoreDNS keeps the label of its predecessor.
const PLACES: [(&str, &str, &str); 3] = [
    ("kube-system", "k8s-app", "kube-dns"),
    ("kube-system", "k8s-app", "coredns"),
    ("openshift-dns", "dns.operator.openshift.io/daemonset-dns", "default"),
];
const PATIENCE: TimeDelta = TimeDelta::minutes(2);

pub fn scan<'a>(view: View<'a>, _: &[App<'a>], report: &mut Report<'a>) {
    view.not_checked("DNS error rates and forwarders", "NeedsAProbe");
    let (mut pods, mut owner) = (Vec::new(), None);
    for (namespace, key, value) in PLACES {
        let Ok(all) = view.list_in::<Pod>(namespace) else { return };
        pods.extend(all.into_iter().filter(|pod| pod.meta.labels.value(key) == Some(value) && !pod.is_finished()));
        owner = pods.first().map(|pod| view.top_owner(*pod)).or_else(|| {
            let mut deployments = view.list_in::<Deployment>(namespace).ok()?.into_iter();
            deployments.find(|it| it.spec.template.meta.labels.value(key) == Some(value)).map(|it| it as &dyn Object)
        });
        if owner.is_some() {
            break;
        }
    }
    let Some(owner) = owner else { return view.not_checked("cluster DNS", "NotFound") };

    let ready = pods.iter().filter(|pod| pod.is_ready()).count();
    let starting =
        |pod: &Pod| pod.meta.is_deleting() || view.age(pod.meta.creation_timestamp).is_some_and(|age| age < PATIENCE);
    let restarted = pods.iter().filter(|pod| crate::checks::status::restarted_recently(view, pod)).count();
    let state = words!("{} of {} ready, {} restarted in the last hour", ready, count(pods.len(), "pod"), restarted);
    report.line(words!("DNS: {}.", state));
    let degraded = restarted > 0 || pods.iter().any(|pod| !pod.is_ready() && !starting(pod));
    let code = if ready == 0 { Some(DNS_DOWN) } else { degraded.then_some(DNS_DEGRADED) };
    report.findings.extend(code.map(|code| {
        Finding::new(code, owner, words!("The cluster's DNS, {}, has {}.", Ref::from(owner), state)).weight(u64::MAX)
    }));
}
