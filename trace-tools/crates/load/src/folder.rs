//! Finds the trace files in a folder, and explains a folder that has none.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result, bail};
use trace_base::order::Order;
use trace_format::file::EXTENSION;

const RECORD: &str = "To record a trace: trace-tools run -- mpirun ./app";

/// The trace files in `path`, by name and at least one; or `path` itself if it is a file.
pub fn files(path: &Path) -> Result<Vec<PathBuf>> {
    let shown = path.display();
    match fs::metadata(path) {
        Ok(metadata) if !metadata.is_dir() && is_packed(path) => bail!("{shown} is packed: unpack it first"),
        Ok(metadata) if !metadata.is_dir() => return Ok(vec![path.into()]),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            let beside = path.parent().filter(|parent| parent != &Path::new("")).unwrap_or(Path::new("."));
            bail!("there is no folder {shown}. {}", hint(beside).unwrap_or(RECORD.into()));
        }
        _ => {}
    }
    let entries = fs::read_dir(path).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let entries: Vec<PathBuf> = entries.with_context(|| format!("cannot read the folder {shown}"))?;
    if entries.is_empty() {
        bail!("the folder {shown} is empty. {RECORD}");
    }
    let holds_trace = |path: &&PathBuf| is_packed(path) && is_trace(&path.with_extension(""));
    let packed = entries.iter().find(holds_trace).cloned();
    let mut files: Vec<_> = entries.into_iter().filter(|path| is_trace(path)).collect();
    if files.is_empty() {
        if let Some(packed) = packed {
            bail!("the trace files in {shown} are packed, such as {}: unpack them first", packed.display());
        }
        bail!(
            "the folder {shown} has no trace files (*.{EXTENSION}). {}",
            hint(path).unwrap_or(RECORD.into())
        );
    }
    files.order();
    Ok(files)
}

/// Hidden files are what rsync and macOS leave beside the real ones.
fn is_trace(path: &Path) -> bool {
    let hidden = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    path.extension() == Some(OsStr::new(EXTENSION)) && !hidden
}

/// Whether the name is that of an archive or a compressed file.
fn is_packed(path: &Path) -> bool {
    const PACKED: &[&str] = &["tar", "tgz", "gz", "bz2", "xz", "zst", "zip"];
    path.extension()
        .is_some_and(|extension| PACKED.iter().any(|packed| extension.eq_ignore_ascii_case(packed)))
}

/// Names the folders in `folder` that have traces. The search is short, since it may be a home folder.
fn hint(folder: &Path) -> Option<String> {
    let some =
        |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten().take(200).map(|e| e.path());
    let mut found: Vec<_> = some(folder).filter(|inner| some(inner).any(|file| is_trace(&file))).collect();
    found.order();
    let names = found.iter().take(5).map(|path| path.strip_prefix(".").unwrap_or(path).display().to_string());
    let names = names.collect::<Vec<_>>().join(", ");
    (!found.is_empty()).then(|| format!("Name a folder that has traces: {names}"))
}

/// Where the library writes, and so where to read if the user names no folder.
pub fn default() -> PathBuf {
    crate::settings::in_force().dir
}

/// A folder that has trace files.
pub struct TraceFolder {
    /// The folder.
    pub path: PathBuf,
    /// Its trace files, by name.
    pub files: Vec<PathBuf>,
}

/// What a [`search`] came upon.
#[derive(Default)]
pub struct Found {
    /// The folders with traces, by name.
    pub folders: Vec<TraceFolder>,
    /// The folders that could not be listed, and why.
    pub unreadable: Vec<(PathBuf, io::Error)>,
}

/// Looks for traces in and below `roots`. Links to folders below them are not followed.
pub fn search(roots: &[PathBuf]) -> Result<Found> {
    trace_base::threads::start()?;
    let (mut found, mut seen, mut pending) = (Found::default(), HashSet::new(), roots.to_vec());
    while let Some(path) = pending.pop() {
        let mut list = || -> io::Result<Vec<PathBuf>> {
            let (identity, mut files) = (path.metadata()?, Vec::new());
            // One root may lie within another.
            if seen.insert((identity.dev(), identity.ino())) {
                for entry in fs::read_dir(&path)? {
                    let entry = entry?;
                    if entry.file_type()?.is_dir() {
                        pending.push(entry.path());
                    } else if is_trace(&entry.path()) {
                        files.push(entry.path());
                    }
                }
            }
            files.order();
            Ok(files)
        };
        match list() {
            Ok(files) if files.is_empty() => {}
            Ok(files) => found.folders.push(TraceFolder { path, files }),
            Err(error) => found.unreadable.push((path, error)),
        }
    }
    found.folders.order_by(|a, b| a.path.cmp(&b.path));
    Ok(found)
}
