use c_tests::simulate;
use trace_format::builder::TraceBuilder;
use trace_format::{Event, Ticks};
use trace_load::{Rank, synthetic};

use super::*;
use crate::{Client, Ended, Start, replay};

/// Counts the operations that end before a partner that they need has begun.
struct TooEarly(u64);

impl Client for TooEarly {
    type Stamp = ();
    type State = ();

    fn begin(&mut self, _: &Rank) {}

    fn stamp(&mut self, (): &mut (), _: &Event<'_>, _: &Start<'_>) {}

    fn leave(&mut self, (): &mut (), event: &Event<'_>, ended: Ended<'_, ()>) {
        self.0 +=
            ended.filter_map(|operation| operation.partner.last()).filter(|p| p.start > event.end).count()
                as u64;
    }
}

fn too_early(run: &Run) -> u64 {
    let mut count = TooEarly(0);
    replay(run, &mut count);
    count.0
}

fn on_own_hosts(trace: TraceBuilder) -> Run {
    synthetic(trace.each(|rank, r| r.host(&format!("node{rank}"))))
}

/// Two seconds ahead, and 50 parts per million fast.
fn skewed(time: u64) -> u64 {
    time + 2_000_000_000 + time / 20_000
}

/// Ten seconds with a message every tenth, which takes 2 µs; and an answer to each, if asked for.
fn conversation(clock: fn(u32, u64) -> u64, answers: bool) -> Run {
    on_own_hosts(TraceBuilder::ranks(2).each(|rank, r| {
        for time in (1..=100).map(|round| round * 100_000_000) {
            for (sender, time) in [(0, time), (1, time + 10_000)].into_iter().take(1 + usize::from(answers)) {
                r.at(clock(rank, time)..clock(rank, time + 2_000));
                if rank == sender {
                    r.send(1 - rank, 8)
                } else {
                    r.recv(1 - rank, 8)
                };
            }
        }
        r
    }))
}

#[test]
fn offset_and_drift_are_found_from_messages_both_ways() {
    let mut run = conversation(|rank, time| if rank == 1 { skewed(time) } else { time }, true);
    assert_eq!(too_early(&run), 100);
    let clocks = correct(&mut run);
    assert_eq!((too_early(&run), clocks.violation_ns), (0, Nanos(0)));
    assert!((clocks.hosts[1].drift_ppm + 50.0).abs() < 0.01, "{clocks:?}");
    assert!(clocks.uncertainty_ns.unwrap().0.abs_diff(2_000) < 10, "{clocks:?}");
    for time in [0, 10_000_000_000] {
        let [true_time, found] =
            [(0, time), (1, skewed(time))].map(|(rank, at)| run.ranks[rank].timebase.time(Ticks(at)));
        assert!(true_time.0.abs_diff(found.0) < 10, "{true_time} {found}");
    }
    assert_eq!(run.warnings(), [""; 0]);
}

#[test]
fn one_way_traffic_is_put_in_order_and_leaves_the_clocks_uncertain() {
    let mut run = conversation(|rank, time| if rank == 0 { skewed(time) } else { time }, false);
    assert_eq!(too_early(&run), 100);
    assert_eq!(correct(&mut run).uncertainty_ns, None);
    assert_eq!(too_early(&run), 0);
    assert!(run.warnings()[0].contains("wall clocks"));
}

#[test]
fn clocks_that_nothing_contradicts_are_left_alone() {
    let silent = on_own_hosts(TraceBuilder::ranks(2).each(|_, r| r.at(10..20).finalize()));
    for (mut run, uncertainty) in [(silent, None), (conversation(|_, time| time, true), Some(Nanos(2_000)))] {
        let before = run.ranks[1].timebase;
        assert_eq!(correct(&mut run).uncertainty_ns, uncertainty);
        assert_eq!(run.ranks[1].timebase, before);
    }
}

#[test]
fn barrier_orders_clocks_and_a_collective_without_data_does_not() {
    let trace = |barrier: bool| {
        on_own_hosts(TraceBuilder::ranks(3).each(|rank, r| {
            r.at(u64::from(rank) * 1_000_000..u64::from(rank) * 1_000_000 + 500);
            if barrier { r.barrier() } else { r.allreduce(0) }
        }))
    };
    let offsets =
        |barrier| Vec::from_iter(correct(&mut trace(barrier)).hosts.iter().map(|host| host.offset_ns));
    assert_eq!(offsets(true), [0, -1_000_000, -2_000_000]);
    assert_eq!(offsets(false), [0, 0, 0]);
}

#[test]
fn no_message_arrives_before_it_is_sent_in_random_runs() {
    for seed in 0..12 {
        let clock = |rank: u32, time: u64| {
            let mut rng = fastrand::Rng::with_seed(seed * 100 + u64::from(rank));
            rng.u64(..50_000_000) + time + time * rng.u64(..500) / 1_000_000
        };
        let mut run = on_own_hosts(simulate(seed, 2 + seed as u32, clock).0);
        assert!(too_early(&run) > 0);
        let clocks = correct(&mut run);
        assert_eq!((too_early(&run), clocks.violation_ns), (0, Nanos(0)), "seed {seed}");
    }
}

#[test]
fn ring_of_many_drifting_hosts_with_one_way_traffic_is_put_in_order() {
    let mut run = on_own_hosts(TraceBuilder::ranks(40).each(|rank, r| {
        let mut rng = fastrand::Rng::with_seed(rank.into());
        let (offset, ppm) = (rng.u64(..5_000_000), rng.u64(..40));
        let clock = |time: u64| offset + time + time * ppm / 1_000_000;
        for time in (1..=50).map(|round| round * 100_000_000) {
            r.at(clock(time)..clock(time + 2_000)).sendrecv((rank + 1) % 40, (rank + 39) % 40, 8);
        }
        r
    }));
    assert_eq!(correct(&mut run).violation_ns, Nanos(0));
    assert_eq!(too_early(&run), 0);
}

#[test]
fn clock_that_no_line_fits_is_reported() {
    let jumps = |rank, time| if rank == 1 && time > 5_050_000_000 { time + 1_000_000 } else { time };
    let mut run = conversation(jumps, true);
    assert!((100_000..1_000_000).contains(&correct(&mut run).violation_ns.0));
    assert!(run.warnings()[0].contains("do not run evenly"));
}

#[test]
fn a_sample_of_the_traffic_gives_nearly_the_same_clocks() {
    // Two hosts of 40 ranks. Each rank trades with its mirror image, and they all meet now and then.
    let run = synthetic(TraceBuilder::ranks(80).each(|rank, r| {
        let clock = |time| if rank >= 40 { skewed(time) } else { time };
        r.host(&format!("node{}", rank / 40));
        for time in (1..=100).map(|round| round * 100_000_000) {
            r.at(clock(time)..clock(time + 10)).send(79 - rank, 8);
            r.at(clock(time + 20)..clock(time + 2_000)).recv(79 - rank, 8);
            r.at(clock(time + 3_000)..clock(time + 50_000)).barrier();
        }
        r
    }));
    let plan = Plan::new(&run);
    let sample = Sample::of(&plan, 2);
    let walked = run.ranks.iter().filter(|rank| sample.walks(rank)).map(|rank| rank.id().0);
    assert_eq!(Vec::from_iter(walked), [0, 7, 32, 39, 40, 47, 72, 79]);
    let [all, sampled] = [None, Some(&sample)].map(|sample| {
        let mut bounds = Bounds::default();
        bounds.collect(&plan, &[Line::default(); 2], sample, &mut trace_load::exchange::Alone).unwrap();
        fit::lines(&bounds, 2, 0)[1]
    });
    assert!((sampled.drift + 50e-6).abs() < 1e-6);
    for time in [2e9, 12e9] {
        assert!((all.apply(time) - sampled.apply(time)).abs() < 1000.0);
    }
}
