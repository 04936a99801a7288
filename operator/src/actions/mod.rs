//! The actions. Each is one file with plan, apply and verify, and one line in `dispatch!`.

mod consumers;
mod container;
mod cordon;
mod debug_container;
mod delete;
mod dependents;
mod diff;
mod drain;
mod edit_config_map;
mod exec;
mod json;
pub mod leftovers;
mod loan;
mod managers;
mod node_debug;
mod occupants;
mod planner;
mod pod_brief;
mod pod_replacement;
mod read_secret;
mod reader;
mod resource;
mod restart;
mod rollback;
mod rollout;
mod rollout_health;
mod scale;
mod session;
mod set_resources;
mod signer_view;
mod workload;
mod write;

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};
use countersign_crds::{Action, ObjectRef};
use serde_json::Value;

use self::resource::Resource;
pub use self::{
    diff::check_diff_size,
    loan::Loan,
    planner::{Planner, Purpose},
    reader::Reader,
    write::Write,
};
use crate::{
    ending::{Ending, Halt},
    gate::{Signed, Writer},
    requests::shell::Host,
};

/// One kind of change. Only `apply` and `proceed` are handed the means to write.
pub trait Remedy {
    /// The object acted on, for a request that lives in `own_namespace`. Its namespace decides who may sign.
    fn target(&self, own_namespace: &str) -> Result<ObjectRef, Halt>;

    /// Reads the cluster and says exactly what would be done.
    async fn plan(&self, planner: &Planner<'_>) -> Result<Draft, Halt>;

    /// Makes the change. Returns a result if it has one at once; otherwise `verify` is asked until it has.
    async fn apply(&self, signed: Signed) -> Result<Option<Finish>, Halt> {
        let (draft, writer) = signed.open();
        for write in &draft.writes {
            writer.send(write).await?;
        }
        Ok(None)
    }

    /// Says what has come of the change. It must be able to tell after a crash, from the cluster and `run` alone.
    async fn verify(&self, run: &Run<'_>) -> Result<Effect, Halt>;

    /// Takes the next steps after `verify` said [`Effect::Unfinished`]. Doing so twice must do no harm.
    async fn proceed(&self, _run: &Run<'_>, _writer: &Writer) -> Result<(), Halt> {
        Ok(())
    }

    /// Stops what can be stopped of a cancelled action, and returns the output so far. The caller then deletes the
    /// objects that the action created, and calls `proceed` no more.
    async fn stop(&self, _run: &Run<'_>, _writer: &Writer) -> Result<Stopped, Halt> {
        Ok(Stopped { message: "the change was made and stays in place, unverified".into(), output: None })
    }
}

/// What a cancelled action leaves.
pub struct Stopped {
    /// What has run. It follows "cancelled by NAME; " in the status.
    pub message: String,
    pub output: Option<Output>,
}

macro_rules! dispatch {
    ($action:expr, $remedy:ident => $call:expr) => {
        dispatch!(@ $action, $remedy => $call;
            Rollback: rollback,
            NodeDebug: node_debug,
            Restart: restart,
            Scale: scale,
            SetResources: set_resources,
            EditConfigMap: edit_config_map,
            Delete: delete,
            Cordon: cordon,
            Uncordon: cordon,
            Drain: drain,
            Exec: exec,
            DebugContainer: debug_container,
            ReadSecret: read_secret,
        )
    };
    (@ $action:expr, $remedy:ident => $call:expr; $($variant:ident: $module:ident,)*) => {
        match $action {
            $(Action::$variant(parameters) => {
                let $remedy = $module::$variant(parameters);
                $call
            })*
        }
    };
}

impl Remedy for Action {
    fn target(&self, own_namespace: &str) -> Result<ObjectRef, Halt> {
        dispatch!(self, remedy => remedy.target(own_namespace))
    }

    async fn plan(&self, planner: &Planner<'_>) -> Result<Draft, Halt> {
        dispatch!(self, remedy => remedy.plan(planner).await)
    }

    async fn apply(&self, signed: Signed) -> Result<Option<Finish>, Halt> {
        dispatch!(self, remedy => remedy.apply(signed).await)
    }

    async fn verify(&self, run: &Run<'_>) -> Result<Effect, Halt> {
        dispatch!(self, remedy => remedy.verify(run).await)
    }

    async fn proceed(&self, run: &Run<'_>, writer: &Writer) -> Result<(), Halt> {
        dispatch!(self, remedy => remedy.proceed(run, writer).await)
    }

    async fn stop(&self, run: &Run<'_>, writer: &Writer) -> Result<Stopped, Halt> {
        dispatch!(self, remedy => remedy.stop(run, writer).await)
    }
}

/// An action's own part of a plan. The digest covers `target_uid`, `assumes` and `writes`.
#[derive(Debug, Default)]
pub struct Draft {
    pub summary: String,
    pub target_uid: String,
    /// The parameters and the state that the plan rests on. Leave out routine churn, and the request's UID.
    pub assumes: Value,
    pub writes: Vec<Write>,
    /// In words, the calls that are not in `writes`.
    pub later_writes: Vec<String>,
    /// Already redacted.
    pub diff: Vec<String>,
    /// The diff as eligible signers see it, if `diff` hides more than bare secret tokens. It is never stored.
    pub signer_diff: Option<Vec<String>>,
    pub privileges: Vec<String>,
    pub pods: Vec<String>,
    /// The namespaces, other than the target's, in which the action changes something. Their policies apply too.
    pub other_namespaces: BTreeSet<String>,
    pub warnings: Vec<String>,
    /// Handed back to `plan` at execution.
    pub choices: BTreeMap<String, String>,
    /// Recorded with the intent and handed to `verify`. The audit shows it, so it holds no secret.
    pub memo: BTreeMap<String, String>,
    /// How long it may take, if not the chart's `clocks.healthyWithin`.
    pub takes: Option<countersign_crds::Span>,
}

/// A change whose intent is recorded.
pub struct Run<'a> {
    pub reader: Reader<'a>,
    pub request_uid: &'a str,
    pub target: &'a ObjectRef,
    pub target_uid: &'a str,
    pub memo: &'a BTreeMap<String, String>,
    /// When the request fails if it has not ended.
    pub deadline: DateTime<Utc>,
    pub host: Host<'a>,
}

impl Run<'_> {
    /// What `plan` noted under `key`.
    fn noted(&self, key: &str) -> &str {
        self.memo.get(key).map_or("", String::as_str)
    }

    /// Long past, if there is none.
    fn noted_time(&self, key: &str) -> DateTime<Utc> {
        self.noted(key).parse().unwrap_or_default()
    }

    /// The target as it is now; its absence ends the request.
    async fn live_target(&self, resource: Resource) -> Result<Value, Halt> {
        let live = self.reader.get(resource, self.target).await?.filter(|live| json::uid(live) == self.target_uid);
        live.ok_or_else(|| Ending::failed("TargetGone", format!("{} was deleted", self.target)).into())
    }

    /// What became of a patch whose change is not on `live`: it was undone, or it never landed.
    fn missing_from(&self, live: &Value) -> Effect {
        if !Write::marked(live, self.request_uid) {
            return Effect::Absent;
        }
        let message = format!("{} was changed again afterwards; find what else manages it", self.target);
        Ending::failed("Reverted", message).into()
    }
}

/// What has come of a change so far. Messages are our own words.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Effect {
    /// There is no trace of it.
    Absent,
    /// It has begun, and `proceed` has more to do.
    Unfinished(String),
    /// It is in place, and the cluster is still catching up.
    Settling(String),
    /// It is in place, and pods are being replaced. The deadline moves whenever `progress` reaches a new maximum.
    RollingOut { message: String, progress: u64 },
    /// It is in place and healthy. The stability window starts again whenever `restarts` changes.
    Healthy { message: String, restarts: u64 },
    /// It is in place, and will not succeed. The request ends if that persists for `clocks.stableFor`.
    Failing(Ending),
    /// It is over.
    Finished(Finish),
}

impl Effect {
    /// In place, for a change that has no pods to watch.
    fn holds(message: String) -> Self {
        Self::Healthy { message, restarts: 0 }
    }
}

impl From<Ending> for Effect {
    fn from(ending: Ending) -> Self {
        Self::Finished(ending.into())
    }
}

/// An ending, with what a command printed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finish {
    pub ending: Ending,
    pub output: Option<Output>,
}

impl From<Ending> for Finish {
    fn from(ending: Ending) -> Self {
        Self { ending, output: None }
    }
}

/// Raw output. One byte past the Transcript's limit marks it as truncated.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Output {
    pub bytes: Vec<u8>,
    pub exit_code: Option<i32>,
    /// The `imageID` of the debug container; empty for `exec`.
    pub image_id: String,
}
