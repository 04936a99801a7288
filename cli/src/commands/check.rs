//! `investigate`, `status`, `events`, `metrics`, `karpenter` and `scan`

use crate::{
    checks::{
        SourceFlags, envelope,
        question::{Ask, Question},
        view,
    },
    error::Result,
    global::Global,
    output::Format,
    page::Page,
    terminal,
};

#[derive(Debug, clap::Args)]
pub struct Args<Flags: clap::Args> {
    #[command(flatten)]
    flags: Flags,
    #[command(flatten)]
    source: SourceFlags,
}

impl<Flags: clap::Args + Ask> Args<Flags> {
    pub async fn run(self, global: &Global) -> Result<()> {
        run(self.flags.question()?, self.source, global).await
    }
}

pub async fn run(question: Question, source: SourceFlags, global: &Global) -> Result<()> {
    let source = source.open(global).await?;
    let asking = source.ask(Question { namespace: global.namespace.clone(), ..question });
    let mut answer = terminal::with_progress(global.output, "Looking", asking).await?;

    // An answer is worth having even where the cache cannot be written.
    let mut cached = None;
    if let Some(id) = answer.evidence_id.clone() {
        let json = answer.take_json();
        // For a person, the operator's evidence is fetched only when they ask for it.
        if json.is_some() || global.output == Format::Envelope {
            cached = source.keep(&id, json).await.ok();
        }
        if let Err(why) = source.cache().and_then(|cache| cache.set_latest(&id))
            && global.output == Format::Text
        {
            terminal::warn(&why.message);
        }
    }

    match global.output {
        Format::Envelope => {
            global.reply(envelope::of(&answer, cached.as_deref()));
            return Ok(());
        }
        Format::Text if answer.failure().is_some() => {}
        Format::Text => {
            let mut page = Page::for_stdout();
            view::answer(&mut page, &answer);
            page.print();
        }
        data => {
            answer.investigation.metadata.managed_fields = None;
            data.data(&answer.investigation)?;
        }
    }
    answer.failure().map_or(Ok(()), Err)
}
