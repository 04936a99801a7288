//! Who may sign, and what a list of signatures amounts to.

mod person;

use chrono::{DateTime, Utc};
use countersign_crds::{Approval, Decision, Identity, Signature, Terms, text};

pub use self::person::{get_username_group, same_person};
use crate::{
    config::Signers,
    context::Context,
    keys::{Keys, NoRandomness},
    seal::Statement,
};

/// The administrator on k3s and of OpenShift's installer: the only `system:` name that a person holds.
const CLUSTER_ADMINISTRATOR: &str = "system:admin";
const IDENTITY_PURPOSE: &str = "signer identity";

/// Why a user's signature does not count, whatever RBAC says.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Ineligible {
    #[error("the requester cannot sign its own request; ask another person to sign it")]
    Requester,
    #[error("only a person can sign, and {0} is a ServiceAccount or another system identity; sign as yourself")]
    System(String),
    #[error("only a person can sign, and the chart's signers.allow and signers.deny say that {0} is none")]
    NoPerson(String),
    #[error(
        "only a person can sign, and {0} has the default session name that programs get too; set role_session_name in your AWS profile, and use that profile in place of --role-arn"
    )]
    UnnamedSession(String),
    #[error("a CountersignPolicy needs signers from one of the groups {0}; ask one of their members")]
    Outsider(String),
}

/// Whether `user` is a person other than the requester.
pub fn check_person(settings: &Signers, user: &Identity, requester: &Identity) -> Result<(), Ineligible> {
    let name = &user.username;
    let in_system_group = ["system:serviceaccounts", "system:nodes", "system:unauthenticated"]
        .iter()
        .any(|group| user.groups.iter().any(|own| own == group));
    let has_system_name = name.starts_with("system:") && name != CLUSTER_ADMINISTRATOR;
    let is_listed = |patterns: &[String]| patterns.iter().any(|pattern| glob_matches(pattern, name));
    if same_person(user, requester) {
        Err(Ineligible::Requester)
    } else if name.is_empty() || has_system_name || in_system_group {
        Err(Ineligible::System(text::quote(name)))
    } else if !is_listed(&settings.deny) && (settings.allow.is_empty() || is_listed(&settings.allow)) {
        Ok(())
    } else if name.contains("/botocore-session-") || name.ends_with("/EKSGetTokenAuth") {
        Err(Ineligible::UnnamedSession(text::quote(name)))
    } else {
        Err(Ineligible::NoPerson(text::quote(name)))
    }
}

/// Whether `user` is in the groups that the terms ask for.
pub fn check_groups(terms: &Terms, user: &Identity) -> Result<(), Ineligible> {
    match terms.signer_groups.iter().find(|any_of| !any_of.iter().any(|group| user.groups.contains(group))) {
        Some(missing) => Err(Ineligible::Outsider(text::quote_all(missing))),
        None => Ok(()),
    }
}

fn glob_matches(pattern: &str, name: &str) -> bool {
    let (pattern, name) = (pattern.to_lowercase(), name.to_lowercase());
    let mut parts = pattern.split('*');
    let Some(mut rest) = name.strip_prefix(parts.next().unwrap_or_default()) else { return false };
    let Some(last) = parts.next_back() else { return rest.is_empty() };
    for part in parts {
        let Some((_, after)) = rest.split_once(part) else { return false };
        rest = after;
    }
    rest.ends_with(last)
}

/// What the signatures amount to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Open { decide_by: DateTime<Utc> },
    Approved { start_by: DateTime<Utc> },
    Denied,
}

/// A signature whose seal is valid.
#[derive(Clone, Debug)]
pub struct VerifiedSignature {
    /// As the Approval holds it.
    pub stored: Signature,
    /// The signer's complete identity. Agents can read Approvals, so only its username is stored in clear.
    pub identity: Identity,
}

impl VerifiedSignature {
    /// A signature that is not sealed yet.
    pub fn new(
        identity: &Identity,
        decision: Decision,
        comment: String,
        time: DateTime<Utc>,
        keys: &Keys,
    ) -> Result<Self, NoRandomness> {
        let stored = Signature {
            signer: Identity { username: identity.username.clone(), ..Identity::default() },
            encrypted_identity: keys.encrypt(IDENTITY_PURPOSE, serde_json::json!(identity).to_string().into())?,
            decision,
            comment,
            time,
            seal: String::new(),
        };
        Ok(Self { stored, identity: identity.clone() })
    }
}

/// The signatures that admission sealed for this very Approval.
pub fn genuine(approval: &Approval, context: &Context) -> Vec<VerifiedSignature> {
    let verify = |signature: &Signature| {
        if !Statement::signature(approval, signature).bears(&signature.seal, &context.keys) {
            return None;
        }
        let identity = match signature.encrypted_identity.as_str() {
            // Version 0.1.0 stored the identity in clear.
            "" => signature.signer.clone(),
            encrypted => serde_json::from_slice(&context.keys.decrypt(IDENTITY_PURPOSE, encrypted)?).ok()?,
        };
        Some(VerifiedSignature { stored: signature.clone(), identity })
    };
    approval.spec.signatures.iter().filter_map(verify).collect()
}

/// Counts each person once. `spec.decision` plays no part.
pub fn count(terms: &Terms, signatures: &[VerifiedSignature]) -> Verdict {
    if signatures.iter().any(|signature| signature.stored.decision == Decision::Denied) {
        return Verdict::Denied;
    }
    let mut people: Vec<&VerifiedSignature> = Vec::new();
    for signature in signatures {
        let known = people.iter().any(|earlier| same_person(&earlier.identity, &signature.identity));
        if signature.stored.decision == Decision::Approved && signature.stored.time <= terms.decide_by && !known {
            people.push(signature);
        }
    }
    match people.iter().map(|signature| signature.stored.time).max() {
        Some(last) if people.len() >= terms.quorum as usize => {
            Verdict::Approved { start_by: last + terms.start_within.delta() }
        }
        _ => Verdict::Open { decide_by: terms.decide_by },
    }
}

#[cfg(test)]
pub mod tests {
    use countersign_crds::Span;

    use super::*;

    pub fn user(name: &str, groups: &[&str]) -> Identity {
        Identity { username: name.into(), groups: groups.iter().map(|&it| it.into()).collect(), ..Default::default() }
    }

    pub fn at(seconds: i64) -> DateTime<Utc> {
        DateTime::from_timestamp_secs(seconds).unwrap()
    }

    pub fn signature(name: &str, decision: Decision, time: DateTime<Utc>) -> VerifiedSignature {
        let stored = Signature {
            signer: user(name, &[]),
            encrypted_identity: String::new(),
            decision,
            comment: String::new(),
            time,
            seal: String::new(),
        };
        VerifiedSignature { identity: user(name, &[]), stored }
    }

    #[test]
    fn only_a_person_other_than_the_requester_is_eligible() {
        let settings = Signers {
            quorum: 1,
            allow: vec!["*@example.com".into(), "system:*".into()],
            deny: vec!["ci-*-bot@*".into()],
        };
        for (case, name, groups, eligible) in [
            ("a person", "alice@example.com", &[][..], true),
            ("the requester", "agent@example.com", &[], false),
            ("the requester in capitals", "Agent@Example.com", &[], false),
            ("a ServiceAccount that the chart allows", "system:serviceaccount:a:b", &[], false),
            ("the administrator of k3s", "system:admin", &["system:masters"], true),
            ("a lookalike of that", "system:administrator", &[], false),
            ("a node under another name", "ip-1@example.com", &["system:nodes"], false),
            ("a denied robot", "ci-eu-bot@example.com", &[], false),
            ("a robot's lookalike", "ci-bot@example.com", &[], true),
            ("someone not allowed", "alice@example.com.evil", &[], false),
        ] {
            assert_eq!(
                check_person(&settings, &user(name, groups), &user("agent@example.com", &[])).is_ok(),
                eligible,
                "{case}"
            );
        }
    }

    #[test]
    fn a_signer_needs_a_group_from_every_policy() {
        let terms =
            Terms { signer_groups: vec![vec!["sre".into(), "dba".into()], vec!["eu".into()]], ..Default::default() };
        assert!(check_groups(&terms, &user("a", &["dba", "eu"])).is_ok());
        assert!(check_groups(&terms, &user("a", &["sre", "dba"])).is_err());
    }

    #[test]
    fn counts_distinct_people_who_signed_in_time() {
        use Decision::{Approved, Denied};
        let terms =
            |quorum| Terms { quorum, decide_by: at(100), start_within: Span::seconds(10), ..Default::default() };
        let open = Verdict::Open { decide_by: at(100) };
        for (case, quorum, signed, want) in [
            ("nobody, whatever the quorum", 0, vec![], open),
            ("one person twice", 2, vec![("a", Approved, 1), ("A", Approved, 2)], open),
            ("two people", 2, vec![("a", Approved, 1), ("b", Approved, 5)], Verdict::Approved { start_by: at(15) }),
            ("one too late", 2, vec![("a", Approved, 1), ("b", Approved, 101)], open),
            ("one denial", 1, vec![("a", Approved, 1), ("b", Denied, 2)], Verdict::Denied),
        ] {
            let signatures: Vec<_> =
                signed.into_iter().map(|(name, said, time)| signature(name, said, at(time))).collect();
            assert_eq!(count(&terms(quorum), &signatures), want, "{case}");
        }
    }
}
