//! `inbox`, `show`, `approve` and `deny`.

use std::thread;

use countersign_crds::{Approval, Decision, RequestPhase};
use countersign_e2e::{
    Result, scenario,
    tmux::{SHELL, Tmux},
};
use kube::ResourceExt;
use serde_json::json;

use crate::fixtures::undoable;

#[test]
fn people_read_and_sign_in_a_terminal_and_at_once() -> Result<()> {
    scenario("plugin-sign", |s| {
        let undo = undoable(s)?;
        let terminal = Tmux::start(&s.bob)?;

        terminal.enter("kubectl countersign inbox --watch")?;
        terminal.shows(SHELL, &format!("0 requests waiting in namespace {}", s.namespace))?;
        let first = s.agent.propose("undo", undo.clone())?;
        terminal.shows(SHELL, &first.name_any())?;
        terminal.press("C-c")?;

        // What was shown is replaced while the question is open.
        terminal.enter("clear; kubectl countersign approve undo")?;
        let screen = terminal.shows(SHELL, "[y/N]")?;
        assert!(screen.contains("COLOUR") && screen.contains("│ a scenario asks for it"), "{screen}");
        assert!(terminal.command("capture-pane -p -e").ok()?.contains("\u{1b}[31m-"), "the diff has no colour");
        s.admin.kubectl("delete remediationrequest undo").ok()?;
        s.admin.kubectl("delete --ignore-not-found approval").arg(first.name_any()).ok()?;
        let second = s.agent.propose("undo", undo.clone())?;
        terminal.enter("y")?;
        terminal.shows(SHELL, "nothing was signed")?;
        terminal.enter("clear; kubectl countersign approve undo")?;
        terminal.shows(SHELL, &second.name_any())?;
        terminal.enter("")?;
        terminal.shows(SHELL, "not confirmed")?;
        s.bob.plugin("approve undo").stdin("y\n").refused("--yes")?;
        s.bob.plugin("approve undo --yes").refused(&second.name_any())?;
        assert!(s.bob.get::<Approval>(&second.name_any())?.spec.signatures.is_empty());

        terminal.enter("clear; kubectl countersign deny undo -m 'fix it forward'")?;
        terminal.shows(SHELL, "[y/N]")?;
        terminal.enter("y")?;
        terminal.shows(SHELL, "denied by bob")?;
        s.agent.reaches("undo", RequestPhase::Denied)?;
        s.agent.plugin("wait undo").refused("was denied")?;
        s.alice.plugin("approve --yes").arg(second.name_any()).refused("can no longer be signed")?;

        let policy = json!({"match": {"namespaces": [s.namespace]}, "quorum": 3});
        let kind = "CountersignPolicy";
        s.delete_afterwards(&format!("{kind}/{}", s.namespace));
        s.admin
            .apply(json!({"apiVersion": "countersign.dev/v1alpha1", "kind": kind, "metadata": {"name": s.namespace}, "spec": policy}))
            .ok()?;
        let third = s.agent.propose("again", undo)?.name_any();
        assert!(s.alice.within("default")?.plugin("inbox").ok()?.contains(&third));
        assert!(s.alice.within("default")?.plugin("show").arg(&third).ok()?.contains("0 of 3"));
        let sign = |user: &countersign_e2e::User| user.plugin("approve --yes").arg(&third).output();
        let both =
            thread::scope(|threads| [&s.alice, &s.bob].map(|user| threads.spawn(|| sign(user))).map(|it| it.join()));
        for signed in both {
            let signed = signed.map_err(|_| anyhow::anyhow!("a signer panicked"))??;
            assert!(signed.code == Some(0) && signed.stderr.starts_with("warning: "), "{signed:?}");
        }
        let stored = s.bob.get::<Approval>(&third)?.spec;
        assert_eq!((stored.signatures.len(), stored.decision), (2, Decision::Pending));
        assert!(s.admin.plugin("approve --yes --wait").arg(&third).ok()?.contains("succeeded"));
        Ok(())
    })
}
