//! Builds image archives without Docker: a program, and the libraries that it links.

use std::{
    fs::{self, File},
    io::empty,
    path::Path,
};

use anyhow::{Context, Result};
use ring::digest::{SHA256, digest};
use serde_json::{Value, json};
use tar::{Builder, EntryType, Header};

use crate::{Cmd, paths};

/// The name under which the operator's image is loaded.
pub const OPERATOR: &str = "countersign:dev";

const CERTIFICATES: &str = "/etc/ssl/certs/ca-certificates.crt";

/// Writes the operator's image, and returns what tells this build from others.
pub fn operator(program: &Path, name: &str, archive: &Path) -> Result<String> {
    if !cfg!(target_os = "linux") {
        let build = Cmd::new("docker").words("build --quiet --file deploy/Dockerfile --tag").args([name, "."]);
        let id = build.in_folder(paths::repository("")).ok()?;
        Cmd::new("docker").args(["save", name, "--output"]).arg(archive).ok()?;
        return Ok(id.trim().to_owned());
    }
    let mut layer = Layer::with_program(program, "countersign-operator")?;
    if let Ok(certificates) = fs::read(CERTIFICATES) {
        layer.add(CERTIFICATES, 0o644, &certificates)?;
    }
    layer.write(&[(name, json!({"Entrypoint": ["/countersign-operator"], "User": "65532:65532"}))], archive)
}

/// Writes the machine's own busybox as the scenarios' image and the local cluster's sandbox, so that none is pulled.
pub fn busybox(program: &Path, archive: &Path) -> Result<()> {
    let mut layer = Layer::with_program(program, "bin/busybox")?;
    layer.0.append_data(&mut header(EntryType::Directory, 0o1777, 0), "tmp", empty())?;
    for applet in Cmd::new(program).arg("--list").ok()?.lines().filter(|applet| *applet != "busybox") {
        layer.0.append_link(&mut header(EntryType::Symlink, 0o777, 0), format!("bin/{applet}"), "busybox")?;
    }
    let running = |command: &[&str]| json!({"Env": ["PATH=/bin:/usr/bin"], "Cmd": command});
    let images = [(crate::app::IMAGE, running(&["sh"])), ("countersign.test/pause:1", running(&["sleep", "9999d"]))];
    layer.write(&images, archive).map(drop)
}

/// Writes an image that runs one of this machine's programs.
pub fn of_program(program: &Path, name: &str, archive: &Path) -> Result<()> {
    Layer::with_program(program, "program")?.write(&[(name, json!({"Entrypoint": ["/program"]}))], archive).map(drop)
}

struct Layer(Builder<Vec<u8>>);

impl Layer {
    fn with_program(program: &Path, at: &str) -> Result<Self> {
        let mut layer = Self(Builder::new(Vec::new()));
        layer.add(at, 0o755, &fs::read(program).with_context(|| format!("cannot read {}", program.display()))?)?;
        // ldd fails on a static program, which needs nothing.
        let linked = Cmd::new("ldd").arg(program).output()?.stdout;
        for library in linked.split_whitespace().filter(|word| word.starts_with('/')) {
            layer.add(library, 0o755, &fs::read(library)?)?;
        }
        Ok(layer)
    }

    fn add(&mut self, path: &str, mode: u32, content: &[u8]) -> Result<()> {
        let path = path.trim_start_matches('/');
        Ok(self.0.append_data(&mut header(EntryType::Regular, mode, content.len()), path, content)?)
    }

    /// Writes the format of `docker save`, and returns the layer's digest.
    fn write(self, images: &[(&str, Value)], archive: &Path) -> Result<String> {
        let layer = self.0.into_inner()?;
        let id = format!("sha256:{}", hex::encode(digest(&SHA256, &layer)));
        let architecture = std::env::consts::ARCH.replace("x86_64", "amd64").replace("aarch64", "arm64");
        let mut archive = Builder::new(File::create(archive)?);
        let mut add = |name: &str, content: &[u8]| {
            archive.append_data(&mut header(EntryType::Regular, 0o644, content.len()), name, content)
        };
        add("layer.tar", &layer)?;
        let mut manifest = Vec::new();
        for (index, (name, config)) in images.iter().enumerate() {
            let rootfs = json!({"type": "layers", "diff_ids": [id]});
            let image = json!({"os": "linux", "architecture": architecture, "config": config, "rootfs": rootfs});
            let file = format!("{index}.json");
            add(&file, image.to_string().as_bytes())?;
            manifest.push(json!({"Config": file, "RepoTags": [name], "Layers": ["layer.tar"]}));
        }
        add("manifest.json", json!(manifest).to_string().as_bytes())?;
        archive.finish()?;
        Ok(id)
    }
}

fn header(kind: EntryType, mode: u32, size: usize) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_size(size as u64);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(0);
    header
}
