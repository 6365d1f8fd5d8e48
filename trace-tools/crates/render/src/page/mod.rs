//! The contents of `report`: the other commands' answers, cut down to what one page can hold.
//!
//! `trace-tools/crates/render/page/js/page.d.ts` declares the same values for the scripts that draw them.

mod about;
pub mod html;
mod iterations;
mod tables;
mod timeline;
mod traffic;
mod waiting;

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;
use trace_analysis::advise::{Advice, advise};
use trace_analysis::iterations::{Measured, Request};
use trace_analysis::waits::Pattern;
use trace_base::progress::Task;
use trace_base::units;
use trace_check::Finding;
use trace_format::Nanos;
use trace_load::{Filter, Run};
use trace_replay::clocks;

use about::{About, LeftOut};
use iterations::Steps;
use tables::Profiles;
use timeline::{Layout, Recorder, Timeline};
use traffic::Traffic;
use waiting::Waiting;

const MOST_FINDINGS: usize = 100;
/// About how often making a page reads each event, for the progress bar.
const PASSES: u64 = 6;
/// A replay holds some tens of kilobytes for each rank.
const MOST_RANKS_SIDE_BY_SIDE: usize = 30_000;

/// About how many events of a huge run are replayed.
const REPLAYED_EVENTS: u64 = 15_000_000;

/// All that a page shows.
#[derive(Serialize)]
pub struct Page {
    about: About,
    verdict: String,
    hangs: bool,
    findings: Vec<Finding>,
    /// The definition of each pattern of waiting, by its name.
    patterns: BTreeMap<&'static str, &'static str>,
    traffic: Traffic,
    profiles: Profiles,
    #[serde(flatten)]
    replayed: Replayed,
}

/// The parts that need single calls, which a trace of totals lacks.
#[derive(Default, Serialize)]
struct Replayed {
    advice: Option<Advice>,
    timeline: Option<Timeline>,
    waiting: Option<Waiting>,
    iterations: Option<Steps>,
}

impl Page {
    /// Corrects the clocks, and analyses the calls that `filter` keeps. Findings are about the whole run.
    /// A huge run is replayed only in part, unless `full` is set.
    pub fn of(run: &mut Run, filter: &Filter, full: bool) -> Result<Self> {
        let has_calls = !run.is_summary();
        let clocks = has_calls.then(|| clocks::correct(run));
        let (run, mut left_out) = (&*run, LeftOut::default());
        filter.check(run)?;
        let _task = Task::new("Making the page", PASSES * run.event_count());
        let is_cut = has_calls && !full && run.is_huge(run.event_count());
        let replayed = if is_cut { beginning(run, filter) } else { filter.clone() };
        let until = iterations::end_of_search(run, &replayed);
        let fold = |left_out: &mut LeftOut| {
            let searched = Filter { until: until.or(replayed.until), ..replayed.clone() };
            let measure =
                || run.need_events().and_then(|()| Measured::of(run, &searched, &Request::default()));
            let measured = has_calls.then(measure).transpose()?;
            anyhow::Ok((Profiles::of(run, filter, left_out), Traffic::of(run, filter, left_out), measured))
        };
        let replay = |folded: Result<(_, _, Option<Measured<'_>>)>, left_out: &mut LeftOut| {
            let (profiles, traffic, measured) = folded?;
            let replayed =
                measured.map(|measured| Replayed::of(run, &replayed, (&measured, until), left_out));
            anyhow::Ok((profiles, traffic, replayed.transpose()?.unwrap_or_default()))
        };
        // The check keeps only one core busy, so it runs beside as much of the rest as memory allows.
        let depth = if is_cut { trace_check::Depth::Present } else { trace_check::Depth::Quick };
        let check = || trace_check::check(run, &trace_check::Options { depth, opened: None });
        let (mut check, rest) = if run.ranks.len() <= MOST_RANKS_SIDE_BY_SIDE {
            beside(check, || replay(fold(&mut left_out), &mut left_out))
        } else {
            let (check, folded) = beside(check, || fold(&mut left_out));
            (check, replay(folded, &mut left_out))
        };
        let (profiles, traffic, replayed) = rest?;
        if !has_calls {
            left_out.add("All that needs single calls: `MPITRACE_MODE=summary` keeps totals only.".into());
        }
        left_out.cut(&mut check.findings, MOST_FINDINGS, "findings", "check");
        check.not_checked.into_iter().for_each(|text| left_out.add(format!("Not checked: {text}")));
        Ok(Self {
            about: About::of(run, filter, clocks.as_ref(), left_out),
            verdict: check.verdict,
            hangs: check.hangs,
            findings: check.findings,
            patterns: Pattern::ALL.iter().map(|pattern| (pattern.name(), pattern.definition())).collect(),
            traffic,
            profiles,
            replayed,
        })
    }
}

/// Does two things at once, and neither on a thread of rayon's: a replay blocks its thread while it needs those.
fn beside<A: Send, B>(first: impl FnOnce() -> A + Send, second: impl FnOnce() -> B) -> (A, B) {
    std::thread::scope(|scope| {
        let (first, second) = (scope.spawn(first), second());
        (first.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), second)
    })
}

/// The filter for the part of a huge run that is replayed: as far as the user's own goes, or else its beginning.
fn beginning(run: &Run, filter: &Filter) -> Filter {
    let share = REPLAYED_EVENTS as f64 / run.event_count() as f64;
    let start =
        run.ranks.iter().map(|rank| rank.run_time().start).min().max(run.events_since()).max(filter.since);
    let until =
        filter.until.unwrap_or(start.unwrap_or_default() + Nanos((run.wall().0 as f64 * share) as u64));
    run.warn(format!(
        "this run is huge, so advice, timeline, waiting and iterations end at {}, and findings are about hangs only. \
         `report --full` has all, and takes several times as long",
        units::time(until)
    ));
    Filter { until: Some(until), stops: true, ..filter.clone() }
}

impl Replayed {
    /// One replay serves the advice, the waiting, the timeline and the iterations.
    fn of(
        run: &Run,
        filter: &Filter,
        (measured, until): (&Measured<'_>, Option<Nanos>),
        left_out: &mut LeftOut,
    ) -> Result<Self> {
        let layout = Layout::new(run, filter);
        let observe = || (Recorder::new(run, filter, &layout), measured.waiting());
        let (waits, advice, (recorder, in_steps)) = advise(run, filter, observe)?;
        let iterations = measured.answer(&in_steps);
        Ok(Self {
            advice: Some(advice),
            timeline: recorder.finish(left_out),
            waiting: Some(Waiting::of(&waits, left_out)),
            iterations: Steps::of(&iterations, until, left_out),
        })
    }
}

#[cfg(test)]
mod tests {
    use trace_format::builder::TraceBuilder;
    use trace_load::exchange::InMemory;
    use trace_load::synthetic;

    use super::*;

    #[test]
    fn a_wide_run_gives_the_same_page_on_one_thread_and_on_two() {
        const RANKS: u32 = 2048;
        let mut run = synthetic(TraceBuilder::ranks(RANKS).each(|rank, r| {
            r.line(1).at(0..0).init();
            for start in (0..4).map(|step| step * 1_000_000) {
                let ready = start + if rank == 1500 { 900_000 } else { 1000 + u64::from(rank) };
                r.line(2).at(ready..ready + 10).send((rank + 1) % RANKS, 8);
                r.line(3).at(ready + 20..start + 950_000).recv((rank + RANKS - 1) % RANKS, 8);
                r.line(4).at(start + 960_000..start + 1_000_000).allreduce(8);
            }
            r.line(5).at(4_000_000..4_000_000).finalize()
        }));
        let [alone, shared] = [1, 2].map(|threads| {
            rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
                assert_eq!(InMemory::workers_for(RANKS as usize), threads);
                serde_json::to_value(Page::of(&mut run, &Filter::default(), false).unwrap()).unwrap()
            })
        });
        assert_eq!(shared["timeline"]["arrows"].as_array().unwrap().len(), 4 * RANKS as usize);
        assert_eq!(shared["iterations"]["index"].as_array().unwrap().len(), 4);
        for (part, value) in alone.as_object().unwrap() {
            assert!(*value == shared[part], "{part} differs");
        }
    }

    #[test]
    fn a_replay_that_stops_after_the_window_gives_the_same_page() {
        let trace = TraceBuilder::ranks(4).each(|rank, r| {
            for start in (0..3000).map(|step| step * 1000) {
                let ready = start + 100 * u64::from(rank);
                r.line(2).at(ready..ready + 10).send((rank + 1) % 4, 8);
                r.line(3).at(ready + 20..start + 900).recv((rank + 3) % 4, 8);
                r.line(4).at(start + 900 + u64::from(rank)..start + 1000).allreduce(8);
            }
            r
        });
        let mut run = synthetic(trace);
        let [stopped, whole] = [true, false].map(|stops| {
            let filter = Filter { until: Some(Nanos(50_450)), stops, ..Filter::default() };
            serde_json::to_value(Page::of(&mut run, &filter, false).unwrap()).unwrap()
        });
        assert_eq!(stopped, whole);

        let filter = Filter { until: Some(Nanos(50_450)), stops: true, ..Filter::default() };
        let messages = trace_analysis::waits::analyse(&run, &filter, &mut ()).unwrap().matching.messages;
        assert!((200..4000).contains(&messages), "{messages} of 12,000");
    }
}
