//! The predefined handles and constants that only the judging of arguments needs, from the three ABIs' headers.

use std::ffi::{CStr, CString, c_int};

use trace_format::HandleKind;

use super::Handle;
use TypeClass::*;

/// The groups of basic datatypes by which the standard says which reductions take which.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TypeClass {
    CInteger,
    FortranInteger,
    MultiLanguage,
    FloatingPoint,
    Logical,
    Complex,
    Byte,
    Packed,
    Character,
    /// A value and an index, for `MPI_MINLOC` and `MPI_MAXLOC`.
    Pair,
}

/// A predefined datatype.
#[derive(Debug, PartialEq, Eq)]
pub struct BasicType {
    pub name: &'static str,
    pub class: TypeClass,
    /// Its symbol in Open MPI, without `ompi_mpi_`.
    symbol: &'static str,
    in_mpich: usize,
    in_standard: usize,
}

const fn basic(
    name: &'static str,
    class: TypeClass,
    symbol: &'static str,
    in_mpich: usize,
    in_standard: usize,
) -> BasicType {
    BasicType { name, class, symbol, in_mpich, in_standard }
}

/// Those that all three ABIs have. Any other is a handle that we know nothing about.
static BASIC_TYPES: &[BasicType] = &[
    basic("MPI_INT", CInteger, "int", 0x4c00_0405, 0x209),
    basic("MPI_LONG", CInteger, "long", 0x4c00_0807, 0x20a),
    basic("MPI_SHORT", CInteger, "short", 0x4c00_0203, 0x208),
    basic("MPI_LONG_LONG", CInteger, "long_long_int", 0x4c00_0809, 0x20b),
    basic("MPI_UNSIGNED", CInteger, "unsigned", 0x4c00_0406, 0x20d),
    basic("MPI_UNSIGNED_LONG", CInteger, "unsigned_long", 0x4c00_0808, 0x20e),
    basic("MPI_UNSIGNED_SHORT", CInteger, "unsigned_short", 0x4c00_0204, 0x20c),
    basic("MPI_UNSIGNED_LONG_LONG", CInteger, "unsigned_long_long", 0x4c00_0819, 0x20f),
    basic("MPI_SIGNED_CHAR", CInteger, "signed_char", 0x4c00_0118, 0x244),
    basic("MPI_UNSIGNED_CHAR", CInteger, "unsigned_char", 0x4c00_0102, 0x245),
    basic("MPI_INT8_T", CInteger, "int8_t", 0x4c00_0137, 0x240),
    basic("MPI_INT16_T", CInteger, "int16_t", 0x4c00_0238, 0x248),
    basic("MPI_INT32_T", CInteger, "int32_t", 0x4c00_0439, 0x250),
    basic("MPI_INT64_T", CInteger, "int64_t", 0x4c00_083a, 0x258),
    basic("MPI_UINT8_T", CInteger, "uint8_t", 0x4c00_013b, 0x241),
    basic("MPI_UINT16_T", CInteger, "uint16_t", 0x4c00_023c, 0x249),
    basic("MPI_UINT32_T", CInteger, "uint32_t", 0x4c00_043d, 0x251),
    basic("MPI_UINT64_T", CInteger, "uint64_t", 0x4c00_083e, 0x259),
    basic("MPI_INTEGER", FortranInteger, "integer", 0x4c00_041b, 0x219),
    basic("MPI_INTEGER1", FortranInteger, "integer1", 0x4c00_012d, 0x2c1),
    basic("MPI_INTEGER2", FortranInteger, "integer2", 0x4c00_022f, 0x2c9),
    basic("MPI_INTEGER4", FortranInteger, "integer4", 0x4c00_0430, 0x2d1),
    basic("MPI_INTEGER8", FortranInteger, "integer8", 0x4c00_0831, 0x2d9),
    basic("MPI_AINT", MultiLanguage, "aint", 0x4c00_0843, 0x201),
    basic("MPI_COUNT", MultiLanguage, "count", 0x4c00_0845, 0x202),
    basic("MPI_OFFSET", MultiLanguage, "offset", 0x4c00_0844, 0x203),
    basic("MPI_DOUBLE", FloatingPoint, "double", 0x4c00_080b, 0x214),
    basic("MPI_FLOAT", FloatingPoint, "float", 0x4c00_040a, 0x210),
    basic("MPI_LONG_DOUBLE", FloatingPoint, "long_double", 0x4c00_100c, 0x220),
    basic("MPI_DOUBLE_PRECISION", FloatingPoint, "dblprec", 0x4c00_081f, 0x21c),
    basic("MPI_REAL", FloatingPoint, "real", 0x4c00_041c, 0x21a),
    basic("MPI_REAL4", FloatingPoint, "real4", 0x4c00_0427, 0x2d2),
    basic("MPI_REAL8", FloatingPoint, "real8", 0x4c00_0829, 0x2da),
    basic("MPI_REAL16", FloatingPoint, "real16", 0x4c00_102b, 0x2e2),
    basic("MPI_LOGICAL", Logical, "logical", 0x4c00_041d, 0x218),
    basic("MPI_C_BOOL", Logical, "c_bool", 0x4c00_013f, 0x238),
    basic("MPI_CXX_BOOL", Logical, "cxx_bool", 0x4c00_0133, 0x239),
    basic("MPI_COMPLEX", Complex, "cplex", 0x4c00_081e, 0x21b),
    basic("MPI_DOUBLE_COMPLEX", Complex, "dblcplex", 0x4c00_1022, 0x21d),
    basic("MPI_COMPLEX8", Complex, "complex8", 0x4c00_0828, 0x2db),
    basic("MPI_COMPLEX16", Complex, "complex16", 0x4c00_102a, 0x2e3),
    basic("MPI_COMPLEX32", Complex, "complex32", 0x4c00_202c, 0x2eb),
    basic("MPI_C_FLOAT_COMPLEX", Complex, "c_float_complex", 0x4c00_0840, 0x212),
    basic("MPI_C_DOUBLE_COMPLEX", Complex, "c_double_complex", 0x4c00_1041, 0x216),
    basic("MPI_C_LONG_DOUBLE_COMPLEX", Complex, "c_long_double_complex", 0x4c00_2042, 0x224),
    basic("MPI_CXX_FLOAT_COMPLEX", Complex, "cxx_cplex", 0x4c00_0834, 0x213),
    basic("MPI_CXX_DOUBLE_COMPLEX", Complex, "cxx_dblcplex", 0x4c00_1035, 0x217),
    basic("MPI_CXX_LONG_DOUBLE_COMPLEX", Complex, "cxx_ldblcplex", 0x4c00_2036, 0x225),
    basic("MPI_BYTE", Byte, "byte", 0x4c00_010d, 0x247),
    basic("MPI_PACKED", Packed, "packed", 0x4c00_010f, 0x207),
    basic("MPI_CHAR", Character, "char", 0x4c00_0101, 0x243),
    basic("MPI_WCHAR", Character, "wchar", 0x4c00_040e, 0x23c),
    basic("MPI_CHARACTER", Character, "character", 0x4c00_011a, 0x21e),
    basic("MPI_2INT", Pair, "2int", 0x4c00_0816, 0x22b),
    basic("MPI_FLOAT_INT", Pair, "float_int", 0x8c00_0000, 0x228),
    basic("MPI_DOUBLE_INT", Pair, "double_int", 0x8c00_0001, 0x229),
    basic("MPI_LONG_INT", Pair, "long_int", 0x8c00_0002, 0x22a),
    basic("MPI_SHORT_INT", Pair, "short_int", 0x8c00_0003, 0x22c),
    basic("MPI_LONG_DOUBLE_INT", Pair, "longdbl_int", 0x8c00_0004, 0x22d),
    basic("MPI_2INTEGER", Pair, "2integer", 0x4c00_0820, 0x232),
    basic("MPI_2REAL", Pair, "2real", 0x4c00_0821, 0x230),
    basic("MPI_2DOUBLE_PRECISION", Pair, "2dblprec", 0x4c00_1023, 0x231),
];

/// The kinds of handle that arguments are judged as, with the name of the null handle of each. All requests
/// count as persistent ones.
pub const NULL_NAMES: [(HandleKind, &str); 8] = [
    (HandleKind::Communicator, "MPI_COMM_NULL"),
    (HandleKind::Datatype, "MPI_DATATYPE_NULL"),
    (HandleKind::Op, "MPI_OP_NULL"),
    (HandleKind::PersistentRequest, "MPI_REQUEST_NULL"),
    (HandleKind::Window, "MPI_WIN_NULL"),
    (HandleKind::Group, "MPI_GROUP_NULL"),
    (HandleKind::Info, "MPI_INFO_NULL"),
    (HandleKind::File, "MPI_FILE_NULL"),
];

/// `MPI_UNDEFINED`, which is the same in all.
pub const UNDEFINED: c_int = -32766;

/// What one ABI has for them.
pub struct Predefined {
    /// In the order of their handles' bits.
    pub basic_types: Vec<(Handle, &'static BasicType)>,
    /// In the order of [`NULL_NAMES`].
    pub nulls: [Handle; 8],
    pub info_env: Handle,
    pub message_null: Handle,
    pub any_tag: c_int,
    /// The key of the attribute `MPI_TAG_UB`.
    pub tag_ub: c_int,
    pub lock_shared: c_int,
    /// `MPI_ORDER_C` and `MPI_ORDER_FORTRAN`.
    pub orders: [c_int; 2],
    /// `MPI_DISTRIBUTE_BLOCK`, `_CYCLIC`, `_NONE` and `_DFLT_DARG`.
    pub distributions: [c_int; 4],
    /// `MPI_MODE_RDONLY`, `_WRONLY`, `_RDWR`, `_CREATE` and `_EXCL`.
    pub access_modes: [c_int; 5],
}

fn basic_types(handle: impl Fn(&BasicType) -> Option<Handle>) -> Vec<(Handle, &'static BasicType)> {
    let mut all = Vec::from_iter(BASIC_TYPES.iter().filter_map(|basic| Some((handle(basic)?, basic))));
    all.sort_by_key(|(handle, _)| handle.0);
    all
}

impl Predefined {
    /// The standard ABI's.
    pub fn standard() -> Self {
        Self {
            basic_types: basic_types(|basic| Some(Handle(basic.in_standard))),
            nulls: [0x100, 0x200, 0x20, 0x180, 0x110, 0x108, 0x130, 0x118].map(Handle),
            info_env: Handle(0x131),
            message_null: Handle(0x128),
            any_tag: -2,
            tag_ub: 501,
            lock_shared: 302,
            orders: [12, 15],
            distributions: [17, 18, 16, 19],
            access_modes: [16, 256, 32, 2, 8],
        }
    }

    /// The MPICH family's.
    pub fn mpich() -> Self {
        Self {
            basic_types: basic_types(|basic| Some(Handle(basic.in_mpich))),
            nulls: [0x04, 0x0c, 0x18, 0x2c, 0x20, 0x08, 0x1c, 0].map(|kind| Handle(kind << 24)),
            info_env: Handle(0x5c00_0001),
            message_null: Handle(0x2c00_0000),
            any_tag: -1,
            tag_ub: 0x6440_0001,
            lock_shared: 235,
            orders: [56, 57],
            distributions: [121, 122, 123, -49767],
            access_modes: [2, 4, 8, 1, 64],
        }
    }

    /// Open MPI's, whose handles are the addresses that `symbol` gives. For one that it lacks, no argument will do.
    pub fn open_mpi(symbol: impl Fn(&CStr) -> Option<usize>) -> Self {
        let find = |name: &str| symbol(&CString::new(format!("ompi_{name}")).ok()?).map(Handle);
        let handle = |name: &str| find(name).unwrap_or(Handle(usize::MAX));
        let nulls =
            ["mpi_comm", "mpi_datatype", "mpi_op", "request", "mpi_win", "mpi_group", "mpi_info", "mpi_file"];
        Self {
            basic_types: basic_types(|basic| find(&format!("mpi_{}", basic.symbol))),
            nulls: nulls.map(|kind| handle(&format!("{kind}_null"))),
            info_env: handle("mpi_info_env"),
            message_null: handle("message_null"),
            any_tag: -1,
            tag_ub: 0,
            lock_shared: 2,
            orders: [0, 1],
            distributions: [0, 1, 2, -1],
            access_modes: [2, 4, 8, 1, 64],
        }
    }

    /// The predefined datatype with this handle.
    #[inline]
    pub fn basic_type(&self, handle: Handle) -> Option<&'static BasicType> {
        let place = self.basic_types.binary_search_by_key(&handle.0, |(known, _)| known.0).ok()?;
        Some(self.basic_types[place].1)
    }

    /// The null handle of one of the kinds in [`NULL_NAMES`], and its name.
    #[inline(always)]
    pub fn null(&self, kind: HandleKind) -> (Handle, &'static str) {
        let place =
            NULL_NAMES.iter().position(|(known, _)| *known == kind).expect("a kind with a null handle");
        (self.nulls[place], NULL_NAMES[place].1)
    }
}
