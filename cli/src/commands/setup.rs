//! `setup`

use std::path::{Path, PathBuf};

use chrono::Utc;
use countersign_crds::Span;

use crate::{
    error::{Error, Result},
    files,
    global::{self, Global},
    page::{BOLD, DIM, GREEN, PLAIN, Page, YELLOW},
    requests::view::rough,
    setup::{
        account::{Account, Binding, LABEL},
        clients::{Client, Launch, Reach},
    },
    skills, terminal,
};

/// Give an agent its own identity, and install the MCP server and skills
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Run it as an administrator. Run it again to renew the credential or to change
the namespaces.

Examples:
  kubectl countersign setup --client claude -n shop
  kubectl countersign setup --client codex,cursor -A --global
  kubectl countersign setup --namespaces shop,billing --dry-run")]
pub struct Args {
    /// The agents' programs to configure; without it, only a kubeconfig is written
    #[arg(long, value_delimiter = ',')]
    client: Vec<Client>,
    /// The namespaces that the agent works in [default: that of -n]
    #[arg(long, value_delimiter = ',', value_parser = global::namespace, value_name = "NAMES")]
    namespaces: Vec<String>,
    /// Let it work in every namespace, and propose actions on nodes
    #[arg(short = 'A', long, conflicts_with = "namespaces")]
    all_namespaces: bool,
    /// The name of its ServiceAccount [default: your login name and -agent]
    #[arg(long, value_parser = agent_name)]
    name: Option<String>,
    /// How long its credential lasts
    #[arg(long, default_value = "30d", value_name = "SPAN")]
    duration: Span,
    /// The project whose settings to change [default: the current folder]
    #[arg(long, value_name = "FOLDER")]
    project: Option<PathBuf>,
    /// Change your own settings, for every project
    #[arg(long = "global", conflicts_with = "project")]
    for_all_projects: bool,
    /// Only show what would be done
    #[arg(long)]
    dry_run: bool,
    /// Do not ask; for scripts
    #[arg(short, long)]
    yes: bool,
}

impl Args {
    pub async fn run(self, global: &Global) -> Result<()> {
        global.refuse_envelope("setup")?;
        if self.duration < Span::minutes(10) {
            return Err(Error::user("Kubernetes issues no credential for less than 10m; raise --duration"));
        }
        let cluster = global.connect().await?;
        let profile = &cluster.profile;
        if profile.server.is_none() {
            return Err(Error::user(
                "setup copies the cluster's address from a kubeconfig; name one with --kubeconfig",
            ));
        }
        let namespaces = match &self.namespaces[..] {
            [] if !self.all_namespaces => vec![profile.namespace.clone()],
            named => named.to_vec(),
        };
        let name = self.name.clone().unwrap_or_else(default_name);
        let account = Account { name, home: profile.cluster_namespace.clone(), namespaces };

        let home = dirs::home_dir().ok_or_else(|| Error::infra("this account has no home folder"))?;
        let stem = files::name(&profile.context, profile.config.cluster_url.to_string().as_bytes());
        let kubeconfig = home.join(".kube").join("countersign").join(format!("{}.{stem}.yaml", account.name));
        let project = self.project.as_deref().unwrap_or(Path::new("."));
        let project = std::path::absolute(project).map_err(Error::file("find", project))?;
        let reach = if self.for_all_projects { Reach::Home(home) } else { Reach::Project(project) };
        let launch = Launch {
            command: std::env::current_exe().map_err(Error::infra)?.display().to_string(),
            args: vec!["mcp".into(), "--kubeconfig".into(), kubeconfig.display().to_string()],
        };

        // Whatever can be foreseen to fail does so before the first change.
        for client in &self.client {
            client.edited(&client.settings_file(&reach), &launch)?;
        }
        let unwanted = cluster.within(account.survey(&cluster)).await?;
        self.plan(&profile.context, &account, &unwanted, &kubeconfig, &reach).print();
        if self.dry_run {
            return Ok(());
        }
        terminal::confirm("Go ahead?", self.yes)?;

        cluster.within(account.create(&cluster, &unwanted)).await?;
        let (yaml, expires) = cluster.within(account.kubeconfig(&cluster, self.duration)).await?;
        files::write_private(&kubeconfig, yaml.as_bytes())?;
        for client in &self.client {
            let settings = client.settings_file(&reach);
            files::write_settings(&settings, &client.edited(&settings, &launch)?)?;
            for (name, text) in skills::files(&kubeconfig) {
                files::write_settings(&client.skills_folder(&reach).join(name).join("SKILL.md"), &text)?;
            }
        }

        let mut page = Page::for_stdout();
        let left = rough(Utc::now() - chrono::TimeDelta::seconds(30), expires);
        page.line(
            GREEN.bold(),
            &format!("Done. The credential expires in {left}, at {}.", expires.format("%F %R UTC")),
        );
        page.line(PLAIN, "To renew it, run this command again and restart the agent.").blank();
        if self.client.is_empty() {
            page.line(PLAIN, "Have the agent start this MCP server:");
            page.command(2, &format!("mcp --kubeconfig {}", files::shell_word(&kubeconfig)));
        } else {
            page.line(PLAIN, "Restart the agent, and let it use the MCP server \"countersign\" when it asks.");
        }
        page.line(PLAIN, "To check its rights:")
            .command(2, &format!("doctor --kubeconfig {}", files::shell_word(&kubeconfig)));
        page.line(PLAIN, "To revoke them:");
        page.shell(2, &format!("kubectl delete sa,rolebinding,clusterrolebinding -A -l {LABEL}={}", account.name));
        page.blank().line(
            YELLOW,
            "An agent with a shell on this machine can still read your own kubeconfig. \
            Keep that out of its sandbox.",
        );
        page.print();
        Ok(())
    }

    fn plan(&self, context: &str, account: &Account, unwanted: &[Binding], kubeconfig: &Path, reach: &Reach) -> Page {
        let mut page = Page::for_stdout();
        let describe = |Binding { role, namespace }: &Binding| match namespace {
            Some(namespace) => format!("{role} in namespace {namespace}"),
            None => format!("{role} cluster-wide"),
        };
        page.line(BOLD, &format!("In the cluster of context {context}:"));
        page.field("  account", PLAIN, &format!("ServiceAccount {}/{}", account.home, account.name));
        page.fields("  grant", PLAIN, &account.bindings().iter().map(describe).collect::<Vec<_>>());
        page.fields("  take back", YELLOW, &unwanted.iter().map(describe).collect::<Vec<_>>());
        page.field("", DIM, "It can investigate and propose, but not change, sign or read Secrets.");
        if account.namespaces.contains(&account.home) {
            let warning = format!(
                "In {} it can read other agents' answers. It needs that namespace only to propose actions on nodes.",
                account.home
            );
            page.field("", YELLOW, &warning);
        }
        page.blank().line(BOLD, "On this machine:");
        page.field("  write", PLAIN, &format!("{}, valid for {}", kubeconfig.display(), self.duration));
        for client in &self.client {
            page.field(
                "  set",
                PLAIN,
                &format!("MCP server \"countersign\" in {}", client.settings_file(reach).display()),
            );
            page.field("  write", PLAIN, &client.skills_folder(reach).join("countersign-*").display().to_string());
        }
        page.blank();
        page
    }
}

fn agent_name(name: &str) -> Result<String> {
    global::namespace(name).map_err(|_| Error::user("use at most 63 lower-case letters, digits and hyphens"))
}

/// Two people's agents must not share an account, or one's setup would change the other's rights.
fn default_name() -> String {
    let login = std::env::var("USER").or_else(|_| std::env::var("USERNAME")).unwrap_or_default().to_lowercase();
    let login: String = login.chars().filter(char::is_ascii_alphanumeric).take(40).collect();
    format!("{login}-agent").trim_start_matches('-').into()
}
