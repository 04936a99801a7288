//! What many scenarios need around a request: a rollback that is pending, a policy over it, and its audit.

use countersign_crds::Approval;
use countersign_e2e::{Result, Scenario, User, app, install};
use k8s_openapi::api::{apps::v1::Deployment, core::v1::ConfigMap};
use serde_json::{Value, json};

/// Deploys two revisions of `web`, and returns the action that goes back to the first.
pub fn undoable(s: &Scenario) -> Result<Value> {
    app::deploy(&s.admin, "web")?;
    s.admin.kubectl("set env deployment/web COLOUR=blue").ok()?;
    app::rolled_out(&s.admin, "deployment/web")?;
    Ok(json!({"rollback": {"target": {"kind": "Deployment", "name": "web"}, "toRevision": 1}}))
}

/// The entries of one audit chain about this scenario, oldest first.
pub fn audited(s: &Scenario, chain: &str) -> Result<Vec<Value>> {
    let segments = s.alice.within(install::NAMESPACE)?.list::<ConfigMap>(&format!("countersign.dev/audit={chain}"))?;
    let logs: String = segments.into_iter().filter_map(|segment| segment.data?.remove("log.jsonl")).collect();
    let mut entries = logs.lines().map(serde_json::from_str).collect::<Result<Vec<Value>, _>>()?;
    entries.retain(|entry| ["namespace", "name"].iter().any(|field| entry["resource"][field] == s.namespace));
    entries.sort_by_key(|entry| entry["seq"].as_u64());
    Ok(entries)
}

/// A pending rollback of a Deployment without pods. The request has the Deployment's name.
pub fn pending(s: &Scenario, requester: &User, name: &str) -> Result<Approval> {
    app::idle_with_two_revisions(&s.admin, name)?;
    requester.propose(name, app::undo(name))
}

pub fn rolled_back(s: &Scenario, name: &str) -> Result<bool> {
    let deployment = json!(s.admin.get::<Deployment>(name)?);
    Ok(deployment["spec"]["template"]["spec"]["containers"][0]["env"][0]["value"] == "db")
}

/// A policy for this scenario's namespace alone.
pub fn policy(s: &Scenario, mut spec: Value) -> Result<()> {
    spec["match"] = json!({"namespaces": [s.namespace]});
    s.delete_afterwards(&format!("countersignpolicy/{}", s.namespace));
    let policy = json!({"apiVersion": "countersign.dev/v1alpha1", "kind": "CountersignPolicy", "metadata": {"name": s.namespace}, "spec": spec});
    s.admin.apply(policy).ok().map(drop)
}
