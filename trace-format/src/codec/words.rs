//! A shape as 64-bit words: the form in which the tracer builds, hashes and stores it.
//!
//! A shape is its [`Head`], then each action. An action's first word says how wide it is:
//!
//! ```text
//!          63          32 31      16 15   12 11    9  8        7    3 2     0
//! word 0  | communicator | short     | kind  | mode  | pending | code | width |
//! word 1  | tag          | peer                                               |
//! word 2  | bytes                                                             |
//! word 3  | request      | datatype, or the site that started the request     |
//! word 4  | number of a request in the long form, whose thread is in word 3   |
//! ```
//!
//! Actions without a message use these fields as [`Action::encode`] shows, and may be narrower.

use serde::{Deserialize, Serialize};

use crate::*;

/// The first word of a shape.
///
/// ```text
///  63    32 31   26  25     24          23     16 15        0
/// | site   | zero  | poll | truncated  | depth   | function  |
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Head(pub u64);

impl Head {
    /// Set where the list of actions did not fit and is incomplete.
    pub const TRUNCATED: u64 = 1 << 24;
    /// Set for polls that found nothing.
    pub const FAILED_POLL: u64 = 1 << 25;

    /// The head of a call made from within `depth` others.
    #[inline]
    pub fn new(function: Function, site: SiteId, depth: u8) -> Self {
        Self(u64::from(function.0) | u64::from(depth) << 16 | u64::from(site.0) << 32)
    }

    /// The function.
    #[inline]
    pub fn function(self) -> Function {
        Function(self.0 as u16)
    }

    /// The site.
    #[inline]
    pub fn site(self) -> SiteId {
        SiteId(high(self.0))
    }

    /// The shape with this head and these actions.
    #[inline]
    pub fn with(self, actions: &[Action]) -> Shape<'_> {
        Shape {
            function: self.function(),
            site: self.site(),
            depth: (self.0 >> 16) as u8,
            truncated: self.0 & Self::TRUNCATED != 0,
            failed_poll: self.0 & Self::FAILED_POLL != 0,
            actions,
        }
    }
}

/// The most words in one shape: an all-to-all with two million peers, no two blocks alike.
pub const MAX_SHAPE_WORDS: usize = 12 << 20;
const PENDING: u64 = 1 << 8;
/// The code of an [`Action::Request`].
pub(crate) const REQUEST: u8 = 13;
const TARGET: u8 = 20;
const NO_RANK: u32 = u32::MAX;
/// Actions that come in long lists have three words or more.
const MAX_ACTIONS: usize = MAX_SHAPE_WORDS / 3;

/// The width in words of the action that starts with `word`.
#[inline]
pub(crate) fn width(word: u64) -> usize {
    (word & 7).max(1) as usize
}

#[inline]
fn code(word: u64) -> u8 {
    word as u8 >> 3
}

/// Whether the action that starts with `word` has a tag and a size.
#[inline]
pub(crate) fn has_message(word: u64) -> bool {
    matches!(code(word), 0..=5 | 9 | REQUEST | TARGET)
}

/// Whether it is news of a request.
#[inline]
pub(crate) fn is_request(word: u64) -> bool {
    code(word) == REQUEST
}

/// Whether it has the size of a collective's blocks.
#[inline]
pub(crate) fn has_blocks(word: u64) -> bool {
    matches!(code(word), 7 | 8)
}

/// The actions of a shape, still as words. Stops at one that is cut short.
#[inline]
pub(crate) fn actions_of(shape: &[u64]) -> impl Iterator<Item = &[u64]> {
    let mut rest = shape.get(1..).unwrap_or_default();
    std::iter::from_fn(move || {
        let action;
        (action, rest) = rest.split_at_checked(width(*rest.first()?))?;
        Some(action)
    })
}

/// How many requests a shape starts.
#[inline]
pub(crate) fn requests_started(shape: &[u64]) -> u32 {
    actions_of(shape).filter(|action| action[0] & PENDING != 0).count() as u32
}

/// Appends the actions of `shape` and gives its head, or `None` if it is malformed.
pub(crate) fn decode_shape(shape: &[u64], actions: &mut Vec<Action>) -> Option<Head> {
    let mut used = 1;
    for words in actions_of(shape) {
        if words[0] & 7 == 0 || actions.len() == MAX_ACTIONS {
            return None;
        }
        actions.push(Action::decode(words)?);
        used += words.len();
    }
    (used == shape.len()).then(|| Head(shape[0]))
}

#[inline]
pub(crate) const fn pair(low: u32, high: u32) -> u64 {
    low as u64 | (high as u64) << 32
}

#[inline]
pub(crate) fn high(word: u64) -> u32 {
    (word >> 32) as u32
}

impl Peer {
    #[inline]
    pub(crate) fn encode(self) -> u32 {
        (match self {
            Self::Rank(rank) => rank.0 as i32,
            Self::Any => -1,
            Self::Null => -2,
            Self::Root => -3,
            Self::None => -4,
        }) as u32
    }

    #[inline]
    pub(crate) fn decode(bits: u32) -> Self {
        match bits as i32 {
            0.. => Self::Rank(CommRank(bits)),
            -1 => Self::Any,
            -2 => Self::Null,
            -3 => Self::Root,
            _ => Self::None,
        }
    }
}

/// The fields of word 0 that say what an action is.
#[derive(Default)]
pub(crate) struct Lead {
    pub code: u8,
    pub pending: bool,
    pub mode: u8,
    pub kind: u8,
    pub short: u16,
}

impl Lead {
    #[inline(always)]
    pub fn word(&self, width: u64, comm: CommId) -> u64 {
        let flags = u64::from(self.pending) << 8 | u64::from(self.mode) << 9 | u64::from(self.kind) << 12;
        width | u64::from(self.code) << 3 | flags | u64::from(self.short) << 16 | u64::from(comm.0) << 32
    }

    #[inline(always)]
    fn short(&self, message: &Message, detail: u32, back: u32) -> [u64; 4] {
        [
            self.word(4, message.comm),
            pair(message.peer.encode(), message.tag.0 as u32),
            message.bytes.0,
            pair(detail, back),
        ]
    }

    #[inline(always)]
    fn message(&self, message: &Message, detail: u32, request: RequestRef, out: &mut Vec<u64>) {
        match request {
            RequestRef::Back(back) => out.extend_from_slice(&self.short(message, detail, back)),
            RequestRef::Unrecorded => out.extend_from_slice(&self.short(message, detail, 0)),
            RequestRef::Id(id) => {
                let [_, address, bytes, thread] = self.short(message, detail, id.thread.0);
                out.extend_from_slice(&[self.word(5, message.comm), address, bytes, thread, id.number]);
            }
        }
    }

    #[inline(always)]
    fn plain(&self, message: &Message, out: &mut Vec<u64>) {
        self.message(message, message.datatype.0, RequestRef::Unrecorded, out);
    }
}

impl Action {
    /// Appends this action's words.
    #[inline(always)]
    pub fn encode(&self, out: &mut Vec<u64>) {
        let lead = |code| Lead { code, ..Lead::default() };
        let transfer = |code, t: &Transfer| Lead {
            pending: t.pending,
            mode: t.mode as u8,
            short: t.channel,
            ..lead(code)
        };
        let peers = |peers: Peers| pair(peers.first.0, peers.count);
        let blocks = |code, b: &Blocks| [lead(code).word(3, CommId(b.datatype.0)), peers(b.peers), b.bytes.0];
        match self {
            Self::Send(t) => transfer(0, t).plain(&t.message, out),
            Self::Receive(t) => transfer(1, t).plain(&t.message, out),
            Self::Received(message) => lead(2).plain(message, out),
            Self::Probe(message) => lead(3).plain(message, out),
            Self::Found(message) => lead(4).plain(message, out),
            Self::Claim { request, message } => lead(5).message(message, message.datatype.0, *request, out),
            Self::Collective(c) => out.extend_from_slice(&[
                Lead { pending: c.pending, kind: c.kind as u8, short: c.channel, ..lead(6) }.word(3, c.comm),
                pair(c.root.encode(), c.own_rank.map_or(NO_RANK, |rank| rank.0)),
                pair(c.function.0.into(), c.op as u32),
            ]),
            Self::Give(b) => out.extend_from_slice(&blocks(7, b)),
            Self::Take(b) => out.extend_from_slice(&blocks(8, b)),
            Self::Access { message, direction, pending } => {
                Lead { pending: *pending, mode: *direction as u8, ..lead(9) }.plain(message, out);
            }
            Self::Sync { window, kind, peers: with } => {
                out.extend_from_slice(&[
                    Lead { kind: *kind as u8, ..lead(10) }.word(2, *window),
                    peers(*with),
                ]);
            }
            Self::Io { file, direction, bytes, pending } => out.extend_from_slice(&[
                Lead { pending: *pending, mode: *direction as u8, ..lead(11) }.word(2, *file),
                bytes.0,
            ]),
            Self::Begin => out.push(Lead { pending: true, ..lead(12) }.word(1, CommId::NONE)),
            Self::Request(r) => {
                Lead { mode: r.verb as u8, kind: r.operation as u8, short: r.function.0, ..lead(REQUEST) }
                    .message(&r.message, r.site.0, r.request, out)
            }
            Self::Make { kind, comm } => out.push(Lead { kind: *kind as u8, ..lead(14) }.word(1, *comm)),
            Self::Free { kind, comm, made_at } => {
                out.extend_from_slice(&[
                    Lead { kind: *kind as u8, ..lead(15) }.word(2, *comm),
                    made_at.0.into(),
                ]);
            }
            Self::Failure { comm, class } => {
                out.push(Lead { short: *class as u16, ..lead(16) }.word(1, *comm))
            }
            Self::Value(value) => out.push(lead(17).word(1, CommId(*value as u32))),
            Self::Skipped(s) => out.extend_from_slice(&[
                Lead { kind: s.operation as u8, short: s.channel, ..lead(18) }.word(3, s.comm),
                pair(s.peer.encode(), s.tag.0 as u32),
                pair(s.count as u32, 0),
            ]),
            Self::Counted { counter, before, inside } => out.extend_from_slice(&[
                Lead { short: counter.0.into(), ..lead(19) }.word(3, CommId::NONE),
                *before,
                *inside,
            ]),
            Self::Target(t) => out.extend_from_slice(&[
                Lead { short: t.op as u16, ..lead(TARGET) }.word(4, t.window),
                pair(t.rank.0, t.displacement as u32),
                t.bytes.0,
                pair(t.datatype.0, high(t.displacement as u64)),
            ]),
            Self::Assert(assertion) => {
                out.push(Lead { kind: *assertion as u8, ..lead(21) }.word(1, CommId::NONE))
            }
            Self::Attach { window, address, bytes } => {
                out.extend_from_slice(&[lead(22).word(3, *window), *address, bytes.0]);
            }
            Self::Detach { window, address } => out.extend_from_slice(&[lead(23).word(2, *window), *address]),
            Self::Buffer(b) => out.extend_from_slice(&[
                Lead { mode: b.direction as u8, ..lead(24) }.word(4, CommId::NONE),
                b.address,
                b.bytes.0,
                pair(b.datatype.0, b.operation),
            ]),
            Self::Changed { function, site } => {
                out.push(Lead { short: function.0, ..lead(25) }.word(1, CommId(site.0)));
            }
        }
    }

    /// The actions of a whole shape.
    pub fn all_of(shape: &[u64]) -> impl Iterator<Item = Self> {
        actions_of(shape).filter_map(Self::decode)
    }

    /// The action that `words` hold, or `None` if they hold none.
    #[inline]
    pub fn decode(words: &[u64]) -> Option<Self> {
        fn pick<T: Copy>(all: &[T], index: u64) -> Option<T> {
            all.get(index as usize).copied()
        }
        let word = |index: usize| words.get(index).copied().unwrap_or(0);
        let lead = word(0);
        let (pending, mode, kind, short) =
            (lead & PENDING != 0, lead >> 9 & 7, lead >> 12 & 15, (lead >> 16) as u16);
        let comm = CommId(high(lead));
        let peers = Peers { first: CommRank(word(1) as u32), count: high(word(1)) };
        let blocks = Blocks { peers, bytes: Bytes(word(2)), datatype: DatatypeId(comm.0) };
        let message = Message {
            comm,
            peer: Peer::decode(word(1) as u32),
            tag: Tag(high(word(1)) as i32),
            bytes: Bytes(word(2)),
            datatype: DatatypeId(word(3) as u32),
        };
        let transfer = || Some(Transfer { message, mode: pick(Mode::ALL, mode)?, pending, channel: short });
        let request = match (words.get(4), high(word(3))) {
            (Some(&number), thread) => RequestRef::Id(RequestId { thread: ThreadId(thread), number }),
            (None, 0) => RequestRef::Unrecorded,
            (None, back) => RequestRef::Back(back),
        };
        Some(match code(lead) {
            0 => Self::Send(transfer()?),
            1 => Self::Receive(transfer()?),
            2 => Self::Received(message),
            3 => Self::Probe(message),
            4 => Self::Found(message),
            5 => Self::Claim { request, message },
            6 => Self::Collective(Collective {
                comm,
                kind: pick(CollectiveKind::ALL, kind)?,
                function: Function(word(2) as u16),
                root: message.peer,
                op: pick(ReduceOp::ALL, word(2) >> 32)?,
                own_rank: (high(word(1)) != NO_RANK).then_some(CommRank(high(word(1)))),
                pending,
                channel: short,
            }),
            7 => Self::Give(blocks),
            8 => Self::Take(blocks),
            9 => Self::Access { message, direction: pick(Direction::ALL, mode)?, pending },
            10 => Self::Sync { window: comm, kind: pick(SyncKind::ALL, kind)?, peers },
            11 => Self::Io {
                file: comm,
                direction: pick(Direction::ALL, mode)?,
                bytes: Bytes(word(1)),
                pending,
            },
            12 => Self::Begin,
            REQUEST => Self::Request(Request {
                verb: pick(Verb::ALL, mode)?,
                request,
                operation: pick(Operation::ALL, kind)?,
                function: Function(short),
                site: SiteId(word(3) as u32),
                message: Message { datatype: DatatypeId::NONE, ..message },
            }),
            14 => Self::Make { kind: pick(HandleKind::ALL, kind)?, comm },
            15 => Self::Free { kind: pick(HandleKind::ALL, kind)?, comm, made_at: SiteId(word(1) as u32) },
            16 => Self::Failure { comm, class: pick(ErrorClass::ALL, short.into())? },
            17 => Self::Value(comm.0 as i32),
            18 => Self::Skipped(Skipped {
                operation: pick(Operation::ALL, kind)?,
                comm,
                peer: message.peer,
                tag: message.tag,
                channel: short,
                count: word(2) as i32,
            }),
            19 => Self::Counted { counter: CounterId(short as u8), before: word(1), inside: word(2) },
            TARGET => Self::Target(TargetBuffer {
                window: comm,
                rank: peers.first,
                displacement: pair(high(word(1)), high(word(3))) as i64,
                bytes: message.bytes,
                datatype: message.datatype,
                op: pick(ReduceOp::ALL, short.into())?,
            }),
            21 => Self::Assert(pick(Assertion::ALL, kind)?),
            22 => Self::Attach { window: comm, address: word(1), bytes: message.bytes },
            23 => Self::Detach { window: comm, address: word(1) },
            24 => Self::Buffer(LocalBuffer {
                direction: pick(Direction::ALL, mode)?,
                address: word(1),
                bytes: message.bytes,
                datatype: message.datatype,
                operation: high(word(3)),
            }),
            25 => Self::Changed { function: Function(short), site: SiteId(comm.0) },
            _ => return None,
        })
    }
}
