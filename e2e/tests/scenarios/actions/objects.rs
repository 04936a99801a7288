//! `editConfigMap` and `delete`.

use anyhow::{Context, ensure};
use countersign_crds::{
    Approval,
    RequestPhase::{Stale, Succeeded},
};
use countersign_e2e::{
    Result, app,
    install::{self, AGENTS},
    scenario, wait_until,
};
use k8s_openapi::api::core::v1::{ConfigMap, Pod};
use serde_json::json;

use super::{carry_out, field, mentions, sign, sleeper, target};

#[test]
fn an_edit_shows_its_diff_and_confirms_no_guess() -> Result<()> {
    scenario("edit", |s| {
        let data = json!({"DB_PASSWORD": "hunter2", "app.ini": "pool=5\nhost=db\n", "old": "1"});
        let map = |name| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data});
        let (mut frozen, mut user) = (map("frozen"), sleeper("user"));
        frozen["immutable"] = json!(true);
        user["spec"]["containers"][0]["envFrom"] = json!([{"configMapRef": {"name": "settings"}}]);
        user["spec"]["schedulingGates"] = json!([{"name": "example.com/never"}]);
        s.admin.apply(json!({"apiVersion": "v1", "kind": "List", "items": [map("settings"), frozen, user]})).ok()?;

        let guess = |name, password| json!({"editConfigMap": {"name": name, "set": {"DB_PASSWORD": password}}});
        let right = s.agent.propose("right", guess("settings", "hunter2"))?;
        let wrong = json!(s.agent.propose("wrong", guess("settings", "hunter3"))?.spec.plan).to_string();
        ensure!(!wrong.contains("hunter") && wrong.contains("hidden"), "{wrong}");
        assert_eq!(json!(right.spec.plan).to_string(), wrong);
        s.agent.request("no", guess("frozen", "hunter2")).refused("is immutable")?;
        let audit = json!({"name": "countersign-audit-keys", "namespace": install::NAMESPACE, "remove": ["a"]});
        s.agent.within(AGENTS)?.request("no", json!({"editConfigMap": audit})).refused("belongs to Countersign")?;

        let edit = json!({"name": "settings", "set": {"app.ini": "pool=9\nhost=db\n"}, "remove": ["old"]});
        let approval = s.agent.propose("edit", json!({"editConfigMap": edit}))?;
        ensure!(!json!(approval).to_string().contains("pool=5"), "the requester reads a value: {approval:?}");
        let shown: Approval = s.alice.plugin("show edit -o json").json()?;
        assert_eq!(shown.spec.plan.diff, [r#"- app.ini:1: "pool=5""#, r#"+ app.ini:1: "pool=9""#, r#"- old: "1""#]);
        sign(s, &approval, Succeeded)?;
        let plan = approval.spec.plan;
        assert_eq!(plan.pods, ["user"]);
        mentions(&plan.warnings, "must restart")?;
        let stored = json!(s.admin.get::<ConfigMap>("settings")?.data);
        assert_eq!(stored, json!({"DB_PASSWORD": "hunter2", "app.ini": "pool=9\nhost=db\n"}));
        sign(s, &right, Stale).map(drop)
    })
}

#[test]
fn delete_removes_the_very_object_that_was_shown_and_says_what_goes_with_it() -> Result<()> {
    scenario("delete", |s| {
        app::deploy(&s.admin, "web")?;
        let delete = |kind: &str, name: &str| json!({"delete": {"target": target(kind, name)}});
        for kind in ["Namespace", "CustomResourceDefinition", "Approval", "Secret"] {
            s.agent.request("no", delete(kind, "web")).refused("cannot target")?;
        }
        s.agent.request("no", delete("StatefulSet", "web")).refused("actions.delete.kinds")?;

        s.admin.kubectl("create configmap twice").ok()?;
        let late = s.agent.propose("late", delete("ConfigMap", "twice"))?;
        s.admin.kubectl("delete configmap twice").ok()?;
        s.admin.kubectl("create configmap twice").ok()?;
        sign(s, &late, Stale)?;
        s.admin.get::<ConfigMap>("twice")?;

        s.admin.kubectl("expose deployment/web --port 8080").ok()?;
        assert_eq!(carry_out(s, &s.agent, "service", delete("Service", "web"))?.pods_affected, 1);
        s.admin.kubectl("get service web").refused("not found")?;

        let mut job = json!({"template": {"spec": sleeper("batch")["spec"]}});
        job["template"]["spec"]["restartPolicy"] = json!("Never");
        // Kubernetes orphans a Job's pods unless the deletion says otherwise.
        s.admin
            .apply(json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "batch"}, "spec": job}))
            .ok()?;
        let of_job = || s.admin.list::<Pod>("job-name=batch");
        wait_until("the Job's pod", || of_job()?.pop().context("there is none"))?;
        mentions(&carry_out(s, &s.agent, "job", delete("Job", "batch"))?.diff, "its 1 pod, with their logs")?;
        s.admin.kubectl("get job batch").refused("not found")?;
        wait_until("the Job's pod to go", || {
            ensure!(of_job()?.is_empty());
            Ok(())
        })?;

        let whole = s.agent.propose("whole", delete("Deployment", "web"))?;
        mentions(&whole.spec.plan.diff, "its 1 pod")?;
        ensure!(whole.spec.plan.summary.contains("does not come back"));
        let plan = carry_out(s, &s.agent, "pod", delete("Pod", &field(s, "pods", ".items[0].metadata.name")?))?;
        ensure!(plan.summary.contains("may make a replacement"), "{}", plan.summary);
        sign(s, &whole, Succeeded)?;
        wait_until("its pods to go", || {
            ensure!(s.admin.list::<Pod>("")?.is_empty());
            Ok(())
        })
    })
}

#[test]
fn delete_names_dependents_and_ephemeral_volumes_and_is_stale_after_a_new_dependent() -> Result<()> {
    scenario("dependents", |s| {
        let mut pod = sleeper("owner");
        let claim = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}});
        pod["spec"]["volumes"] = json!([{"name": "cache", "ephemeral": {"volumeClaimTemplate": {"spec": claim}}}]);
        pod["spec"]["schedulingGates"] = json!([{"name": "example.com/never"}]);
        s.admin.apply(pod).ok()?;
        wait_until("the ephemeral claim", || s.admin.kubectl("get pvc owner-cache").ok())?;
        let create_dependent = |name: &str, owner_kind: &str, owner_name: &str| {
            let uid = field(s, &format!("{owner_kind}/{owner_name}"), ".metadata.uid")?;
            let owners = json!([{"apiVersion": "v1", "kind": owner_kind, "name": owner_name, "uid": uid}]);
            s.admin.apply(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "ownerReferences": owners}})).ok()
        };
        create_dependent("child", "Pod", "owner")?;
        create_dependent("grandchild", "ConfigMap", "child")?;

        let approval = s.agent.propose("delete", json!({"delete": {"target": target("Pod", "owner")}}))?;
        let plan = &approval.spec.plan;
        mentions(&plan.diff, r#"ConfigMap "child" "grandchild""#)?;
        mentions(&plan.diff, r#"PersistentVolumeClaim "owner-cache""#)?;
        mentions(&plan.warnings, r#"ephemeral volumes "cache""#)?;
        create_dependent("later", "Pod", "owner")?;
        sign(s, &approval, Stale).map(drop)
    })
}
