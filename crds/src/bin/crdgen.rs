//! Writes the generated files. Run it from the repository's root.

use std::{error::Error, fs};

use countersign_crds::{
    envelope::{self, Envelope},
    manifests,
};

fn main() -> Result<(), Box<dyn Error>> {
    for folder in manifests::FOLDERS {
        fs::create_dir_all(folder)?;
        for (name, yaml) in manifests::files()? {
            fs::write(format!("{folder}/{name}"), yaml)?;
        }
    }
    fs::write(envelope::SCHEMA_FILE, format!("{:#}\n", Envelope::schema()))?;
    Ok(())
}
