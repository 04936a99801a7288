//! The story that `make demo` tells. Every line after a prompt is what the command printed.

use std::io::Write;

use anstyle::{AnsiColor, Style};
use anyhow::{Context, Result, ensure};
use countersign_crds::{Approval, RemediationRequest, RequestPhase};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;

use crate::{Cmd, Scenario, User, app, wait_until};

const HEADING: Style = Style::new().bold();
const PROMPT: Style = AnsiColor::Cyan.on_default();

/// Breaks an application, has it mended, inspects a node and verifies the audit.
pub fn tell(s: &Scenario, out: impl Write) -> Result<()> {
    let mut story = Story { out, chapter: 0 };
    story.mend_application(s)?;
    story.inspect_node(s)?;
    story.chapter("All of it is on record")?;
    story.run(&s.alice, "kubectl countersign audit verify", Cmd::ok)?;
    Ok(())
}

struct Story<W> {
    out: W,
    chapter: u32,
}

impl<W: Write> Story<W> {
    fn mend_application(&mut self, s: &Scenario) -> Result<()> {
        self.chapter("A release goes wrong")?;
        app::deploy(&s.admin, "checkout")?;
        app::crash(&s.admin, "deployment/checkout")?;
        self.run(&s.admin, "kubectl get pods", Cmd::ok)?;

        self.chapter("The agent cannot read logs, but it can ask for the cause")?;
        self.run(&s.agent, "kubectl countersign investigate deploy/checkout", Cmd::ok)?;

        self.chapter("It asks for a rollback, and the operator works out the plan")?;
        self.run(&s.agent, "kubectl countersign request rollback deploy/checkout --reason 'it crashes'", Cmd::ok)?;
        let request = s.agent.list::<RemediationRequest>("")?.pop().context("no request was made")?.name_any();

        self.chapter("The agent cannot sign; a person can")?;
        let sign = signing(&s.agent.approval_of(&request)?);
        self.run(&s.agent, &sign, |command| command.refused("Forbidden"))?;
        self.run(&s.alice, &sign, Cmd::ok)?;

        self.chapter("The application is healthy again")?;
        self.run(&s.agent, &format!("kubectl countersign wait {request}"), Cmd::ok)?;
        wait_until("the broken pod to go", || {
            ensure!(s.admin.list::<Pod>("app=checkout")?.len() == 1, "it is still terminating");
            Ok(())
        })?;
        self.run(&s.admin, "kubectl get pods", Cmd::ok)?;
        Ok(())
    }

    fn inspect_node(&mut self, s: &Scenario) -> Result<()> {
        self.chapter("A look at a node takes a signature too, and only people see the output")?;
        let (agent, alice) = (s.agent.within("countersign-agents")?, s.alice.within("countersign-agents")?);
        let ask = format!(
            "kubectl countersign request node-debug {} --reason 'is it busy?' -o json -- uptime >request.json",
            s.node()?
        );
        self.run(&agent, &ask, Cmd::ok)?;
        let request = agent.run("cat").arg("request.json").json::<RemediationRequest>()?.name_any();
        self.run(&alice, &signing(&agent.approval_of(&request)?), Cmd::ok)?;
        let transcript = agent.reaches(&request, RequestPhase::Succeeded)?.transcript_ref.context("no Transcript")?;
        let read = format!("kubectl get transcript {} -o jsonpath='{{.spec.untrustedOutput[0]}}'", transcript.name);
        self.run(&alice, &read, Cmd::ok)?;
        Ok(())
    }

    fn chapter(&mut self, title: &str) -> Result<()> {
        self.chapter += 1;
        Ok(writeln!(self.out, "\n{HEADING}{}. {title}{HEADING:#}", self.chapter)?)
    }

    fn run(&mut self, user: &User, line: &str, ending: impl FnOnce(Cmd) -> Result<String>) -> Result<()> {
        writeln!(self.out, "{PROMPT}{}$ {line}{PROMPT:#}", user.name)?;
        let printed = ending(user.run("sh").args(["-c", line]))?;
        Ok(printed.lines().filter(|line| !line.is_empty()).try_for_each(|line| writeln!(self.out, "  {line}"))?)
    }
}

fn signing(approval: &Approval) -> String {
    format!(r#"kubectl patch approval {} --type merge -p '{{"spec":{{"decision":"Approved"}}}}'"#, approval.name_any())
}
