//! How a chain is laid out in ConfigMaps.

use super::{Chain, ChainId, Link};

/// The key that holds a segment's lines.
pub const LINES_KEY: &str = "log.jsonl";
/// Annotation with the place of a segment's last entry.
pub const LAST_ANNOTATION: &str = "countersign.dev/last-entry";
/// Label on the ConfigMaps that publish the audit's public keys.
pub const KEYS_LABEL: &str = "countersign.dev/audit-keys";
/// The key that holds them, one a line, oldest first.
pub const KEYS_KEY: &str = "public-keys";
/// The detail of a Checkpoint entry that names the last entry which may be gone.
pub const PRUNED_THROUGH: &str = "prunedThrough";

/// The part of a segment's name after the chain: `[CHAIN_ID-]FIRST[.REVISION]`. Names sort in the chain's order.
///
/// The identity keeps the segments of a backup from colliding with those of a chain that started before the restore.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct SegmentId {
    /// The chain's identity.
    pub chain_id: ChainId,
    /// The `seq` of the first entry.
    pub first: u64,
    /// 0 as first written. A compacted segment has a greater revision than all that it replaces.
    pub revision: u32,
}

impl SegmentId {
    /// Reads the name of a segment of `chain`.
    pub fn parse(name: &str, chain: Chain) -> Option<Self> {
        let (_, suffix) = name.rsplit_once(&format!("-audit-{chain}-"))?;
        let (chain_id, position) = match suffix.split_once('-') {
            Some((chain_id, position)) => (ChainId::parse(chain_id)?, position),
            None => (ChainId::default(), suffix),
        };
        let (first, revision) = position.split_once('.').unwrap_or((position, "0"));
        Some(Self { chain_id, first: first.parse().ok()?, revision: revision.parse().ok()? })
    }

    /// The name of the ConfigMap.
    pub fn to_name(&self, installation: &str, chain: Chain) -> String {
        let Self { chain_id, first, revision } = self;
        let chain_id = if chain_id.is_legacy() { String::new() } else { format!("{chain_id}-") };
        let revision = if *revision == 0 { String::new() } else { format!(".{revision}") };
        format!("{installation}-audit-{chain}-{chain_id}{first:012}{revision}")
    }
}

/// The label selector for a chain's segments.
pub fn selector(chain: Chain) -> String {
    format!("{}={chain}", crate::names::AUDIT_LABEL)
}

/// Skips the lines that a compacted segment and the segments it replaces have in common.
///
/// Both exist during a compaction, and after a backup from before it is restored.
#[derive(Debug, Default)]
pub struct OverlapFilter {
    chain_id: ChainId,
    last_seq: u64,
    last_compacted_seq: u64,
}

impl OverlapFilter {
    /// Returns the lines of `text` that no earlier call accounted for. Segments must come in the order of their names.
    pub fn select_lines<'a>(&mut self, id: &SegmentId, text: &'a str) -> impl Iterator<Item = &'a str> + use<'a> {
        if id.chain_id != self.chain_id {
            *self = Self { chain_id: id.chain_id.clone(), ..Self::default() };
        }
        let covered_seq = if id.revision > 0 { self.last_seq } else { self.last_compacted_seq };
        let last_seq = text.lines().next_back().and_then(Link::parse).map_or(0, |link| link.last);
        self.last_seq = self.last_seq.max(last_seq);
        if id.revision > 0 {
            self.last_compacted_seq = self.last_compacted_seq.max(last_seq);
        }
        text.lines().skip_while(move |line| Link::parse(line).is_some_and(|link| link.last <= covered_seq))
    }
}
