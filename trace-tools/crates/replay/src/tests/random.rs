//! Random legal runs, whose true pairs are known from a simulation of MPI.

use c_tests::simulate;
use fastrand::Rng;
use trace_load::exchange::InMemory;

use super::*;

#[test]
fn pairs_are_those_of_the_simulation_on_any_number_of_workers() {
    for seed in 0..12 {
        let (trace, truth) = simulate(seed, 2 + seed as u32 % 6, |_, time| time);
        let run = synthetic(trace);
        let found = pairs_of(&Plan::new(&run));
        assert!(truth.iter().all(|&(receive, send)| found.contains(&(receive, Ok(send)))), "seed {seed}");
        for workers in [2, 5] {
            let shares = InMemory::spread(workers, |exchange| {
                let mut lister = Lister::default();
                let tally =
                    Plan::shared(&run, exchange).unwrap().replay_shared(&mut lister, exchange).unwrap();
                assert_eq!((tally.messages, tally.unreceived), (truth.len() as u64, 0));
                lister.pairs
            });
            let mut spread = shares.concat();
            spread.sort();
            assert_eq!(spread, found, "seed {seed}, {workers} workers");
        }
    }
}

#[test]
fn no_choice_of_checkpoints_gives_a_different_pair() {
    let mut settled = 0;
    for seed in 0..40 {
        let (trace, truth) = simulate(seed, 3, |_, time| time);
        let run = synthetic(trace);
        let choose = |rank: &Rank| {
            Rng::with_seed(seed + u64::from(rank.id().0)).choice(0..rank.trace.checkpoints.len())
        };
        for (receive, send) in pairs_of(&Plan::from_checkpoints(&run, choose)) {
            if let (Ok(send), Some(pair)) = (send, truth.iter().find(|pair| pair.0 == receive)) {
                assert_eq!(send, pair.1, "seed {seed}");
                settled += 1;
            }
        }
    }
    assert!(settled > 500, "{settled}");
}
