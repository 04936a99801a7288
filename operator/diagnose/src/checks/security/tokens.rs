//! Which workloads carry which ServiceAccount's token.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::grants::Holder;
use crate::{
    View,
    checks::estate::App,
    model::{PodSpec, ServiceAccount, TOKEN_VOLUME},
};

/// The workloads with a mounted token, by the namespace and name of its account.
pub struct Tokens<'a>(pub BTreeMap<(&'a str, &'a str), Vec<&'a App<'a>>>);

impl<'a> Tokens<'a> {
    pub fn of<'v: 'a>(view: View<'v>, apps: &'a [App<'v>]) -> Self {
        let accounts = view.list::<ServiceAccount>().unwrap_or_default().into_iter();
        let automounts: HashMap<_, _> =
            accounts.map(|it| ((&*it.meta.namespace, &*it.meta.name), it.automount_service_account_token)).collect();
        let mut carriers = BTreeMap::<_, Vec<&App<'_>>>::new();
        for app in apps {
            for shape in &app.shapes {
                let (spec, account): (&PodSpec, _) = (shape.spec, (app.namespace(), shape.spec.service_account()));
                let automount = spec.automount_service_account_token.or_else(|| *automounts.get(&account)?);
                let is_static = shape.annotations.contains_key("kubernetes.io/config.mirror");
                if (automount.unwrap_or(true) && !is_static)
                    || spec.volumes.iter().any(|volume| volume.name.0 == TOKEN_VOLUME)
                {
                    let known = carriers.entry(account).or_default();
                    known.extend(known.last().is_none_or(|last| !std::ptr::eq(*last, app)).then_some(app));
                }
            }
        }
        Self(carriers)
    }

    /// The workloads that act as `holder`.
    pub fn carried_for(&self, holder: Holder<'a>) -> Vec<&'a App<'a>> {
        match holder {
            Holder::Account { namespace, name } => self.0.get(&(namespace, name)).cloned().unwrap_or_default(),
            Holder::AccountsIn(namespace) => {
                let accounts = self.0.range((namespace, "")..).take_while(|((found, _), _)| *found == namespace);
                accounts.flat_map(|(_, apps)| apps).copied().collect()
            }
            _ => Vec::new(),
        }
    }
}
