//! What workloads may do to their nodes.

use std::{collections::BTreeSet, path::Path};

use countersign_crds::Severity;
use foldhash::HashMap;
use serde::Serialize;

use super::{
    Blast,
    standards::{self, Control, Level, containers},
};
use crate::{
    Finding, Ref, Report, View, Words,
    checks::estate::{App, add_advice, named, namespace_ref},
    codes, count,
    model::{Container, PodSpec, Str},
    words,
};

codes! {
    PRIVILEGED = "PrivilegedContainer", Critical,
        "A container is privileged or a Windows host process, so whoever controls it controls the node.",
        "Remove securityContext.privileged or hostProcess, and add only the capabilities and devices that it needs.";
    HOST_PATH = "HostPathMount", Warning,
        "A pod mounts a directory of its node. It is Critical where that gives away the node or its credentials.",
        "Use an emptyDir, a ConfigMap or a claim. If it needs the node's files, mount the narrowest path read-only.";
    CAPABILITY = "DangerousCapability", Warning,
        "A container adds Linux capabilities beyond the default set. It is Critical where they allow an escape.",
        "Remove them from securityContext.capabilities.add.";
    HOST_NAMESPACE = "HostNamespace", Warning,
        "A pod shares its node's network, process or IPC namespace.",
        "Remove hostNetwork, hostPID and hostIPC, and expose ports through a Service.";
    BELOW_BASELINE = "BelowBaseline", Warning,
        "A pod breaks another rule of Pod Security baseline, such as a host port or an unconfined profile.",
        "Remove the setting, then label the namespace pod-security.kubernetes.io/enforce=baseline.";
    RUNS_AS_ROOT = "RunsAsRoot", Warning,
        "A container is told to run as user 0.",
        "Set runAsUser to another ID, and runAsNonRoot: true.";
    NOT_HARDENED = "NotHardened", Info,
        "Workloads meet Pod Security baseline but not restricted, or have a writable root file system.",
        "Complete their securityContext, then label the namespace pod-security.kubernetes.io/enforce=restricted.";
    SYSTEM_PRIVILEGES = "SystemPrivileges", Info,
        "Components in a system namespace have access to their nodes, as most must.",
        "Check that you know each of them, and limit who may create pods in that namespace.";
}

const ESCAPES: [&str; 7] = ["ALL", "SYS_ADMIN", "SYS_MODULE", "SYS_RAWIO", "SYS_BOOT", "DAC_READ_SEARCH", "BPF"];
/// A mount of one of these, or of what is above or below one, gives away the node even if it is read-only.
const NODE_SECRETS: [&str; 15] = [
    "/etc/shadow",
    "/etc/kubernetes/admin.conf",
    "/etc/kubernetes/kubelet.conf",
    "/run/k3s/containerd/containerd.sock",
    "/etc/kubernetes/pki",
    "/var/lib/kubelet/pods",
    "/var/lib/kubelet/pki",
    "/var/lib/etcd",
    "/root/.ssh",
    "/run/docker.sock",
    "/var/run/docker.sock",
    "/run/containerd/containerd.sock",
    "/var/run/containerd/containerd.sock",
    "/run/crio/crio.sock",
    "/var/run/crio/crio.sock",
];
/// Writing to one of these runs code on the node.
const NODE_CODE: [&str; 10] = [
    "/etc/kubernetes/manifests",
    "/etc/cron.d",
    "/etc/systemd",
    "/proc/sys",
    "/sys/fs",
    "/dev/mem",
    "/boot",
    "/bin",
    "/usr/bin",
    "/lib/modules",
];

/// What the standards say of one workload.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Verdict<'a> {
    kind: &'a str,
    namespace: &'a str,
    name: &'a str,
    pods: usize,
    level: Level,
    broken: BTreeSet<Control>,
    writable_root: bool,
    #[serde(skip)]
    app: &'a App<'a>,
}

pub fn scan<'a>(view: View<'a>, apps: &[App<'a>], report: &mut Report<'a>) {
    let minor = view.server_version().and_then(|version| version.split('.').nth(1)?.parse().ok()).unwrap_or(34);
    let mut by_spec = HashMap::default();
    let mut verdicts = Vec::with_capacity(apps.len());
    for app in apps {
        let (mut broken, mut writable_root) = (BTreeSet::new(), false);
        for shape in &app.shapes {
            broken.extend(
                by_spec.entry(shape.spec.id()).or_insert_with(|| standards::broken(shape.spec, minor)).iter().copied(),
            );
            broken.extend(standards::is_unconfined(shape.annotations).then_some(Control::AppArmor));
            let writable = |container: &Container| container.security_context.read_only_root_filesystem != Some(true);
            writable_root |= shape.spec.os.name != "windows" && shape.spec.all_containers().any(writable);
        }
        let level = broken.first().map_or(Level::Restricted, |control: &Control| control.leaves());
        let (kind, name) = (app.owner.kind().name(), &*app.owner.meta().name);
        verdicts.push(Verdict {
            kind,
            namespace: app.namespace(),
            name,
            pods: app.pods.len(),
            level,
            broken,
            writable_root,
            app,
        });
    }

    let (mut unhardened, mut system) = (Vec::new(), Vec::new());
    for neighbours in verdicts.chunk_by(|left, right| left.namespace == right.namespace) {
        let (components, own): (Vec<_>, Vec<_>) = neighbours.iter().partition(|it| it.app.is_component(view));
        system.extend(system_privileges(&components));
        unhardened.extend(not_hardened(&own));
        report.findings.extend(own.into_iter().flat_map(faults));
    }
    add_advice(view, report, unhardened);
    add_advice(view, report, system);
    if !verdicts.is_empty() {
        let [restricted, baseline, neither] = [Level::Restricted, Level::Baseline, Level::Privileged]
            .map(|level| verdicts.iter().filter(|it| it.level == level).count());
        report.line(words!(
            "Pod Security: {} at restricted, {} at baseline, {} below it.",
            restricted,
            baseline,
            neither
        ));
    }
    verdicts.sort_by_key(|verdict| verdict.level);
    report.evidence.table("podSecurity", verdicts);
}

fn specs<'a>(app: &'a App<'a>) -> impl Iterator<Item = &'a PodSpec> + Clone {
    app.shapes.iter().map(|shape| &**shape.spec)
}

fn containers_where<'a>(app: &'a App<'a>, test: impl Fn(&PodSpec, &Container) -> bool) -> BTreeSet<&'a Str> {
    let all = specs(app).flat_map(|spec| containers(spec).map(move |container| (spec, container)));
    all.filter(|(spec, container)| test(spec, container)).map(|(_, container)| &container.name).collect()
}

fn faults(verdict: &Verdict<'_>) -> Vec<Finding> {
    let (app, breaks) = (verdict.app, |control| verdict.broken.contains(&control));
    if verdict.level > Level::Privileged && !breaks(Control::RunAsUser) {
        return Vec::new();
    }
    let finding = |code, blast: Blast, what: Words| {
        Finding::new(code, app.owner, words!("{} {}.", Ref::from(app.owner), what)).weight(blast.weight(app.pods.len()))
    };
    let baseline = verdict.broken.iter().filter(|control| control.leaves() == Level::Privileged);
    let remedies = |controls: Vec<&Control>| Words::list(controls.into_iter().map(|control| control.remedy()), 12);
    if breaks(Control::Privileged) || breaks(Control::HostProcess) {
        // Whatever else it may do adds nothing to this.
        let names = containers_where(app, |_, it| it.security_context.privileged == Some(true));
        let who = if names.is_empty() {
            words!("host processes")
        } else {
            words!("privileged container {}", Words::list(names, 3))
        };
        let what = words!("runs {}, which is root on the node and can read the Secrets of every pod there", who);
        let fix = words!(
            "To meet Pod Security baseline, {}. Add only the capabilities that it needs.",
            remedies(baseline.collect())
        );
        return vec![
            finding(PRIVILEGED, Blast::Node, what).weight(Blast::Node.weight(app.pods.len() + (1 << 24))).fix(fix),
        ];
    }

    let mut found = Vec::new();
    let mut add = |code, escapes: bool, what| {
        found.push(if escapes {
            finding(code, Blast::Node, what).severity(Severity::Critical)
        } else {
            finding(code, Blast::Workload, what)
        });
    };
    if let Some((escapes, what)) = host_paths(app) {
        add(HOST_PATH, escapes, what);
    }
    if let Some((escapes, what)) = capabilities(app) {
        add(CAPABILITY, escapes, what);
    }
    if breaks(Control::HostNamespaces) {
        add(HOST_NAMESPACE, false, host_namespaces(app));
    }
    // On the host's network, every port is a host port.
    let implied = |control: &Control| *control == Control::HostPorts && specs(app).any(|spec| spec.host_network);
    let rest: Vec<_> = baseline.filter(|control| **control > Control::Capabilities && !implied(control)).collect();
    if !rest.is_empty() {
        add(BELOW_BASELINE, false, words!("weakens its isolation; to meet Pod Security baseline, {}", remedies(rest)));
    }
    let roots = containers_where(app, |spec, it| {
        it.security_context.run_as_user.or(spec.security_context.run_as_user) == Some(0)
    });
    if breaks(Control::RunAsUser) && !roots.is_empty() {
        add(
            RUNS_AS_ROOT,
            false,
            words!("runs container {} as root, so an escape from it is root on the node", Words::list(roots, 3)),
        );
    }
    found
}

/// Whether the mounts give the node away, and which they are.
fn host_paths(app: &App<'_>) -> Option<(bool, Words)> {
    let mut mounts = BTreeSet::new();
    for spec in specs(app) {
        for (volume, source) in spec.volumes.iter().filter_map(|volume| Some((volume, volume.host_path.as_ref()?))) {
            let writable = containers(spec)
                .flat_map(|it| it.volume_mounts.iter())
                .any(|it| it.name == volume.name && !it.read_only);
            let (mounted, public) = (Path::new(&*source.path), source.path.ends_with(".crt") && !writable);
            let covers = |paths: &[&str]| {
                paths
                    .iter()
                    .map(Path::new)
                    .any(|path| path.starts_with(mounted) || (mounted.starts_with(path) && !public))
            };
            mounts.insert((!(covers(&NODE_SECRETS) || (writable && covers(&NODE_CODE))), &source.path, writable));
        }
    }
    let escapes = !mounts.first()?.0;
    let paths = mounts
        .iter()
        .map(|(_, path, writable)| words!("{} ({})", path, if *writable { "writable" } else { "read-only" }));
    let effect =
        if escapes { "which is enough to take over the node" } else { "which reaches past the pod's own files" };
    Some((escapes, words!("mounts the node's {}, {}", Words::list(paths, 3), effect)))
}

fn capabilities(app: &App<'_>) -> Option<(bool, Words)> {
    let host_pid = specs(app).any(|spec| spec.host_pid);
    let escapes = |name: &str| {
        let name = name.to_uppercase();
        let name = name.trim_start_matches("CAP_");
        ESCAPES.contains(&name) || (host_pid && name == "SYS_PTRACE")
    };
    let added = specs(app).flat_map(containers).flat_map(standards::extra_capabilities);
    let added: BTreeSet<_> = added.map(|name| (!escapes(name), name)).collect();
    let escapes = !added.first()?.0;
    let effect = if escapes {
        "which lets it break out to the node"
    } else {
        "which widens what it may ask of the node's kernel"
    };
    Some((escapes, words!("adds capability {}, {}", Words::list(added.iter().map(|(_, name)| name), 4), effect)))
}

fn host_namespaces(app: &App<'_>) -> Words {
    let shared = [
        (specs(app).any(|spec| spec.host_pid), "hostPID (it sees every process on the node)"),
        (
            specs(app).any(|spec| spec.host_network),
            "hostNetwork (it reaches the node's local ports, past any NetworkPolicy)",
        ),
        (specs(app).any(|spec| spec.host_ipc), "hostIPC (it reads the node's shared memory)"),
    ];
    words!("uses {}", Words::list(shared.into_iter().filter(|(used, _)| *used).map(|(_, what)| what), 3))
}

fn not_hardened(verdicts: &[&Verdict<'_>]) -> Option<Finding> {
    let lax = |it: &&&Verdict<'_>| it.level == Level::Baseline || (it.level == Level::Restricted && it.writable_root);
    let lax: Vec<_> = verdicts.iter().filter(lax).collect();
    let first = lax.first()?;
    let broken: BTreeSet<_> = lax.iter().flat_map(|it| &it.broken).collect();
    let gap = if broken.is_empty() {
        "A writable root file system is left in"
    } else {
        "Pod Security restricted would refuse"
    };
    let writable = lax.iter().any(|it| it.writable_root).then_some("set readOnlyRootFilesystem: true");
    let remedies = Words::list(broken.iter().map(|control| control.remedy()).chain(writable), 8);
    let listed = lax.iter().filter(|it| broken.is_empty() || !it.broken.is_empty()).map(|it| it.app);
    let finding = Finding::new(NOT_HARDENED, first.app.owner, words!("{} {}.", gap, named(listed)));
    let finding =
        finding.fix(words!("In the securityContext, {}.", remedies)).weight(Blast::Namespace.weight(lax.len()));
    Some(if lax.len() > 1 { finding.cause(namespace_ref(first.namespace)) } else { finding })
}

fn system_privileges(components: &[&Verdict<'_>]) -> Option<Finding> {
    let privileged: Vec<_> = components.iter().filter(|it| it.level == Level::Privileged).collect();
    let namespace = namespace_ref(privileged.first()?.namespace);
    let names = Words::list(privileged.iter().map(|it| &it.app.owner.meta().name), 8);
    let summary = words!(
        "{} has {} with access to the nodes: {}.",
        namespace,
        count(privileged.len(), "system component"),
        names
    );
    Some(Finding::new(SYSTEM_PRIVILEGES, namespace, summary))
}
