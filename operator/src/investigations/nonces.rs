//! Honours each stamp for one Investigation only.

use std::{
    collections::{HashMap, VecDeque},
    hash::{BuildHasher, RandomState},
    time::{Duration, Instant},
};

use countersign_crds::Investigation;

/// A seal holds for 10 minutes either side of its stamp's time, so a copy can be created 20 minutes after the original.
const REMEMBER_FOR: Duration = Duration::from_mins(25);

/// Digests of recent nonces, each with that of the UID which used it.
#[derive(Default)]
pub struct Nonces {
    hasher: RandomState,
    owners: HashMap<u64, u64>,
    oldest_first: VecDeque<(Instant, u64)>,
}

impl Nonces {
    /// Whether no other Investigation has used this one's nonce.
    pub fn claim(&mut self, investigation: &Investigation, now: Instant) -> bool {
        while let Some((_, nonce)) = self.oldest_first.pop_front_if(|(seen, _)| now - *seen > REMEMBER_FOR) {
            self.owners.remove(&nonce);
        }
        let Some(stamp) = &investigation.spec.requester else { return true };
        let (nonce, uid) = (self.hasher.hash_one(&stamp.nonce), self.hasher.hash_one(&investigation.metadata.uid));
        let owner = self.owners.entry(nonce).or_insert_with(|| {
            self.oldest_first.push_back((now, nonce));
            uid
        });
        *owner == uid
    }
}

#[cfg(test)]
mod tests {
    use countersign_crds::{InvestigationSpec, Requester};

    use super::*;

    fn stamped(uid: &str, nonce: &str) -> Investigation {
        let requester = Some(Requester { nonce: nonce.into(), ..Requester::default() });
        let mut investigation = Investigation::new("why", InvestigationSpec { requester, ..Default::default() });
        investigation.metadata.uid = Some(uid.into());
        investigation
    }

    #[test]
    fn a_copy_is_refused_while_its_seal_could_hold() {
        let (mut nonces, now) = (Nonces::default(), Instant::now());
        assert!(nonces.claim(&stamped("original", "n"), now));
        assert!(nonces.claim(&stamped("original", "n"), now));
        assert!(!nonces.claim(&stamped("copy", "n"), now + Duration::from_mins(20)));
        assert!(nonces.claim(&stamped("other", "m"), now + 2 * REMEMBER_FOR));
        assert_eq!(nonces.owners.len(), 1);
    }
}
