//! Keeps a command's output for the approvers, and gives the requester a redacted copy only when a person says so.

mod migration;
mod storage;

use std::sync::LazyLock;

use countersign_crds::{
    Evidence, EvidenceSpec, NameRef, RemediationRequest, Transcript, TranscriptSpec,
    evidence::MAX_DATA_BYTES,
    shell::Shell,
    text,
    transcript::{Location, MAX_OUTPUT_BYTES},
};
use countersign_diagnose::redact::Redactor;
use kube::{ResourceExt, api::ObjectMeta};
use regex::{Captures, Regex};
use serde_json::json;

pub use self::migration::migrate_first_release;
use self::storage::Storage;
use super::{ledger::Ledger, owned};
use crate::{actions::Output, api, clock, ending::Halt, seal::Statement};

/// Escaping can make binary output seven times as long, and empty lines cost three bytes each.
const MAX_STORED_BYTES: usize = 2 * MAX_OUTPUT_BYTES;

pub fn name(ledger: &Ledger<'_>, request: &RemediationRequest) -> NameRef {
    NameRef::derived(&request.name_any(), &format!("output-{}", ledger.uid.split('-').next().unwrap_or_default()))
}

fn get_storage<'a>(ledger: &Ledger<'a>, request: &RemediationRequest) -> Storage<'a> {
    Storage::new(&ledger.context.client, Location::from_request(request))
}

/// Has no owner reference: retention is the administrator's, and the requester chooses the request's TTL.
fn build_metadata(ledger: &Ledger<'_>, request: &RemediationRequest) -> ObjectMeta {
    owned::retained_metadata(request, &name(ledger, request).name)
}

/// With no output yet.
fn blank(ledger: &Ledger<'_>, request: &RemediationRequest) -> TranscriptSpec {
    let about = ledger.about();
    let target = about.target.clone().unwrap_or_default();
    let location = Location::from_request(request);
    TranscriptSpec {
        request_namespace: request.namespace().filter(|namespace| *namespace != location.namespace),
        ..TranscriptSpec::new(request.name_any(), about.requester.clone(), request.spec.action.kind(), target)
    }
}

/// Reads the request's Transcript or PodTranscript.
pub async fn get(ledger: &Ledger<'_>, request: &RemediationRequest) -> Result<Option<Transcript>, api::Error> {
    get_storage(ledger, request).get(&name(ledger, request).name).await
}

/// Publishes a shell to its signers. `keep` adds the output later, and leaves alone what it did not apply itself.
pub async fn open(
    ledger: &Ledger<'_>,
    request: &RemediationRequest,
    shell: Shell,
    signers: Vec<String>,
) -> Result<(), api::Error> {
    let spec = TranscriptSpec { shell: Some(shell), signers, ..blank(ledger, request) };
    get_storage(ledger, request).create(&build_metadata(ledger, request), &spec).await.map(drop)
}

/// Saves the output so far of an open shell.
pub async fn save_checkpoint(
    ledger: &Ledger<'_>,
    request: &RemediationRequest,
    lines: &[String],
) -> Result<(), api::Error> {
    let patch = json!({"spec": {"untrustedOutput": lines, "checkpointTime": clock::now()}});
    get_storage(ledger, request).merge(&name(ledger, request).name, patch).await.map(drop)
}

pub async fn keep(
    ledger: &Ledger<'_>,
    request: &RemediationRequest,
    output: &Output,
) -> Result<Transcript, api::Error> {
    let (untrusted_output, truncated) = lines(&output.bytes);
    let spec = TranscriptSpec {
        image_id: output.image_id.clone(),
        exit_code: output.exit_code,
        sha256: sha256(&untrusted_output),
        untrusted_output,
        truncated,
        shared: request.spec.share_output,
        ..blank(ledger, request)
    };
    get_storage(ledger, request).apply(&build_metadata(ledger, request), &spec).await
}

/// Releases the transcript if an approver has shared it since. Returns the Evidence's name.
pub async fn release_if_shared(ledger: &Ledger<'_>, request: &RemediationRequest) -> Result<Option<NameRef>, Halt> {
    let found = get(ledger, request).await?;
    let genuine = |transcript: &Transcript| {
        Statement::share(transcript).bears(&transcript.spec.share_seal, &ledger.context.keys)
            && transcript.spec.sha256 == sha256(&transcript.spec.untrusted_output)
    };
    let Some(transcript) = found.filter(genuine) else { return Ok(None) };
    ledger.record_share(&transcript.spec.shared_by, &transcript.spec.sha256).await?;
    release(ledger, request, &transcript).await.map(Some)
}

/// Writes the redacted copy.
pub async fn release(
    ledger: &Ledger<'_>,
    request: &RemediationRequest,
    transcript: &Transcript,
) -> Result<NameRef, Halt> {
    let spec = &transcript.spec;
    let mut output = redacted(&spec.untrusted_output, spec.truncated, &ledger.context.redactor);
    let mut cut = Vec::from_iter(spec.truncated.then(|| "output beyond 256 KiB".to_owned()));
    let evidence = loop {
        let copy = json!({"request": spec.request, "exitCode": spec.exit_code, "untrustedOutput": output});
        match EvidenceSpec::pack(copy.to_string().as_bytes(), cut) {
            Ok(packed) if packed.data.len() <= MAX_DATA_BYTES => break packed,
            Ok(_) => cut = vec!["the end of the output".into()],
            Err(_) => return Err(Halt::Again("the output could not be compressed")),
        }
        output.truncate(output.len() / 2);
    };
    let name = name(ledger, request);
    owned::put::<Evidence>(ledger.context, request, &name.name, json!(evidence)).await?;
    Ok(name)
}

/// The escaped lines, and whether any output was dropped.
pub fn lines(bytes: &[u8]) -> (Vec<String>, bool) {
    let kept = String::from_utf8_lossy(&bytes[..bytes.len().min(MAX_OUTPUT_BYTES)]);
    let (mut lines, mut room) = (Vec::new(), MAX_STORED_BYTES);
    for line in kept.lines() {
        let line = text::escape(&line.replace('\t', "    ")).into_owned();
        // JSON doubles backslashes and quotes, and spends six bytes on each of <, > and &.
        let cost = line.len() + 3 + 5 * line.matches(['\\', '"', '<', '>', '&']).count();
        let Some(left) = room.checked_sub(cost) else {
            lines.push(text::clip(&line, room / 6).into());
            return (lines, true);
        };
        room = left;
        lines.push(line);
    }
    (lines, bytes.len() > MAX_OUTPUT_BYTES)
}

/// What the audit says of `output`, whether or not a Transcript could be stored.
pub fn hash(output: &Output) -> String {
    sha256(&lines(&output.bytes).0)
}

fn sha256(lines: &[String]) -> String {
    let whole: String = lines.iter().flat_map(|line| [line, "\n"]).collect();
    hex::encode(ring::digest::digest(&ring::digest::SHA256, whole.as_bytes()))
}

/// The redactor must see what the command printed, colour codes and all, and not their spelling.
fn redacted(lines: &[String], truncated: bool, redactor: &Redactor) -> Vec<String> {
    #[expect(clippy::expect_used, reason = "the pattern is a constant")]
    static SPELT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\\u\{([0-9a-f]{1,6})\}").expect("a valid pattern"));
    // A secret that the limit cut in two would not be recognised.
    let whole = lines[..lines.len().saturating_sub(truncated.into())].join("\n");
    let printed = SPELT.replace_all(&whole, |spelt: &Captures<'_>| {
        u32::from_str_radix(&spelt[1], 16)
            .ok()
            .and_then(char::from_u32)
            .map_or_else(|| spelt[0].to_owned(), String::from)
    });
    redactor.redact(&printed).lines().map(|line| text::escape(line).into_owned()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_output_fits_in_one_object() {
        for byte in [0, b'\n', b'<', b'x', 0xff] {
            let (lines, truncated) = lines(&vec![byte; MAX_OUTPUT_BYTES + 1]);
            assert!(truncated);
            assert!(json!(lines).to_string().replace('<', "\\u003c").len() <= MAX_STORED_BYTES + 16, "{byte}");
        }
    }

    #[test]
    fn a_shared_copy_hides_secrets_behind_colour_codes_and_tabs() {
        let (stored, _) = lines(b"ok\r\n\x1b[1mpassword\x1b[0m=hunter2\ntoken:\thunter3\n");
        let shared = redacted(&stored, false, &Redactor::default());
        assert_eq!((shared[0].as_str(), shared.len()), ("ok", 3));
        assert!(!shared.concat().contains("hunter"), "{shared:?}");
    }
}
