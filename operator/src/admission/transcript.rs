//! Lets approvers release a Transcript or PodTranscript to the requester, and a signer into its shell.

use countersign_crds::{Identity, Transcript, transcript::ShareSignature};
use serde_json::json;

use super::{
    approval::check_signer,
    review::{Accepted, Call, Refusal},
    visit,
};
use crate::{clock, context::Context, policy::Rules, seal::Statement, signers};

pub async fn admit(context: &Context, call: &Call) -> Result<Accepted, Refusal> {
    call.check_only_changes(&["shared", "attach"], "set only spec.shared or spec.attach")?;
    let transcript: Transcript = call.stored()?;
    if call.object["spec"]["attach"] == true {
        return visit::admit(context, call, transcript).await;
    }
    if transcript.spec.shared || call.object["spec"]["shared"] != true {
        return Ok(call.with_spec_only(call.old_object["spec"].clone()));
    }
    admit_share(context, call, transcript).await
}

/// Sharing needs the quorum and the signer groups that are in force for the action.
async fn admit_share(context: &Context, call: &Call, mut transcript: Transcript) -> Result<Accepted, Refusal> {
    let spec = &transcript.spec;
    let request_namespace = spec.request_namespace.as_deref().unwrap_or(&call.namespace);
    check_signer(context, call, spec.action, &spec.target, request_namespace, &spec.request).await?;
    if !spec.is_complete() {
        return Err(Refusal::forbidden("its shell is still open; read and share the transcript once that is closed"));
    }
    let policy_namespace = spec.target.namespace.as_deref().unwrap_or(request_namespace);
    let terms = Rules::in_force(context, spec.action, &[policy_namespace]).await?.terms(clock::now());
    signers::check_groups(&terms, &call.user).map_err(|outsider| Refusal::forbidden(outsider.to_string()))?;

    let mut signatures = spec.share_signatures.clone();
    signatures
        .retain(|signature| build_statement(&transcript, &signature.signer).bears(&signature.seal, &context.keys));
    let has_signed = signatures.iter().any(|earlier| signers::same_person(&earlier.signer, &call.user));
    if !has_signed {
        let signer = Identity { groups: Vec::new(), ..call.user.clone() };
        let seal = if call.dry_run { String::new() } else { build_statement(&transcript, &signer).seal(&context.keys) };
        signatures.push(ShareSignature { signer, seal });
    }
    let (signature_count, quorum) = (signatures.len(), terms.quorum as usize);
    transcript.spec.share_signatures = signatures;
    if signature_count < quorum && has_signed {
        return Err(Refusal::forbidden(format!(
            "you have already agreed to share this; the quorum is {quorum} different people, so ask another"
        )));
    }
    if signature_count < quorum {
        let warning = format!("{signature_count} of the quorum of {quorum} have agreed; spec.shared stays false");
        return Ok(call.with_spec_only(json!(transcript.spec)).warning(warning));
    }
    let usernames: Vec<_> = transcript.spec.share_signatures.iter().map(|it| it.signer.username.as_str()).collect();
    transcript.spec.shared_by = usernames.join(", ");
    transcript.spec.shared = true;
    if !call.dry_run {
        transcript.spec.share_seal = Statement::share(&transcript).seal(&context.keys);
    }
    Ok(call.with_spec_only(json!(transcript.spec)))
}

/// That `signer` agreed to share this output.
fn build_statement(transcript: &Transcript, signer: &Identity) -> Statement {
    Statement::new("share-signature", json!([transcript.metadata.uid, transcript.spec.sha256, signer]))
}
