use countersign_crds::{Check, InvestigationPhase, Severity};
use serde_json::{Value, json};

use crate::{
    Accepted,
    model::Kind,
    testing::{Cluster, Said},
};

fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap()
}

/// A Deployment `web` that meets `restricted`, but for the fields given for its pod and its container's context.
fn web(pod: &str, context: &str) -> Value {
    let mut spec = yaml(
        "{serviceAccountName: web, securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}},
          containers: [{name: app, volumeMounts: [{name: rw}, {name: ro, readOnly: true}], securityContext:
            {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}}]}",
    );
    for (place, fields) in [("/containers/0/securityContext", context), ("", pod)] {
        let fields = yaml(&format!("{{{fields}}}")).as_object().unwrap().clone();
        spec.pointer_mut(place).unwrap().as_object_mut().unwrap().extend(fields);
    }
    json!({"kind": "Deployment", "metadata": {"name": "web"}, "spec": {"template": {"spec": spec}}})
}

fn scan(mut cluster: Cluster, part: &str) -> Said {
    cluster.spec.part = part.into();
    cluster.run(Check::SecurityScan)
}

/// Each finding as `Severity Code`.
fn verdicts(said: &Said) -> String {
    said.status.findings.iter().map(|it| format!("{:?} {}", it.severity, it.code)).collect::<Vec<_>>().join(", ")
}

#[test]
fn judges_a_pod_by_what_it_may_do_to_its_node() {
    for (pod, context, want) in [
        ("", "", ""),
        ("hostPID: true", "privileged: true", "Critical PrivilegedContainer"),
        ("hostPID: false", "privileged: false", ""),
        ("volumes: [{name: ro, hostPath: {path: /}}]", "", "Critical HostPathMount"),
        ("volumes: [{name: ro, hostPath: {path: /var/run/docker.sock}}]", "", "Critical HostPathMount"),
        ("volumes: [{name: rw, hostPath: {path: /proc/}}]", "", "Critical HostPathMount"),
        ("volumes: [{name: ro, hostPath: {path: /proc}}]", "", "Warning HostPathMount"),
        ("volumes: [{name: rw, hostPath: {path: /var/li}}]", "", "Warning HostPathMount"),
        ("volumes: [{name: rw, hostPath: {path: /etc/systemd/system}}]", "", "Critical HostPathMount"),
        ("volumes: [{name: ro, hostPath: {path: /etc/kubernetes/pki/ca.key}}]", "", "Critical HostPathMount"),
        ("volumes: [{name: ro, hostPath: {path: /etc/kubernetes/pki/ca.crt}}]", "", "Warning HostPathMount"),
        ("volumes: [{name: rw, emptyDir: {}}]", "", ""),
        ("", "capabilities: {add: [cap_sys_admin]}", "Critical DangerousCapability"),
        ("", "capabilities: {add: [SYS_ADMIN]}", "Critical DangerousCapability"),
        ("", "capabilities: {add: [NET_ADMIN]}", "Warning DangerousCapability"),
        ("", "capabilities: {add: [NET_BIND_SERVICE], drop: [ALL]}", ""),
        ("hostNetwork: true", "", "Warning HostNamespace"),
        ("", "seccompProfile: {type: Unconfined}", "Warning BelowBaseline"),
        ("", "seccompProfile: {type: Localhost}", ""),
        ("", "runAsUser: 0", "Warning RunsAsRoot, Info NotHardened"),
        ("", "runAsUser: 1000, runAsGroup: 0", ""),
        ("securityContext: {}", "", "Info NotHardened"),
        ("", "readOnlyRootFilesystem: false", "Info NotHardened"),
    ] {
        assert_eq!(verdicts(&scan(Cluster::new("[]").with(web(pod, context)), "pods")), want, "{pod} {context}");
    }
}

fn bound(kind: &str, subject: &str, rule: &str) -> Cluster {
    let objects = format!(
        "[{{kind: ServiceAccount, metadata: {{name: web}}}}, {{kind: ServiceAccount, metadata: {{name: idle}}}},
          {{kind: ClusterRole, metadata: {{name: r}}, rules: [{{{rule}}}]}},
          {{kind: {kind}, metadata: {{name: b}}, roleRef: {{kind: ClusterRole, name: r}}, subjects: [{{{subject}}}]}}]"
    );
    Cluster::new(&objects).with(web("", ""))
}

const WEB: &str = "kind: ServiceAccount, namespace: shop, name: web";
const SECRETS: &str = "apiGroups: [''], resources: [secrets], verbs: [list]";
const HARMLESS: &str = "apiGroups: [''], resources: [pods], verbs: [get]";
const ALL: &str = "apiGroups: ['*'], resources: ['*'], verbs: ['*']";

#[test]
fn follows_bindings_to_what_they_allow() {
    let (cluster, local) = ("ClusterRoleBinding", "RoleBinding");
    let gone = "kind: ServiceAccount, namespace: shop, name: gone";
    for (kind, subject, rule, want) in [
        (cluster, WEB, SECRETS, "Critical PowerfulToken"),
        (local, WEB, SECRETS, "Warning PowerfulToken"),
        (local, "kind: Group, name: 'system:serviceaccounts:shop'", SECRETS, "Warning PowerfulToken"),
        (local, "kind: User, name: 'system:serviceaccount:shop:web'", SECRETS, "Warning PowerfulToken"),
        (local, WEB, "apiGroups: [apps], resources: [deployments], verbs: [patch]", "Warning PowerfulToken"),
        (local, WEB, "apiGroups: [''], resources: ['*/exec'], verbs: [create]", "Warning PowerfulToken"),
        (
            cluster,
            WEB,
            "apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], verbs: [bind]",
            "Critical PowerfulToken",
        ),
        (cluster, WEB, "apiGroups: [''], resources: [users], verbs: [impersonate]", "Critical PowerfulToken"),
        (local, WEB, "apiGroups: [''], resources: [users], verbs: [impersonate]", ""),
        (local, WEB, "apiGroups: [''], resources: ['pods/*'], verbs: [create]", ""),
        (cluster, WEB, "apiGroups: [other.io], resources: [secrets], verbs: [list]", ""),
        (cluster, WEB, "apiGroups: [''], resources: [secrets], resourceNames: [db], verbs: [get]", ""),
        (cluster, WEB, ALL, "Critical PowerfulToken, Warning WildcardRole"),
        (cluster, WEB, "apiGroups: [own.io], resources: ['*'], verbs: ['*']", "Info WildcardRole"),
        (cluster, "kind: User, name: ann", SECRETS, "Warning PowerfulBinding, Info NeedlessToken"),
        (
            cluster,
            "kind: ServiceAccount, namespace: shop, name: idle",
            SECRETS,
            "Warning PowerfulBinding, Info NeedlessToken",
        ),
        (local, "kind: User, name: ann", SECRETS, "Info NeedlessToken"),
        (cluster, "kind: Group, name: 'system:masters'", ALL, "Info NeedlessToken"),
        (
            cluster,
            "kind: Group, name: 'system:nodes'",
            ALL,
            "Warning PowerfulBinding, Warning WildcardRole, Info NeedlessToken",
        ),
        (
            cluster,
            "kind: Group, name: aks-admins",
            ALL,
            "Warning PowerfulBinding, Warning WildcardRole, Info NeedlessToken",
        ),
        (cluster, "kind: Group, name: 'system:authenticated'", SECRETS, "Critical PublicGrant, Info NeedlessToken"),
        (cluster, "kind: Group, name: 'system:authenticated'", HARMLESS, "Info NeedlessToken"),
        (cluster, "kind: User, name: 'system:anonymous'", HARMLESS, "Warning PublicGrant, Info NeedlessToken"),
        (
            cluster,
            "kind: User, name: 'system:anonymous'",
            "nonResourceURLs: [/healthz], verbs: [get]",
            "Info NeedlessToken",
        ),
        (cluster, gone, SECRETS, "Warning VanishedSubject, Info NeedlessToken"),
        (cluster, gone, HARMLESS, "Info VanishedSubject, Info NeedlessToken"),
    ] {
        assert_eq!(verdicts(&scan(bound(kind, subject, rule), "rbac")), want, "{kind} {subject} {rule}");
    }
    let unmounted = bound(local, WEB, SECRETS).with(web("automountServiceAccountToken: false", ""));
    assert_eq!(verdicts(&scan(unmounted, "rbac")), "");
}

#[test]
fn sees_a_way_from_one_namespace_to_the_cluster() {
    let cluster =
        bound("RoleBinding", WEB, "apiGroups: [''], resources: [pods], verbs: [create]").with(yaml(&format!(
            "[{{kind: ClusterRole, metadata: {{name: strong}}, rules: [{{{SECRETS}}}]}},
          {{kind: ClusterRoleBinding, metadata: {{name: strong}}, roleRef: {{kind: ClusterRole, name: strong}},
            subjects: [{{kind: ServiceAccount, namespace: shop, name: idle}}]}}]"
        )));
    let found = scan(cluster.target("Deployment", "web"), "rbac").finding("PowerfulToken");
    assert_eq!((found.severity, &*found.object.name, &*found.cause.name), (Severity::Critical, "web", "b"));
    assert!(found.summary.contains(r#"can act as ServiceAccount "shop/idle""#), "{}", found.summary);
}

#[test]
fn what_cannot_be_read_is_neither_vanished_nor_unbound() {
    let dangling = || {
        bound("RoleBinding", WEB, HARMLESS)
            .with(yaml("{kind: RoleBinding, metadata: {name: d}, roleRef: {kind: Role, name: x}}"))
    };
    assert_eq!(verdicts(&scan(dangling(), "rbac")), "Info VanishedRole");
    assert_eq!(verdicts(&scan(dangling().forbid(Kind::Role).forbid(Kind::ServiceAccount), "rbac")), "");
    let tenant = scan(bound("ClusterRoleBinding", WEB, ALL).confined_to("shop"), "rbac");
    assert_eq!(verdicts(&tenant), "");
    assert!(tenant.status.not_checked.iter().any(|it| it.what == "clusterrolebindings"));
}

const PLATFORM: &str = "
- kind: DaemonSet
  metadata: {name: kube-proxy, namespace: kube-system}
  spec: {template: {spec: {priorityClassName: system-node-critical, hostNetwork: true, containers: [{securityContext: {privileged: true}}]}}}
- {kind: ClusterRole, metadata: {name: cluster-admin, labels: {kubernetes.io/bootstrapping: x}}, rules: [{apiGroups: ['*'], resources: ['*'], verbs: ['*']}]}
- kind: ClusterRoleBinding
  metadata: {name: 'system:controller:x'}
  roleRef: {kind: ClusterRole, name: cluster-admin}
  subjects: [{kind: ServiceAccount, namespace: kube-system, name: not-yet}, {kind: Group, name: 'kubeadm:cluster-admins'}]
";

#[test]
fn a_healthy_cluster_of_any_size_yields_a_short_list() {
    let lax = (0..50).map(|number| {
        let mut app = web("securityContext: {}", "");
        app["metadata"]["namespace"] = format!("team-{number}").into();
        app
    });
    let said = scan(Cluster::new(PLATFORM).with(lax.collect()), "");
    assert_eq!(verdicts(&said), "Info NotHardened, Info NeedlessToken, Info SystemPrivileges");
    assert!(said.status.findings[0].summary.ends_with("The same goes for 49 more namespaces."));
}

#[test]
fn a_stranger_cannot_hide_among_the_platform() {
    let mut rogue = web("automountServiceAccountToken: false", "privileged: true");
    rogue["metadata"]["namespace"] = "kube-system".into();
    let added = "{kind: ClusterRoleBinding, metadata: {name: cluster-admin, labels: {kubernetes.io/bootstrapping: x}},
                  roleRef: {kind: ClusterRole, name: cluster-admin}, subjects: [{kind: User, name: eve}]}";
    let disguised =
        web("priorityClassName: system-node-critical, automountServiceAccountToken: false", "privileged: true");
    let said = scan(Cluster::new(PLATFORM).with(rogue).with(disguised).with(yaml(added)), "");
    assert_eq!(said.codes(), ["PrivilegedContainer", "PrivilegedContainer", "PowerfulBinding", "SystemPrivileges"]);
}

#[test]
fn an_accepted_finding_is_counted_but_not_listed() {
    let mut cluster = Cluster::new("[]").with(web("", "privileged: true"));
    cluster.settings.accepted.push(Accepted {
        code: "PrivilegedContainer".into(),
        name: Some("web".into()),
        ..Accepted::default()
    });
    let status = scan(cluster, "pods").status;
    assert_eq!((status.total_findings, status.accepted_findings), (0, 1));
}

#[test]
fn finds_unused_and_everlasting_secrets_only_where_it_can_know() {
    let secrets = || {
        Cluster::new(
            "[{kind: Secret, metadata: {name: mounted}}, {kind: Secret, metadata: {name: tls}}, {kind: Secret, metadata: {name: left}},
              {kind: Secret, metadata: {name: release}, type: helm.sh/release.v1},
              {kind: Secret, metadata: {name: old}, type: kubernetes.io/service-account-token},
              {kind: Ingress, metadata: {name: web}, spec: {tls: [{secretName: tls}]}}]",
        )
        .with(web("volumes: [{name: ro, secret: {secretName: mounted}}]", ""))
    };
    let said = scan(secrets(), "secrets");
    assert_eq!(said.codes(), ["LegacyTokenSecret", "UnusedSecret"]);
    assert_eq!(said.finding("UnusedSecret").summary, r#"Nothing in namespace "shop" names 1 Secret: "left"."#);
    assert_eq!(scan(secrets().forbid(Kind::Ingress), "secrets").codes(), ["LegacyTokenSecret"]);
    let unread = scan(secrets().forbid(Kind::Secret), "secrets").status;
    assert_eq!((unread.total_findings, &*unread.not_checked[0].what), (0, "secrets"));
    assert_eq!(scan(secrets(), "secret").status.phase, InvestigationPhase::Failed);
}

#[test]
fn a_namespaces_name_alone_hides_no_privilege() {
    let (plain, open_shift) = ("{}", "{node.openshift.io/os_id: rhcos}");
    let (folded, shown) = ("Info SystemPrivileges", "Critical PrivilegedContainer");
    for (namespace, created, version, labels, want) in [
        ("openshift-mine", "00:01", "v1.34.3", plain, shown),
        ("calico-system", "00:01", "v1.34.3", plain, shown),
        ("local-path-storage", "00:01", "v1.34.3", plain, shown),
        ("countersign-debug", "00:01", "v1.34.3", plain, shown),
        ("gke-managed-cim", "00:01", "v1.34.3", plain, shown),
        ("gke-managed-mine", "09:00", "v1.34.3-gke.1", plain, shown),
        ("gke-managed-cim", "00:01", "v1.34.3-gke.1", plain, folded),
        ("openshift-dns", "09:00", "v1.34.3", open_shift, folded),
    ] {
        let mut app = web("priorityClassName: system-node-critical", "privileged: true");
        app["metadata"]["namespace"] = namespace.into();
        let mut cluster = Cluster::new(&format!(
            "[{{kind: Node, metadata: {{name: a, labels: {labels}}}}},
              {{kind: Namespace, metadata: {{name: kube-system, creationTimestamp: '2026-01-01T00:00:00Z'}}}},
              {{kind: Namespace, metadata: {{name: {namespace}, creationTimestamp: '2026-01-01T{created}:00Z'}}}}]"
        ));
        cluster.knowledge.server_version = version.into();
        assert_eq!(verdicts(&scan(cluster.with(app), "pods")), want, "{namespace} on {version}");
    }
}

#[test]
fn a_part_whose_input_is_unread_does_not_say_that_it_found_nothing() {
    for (cluster, want) in
        [(Cluster::new("[]"), "nothing found"), (Cluster::new("[]").forbid(Kind::Pod), "not fully checked")]
    {
        let summary = scan(cluster, "").status.summary;
        assert!(summary.contains(&format!("pods: {want}; rbac: {want}")), "{summary}");
    }
}
