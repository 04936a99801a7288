//! Keeps one kind current: list, then watch, and list again when the watch cannot go on.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use countersign_diagnose::{Address, model::Kind};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Cache, Health};
use crate::{
    api::{ApiError, Chunks, Head, PATIENCE, Served},
    project,
};

/// The server ends a watch after this long, and the next one goes on from there.
const WATCH_FOR: Duration = Duration::from_secs(900);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
const LONGEST_PAUSE_WHEN_REFUSED: Duration = Duration::from_secs(60);

#[derive(Deserialize)]
struct Change<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

pub(super) async fn follow(cache: Arc<Cache>, served: Served) {
    let (kind, mut version, mut pause) = (served.kind, String::new(), FIRST_PAUSE);
    loop {
        let started = Instant::now();
        let result = list_and_watch(&cache, &served, &mut version).await;
        if started.elapsed() > LONGEST_PAUSE && !version.is_empty() {
            pause = FIRST_PAUSE;
            if result.is_ok() {
                continue;
            }
        }
        let code = result.as_ref().err().and_then(ApiError::code);
        let refused = code == Some(403);
        cache.set_health(kind, if refused { Health::NotGranted } else { Health::Behind { since: Instant::now() } });
        if refused {
            cache.keep_only(kind, &[]);
        }
        // 410: the version is too old. 504: it is too new, as after a restore.
        if matches!(code, Some(403 | 410 | 504)) || matches!(result, Err(ApiError::Malformed)) {
            version.clear();
        }
        if let Err(error) = result
            && code != Some(410)
            && pause == FIRST_PAUSE
        {
            tracing::warn!(%kind, %error, "cannot watch");
        }
        tokio::time::sleep(pause).await;
        pause = (pause * 2).min(if refused { LONGEST_PAUSE_WHEN_REFUSED } else { LONGEST_PAUSE });
    }
}

/// Objects are replaced one by one as they arrive, so a relist needs no second copy of the kind.
async fn list(cache: &Cache, served: &Served) -> Result<String, ApiError> {
    let mut listed = Vec::new();
    let each = |json: &str| {
        let object = project(served.kind, json);
        listed.push(object.as_ref().map_or_else(Address::clone, |object| crate::address(&**object)));
        cache.put(object);
    };
    let version = served.list(&cache.client, "", each).await?;
    listed.sort_unstable();
    cache.keep_only(served.kind, &listed);
    Ok(version)
}

async fn list_and_watch(cache: &Cache, served: &Served, version: &mut String) -> Result<(), ApiError> {
    if version.is_empty() {
        *version = list(cache, served).await?;
    }
    let query = format!("watch=true&allowWatchBookmarks=true&timeoutSeconds={}", WATCH_FOR.as_secs());
    let mut body =
        Chunks::open(&cache.client, &format!("{}?{query}&resourceVersion={version}", served.path(""))).await?;
    cache.set_health(served.kind, Health::Live);
    let mut line = Vec::new();
    while let Some(chunk) = body.next(WATCH_FOR + PATIENCE).await? {
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', &chunk) {
            line.extend_from_slice(&chunk[start..end]);
            *version = apply(cache, served.kind, &std::mem::take(&mut line))?;
            start = end + 1;
        }
        line.extend_from_slice(&chunk[start..]);
    }
    Ok(())
}

/// Applies one watch event, and returns the version that it leads to.
fn apply(cache: &Cache, kind: Kind, line: &[u8]) -> Result<String, ApiError> {
    let change: Change<'_> = serde_json::from_slice(line).map_err(|_| ApiError::Malformed)?;
    let json = change.object.get();
    let meta = serde_json::from_str::<Head>(json).map_err(|_| ApiError::Malformed)?.metadata;
    match change.r#type {
        "ADDED" | "MODIFIED" => cache.put(project(kind, json)),
        "DELETED" => cache.remove(&Address { kind, namespace: meta.namespace, name: meta.name }),
        "BOOKMARK" => return Ok(meta.resource_version),
        // Whatever the error, a new list mends it.
        _ => return Err(ApiError::Status(http::StatusCode::GONE)),
    }
    // The API server registers an APIService for each group of custom resources.
    if kind == Kind::ApiService {
        cache.groups_changed.notify_one();
    }
    Ok(meta.resource_version)
}
