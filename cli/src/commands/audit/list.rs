//! `audit list`

use std::collections::VecDeque;

use chrono::{DateTime, SecondsFormat, Utc};
use clap::builder::PossibleValuesParser;
use countersign_crds::{
    ActionKind, ObjectRef, Span,
    audit::{Chain, Entry, Line, Signer},
};
use serde::Deserialize;
use serde_json::Value;

use super::{Source, verdict};
use crate::{error::Result, global::Global, output::Format, page::Page, terminal};

const KINDS: [&str; 16] = [
    "Request",
    "Plan",
    "Refusal",
    "Signature",
    "Denial",
    "Intent",
    "Outcome",
    "Attach",
    "Share",
    "Policy",
    "Investigation",
    "Key",
    "Checkpoint",
    "Damage",
    "Eviction",
    "Closure",
];
const OUTCOMES: [&str; 7] = ["Succeeded", "Failed", "Denied", "Expired", "Stale", "Refused", "Cancelled"];

/// List entries, oldest first: of the actions chain, unless --chain or --kind asks for others
#[derive(Debug, clap::Args)]
#[command(after_help = examples!("audit list -n shop --since 24h", "audit list --request undo-checkout -o yaml", "audit list --kind Signature,Denial --actor alice", "audit list --chain reads --tail 20"))]
pub struct Args {
    #[command(flatten)]
    filter: Filter,
    /// Only the newest N of the entries that match
    #[arg(long, value_name = "N")]
    tail: Option<usize>,
    /// Every namespace, which is the default without -n
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    #[command(flatten)]
    source: Source,
}

#[derive(Debug, Default, clap::Args)]
struct Filter {
    /// Only entries from this on: a length of time such as 24h, or a time such as 2027-01-31T09:00:00Z
    #[arg(long, value_name = "WHEN", value_parser = moment)]
    since: Option<DateTime<Utc>>,
    /// Only entries before this
    #[arg(long, value_name = "WHEN", value_parser = moment)]
    until: Option<DateTime<Utc>>,
    /// Only these kinds of entry
    #[arg(long, value_delimiter = ',', ignore_case = true, value_parser = KINDS)]
    kind: Vec<String>,
    /// Only what this user did, asked for or signed
    #[arg(long, value_name = "USER")]
    actor: Option<String>,
    /// Only the request or Investigation with this name or UID
    #[arg(long, value_name = "NAME")]
    request: Option<String>,
    /// Only these actions
    #[arg(long, value_delimiter = ',', ignore_case = true,
        value_parser = PossibleValuesParser::new(ActionKind::ALL.iter().map(|action| action.name())))]
    action: Vec<String>,
    /// Only this target, as NAME or KIND/NAME
    #[arg(long)]
    target: Option<String>,
    /// Only requests that ended so
    #[arg(long, value_delimiter = ',', ignore_case = true, value_parser = OUTCOMES)]
    outcome: Vec<String>,
}

fn moment(written: &str) -> Result<DateTime<Utc>, &'static str> {
    let ago = written.parse::<Span>().map(|span| Utc::now() - span.delta());
    ago.or_else(|_| written.parse()).map_err(|_| "write it like 90m, 7d or 2027-01-31T09:00:00Z")
}

/// A record with plain strings for its enums, so that those of a later operator are listed too.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Row {
    kind: String,
    actor: String,
    summary: String,
    resource: Option<ObjectRef>,
    uid: String,
    requester: String,
    action: String,
    target: Option<ObjectRef>,
    signers: Vec<Signer>,
    outcome: String,
}

impl Filter {
    fn keeps(&self, Entry { time, record: row, .. }: &Entry<Row>, namespace: Option<&str>) -> bool {
        let among =
            |wanted: &[String], value| wanted.is_empty() || wanted.iter().any(|it| it.eq_ignore_ascii_case(value));
        let mut objects = row.resource.iter().chain(&row.target);
        let mut people = [&row.actor, &row.requester].into_iter().chain(row.signers.iter().map(|it| &it.username));
        let is = |object: &Option<ObjectRef>, wanted: &str| {
            let (kind, name) = wanted.split_once('/').unwrap_or(("", wanted));
            let kind = countersign_diagnose::model::Kind::find(kind).map_or(kind, |known| known.name());
            object
                .as_ref()
                .is_some_and(|it| it.name == name && (kind.is_empty() || kind.eq_ignore_ascii_case(&it.kind)))
        };
        self.since.is_none_or(|since| *time >= since)
            && self.until.is_none_or(|until| *time < until)
            && among(&self.kind, &row.kind)
            && (row.kind != "Eviction" || !self.kind.is_empty())
            && among(&self.action, &row.action)
            && among(&self.outcome, &row.outcome)
            && namespace.is_none_or(|wanted| objects.any(|object| object.namespace.as_deref() == Some(wanted)))
            && self.actor.as_ref().is_none_or(|wanted| people.any(|person| person == wanted))
            && self.request.as_ref().is_none_or(|wanted| *wanted == row.uid || is(&row.resource, wanted))
            && self.target.as_ref().is_none_or(|wanted| is(&row.target, wanted))
    }
}

impl Args {
    pub async fn run(self, global: &Global) -> Result<()> {
        // Nothing is ever asked of the operator's own namespace, so naming it can only mean "the audit there".
        let namespace = global.namespace.as_deref();
        let namespace = namespace.filter(|name| !self.all_namespaces && *name != self.source.namespace());
        let chains = if self.filter.kind.is_empty() { &[Chain::Actions][..] } else { &Chain::ALL };
        let (as_table, tail) = (global.output == Format::default(), self.tail.unwrap_or(usize::MAX));

        let mut kept = Chain::ALL.map(|_| VecDeque::new());
        let take = |line: &str| {
            if let Some(entry) = Line(line).parse().ok().filter(|entry| self.filter.keeps(entry, namespace)) {
                let kept = &mut kept[entry.chain as usize];
                kept.push_back((entry.time, if as_table { Ok(cells(entry)) } else { Err(line.to_owned()) }));
                kept.drain(..kept.len().saturating_sub(tail));
            }
            Ok(())
        };
        let reading = self.source.read(global, None, chains, take);
        let report = terminal::with_progress(global.output, "reading the audit", reading).await?;

        let interleave = kept.iter().all(|chain| !chain.is_empty());
        let mut kept: Vec<_> = kept.into_iter().flatten().collect();
        if interleave {
            kept.sort_by_key(|(time, _)| *time);
        }
        let newest = kept.split_off(kept.len().saturating_sub(tail)).into_iter().map(|(_, shown)| shown);
        if as_table {
            print_table(newest.flatten().collect());
        } else {
            let whole = newest.filter_map(Result::err).map(|line| serde_json::from_str::<Value>(&line));
            global.output.data(&whole.collect::<Result<Vec<_>, _>>()?)?;
        }
        verdict(report.as_ref())
    }
}

fn cells(Entry { seq, time, record: row, .. }: Entry<Row>) -> Vec<String> {
    let path = |object: ObjectRef| object.namespace.into_iter().chain([object.name]).collect::<Vec<_>>().join("/");
    let time = time.to_rfc3339_opts(SecondsFormat::Secs, true);
    let cells = [seq.to_string(), time, row.kind, row.actor, row.resource.map(path).unwrap_or_default(), row.summary];
    cells.map(|cell| if cell.is_empty() { "-".into() } else { cell }).into()
}

fn print_table(mut rows: Vec<Vec<String>>) {
    if rows.is_empty() {
        return terminal::warn("no entries match");
    }
    rows.insert(0, ["ENTRY", "TIME", "KIND", "ACTOR", "RESOURCE", "SUMMARY"].map(String::from).into());
    Page::for_stdout().table(&rows).print();
}

#[cfg(test)]
mod tests {
    use clap::Parser;
    use serde_json::json;

    use super::*;

    #[derive(Parser)]
    struct Flags {
        #[command(flatten)]
        filter: Filter,
    }

    #[test]
    fn each_filter_keeps_what_it_names_and_nothing_else() {
        let record = serde_json::from_value(json!({
            "kind": "Outcome", "uid": "u-1", "requester": "agent", "action": "nodeDebug", "outcome": "Succeeded",
            "resource": {"kind": "RemediationRequest", "namespace": "agents", "name": "undo"},
            "target": {"kind": "Deployment", "namespace": "shop", "name": "web"},
            "signers": [{"username": "alice"}],
        }));
        let entry = Entry { time: Utc::now() - Span::minutes(90).delta(), record: record.unwrap(), ..Entry::default() };
        for (flag, kept, dropped) in [
            ("--since", "2h", "1h"),
            ("--until", "1h", "2001-01-01T00:00:00Z"),
            ("--kind", "intent,outcome", "Intent"),
            ("--actor", "alice", "alic"),
            ("--actor", "agent", "bob"),
            ("--request", "undo", "web"),
            ("--request", "u-1", "u-2"),
            ("--action", "nodedebug", "rollback"),
            ("--target", "deploy/web", "sts/web"),
            ("--outcome", "succeeded", "Failed"),
        ] {
            let keeps = |value| Flags::parse_from(["list", flag, value]).filter.keeps(&entry, None);
            assert!(keeps(kept) && !keeps(dropped), "{flag} {kept}");
        }
        let keeps = |namespace| Filter::default().keeps(&entry, Some(namespace));
        assert!(keeps("shop") && keeps("agents") && !keeps("bank"));
    }
}
