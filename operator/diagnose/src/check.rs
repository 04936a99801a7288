//! What a check is, and one run of it.

use countersign_crds::Check as Which;

use crate::{
    Code, Knowledge, Open, Question, Read, Ref, Report, View, Words, checks,
    model::{Kind, Str},
    near_miss,
    report::Outcome,
    view::Session,
    words,
};

const INVALID: &str = "Invalid";

/// A check: three pure functions. They may run several times for one answer, as more becomes known.
pub trait Check<'a>: Sized {
    /// Every code that it can report.
    fn codes() -> Vec<&'static Code>;

    /// The kinds that it reads in any case. `--local` lists these side by side; any other is listed once it is touched.
    fn needs(question: &Question) -> Vec<Kind>;

    /// Looks at the objects, and asks for live data with [`View::want`].
    fn analyse(view: View<'a>) -> Result<Self, Failure>;

    /// Reads that data and reports.
    fn finish(self, view: View<'a>) -> Report<'a>;
}

/// Why a question has no answer, and how to ask it better.
#[derive(Clone, Debug)]
pub struct Failure {
    /// One word, for the conditions.
    pub reason: &'static str,
    /// What is wrong and how to fix it.
    pub message: Words,
}

impl Failure {
    /// A failure for any reason.
    pub fn new(reason: &'static str, message: Words) -> Self {
        Self { reason, message }
    }

    /// The spec makes no sense in any cluster. Admission refuses it.
    pub fn invalid(message: Words) -> Self {
        Self::new(INVALID, message)
    }
}

macro_rules! with_check {
    ($which:expr, $function:ident($($argument:expr),*)) => {
        match $which {
            Which::Diagnose => $function::<checks::diagnose::Diagnose>($($argument),*),
            Which::ClusterStatus => $function::<checks::status::ClusterStatus>($($argument),*),
            Which::Events => $function::<checks::events::Events>($($argument),*),
            Which::Logs => $function::<checks::logs::Logs>($($argument),*),
            Which::Metrics => $function::<checks::metrics::Metrics>($($argument),*),
            Which::SecurityScan => $function::<checks::security::SecurityScan>($($argument),*),
            Which::NetworkScan => $function::<checks::network::NetworkScan>($($argument),*),
            Which::CostScan => $function::<checks::cost::CostScan>($($argument),*),
            Which::OutdatedScan => $function::<checks::outdated::OutdatedScan>($($argument),*),
            Which::Karpenter => $function::<checks::karpenter::Karpenter>($($argument),*),
        }
    };
}

/// Every check, in the manual's order.
pub const CHECKS: [Which; 10] = {
    use Which::*;
    [Diagnose, ClusterStatus, Events, Logs, Metrics, SecurityScan, NetworkScan, CostScan, OutdatedScan, Karpenter]
};

/// The codes that `check` can report.
pub fn codes_of(check: Which) -> Vec<&'static Code> {
    fn of<'a, C: Check<'a>>() -> Vec<&'static Code> {
        C::codes()
    }
    with_check!(check, of())
}

/// What is worth reading before the first run.
pub fn needs(question: &Question) -> Vec<Read> {
    fn of<'a, C: Check<'a>>(question: &Question) -> Vec<Kind> {
        C::needs(question)
    }
    let kinds = with_check!(question.spec.check, of(question)).into_iter();
    let read = |kind: Kind| Read {
        kind,
        namespace: if kind.is_namespaced() { question.namespace.clone() } else { Str::default() },
    };
    let reads = kinds.chain(question.target.as_ref().map(|target| target.kind)).map(read);
    let reached = reads.filter(|read| question.reaches(read.kind, &read.namespace));
    std::collections::BTreeSet::from_iter(reached).into_iter().collect()
}

/// Finds what is wrong with a part or a pattern, whatever the cluster holds, by running the check on an empty one.
pub fn validate(question: &Question) -> Result<(), Failure> {
    fn run<'a, C: Check<'a>>(session: &'a Session<'a>) -> Option<Failure> {
        C::analyse(View::new(session)).err()
    }

    if question.spec.part.is_empty() && question.spec.logs.grep.is_empty() {
        return Ok(());
    }
    let nothing = Knowledge::default();
    let session = Session::new(question, &nothing);
    with_check!(question.spec.check, run(&session)).filter(|failure| failure.reason == INVALID).map_or(Ok(()), Err)
}

/// One run of a check.
pub struct Attempt {
    /// What it assumed, or waits for.
    pub open: Open,
    /// The answer, unless it waits for live data. It must not be shown before all that is `open` is confirmed.
    pub outcome: Option<Outcome>,
}

/// Runs the question's check on what is known so far.
pub fn attempt(question: &Question, knowledge: &Knowledge) -> Attempt {
    fn run<'a, C: Check<'a>>(session: &'a Session<'a>) -> Result<Option<Report<'a>>, Failure> {
        let view = View::new(session);
        find_target(view)?;
        let waits = || !session.open.borrow().fetches.is_empty();
        let analysis = C::analyse(view)?;
        Ok((!waits()).then(|| analysis.finish(view)).filter(|_| !waits()))
    }

    let session = Session::new(question, knowledge);
    let result = with_check!(question.spec.check, run(&session));
    let not_checked = Vec::from_iter(session.not_checked.take());
    let outcome = match result {
        Ok(report) => report.map(|report| report.seal(not_checked)),
        Err(failure) => Some(Outcome::failed(&failure, not_checked, question.now, &question.settings)),
    };
    Attempt { open: session.open.take(), outcome }
}

fn find_target(view: View<'_>) -> Result<(), Failure> {
    let Some(target) = &view.question().target else { return Ok(()) };
    let named = Ref::new(target.kind.name(), &target.namespace, &target.name);
    match view.object(target.kind, &target.namespace, &target.name) {
        Ok(Some(_)) => Ok(()),
        Ok(None) => {
            let others = view.quietly().objects_in(target.kind, &target.namespace).unwrap_or_default();
            let advice = match near_miss(&target.name, others.iter().map(|other| &other.meta().name)) {
                Some(near) => words!("There is one called {}: name that as the target.", near),
                None => words!("Check its kind, name and namespace, or leave the target out to look at the namespace."),
            };
            Err(Failure::new("NotFound", words!("{} does not exist. {}", named, advice)))
        }
        Err(why) => {
            let (reason, advice) = match &*why.0 {
                "Forbidden" => ("Forbidden", "Ask an administrator for the verb investigate or list on that resource."),
                "OutOfScope" => ("Forbidden", "Create the Investigation in one of the chart's clusterNamespaces."),
                "NotGrantedToOperator" => ("Forbidden", "An administrator can grant the read in the chart's values."),
                "NotInFiles" => ("NotFound", "Add that kind to the files."),
                _ => ("Unavailable", "Try again shortly."),
            };
            Err(Failure::new(reason, words!("{} could not be read ({}). {}", named, why, advice)))
        }
    }
}
