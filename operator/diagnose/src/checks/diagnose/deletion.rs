//! Deletions that do not end.

use super::prelude::*;

/// A pod's deletion time already includes its grace period.
const SLACK: TimeDelta = TimeDelta::seconds(60);

pub fn stuck(world: &World<'_>, object: &dyn Object) -> Option<Fault> {
    let meta = object.meta();
    let overdue = world.view.age(meta.deletion_timestamp).filter(|overdue| *overdue > SLACK)?;
    let holder = match &*meta.finalizers {
        [] if object.kind() == Kind::Pod => "its kubelet has not confirmed that it stopped".into(),
        [] => "something in it remains".into(),
        finalizers => words!("the finalizer {} has not been removed", names(finalizers)),
    };
    let mut fault = Fault::on(
        STUCK_TERMINATING,
        object,
        words!("it is still Terminating {} after it was due to go: {}.", overdue, holder),
    );
    if let Some(namespace) = object.downcast::<Namespace>() {
        fault = namespace.status.conditions.iter().filter(|it| it.is_true()).fold(fault, Fault::condition);
    }
    if object.kind() == Kind::PersistentVolumeClaim {
        let mounts = |pod: &&Pod| {
            pod.spec
                .volumes
                .iter()
                .any(|it| it.persistent_volume_claim.as_ref().is_some_and(|it| it.claim_name == meta.name))
        };
        let pods = world.browse(Kind::Pod, &meta.namespace).into_iter().filter_map(|it| it.downcast::<Pod>());
        let users = names(pods.filter(mounts).map(|pod| &pod.meta.name));
        if !users.is_empty() {
            fault = fault
                .and(words!("Pod {} still uses it.", users))
                .fix("Delete the pods that use it; the claim then goes by itself.");
        }
    }
    Some(fault.event(world.recent_warning(object).filter(|event| event.reason.starts_with("Failed"))))
}
