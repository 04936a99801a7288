//! Containers that cannot start, crash, or never finish initialising.

use countersign_crds::action::SetResources;

use super::{calls, changes, images, prelude::*, probes, references, said::Said, settings};
use crate::{clues::kubelet, quantity::Quantity};

/// One container of a patient.
#[derive(Clone, Copy)]
pub struct Part<'a> {
    pub spec: &'a Container,
    pub status: &'a ContainerStatus,
    /// An init container that is no sidecar, and so is meant to end.
    pub is_init: bool,
}

impl Part<'_> {
    /// `container "app"`.
    pub fn title(&self) -> Words {
        words!("{}container {}", if self.is_init { "init " } else { "" }, ident(&self.spec.name))
    }

    /// How long its current run has lasted.
    pub fn uptime(&self, world: &World<'_>) -> Option<TimeDelta> {
        self.status.state.running.as_ref().map(|running| world.since(running.started_at))
    }
}

pub fn parts(pod: &Pod) -> impl Iterator<Item = Part<'_>> {
    pod.container_statuses().enumerate().filter_map(|(place, status)| {
        let spec = pod.spec.container(&status.name)?;
        Some(Part {
            spec,
            status,
            is_init: place < pod.status.init_container_statuses.len() && spec.restart_policy != "Always",
        })
    })
}

pub fn faults<'a>(world: &World<'a>, patient: &Patient<'a>) -> Vec<Fault> {
    let examine = |part| {
        let exit = not_started(world, patient, part).or_else(|| exited(world, patient, part));
        if exit.as_ref().is_some_and(Fault::is_fault) {
            return exit;
        }
        let running = probes::failing(world, patient, part).or_else(|| stuck_init(world, patient, part));
        running.into_iter().chain(exit).min_by_key(|fault| fault.severity)
    };
    let mut found: Vec<Fault> = Vec::new();
    for fault in parts(patient.pod).filter_map(examine) {
        let is_alike = |it: &Fault| (it.code, it.severity, &it.cause) == (fault.code, fault.severity, &fault.cause);
        // Either of two crashing containers may have brought the other down, so both are heard.
        match found
            .iter()
            .position(is_alike)
            .filter(|_| [CRASH_LOOP, JOB_FAILED, CONTAINER_FAILED].contains(&fault.code))
        {
            Some(place) => {
                let mut both = found.remove(place).and(words!("Also, {}", fault.summary));
                both.quotes.extend(fault.quotes);
                both.wants.extend(fault.wants);
                found.insert(place, both);
            }
            None => found.push(fault),
        }
    }
    // A container is often unready only because the one beside it is down.
    found.sort_by_key(|it| [READINESS_PROBE_FAILING, STARTUP_PROBE_FAILING, LIVENESS_PROBE_FAILING].contains(&it.code));
    found
}

/// The kubelet shows a container as being created until its postStart hook returns.
fn hanging_hook<'a>(world: &World<'a>, patient: &Patient<'a>, part: Part<'a>) -> Option<Fault> {
    let hook = part.spec.lifecycle.as_ref()?.post_start.as_ref()?;
    let started = patient.events_of(&part.spec.name).next().filter(|event| event.reason == "Started")?;
    let waited = world.since(started.last_seen());
    let summary =
        words!("the postStart hook of {} has not returned after {}, so the pod cannot start.", part.title(), waited);
    let command = hook.exec.as_ref().map(|exec| patient.shown(&exec.command)).unwrap_or_default();
    Some(patient.fault(HOOK_FAILED, summary).quote("lifecycle.postStart", &command).unless_early(waited < PATIENCE))
}

fn not_started<'a>(world: &World<'a>, patient: &Patient<'a>, part: Part<'a>) -> Option<Fault> {
    let waiting = part.status.state.waiting.as_deref()?;
    let (reason, message) = (&*waiting.reason, &*waiting.message);
    let fault = match reason {
        "" | "CrashLoopBackOff" => return None,
        "ContainerCreating" | "PodInitializing" => return hanging_hook(world, patient, part),
        _ if reason.contains("Image") || reason == "RegistryUnavailable" => {
            return Some(images::fault(world, patient, part, waiting));
        }
        _ if reason.contains("Hook") => hook(patient, part),
        _ if message.contains("runAsNonRoot") || message.contains("non-root policy") => {
            let summary =
                words!("{} has runAsNonRoot, but would run as root or as a user without a number.", part.title());
            patient
                .fault(SECURITY_CONTEXT_CONFLICT, summary)
                .fix("Set runAsUser to a non-zero ID, or use an image with a numeric user.")
        }
        _ => references::absent(world, patient, message).unwrap_or_else(|| start_error(patient, part, message)),
    };
    Some(fault.quote("container status", message))
}

fn hook<'a>(patient: &Patient<'a>, part: Part<'a>) -> Fault {
    let command = part.spec.lifecycle.as_ref().and_then(|hooks| hooks.post_start.as_ref()?.exec.as_ref());
    patient
        .fault(HOOK_FAILED, words!("the postStart hook of {} fails, so the kubelet kills it.", part.title()))
        .event(patient.event(&["FailedPostStartHook"]))
        .quote("lifecycle.postStart", &command.map(|exec| patient.shown(&exec.command)).unwrap_or_default())
}

fn start_error(patient: &Patient<'_>, part: Part<'_>, message: &str) -> Fault {
    let title = part.title();
    let fault = match kubelet::unrunnable(message) {
        _ if message.contains("OOM-killed") => out_of_memory(patient, part),
        Some(program) => {
            let why = if has_any(message, &["permission denied", "is a directory"]) {
                "is not executable"
            } else {
                "is not found"
            };
            let summary = words!(
                "{} cannot start: its command {} {} in image {}.",
                title,
                ident(program),
                why,
                ident(&part.spec.image)
            );
            patient.fault(COMMAND_NOT_RUNNABLE, summary)
        }
        None => patient.fault(CONTAINER_START_FAILED, words!("the runtime cannot start {}.", title)),
    };
    let message = &*patient.redactor.redact(message);
    // The runtime's own layers come first and say nothing.
    fault.quote("container status", message.rsplit_once("container process: ").map_or(message, |(_, rest)| rest))
}

fn out_of_memory(patient: &Patient<'_>, part: Part<'_>) -> Fault {
    let Some(&limit) = part.spec.resources.limits.get("memory") else {
        let summary =
            words!("{} is OOM-killed. It has no memory limit, so its node or pod ran out of memory.", part.title());
        return patient.fault(OOM_KILLED, summary).fix("Give it a memory request that matches its use, and a limit.");
    };
    let mounted = |volume: &&Shared<Volume>| part.spec.volume_mounts.iter().any(|mount| mount.name == volume.name);
    let in_memory = |volume: &&Shared<Volume>| volume.empty_dir.as_ref().is_some_and(|dir| dir.medium == "Memory");
    let tmpfs = patient.pod.spec.volumes.iter().filter(in_memory).find(mounted);
    let raise = changes::changeable(&patient.owner).map(|target| {
        let doubled: Quantity = (limit * 2).ceil_mebibytes();
        let limits =
            [("memory".to_owned(), k8s_openapi::apimachinery::pkg::api::resource::Quantity(doubled.to_string()))]
                .into();
        Action::SetResources(SetResources {
            target,
            container: Some(part.spec.name.to_string()),
            requests: Default::default(),
            limits,
        })
    });
    let defaulted = patient.pod.meta.annotations.value("kubernetes.io/limit-ranger").unwrap_or_default();
    let ending = format!(" limit for container {}", &*part.spec.name);
    let is_default = defaulted.split("; ").any(|it| it.strip_suffix(&ending).is_some_and(|it| it.contains("memory")));
    patient
        .fault(OOM_KILLED, words!("{} runs out of memory and is OOM-killed at its limit of {}.", part.title(), limit))
        .and(if is_default {
            "It sets no limit itself: that is the default of the namespace's LimitRange."
        } else {
            ""
        })
        .and(tmpfs.map_or(Words::default(), |volume| {
            words!(
                "Files in the memory-backed emptyDir {} count against it and outlive a restart.",
                ident(&volume.name)
            )
        }))
        .suggest(raise)
}

fn exited<'a>(world: &World<'a>, patient: &Patient<'a>, part: Part<'a>) -> Option<Fault> {
    let status = part.status;
    let exit = status.state.terminated.as_deref().or(status.last_state.terminated.as_deref())?;
    let restarts_always = !part.is_init
        && (patient.pod.spec.restart_policy.or("Always") == "Always" || part.spec.restart_policy == "Always");
    // The runtime can miss a memory kill, so the run before is heard too.
    let was_oom = status.last_state.terminated.as_ref().is_some_and(|it| it.reason == "OOMKilled");
    let is_oom = exit.reason == "OOMKilled" || (exit.exit_code == 137 && was_oom);
    let is_sidecar_of_ended_pod = part.spec.restart_policy == "Always" && patient.pod.is_finished();
    if (exit.exit_code == 0 && !restarts_always) || is_sidecar_of_ended_pod {
        return None;
    }
    // A container that never started has its start at the epoch.
    let started = exit.started_at.filter(|time| time.timestamp() > 0);
    let lasted = exit.finished_at.zip(started).map_or(TimeDelta::zero(), |(end, start)| end - start);
    // A loop is over once a run has clearly outlived the one before it.
    let has_recovered = part.uptime(world).is_some_and(|uptime| uptime > lasted * 3 / 2 + TimeDelta::seconds(15));
    // A run that is still shorter than the one that failed proves nothing yet.
    let is_unproven = lasted < RECENT && part.uptime(world).is_some_and(|uptime| uptime < lasted);
    let mut severity = match part.uptime(world) {
        None if exit.exit_code == 0 && status.restart_count == 0 && lasted > PATIENCE => Severity::Info,
        None => Severity::Critical,
        Some(uptime) if uptime > RECENT => return None,
        Some(_) if has_recovered => Severity::Info,
        Some(_) if status.restart_count >= 2 && lasted < RECENT => Severity::Critical,
        Some(_) if is_oom || (!status.ready && lasted < RECENT) => Severity::Warning,
        Some(_) if is_unproven && exit.exit_code != 0 => Severity::Warning,
        Some(_) => Severity::Info,
    };
    let in_this_run = |event: &&Event| event.last_seen() >= started || matches!(exit.exit_code, 0 | 137 | 143);
    let hook_failed =
        patient.events_of(&status.name).filter(in_this_run).any(|event| event.reason == "FailedPostStartHook");
    let mut fault = if is_oom {
        out_of_memory(patient, part).quote("container status", &format!("OOMKilled, exit code {}", exit.exit_code))
    } else if matches!(&*exit.reason, "StartError" | "ContainerCannotRun") {
        start_error(patient, part, &exit.message)
    } else if hook_failed {
        hook(patient, part)
    } else if let Some(fault) = probes::killed(world, patient, part, exit) {
        // The probe that killed it fails again, so there is no need to wait for a second restart.
        if probes::still_fails(world, patient, part) {
            return Some(fault);
        }
        if is_unproven {
            severity = severity.min(Severity::Warning);
        }
        fault
    } else {
        crash(world, patient, part, exit, lasted)
    };
    if fault.subject == patient.owner && status.restart_count > 0 {
        let since = part.uptime(world).filter(|_| severity == Severity::Info);
        let since = since.map_or(Words::default(), |uptime| words!(", and has now run for {}", uptime));
        fault = fault.and(words!("It has restarted {}{}.", count(status.restart_count, "time"), since));
    }
    // What it crashed on is broken still, however the restart went.
    let is_upstream = fault.subject != patient.owner && !has_recovered;
    Some(fault.at_most(severity, !is_upstream))
}

/// An exit that only the program itself can explain.
fn crash<'a>(world: &World<'a>, patient: &Patient<'a>, part: Part<'a>, exit: &Terminated, lasted: TimeDelta) -> Fault {
    let said = Said::at_exit(world, patient, part, &exit.message);
    let meaning = kubelet::exit_meaning(exit.exit_code).map_or(Words::default(), |meaning| words!(" ({})", meaning));
    let exits = words!("{} exits with code {}{} after {}", part.title(), exit.exit_code, meaning, lasted);
    let line = said.explanation().unwrap_or_default();
    let own = if matches!(exit.exit_code, 126 | 127) || line.contains("exec format error") {
        patient.fault(
            COMMAND_NOT_RUNNABLE,
            words!("{}: image {} cannot run what the command calls.", exits, ident(&part.spec.image)),
        )
    } else if let Some(setting) = forbidding_setting(patient.pod, part.spec, line) {
        patient.fault(
            SECURITY_CONTEXT_CONFLICT,
            words!("{}: it is refused something, and its securityContext has {}.", exits, setting),
        )
    } else if exit.exit_code == 0 && line.is_empty() {
        let summary = words!("{}: its command completes, but restartPolicy Always expects it to keep running.", exits);
        patient
            .fault(EXITS_AT_ONCE, summary)
            .quote("command", &patient.shown(part.spec.command.iter().chain(&part.spec.args)))
    } else {
        let in_job = patient.pod.meta.controller().is_some_and(|owner| owner.kind == "Job");
        let code = match (in_job, patient.pod.spec.restart_policy == "Never") {
            (true, _) => JOB_FAILED,
            (false, true) => CONTAINER_FAILED,
            (false, false) => CRASH_LOOP,
        };
        let fault = patient.fault(code, words!("{}{}.", exits, said.verdict()));
        let fault = match part.spec.resources.limits.get("memory").filter(|_| exit.exit_code == 137) {
            Some(limit) => fault.and(words!(
                "Runtimes miss some OOM kills, so check whether it runs out of memory at its limit of {}.",
                limit
            )),
            None => fault,
        };
        let fault = if line.is_empty() { fault.fix(next_step(part)) } else { fault };
        settings::blame(world, patient, part.spec, line, fault)
    };
    let mut fault = said.attach(own);
    if line.is_empty() && said.was_read() {
        fault = fault.quote("command", &patient.shown(part.spec.command.iter().chain(&part.spec.args)));
    }
    calls::behind(world, patient, part, &said, fault)
}

fn next_step(part: Part<'_>) -> Words {
    words!("Run the Logs check on {}, with and without previous, then the Events check.", part.title())
}

/// The setting that would explain a refusal in the log.
fn forbidding_setting(pod: &Pod, container: &Container, line: &str) -> Option<Words> {
    let (line, own) = (line.to_ascii_lowercase(), &container.security_context);
    if line.contains("read-only file system") {
        let in_mount = container.volume_mounts.iter().any(|mount| line.contains(&*mount.mount_path));
        return (own.read_only_root_filesystem == Some(true) && !in_mount).then(|| "readOnlyRootFilesystem".into());
    }
    // A database says "permission denied for table"; the kernel's refusal follows a colon or an error number.
    if !has_any(&line, &[": permission denied", "] permission denied", "operation not permitted", "eacces"]) {
        return None;
    }
    let user = own.run_as_user.or(pod.spec.security_context.run_as_user).filter(|user| *user != 0);
    let drops = own.capabilities.as_ref().filter(|capabilities| !capabilities.drop.is_empty());
    user.map(|user| words!("runAsUser {}", user))
        .or(drops.map(|it| words!("dropped the capabilities {}", names(&it.drop))))
}

fn stuck_init<'a>(world: &World<'a>, patient: &Patient<'a>, part: Part<'a>) -> Option<Fault> {
    let uptime = part.uptime(world).filter(|_| part.is_init)?;
    let said = Said::so_far(world, patient, part);
    let summary = words!("{} has not finished after {}, so the other containers cannot start.", part.title(), uptime);
    let command = patient.shown(part.spec.command.iter().chain(&part.spec.args));
    let fault = said.attach(patient.fault(INIT_CONTAINER_STUCK, summary)).quote("command", &command);
    Some(calls::behind(world, patient, part, &said, fault.unless_early(patient.is_young())))
}
