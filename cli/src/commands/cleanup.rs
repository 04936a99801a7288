//! `cleanup`

use countersign_crds::text;
use kube::{
    api::{DeleteParams, Preconditions},
    core::Request,
};

use crate::{
    cluster::Cluster,
    error::{self, Error, Result},
    global::Global,
    leftovers::{self, Leftover, Survey},
    output::Format,
    page::{BOLD, PLAIN, Page, YELLOW},
    terminal,
};

/// List the debug pods and lent rights that Countersign has left behind, and remove them
#[derive(Debug, clap::Args)]
#[command(after_help = examples!("cleanup", "cleanup -n shop --yes"))]
pub struct Args {
    /// Do not ask; for scripts
    #[arg(short, long)]
    yes: bool,
}

impl Args {
    pub async fn run(self, global: &Global) -> Result<()> {
        global.refuse_envelope("cleanup")?;
        let cluster = global.connect().await?;
        let looking = leftovers::survey(&cluster, global.namespace.as_deref());
        let mut survey = terminal::with_progress(global.output, "looking", looking).await?;

        let due: Vec<_> = survey.leftovers.iter_mut().filter(|leftover| leftover.remains.is_none()).collect();
        if !due.is_empty() {
            let mut page = Page::for_stream(&std::io::stderr());
            page.fields("Left behind", PLAIN, &due.iter().map(|it| it.object.to_string()).collect::<Vec<_>>());
            terminal::show(page.blank());
            let question = format!("Remove {} from {}?", text::plural(due.len(), "object"), cluster.profile.context);
            terminal::confirm(&question, self.yes)?;
        }
        let mut failed = 0;
        for leftover in due {
            if let Err(why) = cluster.within(remove(&cluster, leftover)).await {
                leftover.remains = Some(format!("could not be removed: {why}"));
                failed += 1;
            }
        }
        match global.output {
            Format::Text => report(&survey).print(),
            data => data.data(&survey)?,
        }
        match failed {
            0 => Ok(()),
            _ => Err(Error::user(format!("{} could not be removed", text::plural(failed, "object")))),
        }
    }
}

/// Deletes the object that was listed, and no namesake.
async fn remove(cluster: &Cluster, leftover: &Leftover) -> Result<()> {
    let preconditions = Some(Preconditions { uid: leftover.uid.clone(), resource_version: None });
    let options = DeleteParams { preconditions, ..DeleteParams::default() };
    let request = Request::new(&leftover.collection).delete(&leftover.object.name, &options);
    match cluster.client.request_text(request.map_err(kube::Error::BuildRequest)?).await {
        Err(refusal) if !matches!(error::code(&refusal), Some(404 | 409)) => Err(refusal.into()),
        _ => Ok(()),
    }
}

fn report(survey: &Survey) -> Page {
    let remaining = survey.leftovers.iter().filter_map(|it| Some(format!("{} {}", it.object, it.remains.as_ref()?)));
    let (remaining, mut page) = (remaining.collect::<Vec<_>>(), Page::for_stdout());
    match survey.leftovers.len() - remaining.len() {
        0 => page.line(BOLD, "Found nothing to remove."),
        removed => page.line(BOLD, &format!("Removed {}.", text::plural(removed, "object"))),
    };
    page.fields("Remains", PLAIN, &remaining);
    if !survey.not_checked.is_empty() {
        let kinds = survey.not_checked.join(", ");
        page.field("Not checked", YELLOW, &format!("{kinds}: you may not list them there; try one namespace with -n"));
    }
    page
}
