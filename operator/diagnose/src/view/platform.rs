//! What runs the cluster, and which namespaces are its own.

use chrono::TimeDelta;

use super::View;
use crate::model::{Namespace, Node};

/// Each platform, with a part of the server's version, a node label or a provider ID that gives it away.
const PLATFORMS: [(&str, &str); 17] = [
    ("EKS", "-eks-"),
    ("EKS", "eks.amazonaws.com/"),
    ("GKE", "-gke."),
    ("AKS", "kubernetes.azure.com/"),
    ("OpenShift", "node.openshift.io/"),
    ("k3s", "+k3s"),
    ("RKE2", "+rke2"),
    ("k0s", "+k0s"),
    ("minikube", "minikube.k8s.io/"),
    ("MicroK8s", "microk8s.io/"),
    ("kind", "kind://"),
    ("DigitalOcean", "digitalocean://"),
    ("AWS", "aws://"),
    ("Google Cloud", "gce://"),
    ("Azure", "azure://"),
    ("Hetzner", "hcloud://"),
    ("vSphere", "vsphere://"),
];

/// How long a platform takes to set up its own namespaces.
const SETTING_UP: TimeDelta = TimeDelta::minutes(15);

impl View<'_> {
    /// The platform, by signs that no workload's author can set.
    pub fn platform(self) -> Option<&'static str> {
        *self.session.platform.get_or_init(|| {
            let node = self.quietly().list::<Node>().ok().and_then(|nodes| nodes.first().copied());
            let of_node = node.into_iter().flat_map(|node| node.meta.labels.keys().chain([&node.spec.provider_id]));
            let signs = of_node.chain(self.server_version());
            PLATFORMS.iter().find(|(_, sign)| signs.clone().any(|text| text.contains(sign))).map(|(name, _)| *name)
        })
    }

    /// Whether the platform made this namespace. A name counts only where no tenant could have taken it.
    pub fn platform_owns(self, namespace: &str) -> bool {
        let created = |name| self.quietly().get::<Namespace>("", name).ok()??.meta.creation_timestamp;
        let as_old_as_the_cluster =
            || created(namespace).zip(created("kube-system")).is_some_and(|(own, first)| own - first <= SETTING_UP);
        match namespace {
            "kube-system" | "kube-public" | "kube-node-lease" => true,
            "local-path-storage" => self.platform() == Some("kind"),
            // OpenShift refuses a project of such a name.
            _ if namespace.starts_with("openshift-") => self.platform() == Some("OpenShift"),
            _ if namespace.starts_with("gke-") || namespace.starts_with("gmp-") => {
                self.platform() == Some("GKE") && as_old_as_the_cluster()
            }
            _ => false,
        }
    }
}
