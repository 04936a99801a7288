//! An open shell, as its Transcript publishes it to the signers.

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Action, ObjectRef, Span};

/// Starts the best shell that an image has.
pub const COMMAND: [&str; 3] = ["sh", "-c", "command -v bash >/dev/null && exec bash; exec sh"];

/// The timer kills only the process that is still its parent, and none that has taken over its PID.
const WATCHED: &str = r#"(sleep "$0"; read -r _ _ _ parent _ </proc/self/stat; [ "$parent" = $$ ] && kill -KILL $$) >/dev/null 2>&1 & exec "$@""#;
/// A process cannot be killed from inside its container while it is PID 1, so it runs one level down.
const NOT_AS_INIT: &str = r#"[ $$ != 1 ] && exec "$@"; "$@"; exit"#;

/// `command`, killed from inside its container after `limit`. Taking a right back closes no stream.
pub fn with_deadline(limit: Span, command: &[impl AsRef<str>]) -> Vec<String> {
    let seconds = limit.as_secs().to_string();
    let wrapper = ["sh", "-c", NOT_AS_INIT, "sh", "sh", "-c", WATCHED, &seconds];
    wrapper.into_iter().chain(command.iter().map(AsRef::as_ref)).map(String::from).collect()
}

/// Where a shell is, and until when.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Shell {
    /// The pod to attach to.
    pub pod: ObjectRef,
    /// The container.
    pub container: String,
    /// Whether the shell is an exec stream to the target. The pod is then a relay to that stream.
    pub exec: bool,
    /// The deadline.
    pub until: DateTime<Utc>,
}

/// One time that a signer attached.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Visit {
    /// Who, as authenticated.
    pub username: String,
    /// When.
    pub time: DateTime<Utc>,
    /// What their terminal showed, in base64. Only Transcripts of the first release have it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recording: Option<String>,
    /// The operator's seal over the Transcript's UID and this visit.
    pub seal: String,
}

impl Action {
    /// Whether it asks for a shell.
    pub fn is_interactive(&self) -> bool {
        match self {
            Self::NodeDebug(debug) => debug.session.interactive,
            Self::Exec(inside) | Self::DebugContainer(inside) => inside.session.interactive,
            _ => false,
        }
    }
}
