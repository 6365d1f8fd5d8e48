//! Whose code a frame is: the user's, or an installed package's.

use super::Location;
use super::through::file_name;

/// How much a frame says to the user. The greater says more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Owner {
    /// A library without line information, or an installed package.
    Library,
    /// The program, where it has no line information.
    Program,
    /// A line of the program's own source.
    Source,
}

/// The folders of the operating system's packages.
const SYSTEM: [&str; 8] = [
    "/lib/",
    "/lib64/",
    "/usr/bin/",
    "/usr/include/",
    "/usr/lib/",
    "/usr/lib64/",
    "/usr/local/include/",
    "/usr/share/",
];
/// What the paths of Python's and Rust's packages and standard libraries have in them.
const PACKAGES: [&str; 7] = [
    "/site-packages/",
    "/dist-packages/",
    "/lib/python3",
    "/lib64/python3",
    "<frozen ",
    "/rustc/",
    "/.cargo/registry/",
];

/// Whether a binary or a source file belongs to an installed package.
pub fn is_packaged(path: &str) -> bool {
    SYSTEM.iter().any(|folder| path.starts_with(folder)) || PACKAGES.iter().any(|part| path.contains(part))
}

fn is_library(module: &str) -> bool {
    file_name(module).contains(".so")
}

/// `/opt/petsc/` for `/opt/petsc/lib/libpetsc.so`.
fn installation_prefix(library: &str) -> Option<&str> {
    let folder = ["/lib/", "/lib64/"].iter().filter_map(|folder| library.rfind(folder)).max()?;
    Some(&library[..=folder])
}

/// Tells the program's frames from those of what it uses.
pub(super) struct Ownership<'a> {
    executables: Vec<&'a str>,
}

impl<'a> Ownership<'a> {
    /// Takes the paths of all the modules on a run's stacks.
    pub fn new(modules: impl Iterator<Item = &'a str>) -> Self {
        Self { executables: modules.filter(|module| !is_library(module)).collect() }
    }

    /// The owner of a frame in `module`. An interpreted frame has none.
    pub fn of(&self, frame: &Location, module: Option<&str>) -> Owner {
        let prefix = module.filter(|module| is_library(module)).and_then(installation_prefix);
        // A library that is installed together with the executable is part of the program.
        let shares_prefix = prefix.map(|prefix| self.executables.iter().any(|path| path.starts_with(prefix)));
        let is_installed = shares_prefix == Some(false)
            || module.is_some_and(is_packaged)
            || frame.file.as_deref().is_some_and(is_packaged);
        match module {
            _ if is_installed => Owner::Library,
            _ if frame.line.is_some() => Owner::Source,
            Some(module) if !is_library(module) || shares_prefix == Some(true) => Owner::Program,
            _ => Owner::Library,
        }
    }
}
