//! What the library says about its settings.

use c_tests::{on_open_mpi, ring};

#[test]
fn a_bad_setting_gets_one_warning_and_its_default() {
    on_open_mpi(|job| {
        job.env("MPITRACE_BUFFER", "lots").env("MPITRACE_DIRR", "elsewhere").env("MPITRACE_QUIET", "1");
        let outcome = job.run("patterns/ring.c", 3, &[]);
        let lines = outcome.tracer_lines();
        assert_eq!(lines.len(), 2, "{lines:?}");
        assert!(
            lines.iter().any(|line| line.contains("MPITRACE_BUFFER") && line.contains("lots")),
            "{lines:?}"
        );
        assert!(lines.iter().any(|line| line.matches("MPITRACE_DIR").count() == 2), "{lines:?}");
        assert_eq!(job.messages(), ring(3, 20, 960));
    });
}
