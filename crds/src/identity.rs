//! Who asked or signed, as the API server authenticated them.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use k8s_openapi::api::authentication::v1::UserInfo;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// All that an access review needs to know of a user.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Identity {
    /// The authenticated name.
    pub username: String,
    /// The authenticator's identifier for the user.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub uid: Option<String>,
    /// The user's groups at the time.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<String>,
    /// Whatever else the authenticator said.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub extra: BTreeMap<String, Vec<String>>,
}

impl From<UserInfo> for Identity {
    fn from(user: UserInfo) -> Self {
        Self {
            username: user.username.unwrap_or_default(),
            uid: user.uid.filter(|uid| !uid.is_empty()),
            groups: user.groups.unwrap_or_default(),
            extra: user.extra.unwrap_or_default(),
        }
    }
}

/// Who created the resource. Admission writes this; leave it out.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Requester {
    /// The authenticated user.
    #[serde(flatten)]
    pub identity: Identity,
    /// A random value that is honoured once.
    pub nonce: String,
    /// When admission saw the resource.
    pub time: DateTime<Utc>,
    /// The operator's seal over the cluster, the resource and this stamp. Empty in a dry run.
    pub seal: String,
}
