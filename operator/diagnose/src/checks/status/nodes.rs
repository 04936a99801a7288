//! The version, the platform and the nodes.

use chrono::SubsecRound;
use serde_json::json;

use super::notable;
use crate::{
    Report, View,
    model::{Conditions, Node},
    words,
};

const PRESSURES: [(&str, &str); 3] = [
    ("MemoryPressure", "under memory pressure"),
    ("DiskPressure", "under disk pressure"),
    ("PIDPressure", "under PID pressure"),
];

fn is_control_plane(node: &Node) -> bool {
    ["node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"]
        .iter()
        .any(|role| node.meta.labels.contains_key(role))
}

pub fn describe<'a>(view: View<'a>, report: &mut Report<'a>) {
    let nodes = view.list::<Node>();
    let platform = view.platform();
    report.line(words!(
        "Kubernetes {}{}, as of {}.",
        view.server_version().map_or(words!("of unknown version"), |version| words!("{}", version)),
        platform.map(|platform| words!(" on {}", platform)).unwrap_or_default(),
        view.now().trunc_subsecs(0)
    ));
    report.evidence.field("cluster", json!({"version": view.server_version(), "platform": platform}));
    let Ok(mut nodes) = nodes else { return report.line(words!("Nodes: not checked.")) };

    let having = |test: &dyn Fn(&Node) -> bool| nodes.iter().filter(|node| test(node)).count();
    let pressed = PRESSURES.map(|(condition, what)| (having(&|node| node.status.conditions.holds(condition)), what));
    let control_plane = having(&is_control_plane);
    report.line(words!(
        "Nodes: {} of {} Ready ({} control-plane, {}){}.",
        having(&Node::is_ready),
        nodes.len(),
        control_plane,
        crate::count(nodes.len() - control_plane, "worker"),
        notable(pressed.into_iter().chain([(having(&|node| node.spec.unschedulable), "cordoned")]))
    ));
    nodes.sort_by_key(|node| node.is_ready());
    report.evidence.table(
        "nodes",
        nodes.iter().map(|node| {
            let pressures =
                PRESSURES.iter().map(|(condition, _)| *condition).filter(|it| node.status.conditions.holds(it));
            json!({
                "name": node.meta.name, "ready": node.is_ready(), "controlPlane": is_control_plane(node),
                "cordoned": node.spec.unschedulable, "pressure": pressures.collect::<Vec<_>>(),
                "kubelet": node.status.node_info.kubelet_version,
            })
        }),
    );
}
