//! `trace-tools run` across two hosts, which are network namespaces of the test's own.

use c_tests::{Job, Outcome, cells, json, library, on_each_mpi, ring, source, tool};

/// Every MPI's words for "start daemons with our ssh, and talk TCP over the cable".
const OVER_THE_CABLE: &[(&str, &str)] = &[
    ("FI_PROVIDER", "tcp"),
    ("HYDRA_IFACE", "cable"),
    ("HYDRA_LAUNCHER", "rsh"),
    ("I_MPI_FABRICS", "ofi"),
    ("I_MPI_HYDRA_BOOTSTRAP", "rsh"),
    ("I_MPI_HYDRA_IFACE", "cable"),
    ("OMPI_MCA_btl", "self,tcp"),
    ("OMPI_MCA_btl_tcp_if_include", "cable"),
    ("OMPI_MCA_oob_tcp_if_include", "cable"),
    // Over UCX's TCP, MPICH 4.0 hangs in `MPI_Finalize` when one rank comes late, also untraced.
    ("UCX_TLS", "self,sysv"),
];
const REMOTE_SHELL: &[&str] = &[
    "HYDRA_LAUNCHER_EXEC",
    "I_MPI_HYDRA_BOOTSTRAP_EXEC",
    "OMPI_MCA_plm_rsh_agent",
    "PRTE_MCA_plm_ssh_agent",
];

/// Runs a test on each MPI, unless this system lets nobody make namespaces.
fn on_two_hosts(test: impl Fn(&mut Job)) {
    on_each_mpi(|job| {
        let allowed = job.traced(false).launch(&["unshare", "--map-root-user", "--net", "--mount", "true"]);
        if allowed.status != 0 {
            return eprintln!("skipped: {}", allowed.stderr);
        }
        for (name, value) in OVER_THE_CABLE {
            _ = job.env(name, value);
        }
        for name in REMOTE_SHELL {
            _ = job.env(name, source("hosts/ssh.sh"));
        }
        test(job);
    });
}

/// Runs `BEFORE mpirun ring`, with a rank on each host.
fn launch_ring(job: &Job, before: &[&str]) -> Outcome {
    let script = source("hosts/two_hosts.sh");
    let program = job.mpi.build("patterns/ring.c", &[]);
    let launcher =
        [&job.mpi.program("mpirun"), "-host", "first,second", "-n", "2", program.to_str().unwrap()];
    job.launch(&[&[script.to_str().unwrap()], before, &launcher].concat()).succeeded()
}

#[test]
fn run_takes_the_library_the_folder_and_the_settings_to_the_other_host() {
    on_two_hosts(|job| {
        job.env("MPITRACE_EXCLUDE", "MPI_Barrier");
        let outcome = launch_ring(job, &[tool().to_str().unwrap(), "run", "-o", "a b", "--stack", "3", "--"]);
        assert!(outcome.stderr.contains("ring, 2 ranks"), "{}", outcome.stderr);

        let info = job.env("MPITRACE_DIR", "a b").ask("info", &[]);
        assert_eq!([&info["hosts"], &info["runs"]], [&json!(["first", "second"]), &json!(1)]);
        assert_eq!(job.messages(), ring(2, 20, 960));
        assert_eq!(job.matrix(&["--by", "host"]), ring(2, 20, 960));
        let settings = &job.ask("info", &[info["progress"][1]["file"].as_str().unwrap()])["settings"];
        assert_eq!([&settings["MPITRACE_STACK"], &settings["MPITRACE_EXCLUDE"]], ["3", "MPI_Barrier"]);
    });
}

#[test]
fn a_bare_preload_stays_on_the_first_host_under_open_mpi_and_the_reader_says_so() {
    on_two_hosts(|job| {
        if job.mpi.name() == "openmpi" {
            launch_ring(job, &["env", &format!("LD_PRELOAD={}", library().display())]);
            assert_eq!(job.matrix(&[]), cells([(0, 1, 20, 960)]));
            assert!(job.tool(&["matrix"]).stderr.contains("rank 1 of 2: no trace"));
        }
    });
}
