//! What tells this process's run and place from others, found without any message.

use std::env::var;
use std::fs;
use std::hash::{BuildHasher, DefaultHasher, Hasher, RandomState};

use trace_format::model::batch::{BatchJob, own_environment};
use trace_format::model::secrets;
use trace_format::{ClockReading, Header, Launcher, Process, WorldRank, settings};

use crate::config::Config;
use crate::sys::{loader, process};

/// A rank's header, as far as that can be had without MPI. The clocks were read before its first call.
pub fn header(rank: WorldRank, world_size: u32, config: &Config, opened: ClockReading) -> Header {
    Header {
        rank,
        world_size,
        run_key: run_key(),
        job_id: job_id(),
        array_task: array_task(),
        job_step: job_step(),
        user: user(),
        token: token(),
        wrong_launcher: wrong_launcher(world_size),
        host: config.host.clone().unwrap_or_else(host),
        process: Process::current(),
        command: command(),
        affinity: affinity(),
        settings: config.accepted.clone(),
        opened,
        nonce: RandomState::new().hash_one(opened.realtime),
        ..Header::default()
    }
}

/// This process's rank and the size of its world, as the launcher says before MPI has started.
pub fn place_by_launcher() -> Option<(WorldRank, u32)> {
    // An `mpirun` may be inside a step of Slurm's, and never the other way round.
    let variables = [
        ["OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"],
        ["PMI_RANK", "PMI_SIZE"],
        ["SLURM_PROCID", "SLURM_STEP_NUM_TASKS"],
    ];
    variables.into_iter().find_map(|names| {
        let [rank, size] = names.map(|name| var(name).ok()?.parse::<u32>().ok());
        rank.zip(size).filter(|(rank, size)| rank < size).map(|(rank, size)| (WorldRank(rank), size))
    })
}

/// Whether this is the first rank on its node, or the launcher does not say.
pub fn may_be_first_on_node() -> bool {
    let names = ["OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "PALS_LOCAL_RANKID", "SLURM_LOCALID"];
    names.into_iter().find_map(|name| var(name).ok()).is_none_or(|place| place == "0")
}

/// Whether the launcher says that `MPI_Comm_spawn` has started this process.
pub fn seems_spawned() -> bool {
    var("OMPI_PARENT_PORT").is_ok() || var("PMI_SPAWNED").is_ok_and(|spawned| spawned == "1")
}

/// The launcher's name for this run, which all its ranks share; empty if there is none.
fn run_key() -> String {
    // Open MPI's namespace repeats where process ids do, as in containers. Its transport key is random,
    // and guards the job's traffic, so only a digest of it is kept.
    let pmix = || {
        let transport_key = var("OMPI_MCA_orte_precondition_transports").unwrap_or_default();
        Some(format!("pmix {} {:08x}", var("PMIX_NAMESPACE").ok()?, digest(&transport_key)))
    };
    let pals = || Some(format!("pals {}", var("PALS_APID").ok()?));
    let slurm = || Some(format!("slurm {}.{}", var("SLURM_JOB_ID").ok()?, var("SLURM_STEP_ID").ok()?));
    // A launcher's daemons may be started by PALS or Slurm, on some nodes only, so those two come last.
    pmix().or_else(hydra).or_else(pals).or_else(slurm).unwrap_or_default()
}

/// Too short to give back a secret, and long enough to tell runs apart.
fn digest(secret: &str) -> u32 {
    let mut hasher = DefaultHasher::new();
    hasher.write(secret.as_bytes());
    hasher.finish() as u32
}

/// Nothing in the environment tells two Hydra jobs apart, but the arguments of the proxy above do.
fn hydra() -> Option<String> {
    let parent = |pid: &u32| {
        let status = fs::read(format!("/proc/{pid}/status")).ok()?;
        String::from_utf8_lossy(&status)
            .lines()
            .find_map(|line| line.strip_prefix("PPid:")?.trim().parse().ok())
    };
    std::iter::successors(Some(std::os::unix::process::parent_id()), parent).take(16).find_map(|pid| {
        let words = words_of(&format!("/proc/{pid}/cmdline"));
        let after = |flag: &str| words.iter().skip_while(|word| *word != flag).nth(1);
        // Intel's proxies form a tree, in which only the job's id is the same for all.
        let job = after("--control-port")
            .cloned()
            .or_else(|| var("I_MPI_HYDRA_UUID").ok())
            .or(after("--upstream-port").cloned())?;
        words
            .first()?
            .contains("pmi_proxy")
            .then(|| format!("hydra {job} {}", after("--pgid").map_or("", String::as_str)))
    })
}

fn job() -> Option<BatchJob> {
    BatchJob::of(&own_environment)
}

/// The batch system's id for the job.
fn job_id() -> Option<String> {
    Some(job()?.id)
}

fn array_task() -> Option<String> {
    job()?.array_task
}

fn job_step() -> Option<u32> {
    job()?.step
}

fn user() -> String {
    trace_format::model::user::name(&own_environment)
}

/// The mark of the `trace-tools run` that started the job, or nothing.
fn token() -> String {
    var(settings::TOKEN).unwrap_or_default()
}

/// The launcher, if it started several processes and MPI takes this one to be alone. That is what
/// happens when the two do not speak the same protocol.
fn wrong_launcher(world_size: u32) -> Option<Launcher> {
    if world_size > 1 {
        return None;
    }
    let pmi = if hydra().is_some() { "MPICH's or Intel MPI's mpiexec" } else { "a launcher that speaks PMI" };
    // An `mpirun` may be inside a step of Slurm's, and never the other way round.
    let launchers =
        [("OMPI_COMM_WORLD_SIZE", "Open MPI's mpirun"), ("PMI_SIZE", pmi), ("SLURM_STEP_NUM_TASKS", "srun")];
    let started = |(size, name): (&str, &str)| {
        Some(Launcher { name: name.into(), processes: var(size).ok()?.parse().ok()? })
    };
    launchers.into_iter().find_map(started).filter(|launcher| launcher.processes > 1)
}

/// The program and its first arguments, without secrets.
fn command() -> Vec<String> {
    let words = secrets::blank(&words_of("/proc/self/cmdline"));
    words.into_iter().take(64).map(|word| word.chars().take(1024).collect()).collect()
}

fn words_of(path: &str) -> Vec<String> {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default())
        .split_terminator('\0')
        .map(String::from)
        .collect()
}

fn host() -> String {
    process::host_name()
}

/// The processors that this thread may run on, as ranges with both ends included.
fn affinity() -> Vec<(u32, u32)> {
    let allowed = process::allowed_processors();
    allowed.chunk_by(|a, b| a + 1 == *b).map(|run| (run[0], run[run.len() - 1])).collect()
}

/// The accelerator libraries that are loaded.
pub fn accelerators() -> Vec<String> {
    let modules = loader::modules();
    let libraries = [
        ("CUDA", "libcuda.so"),
        ("CUDA", "libcudart"),
        ("HIP", "libamdhip"),
        ("NCCL", "libnccl"),
        ("NCCL", "librccl"),
    ];
    let loaded = libraries
        .into_iter()
        .filter(|(_, file)| modules.iter().any(|module| module.file_name().starts_with(file)));
    let mut names: Vec<String> = loaded.map(|(name, _)| name.into()).collect();
    names.dedup();
    names
}
