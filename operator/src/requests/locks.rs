//! Coordination between the tasks of different requests, within one leader.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use countersign_crds::ObjectRef;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

const CONCURRENT_PLANS_PER_REQUESTER: usize = 4;

/// Nothing that waits for the API server on behalf of one requester's plan holds a lock that another requester needs,
/// unless both ask for the same target in the same namespace.
pub struct RequestLocks {
    /// By requester.
    pub planning: KeyedSemaphore,
    /// By requester, and by target. Held from the guards' check until the Plan entry is written.
    pub approval_creation: KeyedSemaphore,
    /// Held from the guards' check until the Intent entry is written.
    pub execution: tokio::sync::Mutex<()>,
    /// The signed requests that passed the gate's checks and wait for their target, by UID.
    blocked: Mutex<HashMap<String, BlockedRequest>>,
}

struct BlockedRequest {
    request: ObjectRef,
    target: ObjectRef,
}

impl Default for RequestLocks {
    fn default() -> Self {
        Self {
            planning: KeyedSemaphore::new(CONCURRENT_PLANS_PER_REQUESTER),
            approval_creation: KeyedSemaphore::new(1),
            execution: tokio::sync::Mutex::default(),
            blocked: Mutex::default(),
        }
    }
}

impl RequestLocks {
    pub fn mark_blocked(&self, uid: &str, request: ObjectRef, target: ObjectRef) {
        self.blocked.lock().insert(uid.into(), BlockedRequest { request, target });
    }

    pub fn clear_blocked(&self, uid: &str) {
        self.blocked.lock().remove(uid);
    }

    /// Called when another action starts on `target`. Each waiting request must pass the gate's checks again.
    pub fn clear_blocked_on(&self, target: &ObjectRef) {
        self.blocked.lock().retain(|_, blocked| blocked.target != *target);
    }

    /// A signed request that waits for `target`.
    pub fn find_blocked(&self, target: &ObjectRef) -> Option<ObjectRef> {
        self.blocked.lock().values().find(|blocked| blocked.target == *target).map(|blocked| blocked.request.clone())
    }
}

/// One semaphore for each key that is in use.
pub struct KeyedSemaphore {
    permit_count: usize,
    semaphores: Mutex<HashMap<String, Weak<Semaphore>>>,
}

impl KeyedSemaphore {
    fn new(permit_count: usize) -> Self {
        Self { permit_count, semaphores: Mutex::default() }
    }

    /// The semaphores are never closed, so the result is never `None`.
    pub async fn acquire(&self, key: &str) -> Option<OwnedSemaphorePermit> {
        self.get_or_insert(key).acquire_owned().await.ok()
    }

    fn get_or_insert(&self, key: &str) -> Arc<Semaphore> {
        let mut semaphores = self.semaphores.lock();
        if let Some(semaphore) = semaphores.get(key).and_then(Weak::upgrade) {
            return semaphore;
        }
        semaphores.retain(|_, semaphore| semaphore.strong_count() > 0);
        let semaphore = Arc::new(Semaphore::new(self.permit_count));
        semaphores.insert(key.into(), Arc::downgrade(&semaphore));
        semaphore
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn a_held_key_blocks_only_itself_and_is_dropped_when_released() {
        let semaphore = KeyedSemaphore::new(1);
        let permit = semaphore.acquire("slow").now_or_never();
        assert!(permit.is_some() && semaphore.acquire("slow").now_or_never().is_none());
        assert!(semaphore.acquire("other").now_or_never().is_some());
        drop(permit);
        assert!(semaphore.acquire("slow").now_or_never().is_some());
        assert_eq!(semaphore.semaphores.lock().len(), 1);
    }
}
