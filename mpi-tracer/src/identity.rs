//! What tells this process's run and place from others, found without any message.

use std::env::var;
use std::fs;

/// The launcher's name for this run, which all its ranks share; empty if there is none.
pub fn run_key() -> String {
    let slurm = || Some(format!("slurm {}.{}", var("SLURM_JOB_ID").ok()?, var("SLURM_STEP_ID").ok()?));
    // Open MPI's namespace repeats where process ids do, as in containers. Its transport key is random.
    let pmix = || {
        Some(format!(
            "pmix {} {}",
            var("PMIX_NAMESPACE").ok()?,
            var("OMPI_MCA_orte_precondition_transports").unwrap_or_default()
        ))
    };
    pmix().or_else(hydra).or_else(slurm).unwrap_or_default()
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

/// The batch system's id for the job.
pub fn job_id() -> Option<String> {
    ["SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "FLUX_JOB_ID", "JOB_ID"]
        .into_iter()
        .find_map(|name| var(name).ok())
}

/// The program and its first arguments.
pub fn command() -> Vec<String> {
    words_of("/proc/self/cmdline")
        .into_iter()
        .take(64)
        .map(|word| word.chars().take(1024).collect())
        .collect()
}

fn words_of(path: &str) -> Vec<String> {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default())
        .split_terminator('\0')
        .map(String::from)
        .collect()
}

pub fn host() -> String {
    let mut name = [0u8; 256];
    // SAFETY: the length leaves the last byte zero.
    unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len() - 1) };
    crate::loader::text(&name)
}

/// The processors that this thread may run on, as ranges with both ends included.
pub fn affinity() -> Vec<(u32, u32)> {
    let mut mask = [0u64; 128];
    // SAFETY: the kernel writes no more than the size given.
    unsafe { libc::sched_getaffinity(0, size_of_val(&mask), mask.as_mut_ptr().cast()) };
    let allowed: Vec<u32> =
        (0..64 * mask.len() as u32).filter(|cpu| mask[*cpu as usize / 64] >> (cpu % 64) & 1 != 0).collect();
    allowed.chunk_by(|a, b| a + 1 == *b).map(|run| (run[0], run[run.len() - 1])).collect()
}

/// The accelerator libraries that are loaded.
pub fn accelerators() -> Vec<String> {
    let modules = crate::loader::modules();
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
