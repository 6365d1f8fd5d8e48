//! Finds `libmpitrace.so`, at a path that `LD_PRELOAD` can hold and other nodes can see.

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, ensure};

const NAME: &str = "libmpitrace.so";
/// Empty unless `build.rs` has built one.
const EMBEDDED: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libmpitrace.so"));

/// The library beside the tool or in its `../lib`; otherwise the tool's own copy, unpacked.
pub fn find() -> Result<PathBuf> {
    let tool = env::current_exe().context("cannot tell where trace-tools is")?;
    let folder = tool.parent().unwrap_or(Path::new("/"));
    match [".", "../lib", "../lib64"]
        .map(|near| folder.join(near).join(NAME))
        .iter()
        .find(|path| path.is_file())
    {
        Some(path) => preloadable(path),
        None => {
            let folder = folder.display();
            ensure!(
                !EMBEDDED.is_empty(),
                "{NAME} is not in {folder} or its ../lib. `cargo build --release` builds both"
            );
            cached(EMBEDDED)
        }
    }
}

/// The absolute path of a library, or of a copy if the loader would split the path.
pub fn preloadable(path: &Path) -> Result<PathBuf> {
    let cannot_read = || format!("cannot read the library {}", path.display());
    let path = fs::canonicalize(path).with_context(cannot_read)?;
    if is_one_word(&path) { Ok(path) } else { cached(&fs::read(&path).with_context(cannot_read)?) }
}

/// The loader splits `LD_PRELOAD` at these, and knows no quoting.
fn separates(byte: &u8) -> bool {
    matches!(byte, b' ' | b':')
}

fn is_one_word(path: &Path) -> bool {
    !path.as_os_str().as_bytes().iter().any(separates)
}

/// `LD_PRELOAD` with `library` at its end, in place of any other copy.
pub(super) fn preload(existing: &OsStr, library: &Path) -> OsString {
    let others = existing
        .as_bytes()
        .split(separates)
        .filter(|word| !word.is_empty() && !word.ends_with(NAME.as_bytes()));
    OsString::from_vec(others.chain([library.as_os_str().as_bytes()]).collect::<Vec<_>>().join(&b':'))
}

/// Puts a library into the user's cache, named by its contents, so that running jobs keep theirs.
fn cached(library: &[u8]) -> Result<PathBuf> {
    const REMEDY: &str = "Set XDG_CACHE_HOME to a folder that all nodes see";
    let cache = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
    let cache = cache.or_else(|| Some(env::home_dir()?.join(".cache")));
    let name =
        format!("mpitrace/{}-{:08x}{:x}", env!("CARGO_PKG_VERSION"), crc32fast::hash(library), library.len());
    let folder =
        cache.with_context(|| format!("there is no home folder to put {NAME} in. {REMEDY}"))?.join(name);
    ensure!(
        is_one_word(&folder),
        "LD_PRELOAD cannot hold the space or colon in {}. {REMEDY}",
        folder.display()
    );
    let path = folder.join(NAME);
    if !fs::read(&path).is_ok_and(|there| there == library) {
        // All the ranks of a job may be doing this at once.
        let write = || -> std::io::Result<()> {
            fs::create_dir_all(&folder)?;
            let mut file = tempfile::Builder::new()
                .permissions(PermissionsExt::from_mode(0o755))
                .tempfile_in(&folder)?;
            file.write_all(library)?;
            match file.persist_noclobber(&path) {
                Err(refused) if !fs::read(&path).is_ok_and(|there| there == library) => {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_preloads_stay_and_an_older_copy_goes() {
        let after = preload("libasan.so /old/libmpitrace.so::x.so".as_ref(), "/new/libmpitrace.so".as_ref());
        assert_eq!(after, "libasan.so:x.so:/new/libmpitrace.so");
    }
}
