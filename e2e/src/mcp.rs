//! A small MCP client that keeps one server running.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Child, ChildStdin, ChildStdout, Stdio},
};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use crate::Cmd;

/// A session with a server on standard input and output. Dropping it ends the server.
pub struct Mcp {
    /// What the server said to `initialize`.
    pub info: Value,
    server: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    sent: u64,
}

impl Mcp {
    /// Starts the server and shakes hands.
    pub fn start(command: Cmd) -> Result<Self> {
        let mut server = command.into_command().stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let input = server.stdin.take().context("no input")?;
        let output = BufReader::new(server.stdout.take().context("no output")?);
        let mut session = Self { info: Value::Null, server, input, output, sent: 0 };
        let client = json!({"name": "countersign-e2e", "version": "1"});
        let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client});
        session.info = session.request("initialize", hello)?;
        session.send(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}))?;
        Ok(session)
    }

    /// The tools, with their schemas.
    pub fn tools(&mut self) -> Result<Vec<Value>> {
        Ok(serde_json::from_value(self.request("tools/list", json!({}))?["tools"].take())?)
    }

    /// Calls one of Countersign's tools, and returns its envelope.
    pub fn call(&mut self, tool: &str, arguments: Value) -> Result<Value> {
        let result = self.request("tools/call", json!({"name": tool, "arguments": arguments}))?;
        let envelope: Value = result["content"][0]["text"].as_str().context("no text")?.parse()?;
        ensure!(envelope == result["structuredContent"], "the text and the structured content differ");
        ensure!(result["isError"] == (envelope["status"] == "error"), "isError contradicts the envelope");
        Ok(envelope)
    }

    /// Calls any server's tool, requires success, and returns the text of its answer.
    pub fn text_of(&mut self, tool: &str, arguments: &Value) -> Result<String> {
        let result = self.request("tools/call", json!({"name": tool, "arguments": arguments}))?;
        ensure!(result["isError"] != true, "{tool} failed: {:.400}", result.to_string());
        Ok(result["content"].as_array().into_iter().flatten().filter_map(|part| part["text"].as_str()).collect())
    }

    /// The most memory that the server has held.
    pub fn peak_mib(&self) -> Result<f64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.server.id()))?;
        crate::probe::peak_mib(&status).context("no peak memory")
    }

    /// Sends a request and waits for its result.
    pub fn request(&mut self, method: &str, parameters: Value) -> Result<Value> {
        self.sent += 1;
        self.send(&json!({"jsonrpc": "2.0", "id": self.sent, "method": method, "params": parameters}))?;
        for line in (&mut self.output).lines() {
            let mut message: Value = line?.parse().context("the server printed something that is not MCP")?;
            if message["id"] == self.sent {
                ensure!(message["error"].is_null(), "{}", message["error"]["message"]);
                return Ok(message["result"].take());
            }
        }
        bail!("the server ended during {method}")
    }

    fn send(&mut self, message: &Value) -> Result<()> {
        Ok(self.input.write_all(format!("{message}\n").as_bytes())?)
    }
}

impl Drop for Mcp {
    fn drop(&mut self) {
        // It may have ended already.
        let _ = self.server.kill().and_then(|()| self.server.wait());
    }
}
