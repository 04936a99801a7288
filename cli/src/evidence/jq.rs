//! Runs a jq filter in a process of its own, so that no filter can hang or crash the caller.

use std::{process::Stdio, time::Duration};

use countersign_crds::text;
use serde::{Deserialize, Serialize};
use tokio::{io::AsyncWriteExt, process::Command, sync::Semaphore};

use super::worker;
use crate::{
    error::{Error, Result},
    output::safe_json,
};

const MAX_FILTER_BYTES: usize = 8 << 10;
/// The worker ends itself sooner; this is for one that cannot.
const KILL_AFTER: Duration = Duration::from_secs(20);

/// Bounds the memory of all workers together.
static WORKERS: Semaphore = Semaphore::const_new(2);

#[derive(Debug, Serialize, Deserialize)]
pub struct Query {
    pub filter: String,
    pub skip: usize,
    pub max_bytes: usize,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Results {
    /// Each is compact JSON.
    pub lines: Vec<String>,
    /// Whether `max_bytes` stopped the filter.
    pub cut: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Failure {
    Syntax(String),
    /// jq's message, which may repeat text from the data.
    Runtime(String),
    Time,
    Memory,
    /// Such as one allocation that is refused outright.
    Crash,
}

pub async fn run(query: Query, json: Vec<u8>) -> Result<Results> {
    if query.filter.len() > MAX_FILTER_BYTES {
        return Err(Error::user("the filter is longer than 8 KiB; shorten it"));
    }
    let work = async {
        let _permit = WORKERS.acquire().await;
        ask_worker(&query, &json).await
    };
    let output = tokio::time::timeout(KILL_AFTER, work).await.map_err(|_| Failure::Time)?;
    let output = output.map_err(|why| Error::infra(format!("cannot run the filter: {why}")))?;
    Ok(serde_json::from_slice(&output).unwrap_or(Err(Failure::Crash))?)
}

async fn ask_worker(query: &Query, json: &[u8]) -> std::io::Result<Vec<u8>> {
    let mut command = Command::new(std::env::current_exe()?);
    command.arg(worker::ARGUMENT).env_clear().stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.kill_on_drop(true).spawn()?;
    if let Some(mut input) = child.stdin.take() {
        input.write_all(format!("{}\n", serde_json::to_string(query)?).as_bytes()).await?;
        input.write_all(json).await?;
    }
    Ok(child.wait_with_output().await?.stdout)
}

/// One result as a safe line. With `raw`, a string loses its quotes.
pub fn line(json: &str, raw: bool) -> String {
    match raw.then(|| serde_json::from_str::<String>(json)) {
        Some(Ok(string)) => text::escape(&string).into_owned(),
        _ => safe_json(json),
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Syntax(why) => Self::user(format!("the filter is not valid jq: {}", text::line(&why, 200))),
            Failure::Runtime(why) => Self::user("the filter failed on this data").quoting(&why),
            Failure::Crash => Self::user("jq gave up on the filter, perhaps over a huge value; simplify it"),
            Failure::Time => Self::user(format!("the filter ran for more than {:?}; simplify it", worker::MAX_TIME)),
            Failure::Memory => {
                Self::user(format!("the filter needs more than {} MiB; simplify it", worker::MAX_MEMORY_BYTES >> 20))
            }
        }
    }
}
