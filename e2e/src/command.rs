//! Running programs.

use std::{
    ffi::OsStr,
    io::Write,
    process::{Command, Stdio},
    thread,
};

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;

/// A command that has not run yet.
#[must_use = "finish with .ok(), .refused(), .json() or .output()"]
pub struct Cmd {
    command: Command,
    input: Vec<u8>,
}

/// How a command ended.
#[derive(Debug)]
pub struct Output {
    /// The exit status, unless a signal ended it.
    pub code: Option<i32>,
    /// Standard output.
    pub stdout: String,
    /// Standard error.
    pub stderr: String,
}

impl Cmd {
    /// Starts with the program alone.
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        Self { command: Command::new(program), input: Vec::new() }
    }

    /// Adds arguments, split at white space.
    pub fn words(self, words: &str) -> Self {
        self.args(words.split_whitespace())
    }

    /// Adds one argument as it is.
    pub fn arg(self, argument: impl AsRef<OsStr>) -> Self {
        self.args([argument])
    }

    /// Adds arguments as they are.
    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(arguments);
        self
    }

    /// Sets an environment variable.
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// Sets the working folder.
    pub fn in_folder(mut self, folder: impl AsRef<std::path::Path>) -> Self {
        self.command.current_dir(folder);
        self
    }

    /// Sets standard input.
    pub fn stdin(mut self, input: impl Into<Vec<u8>>) -> Self {
        self.input = input.into();
        self
    }

    /// For a program that is talked to while it runs.
    pub fn into_command(self) -> Command {
        self.command
    }

    /// Runs it, however it ends.
    pub fn output(mut self) -> Result<Output> {
        let piped = self.command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = piped.spawn().with_context(|| format!("cannot run `{self}`"))?;
        let stdin = child.stdin.take();
        let ended = thread::scope(|threads| {
            threads.spawn(|| stdin.map(|mut stdin| stdin.write_all(&self.input)));
            child.wait_with_output()
        })?;
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Ok(Output { code: ended.status.code(), stdout: text(&ended.stdout), stderr: text(&ended.stderr) })
    }

    /// Runs it, requires success, and returns standard output.
    pub fn ok(self) -> Result<String> {
        let shown = self.to_string();
        let Output { code, stdout, stderr } = self.output()?;
        ensure!(code == Some(0), "`{shown}` failed:\n{stdout}{stderr}");
        Ok(stdout)
    }

    /// Runs it, requires success, and parses standard output.
    pub fn json<T: DeserializeOwned>(self) -> Result<T> {
        let stdout = self.ok()?;
        serde_json::from_str(&stdout).with_context(|| format!("not the expected JSON:\n{stdout}"))
    }

    /// Runs it, requires a failure that mentions `reason`, and returns all that it printed.
    pub fn refused(self, reason: &str) -> Result<String> {
        let shown = self.to_string();
        let Output { code, stdout, stderr } = self.output()?;
        let said = stdout + &stderr;
        ensure!(code != Some(0), "`{shown}` should have failed, but said:\n{said}");
        ensure!(said.contains(reason), "`{shown}` should have failed with {reason:?}, but said:\n{said}");
        Ok(said)
    }
}

impl std::fmt::Display for Cmd {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{}", self.command.get_program().display())?;
        self.command.get_args().try_for_each(|argument| write!(out, " {}", argument.display()))
    }
}
