//! The [words](crate::words) of the commonest actions, for the tracer's fast path.

use crate::words::{Lead, high, pair};
use crate::*;

/// The tag and the size of a message under 4 GiB: all that most calls from one site differ in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct Envelope(pub u64);

impl Envelope {
    /// The envelope with this tag and so many bytes.
    #[inline(always)]
    pub fn new(tag: Tag, bytes: u32) -> Self {
        Self(pair(bytes, tag.0 as u32))
    }

    /// Its tag.
    #[inline(always)]
    pub fn tag(self) -> Tag {
        Tag(high(self.0) as i32)
    }

    /// Its size.
    #[inline(always)]
    pub fn bytes(self) -> u32 {
        self.0 as u32
    }
}

/// Gives each action of `shape`, which must be [`Packed`] ones, its envelope.
pub(crate) fn vary(shape: &mut [u64], envelopes: &[u64]) {
    let (actions, _) = shape.get_mut(1..).unwrap_or_default().as_chunks_mut();
    for (action, &envelope) in actions.iter_mut().zip(envelopes) {
        *action = Packed(*action).with_envelope(Envelope(envelope)).0;
    }
}

/// An action that has a message, as four words.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct Packed(pub [u64; 4]);

impl Packed {
    /// An [`Action::Send`] or [`Action::Receive`] in standard mode.
    #[inline(always)]
    pub fn transfer(direction: Direction, pending: bool, message: &Message) -> Self {
        Self(Lead { code: direction as u8, pending, ..Lead::default() }.short(message, message.datatype.0, 0))
    }

    /// An [`Action::Probe`].
    #[inline(always)]
    pub fn probe(message: &Message) -> Self {
        Self(Lead { code: 3, ..Lead::default() }.short(message, 0, 0))
    }

    /// Its message's peer.
    #[inline(always)]
    pub fn peer(self) -> Peer {
        Peer::decode(self.0[1] as u32)
    }

    /// Its message's tag and size.
    #[inline(always)]
    pub fn envelope(self) -> Envelope {
        Envelope::new(Tag(high(self.0[1]) as i32), self.0[2] as u32)
    }

    /// The same action with another tag and size.
    #[inline(always)]
    pub fn with_envelope(self, envelope: Envelope) -> Self {
        let [lead, address, _, detail] = self.0;
        Self([lead, pair(address as u32, envelope.tag().0 as u32), envelope.bytes().into(), detail])
    }

    /// From a receive to the [`Action::Received`] of what `came` on its communicator.
    #[inline(always)]
    pub fn received(self, came: &Message) -> Self {
        Self(Lead { code: 2, ..Lead::default() }.short(
            &Message { comm: CommId(high(self.0[0])), ..*came },
            0,
            0,
        ))
    }

    /// From a pending transfer to the [`Action::Request`] that awaits it, and does not yet say which it is.
    #[inline(always)]
    pub fn awaited(self, direction: Direction, head: Head) -> Self {
        let Shape { function, site, .. } = head.with(&[]);
        let operation = if direction == Direction::Out { Operation::Send } else { Operation::Receive };
        let lead = Lead {
            code: 13,
            mode: Verb::Awaited as u8,
            kind: operation as u8,
            short: function.0,
            pending: false,
        };
        Self([lead.word(4, CommId(high(self.0[0]))), self.0[1], self.0[2], site.0.into()])
    }

    /// That, with [`RequestRef::Back`].
    #[inline(always)]
    pub fn back(mut self, back: u32) -> Self {
        self.0[3] |= pair(0, back);
        self
    }

    /// That, as [`Verb::Completed`], with what `came` if it is a receive.
    #[inline(always)]
    pub fn completed(mut self, came: Option<Message>) -> Self {
        let lead = Lead { mode: Verb::Completed as u8, ..Lead::default() };
        self.0[0] |= lead.word(0, CommId::NONE);
        if let Some([_, address, bytes, _]) = came.map(|came| lead.short(&came, 0, 0)) {
            (self.0[1], self.0[2]) = (address, bytes);
        }
        self
    }
}
