//! How the workers of a replay talk. Each owns a consecutive share of the ranks.

use std::ops::Range;
use std::sync::mpsc::{Receiver, Sender, channel};

use anyhow::Context;
use serde::Serialize;
use serde::de::DeserializeOwned;
use trace_base::embedded::inherit;
use trace_format::WorldRank;

/// One worker's end of an all-to-all exchange.
pub trait Exchange {
    /// This worker's number, from 0.
    fn worker(&self) -> usize;

    /// How many workers there are.
    fn workers(&self) -> usize;

    /// Sends the n-th parcel to the n-th worker, and gives what each has sent to this one.
    /// All workers call it together.
    fn swap(&mut self, parcels: Vec<Vec<u8>>) -> anyhow::Result<Vec<Vec<u8>>>;

    /// Asked before each exchange, even of a lone worker. An error ends the replay.
    fn go_on(&self) -> anyhow::Result<()> {
        Ok(())
    }
}

impl dyn Exchange + '_ {
    /// The ranks that this worker owns in a run of `size`.
    pub fn share(&self, size: u32) -> Range<u32> {
        let first = |worker: usize| (worker as u64 * u64::from(size)).div_ceil(self.workers() as u64) as u32;
        first(self.worker())..first(self.worker() + 1)
    }

    /// [`swap`](Exchange::swap) for values. This worker's own is not serialised.
    pub fn deal<T: Serialize + DeserializeOwned>(&mut self, mut values: Vec<T>) -> anyhow::Result<Vec<T>> {
        self.go_on()?;
        if self.workers() == 1 {
            return Ok(values);
        }
        let (own, config) = (self.worker(), bincode::config::standard());
        let mut parcels = Vec::with_capacity(values.len());
        for (worker, value) in values.iter().enumerate() {
            parcels.push(if worker == own {
                Vec::new()
            } else {
                bincode::serde::encode_to_vec(value, config)?
            });
        }
        for (worker, parcel) in self.swap(parcels)?.iter().enumerate().filter(|(worker, _)| *worker != own) {
            values[worker] = bincode::serde::decode_from_slice(parcel, config)?.0;
        }
        Ok(values)
    }

    /// Gives every worker each worker's value, in order.
    pub fn allgather<T: Clone + Serialize + DeserializeOwned>(&mut self, value: T) -> anyhow::Result<Vec<T>> {
        self.deal(vec![value; self.workers()])
    }
}

/// The worker that owns a rank.
#[inline]
pub fn owner(rank: WorldRank, size: u32, workers: usize) -> usize {
    (u64::from(rank.0) * workers as u64 / u64::from(size)) as usize
}

/// The only worker.
pub struct Alone;

impl Exchange for Alone {
    fn worker(&self) -> usize {
        0
    }

    fn workers(&self) -> usize {
        1
    }

    fn swap(&mut self, parcels: Vec<Vec<u8>>) -> anyhow::Result<Vec<Vec<u8>>> {
        Ok(parcels)
    }
}

/// A worker that is a thread of this process.
pub struct InMemory {
    worker: usize,
    outgoing: Vec<Sender<Vec<u8>>>,
    incoming: Vec<Receiver<Vec<u8>>>,
}

impl InMemory {
    /// How many threads pay for a replay of so many ranks. With few ranks each, they would spend
    /// their time on each other's messages.
    pub fn workers_for(ranks: usize) -> usize {
        (ranks / 1024).clamp(1, rayon::current_num_threads().min(8))
    }

    /// Does `work` on so many threads, and gives each one's result.
    pub fn spread<T: Send>(workers: usize, work: impl Fn(&mut dyn Exchange) -> T + Sync) -> Vec<T> {
        let mut ends: Vec<Self> =
            (0..workers).map(|worker| Self { worker, outgoing: Vec::new(), incoming: Vec::new() }).collect();
        for (from, to) in (0..workers).flat_map(|from| (0..workers).map(move |to| (from, to))) {
            let (sender, receiver) = channel();
            ends[from].outgoing.push(sender);
            ends[to].incoming.push(receiver);
        }
        std::thread::scope(|scope| {
            let work = &work;
            let threads: Vec<_> =
                ends.into_iter().map(|mut end| scope.spawn(inherit(move || work(&mut end)))).collect();
            let results = threads.into_iter().map(|thread| thread.join());
            results.map(|result| result.unwrap_or_else(|panic| std::panic::resume_unwind(panic))).collect()
        })
    }
}

impl Exchange for InMemory {
    fn worker(&self) -> usize {
        self.worker
    }

    fn workers(&self) -> usize {
        self.outgoing.len()
    }

    fn swap(&mut self, parcels: Vec<Vec<u8>>) -> anyhow::Result<Vec<Vec<u8>>> {
        const GONE: &str = "another worker has given up";
        for (sender, parcel) in self.outgoing.iter().zip(parcels) {
            sender.send(parcel).context(GONE)?;
        }
        self.incoming.iter().map(|receiver| receiver.recv().context(GONE)).collect()
    }
}
