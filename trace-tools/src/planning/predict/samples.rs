//! The costs seen in a trace on one link, by class of size, and the link that they describe.

use crate::planning::machine::{Band, Cost, Link, Quantity};

/// Sizes with the same highest bit share a class.
const CLASSES: usize = 65;
/// Up to this size a message's bytes cost next to nothing, and no MPI makes its sender wait.
const SMALL: u64 = 256;
/// What is assumed where a trace has only large messages, or no sender that waits.
const USUAL_LATENCY: f64 = 1000.0;
const USUAL_EAGER_LIMIT: u64 = 65_536;
/// A send that lasted this long before its receive was posted was waiting for it.
const DELAY: f64 = 2000.0;

#[derive(Clone, Copy, Default)]
pub struct Mean {
    sum: f64,
    count: f64,
}

impl Mean {
    #[inline]
    pub fn add(&mut self, value: f64) {
        (self.sum, self.count) = (self.sum + value, self.count + 1.0);
    }

    #[inline]
    pub fn and(self, other: Self) -> Self {
        Self { sum: self.sum + other.sum, count: self.count + other.count }
    }

    #[inline]
    pub fn get(self) -> Option<f64> {
        (self.count > 0.0).then(|| self.sum / self.count)
    }
}

#[derive(Clone, Default)]
pub struct Messages {
    bytes: Mean,
    /// From the start of the send to the end of a receive that waited.
    pub one_way: Mean,
    /// From the later of send and receive to the end of either, and how often that was the receive.
    pub handshake: Mean,
    late: Mean,
    pub started_send: Mean,
    pub blocking_send: Mean,
    pub receive: Mean,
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
        if bytes > SMALL && delay > DELAY + 2.0 * self.blocking_send.get().unwrap_or(0.0).min(1e4) {
            self.smallest_delayed = Some(self.smallest_delayed.map_or(bytes, |smallest| smallest.min(bytes)));
        }
    }
}

/// The sums of collectives' times, and of how often they pay the fixed cost and the cost of a byte.
#[derive(Clone, Copy, Default)]
struct Collectives {
    time: f64,
    steps: f64,
    bytes: f64,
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

fn least(values: impl Iterator<Item = f64>) -> Option<f64> {
    values.min_by(f64::total_cmp)
}

/// A cost of `time` for `bytes`, of which at most `fixed` does not grow with them.
fn cost(time: f64, bytes: f64, fixed: f64) -> Cost {
    let fixed = if bytes < SMALL as f64 { time } else { fixed.min(time) };
    Cost { fixed, per_byte: (time - fixed) / bytes.max(1.0) }
}

impl LinkSamples {
    #[inline]
    pub fn messages(&mut self, bytes: u64) -> &mut Messages {
        let class = &mut self.messages[class(bytes)];
        class.bytes.add(bytes as f64);
        class
    }

    pub fn add_collective(&mut self, quantity: Quantity, ranks: u32, block: u64, time: f64) {
        let ((steps, blocks), sums) =
            (quantity.repeats(ranks), &mut self.collectives[class(block)][quantity as usize]);
        *sums = Collectives {
            time: sums.time + time,
            steps: sums.steps + steps,
            bytes: sums.bytes + blocks * block as f64,
        };
    }

    fn eager_limit(&self) -> u64 {
        let eager = self.messages.iter().map(|class| class.largest_eager).max().unwrap_or(0);
        let delayed =
            self.messages.iter().filter_map(|class| class.smallest_delayed).find(|bytes| *bytes > eager);
        delayed.map_or(USUAL_EAGER_LIMIT.max(eager), |delayed| delayed - 1)
    }

    /// The link, unless nothing went over it.
    pub fn link(&self) -> Option<Link> {
        let eager_limit = self.eager_limit();
        // No hop takes longer than the quickest kind of message needs for one.
        let hop = |class: &Messages| {
            let bytes = class.bytes.get()?;
            let time =
                if bytes <= eager_limit as f64 { class.one_way.get()? } else { class.handshake.get()? / 3.0 };
            Some(if bytes <= 16.0 * SMALL as f64 { time } else { time.min(USUAL_LATENCY) })
        };
        let steps = self.collectives.iter().flatten().filter(|sums| sums.steps > 0.0);
        let step = |sums: &Collectives| {
            let time = sums.time / sums.steps;
            if sums.bytes / sums.steps <= SMALL as f64 { time } else { time.min(USUAL_LATENCY) }
        };
        let overheads =
            self.messages.iter().filter_map(|class| class.receive.get().map(|time| time.min(USUAL_LATENCY)));
        let latency = least(self.messages.iter().filter_map(hop))
            .or_else(|| least(steps.map(step)))
            .or_else(|| least(overheads))?;

        let mut band = Band::new(0);
        band.set(Quantity::OneWay, Cost { fixed: latency, per_byte: 0.0 });
        // The times of messages that queued are among the samples already.
        band.set(Quantity::Gap, Cost::default());
        let mut bands = vec![band.clone()];
        for (index, (class, collectives)) in self.messages.iter().zip(&self.collectives).enumerate() {
            let (from, bytes) =
                (if index == 0 { 0 } else { 1u64 << (index - 1) }, class.bytes.get().unwrap_or(0.0));
            for (quantity, sums) in
                Quantity::ALL.into_iter().zip(collectives).filter(|(_, sums)| sums.steps > 0.0)
            {
                band.set(quantity, cost(sums.time / sums.steps, sums.bytes / sums.steps, latency));
            }
            // The eager limit may lie within the class.
            let beyond =
                eager_limit.checked_add(1).filter(|beyond| *beyond > from && self::class(*beyond) == index);
            for from in std::iter::once(from).chain(beyond) {
                let eager = from <= eager_limit;
                let handshake =
                    class.handshake.get().map(|time| time + latency * class.late.get().unwrap_or(0.0));
                let (one_way, send) = match eager {
                    true => (class.one_way.get(), class.started_send.and(class.blocking_send)),
                    false => (handshake, class.started_send),
                };
                let fixed = if eager { latency } else { 3.0 * latency };
                let times = [
                    (Quantity::OneWay, one_way),
                    (Quantity::Send, send.get()),
                    (Quantity::Receive, class.receive.get()),
                ];
                for (quantity, time) in times {
                    match time {
                        Some(time) => band.set(quantity, cost(time, bytes, fixed)),
                        None if quantity != Quantity::OneWay && bytes > 0.0 => {
                            band.set(quantity, Cost::default())
                        }
                        None => {}
                    }
                }
                // The first band holds the latency, so empty messages that took longer share the next.
                if from > 0
                    && bands.last().is_none_or(|last| *last != Band { from: last.from, ..band.clone() })
                {
                    bands.push(Band { from, ..band.clone() });
                } else if from == 0 {
                    bands[0] = band.clone();
                    bands[0].set(Quantity::OneWay, Cost { fixed: latency, per_byte: 0.0 });
                }
            }
        }
        Some(Link { eager_limit, bands })
    }
}
