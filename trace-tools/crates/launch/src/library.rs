//! Finds `libmpitrace.so`, at a path that `LD_PRELOAD` can hold and other nodes can see.

use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::preload::{NAME, separates};

/// Empty unless `build.rs` has built one.
const EMBEDDED: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libmpitrace.so"));

/// The library beside the tool or in its `../lib`; otherwise the tool's own copy, unpacked.
pub fn find() -> Result<PathBuf> {
    let tool = own_path()?;
    if let Some(path) = installed_with(&tool) {
        return preloadable(&path);
    }
    let folder = tool.parent().unwrap_or(&tool).display();
    ensure!(
        !EMBEDDED.is_empty(),
        "{NAME} is not in {folder} or its ../lib. `cargo build --release` builds both"
    );
    cached(NAME, EMBEDDED)
}

fn own_path() -> Result<PathBuf> {
    env::current_exe().context("cannot tell where trace-tools is")
}

fn installed_with(tool: &Path) -> Option<PathBuf> {
    let folder = tool.parent()?;
    [".", "../lib", "../lib64"]
        .map(|near| folder.join(near).join(NAME))
        .into_iter()
        .find(|path| path.is_file())
}

/// This program, at a path that is in reach wherever the library is, and that a launcher can put on a
/// remote shell's command line.
pub(crate) fn tool_for_all_nodes() -> Result<PathBuf> {
    let is_plain = |path: &Path| {
        path.to_str().is_some_and(|path| !path.contains(|c: char| c.is_whitespace() || "\"$`\\".contains(c)))
    };
    let tool = own_path()?;
    if is_plain(&tool) && installed_with(&tool).is_some() {
        return Ok(tool);
    }
    let copy = cached("trace-tools", &fs::read(&tool)?)?;
    ensure!(is_plain(&copy), "a shell would misread {}", copy.display());
    Ok(copy)
}

/// The absolute path of a library, or of a copy if the loader would split the path.
pub fn preloadable(path: &Path) -> Result<PathBuf> {
    let cannot_read = || format!("cannot read the library {}", path.display());
    let path = fs::canonicalize(path).with_context(cannot_read)?;
    if is_one_word(&path) { Ok(path) } else { cached(NAME, &fs::read(&path).with_context(cannot_read)?) }
}

fn is_one_word(path: &Path) -> bool {
    !path.as_os_str().as_bytes().iter().any(separates)
}

/// Puts a binary into the user's cache, named by its contents, so that running jobs keep theirs.
fn cached(file_name: &str, binary: &[u8]) -> Result<PathBuf> {
    const REMEDY: &str = "Set XDG_CACHE_HOME to a folder that all nodes see";
    let cache = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
    let cache = cache.or_else(|| Some(env::home_dir()?.join(".cache")));
    let name =
        format!("mpitrace/{}-{:08x}{:x}", env!("CARGO_PKG_VERSION"), crc32fast::hash(binary), binary.len());
    let folder =
        cache.with_context(|| format!("there is no home folder to put {file_name} in. {REMEDY}"))?.join(name);
    ensure!(
        is_one_word(&folder),
        "LD_PRELOAD cannot hold the space or colon in {}. {REMEDY}",
        folder.display()
    );
    let path = folder.join(file_name);
    if !fs::read(&path).is_ok_and(|there| there == binary) {
        // All the ranks of a job may be doing this at once.
        let write = || -> std::io::Result<()> {
            fs::create_dir_all(&folder)?;
            let mut file = tempfile::Builder::new()
                .permissions(PermissionsExt::from_mode(0o755))
                .tempfile_in(&folder)?;
            file.write_all(binary)?;
            match file.persist_noclobber(&path) {
                Err(refused) if !fs::read(&path).is_ok_and(|there| there == binary) => {
                    refused.file.persist(&path).map(drop)?
                }
                _ => {}
            }
            Ok(())
        };
        write().with_context(|| format!("{REMEDY}: cannot write {}", path.display()))?;
    }
    Ok(path)
}
