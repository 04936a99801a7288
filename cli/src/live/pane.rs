//! A log stream in a tmux pane, where a person sees it and the agent does not.

use std::{ffi::OsString, process::Stdio};

use countersign_crds::{
    InvestigationSpec, Span,
    envelope::{Envelope, Render, Untrusted},
    text,
};
use countersign_diagnose::redact::Redactor;
use serde_json::json;
use tokio::process::Command;

use crate::{
    cluster::{self, Profile},
    error::{Error, Result},
    global::Global,
};

/// The pane option that records what the agent may do.
const OPTION: &str = "@countersign";
const SESSION: &str = "countersign";
/// A pane inherits the tmux server's environment. These choose the cluster and the credential, so they must be ours.
const PASSED_ON: &[&str] = &["PATH", "HOME", "AWS_PROFILE", "AWS_REGION", "CLOUDSDK_CONFIG", "AZURE_CONFIG_DIR"];

/// What the agent may do with a pane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    None,
    Close,
    Read,
}

pub async fn open(global: &Global, profile: &Profile, spec: &InvestigationSpec, access: Access) -> Result<Envelope> {
    let inside = std::env::var("TMUX").is_ok_and(|server| !server.is_empty());
    let existing = format!("={SESSION}:");
    let place: &[&str] = match inside {
        true => &["split-window"],
        false if tmux(["has-session", "-t", &existing]).await.is_ok() => &["new-window", "-t", &existing],
        false => &["new-session", "-s", SESSION],
    };
    let mut arguments: Vec<OsString> = place.iter().chain(&["-d", "-P", "-F", "#{pane_id}"]).map(Into::into).collect();
    for (name, value) in environment() {
        arguments.extend(["-e".into(), [name.into(), value].join("=".as_ref())]);
    }
    arguments.extend(["--".into(), std::env::current_exe().map_err(Error::infra)?.into()]);
    arguments.extend(follower(global, profile, spec, access)?.into_iter().map(OsString::from));
    let id = tmux(arguments).await?.trim().to_owned();
    // If the stream fails, its error stays readable.
    tmux(["set-option", "-p", "-t", &id, "remain-on-exit", "on"]).await?;
    if access != Access::None {
        tmux(["set-option", "-p", "-t", &id, OPTION, &format!("{access:?}")]).await?;
    }

    let place =
        if inside { "a new tmux pane".into() } else { format!("tmux; see them with: tmux attach -t {SESSION}") };
    let rule = match access {
        Access::None => "The agent can neither read nor close the pane.",
        Access::Close => "The agent does not read them.",
        Access::Read => "They are redacted, and the agent may read them.",
    };
    let context = (access != Access::None).then(|| json!({"pane": id, "readable": access == Access::Read}));
    Ok(Envelope::ok(Render::Verbatim, &format!("The logs stream in {place}\n{rule}"), context))
}

fn environment() -> Vec<(&'static str, OsString)> {
    let files = std::env::var_os("KUBECONFIG").unwrap_or_default();
    let files = std::env::split_paths(&files).filter_map(|file| std::path::absolute(file).ok());
    let set = PASSED_ON.iter().filter_map(|name| Some((*name, std::env::var_os(name)?)));
    set.chain([("KUBECONFIG", std::env::join_paths(files).unwrap_or_default())]).collect()
}

/// The plugin's arguments for the same stream, from the same cluster.
fn follower(global: &Global, profile: &Profile, spec: &InvestigationSpec, access: Access) -> Result<Vec<String>> {
    let file = global.kubeconfig.as_ref().map(std::path::absolute).transpose().map_err(Error::infra)?;
    let flags = [
        ("kubeconfig", file.map(|file| file.display().to_string())),
        ("context", Some(profile.context.clone())),
        ("namespace", Some(profile.namespace.clone())),
        ("pin", profile.pin.clone()),
        ("cluster", global.kube_cluster.clone()),
        ("user", global.kube_user.clone()),
        ("as", global.as_user.clone()),
        ("selector", Some(spec.selector.clone())),
        ("grep", Some(spec.logs.grep.clone())),
        ("container", Some(spec.logs.container.clone())),
        ("since", spec.logs.since.map(String::from)),
    ];
    let flags = flags.into_iter().chain(global.as_group.iter().map(|group| ("as-group", Some(group.clone()))));
    let mut arguments = vec!["logs".to_owned(), "--follow".into()];
    arguments.extend(spec.target.iter().map(|target| format!("{}/{}", target.kind, target.name)));
    arguments
        .extend(flags.filter_map(|(flag, value)| Some(format!("--{flag}={}", value.filter(|it| !it.is_empty())?))));
    arguments.extend((access == Access::Read).then(|| "--redact".into()));
    Ok(arguments)
}

/// The newest lines that fit in `untrusted`.
pub async fn read(id: &str) -> Result<Envelope> {
    if access(id).await? != Access::Read {
        return Err(Error::user("this pane was not opened with --trust-pane; ask the person what it shows"));
    }
    let screen = tmux(["capture-pane", "-p", "-J", "-S", "-", "-t", id]).await?;
    // The stream is redacted already, but whatever was typed into the pane is not. The whole history is its context.
    let screen = Redactor::default().redact(&screen);
    let lines: Vec<_> = screen.lines().map(str::trim_end).filter(|line| !line.is_empty()).collect();
    let (mut trial, mut untrusted) = (Untrusted::default(), Untrusted::default());
    let shown = lines.iter().rev().take_while(|line| trial.push(line)).count();
    lines[lines.len() - shown..].iter().for_each(|line| _ = untrusted.push(line));
    let content = format!("The newest {} of the pane, redacted.", text::plural(shown, "line"));
    Ok(Envelope::ok(Render::Agent, &content, None).quoting(untrusted))
}

pub async fn close(id: &str) -> Result<()> {
    if access(id).await? == Access::None {
        return Err(Error::user("this is no log pane, or it was detached; the person closes it"));
    }
    tmux(["kill-pane", "-t", id]).await.map(drop)
}

async fn access(id: &str) -> Result<Access> {
    if id.strip_prefix('%').is_none_or(|number| number.parse::<u32>().is_err()) {
        return Err(Error::user("name the pane as --pane gave it, such as %3"));
    }
    let option = tmux(["show-options", "-p", "-v", "-t", id, OPTION]).await.unwrap_or_default();
    Ok([Access::Read, Access::Close].into_iter().find(|it| format!("{it:?}") == option.trim()).unwrap_or(Access::None))
}

/// Runs tmux. It starts a command of several words directly, so no shell reads any of them.
async fn tmux(arguments: impl IntoIterator<Item = impl Into<OsString>>) -> Result<String> {
    let mut command = Command::new("tmux");
    command.args(arguments.into_iter().map(|argument| literal(argument.into())));
    let running = async {
        let ended = command.stdin(Stdio::null()).kill_on_drop(true).output().await;
        ended
            .map_err(|why| Error::user(format!("cannot run tmux: {why}")).hint("Install it, or follow without --pane."))
    };
    let ended = cluster::within(Span::seconds(20), "tmux", running).await?;
    if !ended.status.success() {
        return Err(Error::infra(format!(
            "tmux said: {}",
            text::line(String::from_utf8_lossy(&ended.stderr).trim(), 200)
        )));
    }
    Ok(String::from_utf8_lossy(&ended.stdout).into_owned())
}

/// To tmux, an argument that ends in a semicolon ends its command, and what follows is another.
fn literal(argument: OsString) -> OsString {
    let escaped = argument.to_str().and_then(|text| text.strip_suffix(';')).map(|start| format!("{start}\\;"));
    escaped.map_or(argument, Into::into)
}
