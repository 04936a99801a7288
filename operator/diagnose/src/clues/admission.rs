//! Reads why the API server refused a request.

use super::{between, has_any, pattern};

/// Why a controller could not create a pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal<'a> {
    /// This quota has no room.
    QuotaExceeded(&'a str),
    /// This quota, and the requests or limits that it insists on.
    QuotaNeeds(&'a str, &'a str),
    /// A LimitRange.
    LimitRange,
    /// This Pod Security level.
    PodSecurity(&'a str),
    /// An object of this kind and name does not exist.
    Missing(&'static str, &'a str),
    /// This webhook did not answer.
    WebhookDown(&'a str),
    /// This webhook or policy said no.
    Denied(&'a str),
    /// Anything else.
    Other,
}

/// Reads a `FailedCreate` message.
pub fn refusal(message: &str) -> Refusal<'_> {
    let after = |open, close| between(message, open, close);
    let needs = || Some(Refusal::QuotaNeeds(after("failed quota: ", ":")?, message.split_once("must specify ")?.1));
    let account = || after("error looking up service account ", ":")?.split_once('/').map(|(_, name)| name);
    // A template's own limit cannot be below its request, so such a limit is a LimitRange's default.
    let limit_range = [
        "usage per Container",
        "usage per Pod",
        "usage per PersistentVolumeClaim",
        "limit to request ratio per",
        "less than or equal to cpu limit",
        "less than or equal to memory limit",
    ];
    None.or_else(|| after("failed calling webhook \"", "\"").map(Refusal::WebhookDown))
        .or_else(|| {
            after("admission webhook \"", "\"").or(after("ValidatingAdmissionPolicy '", "'")).map(Refusal::Denied)
        })
        .or_else(|| after("exceeded quota: ", ",").map(Refusal::QuotaExceeded))
        .or_else(needs)
        .or_else(|| after("violates PodSecurity \"", "\"").map(Refusal::PodSecurity))
        .or_else(|| account().map(|name| Refusal::Missing("ServiceAccount", name)))
        .or_else(|| after("no PriorityClass with name ", " ").map(|name| Refusal::Missing("PriorityClass", name)))
        .or_else(|| after("RuntimeClass \"", "\" not found").map(|name| Refusal::Missing("RuntimeClass", name)))
        .or_else(|| has_any(message, &limit_range).then_some(Refusal::LimitRange))
        .unwrap_or(Refusal::Other)
}

/// A call that RBAC refused to a ServiceAccount.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Forbidden<'a> {
    /// The ServiceAccount's namespace.
    pub namespace: &'a str,
    /// Its name.
    pub account: &'a str,
    /// What it tried.
    pub verb: &'a str,
    /// On what.
    pub resource: &'a str,
}

/// Finds the API server's own wording in a client's log line, also where JSON has escaped its quotes.
pub fn forbidden(line: &str) -> Option<Forbidden<'_>> {
    let wording =
        pattern!(r#"system:serviceaccount:([-a-z0-9]+):([-a-z0-9.]+)\\*" cannot ([a-z]+) resource \\*"([-a-z0-9./]+)"#);
    let (_, [namespace, account, verb, resource]) = wording.captures(line)?.extract();
    Some(Forbidden { namespace, account, verb, resource })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_webhook_that_speaks_of_quotas_is_still_a_webhook() {
        let message = r#"admission webhook "cost.example.com" denied the request: exceeded quota: gold, sorry"#;
        assert_eq!(refusal(message), Refusal::Denied("cost.example.com"));
    }

    #[test]
    fn a_request_above_a_default_limit_is_about_the_limit_range() {
        let message = r#"Pod "a" is invalid: spec.containers[0].resources.requests: Invalid value: "700m": must be less than or equal to cpu limit of 500m"#;
        assert_eq!(refusal(message), Refusal::LimitRange);
    }

    #[test]
    fn reads_a_refusal_inside_json() {
        let line = r#"{"message":"User \"system:serviceaccount:a:b\" cannot get resource \"pods/log\" in API group"}"#;
        assert_eq!(
            forbidden(line),
            Some(Forbidden { namespace: "a", account: "b", verb: "get", resource: "pods/log" })
        );
    }
}
