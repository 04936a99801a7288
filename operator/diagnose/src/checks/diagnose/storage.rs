//! Claims, volumes and their classes.

use super::{prelude::*, references, scheduling};

fn claim_names(pod: &Pod) -> impl Iterator<Item = String> {
    pod.spec.volumes.iter().filter_map(|volume| {
        let generated = volume.ephemeral.map(|_| format!("{}-{}", &*pod.meta.name, &**volume.name));
        volume.persistent_volume_claim.as_ref().map(|source| source.claim_name.to_string()).or(generated)
    })
}

/// The claim that keeps a pod from being placed. `blamed` says that the scheduler has named its claims.
pub fn of_pod<'a>(world: &World<'a>, patient: &Patient<'a>, blamed: bool) -> Option<Fault> {
    let faults = claim_names(patient.pod).filter_map(|name| {
        let fault = match world.view.get::<PersistentVolumeClaim>(patient.namespace(), &name).ok()? {
            None => references::missing(
                world,
                CLAIM_MISSING,
                patient.owner.clone(),
                "it cannot be scheduled without",
                Kind::PersistentVolumeClaim,
                patient.namespace(),
                &name,
            ),
            Some(found) if found.meta.is_deleting() => patient
                .fault(CLAIM_MISSING, words!("its claim {} is being deleted.", found.meta.name))
                .because(Ref::from(found)),
            Some(found) => claim(world, found, blamed)?.felt_by(patient.owner.clone()),
        };
        Some(fault)
    });
    faults.min_by_key(|fault| fault.severity)
}

/// `awaited` says that a pod is known to wait for it.
pub fn claim<'a>(world: &World<'a>, claim: &'a PersistentVolumeClaim, awaited: bool) -> Option<Fault> {
    if claim.status.phase == "Bound" {
        return None;
    }
    let event = world.events(claim).into_iter().min_by_key(|event| !event.is_warning());
    if claim.status.phase == "Lost" {
        return Some(
            Fault::on(CLAIM_LOST, claim, words!("it has lost its volume {}.", claim.spec.volume_name)).event(event),
        );
    }
    let unbound = |why: Words| Fault::on(CLAIM_UNBOUND, claim, words!("it is Pending: {}", why)).event(event);
    if !claim.spec.volume_name.is_empty() {
        let why = match world.view.quietly().get::<PersistentVolume>("", &claim.spec.volume_name) {
            Ok(None) => "does not exist",
            _ => "does not exist, is taken or does not fit",
        };
        let fresh = event.is_none() && world.is_young(claim);
        return Some(
            unbound(words!("the PersistentVolume {} that it names {}.", claim.spec.volume_name, why))
                .unless_early(fresh),
        );
    }
    let wanted = claim.spec.storage_class_name.as_deref().unwrap_or_default();
    if wanted.is_empty() {
        let why = if claim.spec.storage_class_name.is_some() {
            "it asks for no StorageClass"
        } else {
            "it names no StorageClass, the cluster has no default one"
        };
        return Some(
            unbound(words!("{}, and {}", why, no_volume(world, claim)))
                .unless_early(event.is_none() && world.is_young(claim)),
        );
    }
    let class = world.view.get::<StorageClass>("", wanted);
    let reported = event.is_some_and(|it| it.message.starts_with("storageclass") && it.message.ends_with("not found"));
    if matches!(class, Ok(None)) || (class.is_err() && reported) {
        // A class needs no object if somebody makes its volumes by hand.
        if volumes(world, claim).next().is_some() {
            return Some(unbound(no_volume(world, claim)));
        }
        let fault = references::missing(
            world,
            STORAGE_CLASS_MISSING,
            Ref::from(claim),
            "it is Pending: it asks for",
            Kind::StorageClass,
            "",
            wanted,
        );
        return Some(fault.event(event));
    }
    let class = class.ok().flatten();
    let lazy = class.map_or(event.is_some_and(|it| it.reason == "WaitForFirstConsumer"), |it| {
        it.volume_binding_mode == "WaitForFirstConsumer"
    });
    let selected = claim.meta.annotations.contains_key("volume.kubernetes.io/selected-node");
    if lazy && !selected && !awaited {
        return None;
    }
    let failed = event.is_some_and(|event| event.is_warning());
    let provisioner = class.map_or("unknown", |class| &class.provisioner);
    let fault = match provisioner {
        "kubernetes.io/no-provisioner" => {
            return Some(unbound(words!(
                "StorageClass {} provisions nothing, and {}",
                ident(wanted),
                no_volume(world, claim)
            )));
        }
        _ if failed => {
            unbound(words!("the provisioner {} of StorageClass {} fails.", ident(provisioner), ident(wanted)))
        }
        _ => unbound(words!(
            "the provisioner {} of StorageClass {} has made no volume for it.",
            ident(provisioner),
            ident(wanted)
        ))
        .fix("Check that this provisioner is installed and running, or use another class."),
    };
    Some(fault.unless_early(!failed && world.is_young(claim)))
}

/// The volumes of a claim's class.
fn volumes<'a>(
    world: &World<'a>,
    claim: &'a PersistentVolumeClaim,
) -> impl Iterator<Item = &'a PersistentVolume> + use<'a> {
    let class = claim.spec.storage_class_name.as_deref().unwrap_or_default();
    let all = world.browse(Kind::PersistentVolume, "").into_iter().filter_map(|it| it.downcast::<PersistentVolume>());
    all.filter(move |volume| volume.spec.storage_class_name == class)
}

fn no_volume<'a>(world: &World<'a>, claim: &'a PersistentVolumeClaim) -> Words {
    let size = claim.spec.resources.requests.get("storage").copied().unwrap_or_default();
    let misfit = |volume: &PersistentVolume| {
        let capacity = volume.spec.capacity.get("storage").copied().unwrap_or_default();
        let why = match () {
            () if volume.status.phase != "Available" => words!("is {}", volume.status.phase),
            () if capacity < size => words!("has a capacity of only {}", capacity),
            () if claim.spec.access_modes.iter().any(|mode| !volume.spec.access_modes.contains(mode)) => {
                words!("has only the access mode {}", names(&volume.spec.access_modes))
            }
            () => "differs in labels, volume mode or node affinity".into(),
        };
        words!(" Volume {} {}.", volume.meta.name, why)
    };
    let nearest = volumes(world, claim).min_by_key(|volume| volume.status.phase != "Available");
    let chosen = claim.spec.selector.as_ref().map_or(Words::default(), |it| words!(" and {}", selector(it)));
    words!(
        "no free PersistentVolume offers {} with access mode {}{}.{}",
        size,
        names(&claim.spec.access_modes),
        chosen,
        nearest.map(misfit).unwrap_or_default()
    )
}

/// A pod whose bound volume is tied to nodes that cannot take it.
pub fn out_of_reach<'a>(world: &World<'a>, patient: &Patient<'a>) -> Fault {
    let tied = claim_names(patient.pod).find_map(|name| {
        let claim = world.get::<PersistentVolumeClaim>(patient.namespace(), &name)?;
        let volume = world.get::<PersistentVolume>("", &claim.spec.volume_name)?;
        Some((volume, volume.spec.node_affinity.required.as_ref()?))
    });
    let Some((volume, required)) = tied else {
        return patient.fault(
            VOLUME_UNREACHABLE,
            "it cannot be scheduled: its volume's node affinity allows no node that could run it.",
        );
    };
    let summary = words!(
        "it cannot be scheduled: the node affinity of its volume {} needs {}, which no node open to it has.",
        volume.meta.name,
        scheduling::terms(required)
    );
    patient.fault(VOLUME_UNREACHABLE, summary).because(Ref::from(volume))
}

pub fn mount_failure(patient: &Patient<'_>, event: &Event) -> Fault {
    let named = between(&event.message, "volume \"", "\"");
    let volume = patient.pod.spec.volumes.iter().find(|volume| Some(&**volume.name) == named);
    let why = match volume.and_then(|volume| volume.host_path.as_ref()) {
        Some(host) => words!(": the node has no hostPath {} of type {}", host.path, host.r#type),
        None if event.message.contains("Multi-Attach") => ": it is still attached to another node".into(),
        None => Words::default(),
    };
    let volume = named.map_or("a volume".into(), |name| words!("volume {}", ident(name)));
    patient.fault(MOUNT_FAILED, words!("it cannot start, because {} cannot be mounted{}.", volume, why))
}

pub fn volume(volume: &PersistentVolume) -> Option<Fault> {
    let (summary, severity) = match &*volume.status.phase {
        "Released" => ("it is Released: its claim is gone, and no other can bind it.", Severity::Info),
        "Failed" => ("it is Failed: it could not be reclaimed.", Severity::Warning),
        _ => return None,
    };
    Some(Fault {
        severity,
        ..Fault::on(VOLUME_RELEASED, volume, summary).quote("status.message", &volume.status.message)
    })
}

pub fn class(world: &World<'_>, class: &StorageClass) -> Option<Fault> {
    let is_default =
        |it: &&StorageClass| it.meta.annotations.value("storageclass.kubernetes.io/is-default-class") == Some("true");
    let defaults: Vec<_> =
        Some(class).filter(is_default).map(|_| world.all::<StorageClass>("").filter(is_default))?.collect();
    let summary =
        words!("{} are all marked as the default; the newest wins.", names(defaults.iter().map(|it| &it.meta.name)));
    defaults
        .first()
        .filter(|_| defaults.len() > 1)
        .map(|first| Fault::on(SEVERAL_DEFAULT_CLASSES, class, summary).because(Ref::from(*first)))
}
