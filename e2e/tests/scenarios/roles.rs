//! What the chart's roles allow.

use anyhow::ensure;
use countersign_e2e::{Result, User, scenario};

/// `question` is what follows `kubectl auth can-i`.
fn expect(user: &User, allowed: bool, questions: &[&str]) -> Result<()> {
    for question in questions {
        let answer = user.kubectl("auth can-i").words(question).output()?;
        ensure!(
            answer.stdout.starts_with(if allowed { "yes" } else { "no" }),
            "may {} {question}? {answer:?}",
            user.name
        );
    }
    Ok(())
}

#[test]
fn each_role_allows_its_job_and_no_more() -> Result<()> {
    scenario("roles", |s| {
        let rollback = "approve remediationrequests --subresource rollback";
        let node_debug = "approve remediationrequests --subresource nodedebug -A";
        let audit = "list configmaps -n countersign-system";
        expect(&s.agent, true, &["investigate pods --subresource log -A", "create remediationrequests"])?;
        expect(
            &s.agent,
            false,
            &["get pods", "investigate secrets", "get transcripts", "patch approvals", rollback, audit],
        )?;
        expect(&s.agent, false, &["delete investigations", "patch remediationrequests --subresource status"])?;
        expect(&s.agent2, true, &["investigate pods", "investigate nodes -A", "get namespace/kube-system -A"])?;
        expect(&s.agent2, false, &["investigate pods -n default"])?;
        expect(&s.bob, true, &[rollback, "patch approvals", "get podtranscripts"])?;
        expect(&s.bob, false, &[node_debug, "create remediationrequests"])?;
        expect(&s.alice, true, &[node_debug, audit])?;
        expect(&s.alice, false, &["list configmaps", "get secrets -n countersign-system"])?;
        expect(&s.service_account("robot")?, false, &["get approvals"])
    })
}
