use trace_format::builder::TraceBuilder;
use trace_format::{Phase, RegionId};
use trace_load::synthetic;

use super::*;
use crate::{Code, Site};

fn samples(traces: impl IntoIterator<Item = TraceBuilder>) -> Vec<Sample> {
    traces.into_iter().map(|trace| Sample::of(&synthetic(trace)).unwrap()).collect()
}

/// Rank 1 waits for a message that is sent at `late`. Every site is `shift` lines further down.
fn message(late: u64, bytes: u64, shift: u32) -> TraceBuilder {
    TraceBuilder::ranks(2)
        .rank(0, |r| r.line(10 + shift).at(late..late + 10).send(1, bytes))
        .rank(1, |r| r.line(12 + shift).at(0..late + 10).recv(0, bytes))
        .each(|_, r| r.line(14 + shift).at(late + 10..late + 100).barrier())
}

/// One rank that calls a barrier so often from each line.
fn barriers(lines: &[(u32, u64)]) -> TraceBuilder {
    let calls = lines.iter().flat_map(|&(line, calls)| (0..calls).map(move |_| line));
    TraceBuilder::ranks(1)
        .rank(0, |r| calls.zip(0..).fold(r, |r, (line, at)| r.line(line).at(at..at + 1).barrier()))
}

#[test]
fn a_later_and_larger_message_shows_in_every_list() {
    let changes = diff(&samples([message(900, 8, 0)]), &samples([message(1900, 808, 5)]), Some(0.1));
    assert_eq!((changes.change_ns, changes.change, changes.failed), (1000, 1.0, true));
    let function = &changes.functions[0];
    let pattern = &changes.patterns.as_ref().unwrap()[0];
    assert_eq!((function.key.function, function.time.change_ns), ("MPI_Recv", 500));
    assert_eq!((pattern.key.pattern, pattern.time.change_ns), ("late_sender", 500));
    assert_eq!((changes.sites.len(), changes.matrix.len(), changes.matrix[0].change_bytes), (3, 1, 800));
}

#[test]
fn moved_sites_pair_up_around_a_new_one() {
    let old = samples([barriers(&[(10, 3), (20, 50), (30, 7)])]);
    let new = samples([barriers(&[(20, 3), (25, 400), (30, 50), (44, 7)])]);
    let line = |site: &Site| site.location.line.unwrap();
    let rows = diff(&old, &new, None).sites;
    let pairs: BTreeMap<_, _> =
        rows.iter().map(|row| (line(&row.key.site), row.key.old_site.as_ref().map(line))).collect();
    assert_eq!(pairs, BTreeMap::from([(20, Some(10)), (25, None), (30, Some(20)), (44, Some(30))]));
}

#[test]
fn paths_and_counters_tell_the_callers_of_one_site_apart() {
    let run = |slow: u64| {
        TraceBuilder::ranks(1).rank(0, |r| {
            r.stack(&["main", "solve", "meet"], RegionId::NONE)
                .counted("page-faults", 5, 0)
                .at(0..10)
                .barrier();
            r.stack(&["main", "output", "meet"], RegionId::NONE).counted("page-faults", slow, 0);
            r.at(20..20 + slow).barrier()
        })
    };
    let changes = diff(&samples([run(30)]), &samples([run(100)]), None);
    let paths =
        Vec::from_iter(changes.paths.iter().map(|row| (row.key.path[1].as_str(), row.time.change_ns)));
    assert_eq!(paths, [("output", 70), ("solve", 0)]);
    let counter = &changes.counters[0];
    assert_eq!((counter.counter.as_str(), &counter.counts[..]), ("page-faults", &[35, 105][..]));
    assert!(matches!(&counter.parts[0].code, Code::Before(path) if path.path[1] == "output"));
}

#[test]
fn one_disturbed_repeat_does_not_fail_the_gate() {
    let runs = |times: [u64; 3]| samples(times.map(|late| message(late, 8, 0)));
    let changes = diff(&runs([880, 900, 960]), &runs([930, 9000, 950]), Some(0.1));
    assert_eq!((changes.change_ns, changes.within_noise, changes.failed), (50, Some(true), false));
}

#[test]
fn a_run_that_died_early_does_not_pass_for_a_fast_one() {
    let killed = message(100, 8, 0).rank(1, |r| r.ending(Phase::Running));
    let (old, new) = (samples([message(900, 8, 0)]), samples([killed]));
    assert!(diff(&old, &new, Some(0.1)).failed && !diff(&old, &new, None).failed);
}
