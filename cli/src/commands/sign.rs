//! `approve` and `deny`

use chrono::Utc;
use countersign_crds::{Decision, text};
use kube::ResourceExt;

use super::request::await_outcome;
use crate::{
    error::{Error, Result},
    global::Global,
    output::Format,
    page::Page,
    requests::{self, approvals, view},
    target::{self, Named},
    terminal,
};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The Approval or its request, as [NAMESPACE/]NAME
    name: Named,
    /// A remark, kept with your signature and in the audit
    #[arg(short = 'm', long, value_name = "TEXT")]
    comment: Option<String>,
    /// Do not ask; for scripts. To approve, give the Approval's full name
    #[arg(short, long)]
    yes: bool,
    /// Stay until the request has ended
    #[arg(long)]
    wait: bool,
}

impl Args {
    pub async fn run(self, decision: Decision, global: &Global) -> Result<()> {
        let approving = decision == Decision::Approved;
        global.refuse_envelope(if approving { "approve" } else { "deny" })?;
        if !self.comment.as_deref().is_none_or(text::is_printable) {
            return Err(Error::user("write the comment as one line of printable text"));
        }
        let cluster = global.connect().await?;
        let mut approval = cluster.within(approvals::find(&cluster, &self.name, global.namespace.is_some())).await?;
        let (path, context) = (target::path(&approval), &cluster.profile.context);
        // Only the Approval's name ends in the digest. A request of the same name can hold another plan by now.
        if approving && self.yes && approval.name_any() != self.name.name {
            return Err(Error::user("--yes takes the name of the Approval that you read, not of its request")
                .hint(&format!("Read {} with `show`, then approve that name.", text::escape(&path))));
        }

        if approvals::is_waiting(&approval, Utc::now()) {
            match cluster.within(approvals::reveal(&cluster, &approval)).await {
                Ok(revealed) => approval = revealed,
                // Nobody approves a plan that they have not seen whole. A denial needs no such view.
                Err(error) if approving => return Err(error),
                Err(_) => {}
            }
        }
        let mut plan = if self.yes { Page::for_stdout() } else { Page::for_stream(&std::io::stderr()) };
        view::approval(&mut plan, &approval, context, Utc::now());
        plan.blank();
        // The plan goes where the question goes, so that no redirection can part them.
        match (self.yes, global.output) {
            (false, _) => terminal::show(&plan),
            (true, Format::Text) => plan.print(),
            (true, _) => {}
        }
        if !approvals::is_waiting(&approval, Utc::now()) {
            return Err(Error::user(format!("this can no longer be signed: {}", view::state(&approval, Utc::now()).1)));
        }
        let verb = if approving { "Approve" } else { "Deny" };
        terminal::confirm(
            &format!("{verb} {} on {}?", approval.spec.plan.action, approval.spec.plan.target),
            self.yes,
        )?;

        let signing = approvals::sign(&cluster, &approval, decision, self.comment.as_deref());
        let (signed, warnings) = cluster.within(signing).await?;
        warnings.iter().for_each(|warning| terminal::warn(warning));
        if global.output == Format::Text {
            let mut page = Page::for_stdout();
            view::signatures(&mut page, &signed, Utc::now());
            page.print();
        } else if !self.wait {
            global.output.data(&signed)?;
        }
        if self.wait {
            let request = requests::behind(&cluster, &signed).await?;
            await_outcome(global, &cluster, request, global.timeout_or(requests::PERSON_WAIT)).await?;
        }
        Ok(())
    }
}
