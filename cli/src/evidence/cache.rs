//! The private folder that holds recent evidence, apart for each cluster and identity.

use std::{
    fs, io,
    path::{Path, PathBuf},
    time::SystemTime,
};

use crate::{
    cluster::Profile,
    error::{Error, Result},
    files,
};

const KEPT_FILES: usize = 100;
const CLUSTERS: &str = "clusters";
const SAVED_FILES: &str = "files";
const LATEST: &str = "latest";

#[derive(Clone, Debug)]
pub struct Cache {
    folder: PathBuf,
}

impl Cache {
    /// What one identity was told is no business of another, even in the same account on this machine.
    pub fn of(profile: &Profile) -> Result<Self> {
        let identity = files::fingerprint(&serde_json::to_vec(&profile.config.auth_info)?);
        Ok(Self { folder: cluster_folder(profile)?.join(identity) })
    }

    /// For answers from `--from`.
    pub fn of_files() -> Result<Self> {
        Ok(Self { folder: root()?.join(SAVED_FILES) })
    }

    pub fn path(&self, id: &str) -> PathBuf {
        self.folder.join(files::name(id, id.as_bytes()) + ".json")
    }

    pub fn read(&self, id: &str) -> Option<Vec<u8>> {
        fs::read(self.path(id)).ok()
    }

    pub fn write(&self, id: &str, json: &[u8]) -> Result<PathBuf> {
        let path = self.path(id);
        files::write_private(&path, json)?;
        self.prune().map_err(Error::file("tidy", &self.folder))?;
        Ok(path)
    }

    /// Makes `id` what `evidence` shows when it is given no name.
    pub fn set_latest(&self, id: &str) -> Result<()> {
        files::write_private(&self.folder.join(LATEST), id.as_bytes())
    }

    pub fn latest(&self) -> Option<(SystemTime, String)> {
        let path = self.folder.join(LATEST);
        Some((fs::metadata(&path).ok()?.modified().ok()?, fs::read_to_string(&path).ok()?))
    }

    fn prune(&self) -> io::Result<()> {
        let mut entries: Vec<_> = fs::read_dir(&self.folder)?.flatten().collect();
        // In batches, so that most writes look at no file's age.
        if entries.len() > KEPT_FILES * 3 / 2 {
            entries
                .sort_by_cached_key(|entry| entry.metadata().and_then(|it| it.modified()).unwrap_or(SystemTime::now()));
            for entry in &entries[..entries.len() - KEPT_FILES] {
                ignore_absence(fs::remove_file(entry.path()))?;
            }
        }
        Ok(())
    }
}

/// Removes what is cached of saved files, and of one cluster or all. Returns the folders that existed.
pub fn forget(profile: Option<&Profile>, all: bool) -> Result<Vec<PathBuf>> {
    // Never the root itself: it may be a folder of the user's choice.
    let clusters = if all { Some(root()?.join(CLUSTERS)) } else { profile.map(cluster_folder).transpose()? };
    let mut folders: Vec<_> = clusters.into_iter().chain([root()?.join(SAVED_FILES)]).collect();
    folders.retain(|folder| folder.exists());
    for folder in &folders {
        ignore_absence(fs::remove_dir_all(folder)).map_err(Error::file("remove", folder))?;
    }
    Ok(folders)
}

fn ignore_absence(result: io::Result<()>) -> io::Result<()> {
    result.or_else(|why| if why.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(why) })
}

fn root() -> Result<PathBuf> {
    let chosen = std::env::var_os("COUNTERSIGN_CACHE_DIR").filter(|path| !path.is_empty());
    let root = chosen.and_then(|path| std::path::absolute(Path::new(&path)).ok());
    let root = root.or_else(|| Some(dirs::cache_dir()?.join("countersign")));
    root.ok_or_else(|| Error::infra("this account has no cache folder; set COUNTERSIGN_CACHE_DIR"))
}

/// Local clusters reuse addresses, so the certificate authority tells them apart.
fn cluster_folder(profile: &Profile) -> Result<PathBuf> {
    let config = &profile.config;
    let mut unique = config.cluster_url.to_string().into_bytes();
    unique.extend(config.root_cert.iter().flatten().flatten());
    Ok(root()?.join(CLUSTERS).join(files::name(config.cluster_url.host().unwrap_or_default(), &unique)))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The sample is one identity's folder, as the first release left it. It is never regenerated.
    #[test]
    fn the_first_format_still_opens() {
        let cache = Cache { folder: Path::new(env!("CARGO_MANIFEST_DIR")).join("src/evidence/sample") };
        let (_, id) = cache.latest().unwrap();
        let evidence: serde_json::Value = serde_json::from_slice(&cache.read(&id).unwrap()).unwrap();
        assert_eq!(evidence["findings"][0]["code"], "CrashLoop");
    }

    #[test]
    fn stays_bounded_and_keeps_any_id_inside_its_folder() {
        let root = tempfile::tempdir().unwrap();
        let cache = Cache { folder: root.path().join("a") };
        for number in 0..2 * KEPT_FILES {
            assert_eq!(cache.write(&format!("../{number}"), b"{}").unwrap().parent().unwrap(), cache.folder);
        }
        assert!(fs::read_dir(&cache.folder).unwrap().count() <= KEPT_FILES * 3 / 2);
        assert_eq!(cache.read("../199").unwrap(), b"{}");
    }
}
