//! Random actions of every kind. They need not make sense together.

use fastrand::Rng;
use trace_format::*;

pub fn pick<T: Copy>(random: &mut Rng, all: &[T]) -> T {
    all[random.usize(..all.len())]
}

/// A number of up to `bits` bits: often a tiny one or one next to a power of two, else of any length.
pub fn number(random: &mut Rng, bits: u32) -> u64 {
    let ones = u64::MAX >> (64 - random.u32(1..=bits));
    match random.u8(..6) {
        0..3 => random.u64(..4),
        3 => ones,
        4 => ones / 2 + 1,
        _ => random.u64(..=ones),
    }
}

fn narrow(random: &mut Rng) -> u32 {
    number(random, 32) as u32
}

fn peer(random: &mut Rng) -> Peer {
    let rank = Peer::Rank(CommRank(number(random, 31) as u32));
    pick(random, &[rank, rank, rank, rank, Peer::Any, Peer::Null, Peer::Root, Peer::None])
}

pub fn function(random: &mut Rng) -> Function {
    Function(random.u16(..Function::all().count() as u16))
}

fn request(random: &mut Rng) -> RequestRef {
    match random.u8(..4) {
        0 => RequestRef::Unrecorded,
        1 => RequestRef::Id(RequestId { thread: ThreadId(narrow(random)), number: number(random, 64) }),
        _ => RequestRef::Back(narrow(random).max(1)),
    }
}

pub fn action(random: &mut Rng) -> Action {
    let (comm, bytes, datatype) =
        (CommId(narrow(random)), Bytes(number(random, 64)), DatatypeId(narrow(random)));
    let message = Message { comm, peer: peer(random), tag: Tag(narrow(random) as i32), bytes, datatype };
    let (pending, channel, site) = (random.bool(), number(random, 16) as u16, SiteId(narrow(random)));
    let transfer = Transfer { message, mode: pick(random, Mode::ALL), pending, channel };
    let peers = Peers { first: CommRank(narrow(random)), count: narrow(random) };
    let (direction, operation) = (pick(random, Direction::ALL), pick(random, Operation::ALL));
    let address = number(random, 64);
    match random.u8(..26) {
        0 => Action::Send(transfer),
        1 => Action::Receive(transfer),
        2 => Action::Received(message),
        3 => Action::Probe(message),
        4 => Action::Found(message),
        5 => Action::Claim { request: request(random), message },
        6 => Action::Collective(Collective {
            comm,
            kind: pick(random, CollectiveKind::ALL),
            function: function(random),
            root: message.peer,
            op: pick(random, ReduceOp::ALL),
            own_rank: peer(random).rank(),
            pending,
            channel,
        }),
        7 => Action::Give(Blocks { peers, bytes, datatype }),
        8 => Action::Take(Blocks { peers, bytes, datatype }),
        9 => Action::Access { message, direction, pending },
        10 => Action::Sync { window: comm, kind: pick(random, SyncKind::ALL), peers },
        11 => Action::Io { file: comm, direction, bytes, pending },
        12 => Action::Begin,
        13 => Action::Request(Request {
            verb: pick(random, Verb::ALL),
            request: request(random),
            operation,
            function: function(random),
            site,
            message: Message { datatype: DatatypeId::NONE, ..message },
        }),
        14 => Action::Make { kind: pick(random, HandleKind::ALL), comm },
        15 => Action::Free { kind: pick(random, HandleKind::ALL), comm, made_at: site },
        16 => Action::Failure { comm, class: pick(random, ErrorClass::ALL) },
        17 => Action::Value(narrow(random) as i32),
        18 => {
            let (Message { peer, tag, .. }, count) = (message, narrow(random) as i32);
            Action::Skipped(Skipped { operation, comm, peer, tag, channel, count })
        }
        20 => Action::Target(TargetBuffer {
            window: comm,
            rank: peers.first,
            displacement: address as i64,
            bytes,
            datatype,
            op: pick(random, ReduceOp::ALL),
        }),
        21 => Action::Assert(pick(random, Assertion::ALL)),
        22 => Action::Attach { window: comm, address, bytes },
        23 => Action::Detach { window: comm, address },
        24 => Action::Buffer(LocalBuffer { direction, address, bytes, datatype, operation: narrow(random) }),
        25 => Action::Changed { function: function(random), site },
        _ => {
            Action::Counted { counter: CounterId(random.u8(..)), before: bytes.0, inside: number(random, 64) }
        }
    }
}

/// Mostly a few actions, and now and then up to `most`.
pub fn actions(random: &mut Rng, most: usize) -> Vec<Action> {
    let count = if random.u8(..20) == 0 { random.usize(..=most) } else { random.usize(..4) };
    (0..count).map(|_| action(random)).collect()
}
