//! A container's termination message, of which the kubelet keeps only the end.

use serde::{Deserialize, Deserializer, Serialize};

use super::Str;
use crate::redact::tail::strip_truncated_start;

const MAX_FILE_BYTES: usize = 4096;
/// The limits for `FallbackToLogsOnError`.
const MAX_LOG_BYTES: usize = 2048;
const MAX_LOG_LINES: usize = 80;
/// A pod's containers share this evenly.
const MAX_POD_BYTES: usize = 12 << 10;
const MAX_CONTAINERS: usize = 12;
/// Room for the runtime's own message, which the kubelet prepends, and for replaced invalid UTF-8.
const MAX_PREFIX_BYTES: usize = 256;

/// A termination message without the lines that a cut may have separated from their heading.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize)]
pub struct TerminationMessage(Str);

impl std::ops::Deref for TerminationMessage {
    type Target = Str;

    fn deref(&self) -> &Str {
        &self.0
    }
}

impl<'de> Deserialize<'de> for TerminationMessage {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let message = Str::deserialize(input)?;
        Ok(Self(if is_at_limit(&message) { strip_truncated_start(&message).as_str().into() } else { message }))
    }
}

/// The kubelet does not mark a truncated message, so its size is the only evidence.
fn is_at_limit(message: &str) -> bool {
    message.len() >= MAX_FILE_BYTES
        || (MAX_LOG_BYTES..=MAX_LOG_BYTES + MAX_PREFIX_BYTES).contains(&message.len())
        || (4..=MAX_CONTAINERS).any(|container_count| message.len() == MAX_POD_BYTES / container_count)
        || message.lines().count() == MAX_LOG_LINES
}
