//! The functions and libraries that the user names as wrappers.

use std::str::FromStr;

use trace_format::settings::{Case, Glob};

use super::Location;

/// The globs of `--through`.
#[derive(Clone, Debug, Default)]
pub struct Through(Vec<Glob>);

impl FromStr for Through {
    type Err = String;

    /// Takes globs with commas between them.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let globs = text.split(',').map(str::trim).filter(|glob| !glob.is_empty());
        let parse = |glob| Glob::new(glob, Case::Exact).map_err(|error| format!("{glob}: {}", error.msg));
        globs.map(parse).collect::<Result<_, _>>().map(Self)
    }
}

impl Through {
    /// Whether a glob names a frame's function, its source file, or the `module` that it lies in. An
    /// interpreted frame has no module, and goes by the packages that its file is in.
    pub(super) fn names(&self, frame: &Location, module: Option<&str>) -> bool {
        if self.0.is_empty() {
            return false;
        }
        let mut names = function_names(&frame.caller);
        let file = frame.file.as_deref();
        names.extend(file.into_iter().flat_map(|file| [file, file_name(file)]));
        match module {
            Some(module) => names.extend(library_names(module)),
            None => names.extend(file.into_iter().flat_map(package_names)),
        }
        names.into_iter().any(|name| self.0.iter().any(|glob| glob.matches(name)))
    }
}

pub(super) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// `Foam::reduce<double>` is also `Foam::reduce` and `reduce`.
fn function_names(function: &str) -> Vec<&str> {
    let plain = function.split('<').next().unwrap_or(function);
    let inner_scopes = plain.match_indices("::").map(|(at, _)| &plain[at + 2..]);
    [function, plain].into_iter().chain(inner_scopes).collect()
}

/// `/usr/lib/libhdf5.so.103` is also `libhdf5.so.103`, `libhdf5.so`, `libhdf5` and `hdf5`. The
/// executable is no library: a glob for a function must not take in the program of the same name.
fn library_names(module: &str) -> Vec<&str> {
    let name = file_name(module);
    let Some(end) = name.find(".so") else { return Vec::new() };
    let stem = &name[..end];
    vec![module, name, &name[..end + ".so".len()], stem, stem.strip_prefix("lib").unwrap_or(stem)]
}

/// `site-packages/mpi4py/util/pkl5.py` is in `mpi4py`, `util` and `pkl5`.
fn package_names(file: &str) -> impl Iterator<Item = &str> {
    let module = file.rsplit_once("-packages/").map_or(file_name(file), |(_, module)| module);
    module.trim_end_matches(".py").split('/')
}
