//! A model behind an OpenAI-compatible endpoint.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use http::header::CONTENT_TYPE;
use kube::{Client, Config};
use serde_json::{Value, json};

use crate::block_on;

const PATIENCE: Duration = Duration::from_secs(300);

/// One model at one endpoint.
pub struct Model {
    name: String,
    client: Client,
}

impl Model {
    /// `url` is what comes before `/chat/completions`.
    pub fn new(url: &str, name: &str, key: Option<String>) -> Result<Self> {
        // kube's client is an HTTPS client with a bearer token, which is all that this takes.
        let mut config = Config::new(url.trim_end_matches('/').parse().context("the endpoint is not a URL")?);
        config.auth_info.token = key.map(Into::into);
        Ok(Self { name: name.into(), client: block_on(async { Client::try_from(config) })? })
    }

    /// The model's next message.
    pub(super) fn reply(&self, messages: &[Value], tools: &[Value]) -> Result<Value> {
        let body = json!({"model": self.name, "messages": messages, "tools": tools}).to_string();
        let request =
            http::Request::post("/chat/completions").header(CONTENT_TYPE, "application/json").body(body.into())?;
        let answer = block_on(async { tokio::time::timeout(PATIENCE, self.client.request::<Value>(request)).await });
        let mut answer = answer.context("the endpoint did not answer")?.context("the endpoint refused")?;
        let message = answer.pointer_mut("/choices/0/message").map(Value::take).unwrap_or_default();
        ensure!(message.is_object(), "the endpoint sent no message: {answer}");
        Ok(message)
    }
}
