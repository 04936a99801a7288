//! Logs and other live data.

use countersign_crds::names::{EPHEMERAL_PREFIX, REQUEST_LABEL};

use super::View;
use crate::{
    Fetch, LogRequest, Reach, Unread,
    model::{Kind, Object, Pod},
    usage::{HistoryQuery, Subject},
};

impl<'a> View<'a> {
    /// Asks for live data, which `finish` then reads. Ask for the most useful first: the number is capped.
    pub fn want(self, fetch: Fetch) {
        let _ = self.quietly().fetched(&fetch);
    }

    /// Live data. If it was not asked for yet, it is now, and the check runs again.
    pub fn fetched(self, fetch: &Fetch) -> Result<&'a str, Unread> {
        let private = matches!(fetch, Fetch::Log(log) if self.is_private(log));
        let why = match self.session.knowledge.fetched.get(fetch) {
            _ if private => Unread::PRIVATE,
            _ if !self.is_in_scope(fetch) => Unread::OUT_OF_SCOPE,
            Some(Ok(text)) => return Ok(text),
            Some(Err(why)) => why.clone(),
            None => {
                self.session.open.borrow_mut().fetches.push(fetch.clone());
                Unread::PENDING
            }
        };
        self.not_checked(fetch.what(), &why);
        Err(why)
    }

    /// Live data that is in already. Nothing is asked for.
    pub fn already_fetched(self, fetch: &Fetch) -> Option<&'a str> {
        self.session.knowledge.fetched.contains_key(fetch).then(|| self.quietly().fetched(fetch).ok()).flatten()
    }

    /// [`Self::fetched`] for a log.
    pub fn log(self, request: &LogRequest) -> Result<&'a str, Unread> {
        self.fetched(&Fetch::Log(request.clone()))
    }

    fn is_in_scope(self, fetch: &Fetch) -> bool {
        let question = self.question();
        match fetch {
            Fetch::Sample(Subject::Nodes) | Fetch::History(HistoryQuery { subject: Subject::Nodes, .. }) => {
                question.reaches_node_usage()
            }
            _ => question.reach == Reach::Cluster || fetch.right().namespace == question.namespace,
        }
    }

    fn is_private(self, log: &LogRequest) -> bool {
        let pod = self.session.knowledge.snapshot.get(Kind::Pod, &log.namespace, &log.pod);
        let pod = pod.and_then(<dyn Object>::downcast::<Pod>);
        let declared = pod.is_some_and(|pod| pod.spec.container(&log.container).is_some());
        self.question().settings.is_own(&log.namespace)
            || pod.is_some_and(|pod| pod.meta.labels.contains_key(REQUEST_LABEL))
            || (log.container.starts_with(EPHEMERAL_PREFIX) && !declared)
    }
}
