//! Investigates saved `kubectl get -o json|yaml` output.

mod clock;
mod documents;
#[cfg(test)]
mod tests;

use std::{
    collections::BTreeSet,
    convert::Infallible,
    fs,
    io::{self, Read as _},
    path::{Path, PathBuf},
    sync::Arc,
};

use chrono::Utc;
use countersign_crds::{InvestigationSpec, text};
use countersign_diagnose::{
    Fetch, Knowledge, Outcome, Question, Reach, Read, Settings, Unread,
    model::{Kind, Str},
    usage::Series,
};

use self::{clock::Clock, documents::Objects};
use crate::{Answer, Source, drive, samples};

/// The most bytes in one file.
pub const MAX_FILE_BYTES: u64 = 2 << 30;

/// Input that cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum FilesError {
    /// A file or folder cannot be read.
    #[error("cannot read {name}: {source}")]
    Unreadable {
        /// Its name, quoted.
        name: String,
        /// Why.
        source: io::Error,
    },
    /// A file is not what kubectl writes.
    #[error("{name}: {problem}; give the output of kubectl get -o json or -o yaml")]
    Broken {
        /// Its name, quoted.
        name: String,
        /// What is wrong, and where.
        problem: String,
    },
    /// There is nothing to look at.
    #[error("the input holds no Kubernetes objects; give the output of kubectl get -o json or -o yaml")]
    Empty,
    /// There is nothing to look at in the namespace in question.
    #[error("the input holds nothing in namespace {wanted}; use -A, or -n with one of {held}")]
    NoSuchNamespace {
        /// The namespace in question, quoted.
        wanted: String,
        /// Some that it holds, quoted.
        held: String,
    },
}

/// Answers `spec` from files, folders and, for `-`, standard input.
///
/// Without a `namespace`, it looks at the target's, or else at all that the files hold.
pub async fn investigate(
    inputs: &[PathBuf],
    spec: &InvestigationSpec,
    namespace: Option<&str>,
) -> Result<Answer, FilesError> {
    let named = spec.scope(namespace.unwrap_or_default()).filter(|named| !named.is_empty());
    let (mut objects, mut clock) = (Objects::new(named.unwrap_or("default")), Clock::default());
    for input in inputs {
        load(input, &mut objects, &mut clock)?;
    }
    let Objects { snapshot, kinds, usage, beta_manifests, .. } = objects;
    if kinds.is_empty() {
        return Err(FilesError::Empty);
    }
    let held: BTreeSet<_> =
        kinds.iter().flat_map(|kind| snapshot.namespaces(*kind)).filter(|it| !it.is_empty()).cloned().collect();
    let target = spec.target.as_ref().and_then(|target| {
        let kind = kinds.iter().find(|kind| kind.answers_to(&target.kind, target.api_group.as_deref()))?;
        snapshot.all(*kind).find(|object| object.meta().name == target.name).map(|it| it.meta().namespace.clone())
    });
    if let Some(wanted) = named.filter(|named| !held.is_empty() && !held.contains(*named)) {
        let held = held.iter().take(10).map(|name| text::quote(name)).collect::<Vec<_>>().join(", ");
        return Err(FilesError::NoSuchNamespace { wanted: text::quote(wanted), held });
    }
    let only = held.first().filter(|_| held.len() == 1 || spec.target.is_some()).cloned();
    let own = named.map(Str::from).or(target).or(only).unwrap_or_default();

    let mut knowledge = Knowledge { snapshot, beta_manifests, ..Knowledge::default() };
    crate::unknown_optional_kinds(&mut knowledge, &Unread::NOT_IN_FILES);
    knowledge.installed.extend(kinds.iter().filter(|kind| matches!(kind, Kind::Custom(_))));
    let (now, settings) = (clock.now(), Arc::new(Settings::default()));
    let outcome = match Question::new(spec, &own, Reach::Cluster, &knowledge.installed, now, settings.clone()) {
        Err(failure) => Outcome::failed(&failure, Vec::new(), now, &settings),
        Ok(question) => {
            cover(&mut knowledge, &kinds, &held, question.namespace.is_empty() || held.len() > 1);
            let Ok(outcome) = drive(&Saved { usage }, question, knowledge).await;
            outcome
        }
    };
    Ok(Answer::new(outcome, spec))
}

/// Settles where the files can be taken to be complete.
fn cover(knowledge: &mut Knowledge, kinds: &BTreeSet<Kind>, held: &BTreeSet<Str>, whole_cluster: bool) {
    let verdict = |covered: bool| if covered { Ok(()) } else { Err(Unread::NOT_IN_FILES) };
    for &kind in kinds {
        knowledge.settle(Read { kind, namespace: Str::default() }, verdict(whole_cluster || !kind.is_namespaced()));
        for namespace in held.iter().filter(|_| kind.is_namespaced()) {
            // Every namespace has one of each of these, so having none shows that they were not saved.
            let always_there = matches!(kind, Kind::ConfigMap | Kind::ServiceAccount);
            let covered = !always_there || knowledge.snapshot.list(kind, namespace).next().is_some();
            knowledge.settle(Read { kind, namespace: namespace.clone() }, verdict(covered));
        }
    }
}

fn load(path: &Path, objects: &mut Objects, clock: &mut Clock) -> Result<(), FilesError> {
    let is_stdin = path == Path::new("-");
    let name = if is_stdin { "standard input".into() } else { text::quote(&path.to_string_lossy()) };
    let unreadable = |source| FilesError::Unreadable { name: name.clone(), source };
    if !is_stdin && path.is_dir() {
        return saved_in(path).map_err(unreadable)?.iter().try_for_each(|entry| load(entry, objects, clock));
    }
    let (bytes, saved) = read(path, is_stdin).map_err(unreadable)?;
    let (text, _, _) = encoding_rs::UTF_8.decode(&bytes);
    clock.observe(&text, saved);
    objects.read(&text).map_err(|problem| FilesError::Broken { name, problem })
}

fn read(path: &Path, is_stdin: bool) -> io::Result<(Vec<u8>, chrono::DateTime<Utc>)> {
    let too_large = || io::Error::other("it is larger than 2 GiB; save one namespace or kind per file");
    let (input, saved): (Box<dyn io::Read>, _) = if is_stdin {
        (Box::new(io::stdin()), Utc::now())
    } else {
        let file = fs::File::open(path)?;
        let metadata = file.metadata()?;
        if metadata.len() > MAX_FILE_BYTES {
            return Err(too_large());
        }
        (Box::new(file), metadata.modified()?.into())
    };
    let mut bytes = Vec::new();
    input.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_FILE_BYTES { Err(too_large()) } else { Ok((bytes, saved)) }
}

/// A folder's JSON and YAML files and its folders, without hidden ones and links to folders.
fn saved_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().to_lowercase();
        let saved = [".json", ".yaml", ".yml"].iter().any(|end| name.ends_with(end)) && entry.path().is_file();
        if !name.starts_with('.') && (saved || entry.file_type()?.is_dir()) {
            paths.push(entry.path());
        }
    }
    paths.sort();
    Ok(paths)
}

struct Saved {
    usage: Vec<Series>,
}

impl Source for Saved {
    type Error = Infallible;

    async fn settle(&self, reads: Vec<Read>, knowledge: &mut Knowledge) -> Result<bool, Infallible> {
        reads.into_iter().for_each(|read| knowledge.settle(read, Err(Unread::NOT_IN_FILES)));
        Ok(true)
    }

    async fn fetch(&self, fetch: &Fetch, _: usize) -> Result<String, Unread> {
        match fetch {
            Fetch::Sample(subject) if self.usage.iter().any(|series| subject.covers(&series.key)) => {
                samples::answer(subject, &self.usage)
            }
            _ => Err(Unread::NOT_IN_FILES),
        }
    }
}
