//! Runs a check until nothing that it relied on is left open. The operator, `--local` and `--from` all use this.

use std::{collections::BTreeSet, sync::Arc};

use countersign_diagnose::{
    Address, Attempt, Failure, Fetch, Knowledge, Outcome, Question, Read, Unread, attempt, model::Object, words,
};
use futures::{StreamExt, future::join_all, stream};

/// A chain of causes can need a round for each link, but no check comes near this.
const MAX_ROUNDS: usize = 40;
/// How many missing objects are looked up again. The target comes first.
const MAX_LOOKUPS: usize = 16;
const MAX_FETCHES: usize = 64;
const FETCHES_AT_ONCE: usize = 8;
/// The log text of one round, shared among its logs.
const LOG_BYTES: usize = 4 << 20;
const MAX_BYTES_PER_LOG: usize = 1 << 20;

/// Where an investigation's knowledge comes from.
pub trait Source: Sync {
    /// Why the source cannot go on.
    type Error;

    /// Settles each of `reads` in `knowledge`. Says whether a run that assumed them to work could now end otherwise.
    fn settle(
        &self,
        reads: Vec<Read>,
        knowledge: &mut Knowledge,
    ) -> impl Future<Output = Result<bool, Self::Error>> + Send;

    /// An object that the snapshot lacks only because it is too new.
    fn look_up(&self, _: &Address) -> impl Future<Output = Option<Arc<dyn Object>>> + Send {
        std::future::ready(None)
    }

    /// Live data, if the requester may see it.
    fn fetch(&self, fetch: &Fetch, max_log_bytes: usize) -> impl Future<Output = Result<String, Unread>> + Send;
}

/// Answers `question`, starting from `knowledge`.
pub async fn drive<S: Source>(source: &S, question: Question, mut knowledge: Knowledge) -> Result<Outcome, S::Error> {
    let question = Arc::new(question);
    let mut looked_up = BTreeSet::new();
    for _ in 0..MAX_ROUNDS {
        let asked = question.clone();
        let run = tokio::task::spawn_blocking(move || (attempt(&asked, &knowledge), knowledge));
        let Ok((Attempt { open, outcome }, known)) = run.await else { break };
        knowledge = known;
        if !open.reads.is_empty() && source.settle(Vec::from_iter(open.reads), &mut knowledge).await? {
            continue;
        }

        let mut missing: Vec<_> = open.missing.into_iter().filter(|it| !looked_up.contains(it)).collect();
        missing.sort_by_key(|address| Some(address) != question.target.as_ref());
        missing.truncate(MAX_LOOKUPS - looked_up.len());
        let lookups = join_all(missing.iter().map(|address| source.look_up(address)).collect::<Vec<_>>());
        let (found, ()) = tokio::join!(lookups, fetch_all(source, open.fetches, &mut knowledge));
        looked_up.extend(missing);
        let found: Vec<_> = found.into_iter().flatten().collect();
        match outcome {
            Some(outcome) if found.is_empty() => return Ok(outcome),
            _ => found.into_iter().for_each(|object| knowledge.snapshot.insert(object)),
        }
    }
    let failure = Failure::new("Internal", words!("The check did not finish, which is a bug. Try a narrower target."));
    Ok(Outcome::failed(&failure, Vec::new(), question.now, &question.settings))
}

async fn fetch_all(source: &impl Source, mut fetches: Vec<Fetch>, knowledge: &mut Knowledge) {
    let mut seen = BTreeSet::new();
    fetches.retain(|fetch| seen.insert(fetch.clone()));
    let room = MAX_FETCHES.saturating_sub(knowledge.fetched.len()).min(fetches.len());
    knowledge.fetched.extend(fetches.split_off(room).into_iter().map(|fetch| (fetch, Err(Unread::TOO_MANY))));
    let bytes = (LOG_BYTES / fetches.len().max(1)).min(MAX_BYTES_PER_LOG);
    let calls: Vec<_> = fetches.iter().map(|fetch| source.fetch(fetch, bytes)).collect();
    let answers: Vec<_> = stream::iter(calls).buffered(FETCHES_AT_ONCE).collect().await;
    knowledge.fetched.extend(fetches.into_iter().zip(answers));
}
