//! A Slurm cluster of three nodes, which lasts as long as one test.

use std::time::Duration;

use c_tests::{Job, Mpi, Outcome, Running, Value, source, tool, wait_until};

/// The programs that each user has, by their names.
const PROGRAMS: [&str; 4] = ["patterns/ring.c", "endings/ending.c", "launch/steady.c", "planning/affinity.c"];

/// The start of a batch script for all the nodes, with two ranks on each.
pub const ALL_NODES: &str =
    "#!/bin/bash -l\n#SBATCH --nodes 3 --ntasks-per-node 2 --time 5\nmodule load mpitrace\n";

/// Dropping it ends the first process of its namespaces, and the kernel ends all the others.
pub struct Cluster {
    head: Running,
    job: Job,
}

impl Cluster {
    /// Starts one that has the build under test installed from its tarball.
    pub fn start() -> Self {
        let mut job = Job::new(Mpi::named("openmpi"));
        job.traced(false).time_limit(Duration::from_secs(300));
        let (script, build) = (source("../scripts/package"), tool().with_file_name(""));
        let packing = [script.as_path(), "--output".as_ref(), ".".as_ref(), "--from".as_ref(), &build];
        let tarball = job.launch(&packing).succeeded().stdout;
        let apptainer =
            build.join("../apptainer").canonicalize().expect("Apptainer, from scripts/test --slurm");
        let mut words = vec![source("slurm/cluster.sh"), tarball.trim().into(), apptainer];
        words.extend(PROGRAMS.map(|program| job.mpi.build(program, &[])));
        let mut head = job.spawn(&words);
        head.wait_for_output("ready", 1);
        Self { head, job }
    }

    /// Runs a script in a login shell on the head node, to whatever end. A user's starts in their home.
    pub fn try_shell(&self, user: &str, script: &str) -> Outcome {
        let head = self.head.id().to_string();
        let processes = format!("--pid=/proc/{head}/ns/pid_for_children");
        let enter = ["nsenter", "--target", &head, "--net", "--uts", "--mount", "--ipc", &processes];
        let log_in = ["setpriv", "--reuid", user, "--regid", user, "--init-groups", "--reset-env"];
        let (shell, start) =
            if user == "root" { ("-c", "cd /") } else { ("-lc", "cd; module load mpitrace") };
        let script = format!("{start}; set -e\n{script}");
        self.job.launch(&[&enter[..], &log_in, &["bash", shell, &script]].concat())
    }

    /// The output of a script that must succeed.
    #[track_caller]
    pub fn shell(&self, user: &str, script: &str) -> String {
        self.try_shell(user, script).succeeded().stdout.trim().into()
    }

    /// The answer of `trace-tools ARGUMENTS --format json`.
    #[track_caller]
    pub fn ask(&self, user: &str, arguments: &str) -> Value {
        self.try_shell(user, &format!("/opt/mpitrace-*/bin/trace-tools {arguments} --format json")).json()
    }

    /// Submits a batch script, and gives the job's id.
    #[track_caller]
    pub fn submit(&self, user: &str, options: &str, script: &str) -> String {
        self.shell(user, &format!("sbatch --parsable {options} <<'END OF JOB'\n{script}\nEND OF JOB"))
    }

    /// What a job has printed so far.
    pub fn output(&self, user: &str, id: &str) -> String {
        self.try_shell(user, &format!("cat slurm-{id}.out")).stdout
    }

    /// Waits until all six ranks of `steady` are running.
    #[track_caller]
    pub fn await_ranks(&self, user: &str, id: &str) {
        wait_until("the ranks run", || self.output(user, id).matches("running").count() >= 6);
    }

    /// Waits until a job and its epilogs have ended, and gives its output. Its state must be `expected`.
    #[track_caller]
    pub fn await_end(&self, user: &str, id: &str, expected: &str) -> String {
        wait_until("the job has ended", || {
            self.shell("root", &format!("squeue --noheader --jobs {id}")).is_empty()
        });
        let states = self.shell("root", &format!("squeue --noheader --states all --format %T --jobs {id}"));
        let output = self.output(user, id);
        assert!(!states.is_empty() && states.lines().all(|state| state == expected), "{states}\n{output}");
        output
    }

    /// Runs a batch script that must succeed, and gives the job's id and output.
    #[track_caller]
    pub fn batch(&self, user: &str, options: &str, script: &str) -> (String, String) {
        let id = self.submit(user, options, script);
        let output = self.await_end(user, &id, "COMPLETED");
        (id, output)
    }

    /// How many rings there are in the memory of all the nodes.
    pub fn rings(&self) -> usize {
        self.shell("root", "srun --nodes 3 find /dev/shm -name '*.ring'").lines().count()
    }
}
