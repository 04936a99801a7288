//! Node classes and pools that cannot launch anything.

use serde::{Deserialize, de::IgnoredAny};

use super::{Fleet, schema::Pool};
use crate::{
    Finding, Ref, Report, View, Words, codes, group_by, ident,
    model::{Conditions, Generic, Kind},
    words,
};

codes! {
    NODE_CLASS_NOT_READY = "NodeClassNotReady", Critical,
        "A pool's EC2NodeClass is missing, is not ready, or has resolved no subnets, security groups, AMIs or profile.",
        "Correct the class, or the tags and IAM rights by which Karpenter finds what it names.";
    NODE_POOL_NOT_READY = "NodePoolNotReady", Critical,
        "A pool is not ready, so Karpenter leaves it out.",
        "Correct what its condition names, in the pool or its node class.";
}

/// Time for Karpenter to resolve something new.
const SETTLING: chrono::TimeDelta = chrono::TimeDelta::minutes(2);

#[derive(Default, Deserialize)]
#[serde(default)]
struct Body {
    status: Resolved,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Resolved {
    subnets: Option<Vec<IgnoredAny>>,
    security_groups: Option<Vec<IgnoredAny>>,
    amis: Option<Vec<IgnoredAny>>,
    instance_profile: String,
}

/// Reports, and returns the pools that can launch nothing.
pub(super) fn report<'a>(view: View<'a>, fleet: &Fleet<'a>, report: &mut Report<'_>) -> Vec<&'a str> {
    let mut blocked = Vec::new();
    let on_aws = |pool: &&Pool<'_>| {
        // v1beta1 lets the reference leave its kind out.
        pool.object.kind == Kind::NodePool
            && view.is_installed(Kind::Ec2NodeClass)
            && pool.class.kind.or("EC2NodeClass") == "EC2NodeClass"
    };
    for (name, pools) in group_by(fleet.pools().iter().filter(on_aws), |pool| pool.class.name.as_str()) {
        let users = Words::list(pools.iter().map(|pool| Ref::from(pool.object)), 3);
        let class = Ref::new("EC2NodeClass", "", name);
        let found = |state: Words| {
            let summary = words!("{} {}, so {} can launch no node.", class, state, users);
            Finding::new(NODE_CLASS_NOT_READY, pools[0].object, summary).weight(u32::MAX)
        };
        let finding = match view.object(Kind::Ec2NodeClass, "", name) {
            Ok(None) => Some(
                found(words!("does not exist")).fix(words!("Create the class, or correct the pool's nodeClassRef.")),
            ),
            Ok(Some(object)) => view.decode::<Body>(vec![object]).first().and_then(|(object, body)| {
                let (state, fix) = unready(view, object, &body.status)?;
                Some(with_failures(found(state).cause(class.clone()).fix(fix), object))
            }),
            Err(_) => None,
        };
        if let Some(finding) = finding {
            blocked.extend(pools.iter().map(|pool| pool.name()));
            report.add(finding);
        }
    }
    for pool in fleet.pools() {
        if pool.object.kind == Kind::Provisioner && !pool.class.name.is_empty() {
            view.not_checked("v1alpha5 node templates", "NotSupported");
        }
        if !blocked.contains(&pool.name()) && pool.object.conditions.of("Ready").is_some_and(|it| it.is_false()) {
            let failing = pool.object.conditions.iter().filter(|it| it.is_false() && it.r#type != "Ready");
            let failing = Words::list(failing.map(|it| ident(&it.r#type)), 3);
            let why = if failing.is_empty() { failing } else { words!(" ({} false)", failing) };
            let summary = words!("{} is not ready{}, so it launches no node.", Ref::from(pool.object), why);
            report.add(with_failures(
                Finding::new(NODE_POOL_NOT_READY, pool.object, summary).weight(u32::MAX),
                pool.object,
            ));
            blocked.push(pool.name());
        }
    }
    blocked
}

fn with_failures(finding: Finding, object: &Generic) -> Finding {
    let failures = object.conditions.iter().filter(|it| it.is_false() && !it.r#type.ends_with("Deprecated"));
    failures.fold(finding, |finding, it| finding.quote(words!("condition {}", it.r#type), &it.message))
}

/// What is wrong with a class, and the fix.
fn unready(view: View<'_>, class: &Generic, resolved: &Resolved) -> Option<(Words, Words)> {
    let ready = class.conditions.of("Ready");
    let new = view.age(class.meta.creation_timestamp).is_some_and(|age| age < SETTLING);
    if ready.is_some_and(|it| it.is_true()) || (new && !ready.is_some_and(|it| it.is_false())) {
        return None;
    }
    let none = |list: &Option<Vec<IgnoredAny>>| list.as_ref().is_none_or(Vec::is_empty);
    let needs = [
        ("SubnetsReady", none(&resolved.subnets), "subnets", "subnetSelectorTerms"),
        ("SecurityGroupsReady", none(&resolved.security_groups), "security groups", "securityGroupSelectorTerms"),
        ("AMIsReady", none(&resolved.amis), "AMIs", "amiSelectorTerms"),
        ("InstanceProfileReady", resolved.instance_profile.is_empty(), "instance profile", "role"),
    ];
    let lacking = Vec::from_iter(
        needs.iter().filter(|(condition, empty, ..)| class.conditions.of(condition).map_or(*empty, |it| it.is_false())),
    );
    if lacking.is_empty() {
        return ready.map(|_| (words!("is not ready"), NODE_CLASS_NOT_READY.fix.into()));
    }
    let fields = Words::list(lacking.iter().map(|need| need.3), 4);
    Some((
        words!("has found no {}", Words::join(lacking.iter().map(|need| need.2), ", no ")),
        words!(
            "Check its {} against what exists in AWS, and Karpenter's IAM rights. A change drifts its nodes.",
            fields
        ),
    ))
}
