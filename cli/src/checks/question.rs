//! What can be asked. Each type is both a command's flags and an MCP tool's arguments.

use countersign_crds::{Check, InvestigationSpec, LogOptions, Span};
use countersign_diagnose::model::Kind;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    error::{Error, Result},
    global, target,
};

/// An Investigation that is yet to be placed in a namespace.
#[derive(Clone, Debug, Default)]
pub struct Question {
    pub spec: InvestigationSpec,
    /// The namespace, if the caller named one.
    pub namespace: Option<String>,
}

impl Question {
    /// Whether it is about the whole cluster only because no scope was named.
    pub fn prefers_whole_cluster(&self) -> bool {
        matches!(self.spec.check, Check::ClusterStatus | Check::Karpenter)
            && self.namespace.is_none()
            && self.spec.target.is_none()
            && !self.spec.all_namespaces
    }
}

pub trait Ask {
    fn question(self) -> Result<Question>;
}

#[derive(Clone, Debug, Default, clap::Args, Deserialize, JsonSchema)]
pub struct Scope {
    /// One object as KIND/NAME, such as deploy/web; without it, the whole namespace
    #[arg(value_name = "KIND/NAME")]
    pub target: Option<String>,
    /// The namespace; defaults to the context's
    #[arg(skip)]
    pub namespace: Option<String>,
    /// Look at every namespace
    #[arg(short = 'A', long)]
    #[serde(default)]
    pub all_namespaces: bool,
    /// A label selector, such as app=web
    #[arg(short = 'l', long)]
    pub selector: Option<String>,
}

impl Scope {
    fn ask(self, spec: InvestigationSpec) -> Result<Question> {
        // As with `kubectl logs`, a bare name is a pod's.
        let parse = |written: &str| match spec.check {
            Check::Logs => target::parse_or(Kind::Pod, written),
            _ => target::parse(written),
        };
        let target = given(self.target).as_deref().map(parse).transpose()?;
        let all_namespaces = self.all_namespaces && !target.as_ref().is_some_and(target::is_cluster_scoped);
        if all_namespaces && target.is_some() {
            return Err(Error::user("an object is in one namespace; name that instead of all namespaces"));
        }
        Ok(Question {
            namespace: given(self.namespace).as_deref().map(global::namespace).transpose()?,
            spec: InvestigationSpec { target, all_namespaces, selector: self.selector.unwrap_or_default(), ..spec },
        })
    }
}

/// Models often send an empty string for an argument that they mean to leave out.
pub fn given(argument: Option<String>) -> Option<String> {
    argument.filter(|text| !text.is_empty())
}

fn spec(check: Check) -> InvestigationSpec {
    InvestigationSpec { check, ..InvestigationSpec::default() }
}

/// The arguments of a check that takes a scope and, if it looks back in time, a window.
macro_rules! scoped {
    ($name:ident: $check:expr $(, $window:ident: $help:literal)?) => {
        #[derive(Debug, clap::Args, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub struct $name {
            #[command(flatten)]
            #[serde(flatten)]
            scope: Scope,
            $(
                #[doc = $help]
                #[arg(long, visible_alias = "since", value_name = "SPAN", help = $help)]
                $window: Option<Span>,
            )?
        }

        impl Ask for $name {
            fn question(self) -> Result<Question> {
                self.scope.ask(InvestigationSpec { $($window: self.$window,)? ..spec($check) })
            }
        }
    };
}

scoped!(Investigate: Check::Diagnose);
scoped!(Status: Check::ClusterStatus);
scoped!(Karpenter: Check::Karpenter);
scoped!(Events: Check::Events, window: "How far back to look, such as 30m");
scoped!(Metrics: Check::Metrics, window: "How far back to look, such as 6h; needs Prometheus");

#[derive(Clone, Debug, clap::Args, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Logs {
    #[command(flatten)]
    #[serde(flatten)]
    scope: Scope,
    /// How far back to read, such as 1h; defaults to 15m
    #[arg(long, value_name = "SPAN")]
    since: Option<Span>,
    /// Keep only lines that match this regular expression
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true)]
    grep: Option<String>,
    /// Read this container only
    #[arg(short, long, value_name = "NAME")]
    container: Option<String>,
    /// Read the run before the current one
    #[arg(short, long)]
    #[serde(default)]
    previous: bool,
}

impl Ask for Logs {
    fn question(self) -> Result<Question> {
        let logs = LogOptions {
            since: self.since,
            grep: self.grep.unwrap_or_default(),
            container: self.container.unwrap_or_default(),
            previous: self.previous,
        };
        self.scope.ask(InvestigationSpec { logs, ..spec(Check::Logs) })
    }
}

#[derive(Clone, Copy, Debug, clap::ValueEnum, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum ScanKind {
    Security,
    Network,
    Cost,
    Outdated,
    Karpenter,
}

#[derive(Debug, clap::Args, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Scan {
    /// Which scan to run
    #[arg(value_name = "SCAN")]
    kind: ScanKind,
    #[command(flatten)]
    #[serde(flatten)]
    scope: Scope,
    /// Run one part of the scan only, such as rbac
    #[arg(long)]
    part: Option<String>,
    /// How far back the cost scan looks, such as 7d; needs Prometheus
    #[arg(long, value_name = "SPAN")]
    window: Option<Span>,
}

impl Ask for Scan {
    fn question(self) -> Result<Question> {
        let check = match self.kind {
            ScanKind::Security => Check::SecurityScan,
            ScanKind::Network => Check::NetworkScan,
            ScanKind::Cost => Check::CostScan,
            ScanKind::Outdated => Check::OutdatedScan,
            ScanKind::Karpenter => Check::Karpenter,
        };
        self.scope.ask(InvestigationSpec { part: self.part.unwrap_or_default(), window: self.window, ..spec(check) })
    }
}
