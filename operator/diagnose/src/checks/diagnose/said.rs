//! What a container has said, from the right run.

use super::{containers::Part, prelude::*};
use crate::{clues::telling, log::RedactedLog};

/// Only a log's end speaks of the present.
const LATEST_LINES: usize = 40;
/// Room for a long stack trace or shutdown after the line that matters.
const TAIL_LINES: u32 = 2000;

/// A container's log, once it has been read. It is redacted whole, since a secret can span lines.
#[derive(Default)]
pub struct Said {
    /// Empty once the log is read.
    wants: Vec<LogRequest>,
    source: Words,
    telling: Vec<String>,
    explains: bool,
    latest: Vec<String>,
    last_words: String,
}

impl<'a> Said {
    /// The run that ended last, and its termination message.
    pub fn at_exit(world: &World<'a>, patient: &Patient<'a>, part: Part<'a>, message: &str) -> Self {
        // The plain log is that of the ended run until a new one starts, which may be while we ask.
        let state = &part.status.state;
        let runs: &[bool] = match (&state.running, &state.terminated) {
            (Some(_), _) => &[true],
            (_, Some(_)) => &[false],
            _ => &[false, true],
        };
        let message = world.view.redactor().redact(message);
        let last_words = telling::pick(&message).lines.first().map(|line| line.to_string()).unwrap_or_default();
        Self { last_words, ..Self::read(world, patient, part, runs) }
    }

    /// The current run.
    pub fn so_far(world: &World<'a>, patient: &Patient<'a>, part: Part<'a>) -> Self {
        Self::read(world, patient, part, &[false])
    }

    fn read(world: &World<'a>, patient: &Patient<'a>, part: Part<'a>, runs: &[bool]) -> Self {
        let wants: Vec<_> = runs.iter().map(|&previous| request(patient.pod, part.spec, previous)).collect();
        let redact_log =
            |request| Some(RedactedLog::new(world.log(request)?, request, patient.pod, world.view.redactor()));
        let logs = wants.iter().filter_map(redact_log).filter(|log| !(log.is_incomplete && log.text.is_empty()));
        let read = logs.map(|RedactedLog { text, .. }| {
            let picked = telling::pick(&text);
            Self {
                source: words!("log of pod {}, {}", patient.pod.meta.name, part.title()),
                telling: picked.lines.iter().map(|line| telling::focus(line).to_owned()).collect(),
                explains: picked.explains,
                latest: text.lines().rev().take(LATEST_LINES).map(|line| telling::focus(line).to_owned()).collect(),
                ..Self::default()
            }
        });
        let best = read.min_by_key(|said| (!said.explains, said.telling.is_empty()));
        best.unwrap_or(Self { wants, ..Self::default() })
    }

    pub fn was_read(&self) -> bool {
        self.wants.is_empty()
    }

    /// The line that states the failure.
    pub fn explanation(&self) -> Option<&str> {
        Some(&*self.last_words).filter(|words| !words.is_empty()).or(self.telling().next().filter(|_| self.explains))
    }

    /// The end of a sentence about an exit.
    pub fn verdict(&self) -> &'static str {
        match (self.explanation(), self.was_read(), self.telling.is_empty()) {
            (Some(_), ..) => "; the quoted line says why",
            (None, false, _) => "",
            (None, true, true) => " and logs nothing; cause undetermined",
            (None, true, false) => " and logs no clear error; cause undetermined, its last lines are quoted",
        }
    }

    /// The lines that were picked, best first.
    pub fn telling(&self) -> impl Iterator<Item = &str> + Clone {
        self.telling.iter().map(String::as_str)
    }

    /// The newest lines, newest first.
    pub fn latest(&self) -> impl Iterator<Item = &str> + Clone {
        self.latest.iter().map(String::as_str)
    }

    /// Adds one line of this log to a fault's proof.
    pub fn prove(&self, fault: Fault, line: &str) -> Fault {
        self.want(fault).quote(self.source.clone(), line)
    }

    /// Asks for this log.
    pub fn want(&self, mut fault: Fault) -> Fault {
        let new: Vec<_> = self.wants.iter().filter(|it| !fault.wants.contains(it)).cloned().collect();
        fault.wants.extend(new);
        fault
    }

    /// Adds the telling lines to a fault's proof.
    pub fn attach(&self, fault: Fault) -> Fault {
        let fault = self.want(fault).quote("termination message", &self.last_words);
        self.telling().fold(fault, |fault, line| self.prove(fault, line))
    }
}

/// The request for one run's log.
pub fn request(pod: &Pod, container: &Container, previous: bool) -> LogRequest {
    LogRequest {
        namespace: pod.meta.namespace.clone(),
        pod: pod.meta.name.clone(),
        container: container.name.clone(),
        previous,
        tail_lines: Some(TAIL_LINES),
        ..LogRequest::default()
    }
}
