//! The controllers of pods, and what scales and protects them.

use super::*;

model! {
    /// The fields of Deployments, ReplicaSets, StatefulSets and DaemonSets.
    WorkloadSpec {
        replicas: Option<i32>,
        selector: LabelSelector,
        template: PodTemplate,
        paused: bool,
        min_ready_seconds: i32,
        progress_deadline_seconds: Option<i32>,
        #[serde(alias = "updateStrategy")] strategy: Shared<Strategy>,
        service_name: Str,
        pod_management_policy: Str,
        volume_claim_templates: List<ClaimTemplate>,
    }
    Strategy { r#type: Str, rolling_update: RollingUpdate }
    RollingUpdate { max_surge: Str, max_unavailable: Str, partition: i32 }
    ClaimTemplate { #[serde(rename = "metadata")] meta: Named, spec: ClaimSpec }
    /// A DaemonSet's counts go by the names of a Deployment's.
    WorkloadStatus {
        observed_generation: i64,
        #[serde(alias = "currentNumberScheduled")] replicas: i32,
        #[serde(alias = "numberReady")] ready_replicas: i32,
        #[serde(alias = "numberAvailable")] available_replicas: i32,
        #[serde(alias = "updatedNumberScheduled")] updated_replicas: i32,
        desired_number_scheduled: Option<i32>,
        number_misscheduled: i32,
        current_revision: Str,
        update_revision: Str,
        conditions: List<Condition>,
    }
    /// A Deployment, ReplicaSet, StatefulSet or DaemonSet; each of those types dereferences to this.
    Workload { #[serde(rename = "metadata")] meta: Meta, spec: WorkloadSpec, status: WorkloadStatus }

    ControllerRevision { #[serde(rename = "metadata")] meta: Meta, revision: i64, data: RevisionData }
    RevisionData { spec: RevisionSpec }
    RevisionSpec { template: PodTemplate }

    Job { #[serde(rename = "metadata")] meta: Meta, spec: JobSpec, status: JobStatus }
    JobSpec {
        template: PodTemplate, suspend: bool, completions: Option<i32>, parallelism: Option<i32>,
        backoff_limit: Option<i32>, active_deadline_seconds: Option<i64>, ttl_seconds_after_finished: Option<i32>,
    }
    JobStatus {
        active: i32, succeeded: i32, failed: i32, start_time: Time, completion_time: Time, conditions: List<Condition>,
    }
    CronJob { #[serde(rename = "metadata")] meta: Meta, spec: CronJobSpec, status: CronJobStatus }
    CronJobSpec {
        schedule: Str, time_zone: Str, suspend: bool, concurrency_policy: Str, starting_deadline_seconds: Option<i64>,
        job_template: JobTemplate,
    }
    JobTemplate { spec: JobSpec }
    CronJobStatus { active: List<Named>, last_schedule_time: Time, last_successful_time: Time }

    HorizontalPodAutoscaler { #[serde(rename = "metadata")] meta: Meta, spec: AutoscalerSpec, status: AutoscalerStatus }
    AutoscalerSpec { scale_target_ref: Reference, min_replicas: Option<i32>, max_replicas: i32, metrics: List<Metric> }
    Metric { r#type: Str, #[serde(alias = "containerResource")] resource: Option<ResourceMetric> }
    ResourceMetric { name: Str, container: Str, #[serde(alias = "current")] target: MetricTarget }
    MetricTarget { r#type: Str, average_utilization: Option<i32> }
    AutoscalerStatus {
        current_replicas: i32, desired_replicas: i32, current_metrics: List<Metric>, conditions: List<Condition>,
    }

    PodDisruptionBudget { #[serde(rename = "metadata")] meta: Meta, spec: BudgetSpec, status: BudgetStatus }
    /// The bounds are numbers or percentages.
    BudgetSpec { selector: Option<LabelSelector>, min_available: Str, max_unavailable: Str }
    BudgetStatus {
        observed_generation: i64, disruptions_allowed: i32, current_healthy: i32, desired_healthy: i32,
        expected_pods: i32, conditions: List<Condition>,
    }
}

impl Workload {
    /// How many pods it should have.
    pub fn desired(&self) -> i32 {
        self.status.desired_number_scheduled.or(self.spec.replicas).unwrap_or(1)
    }

    /// A Deployment's or ReplicaSet's revision.
    pub fn revision(&self) -> Option<i64> {
        self.meta.annotations.get("deployment.kubernetes.io/revision")?.parse().ok()
    }
}

wrappers!(Workload: Deployment, ReplicaSet, StatefulSet, DaemonSet);
