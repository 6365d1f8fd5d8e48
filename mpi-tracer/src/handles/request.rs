//! What is known of one request in flight.

use trace_format::{
    Action, Head, Mode, News, Operation, Peer, RequestId, RequestRef, TagAndSize, ThreadId, Ticks,
};

/// The threads that the requests of unrecorded calls are put down to. A receive takes its turn in
/// matching where it is posted, but which queue a wildcard's turn is in shows only at its end.
pub const COUNTED: ThreadId = ThreadId(u32::MAX);
pub const TO_BE_COUNTED: ThreadId = ThreadId(u32::MAX - 1);

bitflags::bitflags! {
    /// What is particular to a request.
    #[derive(Clone, Copy, Default, PartialEq, Eq)]
    pub struct Traits: u32 {
        /// Its status says which message came.
        const RECEIVES = 1;
        const PERSISTENT = 2;
        /// The trace has heard of its end, or of no start yet.
        const INACTIVE = 4;
        const CANCELLING = 8;
        /// Its status says how much was read from a file.
        const READS = 16;
        /// It stands for a second operation too, as those of `MPI_Isendrecv` and collective I/O do.
        const TWOFOLD = 32;
        /// Its size is 4 GiB or more.
        const HUGE = 64;
    }
}

/// One operation of a request.
#[derive(Clone, Copy, Default)]
pub struct Pending {
    pub news: News,
    pub value: TagAndSize,
    pub traits: Traits,
}

impl Pending {
    /// The operation that an action starts in the call with `head`, if it starts one.
    pub fn started_by(action: &Action, head: Head) -> Option<Self> {
        let (operation, message) = action.started()?;
        let traits = match action {
            // The status of a partitioned receive says nothing of its message.
            Action::Receive(it) if message.peer != Peer::Null && it.mode != Mode::Partitioned => {
                Traits::RECEIVES
            }
            _ if operation == Operation::Read => Traits::READS,
            _ => Traits::empty(),
        };
        let value = TagAndSize::new(message.tag, message.bytes);
        let news = News::new(operation, &message, head);
        Some(Self { news, value, traits: if news.is_huge() { traits | Traits::HUGE } else { traits } })
    }
}

/// One request, with its first operation.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Request {
    pub news: News,
    pub value: TagAndSize,
    pub traits: Traits,
    pub thread: ThreadId,
    pub number: u64,
    /// Where MPI stored its handle, and when.
    pub address: usize,
    pub since: Ticks,
}

/// All that decides the news of a usual request in a template.
#[derive(Clone, Copy)]
pub struct Likeness {
    news: [u64; 2],
    kind: u64,
    /// How far it is behind its thread's next request.
    back: u64,
    /// The rank that its message has come from, if it receives one.
    pub source: u32,
}

impl Likeness {
    /// That which no request has.
    pub const NONE: Self = Self { news: [0; 2], kind: u64::MAX, back: 0, source: 0 };

    /// Whether it is that of `request`, but for the source, for the thread whose next request is `next`.
    #[inline(always)]
    pub fn is_of(&self, request: &Request, next: u64) -> bool {
        let [lead, address] = request.news.to_bits_but_size();
        next.wrapping_sub(request.number) == self.back
            && request.kind() == self.kind
            && lead == self.news[0]
            && address == self.news[1]
    }
}

impl Request {
    #[inline(always)]
    pub fn new(
        Pending { news, value, traits }: Pending,
        id: RequestId,
        address: usize,
        since: Ticks,
    ) -> Self {
        Self { news, value, traits, thread: id.thread, number: id.number, address, since }
    }

    pub fn id(&self) -> RequestId {
        RequestId { thread: self.thread, number: self.number }
    }

    /// What it is like for the thread whose next request is `next`, if its status has named this `source`.
    #[inline(always)]
    pub fn likeness(&self, next: RequestId, source: u32) -> Likeness {
        let is_usual = (Traits::RECEIVES | Traits::PERSISTENT).contains(self.traits);
        let back = next.number.wrapping_sub(self.number);
        if is_usual && (self.thread == COUNTED || self.thread == next.thread && back >> 32 == 0) {
            Likeness { news: self.news.to_bits_but_size(), kind: self.kind(), back, source }
        } else {
            Likeness::NONE
        }
    }

    #[inline(always)]
    fn kind(&self) -> u64 {
        u64::from(self.thread.0) << 32 | u64::from(self.traits.bits())
    }

    /// Notes a start of a persistent request, by the call with `head`.
    #[inline(always)]
    pub fn restart(&mut self, id: RequestId, head: Head) {
        (self.thread, self.number, self.news) = (id.thread, id.number, self.news.started_by(head));
        self.traits.remove(Traits::INACTIVE | Traits::CANCELLING);
    }

    /// Its fields but for the time, as plain numbers.
    pub(super) fn to_bits(self) -> [u64; 7] {
        let ([lead, peer, size], kind) = (self.news.to_bits(), u64::from(self.traits.bits()) << 32);
        [lead, peer, size, self.value.0, kind | u64::from(self.thread.0), self.number, self.address as u64]
    }

    /// The reverse of [`to_bits`](Self::to_bits).
    pub(super) fn from_bits([lead, peer, size, value, kind, number, address]: [u64; 7]) -> Self {
        let (news, traits) =
            (News::from_bits([lead, peer, size]), Traits::from_bits_retain((kind >> 32) as u32));
        let id = RequestId { thread: ThreadId(kind as u32), number };
        Self::new(Pending { news, value: TagAndSize(value), traits }, id, address as usize, Ticks(0))
    }
}

/// How the thread whose next request is `next` refers to an operation.
pub fn reference(id: RequestId, next: RequestId) -> RequestRef {
    match id.thread {
        COUNTED | TO_BE_COUNTED => RequestRef::Unrecorded,
        _ => RequestRef::to(id, next.thread, next.number),
    }
}
