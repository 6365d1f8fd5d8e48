//! Every language gives the same events, each at the application's own line.

use c_tests::{Family, Job, cells, java_bindings, json, on_each_mpi, on_open_mpi, skip, source};

#[test]
fn cpp_names_the_inlined_member() {
    on_each_mpi(|job| {
        job.run("languages/exchange.cpp", 2, &[]);
        assert_eq!(job.messages(), cells([(0, 1, 5, 480)]));
        job.assert_site("MPI_Send", "languages/exchange.cpp", "send");
        job.assert_site("MPI_Recv", "languages/exchange.cpp", "receive");
        let caller = job.site_of("MPI_Send")["caller"].to_string();
        assert!(caller.contains("Halo") && caller.contains("push") && !caller.contains("_Z"), "{caller}");
    });
}

fn check_fortran(job: &Job, flags: &[&str]) {
    const SOURCE: &str = "languages/exchange.F90";
    if job.mpi.family() == Family::Standard {
        return skip("the standard ABI has no Fortran library");
    }
    let built = job.mpi.try_build(SOURCE, flags);
    if job.mpi.prefix().is_some() && built.is_err_and(|message| message.contains(".mod")) {
        return skip(format!("the Fortran modules of {} are for another compiler", job.mpi));
    }
    job.run_built_with(SOURCE, 2, flags);
    assert_eq!(job.messages(), cells([(0, 1, 5, 480)]));
    assert_eq!(job.matrix(&["--traffic", "collective"]), cells([(0, 1, 2, 40), (1, 0, 2, 40)]));
    let each_rank =
        "Init Comm_dup Type_contiguous Type_commit Allreduce Allgather Barrier Type_free Comm_free Finalize";
    let calls = each_rank.split(' ').map(|name| (name, 2)).chain([("Send", 5), ("Irecv", 5), ("Waitall", 5)]);
    assert_eq!(job.calls(), calls.map(|(name, count)| (format!("MPI_{name}"), count)).collect());
    for (function, mark) in [("MPI_Send", "send"), ("MPI_Irecv", "receive"), ("MPI_Barrier", "barrier")] {
        job.assert_site(function, SOURCE, mark);
    }
}

#[test]
fn fortran_with_mpif_h() {
    on_each_mpi(|job| check_fortran(job, &[]));
}

#[test]
fn fortran_with_floating_point_traps() {
    // Not on the others, since UCX sets one off as it starts.
    on_open_mpi(|job| check_fortran(job, &["-ffpe-trap=invalid,zero,overflow"]));
}

#[test]
fn fortran_with_the_mpi_module() {
    on_each_mpi(|job| check_fortran(job, &["-DUSE_MPI"]));
}

#[test]
fn fortran_with_the_mpi_f08_module() {
    on_each_mpi(|job| check_fortran(job, &["-DUSE_F08"]));
}

#[test]
fn a_fortran_callback_is_the_applications() {
    on_each_mpi(|job| {
        if job.mpi.family() != Family::Standard {
            job.run("languages/callbacks.F90", 1, &[]);
            assert_eq!(job.messages(), cells([(0, 0, 1, 12)]));
            job.assert_site("MPI_Sendrecv_replace", "languages/callbacks.F90", "send");
        }
    });
}

#[test]
fn python_names_the_line_of_the_script() {
    const SCRIPT: &str = "languages/exchange.py";
    on_each_mpi(|job| {
        let pickled = job.run_python(SCRIPT, 2).trim().parse().unwrap();
        assert_eq!(job.messages(), cells([(0, 1, 5, 480), (1, 0, 1, pickled)]));
        for (function, mark) in [("MPI_Isend", "isend"), ("MPI_Recv", "receive"), ("MPI_Barrier", "barrier")]
        {
            job.assert_site(function, SCRIPT, mark);
        }
        assert!(job.rows("site").iter().any(|row| row["caller"] == "deliver" && row["calls"] == 4));
        assert_eq!(job.ask("info", &[])["complete"], true);
    });
}

#[test]
fn python_keeps_its_threads_and_exceptions() {
    const SCRIPT: &str = "languages/threads.py";
    on_each_mpi(|job| {
        assert_eq!(job.run_python(SCRIPT, 1), "True\n");
        assert_eq!(job.messages()[&(0, 0)].0, 800);
        job.assert_site("MPI_Isend", SCRIPT, "isend");
    });
}

#[test]
fn java_names_its_classes_methods_and_lines() {
    const SOURCE: &str = "languages/Exchange.java";
    let Some(bindings) = java_bindings() else { return skip("Open MPI's Java classes are not built") };
    on_open_mpi(|job| {
        let classes = format!(".:{}", bindings.display());
        let compiled = job.command("javac").args(["-cp", &classes, "-d", "."]).arg(source(SOURCE)).status();
        assert!(compiled.unwrap().success());
        let outcome = job.launch(&job.mpirun("java", 2, &["-cp", &classes, "languages.Exchange"]));
        assert_eq!(outcome.succeeded().stdout, "caught\n");
        assert_eq!(job.messages(), cells([(0, 1, 20_000, 80_000)]));
        for (function, mark) in [("MPI_Init", "init"), ("MPI_Send", "send"), ("MPI_Recv", "receive")] {
            job.assert_site(function, SOURCE, mark);
        }
        let path = json!(["languages.Exchange.main", "languages.Exchange$Halo.push", "MPI_Send"]);
        assert_eq!(job.site_of("MPI_Send")["path"], path);
    });
}
