//! Seals: proof that admission or the operator wrote a field, even if the webhook was absent in between.

use chrono::{DateTime, TimeDelta, Utc};
use countersign_crds::{
    Approval, ApprovalSpec, Investigation, RemediationRequest, Requester, Signature, Transcript, shell::Visit,
};
use kube::Resource;
use serde_json::{Value, json};

use crate::{context::Context, keys::Keys};

/// How far a resource's creation may be from the time in its stamp. It allows for skew between API servers.
const CREATED_WITHIN: TimeDelta = TimeDelta::minutes(10);

/// Something that the operator vouches for.
pub struct Statement {
    purpose: &'static str,
    facts: Value,
}

impl Statement {
    /// A seal made for one `purpose` is worthless for another.
    pub fn new(purpose: &'static str, facts: Value) -> Self {
        Self { purpose, facts }
    }

    /// The same statement, valid only in the audit chain with the identity `chain`, if there is one.
    pub fn bind_to_chain(&self, chain: Option<&str>) -> Self {
        Self::new(
            self.purpose,
            chain.map_or_else(|| self.facts.clone(), |chain| json!({"chain": chain, "facts": self.facts})),
        )
    }

    /// That this person cancelled the request of this Approval.
    pub fn cancellation(approval: &Approval, username: &str) -> Self {
        Self::new("cancellation", json!([approval.metadata.uid, username]))
    }

    /// All that a signer reads.
    pub fn approval(cluster: &str, spec: &ApprovalSpec) -> Self {
        Self::new("approval", json!([cluster, spec.plan, spec.request, spec.terms, spec.digest]))
    }

    /// That this person made this decision on this very object.
    pub fn signature(approval: &Approval, signature: &Signature) -> Self {
        let unsealed = Signature { seal: String::new(), ..signature.clone() };
        Self::new("signature", json!([approval.metadata.uid, approval.spec.digest, unsealed]))
    }

    /// That this person released this output.
    pub fn share(transcript: &Transcript) -> Self {
        let spec = &transcript.spec;
        Self::new(
            "share",
            json!([transcript.metadata.uid, spec.action, spec.target, spec.requester, spec.sha256, spec.shared_by]),
        )
    }

    /// That this person came to this shell, and handed in this recording.
    pub fn visit(transcript: &Transcript, visit: &Visit) -> Self {
        Self::new("visit", json!([transcript.metadata.uid, visit.username, visit.time, visit.recording]))
    }

    pub fn seal(&self, keys: &Keys) -> String {
        keys.mac(self.purpose, &self.bytes())
    }

    pub fn bears(&self, seal: &str, keys: &Keys) -> bool {
        keys.verify(self.purpose, &self.bytes(), seal)
    }

    /// Unlike canonical JSON, sorting keys keeps integers above 2^53 apart.
    fn bytes(&self) -> Vec<u8> {
        let mut sorted = self.facts.clone();
        sorted.sort_all_objects();
        sorted.to_string().into_bytes()
    }
}

/// Why a stamp is not believed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", self.message())]
pub enum Unsealed {
    Missing,
    Broken,
    Copied,
}

impl Unsealed {
    pub fn message(self) -> &'static str {
        match self {
            Self::Missing => {
                "it was stored without passing admission, so its requester is unknown; delete it and create it again"
            }
            Self::Broken => "its seal does not match it, so its requester is unknown; delete it and create it again",
            Self::Copied => "it is a copy of an earlier resource; delete it and create it again without spec.requester",
        }
    }
}

/// A resource that admission stamps with its requester.
pub trait Stamped: Resource<DynamicType = ()> {
    fn stamp(&self) -> Option<&Requester>;

    fn stamp_mut(&mut self) -> &mut Option<Requester>;

    fn spec_json(&self) -> Value;

    /// A resource has no UID yet when it is created. A stamp that is renewed later names it.
    fn statement(&self, cluster: &str, uid: Option<&str>) -> Statement {
        let mut spec = self.spec_json();
        // It is set later, and can only prevent an action.
        spec.as_object_mut().map(|fields| fields.remove("cancelled"));
        if let Some(stamp) = spec.get_mut("requester").and_then(Value::as_object_mut) {
            stamp.remove("seal");
        }
        Statement::new("requester", json!([cluster, Self::kind(&()), self.meta().namespace, uid, spec]))
    }

    /// Who asked, if admission said so for this very resource. The caller honours the nonce once.
    fn requester(&self, context: &Context) -> Result<&Requester, Unsealed> {
        let stamp = self.stamp().ok_or(Unsealed::Missing)?;
        let sealed_for = |uid| self.statement(&context.cluster, uid).bears(&stamp.seal, &context.keys);
        if sealed_for(None) {
            let near = (self.created() - stamp.time).abs() <= CREATED_WITHIN;
            return if near { Ok(stamp) } else { Err(Unsealed::Copied) };
        }
        if sealed_for(self.meta().uid.as_deref()) { Ok(stamp) } else { Err(Unsealed::Broken) }
    }

    fn created(&self) -> DateTime<Utc> {
        let seconds = self.meta().creation_timestamp.as_ref().map(|time| time.0.as_second());
        seconds.and_then(DateTime::from_timestamp_secs).unwrap_or_default()
    }
}

impl Stamped for Investigation {
    fn stamp(&self) -> Option<&Requester> {
        self.spec.requester.as_ref()
    }

    fn stamp_mut(&mut self) -> &mut Option<Requester> {
        &mut self.spec.requester
    }

    fn spec_json(&self) -> Value {
        json!(self.spec)
    }
}

impl Stamped for RemediationRequest {
    fn stamp(&self) -> Option<&Requester> {
        self.spec.requester.as_ref()
    }

    fn stamp_mut(&mut self) -> &mut Option<Requester> {
        &mut self.spec.requester
    }

    fn spec_json(&self) -> Value {
        json!(self.spec)
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;
    use crate::keys::Ring;

    macro_rules! sample {
        ($name:literal) => {
            serde_json::from_str(include_str!(concat!("../../crds/tests/samples/", $name, ".json"))).unwrap()
        };
    }

    fn bytes(facts: Value) -> Vec<u8> {
        Statement::new("test", facts).bytes()
    }

    fn facts() -> impl Strategy<Value = Value> {
        let leaf =
            prop_oneof![Just(Value::Null), any::<i64>().prop_map(Value::from), "[a\",:]{0,2}".prop_map(Value::from)];
        leaf.prop_recursive(3, 12, 3, |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
                prop::collection::vec(("[ab\"]{1,2}", inner), 0..3).prop_map(Value::from_iter),
            ]
        })
    }

    fn with_keys_reversed(value: &Value) -> Value {
        match value {
            Value::Object(fields) => fields.iter().rev().map(|(key, field)| (key, with_keys_reversed(field))).collect(),
            Value::Array(items) => items.iter().map(with_keys_reversed).collect(),
            leaf => leaf.clone(),
        }
    }

    /// Pending requests outlive an upgrade only as long as this holds.
    #[test]
    fn what_the_first_release_sealed_still_bears_its_seal() {
        let ring = Ring::new(sample!("keys")).unwrap();
        let (investigation, request): (Investigation, RemediationRequest) =
            (sample!("investigation"), sample!("request"));
        let (approval, transcript): (Approval, Transcript) = (sample!("approval"), sample!("transcript"));
        let (cluster, signature) = (&request.spec.cluster, &approval.spec.signatures[0]);
        let visit = &transcript.spec.visits[0];
        for (statement, seal) in [
            (investigation.statement(cluster, None), &investigation.stamp().unwrap().seal),
            (request.statement(cluster, None), &request.stamp().unwrap().seal),
            (Statement::approval(cluster, &approval.spec), &approval.spec.seal),
            (Statement::signature(&approval, signature), &signature.seal),
            (Statement::visit(&transcript, visit), &visit.seal),
            (Statement::share(&transcript), &transcript.spec.share_seal),
        ] {
            assert!(ring.verify(statement.purpose, &statement.bytes(), seal, request.created()), "{}", statement.facts);
        }
    }

    #[test]
    fn large_neighbouring_integers_differ() {
        assert_ne!(bytes(json!(1u64 << 60)), bytes(json!((1u64 << 60) + 1)));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), ..ProptestConfig::default() })]

        #[test]
        fn a_digest_covers_the_facts_and_not_their_key_order(facts in facts()) {
            let sealed = bytes(facts.clone());
            prop_assert_eq!(&bytes(with_keys_reversed(&facts)), &sealed);
            // The facts can be read back, so no two share their bytes.
            prop_assert_eq!(serde_json::from_slice::<Value>(&sealed).unwrap(), facts);
        }
    }
}
