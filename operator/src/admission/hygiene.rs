//! What holds for everything that an agent writes, metadata included.

use countersign_crds::text;
use serde_json::Value;

use super::review::Refusal;

/// The only strings that may hold several lines: a ConfigMap's values.
const FILE_CONTENTS: &str = "spec.action.editConfigMap.set.";

pub fn check(object: &Value, max_bytes: usize) -> Result<(), Refusal> {
    let metadata = &object["metadata"];
    let own_fields = || object["spec"].as_object().into_iter().flatten().filter(|(name, _)| *name != "requester");
    let size = metadata.to_string().len() + own_fields().map(|(_, value)| value.to_string().len()).sum::<usize>();
    if size > max_bytes {
        let (size, limit) = (size.div_ceil(1024), max_bytes / 1024);
        return Err(Refusal::invalid(format!(
            "the object takes {size} KiB and the limit is {limit} KiB; shorten its annotations or values"
        )));
    }
    // A finalizer would hold up its namespace. An owner would let the garbage collector delete it for a caller who may not.
    for field in ["finalizers", "ownerReferences"] {
        if metadata[field].as_array().is_some_and(|items| !items.is_empty()) {
            return Err(Refusal::invalid(format!(
                "metadata.{field} is not allowed; remove it, and use spec.ttlSecondsAfterFinished"
            )));
        }
    }
    own_fields().try_for_each(|(name, value)| check_printable(&format!("spec.{name}"), value))?;
    check_printable("metadata", metadata)
}

/// `kubectl describe` prints any character raw, and one control character breaks `get -o yaml` for a whole list.
pub fn check_printable(path: &str, value: &Value) -> Result<(), Refusal> {
    let refusal = || {
        Refusal::invalid(format!(
            "{path} must be one line of printable text; remove newlines, control and invisible characters"
        ))
    };
    match value {
        Value::String(string) if path.starts_with(FILE_CONTENTS) => {
            string.split(['\n', '\r', '\t']).all(text::is_printable).then_some(()).ok_or_else(refusal)
        }
        Value::String(string) => {
            // kubectl ends the last-applied annotation with a newline.
            let line =
                string.strip_suffix('\n').filter(|_| path.starts_with("metadata.annotations.")).unwrap_or(string);
            text::is_printable(line).then_some(()).ok_or_else(refusal)
        }
        Value::Array(items) => items.iter().try_for_each(|item| check_printable(path, item)),
        Value::Object(fields) => fields.iter().try_for_each(|(name, field)| {
            text::is_printable(name).then_some(()).ok_or_else(refusal)?;
            check_printable(&format!("{path}.{}", text::clip(name, 64)), field)
        }),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn refuses_what_could_fool_a_reader_or_hold_up_a_namespace() {
        let set = |values| json!({"spec": {"action": {"editConfigMap": {"set": values}}}});
        for (object, accepted) in [
            (json!({"spec": {"reason": "révision 7 ⚠️"}, "metadata": {"annotations": {"a": "{}\n"}}}), true),
            (set(json!({"app.conf": "a\n\tb\n"})), true),
            (set(json!({"app.conf": "\u{1b}[2J"})), false),
            (set(json!({"a\nb": ""})), false),
            (json!({"spec": {"reason": "a\n"}}), false),
            (json!({"spec": {"action": {"exec": {"command": ["\u{202e}"]}}}}), false),
            (json!({"metadata": {"annotations": {"a": "x\nPlan: safe"}}}), false),
            (json!({"metadata": {"annotations": {"a": "x".repeat(1024)}}}), false),
            (json!({"metadata": {"finalizers": ["a/b"]}}), false),
            (json!({"metadata": {"ownerReferences": [{}]}}), false),
        ] {
            assert_eq!(check(&object, 1024).is_ok(), accepted, "{object}");
        }
    }
}
