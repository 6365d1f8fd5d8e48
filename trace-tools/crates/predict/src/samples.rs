//! The costs seen in a trace on one link, by class of size, and the link that they describe.

use trace_replay::completion::ALWAYS_EAGER;

use super::stalls::{Mean, Times};
use crate::machine::{Band, Cost, Link, Quantity};

/// Sizes with the same highest bit share a class.
const CLASSES: usize = 65;
/// Up to this size its time is still mostly latency.
pub const SHORT: f64 = 4096.0;
/// What is assumed where a trace has only large messages, or no sender that waits.
const USUAL_LATENCY: f64 = 1000.0;
const USUAL_EAGER_LIMIT: u64 = 65_536;
/// A send that lasted this long before its receive was posted was waiting for it.
const DELAY: f64 = 2000.0;

#[derive(Clone, Default)]
pub struct Messages {
    bytes: Mean,
    /// From the start of the send to the end of a receive that waited.
    pub one_way: Times,
    /// From the later of send and receive to the end of either, and how often that was the receive.
    pub handshake: Times,
    late: Mean,
    pub started_send: Times,
    pub blocking_send: Times,
    pub receive: Times,
    /// The largest send that ended before its receive was posted.
    pub largest_eager: u64,
    /// The smallest that waited for it.
    smallest_delayed: Option<u64>,
}

impl Messages {
    #[inline]
    pub fn add_handshake(&mut self, time: f64, receive_is_late: bool) {
        self.handshake.add(time);
        self.late.add(receive_is_late.into());
    }

    #[inline]
    pub fn note_delay(&mut self, bytes: u64, delay: f64) {
        if bytes > ALWAYS_EAGER.0
            && delay > DELAY + 2.0 * self.blocking_send.so_far().get().unwrap_or(0.0).min(1e4)
        {
            self.smallest_delayed = Some(self.smallest_delayed.map_or(bytes, |smallest| smallest.min(bytes)));
        }
    }

    /// Gives a band the costs of these messages, if there were any.
    fn price(&self, band: &mut Band, eager: bool, latency: f64) {
        let Some(bytes) = self.bytes.get() else { return };
        let (one_way, send, fixed) = if eager {
            (self.one_way.usual().get(), self.started_send.usual().and(self.blocking_send.usual()), latency)
        } else {
            // Where the receive came last, the first of the three hops was over already.
            let unseen = latency * self.late.get().unwrap_or(0.0);
            (self.handshake.usual().get().map(|time| time + unseen), self.started_send.usual(), 3.0 * latency)
        };
        // Where no call waited for such a message, the time to take it in still bounds the bandwidth.
        let copied = self.receive.usual().get().filter(|_| bytes > SHORT).map(|time| fixed + time);
        if let Some(time) = one_way.or(copied) {
            band.set(Quantity::OneWay, cost(time, bytes, fixed));
        }
        for (quantity, times) in [(Quantity::Send, send), (Quantity::Receive, self.receive.usual())] {
            band.set(quantity, cost(times.get().unwrap_or(0.0), bytes, fixed));
        }
    }
}

/// Collectives of one kind and class of size.
#[derive(Clone, Default)]
struct Collectives {
    /// The time of a step where all ranks need one another, so that the replay keeps the stalls.
    mutual: Times,
    /// That of the others, whose stalls stay in their price.
    rooted: Mean,
    /// The bytes of a step.
    bytes: Mean,
}

impl Collectives {
    /// The bytes and the time of a step.
    fn step(&self) -> Option<(f64, f64)> {
        self.bytes.get().zip(self.mutual.usual().and(self.rooted).get())
    }
}

pub struct LinkSamples {
    messages: Vec<Messages>,
    collectives: Vec<[Collectives; Quantity::ALL.len()]>,
}

impl Default for LinkSamples {
    fn default() -> Self {
        Self { messages: vec![Messages::default(); CLASSES], collectives: vec![Default::default(); CLASSES] }
    }
}

fn class(bytes: u64) -> usize {
    (u64::BITS - bytes.leading_zeros()) as usize
}

/// The least of some times, each given after its bytes. Long messages alone say little about latency.
fn quickest(hops: impl Iterator<Item = (f64, f64)> + Clone) -> Option<f64> {
    let least = hops.clone().map(|(_, time)| time).min_by(f64::total_cmp)?;
    let has_short = hops.into_iter().any(|(bytes, _)| bytes <= SHORT);
    Some(if has_short { least } else { least.min(USUAL_LATENCY) })
}

/// A cost of `time` for `bytes`, of which at most `fixed` does not grow with them.
fn cost(time: f64, bytes: f64, fixed: f64) -> Cost {
    let fixed = if bytes < ALWAYS_EAGER.0 as f64 { time } else { fixed.min(time) };
    Cost { fixed, per_byte: (time - fixed) / bytes.max(1.0) }
}

impl LinkSamples {
    #[inline]
    pub fn messages(&mut self, bytes: u64) -> &mut Messages {
        let class = &mut self.messages[class(bytes)];
        class.bytes.add(bytes as f64);
        class
    }

    pub fn add_collective(&mut self, quantity: Quantity, ranks: u32, block: u64, time: f64, mutual: bool) {
        let (steps, blocks) = quantity.repeats(ranks);
        let sums = &mut self.collectives[class(block)][quantity as usize];
        sums.bytes.add(blocks * block as f64 / steps);
        match mutual {
            true => sums.mutual.add(time / steps),
            false => sums.rooted.add(time / steps),
        }
    }

    fn eager_limit(&self) -> u64 {
        let eager = self.messages.iter().map(|class| class.largest_eager).max().unwrap_or(0);
        let delayed =
            self.messages.iter().filter_map(|class| class.smallest_delayed).find(|bytes| *bytes > eager);
        delayed.map_or(USUAL_EAGER_LIMIT.max(eager), |delayed| delayed - 1)
    }

    /// The time of the quickest hop that was seen, unless nothing went over the link.
    fn latency(&self, eager_limit: u64) -> Option<f64> {
        let messages = self.messages.iter().filter_map(|class| {
            let bytes = class.bytes.get()?;
            let time = if bytes <= eager_limit as f64 {
                class.one_way.usual().get()?
            } else {
                class.handshake.usual().get()? / 3.0
            };
            Some((bytes, time))
        });
        let steps = self.collectives.iter().flatten().filter_map(Collectives::step);
        let receives =
            self.messages.iter().filter_map(|class| Some((f64::INFINITY, class.receive.usual().get()?)));
        quickest(messages).or_else(|| quickest(steps)).or_else(|| quickest(receives))
    }

    /// The link, unless nothing went over it.
    pub fn link(&self) -> Option<Link> {
        let eager_limit = self.eager_limit();
        let latency = self.latency(eager_limit)?;
        let empty_message = Cost { fixed: latency, per_byte: 0.0 };

        // A class of sizes that was not seen keeps the costs of the one below.
        let (mut band, mut bands) = (Band::new(0), Vec::<Band>::new());
        band.set(Quantity::OneWay, empty_message);
        // The times of messages that queued are among the samples already.
        band.set(Quantity::Gap, Cost::default());
        for (index, (messages, collectives)) in self.messages.iter().zip(&self.collectives).enumerate() {
            for (quantity, sums) in Quantity::ALL.into_iter().zip(collectives) {
                if let Some((bytes, time)) = sums.step() {
                    band.set(quantity, cost(time, bytes, latency));
                }
            }
            let smallest = if index == 0 { 0 } else { 1u64 << (index - 1) };
            // The eager limit may lie within the class.
            let beyond =
                eager_limit.checked_add(1).filter(|beyond| *beyond > smallest && class(*beyond) == index);
            for from in std::iter::once(smallest).chain(beyond) {
                messages.price(&mut band, from <= eager_limit, latency);
                if bands.last().is_none_or(|last| last.costs != band.costs) {
                    bands.push(Band { from, ..band.clone() });
                }
            }
        }
        // The first band defines the latency, even where empty messages took longer than others.
        bands[0].set(Quantity::OneWay, empty_message);
        Some(Link { eager_limit, bands })
    }
}
