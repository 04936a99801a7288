//! Plans a request and puts the plan before the approvers.

use countersign_crds::{
    Approval, ApprovalSpec, Decision, Identity, NameRef, RemediationRequest, approval::Origin, text,
};
use kube::ResourceExt;
use serde_json::json;

use super::{guards, ledger::Ledger, owned};
use crate::{
    actions::Purpose,
    ending::{Ending, Halt},
    planning,
    seal::{Stamped, Statement},
};

const DIGEST_CHARS_IN_NAME: usize = 16;

pub async fn offer(ledger: &Ledger<'_>, request: &RemediationRequest, requester: &Identity) -> Result<(), Halt> {
    let context = ledger.context;
    let tenant = context.config.get_tenant(&requester.username);
    let _planning = ledger.locks.planning.acquire(tenant).await;
    let derived = planning::derive(context, request, requester, Purpose::Approval).await?;
    let chain = context.audit.chain_id().ok_or(Halt::Again("the audit has not been read"))?;
    let mut spec = ApprovalSpec {
        decision: Decision::Pending,
        comment: String::new(),
        cancelled: false,
        cancellation: None,
        reveal: false,
        plan: derived.plan.clone(),
        request: Origin {
            name: request.name_any(),
            uid: ledger.uid.into(),
            requester: text::escape(&requester.username).into(),
            untrusted_reason: ledger.about().untrusted_reason.clone(),
            untrusted_investigation: request.spec.investigation.clone(),
            audit_chain: Some(chain.clone()),
        },
        terms: derived.rules.terms(request.created()),
        digest: derived.digest.bind_to_chain(Some(&chain)).seal(&context.keys),
        seal: String::new(),
        signatures: Vec::new(),
    };
    spec.seal = Statement::approval(&context.cluster, &spec).seal(&context.keys);
    let NameRef { name } = NameRef::derived(&request.name_any(), &spec.digest[..DIGEST_CHARS_IN_NAME]);
    // Whoever applies the decision owns it, and a signer's server-side apply would then conflict.
    let mut spec = json!(spec);
    spec.as_object_mut().map(|fields| fields.remove("decision"));

    let locks = &ledger.locks.approval_creation;
    let _requester_lock = locks.acquire(&format!("requester {tenant}")).await;
    let _target_lock = locks.acquire(&format!("target {:?} {}", request.namespace(), derived.plan.target)).await;
    guards::may_ask(ledger, &derived).await?;
    let approval: Approval = match owned::apply(context, request, owned::retained_metadata(request, &name), spec).await
    {
        Err(refused) if refused.is_rejection() => {
            let message = "the API server refused to store its Approval; status.untrustedDetail has the reason";
            return Err(Ending::refused("ApprovalRefused", message).because(refused.to_string()).into());
        }
        stored => stored?,
    };
    ledger.record_plan(&derived, &approval).await?;
    context.notifier.awaiting(&approval);
    Ok(())
}
