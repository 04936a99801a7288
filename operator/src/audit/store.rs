//! A chain's segments in the API server.

use std::time::Duration;

use countersign_crds::{
    audit::{
        Chain, ChainId, Head,
        segment::{self, SegmentId},
    },
    names::{AUDIT_LABEL, EXCLUDE_FROM_BACKUP_LABEL},
};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{
    Api, Client, ResourceExt,
    api::{DeleteParams, ListParams, ObjectMeta, Patch, PatchParams, PostParams},
};
use serde_json::json;

use crate::{api, clock, config::Config};

/// An update rewrites the whole segment, so small ones keep appends fast.
pub const FULL_BYTES: usize = 16 << 10;
const WRITE_DEADLINE: Duration = Duration::from_secs(5);
const WRITE_PAUSES_MS: [u64; 3] = [50, 250, 1000];
const PAGE: u32 = 500;
/// A segment can take 1 MiB.
const CONTENT_PAGE: u32 = 32;
/// On the newest segment of a closed chain, once the current chain names it.
const CLOSED_ANNOTATION: &str = "countersign.dev/closed-by";
const RANDOM_ID_DIGITS: usize = 12;

/// A run of lines that is, or will be, one ConfigMap.
#[derive(Clone, Debug, Default)]
pub struct Segment {
    pub first: u64,
    pub lines: String,
    /// What a write must find there; `None` for a segment that must not exist yet.
    pub version: Option<String>,
    pub sealed: bool,
}

/// The entries that a segment's metadata claims for it.
#[derive(Clone, Debug)]
pub struct Extent {
    pub id: SegmentId,
    pub last: u64,
    pub closed_by: Option<String>,
}

#[cfg(test)]
impl Extent {
    pub fn new(first: u64, last: u64) -> Self {
        Self { id: SegmentId { first, ..SegmentId::default() }, last, closed_by: None }
    }
}

pub enum Written {
    /// The lines are stored, in this segment.
    As(Segment),
    /// The lines are stored, and another writer has added to them.
    Overtaken,
    /// The segment was not as expected, and nothing was stored.
    Conflict,
}

pub struct Store {
    api: Api<ConfigMap>,
    installation: String,
    pub chain: Chain,
}

impl Store {
    pub fn new(client: &Client, config: &Config, chain: Chain) -> Self {
        Self { api: Api::namespaced(client.clone(), &config.namespace), installation: config.name.clone(), chain }
    }

    fn name(&self, id: &SegmentId) -> String {
        id.to_name(&self.installation, self.chain)
    }

    fn parse_name(&self, name: &str) -> Option<SegmentId> {
        SegmentId::parse(name, self.chain).filter(|id| self.name(id) == name)
    }

    /// Every segment of the closed chains and the current one, oldest first, without reading its lines.
    pub async fn list(&self) -> Result<Vec<Extent>, api::Error> {
        let mut params = ListParams::default().labels(&segment::selector(self.chain)).limit(PAGE);
        let mut extents = Vec::new();
        loop {
            let page = api::call(self.api.list_metadata(&params)).await?;
            extents.extend(page.items.iter().filter_map(|found| {
                let id = self.parse_name(&found.name_any())?;
                let last = found.annotations().get(segment::LAST_ANNOTATION).and_then(|last| last.parse().ok());
                let closed_by = found.annotations().get(CLOSED_ANNOTATION).cloned();
                Some(Extent { last: last.unwrap_or(id.first), id, closed_by })
            }));
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                extents.sort_by(|left, right| left.id.cmp(&right.id));
                return Ok(extents);
            }
        }
    }

    /// Passes the lines of each segment of `chain_id` to `visit`, oldest first, from one snapshot.
    pub async fn read_chain(
        &self,
        chain_id: &ChainId,
        mut visit: impl FnMut(SegmentId, &str),
    ) -> Result<(), api::Error> {
        let mut params = ListParams::default().labels(&segment::selector(self.chain)).limit(CONTENT_PAGE);
        loop {
            let page = api::call(self.api.list(&params)).await?;
            for stored in page.items {
                if let Some(id) = self.parse_name(&stored.name_any()).filter(|id| id.chain_id == *chain_id) {
                    let lines = read(id.first, stored).lines;
                    visit(id, &lines);
                    tokio::task::yield_now().await;
                }
            }
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(());
            }
        }
    }

    pub async fn get(&self, id: &SegmentId) -> Result<Option<Segment>, api::Error> {
        Ok(api::call(self.api.get_opt(&self.name(id))).await?.map(|stored| read(id.first, stored)))
    }

    fn build_config_map(&self, id: &SegmentId, lines: String, last: u64) -> ConfigMap {
        ConfigMap {
            metadata: ObjectMeta {
                name: Some(self.name(id)),
                labels: Some([(AUDIT_LABEL.into(), self.chain.to_string())].into()),
                annotations: Some([(segment::LAST_ANNOTATION.into(), last.to_string())].into()),
                // One empty entry turns field tracking off, which makes the write cheaper.
                managed_fields: Some(vec![Default::default()]),
                ..ObjectMeta::default()
            },
            immutable: Some(id.revision > 0 || lines.len() >= FULL_BYTES),
            data: Some([(segment::LINES_KEY.into(), lines)].into()),
            binary_data: None,
        }
    }

    pub async fn create_compacted(&self, id: &SegmentId, lines: String, last: u64) -> Result<(), api::Error> {
        api::call(self.api.create(&PostParams::default(), &self.build_config_map(id, lines, last))).await.map(drop)
    }

    pub async fn mark_closed(&self, id: &SegmentId, marker: &str) -> Result<(), api::Error> {
        let patch = Patch::Merge(json!({"metadata": {"annotations": {CLOSED_ANNOTATION: marker}}}));
        api::call(self.api.patch_metadata(&self.name(id), &PatchParams::default(), &patch)).await.map(drop)
    }

    /// Returns the identity of the chain that follows `predecessor`, and the name of the ConfigMap that reserves it.
    ///
    /// Replicas that start a chain together read one reservation, so they compete for the same first segment.
    pub async fn reserve_chain_id(&self, predecessor: Option<&ChainId>) -> Result<(ChainId, String), api::Error> {
        let suffix = predecessor.map_or("none".into(), ToString::to_string);
        let name = format!("{}-audit-{}-after-{suffix}", self.installation, self.chain);
        let labels = [(AUDIT_LABEL.into(), "reservation".into()), (EXCLUDE_FROM_BACKUP_LABEL.into(), "true".into())];
        let metadata = ObjectMeta { name: Some(name.clone()), labels: Some(labels.into()), ..ObjectMeta::default() };
        let reservation = ConfigMap { metadata, ..ConfigMap::default() };
        let stored = match api::call(self.api.create(&PostParams::default(), &reservation)).await {
            Ok(created) => created,
            Err(error) => match api::call(self.api.get_opt(&name)).await? {
                Some(existing) => existing,
                // Released since, so the chain exists and the caller's next list finds it.
                None if error.is_conflict() => return Box::pin(self.reserve_chain_id(predecessor)).await,
                None => return Err(error),
            },
        };
        let created_at =
            stored.creation_timestamp().and_then(|time| chrono::DateTime::from_timestamp_secs(time.0.as_second()));
        let uid = stored.uid().unwrap_or_default();
        let random_hex = String::from_iter(uid.chars().filter(char::is_ascii_hexdigit).take(RANDOM_ID_DIGITS));
        let chain_id = predecessor
            .cloned()
            .unwrap_or_default()
            .create_successor(created_at.unwrap_or_else(clock::now), &random_hex);
        Ok((chain_id, name))
    }

    /// Stores `segment`, which ends in `head`, if nobody else has. The write that fills a segment also seals it.
    pub async fn write(&self, segment: &Segment, head: &Head) -> Result<Written, api::Error> {
        let id = SegmentId { chain_id: head.chain_id.clone(), first: segment.first, revision: 0 };
        let name = self.name(&id);
        let mut object = self.build_config_map(&id, segment.lines.clone(), head.seq);
        object.metadata.resource_version.clone_from(&segment.version);
        let (params, mut pauses, mut in_doubt) = (PostParams::default(), WRITE_PAUSES_MS.into_iter(), false);
        loop {
            let written = match segment.version {
                Some(_) => api::within(WRITE_DEADLINE, self.api.replace(&name, &params, &object)).await,
                None => api::within(WRITE_DEADLINE, self.api.create(&params, &object)).await,
            };
            match written {
                Ok(stored) => return Ok(Written::As(read(segment.first, stored))),
                // The same bytes go again under the same precondition, so at most one attempt can ever land.
                Err(error) if error.is_transient() => {
                    in_doubt = true;
                    tokio::time::sleep(Duration::from_millis(pauses.next().ok_or(error)?)).await;
                }
                Err(error) => return self.explain(&id, segment, in_doubt, error).await,
            }
        }
    }

    /// Finds out what a refusal means. A quota refuses a name that is taken, too, before the name is looked at.
    async fn explain(
        &self,
        id: &SegmentId,
        segment: &Segment,
        in_doubt: bool,
        error: api::Error,
    ) -> Result<Written, api::Error> {
        match self.get(id).await? {
            Some(stored) if in_doubt && stored.lines == segment.lines => Ok(Written::As(stored)),
            Some(stored) if in_doubt && stored.lines.starts_with(&segment.lines) => Ok(Written::Overtaken),
            stored if stored.as_ref().and_then(|stored| stored.version.as_ref()) != segment.version.as_ref() => {
                Ok(Written::Conflict)
            }
            _ => Err(error),
        }
    }

    pub async fn delete(&self, id: &SegmentId) -> Result<(), api::Error> {
        self.delete_config_map(&self.name(id)).await
    }

    pub async fn delete_config_map(&self, name: &str) -> Result<(), api::Error> {
        match api::call(self.api.delete(name, &DeleteParams::default())).await {
            Err(error) if !error.is_not_found() => Err(error),
            _ => Ok(()),
        }
    }
}

fn read(first: u64, stored: ConfigMap) -> Segment {
    Segment {
        first,
        lines: stored.data.and_then(|mut data| data.remove(segment::LINES_KEY)).unwrap_or_default(),
        version: stored.metadata.resource_version,
        sealed: stored.immutable == Some(true),
    }
}
