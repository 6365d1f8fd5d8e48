//! The values of OTF2's enumerations that both the export and the import use, and the export's own attributes.

pub const UNDEFINED: u32 = u32::MAX;

pub const TYPE_UINT64: u8 = 4;
pub const TYPE_DOUBLE: u8 = 10;
pub const TYPE_SOURCE_CODE_LOCATION: u8 = 20;
pub const TYPE_CALLING_CONTEXT: u8 = 21;
pub const TYPE_IO_FILE: u8 = 23;

pub const PARADIGM_USER: u8 = 1;
pub const PARADIGM_MPI: u8 = 4;
pub const ROLE_CODE: u8 = 4;
pub const ROLE_FILE_IO: u8 = 27;
pub const ROLE_FILE_IO_METADATA: u8 = 38;

pub const DOMAIN_SHARED_MEMORY: u8 = 1;
pub const PROCESS: u8 = 1;
pub const CPU_THREAD: u8 = 1;

pub const COMM_LOCATIONS: u8 = 4;
pub const COMM_GROUP: u8 = 5;
pub const COMM_SELF: u8 = 6;

pub const ROOT_NONE: u32 = u32::MAX;
pub const ROOT_SELF: u32 = u32::MAX - 1;
pub const ROOT_THIS_GROUP: u32 = u32::MAX - 2;

/// The mode of a metric whose values count from the start of the run.
pub const ACCUMULATED_START: u8 = 0;
pub const BASE_DECIMAL: u8 = 1;
/// The mode of samples whose period is in seconds.
pub const GENERATOR_TIME: u8 = 0;

pub const IO_READ: u8 = 0;
pub const IO_WRITE: u8 = 1;

/// The attributes of records that enter a region or are samples, in the order of their ids in an export.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Attribute {
    Site,
    Calls,
    Span,
    Unfinished,
    Path,
    Time,
    DataFile,
    Elsewhere,
    /// OTF2 3.0 has no record for what a probe finds.
    FoundComm,
    FoundSender,
    FoundTag,
}

impl Attribute {
    pub const ALL: [Self; 11] = [
        Self::Site,
        Self::Calls,
        Self::Span,
        Self::Unfinished,
        Self::Path,
        Self::Time,
        Self::DataFile,
        Self::Elsewhere,
        Self::FoundComm,
        Self::FoundSender,
        Self::FoundTag,
    ];

    /// Its name, description and type.
    pub fn definition(self) -> (&'static str, &'static str, u8) {
        match self {
            Self::Site => ("SOURCE_CODE_LOCATION", "Where the call was made", TYPE_SOURCE_CODE_LOCATION),
            Self::Calls => {
                ("calls", "The failed polls or accesses to a file that this stands for", TYPE_UINT64)
            }
            Self::Span => ("span_ns", "From the start of the first poll to the end of the last", TYPE_UINT64),
            Self::Unfinished => ("unfinished", "1 if the call never returned", TYPE_UINT64),
            Self::Path => ("call_path", "The functions that made the call", TYPE_CALLING_CONTEXT),
            Self::Time => ("time_ns", "The time that a sample or accesses to a file stand for", TYPE_UINT64),
            Self::DataFile => ("data_file", "The file that is accessed", TYPE_IO_FILE),
            Self::Elsewhere => (
                "elsewhere",
                "1 if accesses to a file took their time within a call or on another thread",
                TYPE_UINT64,
            ),
            Self::FoundComm => {
                ("found_comm", "The id of the communicator on which a probe found a message", TYPE_UINT64)
            }
            Self::FoundSender => ("found_sender", "The sender of that message", TYPE_UINT64),
            Self::FoundTag => ("found_tag", "The tag of that message", TYPE_UINT64),
        }
    }
}

/// The name of the group over both sides of an exported inter-communicator. The size of its first side follows.
pub const BOTH_SIDES: &str = "inter-communicator, second group from rank ";
