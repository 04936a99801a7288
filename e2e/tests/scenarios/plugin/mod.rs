//! The plugin and the MCP server, used as agents and approvers use them.

mod agent;
mod approver;
mod evals;
mod live;
mod mcp;
mod setup;

use std::{fs, sync::LazyLock};

use anyhow::{Context, ensure};
use countersign_crds::envelope::SCHEMA_FILE;
use countersign_e2e::{Cmd, Result, paths};
use jsonschema::Validator;
use serde_json::Value;

static SCHEMA: LazyLock<Option<Validator>> = LazyLock::new(|| {
    let published = fs::read_to_string(paths::repository(SCHEMA_FILE)).ok()?;
    jsonschema::validator_for(&published.parse().ok()?).ok()
});

/// An envelope that is valid by the published schema.
#[derive(Debug)]
struct Reply(Value);

impl Reply {
    fn valid(envelope: Value) -> Result<Self> {
        let verdict = SCHEMA.as_ref().context("the published schema is unusable")?.validate(&envelope);
        ensure!(verdict.is_ok(), "{envelope} is not valid: {verdict:?}");
        Ok(Self(envelope))
    }

    /// Runs a command that must print one envelope and nothing else, and exit 0.
    fn of(command: Cmd) -> Result<Self> {
        let command = command.words("-o envelope");
        let shown = command.to_string();
        let output = command.output()?;
        ensure!(output.code == Some(0) && output.stderr.is_empty(), "`{shown}` gave {output:?}");
        Self::valid(output.stdout.parse().with_context(|| format!("`{shown}` gave {output:?}"))?)
    }

    fn ok(self) -> Result<Self> {
        ensure!(self.0["status"] == "ok", "{}", self.0);
        Ok(self)
    }

    fn fails(self, kind: &str, saying: &str) -> Result<Self> {
        ensure!(self.0["kind"] == kind && self.text("message").contains(saying), "not {kind}, {saying:?}: {}", self.0);
        Ok(self)
    }

    fn text(&self, field: &str) -> &str {
        self.0[field].as_str().unwrap_or_default()
    }

    /// A string in `agent_context`.
    fn context(&self, field: &str) -> Result<String> {
        let context: Value = self.text("agent_context").parse()?;
        Ok(context[field].as_str().with_context(|| format!("{context} has no {field}"))?.into())
    }
}
