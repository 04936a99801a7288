use countersign_crds::{Check, InvestigationPhase, Target};
use serde_json::json;

use super::*;

fn pod() -> serde_json::Value {
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web", "namespace": "shop", "labels": {"on": "no"}},
           "spec": {"containers": [{"name": "app", "resources": null}]}})
}

const YAML: &str =
    "apiVersion: v1\nkind: Pod\nmetadata:\n  name: web\n  labels: {on: no}\nspec:\n  containers:\n  - name: app\n";

fn loaded(bytes: &[u8]) -> Result<Objects, FilesError> {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("inner")).unwrap();
    fs::write(folder.path().join("inner/Saved.YAML"), bytes).unwrap();
    fs::write(folder.path().join("notes.txt"), "not: [an object").unwrap();
    let mut objects = Objects::new("shop");
    load(folder.path(), &mut objects, &mut Clock::default()).map(|()| objects)
}

#[test]
fn every_way_of_saving_gives_the_same_object() {
    let list = format!("{:#}", json!({"kind": "List", "items": [pod()]}));
    let mut bare = pod();
    bare.as_object_mut().unwrap().remove("kind");
    let powershell =
        format!("\u{feff}{}", list.replace('\n', "\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    let want = format!("{:?}", Kind::Pod.parse(&pod().to_string()).unwrap());
    let ways: [Vec<u8>; 7] = [
        list.clone().into(),
        powershell,
        format!("\u{feff}{0}\n{0}", pod()).into(),
        json!([pod()]).to_string().into(),
        json!({"apiVersion": "v1", "kind": "PodList", "items": [bare]}).to_string().into(),
        format!("# saved\n---\n{YAML}---\n").replace('\n', "\r\n").into(),
        format!("items:\n- {}\nkind: List\n", YAML.replace('\n', "\n  ")).into(),
    ];
    for (index, bytes) in ways.iter().enumerate() {
        let objects = loaded(bytes).unwrap();
        assert_eq!(format!("{:?}", objects.snapshot.get(Kind::Pod, "shop", "web").unwrap()), want, "way {index}");
    }
}

#[test]
fn a_broken_file_is_named_with_the_place() {
    for (text, want) in [
        ("{\"kind\": \"List\",\n\"items\": [\n{\"kind\": ", "line 3"),
        ("{\"kind\": \"List\", \"items\": [\n{\"kind\": \"Pod\", \"spec\": 5}]}", "at line 2, Pod"),
        ("kind: Pod\nmetadata:\n\tname: [", "line 3"),
        ("kind: Pod\n---\nname: web\n", "in document 2"),
        ("NAME READY\nweb 1/1\n", "line 1"),
        ("[[[[[[[]]]]]]]", "nested too deeply"),
    ] {
        let message = loaded(text.as_bytes()).err().unwrap().to_string();
        assert!(message.contains("Saved.YAML") && message.contains(want), "{message}");
    }
}

#[tokio::test]
async fn a_kind_that_the_files_lack_is_not_checked_rather_than_missing() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, pod().to_string()).unwrap();
    let inputs = [file.path().to_owned()];
    let ask = |kind: &str| {
        let target = Some(Target { kind: kind.into(), name: "webb".into(), ..Target::default() });
        InvestigationSpec { check: Check::Diagnose, target, ..InvestigationSpec::default() }
    };

    let status = investigate(&inputs, &ask("Service"), None).await.unwrap().status;
    assert_eq!((&*status.not_checked[0].what, &*status.not_checked[0].why), ("services", "NotInFiles"));
    let status = investigate(&inputs, &ask("Pod"), None).await.unwrap().status;
    assert_eq!(status.phase, InvestigationPhase::Failed);
    assert!(status.summary.contains(r#"does not exist. There is one called "web""#), "{}", status.summary);
    let elsewhere = investigate(&inputs, &ask("Pod"), Some("shpo")).await.unwrap_err();
    assert!(elsewhere.to_string().contains(r#"one of "shop""#));
}
