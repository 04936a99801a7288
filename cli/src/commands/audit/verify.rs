//! `audit verify`

use countersign_crds::audit::{Chain, ChainReport};

use super::{Source, verdict};
use crate::{
    error::{Error, Result},
    global::Global,
    output::Format,
    page::{GREEN, PLAIN, Page, RED},
    terminal,
};

/// Check that no entry was edited, removed, reordered or signed by another key
#[derive(Debug, clap::Args)]
#[command(after_help = examples!("audit verify", "audit verify --chain actions -o json", "audit verify --from audit.jsonl --public-key KEY"))]
pub struct Args {
    #[command(flatten)]
    source: Source,
}

impl Args {
    pub async fn run(self, global: &Global) -> Result<()> {
        if self.source.from.is_some() && self.source.public_key.is_empty() {
            return Err(Error::user("a file cannot vouch for itself; give --public-key with --from")
                .hint("`kubectl countersign audit verify` prints the key while the cluster is at hand."));
        }
        let reading = self.source.read(global, global.namespace.as_deref(), &Chain::ALL, |_| Ok(()));
        let report = terminal::with_progress(global.output, "verifying the audit", reading).await?;
        if global.output == Format::default() {
            let mut page = Page::for_stdout();
            report.iter().flat_map(|report| &report.chains).for_each(|chain| describe(&mut page, chain));
            page.print();
        } else {
            global.output.data(&report)?;
        }
        verdict(report.as_ref())
    }
}

fn describe(page: &mut Page, report: &ChainReport) {
    let ChainReport { entries, evicted, pruned_through, head, anchor, public_key, faults, .. } = report;
    let chain = report.format_name();
    let count = format!("{entries} {}", if *entries == 1 { "entry" } else { "entries" });
    if !faults.is_empty() {
        page.line(RED, &format!("{chain}: BROKEN, {count} read"));
        for fault in faults {
            page.item((PLAIN, "  "), PLAIN, &fault.to_string());
        }
        return;
    }
    let pruned = if *pruned_through > 0 { format!(", pruned up to entry {pruned_through}") } else { String::new() };
    let evicted = if *evicted > 0 { format!(", {evicted} evicted") } else { String::new() };
    page.line(GREEN, &format!("{chain}: verified, {count}{evicted}{pruned}"));
    if let Some((head, key)) = head.zip(*public_key) {
        // A table, because a value that is wrapped cannot be copied.
        let mut rows = vec![vec!["  head".into(), head.to_string()]];
        if let Some(anchor) = anchor.filter(|anchor| *anchor != head) {
            rows.push(vec!["  anchor".into(), anchor.to_string()]);
        }
        rows.push(vec!["  key".into(), key.to_string()]);
        page.table(&rows);
    }
}
