//! `Diagnose` on real containers, asked by an agent that is bound in one namespace and may read nothing.

use anyhow::{Context, ensure};
use countersign_crds::{Action, Finding, Severity};
use countersign_e2e::{Result, app, scenario, wait_until};
use serde_json::json;

const BROKEN: &str = r#"
apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: Service, metadata: {name: store}, spec: {selector: {app: store}, ports: [{port: 5432}]}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}
- apiVersion: v1
  kind: Pod
  metadata: {name: store, labels: {app: store}}
  spec:
    containers:
    - name: app
      image: busybox:1.36
      command: [sh, -c, 'echo "FATAL: login with password=hunter2-swordfish refused"; for i in `seq 300`; do echo INFO closing $i; done; exit 1']
- apiVersion: v1
  kind: Pod
  metadata: {name: client}
  spec:
    restartPolicy: Never
    containers: [{name: app, image: "busybox:1.36", command: [sh, -c, 'echo "cannot connect to store:5432"; exit 1']}]
- apiVersion: v1
  kind: Pod
  metadata: {name: unconfigured}
  spec:
    containers: [{name: app, image: "busybox:1.36", envFrom: [{configMapRef: {name: setings}}]}]
- apiVersion: v1
  kind: Pod
  metadata: {name: locked-out}
  spec:
    containers: [{name: app, image: "busybox:1.36", envFrom: [{secretRef: {name: login}}]}]
- apiVersion: v1
  kind: Pod
  metadata: {name: noisy}
  spec:
    terminationGracePeriodSeconds: 0
    containers: [{name: app, image: "busybox:1.36", command: [sh, -c, 'echo "FATAL error: connection refused"; sleep 9999']}]
"#;

#[test]
fn each_root_cause_is_named_once_with_its_proof() -> Result<()> {
    scenario("diagnose", |s| {
        s.admin.kubectl("apply -f -").stdin(BROKEN).ok()?;
        app::deploy(&s.admin, "web")?;
        app::crash(&s.admin, "deployment/web")?;
        s.admin.kubectl("wait pod/noisy --for condition=Ready --timeout 3m").ok()?;

        let mut asked = 0;
        let mut ask = |spec| {
            asked += 1;
            s.agent2.investigate(&format!("why-{asked}"), spec)
        };
        let mut top = |kind: &str, name: &str, cause: &str, mention: &str| -> Result<Finding> {
            wait_until(&format!("the cause of {name}"), || {
                let status = ask(json!({"target": {"kind": kind, "name": name}}))?;
                let finding = status.findings.first().with_context(|| status.summary.clone())?;
                let text = serde_json::to_string(finding)?;
                ensure!(
                    format!("{}/{}", finding.cause.kind, finding.cause.name) == cause && text.contains(mention),
                    "{text}"
                );
                ensure!(finding.severity != Severity::Info, "{text}");
                Ok(finding.clone())
            })
        };

        let chain = top("Pod", "client", "Pod/store", "FATAL: login")?;
        assert_eq!(chain.object.name, "client");
        ensure!(!format!("{chain:?}").contains("hunter2"), "{chain:?}");
        top("Pod", "unconfigured", "ConfigMap/setings", r#"one called \"settings"#)?;
        top("Pod", "locked-out", "Secret/login", "does not exist")?;
        let rollout = top("Deployment", "web", "Deployment/web", "DATABASE")?;
        ensure!(matches!(rollout.suggestion, Some(Action::Rollback(_))), "{rollout:?}");

        assert_eq!(ask(json!({"target": {"kind": "Pod", "name": "noisy"}}))?.findings, []);
        wait_until("one finding for each cause", || {
            let status = ask(json!({}))?;
            let mut causes: Vec<_> = status.findings.iter().map(|finding| &*finding.cause.name).collect();
            causes.sort_unstable();
            ensure!(causes == ["login", "setings", "store", "web"], "{}", status.summary);
            Ok(())
        })
    })
}
