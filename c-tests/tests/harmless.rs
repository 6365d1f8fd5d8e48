//! The tracer holds wherever programs call MPI from, and whatever they do around it.

use std::fs;

use c_tests::{Job, cells, library, line_of, on_each_mpi, ring, source};

#[track_caller]
fn assert_whole_ring(job: &Job, ranks: u64, messages: u64, bytes: u64) {
    assert_eq!(job.messages(), ring(ranks, messages, bytes));
    assert_eq!(job.ask("info", &[])["complete"], true);
}

#[test]
fn an_error_handler_may_throw() {
    on_each_mpi(|job| {
        job.run("harmless/throwing_handler.cpp", 2, &[]);
        assert_whole_ring(job, 2, 1, 4);
        job.assert_calls(&[("MPI_Send", 18)]);
    });
}

#[test]
fn an_error_handler_may_jump() {
    on_each_mpi(|job| {
        job.run("harmless/jumping_handler.c", 2, &[]);
        assert_whole_ring(job, 2, 1, 4);
    });
}

#[test]
fn an_exit_handler_may_end_mpi() {
    on_each_mpi(|job| {
        job.run("harmless/exit_handler.c", 2, &[]);
        assert_whole_ring(job, 2, 1, 4);
    });
}

#[test]
fn a_static_object_of_the_program_may_start_and_end_mpi() {
    on_each_mpi(|job| {
        job.run("harmless/static_object.cpp", 2, &[]);
        assert_whole_ring(job, 2, 2, 12);
    });
}

#[test]
fn a_static_object_of_a_library_may_start_and_end_mpi() {
    on_each_mpi(|job| {
        let object = job.mpi.build_library("harmless/static_object.cpp", &[]);
        job.run_built_with("harmless/empty_main.c", 2, &["-Wl,--no-as-needed", object.to_str().unwrap()]);
        assert_whole_ring(job, 2, 2, 12);
    });
}

#[test]
fn calls_from_callbacks_are_the_applications() {
    on_each_mpi(|job| {
        job.run_built_with("harmless/callbacks.c", 1, &["-O2", "-foptimize-sibling-calls"]);
        assert_whole_ring(job, 1, 6, 61);
    });
}

#[test]
fn reductions_of_the_programs_own_give_the_same_results() {
    on_each_mpi(|job| {
        job.run("harmless/user_operation.c", 2, &[]);
        assert_eq!(job.matrix(&["--traffic", "all"]), ring(2, 3, 12));
    });
}

#[test]
fn unloaded_plugins_keep_their_sites() {
    on_each_mpi(|job| {
        let plugins = [&["-DFIRST"][..], &[]].map(|flags| job.mpi.build_library("harmless/plugin.c", flags));
        let mpi = job.mpi.library();
        let libraries = [&mpi, &plugins[0], &plugins[1]].map(|path| path.to_str().unwrap());
        job.run("harmless/plugin_host.c", 2, &libraries);
        assert_whole_ring(job, 2, 2, 12);
        let sites = job.rows("site");
        for (mark, bytes) in [("first", 8), ("second", 16)] {
            let line = line_of("harmless/plugin.c", mark);
            assert!(sites.iter().any(|row| row["line"] == line && row["bytes_sent"] == bytes), "{sites:?}");
        }
    });
}

#[test]
fn libraries_that_are_loaded_later_are_found_as_ever_and_hooked() {
    c_tests::on_open_mpi(|job| {
        let bindings = [("lazy", "-Wl,-z,lazy"), ("sealed", "-Wl,-z,now,-z,relro"), ("searched", "-fno-plt")];
        for (name, flag) in bindings {
            let plugin = job.mpi.build_library("harmless/late_plugin.c", &[flag]);
            fs::copy(plugin, job.path(format!("{name}.so"))).unwrap();
        }
        let runpath = format!("-Wl,--enable-new-dtags,-rpath,{}", job.folder().display());
        job.run_built_with("harmless/late_host.c", 1, &[&runpath, "-no-pie", "-fno-pie", "-rdynamic"]);
    });
}

#[test]
fn a_change_of_directory_does_not_move_the_trace() {
    on_each_mpi(|job| {
        fs::create_dir(job.path("elsewhere")).unwrap();
        job.run("harmless/change_directory.c", 2, &[]);
        assert_whole_ring(job, 2, 1, 4);
        assert_eq!(fs::read_dir(job.path("elsewhere")).unwrap().count(), 0);
        assert_eq!(job.files_in("traces").len(), 2);
    });
}

#[test]
fn another_pmpi_tool_works_before_and_after_ours() {
    on_each_mpi(|job| {
        let ours = library();
        let other = job.mpi.build_library("harmless/other_tool.c", &[]);
        for order in [[&*ours, &*other], [&*other, &*ours]] {
            let outcome = job.preload(&order).run("patterns/ring.c", 2, &[]);
            assert_eq!(outcome.stdout.matches("the other tool saw 20 sends").count(), 2, "{order:?}");
            assert_whole_ring(job.unset("LD_PRELOAD"), 2, 20, 960);
        }
    });
}

#[test]
fn another_pmpi_tool_gets_all_arguments_of_mpi_pcontrol() {
    on_each_mpi(|job| {
        let other = job.mpi.build_library("harmless/other_tool.c", &[]);
        let outcome = job.preload(&[&library(), &other]).run("harmless/named_control.c", 1, &[]);
        assert!(outcome.stdout.contains("the other tool saw solver"), "{outcome:?}");
    });
}

#[test]
fn another_pmpi_tool_works_inside_the_program() {
    on_each_mpi(|job| {
        let outcome =
            job.run_built_with("patterns/ring.c", 2, &[source("harmless/other_tool.c").to_str().unwrap()]);
        assert_eq!(outcome.stdout.matches("the other tool saw 20 sends").count(), 2);
        assert_whole_ring(job, 2, 20, 960);
    });
}

#[test]
fn no_payload_is_read() {
    on_each_mpi(|job| {
        let device = job.mpi.build_library("harmless/device.c", &[]);
        job.run_built_with("harmless/device_buffers.c", 2, &[device.to_str().unwrap()]);
        assert_whole_ring(job, 2, 2, 16);
        assert_eq!(job.matrix(&["--traffic", "all"]), cells([(0, 1, 6, 48), (1, 0, 5, 40)]));
    });
}

#[test]
fn errno_signals_and_floating_point_flags_stay_as_they_were() {
    on_each_mpi(|job| job.env("MPITRACE_BUFFER", "64K").run_both_ways("harmless/process_state.c", 1));
}

#[test]
fn a_small_stack_is_enough() {
    on_each_mpi(|job| {
        job.run("harmless/small_stack.c", 1, &[]);
        assert_whole_ring(job, 1, 1, 4);
    });
}

#[test]
fn an_unknown_mpi_is_forwarded_to_untouched() {
    c_tests::on_open_mpi(|job| {
        for flags in [&[][..], &["-DSERIAL"]] {
            let strange = job.mpi.build_library("harmless/strange_mpi.c", flags);
            let program = job.mpi.build("harmless/strange_user.c", &[strange.to_str().unwrap()]);
            let outcome = job.launch(&[program]).succeeded();
            assert_eq!(outcome.stdout, "text 1 -2 3 4 1099511627776\n");
            assert_eq!(outcome.tracer_lines().len(), usize::from(flags.is_empty()), "{outcome:?}");
            assert!(!job.path("traces").exists());
        }
    });
}

#[test]
fn run_starts_a_program_built_with_address_sanitizer() {
    c_tests::on_open_mpi(|job| {
        let launch = job.mpirun(job.mpi.build("patterns/ring.c", &["-fsanitize=address"]), 2, &[]);
        job.env("ASAN_OPTIONS", "detect_leaks=0")
            .tool(&[vec!["run".into(), "--".into()], launch].concat())
            .succeeded();
        assert_whole_ring(job, 2, 20, 960);
    });
}
