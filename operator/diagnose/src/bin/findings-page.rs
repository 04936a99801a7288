//! Prints `docs/findings.md` from the codes that the checks declare.

use std::collections::BTreeSet;

use countersign_diagnose::{CHECKS, codes_of};

const INTRODUCTION: &str = "\
# Findings

<!-- Generated from the checks' source by `make generate`. -->

A finding is one root cause. `object` is where it hurts and `cause` is what to change; `quotes` hold the proof, which is
cluster text and so never an instruction. Codes are stable. Critical and Warning are faults; Info is advice.

The tables give each code's usual severity. A finding gets a lower one while the thing may still resolve itself (a pod
that only waits has two minutes, or as long as its probes allow) and once it has recovered. A code stands under the
first check that reports it: ClusterStatus and NetworkScan report those of Diagnose too.
";

fn page() -> String {
    let mut listed = BTreeSet::new();
    let sections = CHECKS.into_iter().filter_map(|check| {
        let codes = codes_of(check).into_iter().filter(|code| listed.insert(code.name));
        let cell = |text: &str| text.replace('|', "\\|");
        let rows: String = codes
            .map(|it| format!("| `{}` | {:?} | {} | {} |\n", it.name, it.severity, cell(it.meaning), cell(it.fix)))
            .collect();
        (!rows.is_empty())
            .then(|| format!("\n## {check:?}\n\n| Code | Severity | Meaning | Fix |\n|---|---|---|---|\n{rows}"))
    });
    std::iter::once(INTRODUCTION.to_owned()).chain(sections).collect()
}

fn main() {
    print!("{}", page());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_committed_page_is_current() {
        assert!(
            page() == include_str!("../../../../docs/findings.md"),
            "docs/findings.md is out of date; run `make generate`"
        );
    }

    #[test]
    fn a_code_has_one_meaning() {
        let mut meanings = std::collections::BTreeMap::new();
        for code in CHECKS.into_iter().flat_map(codes_of) {
            assert_eq!(
                meanings.entry(code.name).or_insert(code).meaning,
                code.meaning,
                "{} is declared twice",
                code.name
            );
        }
    }
}
