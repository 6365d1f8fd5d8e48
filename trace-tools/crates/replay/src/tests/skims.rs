//! A client that skims learns the same as one that sees every call.

use c_tests::simulate;

use super::*;

/// It has no interest in the messages of every other window of this length.
const WINDOW: u64 = 200_000;

#[derive(Default)]
struct Sampler {
    lister: Lister,
    skims: bool,
    calls: usize,
}

fn is_left_out(time: Nanos) -> bool {
    time.0 / WINDOW % 2 == 1
}

impl Client for Sampler {
    type Stamp = ();
    type State = ();

    fn begin(&mut self, _: &Rank) {}

    fn interest(&mut self, (): &mut (), event: &Event<'_>, start: &Start<'_>) -> Interest {
        let is_message = matches!(start.role, Role::Send | Role::Receive);
        if is_message && is_left_out(event.start) { Interest::Turn } else { Interest::Full }
    }

    fn skim(&self, left: &Event<'_>) -> Option<Skim> {
        let until = Nanos((left.end.0 / WINDOW + 1) * WINDOW);
        (self.skims && is_left_out(left.end)).then_some(Skim { until, longest: Bytes(8) })
    }

    fn stamp(&mut self, (): &mut (), _: &Event<'_>, _: &Start<'_>) {}

    fn leave(&mut self, (): &mut (), event: &Event<'_>, ended: Ended<'_, ()>) {
        self.calls += 1;
        self.lister.leave(&mut (), event, ended);
    }
}

#[test]
fn skimmed_calls_take_their_turns() {
    for seed in 0..12 {
        let run = synthetic(simulate(seed, 2 + seed as u32 % 3, |_, time| time).0);
        let [seeing, skimming] = [false, true].map(|skims| {
            let mut sampler = Sampler { skims, ..Sampler::default() };
            replay(&run, &mut sampler);
            sampler.lister.pairs.sort();
            sampler
        });
        assert_eq!(skimming.lister.pairs, seeing.lister.pairs, "seed {seed}");
        assert!(skimming.calls < seeing.calls, "seed {seed}");
    }
}
