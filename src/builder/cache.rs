//! Compiled kernels, found by the contents of everything that went into them.
//!
//! What a kernel includes is known only once it has been compiled, so there are two files: one,
//! named by the key, lists the inputs; the other, named by the key and the inputs' contents, holds
//! the log, a NUL and the image. A stale list can thus cause a miss, but never a wrong image.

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
    /// Folders, innermost first, and the marks that stand for them in stored paths, so that a
    /// checkout elsewhere finds the same entries.
    roots: Vec<(String, String)>,
    opened: SystemTime,
    /// Most kernels share their headers, so each is read once.
    file_digests: Mutex<HashMap<PathBuf, Option<String>>>,
}

impl Cache {
    pub fn open(dir: PathBuf, roots: &[PathBuf]) -> Result<Self, BuildError> {
        fs::create_dir_all(&dir).map_err(at_path(&dir))?;
        let marked = |(index, root): (usize, &PathBuf)| {
            (root.join("").display().to_string(), format!("<root {index}>"))
        };
        let mut roots: Vec<_> = roots.iter().enumerate().map(marked).collect();
        roots.sort_by_key(|(root, _)| std::cmp::Reverse(root.len()));
        Ok(Self { dir, roots, opened: SystemTime::now(), file_digests: Mutex::default() })
    }

    /// The output stored for `key` and its inputs as they now are, or else that of `compile`.
    pub fn get_or(
        &self,
        name: &str,
        key: &str,
        compile: impl FnOnce() -> Result<Output, BuildError>,
    ) -> Result<Output, BuildError> {
        let list = self.dir.join(format!("{name}-{}", &digest(key)[..32]));
        if let Some(output) = self.read(&list) {
            return Ok(output);
        }
        let output = compile()?;
        // Of an input that was edited during this build, nvcc may have seen either version.
        let entry = self.entry(&list, &output.inputs);
        if let Some(entry) = entry.filter(|_| output.inputs.iter().all(|path| self.is_old(path))) {
            write_whole(&entry, [self.mark(&output.log).as_bytes(), &output.image].join(&0))?;
            let inputs = output.inputs.iter().map(|path| self.mark(&path.to_string_lossy()) + "\n");
            write_whole(&list, inputs.collect::<String>())?;
        }
        Ok(output)
    }

    fn read(&self, list: &Path) -> Option<Output> {
        let inputs = self.unmark(&fs::read_to_string(list).ok()?);
        let inputs: Vec<_> = inputs.lines().map(PathBuf::from).collect();
        let bytes = fs::read(self.entry(list, &inputs)?).ok()?;
        let mut parts = bytes.splitn(2, |&byte| byte == 0);
        let log = self.unmark(str::from_utf8(parts.next()?).ok()?);
        Some(Output { inputs, log, image: parts.next()?.to_vec() })
    }

    /// Where the output of these inputs is kept. `None` if one cannot be read.
    fn entry(&self, list: &Path, inputs: &[PathBuf]) -> Option<PathBuf> {
        let line = |path: &PathBuf| Some(self.file_digest(path)? + &path.to_string_lossy());
        let lines = inputs.iter().map(line).collect::<Option<String>>()?;
        Some(list.with_extension(&digest(self.mark(&lines))[..32]))
    }

    fn is_old(&self, path: &Path) -> bool {
        fs::metadata(path).and_then(|file| file.modified()).is_ok_and(|time| time < self.opened)
    }

    fn file_digest(&self, path: &Path) -> Option<String> {
        let mut digests = self.file_digests.lock().ok()?;
        digests.entry(path.to_owned()).or_insert_with(|| fs::read(path).ok().map(digest)).clone()
    }

    fn mark(&self, text: &str) -> String {
        self.roots.iter().fold(text.to_owned(), |text, (root, mark)| text.replace(root, mark))
    }

    fn unmark(&self, text: &str) -> String {
        self.roots.iter().fold(text.to_owned(), |text, (root, mark)| text.replace(mark, root))
    }
}

/// The file is renamed into place, so that an interrupted build leaves no half of it.
fn write_whole(path: &Path, contents: impl AsRef<[u8]>) -> Result<(), BuildError> {
    let partial = path.with_added_extension(std::process::id().to_string());
    fs::write(&partial, contents).and_then(|()| fs::rename(&partial, path)).map_err(at_path(path))
}

/// SHA-256, in hexadecimal.
fn digest(contents: impl AsRef<[u8]>) -> String {
    format!("{:x}", Sha256::digest(contents))
}
