//! `share`

use countersign_crds::{RemediationRequest, Transcript};
use kube::ResourceExt;
use serde_json::json;

use crate::{
    cluster::Cluster,
    error::{Error, Result},
    global::Global,
    output::Format,
    page::{BOLD, PLAIN, Page, YELLOW},
    requests, shell,
    target::{self, Named},
    terminal, watch,
};

/// Read a command's or a shell's transcript, and release a redacted copy to the requester
#[derive(Debug, clap::Args)]
#[command(after_help = examples!("share shop/exec-x7k2p"))]
pub struct Args {
    /// The request or its Approval, as [NAMESPACE/]NAME
    name: Named,
    /// Do not ask; for scripts
    #[arg(short, long)]
    yes: bool,
}

impl Args {
    pub async fn run(self, global: &Global) -> Result<()> {
        global.refuse_envelope("share")?;
        let cluster = global.connect().await?;
        let mut request = match shell::request(&cluster, global, &self.name).await {
            Ok(request) => request,
            Err(error) => return Err(explain_deleted_request(&cluster, &self.name).await.unwrap_or(error)),
        };
        // A shell that was just left takes a moment to end.
        requests::follow(&cluster, &mut request, countersign_crds::Span::seconds(5), |phase| phase.is_final()).await?;
        let path = target::path(&request);
        let transcript = shell::transcript(&cluster, &request).await?.filter(|it| it.spec.is_complete());
        let transcript = transcript.ok_or_else(|| {
            Error::user(format!("request {path} is {:?}, and has no complete transcript", request.phase()))
        })?;
        // The transcript goes where the question goes, so that no redirection can part them.
        terminal::show(&view(&transcript));
        if !transcript.spec.shared {
            terminal::confirm(&format!("Give {} a redacted copy?", transcript.spec.requester), self.yes)?;
            let amended = shell::amend(&cluster, &transcript, json!({"shared": true})).await?;
            if !amended.spec.shared {
                if global.output != Format::Text {
                    return global.output.data(&request);
                }
                let message = format!("Recorded. The quorum needs another approver to share {path} too.");
                Page::for_stdout().line(PLAIN, &message).print();
                return Ok(());
            }
        }

        let evidence = |request: &RemediationRequest| request.status.as_ref()?.evidence_ref.clone();
        let api = cluster.api(&request.namespace().unwrap_or_default());
        cluster.within(watch::until(&api, &mut request, |request| evidence(request).is_some())).await?;
        if global.output != Format::Text {
            return global.output.data(&request);
        }
        let name = evidence(&request).unwrap_or_default().name;
        Page::for_stdout().line(PLAIN, &format!("Shared as Evidence {name}, which request {path} now names.")).print();
        Ok(())
    }
}

/// Returns an error if the request `name` no longer exists and its transcript does.
async fn explain_deleted_request(cluster: &Cluster, name: &Named) -> Option<Error> {
    let namespace = name.namespace_or(&cluster.profile.namespace);
    let requests = cluster.api::<RemediationRequest>(namespace);
    if cluster.within(async { Ok(requests.get_metadata_opt(&name.name).await?) }).await.ok()?.is_some() {
        return None;
    }
    let (location, transcript) = shell::find_by_request_name(cluster, namespace, &name.name).await?;
    let object = format!("{} {}", location.kind().to_lowercase(), transcript.name_any());
    let message = format!("request {namespace}/{} was deleted, so its output can no longer be shared", name.name);
    Some(Error::user(message).hint(&format!("Read it with `kubectl -n {namespace} get {object} -o yaml`.")))
}

fn view(transcript: &Transcript) -> Page {
    let (spec, mut page) = (&transcript.spec, Page::for_stream(&std::io::stderr()));
    page.field("Transcript", BOLD, &target::path(transcript));
    page.field("Of", PLAIN, &format!("{} on {}", spec.action, spec.target));
    if !spec.image_id.is_empty() {
        page.field("Image", PLAIN, &spec.image_id);
    }
    page.fields("Exit code", PLAIN, &Vec::from_iter(spec.exit_code.map(|code| code.to_string()))).blank();
    for line in &spec.untrusted_output {
        page.quote(0, line);
    }
    page.blank();
    if spec.truncated {
        page.line(YELLOW, "The rest of the output was not kept.");
    }
    page.line(YELLOW, "Redaction hides only what it recognises. Share this only if the requester may see the rest.");
    page
}
