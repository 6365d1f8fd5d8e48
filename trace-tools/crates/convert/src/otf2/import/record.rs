//! The event records of OTF2 that an import reads, as plain values. Ids are the archive's global ones.

use trace_format::{Nanos, ThreadId};

use crate::otf2::collectives::Ending;

/// A record, with the thread that has it and its time.
#[derive(Clone, Copy)]
pub struct Timed {
    pub thread: ThreadId,
    pub at: Nanos,
    pub record: Record,
}

/// One side's view of a message.
#[derive(Clone, Copy)]
pub struct Envelope {
    pub peer: u32,
    pub comm: u32,
    pub tag: u32,
    pub bytes: u64,
}

/// What a request is for. OTF2 tells more of a receive or collective only when it ends.
#[derive(Clone, Copy)]
pub enum Started {
    Send(Envelope),
    Receive,
    /// A receive that a matched probe posts. Its size is not known yet.
    Matched(Envelope),
    Collective,
}

/// How a request ends.
#[derive(Clone, Copy)]
pub enum Outcome {
    Sent,
    Received(Envelope),
    /// The message of a matched probe has arrived, with so many bytes.
    Claimed(u64),
    /// On this communicator.
    Collective(u32, Ending),
    Cancelled,
}

/// What happens on a window.
#[derive(Clone, Copy)]
pub enum OneSided {
    /// The bytes that go to the target and come from it, if any do.
    Access {
        target: u32,
        put: Option<u64>,
        got: Option<u64>,
    },
    /// Its making, a fence, or its freeing.
    Collective,
    /// With the members of this group.
    GroupSync(u32),
    Lock {
        target: u32,
        is_shared: bool,
    },
    Unlock(u32),
    Sync(u32),
}

#[derive(Clone, Copy)]
pub enum Record {
    /// The string that names the program.
    Program(u32),
    /// Recording goes on (`true`) or off.
    Switch(bool),
    /// An attribute of the next `Enter`, `EnterContext` or `Sample`, and its value.
    Attribute(u32, u64),
    /// A member of a metric, and the bits of its value.
    Metric(u32, u64),
    /// A region.
    Enter(u32),
    Leave(u32),
    /// The region of a calling context.
    EnterContext(u32),
    LeaveContext(u32),
    Sample {
        context: u32,
        generator: u32,
    },
    Send(Envelope),
    Receive(Envelope),
    /// What a probe has found. Its size is not known.
    Found(Envelope),
    CollectiveBegin,
    /// On this communicator.
    CollectiveEnd(u32, Ending),
    /// The [lookahead](super::lookahead) fills in the outcome, and gives each request an id that is never reused.
    Start {
        request: u64,
        what: Started,
        outcome: Option<Outcome>,
    },
    /// A request goes by another id from now on.
    Rename {
        old: u64,
        new: u64,
    },
    /// A request is found unfinished.
    Test(u64),
    End(u64, Outcome),
    /// On this window.
    OneSided(u32, OneSided),
    /// A handle of a file is made or destroyed.
    FileHandle(u32),
    FileBegin {
        handle: u32,
        mode: u8,
        id: u64,
    },
    FileEnd {
        handle: u32,
        bytes: u64,
        id: u64,
    },
}
