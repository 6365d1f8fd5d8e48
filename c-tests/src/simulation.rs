//! Random legal runs as synthetic traces, whose true pairs are known from a simulation of MPI.

use std::collections::VecDeque;

use fastrand::Rng;
use trace_format::builder::{ReceiveFrom, TraceBuilder};

/// A call, by its rank and its start.
type Name = (u32, u64);

/// A run with messages, wildcards, collectives and checkpoints, and its pairs of messages. Each
/// rank's times pass through `clock`.
pub fn simulate(seed: u64, size: u32, clock: impl Fn(u32, u64) -> u64) -> (TraceBuilder, Vec<(Name, Name)>) {
    let (mut rng, mut trace, mut pairs) = (Rng::with_seed(seed), TraceBuilder::ranks(size), Vec::new());
    let mut now = vec![1_000u64; size as usize];
    // For each rank: the messages on their way to it, and its open receives with their sends' times.
    let mut flying = vec![VecDeque::<(u32, i32, u64)>::new(); size as usize];
    let mut open = vec![Vec::<(usize, u64)>::new(); size as usize];
    for step in 0.. {
        let ending = step >= 300;
        if ending && flying.iter().all(VecDeque::is_empty) && open.iter().all(Vec::is_empty) {
            break;
        }
        let rank = rng.u32(..size);
        let (own, start) = (rank as usize, now[rank as usize] + rng.u64(1..30_000));
        let at = |end: u64| clock(rank, start)..clock(rank, end);
        let mut end = start + rng.u64(1..2_000);
        trace = match rng.u32(if ending { 8..19 } else { 0..21 }) {
            0..8 => {
                let (to, tag) = (rng.u32(..size), rng.i32(0..3));
                flying[to as usize].push_back((rank, tag, start));
                trace.rank(rank, |r| r.line(10 + tag as u32).tag(tag).at(at(end)).send(to, 8))
            }
            8..15 if !flying[own].is_empty() => {
                let (from, tag, _) = flying[own][rng.usize(..flying[own].len())];
                let first = flying[own].iter().position(|sent| (sent.0, sent.1) == (from, tag));
                let (_, _, sent) = flying[own].remove(first.unwrap()).unwrap();
                let source = if rng.bool() { ReceiveFrom::Any(from) } else { from.into() };
                pairs.push(((rank, start), (from, sent)));
                trace.rank(rank, |r| {
                    if rng.bool() {
                        end = end.max(sent + rng.u64(100..900));
                        r.line(20).tag(tag).at(at(end)).recv(source, 8)
                    } else {
                        open[own].push((r.requests(), sent));
                        r.line(21).tag(tag).at(at(end)).irecv(source, 8)
                    }
                })
            }
            15..19 if !open[own].is_empty() => {
                rng.shuffle(&mut open[own]);
                let kept = rng.usize(..open[own].len());
                let done = open[own].split_off(kept);
                end = done.iter().fold(end, |end, (_, sent)| end.max(sent + rng.u64(100..900)));
                trace.rank(rank, |r| r.line(22).at(at(end)).waitall(done.iter().map(|(request, _)| *request)))
            }
            19 => trace.rank(rank, |r| if rng.bool() { r.checkpoint() } else { r.flush() }),
            20 if rng.u32(..3) == 0 => {
                let starts: Vec<u64> = now.iter().map(|now| now + rng.u64(1..30_000)).collect();
                let last = starts.iter().max().unwrap();
                now.fill_with(|| last + rng.u64(100..900));
                trace = trace.each(|rank, r| {
                    r.line(30)
                        .at(clock(rank, starts[rank as usize])..clock(rank, now[rank as usize]))
                        .allreduce(8)
                });
                continue;
            }
            _ => trace,
        };
        now[own] = end;
    }
    pairs.sort();
    (
        trace.each(|rank, r| {
            r.at(clock(rank, now[rank as usize] + 1)..clock(rank, now[rank as usize] + 2)).finalize()
        }),
        pairs,
    )
}
