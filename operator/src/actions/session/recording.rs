//! Decides whether a shell's container log still holds all its output.

use countersign_crds::TranscriptSpec;

use crate::requests::transcript;

const ROTATION_NOTICE: &[u8] = b"[the container's log was rotated; output may be missing here]\n";
/// The runtime splits a long line, so the end of the last saved line may be incomplete.
const COMPARED_PREFIX_BYTES: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RecordingFailure {
    #[error("its output reached the transcript's limit of 256 KiB")]
    LimitReached,
    #[error("its container log was rotated")]
    LogRotated,
    #[error("its container log could not be read")]
    LogUnreadable,
    #[error("its transcript could not be written")]
    TranscriptUnwritable,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Recording {
    /// All the output that is known.
    pub bytes: Vec<u8>,
    pub failure: Option<RecordingFailure>,
}

impl Recording {
    /// Combines the `stored` checkpoint with the container's `log`, which is `None` if it is unreadable.
    pub fn new(stored: Option<&TranscriptSpec>, log: Option<Vec<u8>>) -> Self {
        let checkpoint = stored.map_or(&[][..], |spec| &spec.untrusted_output);
        let Some(log) = log else {
            return Self { bytes: join_lines(checkpoint), failure: Some(RecordingFailure::LogUnreadable) };
        };
        let (lines, is_truncated) = transcript::lines(&log);
        if continues_checkpoint(checkpoint, &lines) {
            return Self { bytes: log, failure: is_truncated.then_some(RecordingFailure::LimitReached) };
        }
        let mut bytes = join_lines(checkpoint);
        // A complete transcript already ends with the notice and the rotated log.
        if !stored.is_some_and(TranscriptSpec::is_complete) {
            bytes.extend(ROTATION_NOTICE);
            bytes.extend(log);
        }
        Self { bytes, failure: Some(RecordingFailure::LogRotated) }
    }
}

pub fn join_lines(lines: &[String]) -> Vec<u8> {
    lines.iter().flat_map(|line| line.bytes().chain(*b"\n")).collect()
}

fn continues_checkpoint(checkpoint: &[String], lines: &[String]) -> bool {
    let Some((last, complete)) = checkpoint.split_last() else { return true };
    let prefix = &last[..last.floor_char_boundary(COMPARED_PREFIX_BYTES)];
    lines.starts_with(complete) && lines.get(complete.len()).is_some_and(|line| line.starts_with(prefix))
}

#[cfg(test)]
mod tests {
    use countersign_crds::{ActionKind, ObjectRef, transcript::MAX_OUTPUT_BYTES};

    use super::{RecordingFailure::*, *};

    #[test]
    fn recording_fails_when_the_log_no_longer_holds_all_output() {
        let mut stored = TranscriptSpec::new(String::new(), String::new(), ActionKind::Exec, ObjectRef::default());
        stored.untrusted_output = transcript::lines(b"$ ls\x1b[0m\r\nbi").0;
        let flood = format!("$ ls\x1b[0m\r\nbin{}", "x".repeat(MAX_OUTPUT_BYTES));
        for (case, log, expected) in [
            ("unchanged", Some("$ ls\x1b[0m\r\nbi"), None),
            ("continued", Some("$ ls\x1b[0m\r\nbin\r\netc\r\n"), None),
            ("too long", Some(flood.as_str()), Some(LimitReached)),
            ("rotated", Some("etc\r\ntmp\r\nusr\r\n"), Some(LogRotated)),
            ("rotated and empty", Some(""), Some(LogRotated)),
            ("unreadable", None, Some(LogUnreadable)),
        ] {
            let recording = Recording::new(Some(&stored), log.map(Vec::from));
            assert_eq!(recording.failure, expected, "{case}");
            assert_eq!(transcript::lines(&recording.bytes).0[0], stored.untrusted_output[0], "{case}");
            assert!(recording.bytes.ends_with(log.unwrap_or_default().as_bytes()), "{case}");
        }
    }
}
