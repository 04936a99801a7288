//! What carries traffic to pods.

use super::*;

model! {
    Service { #[serde(rename = "metadata")] meta: Meta, spec: ServiceSpec, status: BalancedStatus }
    ServiceSpec {
        r#type: Str, selector: Labels, ports: List<ServicePort>, #[serde(rename = "clusterIP")] cluster_ip: Str,
        external_name: Str, #[serde(rename = "externalIPs")] external_ips: List<Str>, publish_not_ready_addresses: bool,
        external_traffic_policy: Str, internal_traffic_policy: Str, load_balancer_class: Str,
    }
    /// `target_port` is a name or a number.
    ServicePort { name: Str, port: i32, target_port: Str, node_port: i32, protocol: Str }
    BalancedStatus { load_balancer: LoadBalancer }
    LoadBalancer { ingress: List<BalancerAddress> }
    BalancerAddress { ip: Str, hostname: Str }

    EndpointSlice { #[serde(rename = "metadata")] meta: Meta, endpoints: List<Endpoint>, ports: List<EndpointPort> }
    Endpoint { addresses: List<Str>, conditions: EndpointConditions, target_ref: Named, node_name: Str }
    EndpointConditions { ready: Option<bool>, terminating: bool }
    EndpointPort { name: Str, port: Option<i32>, protocol: Str }

    Ingress { #[serde(rename = "metadata")] meta: Meta, spec: IngressSpec, status: BalancedStatus }
    IngressSpec {
        ingress_class_name: Str, default_backend: Option<Backend>, rules: List<IngressRule>, tls: List<IngressTls>,
    }
    IngressRule { host: Str, http: HttpRule }
    HttpRule { paths: List<HttpPath> }
    HttpPath { path: Str, path_type: Str, backend: Backend }
    Backend { service: Option<BackendService> }
    BackendService { name: Str, port: BackendPort }
    BackendPort { name: Str, number: i32 }
    IngressTls { hosts: List<Str>, secret_name: Str }
    IngressClass { #[serde(rename = "metadata")] meta: Meta, spec: IngressClassSpec }
    IngressClassSpec { controller: Str }

    NetworkPolicy { #[serde(rename = "metadata")] meta: Meta, spec: PolicySpec }
    PolicySpec { pod_selector: LabelSelector, policy_types: List<Str>, ingress: List<NetworkRule>, egress: List<NetworkRule> }
    NetworkRule { #[serde(alias = "from", alias = "to")] peers: List<Peer>, ports: List<PolicyPort> }
    Peer { pod_selector: Option<LabelSelector>, namespace_selector: Option<LabelSelector>, ip_block: Option<IpBlock> }
    IpBlock { cidr: Str, except: List<Str> }
    /// `port` is a name or a number, or empty for all.
    PolicyPort { port: Str, end_port: Option<i32>, protocol: Str }
}

impl Endpoint {
    /// An endpoint that does not say is ready.
    pub fn is_ready(&self) -> bool {
        self.conditions.ready.unwrap_or(true)
    }
}
