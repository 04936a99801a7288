//! Decides whether two authenticated identities are one person. Requester and signers are compared by this rule alone.

use countersign_crds::Identity;

/// AWS reserves this prefix for the roles of IAM Identity Center, which names each session after its user.
const IDENTITY_CENTER_PREFIX: &str = "AWSReservedSSO_";

/// True if the usernames, the AWS session names or the UIDs are equal.
///
/// On EKS the UID identifies the IAM role. A caller of `sts:AssumeRole` chooses its session name, so all sessions of
/// such a role are one person. The sessions of an Identity Center role are told apart by name.
pub fn same_person(one: &Identity, other: &Identity) -> bool {
    // Identity providers treat `Alice@example.com` and `alice@example.com` as one account.
    if one.username.to_lowercase() == other.username.to_lowercase() {
        return true;
    }
    let same_uid = one.uid.is_some() && one.uid == other.uid;
    let (Some(one), Some(other)) = (RoleSession::parse(one), RoleSession::parse(other)) else { return same_uid };
    let same_role = same_uid || (one.account, one.role) == (other.account, other.role);
    one.name == other.name || (same_role && !one.role.starts_with(IDENTITY_CENTER_PREFIX))
}

/// The part of `username` that its holder cannot choose: without the name of a ServiceAccount, since whoever can create
/// one can create many, and without a session name that the caller of `sts:AssumeRole` picked.
pub fn get_username_group(username: &str) -> &str {
    let is_chosen_session =
        username.split_once(":assumed-role/").is_some_and(|(_, path)| !path.starts_with(IDENTITY_CENTER_PREFIX));
    let separator = match username {
        _ if username.starts_with("system:serviceaccount:") => ':',
        _ if is_chosen_session => '/',
        _ => return username,
    };
    username.rsplit_once(separator).map_or(username, |(group, _)| group)
}

/// The parts of `arn:aws:sts::ACCOUNT:assumed-role/ROLE/NAME`.
struct RoleSession<'a> {
    account: &'a str,
    role: &'a str,
    name: String,
}

impl<'a> RoleSession<'a> {
    fn parse(identity: &'a Identity) -> Option<Self> {
        // An access entry can map the ARN to any username; the authenticator also reports it in `extra`.
        let arn = identity.extra.get("arn").and_then(|values| values.first()).unwrap_or(&identity.username);
        let (account, path) = arn.strip_prefix("arn:")?.split_once(":assumed-role/")?;
        let (role, name) = path.split_once('/')?;
        // The username template `{{SessionName}}` replaces `@` with `-`.
        Some(Self { account, role, name: name.to_lowercase().replace('@', "-") })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn user(username: &str, uid: Option<&str>) -> Identity {
        Identity { username: username.into(), uid: uid.map(Into::into), ..Identity::default() }
    }

    fn session(role: &str, name: &str) -> Identity {
        let uid = format!("aws-iam-authenticator:111122223333:AROA{role}");
        user(&format!("arn:aws:sts::111122223333:assumed-role/{role}/{name}"), Some(&uid))
    }

    fn with_username(identity: Identity, username: &str) -> Identity {
        Identity {
            extra: [("arn".into(), vec![identity.username.clone()])].into(),
            username: username.into(),
            ..identity
        }
    }

    #[test]
    fn get_username_group_drops_only_a_name_that_its_holder_chooses() {
        let identity_center = "arn:aws:sts::1:assumed-role/AWSReservedSSO_Admin_01/ana";
        for (username, expected) in [
            ("system:serviceaccount:shop:agent", "system:serviceaccount:shop"),
            ("arn:aws:sts::1:assumed-role/agent/7", "arn:aws:sts::1:assumed-role/agent"),
            (identity_center, identity_center),
            ("https://idp.example/#oidc:ana", "https://idp.example/#oidc:ana"),
        ] {
            assert_eq!(get_username_group(username), expected);
        }
    }

    #[test]
    fn same_person_compares_names_uids_and_role_sessions() {
        let (sso, other_sso) = ("AWSReservedSSO_Admin_01", "AWSReservedSSO_View_02");
        for (case, one, other, expected) in [
            ("another case", user("Ana@x", None), user("ana@x", None), true),
            ("no UIDs", user("ana", None), user("ben", None), false),
            ("a renamed account", user("ana", Some("7")), user("ana2", Some("7")), true),
            ("chosen session names", session("Deploy", "ana"), session("Deploy", "ben"), true),
            ("two plain roles", session("Deploy", "ana"), session("Audit", "ben"), false),
            ("two Identity Center users", session(sso, "ana@x"), session(sso, "ben@x"), false),
            ("one user in two roles", session(sso, "ana@x"), session(other_sso, "ana-x"), true),
            (
                "mapped usernames",
                with_username(session(sso, "ana"), "a"),
                with_username(session(sso, "ben"), "b"),
                false,
            ),
            ("mapped, in two roles", with_username(session(sso, "ana"), "a"), session(other_sso, "ana"), true),
            ("a lookalike role", session("xAWSReservedSSO_A", "ana"), session("xAWSReservedSSO_A", "ben"), true),
        ] {
            assert_eq!([same_person(&one, &other), same_person(&other, &one)], [expected; 2], "{case}");
        }
    }
}
