//! The one table of kinds. It drives watches, `--local`, `--from` and the names that people type.

use std::{fmt, sync::Arc};

use parking_lot::Mutex;

use super::*;

/// How a kind is named and where it lives.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct KindInfo {
    pub name: &'static str,
    pub group: &'static str,
    /// Empty where the kind is optional: discovery then tells whether it is served, and in which version.
    pub version: &'static str,
    pub plural: &'static str,
    pub short: &'static str,
    pub namespaced: bool,
}

const NAMESPACED: bool = true;
const CLUSTER: bool = false;

macro_rules! kinds {
    (
        typed { $($typed:ident $name:literal $group:literal $version:literal $plural:literal $short:literal $scope:ident;)* }
        optional { $($optional:ident $oname:literal $ogroup:literal $oplural:literal $oshort:literal $oscope:ident;)* }
    ) => {
        /// A kind of object.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Kind {
            $($typed,)*
            $($optional,)*
            /// A custom resource that is not in the table.
            Custom(&'static KindInfo),
        }

        impl Kind {
            /// Every kind in the table.
            pub const ALL: &[Self] = &[$(Self::$typed,)* $(Self::$optional,)*];

            pub fn info(self) -> &'static KindInfo {
                match self {
                    $(Self::$typed => &KindInfo {
                        name: $name, group: $group, version: $version, plural: $plural, short: $short, namespaced: $scope,
                    },)*
                    $(Self::$optional => &KindInfo {
                        name: $oname, group: $ogroup, version: "", plural: $oplural, short: $oshort, namespaced: $oscope,
                    },)*
                    Self::Custom(info) => info,
                }
            }

            /// Projects one object of this kind from its JSON.
            pub fn parse(self, json: &str) -> serde_json::Result<Arc<dyn Object>> {
                Ok(match self {
                    $(Self::$typed => Arc::new(serde_json::from_str::<$typed>(json)?),)*
                    _ => Arc::new(Generic::parse(self, json)?),
                })
            }
        }

        $(
            impl Object for $typed {
                fn kind(&self) -> Kind {
                    Kind::$typed
                }

                fn meta(&self) -> &Meta {
                    &self.meta
                }
            }

            impl Typed for $typed {
                const KIND: Kind = Kind::$typed;
            }
        )*
    };
}

kinds! {
    typed {
        Pod "Pod" "" "v1" "pods" "po" NAMESPACED;
        Service "Service" "" "v1" "services" "svc" NAMESPACED;
        Event "Event" "" "v1" "events" "ev" NAMESPACED;
        ConfigMap "ConfigMap" "" "v1" "configmaps" "cm" NAMESPACED;
        Secret "Secret" "" "v1" "secrets" "" NAMESPACED;
        ServiceAccount "ServiceAccount" "" "v1" "serviceaccounts" "sa" NAMESPACED;
        PersistentVolumeClaim "PersistentVolumeClaim" "" "v1" "persistentvolumeclaims" "pvc" NAMESPACED;
        ResourceQuota "ResourceQuota" "" "v1" "resourcequotas" "quota" NAMESPACED;
        LimitRange "LimitRange" "" "v1" "limitranges" "limits" NAMESPACED;
        PersistentVolume "PersistentVolume" "" "v1" "persistentvolumes" "pv" CLUSTER;
        Node "Node" "" "v1" "nodes" "no" CLUSTER;
        Namespace "Namespace" "" "v1" "namespaces" "ns" CLUSTER;
        Deployment "Deployment" "apps" "v1" "deployments" "deploy" NAMESPACED;
        ReplicaSet "ReplicaSet" "apps" "v1" "replicasets" "rs" NAMESPACED;
        StatefulSet "StatefulSet" "apps" "v1" "statefulsets" "sts" NAMESPACED;
        DaemonSet "DaemonSet" "apps" "v1" "daemonsets" "ds" NAMESPACED;
        ControllerRevision "ControllerRevision" "apps" "v1" "controllerrevisions" "" NAMESPACED;
        Job "Job" "batch" "v1" "jobs" "" NAMESPACED;
        CronJob "CronJob" "batch" "v1" "cronjobs" "cj" NAMESPACED;
        HorizontalPodAutoscaler "HorizontalPodAutoscaler" "autoscaling" "v2" "horizontalpodautoscalers" "hpa" NAMESPACED;
        PodDisruptionBudget "PodDisruptionBudget" "policy" "v1" "poddisruptionbudgets" "pdb" NAMESPACED;
        EndpointSlice "EndpointSlice" "discovery.k8s.io" "v1" "endpointslices" "" NAMESPACED;
        Ingress "Ingress" "networking.k8s.io" "v1" "ingresses" "ing" NAMESPACED;
        NetworkPolicy "NetworkPolicy" "networking.k8s.io" "v1" "networkpolicies" "netpol" NAMESPACED;
        IngressClass "IngressClass" "networking.k8s.io" "v1" "ingressclasses" "" CLUSTER;
        StorageClass "StorageClass" "storage.k8s.io" "v1" "storageclasses" "sc" CLUSTER;
        PriorityClass "PriorityClass" "scheduling.k8s.io" "v1" "priorityclasses" "pc" CLUSTER;
        RuntimeClass "RuntimeClass" "node.k8s.io" "v1" "runtimeclasses" "" CLUSTER;
        Role "Role" "rbac.authorization.k8s.io" "v1" "roles" "" NAMESPACED;
        RoleBinding "RoleBinding" "rbac.authorization.k8s.io" "v1" "rolebindings" "" NAMESPACED;
        ClusterRole "ClusterRole" "rbac.authorization.k8s.io" "v1" "clusterroles" "" CLUSTER;
        ClusterRoleBinding "ClusterRoleBinding" "rbac.authorization.k8s.io" "v1" "clusterrolebindings" "" CLUSTER;
        ValidatingWebhookConfiguration "ValidatingWebhookConfiguration" "admissionregistration.k8s.io" "v1"
            "validatingwebhookconfigurations" "" CLUSTER;
        MutatingWebhookConfiguration "MutatingWebhookConfiguration" "admissionregistration.k8s.io" "v1"
            "mutatingwebhookconfigurations" "" CLUSTER;
        ApiService "APIService" "apiregistration.k8s.io" "v1" "apiservices" "" CLUSTER;
    }
    optional {
        GatewayClass "GatewayClass" "gateway.networking.k8s.io" "gatewayclasses" "gc" CLUSTER;
        Gateway "Gateway" "gateway.networking.k8s.io" "gateways" "gtw" NAMESPACED;
        HttpRoute "HTTPRoute" "gateway.networking.k8s.io" "httproutes" "" NAMESPACED;
        GrpcRoute "GRPCRoute" "gateway.networking.k8s.io" "grpcroutes" "" NAMESPACED;
        ReferenceGrant "ReferenceGrant" "gateway.networking.k8s.io" "referencegrants" "refgrant" NAMESPACED;
        Certificate "Certificate" "cert-manager.io" "certificates" "cert" NAMESPACED;
        PeerAuthentication "PeerAuthentication" "security.istio.io" "peerauthentications" "pa" NAMESPACED;
        CiliumNetworkPolicy "CiliumNetworkPolicy" "cilium.io" "ciliumnetworkpolicies" "cnp" NAMESPACED;
        CiliumClusterwideNetworkPolicy "CiliumClusterwideNetworkPolicy" "cilium.io" "ciliumclusterwidenetworkpolicies"
            "ccnp" CLUSTER;
        NodePool "NodePool" "karpenter.sh" "nodepools" "" CLUSTER;
        NodeClaim "NodeClaim" "karpenter.sh" "nodeclaims" "" CLUSTER;
        Provisioner "Provisioner" "karpenter.sh" "provisioners" "" CLUSTER;
        Machine "Machine" "karpenter.sh" "machines" "" CLUSTER;
        Ec2NodeClass "EC2NodeClass" "karpenter.k8s.aws" "ec2nodeclasses" "ec2nc" CLUSTER;
        VulnerabilityReport "VulnerabilityReport" "aquasecurity.github.io" "vulnerabilityreports" "vuln" NAMESPACED;
        ClusterServiceVersion "ClusterServiceVersion" "operators.coreos.com" "clusterserviceversions" "csv" NAMESPACED;
        Subscription "Subscription" "operators.coreos.com" "subscriptions" "sub" NAMESPACED;
        InstallPlan "InstallPlan" "operators.coreos.com" "installplans" "ip" NAMESPACED;
        CatalogSource "CatalogSource" "operators.coreos.com" "catalogsources" "catsrc" NAMESPACED;
        OperatorGroup "OperatorGroup" "operators.coreos.com" "operatorgroups" "og" NAMESPACED;
        ClusterCatalog "ClusterCatalog" "olm.operatorframework.io" "clustercatalogs" "" CLUSTER;
        ClusterExtension "ClusterExtension" "olm.operatorframework.io" "clusterextensions" "" CLUSTER;
    }
}

impl Kind {
    pub fn name(self) -> &'static str {
        self.info().name
    }

    pub fn is_namespaced(self) -> bool {
        self.info().namespaced
    }

    /// Whether a cluster may lack it.
    pub fn is_optional(self) -> bool {
        self.info().version.is_empty()
    }

    /// Whether `typed` is its name, plural or short name, in any case, and `group`, if given, its group.
    pub fn answers_to(self, typed: &str, group: Option<&str>) -> bool {
        let info = self.info();
        let named = [info.name, info.plural, info.short].iter().any(|name| name.eq_ignore_ascii_case(typed));
        named && !typed.is_empty() && group.is_none_or(|group| group == info.group)
    }

    /// The kind in the table that people call `deploy`, `deployments`, `Deployment` or `deployments.apps`.
    pub fn find(typed: &str) -> Option<Self> {
        let (name, group) = typed.split_once('.').map_or((typed, None), |(name, group)| (name, Some(group)));
        Self::ALL.iter().copied().find(|kind| kind.answers_to(name, group))
    }

    /// The kind in the table of an object or reference with this `apiVersion` and `kind`.
    pub fn of(api_version: &str, name: &str) -> Option<Self> {
        let group = group_of(api_version);
        let group = if group == "events.k8s.io" { "" } else { group };
        let fits = |info: &KindInfo| info.name == name && (info.group == group || api_version.is_empty());
        Self::ALL.iter().copied().find(|kind| fits(kind.info()))
    }

    /// The kind of any resource. One that is not in the table is remembered for the life of the process.
    pub fn custom(group: &str, name: &str, plural: &str, namespaced: bool) -> Self {
        static KNOWN: Mutex<Vec<&'static KindInfo>> = Mutex::new(Vec::new());
        if let Some(kind) = Self::ALL.iter().find(|kind| kind.info().group == group && kind.name() == name) {
            return *kind;
        }
        let mut known = KNOWN.lock();
        let same = |it: &&KindInfo| (it.group, it.name, it.plural, it.namespaced) == (group, name, plural, namespaced);
        Self::Custom(known.iter().copied().find(same).unwrap_or_else(|| {
            let [group, name, plural] = [group, name, plural].map(|text| &*text.to_owned().leak());
            let info = &*Box::leak(Box::new(KindInfo { name, group, version: "", plural, short: "", namespaced }));
            known.push(info);
            info
        }))
    }
}

/// The group in an `apiVersion`; empty for the core group.
pub fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

impl fmt::Display for Kind {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(self.name())
    }
}
