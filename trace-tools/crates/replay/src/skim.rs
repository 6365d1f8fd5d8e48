//! Passes over calls that a client does not want to see. They are counted by shape, and take their turns together.

use trace_format::{Action, Bytes, Direction, Family, Nanos, Shape, Transfer, Verb};

use crate::{Envelope, Namer, Walk};

/// The calls that a client need not see: those that do nothing but begin or end short messages.
#[derive(Clone, Copy, Debug)]
pub struct Skim {
    /// They begin before this time.
    pub until: Nanos,
    /// No message is longer, and no receive has more room.
    pub longest: Bytes,
}

/// The counts of one skim. They are kept for the next, so that a short skim is quick in a block of many shapes.
#[derive(Default)]
pub(crate) struct Skimmer {
    /// By the shape's place in its block.
    counts: Vec<u32>,
    counted: Vec<usize>,
    /// The turns of the last skim.
    pub turns: Vec<(Direction, Envelope, u64)>,
}

fn transfer(action: &Action) -> Option<(Direction, &Transfer)> {
    match action {
        Action::Send(send) => Some((Direction::Out, send)),
        Action::Receive(receive) => Some((Direction::In, receive)),
        _ => None,
    }
}

impl Skim {
    #[inline(never)]
    fn covers(&self, shape: Shape<'_>, namer: &Namer<'_>) -> bool {
        let covers = |action: &Action| match transfer(action) {
            Some((direction, transfer)) => {
                transfer.message.bytes <= self.longest && namer.plain_envelope(direction, transfer).is_some()
            }
            None => match action {
                Action::Request(news) => news.verb != Verb::Partition,
                _ => matches!(action, Action::Received(_)),
            },
        };
        let family = shape.function.family();
        matches!(family, Family::PointToPoint | Family::Completion | Family::Request)
            && !shape.failed_poll
            && shape.actions.iter().all(covers)
    }
}

impl Skimmer {
    /// Walks up to the first call that `skim` does not cover, or to the end of the block.
    pub fn skim(&mut self, skim: Skim, walk: &mut Walk<'_>, namer: &Namer<'_>) {
        let Self { counts, counted, turns } = self;
        walk.pass(|block, cursor, timebase| {
            counts.resize(counts.len().max(block.shapes().len()), 0);
            let counts = &mut counts[..];
            let until = timebase.ticks_before(skim.until);
            block.pass_while(
                cursor,
                #[inline(always)]
                |shape, start| {
                    if start >= until {
                        return false;
                    }
                    if counts[shape] == 0 {
                        if !skim.covers(block.shape_at(shape), namer) {
                            return false;
                        }
                        counted.push(shape);
                    }
                    counts[shape] += 1;
                    true
                },
            );
            for shape in counted.drain(..) {
                let count = std::mem::take(&mut counts[shape]).into();
                for (direction, transfer) in block.shape_at(shape).actions.iter().filter_map(transfer) {
                    let envelope = namer.plain_envelope(direction, transfer);
                    turns.extend(envelope.map(|envelope| (direction, envelope, count)));
                }
            }
        });
    }
}
