//! Countersign's checks: a snapshot in, findings out.

mod check;
pub mod checks;
pub mod clues;
mod fetch;
mod knowledge;
pub mod log;
pub mod model;
pub mod quantity;
mod question;
pub mod redact;
pub mod report;
pub mod selector;
mod snapshot;
#[cfg(test)]
mod testing;
pub mod usage;
mod view;

pub use check::{Attempt, CHECKS, Check, Failure, attempt, codes_of, needs, validate};
pub use clues::near::near_miss;
pub use fetch::{Fetch, LogRequest, Right};
pub use knowledge::{Address, Knowledge, Read, Unread};
pub use question::{Accepted, Enabled, Question, Reach, Settings};
pub use report::{Code, Evidence, Finding, Outcome, Ref, Report, Words, count, ident};
pub use selector::Selector;
pub use snapshot::Snapshot;
pub use view::{Open, View, group_by};
