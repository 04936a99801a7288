//! The AdmissionReview as it arrives and as it is answered.

use base64::{Engine, prelude::BASE64_STANDARD};
use countersign_crds::{Identity, text};
use k8s_openapi::api::authentication::v1::UserInfo;
use serde::{Deserialize, Deserializer, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{api, webhook};

const MAX_MESSAGE_BYTES: usize = 1024;

#[derive(Deserialize)]
struct Review {
    request: Call,
}

/// One caller's attempt to write. The object has been defaulted but not validated yet.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Call {
    pub uid: String,
    pub kind: KindName,
    #[serde(default)]
    pub sub_resource: String,
    #[serde(default)]
    pub namespace: String,
    pub operation: Operation,
    #[serde(rename = "userInfo", deserialize_with = "identity")]
    pub user: Identity,
    #[serde(default)]
    pub object: Value,
    #[serde(default)]
    pub old_object: Value,
    #[serde(default)]
    pub dry_run: bool,
    /// Where `object` had the first webhook's attestation, which the response's patch must remove.
    #[serde(skip)]
    attestation_pointer: Option<&'static str>,
}

#[derive(Deserialize)]
pub struct KindName {
    pub kind: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Operation {
    Create,
    Update,
}

fn identity<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Identity, D::Error> {
    UserInfo::deserialize(deserializer).map(Identity::from)
}

impl Call {
    pub fn parse(body: &[u8]) -> Result<Self, Refusal> {
        let review: Review = serde_json::from_slice(body)
            .map_err(|_| Refusal::invalid("this is not a review of a create or an update"))?;
        let mut call = review.request;
        call.attestation_pointer = webhook::remove_attestation(&mut call.object).map(|attestation| attestation.pointer);
        Ok(call)
    }

    /// The object as it is stored.
    pub fn stored<K: DeserializeOwned>(&self) -> Result<K, Refusal> {
        K::deserialize(&self.old_object)
            .map_err(|_| Refusal::invalid("the stored object cannot be read; delete it and create it again"))
    }

    /// The caller's spec. An absent one is empty, so that every default applies.
    pub fn spec<S: DeserializeOwned>(&self) -> Result<S, Refusal> {
        let spec = self.object.get("spec").cloned().unwrap_or_else(|| json!({}));
        serde_path_to_error::deserialize(spec).map_err(|error| {
            let (path, problem) = (error.path().to_string(), error.inner().to_string());
            Refusal::invalid(match path.as_str() {
                _ if problem.starts_with("spec.") => problem,
                "." => format!("spec: {problem}; see kubectl explain {}.spec", self.kind.kind.to_lowercase()),
                _ => {
                    format!("spec.{path}: {problem}; see kubectl explain {}.spec.{path}", self.kind.kind.to_lowercase())
                }
            })
        })
    }

    /// Accepts the caller's metadata with this spec.
    pub fn with_spec(&self, spec: Value) -> Accepted {
        let mut object = self.object.clone();
        object["spec"] = spec;
        Accepted { object, warnings: Vec::new() }
    }

    /// Accepts this spec and nothing else of the caller's: text in metadata could pose as part of a plan.
    pub fn with_spec_only(&self, spec: Value) -> Accepted {
        let mut accepted = self.with_spec(spec);
        if let Some(metadata) = accepted.object["metadata"].as_object_mut() {
            // Restoring managedFields keeps one signer's write from conflicting with the next one's server-side apply.
            for field in ["labels", "annotations", "ownerReferences", "finalizers", "managedFields", "generateName"] {
                match self.old_object["metadata"].get(field) {
                    Some(stored) => metadata.insert(field.into(), stored.clone()),
                    None => metadata.remove(field),
                };
            }
        }
        accepted
    }

    /// Refuses a spec that contradicts the stored one outside the `free` fields. Leaving a field out is no contradiction.
    pub fn check_only_changes(&self, free: &[&str], advice: &str) -> Result<(), Refusal> {
        let given = self.object["spec"].as_object().into_iter().flatten();
        match given
            .filter(|(name, _)| !free.contains(&name.as_str()))
            .find(|(name, value)| self.old_object["spec"][name] != **value)
        {
            Some((name, _)) => Err(Refusal::forbidden(format!("spec.{name} cannot be changed; {advice}"))),
            None => Ok(()),
        }
    }
}

pub struct Accepted {
    object: Value,
    warnings: Vec<String>,
}

impl Accepted {
    /// Sets a label on the accepted object.
    pub fn label(mut self, key: &str, value: &str) -> Self {
        self.object["metadata"]["labels"][key] = json!(value);
        self
    }

    pub fn warning(mut self, warning: impl Into<String>) -> Self {
        self.warnings.push(warning.into());
        self
    }
}

#[derive(Debug)]
pub struct Refusal {
    code: u16,
    pub reason: &'static str,
    pub message: String,
}

impl Refusal {
    pub fn invalid(message: impl Into<String>) -> Self {
        Self { code: 400, reason: "BadRequest", message: message.into() }
    }

    pub fn forbidden(message: impl Into<String>) -> Self {
        Self { code: 403, reason: "Forbidden", message: message.into() }
    }

    pub fn too_many(message: impl Into<String>) -> Self {
        Self { code: 429, reason: "TooManyRequests", message: message.into() }
    }

    pub fn unavailable(message: impl Into<String>) -> Self {
        Self { code: 500, reason: "InternalError", message: message.into() }
    }
}

impl From<api::Error> for Refusal {
    fn from(error: api::Error) -> Self {
        tracing::warn!(%error, "an access review failed");
        Self::unavailable("the operator could not check your rights; try again")
    }
}

pub fn accept(call: &Call, accepted: &Accepted) -> Vec<u8> {
    let removal = call.attestation_pointer.map(|pointer| json!({"op": "remove", "path": pointer}));
    let changes = json_patch::diff(&call.object, &accepted.object).0.into_iter().map(|operation| json!(operation));
    let patch = BASE64_STANDARD.encode(removal.into_iter().chain(changes).collect::<Value>().to_string());
    answer(
        json!({"uid": call.uid, "allowed": true, "patchType": "JSONPatch", "patch": patch, "warnings": accepted.warnings}),
    )
}

pub fn refuse(uid: &str, refusal: &Refusal) -> Vec<u8> {
    let status = json!({"code": refusal.code, "reason": refusal.reason, "message": text::line(&refusal.message, MAX_MESSAGE_BYTES)});
    answer(json!({"uid": uid, "allowed": false, "status": status}))
}

fn answer(response: Value) -> Vec<u8> {
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})
        .to_string()
        .into_bytes()
}
