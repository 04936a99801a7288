//! Calls that the API server forbids a pod to make.

use super::prelude::*;
use crate::clues::admission;

/// What to change if this log line is such a refusal.
pub fn denied<'a>(world: &World<'a>, patient: &Patient<'a>, line: &str) -> Option<Fault> {
    let (namespace, account) = (patient.namespace(), patient.pod.spec.service_account());
    let call = admission::forbidden(line).filter(|call| (call.namespace, call.account) == (namespace, account))?;
    let is_ours =
        |it: &Subject| it.kind == "ServiceAccount" && it.name == account && it.namespace.or(namespace) == namespace;
    let bindings = world.browse(Kind::RoleBinding, namespace).into_iter().filter_map(|it| it.downcast::<RoleBinding>());
    let bound: Vec<_> = bindings.filter(|it| it.role_ref.kind == "Role" && it.subjects.iter().any(is_ours)).collect();
    let summary = words!(
        "the API server forbids its ServiceAccount {} to {} {} (RBAC).",
        ident(account),
        ident(call.verb),
        ident(call.resource)
    );
    let fault = patient.fault(API_ACCESS_DENIED, summary).because(Ref::new("ServiceAccount", namespace, account));
    let roles: Vec<_> = bound.iter().filter_map(|it| world.get::<Role>(namespace, &it.role_ref.name)).collect();
    let covers = |listed: &[Str], wanted: &str| listed.iter().any(|it| it == "*" || it == wanted);
    let grants = |rule: &Rule| {
        covers(&rule.verbs, call.verb) && covers(&rule.resources, call.resource) && rule.resource_names.is_empty()
    };
    let group = between(line, "in API group ", " ").unwrap_or_default().trim_matches(['"', '\\']);
    let here = line
        .split_once("in the namespace ")
        .is_some_and(|(_, rest)| rest.trim_start_matches(['"', '\\']).split(['"', '\\']).next() == Some(namespace));
    let mended = here
        && roles.iter().flat_map(|role| role.rules.iter()).any(|rule| grants(rule) && covers(&rule.api_groups, group));
    Some(
        match (&bound[..], &roles[..]) {
            _ if !here => fault.and("The call reaches beyond its namespace, where a Role here cannot help."),
            (_, [role]) => {
                let rules = role.rules.iter().take(3).map(|rule| {
                    words!(
                        "{} on {} in API group {}",
                        names(&rule.verbs),
                        names(&rule.resources),
                        names(&rule.api_groups)
                    )
                });
                fault.because(Ref::from(*role)).and(words!(
                    "Its Role {} allows only {}.",
                    role.meta.name,
                    Words::join(rules, "; ")
                ))
            }
            ([binding], []) if world.sees(Kind::Role, namespace) => fault.because(Ref::from(*binding)).and(words!(
                "RoleBinding {} names Role {}, which does not exist.",
                binding.meta.name,
                binding.role_ref.name
            )),
            _ => fault,
        }
        .mended(mended),
    )
}
