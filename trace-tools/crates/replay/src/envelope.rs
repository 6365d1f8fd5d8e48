//! The names under which operations meet, and the reasons why some cannot.

use std::hash::{Hash, Hasher};

use serde::{Deserialize, Serialize};
use trace_format::{Tag, WorldRank};
use trace_load::GlobalComm;

/// What a message is matched by. Each envelope is a queue in which MPI lets nothing overtake: its n-th send
/// matches its n-th receive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Envelope {
    /// The communicator or window.
    pub comm: GlobalComm,
    /// The sender.
    pub from: WorldRank,
    /// The receiver.
    pub to: WorldRank,
    /// The tag; never a wildcard.
    pub tag: Tag,
    /// Which partitioned operation or persistent collective; otherwise 0.
    pub channel: u16,
    /// What travels in it.
    pub cargo: Cargo,
}

impl Hash for Envelope {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(u64::from(self.from.0) << 32 | u64::from(self.to.0));
        state.write_u64(
            (self.comm.0 as u64) << 32 | u64::from(self.tag.0 as u32) ^ u64::from(self.channel) << 16,
        );
    }
}

/// What is sent under an envelope. All but `Message` are dependencies that behave like messages.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Cargo {
    /// Point-to-point messages.
    Message,
    /// One edge of a neighbourhood collective, whose number is the tag.
    Neighbour,
    /// From `MPI_Win_post` to `MPI_Win_start` (tag 0) and `MPI_Win_complete` (tag 1), either of
    /// which may wait for it.
    Exposure,
    /// From `MPI_Win_complete` to `MPI_Win_wait`.
    Completion,
    /// From an unlock to the call that waited for the lock. Only after
    /// [`Plan::follow_locks`](crate::Plan::follow_locks).
    Lock,
}

/// One collective operation, as all its members name it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Instance {
    /// The communicator, window or file.
    pub comm: GlobalComm,
    /// Which persistent collective; 0 for all others, [`FINALIZE`](Self::FINALIZE) for `MPI_Finalize`.
    pub channel: u16,
    /// How many came before it on that channel.
    pub number: u64,
}

impl Instance {
    /// The channel of `MPI_Finalize`, which is collective over the world.
    pub const FINALIZE: u16 = u16::MAX;
}

/// Why an operation has no partner.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    /// It needs none: `MPI_PROC_NULL`, or a client that did not ask.
    NotNeeded,
    /// It was cancelled.
    Cancelled,
    /// It is a wildcard, a probe or a cancelled receive whose outcome the trace does not have.
    NoOutcome,
    /// The partner began only after this call had ended, if at all.
    Later,
    /// The partner belongs to another world.
    OtherWorld,
    /// The partner's file is missing.
    MissingRank,
    /// The partner's trace ends, or has lost events, before it gets there.
    CutShort,
    /// This rank's trace has lost events or definitions, so its place in the order is unknown.
    Gap,
    /// The partner was paused or excluded.
    Skipped,
    /// Two threads raced, or an earlier wildcard with an unknown outcome may have taken its message.
    Ambiguous,
    /// The partner finished without it.
    Unmatched,
    /// The ranks wait for each other in a circle, and this operation was let go.
    Standstill,
}

impl Reason {
    /// Why an operation that needed a partner has none, to follow "because".
    pub fn explanation(self) -> Option<&'static str> {
        Some(match self {
            Self::NotNeeded | Self::Cancelled | Self::NoOutcome | Self::Later => return None,
            Self::OtherWorld => "the partner belongs to another job",
            Self::MissingRank => "the partner's file is missing",
            Self::CutShort => "the partner's trace is cut short or missing",
            Self::Gap => "events before them are missing",
            Self::Skipped => "the partner's call was not recorded",
            Self::Ambiguous => "racing threads or wildcards leave their order open",
            Self::Unmatched => "the partner's trace has no such call",
            Self::Standstill => "the partner's trace does not get there in time",
        })
    }
}
