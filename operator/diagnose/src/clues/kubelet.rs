//! Reads the messages of the kubelet and the container runtime.

use super::{between, has_any, pattern};

/// Something that a pod names and the kubelet did not find.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Absent<'a> {
    /// ConfigMap or Secret.
    pub kind: &'static str,
    /// Its name. A message about a volume's key names only the volume.
    pub name: Option<&'a str>,
    /// The key, if the object itself exists.
    pub key: Option<&'a str>,
}

/// Reads a `FailedMount` or `CreateContainerConfigError` message.
pub fn absent(message: &str) -> Option<Absent<'_>> {
    let kind = |word: &str| if word.starts_with(['c', 'C']) { "ConfigMap" } else { "Secret" };
    if let Some(found) = pattern!(r#"(configmap|secret)s? "([^"]+)" not found"#).captures(message) {
        let (_, [word, name]) = found.extract();
        return Some(Absent { kind: kind(word), name: Some(name), key: None });
    }
    if let Some(found) = pattern!(r"couldn't find key (\S+) in (ConfigMap|Secret) [^/]+/(\S+)").captures(message) {
        let (_, [key, word, name]) = found.extract();
        return Some(Absent { kind: kind(word), name: Some(name), key: Some(key) });
    }
    let (_, [word, key]) = pattern!(r"non-existent (config|secret) key: ([-\w.]+)").captures(message)?.extract();
    Some(Absent { kind: kind(word), name: None, key: Some(key) })
}

/// Why an image could not be pulled, and what to do, if the runtime's message tells.
pub fn pull_failure(message: &str) -> Option<(&'static str, &'static str)> {
    let message = message.to_ascii_lowercase();
    let known: [(&[&str], _, _); 8] = [
        (
            &["no match for platform", "no matching manifest"],
            "it is not built for the node's platform",
            "Publish it for that platform, or select other nodes.",
        ),
        (
            &["toomanyrequests", "too many requests", "qps exceeded"],
            "pulls are being rate-limited",
            "Pull with credentials or through a mirror.",
        ),
        (
            &["x509", "http response to https"],
            "the node does not trust the registry's TLS",
            "Repair the registry's certificate, or have the nodes trust it.",
        ),
        (
            &["no such host", "server misbehaving", "name resolution"],
            "the registry's host name does not resolve",
            "Check the image's name and tag, then the node's DNS.",
        ),
        (
            &["i/o timeout", "connection refused", "unreachable", "deadline exceeded"],
            "the registry does not answer",
            "Check the image's name, and the node's route to the registry.",
        ),
        (
            &["unauthorized", "denied", "forbidden", "authorization failed", "no basic auth"],
            "the registry refuses access, or has no such repository",
            "Check the repository's name and the pod's imagePullSecrets.",
        ),
        (&["no space left"], "the node's disk is full", "Free space on the node."),
        (
            &["not found", "manifest unknown"],
            "the registry has no such image or tag",
            "Correct the tag, or push the image.",
        ),
    ];
    known.into_iter().find_map(|(phrases, why, fix)| has_any(&message, phrases).then_some((why, fix)))
}

/// The program that the runtime could not execute.
pub fn unrunnable(message: &str) -> Option<&str> {
    between(message, "exec: \"", "\"")
}

/// What an exit code means by convention.
pub fn exit_meaning(code: i32) -> Option<&'static str> {
    Some(match code {
        126 => "command not executable",
        127 => "command not found",
        132 => "SIGILL, an illegal instruction",
        134 => "SIGABRT, it aborted",
        137 => "SIGKILL, not reported as a memory kill",
        139 => "SIGSEGV, a segmentation fault",
        143 => "SIGTERM",
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_the_reasons_for_a_failed_pull_apart() {
        for (message, want) in [
            ("failed to resolve reference \"a/b:1\": a/b:1: not found", "no such image"),
            ("pull access denied, repository does not exist or may require authorization", "refuses access"),
            ("429 Too Many Requests - Server message: toomanyrequests", "rate-limited"),
            ("no match for platform in manifest: not found", "platform"),
            ("tls: failed to verify certificate: x509: certificate signed by unknown authority", "TLS"),
        ] {
            assert!(pull_failure(message).unwrap().0.contains(want), "{message}");
        }
        assert_eq!(pull_failure("Back-off pulling image \"a\""), None);
    }
}
