//! Crashes that a ConfigMap or Secret explains.

use super::{
    prelude::*,
    references::{Use, keys, uses},
};

/// Names the ConfigMap or Secret behind a file or variable that a crash's last words complain of.
pub fn blame(world: &World<'_>, patient: &Patient<'_>, container: &Container, line: &str, fault: Fault) -> Fault {
    if line.is_empty() {
        return fault;
    }
    let is_about_access =
        has_any(&line.to_ascii_lowercase(), &["no such file", "not found", "permission denied", "read-only"]);
    let is_about_value = has_any(
        &line.to_ascii_lowercase(),
        &["invalid", "unknown", "unsupported", "malformed", "must be a", "not a ", "parse", "out of range"],
    );
    let is_named = |variable: &&str| {
        variable.len() > 3
            && line.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_').any(|it| it == *variable)
    };
    for used in uses(&patient.pod.spec).into_iter().filter(|it| it.through != TOKEN_VOLUME) {
        let source = || words!("{} {}", used.kind, ident(used.name));
        let held = keys(world, used.kind, patient.namespace(), used.name).unwrap_or_default();
        let own = |variable: &str| container.env.iter().find(|it| it.name == variable);
        let imports = |it: &EnvFrom| it.config_map_ref.iter().chain(&it.secret_ref).any(|it| it.name == used.name);
        let variable = match used.through {
            "" if !container.env_from.iter().any(imports) => None,
            "" => held.iter().copied().filter(is_named).find(|key| own(key).is_none()),
            through => Some(through).filter(is_named).filter(|it| own(it).is_some_and(|it| it.value_from.is_some())),
        };
        if let Some(variable) = variable {
            let fault = fault.and(words!("The variable {} comes from {}.", ident(variable), source()));
            let key = used.key.unwrap_or(variable);
            return if is_about_value && held.contains(&key) { wrong_value(fault, patient, &used, key) } else { fault };
        }
        let mut mounts = container.volume_mounts.iter().filter(|mount| *mount.name == used.through);
        let Some(mount) = mounts.find(|mount| mount.mount_path.len() > 1 && line.contains(&*mount.mount_path)) else {
            continue;
        };
        let fault = fault.and(words!("The path {} comes from {}.", ident(&mount.mount_path), source()));
        return match held.iter().find(|key| line.contains(**key) || mount.sub_path == **key) {
            Some(key) if !is_about_access => wrong_value(fault, patient, &used, key),
            _ if held.is_empty() => fault,
            _ => fault.and(words!("That has {}.", names(held))),
        };
    }
    fault
}

fn wrong_value(fault: Fault, patient: &Patient<'_>, used: &Use<'_>, key: &str) -> Fault {
    fault
        .because(Ref::new(used.kind.name(), patient.namespace(), used.name))
        .fix(words!("Correct the key {} there; the container reads it when it next starts.", ident(key)))
}
