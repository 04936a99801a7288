//! One API call that changes something, as data, so that it can be shown, digested, rehearsed and sent.

use std::{collections::BTreeMap, fmt};

use countersign_crds::{ObjectRef, names};
use kube::{
    Client,
    api::{DeleteParams, GetParams, Patch, PatchParams, PostParams, Preconditions},
    core::Request,
};
use serde::Serialize;
use serde_json::{Value, json};

use super::{json::string, reader::fetch, resource::Resource};
use crate::api;

#[derive(Clone, Debug, Serialize)]
pub struct Write {
    resource: Resource,
    object: ObjectRef,
    change: Change,
    subresource: Option<&'static str>,
    /// Bookkeeping that differs each time that a plan is derived, so it stays out of the digest.
    #[serde(skip)]
    annotations: BTreeMap<&'static str, String>,
    /// The owner reference of what is created. It depends on the install, so it stays out of the digest.
    #[serde(skip)]
    owner: Option<Value>,
}

#[derive(Clone, Debug, Serialize)]
enum Change {
    Create(Value),
    Patch {
        body: Value,
        uid: Value,
        /// Every status update moves this, so it stays out of the digest.
        #[serde(skip)]
        resource_version: Value,
        /// The request UID in the live object's marker. It is evidence of progress, so it stays out of the digest.
        #[serde(skip)]
        marker: String,
    },
    Delete {
        uid: String,
        #[serde(skip)]
        resource_version: Option<String>,
    },
    Evict {
        uid: String,
    },
}

impl Write {
    fn new(resource: Resource, object: ObjectRef, change: Change) -> Self {
        Self { resource, object, change, subresource: None, annotations: BTreeMap::new(), owner: None }
    }

    /// Creates `object`, labelled with the request's UID.
    pub fn create(resource: Resource, object: Value) -> Self {
        Self::new(resource, named(resource, &object["metadata"]), Change::Create(object))
    }

    /// A strategic merge patch that lands only on `live` exactly as it was read, and leaves the request's marker.
    pub fn patch(resource: Resource, live: &Value, body: Value) -> Self {
        let metadata = &live["metadata"];
        let change = Change::Patch {
            body,
            uid: metadata["uid"].clone(),
            resource_version: metadata["resourceVersion"].clone(),
            marker: string(&metadata["annotations"][names::APPLIED_ANNOTATION]).into(),
        };
        Self::new(resource, named(resource, metadata), change)
    }

    /// Deletes the object with this UID, and no namesake.
    pub fn delete(resource: Resource, object: ObjectRef, uid: &str) -> Self {
        Self::new(resource, object, Change::Delete { uid: uid.into(), resource_version: None })
    }

    /// Deletes `live` only if it is exactly as it was read.
    pub fn delete_unchanged(resource: Resource, live: &Value) -> Self {
        let metadata = &live["metadata"];
        let field = |name: &str| metadata[name].as_str().map(String::from);
        let change =
            Change::Delete { uid: field("uid").unwrap_or_default(), resource_version: field("resourceVersion") };
        Self::new(resource, named(resource, metadata), change)
    }

    /// Deletes the pod with this UID, if its disruption budget allows.
    pub fn evict(pod: ObjectRef, uid: &str) -> Self {
        Self::new(Resource::POD, pod, Change::Evict { uid: uid.into() })
    }

    /// Sends a patch to a subresource, which may drop the marker.
    pub fn through(self, subresource: &'static str) -> Self {
        Self { subresource: Some(subresource), ..self }
    }

    /// Annotates what is created.
    pub fn annotated(mut self, key: &'static str, value: String) -> Self {
        self.annotations.insert(key, value);
        self
    }

    /// Sets the owner reference of what is created.
    pub fn owned_by(self, owner: Option<Value>) -> Self {
        Self { owner, ..self }
    }

    /// Whether `object` bears the marker of this request's patch.
    pub fn marked(object: &Value, request_uid: &str) -> bool {
        object["metadata"]["annotations"][names::APPLIED_ANNOTATION] == request_uid
    }

    /// Whether this is a patch whose live object already had the marker of `request_uid` when it was read.
    pub fn has_marker(&self, request_uid: &str) -> bool {
        matches!(&self.change, Change::Patch { marker, .. } if marker == request_uid)
    }

    pub async fn send(&self, client: &Client, request_uid: &str) -> Result<Value, api::Error> {
        self.call(client, request_uid, false).await
    }

    pub(super) async fn rehearse(&self, client: &Client, request_uid: &str) -> Result<Value, api::Error> {
        self.call(client, request_uid, true).await
    }

    async fn call(&self, client: &Client, request_uid: &str, dry_run: bool) -> Result<Value, api::Error> {
        let (collection, name) =
            (Request::new(self.resource.path(self.object.namespace.as_deref())), &self.object.name);
        let field_manager = Some(names::MANAGER.into());
        let request = match &self.change {
            Change::Create(object) => {
                let mut object = object.clone();
                object["metadata"]["labels"][names::REQUEST_LABEL] = json!(request_uid);
                object["metadata"]["labels"][names::EXCLUDE_FROM_BACKUP_LABEL] = json!("true");
                for (key, value) in &self.annotations {
                    object["metadata"]["annotations"][key] = json!(value);
                }
                if let Some(owner) = &self.owner {
                    object["metadata"]["ownerReferences"] = json!([owner]);
                }
                collection.create(&PostParams { dry_run, field_manager }, object.to_string().into())
            }
            Change::Patch { body, uid, resource_version, .. } => {
                let mut body = body.clone();
                body["metadata"]["uid"] = uid.clone();
                body["metadata"]["annotations"][names::APPLIED_ANNOTATION] = json!(request_uid);
                if !dry_run {
                    body["metadata"]["resourceVersion"] = resource_version.clone();
                }
                let (options, patch) =
                    (PatchParams { dry_run, field_manager, ..Default::default() }, Patch::Strategic(body));
                match self.subresource {
                    Some(subresource) => collection.patch_subresource(subresource, name, &options, &patch),
                    None => collection.patch(name, &options, &patch),
                }
            }
            Change::Delete { uid, resource_version } => {
                let resource_version = resource_version.clone().filter(|_| !dry_run);
                let preconditions = Some(Preconditions { uid: Some(uid.clone()), resource_version });
                collection.delete(name, &DeleteParams { dry_run, preconditions, ..DeleteParams::background() })
            }
            Change::Evict { uid } => {
                let eviction = json!({
                    "apiVersion": "policy/v1",
                    "kind": "Eviction",
                    "metadata": {"name": name},
                    "deleteOptions": {"preconditions": {"uid": uid}},
                });
                let options = PostParams { dry_run, field_manager };
                collection.create_subresource("eviction", name, &options, eviction.to_string().into())
            }
        };
        match (fetch(client, request).await, &self.change) {
            // An earlier try may have got this far.
            (Err(taken), Change::Create(wanted)) if taken.is_conflict() => {
                let found: Value = fetch(client, collection.get(name, &GetParams::default())).await?;
                let mut fields = wanted.as_object().into_iter().flatten();
                let is_same = found["metadata"]["labels"][names::REQUEST_LABEL] == request_uid
                    && fields.all(|(field, value)| field == "metadata" || found[field] == *value);
                if is_same { Ok(found) } else { Err(taken) }
            }
            (answer, _) => answer,
        }
    }
}

fn named(resource: Resource, metadata: &Value) -> ObjectRef {
    ObjectRef::new(resource.kind, string(&metadata["namespace"]), string(&metadata["name"]))
}

impl fmt::Display for Write {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = match self.change {
            Change::Create(_) => "create",
            Change::Patch { .. } => "patch",
            Change::Delete { .. } => "delete",
            Change::Evict { .. } => "evict",
        };
        let part = self.subresource.map(|part| format!(" the {part} of")).unwrap_or_default();
        write!(out, "{verb}{part} {}", self.object)
    }
}
