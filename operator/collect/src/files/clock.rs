//! When saved output was taken, which is the time against which its ages are judged.

use std::sync::LazyLock;

use chrono::{DateTime, TimeDelta, Utc};
use regex::Regex;

/// Times that the cluster writes, and that never lie ahead.
#[expect(clippy::expect_used, reason = "the pattern is a constant")]
static PAST: LazyLock<Regex> = LazyLock::new(|| {
    let keys = "creationTimestamp|lastTransitionTime|lastHeartbeatTime|renewTime|startedAt|finishedAt|lastTimestamp\
                |eventTime|lastObservedTime";
    Regex::new(&format!(r#"(?:{keys})"?: ?["']?[0-9]{{4}}-[-0-9T:.]+Z"#)).expect("a valid pattern")
});

#[derive(Default)]
pub struct Clock {
    saved: Option<DateTime<Utc>>,
    newest: Option<DateTime<Utc>>,
    /// Whether there is a time that ticks even in a quiet cluster.
    heartbeat: bool,
}

impl Clock {
    pub fn observe(&mut self, text: &str, saved: DateTime<Utc>) {
        self.saved = self.saved.max(Some(saved));
        for (key, time) in PAST.find_iter(text).filter_map(|found| found.as_str().split_once(':')) {
            self.heartbeat |= key.starts_with("lastHeartbeat") || key.starts_with("renew");
            self.newest = self.newest.max(time.trim_start_matches([' ', '"', '\'']).parse().ok());
        }
    }

    /// The files' own date, unless their contents show that they were copied long after they were saved.
    pub fn now(&self) -> DateTime<Utc> {
        let saved = self.saved.unwrap_or_else(Utc::now);
        let Some(newest) = self.newest else { return saved };
        match saved - newest {
            // A node reports every five minutes.
            gap if self.heartbeat && gap > TimeDelta::minutes(6) => newest,
            // Just long enough for whatever was waiting then to count as stuck.
            gap if gap > TimeDelta::days(1) => newest + TimeDelta::minutes(3),
            _ => saved.max(newest),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn trusts_a_files_date_only_while_its_contents_allow() {
        let time = |text: &str| format!("2027-01-{text}:00Z").parse::<DateTime<Utc>>().unwrap();
        for (text, saved, want) in [
            (r#""startedAt": "2027-01-01T10:00:00Z""#, "01T10:30", "01T10:30"),
            (r#""startedAt":"2027-01-01T10:00:00Z""#, "01T09:00", "01T10:00"),
            (r#"startedAt: "2027-01-01T10:00:00Z""#, "09T10:00", "01T10:03"),
            ("lastHeartbeatTime: 2027-01-01T10:00:00Z", "01T10:30", "01T10:00"),
            ("deletionTimestamp: 2027-01-05T10:00:00Z", "01T10:30", "01T10:30"),
        ] {
            let mut clock = Clock::default();
            clock.observe(text, time(saved));
            assert_eq!(clock.now(), time(want), "{text}");
        }
    }
}
