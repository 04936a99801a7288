//! Nodes, namespaces, events, rights and the API server's extensions.

use super::*;

model! {
    Node { #[serde(rename = "metadata")] meta: Meta, spec: NodeSpec, status: NodeStatus }
    NodeSpec { unschedulable: bool, taints: List<Taint>, #[serde(rename = "providerID")] provider_id: Str }
    Taint { key: Str, value: Str, effect: Str }
    NodeStatus { capacity: Resources, allocatable: Resources, conditions: List<Condition>, node_info: Shared<NodeInfo> }
    NodeInfo {
        kubelet_version: Str, container_runtime_version: Str, kernel_version: Str, os_image: Str,
        operating_system: Str, architecture: Str,
    }
    Namespace { #[serde(rename = "metadata")] meta: Meta, status: NamespaceStatus }
    NamespaceStatus { phase: Str, conditions: List<Condition> }
    PriorityClass { #[serde(rename = "metadata")] meta: Meta, value: i32, global_default: bool, preemption_policy: Str }
    RuntimeClass { #[serde(rename = "metadata")] meta: Meta, handler: Str, scheduling: RuntimeScheduling }
    RuntimeScheduling { node_selector: Labels, tolerations: List<Toleration> }

    /// An event of either API. Use the methods for its count and times.
    Event {
        #[serde(rename = "metadata")] meta: Meta,
        #[serde(alias = "regarding")] involved_object: Shared<Reference>,
        r#type: Str,
        reason: Str,
        #[serde(alias = "note")] message: Str,
        #[serde(alias = "deprecatedCount")] count: u32,
        #[serde(alias = "deprecatedFirstTimestamp")] first_timestamp: Time,
        #[serde(alias = "deprecatedLastTimestamp")] last_timestamp: Time,
        event_time: Time,
        series: Option<Box<Series>>,
    }
    Series { count: u32, last_observed_time: Time }

    ServiceAccount {
        #[serde(rename = "metadata")] meta: Meta, automount_service_account_token: Option<bool>,
        image_pull_secrets: List<Named>, secrets: List<Named>,
    }
    /// A Role or ClusterRole; both dereference to this.
    Rules { #[serde(rename = "metadata")] meta: Meta, rules: Shared<List<Rule>>, aggregation_rule: Option<Present> }
    Rule {
        verbs: List<Str>, api_groups: List<Str>, resources: List<Str>, resource_names: List<Str>,
        #[serde(rename = "nonResourceURLs")] non_resource_urls: List<Str>,
    }
    /// A RoleBinding or ClusterRoleBinding; both dereference to this.
    Binding { #[serde(rename = "metadata")] meta: Meta, role_ref: Subject, subjects: List<Subject> }
    Subject { kind: Str, namespace: Str, name: Str }

    /// A validating or mutating webhook configuration; both dereference to this.
    Webhooks { #[serde(rename = "metadata")] meta: Meta, webhooks: List<Webhook> }
    Webhook {
        name: Str, client_config: WebhookClient, failure_policy: Str, rules: List<WebhookRule>,
        namespace_selector: LabelSelector, object_selector: LabelSelector, timeout_seconds: Option<i32>,
    }
    WebhookClient { service: Option<ServiceRef>, url: Str }
    WebhookRule { operations: List<Str>, api_groups: List<Str>, resources: List<Str> }
    ServiceRef { namespace: Str, name: Str, port: Option<i32> }
    ApiService { #[serde(rename = "metadata")] meta: Meta, spec: ApiServiceSpec, status: ConditionsOnly }
    ApiServiceSpec { service: Option<ServiceRef>, group: Str, version: Str }
    ConditionsOnly { conditions: List<Condition> }
}

wrappers!(Rules: Role, ClusterRole);
wrappers!(Binding: RoleBinding, ClusterRoleBinding);
wrappers!(Webhooks: ValidatingWebhookConfiguration, MutatingWebhookConfiguration);

impl Node {
    pub fn is_ready(&self) -> bool {
        self.status.conditions.holds("Ready")
    }
}

impl Taint {
    /// Whether it keeps a pod with these tolerations from being scheduled.
    pub fn repels(&self, tolerations: &[Toleration]) -> bool {
        let tolerates = |it: &Toleration| {
            (it.effect.is_empty() || it.effect == self.effect)
                && (it.key.is_empty() || it.key == self.key)
                && (it.operator == "Exists" || it.value == self.value)
        };
        self.effect != "PreferNoSchedule" && !tolerations.iter().any(tolerates)
    }
}

impl Event {
    pub fn is_warning(&self) -> bool {
        self.r#type == "Warning"
    }

    /// How often it happened.
    pub fn times(&self) -> u32 {
        self.series.as_ref().map_or(self.count, |series| series.count).max(1)
    }

    pub fn first_seen(&self) -> Time {
        self.first_timestamp.or(self.event_time).or(self.meta.creation_timestamp)
    }

    pub fn last_seen(&self) -> Time {
        let series = self.series.as_ref().and_then(|series| series.last_observed_time);
        series.or(self.last_timestamp).or(self.event_time).or(self.first_seen())
    }
}
