//! Pods and their templates.

use serde::{Deserialize, Deserializer, Serialize};

use super::*;

/// The volume that admission adds for the token. Its random suffix is dropped, so that replicas share their spec.
pub const TOKEN_VOLUME: &str = "kube-api-access";

/// A pod. `spec.node_name` is empty: its node is in `node`, so that replicas share one spec.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(from = "WholePod")]
pub struct Pod {
    #[serde(rename = "metadata")]
    pub meta: Meta,
    pub node: Str,
    pub spec: Shared<PodSpec>,
    pub status: PodStatus,
    #[serde(skip)]
    vitals: Vitals,
}

/// What a survey asks of every pod. Read from `spec` and `status`, it would cost several cache misses a pod.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Vitals {
    ready: bool,
    ready_since: Time,
    probed_for_liveness: bool,
    waiting: bool,
    restarts: u32,
    last_exit: Time,
}

impl Vitals {
    fn of(spec: &PodSpec, status: &PodStatus) -> Self {
        let (containers, ready) = (status.containers(), status.conditions.of("Ready").filter(|it| it.is_true()));
        Self {
            ready: ready.is_some(),
            ready_since: ready.and_then(|it| it.last_transition_time),
            probed_for_liveness: spec.all_containers().any(|it| it.liveness_probe.is_some()),
            waiting: containers.clone().any(|it| it.state.waiting.is_some()),
            restarts: containers.clone().fold(0, |sum, it| sum.saturating_add(it.restart_count)),
            last_exit: containers.filter_map(|it| it.last_state.terminated.as_ref()?.finished_at).max(),
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WholePod {
    metadata: Meta,
    spec: Option<PodSpec>,
    status: Option<PodStatus>,
}

impl From<WholePod> for Pod {
    fn from(whole: WholePod) -> Self {
        let mut spec = whole.spec.unwrap_or_default();
        let node = std::mem::take(&mut spec.node_name);
        let status = whole.status.unwrap_or_default();
        Self { meta: whole.metadata, node, vitals: Vitals::of(&spec, &status), spec: Shared::new(spec), status }
    }
}

/// A volume's name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize)]
pub struct VolumeName(pub Str);

impl std::ops::Deref for VolumeName {
    type Target = Str;

    fn deref(&self) -> &Str {
        &self.0
    }
}

impl<'de> Deserialize<'de> for VolumeName {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let name = Str::deserialize(input)?;
        let generated = name.strip_prefix(TOKEN_VOLUME).is_some_and(|rest| rest.len() == 6 && rest.starts_with('-'));
        Ok(Self(if generated { TOKEN_VOLUME.into() } else { name }))
    }
}

model! {
    PodTemplate { #[serde(rename = "metadata")] meta: TemplateMeta, spec: Shared<PodSpec> }
    TemplateMeta { labels: Labels, annotations: Labels }
    PodSpec {
        containers: List<Shared<Container>>,
        init_containers: List<Shared<Container>>,
        ephemeral_containers: List<Shared<Container>>,
        volumes: List<Shared<Volume>>,
        node_name: Str,
        node_selector: Labels,
        affinity: Shared<Affinity>,
        tolerations: Shared<List<Toleration>>,
        topology_spread_constraints: List<SpreadConstraint>,
        scheduling_gates: List<Named>,
        readiness_gates: List<ReadinessGate>,
        scheduler_name: Str,
        service_account_name: Str,
        automount_service_account_token: Option<bool>,
        image_pull_secrets: List<Named>,
        priority_class_name: Str,
        priority: Option<i32>,
        runtime_class_name: Str,
        restart_policy: Str,
        termination_grace_period_seconds: Option<i64>,
        active_deadline_seconds: Option<i64>,
        dns_policy: Str,
        dns_config: Option<Box<DnsConfig>>,
        subdomain: Str,
        host_network: bool,
        #[serde(rename = "hostPID")] host_pid: bool,
        #[serde(rename = "hostIPC")] host_ipc: bool,
        host_users: Option<bool>,
        share_process_namespace: bool,
        os: Named,
        overhead: Resources,
        resources: Requirements,
        security_context: Shared<SecurityContext>,
    }
    ReadinessGate { condition_type: Str }
    DnsConfig { nameservers: List<Str>, searches: List<Str> }
    Container {
        name: Str,
        image: Str,
        image_pull_policy: Str,
        command: List<Str>,
        args: List<Str>,
        working_dir: Str,
        env: Shared<List<EnvVar>>,
        env_from: List<EnvFrom>,
        ports: List<ContainerPort>,
        resources: Requirements,
        liveness_probe: Option<Shared<Probe>>,
        readiness_probe: Option<Shared<Probe>>,
        startup_probe: Option<Shared<Probe>>,
        lifecycle: Option<Shared<Lifecycle>>,
        volume_mounts: Shared<List<VolumeMount>>,
        /// `Always` makes an init container a sidecar.
        restart_policy: Str,
        security_context: Shared<SecurityContext>,
    }
    Requirements { requests: Resources, limits: Resources }
    /// `value` is as written, so it may be a secret.
    EnvVar { name: Str, value: Str, value_from: Option<Box<EnvSource>> }
    EnvSource { config_map_key_ref: Option<KeyRef>, secret_key_ref: Option<KeyRef>, field_ref: Option<FieldRef> }
    FieldRef { field_path: Str }
    KeyRef { name: Str, key: Str, optional: bool }
    EnvFrom { prefix: Str, config_map_ref: Option<KeyRef>, secret_ref: Option<KeyRef> }
    ContainerPort { name: Str, container_port: i32, host_port: i32, protocol: Str }
    /// A probe, or a lifecycle hook, which has no timing.
    Probe {
        exec: Option<Exec>, http_get: Option<Dial>, tcp_socket: Option<Dial>, grpc: Option<Dial>, sleep: Option<Present>,
        initial_delay_seconds: i32, period_seconds: Option<i32>, timeout_seconds: Option<i32>,
        failure_threshold: Option<i32>, success_threshold: Option<i32>,
    }
    Exec { command: List<Str> }
    /// `port` is a name or a number.
    Dial { host: Str, port: Str, path: Str, scheme: Str }
    Lifecycle { post_start: Option<Probe>, pre_stop: Option<Probe> }
    VolumeMount { name: VolumeName, mount_path: Str, sub_path: Str, read_only: bool }
    /// The fields of a pod's and of a container's.
    SecurityContext {
        privileged: Option<bool>, allow_privilege_escalation: Option<bool>, read_only_root_filesystem: Option<bool>,
        run_as_non_root: Option<bool>, run_as_user: Option<i64>, run_as_group: Option<i64>, fs_group: Option<i64>,
        capabilities: Option<Capabilities>, proc_mount: Str, seccomp_profile: Option<Profile>,
        app_armor_profile: Option<Profile>, se_linux_options: Option<SeLinux>, windows_options: Option<WindowsOptions>,
        sysctls: List<Named>,
    }
    Capabilities { add: List<Str>, drop: List<Str> }
    Profile { r#type: Str, localhost_profile: Str }
    SeLinux { r#type: Str, user: Str, role: Str }
    WindowsOptions { host_process: Option<bool> }

    /// A volume of any other type, such as `nfs`, has only its name.
    Volume {
        name: VolumeName,
        config_map: Option<Box<KeysSource>>,
        secret: Option<Box<KeysSource>>,
        projected: Option<Projected>,
        persistent_volume_claim: Option<ClaimSource>,
        empty_dir: Option<EmptyDir>,
        host_path: Option<HostPath>,
        csi: Option<Csi>,
        ephemeral: Option<Present>,
        image: Option<Present>,
        #[serde(rename = "downwardAPI")] downward_api: Option<Present>,

    }
    KeysSource { #[serde(alias = "secretName")] name: Str, items: List<KeyPath>, optional: bool }
    KeyPath { key: Str, path: Str }
    Projected { sources: List<Projection> }
    Projection { config_map: Option<KeysSource>, secret: Option<KeysSource>, service_account_token: Option<Present> }
    ClaimSource { claim_name: Str, read_only: bool }
    EmptyDir { medium: Str, size_limit: Option<Quantity> }
    HostPath { path: Str, r#type: Str }
    Csi { driver: Str }

    /// Only what is required: preferences never keep a pod from running.
    Affinity { node_affinity: NodeAffinity, pod_affinity: PodAffinity, pod_anti_affinity: PodAffinity }
    NodeAffinity {
        #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution", alias = "required")]
        required: Option<NodeSelector>,
    }
    NodeSelector { node_selector_terms: List<NodeTerm> }
    NodeTerm { match_expressions: List<Requirement>, match_fields: List<Requirement> }
    PodAffinity { #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")] required: List<PodTerm> }
    PodTerm {
        label_selector: Option<LabelSelector>, namespaces: List<Str>, namespace_selector: Option<LabelSelector>,
        topology_key: Str,
    }
    SpreadConstraint {
        max_skew: i32, min_domains: Option<i32>, topology_key: Str, when_unsatisfiable: Str,
        label_selector: Option<LabelSelector>,
    }
    Toleration { key: Str, operator: Str, value: Str, effect: Str, toleration_seconds: Option<i64> }

    PodStatus {
        phase: Str, reason: Str, message: Str, conditions: List<Condition>, start_time: Time, qos_class: Str,
        #[serde(rename = "podIP")] pod_ip: Str,
        nominated_node_name: Str,
        container_statuses: List<ContainerStatus>,
        init_container_statuses: List<ContainerStatus>,
    }
    ContainerStatus {
        name: Str, image: Str, #[serde(rename = "imageID")] image_id: Str, ready: bool, started: Option<bool>,
        restart_count: u32, state: ContainerState, last_state: ContainerState,
    }
    ContainerState { waiting: Option<Box<Waiting>>, running: Option<Running>, terminated: Option<Box<Terminated>> }
    Waiting { reason: Str, message: Str }
    Running { started_at: Time }
    Terminated {
        exit_code: i32, signal: i32, reason: Str, message: super::TerminationMessage, started_at: Time,
        finished_at: Time,
    }
}

impl Pod {
    pub fn is_ready(&self) -> bool {
        self.vitals.ready
    }

    /// Absent unless it is ready.
    pub fn ready_since(&self) -> Time {
        self.vitals.ready_since
    }

    pub fn has_liveness_probe(&self) -> bool {
        self.vitals.probed_for_liveness
    }

    pub fn has_waiting_container(&self) -> bool {
        self.vitals.waiting
    }

    /// When a container of it last ended, to be started again.
    pub fn last_exit(&self) -> Time {
        self.vitals.last_exit
    }

    /// Whether it has ended for good, well or badly.
    pub fn is_finished(&self) -> bool {
        matches!(&*self.status.phase, "Succeeded" | "Failed")
    }

    /// The statuses of its init containers, then of the others.
    pub fn container_statuses(&self) -> impl Iterator<Item = &ContainerStatus> + Clone {
        self.status.containers()
    }

    pub fn restarts(&self) -> u32 {
        self.vitals.restarts
    }
}

impl PodStatus {
    fn containers(&self) -> impl Iterator<Item = &ContainerStatus> + Clone {
        self.init_container_statuses.iter().chain(&self.container_statuses)
    }
}

impl PodSpec {
    /// Its init containers, then the others.
    pub fn all_containers(&self) -> impl Iterator<Item = &Container> + Clone {
        self.init_containers.iter().chain(&self.containers).map(|container| &**container)
    }

    pub fn container(&self, name: &str) -> Option<&Container> {
        self.all_containers().find(|container| container.name == name)
    }

    pub fn service_account(&self) -> &str {
        self.service_account_name.or("default")
    }
}
