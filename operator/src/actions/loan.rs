//! A right on one named object, lent through a Role and a RoleBinding for each borrower.

use chrono::{DateTime, SecondsFormat, Utc};
use countersign_crds::{ActionKind, ObjectRef, names};
use kube::api::ObjectMeta;
use serde_json::{Value, json};

use super::{Reader, Write, json::uid, resource::Resource};
use crate::api;

/// Key of the memo: the loan outlives its request's success, until this time.
pub const LENT_UNTIL: &str = "lentUntil";

const CLUSTER_ROLE_BINDING: Resource = Resource::new(Resource::ROLE.group, "clusterrolebindings", "ClusterRoleBinding");

pub struct Loan<'a> {
    pub reader: Reader<'a>,
    pub action: ActionKind,
    pub request_uid: &'a str,
    pub object: &'a ObjectRef,
    /// Like `secrets` or `pods/attach`.
    pub resource: &'static str,
    pub verbs: &'static [&'static str],
    pub until: DateTime<Utc>,
}

impl Loan<'_> {
    /// The Role, and then its binding to `username`. Each borrower has a `seat` of their own.
    pub async fn build_writes(&self, username: &str, seat: usize) -> Result<[Write; 2], api::Error> {
        let (group, role) = (Resource::ROLE.group, format!("{}{}", names::LOAN_PREFIX, self.request_uid));
        let rule = json!({"apiGroups": [""], "resources": [self.resource], "resourceNames": [self.object.name], "verbs": self.verbs});
        let bound = json!({
            "roleRef": {"apiGroup": group, "kind": "Role", "name": role},
            "subjects": [{"apiGroup": group, "kind": "User", "name": username}],
        });
        let owner = self.find_owner().await?;
        let writes = [
            self.create(Resource::ROLE, &role, json!({"rules": [rule]})),
            self.create(Resource::ROLE_BINDING, &binding(self.object, self.request_uid, seat).name, bound),
        ];
        Ok(writes.map(|write| write.owned_by(owner.clone())))
    }

    fn create(&self, resource: Resource, name: &str, mut object: Value) -> Write {
        object["metadata"] = json!({"namespace": self.object.namespace.as_deref().unwrap_or_default(), "name": name});
        Write::create(resource, object)
            .annotated(names::EXPIRES_ANNOTATION, self.until.to_rfc3339_opts(SecondsFormat::Secs, true))
    }

    /// A reference to the chart's binding that lets the operator make this loan. Disabling the action deletes that
    /// binding, and with it the operator's right to end the loan, so the garbage collector has to end it.
    async fn find_owner(&self) -> Result<Option<Value>, api::Error> {
        let suffix = if self.action == ActionKind::Exec { "-relay" } else { "" };
        let name = format!("countersign:action-{}{suffix}", self.action.name().to_lowercase());
        let loan_namespace = self.object.namespace.as_deref().unwrap_or_default();
        for (resource, namespace) in [(Resource::ROLE_BINDING, loan_namespace), (CLUSTER_ROLE_BINDING, "")] {
            let reference = ObjectRef::new(resource.kind, namespace, &name);
            if let Some(owner) = self.reader.get_metadata(resource, &reference).await? {
                let api_version = format!("{}/v1", resource.group);
                return Ok(Some(
                    json!({"apiVersion": api_version, "kind": resource.kind, "name": name, "uid": uid(&owner)}),
                ));
            }
        }
        Ok(None)
    }
}

pub fn binding(object: &ObjectRef, request_uid: &str, seat: usize) -> ObjectRef {
    let name = format!("{}{request_uid}-{seat}", names::LOAN_PREFIX);
    ObjectRef { kind: Resource::ROLE_BINDING.kind.into(), name, ..object.clone() }
}

/// Returns when a loan's Role or RoleBinding expires, or `None` if `metadata` belongs to another object.
///
/// A loan is recognized by its name, which contains the UID in its label and cannot be changed. That needs neither
/// the keys nor the audit. An invalid expiry time counts as the Unix epoch.
pub fn get_expiry(metadata: &ObjectMeta) -> Option<DateTime<Utc>> {
    let request_uid = metadata.labels.as_ref()?.get(names::REQUEST_LABEL).filter(|uid| !uid.is_empty())?;
    let suffix = metadata.name.as_ref()?.strip_prefix(names::LOAN_PREFIX)?.strip_prefix(request_uid.as_str())?;
    let has_seat = suffix.strip_prefix('-').is_some_and(|seat| seat.parse::<u32>().is_ok());
    if !suffix.is_empty() && !has_seat {
        return None;
    }
    Some(metadata.annotations.as_ref()?.get(names::EXPIRES_ANNOTATION)?.parse().unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn get_expiry_recognizes_only_objects_named_for_their_request() {
        let time = "1970-01-01T00:01:00Z";
        for (name, expires, expected_seconds) in [
            ("countersign-loan-a", Some(time), Some(60)),
            ("countersign-loan-a-1", Some(time), Some(60)),
            ("countersign-loan-a", Some("never"), Some(0)),
            ("countersign-loan-a", None, None),
            ("countersign-loan-a-copy", Some(time), None),
            ("countersign-loan-b", Some(time), None),
            ("admin", Some(time), None),
        ] {
            let metadata = ObjectMeta {
                name: Some(name.into()),
                labels: Some([(names::REQUEST_LABEL.into(), "a".into())].into()),
                annotations: expires.map(|time| [(names::EXPIRES_ANNOTATION.into(), time.into())].into()),
                ..ObjectMeta::default()
            };
            assert_eq!(get_expiry(&metadata).map(|time| time.timestamp()), expected_seconds, "{name} {expires:?}");
        }
    }
}
