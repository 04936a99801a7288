//! Works out a request's plan from its spec and the live cluster: at admission, for the Approval, and at the gate.

use countersign_crds::{Identity, ObjectRef, Plan, RemediationRequest, text};
use kube::ResourceExt;
use serde_json::json;

use crate::{
    actions::{Draft, Planner, Purpose, Remedy, check_diff_size},
    config::Config,
    context::Context,
    ending::{Halt, refuse},
    policy::Rules,
    seal::Statement,
};

const PODS_NAMED: usize = 50;

pub struct Derived {
    pub plan: Plan,
    /// `plan.diff` with only bare secret tokens hidden, escaped. Only eligible signers may read it; never store it.
    pub signer_diff: Vec<String>,
    pub draft: Draft,
    pub rules: Rules,
    /// What the digest seals.
    pub digest: Statement,
    /// The same for two requests that ask for the same change.
    pub likeness: Statement,
}

pub async fn derive(
    context: &Context,
    request: &RemediationRequest,
    requester: &Identity,
    purpose: Purpose<'_>,
) -> Result<Derived, Halt> {
    let (action, own_namespace) = (&request.spec.action, request.namespace().unwrap_or_default());
    let target = target_in_reach(&context.config, request)?;
    // Admission rehearses before there is a UID.
    let uid = request.uid().filter(|uid| !uid.is_empty()).unwrap_or_else(|| "rehearsal".into());
    let planner = Planner::new(context, requester, &uid, &target, purpose);
    let policy_namespace = target.namespace.as_deref().unwrap_or(&own_namespace);
    let mut policy_namespaces = vec![policy_namespace];
    let (draft, rules) =
        tokio::join!(action.plan(&planner), Rules::in_force(context, action.kind(), &policy_namespaces));
    let (draft, mut rules) = (draft?, rules?);
    if !draft.other_namespaces.is_empty() {
        policy_namespaces.extend(draft.other_namespaces.iter().map(String::as_str));
        rules = Rules::in_force(context, action.kind(), &policy_namespaces).await?;
    }
    let signer_diff = draft.signer_diff.as_ref().unwrap_or(&draft.diff);
    check_diff_size(&draft.diff)?;
    check_diff_size(signer_diff)?;
    let share_output = request.spec.share_output;
    let change = json!([context.cluster, action.kind(), target, draft.target_uid, draft.assumes, share_output, rules]);
    let escaped = |lines: &[String]| lines.iter().map(|line| text::escape(line).into_owned()).collect();
    let signer_diff = escaped(signer_diff);
    let plan = Plan {
        action: action.kind(),
        summary: text::escape(&draft.summary).into(),
        target: target.clone(),
        target_uid: draft.target_uid.clone(),
        writes: draft.writes.iter().map(ToString::to_string).chain(draft.later_writes.iter().cloned()).collect(),
        diff: escaped(&draft.diff),
        privileges: escaped(&draft.privileges),
        pods_affected: draft.pods.len().try_into().unwrap_or(u32::MAX),
        pods: escaped(&draft.pods[..draft.pods.len().min(PODS_NAMED)]),
        warnings: escaped(&draft.warnings),
        choices: draft.choices.clone(),
        dry_run: if planner.rehearsed() { "Accepted by the API server." } else { "Not possible for this action." }
            .into(),
        share_output,
    };
    let digest = Statement::new("digest", json!([change, uid, draft.writes]));
    Ok(Derived { plan, signer_diff, draft, rules, digest, likeness: Statement::new("likeness", change) })
}

/// The request's target, if this install lets the request act on it.
pub fn target_in_reach(config: &Config, request: &RemediationRequest) -> Result<ObjectRef, Halt> {
    let (kind, own_namespace) = (request.spec.action.kind(), request.namespace().unwrap_or_default());
    let Some(settings) = config.enabled(kind) else {
        return refuse(
            "ActionDisabled",
            format!("{kind} is disabled; ask an administrator to set actions.{kind}.enabled=true in the chart"),
        );
    };
    if request.spec.share_output && request.spec.action.is_interactive() {
        return refuse("SharedShell", "only a person who has read a shell's transcript shares it; remove shareOutput");
    }
    let target = request.spec.action.target(&own_namespace)?;
    if let Err(advice) = config.check_reach(&own_namespace, target.namespace.as_deref()) {
        return refuse("OutOfScope", advice);
    }
    match &target.namespace {
        Some(namespace) if config.is_own_namespace(namespace) => refuse(
            "OwnNamespace",
            format!("{} belongs to Countersign, and no action may touch it", text::quote(namespace)),
        ),
        Some(namespace) if !settings.namespaces.is_empty() && !settings.namespaces.contains(namespace) => refuse(
            "ActionDisabled",
            format!(
                "{kind} is disabled in {}; ask an administrator to add it to actions.{kind}.namespaces",
                text::quote(namespace)
            ),
        ),
        _ => Ok(target),
    }
}
