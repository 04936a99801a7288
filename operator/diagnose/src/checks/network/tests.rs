use countersign_crds::{Check, Severity};

use crate::{
    Fetch,
    model::Kind,
    testing::{Cluster, Said},
};

const SHOP: &str = "
kind: Namespace
metadata: {name: shop, labels: {team: shop}}
---
kind: Pod
metadata: {name: web, labels: {app: web}}
spec: {containers: [{name: app, ports: [{name: http, containerPort: 8080}]}]}
status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}
---
kind: Service
metadata: {name: web}
spec: {selector: {app: web}, ports: [{port: 80, targetPort: 8080}]}
";

fn shop(more: &str) -> Cluster {
    Cluster::new(&format!("{SHOP}---\n[{more}]"))
}

fn scan(mut cluster: Cluster, part: &str) -> Said {
    cluster.spec.part = part.into();
    cluster.run(Check::NetworkScan)
}

/// Compares findings as `Severity Code`, leaving out those that Diagnose's rules give and test.
fn expect(part: &str, cases: impl IntoIterator<Item = (String, &'static str)>) {
    for (objects, want) in cases {
        let findings = scan(shop(&objects), part).status.findings.into_iter();
        let own = findings.filter(|it| super::diagnose::CODES.iter().all(|code| code.name != it.code));
        assert_eq!(
            own.map(|it| format!("{:?} {}", it.severity, it.code)).collect::<Vec<_>>().join(", "),
            want,
            "{objects}"
        );
    }
}

#[test]
fn finds_what_policies_leave_open_or_never_match() {
    let policy = |spec: &str| format!("{{kind: NetworkPolicy, metadata: {{name: p}}, spec: {{{spec}}}}}");
    let from = |peer: &str| policy(&format!("ingress: [{{from: [{{{peer}}}]}}]"));
    let port = |port: &str| policy(&format!("ingress: [{{ports: [{{{port}}}]}}]"));
    let nightly = "{kind: CronJob, metadata: {name: n}, spec: {jobTemplate: {spec: {template: {metadata: {labels: {app: nightly}}}}}}}";
    let cilium = "{apiVersion: cilium.io/v2, kind: CiliumNetworkPolicy, metadata: {name: c},
                   spec: {endpointSelector: {matchLabels: {'k8s:app': web}}, ingress: [{}]}}";
    expect(
        "policies",
        [
            (String::new(), "Info NoDefaultDeny"),
            (policy("policyTypes: [Egress]"), "Info NoDefaultDeny"),
            (policy("policyTypes: [Ingress]"), ""),
            (cilium.into(), ""),
            (policy("podSelector: {matchLabels: {app: db}}"), "Warning UncoveredPods"),
            (policy("podSelector: {matchLabels: {app: web}}"), ""),
            (from("podSelector: {matchLabels: {app: wbe}}"), "Warning PolicyPeerMatchesNothing"),
            (from("namespaceSelector: {matchLabels: {team: none}}"), "Warning PolicyPeerMatchesNothing"),
            (from("namespaceSelector: {matchLabels: {team: shop}}, podSelector: {matchLabels: {app: web}}"), ""),
            (from("podSelector: {matchLabels: {app: nightly}}") + "," + nightly, ""),
            (from("ipBlock: {cidr: 10.0.0.0/8}"), ""),
            (port("port: 80"), "Warning PolicyPortNotExposed"),
            (port("port: https"), "Warning PolicyPortNotExposed"),
            (port("port: 9090"), "Info PolicyPortNotExposed"),
            (port("port: http"), ""),
            (port("port: 8000, endPort: 9000"), ""),
        ],
    );
    let hidden = shop(&from("namespaceSelector: {matchLabels: {team: none}}")).confined_to("shop");
    assert!(!scan(hidden, "policies").codes().contains(&"PolicyPeerMatchesNothing"));
    assert!(scan(shop("").forbid(Kind::NetworkPolicy), "policies").codes().is_empty());
}

#[test]
fn reports_services_by_diagnoses_rules_and_its_own() {
    let headless = "{kind: Service, metadata: {name: peers}, spec: {clusterIP: None, selector: {app: web}}}";
    let set = "{kind: StatefulSet, metadata: {name: db}, spec: {serviceName: peers}}";
    expect("services", [(headless.into(), "Info HeadlessWithoutStatefulSet"), (format!("{headless}, {set}"), "")]);
    let typo = || shop("{kind: Service, metadata: {name: api}, spec: {selector: {app: wbe}, ports: [{port: 80}]}}");
    let said = scan(typo(), "");
    assert_eq!(said.codes(), ["SelectorMatchesNothing", "NoDefaultDeny"]);
    assert!(said.status.summary.contains("policies: 1 note; services: 1 critical; ingress: nothing found"), "{said:?}");
    assert_eq!(scan(typo(), "policies").codes(), ["NoDefaultDeny"]);
    assert_eq!(scan(typo().target("Service", "api"), "").codes(), ["SelectorMatchesNothing"]);
}

fn ingress(meta: &str, class: &str, path: &str) -> String {
    format!(
        "{{kind: Ingress, metadata: {{{meta}}}, spec: {{ingressClassName: {class}, tls: [{{secretName: tls}}], rules: [{{host: shop.example,
           http: {{paths: [{{path: {path}, pathType: Prefix, backend: {{service: {{name: web, port: {{number: 80}}}}}}}}]}}}}]}}}}"
    )
}

#[test]
fn finds_two_claims_to_one_host_and_path() {
    let beside = |meta, class, path| ingress("name: a", "nginx", "/") + "," + &ingress(meta, class, path);
    let route = |name: &str, matches: &str| {
        format!(
            "{{apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute, metadata: {{name: {name}}}, spec: {{parentRefs: [{{name: edge}}],
               hostnames: [shop.example], rules: [{{matches: [{matches}], backendRefs: [{{name: web, port: 80}}]}}]}}}},"
        )
    };
    expect(
        "ingress",
        [
            (beside("name: b, namespace: other", "nginx", "/"), "Warning HostCollision"),
            (beside("name: b", "nginx", "/api"), ""),
            (beside("name: b", "internal", "/"), ""),
            (beside("name: b, annotations: {nginx.ingress.kubernetes.io/canary: 'true'}", "nginx", "/"), ""),
            (route("a", "") + &route("b", "{path: {type: PathPrefix, value: /}}"), "Warning HostCollision"),
            (route("a", "") + &route("b", "{headers: [{name: beta, value: 'on'}]}"), ""),
        ],
    );
    let tenant = scan(shop(&beside("name: b, namespace: other", "nginx", "/")).confined_to("shop"), "ingress");
    assert!(!format!("{tenant:?}").contains("other/b"));
}

#[test]
fn judges_a_certificate_only_by_what_it_can_read() {
    let certificate = |status: &str| {
        format!(
            "{{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {{name: c}}, spec: {{secretName: tls, issuerRef: {{name: ca}}}}, status: {{{status}}}}}"
        )
    };
    let unready =
        |since| certificate(&format!("conditions: [{{type: Ready, status: 'False', lastTransitionTime: '{since}'}}]"));
    expect(
        "ingress",
        [
            (certificate("notAfter: '2026-12-31T00:00:00Z'"), "Critical CertificateExpired"),
            (
                certificate("notAfter: '2027-01-05T00:00:00Z', renewalTime: '2026-12-05T00:00:00Z'"),
                "Warning CertificateExpiring",
            ),
            (certificate("notAfter: '2027-01-02T00:00:00Z', renewalTime: '2027-01-01T18:00:00Z'"), ""),
            (certificate("notAfter: '2027-03-01T00:00:00Z'"), ""),
            (unready("2027-01-01T10:00:00Z"), "Warning CertificateNotReady"),
            (unready("2027-01-01T11:59:00Z"), ""),
        ],
    );
    let served = || shop(&(ingress("name: a", "alb", "/") + ", {kind: Secret, metadata: {name: tls}}"));
    let expired = || {
        served().answering(|fetch| {
            matches!(fetch, Fetch::CertificateExpiry { .. }).then(|| Ok("2026-12-01T00:00:00Z".into()))
        })
    };
    let found = scan(expired(), "ingress").finding("CertificateExpired");
    assert_eq!((&*found.object.kind, &*found.cause.kind), ("Ingress", "Secret"));
    for unreadable in [served(), expired().forbid(Kind::Secret)] {
        let status = scan(unreadable, "ingress").status;
        assert!(status.total_findings == 0 && status.not_checked[0].what.starts_with("secrets"));
    }
}

#[test]
fn watches_over_the_clusters_dns() {
    let pod = |name: &str, ready: &str, exited: &str| {
        format!(
            "{{kind: Pod, metadata: {{name: {name}, namespace: kube-system, labels: {{k8s-app: kube-dns}}}}, status: {{conditions: [{{type: Ready, status: '{ready}'}}],
               containerStatuses: [{{restartCount: 1, lastState: {{terminated: {{finishedAt: '{exited}T11:30:00Z'}}}}}}]}}}},"
        )
    };
    let scaled_away = "{kind: Deployment, metadata: {name: coredns, namespace: kube-system}, spec: {template: {metadata: {labels: {k8s-app: kube-dns}}}}}";
    expect(
        "dns",
        [
            (pod("a", "True", "2026-01-01"), ""),
            (pod("a", "True", "2027-01-01"), "Warning ClusterDnsDegraded"),
            (pod("a", "True", "2026-01-01") + &pod("b", "False", "2026-01-01"), "Warning ClusterDnsDegraded"),
            (pod("a", "False", "2026-01-01"), "Critical ClusterDnsDown"),
            (scaled_away.into(), "Critical ClusterDnsDown"),
            (String::new(), ""),
        ],
    );
}

#[test]
fn finds_gaps_in_a_mesh_and_none_without_one() {
    let injecting = "{kind: Namespace, metadata: {name: shop, labels: {istio-injection: enabled}}}";
    let proxied = |name: &str, proxy: &str| {
        format!("{{kind: Pod, metadata: {{name: {name}}}, spec: {{initContainers: [{{{proxy}}}]}}}},")
    };
    let istio = |mode: &str| {
        proxied("web", "name: istio-proxy")
            + &format!(
                "{{apiVersion: security.istio.io/v1, kind: PeerAuthentication, metadata: {{name: default, namespace: istio-system}}, spec: {{mtls: {{mode: {mode}}}}}}}"
            )
    };
    let linkerd = |policy: &str| {
        proxied(
            "web",
            &format!("name: linkerd-proxy, env: [{{name: LINKERD2_PROXY_INBOUND_DEFAULT_POLICY, value: {policy}}}]"),
        )
    };
    let cilium = |mode: &str| {
        format!(
            "{{apiVersion: cilium.io/v2, kind: CiliumNetworkPolicy, metadata: {{name: c}}, spec: {{endpointSelector: {{}}, ingress: [{{authentication: {{mode: {mode}}}}}]}}}}"
        )
    };
    expect(
        "mesh",
        [
            (String::new(), ""),
            (injecting.into(), "Warning OutsideMesh"),
            (proxied("api", "name: linkerd-proxy"), "Info OutsideMesh"),
            (istio("STRICT") + "," + injecting, ""),
            (istio("PERMISSIVE"), "Warning PermissiveMtls"),
            (istio("UNSET"), "Info PermissiveMtls"),
            (linkerd("all-unauthenticated"), "Info PermissiveMtls"),
            (linkerd("all-authenticated"), ""),
            (cilium("disabled"), "Warning PermissiveMtls"),
            (cilium("required"), ""),
        ],
    );
    let opted_out =
        "{kind: Pod, metadata: {name: web, labels: {sidecar.istio.io/inject: 'false'}}},".to_owned() + injecting;
    assert!(scan(shop(&opted_out), "mesh").status.findings.iter().all(|it| it.severity == Severity::Info));
}

#[test]
fn counts_ciliums_cluster_wide_policies() {
    let policy = |selector: &str, more: &str| {
        format!(
            "{{apiVersion: cilium.io/v2, kind: CiliumClusterwideNetworkPolicy, metadata: {{name: c}},
              spec: {{endpointSelector: {{{selector}}}, ingress: [{{}}], {more}}}}}"
        )
    };
    let outside = |name| {
        format!("matchExpressions: [{{key: 'k8s:io.kubernetes.pod.namespace', operator: NotIn, values: [{name}]}}]")
    };
    expect(
        "policies",
        [
            (policy("", ""), ""),
            (policy("", "enableDefaultDeny: {ingress: false}"), "Info NoDefaultDeny"),
            (policy(&outside("kube-system"), ""), ""),
            (policy(&outside("shop"), ""), "Info NoDefaultDeny"),
            (policy("matchLabels: {io.cilium.k8s.namespace.labels.team: shop}", ""), ""),
            (policy("matchLabels: {io.cilium.k8s.namespace.labels.team: hr}", ""), "Info NoDefaultDeny"),
        ],
    );
    let unread = scan(shop(&policy("", "")).confined_to("shop"), "policies").finding("NoDefaultDeny");
    assert!(unread.summary.ends_with("were not read."), "{}", unread.summary);
}

#[test]
fn every_part_that_rests_on_an_unread_kind_says_so() {
    let summary = scan(shop("").forbid(Kind::Pod), "").status.summary;
    for part in ["policies", "services", "mesh"] {
        assert!(summary.contains(&format!("{part}: not fully checked")), "{summary}");
    }
}
