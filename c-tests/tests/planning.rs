//! `place`, `calibrate`, `predict`, `scale` and `diff` on real runs. `scripts/accuracy` checks the times.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::time::Instant;

use c_tests::{Family, Job, Mpi, Value, json, list, on_each_mpi, on_open_mpi, skip};
use trace_format::builder::{RankBuilder, TraceBuilder};

const PAIRS: &str = "planning/pairs.c";

fn real(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

/// The first two processors of this machine that lie on different cores, if it has two.
fn two_processors(job: &Job) -> Option<[u32; 2]> {
    job.write_trace_to("probe", TraceBuilder::ranks(2).each(|_, r| r.at(0..1).barrier()));
    let placement = job.ask("place", &["probe"]);
    let first_cpu = |rank: usize| real(&placement["placement"][rank]["cpus"][0]) as u32;
    (placement["nodes_used"] == 1).then(|| [0, 1].map(first_cpu))
}

/// Types the line that `place` gave for a launcher, and compares each rank's affinity with its place.
fn assert_launcher_follows(job: &mut Job, placement: &Value, launcher: &str) {
    let launch = list(&placement["launch"]).iter().find(|launch| launch["launcher"] == launcher).unwrap();
    let (_, options) = launch["command"].as_str().unwrap().split_once(' ').unwrap();
    let program = job.mpi.build("planning/affinity.c", &[]);
    let line = format!("{} {options} {}", job.mpi.program("mpiexec"), program.display());
    // The harness turns binding off, and has Hydra start the ranks of all host names here.
    job.env("OMPI_MCA_hwloc_base_binding_policy", "core")
        .env("PRTE_MCA_hwloc_default_binding_policy", "core");
    // Open MPI 5 ignores the cores of a rankfile while its default policy allows oversubscription.
    job.env("PRTE_MCA_rmaps_default_mapping_policy", "core");
    let printed =
        job.env("HYDRA_LAUNCHER", "fork").traced(false).launch(&["sh", "-c", &line]).succeeded().stdout;

    let rank_and_cpus = |line: &str| {
        let numbers: Vec<u32> = line.split(' ').map(|word| word.parse().unwrap()).collect();
        (numbers[0], json!(numbers[1..]))
    };
    let found: BTreeMap<_, _> = printed.lines().map(rank_and_cpus).collect();
    let places = list(&placement["placement"]).iter().map(|slot| slot["cpus"].clone());
    assert_eq!(found, (0..).zip(places).collect(), "{line}");
}

/// A trace whose ranks were bound to these hosts and processors. With no traffic, `place` keeps that.
fn write_bound(job: &Job, places: &[(&str, u32)]) {
    let trace = TraceBuilder::ranks(places.len() as u32).each(|rank, r| {
        let (host, cpu) = places[rank as usize];
        r.header.affinity = vec![(cpu, cpu)];
        r.host(host).at(0..1).barrier()
    });
    job.write_trace(trace);
}

fn launcher_of(mpi: &Mpi) -> &'static str {
    match (mpi.family(), mpi.prefix()) {
        (Family::OpenMpi, None) => "Open MPI 4",
        (Family::OpenMpi, Some(_)) => "Open MPI 5",
        _ => "MPICH",
    }
}

/// Intel MPI's launcher pins by rules of its own.
fn is_intel(mpi: &Mpi) -> bool {
    mpi.prefix().is_some_and(|prefix| prefix.join("bin/impi_info").exists())
}

#[test]
fn each_launcher_binds_the_ranks_as_placed() {
    on_each_mpi(|job| {
        let Some([first, second]) = two_processors(job).filter(|_| !is_intel(&job.mpi)) else {
            return skip(format!("{} cannot bind two ranks here", job.mpi));
        };
        write_bound(job, &[("a", second), ("a", first)]);
        let placement = job.ask("place", &["--hosts", "localhost"]);
        assert_eq!(placement["placement"][0]["cpus"][0], second, "not the launcher's own order");
        let launcher = launcher_of(&job.mpi);
        assert_launcher_follows(job, &placement, launcher);
    });
}

#[test]
fn hydra_follows_a_different_map_on_each_host() {
    // The ranks of a host follow each other, or they do not.
    for hosts in [["a", "a", "b", "b"], ["a", "b", "a", "b"]] {
        let job = &mut Job::new(Mpi::named("mpich"));
        let Some([first, second]) = two_processors(job) else { return skip("this machine has one core") };
        write_bound(job, &Vec::from_iter(hosts.into_iter().zip([first, second, second, first])));
        let placement = job.ask("place", &["--hosts", "localhost,127.0.0.1"]);
        let cpus: Vec<_> = list(&placement["placement"]).iter().map(|slot| &slot["cpus"][0]).collect();
        assert_eq!(cpus, [first, second, second, first]);
        assert_launcher_follows(job, &placement, "MPICH");
        let launch = list(&placement["launch"]).iter().find(|launch| launch["launcher"] == "MPICH").unwrap();
        assert_eq!(launch["caveat"].is_string(), hosts[1] == "b");
    }
}

#[test]
fn a_placement_from_an_xml_topology_speeds_up_the_prediction() {
    on_open_mpi(|job| {
        job.run(PAIRS, 4, &[]);
        job.traced(false).launch(&["lstopo-no-graphics", "--input", "core:2 pu:1", "node.xml"]).succeeded();
        let placement = job.ask("place", &["--topology", "node.xml", "--hosts", "n[1-2]"]);
        assert_eq!(
            [&placement["before"]["inter_node_bytes"], &placement["after"]["inter_node_bytes"]],
            [20_000, 0]
        );

        let machine = "Bandwidth = 100 Gbit/s\r\n[within nodes]\r\nlatency = 1 µs\r\n[between nodes]\r\nlatency = 10s\r\n";
        fs::write(job.path("machine.txt"), machine).unwrap();
        let seconds = |option, value| {
            real(&job.ask("predict", &["--machine", "machine.txt", option, value])["predicted_ns"]) / 1e9
        };
        // A hundred messages in a row and the two steps of a barrier, or only the barrier.
        assert!((1020.0..1030.0).contains(&seconds("--ranks-per-node", "2")));
        assert!((20.0..30.0).contains(&seconds("--placement", "placement")));
    });
}

#[test]
fn a_calibrated_machine_predicts_a_trace_that_other_commands_read() {
    on_each_mpi(|job| {
        let launcher = job.mpi.program("mpirun");
        let compiler = job.mpi.program("mpicc");
        let calibration =
            job.ask("calibrate", &["--duration", "0.1s", "--mpicc", &compiler, "--", &launcher, "-n", "2"]);
        let [link] = list(&calibration["links"]) else { panic!("{calibration}") };
        assert_eq!((&link["link"], &link["ranks"]), (&json!("within nodes"), &json!(2)));
        assert!(real(&link["eager_limit_bytes"]) >= 64.0 && real(&link["bytes_per_second"]) > 0.0, "{link}");

        job.run(PAIRS, 2, &[]);
        let prediction =
            job.ask("predict", &["--machine", "machine.txt", "--latency", "1min", "--output", "slow"]);
        assert_eq!(prediction["critical_path"]["latencies"], 101);
        assert_eq!(job.ask("info", &["slow"])["wall_ns"], prediction["predicted_ns"]);
        assert_eq!(job.matrix(&["slow"]), job.matrix(&[]));
        assert_eq!(job.ask("check", &["slow"])["findings"], json!([]));
        assert_eq!(job.tool(&["diff", "traces", "slow", "--fail-above", "10%"]).status, 1);
        job.tool(&["diff", "slow", "traces", "--fail-above", "10%"]).succeeded();
    });
}

#[test]
fn sites_pair_up_after_a_rebuild() {
    on_open_mpi(|job| {
        job.run(PAIRS, 2, &[]);
        job.run_built_with(PAIRS, 2, &["-DMOVED"]);
        let changes = job.ask("diff", &["traces@1", "traces@2"]);
        assert_eq!(list(&changes["sites"]).len(), 3);
        for site in list(&changes["sites"]) {
            assert!(real(&site["line"]) > 100.0 && real(&site["old_site"]["line"]) < 100.0, "{site}");
            assert_eq!(site["old_calls"], site["new_calls"]);
        }
        assert_eq!(changes["matrix"], json!([]));
    });
}

#[test]
fn summaries_serve_place_scale_and_diff() {
    on_open_mpi(|job| {
        job.env("MPITRACE_DIR", "full").run(PAIRS, 4, &[]);
        job.env("MPITRACE_MODE", "summary").env("MPITRACE_DIR", "totals");
        job.run(PAIRS, 2, &[]);
        job.run(PAIRS, 4, &[]);
        let placement = |folder| job.ask("place", &[folder, "--topology", "core:2"]);
        assert_eq!(placement("totals"), placement("full"));

        let changes = job.ask("diff", &["full", "totals"]);
        assert_eq!((&changes["patterns"], &changes["matrix"]), (&Value::Null, &json!([])));
        assert_eq!(list(&changes["sites"]).len(), 3);
        assert!(
            list(&changes["sites"]).iter().all(|site| site["old_calls"] == site["new_calls"]),
            "{changes}"
        );

        let scaling = job.ask("scale", &["totals", "--weak"]);
        let step = &scaling["runs"][1];
        let lost: f64 = step["losses"].as_object().unwrap().values().map(real).sum();
        assert!((real(&step["efficiency"]) + lost - 1.0).abs() < 1e-6, "{step}");
        assert_eq!((&scaling["replayed"], list(&scaling["sites"]).len()), (&json!(false), 3));
        assert!(job.tool(&["predict", "totals"]).failed().stderr.contains("MPITRACE_MODE"));
    });
}

#[test]
#[ignore = "writes 32,768 files twice, and takes over a minute in a debug build"]
fn a_large_shuffled_stencil_comes_close_to_its_cubes() {
    const SIDE: usize = 32;
    for periodic in [false, true] {
        let job = Job::new(Mpi::named("openmpi"));
        let (folder, ranks) = (job.path("traces"), SIDE.pow(3) as u32);
        fs::create_dir(&folder).unwrap();
        let mut rank_at = Vec::from_iter(0..ranks);
        fastrand::Rng::with_seed(1).shuffle(&mut rank_at);
        for (cell, &rank) in rank_at.iter().enumerate() {
            let mut builder = RankBuilder::new(rank, ranks);
            for stride in [1, SIDE, SIDE * SIDE] {
                let own = cell / stride % SIDE;
                let others = [own + 1, own + SIDE - 1].map(|other| other % SIDE);
                for other in others.into_iter().filter(|other| periodic || other.abs_diff(own) == 1) {
                    builder.at(0..1).send(rank_at[cell - own * stride + other * stride], 1);
                }
            }
            builder.write(&folder).unwrap();
        }
        let start = Instant::now();
        let placement = job.ask("place", &["--nodes", "512", "--topology", "package:2 core:32"]);
        let planes = SIDE / 4 - usize::from(!periodic);
        let excess =
            real(&placement["after"]["inter_node_bytes"]) / (2 * 3 * planes * SIDE * SIDE) as f64 - 1.0;
        eprintln!(
            "periodic: {periodic}, {:.1?}, {:+.1}% over cubes of 4 x 4 x 4",
            start.elapsed(),
            100.0 * excess
        );

        let place = |slot: &Value| (real(&slot["node"]) as u32, real(&slot["core"]) as u32);
        let places: BTreeSet<_> = list(&placement["placement"]).iter().map(place).collect();
        assert!(places.len() as u32 == ranks && places.iter().all(|&(node, core)| node < 512 && core < 64));
        assert!(excess <= 0.05);
    }
}

#[test]
fn bad_values_are_named() {
    on_open_mpi(|job| {
        let refusals = [
            (&["predict", "--latency", "2"][..], "2us"),
            (&["predict", "--bandwidth", "10gb/s"], "10 GB/s or 10 Gbit/s"),
            (&["predict", "--machine", "absent.txt"], "absent.txt"),
            (&["place", "--hosts", "n[4-1]"], "4-1"),
            (&["scale", "--at", "1,024"], "1024"),
            (&["diff", "traces"], "two runs"),
            (&["calibrate", "--mpicc", "absent-cc", "--", "true"], "absent-cc"),
        ];
        for (arguments, named) in refusals {
            let outcome = job.tool(arguments);
            assert!(
                outcome.status == 2 && outcome.stderr.contains(named),
                "{arguments:?}: {}",
                outcome.stderr
            );
        }
        assert!(job.files_in(".").is_empty());
    });
}
