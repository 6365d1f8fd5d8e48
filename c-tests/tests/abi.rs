//! The tracer is built without `mpi.h`, so its constants are checked against each MPI's header.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::CStr;

use c_tests::{Family, Job, on_each_mpi};
use constants::Constants;
use predefined::{NULL_NAMES, Predefined, UNDEFINED};

// The library cannot be linked to, since it would then trace this test.
#[path = "../../mpi-tracer/src/abi/constants.rs"]
#[allow(dead_code)]
mod constants;
#[path = "../../mpi-tracer/src/abi/predefined.rs"]
#[allow(dead_code)]
mod predefined;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Handle(usize);

/// What the header says, and what the tracer believes.
fn both_sides(job: &mut Job) -> (BTreeMap<String, i64>, Constants, Predefined) {
    // Open MPI's handles are the addresses of symbols, which only the program's own process knows.
    let words = RefCell::new(vec![job.mpi.build("standard/constants.c", &[]).display().to_string()]);
    let ask_for = |name: &CStr| {
        words.borrow_mut().push(name.to_string_lossy().into());
        Some(0)
    };
    Constants::open_mpi(ask_for);
    Predefined::open_mpi(ask_for);
    let output = job.traced(false).launch(&words.into_inner()).succeeded().stdout;
    let pairs = output.lines().filter_map(|line| line.rsplit_once(' '));
    let header: BTreeMap<_, i64> =
        pairs.map(|(name, value)| (name.to_owned(), value.parse().unwrap())).collect();
    let address = |name: &CStr| Some(header[name.to_str().unwrap()] as usize);
    let (constants, predefined) = match job.mpi.family() {
        Family::OpenMpi => (Constants::open_mpi(address).unwrap(), Predefined::open_mpi(address)),
        Family::Mpich => (Constants::mpich(), Predefined::mpich()),
        Family::Standard => (Constants::standard(), Predefined::standard()),
    };
    (header, constants, predefined)
}

#[test]
fn predefined_handles_agree_with_the_header() {
    on_each_mpi(|job| {
        let (header, _, ours) = both_sides(job);
        let nulls = NULL_NAMES.map(|(kind, _)| ours.null(kind));
        let others = [(ours.info_env, "MPI_INFO_ENV"), (ours.message_null, "MPI_MESSAGE_NULL")];
        for (handle, name) in nulls.into_iter().chain(others) {
            assert_eq!(handle.0 as i64, header[name], "{name}");
        }
        // An MPI that was built without a language has the null handle for that one's types.
        for (handle, basic) in &ours.basic_types {
            let as_printed =
                if job.mpi.family() == Family::Mpich { (handle.0 as i32).into() } else { handle.0 as i64 };
            let expected = [as_printed, header["MPI_DATATYPE_NULL"]];
            assert!(expected.contains(&header[basic.name]), "{}", basic.name);
        }
        let numbers = [
            (
                "ANY_TAG UNDEFINED TAG_UB LOCK_SHARED",
                &[ours.any_tag, UNDEFINED, ours.tag_ub, ours.lock_shared][..],
            ),
            ("ORDER_C ORDER_FORTRAN", &ours.orders),
            ("DISTRIBUTE_BLOCK DISTRIBUTE_CYCLIC DISTRIBUTE_NONE DISTRIBUTE_DFLT_DARG", &ours.distributions),
            ("MODE_RDONLY MODE_WRONLY MODE_RDWR MODE_CREATE MODE_EXCL", &ours.access_modes),
        ];
        for (name, &value) in numbers.into_iter().flat_map(|(names, values)| names.split(' ').zip(values)) {
            assert_eq!(i64::from(value), header[&format!("MPI_{name}")], "{name}");
        }
    });
}

#[test]
fn constants_agree_with_the_header() {
    on_each_mpi(|job| {
        let (header, ours, _) = both_sides(job);
        let check = |name: &str, value: i64| assert_eq!(value, header[name], "{name}");
        let check_mpi = |name: &str, value: i64| check(&format!("MPI_{}", name.to_uppercase()), value);

        for handle in ["Comm", "Request", "Datatype", "Message", "Win"] {
            check(&format!("sizeof(MPI_{handle})"), ours.kind.handle_bytes() as i64);
        }
        check("sizeof(MPI_File)", 8);
        check("sizeof(MPI_Count)", 8);
        check("sizeof(MPI_Status)", ours.kind.status_bytes() as i64);
        for (index, field) in ["SOURCE", "TAG", "ERROR"].iter().enumerate() {
            check(
                &format!("offsetof(MPI_Status, MPI_{field})"),
                4 * (ours.kind.status_fields() + index) as i64,
            );
        }

        let addresses = [
            ("status_ignore", ours.kind.status_ignore()),
            ("statuses_ignore", ours.kind.status_ignore()),
            ("in_place", ours.in_place),
            ("comm_world", ours.comm_world.0),
            ("comm_self", ours.comm_self.0),
            ("comm_null", ours.comm_null.0),
            ("group_empty", ours.group_empty.0),
            ("byte", ours.byte.0),
        ];
        for (name, value) in addresses {
            check_mpi(name, value as i64);
        }
        let numbers = [
            ("success", 0),
            ("any_source", ours.any_source),
            ("proc_null", ours.proc_null),
            ("root", ours.root),
            ("thread_single", ours.thread_levels[0]),
            ("thread_funneled", ours.thread_levels[1]),
            ("thread_serialized", ours.thread_levels[2]),
            ("thread_multiple", ours.thread_levels[3]),
            ("lock_exclusive", ours.lock_exclusive),
            ("cart", ours.topologies[0]),
            ("graph", ours.topologies[1]),
            ("dist_graph", ours.topologies[2]),
            ("err_in_status", ours.err_in_status),
            ("err_pending", ours.err_pending),
            ("err_unsupported_operation", ours.err_unsupported),
        ];
        for (name, value) in numbers {
            check_mpi(name, value.into());
        }

        assert_eq!((ours.errors.len(), ours.reductions.len()), (16, 14));
        for (value, class) in &ours.errors {
            check_mpi(&format!("err_{class:?}").replace("Rma", "rma_"), (*value).into());
        }
        for (value, combiner) in &ours.combiners {
            check_mpi(&format!("combiner_{combiner:?}").replace("Block", "_block"), (*value).into());
        }
        for (value, assertion) in ours.assertions.iter().zip(trace_format::Assertion::ALL) {
            check_mpi(&format!("mode_{assertion:?}"), (*value).into());
        }
        for (handle, operation) in &ours.reductions {
            check_mpi(&format!("{operation:?}").replace("NoOp", "no_op"), handle.0 as i64);
        }

        assert!(header["MPI_ANY_TAG"] < 0 && header["MPI_UNDEFINED"] < 0);
        assert!(header["MPI_MAX_LIBRARY_VERSION_STRING"] <= 8192 && header["MPI_MAX_OBJECT_NAME"] <= 256);
    });
}
