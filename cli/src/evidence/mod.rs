//! The bulk data behind answers: where it is kept, and how it is queried.

pub mod cache;
pub mod jq;
pub mod worker;

use countersign_crds::{
    Evidence, Investigation, RemediationRequest,
    envelope::{Envelope, Render, Untrusted},
    text,
};
use serde_json::json;

use self::cache::Cache;
use crate::{
    cluster::Cluster,
    error::{Error, Result},
    target::Named,
};

/// Shows each top-level field's size, and the fields of its rows.
const OUTLINE: &str = r#"to_entries[] | "\(.key): " + (.value | if type == "array"
    then "\(length) items" + ([.[] | objects | keys_unsorted[]] | unique | if length > 0 then " with " + join(", ") else "" end)
    elif type == "object" then "object with " + (keys_unsorted | join(", ")) else type end)"#;
/// Far more than an envelope holds, so that short lists are counted to their end.
const MAX_COUNTED_BYTES: usize = 32 << 10;

/// The JSON that `id` names: from the cache, else from the cluster.
pub async fn load(cache: &Cache, cluster: Option<&Cluster>, id: &str) -> Result<Vec<u8>> {
    match (cache.read(id), cluster) {
        (Some(json), _) => Ok(json),
        (None, Some(cluster)) if !id.contains(':') => cluster.within(download(cluster, &id.parse()?)).await,
        (None, _) => Err(Error::user(format!("{} is not in the cache; run the check again", text::quote(id)))),
    }
}

/// Takes the name of an Evidence, or of the Investigation or request that it belongs to.
pub async fn download(cluster: &Cluster, named: &Named) -> Result<Vec<u8>> {
    let (namespace, name) = (named.namespace_or(&cluster.profile.namespace), &named.name);
    let api = cluster.api::<Evidence>(namespace);
    let missing = || {
        Error::user(format!("there is no evidence for {namespace}/{name}"))
            .hint("It expires with its Investigation, so run the check again. A command's output must be shared first.")
    };
    let evidence = match api.get_opt(name).await? {
        Some(evidence) => evidence,
        None => {
            let reference = match cluster.api::<Investigation>(namespace).get_opt(name).await? {
                Some(investigation) => investigation.status.and_then(|status| status.evidence_ref),
                None => {
                    let request = cluster.api::<RemediationRequest>(namespace).get_opt(name).await?;
                    request.and_then(|request| request.status?.evidence_ref)
                }
            };
            api.get_opt(&reference.ok_or_else(missing)?.name).await?.ok_or_else(missing)?
        }
    };
    evidence.spec.unpack().map_err(|why| Error::infra(format!("the Evidence is damaged: {why}")))
}

/// An agent's view of a query: as many results as fit in `untrusted`, after the first `skip`.
pub async fn query(json: Vec<u8>, filter: Option<&str>, raw: bool, skip: usize) -> Result<Envelope> {
    let query = jq::Query { filter: filter.unwrap_or(OUTLINE).into(), skip, max_bytes: MAX_COUNTED_BYTES };
    let results = jq::run(query, json).await?;
    let mut untrusted = Untrusted::default();
    let lines: Vec<_> = results.lines.iter().map(|line| jq::line(line, raw || filter.is_none())).collect();
    let shown = lines.iter().take_while(|line| untrusted.push(line)).count();
    let more = shown < lines.len() || results.cut;
    let mut content = match shown {
        0 => "The filter gave no result.".to_owned(),
        _ => format!("{} in `untrusted`, one a line.", text::plural(shown, "result")),
    };
    if lines.first().is_some_and(|first| untrusted.as_str().len() < first.len()) {
        content += " It was cut at 2 KiB: select fewer fields, or end the filter in `| .[]` to get items one by one.";
    }
    if more {
        let rest = format!("{}{}", if results.cut { "At least " } else { "" }, (lines.len() - shown).max(1));
        content += &format!(" {rest} more did not fit: narrow the filter, or set skip to {}.", skip + shown);
    }
    let context = json!({"shown": shown, "nextSkip": more.then_some(skip + shown)});
    Ok(Envelope::ok(Render::Agent, &content, Some(context)).quoting(untrusted))
}
