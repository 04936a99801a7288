//! The bulk data behind an answer: one JSON object of tables, with every string redacted.

use std::{io, sync::Arc};

use countersign_crds::text;
use foldhash::HashMap;
use serde::Serialize;
use serde_json::{
    Map, Serializer, Value,
    ser::{CharEscape, Formatter},
};

use crate::redact::Redactor;

/// The JSON that one table may grow to. Rows past it are only counted, so that time does not grow with them.
const MAX_TABLE_BYTES: usize = 1 << 20;
const MAX_STRING_BYTES: usize = 2048;
/// The keys under which a string can be a secret because of its neighbours.
const VALUE: &str = "value";
const COMMAND_LINES: [&str; 2] = ["command", "args"];

/// Tables of rows, each already safe to show.
pub struct Evidence {
    redactor: Arc<Redactor>,
    /// Most strings come many times. `None` stands for one that is safe as it is.
    cleaned: HashMap<String, Option<String>>,
    fields: Map<String, Value>,
    tables: Vec<Table>,
}

struct Table {
    name: &'static str,
    /// The rows, each followed by a comma.
    json: Vec<u8>,
    ends: Vec<usize>,
    total: usize,
}

impl Evidence {
    pub(super) fn new(redactor: Arc<Redactor>) -> Self {
        Self { redactor, cleaned: HashMap::default(), fields: Map::new(), tables: Vec::new() }
    }

    /// Sets a small top-level field.
    pub fn field(&mut self, name: &'static str, value: impl Serialize) {
        let value = self.clean(serde_json::to_value(value).unwrap_or_default());
        self.fields.insert(name.into(), value);
    }

    /// Adds rows to a table, the most useful first: the size cap cuts from the end.
    pub fn table(&mut self, name: &'static str, rows: impl IntoIterator<Item = impl Serialize>) {
        self.table_of(name, rows, Self::write_safely);
    }

    /// As [`Self::table`], making only the rows that fit.
    pub fn rows<T>(&mut self, name: &'static str, items: impl IntoIterator<Item = T>, row: impl Fn(T) -> Value) {
        self.table_of(name, items, |evidence, item, json| evidence.write_safely(row(item), json));
    }

    /// Adds rows that `render` has made safe.
    pub(super) fn safe_rows<T, Row: Serialize>(&mut self, name: &'static str, items: &[T], render: impl Fn(&T) -> Row) {
        self.table_of(name, items, |_, item, json| serde_json::to_writer(json, &render(item)));
    }

    fn table_of<T>(
        &mut self,
        name: &'static str,
        rows: impl IntoIterator<Item = T>,
        write: impl Fn(&mut Self, T, &mut Vec<u8>) -> serde_json::Result<()>,
    ) {
        let known = self.tables.iter().position(|table| table.name == name).map(|at| self.tables.remove(at));
        let mut table = known.unwrap_or(Table { name, json: Vec::new(), ends: Vec::new(), total: 0 });
        let mut json = Vec::new();
        for row in rows {
            table.total += 1;
            json.clear();
            if table.json.len() < MAX_TABLE_BYTES && write(self, row, &mut json).is_ok() {
                table.json.extend(&json);
                table.json.push(b',');
                table.ends.push(table.json.len());
            }
        }
        self.tables.push(table);
    }

    /// Most rows have nothing to hide, and need not be taken apart.
    fn write_safely(&mut self, row: impl Serialize, json: &mut Vec<u8>) -> serde_json::Result<()> {
        if row
            .serialize(&mut Serializer::with_formatter(&mut *json, Harmless { evidence: self, string_begun: false }))
            .is_ok()
        {
            return Ok(());
        }
        json.clear();
        serde_json::to_writer(json, &self.clean(serde_json::to_value(row)?))
    }

    fn clean(&mut self, mut value: Value) -> Value {
        self.make_safe(&mut value);
        value
    }

    fn make_safe(&mut self, value: &mut Value) {
        match value {
            Value::String(text) => {
                if let Some(safe) = self.replacement(text) {
                    *text = safe;
                }
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.make_safe(item)),
            Value::Object(fields) => {
                // An environment variable: its name tells whether its value is a secret.
                if let (Some(Value::String(name)), Some(Value::String(value))) = (fields.get("name"), fields.get(VALUE))
                {
                    let value = self.redactor.named_value(name, value).into_owned();
                    fields.insert(VALUE.into(), value.into());
                }
                for key in COMMAND_LINES {
                    if let Some(Value::Array(items)) = fields.get_mut(key) {
                        let arguments = items.iter().map(Value::as_str).collect::<Option<Vec<_>>>();
                        if let Some(hidden) = arguments.map(|arguments| self.redactor.arguments(&arguments)) {
                            *items = hidden.into_iter().map(Value::from).collect();
                        }
                    }
                }
                fields.values_mut().for_each(|value| self.make_safe(value));
                if fields.keys().any(|key| self.replacement(key).is_some()) {
                    let entries = std::mem::take(fields).into_iter();
                    *fields = entries.map(|(key, value)| (self.replacement(&key).unwrap_or(key), value)).collect();
                }
            }
            _ => {}
        }
    }

    /// What to show instead of `text`, unless it is safe as it is.
    fn replacement(&mut self, text: &str) -> Option<String> {
        if let Some(known) = self.cleaned.get(text) {
            return known.clone();
        }
        let safe = Some(self.redactor.line(text, MAX_STRING_BYTES)).filter(|safe| safe != text);
        self.cleaned.insert(text.into(), safe.clone());
        safe
    }

    /// The JSON, with about `max_bytes` of rows at most, and what had to be cut. Large tables give way first.
    pub fn to_json(&self, max_bytes: usize) -> (Vec<u8>, Vec<String>) {
        let mut tables: Vec<_> = self.tables.iter().collect();
        tables.sort_by_key(|table| table.json.len());
        let (mut json, mut cut, mut room) = (b"{".to_vec(), Vec::new(), max_bytes);
        for (index, table) in tables.iter().enumerate() {
            let share = room / (tables.len() - index);
            let kept = table.ends.partition_point(|end| *end <= share);
            let rows = &table.json[..table.ends[..kept].last().map_or(0, |end| end - 1)];
            room -= rows.len();
            json.extend([b"\"", table.name.as_bytes(), b"\":[", rows, b"],"].concat());
            if kept < table.total {
                cut.push(format!("{}: kept {kept} of {}", table.name, text::plural(table.total, "row")));
            }
        }
        let mut fields = self.fields.clone();
        fields.insert("cut".into(), cut.clone().into());
        json.extend(Value::from(fields).to_string().bytes().skip(1));
        (json, cut)
    }
}

/// Writes JSON as long as [`Evidence::make_safe`] is sure to leave it as it is, and fails otherwise.
struct Harmless<'a> {
    evidence: &'a mut Evidence,
    /// A string can come in fragments, and only a whole one can be judged.
    string_begun: bool,
}

impl Formatter for Harmless<'_> {
    fn begin_string<W: ?Sized + io::Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.string_begun = false;
        out.write_all(b"\"")
    }

    fn write_string_fragment<W: ?Sized + io::Write>(&mut self, out: &mut W, text: &str) -> io::Result<()> {
        let is_part = std::mem::replace(&mut self.string_begun, true);
        if is_part || text == VALUE || COMMAND_LINES.contains(&text) || self.evidence.replacement(text).is_some() {
            return Err(io::ErrorKind::InvalidData.into());
        }
        out.write_all(text.as_bytes())
    }

    fn write_char_escape<W: ?Sized + io::Write>(&mut self, _: &mut W, _: CharEscape) -> io::Result<()> {
        Err(io::ErrorKind::InvalidData.into())
    }

    fn write_raw_fragment<W: ?Sized + io::Write>(&mut self, _: &mut W, _: &str) -> io::Result<()> {
        Err(io::ErrorKind::InvalidData.into())
    }
}
