//! Which scenarios may run now.

use std::sync::{Condvar, Mutex, PoisonError};

/// More than this at once only makes each slower on a small machine.
const SIDE_BY_SIDE: usize = 6;

struct Queue {
    /// Places taken; an exclusive scenario takes all.
    taken: usize,
    /// Scenarios that wait for one place. They go first, so that the cluster is emptied only once.
    sharers: usize,
}

static QUEUE: Mutex<Queue> = Mutex::new(Queue { taken: 0, sharers: 0 });
static CHANGED: Condvar = Condvar::new();

/// The right to run, until it is dropped.
pub struct Turn(usize);

impl Turn {
    pub fn wait(exclusive: bool) -> Self {
        let (places, sharer) = if exclusive { (SIDE_BY_SIDE, 0) } else { (1, 1) };
        let mut queue = QUEUE.lock().unwrap_or_else(PoisonError::into_inner);
        queue.sharers += sharer;
        let blocked = |queue: &mut Queue| queue.taken + places > SIDE_BY_SIDE || (exclusive && queue.sharers > 0);
        let mut queue = CHANGED.wait_while(queue, blocked).unwrap_or_else(PoisonError::into_inner);
        queue.sharers -= sharer;
        queue.taken += places;
        Self(places)
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        QUEUE.lock().unwrap_or_else(PoisonError::into_inner).taken -= self.0;
        CHANGED.notify_all();
    }
}
