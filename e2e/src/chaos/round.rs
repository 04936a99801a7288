//! One request, hit by one fault between its signature and its last status.

use anyhow::{Context, Result, ensure};
use countersign_crds::{Approval, RemediationRequest, RequestPhase, names};
use serde_json::{Value, json};

use super::{
    proxy::{Spoil, Trap},
    rig::Rig,
};
use crate::{
    User, app, audit,
    install::{self, AGENTS},
    state_loss::{Backup, StateLoss},
    wait_until,
};

/// A pod of this workload runs all along, for `exec`.
pub const RUNNING: &str = "running";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// To count the writes.
    None,
    Kill,
    Freeze,
    RestartApiServer,
    Slow,
    /// One write lands after the operator has given up on it.
    LateWrite,
    TooManyRequests,
    ServerError,
    DroppedReply,
    ExpiredWatch,
    FullQuota,
    DeleteTarget,
    DeleteRequest,
    DeleteNamespace,
    /// Every replica is killed, and the audit or the keys are lost before the next starts.
    LoseState(StateLoss),
}

impl Fault {
    /// One of each, and more of those that have the most places to strike.
    pub const DECK: [Self; 19] = [
        Self::Kill,
        Self::Freeze,
        Self::RestartApiServer,
        Self::Slow,
        Self::LateWrite,
        Self::TooManyRequests,
        Self::ServerError,
        Self::DroppedReply,
        Self::ExpiredWatch,
        Self::FullQuota,
        Self::DeleteTarget,
        Self::DeleteRequest,
        Self::DeleteNamespace,
        Self::Kill,
        Self::Kill,
        Self::Kill,
        Self::Kill,
        Self::Kill,
        Self::DroppedReply,
    ];

    fn deletes(self) -> bool {
        matches!(self, Self::DeleteTarget | Self::DeleteRequest | Self::DeleteNamespace)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deed {
    Rollback,
    NodeDebug,
    Exec,
    ReadSecret,
}

impl Deed {
    pub const ALL: [Self; 4] = [Self::Rollback, Self::NodeDebug, Self::Exec, Self::ReadSecret];

    /// The writes that the operator makes for it once it is signed. Each run checks these numbers.
    pub fn writes(self) -> u32 {
        match self {
            Self::Rollback => 8,
            Self::Exec | Self::ReadSecret => 9,
            Self::NodeDebug => 10,
        }
    }

    /// Whether the proxy's note is of the write that is the action itself.
    fn is(self, landed: &str, name: &str) -> bool {
        match self {
            Self::Rollback => landed.starts_with("PATCH") && landed.ends_with(&format!("/deployments/{name}")),
            Self::NodeDebug => landed.starts_with("POST") && landed.ends_with("/pods"),
            Self::Exec => landed.ends_with("/exec"),
            Self::ReadSecret => landed.starts_with("POST") && landed.ends_with("/rolebindings"),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Round {
    pub name: String,
    pub fault: Fault,
    pub deed: Deed,
    pub after_writes: u32,
    pub commit: bool,
}

impl Round {
    /// Plays it, checks what must hold, and returns how the request ended.
    pub fn play(&self, rig: &Rig<'_>) -> Result<String> {
        let s = rig.scenario;
        let home = match (self.fault, self.deed) {
            (_, Deed::NodeDebug) => AGENTS.into(),
            (Fault::DeleteNamespace, _) => s.other_namespace()?,
            _ => s.namespace.clone(),
        };
        let (admin, agent) = (s.admin.within(&home)?, s.agent.within(&home)?);
        let action = self.prepare(rig, &admin)?;
        wait_until("the request to be admitted", || agent.request(&self.name, action.clone()).ok())?;
        let approval = agent.approval_of(&self.name)?;
        if let Fault::LoseState(loss) = self.fault {
            return self.play_state_loss(rig, &admin, &approval, loss);
        }

        rig.set_trap(Some(self.trap()))?;
        let signed = wait_until("the signature", || s.alice.sign(&approval, "Approved").ok());
        let struck = signed.and_then(|_| self.strike(rig, &admin));
        rig.set_trap(None)?;
        struck?;

        let outcome = wait_until("the outcome in the audit", || {
            let entries: Vec<Value> =
                s.alice.plugin("audit list -o json --namespace").args([&home, "--request", &self.name]).json()?;
            entries.into_iter().find(|entry| entry["outcome"].is_string()).context("there is none")
        })?;
        if !matches!(self.fault, Fault::DeleteRequest | Fault::DeleteNamespace) {
            agent.reaches(&self.name, serde_json::from_value(outcome["outcome"].clone())?)?;
        }
        if matches!(self.fault, Fault::Kill | Fault::Freeze | Fault::RestartApiServer) {
            install::ready(&s.cluster)?;
        }
        self.judge(&rig.witness()?.landed, &outcome)
    }

    /// The audit cannot say how this round ended, so the status is compared with the writes that the proxy saw.
    fn play_state_loss(&self, rig: &Rig<'_>, admin: &User, approval: &Approval, loss: StateLoss) -> Result<String> {
        let get_status = || anyhow::Ok(admin.get::<RemediationRequest>(&self.name)?.status.unwrap_or_default());
        let backup = Backup::create(&rig.scenario.cluster)?;
        rig.set_trap(Some(self.trap()))?;
        wait_until("the signature", || rig.scenario.alice.sign(approval, "Approved").ok())?;
        wait_until("the fault", || rig.witness()?.sprung.then_some(()).context("the trap has not sprung"))?;
        let before = get_status()?;
        backup.apply_loss(loss, || rig.set_trap(None))?;
        let selector = format!("{}={}", names::REQUEST_LABEL, approval.spec.request.uid);
        let after = wait_until("the request to end", || {
            let status = get_status()?;
            ensure!(status.phase.is_final(), "{status:?}");
            Ok(status)
        })?;
        ensure!(!before.phase.is_final() || before == after, "a final status changed from {before:?} to {after:?}");
        ensure!(admin.list::<Approval>(&selector)?.len() == 1, "it got a second Approval");
        let run_count = self.count_runs(&rig.witness()?.landed)?;
        match after.phase {
            RequestPhase::Succeeded => ensure!(run_count == 1, "it succeeded without running"),
            RequestPhase::Failed => ensure!(after.reason == "OutcomeUnknown", "{after:?}"),
            _ => ensure!(run_count == 0, "it ran, and is reported as {after:?}"),
        }
        Ok(format!("{:?} ({})", after.phase, after.reason))
    }

    fn prepare(&self, rig: &Rig<'_>, admin: &User) -> Result<Value> {
        let name = &self.name;
        Ok(match self.deed {
            Deed::Rollback => {
                app::idle_with_two_revisions(admin, name)?;
                app::undo(name)
            }
            Deed::NodeDebug => json!({"nodeDebug": {"node": rig.scenario.node()?, "command": ["echo", name]}}),
            Deed::Exec => {
                let pod = admin
                    .kubectl(&format!("get pods -l app={RUNNING} -o jsonpath={{.items[0].metadata.name}}"))
                    .ok()?;
                json!({"exec": {"pod": pod, "command": ["echo", name]}})
            }
            Deed::ReadSecret => {
                admin.kubectl("create secret generic").arg(name).ok()?;
                json!({"readSecret": {"name": name, "minutes": 1}})
            }
        })
    }

    fn trap(&self) -> Trap {
        let (spoil, calls, commit) = match self.fault {
            Fault::Slow => (Spoil::Delay { millis: 700 }, 6, true),
            // Just past the operator's longest deadline, so that the write races with the next try.
            Fault::LateWrite => (Spoil::Delay { millis: 10_300 }, 1, true),
            Fault::TooManyRequests => (Spoil::Status(429), 6, false),
            Fault::ServerError => (Spoil::Status(500), 6, self.commit),
            Fault::DroppedReply => (Spoil::Drop, 1, true),
            Fault::ExpiredWatch => (Spoil::ExpireWatches, 1, true),
            Fault::None => (Spoil::Hold, 0, true),
            _ => (Spoil::Hold, 1, self.commit),
        };
        Trap { after_writes: self.after_writes, calls, commit, spoil }
    }

    /// Does its harm while the proxy holds the operator at the chosen write.
    fn strike(&self, rig: &Rig<'_>, admin: &User) -> Result<()> {
        let name = &self.name;
        let status = || anyhow::Ok(admin.get::<RemediationRequest>(name)?.status.unwrap_or_default());
        if self.fault != Fault::None {
            wait_until("the fault", || rig.witness()?.sprung.then_some(()).context("the trap has not sprung"))?;
        }
        match self.fault {
            Fault::Kill => rig.kill_leader(),
            Fault::Freeze => {
                let leader = rig.leader()?;
                let process = rig.scenario.cluster.process_in(&leader)?;
                rig.scenario.cluster.signal(process, "STOP")?;
                let finished_by_the_other = rig.set_trap(None).and_then(|()| {
                    wait_until("the other replica to finish it", || {
                        ensure!(rig.leader()? != leader && status()?.phase.is_final());
                        Ok(())
                    })
                });
                rig.scenario.cluster.signal(process, "CONT").and(finished_by_the_other)
            }
            Fault::FullQuota => audit::under_a_full_quota(&rig.system, || {
                rig.set_trap(None)?;
                wait_until("the request to wait for the audit, unless its outcome is in it", || {
                    let status = status()?;
                    ensure!(status.reason == "AuditUnavailable" || status.phase.is_final(), "{status:?}");
                    Ok(())
                })
            }),
            Fault::RestartApiServer => rig.scenario.cluster.restart_api_server(),
            Fault::DeleteTarget if self.deed == Deed::Rollback => {
                admin.kubectl("delete deployment").arg(name).ok().map(drop)
            }
            Fault::DeleteTarget => admin.kubectl("delete secret").arg(name).ok().map(drop),
            Fault::DeleteRequest => admin.kubectl("delete remediationrequest").arg(name).ok().map(drop),
            Fault::DeleteNamespace => {
                admin.kubectl("delete namespace --wait=false").arg(&admin.namespace).ok().map(drop)
            }
            _ => wait_until("the request to end despite it", || {
                status()?.phase.is_final().then_some(()).context("it has not")
            }),
        }
    }

    /// Fails if the action ran twice, or before its intent was recorded.
    fn count_runs(&self, landed: &[String]) -> Result<usize> {
        let runs: Vec<_> = (0..landed.len()).filter(|&index| self.deed.is(&landed[index], &self.name)).collect();
        let intent = landed.iter().position(|landed| landed == "intent");
        ensure!(runs.len() <= 1, "it ran twice: {landed:?}");
        ensure!(
            runs.iter().all(|run| intent.is_some_and(|intent| intent < *run)),
            "it ran before its record: {landed:?}"
        );
        Ok(runs.len())
    }

    fn judge(&self, landed: &[String], outcome: &Value) -> Result<String> {
        let run_count = self.count_runs(landed)?;
        let phase: RequestPhase = serde_json::from_value(outcome["outcome"].clone())?;
        if phase == RequestPhase::Succeeded {
            ensure!(run_count == 1, "it succeeded without running: {landed:?}");
        } else {
            let unknowable = self.deed == Deed::Exec && outcome["reason"] == "OutcomeUnknown";
            ensure!(self.fault.deletes() || unknowable, "it should have got over this: {outcome}");
        }
        Ok(format!("{phase:?} ({})", outcome["reason"].as_str().unwrap_or_default()))
    }
}
