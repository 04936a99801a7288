//! A queue in which requesters take turns, so that one's flood does not make another wait.

use std::collections::{HashMap, VecDeque};

pub struct FairQueue<T> {
    at_once_each: usize,
    lanes: HashMap<String, Lane<T>>,
    /// The requesters who have something waiting, next first.
    turns: VecDeque<String>,
}

struct Lane<T> {
    waiting: VecDeque<T>,
    running: usize,
}

impl<T> FairQueue<T> {
    pub fn new(at_once_each: usize) -> Self {
        Self { at_once_each, lanes: HashMap::new(), turns: VecDeque::new() }
    }

    pub fn push(&mut self, requester: &str, item: T) {
        let lane = self.lanes.entry(requester.into()).or_insert(Lane { waiting: VecDeque::new(), running: 0 });
        if lane.waiting.is_empty() {
            self.turns.push_back(requester.into());
        }
        lane.waiting.push_back(item);
    }

    /// The next item whose requester has room. It counts as running until [`Self::done`].
    pub fn pop(&mut self) -> Option<(String, T)> {
        let has_room = |requester: &String| self.lanes.get(requester).is_some_and(|it| it.running < self.at_once_each);
        let requester = self.turns.remove(self.turns.iter().position(has_room)?)?;
        let lane = self.lanes.get_mut(&requester)?;
        let item = lane.waiting.pop_front()?;
        lane.running += 1;
        if !lane.waiting.is_empty() {
            self.turns.push_back(requester.clone());
        }
        Some((requester, item))
    }

    pub fn done(&mut self, requester: &str) {
        let Some(lane) = self.lanes.get_mut(requester) else { return };
        lane.running = lane.running.saturating_sub(1);
        if lane.running == 0 && lane.waiting.is_empty() {
            self.lanes.remove(requester);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_latecomer_goes_before_the_rest_of_a_flood_which_never_takes_every_place() {
        let mut queue = FairQueue::new(2);
        (0..2000).for_each(|item| queue.push("flood", item));
        queue.push("calm", -1);
        let started: Vec<_> = std::iter::from_fn(|| queue.pop()).map(|(_, item)| item).collect();
        assert_eq!(started, [0, -1, 1]);

        ["calm", "flood", "flood"].into_iter().for_each(|requester| queue.done(requester));
        for want in 2..2000 {
            assert_eq!(queue.pop(), Some(("flood".into(), want)));
            queue.done("flood");
        }
        assert!(queue.lanes.is_empty() && queue.turns.is_empty());
    }
}
