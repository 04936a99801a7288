//! Writes files whole or not at all.

use std::{fs, io, io::Write, path::Path};

use ring::digest::{SHA256, digest};

use crate::error::{Error, Result};

/// Writes a file that only its owner can read, in folders that only they can enter.
pub fn write_private(path: &Path, contents: &[u8]) -> Result<()> {
    let mut folders = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut folders, 0o700);
    let written = folders.recursive(true).create(folder(path)).and_then(|()| replace(path, contents, None));
    written.map_err(Error::file("write", path))
}

/// Writes someone's settings file. It keeps its permissions, and a link to it stays a link.
pub fn write_settings(path: &Path, contents: &str) -> Result<()> {
    let written = match fs::canonicalize(path) {
        Ok(real) => fs::metadata(&real).and_then(|old| replace(&real, contents.as_bytes(), Some(old.permissions()))),
        Err(_) => fs::create_dir_all(folder(path)).and_then(|()| fs::write(path, contents)),
    };
    written.map_err(Error::file("write", path))
}

fn replace(path: &Path, contents: &[u8], permissions: Option<fs::Permissions>) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(folder(path))?;
    file.write_all(contents)?;
    if let Some(permissions) = permissions {
        file.as_file().set_permissions(permissions)?;
    }
    file.persist(path)?;
    Ok(())
}

fn folder(path: &Path) -> &Path {
    path.parent().unwrap_or(Path::new("."))
}

/// A file name that is valid everywhere, resembles `readable` and differs for every `unique`.
pub fn name(readable: &str, unique: &[u8]) -> String {
    let plain = readable.chars().map(|letter| if letter.is_ascii_alphanumeric() { letter } else { '-' });
    format!("{}-{}", plain.take(48).collect::<String>(), fingerprint(unique))
}

/// A path as one word of a shell command.
pub fn shell_word(path: &Path) -> String {
    format!("'{}'", path.display().to_string().replace('\'', r"'\''"))
}

pub fn fingerprint(bytes: &[u8]) -> String {
    hex::encode(&digest(&SHA256, bytes).as_ref()[..6])
}
