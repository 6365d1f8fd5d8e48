//! The variables that load the library into a process, next to whatever the user loads.

use std::collections::BTreeMap;
use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

/// Variables by name.
pub type Variables = BTreeMap<String, OsString>;

pub(crate) const NAME: &str = "libmpitrace.so";
pub(crate) const PRELOAD: &str = "LD_PRELOAD";
const SANITISER: &str = "ASAN_OPTIONS";
/// AddressSanitizer refuses to start behind any preloaded library, though ours replaces nothing of its.
const ANY_ORDER: &str = "verify_asan_link_order=0";

/// The loader splits `LD_PRELOAD` at these, and knows no quoting.
pub(crate) fn separates(byte: &u8) -> bool {
    matches!(byte, b' ' | b':')
}

fn libraries(list: &OsStr) -> impl Iterator<Item = &[u8]> {
    list.as_bytes().split(separates).filter(|word| !word.is_empty())
}

fn is_tracer(library: &[u8]) -> bool {
    library.ends_with(NAME.as_bytes())
}

/// Whether a library is part of an MPI, as `libmpi.so.40`, `libmpi_cray.so` and `libmpich.so` are.
fn is_mpi(library: &[u8]) -> bool {
    const NAMES: &[&str] = &["libmpi.", "libmpi_", "libmpich", "libmpifort", "libmpicxx", "libopen_mpi"];
    let file = library.rsplit(|&byte| byte == b'/').next().unwrap_or_default();
    NAMES.iter().any(|name| file.starts_with(name.as_bytes()))
}

/// `existing` with `library` in place of any other copy. What it already has comes first, as
/// AddressSanitizer demands, up to MPI itself, which would take every call.
fn list_with(existing: &OsStr, library: &[u8]) -> OsString {
    let mut list: Vec<_> =
        libraries(existing).filter(|&other| !is_tracer(other) && other != library).collect();
    list.insert(list.iter().position(|other| is_mpi(other)).unwrap_or(list.len()), library);
    OsString::from_vec(list.join(&b':'))
}

fn sanitiser_options() -> (String, OsString) {
    let own = env::var_os(SANITISER).unwrap_or_default();
    let options = match own.to_string_lossy() {
        text if text.contains(ANY_ORDER) => own.clone(),
        text if text.is_empty() => ANY_ORDER.into(),
        _ => [OsStr::new(ANY_ORDER), &own].join(OsStr::new(":")),
    };
    (SANITISER.into(), options)
}

/// What to set so that this process's children load exactly this copy of the library.
pub(crate) fn with(library: &Path) -> Variables {
    let list = list_with(&env::var_os(PRELOAD).unwrap_or_default(), library.as_os_str().as_bytes());
    [(PRELOAD.into(), list), sanitiser_options()].into()
}

/// What to set so that they load some copy. `default` is the list for a process that has none, as
/// `with` makes it.
pub fn where_missing(default: &OsStr) -> Variables {
    let own = env::var_os(PRELOAD).unwrap_or_else(|| default.into());
    let loaded = libraries(&own).chain(libraries(default)).find(|library| is_tracer(library));
    // `--library` may name a file that is called something else.
    let library = loaded.or_else(|| libraries(default).take_while(|library| !is_mpi(library)).last());
    let list = library.map_or(own.clone(), |library| list_with(&own, library));
    [(PRELOAD.into(), list), sanitiser_options()].into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_library_precedes_mpi_and_follows_other_tools() {
        let after = list_with("libmpiP.so /mpi/libmpi.so.40 x.so".as_ref(), b"libmpitrace.so");
        assert_eq!(after, "libmpiP.so:libmpitrace.so:/mpi/libmpi.so.40:x.so");
    }

    #[test]
    fn other_preloads_stay_and_an_older_copy_goes() {
        let after = list_with("libasan.so /old/libmpitrace.so::x.so".as_ref(), b"/new/libmpitrace.so");
        assert_eq!(after, "libasan.so:x.so:/new/libmpitrace.so");
    }
}
