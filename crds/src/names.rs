//! Names that the operator, the plugin and the chart agree on.

/// The API group of every Countersign kind.
pub const GROUP: &str = "countersign.dev";
/// The field manager of the operator's writes.
pub const MANAGER: &str = "countersign";
/// The RBAC verb that lets a requester see findings about a resource without reading it.
pub const VERB_INVESTIGATE: &str = "investigate";
/// The RBAC verb, on `remediationrequests/<action>`, that lets a person sign.
pub const VERB_APPROVE: &str = "approve";
/// Label on audit segments: `actions` or `reads`.
pub const AUDIT_LABEL: &str = "countersign.dev/audit";
/// Label on everything that an action creates; its value is the request's UID.
pub const REQUEST_LABEL: &str = "countersign.dev/request";
/// Annotation that an action writes together with its change; its value is the request's UID.
pub const APPLIED_ANNOTATION: &str = "countersign.dev/applied";
/// Annotation with the RFC 3339 time after which something that an action created is removed.
pub const EXPIRES_ANNOTATION: &str = "countersign.dev/expires";
/// Every ephemeral container of ours starts with this.
pub const EPHEMERAL_PREFIX: &str = "countersign-";
/// Every Role and RoleBinding that lends a right starts with this, followed by the request's UID.
pub const LOAN_PREFIX: &str = "countersign-loan-";
/// Annotation that `restart` changes in a pod template; its value is the request's UID.
pub const RESTART_ANNOTATION: &str = "countersign.dev/restart";
/// Every debug pod is called this, followed by the request's UID.
pub const DEBUG_POD_PREFIX: &str = "debug-";
/// Label, with the value `true`, that makes Velero skip an object. Short-lived objects carry it.
pub const EXCLUDE_FROM_BACKUP_LABEL: &str = "velero.io/exclude-from-backup";
