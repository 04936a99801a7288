//! `readSecret`: lends the requester `get` on one Secret. The operator reads only its metadata.

use chrono::SubsecRound;
use countersign_crds::{ActionKind, ObjectRef, Span, action, text};
use serde_json::json;

use super::{
    Draft, Effect, Planner, Remedy, Run, Stopped,
    json::uid,
    loan::{self, LENT_UNTIL, Loan},
    resource::Resource,
};
use crate::{
    clock,
    ending::{Ending, Halt, refuse},
    gate::Writer,
};

pub struct ReadSecret<'a>(pub &'a action::ReadSecret);

impl Remedy for ReadSecret<'_> {
    fn target(&self, own_namespace: &str) -> Result<ObjectRef, Halt> {
        Ok(ObjectRef::new("Secret", self.0.namespace.as_deref().unwrap_or(own_namespace), &self.0.name))
    }

    async fn plan(&self, planner: &Planner<'_>) -> Result<Draft, Halt> {
        let (target, reader, borrower) = (planner.target, planner.reader, &planner.requester.username);
        // Whether it exists is told only to a requester who could find out anyway. The digest is keyed.
        let visible = planner.may_see(Resource::SECRET, "get", target.namespace.as_deref()).await?;
        let found = reader.get_metadata(Resource::SECRET, target).await?;
        if visible && found.is_none() {
            return refuse("NotFound", format!("{target} does not exist; check its name"));
        }
        let secret_uid = found.as_ref().map(uid).unwrap_or_default();
        let span = Span::minutes(self.0.minutes);
        let until = clock::now().trunc_subsecs(0) + span.delta();
        let loan = Loan {
            reader,
            action: ActionKind::ReadSecret,
            request_uid: planner.request_uid,
            object: target,
            resource: "secrets",
            verbs: &["get"],
            until,
        };
        let writes = loan.build_writes(borrower, 0).await?;
        // A binding cannot be rehearsed before its Role exists.
        planner.rehearse(&writes[0]).await?;
        let who = text::quote(borrower);
        Ok(Draft {
            summary: format!("Let {who} read {target} for {span}."),
            target_uid: if visible { secret_uid.into() } else { String::new() },
            assumes: json!([secret_uid, borrower, self.0.minutes]),
            writes: writes.into(),
            later_writes: vec![format!("delete both after {span}, or when the request is deleted")],
            diff: vec![format!("+ {who} may get {target}, for {span}")],
            privileges: vec!["lends get on this one Secret".into()],
            warnings: vec![
                "The requester sees every value, unredacted, and can keep it. Rotate the Secret afterwards.".into(),
                "Whatever the Secret unlocks, the requester can then do without anyone's signature.".into(),
            ],
            memo: [(LENT_UNTIL.into(), until.to_rfc3339())].into(),
            ..Draft::default()
        })
    }

    async fn verify(&self, run: &Run<'_>) -> Result<Effect, Halt> {
        let (target, until) = (run.target, run.noted_time(LENT_UNTIL));
        if clock::now() >= until {
            let message = format!("the loan expired at {until}, before its outcome could be recorded; ask again");
            return Ok(Ending::failed("TooLate", message).into());
        }
        if run.reader.get(Resource::ROLE_BINDING, &loan::binding(target, run.request_uid, 0)).await?.is_none() {
            return Ok(Effect::Absent);
        }
        if run.reader.get_metadata(Resource::SECRET, target).await?.is_none() {
            return Ok(Ending::failed("NotFound", format!("{target} does not exist; check its name")).into());
        }
        let (namespace, name) = (target.namespace.as_deref().unwrap_or_default(), &target.name);
        let message = format!("lent until {until}; read it with: kubectl -n {namespace} get secret {name} -o yaml");
        Ok(Ending::succeeded("Lent", message).into())
    }

    async fn stop(&self, run: &Run<'_>, _writer: &Writer) -> Result<Stopped, Halt> {
        let message = format!("the loan is withdrawn; the requester may already have read {}", run.target);
        Ok(Stopped { message, output: None })
    }
}
