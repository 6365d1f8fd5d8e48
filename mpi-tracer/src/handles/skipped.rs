//! Counts the operations that were not recorded, until the trace needs to hear of them.
//! See [`trace_format::Recording`].

use rustc_hash::FxHashMap;
use trace_format::{Action, CommId, CommRank, HandleKind, Message, Operation, Peer, Skipped, Tag};

/// The counts are written after so many excluded operations, so that a reader holds few in suspense,
/// and in a pause when they are for so many queues. It is a power of two.
const MOST_UNWRITTEN: usize = 256;

/// The counts of the whole process, since one thread may go on where another left off.
#[derive(Default)]
pub struct Tally {
    counts: FxHashMap<(Queues, Tag), i32>,
    /// One of those queues for each communicator and kind of operation.
    examples: Vec<Queues>,
    operations: usize,
    /// A long pause needs no writing until a count is about to overflow.
    pub is_paused: bool,
}

/// The queues, one for each tag, of one kind of operation on one communicator with one peer and channel.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Queues {
    comm_and_peer: u64,
    operation_and_channel: u32,
}

impl Queues {
    /// Those in which an operation takes its turn, unless it has no peer.
    pub fn of(operation: Operation, message: &Message, channel: u16) -> Option<Self> {
        let peer = if operation == Operation::Collective { 0 } else { message.peer.rank()?.0 };
        Some(Self {
            comm_and_peer: u64::from(message.comm.0) << 32 | u64::from(peer),
            operation_and_channel: (operation as u32) << 16 | u32::from(channel),
        })
    }

    #[inline(always)]
    pub fn operation(self) -> Operation {
        Operation::ALL[(self.operation_and_channel >> 16) as usize]
    }

    fn comm(self) -> CommId {
        CommId((self.comm_and_peer >> 32) as u32)
    }

    fn skipped(self, tag: Tag, count: i32) -> Skipped {
        let (operation, comm, channel) = (self.operation(), self.comm(), self.operation_and_channel as u16);
        let (peer, tag) = match operation {
            Operation::Collective => (Message::on(comm).peer, Tag::ANY),
            _ => (Peer::Rank(CommRank(self.comm_and_peer as u32)), tag),
        };
        Skipped { operation, comm, peer, tag, channel, count }
    }

    /// Whether their counts must be written before an event with this action.
    fn precede(self, action: &Action) -> bool {
        action.comm() == Some(self.comm())
            && match action {
                Action::Send(_) => self.operation() == Operation::Send,
                Action::Receive(_) | Action::Probe(_) => self.operation() == Operation::Receive,
                Action::Collective(_) => self.operation() == Operation::Collective,
                Action::Free { kind, .. } => *kind != HandleKind::PersistentRequest,
                _ => false,
            }
    }
}

impl Tally {
    /// Counts so many turns in matching. A cancellation subtracts.
    #[inline(always)]
    pub fn add(&mut self, queues: Queues, tag: Tag, turns: i32) {
        let count = match self.counts.get_mut(&(queues, tag)) {
            Some(count) => count,
            None => self.begin_count(queues, tag),
        };
        *count += turns;
        self.operations += if *count >= i32::MAX / 2 { MOST_UNWRITTEN } else { usize::from(!self.is_paused) };
    }

    #[inline(never)]
    fn begin_count(&mut self, queues: Queues, tag: Tag) -> &mut i32 {
        if !self.examples.iter().any(|it| (it.comm(), it.operation()) == (queues.comm(), queues.operation()))
        {
            self.examples.push(queues);
        }
        self.counts.entry((queues, tag)).or_default()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.counts.is_empty()
    }

    /// Whether so much has gathered that all of it should be written.
    #[inline]
    pub fn is_full(&self) -> bool {
        (self.operations | self.counts.len()) >= MOST_UNWRITTEN
    }

    /// Takes the counts that must be written before an event with these actions, or `all` of them.
    pub fn take_due(&mut self, actions: &[Action], all: bool) -> Vec<Action> {
        let all = all || self.is_full();
        if all {
            self.operations = 0;
        }
        let is_due = |queues: &Queues| all || actions.iter().any(|action| queues.precede(action));
        if self.examples.extract_if(.., |example| is_due(example)).count() == 0 {
            return Vec::new();
        }
        let due = self.counts.extract_if(|(queues, _), _| is_due(queues));
        let counted = due.filter(|&(_, count)| count != 0);
        counted.map(|((queues, tag), count)| Action::Skipped(queues.skipped(tag, count))).collect()
    }
}
