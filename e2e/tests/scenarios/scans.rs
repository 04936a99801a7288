//! ClusterStatus, Events, Logs, SecurityScan and NetworkScan, asked by the agent.

use anyhow::{Context, Result, ensure};
use countersign_crds::{Evidence, Finding, InvestigationPhase, InvestigationStatus};
use countersign_e2e::{User, app, exclusive, install, scenario, wait_until};
use serde_json::{Value, json};

use crate::usage::{put, serve};

/// A completed Investigation.
#[derive(Debug)]
pub struct Answer {
    pub status: InvestigationStatus,
    pub evidence: Value,
}

impl Answer {
    pub fn to(user: &User, spec: Value) -> Result<Self> {
        let status = user.investigate(&format!("ask-{:08x}", fastrand::u32(..)), spec)?;
        ensure!(status.phase == InvestigationPhase::Completed, "{}", status.summary);
        let evidence = user.get::<Evidence>(&status.evidence_ref.as_ref().context("no Evidence")?.name)?;
        Ok(Self { status, evidence: serde_json::from_slice(&evidence.spec.unpack()?)? })
    }

    /// Asks until the answer has each of these codes, with the cause of that name.
    fn showing(user: &User, spec: &Value, wanted: &[(&str, &str)]) -> Result<Self> {
        wait_until("the planted findings", || {
            let answer = Self::to(user, spec.clone())?;
            wanted.iter().try_for_each(|(code, cause)| answer.finding(code, cause).map(drop))?;
            Ok(answer)
        })
    }

    fn finding(&self, code: &str, cause: &str) -> Result<Finding> {
        let findings: Vec<Finding> = serde_json::from_value(self.evidence["findings"].clone())?;
        let found = findings.into_iter().find(|it| it.code == code && it.cause.name == cause);
        found.with_context(|| format!("no {code} on {cause} in: {}", self.status.summary))
    }

    fn mentions(&self, text: &str) -> bool {
        format!("{}{}", json!(self.status), self.evidence).contains(text)
    }

    fn left_out(&self, what: &str, why: &str) -> bool {
        self.status.not_checked.iter().any(|it| it.what == what && it.why == why)
    }
}

#[test]
fn status_events_and_logs_name_the_trouble_and_no_secret() -> Result<()> {
    scenario("checks", |s| {
        let secret = format!("planted{}x", fastrand::u32(..));
        let script = r#"
            for order in $(seq 300); do echo "INFO served order $order"; echo "ERROR cache miss for $order"; done
            echo "ERROR ledger is corrupt at postgres://app:$DB_PASSWORD@db/orders"
            printf 'INFO pass\033[1mword=%s\nINFO {"token":"%s"} mail %s@example.com\n' $DB_PASSWORD $DB_PASSWORD $DB_PASSWORD
            printf -- '-----BEGIN KEY-----\n%s\n-----END KEY-----\nINFO done\n' $DB_PASSWORD
            exec sleep 3600"#;
        let mut noisy = app::workload("Deployment", "noisy");
        noisy["spec"]["template"]["spec"]["containers"] = json!([{
            "name": "app", "image": app::IMAGE, "command": ["sh", "-c", script], "env": [{"name": "DB_PASSWORD", "value": secret}],
            "readinessProbe": {"exec": {"command": ["sh", "-c", "echo refused password=$DB_PASSWORD; exit 1"]}, "periodSeconds": 3, "timeoutSeconds": 20},
        }]);
        let mut unplaced = app::workload("Deployment", "unplaced");
        unplaced["spec"]["template"]["spec"]["nodeSelector"] = json!({"no": "such-node"});
        s.admin.apply(json!({"apiVersion": "v1", "kind": "List", "items": [noisy, unplaced]})).ok()?;

        let logs = |grep: &str| {
            Answer::to(
                &s.agent2,
                json!({"check": "Logs", "target": {"kind": "Deployment", "name": "noisy"}, "logs": {"grep": grep}}),
            )
        };
        let all = wait_until("the whole log", || {
            logs("").and_then(|all| all.mentions("INFO done").then_some(all).context("not yet"))
        })?;
        let [rare, common, ..] = &all.status.findings[..] else { panic!("{all:?}") };
        assert_eq!(rare.quotes[0].untrusted, "ERROR ledger is corrupt at postgres://app:[REDACTED]@db/orders");
        assert!(common.summary.contains("300 times") && !all.status.summary.contains("ledger"), "{:?}", all.status);
        let (right, wrong) = (logs("planted[0-9]")?, logs("guessed[0-9]")?);
        assert_eq!((&right.evidence["containers"], right.status.total_findings), (&wrong.evidence["containers"], 0));
        assert_eq!(logs("ledger")?.status.total_findings, 1);

        let events = Answer::showing(
            &s.agent2,
            &json!({"check": "Events"}),
            &[("WarningEvents", "noisy"), ("WarningEvents", "unplaced")],
        )?;
        assert!(
            events.mentions("refused password=[REDACTED]") && events.status.summary.contains("Routine:"),
            "{events:?}"
        );
        let status =
            Answer::showing(&s.agent2, &json!({"check": "ClusterStatus"}), &[("NodeSelectorUnmatched", "unplaced")])?;
        assert!(status.status.summary.contains("0 of 2 Ready, 1 pending"), "{}", status.status.summary);
        for answer in [all, right, events, status] {
            assert!(!answer.mentions(&secret), "{answer:?}");
        }
        Ok(())
    })
}

/// Nothing here runs a pod.
const RISKY: &str = "
apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: ServiceAccount, metadata: {name: reader}}
- {apiVersion: v1, kind: Secret, metadata: {name: forgotten}, stringData: {key: never-shown}}
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: risky}
  spec:
    replicas: 0
    selector: {matchLabels: {app: risky}}
    template:
      metadata: {labels: {app: risky}}
      spec:
        serviceAccountName: reader
        containers: [{name: app, image: 'busybox:1.36', securityContext: {privileged: true}, ports: [{containerPort: 8080}]}]
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata: {name: edits}
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}
  subjects: [{kind: ServiceAccount, name: reader}]
- {apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: nothing}, ports: [{port: 80}]}}
- apiVersion: networking.k8s.io/v1
  kind: NetworkPolicy
  metadata: {name: typo}
  spec: {podSelector: {}, ingress: [{from: [{podSelector: {matchLabels: {app: riksy}}}], ports: [{port: https}]}]}
- apiVersion: networking.k8s.io/v1
  kind: Ingress
  metadata: {name: edge}
  spec: {tls: [{secretName: tls}], defaultBackend: {service: {name: absent, port: {number: 80}}}}
";

#[test]
fn the_scans_find_what_was_planted_also_under_a_crd_that_arrives_late() -> Result<()> {
    scenario("scans", |s| {
        s.admin.apply(RISKY).ok()?;
        let planted = [("PrivilegedContainer", "risky"), ("PowerfulToken", "edits")];
        let security = Answer::showing(&s.agent, &json!({"check": "SecurityScan"}), &planted)?;
        assert!(
            security.left_out("secrets", "NotGrantedToOperator") && !security.mentions("forgotten"),
            "{security:?}"
        );
        assert!(security.left_out("clusterrolebindings", "OutOfScope"), "{security:?}");

        let whole = Answer::to(
            &s.agent.within("countersign-agents")?,
            json!({"check": "SecurityScan", "allNamespaces": true}),
        )?;
        whole.finding("PowerfulToken", "edits")?;
        let findings: Vec<Finding> = serde_json::from_value(whole.evidence["findings"].clone())?;
        let on_the_platform = |it: &&Finding| {
            it.cause.name.starts_with("system:") || it.cause.namespace.as_deref() == Some("kube-system")
        };
        assert_eq!(findings.iter().find(on_the_platform), None);

        let network = json!({"check": "NetworkScan"});
        let planted = [
            ("SelectorMatchesNothing", "web"),
            ("ServiceMissing", "absent"),
            ("PolicyPeerMatchesNothing", "typo"),
            ("PolicyPortNotExposed", "typo"),
        ];
        assert!(!Answer::showing(&s.agent2, &network, &planted)?.mentions("CertificateExpired"));
        serve(s, "cert-manager.io/v1", "Certificate", "certificates", "Namespaced")?;
        let expired = json!({
            "apiVersion": "cert-manager.io/v1", "kind": "Certificate", "metadata": {"name": "old"},
            "spec": {"secretName": "tls", "dnsNames": ["shop.example"], "issuerRef": {"name": "ca"}},
            "status": {"notAfter": "2020-01-01T00:00:00Z"},
        });
        put(&s.admin, expired)?;
        let found = Answer::showing(&s.agent2, &network, &[("CertificateExpired", "old")])?
            .finding("CertificateExpired", "old")?;
        assert_eq!(found.object.name, "edge");
        Ok(())
    })
}

#[test]
fn an_administrator_opts_in_to_secrets_accepts_a_finding_and_adds_a_pattern() -> Result<()> {
    exclusive("opt-in", |s| {
        let key = rcgen::KeyPair::generate()?;
        let mut expired = rcgen::CertificateParams::new(["shop.example".to_owned()])?;
        expired.not_after = rcgen::date_time_ymd(2020, 1, 1);
        s.admin.apply(RISKY).ok()?;
        s.admin
            .apply(json!({
                "apiVersion": "v1", "kind": "Secret", "metadata": {"name": "tls"}, "type": "kubernetes.io/tls",
                "stringData": {"tls.crt": expired.self_signed(&key)?.pem(), "tls.key": key.serialize_pem()},
            }))
            .ok()?;
        let accept = r#"acceptedFindings=[{"code":"PrivilegedContainer","name":"risky"}]"#;
        install::upgrade(
            &s.cluster,
            &format!("--set rbac.investigateSecrets=true --set redaction.patterns={{riksy}} --set-json {accept}"),
        )?;

        let scan = json!({"check": "SecurityScan"});
        let security = Answer::showing(&s.agent2, &scan, &[("UnusedSecret", "forgotten")])?;
        assert!(security.finding("PrivilegedContainer", "risky").is_err() && !security.mentions("never-shown"));
        assert_eq!(security.status.accepted_findings, 1);
        let network = Answer::showing(
            &s.agent2,
            &json!({"check": "NetworkScan"}),
            &[("CertificateExpired", "tls"), ("PolicyPeerMatchesNothing", "typo")],
        )?;
        assert!(!network.mentions("riksy") && !network.mentions("BEGIN"), "{network:?}");

        // The opt-in lends nothing to a requester who has no right to Secrets.
        s.admin.kubectl("create role asks --verb create,get,list,watch --resource investigations,evidence").ok()?;
        s.admin.kubectl("create rolebinding asks --role asks --user mallory").ok()?;
        s.bind("mallory", "view", Some(&s.namespace))?;
        let viewer = wait_until("the viewer's rights", || Answer::to(&s.mallory, scan.clone()))?;
        assert!(viewer.left_out("secrets", "Forbidden") && !viewer.mentions("forgotten"), "{viewer:?}");
        Ok(())
    })
}
