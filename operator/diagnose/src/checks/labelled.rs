//! Finds what a selector picks without trying everything.

use std::ops::Range;

use foldhash::HashMap;

use crate::model::{LabelSelector, Labels};

/// Things with labels, indexed by each label.
pub struct Labelled<'a, T> {
    items: Vec<(&'a Labels, T)>,
    /// Replicas stand side by side and have equal labels, so they make one run.
    runs: HashMap<(&'a str, &'a str), Vec<Range<usize>>>,
}

impl<'a, T> FromIterator<(&'a Labels, T)> for Labelled<'a, T> {
    fn from_iter<I: IntoIterator<Item = (&'a Labels, T)>>(items: I) -> Self {
        let (items, mut runs, mut start) = (Vec::from_iter(items), HashMap::<_, Vec<_>>::default(), 0);
        for run in items.chunk_by(|one, next| one.0 == next.0) {
            for (key, value) in run[0].0.iter() {
                runs.entry((key.as_str(), value.as_str())).or_default().push(start..start + run.len());
            }
            start += run.len();
        }
        Self { items, runs }
    }
}

impl<T> Labelled<'_, T> {
    /// Those that have every label in `wanted`.
    pub fn with(&self, wanted: &Labels) -> Vec<T>
    where
        T: Copy,
    {
        self.including(wanted).map(|(_, item)| *item).collect()
    }

    pub fn matching<'s>(&'s self, selector: &'s LabelSelector) -> impl Iterator<Item = &'s (&'s Labels, T)> {
        self.including(&selector.match_labels).filter(|(labels, _)| selector.matches(labels))
    }

    fn including<'s>(&'s self, wanted: &'s Labels) -> impl Iterator<Item = &'s (&'s Labels, T)> {
        let (items, runs): (&'s [_], &'s HashMap<(&'s str, &'s str), _>) = (&self.items, &self.runs);
        let each =
            wanted.iter().map(|(key, value)| runs.get(&(key.as_str(), value.as_str())).map_or(&[][..], Vec::as_slice));
        let fewest = each.min_by_key(|runs| runs.len());
        let all = if fewest.is_none() { items } else { &[] };
        let candidates = fewest.unwrap_or_default().iter().map(|run: &Range<usize>| &items[run.clone()]);
        candidates.filter(|run| run[0].0.includes(wanted)).flatten().chain(all)
    }
}
