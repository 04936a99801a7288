//! The Pod Security Standards, as the API server's admission applies them.

use crate::model::{Container, Labels, PodSpec, Profile, SecurityContext, Str, Volume};

/// The capabilities that `baseline` lets a container add.
const DEFAULT_CAPABILITIES: &str =
    "AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_BIND_SERVICE SETFCAP SETGID SETPCAP SETUID SYS_CHROOT";
/// Each with the minor version from which it is allowed.
const SAFE_SYSCTLS: [(&str, u32); 12] = [
    ("kernel.shm_rmid_forced", 0),
    ("net.ipv4.ip_local_port_range", 0),
    ("net.ipv4.ip_unprivileged_port_start", 0),
    ("net.ipv4.ping_group_range", 0),
    ("net.ipv4.tcp_syncookies", 0),
    ("net.ipv4.ip_local_reserved_ports", 27),
    ("net.ipv4.tcp_fin_timeout", 29),
    ("net.ipv4.tcp_keepalive_intvl", 29),
    ("net.ipv4.tcp_keepalive_probes", 29),
    ("net.ipv4.tcp_keepalive_time", 29),
    ("net.ipv4.tcp_rmem", 32),
    ("net.ipv4.tcp_wmem", 32),
];
const APP_ARMOR_ANNOTATION: &str = "container.apparmor.security.beta.kubernetes.io/";

/// The strictest level that a pod meets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Privileged,
    Baseline,
    Restricted,
}

/// A rule of the standards. Those of `baseline` come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
pub enum Control {
    Privileged,
    HostProcess,
    HostNamespaces,
    HostPath,
    Capabilities,
    HostPorts,
    ProbeHost,
    AppArmor,
    SeLinux,
    ProcMount,
    SeccompUnconfined,
    Sysctls,
    VolumeTypes,
    PrivilegeEscalation,
    RunAsNonRoot,
    RunAsUser,
    Seccomp,
    DropCapabilities,
}

impl Control {
    /// The best level that a pod which breaks it can meet.
    pub fn leaves(self) -> Level {
        if self < Self::VolumeTypes { Level::Privileged } else { Level::Baseline }
    }

    /// What to change in order to meet it.
    pub fn remedy(self) -> &'static str {
        match self {
            Self::Privileged => "remove privileged",
            Self::HostProcess => "remove windowsOptions.hostProcess",
            Self::HostNamespaces => "remove hostNetwork, hostPID and hostIPC",
            Self::HostPath => "replace hostPath volumes",
            Self::Capabilities => "add only default capabilities",
            Self::HostPorts => "replace hostPort with a Service",
            Self::ProbeHost => "remove host from probes and hooks",
            Self::AppArmor => "use the RuntimeDefault AppArmor profile",
            Self::SeLinux => "remove the custom seLinuxOptions",
            Self::ProcMount => "remove procMount",
            Self::SeccompUnconfined => "replace the Unconfined seccompProfile",
            Self::Sysctls => "remove unsafe sysctls",
            Self::VolumeTypes => "mount storage through claims",
            Self::PrivilegeEscalation => "set allowPrivilegeEscalation: false",
            Self::RunAsNonRoot => "set runAsNonRoot: true",
            Self::RunAsUser => "set a runAsUser other than 0",
            Self::Seccomp => "set seccompProfile.type: RuntimeDefault",
            Self::DropCapabilities => "set capabilities.drop: [ALL]",
        }
    }
}

/// Init, ordinary and ephemeral containers, all of which the standards cover.
pub fn containers(spec: &PodSpec) -> impl Iterator<Item = &Container> + Clone {
    spec.all_containers().chain(spec.ephemeral_containers.iter().map(|container| &**container))
}

/// The capabilities that a container adds beyond what `baseline` allows.
pub fn extra_capabilities(container: &Container) -> impl Iterator<Item = &Str> {
    let added = container.security_context.capabilities.iter().flat_map(|capabilities| &capabilities.add);
    added.filter(|name| !DEFAULT_CAPABILITIES.split(' ').any(|allowed| *name == allowed))
}

/// Whether an annotation of the older AppArmor API lifts the confinement.
pub fn is_unconfined(annotations: &Labels) -> bool {
    let confined = |profile: &str| matches!(profile, "" | "runtime/default") || profile.starts_with("localhost/");
    annotations.iter().any(|(key, profile)| key.starts_with(APP_ARMOR_ANNOTATION) && !confined(profile))
}

fn confines(profile: &Profile) -> bool {
    matches!(&*profile.r#type, "RuntimeDefault" | "Localhost")
}

fn is_restricted_type(volume: &Volume) -> bool {
    volume.config_map.is_some()
        || volume.secret.is_some()
        || volume.projected.is_some()
        || volume.persistent_volume_claim.is_some()
        || volume.empty_dir.is_some()
        || volume.csi.is_some()
        || volume.ephemeral.is_some()
        || volume.image.is_some()
        || volume.downward_api.is_some()
}

fn dials_a_host(container: &Container) -> bool {
    let probes = [&container.liveness_probe, &container.readiness_probe, &container.startup_probe];
    let hooks = container.lifecycle.iter().flat_map(|hooks| [&hooks.post_start, &hooks.pre_stop]).flatten();
    let mut handlers = probes.into_iter().filter_map(Option::as_deref).chain(hooks);
    handlers.any(|handler| handler.http_get.iter().chain(&handler.tcp_socket).any(|dial| !dial.host.is_empty()))
}

fn drops_all(context: &SecurityContext) -> bool {
    context.capabilities.as_ref().is_some_and(|capabilities| {
        capabilities.drop.iter().any(|name| name == "ALL")
            && capabilities.add.iter().all(|name| name == "NET_BIND_SERVICE")
    })
}

/// The controls that a pod breaks on Kubernetes 1.`minor`, in order.
pub fn broken(spec: &PodSpec, minor: u32) -> Vec<Control> {
    let pod = &*spec.security_context;
    let any_container = |test: &dyn Fn(&SecurityContext) -> bool| containers(spec).any(|it| test(&it.security_context));
    let anywhere = |test: &dyn Fn(&SecurityContext) -> bool| test(pod) || any_container(test);
    let linux = spec.os.name != "windows";
    // Root in a user namespace is not root on the node.
    let user_namespace = minor >= 35 && spec.host_users == Some(false);
    let custom_se_linux = |context: &SecurityContext| {
        context.se_linux_options.as_ref().is_some_and(|options| {
            let known = matches!(&*options.r#type, "" | "container_t" | "container_init_t" | "container_kvm_t")
                || (minor >= 31 && options.r#type == "container_engine_t");
            !known || !options.user.is_empty() || !options.role.is_empty()
        })
    };
    let safe_sysctl = |name: &str| SAFE_SYSCTLS.iter().any(|(safe, since)| *safe == name && minor >= *since);
    let unconfined = anywhere(&|it| it.seccomp_profile.as_ref().is_some_and(|profile| !confines(profile)));
    let may_be_root = pod.run_as_non_root == Some(false)
        || any_container(&|it| it.run_as_non_root.or(pod.run_as_non_root) != Some(true));

    let verdicts = [
        (Control::Privileged, any_container(&|it| it.privileged == Some(true))),
        (
            Control::HostProcess,
            anywhere(&|it| it.windows_options.as_ref().is_some_and(|it| it.host_process == Some(true))),
        ),
        (Control::HostNamespaces, spec.host_network || spec.host_pid || spec.host_ipc),
        (Control::HostPath, spec.volumes.iter().any(|volume| volume.host_path.is_some())),
        (Control::Capabilities, containers(spec).any(|it| extra_capabilities(it).next().is_some())),
        (Control::HostPorts, containers(spec).flat_map(|it| &it.ports).any(|port| port.host_port != 0)),
        (Control::ProbeHost, minor >= 34 && containers(spec).any(dials_a_host)),
        (Control::AppArmor, anywhere(&|it| it.app_armor_profile.as_ref().is_some_and(|profile| !confines(profile)))),
        (Control::SeLinux, anywhere(&custom_se_linux)),
        (Control::ProcMount, !user_namespace && any_container(&|it| it.proc_mount.or("Default") != "Default")),
        (Control::SeccompUnconfined, unconfined),
        (Control::Sysctls, pod.sysctls.iter().any(|sysctl| !safe_sysctl(&sysctl.name))),
        (Control::VolumeTypes, spec.volumes.iter().any(|volume| !is_restricted_type(volume))),
        (Control::PrivilegeEscalation, linux && any_container(&|it| it.allow_privilege_escalation != Some(false))),
        (Control::RunAsNonRoot, !user_namespace && may_be_root),
        (Control::RunAsUser, !user_namespace && anywhere(&|it| it.run_as_user == Some(0))),
        (
            Control::Seccomp,
            linux
                && (unconfined || (pod.seccomp_profile.is_none() && any_container(&|it| it.seccomp_profile.is_none()))),
        ),
        (Control::DropCapabilities, linux && any_container(&|it| !drops_all(it))),
    ];
    verdicts.into_iter().filter(|(_, broken)| *broken).map(|(control, _)| control).collect()
}
