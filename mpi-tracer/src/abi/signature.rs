//! The role of each argument of an MPI function. Every argument is an integer or a pointer.

/// What an argument is. The tracer reads an argument only as its role allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Role {
    /// A payload, which is never read.
    Buffer,
    /// Any other argument that is only passed on.
    Other,

    // These vary from call to call, and go beside the key. The `Receive` ones are for a call's second side.
    Count,
    ReceiveCount,
    Tag,
    ReceiveTag,
    /// The count of a one-sided access at its target.
    TargetCount,

    // These make up the key.
    /// A payload that may be `MPI_IN_PLACE`.
    SendBuffer,
    Comm,
    Window,
    File,
    Datatype,
    ReceiveType,
    Destination,
    Source,
    Root,
    Target,
    Op,
    LockKind,
    Assertions,
    TargetType,
    /// Where in its target's window an access begins. Only the upper half is in the key, and the lower goes beside it.
    Displacement,
    /// A count that decides more of the call's shape than one size.
    FixedCount,
    FixedReceiveCount,

    // Arrays, which are compared with those of the last call from the same place.
    /// One for each peer. With a `Root` they count only there, and the first two not in place.
    Counts,
    Datatypes,
    ReceiveCounts,
    ReceiveTypes,
    /// One for each rank of the local group.
    LocalCounts,
    /// One for each destination, or each source, of the communicator's topology.
    OutCounts,
    OutTypes,
    InCounts,
    InTypes,
    /// As many as the `Count` of a structure's members.
    MemberCounts,
    MemberTypes,
    /// As many requests as `Length` says, or one without that.
    Requests,

    Length,
    /// A request that is passed by value.
    Request,
    Group,
    /// A second communicator, which only some ranks need to give.
    PeerComm,
    /// An `int` of any other meaning.
    Number,
    /// An `MPI_Count` in a function that has no large-count form.
    LargeCount,
    /// The size of a window's memory, and the unit of its displacements.
    WindowSize,
    WindowUnit,
    Text,

    // Pointers to what the call sets or frees.
    NewRequest,
    NewHandle,
    OldHandle,
    /// A file's handle is a pointer even where the others are `int`s, and a key is an `int` on every MPI.
    NewFile,
    OldFile,
    NewKey,
    OldKey,
    Flag,
    /// Which request has ended; or how many, and which.
    Index,
    Ended,
    Indices,
    Status,
    Statuses,

    // The application's functions.
    Callback,
    SecondCallback,
    ThirdCallback,
    ErrorHandler,
}

const ROLES: usize = Role::ErrorHandler as usize + 1;
const ABSENT: u8 = u8::MAX;

/// The most arguments in a key.
pub const KEY_WORDS: usize = 7;

impl Role {
    pub const fn is_in_key(self) -> bool {
        Self::SendBuffer as u8 <= self as u8 && self as u8 <= Self::FixedReceiveCount as u8
    }

    pub const fn is_array(self) -> bool {
        Self::Counts as u8 <= self as u8 && self as u8 <= Self::Requests as u8
    }
}

/// The arguments of one function.
pub struct Signature {
    pub(super) arity: usize,
    /// Whether it is a large-count form, whose counts are 64 bits wide.
    pub(super) is_large: bool,
    places: [u8; ROLES],
    /// The places of the payloads, in order.
    buffers: [u8; 3],
    buffer_count: usize,
    key: [Role; KEY_WORDS],
    key_words: usize,
    /// Whether it has arrays that a description reads. Those of a wait or a test are its effect's.
    pub describes_by_arrays: bool,
}

impl Signature {
    pub const fn new(roles: &[Role], is_large: bool) -> Self {
        let (places, key) = ([ABSENT; _], [Role::Other; _]);
        let mut signature = Self {
            arity: roles.len(),
            is_large,
            places,
            buffers: [ABSENT; _],
            buffer_count: 0,
            key,
            key_words: 0,
            describes_by_arrays: false,
        };
        let mut place = 0;
        while place < roles.len() {
            let role = roles[place];
            assert!(
                matches!(role, Role::Buffer | Role::Other) || !signature.has(role),
                "a role is taken twice"
            );
            signature.places[role as usize] = place as u8;
            signature.describes_by_arrays |= role.is_array();
            if matches!(role, Role::Buffer | Role::SendBuffer) {
                signature.buffers[signature.buffer_count] = place as u8;
                signature.buffer_count += 1;
            }
            if role.is_in_key() {
                signature.key[signature.key_words] = role;
                signature.key_words += 1;
            }
            place += 1;
        }
        signature.describes_by_arrays &= !signature.has(Role::Status) && !signature.has(Role::Statuses);
        signature
    }

    pub const fn arity(&self) -> usize {
        self.arity
    }

    #[inline(always)]
    pub const fn has(&self, role: Role) -> bool {
        self.places[role as usize] != ABSENT
    }

    #[inline(always)]
    pub(super) fn place(&self, role: Role) -> Option<usize> {
        self.has(role).then_some(self.places[role as usize].into())
    }

    /// The places of its payloads, in order.
    #[inline(always)]
    pub fn buffers(&self) -> &[u8] {
        &self.buffers[..self.buffer_count]
    }

    /// The roles of the arguments that make up the key.
    #[inline(always)]
    pub fn key(&self) -> &[Role] {
        &self.key[..self.key_words]
    }
}
