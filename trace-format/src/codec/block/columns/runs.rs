//! Tight loops for the usual runs of records. Each stops at the first record that it cannot take.

use std::array::from_fn;

use super::{COMMON, Filling};
use crate::Ticks;
use crate::codec::block::shapes::encode_variant;
use crate::codec::block::varint::Pen;
use crate::codec::segment::{self, MAX_SHAPES, Record, SeenShape};

/// How many brief calls are taken at once.
const RUN: usize = 32;

/// The first LEB128 byte of a number.
#[inline(always)]
fn first_byte(time: u16) -> u8 {
    (time & 0x7F | if time >= 0x80 { 0x80 } else { 0 }) as u8
}

/// Writes the second bytes of the times that have one, in the order of their events.
#[inline(always)]
fn put_tails(gaps: [u16; RUN], lengths: [u16; RUN], tails: &mut Pen<'_>) {
    let pairs: [[u8; 2]; RUN] = from_fn(|at| [(gaps[at] >> 7) as u8, (lengths[at] >> 7) as u8]);
    let (seconds, room) = (pairs.as_flattened(), &mut tails.buffer[tails.length..][..2 * RUN]);
    if seconds.iter().copied().min() > Some(0) {
        room.copy_from_slice(seconds);
        tails.length += 2 * RUN;
        return;
    }
    // Each is written, and the next overwrites it if it is zero. That takes no branch.
    let mut count = 0;
    for &second in seconds {
        room[count % (2 * RUN)] = second;
        count += usize::from(second != 0);
    }
    tails.length += count;
}

impl Filling<'_> {
    /// Takes short calls, for as long as the block has used their shapes.
    #[inline(never)]
    pub(super) fn repeats(&mut self) {
        loop {
            self.brief_runs();
            if self.run_of_repeats() < RUN {
                break;
            }
        }
    }

    /// Takes whole runs of them whose shapes are common, and whose times are two bytes at most. These
    /// loops become vector instructions.
    fn brief_runs(&mut self) {
        fn runs(column: &mut [u8]) -> &mut [[u8; RUN]] {
            column.as_chunks_mut().0
        }
        let (mut count, mut elapsed) = (0, 0);
        let times =
            runs(&mut self.gaps[self.events..]).iter_mut().zip(runs(&mut self.durations[self.events..]));
        let places = runs(&mut self.order.buffer[self.order.length..]).iter_mut().zip(times);
        for (words, (order, (gaps, lengths))) in self.rest.as_chunks::<RUN>().0.iter().zip(places) {
            let all_bits = words.iter().fold(0, |bits, word| bits | word);
            if !segment::times_fit(all_bits, 2) {
                break;
            }
            order
                .iter_mut()
                .zip(words)
                .for_each(|(code, &word)| *code = self.common[usize::from(word as u16)]);
            if order.iter().copied().min() == Some(0) {
                break;
            }
            order.iter().for_each(|&code| self.repeated[usize::from(code)] += 1);
            let wide_gaps = from_fn(|at| 2 * segment::split_short_call(words[at]).1 as u16);
            let wide_lengths = from_fn(|at| segment::split_short_call(words[at]).2 as u16);
            (*gaps, *lengths) =
                (from_fn(|at| first_byte(wide_gaps[at])), from_fn(|at| first_byte(wide_lengths[at])));
            if !segment::times_fit(all_bits, 1) {
                put_tails(wide_gaps, wide_lengths, &mut self.tails);
            }
            // No field carries into the next: the shapes are cut off, and the times are small.
            let (_, gap, length) = segment::split_short_call(words.iter().map(|word| word & !0xFFFF).sum());
            (count, elapsed) = (count + RUN, elapsed + gap + length);
        }
        self.order.length += count;
        self.skip(count, count, elapsed);
    }

    /// Takes up to one run of them, whatever their shapes and times, and says how many.
    fn run_of_repeats(&mut self) -> usize {
        let (mut count, mut elapsed) = (0, 0);
        let times = self.gaps[self.events..].iter_mut().zip(&mut self.durations[self.events..]);
        let (seen, kinds) = (&self.seen[..], &mut self.coder.kinds[..]);
        self.order.with(|order| {
            self.tails.with(|tails| {
                for (&word, (gap_byte, length_byte)) in self.rest.iter().zip(times).take(RUN) {
                    let (number, gap, length) = segment::split_short_call(word);
                    let Some(shape) = seen.get(usize::from(number)).filter(|it| it.in_block != 0) else {
                        break;
                    };
                    order.put(shape.in_block.into());
                    kinds[shape.kind as usize].events += 1;
                    (*gap_byte, *length_byte) = (tails.split(2 * gap), tails.split(length));
                    (count, elapsed) = (count + 1, elapsed + gap + length);
                }
            });
        });
        self.skip(count, count, elapsed);
        count
    }

    /// Moves past so many words, which held `count` calls.
    fn skip(&mut self, words: usize, count: usize, elapsed: u64) {
        (self.rest, self.time) = (&self.rest[words..], Ticks(self.time.0.wrapping_add(elapsed)));
        self.events += count;
    }

    /// Takes new shapes, for as long as each is followed by its short call.
    #[inline(never)]
    pub(super) fn novelties(&mut self) {
        while let Some((Record::Shape(words), width)) = segment::parse(self.rest, Ticks(0))
            && let Some((&call, after)) = self.rest[width..].split_first()
            && let (number, gap, length) = segment::split_short_call(call)
            && usize::from(number) == self.seen.len()
            && usize::from(number) < MAX_SHAPES
            && self.events < self.gaps.len()
        {
            let shape = self.first_use(number, self.next_shape(words), words);
            self.order.byte(0);
            self.seen.push(shape);
            self.coder.kinds[shape.kind as usize].events += 1;
            self.times(2 * gap, length);
            (self.rest, self.time) = (after, Ticks(self.time.0.wrapping_add(gap + length)));
        }
    }

    /// The same for new variants of templates that the block has used, once its common shapes are settled.
    #[inline(never)]
    pub(super) fn variations(&mut self) {
        let (segment, first) = (self.segment, self.seen.len());
        let (mut at, mut elapsed) = (segment.len() - self.rest.len(), 0);
        let (heads, kinds) = (self.coder.heads(), &mut self.coder.kinds[..]);
        let (seen, variants, mut in_block) =
            (&mut *self.seen, &mut self.variants[..], self.used.len() as u32);
        let mut shapes = Pen { buffer: &mut *self.shapes.buffer, length: self.shapes.length };
        let times = self.gaps[self.events..].iter_mut().zip(&mut self.durations[self.events..]);
        let most = if self.used.len() < COMMON { 0 } else { MAX_SHAPES - first };
        for (gap_byte, length_byte) in times.take(most) {
            let Some((template, new, call)) = segment::variant_and_call(&segment[at..]) else { break };
            let (number, gap, length) = segment::split_short_call(call);
            let Some(Some(previous)) = variants.get_mut(usize::from(template)) else { break };
            if usize::from(number) != seen.len() || previous.length as usize != new.len() {
                break;
            }
            in_block += 1;
            encode_variant(heads, in_block - previous.in_block, previous.body(segment), new, &mut shapes);
            *previous = SeenShape { offset: at as u32 + 1, in_block, ..*previous };
            kinds[previous.kind as usize].events += 1;
            seen.push(*previous);
            (*gap_byte, *length_byte) = (self.tails.split(2 * gap), self.tails.split(length));
            (at, elapsed) = (at + new.len() + 2, elapsed + gap + length);
        }
        let count = seen.len() - first;
        self.shapes.length = shapes.length;
        self.used.extend(first as u16..seen.len() as u16);
        self.order.buffer[self.order.length..][..count].fill(0);
        self.order.length += count;
        self.skip(at + self.rest.len() - segment.len(), count, elapsed);
    }
}
