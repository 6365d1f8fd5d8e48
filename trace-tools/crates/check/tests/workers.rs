//! Random runs that rely on buffering, race and leave messages over get one answer on any number of workers.

use std::collections::BTreeSet;

use fastrand::Rng;
use trace_check::{Kind, Options, check, check_shared};
use trace_format::builder::{RankBuilder, ReceiveFrom, TraceBuilder};
use trace_load::exchange::InMemory;
use trace_load::synthetic;

/// A run in which one rank at a time makes a call that a lenient MPI would let return.
struct Script {
    random: Rng,
    trace: TraceBuilder,
    now: u64,
    ranks: Vec<Progress>,
    /// The root of each broadcast that has begun.
    roots: Vec<u32>,
}

#[derive(Clone, Default)]
struct Progress {
    /// The sender and tag of each message on its way to the rank.
    inbox: Vec<(u32, i32)>,
    requests: Vec<usize>,
    broadcasts: usize,
}

impl Script {
    fn call(&mut self, rank: u32, line: u32, call: impl FnOnce(&mut RankBuilder) -> &mut RankBuilder) {
        self.now += 10;
        let trace = std::mem::replace(&mut self.trace, TraceBuilder::ranks(1));
        self.trace = trace.rank(rank, |r| call(r.line(line).at(self.now..self.now + 5)));
    }

    fn receive(&mut self, rank: u32, (from, tag): (u32, i32)) {
        let source = if self.random.u8(..3) == 0 { ReceiveFrom::Any(from) } else { from.into() };
        let (room, mut request) = (if self.random.u8(..30) == 0 { 4 } else { 8 }, None);
        match self.random.bool() {
            true => self.call(rank, 20 + tag as u32, |r| r.tag(tag).recv(source, room)),
            false => self.call(rank, 30 + tag as u32, |r| {
                request = Some(r.requests());
                r.tag(tag).irecv(source, room)
            }),
        }
        self.ranks[rank as usize].requests.extend(request);
    }

    fn broadcast(&mut self, rank: u32) {
        let own = &mut self.ranks[rank as usize];
        if own.broadcasts == self.roots.len() {
            self.roots.push(rank);
        }
        let root = self.roots[own.broadcasts];
        own.broadcasts += 1;
        self.call(rank, 40, |r| r.bcast(root, 8));
    }

    fn barrier(&mut self) {
        for rank in 0..self.ranks.len() as u32 {
            while self.ranks[rank as usize].broadcasts < self.roots.len() {
                self.broadcast(rank);
            }
            self.call(rank, 41, |r| r.barrier());
        }
    }

    fn step(&mut self) {
        let size = self.ranks.len() as u32;
        let (rank, peer, tag) = (self.random.u32(..size), self.random.u32(..size), self.random.i32(0..2));
        let own = &mut self.ranks[rank as usize];
        match self.random.u8(..40) {
            0..10 => {
                own.inbox.push((peer, tag));
                self.call(peer, 10 + tag as u32, |r| r.tag(tag).send(rank, 8));
            }
            10..14 if peer != rank && !own.inbox.contains(&(peer, tag)) => {
                self.receive(rank, (peer, tag));
                self.call(peer, 15, |r| r.tag(tag).ssend(rank, 8));
            }
            14..30 if !own.inbox.is_empty() => {
                let message = own.inbox.remove(self.random.usize(..own.inbox.len()));
                self.receive(rank, message);
            }
            30..36 if !own.requests.is_empty() => {
                let ended = own.requests.split_off(self.random.usize(..own.requests.len()));
                self.call(rank, 35, |r| r.waitall(ended));
            }
            36..38 => self.broadcast(rank),
            38 => self.barrier(),
            _ => {}
        }
    }
}

fn random_run(seed: u64) -> TraceBuilder {
    let size = 2 + seed as u32 % 5;
    let (trace, ranks) = (TraceBuilder::ranks(size), vec![Progress::default(); size as usize]);
    let mut script = Script { random: Rng::with_seed(seed), trace, now: 0, ranks, roots: Vec::new() };
    (0..20 + seed % 7 * 30).for_each(|_| script.step());
    script.barrier();
    script.trace
}

#[test]
fn findings_are_the_same_on_any_number_of_workers() {
    let (options, mut kinds) = (Options::default(), BTreeSet::new());
    for seed in 0..60 {
        let run = synthetic(random_run(seed));
        let alone = check(&run, &options);
        kinds.extend(alone.findings.iter().map(|finding| finding.kind));
        for workers in [2, 5] {
            let answers =
                InMemory::spread(workers, |exchange| check_shared(&run, &options, exchange).unwrap());
            let first = answers[0].as_ref().unwrap();
            assert_eq!(first.findings, alone.findings, "seed {seed}, {workers} workers");
        }
    }
    let expected = [
        Kind::Truncation,
        Kind::BufferingDeadlock,
        Kind::UnmatchedSend,
        Kind::RequestLeak,
        Kind::SynchronisationDeadlock,
        Kind::WildcardRace,
    ];
    assert!(kinds.is_superset(&expected.into()), "{kinds:?}");
}
