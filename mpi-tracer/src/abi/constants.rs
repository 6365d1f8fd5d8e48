//! The constants of the three ABIs, from their headers.

use std::ffi::{CString, c_int};

use trace_format::{Assertion, ErrorClass as E, ReduceOp as R};

use super::Handle;

/// A family of MPIs with one ABI.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AbiKind {
    OpenMpi,
    /// MPICH, Intel MPI, MVAPICH and Cray's.
    Mpich,
    /// The standard ABI of MPI 5.
    Standard,
}

impl AbiKind {
    #[inline(always)]
    pub fn handle_bytes(self) -> usize {
        if self == Self::Mpich { 4 } else { 8 }
    }

    #[inline(always)]
    pub fn status_bytes(self) -> usize {
        match self {
            Self::OpenMpi => 24,
            Self::Mpich => 20,
            Self::Standard => 32,
        }
    }

    /// Where `MPI_SOURCE`, `MPI_TAG` and `MPI_ERROR` begin in a status, counted in `int`s.
    #[inline(always)]
    pub fn status_fields(self) -> usize {
        if self == Self::Mpich { 2 } else { 0 }
    }

    /// `MPI_STATUS_IGNORE` and `MPI_STATUSES_IGNORE`.
    #[inline(always)]
    pub fn status_ignore(self) -> usize {
        (self == Self::Mpich).into()
    }
}

/// What else differs between ABIs.
pub struct Constants {
    pub kind: AbiKind,
    pub in_place: usize,
    pub any_source: c_int,
    pub proc_null: c_int,
    pub root: c_int,
    pub comm_world: Handle,
    pub comm_self: Handle,
    pub comm_null: Handle,
    pub group_empty: Handle,
    pub byte: Handle,
    /// From `MPI_THREAD_SINGLE` to `MPI_THREAD_MULTIPLE`.
    pub thread_levels: [c_int; 4],
    /// The bit of each of [`Assertion::ALL`].
    pub assertions: [c_int; Assertion::ALL.len()],
    /// The constructors of derived datatypes.
    pub combiners: Vec<(c_int, Combiner)>,
    pub lock_exclusive: c_int,
    /// `MPI_CART`, `MPI_GRAPH` and `MPI_DIST_GRAPH`.
    pub topologies: [c_int; 3],
    pub err_in_status: c_int,
    pub err_pending: c_int,
    pub err_unsupported: c_int,
    pub errors: Vec<(c_int, E)>,
    pub reductions: Vec<(Handle, R)>,
}

/// A constructor of datatypes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Combiner {
    Dup,
    Contiguous,
    Vector,
    Hvector,
    Indexed,
    Hindexed,
    IndexedBlock,
    HindexedBlock,
    Struct,
    Subarray,
    Darray,
    Resized,
}

/// Each [`Combiner`] with its number, given those in the order of its variants.
fn combiners(numbers: [c_int; 12]) -> Vec<(c_int, Combiner)> {
    use Combiner::*;
    let regular = [Dup, Contiguous, Vector, Hvector];
    let others = [Indexed, Hindexed, IndexedBlock, HindexedBlock, Struct, Subarray, Darray, Resized];
    numbers.into_iter().zip(regular.into_iter().chain(others)).collect()
}

const REDUCTIONS: [R; 14] = [
    R::Max,
    R::Min,
    R::Sum,
    R::Prod,
    R::Land,
    R::Band,
    R::Lor,
    R::Bor,
    R::Lxor,
    R::Bxor,
    R::Minloc,
    R::Maxloc,
    R::Replace,
    R::NoOp,
];
const ERRORS: [E; 16] = [
    E::Buffer,
    E::Count,
    E::Type,
    E::Tag,
    E::Comm,
    E::Rank,
    E::Request,
    E::Root,
    E::Group,
    E::Op,
    E::Topology,
    E::Dims,
    E::Arg,
    E::Truncate,
    E::RmaSync,
    E::RmaRange,
];

impl Constants {
    /// The standard ABI's.
    pub fn standard() -> Self {
        let reductions = [0x23, 0x22, 0x21, 0x24, 0x30, 0x28, 0x31, 0x29, 0x32, 0x2a, 0x38, 0x39, 0x3c, 0x3d];
        Self {
            kind: AbiKind::Standard,
            in_place: 1,
            any_source: -1,
            proc_null: -3,
            root: -4,
            comm_world: Handle(0x101),
            comm_self: Handle(0x102),
            comm_null: Handle(0x100),
            group_empty: Handle(0x109),
            byte: Handle(0x247),
            thread_levels: [0, 1024, 2048, 4096],
            assertions: [1024, 8192, 4096, 2048, 16384],
            combiners: combiners([102, 103, 104, 105, 106, 107, 108, 109, 110, 111, 112, 116]),
            lock_exclusive: 301,
            topologies: [211, 212, 213],
            err_in_status: 19,
            err_pending: 18,
            err_unsupported: 55,
            errors: (1..=13).chain([15, 50, 48]).zip(ERRORS).collect(),
            reductions: reductions.map(Handle).into_iter().zip(REDUCTIONS).collect(),
        }
    }

    /// The MPICH family's.
    pub fn mpich() -> Self {
        Self {
            kind: AbiKind::Mpich,
            in_place: usize::MAX,
            any_source: -2,
            proc_null: -1,
            root: -3,
            comm_world: Handle(0x4400_0000),
            comm_self: Handle(0x4400_0001),
            comm_null: Handle(0x0400_0000),
            group_empty: Handle(0x4800_0000),
            byte: Handle(0x4c00_010d),
            thread_levels: [0, 1, 2, 3],
            assertions: [1024, 2048, 4096, 8192, 16384],
            combiners: combiners([2, 3, 4, 6, 7, 9, 10, 19, 12, 13, 14, 18]),
            lock_exclusive: 234,
            topologies: [2, 1, 3],
            err_in_status: 17,
            err_pending: 18,
            err_unsupported: 44,
            errors: (1..=6).chain([19, 7, 8, 9, 10, 11, 12, 14, 50, 55]).zip(ERRORS).collect(),
            reductions: (0x5800_0001..).map(Handle).zip(REDUCTIONS).collect(),
        }
    }

    /// Open MPI's, whose handles are the addresses that `symbol` gives.
    pub fn open_mpi(symbol: impl Fn(&std::ffi::CStr) -> Option<usize>) -> Option<Self> {
        let handle = |name: &str| symbol(&CString::new(format!("ompi_mpi_{name}")).ok()?).map(Handle);
        let reductions =
            "max min sum prod land band lor bor lxor bxor minloc maxloc replace no_op".split(' ');
        Some(Self {
            kind: AbiKind::OpenMpi,
            proc_null: -2,
            comm_world: handle("comm_world")?,
            comm_self: handle("comm_self")?,
            comm_null: handle("comm_null")?,
            group_empty: handle("group_empty")?,
            byte: handle("byte")?,
            thread_levels: [0, 1, 2, 3],
            assertions: [1, 8, 4, 2, 16],
            combiners: combiners([1, 2, 3, 5, 6, 8, 9, 18, 11, 12, 13, 17]),
            lock_exclusive: 1,
            topologies: [1, 2, 3],
            err_in_status: 18,
            err_pending: 19,
            err_unsupported: 52,
            errors: (1..=13).chain([15, 47, 68]).zip(ERRORS).collect(),
            reductions: reductions
                .zip(REDUCTIONS)
                .filter_map(|(name, op)| Some((handle(&format!("op_{name}"))?, op)))
                .collect(),
            ..Self::standard()
        })
    }
}
