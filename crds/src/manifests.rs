//! The CustomResourceDefinitions, generated from the types.

use kube::CustomResourceExt;
use serde_json::{Value, json};

use crate::{Approval, CountersignPolicy, Evidence, Investigation, PodTranscript, RemediationRequest, Transcript};

/// Where the definitions are committed, from the repository's root.
pub const FOLDERS: [&str; 2] = ["crds/manifests", "charts/countersign/files/crds"];

/// Each definition's file name and YAML.
pub fn files() -> Result<Vec<(String, String)>, Box<dyn std::error::Error>> {
    let definitions = [
        Investigation::crd(),
        Evidence::crd(),
        RemediationRequest::crd(),
        Approval::crd(),
        Transcript::crd(),
        PodTranscript::crd(),
        CountersignPolicy::crd(),
    ];
    let mut files = Vec::new();
    for definition in definitions {
        let mut value = serde_json::to_value(&definition)?;
        use_known_formats(&mut value);
        let yaml = format!("# Generated from the Rust types by `make generate`.\n{}", serde_saphyr::to_string(&value)?);
        files.push((format!("{}.yaml", definition.spec.names.plural), yaml));
    }
    Ok(files)
}

/// The API server warns of unsigned formats at every install.
fn use_known_formats(value: &mut Value) {
    match value {
        Value::Object(fields) => fields.values_mut().for_each(use_known_formats),
        Value::Array(items) => items.iter_mut().for_each(use_known_formats),
        Value::String(format) if format == "uint32" => *value = json!("int64"),
        Value::Number(bound) if bound.is_f64() => *value = json!(bound.as_f64().map(|bound| bound as i64)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_committed_definitions_are_current() {
        for folder in FOLDERS {
            for (name, yaml) in files().unwrap() {
                let committed = std::fs::read_to_string(format!("{}/../{folder}/{name}", env!("CARGO_MANIFEST_DIR")));
                assert!(committed.is_ok_and(|it| it == yaml), "{folder}/{name} is out of date; run `make generate`");
            }
        }
    }
}
