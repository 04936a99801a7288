//! Live data that a check can ask for. Here it is only described; `countersign-collect` gets it.

use crate::{
    model::Str,
    usage::{self, HistoryQuery, Subject},
};

/// One piece of live data. Every answer is text.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Fetch {
    /// The end of a container's log, as an encoded [`crate::log::FetchedLog`].
    Log(LogRequest),
    /// When the certificate in a TLS Secret expires, in RFC 3339.
    CertificateExpiry {
        /// The Secret's namespace.
        namespace: Str,
        /// The Secret's name.
        secret: Str,
    },
    /// The latest usage from metrics-server, as a JSON array of [`usage::Series`].
    Sample(Subject),
    /// Usage over a window from Prometheus, in the same form.
    History(HistoryQuery),
    /// The lines of the API server's metric `apiserver_requested_deprecated_apis`.
    DeprecatedApis,
}

/// Which log to read.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LogRequest {
    /// The pod's namespace.
    pub namespace: Str,
    /// The pod's name.
    pub pod: Str,
    /// The container's name.
    pub container: Str,
    /// Read the run in `lastState`.
    pub previous: bool,
    /// Show only the lines of this many seconds. Older lines are still fetched, as context for redaction.
    pub since_seconds: Option<u32>,
    /// Show only this many of the newest lines. The bytes are bounded in any case.
    pub tail_lines: Option<u32>,
}

impl LogRequest {
    const DEFAULT_TAIL_LINES: u32 = 2000;

    /// Returns `tail_lines` or its default.
    pub fn get_tail_lines(&self) -> usize {
        self.tail_lines.unwrap_or(Self::DEFAULT_TAIL_LINES) as usize
    }
}

/// What a requester must be allowed in order to see a fetch. The verb `investigate` does as well.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Right {
    /// The API group.
    pub group: &'static str,
    /// The resource, with its subresource if any.
    pub resource: &'static str,
    /// The ordinary verb.
    pub verb: &'static str,
    /// Empty for the whole cluster.
    pub namespace: Str,
}

impl Fetch {
    /// The right that it takes.
    pub fn right(&self) -> Right {
        let get = |resource, namespace: &Str| Right { group: "", resource, verb: "get", namespace: namespace.clone() };
        match self {
            Self::Log(log) => get("pods/log", &log.namespace),
            Self::CertificateExpiry { namespace, .. } => get("secrets", namespace),
            Self::Sample(subject) | Self::History(HistoryQuery { subject, .. }) => {
                let resource = if *subject == Subject::Nodes { "nodes" } else { "pods" };
                Right { group: usage::GROUP, resource, verb: "list", namespace: subject.namespace().into() }
            }
            Self::DeprecatedApis => get("/metrics", &Str::default()),
        }
    }

    /// Its name in `notChecked`.
    pub fn what(&self) -> &'static str {
        match self {
            Self::Sample(Subject::Nodes) => "node usage",
            Self::Sample(_) => "pod usage",
            Self::History(HistoryQuery { subject: Subject::Nodes, .. }) => "node usage history",
            Self::History(_) => "pod usage history",
            Self::DeprecatedApis => "deprecated API calls",
            _ => self.right().resource,
        }
    }
}
