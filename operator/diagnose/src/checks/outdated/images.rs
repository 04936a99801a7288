//! Tags that move.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use serde_json::json;

use super::OFFLINE;
use crate::{
    Finding, Ref, Report, View, Words,
    checks::owners::Owned,
    codes, count, ident,
    model::{Node, Str},
    words,
};

codes! {
    TAG_DRIFT = "TagRunsSeveralDigests", Warning,
        "One image tag runs as different images on nodes of one architecture: it was pushed again.",
        "Name the image by digest, or by a tag that is never reused, and roll out.";
    FLOATING_TAG = "FloatingTag", Info,
        "An image has no tag, or one that is made to move, such as latest. A restart may change what runs.",
        "Name a version or a digest.";
}

const FLOATING: [&str; 10] =
    ["latest", "main", "master", "stable", "edge", "dev", "develop", "nightly", "canary", "lts"];

fn floats(image: &str) -> bool {
    // A colon before the last slash is a registry's port.
    let tag = image.rsplit('/').next().and_then(|name| name.split_once(':')).map_or("latest", |(_, tag)| tag);
    !image.is_empty() && !image.contains('@') && (FLOATING.contains(&tag) || tag.starts_with("latest-"))
}

/// Where one image reference is used.
#[derive(Default)]
struct Image<'a> {
    /// Places in the list of workloads.
    workloads: BTreeSet<usize>,
    /// By architecture and digest: how many containers run it, and a workload of one of them.
    running: BTreeMap<(&'a str, &'a str), (usize, usize)>,
}

pub(super) fn report(view: View<'_>, workloads: &[Owned<'_>], report: &mut Report<'_>) {
    view.not_checked("newer image tags", OFFLINE);
    view.not_checked("base image age", OFFLINE);
    let nodes = view.quietly().list::<Node>().unwrap_or_default();
    let architectures: HashMap<_, _> =
        nodes.iter().map(|it| (&it.meta.name, &*it.status.node_info.architecture)).collect();
    let mut images = HashMap::<&Str, Image<'_>>::default();
    for (place, workload) in workloads.iter().enumerate() {
        let mut floating = BTreeSet::new();
        for pod in &workload.pods {
            for container in pod.spec.all_containers() {
                let image = images.entry(&container.image).or_default();
                if image.workloads.insert(place) && floats(&container.image) {
                    floating.insert(&container.image);
                }
                // Without a repository, the ID is of the image's configuration, and cannot be compared with a digest.
                let status = pod.container_statuses().find(|status| status.name == container.name);
                if let Some((_, digest)) = status.and_then(|status| status.image_id.rsplit_once('@')) {
                    let architecture = architectures.get(&pod.node).copied().unwrap_or_default();
                    image.running.entry((architecture, digest)).or_insert((0, place)).0 += 1;
                }
            }
        }
        if !floating.is_empty() {
            let summary =
                words!("{} runs {}, which can change under it.", Ref::from(workload.owner), Words::list(floating, 2));
            report.add(Finding::new(FLOATING_TAG, workload.owner, summary).weight(workload.pods.len()));
        }
    }
    let mut images = Vec::from_iter(images);
    images.sort_by_key(|(name, _)| *name);
    report.line(words!("{} in {}.", count(images.len(), "image"), count(workloads.len(), "workload")));
    report.findings.extend(images.iter().filter_map(|(name, image)| drift(name, image, workloads)));
    report.evidence.rows("images", images, |(name, image)| {
        let digests = BTreeSet::from_iter(image.running.keys().map(|(_, digest)| digest));
        let users = Vec::from_iter(image.workloads.iter().take(10).map(|place| Ref::from(workloads[*place].owner)));
        json!({"image": name, "digests": digests, "workloadCount": image.workloads.len(), "workloads": users})
    });
}

fn drift(name: &Str, image: &Image<'_>, workloads: &[Owned<'_>]) -> Option<Finding> {
    let running = Vec::from_iter(&image.running);
    let mut architectures = running.chunk_by(|left, right| left.0.0 == right.0.0);
    let digests = architectures.find(|digests| digests.len() > 1 && !name.contains('@'))?;
    let (_, (_, rarest)) = digests.iter().min_by_key(|(_, (containers, _))| containers)?;
    let told = digests.iter().map(|((_, digest), (containers, _))| {
        words!("{} in {}", ident(&digest[..digest.floor_char_boundary(19)]), count(*containers, "container"))
    });
    let users = Words::list(image.workloads.iter().map(|place| Ref::from(workloads[*place].owner)), 2);
    let summary =
        words!("Image {} of {} runs as {} different images: {}.", name, users, digests.len(), Words::list(told, 3));
    Some(Finding::new(TAG_DRIFT, workloads[*rarest].owner, summary).weight(image.workloads.len()))
}
