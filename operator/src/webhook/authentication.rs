//! Authenticates the API server, which presents no credential to a webhook by default.
//!
//! The credential is a token in a webhook's URL path. The API server quotes that URL to the user when a webhook with
//! `failurePolicy: Fail` is unreachable, so the token belongs to a first webhook with `failurePolicy: Ignore`. That one
//! adds an attestation to the object: an annotation with a short-lived MAC over the whole admission request. The
//! second webhook verifies the attestation, and its patch removes it.

use base64::{Engine, prelude::BASE64_STANDARD};
use chrono::{DateTime, TimeDelta, Utc};
use serde_json::{Value, json};

use crate::keys::Ring;

/// The name of the first webhook in the chart's configuration.
pub const ATTEST_WEBHOOK: &str = "attest.countersign.dev";
/// The redactor recognizes the token by this prefix, since the API server logs the URL of a failed call.
const PATH_PREFIX: &str = "/attest/countersign-token-";
const ANNOTATION: &str = "countersign.dev/attestation";
const ANNOTATION_POINTER: &str = "/metadata/annotations/countersign.dev~1attestation";
const ANNOTATIONS_POINTER: &str = "/metadata/annotations";
const TOKEN_PURPOSE: &str = "webhook-token";
const ATTESTATION_PURPOSE: &str = "webhook-attestation";
/// Twice the longest `timeoutSeconds` of a webhook.
const ATTESTATION_TTL: TimeDelta = TimeDelta::seconds(60);

/// Issues and verifies tokens and attestations for one cluster at one instant.
pub struct Authenticator<'a> {
    pub ring: &'a Ring,
    /// The cluster's UID, so that a cluster restored from a backup of the keys has other credentials.
    pub cluster: &'a str,
    pub now: DateTime<Utc>,
}

impl Authenticator<'_> {
    /// Returns the path for the first webhook. Keeps `live_path` if a replica with a faster clock has rotated it.
    pub fn select_path(&self, live_path: Option<&str>) -> String {
        let format_path =
            |time| format!("{PATH_PREFIX}{}", self.ring.mac(TOKEN_PURPOSE, self.cluster.as_bytes(), time));
        let newest_path = format_path(self.ring.newest().stored.active_from);
        if live_path == Some(&newest_path) { newest_path } else { format_path(self.now) }
    }

    /// Whether `path` contains the token of a key generation that is still accepted.
    pub fn verify_path(&self, path: &str) -> bool {
        let Some(token) = path.strip_prefix(PATH_PREFIX) else { return false };
        self.ring.verify(TOKEN_PURPOSE, self.cluster.as_bytes(), token, self.now)
    }

    /// Returns the AdmissionReview response that adds an attestation. The caller has verified the path.
    pub fn attest_review(&self, review: Review) -> Value {
        let expiry = (self.now + ATTESTATION_TTL).timestamp();
        let mac = self.ring.mac(ATTESTATION_PURPOSE, &self.encode_payload(&review, expiry), self.now);
        let attestation = format!("{expiry}.{mac}");
        let operation = if review.request["object"]["metadata"]["annotations"].is_object() {
            json!({"op": "add", "path": ANNOTATION_POINTER, "value": attestation})
        } else {
            json!({"op": "add", "path": ANNOTATIONS_POINTER, "value": {ANNOTATION: attestation}})
        };
        let patch = BASE64_STANDARD.encode(json!([operation]).to_string());
        wrap_response(json!({"uid": review.uid, "allowed": true, "patchType": "JSONPatch", "patch": patch}))
    }

    /// Whether `review` has an unexpired attestation for exactly this request.
    pub fn verify_review(&self, review: &Review) -> bool {
        let Some((expiry, mac)) = review.attestation.as_ref().and_then(|found| found.value.split_once('.')) else {
            return false;
        };
        let Ok(expiry) = expiry.parse::<i64>() else { return false };
        self.now.timestamp() <= expiry
            && self.ring.verify(ATTESTATION_PURPOSE, &self.encode_payload(review, expiry), mac, self.now)
    }

    fn encode_payload(&self, review: &Review, expiry: i64) -> Vec<u8> {
        format!("{}\n{expiry}\n{}", self.cluster, review.request).into_bytes()
    }
}

/// An AdmissionReview's request, separated from the two values that differ between the webhooks' calls.
pub struct Review {
    uid: Value,
    attestation: Option<Attestation>,
    request: Value,
}

impl Review {
    /// Returns `None` unless `body` is a JSON object with a `request` object.
    pub fn parse(body: &[u8]) -> Option<Self> {
        let mut review: Value = serde_json::from_slice(body).ok()?;
        let mut request = review.get_mut("request")?.take();
        let uid = request.as_object_mut()?.remove("uid").unwrap_or_default();
        let attestation = request.get_mut("object").and_then(remove_attestation);
        request.sort_all_objects();
        Some(Self { uid, attestation, request })
    }

    /// Returns the response for an unauthenticated caller. The API server gets it too when its call to the first
    /// webhook failed, so it asks the client to retry.
    pub fn refuse_unauthenticated(&self) -> Value {
        let message = format!(
            "the webhook {ATTEST_WEBHOOK} did not authenticate this request; try again, and if that fails, \
             ask an administrator to check the operator's logs and the MutatingWebhookConfiguration"
        );
        let status = json!({"code": 503, "reason": "ServiceUnavailable", "message": message, "details": {"retryAfterSeconds": 1}});
        wrap_response(json!({"uid": self.uid, "allowed": false, "status": status}))
    }
}

/// An attestation that was removed from an object.
pub struct Attestation {
    value: String,
    /// The JSON pointer to what was removed: the annotation, or the whole map if it had no other entry.
    pub pointer: &'static str,
}

/// Removes the attestation from `object`, and `metadata.annotations` too if that leaves it empty.
pub fn remove_attestation(object: &mut Value) -> Option<Attestation> {
    let metadata = object.get_mut("metadata")?.as_object_mut()?;
    let annotations = metadata.get_mut("annotations")?.as_object_mut()?;
    let removed = annotations.shift_remove(ANNOTATION);
    let mut pointer = ANNOTATION_POINTER;
    if annotations.is_empty() {
        metadata.shift_remove("annotations");
        pointer = ANNOTATIONS_POINTER;
    }
    Some(Attestation { value: removed?.as_str()?.to_owned(), pointer })
}

fn wrap_response(response: Value) -> Value {
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::keys::Stored;

    const START: DateTime<Utc> = DateTime::UNIX_EPOCH;
    const ROTATION: DateTime<Utc> = DateTime::from_timestamp_nanos(86_400 * 1_000_000_000);

    fn build_ring(revokes: bool) -> Ring {
        let generate = |from, revokes| Stored::generate(&["localhost".into()], from, revokes).unwrap();
        Ring::new(vec![generate(START, false), generate(ROTATION, revokes)]).unwrap()
    }

    fn build_authenticator(ring: &Ring, now: DateTime<Utc>) -> Authenticator<'_> {
        Authenticator { ring, cluster: "cluster", now }
    }

    fn parse_request(request: &Value) -> Review {
        Review::parse(json!({"request": request}).to_string().as_bytes()).unwrap()
    }

    /// Returns the request that the API server sends to the second webhook.
    fn build_attested_request(ring: &Ring, metadata: Value) -> Value {
        let mut request = json!({
            "uid": "first", "kind": {"kind": "Approval"}, "subResource": "", "namespace": "shop", "operation": "UPDATE",
            "userInfo": {"username": "alice", "groups": ["sre"]}, "dryRun": true,
            "object": {"metadata": metadata, "spec": {"decision": "Denied"}},
            "oldObject": {"metadata": {"resourceVersion": "1"}},
        });
        let answer = build_authenticator(ring, START).attest_review(parse_request(&request));
        let patch = BASE64_STANDARD.decode(answer["response"]["patch"].as_str().unwrap()).unwrap();
        let patch: json_patch::Patch = serde_json::from_slice(&patch).unwrap();
        json_patch::patch(&mut request["object"], &patch).unwrap();
        request["uid"] = json!("second");
        request
    }

    #[test]
    fn attestation_verifies_with_any_existing_annotations() {
        let ring = build_ring(false);
        for metadata in [
            json!({}),
            json!({"annotations": {}}),
            json!({"annotations": {"team": "sre"}}),
            json!({"annotations": {ANNOTATION: "1.00"}}),
        ] {
            let review = parse_request(&build_attested_request(&ring, metadata.clone()));
            assert!(build_authenticator(&ring, START).verify_review(&review), "{metadata}");
        }
    }

    #[test]
    fn attestation_is_bound_to_request_cluster_and_time() {
        let ring = build_ring(false);
        let request = build_attested_request(&ring, json!({"name": "undo"}));
        for (pointer, value) in [
            ("/kind/kind", json!("Transcript")),
            ("/subResource", json!("status")),
            ("/namespace", json!("billing")),
            ("/operation", json!("CREATE")),
            ("/userInfo/username", json!("bob")),
            ("/userInfo/groups/0", json!("system:masters")),
            ("/dryRun", json!(false)),
            ("/object/spec/decision", json!("Approved")),
            ("/object/metadata/name", json!("other")),
            ("/object/metadata/annotations", json!({})),
            ("/oldObject/metadata/resourceVersion", json!("2")),
        ] {
            let mut changed = request.clone();
            *changed.pointer_mut(pointer).unwrap() = value;
            assert!(!build_authenticator(&ring, START).verify_review(&parse_request(&changed)), "{pointer}");
        }
        let review = parse_request(&request);
        assert!(build_authenticator(&ring, START + ATTESTATION_TTL).verify_review(&review));
        assert!(!build_authenticator(&ring, START + ATTESTATION_TTL * 2).verify_review(&review));
        assert!(!Authenticator { ring: &ring, cluster: "other", now: START }.verify_review(&review));
    }

    #[test]
    fn old_path_is_accepted_after_rotation_unless_revoked() {
        for revokes in [false, true] {
            let ring = build_ring(revokes);
            let old_path = build_authenticator(&ring, START).select_path(None);
            let later = build_authenticator(&ring, ROTATION + TimeDelta::minutes(1));
            let new_path = later.select_path(Some(&old_path));
            assert_ne!(new_path, old_path);
            assert!(later.verify_path(&new_path));
            assert_eq!(later.verify_path(&old_path), !revokes);
            assert!(!later.verify_path(PATH_PREFIX));
            let slow_replica = build_authenticator(&ring, ROTATION - TimeDelta::seconds(1));
            assert_eq!(slow_replica.select_path(Some(&new_path)), new_path);
        }
    }
}
