//! A check's only window on the cluster.

mod live;
mod platform;
mod relations;
#[cfg(test)]
mod tests;

use std::{
    cell::{Cell, OnceCell, RefCell},
    collections::{BTreeMap, BTreeSet},
};

use chrono::{DateTime, TimeDelta, Utc};
use countersign_crds::{Check, NotChecked};
use foldhash::HashMap;
use serde::de::DeserializeOwned;

use crate::{
    Address, Fetch, Knowledge, Question, Read, Unread,
    model::{Generic, Kind, Object, PersistentVolume, Pod, Str, Time, Typed},
    redact::Redactor,
};

/// What a run of a check relied on without knowing it.
#[derive(Debug, Default)]
pub struct Open {
    /// Reads that were assumed to be allowed and complete.
    pub reads: BTreeSet<Read>,
    /// Objects that were looked for and not found.
    pub missing: BTreeSet<Address>,
    /// Live data that is wanted, most wanted first.
    pub fetches: Vec<Fetch>,
}

/// The state of one run of a check.
pub(crate) struct Session<'a> {
    pub question: &'a Question,
    pub knowledge: &'a Knowledge,
    pub open: RefCell<Open>,
    pub not_checked: RefCell<BTreeSet<NotChecked>>,
    pub pods_by_node: OnceCell<HashMap<&'a str, Vec<&'a Pod>>>,
    platform: OnceCell<Option<&'static str>>,
    gaps: Cell<usize>,
    unread_kinds: RefCell<BTreeSet<Kind>>,
}

impl<'a> Session<'a> {
    pub fn new(question: &'a Question, knowledge: &'a Knowledge) -> Self {
        Self {
            question,
            knowledge,
            open: RefCell::default(),
            not_checked: RefCell::new(list_scope_gaps(question)),
            pods_by_node: OnceCell::new(),
            platform: OnceCell::new(),
            gaps: Cell::new(0),
            unread_kinds: RefCell::default(),
        }
    }
}

/// What concerns the target but is outside the question's namespace, so that no check tries to read it.
fn list_scope_gaps(question: &Question) -> BTreeSet<NotChecked> {
    if !question.is_namespaced_node_check() {
        return BTreeSet::new();
    }
    // A node's own events are stored in the namespace `default`.
    let kinds: &[Kind] = if question.spec.check == Check::Events { &[Kind::Pod, Kind::Event] } else { &[Kind::Pod] };
    let to_gap = |kind: &Kind| NotChecked {
        what: format!("{}{OTHER_NAMESPACES}", kind.info().plural),
        why: Unread::OUT_OF_SCOPE.to_string(),
    };
    kinds.iter().map(to_gap).collect()
}

/// The cluster as the requester may see it. An accessor that fails has already noted why in `notChecked`.
///
/// Only what a check touches is reviewed or listed, so ask for a kind only when the answer depends on it.
#[derive(Clone, Copy)]
pub struct View<'a> {
    session: &'a Session<'a>,
    quiet: bool,
}

fn typed<'a, T: Object>(objects: impl IntoIterator<Item = &'a dyn Object>) -> Vec<&'a T> {
    objects.into_iter().filter_map(<dyn Object>::downcast).collect()
}

impl<'a> View<'a> {
    pub(crate) fn new(session: &'a Session<'a>) -> Self {
        Self { session, quiet: false }
    }

    /// A view that notes nothing in `notChecked`: for hints and context on which no verdict rests.
    pub fn quietly(self) -> Self {
        Self { quiet: true, ..self }
    }

    /// Runs `there` on a thread of its own beside `here`. All that it relied on or could not check counts for this run.
    pub(crate) fn beside<A, B: Send>(
        self,
        here: impl FnOnce(Self) -> A,
        there: impl FnOnce(View<'_>) -> B + Send,
    ) -> (A, B) {
        let (Session { question, knowledge, .. }, quiet) = (self.session, self.quiet);
        let (ours, (theirs, open, not_checked, gaps, unread_kinds)) = std::thread::scope(|scope| {
            let other = scope.spawn(move || {
                let session = Session::new(question, knowledge);
                let result = there(View { session: &session, quiet });
                (
                    result,
                    session.open.take(),
                    session.not_checked.take(),
                    session.gaps.get(),
                    session.unread_kinds.take(),
                )
            });
            (here(self), other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        });
        let (Open { reads, missing, fetches }, mut all) = (open, self.session.open.borrow_mut());
        all.reads.extend(reads);
        all.missing.extend(missing);
        all.fetches.extend(fetches);
        self.session.not_checked.borrow_mut().extend(not_checked);
        self.session.gaps.set(self.gaps() + gaps);
        self.session.unread_kinds.borrow_mut().extend(unread_kinds);
        (ours, theirs)
    }

    /// What is asked.
    pub fn question(self) -> &'a Question {
        self.session.question
    }

    /// The time of the snapshot.
    pub fn now(self) -> DateTime<Utc> {
        self.question().now
    }

    /// How long ago `time` was.
    pub fn age(self, time: Time) -> Option<TimeDelta> {
        time.map(|time| self.now() - time)
    }

    /// For text that is searched or counted, which must be redacted first. Quotes and Evidence redact by themselves.
    pub fn redactor(self) -> &'a Redactor {
        &self.question().settings.redactor
    }

    /// The API server's version, such as `v1.34.3`, if it is known.
    pub fn server_version(self) -> Option<&'a Str> {
        Some(&self.session.knowledge.server_version).filter(|version| !version.is_empty())
    }

    /// Whether the cluster serves `kind`. One that it does not serve lists as empty.
    pub fn is_installed(self, kind: Kind) -> bool {
        !kind.is_optional() || self.session.knowledge.installed.contains(&kind)
    }

    /// The custom kinds that can be read besides those in the table.
    pub fn custom_kinds(self) -> impl Iterator<Item = Kind> {
        self.session.knowledge.installed.iter().copied().filter(|kind| matches!(kind, Kind::Custom(_)))
    }

    /// The objects that files wrote in a beta version of their API, each with that version.
    pub fn beta_manifests(self) -> impl Iterator<Item = (&'a dyn Object, &'a Str)> {
        self.session.knowledge.beta_manifests.iter().filter_map(move |(address, version)| {
            Some((self.object(address.kind, &address.namespace, &address.name).ok()??, version))
        })
    }

    /// Notes something that could not be checked. Both texts must be the check's own.
    pub fn not_checked(self, what: impl Into<String>, why: impl ToString) {
        if !self.quiet {
            self.session.gaps.set(self.gaps() + 1);
            self.session.not_checked.borrow_mut().insert(NotChecked { what: what.into(), why: why.to_string() });
        }
    }

    /// How often something has been noted as not checked so far, repeats included.
    pub(crate) fn gaps(self) -> usize {
        self.session.gaps.get()
    }

    /// Whether objects of `kind` have been noted as not checked.
    pub(crate) fn has_missed(self, kind: Kind) -> bool {
        self.session.unread_kinds.borrow().contains(&kind)
    }

    /// The object in question. It exists, or the check would not run.
    pub fn target(self) -> Option<&'a dyn Object> {
        let target = self.question().target.as_ref()?;
        self.object(target.kind, &target.namespace, &target.name).ok().flatten()
    }

    /// The objects in the namespace in question, whatever the target and the selector. For all namespaces: in those
    /// that the requester may see, which can differ by kind, so join with [`Self::list_in`] or [`Self::get`].
    pub fn list<T: Typed>(self) -> Result<Vec<&'a T>, Unread> {
        self.objects(T::KIND).map(typed)
    }

    /// As [`Self::list`], narrowed by the question's selector.
    pub fn selected<T: Typed>(self) -> Result<Vec<&'a T>, Unread> {
        let mut objects = self.list::<T>()?;
        objects.retain(|object| self.question().selector.matches(&object.meta().labels));
        Ok(objects)
    }

    /// All objects in `namespace`, by name.
    pub fn list_in<T: Typed>(self, namespace: &str) -> Result<Vec<&'a T>, Unread> {
        self.objects_in(T::KIND, namespace).map(typed)
    }

    /// All objects in the cluster, or an error: never a part.
    pub fn everywhere<T: Typed>(self) -> Result<Vec<&'a T>, Unread> {
        self.list_in("")
    }

    /// One object; `None` means that it does not exist. `namespace` is ignored for a cluster-scoped kind.
    pub fn get<T: Typed>(self, namespace: &str, name: &str) -> Result<Option<&'a T>, Unread> {
        Ok(self.object(T::KIND, namespace, name)?.and_then(<dyn Object>::downcast))
    }

    /// As [`Self::list`], for an optional or custom kind, each object with its decoded fields.
    pub fn generic<T: DeserializeOwned>(self, kind: Kind) -> Result<Vec<(&'a Generic, T)>, Unread> {
        Ok(self.decode(self.objects(kind)?))
    }

    /// Decodes objects of an optional kind. One that does not fit `T` is noted and left out.
    pub fn decode<T: DeserializeOwned>(self, objects: Vec<&'a dyn Object>) -> Vec<(&'a Generic, T)> {
        let decode = |object: &'a Generic| {
            let fields = object.decode().inspect_err(|_| self.note(object.kind, "", "Undecodable"));
            fields.ok().map(|fields| (object, fields))
        };
        typed(objects).into_iter().filter_map(decode).collect()
    }

    /// As [`Self::list`], for any kind.
    pub fn objects(self, kind: Kind) -> Result<Vec<&'a dyn Object>, Unread> {
        match &self.open_parts(kind)[..] {
            [] => self.objects_in(kind, &self.question().namespace),
            parts => Ok(parts.iter().flat_map(|part| self.objects_in(kind, part).unwrap_or_default()).collect()),
        }
    }

    /// Where all namespaces are asked about but refused, those that are open. The rest is then noted.
    fn open_parts(self, kind: Kind) -> Vec<&'a Str> {
        let knowledge = self.session.knowledge;
        let whole = self.question().namespace.is_empty() && kind.is_namespaced();
        let refused = whole && knowledge.verdict(kind, "") == Some(&Err(Unread::FORBIDDEN));
        let settled = knowledge.reads.get(&kind).filter(|_| refused).into_iter().flatten();
        let open: Vec<_> = settled.filter(|(_, verdict)| verdict.is_ok()).map(|(namespace, _)| namespace).collect();
        if !open.is_empty() {
            self.note(kind, OTHER_NAMESPACES, Unread::FORBIDDEN);
        }
        open
    }

    /// As [`Self::list_in`], for any kind.
    pub fn objects_in(self, kind: Kind, namespace: &str) -> Result<Vec<&'a dyn Object>, Unread> {
        let namespace = if kind.is_namespaced() { namespace } else { "" };
        self.admit(kind, namespace)?;
        let snapshot = &self.session.knowledge.snapshot;
        Ok(if namespace.is_empty() { snapshot.all(kind).collect() } else { snapshot.list(kind, namespace).collect() })
    }

    /// As [`Self::get`], for any kind.
    pub fn object(self, kind: Kind, namespace: &str, name: &str) -> Result<Option<&'a dyn Object>, Unread> {
        let namespace = if kind.is_namespaced() { namespace } else { "" };
        let knowledge = self.session.knowledge;
        if self.belongs_here(kind, name) {
            // The right to one's own namespace is granted within it.
            self.noting(kind, "", self.review(kind, if kind == Kind::Namespace { name } else { "" }))?;
        } else {
            self.admit(kind, namespace)?;
        }
        let found = knowledge.snapshot.get(kind, namespace, name);
        if found.is_none() && !name.is_empty() && self.is_installed(kind) {
            let address = Address { kind, namespace: namespace.into(), name: name.into() };
            if knowledge.undecodable.contains(&address) {
                return Err(Unread::because("Undecodable"));
            }
            self.session.open.borrow_mut().missing.insert(address);
        }
        Ok(found)
    }

    /// Whether a cluster-scoped object is so tied to the namespace in question that it counts as part of it.
    fn belongs_here(self, kind: Kind, name: &str) -> bool {
        let (here, snapshot) = (&self.question().namespace, &self.session.knowledge.snapshot);
        match kind {
            Kind::Namespace => here == name,
            Kind::PersistentVolume => {
                let volume = snapshot.get(kind, "", name).and_then(<dyn Object>::downcast::<PersistentVolume>);
                volume.and_then(|it| it.spec.claim_ref.as_ref()).is_some_and(|claim| claim.namespace == *here)
            }
            Kind::ClusterRole => typed::<crate::model::RoleBinding>(snapshot.list(Kind::RoleBinding, here))
                .iter()
                .any(|binding| binding.role_ref.kind == "ClusterRole" && binding.role_ref.name == name),
            _ => false,
        }
    }

    fn admit(self, kind: Kind, namespace: &str) -> Result<(), Unread> {
        if !self.is_installed(kind) {
            return Ok(());
        }
        let reached = self.question().reaches(kind, namespace);
        self.noting(kind, namespace, if reached { self.review(kind, namespace) } else { Err(Unread::OUT_OF_SCOPE) })
    }

    /// A read that is not settled yet is assumed to work; the answer is withheld until that is confirmed.
    fn review(self, kind: Kind, namespace: &str) -> Result<(), Unread> {
        let knowledge = self.session.knowledge;
        let verdict = knowledge.verdict(kind, namespace).cloned().unwrap_or_else(|| {
            // One question about the whole cluster spares one for each namespace.
            let whole = self.question().namespace.is_empty() && knowledge.verdict(kind, "").is_none();
            let namespace = if whole { Str::default() } else { namespace.into() };
            self.session.open.borrow_mut().reads.insert(Read { kind, namespace });
            Ok(())
        });
        let covered = |it: &Address| it.kind == kind && (namespace.is_empty() || it.namespace == namespace);
        if verdict.is_ok() && knowledge.undecodable.iter().any(covered) {
            self.note(kind, "", "Undecodable");
        }
        verdict
    }

    fn noting(self, kind: Kind, namespace: &str, verdict: Result<(), Unread>) -> Result<(), Unread> {
        let here = &self.question().namespace;
        // Asked about all namespaces, there are others only if some are open.
        let some_open = || self.session.knowledge.reads.get(&kind).is_some_and(|it| it.values().any(Result::is_ok));
        let elsewhere = || kind.is_namespaced() && here != namespace && (!here.is_empty() || some_open());
        verdict.inspect_err(|why| self.note(kind, if elsewhere() { OTHER_NAMESPACES } else { "" }, why))
    }

    fn note(self, kind: Kind, place: &str, why: impl ToString) {
        if !self.quiet {
            self.session.unread_kinds.borrow_mut().insert(kind);
            self.not_checked(format!("{}{place}", kind.info().plural), why);
        }
    }
}

const OTHER_NAMESPACES: &str = " in other namespaces";

/// Groups `items` by `key`, in the keys' order.
pub fn group_by<K: Ord, T>(items: impl IntoIterator<Item = T>, key: impl Fn(&T) -> K) -> BTreeMap<K, Vec<T>> {
    let mut groups = BTreeMap::<K, Vec<T>>::new();
    for item in items {
        groups.entry(key(&item)).or_default().push(item);
    }
    groups
}
