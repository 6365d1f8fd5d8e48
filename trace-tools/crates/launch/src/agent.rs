//! Starts each rank of Open MPI 4, with the variables that its `mpirun` would not pass on.
//!
//! Open MPI 4 has three lists of variables to pass on: `-x`, `mca_base_env_list` and tuning files. It
//! aborts on some mixtures and drops entries on others, and what a script will use cannot be known. So
//! none of them is touched. The values travel under names that begin with `OMPI_`, which always go
//! along, and `mpirun`'s "fork agent", which is this program, gives them their own names back.

use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, io};

use trace_format::model::batch::Environment;

use crate::preload::Variables;
use crate::{preload, programs};

/// The name of the command that `mpirun` is to put before each rank's program.
pub const COMMAND: &str = "start-rank";

const FORK_AGENT: &str = "OMPI_MCA_orte_fork_agent";
const CARRIED: &str = "OMPI_MPITRACE_";

/// What makes `mpirun` start its ranks through `tool`, and gets `variables` to it.
pub(crate) fn settings(tool: &Path, variables: &Variables, environment: Environment<'_>) -> Variables {
    let carried = variables.iter().map(|(name, value)| (format!("{CARRIED}{name}"), value.clone()));
    let ours = format!("{} {COMMAND} --", tool.display());
    let agent = match environment(FORK_AGENT) {
        Some(agent) if agent.split(' ').any(|word| word == COMMAND) => agent,
        Some(agent) => format!("{ours} {agent}"),
        None => ours,
    };
    carried.chain([(FORK_AGENT.into(), agent.into())]).collect()
}

/// Becomes the rank's program. A variable that the rank has already, as from the user's `-x`, stays.
/// It returns only to fail.
pub fn start_rank(program: &OsStr, arguments: &[OsString]) -> io::Error {
    let mut command = Command::new(file_of(program));
    command.arg0(program).args(arguments);
    for (name, value) in env::vars_os() {
        match name.to_str().and_then(|name| name.strip_prefix(CARRIED)) {
            Some(name) if env::var_os(name).is_none() => _ = command.env(name, value),
            _ => {}
        }
    }
    if let Some(carried) = env::var_os(format!("{CARRIED}{}", preload::PRELOAD)) {
        command.envs(preload::where_missing(&carried));
    }
    command.exec()
}

/// The file that `mpirun` would have started: in a folder of its `--path`, on the `PATH`, or here.
fn file_of(program: &OsStr) -> PathBuf {
    if program.as_encoded_bytes().contains(&b'/') {
        return program.into();
    }
    let folders: Vec<_> = ["OMPI_exec_path", "PATH"].into_iter().filter_map(env::var_os).collect();
    let found = programs::executable_on(&folders.join(OsStr::new(":")), program);
    found.filter(|file| file != program).unwrap_or_else(|| Path::new(".").join(program))
}
