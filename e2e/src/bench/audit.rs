//! `audit verify` on a long chain.

use std::{
    fs::File,
    io::{BufWriter, Write},
};

use anyhow::Result;
use chrono::Utc;
use countersign_crds::{
    ObjectRef,
    audit::{Chain, Head, Kind, Record, SigningKey},
};

use super::{Bench, timing};

impl Bench {
    pub(super) fn audit(&self) -> Result<()> {
        let (admin, entries) = (&self.scenario.admin, self.options.audit_entries);
        let (key, mut head) = (SigningKey::from_seed(&[1; 32])?, Head::empty(Chain::Actions, "bench"));
        let mut file = BufWriter::new(File::create(admin.home().join("audit.jsonl"))?);
        for index in 0..entries {
            let record = Record {
                kind: Kind::Intent,
                summary: format!("Roll back a Deployment to revision {index}."),
                target: Some(ObjectRef::new("Deployment", "shop", "checkout")),
                diff: ["-", "+"]
                    .map(|sign| format!("{sign} containers[app].image: \"example.com/checkout:{index}\""))
                    .into(),
                ..Record::default()
            };
            writeln!(file, "{}", head.extend(record, Utc::now(), &key, None)?.1)?;
        }
        file.flush()?;
        let verify = format!("audit verify --from audit.jsonl --public-key {}", key.public());
        let times = timing::Times::naming("verified", 1, || admin.plugin(&verify).ok())?;
        timing::times(&format!("audit verify, {entries} entries"), &times, None);
        Ok(())
    }
}
