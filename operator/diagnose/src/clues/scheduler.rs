//! Reads the scheduler's account of why no node would do.

/// One reason for which nodes were ruled out, from the last filter that the scheduler applies to the first.
/// A node that fails a late filter has passed the earlier ones, so the smallest is the nearest miss.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Obstacle<'a> {
    /// A claim is missing, unbound or has no volume to bind.
    Claim,
    /// The pod's anti-affinity, or that of the pods already there.
    AntiAffinity,
    /// The pod's affinity to other pods.
    Affinity,
    /// A topology spread constraint.
    Spread,
    /// A bound volume is out of the node's reach.
    VolumePlace,
    /// Too little of this resource is free.
    Insufficient(&'a str),
    /// A host port is taken.
    HostPort,
    /// Anything that is not known here.
    Other,
    /// The node selector or node affinity.
    Selector,
    /// A taint.
    Taint,
    /// The node is cordoned.
    Cordoned,
}

/// The obstacles in a `FailedScheduling` message, nearest miss first.
pub fn obstacles(message: &str) -> Vec<Obstacle<'_>> {
    let reasons = message.split_once("available: ").map_or(message, |(_, reasons)| reasons);
    let reasons = reasons.split(". ").next().unwrap_or(reasons).trim_end_matches('.');
    let mut found: Vec<_> =
        reasons.split(", ").filter(|part| !part.starts_with("that the pod")).map(obstacle).collect();
    found.sort_unstable();
    found.dedup();
    found
}

fn obstacle(reason: &str) -> Obstacle<'_> {
    if let Some((_, resource)) = reason.split_once("Insufficient ") {
        return Obstacle::Insufficient(resource);
    }
    [
        ("Too many pods", Obstacle::Insufficient("pods")),
        ("volume node affinity", Obstacle::VolumePlace),
        ("PersistentVolume's node affinity", Obstacle::VolumePlace),
        ("volume zone", Obstacle::VolumePlace),
        ("unbound immediate", Obstacle::Claim),
        ("persistentvolumeclaim", Obstacle::Claim),
        ("persistent volumes to bind", Obstacle::Claim),
        ("binding volumes", Obstacle::Claim),
        ("enough free storage", Obstacle::Claim),
        ("[VolumeBinding]", Obstacle::VolumePlace),
        ("anti-affinity", Obstacle::AntiAffinity),
        ("pod affinity", Obstacle::Affinity),
        ("topology spread", Obstacle::Spread),
        ("free ports", Obstacle::HostPort),
        ("node affinity", Obstacle::Selector),
        ("NodeAffinity", Obstacle::Selector),
        ("taint", Obstacle::Taint),
        ("were unschedulable", Obstacle::Cordoned),
    ]
    .into_iter()
    .find_map(|(phrase, obstacle)| reason.contains(phrase).then_some(obstacle))
    .unwrap_or(Obstacle::Other)
}

#[cfg(test)]
mod tests {
    use super::{Obstacle::*, *};

    #[test]
    fn puts_the_nearest_miss_first_and_ignores_the_part_on_preemption() {
        let message = "0/9 nodes are available: 3 node(s) had untolerated taint {a.b/c: }, 4 Insufficient example.com/fpga, \
            2 node(s) were unschedulable. preemption: 0/9 nodes are available: 9 Insufficient cpu.";
        assert_eq!(obstacles(message), [Insufficient("example.com/fpga"), Taint, Cordoned]);
        assert_eq!(obstacles(r#"running PreBind plugin "VolumeBinding": binding volumes: timed out"#), [Claim]);
        assert_eq!(obstacles("no nodes available to schedule pods"), [Other]);
    }
}
