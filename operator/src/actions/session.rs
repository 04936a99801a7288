//! A command or a shell in a container: what its plan says, and what becomes of it in a container of our own.

mod monitor;
mod recording;
mod stop;

use countersign_crds::{ObjectRef, Span, action::Session, shell, text};
use serde_json::{Value, json};

pub use self::{
    monitor::{SessionEnd, SessionState, cancel, observe},
    stop::Stop,
};
use super::{Draft, Planner, diff};
use crate::ending::{Halt, refuse};

/// Time to pull the image before, and to fetch the output afterwards.
const GRACE_SECONDS: u32 = 120;
/// Key of the choice that marks a plan whose digest covers the dry run's result. The first release's plans lack it.
const COVERS_DRY_RUN: &str = "coversDryRun";

/// What runs.
pub fn command(session: &Session) -> Result<Vec<String>, Halt> {
    match (session.interactive, session.command.is_empty()) {
        (true, _) => Ok(shell::COMMAND.map(String::from).into()),
        (false, true) => refuse("NoCommand", "set a command, or interactive: true for a shell"),
        (false, false) => Ok(session.command.clone()),
    }
}

/// The kubelet expands $(NAME) and turns $$ into $. Doubling every $ makes it run what was signed.
pub fn for_kubelet(command: &[String]) -> Vec<String> {
    command.iter().map(|argument| argument.replace('$', "$$")).collect()
}

/// "Run a command" or "Open a shell".
pub fn verb(session: &Session) -> &'static str {
    if session.interactive { "Open a shell" } else { "Run a command" }
}

/// Adds what every session's plan says. A shell lends `pods/attach` on `pod`.
pub fn complete(mut draft: Draft, session: &Session, command: &[String], pod: &ObjectRef) -> Draft {
    draft.diff.push(format!("+ command: {}", text::quote_all(command)));
    draft.takes = Some(Span::seconds(session.timeout().as_secs() + GRACE_SECONDS));
    if session.interactive {
        draft.privileges.push(format!("lends pods/attach on {pod} to each signer who attaches, and to nobody else"));
        draft.later_writes.push("create a Role, and a RoleBinding for each signer who attaches; delete them".into());
    }
    draft
}

/// Shows `admitted`, the part of a pod that the dry run returned, and adds it to the digest.
pub fn add_dry_run_result(draft: &mut Draft, planner: &Planner<'_>, admitted: &Value) {
    if !planner.is_for_signers() && planner.chosen(COVERS_DRY_RUN).is_none() {
        return;
    }
    let rendered = diff::templates(&Value::Null, admitted, planner.reader.redactor());
    // The only removed line is that of the null.
    let keep_added = |lines: Vec<String>| lines.into_iter().filter(|line| line.starts_with('+'));
    if rendered.signer_lines != rendered.lines {
        draft.signer_diff = Some(draft.diff.iter().cloned().chain(keep_added(rendered.signer_lines)).collect());
        draft.warnings.push(diff::HIDDEN_WARNING.into());
    }
    draft.diff.extend(keep_added(rendered.lines));
    // Two requests for the same command must have the same `assumes`.
    let without_uid = canonicalize(admitted).replace(planner.request_uid, "");
    draft.assumes = json!([draft.assumes, without_uid]);
    draft.choices.insert(COVERS_DRY_RUN.into(), true.to_string());
}

fn canonicalize(value: &Value) -> String {
    let mut sorted = value.clone();
    sorted.sort_all_objects();
    sorted.to_string()
}
