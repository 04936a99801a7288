//! Who holds powerful rights, and which workloads carry a token for them.

use countersign_crds::Severity;
use foldhash::{HashMap, HashSet};
use serde_json::json;

use super::{
    Blast,
    grants::{self, Grant, Holder, is_built_in},
    powers::{self, Power},
    tokens::Tokens,
};
use crate::{
    Finding, Ref, Report, View, Words,
    checks::{
        estate::{App, add_advice, is_platforms, is_system, named, namespace_ref},
        owners::{in_question, narrow_target},
    },
    codes, count, group_by,
    model::{ClusterRole, Role, Rules, ServiceAccount},
    words,
};

codes! {
    PUBLIC_GRANT = "PublicGrant", Critical,
        "A binding gives rights to anonymous callers, or powerful ones to everyone who can sign in or to every pod.",
        "Replace that subject with the groups or ServiceAccounts that need the role.";
    POWERFUL_TOKEN = "PowerfulToken", Critical,
        "A workload's token can read Secrets, create pods, bind, escalate or impersonate. Within one namespace it is a Warning.",
        "Bind a role with only the verbs and resourceNames that it uses, or set automountServiceAccountToken: false.";
    POWERFUL_BINDING = "PowerfulBinding", Warning,
        "A user, group or idle ServiceAccount is bound to cluster-admin or another role that leads to it.",
        "Remove the subjects that do not need it, and bind narrower roles in their namespaces.";
    WILDCARD_ROLE = "WildcardRole", Warning,
        "A role grants every verb or every resource, also those that are added later. It is Info while nothing binds it.",
        "List the verbs and resources that are needed.";
    VANISHED_SUBJECT = "VanishedSubject", Warning,
        "A binding names a ServiceAccount that does not exist; whoever creates it gets the role. It is Info for a harmless role.",
        "Remove the subject, or the binding.";
    VANISHED_ROLE = "VanishedRole", Info,
        "A binding names a role that does not exist, so it grants nothing until someone creates one of that name.",
        "Correct the roleRef, or delete the binding.";
    NEEDLESS_TOKEN = "NeedlessToken", Info,
        "Workloads mount the token of a ServiceAccount that no binding names, often the default one.",
        "Set automountServiceAccountToken: false on the ServiceAccount or the pods.";
}

struct Scan<'s, 'a> {
    view: View<'a>,
    tokens: Tokens<'s>,
    /// For each namespace, an account in it with power over the whole cluster.
    prizes: HashMap<&'a str, Holder<'a>>,
}

pub fn scan<'a>(view: View<'a>, apps: &[App<'a>], report: &mut Report<'a>) {
    let (grants, complete) = grants::all(view);
    let tokens = Tokens::of(view, apps);
    let strong = grants.iter().filter(|grant| grant.namespace().is_empty() && !grant.powers.is_empty());
    let prizes = strong.flat_map(|grant| &grant.holders).filter_map(|holder| match holder {
        Holder::Account { namespace, .. } => Some((*namespace, *holder)),
        _ => None,
    });
    let scan = Scan { view, prizes: prizes.collect(), tokens };
    let mut relevant: Vec<_> = grants.iter().filter(|grant| scan.concerns(grant)).collect();
    for grant in &relevant {
        report.findings.extend(scan.public(grant).or_else(|| scan.token(grant)).or_else(|| scan.binding(grant)));
        report.findings.extend(scan.vanished(grant));
    }
    report.findings.extend(scan.wildcards(&grants, &relevant));
    if complete {
        add_advice(view, report, scan.needless_tokens(&grants));
    }
    relevant.retain(|grant| !grant.powers.is_empty());
    relevant.sort_by_key(|grant| (!grant.namespace().is_empty(), grant.powers.first().copied()));
    report.evidence.rows("powerfulBindings", relevant, |grant| {
        let carriers = grant.holders.iter().flat_map(|holder| scan.tokens.carried_for(*holder));
        json!({
                "binding": Ref::from(grant.object), "role": grant.role_ref(), "powers": grant.powers,
                "subjects": grant.binding.subjects, "builtIn": is_built_in(view, &grant.binding.meta),
                "workloads": carriers.take(20).map(|app| Ref::from(app.owner)).collect::<Vec<_>>(),
        })
    });
}

fn weight(grant: &Grant<'_>) -> u64 {
    let blast = if grant.namespace().is_empty() { Blast::Cluster } else { Blast::Namespace };
    blast.weight(grant.powers.first().map_or(0, |strongest| 100 - *strongest as usize))
}

/// `can read Secrets in namespace "shop" through RoleBinding "shop/a" to Role "shop/b"`.
fn through(grant: &Grant<'_>) -> Words {
    words!(
        "can {} through {} to {}",
        powers::describe(&grant.powers, grant.namespace()),
        Ref::from(grant.object),
        grant.role_ref()
    )
}

impl<'s, 'a: 's> Scan<'s, 'a> {
    /// Whether the binding is in question, or gives something to an account that is.
    fn concerns(&self, grant: &Grant<'a>) -> bool {
        let (question, target) = (self.view.question(), narrow_target(self.view));
        let whole = target.is_none() && question.selector.is_empty();
        let here = |namespace: &str| question.namespace.is_empty() || question.namespace == namespace;
        let itself = match target {
            Some(target) => [Ref::from(grant.object), grant.role_ref()].contains(&target.into()),
            None => here(grant.namespace()) && question.selector.matches(&grant.binding.meta.labels),
        };
        itself
            || grant.holders.iter().any(|holder| match *holder {
                Holder::Account { namespace, name }
                    if target.is_some_and(|it| Ref::from(it) == Ref::new("ServiceAccount", namespace, name)) =>
                {
                    true
                }
                Holder::Account { namespace, .. } | Holder::AccountsIn(namespace) => {
                    here(namespace) && (whole || !self.tokens.carried_for(*holder).is_empty())
                }
                Holder::Everyone(_) => !self.tokens.0.is_empty(),
                _ => false,
            })
    }

    /// Whether the platform gave this to one of its own. Anyone can be added to the binding `cluster-admin`.
    fn is_expected(&self, grant: &Grant<'a>, holder: Holder<'a>) -> bool {
        let built_in = is_built_in(self.view, &grant.binding.meta) && grant.binding.meta.name != "cluster-admin";
        let bounded = built_in || !grant.powers.contains(&Power::Everything);
        match holder {
            Holder::Platform(subject) => bounded || subject.name == "system:masters",
            Holder::People(_) => built_in,
            Holder::Account { namespace, .. } | Holder::AccountsIn(namespace) if bounded => {
                let components = || self.tokens.carried_for(holder).iter().all(|app| app.is_component(self.view));
                let ours = self.view.question().settings.is_own(namespace) && narrow_target(self.view).is_none();
                ours || (is_platforms(self.view, namespace) && components())
            }
            _ => false,
        }
    }

    fn public(&self, grant: &Grant<'a>) -> Option<Finding> {
        let role = grant.role.iter().flatten().next()?;
        let reads_objects =
            role.rules.iter().any(|rule| !rule.resources.is_empty()) && !is_built_in(self.view, &grant.binding.meta);
        let holder = grant.holders.iter().find(|holder| match holder {
            Holder::Anonymous(_) => reads_objects || !grant.powers.is_empty(),
            Holder::Everyone(_) => !grant.powers.is_empty(),
            _ => false,
        })?;
        let (severity, what) = match grant.powers.is_empty() {
            true => (Severity::Warning, words!("holds {} through {}", grant.role_ref(), Ref::from(grant.object))),
            false => (Severity::Critical, through(grant)),
        };
        let finding = Finding::new(PUBLIC_GRANT, grant.object, words!("Open to all: {} {}.", holder.describe(), what));
        Some(finding.severity(severity).weight(weight(grant) + 100))
    }

    fn token(&self, grant: &Grant<'a>) -> Option<Finding> {
        grant.powers.first()?;
        let unexpected = grant.holders.iter().filter(|holder| !self.is_expected(grant, **holder));
        let carriers: Vec<_> = unexpected
            .flat_map(|holder| self.tokens.carried_for(*holder).into_iter().map(move |app| (holder, app)))
            .collect();
        let (holder, first) = carriers.first()?;
        let borrows = grant.powers.iter().any(|power| power.borrows_tokens());
        let prize = self.prizes.get(&**grant.namespace()).filter(|prize| borrows && prize != holder);
        let onward = prize.map(|prize| {
            words!(" From there it can act as {}, which has power over the whole cluster.", prize.describe())
        });
        let far = grant.namespace().is_empty() || grant.namespace() == "kube-system" || onward.is_some();
        let apps = named(carriers.iter().map(|(_, app)| *app));
        let summary =
            words!("The token in {} ({}) {}.{}", apps, holder.describe(), through(grant), onward.unwrap_or_default());
        let finding = Finding::new(POWERFUL_TOKEN, first.owner, summary).cause(grant.object).weight(weight(grant));
        Some(finding.severity(if far { Severity::Critical } else { Severity::Warning }))
    }

    /// People who edit or administer their own namespace are how RBAC is meant to be used.
    fn binding(&self, grant: &Grant<'a>) -> Option<Finding> {
        let raises = grant.powers.first()?.raises_itself();
        let ordinary =
            grant.binding.role_ref.kind == "ClusterRole" && matches!(&*grant.binding.role_ref.name, "admin" | "edit");
        if !grant.namespace().is_empty() && (ordinary || !raises) {
            return None;
        }
        let holders =
            grant.holders.iter().filter(|holder| !self.is_expected(grant, **holder) && !self.is_gone(**holder));
        let holders = Words::list(holders.map(|holder| holder.describe()), 3);
        let finding = Finding::new(POWERFUL_BINDING, grant.object, words!("{} {}.", holders, through(grant)));
        (!holders.is_empty()).then(|| finding.weight(weight(grant)))
    }

    fn is_gone(&self, holder: Holder<'a>) -> bool {
        matches!(holder, Holder::Account { namespace, name } if matches!(self.view.get::<ServiceAccount>(namespace, name), Ok(None)))
    }

    /// The platform binds accounts that it creates only when a controller is in use.
    fn vanished(&self, grant: &Grant<'a>) -> Option<Finding> {
        if is_built_in(self.view, &grant.binding.meta) {
            return None;
        }
        let binding = Ref::from(grant.object);
        if matches!(grant.role, Ok(None)) {
            return Some(Finding::new(
                VANISHED_ROLE,
                grant.object,
                words!("{} names {}, which does not exist.", binding, grant.role_ref()),
            ));
        }
        let gone = Words::list(
            grant.holders.iter().filter(|holder| self.is_gone(**holder)).map(|holder| holder.describe()),
            3,
        );
        if gone.is_empty() {
            return None;
        }
        let (severity, gain) = match grant.powers.is_empty() {
            true => (Severity::Info, words!("gets {}", grant.role_ref())),
            false => (Severity::Warning, words!("can {}", powers::describe(&grant.powers, grant.namespace()))),
        };
        let summary = words!("{} names {}, which does not exist. Whoever creates it {}.", binding, gone, gain);
        Some(Finding::new(VANISHED_SUBJECT, grant.object, summary).severity(severity).weight(weight(grant)))
    }

    /// The roles in question, and those that the bindings in question name.
    fn wildcards(&self, all: &[Grant<'a>], relevant: &[&Grant<'a>]) -> Vec<Finding> {
        let view = self.view;
        let mut roles: Vec<(Ref, &Rules)> =
            in_question::<Role>(view).into_iter().flatten().map(|role| (role.into(), &role.0)).collect();
        if view.question().namespace.is_empty() {
            roles.extend(in_question::<ClusterRole>(view).into_iter().flatten().map(|role| (role.into(), &role.0)));
        }
        roles
            .extend(relevant.iter().filter_map(|grant| Some((grant.role_ref(), *grant.role.iter().flatten().next()?))));
        let mut seen = HashSet::default();
        roles.retain(|(name, role)| {
            role.rules.iter().any(powers::has_wildcard)
                && role.aggregation_rule.is_none()
                && !is_built_in(view, &role.meta)
                && seen.insert(name.clone())
        });
        let bindings = if roles.is_empty() { Default::default() } else { group_by(all, |grant| grant.role_ref()) };
        let finding = |(name, role): (Ref, &Rules)| {
            let bound = bindings.get(&name).map_or(&[][..], Vec::as_slice);
            let live = |grant: &&Grant<'a>| grant.holders.iter().any(|holder| !self.is_expected(grant, *holder));
            if !bound.is_empty() && !bound.iter().any(live) {
                return None;
            }
            let rule = role.rules.iter().find(|rule| powers::has_wildcard(rule))?;
            let (verbs, resources) = (Words::list(&rule.verbs, 4), Words::list(&rule.resources, 4));
            let summary = words!(
                "{} grants verbs {} on resources {}, and has {}.",
                name,
                verbs,
                resources,
                count(bound.len(), "binding")
            );
            // Every verb on an operator's own resources is common, and leads nowhere.
            let harmless = bound.is_empty()
                || (powers::of(&role.rules, true).is_empty() && !rule.api_groups.iter().any(|it| !it.contains('.')));
            let blast = if name.namespace.is_empty() { Blast::Cluster } else { Blast::Namespace };
            let finding = Finding::new(WILDCARD_ROLE, name, summary).weight(if harmless { 0 } else { blast.weight(0) });
            Some(finding.severity(if harmless { Severity::Info } else { Severity::Warning }))
        };
        roles.into_iter().filter_map(finding).collect()
    }

    fn needless_tokens(&self, grants: &[Grant<'a>]) -> Vec<Finding> {
        let holders = grants.iter().flat_map(|grant| &grant.holders);
        let bound: HashSet<_> = holders
            .filter_map(|holder| match *holder {
                Holder::Account { namespace, name } => Some((namespace, name)),
                Holder::AccountsIn(namespace) => Some((namespace, "")),
                _ => None,
            })
            .collect();
        let unbound = self.tokens.0.iter().filter(|(account, _)| {
            !bound.contains(account) && !bound.contains(&(account.0, "")) && !is_system(self.view, account.0)
        });
        let by_namespace =
            group_by(unbound, |(account, _)| account.0).into_iter().filter_map(|(namespace, accounts)| {
                let apps: Vec<_> = accounts.iter().flat_map(|(_, apps)| *apps).copied().collect();
                let names = Words::list(accounts.iter().map(|(account, _)| crate::ident(account.1)), 3);
                let summary = words!(
                    "No binding names ServiceAccount {}, yet its token is mounted in {}.",
                    names,
                    named(apps.iter().copied())
                );
                let cause = match accounts[..] {
                    [(account, _)] => Ref::new("ServiceAccount", namespace, account.1),
                    _ => namespace_ref(namespace),
                };
                Some(Finding::new(NEEDLESS_TOKEN, apps.first()?.owner, summary).cause(cause).weight(apps.len()))
            });
        by_namespace.collect()
    }
}
