//! Objects as a cluster stored them under the first release. They must open for ever, so they are never regenerated.

use countersign_crds::{
    Approval, CountersignPolicy, Evidence, Investigation, RemediationRequest, Transcript,
    audit::{Chain, Expected, Line, Record, Verifier, segment},
};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

/// The public half of `samples/keys.json`.
const AUDIT_KEY: &str = "2lJEOgKHNSx5mXn5K5mwV+yqzM+4E/TR3y9k6/AcwRo=";

/// The places in `stored` that `written` lacks or has otherwise. A later release may add to it.
fn lost(place: &str, stored: &Value, written: &Value) -> Vec<String> {
    match (stored, written) {
        (Value::Object(fields), Value::Object(_)) => {
            fields.iter().flat_map(|(name, field)| lost(&format!("{place}.{name}"), field, &written[name])).collect()
        }
        (Value::Array(items), Value::Array(others)) if items.len() == others.len() => {
            items.iter().zip(others).flat_map(|(item, other)| lost(&format!("{place}[]"), item, other)).collect()
        }
        _ if stored == written => vec![],
        _ => vec![format!("{place} was {stored}, is {written}")],
    }
}

/// Reads a sample, and says what writing it back would lose.
fn open<T: Serialize + DeserializeOwned>(sample: &str) -> serde_json::Result<Vec<String>> {
    Ok(lost("", &sample.parse()?, &json!(serde_json::from_str::<T>(sample)?)))
}

#[test]
fn every_resource_opens_whole() {
    for (kind, lost) in [
        ("Investigation", open::<Investigation>(include_str!("samples/investigation.json"))),
        ("Evidence", open::<Evidence>(include_str!("samples/evidence.json"))),
        ("RemediationRequest", open::<RemediationRequest>(include_str!("samples/request.json"))),
        ("Approval", open::<Approval>(include_str!("samples/approval.json"))),
        ("Transcript", open::<Transcript>(include_str!("samples/transcript.json"))),
        ("CountersignPolicy", open::<CountersignPolicy>(include_str!("samples/policy.json"))),
    ] {
        assert_eq!(lost.expect(kind), [""; 0], "{kind}");
    }
}

#[test]
fn evidence_unpacks() {
    let Evidence { spec, .. } = serde_json::from_str(include_str!("samples/evidence.json")).unwrap();
    let json = spec.unpack().unwrap();
    assert_eq!(json.len(), spec.bytes as usize);
    assert_eq!(serde_json::from_slice::<Value>(&json).unwrap()["findings"][0]["code"], "CrashLoop");
}

#[test]
fn an_audit_segment_is_found_verifies_and_opens_whole() {
    let stored: ConfigMap = serde_json::from_str(include_str!("samples/segment.json")).unwrap();
    assert!(stored.labels().iter().any(|(name, value)| format!("{name}={value}") == segment::selector(Chain::Actions)));
    assert_eq!(
        stored.name_any(),
        segment::SegmentId { first: 1, ..Default::default() }.to_name("countersign", Chain::Actions)
    );

    let keys = vec![AUDIT_KEY.parse().unwrap()];
    let mut verifier = Verifier::new(Expected { keys, chains: vec![Chain::Actions], ..Expected::default() });
    for line in stored.data.as_ref().unwrap()[segment::LINES_KEY].lines() {
        verifier.push(line, Some(Chain::Actions));
        // The signature is the line's, not the entry's.
        let mut fields: Value = line.parse().unwrap();
        fields.as_object_mut().unwrap().remove("sig");
        assert_eq!(lost("", &fields, &json!(Line(line).parse::<Record>().unwrap())), [""; 0]);
    }
    let report = verifier.finish();
    assert_eq!(report.first_fault(), None);
    assert_eq!(report.chains[0].entries.to_string(), stored.annotations()[segment::LAST_ANNOTATION]);
}
