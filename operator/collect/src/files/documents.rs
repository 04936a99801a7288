//! Finds the objects in JSON or YAML text.

use std::collections::BTreeSet;

use countersign_diagnose::{
    Address, Snapshot,
    model::{Kind, Str, group_of},
    redact::Redactor,
    usage::{self, Series},
};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value, value::RawValue};

use crate::samples;

const MAX_DEPTH: usize = 4;

/// What the files hold.
pub struct Objects {
    pub snapshot: Snapshot,
    /// Also those of which only an empty list was saved.
    pub kinds: BTreeSet<Kind>,
    /// From PodMetrics and NodeMetrics.
    pub usage: Vec<Series>,
    /// Those that are written in a beta version, with it.
    pub beta_manifests: Vec<(Address, Str)>,
    /// For a manifest that names none.
    default_namespace: String,
    /// How many lists are open.
    depth: usize,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "a Kubernetes object or list")]
struct Document<'a> {
    api_version: Str,
    kind: Str,
    metadata: Names,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Names {
    name: Str,
    namespace: Str,
}

/// A YAML document whose items turn into JSON one by one, so that a large list is never held as a tree.
#[derive(Deserialize, Serialize)]
#[serde(expecting = "a Kubernetes object or list")]
struct Yaml {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    items: Option<Vec<AsJson>>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

#[derive(Serialize)]
struct AsJson(Box<RawValue>);

impl<'de> Deserialize<'de> for AsJson {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        serde_json::value::to_raw_value(&Value::deserialize(input)?).map(Self).map_err(serde::de::Error::custom)
    }
}

/// A parser's message can repeat a value from the file.
fn safe(message: impl ToString) -> String {
    Redactor::default().line(&message.to_string(), 300)
}

impl Objects {
    pub fn new(default_namespace: &str) -> Self {
        Self {
            snapshot: Snapshot::default(),
            kinds: BTreeSet::new(),
            usage: Vec::new(),
            beta_manifests: Vec::new(),
            default_namespace: default_namespace.into(),
            depth: 0,
        }
    }

    /// Adds every object in `text`, or says what is wrong and where.
    pub fn read(&mut self, text: &str) -> Result<(), String> {
        if text.trim_start().starts_with(['{', '[']) {
            for document in serde_json::Deserializer::from_str(text).into_iter::<&RawValue>() {
                self.add(document.map_err(safe)?.get(), None).map_err(|(json, problem)| {
                    let before = &text[..json.as_ptr().addr() - text.as_ptr().addr()];
                    format!("at line {}, {problem}", before.matches('\n').count() + 1)
                })?;
            }
            return Ok(());
        }
        // Only aliases can make a document larger than its text, so only their limits stay.
        let options = serde_saphyr::options! {
            budget: serde_saphyr::budget! {
                max_events: usize::MAX, max_nodes: usize::MAX, max_documents: usize::MAX,
                max_total_scalar_bytes: text.len().saturating_mul(8).max(1 << 26),
            },
            strict_booleans: true,
            with_snippet: false,
        };
        let documents: Vec<Yaml> = serde_saphyr::from_multiple_with_options(text, options).map_err(safe)?;
        for (index, document) in documents.into_iter().enumerate() {
            let json = serde_json::to_string(&document).map_err(safe)?;
            self.add(&json, None).map_err(|(_, problem)| format!("in document {}, {problem}", index + 1))?;
        }
        Ok(())
    }

    /// The items of a list that the API server sent name no kind of their own. An error comes with its object.
    fn add<'a>(&mut self, json: &'a str, of_list: Option<Kind>) -> Result<(), (&'a str, String)> {
        // The position would be one within the object.
        if json.starts_with('[') {
            let items: Vec<&RawValue> = serde_json::from_str(json).map_err(|error| (json, why(error)))?;
            return items.iter().try_for_each(|item| self.add_item(item.get(), None));
        }
        let document: Document<'a> = serde_json::from_str(json).map_err(|error| (json, why(error)))?;
        if document.kind.ends_with("List") && document.metadata.name.is_empty() {
            let name = document.kind.trim_end_matches("List");
            let kind = Kind::of(&document.api_version, name);
            self.kinds.extend(kind);
            let kind = kind.or(samples::kind(&document.api_version, name));
            return document.items.iter().flatten().try_for_each(|item| self.add_item(item.get(), kind));
        }
        let Names { name, namespace } = document.metadata;
        let kind = match of_list.or(Kind::of(&document.api_version, &document.kind)) {
            Some(kind) => kind,
            None if document.kind.is_empty() => return Err((json, "there is an object without a kind".into())),
            None if !document.kind.bytes().all(|byte| byte.is_ascii_alphanumeric()) => return Ok(()),
            None => {
                let plural = plural(&document.kind.to_lowercase());
                Kind::custom(group_of(&document.api_version), &document.kind, &plural, !namespace.is_empty())
            }
        };
        if kind.info().group == usage::GROUP {
            self.usage
                .extend(samples::parse(json).map_err(|error| (json, format!("{kind} is not valid: {}", why(error))))?);
            return Ok(());
        }
        let placed = if kind.is_namespaced() { namespace.or(&self.default_namespace) } else { "" };
        let object =
            if namespace == placed { kind.parse(json) } else { place(json, placed).and_then(|json| kind.parse(&json)) };
        let object =
            object.map_err(|error| (json, format!("{kind} {:?} is not valid: {}", safe(&*name), why(error))))?;
        if document.api_version.contains("beta") {
            let address = Address { kind, namespace: placed.into(), name: name.clone() };
            self.beta_manifests.push((address, document.api_version.clone()));
        }
        self.kinds.insert(kind);
        self.snapshot.insert(object);
        Ok(())
    }

    /// As [`Self::add`], one list further in.
    fn add_item<'a>(&mut self, json: &'a str, of_list: Option<Kind>) -> Result<(), (&'a str, String)> {
        if self.depth == MAX_DEPTH {
            return Err((json, "lists are nested too deeply".into()));
        }
        self.depth += 1;
        self.add(json, of_list).inspect(|()| self.depth -= 1)
    }
}

/// Files do not say what a kind's resource is called.
fn plural(kind: &str) -> String {
    match kind.strip_suffix('y').filter(|stem| !stem.ends_with(['a', 'e'])) {
        Some(stem) => format!("{stem}ies"),
        None if kind.ends_with('s') => format!("{kind}es"),
        None => format!("{kind}s"),
    }
}

fn place(json: &str, namespace: &str) -> serde_json::Result<String> {
    let mut object: Map<String, Value> = serde_json::from_str(json)?;
    if let Some(metadata) = object.entry("metadata").or_insert(Map::new().into()).as_object_mut() {
        metadata.insert("namespace".into(), namespace.into());
    }
    serde_json::to_string(&object)
}

/// The parser's complaint without the value that it quotes: a message holds only our own words.
fn why(error: serde_json::Error) -> String {
    let said = error.to_string();
    let said = said.rsplit_once(" at line ").map_or(&*said, |(complaint, _)| complaint);
    match said.split_once(" \"").zip(said.rsplit_once('"')) {
        Some(((before, _), (_, after))) => safe(format!("{before}{after}")),
        None => safe(said),
    }
}
