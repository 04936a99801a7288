//! The kstatus conditions, and `Finished`.

use chrono::{DateTime, SubsecRound, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One aspect of a resource's state.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    /// Ready, Reconciling, Stalled or Finished.
    #[serde(rename = "type")]
    pub kind: String,
    /// True or False.
    pub status: String,
    /// Why, as one word.
    pub reason: String,
    /// Why, as a sentence.
    #[serde(default)]
    pub message: String,
    /// The generation that this describes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// When the status last changed.
    pub last_transition_time: DateTime<Utc>,
}

/// How far a resource has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// Work goes on.
    Working,
    /// It ended well.
    Done,
    /// It ended otherwise.
    Stalled,
}

impl Progress {
    /// All four conditions. One whose status is as in `previous` keeps its transition time.
    pub fn conditions(
        self,
        reason: &str,
        message: &str,
        generation: Option<i64>,
        previous: &[Condition],
        now: DateTime<Utc>,
    ) -> Vec<Condition> {
        let states = [
            ("Ready", self == Self::Done),
            ("Reconciling", self == Self::Working),
            ("Stalled", self == Self::Stalled),
            ("Finished", self != Self::Working),
        ];
        let condition = |(kind, holds): (&str, bool)| {
            let status = if holds { "True" } else { "False" };
            let same = previous.iter().find(|old| old.kind == kind && old.status == status);
            Condition {
                kind: kind.into(),
                status: status.into(),
                reason: reason.into(),
                message: if holds || kind == "Ready" { message.into() } else { String::new() },
                observed_generation: generation,
                last_transition_time: same.map_or(now.trunc_subsecs(0), |old| old.last_transition_time),
            }
        };
        states.map(condition).into()
    }
}

/// When `Finished` turned true, if it has.
pub fn finished_at(conditions: &[Condition]) -> Option<DateTime<Utc>> {
    let finished = conditions.iter().find(|it| it.kind == "Finished" && it.status == "True");
    finished.map(|it| it.last_transition_time)
}
