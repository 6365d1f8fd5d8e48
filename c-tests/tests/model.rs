//! `model` counts what a program does, and `simulate` gives the trace of a run that never happened.
//!
//! Measured costs differ from run to run, so times are only compared between simulations of one model.

use std::fs;

use c_tests::{Job, Outcome, Value, json, line_of, list, number, on_each_mpi, on_open_mpi, source};

fn path(name: &str) -> String {
    source(name).display().to_string()
}

/// Runs a command of the tool that ends in a job, and asks for JSON.
fn with_job(job: &Job, words: &[&str], ranks: usize, args: &[&str]) -> Outcome {
    let command = job.mpirun("{}", ranks, args);
    let command: Vec<_> = command.iter().map(String::as_str).collect();
    job.tool(&[&words[..1], &["--format", "json"], &words[1..], &["--"], &command].concat())
}

fn learn(job: &mut Job, file: &str, flags: &[&str], ranks: usize, args: &[&str]) -> Value {
    let mpicc = job.traced(false).mpi.program("mpicc");
    let words = [&["model", file, "--output", "model", "--mpicc", &mpicc, "--", "-O1"], flags].concat();
    with_job(job, &words, ranks, args).succeeded().json()
}

/// Simulates into `simulated`.
fn simulate(job: &Job, options: &[&str], ranks: usize, args: &[&str]) -> Value {
    with_job(job, &[&["simulate", "model", "--output", "simulated"], options].concat(), ranks, args)
        .succeeded()
        .json()
}

fn formula<'a>(model: &'a Value, function: &str) -> &'a Value {
    list(&model["formulae"]).iter().find(|row| row["function"] == function).unwrap()
}

/// The time of the part that starts at a line.
fn time_at(simulation: &Value, line: u64) -> f64 {
    number(&list(&simulation["parts"]).iter().find(|part| part["line"] == line).unwrap()["time_ns"]) as f64
}

#[track_caller]
fn assert_near(value: f64, expected: f64) {
    assert!((value / expected - 1.0).abs() < 0.02, "{value} is not {expected}");
}

#[track_caller]
fn assert_real_matrix(job: &mut Job, file: &str, ranks: usize, args: &[&str]) {
    job.traced(true).run(file, ranks, args);
    assert_eq!(job.matrix(&["simulated", "--traffic", "all"]), job.matrix(&["--traffic", "all"]));
    job.traced(false);
}

#[test]
fn without_a_run_costs_and_probabilities_are_symbols() {
    on_open_mpi(|job| {
        let model = job.ask("model", &[&path("model/particles.c")]);
        let test = line_of("model/particles.c", "cut_off");
        let repel = formula(&model, "repel")["formula"].as_str().unwrap();
        assert!(repel.contains(&format!("t{} * (1 - p{test}) * 3", test + 1)), "{repel}");
        assert!(
            model["formula"].as_str().unwrap().contains("steps * ranks * (atoi(argv[1]) / ranks)^2"),
            "{model}"
        );
        assert!(list(&model["blocks"]).is_empty() && job.files_in(".").is_empty());
    });
}

#[test]
fn a_stencil_is_counted_and_scales_by_its_formula() {
    const FILE: &str = "model/stencil.c";
    on_each_mpi(|job| {
        let model = learn(job, &path(FILE), &[], 2, &["200", "10"]);
        let cell = line_of(FILE, "cell");
        assert!(
            list(&model["blocks"])
                .iter()
                .any(|block| block["line"] == cell && block["count"] == 10 * 200 * 198)
        );
        let print = list(&model["branches"]).iter().find(|it| it["line"] == line_of(FILE, "print")).unwrap();
        assert_eq!(print["probability"], 0.5);
        let has = |terms: &Value, factors: Value| {
            list(terms).iter().any(|it| it["factors"] == factors && it["guess"] == false)
        };
        assert!(has(&formula(&model, "relax")["terms"], json!(["s->rows", "(s->columns - 2)"])), "{model}");
        assert!(has(&model["terms"], json!(["steps", "(side / ranks)", "(side - 2)"])), "{model}");

        let relaxing = |answer: &Value| {
            let parts = list(&answer["parts"])
                .iter()
                .filter(|part| (cell - 1..=cell).contains(&number(&part["line"])));
            parts.map(|part| number(&part["time_ns"]) as f64).sum::<f64>()
        };
        let small = simulate(job, &[], 2, &["200", "10"]);
        // The real run would take minutes, and 6 GB.
        let large = simulate(job, &[], 2, &["20000", "30"]);
        assert_near(relaxing(&large) / relaxing(&small), 3.0 * (20000.0 * 19998.0) / (200.0 * 198.0));
        let is_far = |answer: &Value| answer["warnings"].to_string().contains("far from the");
        assert!(is_far(&large) && !is_far(&small), "{large} {small}");
        assert_eq!(small["network"]["source"], "built_in");
        let longest = &large["parts"][0];
        let computation = number(&longest["time_ns"]) as f64 / longest["share"].as_f64().unwrap();
        assert_near(number(&large["breakdown"]["computation_ns"]) as f64, computation);
    });
}

#[test]
fn grown_data_get_a_warning_and_a_second_size_gets_its_own_cost() {
    const FILE: &str = "model/cache.c";
    on_open_mpi(|job| {
        let (line, remedy) = (line_of(FILE, "sweep"), "give `model` a second command");
        let warns = |answer: &Value| answer["warnings"].to_string().contains(remedy);
        learn(job, &path(FILE), &[], 1, &["200000"]);
        let text = with_job(job, &["simulate", "model"], 2, &["400000"]).succeeded();
        assert!(warns(&text.json()) && text.stderr.contains("2.0 times as much"), "{}", text.stderr);

        let smaller = job.mpirun("{}", 1, &["200000"]);
        let flags: Vec<_> = ["--"].into_iter().chain(smaller.iter().map(String::as_str)).collect();
        let model = learn(job, &path(FILE), &flags, 1, &["400000"]);
        let both = ["200000", "400000"].map(|size| simulate(job, &[], 1, &[size]));
        assert!(!both.iter().any(warns), "{both:?}");
        let learnt = list(&model["parts"]).iter().find(|part| part["line"] == line).unwrap();
        assert_near(time_at(&both[0], line) + time_at(&both[1], line), number(&learnt["time_ns"]) as f64);
    });
}

#[test]
fn a_simulation_is_an_ordinary_trace_on_the_machine_files_network() {
    const FILE: &str = "model/stencil.c";
    on_open_mpi(|job| {
        learn(job, &path(FILE), &[], 1, &["60", "5"]);
        fs::write(job.path("slow.machine"), "latency = 10 s\nbandwidth = unlimited\n").unwrap();
        let answer = simulate(job, &["--machine", "slow.machine", "--ranks-per-node", "2"], 6, &["60", "7"]);
        // A rank gets a message from each side in a step, and waits only for those.
        assert_near(number(&answer["predicted_ns"]) as f64, 14.0 * 10e9);
        assert_eq!((&answer["nodes"], &answer["network"]["source"]), (&json!(3), &json!("file")));
        assert_real_matrix(job, FILE, 6, &["60", "7"]);

        let info = job.tool(&["info", "simulated", "--format", "json"]).succeeded();
        assert_eq!(
            (&info.json()["wall_ns"], &info.json()["simulated"]),
            (&answer["predicted_ns"], &json!(true))
        );
        assert!(info.stderr.contains("this run is simulated"), "{}", info.stderr);
        let sites = job.ask("profile", &["simulated", "--by", "site"]);
        let is_own = |row: &Value| row["file"] == path(FILE) && row["line"] == line_of(FILE, "up");
        assert!(list(&sites["rows"]).iter().any(is_own), "{sites}");
        for command in [
            &["waits"][..],
            &["advise"],
            &["check"],
            &["place", "--hosts", "a,b", "--topology", "core:3 pu:1"],
            &["report"],
        ] {
            job.tool(&[command, &["simulated"]].concat()).succeeded();
        }

        let refused = with_job(job, &["simulate", "model"], 7, &["60", "7"]);
        assert!(refused.status == 2 && refused.stderr.contains("status 9"), "{}", refused.stderr);
    });
}

#[test]
fn a_long_run_is_timed_again_and_each_copy_gets_the_whole_input() {
    on_open_mpi(|job| {
        job.traced(false);
        fs::write(job.path("input"), "7").unwrap();
        let (tool, log) = (c_tests::tool().display().to_string(), job.path("log").display().to_string());
        let command = job.mpirun("{}", 1, &[&log]);
        let words = [
            "sh",
            "-c",
            r#""$0" "$@" <input"#,
            &tool,
            "model",
            &path("model/sleeper.c"),
            "-o",
            "model",
            "--",
        ];
        job.launch(&[&words.map(str::to_owned)[..], &command].concat()).succeeded();
        // One run counts, one has the probes, and a round has at least two.
        let inputs = fs::read_to_string(log).unwrap();
        assert!(inputs.len() >= 4 && inputs.chars().all(|input| input == '7'), "{inputs}");
    });
}

#[test]
fn an_interrupt_ends_the_learning_though_the_launcher_reports_success() {
    on_open_mpi(|job| {
        let (file, launcher) =
            (path("model/sleeper.c"), "trap 'exit 0' TERM; kill $PPID; while :; do sleep 0.1; done");
        let outcome = job.tool(&["model", &file, "-o", "model", "--", "sh", "-c", launcher, "{}"]).failed();
        assert!(outcome.stderr.ends_with(": interrupted\n"), "{}", outcome.stderr);
        assert!(job.files_in("model").is_empty());
    });
}

#[test]
fn ranks_that_share_a_node_are_slower_and_uneven_ones_wait() {
    on_open_mpi(|job| {
        learn(job, &path("model/stencil.c"), &[], 1, &["60", "5"]);
        let command = job.mpirun("{}", 2, &["60", "5"]);
        let words: Vec<_> =
            ["simulate", "model", "--"].into_iter().chain(command.iter().map(String::as_str)).collect();
        let answer = job.tool(&words).succeeded().stdout;
        assert!(answer.contains("slow each other down was not measured"), "{answer}");
        let mut model: Value = fs::read_to_string(job.path("model/model.json")).unwrap().parse().unwrap();
        model["crowding"] = json!({"few": 1, "many": 3, "slowdown": 2.0});
        model["timings"] = json!([[100], [300]]);
        fs::write(job.path("model/model.json"), model.to_string()).unwrap();
        fs::write(job.path("fast.machine"), "latency = 1 ns\nbandwidth = unlimited\n").unwrap();
        let [apart, together] = ["1", "64"].map(|ranks| {
            simulate(job, &["--machine", "fast.machine", "--ranks-per-node", ranks], 2, &["2000", "200"])
        });
        let computation = |answer: &Value| number(&answer["breakdown"]["computation_ns"]) as f64;
        assert_eq!((&apart["crowding"], &together["crowding"]), (&json!(1.0), &json!(1.5)));
        assert_near(computation(&together) / computation(&apart), 1.5);
        // At any moment, one of the two takes 300 for the mean's 200.
        assert_near(number(&apart["predicted_ns"]) as f64 / computation(&apart), 1.5);
    });
}

#[test]
fn a_solver_repeats_its_learnt_sweeps() {
    const FILE: &str = "model/solver.c";
    on_open_mpi(|job| {
        let model = learn(job, &path(FILE), &[], 2, &["4000", "2"]);
        let note = &model["notes"][0];
        assert_eq!((&note["kind"], number(&note["line"])), (&json!("approximate"), line_of(FILE, "solver")));
        assert!(formula(&model, "solve")["formula"].as_str().unwrap().contains('~'));
        let small = simulate(job, &[], 2, &["4000", "2"]);
        assert_real_matrix(job, FILE, 2, &["4000", "2"]);
        let large = simulate(job, &[], 4, &["80000000", "4"]);
        let line = line_of(FILE, "dot");
        assert_near(time_at(&large, line) / time_at(&small, line), 2e4);
    });
}

#[test]
fn work_of_every_shape_is_charged_as_often_as_it_runs() {
    const FILE: &str = "model/shapes.c";
    on_open_mpi(|job| {
        learn(job, &path(FILE), &["-fopenmp"], 2, &["300"]);
        let [small, large] = ["300", "30000"].map(|size| simulate(job, &[], 2, &[size]));
        let growths = [
            ("square", 1e4),
            ("triangle", 1e4),
            ("down", 1e4),
            ("copy", 1e4),
            ("threads", 1e4),
            ("helper", 1e4),
            ("unreadable", 1.0),
        ];
        for (mark, growth) in growths {
            let line = line_of(FILE, mark);
            assert_near(time_at(&large, line) / time_at(&small, line), growth);
            let part = list(&large["parts"]).iter().find(|part| part["line"] == line).unwrap();
            assert!(growth > 1.0 || part["guess"] == true, "{part}");
        }
    });
}

#[test]
fn loops_in_every_form_keep_their_bounds() {
    const FILE: &str = "model/loops.c";
    on_open_mpi(|job| {
        let model = learn(job, &path(FILE), &[], 1, &["256"]);
        let whole = formula(&model, "main")["formula"].as_str().unwrap();
        assert!(
            whole.contains("log2(all)") && !formula(&model, "fill")["formula"].to_string().contains('~'),
            "{whole}"
        );
        let [small, large] = ["256", "16384"].map(|size| simulate(job, &[], 1, &[size]));
        let growth = |mark: &str| time_at(&large, line_of(FILE, mark)) / time_at(&small, line_of(FILE, mark));
        for mark in
            ["post", "do", "range", "argument", "pointer", "backwards", "time", "nested", "short_rows"]
        {
            assert_near(growth(mark), 4096.0);
        }
        for mark in ["doubling", "halving"] {
            assert_near(growth(mark), 28.0 / 16.0);
        }
    });
}

#[test]
fn branches_on_the_rank_are_evaluated_and_a_good_run_misses_the_error_exit() {
    const FILE: &str = "model/cyclic.c";
    on_open_mpi(|job| {
        let model = learn(job, &path(FILE), &[], 2, &["200000"]);
        let is_guessed = |term: &Value| term["factors"] == json!(["points"]) && term["guess"] == true;
        assert!(list(&formula(&model, "integrate")["terms"]).iter().any(is_guessed), "{model}");
        let [one, two, three] = [1, 2, 3].map(|ranks| simulate(job, &[], ranks, &["200000"]));
        let is_marked = |part: &Value| part["line"] == line_of(FILE, "numbers") && part["guess"] == true;
        assert!(list(&three["parts"]).iter().any(is_marked), "{three}");
        // Each rank makes all tests, and its share of the rest.
        let turns = [&one, &two, &three].map(|answer| time_at(answer, line_of(FILE, "turns")));
        assert_near((turns[0] - turns[1]) / (turns[1] - turns[2]), 3.0);
        let root = [&one, &two, &three].map(|answer| time_at(answer, line_of(FILE, "root")));
        assert!(root[0].max(root[2] * 2.0) < root[1] * 1.01, "{root:?}");
        assert_real_matrix(job, FILE, 3, &["200000"]);

        let refused = with_job(job, &["simulate", "model"], 1, &[]).failed().stderr;
        assert!(refused.contains("status 3") && !refused.contains("the trace is in"), "{refused}");
    });
}

#[test]
fn awkward_programs_keep_their_matrices() {
    for name in ["text", "messages", "checks"] {
        on_open_mpi(|job| {
            let file = format!("slice/hazards/{name}.c");
            learn(job, &path(&file), &[], 2, &[]);
            simulate(job, &[], 2, &[]);
            job.traced(true).run_built_with(&file, 2, &["-w"]);
            assert_eq!(
                job.matrix(&["simulated", "--traffic", "all"]),
                job.matrix(&["--traffic", "all"]),
                "{name}"
            );
        });
    }
}

#[test]
fn what_cannot_be_modelled_gets_the_reason_and_no_number() {
    on_open_mpi(|job| {
        job.traced(false);
        let refusal = |body: &str, reason: &str| {
            let head = "#include <mpi.h>\n#include <pthread.h>\n#include <setjmp.h>\nint main(void) { MPI_Init(0, 0);";
            fs::write(job.path("a.c"), format!("{head}\n{body}\nreturn MPI_Finalize(); }}\n")).unwrap();
            let outcome = with_job(job, &["model", "a.c", "--output", "model"], 1, &[]);
            assert!(
                outcome.status == 2 && outcome.stdout.is_empty() && outcome.stderr.contains(reason),
                "{}",
                outcome.stderr
            );
        };
        refusal("jmp_buf j; if (!setjmp(j)) longjmp(j, 1);", "the jump by");
        refusal("pthread_t t; if (0) pthread_create(&t, 0, 0, 0);", "threads of its own");
        refusal(
            "double t = MPI_Wtime(); while (MPI_Wtime() < t) MPI_Barrier(MPI_COMM_SELF);",
            "MPI_Wtime steers",
        );
        refusal("MPI_Abort(MPI_COMM_WORLD, 5);", "ended with status 5");
        assert!(with_job(job, &["simulate", "model"], 1, &[]).failed().stderr.contains("holds no model"));
        fs::write(job.path("model/model.json"), "mine").unwrap();
        refusal("", "is not a model's");
    });
}
