//! Folds lines that differ only in their numbers and IDs, and ranks what is left.

use std::cmp::Reverse;

use foldhash::HashMap;
use serde_json::json;

use super::{
    lines::{Line, Log},
    sources::Source,
};
use crate::{clues::telling, model::Time};

const MAX_SHAPE_BYTES: usize = 400;
const MAX_FRAMES: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
pub enum Level {
    Fatal,
    Error,
    Warning,
    Ordinary,
}

/// Lines of one shape from one container of one workload.
pub struct Pattern<'a> {
    pub level: Level,
    pub count: usize,
    pub pods: usize,
    pub last: Time,
    /// The newest such line, its log, and the stack trace after it.
    pub newest: &'a str,
    pub source: &'a Source<'a>,
    pub frames: Vec<&'a str>,
    first: Time,
    shape: String,
}

impl Pattern<'_> {
    pub fn row(&self) -> serde_json::Value {
        json!({
            "workload": self.source.owner, "container": self.source.request.container, "level": self.level,
            "count": self.count, "pods": self.pods, "first": self.first, "last": self.last,
            "untrustedPattern": self.shape, "untrustedNewest": self.newest, "untrustedFrames": self.frames,
        })
    }
}

/// Writes the line with `#` for each word that holds a digit. An HTTP status keeps its class, as `5xx`.
fn shape_of(line: &str, shape: &mut String) {
    shape.clear();
    let in_word = |letter: char| letter.is_ascii_alphanumeric() || matches!(letter, '-' | '_' | '.');
    let mut rest = line.trim();
    while !rest.is_empty() && shape.len() < MAX_SHAPE_BYTES {
        let (word, after) = rest.split_at(rest.find(|letter| !in_word(letter)).unwrap_or(rest.len()));
        let after_status =
            || ["status=", "status\":", "status\": ", "status ", "/#\" "].iter().any(|key| shape.ends_with(key));
        match word.as_bytes() {
            [class @ b'1'..=b'5', b'0'..=b'9', b'0'..=b'9'] if after_status() => {
                shape.extend([char::from(*class), 'x', 'x'])
            }
            // The level of a klog line.
            [level @ (b'I' | b'W' | b'E' | b'F'), b'0' | b'1', _, _, _] if shape.is_empty() => {
                shape.extend([char::from(*level), '#'])
            }
            bytes if bytes.iter().any(u8::is_ascii_digit) => shape.push('#'),
            _ => shape.push_str(word),
        }
        let mut letters = after.chars();
        shape.extend(letters.next());
        rest = letters.as_str();
    }
}

fn level(line: &str, shape: &str) -> Level {
    match telling::gravity(line) {
        90.. => Level::Fatal,
        30.. => Level::Error,
        _ if shape.contains("5xx") => Level::Error,
        15.. => Level::Warning,
        _ => Level::Ordinary,
    }
}

fn of_one<'a>(log: &'a Log<'a>) -> Vec<Pattern<'a>> {
    // For each shape: its count, and its first and last line.
    let mut seen = HashMap::<String, (usize, usize, usize)>::default();
    let mut shape = String::new();
    for (index, line) in log.lines.iter().enumerate() {
        shape_of(log.text(line), &mut shape);
        match seen.get_mut(&shape) {
            Some((count, _, last)) => (*count, *last) = (*count + 1, index),
            None => _ = seen.insert(shape.clone(), (1, index, index)),
        }
    }
    let text = |line: &Line<'_>| log.text(line);
    // Stack frames belong to the line above them, unless the filter left nothing else.
    let all_frames = log.lines.iter().all(|line| telling::is_frame(text(line)));
    let patterns = seen.into_iter().filter(|(_, (.., last))| all_frames || !telling::is_frame(text(&log.lines[*last])));
    let pattern = |(shape, (count, first, last)): (String, (usize, usize, usize))| {
        let newest = text(&log.lines[last]);
        let frames = log.lines[last + 1..].iter().map(text).take(MAX_FRAMES).take_while(|line| telling::is_frame(line));
        Pattern {
            level: level(newest, &shape),
            count,
            pods: 1,
            first: log.lines[first].time(),
            last: log.lines[last].time(),
            newest,
            source: log.source,
            frames: frames.collect(),
            shape,
        }
    };
    patterns.map(pattern).collect()
}

/// Errors and warnings, the rarest first; then ordinary lines, the commonest first.
pub fn of<'a>(logs: &'a [Log<'a>]) -> Vec<Pattern<'a>> {
    let mut patterns: Vec<_> = logs.iter().flat_map(of_one).collect();
    fn identity<'p>(it: &'p Pattern<'_>) -> impl Ord + use<'p> {
        (&it.shape, &it.source.owner, &it.source.request.container)
    }
    patterns.sort_by(|left, right| identity(left).cmp(&identity(right)).then(right.last.cmp(&left.last)));
    patterns.dedup_by(|older, newest| {
        let same = identity(older) == identity(newest);
        if same {
            newest.count += older.count;
            newest.pods += 1;
            newest.first = newest.first.min(older.first);
        }
        same
    });
    patterns.sort_by_key(|it| {
        let rarity = if it.level == Level::Ordinary { usize::MAX - it.count } else { it.count };
        (it.level, rarity, Reverse(it.last))
    });
    patterns
}
