//! The MPI installations under test, and the environment in which they run on one small machine.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fmt};

/// Shared memory and loopback only, for any user and any number of cores, and no delay at the end.
const ONE_MACHINE: &[(&str, &str)] = &[
    ("HYDRA_IFACE", "lo"),
    ("I_MPI_FABRICS", "shm"),
    ("I_MPI_PIN", "off"),
    ("I_MPI_THREAD_YIELD", "2"),
    ("I_MPI_SPIN_COUNT", "10"),
    ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
    ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
    ("OMPI_MCA_btl", "self,vader"),
    ("OMPI_MCA_btl_tcp_if_include", "lo"),
    ("OMPI_MCA_hwloc_base_binding_policy", "none"),
    ("OMPI_MCA_mpi_yield_when_idle", "1"),
    ("OMPI_MCA_odls_base_sigkill_timeout", "0"),
    ("OMPI_MCA_oob_tcp_if_include", "lo"),
    ("OMPI_MCA_pml", "ob1"),
    ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
    ("OMP_NUM_THREADS", "1"),
    ("PRTE_MCA_hwloc_default_binding_policy", "none"),
    ("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"),
    ("UCX_TLS", "self,sm"),
];

/// The binary interface that an MPI's programs use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// Open MPI.
    OpenMpi,
    /// MPICH and its relatives, such as Intel MPI.
    Mpich,
    /// The standard ABI of MPI 5.
    Standard,
}

/// One installation of MPI.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Mpi {
    name: String,
}

impl Mpi {
    /// Debian's `openmpi` or `mpich`, an install prefix, or `PREFIX:abi` for a prefix's standard ABI.
    pub fn named(name: &str) -> Self {
        let known = matches!(name, "openmpi" | "mpich") || name.starts_with('/');
        assert!(known, "`{name}` is not openmpi, mpich or the absolute path of an MPI's install prefix");
        Self { name: name.to_owned() }
    }

    /// Those named in `C_TESTS_MPIS`, with commas between them, or else Debian's two.
    pub fn under_test() -> Vec<Self> {
        let names = env::var("C_TESTS_MPIS").unwrap_or_else(|_| "openmpi,mpich".to_owned());
        names.split(',').map(|name| Self::named(name.trim())).collect()
    }

    /// The name as given to [`Mpi::named`].
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The install prefix, unless this is one of Debian's.
    pub fn prefix(&self) -> Option<PathBuf> {
        self.name.starts_with('/').then(|| self.name.trim_end_matches(":abi").into())
    }

    /// The binary interface of the programs built with it.
    pub fn family(&self) -> Family {
        if self.name.ends_with(":abi") {
            Family::Standard
        } else if self.name == "openmpi" || self.prefix().is_some_and(|p| p.join("bin/ompi_info").exists()) {
            Family::OpenMpi
        } else {
            Family::Mpich
        }
    }

    /// The name or path of one of its programs, such as `mpirun` or `mpicc`.
    pub fn program(&self, name: &str) -> String {
        let Some(prefix) = self.prefix() else { return format!("{name}.{}", self.name) };
        let abi = if self.family() == Family::Standard && name.starts_with("mpic") { "_abi" } else { "" };
        format!("{}/bin/{name}{abi}", prefix.display())
    }

    /// A command with the environment that this MPI needs, and none of the tracer's settings.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        for (name, _) in env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"MPITRACE_"))
        {
            command.env_remove(name);
        }
        // Cargo's value would let the loader find the library where a user's would not.
        command.env_remove("LD_LIBRARY_PATH").envs(ONE_MACHINE.iter().copied());
        if let Some(prefix) = self.prefix() {
            let path = format!("{}/bin:{}", prefix.display(), env::var("PATH").unwrap_or_default());
            command.env("PATH", path).env("LD_LIBRARY_PATH", prefix.join("lib")).env("I_MPI_ROOT", prefix);
            // conda-forge's wrappers ask for conda-forge's compilers.
            for (language, compiler) in [("CC", "gcc"), ("CXX", "g++"), ("FC", "gfortran")] {
                command.env(format!("OMPI_{language}"), compiler).env(format!("MPICH_{language}"), compiler);
            }
        }
        command
    }
}

impl fmt::Display for Mpi {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}
