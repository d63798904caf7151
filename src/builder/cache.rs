//! Compiled kernels, kept until anything that went into them has other contents.
//!
//! An entry is one file: a `digest path` line for each input, a NUL, the log, a NUL, the image.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::SystemTime;

use sha2::{Digest, Sha256};

use super::error::{BuildError, at_path};
use super::nvcc::Output;

pub struct Cache {
    dir: PathBuf,
    opened: SystemTime,
    /// Most kernels share their headers, so each is read once.
    file_digests: Mutex<HashMap<PathBuf, Option<String>>>,
}

impl Cache {
    pub fn open(dir: PathBuf) -> Result<Self, BuildError> {
        fs::create_dir_all(&dir).map_err(at_path(&dir))?;
        Ok(Self { dir, opened: SystemTime::now(), file_digests: Mutex::default() })
    }

    /// The output stored for `key` if its inputs are unchanged, and otherwise that of `compile`.
    pub fn get_or(
        &self,
        name: &str,
        key: &str,
        compile: impl FnOnce() -> Result<Output, BuildError>,
    ) -> Result<Output, BuildError> {
        let entry = self.dir.join(format!("{name}-{}", &digest(key)[..32]));
        if let Some(output) = self.read(&entry) {
            return Ok(output);
        }
        let output = compile()?;
        if let Some(manifest) = self.manifest(&output.inputs) {
            let parts = [manifest.as_bytes(), output.log.as_bytes(), &output.image];
            // Renamed into place, so that an interrupted build leaves no half of an entry.
            let partial = entry.with_extension(std::process::id().to_string());
            let written = fs::write(&partial, parts.join(&0));
            written.and_then(|()| fs::rename(&partial, &entry)).map_err(at_path(&entry))?;
        }
        Ok(output)
    }

    fn read(&self, entry: &Path) -> Option<Output> {
        let bytes = fs::read(entry).ok()?;
        let mut parts = bytes.splitn(3, |&byte| byte == 0);
        let inputs = str::from_utf8(parts.next()?).ok()?.lines().map(|line| {
            let (stored, path) = line.split_once(' ')?;
            (self.file_digest(Path::new(path))? == stored).then(|| path.into())
        });
        Some(Output {
            inputs: inputs.collect::<Option<_>>()?,
            log: str::from_utf8(parts.next()?).ok()?.to_owned(),
            image: parts.next()?.to_vec(),
        })
    }

    /// `None` if an input was edited during this build: nvcc may have seen either version.
    fn manifest(&self, inputs: &[PathBuf]) -> Option<String> {
        let line = |path: &PathBuf| {
            let digest = self.file_digest(path)?;
            let edited = fs::metadata(path).ok()?.modified().ok()?;
            (edited < self.opened).then(|| format!("{digest} {}\n", path.display()))
        };
        inputs.iter().map(line).collect()
    }

    fn file_digest(&self, path: &Path) -> Option<String> {
        let mut digests = self.file_digests.lock().ok()?;
        digests.entry(path.to_owned()).or_insert_with(|| fs::read(path).ok().map(digest)).clone()
    }
}

/// SHA-256, in hexadecimal.
fn digest(contents: impl AsRef<[u8]>) -> String {
    format!("{:x}", Sha256::digest(contents))
}
