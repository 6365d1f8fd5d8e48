//! Compiles the test programs, once for each MPI, text and set of flags.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use crate::Mpi;
use crate::paths::{source, target_folder};

/// A call in tail position would otherwise have its caller's caller as its site.
const ALWAYS: &[&str] = &["-O1", "-g", "-fno-optimize-sibling-calls", "-pthread", "-Wl,--as-needed"];
/// GCC takes MPICH's `MPI_STATUSES_IGNORE`, the address 1, for an array without room.
const C_WARNINGS: &[&str] =
    &["-Wall", "-Wextra", "-Werror", "-Wno-stringop-overflow", "-Wno-stringop-overread"];

impl Mpi {
    /// Builds a C, C++ or Fortran file under `c-tests/` (or at an absolute path) and returns the program.
    ///
    /// Warnings are errors, unless `flags` has `-w`. `c-tests/include` is on the include path. The flags
    /// come last, so they can override the defaults, add sources or libraries, or ask for `-shared`.
    #[track_caller]
    pub fn build(&self, name: impl AsRef<Path>, flags: &[&str]) -> PathBuf {
        self.try_build(name, flags).unwrap_or_else(|message| panic!("{message}"))
    }

    /// As [`Mpi::build`], but a failure returns the compiler's message.
    pub fn try_build(&self, name: impl AsRef<Path>, flags: &[&str]) -> Result<PathBuf, String> {
        let file = source(name);
        let folder = target_folder().join("c-tests").join(format!("{:016x}", self.fingerprint(&file, flags)));
        let program = folder.join(file.file_stem().expect("a source file has a name"));
        if program.exists() {
            return Ok(program);
        }
        // Tests run side by side, so a program appears under its name only when it is whole.
        fs::create_dir_all(&folder).expect("a folder under target/");
        let scratch = tempfile::tempdir_in(&folder).expect("a folder under target/");
        self.compile(&file, &scratch.path().join("program"), flags)?;
        // A link fails if another test got there first, where a rename would replace a running program.
        let linked = fs::hard_link(scratch.path().join("program"), &program);
        assert!(program.exists(), "{}: {linked:?}", program.display());
        Ok(program)
    }

    /// Builds a shared library, which links to MPI only if it calls it.
    #[track_caller]
    pub fn build_library(&self, name: &str, flags: &[&str]) -> PathBuf {
        self.build(name, &[&["-shared", "-fPIC"], flags].concat())
    }

    /// Compiles a file to a path of the caller's choice, with no caching.
    pub fn compile(&self, file: &Path, program: &Path, flags: &[&str]) -> Result<(), String> {
        let (compiler, language_flags): (_, &[&[&str]]) = match file.extension().and_then(|e| e.to_str()) {
            Some("c") => ("mpicc", &[C_WARNINGS]),
            Some("cpp") => ("mpicxx", &[C_WARNINGS, &["-DOMPI_SKIP_MPICXX", "-DMPICH_SKIP_MPICXX"]]),
            Some("f90" | "F90") => ("mpif90", &[&["-fallow-argument-mismatch"]]),
            _ => panic!("{} is not C, C++ or Fortran", file.display()),
        };
        let mut command = self.command(self.program(compiler));
        command
            .current_dir(program.parent().expect("a full path"))
            .args(ALWAYS)
            .args(language_flags.concat());
        command.arg("-I").arg(source("include")).arg(file).arg("-o").arg(program).args(flags).arg("-lm");
        let output = command.output().map_err(|error| format!("{}: {error}", self.program(compiler)))?;
        let complaint =
            || format!("{} on {self}:\n{}", file.display(), String::from_utf8_lossy(&output.stderr));
        if output.status.success() { Ok(()) } else { Err(complaint()) }
    }

    /// The file that holds this MPI's C functions.
    pub fn library(&self) -> PathBuf {
        let output =
            self.command(self.build("standard/library_path.c", &[])).output().expect("a built program");
        String::from_utf8(output.stdout).expect("a path in UTF-8").into()
    }

    /// Changes with the file, the headers that it may include, and any file named among the flags.
    fn fingerprint(&self, file: &Path, flags: &[&str]) -> u64 {
        let folders = [file.parent().expect("a file is in a folder").to_owned(), source("include")];
        let neighbours =
            folders.into_iter().flat_map(fs::read_dir).flatten().flatten().map(|entry| entry.path());
        let mut inputs: Vec<_> =
            neighbours.filter(|path| path.extension().is_some_and(|e| e == "h")).collect();
        inputs.sort();
        inputs.extend(flags.iter().map(PathBuf::from).chain([file.to_owned()]));
        let mut hasher = DefaultHasher::new();
        (self, ALWAYS, C_WARNINGS).hash(&mut hasher);
        for input in inputs {
            (fs::read(&input).ok(), input).hash(&mut hasher);
        }
        hasher.finish()
    }
}
