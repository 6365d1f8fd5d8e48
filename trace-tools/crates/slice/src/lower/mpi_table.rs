//! What MPI's functions do with their arguments, and the constants that matter.

/// Which datatypes can match. MPI demands equal ones; integers of another width work in practice.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Family {
    /// Bytes and packed data, which match anything, and characters, which people use as bytes; also what is
    /// not a datatype.
    Any,
    Integer,
    Float,
    Pair,
}

/// Each with its family, and its size on a 64-bit machine if it is a datatype.
pub const MPI_CONSTANTS: &[(&str, Family, u64)] = &[
    ("MPI_ANY_SOURCE", Family::Any, 0),
    ("MPI_COMM_WORLD", Family::Any, 0),
    ("MPI_MODE_RDONLY", Family::Any, 0),
    ("MPI_BYTE", Family::Any, 1),
    ("MPI_PACKED", Family::Any, 1),
    ("MPI_CHAR", Family::Any, 1),
    ("MPI_SIGNED_CHAR", Family::Any, 1),
    ("MPI_UNSIGNED_CHAR", Family::Any, 1),
    ("MPI_SHORT", Family::Integer, 2),
    ("MPI_UNSIGNED_SHORT", Family::Integer, 2),
    ("MPI_INT", Family::Integer, 4),
    ("MPI_UNSIGNED", Family::Integer, 4),
    ("MPI_LONG", Family::Integer, 8),
    ("MPI_UNSIGNED_LONG", Family::Integer, 8),
    ("MPI_LONG_LONG", Family::Integer, 8),
    ("MPI_UNSIGNED_LONG_LONG", Family::Integer, 8),
    ("MPI_INT32_T", Family::Integer, 4),
    ("MPI_UINT32_T", Family::Integer, 4),
    ("MPI_INT64_T", Family::Integer, 8),
    ("MPI_UINT64_T", Family::Integer, 8),
    ("MPI_FLOAT", Family::Float, 4),
    ("MPI_DOUBLE", Family::Float, 8),
    ("MPI_LONG_DOUBLE", Family::Float, 16),
    ("MPI_C_DOUBLE_COMPLEX", Family::Float, 16),
    ("MPI_FLOAT_INT", Family::Pair, 8),
    ("MPI_DOUBLE_INT", Family::Pair, 16),
];

#[derive(Clone, Copy, PartialEq)]
pub enum Class {
    PointToPoint,
    Collective,
    OneSided,
    /// Runs in every slice, and moves none of the program's data.
    Setup,
    /// As `Setup`, and what it reports depends on timing.
    Poll,
    /// Runs only if what it reports is needed.
    Local,
    File,
}

/// One letter an argument; any further argument is taken to be modified.
///
/// | | |
/// |---|---|
/// | `s`, `r`, `b` | a buffer that is sent, received, or both |
/// | `n`, `t`, `g` | the count, datatype and tag of the buffers before it |
/// | `N`, `T` | arrays of counts and datatypes in their place |
/// | `x` | a size in bytes, in place of both |
/// | `a`, `k`, `p`, `c` | the source, root, reduction and communicator |
/// | `v` | any other value |
/// | `i`, `o`, `m` | an item that is read, written or modified; in capitals, an array |
const TABLE: &[(&str, Class, &str)] = &[
    ("Send Ssend Bsend Rsend", Class::PointToPoint, "sntvgco"),
    ("Recv", Class::PointToPoint, "rntagco"),
    ("Mrecv", Class::PointToPoint, "rntmo"),
    ("Sendrecv", Class::PointToPoint, "sntvgrntagco"),
    ("Sendrecv_replace", Class::PointToPoint, "bntvvavco"),
    ("Psend", Class::PointToPoint, "svNtvgcvo"),
    ("Precv", Class::PointToPoint, "rvNtagcvo"),
    ("Probe Mprobe", Class::PointToPoint, "avcoo"),
    ("Barrier", Class::Collective, "co"),
    ("Bcast", Class::Collective, "bntkco"),
    ("Reduce", Class::Collective, "srntpkco"),
    ("Allreduce Scan Exscan", Class::Collective, "srntpco"),
    ("Reduce_scatter", Class::Collective, "srNtpco"),
    ("Reduce_scatter_block", Class::Collective, "srntpco"),
    ("Gather Scatter", Class::Collective, "sntrntkco"),
    ("Gatherv", Class::Collective, "sntrNItkco"),
    ("Scatterv", Class::Collective, "sNItrntkco"),
    ("Allgather Alltoall Neighbor_allgather Neighbor_alltoall", Class::Collective, "sntrntco"),
    ("Allgatherv Neighbor_allgatherv", Class::Collective, "sntrNItco"),
    ("Alltoallv Neighbor_alltoallv", Class::Collective, "sNItrNItco"),
    ("Alltoallw Neighbor_alltoallw", Class::Collective, "sNITrNITco"),
    ("Put Rput Accumulate Raccumulate", Class::OneSided, "sntvvvvv"),
    ("Get Rget", Class::OneSided, "rntvvvvv"),
    ("Get_accumulate Rget_accumulate", Class::OneSided, "sntrntvvvvvv"),
    ("Fetch_and_op", Class::OneSided, "srtvvvv"),
    ("Compare_and_swap", Class::OneSided, "ssrtvvv"),
    ("Wait", Class::Setup, "mo"),
    ("Waitall", Class::Setup, "vMO"),
    ("Startall", Class::Setup, "vM"),
    ("Init Init_thread Buffer_attach Win_create Win_attach Win_detach", Class::Setup, "vvvv"),
    ("Test", Class::Poll, "moo"),
    ("Testall Testany Waitany", Class::Poll, "vMoOo"),
    ("Testsome Waitsome", Class::Poll, "vMoOO"),
    ("Iprobe Improbe", Class::Poll, "vvvooo"),
    ("Request_get_status Win_test Test_cancelled", Class::Poll, "ioo"),
    ("Parrived", Class::Poll, "vvo"),
    ("Comm_rank Comm_size Type_size Type_get_extent Error_class Error_string", Class::Local, "voo"),
    ("Get_processor_name Get_version Get_library_version Initialized Finalized Wtick", Class::Local, "oo"),
    ("Get_count Get_elements Get_elements_x", Class::Local, "ivo"),
    ("Cart_shift", Class::Local, "vvvoo"),
    ("Cart_coords", Class::Local, "vvvO"),
    ("Cart_rank", Class::Local, "vIo"),
    ("Dims_create", Class::Local, "vvM"),
    ("Get_address Address", Class::Local, "vo"),
    ("Pack_size", Class::Local, "vvvo"),
    ("Pack", Class::Local, "sntrxmv"),
    ("Unpack", Class::Local, "sxmrntv"),
    ("Pack_external", Class::Local, "isntrxm"),
    ("Unpack_external", Class::Local, "isxmrnt"),
    ("Reduce_local", Class::Local, "sbntp"),
    ("File_open", Class::File, "vivvo"),
    (
        "File_write File_write_all File_write_shared File_write_ordered File_write_all_begin File_write_ordered_begin \
      File_iwrite File_iwrite_all File_iwrite_shared",
        Class::File,
        "vsnto",
    ),
    (
        "File_write_at File_write_at_all File_write_at_all_begin File_iwrite_at File_iwrite_at_all",
        Class::File,
        "vvsnto",
    ),
    (
        "File_read File_read_all File_read_shared File_read_ordered File_read_all_begin File_read_ordered_begin \
      File_iread File_iread_all File_iread_shared",
        Class::File,
        "vrnto",
    ),
    (
        "File_read_at File_read_at_all File_read_at_all_begin File_iread_at File_iread_at_all",
        Class::File,
        "vvrnto",
    ),
    ("File_close", Class::File, "m"),
    ("File_set_view", Class::File, "vvvviv"),
];

/// Families whose functions keep no pointer that they are given, and call nothing back.
const HARMLESS: &str = "Comm_ Group_ Type_ Cart Graph Dist_graph_ Intercomm_ Info_ Win_ Request_ Session_ Status_ Topo_ \
    Op_ Errhandler_ Start Cancel Pready Finalize Query_thread Is_thread_main Buffer_detach Pcontrol Aint_";

pub struct Row<'n> {
    /// The name of the blocking form.
    pub name: &'n str,
    pub class: Class,
    pub letters: &'static str,
    /// It uses its buffers whenever it is started.
    pub persistent: bool,
}

/// Takes a name without its `MPI_`.
pub fn row_of(name: &str) -> Option<Row<'_>> {
    let name = name.strip_suffix("_c").unwrap_or(name);
    let stem = name.strip_suffix("_init").unwrap_or(name);
    let find = |wanted: &str| {
        TABLE.iter().find_map(|&(names, class, letters)| {
            let listed = names.split(' ').find(|listed| listed.eq_ignore_ascii_case(wanted))?;
            Some(Row { name: listed, class, letters, persistent: stem != name })
        })
    };
    let keeps_pointers =
        ["attr", "keyval", "create_errhandler", "Errhandler_create"].iter().any(|part| name.contains(part));
    let class = match name {
        _ if keeps_pointers => None,
        _ if name.starts_with("File_") => Some(Class::File),
        _ => HARMLESS.split(' ').any(|start| name.starts_with(start)).then_some(Class::Setup),
    };
    let plain = class.map(|class| Row { name, class, letters: "", persistent: false });
    find(stem).or_else(|| find(stem.strip_prefix('I')?)).or(plain)
}
