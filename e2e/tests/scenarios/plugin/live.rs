//! `logs --follow`, in a terminal and in panes.

use countersign_e2e::{
    Result, app, scenario,
    tmux::{SHELL, Tmux},
};
use serde_json::json;

use super::Reply;

#[test]
fn live_logs_reach_the_person_and_the_agent_only_if_trusted() -> Result<()> {
    scenario("plugin-live", |s| {
        let mut workload = app::workload("Deployment", "web");
        let script = r"printf 'hello from %s password=hunter2 \033[2J;\nnoise\n' $HOSTNAME; exec httpd -f -p 8080";
        workload["spec"]["template"]["spec"]["containers"][0]["command"] = json!(["sh", "-c", script]);
        s.admin.apply(workload).ok()?;
        app::rolled_out(&s.admin, "deployment/web")?;
        let terminal = Tmux::start(&s.admin)?;

        terminal.enter("kubectl countersign logs deploy/web --follow --grep 'hel+o'")?;
        terminal.shows(SHELL, r"password=hunter2 \u{1b}[2J")?;
        s.admin.kubectl("scale deployment/web --replicas 2").ok()?;
        app::rolled_out(&s.admin, "deployment/web")?;
        for pod in s.admin.kubectl("get pods -o jsonpath={.items[*].metadata.name}").ok()?.split(' ') {
            let screen = terminal.shows(SHELL, &format!("{pod}/app hello from {pod}"))?;
            assert!(!screen.contains("noise") && screen.matches(&format!("from {pod}")).count() == 1, "{screen}");
        }

        let logs = |flags: &str| Reply::of(terminal.inside(s.admin.plugin("logs")).words(flags));
        // To tmux, the semicolon would end its command.
        let opened = logs("deploy/web --follow --pane --grep 2J;")?.ok()?;
        let private = opened.context("pane")?;
        terminal.shows(&private, "hunter2")?;
        assert!(!opened.0.to_string().contains("hello"));
        logs(&format!("--read-pane {private}"))?.fails("user", "--trust-pane")?;
        logs(&format!("--close-pane {private}"))?.ok()?;
        logs(&format!("--close-pane {SHELL}"))?.fails("user", "no log pane")?;

        let trusted = logs("-l app=web --pane --trust-pane")?.ok()?.context("pane")?;
        assert!(!terminal.shows(&trusted, "noise")?.contains("hunter2"));
        let read = logs(&format!("--read-pane {trusted}"))?.ok()?;
        assert!(read.text("untrusted").contains("password=[REDACTED]") && !read.text("content").contains("hello"));
        logs(&format!("--close-pane {trusted}"))?.ok()?;

        assert!(!logs("deploy/web --pane --detach")?.ok()?.0.to_string().contains('%'));
        let panes = terminal.command("list-panes -F #{pane_id}").ok()?;
        let [_, detached] = panes.lines().collect::<Vec<_>>()[..] else { panic!("the panes are {panes}") };
        terminal.shows(detached, "hello")?;
        logs(&format!("--read-pane {detached}"))?.fails("user", "--trust-pane")?;
        logs(&format!("--close-pane {detached}"))?.fails("user", "detached")?;
        Ok(())
    })
}
