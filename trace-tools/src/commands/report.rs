//! `trace-tools report`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use trace_analysis::overview::{Folded, Overview, source};
use trace_base::embedded::inherit;
use trace_base::progress::Task;
use trace_check::{Check, Depth, Matches, Options, check};
use trace_load::{Filter, Run};
use trace_render::page::{Page, html};
use trace_replay::clocks::{self, Clocks};

use super::output::warn;
use super::page::{announce_page, reserve_page};
use super::{FilterArgs, Input};

/// About how often making a page reads each event, for the progress bar.
const PASSES: u64 = 8;
/// A replay holds some tens of kilobytes for each rank, so a wider run has only one at a time.
const MOST_RANKS_SIDE_BY_SIDE: usize = 30_000;

/// Finding every choice of every wildcard takes time by the square of their number. A run with more events has no
/// schedule in its page, unless it followed one.
const MOST_SCHEDULED_EVENTS: u64 = 10_000;
const MOST_MATCHES: usize = 200;
/// With so many, a page stays under 15 MB.
const MOST_CALLS: u64 = 2_500_000;

const EXAMPLES: &str = "Examples:
  trace-tools report traces/
  trace-tools report --source explored/1/run-2/traces/
  trace-tools report --since 10s --until 10.1s --ranks 0-31 --output detail.html";

/// All of it, in one page to open in a browser or send to a colleague
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The page to write. An earlier report there is replaced
    #[arg(long, short, value_name = "FILE", default_value = "report.html", value_hint = clap::ValueHint::FilePath)]
    output: PathBuf,
    /// Replace the output even if it is no report
    #[arg(long)]
    force: bool,
    /// Replay all of a huge run, and not only its beginning
    #[arg(long)]
    full: bool,
    /// The most single calls in the timeline. A larger run keeps them around what matters, and sums elsewhere
    #[arg(long, value_name = "N", default_value_t = MOST_CALLS, value_parser = clap::value_parser!(u64).range(1000..=20_000_000))]
    max_calls: u64,
    /// Put the lines of source around each site into the page
    #[arg(long)]
    source: bool,
    #[command(flatten)]
    filter: FilterArgs,
    #[command(flatten)]
    input: Input,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let file = reserve_page(&args.output, args.force)?;
    let filter = args.filter.get();
    args.input.read(|run| {
        let has_calls = !run.is_summary();
        let clocks = if has_calls { clocks::correct(run) } else { Clocks::default() };
        filter.check(run)?;
        let only_beginning = has_calls && !args.full && run.is_huge(run.event_count());
        let (overview, check) = analyse(run, &filter, only_beginning, args.max_calls)?;
        let matches = matches(run, &check);
        let mut page = Page::new(run, &filter, &clocks, overview, &check, matches.as_ref());
        if args.source {
            let excerpts = source::excerpts(run, &page.places()?);
            if excerpts.is_empty() {
                warn("no source is at hand. It takes a program built with -g, and its files where they were compiled");
            }
            page.sources = Some(excerpts);
        }
        page.partial().inspect(|text| warn(text));
        file.write(|out| html::write(&page, out))
    })?;
    announce_page(&args.output);
    Ok(ExitCode::SUCCESS)
}

/// The schedule that the run's wildcards followed, whether it was given one or not.
fn matches(run: &Run, check: &Check) -> Option<Matches> {
    let was_steered = run.header().settings.contains_key("MPITRACE_SCHEDULE");
    let cut_short = !run.is_complete() && !check.hangs;
    (run.has_all_events() && (was_steered || run.event_count() <= MOST_SCHEDULED_EVENTS))
        .then(|| Matches::of(run, cut_short, MOST_MATCHES))
}

/// The check is about the whole run, whatever the filter. It keeps only one core busy, so it runs beside as much
/// of the rest as memory allows.
fn analyse(run: &Run, filter: &Filter, only_beginning: bool, max_calls: u64) -> Result<(Overview, Check)> {
    let _task = Task::new("Making the page", PASSES * run.event_count());
    let depth = if only_beginning { Depth::Present } else { Depth::Quick };
    let check = || check(run, &Options { depth, opened: None });
    let fold = || Folded::of(run, filter, only_beginning);
    if run.ranks.len() <= MOST_RANKS_SIDE_BY_SIDE {
        let (check, overview) = beside(check, || fold()?.replay(max_calls));
        Ok((overview?, check))
    } else {
        let (check, folded) = beside(check, fold);
        Ok((folded?.replay(max_calls)?, check))
    }
}

/// Does two things at once, and neither on a thread of rayon's: a replay blocks its thread while it needs those.
fn beside<A: Send, B>(first: impl FnOnce() -> A + Send, second: impl FnOnce() -> B) -> (A, B) {
    std::thread::scope(|scope| {
        let (first, second) = (scope.spawn(inherit(first)), second());
        (first.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), second)
    })
}

#[cfg(test)]
mod tests {
    use trace_format::builder::TraceBuilder;
    use trace_load::exchange::InMemory;
    use trace_load::synthetic;

    use trace_format::Nanos;

    use super::*;

    fn page_data(run: &mut Run, filter: &Filter, only_beginning: bool) -> serde_json::Value {
        let clocks = clocks::correct(run);
        let (overview, check) = analyse(run, filter, only_beginning, MOST_CALLS).unwrap();
        serde_json::to_value(Page::new(run, filter, &clocks, overview, &check, None)).unwrap()
    }

    #[test]
    fn a_page_of_only_the_beginning_says_so() {
        let trace = TraceBuilder::ranks(2).each(|_, r| r.at(0..10).barrier().at(90..100).barrier());
        let (mut run, filter) = (synthetic(trace), Filter { until: Some(Nanos(50)), ..Filter::default() });
        let about = &page_data(&mut run, &filter, true)["about"];
        assert_eq!(about["replayed_until_ns"], 50);
        assert!(about["partial"].as_str().unwrap().contains("end at 50 ns"), "{about}");
        assert!(page_data(&mut run, &filter, false)["about"]["partial"].is_null());
    }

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
                page_data(&mut run, &Filter::default(), false)
            })
        });
        assert_eq!(shared["timeline"]["rows"].as_array().unwrap().len(), RANKS as usize);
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
            page_data(&mut run, &filter, false)
        });
        assert_eq!(stopped, whole);

        let filter = Filter { until: Some(Nanos(50_450)), stops: true, ..Filter::default() };
        let messages = trace_analysis::waits::analyse(&run, &filter).unwrap().matching.messages;
        assert!((200..4000).contains(&messages), "{messages} of 12,000");
    }
}
