//! A pending operation in the form from which the tracer writes its [`Action::Request`]s quickest.

use crate::codec::words;
use crate::codec::words::{Lead, high, pair};
use crate::*;

/// What each [`Request`] about one operation repeats, but for its [`TagAndSize`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct News {
    /// The action's first word, with the verb `Awaited`.
    lead: u64,
    /// The peer and the site.
    address: u64,
    /// The size without its lower 32 bits.
    high_size: u64,
}

const FUNCTION_BITS: u64 = 0xFFFF << 16;

impl News {
    /// That of an operation with this message, which the call with `head` started.
    pub fn new(operation: Operation, message: &Message, head: Head) -> Self {
        let lead = Lead { code: words::REQUEST, kind: operation as u8, ..Lead::default() };
        let news = Self { lead: lead.word(4, message.comm), ..Self::default() };
        news.about(message.peer, message.bytes).started_by(head)
    }

    /// The same operation, started by another call.
    #[inline(always)]
    pub fn started_by(self, head: Head) -> Self {
        Self {
            lead: self.lead & !FUNCTION_BITS | u64::from(head.0 as u16) << 16,
            address: pair(self.peer_bits(), head.site().0),
            ..self
        }
    }

    /// The same operation, now that its peer and size are known.
    #[inline(always)]
    pub fn about(self, peer: Peer, bytes: Bytes) -> Self {
        Self { address: pair(peer.encode(), high(self.address)), high_size: pair(0, high(bytes.0)), ..self }
    }

    /// Its peer as a number, which for a rank is that rank.
    #[inline(always)]
    pub fn peer_bits(self) -> u32 {
        self.address as u32
    }

    /// Whether its size needs more than 32 bits.
    #[inline(always)]
    pub fn is_huge(self) -> bool {
        self.high_size != 0
    }

    /// What kind of operation it is.
    pub fn operation(self) -> Operation {
        Operation::ALL[(self.lead >> 12 & 15) as usize]
    }

    /// Its message.
    pub fn message(self, value: TagAndSize) -> Message {
        let (peer, bytes) = (Peer::decode(self.peer_bits()), value.size_like(Bytes(self.high_size)));
        Message { peer, tag: value.tag(), bytes, ..Message::on(CommId(high(self.lead))) }
    }

    /// The whole action.
    pub fn action(self, verb: Verb, request: RequestRef, value: TagAndSize) -> Action {
        let (operation, function) = (self.operation(), Function((self.lead >> 16) as u16));
        let (site, message) = (SiteId(high(self.address)), self.message(value));
        Action::Request(Request { verb, request, operation, function, site, message })
    }

    /// The words of that action for a [`Template`], with [`RequestRef::Back`], or with 0 for an unrecorded start.
    #[inline(always)]
    pub fn words(self, verb: Verb, back: u32) -> [u64; 4] {
        [
            self.lead | (verb as u64) << 9,
            self.peer_bits().into(),
            self.high_size,
            pair(high(self.address), back),
        ]
    }

    /// The same with [`RequestRef::Id`].
    pub fn long_words(self, verb: Verb, id: RequestId) -> [u64; 5] {
        let [lead, peer, size, detail] = self.words(verb, id.thread.0);
        [lead + 1, peer, size, detail, id.number]
    }

    /// Its fields as plain numbers.
    pub fn to_bits(self) -> [u64; 3] {
        [self.lead, self.address, self.high_size]
    }

    /// The same without the size.
    #[inline(always)]
    pub fn to_bits_but_size(self) -> [u64; 2] {
        [self.lead, self.address]
    }

    /// The reverse of [`to_bits`](Self::to_bits).
    pub fn from_bits([lead, address, high_size]: [u64; 3]) -> Self {
        Self { lead, address, high_size }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_words_are_those_of_the_action() {
        let (peer, bytes) = (Peer::Rank(CommRank(3)), Bytes(5 << 32 | 7));
        let message = Message { peer, tag: Tag(9), bytes, ..Message::on(CommId(4)) };
        let head = Head::new(Function::Irecv.large(), SiteId(6), 1);
        let (news, value) = (News::new(Operation::Receive, &message, head), TagAndSize::new(Tag(9), bytes));
        let id = RequestId { thread: ThreadId(2), number: 1 << 40 };

        let mut template = Template::default();
        template.set(head, &[]);
        let mut rewriter = template.rewrite_from(0);
        rewriter.push(news.words(Verb::Completed, 8));
        rewriter.push(news.long_words(Verb::Failed, id));
        rewriter.finish();
        let expected = [(Verb::Completed, RequestRef::Back(8)), (Verb::Failed, RequestRef::Id(id))];
        let expected = expected.map(|(verb, request)| news.action(verb, request, value));
        assert_eq!(Vec::from_iter(template.actions(&[value; 2])), expected);
        assert_eq!((news.message(value), News::from_bits(news.to_bits())), (message, news));
    }
}
