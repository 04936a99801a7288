//! Images that cannot be pulled.

use super::{containers::Part, prelude::*, references};
use crate::clues::kubelet;

pub fn fault<'a>(world: &World<'a>, patient: &Patient<'a>, part: Part<'a>, waiting: &Waiting) -> Fault {
    let image = words!("image {} of {}", ident(&part.spec.image), part.title());
    if waiting.reason == "InvalidImageName" {
        return patient
            .fault(IMAGE_NAME_INVALID, words!("{} is not a valid reference.", image))
            .quote("container status", &waiting.message);
    }
    if waiting.reason == "ErrImageNeverPull" {
        return patient
            .fault(IMAGE_PULL_FAILED, words!("{} is not on the node, and its imagePullPolicy is Never.", image))
            .fix("Load the image onto the node, or change imagePullPolicy.")
            .quote("container status", &waiting.message);
    }
    // In back-off, older kubelets keep the reason only in an event.
    let event = patient.events_of(&part.spec.name).find(|event| event.message.starts_with("Failed to pull"));
    let (source, message) =
        event.map_or(("container status", &*waiting.message), |event| ("event Failed", &*event.message));
    let known = kubelet::pull_failure(message);
    let summary =
        words!("{} cannot be pulled{}.", image, known.map_or(Words::default(), |(why, _)| words!(": {}", why)));
    let fault = match missing_pull_secret(world, patient) {
        // No credentials would help with a tag that the registry has said it lacks.
        Some((secret, event)) if !message.ends_with("not found") => {
            let need = words!("{} As its pull secret it names", summary);
            references::missing(
                world,
                PULL_SECRET_MISSING,
                patient.owner.clone(),
                need,
                Kind::Secret,
                patient.namespace(),
                secret,
            )
            .event(event)
        }
        _ => patient
            .fault(IMAGE_PULL_FAILED, summary)
            .and(ignored_pull_secret(world, patient).unwrap_or_default())
            .fix(known.map_or("", |(_, fix)| fix)),
    };
    let message = &*world.view.redactor().redact(message);
    // Each layer of the runtime repeats the image's name before the innermost gives the reason.
    fault.quote(source, message.rfind("failed to resolve").map_or(message, |start| &message[start..]))
}

fn ignored_pull_secret(world: &World<'_>, patient: &Patient<'_>) -> Option<Words> {
    let named = patient.pod.spec.image_pull_secrets.iter();
    let mut secrets = named.filter_map(|it| world.view.quietly().get::<Secret>(patient.namespace(), &it.name).ok()?);
    let secret = secrets.find(|it| !it.r#type.starts_with("kubernetes.io/docker"))?;
    Some(words!(
        "Its pull secret {} is ignored: it has the type {}, not kubernetes.io/dockerconfigjson.",
        secret.meta.name,
        ident(secret.r#type.or("Opaque"))
    ))
}

fn missing_pull_secret<'a>(world: &World<'a>, patient: &Patient<'a>) -> Option<(&'a str, Option<&'a Event>)> {
    let event = patient.event(&["FailedToRetrieveImagePullSecret"]);
    let reported = event.and_then(|event| between(&event.message, "(", ")")).unwrap_or_default();
    let named = patient.pod.spec.image_pull_secrets.iter().map(|secret| &*secret.name);
    let mut absent = named.filter(|secret| {
        world
            .exists(Kind::Secret, patient.namespace(), secret)
            .map_or(reported.split(", ").any(|it| it == *secret), |exists| !exists)
    });
    absent.next().map(|secret| (secret, event))
}
