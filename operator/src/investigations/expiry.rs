//! Deletes finished Investigations. Of each, only names and the expiry time are kept.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use chrono::{DateTime, Utc};
use countersign_crds::{Evidence, Investigation};
use kube::{
    Api, Client, ResourceExt,
    api::{DeleteParams, Preconditions},
    core::PartialObjectMeta,
};

use crate::{api, clock, retry};

#[derive(Default)]
pub struct Expiries {
    times: HashMap<Arc<str>, DateTime<Utc>>,
    soonest_first: BTreeMap<(DateTime<Utc>, Arc<str>), Expired>,
}

pub struct Expired {
    namespace: Box<str>,
    name: Box<str>,
    uid: Arc<str>,
    /// A rerun that the watch has not shown yet must not be deleted.
    version: Box<str>,
    evidence_name: Option<Box<str>>,
    is_evicted: bool,
}

impl Expiries {
    pub fn add(&mut self, investigation: &Investigation, time: DateTime<Utc>) {
        let uid: Arc<str> = investigation.uid().unwrap_or_default().into();
        self.remove(&uid);
        let evidence = investigation.status.as_ref().and_then(|status| status.evidence_ref.as_ref());
        let expired = Expired {
            namespace: investigation.namespace().unwrap_or_default().into(),
            name: investigation.name_any().into(),
            uid: uid.clone(),
            version: investigation.resource_version().unwrap_or_default().into(),
            evidence_name: evidence.map(|evidence| evidence.name.as_str().into()),
            is_evicted: false,
        };
        self.times.insert(uid.clone(), time);
        self.soonest_first.insert((time, uid), expired);
    }

    pub fn remove(&mut self, uid: &str) {
        if let Some((uid, time)) = self.times.remove_entry(uid) {
            self.soonest_first.remove(&(time, uid));
        }
    }

    /// Makes `uid` expire now. Returns false if it is unknown or already due.
    pub fn schedule_eviction(&mut self, uid: &Arc<str>) -> bool {
        let now = clock::now();
        let Some(time) = self.times.get_mut(uid).filter(|time| **time > now) else { return false };
        let Some(expired) = self.soonest_first.remove(&(*time, uid.clone())) else { return false };
        *time = now;
        self.soonest_first.insert((now, expired.uid.clone()), Expired { is_evicted: true, ..expired });
        true
    }

    /// Waits for the next one whose time is up. Dropping the wait loses nothing.
    pub async fn next(&mut self) -> Expired {
        loop {
            let Some(first) = self.soonest_first.first_entry() else { return std::future::pending().await };
            match (first.key().0 - clock::now()).to_std() {
                Ok(wait) => tokio::time::sleep(wait).await,
                Err(_) => {
                    let expired = first.remove();
                    self.times.remove(&expired.uid);
                    return expired;
                }
            }
        }
    }
}

impl Expired {
    /// Its Evidence follows by its owner reference. If it has changed meanwhile, the watch brings it back.
    pub async fn delete(self, client: Client) {
        let investigations = Api::<Investigation>::namespaced(client.clone(), &self.namespace);
        let unchanged = Preconditions { uid: Some(self.uid.to_string()), resource_version: Some(self.version.into()) };
        let parameters = DeleteParams::background().preconditions(unchanged);
        let is_deleted = retry::until_done("delete an expired Investigation", || async {
            match api::call(investigations.delete(&self.name, &parameters)).await {
                Err(error) if !error.is_rejection() && !error.is_conflict() => Err(error),
                result => Ok(result.is_ok()),
            }
        })
        .await;
        // The garbage collector is rate-limited, and an eviction frees little until the Evidence is deleted too.
        if let Some(name) = self.evidence_name.filter(|_| is_deleted && self.is_evicted) {
            let evidence = Api::<PartialObjectMeta<Evidence>>::namespaced(client, &self.namespace);
            let _ = api::call(evidence.delete(&name, &DeleteParams::default())).await;
        }
    }
}
