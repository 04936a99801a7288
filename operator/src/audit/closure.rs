//! Names the chains that are no longer written in the current one, so that removing their entries is detected.

use countersign_crds::audit::{Chain, ChainId, Closure, Entry, Line, Link, Mark};
use serde::de::IgnoredAny;

use super::{AuditError, ChainHandle, store::Extent};
use crate::{clock, keys::Ring};

/// Appends a `Closure` entry for each earlier chain, and another if more of that chain has been restored since.
pub async fn close_earlier_chains(handle: &ChainHandle, ring: &Ring) -> Result<(), AuditError> {
    let Some(current_id) = handle.get_chain_id() else { return Ok(()) };
    let extents = handle.store.list().await?;
    for earlier in extents.chunk_by(|left, right| left.id.chain_id == right.id.chain_id) {
        let Some(newest) = earlier.iter().max_by_key(|extent| extent.last) else { continue };
        let marker = format_marker(&current_id, newest);
        if newest.id.chain_id >= current_id || newest.closed_by.as_ref() == Some(&marker) {
            continue;
        }
        let Some(segment) = handle.store.get(&newest.id).await? else { continue };
        let closure = build_closure(handle.store.chain, newest, &segment.lines, ring);
        handle.append(closure.to_record()).await?;
        handle.store.mark_closed(&newest.id, &marker).await?;
        tracing::info!(chain = handle.store.chain.name(), head = %closure.head, "closed an earlier audit chain");
    }
    Ok(())
}

fn format_marker(current_id: &ChainId, newest: &Extent) -> String {
    format!("{current_id}/{}", newest.last)
}

/// The head's `seq` is never below `extent.last`, so lines that were cut from the segment stay missing.
fn build_closure(chain: Chain, extent: &Extent, lines: &str, ring: &Ring) -> Closure {
    let parse_line = |line| Some((line, Line(line).parse::<IgnoredAny>().ok()?, Link::parse(line)?));
    let last_line = lines.lines().rev().find_map(parse_line);
    let (seq, hash) = last_line.as_ref().map(|(_, _, link)| (link.last, link.hash)).unwrap_or_default();
    let (line, Entry { cluster, key, .. }) = last_line.map(|(line, entry, _)| (line, entry)).unwrap_or_default();
    let is_own_key = ring.honoured(clock::now()).iter().any(|generation| generation.audit.public() == key);
    Closure {
        chain_id: extent.id.chain_id.clone(),
        cluster,
        head: Mark { place: Some((chain, seq.max(extent.last))), hash },
        key,
        authenticated: is_own_key && Line(line).is_signed_by(&key),
    }
}

#[cfg(test)]
mod tests {
    use countersign_crds::audit::{Head, Record, SigningKey};

    use super::*;
    use crate::keys::Stored;

    #[test]
    fn closure_authenticates_only_an_unaltered_head_under_an_own_key() {
        let ring = Ring::new(vec![Stored::generate(&[], clock::now(), false).unwrap()]).unwrap();
        let other_key = SigningKey::from_seed(&[9; 32]).unwrap();
        let sign = |key| Head::empty(Chain::Actions, "theirs").extend(Record::default(), clock::now(), key, None);
        let own_line = sign(&ring.newest().audit).unwrap().1;
        for (case, lines, claimed_seq, expected) in [
            ("own key", own_line.clone(), 1, true),
            ("lines cut from the segment", own_line.clone(), 3, true),
            ("altered", own_line.replace("theirs", "others"), 1, false),
            ("another key", sign(&other_key).unwrap().1, 1, false),
            ("no entry", "junk".into(), 1, false),
        ] {
            let closure = build_closure(Chain::Actions, &Extent::new(1, claimed_seq), &lines, &ring);
            assert_eq!(closure.authenticated, expected, "{case}");
            assert_eq!(closure.head.place, Some((Chain::Actions, claimed_seq)), "{case}");
        }
    }
}
