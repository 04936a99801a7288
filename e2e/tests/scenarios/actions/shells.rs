//! Shells, in a real terminal. On the local cluster the node is this machine, so what is typed there only reads.

use anyhow::{Context, ensure};
use countersign_crds::{
    Approval, Evidence, PodTranscript,
    RequestPhase::{Cancelled, Failed, Succeeded, Verifying},
    Transcript,
};
use countersign_e2e::{
    Result, Scenario, User, exclusive,
    install::{self, AGENTS},
    scenario,
    tmux::{SHELL, Tmux},
    wait_until,
};
use kube::{ResourceExt, api::ObjectList};
use serde_json::{Value, json};

use super::{ends, field, mentions, sign, start_sleeper, taken_back, transcript};

fn in_box(kind: &str, timeout: u32) -> Value {
    json!({kind: {"pod": "box", "interactive": true, "timeoutSeconds": timeout}})
}

/// Has alice attach, and waits until the far shell answers.
pub fn enter(s: &Scenario, approval: &Approval) -> Result<Tmux> {
    let tmux = Tmux::start(&s.alice)?;
    tmux.enter(&format!("kubectl countersign attach {}", approval.spec.request.name))?;
    tmux.shows(SHELL, "Press Enter")?;
    tmux.enter("echo $((6 * 7))-answers")?;
    tmux.shows(SHELL, "42-answers")?;
    Ok(tmux)
}

fn only_a_signer_gets_a_real_terminal(s: &Scenario, agent: &User, action: Value, kind: &str) -> Result<()> {
    let (name, alice) = (&s.namespace, s.alice.within(&agent.namespace)?);
    let approval = agent.propose(name, action)?;
    sign(s, &approval, Verifying)?;
    let its_own = format!("countersign.dev/request={}", approval.spec.request.uid);
    let open = wait_until("the shell", || {
        let list: ObjectList<Transcript> = alice.kubectl("get -o json -l").args([&its_own, kind]).json()?;
        list.items.into_iter().next().context("no Transcript")
    })?;
    let (object, pod) = (format!("{kind}/{}", open.name_any()), open.spec.shell.context("no shell")?.pod);
    let may = |user: &User, pod_name: &str| -> Result<bool> {
        let ask = user.kubectl(&format!("auth can-i create pods/{pod_name} --subresource attach -n"));
        Ok(ask.args(&pod.namespace).output()?.stdout.starts_with("yes"))
    };
    ensure!(!may(&alice, &pod.name)?, "the right came before the record");
    agent.plugin("attach").arg(name).refused("for approvers")?;
    s.admin
        .within(&agent.namespace)?
        .patch(&object, json!({"spec": {"attach": true}}))
        .refused("only those who signed")?;
    let forged = json!([{"username": "alice", "time": "2027-01-01T00:00:00Z", "seal": ""}]);
    alice.patch(&object, json!({"spec": {"visits": forged}})).refused("cannot be changed")?;
    alice.patch(&object, json!({"spec": {"shared": true}})).refused("still open")?;

    let tmux = enter(s, &approval)?;
    let rights = [may(&alice, &pod.name)?, may(&alice, "other")?, may(&s.bob, &pod.name)?, may(agent, &pod.name)?];
    assert_eq!(rights, [true, false, false, false]);
    let audit = s.alice.plugin("audit export").ok()?;
    let attaches =
        audit.lines().filter(|entry| entry.contains(&approval.spec.request.uid) && entry.contains("\"Attach\""));
    assert_eq!(attaches.filter(|entry| entry.contains(r#""actor":"alice""#)).count(), 1);

    tmux.command("resize-window -x 101 -y 77").ok()?;
    tmux.enter("until stty size | grep '77 101'; do sleep 1; done; echo re''sized")?;
    tmux.shows(SHELL, "resized")?;
    tmux.enter("sh -c 'echo sle\"\"eping; exec sleep 500'")?;
    tmux.shows(SHELL, "sleeping")?;
    tmux.press("C-c")?;
    tmux.shows(SHELL, "^C")?;
    tmux.enter("echo password=hunter$((1 + 1)) >&2")?;
    tmux.shows(SHELL, "password=hunter2")?;
    tmux.enter("exit")?;
    tmux.shows(SHELL, "You have left the shell")?;

    let status = ends(s, &approval, Succeeded)?;
    mentions(&transcript(&alice, &status)?.untrusted_output, "password=hunter2")?;
    ensure!(status.evidence_ref.is_none() && agent.list::<Evidence>(&its_own)?.is_empty());
    taken_back(s, &approval)?;

    // Answering takes a terminal that has been given back in its usual mode.
    tmux.enter(&format!("kubectl countersign share {name}"))?;
    tmux.shows(SHELL, "a redacted copy?")?;
    tmux.enter("y")?;
    tmux.shows(SHELL, "Shared as Evidence")?;
    let copy = String::from_utf8(agent.list::<Evidence>(&its_own)?.pop().context("no Evidence")?.spec.unpack()?)?;
    ensure!(copy.contains("42-answers") && !copy.contains("hunter2"), "{copy}");
    Ok(())
}

fn ends_at_its_deadline(s: &Scenario, kind: &str) -> Result<()> {
    let approval = s.agent.propose(&format!("{}-brief", s.namespace), in_box(kind, 30))?;
    sign(s, &approval, Verifying)?;
    let tmux = enter(s, &approval)?;
    tmux.enter("exec sleep 777")?;
    let status = ends(s, &approval, Succeeded)?;
    ensure!(status.message.contains("at its deadline"), "{}", status.message);
    mentions(&transcript(&s.alice, &status)?.untrusted_output, "42-answers")?;
    wait_until("the shell to be killed", || {
        ensure!(!s.admin.kubectl("exec box -c app -- ps").ok()?.contains("sleep 777"));
        Ok(())
    })?;
    taken_back(s, &approval)
}

#[test]
fn an_exec_shell_is_for_its_signers_until_its_deadline() -> Result<()> {
    scenario("exec-shell", |s| {
        start_sleeper(s, "box")?;
        s.agent.plugin("request exec box --interactive --share-output --reason look").refused("remove shareOutput")?;
        only_a_signer_gets_a_real_terminal(s, &s.agent, in_box("exec", 600), "podtranscript")?;
        ends_at_its_deadline(s, "exec")?;

        s.admin.kubectl("exec box -- rm /bin/sh").ok()?;
        sign(s, &s.agent.propose("no-shell", in_box("exec", 600))?, Failed)?;
        s.alice.plugin("attach no-shell").refused("ask for a debugContainer").map(drop)
    })
}

#[test]
fn a_debug_container_shell_is_for_its_signers_until_its_deadline() -> Result<()> {
    scenario("side-shell", |s| {
        start_sleeper(s, "box")?;
        only_a_signer_gets_a_real_terminal(s, &s.agent, in_box("debugContainer", 600), "podtranscript")?;
        ends_at_its_deadline(s, "debugContainer")?;
        let report = s.admin.plugin("cleanup -n").arg(&s.namespace).ok()?;
        ensure!(report.contains("holds an ephemeral container"), "{report}");
        Ok(())
    })
}

#[test]
fn a_node_shell_is_for_its_signers() -> Result<()> {
    scenario("node-shell", |s| {
        let action = json!({"nodeDebug": {"node": s.node()?, "interactive": true}});
        only_a_signer_gets_a_real_terminal(s, &s.agent.within(AGENTS)?, action, "transcript")
    })
}

/// Opens a shell in the pod `box`, and attaches alice.
fn open_shell(s: &Scenario, kind: &str, name: &str) -> Result<(Approval, Tmux)> {
    let approval = s.agent.propose(name, in_box(kind, 600))?;
    sign(s, &approval, Verifying)?;
    let tmux = enter(s, &approval)?;
    Ok((approval, tmux))
}

fn wait_until_process_exits(s: &Scenario, command: &str) -> Result<()> {
    wait_until("the process to be killed", || {
        let processes = s.admin.kubectl("exec box -c app -- ps").ok()?;
        ensure!(!processes.contains(command), "{processes}");
        Ok(())
    })
}

#[test]
fn raw_kubectl_gets_only_the_recorded_exec_shell() -> Result<()> {
    scenario("raw-shell", |s| {
        start_sleeper(s, "box")?;
        let (approval, _plugin) = open_shell(s, "exec", "raw")?;
        // kubectl reads a pod before it attaches or execs.
        s.bind("alice", "view", Some(&s.namespace))?;
        wait_until("the right to read pods", || s.alice.kubectl("get pod box").ok())?;
        s.alice.kubectl("exec box -- true").refused("pods/exec")?;

        let shell = s.alice.list::<PodTranscript>("")?.pop().and_then(|open| open.spec.0.shell).context("no shell")?;
        let (namespace, name) = (shell.pod.namespace.unwrap_or_default(), shell.pod.name);
        let admin = s.admin.within(&namespace)?;
        admin.kubectl(&format!("create role {name} --verb get --resource pods --resource-name {name}")).ok()?;
        admin.kubectl(&format!("create rolebinding {name} --role {name} --user alice")).ok()?;
        let relay = format!("-n {namespace} {name}");
        wait_until("a refusal", || s.alice.kubectl(&format!("exec {relay} -- true")).refused("pods/exec"))?;
        let tmux = Tmux::start(&s.bob)?;
        tmux.enter(&format!("kubectl --kubeconfig {} attach -it {relay}", s.alice.kubeconfig().display()))?;
        tmux.shows(SHELL, "pressing enter")?;
        admin.kubectl("delete role,rolebinding").arg(&name).ok()?;
        tmux.enter("echo raw-$(hostname); exit")?;
        mentions(&transcript(&s.alice, &ends(s, &approval, Succeeded)?)?.untrusted_output, "raw-box")
    })
}

fn check_shell_closes_when_unrecordable(s: &Scenario, kind: &str) -> Result<()> {
    start_sleeper(s, "box")?;
    let (approval, tmux) = open_shell(s, kind, "flood")?;
    tmux.enter("seq 60000; exec sleep 778")?;
    let status = ends(s, &approval, Failed)?;
    assert_eq!(status.reason, "RecordingFailed");
    let recorded = transcript(&s.alice, &status)?;
    ensure!(recorded.truncated);
    mentions(&recorded.untrusted_output, "42-answers")?;
    wait_until_process_exits(s, "sleep 778")?;

    let (approval, tmux) = open_shell(s, kind, "unwritable")?;
    tmux.enter("echo sle''eping; exec sleep 779")?;
    tmux.shows(SHELL, "sleeping")?;
    s.admin.kubectl("create quota full --hard count/podtranscripts.countersign.dev=0").ok()?;
    wait_until("the quota", || {
        ensure!(!field(s, "quota/full", ".status.used")?.is_empty());
        Ok(())
    })?;
    s.admin.kubectl("delete podtranscripts --all").ok()?;
    assert_eq!(ends(s, &approval, Failed)?.reason, "RecordingFailed");
    wait_until_process_exits(s, "sleep 779")
}

#[test]
fn an_exec_shell_closes_when_it_cannot_be_recorded() -> Result<()> {
    scenario("exec-unrecorded", |s| check_shell_closes_when_unrecordable(s, "exec"))
}

#[test]
fn a_debug_container_shell_closes_when_it_cannot_be_recorded() -> Result<()> {
    scenario("side-unrecorded", |s| check_shell_closes_when_unrecordable(s, "debugContainer"))
}

#[test]
fn deleting_a_request_closes_its_shell_and_keeps_the_output() -> Result<()> {
    scenario("deleted-shell", |s| {
        start_sleeper(s, "box")?;
        for kind in ["exec", "debugContainer"] {
            let (approval, tmux) = open_shell(s, kind, &kind.to_lowercase())?;
            tmux.enter("echo sle''eping; exec sleep 780")?;
            let selector = format!("countersign.dev/request={}", approval.spec.request.uid);
            let check_recorded = || {
                let open = s.alice.list::<PodTranscript>(&selector)?.pop().context("no PodTranscript")?;
                mentions(&open.spec.0.untrusted_output, "sleeping")
            };
            wait_until("a checkpoint", check_recorded)?;
            s.admin.kubectl("delete remediationrequest").arg(&approval.spec.request.name).ok()?;
            wait_until_process_exits(s, "sleep 780")?;
            taken_back(s, &approval)?;
            check_recorded()?;
        }
        Ok(())
    })
}

#[test]
fn cancelling_kills_a_shell_and_keeps_its_output() -> Result<()> {
    scenario("cancelled-shell", |s| {
        start_sleeper(s, "box")?;
        for kind in ["exec", "debugContainer"] {
            let (approval, tmux) = open_shell(s, kind, &kind.to_lowercase())?;
            tmux.enter("echo sle''eping; exec sleep 781")?;
            tmux.shows(SHELL, "sleeping")?;
            let request = format!("remediationrequest/{}", approval.spec.request.name);
            s.agent.patch(&request, json!({"spec": {"cancelled": true}})).ok()?;
            let status = ends(s, &approval, Cancelled)?;
            ensure!(status.message.contains("was killed"), "{}", status.message);
            mentions(&transcript(&s.alice, &status)?.untrusted_output, "sleeping")?;
            wait_until_process_exits(s, "sleep 781")?;
            taken_back(s, &approval)?;
        }
        Ok(())
    })
}

#[test]
fn an_exec_shell_is_killed_and_keeps_its_output_when_the_operator_dies() -> Result<()> {
    exclusive("orphaned-shell", |s| {
        start_sleeper(s, "box")?;
        let (approval, tmux) = open_shell(s, "exec", "orphaned")?;
        tmux.enter("echo sle''eping; exec sleep 783")?;
        tmux.shows(SHELL, "sleeping")?;
        s.admin.kubectl("delete pods --grace-period 1 -n").args([install::NAMESPACE, "-l", install::SELECTOR]).ok()?;
        let status = ends(s, &approval, Failed)?;
        assert_eq!(status.reason, "Disconnected");
        mentions(&transcript(&s.alice, &status)?.untrusted_output, "sleeping")?;
        wait_until_process_exits(s, "sleep 783")?;
        taken_back(s, &approval)
    })
}
