//! Claims that never become nodes.

use std::collections::BTreeMap;

use chrono::TimeDelta;

use super::{Fleet, schema::Claim};
use crate::{Finding, Report, View, codes, count, group_by, model::Event, words};

codes! {
    NODE_LAUNCH_FAILING = "NodeLaunchFailing", Critical,
        "The cloud keeps refusing to launch a pool's nodes: for capacity, quota, IAM, the network or the image. If \
         other launches succeed meanwhile, this is a Warning.",
        "Correct what the cloud's error names.";
    NOT_REGISTERED = "NodeClaimNotRegistered", Critical,
        "An instance was launched more than 7 minutes ago and has not joined the cluster.",
        "Check that the node's role may join the cluster, that it reaches the API server, and its user data. The \
         instance's console output tells which.";
    NOT_INITIALIZED = "NodeClaimNotInitialized", Critical,
        "A node joined more than 10 minutes ago and is still not ready for pods.",
        "Run Diagnose on the node. Look for a network plugin that does not start, a startup taint that nothing removes, \
         or a missing device plugin.";
    STAYS_DRIFTED = "NodesStayDrifted", Info,
        "Nodes have differed from their pool or class for more than a day without being replaced.",
        "Look for a disruption budget, PodDisruptionBudget or do-not-disrupt pod that holds them. Replacing them restarts \
         their pods.";
}

/// Fewer failed launches in the last half hour are a blip, unless a claim is stuck.
const REPEATED: u32 = 3;
const RECENT: TimeDelta = TimeDelta::minutes(30);

/// Marks in the cloud's error, what they mean, and the fix. The first that fits wins, as capacity errors wrap others.
const REFUSALS: [(&[&str], &str, &str); 6] = [
    (
        &[
            "Unauthorized",
            "AccessDenied",
            "not authorized",
            "AuthorizationFail",
            "ServiceLinkedRole",
            "SLRCreation",
            "InstanceProfile",
        ],
        "an IAM error",
        "Give Karpenter's role the action that the error names, and check the node's instance profile.",
    ),
    (
        &["InsufficientFreeAddresses", "VPCMismatch", "InvalidSubnet", "InvalidGroup", "SubnetResolution"],
        "a network error",
        "Check that the class's subnets have free addresses and share a VPC with its security groups.",
    ),
    (
        &["VcpuLimit", "VCPULimit", "Quota", "MaxSpotInstanceCount", "MaxFleetCount"],
        "an account quota",
        "Raise the quota, or allow instance families or capacity types that count against another.",
    ),
    (&["InvalidAMI", "AMINotFound"], "a bad machine image", "Correct the class's amiSelectorTerms."),
    (
        &["nsufficient", "UnfulfillableCapacity"],
        "a lack of capacity",
        "Allow more instance types, zones or capacity types. Spot costs interruptions, and on-demand money.",
    ),
    (&[""], "an error", NODE_LAUNCH_FAILING.fix),
];

fn refusal(reason: &str, message: &str) -> usize {
    let fits = |marks: &[&str]| marks.iter().any(|mark| reason.contains(mark) || message.contains(mark));
    REFUSALS.iter().position(|(marks, ..)| fits(marks)).unwrap_or(REFUSALS.len() - 1)
}

/// A pool's failed launches of one cause.
#[derive(Default)]
struct Refused<'a> {
    attempts: u32,
    stuck: usize,
    message: &'a str,
}

/// Reports, and returns the pools whose nodes do not come.
pub(super) fn report<'a>(view: View<'a>, fleet: &Fleet<'a>, report: &mut Report<'_>) -> Vec<&'a str> {
    let live = fleet.claims().iter().filter(|claim| !claim.object.meta.is_deleting());
    let stuck = live.clone().filter_map(|claim| {
        let (stage, since) = claim.waits_for()?;
        let minutes = match stage {
            "Launched" => 3,
            // Karpenter gives up, and deletes the claim, after 15.
            "Registered" => 7,
            _ => 10,
        };
        Some((stage, view.now() - since, claim)).filter(|(_, age, _)| *age > TimeDelta::minutes(minutes))
    });
    let (mut refused, mut blocked) = (refusals_in_events(view, fleet), Vec::new());
    for ((pool, stage), claims) in group_by(stuck, |(stage, _, claim)| (claim.pool(), *stage)) {
        blocked.push(pool);
        if stage != "Launched" {
            report.findings.extend(not_joined(fleet, &claims));
            continue;
        }
        for (_, _, claim) in claims {
            let (reason, message) = claim.condition(stage).map(|it| (&*it.reason, &*it.message)).unwrap_or_default();
            let refused = refused.entry((pool, refusal(reason, message))).or_default();
            (refused.stuck, refused.message) = (refused.stuck + 1, message);
        }
    }
    for ((pool, cause), Refused { attempts, stuck, message }) in refused {
        let how = match (stuck, attempts) {
            (1.., _) => words!("{} stuck", count(stuck, "claim")),
            (_, REPEATED..) => words!("{} in the last {}", count(attempts, "failure"), RECENT),
            _ => continue,
        };
        let fresh = |claim: &Claim<'_>| view.age(claim.object.meta.creation_timestamp).is_some_and(|age| age < RECENT);
        let recovers =
            stuck == 0 && live.clone().any(|claim| claim.pool() == pool && fresh(claim) && claim.holds("Launched"));
        let ((_, what, fix), name) = (REFUSALS[cause], fleet.pool_ref(pool));
        let summary = words!(
            "Launches of {} fail on {}: {}{}.",
            name,
            what,
            how,
            if recovers { ", though others succeed" } else { "" }
        );
        let mut finding =
            Finding::new(NODE_LAUNCH_FAILING, name, summary).fix(fix.into()).quote("launch error", message);
        if recovers {
            finding.severity = countersign_crds::Severity::Warning;
        } else {
            blocked.push(pool);
        }
        report.add(finding.weight(u32::MAX - 1));
    }

    let drifted = live.filter_map(|claim| {
        let condition = claim.condition("Drifted").filter(|it| it.is_true())?;
        Some((
            view.age(condition.last_transition_time).filter(|age| *age > TimeDelta::days(1))?,
            claim,
            &condition.reason,
        ))
    });
    for (pool, claims) in group_by(drifted, |(_, claim, _)| claim.pool()) {
        let Some((age, claim, reason)) = claims.iter().max_by_key(|(age, ..)| *age) else { continue };
        let name = fleet.pool_ref(pool);
        let summary =
            words!("{} has {} drifted for up to {} and not replaced.", name, count(claims.len(), "node"), age);
        report.add(Finding::new(STAYS_DRIFTED, claim.object, summary).cause(name).quote("condition Drifted", reason));
    }
    blocked
}

/// A claim that found no capacity is deleted at once, and only its event is left.
fn refusals_in_events<'a>(view: View<'a>, fleet: &Fleet<'a>) -> BTreeMap<(&'a str, usize), Refused<'a>> {
    let mut refused = BTreeMap::<_, Refused<'_>>::new();
    let events =
        if fleet.pools().is_empty() { Vec::new() } else { view.list_in::<Event>("default").unwrap_or_default() };
    for event in events {
        let about = &event.involved_object;
        let failed = event.reason == "InsufficientCapacityError" && matches!(&*about.kind, "NodeClaim" | "Machine");
        if failed && view.age(event.last_seen()).is_some_and(|age| age < RECENT) {
            let stem = about.name.rsplit_once('-').map_or("", |(stem, _)| stem);
            if let Some(pool) = fleet.pools().iter().find(|pool| pool.name() == stem) {
                let entry = refused.entry((pool.name(), refusal(&event.reason, &event.message))).or_default();
                (entry.attempts, entry.message) = (entry.attempts.saturating_add(event.times()), &event.message);
            }
        }
    }
    refused
}

fn not_joined(fleet: &Fleet<'_>, claims: &[(&'static str, TimeDelta, &Claim<'_>)]) -> Option<Finding> {
    let (stage, age, claim) = *claims.iter().max_by_key(|(_, age, _)| *age)?;
    let (code, state) = match stage {
        "Registered" => (NOT_REGISTERED, "launched but never joined the cluster"),
        _ => (NOT_INITIALIZED, "joined but never became ready for pods"),
    };
    let node = Some(&claim.node).filter(|node| !node.is_empty()).map(|node| words!(", node {}", node));
    let (pool, oldest) =
        (fleet.pool_ref(claim.pool()), words!("{}{}", claim.object.meta.name, node.unwrap_or_default()));
    let summary =
        words!("{} of {} {}; the oldest ({}) has waited {}.", count(claims.len(), "claim"), pool, state, oldest, age);
    let message = claim.condition(stage).map_or("", |condition| &condition.message);
    Some(
        Finding::new(code, claim.object, summary)
            .cause(pool)
            .weight(u32::MAX - 2)
            .quote(words!("condition {}", stage), message),
    )
}
