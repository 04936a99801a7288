//! Runs each documented command, as the kind of user that it is written for.

use std::fs;

use anyhow::{Context, bail, ensure};
use countersign_crds::Approval;
use countersign_e2e::{
    Cmd, Result, Scenario, User, app, install,
    mcp::Mcp,
    paths, scenario,
    tmux::{SHELL, Tmux},
};
use kube::ResourceExt;
use serde_json::{Value, json};

use self::{Way::*, Who::*};
use super::pages;

#[derive(Clone, Copy)]
enum Who {
    Admin,
    Agent,
    Approver,
    Auditor,
}

#[derive(Clone, Copy)]
enum Way {
    Run(Who),
    /// In a terminal, saying yes to its question.
    Confirm(Who),
    /// In a terminal, until it shows this.
    Watch(Who, &'static str),
    /// As an MCP client would.
    Serve,
    /// With `--dry-run=server`, since it would change the operator under the other scenarios.
    Rehearse,
    /// `life_cycle` runs it, by [`step`], when it has the cluster to itself.
    Alone,
    /// Not at all, for this reason.
    Excuse(&'static str),
}

/// The first row whose words are in a command says how it runs. A command without a row fails the test.
const WAYS: &[(&str, Way)] = &[
    ("make demo", Excuse("main_flow tells the same story")),
    ("make test", Excuse("it runs this test")),
    ("make image", Excuse("a release build takes minutes; the scenarios' image is packed by the same code")),
    ("make bench", Excuse("it needs a release build and the machine to itself")),
    ("make evals", Excuse("it needs a model; plugin::evals scripts one")),
    ("cargo install", Excuse("a release build takes minutes")),
    ("kind load", Excuse("it needs Docker")),
    ("docker ", Excuse("it needs Docker and a registry")),
    (INSTALL, Alone),
    (INSTALL_WITHOUT_HELM, Alone),
    (UPGRADE, Alone),
    (UNINSTALL, Alone),
    (UNINSTALL_WITHOUT_HELM, Alone),
    (BACK_UP[0], Alone),
    (BACK_UP[1], Alone),
    (RESTORE_KEYS, Alone),
    (RESTORE_AUDIT, Alone),
    (ERASE[0], Alone),
    (ERASE[1], Alone),
    ("kubectl -n countersign-system ", Rehearse),
    ("countersign setup", Confirm(Admin)),
    ("kubectl delete sa,", Run(Admin)),
    ("countersign mcp", Serve),
    ("--pane", Watch(Admin, "The logs stream in")),
    ("--follow", Watch(Admin, app::LAST_WORDS)),
    ("inbox --watch", Watch(Approver, "waiting in")),
    ("countersign approve", Confirm(Approver)),
    ("countersign deny", Confirm(Approver)),
    ("countersign show", Run(Approver)),
    (" approval ", Run(Approver)),
    ("can-i approve", Run(Approver)),
    ("countersign inbox", Run(Auditor)),
    ("countersign audit", Run(Auditor)),
    // An administrator's run would also judge the agents that other scenarios spoil on purpose.
    ("countersign doctor", Run(Auditor)),
    ("dump.yaml", Run(Admin)),
    ("--local", Run(Admin)),
    ("ln -s", Run(Admin)),
    ("kubectl countersign ", Run(Agent)),
];

pub const INSTALL: &str = "helm install";
pub const INSTALL_WITHOUT_HELM: &str = "deploy/install.yaml | kubectl apply";
pub const UPGRADE: &str = "helm upgrade";
pub const UNINSTALL: &str = "helm uninstall";
pub const UNINSTALL_WITHOUT_HELM: &str = "kubectl delete -f deploy/install.yaml";
pub const BACK_UP: [&str; 2] = ["> keys.json", "> audit-configmaps.json"];
pub const RESTORE_KEYS: &str = "--from-file keys.json";
pub const RESTORE_AUDIT: &str = "create -f audit-configmaps.json";
pub const ERASE: [&str; 2] = ["kubectl delete crds", "kubectl delete namespace"];

/// Makes bash fail if any part of a pipe does.
const STRICT: [&str; 3] = ["-o", "pipefail", "-c"];

/// The one documented command with these words, to run as the administrator in the checkout.
pub fn step(s: &Scenario, words: &str) -> Result<Cmd> {
    build_step(s, words, install::NAMESPACE)
}

/// [`step`] for an operator that is installed in `namespace`.
pub fn build_step(s: &Scenario, words: &str, namespace: &str) -> Result<Cmd> {
    let found: Vec<_> = pages::commands()?.into_iter().filter(|command| command.contains(words)).collect();
    let [command] = &found[..] else { bail!("one command should have {words:?}, not {found:?}") };
    // The node has the image under its full name, and values come on standard input.
    let command = command.replace("registry.example.com", "docker.io/library").replace("my-values.yaml", "-");
    let command = command.replace(install::NAMESPACE, namespace);
    Ok(s.cluster.tool("bash").args(STRICT).arg(command).in_folder(paths::repository("")))
}

fn shell(user: &User, command: &str) -> Cmd {
    user.run("bash").args(STRICT).arg(command)
}

#[test]
fn every_documented_command_runs() -> Result<()> {
    scenario("manual", |s| {
        let commands = pages::commands()?;
        let row = |command: &str| WAYS.iter().position(|(words, _)| command.contains(words));
        let rows = commands.iter().map(|command| row(command).with_context(|| format!("WAYS lacks `{command}`")));
        let rows = rows.collect::<Result<Vec<_>>>()?;
        for (row, (words, _)) in WAYS.iter().enumerate() {
            ensure!(rows.contains(&row), "no command needs the row {words:?} any more");
        }

        let reader = Reader::new(s)?;
        for (command, row) in commands.iter().zip(rows) {
            reader.follow(command, WAYS[row].1).with_context(|| format!("the manual says `{command}`"))?;
        }
        Ok(())
    })
}

#[test]
fn an_empty_variable_counts_as_unset() -> Result<()> {
    scenario("empty-variable", |s| {
        let status = |namespace| s.agent.plugin("status -A").env("COUNTERSIGN_CLUSTER_NAMESPACE", namespace);
        status("").ok()?;
        status("absent").refused("absent").map(drop)
    })
}

/// Someone who has all that the manual takes for granted.
struct Reader<'a> {
    s: &'a Scenario,
    /// The manual's made-up words, and what stands for them here.
    blanks: Vec<(&'static str, String)>,
}

impl<'a> Reader<'a> {
    fn new(s: &'a Scenario) -> Result<Self> {
        app::deploy(&s.admin, "checkout")?;
        app::crash(&s.admin, "deployment/checkout")?;
        s.agent.investigate("diagnose-b2n4q", json!({"target": {"kind": "Deployment", "name": "checkout"}}))?;
        for user in [&s.admin, &s.alice] {
            fs::copy(s.agent.kubeconfig(), user.home().join("agent.yaml"))?;
        }
        s.admin.kubectl("config set-context staging --cluster test --user admin").ok()?;
        fs::create_dir_all(s.admin.home().join(".cargo/bin"))?;

        let report: Value = s.alice.plugin("audit verify -o json").json()?;
        let kept = |field: &str| report["chains"][0][field].as_str().context("the report lacks a field");
        let blanks = vec![
            ("shop", s.namespace.clone()),
            ("billing", s.other_namespace()?),
            ("countersign setup", format!("countersign setup --name {}", s.namespace)),
            ("agent=NAME", format!("agent={}", s.namespace)),
            ("actions:42:HASH", kept("head")?.into()),
            ("KEY", kept("publicKey")?.into()),
        ];
        Ok(Self { s, blanks })
    }

    fn follow(&self, command: &str, way: Way) -> Result<()> {
        let s = self.s;
        let user = |who| match who {
            Admin => &s.admin,
            Agent => &s.agent,
            Approver => &s.bob,
            Auditor => &s.alice,
        };
        let command = &self.fill_in(command)?;
        match way {
            Run(who) => run(user(who), command)?,
            Rehearse => run(&s.admin, &format!("{command} --dry-run=server"))?,
            Confirm(who) => {
                let terminal = Tmux::start(user(who))?;
                // The terminal keeps the answer until the question comes.
                terminal.enter(&format!("{command}; echo exit=$?. ended'!'"))?;
                terminal.enter("y")?;
                let screen = terminal.shows(SHELL, "ended!")?;
                ensure!(screen.contains("[y/N]") && screen.contains("exit=0."), "it showed:\n{screen}");
            }
            Watch(who, text) => {
                let terminal = Tmux::start(user(who))?;
                terminal.enter(command)?;
                terminal.shows(SHELL, text)?;
            }
            Serve => {
                let mut server = Mcp::start(shell(&s.admin, command))?;
                let answer = server.call("investigate", json!({"namespace": s.namespace}))?;
                ensure!(answer["status"] == "ok", "{answer}");
            }
            Alone => {}
            Excuse(reason) => println!("`{command}` is not run: {reason}"),
        }
        // The next example may ask for the same change, which would be refused as a duplicate.
        if command.contains("countersign request") {
            s.admin.kubectl("delete remediationrequests --all").ok()?;
        }
        Ok(())
    }

    fn fill_in(&self, command: &str) -> Result<String> {
        let (request, approval) = ("rollback-x7k2p", "undo-checkout-3fa9c1d27be04a55");
        let mut command = self.blanks.iter().fold(command.to_owned(), |it, (blank, word)| it.replace(blank, word));
        if command.contains(request) || command.contains(approval) {
            let (name, pending) = self.pending()?;
            if command.contains("countersign wait") {
                self.s.bob.sign(&pending, "Approved").ok()?;
            }
            command = command.replace(request, &name).replace(approval, &pending.name_any());
        }
        Ok(command)
    }

    /// A request on a target of its own, since a decision is final.
    fn pending(&self) -> Result<(String, Approval)> {
        let name = format!("idle-{:08x}", fastrand::u32(..));
        app::idle_with_two_revisions(&self.s.admin, &name)?;
        let approval = self.s.agent.propose(&name, app::undo(&name))?;
        Ok((name, approval))
    }
}

/// An envelope exits with 0 whatever it holds, and so does `source <(...)`.
fn run(user: &User, command: &str) -> Result<()> {
    let output = shell(user, command).output()?;
    let complains = output.stdout.contains(r#""status":"error""#) || output.stderr.contains("error:");
    ensure!(output.code == Some(0) && !complains, "{} got:\n{}{}", user.name, output.stdout, output.stderr);
    Ok(())
}
