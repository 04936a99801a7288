//! ConfigMaps, Secrets and other things that are named and are not there.

use super::{prelude::*, storage};
use crate::clues::kubelet;

/// `need` leads up to the missing object's kind and name: "its pods need".
pub fn missing(
    world: &World<'_>,
    code: &'static Code,
    object: Ref,
    need: impl Into<Words>,
    kind: Kind,
    namespace: &str,
    wanted: &str,
) -> Fault {
    let namespace = if kind.is_namespaced() { namespace } else { "" };
    let twin = match kind {
        Kind::ConfigMap => Some(Kind::Secret),
        Kind::Secret => Some(Kind::ConfigMap),
        _ => None,
    };
    let twin = twin.filter(|twin| world.exists(*twin, namespace, wanted) == Some(true));
    let others = world.names(kind, namespace);
    let hint = match (twin, near_miss(wanted, others.iter().copied())) {
        (Some(twin), _) => words!("There is a {} of that name.", twin),
        (_, Some(near)) => words!("There is one called {}.", ident(near)),
        _ if !kind.is_namespaced() && (1..=5).contains(&others.len()) => words!("The cluster has {}.", names(others)),
        _ => Words::default(),
    };
    let summary = words!("{} {} {}, which does not exist.", need.into(), kind, ident(wanted));
    Fault::new(code, object, summary).because(Ref::new(kind.name(), namespace, wanted)).and(hint)
}

/// A pod's use of a ConfigMap or Secret.
pub struct Use<'a> {
    pub kind: Kind,
    pub name: &'a str,
    pub key: Option<&'a str>,
    pub optional: bool,
    /// The volume or variable; empty for `envFrom`.
    pub through: &'a str,
}

pub fn uses(spec: &PodSpec) -> Vec<Use<'_>> {
    let mut found = Vec::new();
    let kinds = [Kind::ConfigMap, Kind::Secret];
    for volume in &spec.volumes {
        let projected =
            volume.projected.iter().flat_map(|it| &it.sources).map(|it| [it.config_map.as_ref(), it.secret.as_ref()]);
        for pair in projected.chain([[volume.config_map.as_deref(), volume.secret.as_deref()]]) {
            for (kind, source) in kinds.into_iter().zip(pair).filter_map(|(kind, source)| Some((kind, source?))) {
                let keys = source.items.iter().map(|item| Some(&*item.key)).chain([None]);
                found.extend(keys.map(|key| Use {
                    kind,
                    name: &source.name,
                    key,
                    optional: source.optional,
                    through: &volume.name,
                }));
            }
        }
    }
    for container in spec.all_containers() {
        let single = container.env.iter().filter_map(|it| Some((&*it.name, it.value_from.as_ref()?)));
        let single = single.map(|(variable, it)| (variable, [&it.config_map_key_ref, &it.secret_key_ref]));
        for (through, pair) in
            single.chain(container.env_from.iter().map(|it| ("", [&it.config_map_ref, &it.secret_ref])))
        {
            found.extend(kinds.into_iter().zip(pair).filter_map(|(kind, source)| {
                let source = source.as_ref()?;
                let key = Some(&*source.key).filter(|key| !key.is_empty());
                Some(Use { kind, name: &source.name, key, optional: source.optional, through })
            }));
        }
    }
    found
}

pub fn keys<'a>(world: &World<'a>, kind: Kind, namespace: &str, object: &str) -> Option<Vec<&'a str>> {
    world.exists(kind, namespace, object).filter(|exists| *exists)?;
    Some(match kind {
        Kind::Secret => world.get::<Secret>(namespace, object)?.keys.keys().map(Str::as_str).collect(),
        _ => world.get::<ConfigMap>(namespace, object)?.keys().map(Str::as_str).collect(),
    })
}

fn lack(world: &World<'_>, patient: &Patient<'_>, kind: Kind, object: &str, key: Option<&str>) -> Fault {
    let (owner, namespace) = (patient.owner.clone(), patient.namespace());
    let Some(key) = key else {
        let code = if kind == Kind::Secret { SECRET_MISSING } else { CONFIG_MAP_MISSING };
        return missing(world, code, owner, "it cannot start without", kind, namespace, object);
    };
    let present = keys(world, kind, namespace, object).unwrap_or_default();
    let hint = match near_miss(key, present.iter().copied()) {
        Some(near) => words!("There is one called {}.", ident(near)),
        None if present.is_empty() => Words::default(),
        None => words!("It has {}.", names(present)),
    };
    let summary =
        words!("it cannot start without the key {}, which does not exist in {} {}.", ident(key), kind, ident(object));
    Fault::new(KEY_MISSING, owner, summary).because(Ref::new(kind.name(), namespace, object)).and(hint)
}

/// What the kubelet says is missing, unless it has been made since.
pub fn absent(world: &World<'_>, patient: &Patient<'_>, message: &str) -> Option<Fault> {
    let absent = kubelet::absent(message)?;
    let kind = if absent.kind == "Secret" { Kind::Secret } else { Kind::ConfigMap };
    let volume = between(message, "volume \"", "\"");
    let by_key = || {
        uses(&patient.pod.spec)
            .into_iter()
            .find(|it| it.kind == kind && it.key == absent.key && Some(it.through) == volume)
    };
    let object = absent.name.or_else(|| by_key().map(|it| it.name))?;
    let mended = keys(world, kind, patient.namespace(), object)
        .is_some_and(|keys| absent.key.is_none_or(|key| keys.contains(&key)));
    let fault = lack(world, patient, kind, object, absent.key);
    Some(fault.mended(mended))
}

/// The first required ConfigMap, Secret or key that can be seen not to exist.
pub fn unmet(world: &World<'_>, patient: &Patient<'_>) -> Option<Fault> {
    // The token volume's ConfigMap is the control plane's business.
    let mut required = uses(&patient.pod.spec).into_iter().filter(|it| !it.optional && it.through != TOKEN_VOLUME);
    required.find_map(|it| {
        if !world.exists(it.kind, patient.namespace(), it.name)? {
            return Some(lack(world, patient, it.kind, it.name, None));
        }
        let key = it.key?;
        (!keys(world, it.kind, patient.namespace(), it.name)?.contains(&key))
            .then(|| lack(world, patient, it.kind, it.name, it.key))
    })
}

/// Why a pod that has a node has no container yet.
pub fn before_start<'a>(world: &World<'a>, patient: &Patient<'a>) -> Option<Fault> {
    if patient.pod.status.phase != "Pending" {
        return None;
    }
    let reasons = ["FailedMount", "FailedAttachVolume", "FailedMapVolume", "FailedCreatePodSandBox", "NetworkNotReady"];
    let events = patient.events.iter().copied().filter(|event| reasons.contains(&&*event.reason));
    let reported = events.clone().filter_map(|event| Some(absent(world, patient, &event.message)?.event(Some(event))));
    if let Some(fault) = reported.chain(unmet(world, patient)).min_by_key(|fault| fault.severity) {
        return Some(fault);
    }
    // The kubelet's periodic "timed out waiting" only repeats that something else failed.
    let event = events.min_by_key(|event| event.message.contains("timed out waiting"))?;
    let fault = match &*event.reason {
        "FailedCreatePodSandBox" | "NetworkNotReady" => patient.fault(
            SANDBOX_FAILED,
            words!("node {} cannot set up the pod's sandbox or network.", ident(&patient.pod.node)),
        ),
        _ => storage::mount_failure(patient, event),
    };
    Some(fault.event(Some(event)).unless_early(patient.is_young() && event.times() < 3))
}

/// Advice on a ConfigMap that was asked about.
pub fn config_map(world: &World<'_>, map: &ConfigMap) -> Option<Fault> {
    const NEARLY_FULL: usize = 900 * 1024;
    let namespace = &map.meta.namespace;
    let pods = world.all::<Pod>(namespace).map(|pod| &*pod.spec);
    let mut specs = pods.chain(world.makers(namespace).filter_map(|maker| Some(&*maker.template()?.spec)));
    let used = specs.any(|spec| uses(spec).iter().any(|it| it.kind == Kind::ConfigMap && map.meta.name == it.name));
    let remarks = [
        (!used && world.sees(Kind::Pod, namespace), "no pod or template names it"),
        (map.keys().next().is_none(), "it is empty"),
        (map.bytes() > NEARLY_FULL, "it is close to the limit of 1 MiB"),
    ];
    let remarks: Vec<_> = remarks.into_iter().filter_map(|(applies, remark)| applies.then_some(remark)).collect();
    (!remarks.is_empty()).then(|| Fault::on(CONFIG_MAP_UNUSED, map, words!("{}.", Words::join(remarks, ", and "))))
}
