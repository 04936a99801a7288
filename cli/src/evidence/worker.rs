//! The process that runs one jq filter. It reads a query and JSON, and writes the results or why there are none.

use std::{
    io::{self, Read},
    thread,
    time::{Duration, Instant},
};

use countersign_crds::text;
use jaq_core::{
    Compiler, Ctx, Vars,
    data::JustLut,
    load::{self, Arena, File, Loader},
};
use jaq_json::Val;

use super::jq::{Failure, Query, Results};

/// The argument that makes the plugin a worker.
pub const ARGUMENT: &str = "__jq";
pub const MAX_TIME: Duration = Duration::from_secs(5);
pub const MAX_MEMORY_BYTES: usize = 512 << 20;
/// Only reserved. Endless recursion meets the memory limit before the end of this stack.
const STACK_BYTES: usize = 2 * MAX_MEMORY_BYTES;

pub fn main() -> io::Result<()> {
    let mut input = Vec::new();
    io::stdin().read_to_end(&mut input)?;
    let json = input.split_off(input.iter().position(|byte| *byte == b'\n').unwrap_or_default());
    let query: Query = serde_json::from_slice(&input)?;
    let started = Instant::now();
    let filter = thread::Builder::new().stack_size(STACK_BYTES).spawn(move || evaluate(&query, &json))?;
    let answer = loop {
        if filter.is_finished() {
            break filter.join().unwrap_or(Err(Failure::Crash));
        } else if memory_stats::memory_stats().is_some_and(|used| used.physical_mem > MAX_MEMORY_BYTES) {
            break Err(Failure::Memory);
        } else if started.elapsed() > MAX_TIME {
            break Err(Failure::Time);
        }
        thread::sleep(Duration::from_millis(1));
    };
    crate::output::print(&crate::output::safe_json(&serde_json::to_string(&answer)?));
    Ok(())
}

fn evaluate(query: &Query, json: &[u8]) -> Result<Results, Failure> {
    let input = jaq_json::read::parse_single(json).map_err(|why| Failure::Runtime(why.to_string()))?;
    let prelude = load::parse(include_str!("prelude.jq"), |parser| parser.defs()).unwrap_or_default();
    let definitions = jaq_core::defs().chain(jaq_std::defs()).chain(jaq_json::defs()).chain(prelude);
    let functions = jaq_core::funs().chain(jaq_std::funs()).chain(jaq_json::funs()).filter(|(name, ..)| *name != "env");
    let arena = Arena::default();
    // This loader reads no modules, and data imports are refused below.
    let modules = Loader::new(definitions).load(&arena, File { code: query.filter.as_str(), path: () });
    let modules = modules.and_then(|modules| load::import(&modules, |_| Err(String::new())).map(|()| modules));
    let modules =
        modules.map_err(|errors| Failure::Syntax(errors.iter().map(|(_, error)| explain(error)).collect()))?;
    let filter = Compiler::default().with_funs(functions).compile(modules).map_err(|errors| {
        let first = errors.iter().flat_map(|(_, undefined)| undefined).next();
        Failure::Syntax(first.map(|(name, what)| format!("there is no {} {name}", what.as_str())).unwrap_or_default())
    })?;

    let (mut results, mut bytes) = (Results::default(), 0);
    let context = Ctx::<JustLut<Val>>::new(&filter.lut, Vars::new([]));
    for (index, value) in filter.id.run((context, input)).enumerate() {
        let value = match value.map_err(|exception| exception.get_err()) {
            Ok(value) => value,
            Err(Ok(error)) => return Err(Failure::Runtime(text::line(&error.to_string(), 400))),
            Err(Err(_halted)) => break,
        };
        if index < query.skip {
            continue;
        }
        let line = value.to_string();
        bytes += line.len() + 1;
        results.cut = bytes > query.max_bytes;
        if !results.cut || results.lines.is_empty() {
            results.lines.push(text::clip(&line, query.max_bytes).into_owned());
        }
        if results.cut {
            break;
        }
    }
    Ok(results)
}

fn explain(error: &load::Error<&str>) -> String {
    let expected = match error {
        load::Error::Io(_) => return "a filter cannot import or include".into(),
        load::Error::Lex(errors) => errors.first().map(|(what, found)| (what.as_str(), *found)),
        load::Error::Parse(errors) => errors.first().map(|(what, found)| (what.as_str(), *found)),
    };
    match expected.unwrap_or_default() {
        (what, "") => format!("expected {what} at its end"),
        (what, found) => format!("expected {what} at {}", text::quote(&text::clip(found, 40))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn knows_the_common_filters_that_jaq_lacks() {
        for (filter, want) in [
            ("map(.a) | @tsv", r#""x\\ty\t1\t""#),
            ("map(.a) | @csv", r#""\"x\ty\",1,""#),
            ("map(.a | IN(1, 2))", "[false,true,false]"),
            (r#"INDEX(.a) | has("1")"#, "true"),
        ] {
            let query = Query { filter: filter.into(), skip: 0, max_bytes: 1024 };
            let results = evaluate(&query, br#"[{"a": "x\ty"}, {"a": 1}, {"a": null}]"#).ok().unwrap();
            assert_eq!(results.lines, [want], "{filter}");
        }
    }
}
