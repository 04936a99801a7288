//! Approvers hear of a request without polling.

use anyhow::{Context, ensure};
use countersign_e2e::{Result, app, exclusive, install, wait_until};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use serde_json::{Value, json};

use crate::fixtures::undoable;

/// Answers 503 until `/tmp/open` exists, and then keeps what it is sent.
const RECEIVER: &str = r#"mkdir -p /tmp/cgi-bin && cat > /tmp/cgi-bin/t0ken <<'END'
#!/bin/sh
if [ -e /tmp/open ]; then head -c "$CONTENT_LENGTH" > /tmp/got; status=200; else touch /tmp/tried; status=503; fi
printf 'Status: %s -\r\n\r\n' $status
END
chmod +x /tmp/cgi-bin/t0ken && exec httpd -f -p 8080 -h /tmp"#;

#[test]
fn a_new_approval_is_an_event_a_metric_and_a_retried_webhook() -> Result<()> {
    exclusive("notify", |s| {
        let container = json!({"name": "httpd", "image": app::IMAGE, "command": ["sh", "-c", RECEIVER]});
        let spec = json!({"containers": [container], "terminationGracePeriodSeconds": 0});
        s.admin.create::<Pod>(&serde_json::from_value(json!({"metadata": {"name": "receiver"}, "spec": spec}))?)?;
        let undo = undoable(s)?;
        let address = |pod: Pod| pod.status.and_then(|status| status.pod_ip).context("no address");
        let receiver = wait_until("the receiver", || address(s.admin.get("receiver")?))?;
        let in_receiver = |command: &str| s.admin.kubectl("exec receiver --").words(command).ok();

        let system = s.admin.within(install::NAMESPACE)?;
        let url = format!("--from-literal=url=http://{receiver}:8080/cgi-bin/t0ken");
        system.kubectl("create secret generic").args([&s.namespace, &url]).ok()?;
        install::upgrade(&s.cluster, &format!("--set replicas=1 --set notify.urlSecret.name={}", s.namespace))?;

        let approval = s.agent.propose("undo", undo)?;
        wait_until("a first try", || in_receiver("ls /tmp/tried"))?;
        in_receiver("touch /tmp/open")?;
        let got: Value = wait_until("another try", || Ok(serde_json::from_str(&in_receiver("cat /tmp/got")?)?))?;
        assert_eq!((&got["approval"], &got["requester"]), (&json!(approval.name_any()), &json!("agent")));
        assert_eq!(got["untrustedReason"], approval.spec.request.untrusted_reason);

        let operator = system.list::<Pod>(install::SELECTOR)?.pop().context("no operator")?;
        assert!(!system.kubectl("logs").arg(operator.name_any()).ok()?.contains("t0ken"));
        let mut ports = operator.spec.iter().flat_map(|spec| &spec.containers).flat_map(|it| it.ports.iter().flatten());
        let port = ports.find(|port| port.name.as_deref() == Some("metrics")).context("no port")?.container_port;
        let scrape = format!("wget -qO- http://{}:{port}/metrics", address(operator)?);
        wait_until("the Event and the metrics", || {
            ensure!(
                s.admin
                    .kubectl("events --for")
                    .arg(format!("approval/{}", approval.name_any()))
                    .ok()?
                    .contains("agent asks")
            );
            let metrics = in_receiver(&scrape)?;
            ensure!(
                metrics.contains(r#"countersign_notifications_total{channel="webhook",result="ok"} 1"#),
                "{metrics}"
            );
            for gauge in ["countersign_pending_approvals ", "countersign_oldest_pending_approval_age_seconds "] {
                let value = metrics.lines().find_map(|line| line.strip_prefix(gauge)).context(gauge)?;
                ensure!(value.parse::<f64>()? > 0.0, "{gauge}is {value}");
            }
            Ok(())
        })
    })
}
