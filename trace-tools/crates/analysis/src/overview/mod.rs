//! The answers that `report` shows, from as few passes as they allow: first the folds, then one replay.
//! A run with too many calls for the timeline takes a second, for the detail around what the first has found.

mod extent;
pub mod source;
pub mod timeline;
mod traffic;

use anyhow::Result;
use trace_format::Nanos;
use trace_load::{Filter, Run};

use crate::advise::{Advice, advise_observed};
use crate::efficiency::{Factors, RunEfficiency};
use crate::iterations::{Iterations, Measured, Request};
use crate::profile::{Key, Profile, profiles};
use crate::resources::MemoryOverTime;
use crate::threads::{ParallelRegion, Threads};
use crate::waits::{self, Waits};
use timeline::{Census, Layout, Longest, Recorder, Timeline};
pub use traffic::Traffic;

const PROFILES: [&[Key]; 11] = [
    &[Key::Function],
    &[Key::Site],
    &[Key::Rank],
    &[Key::Host],
    &[Key::Thread],
    &[Key::Comm],
    &[Key::Region],
    &[Key::Size],
    &[Key::Line],
    &[Key::DataFile],
    &[Key::Path],
];

/// A run from every side.
pub struct Overview {
    /// The profile by each of several keys, and last by path.
    pub profiles: Vec<Profile>,
    /// The matrices.
    pub traffic: Traffic,
    /// The ranks' memory.
    pub memory: MemoryOverTime,
    /// What needs single calls, unless the trace has totals only.
    pub replayed: Option<Replayed>,
}

/// The answers of one replay.
pub struct Replayed {
    /// When the replay ended, if it had only the beginning of a huge run.
    pub until: Option<Nanos>,
    /// Who waits.
    pub waits: Waits,
    /// What to fix.
    pub advice: Advice,
    /// How well the ranks use the time.
    pub efficiency: Factors,
    /// OpenMP's parallel regions.
    pub parallel_regions: Vec<ParallelRegion>,
    /// The timeline, unless there are no calls.
    pub timeline: Option<Timeline>,
    /// The time steps.
    pub iterations: Iterations,
    /// When the search for the time steps ended, if there were too many calls to search all.
    pub searched_until: Option<Nanos>,
}

/// An overview without its replay, which takes more memory than the rest.
pub struct Folded<'a> {
    run: &'a Run,
    overview: Overview,
    /// The calls to replay.
    filter: Filter,
    until: Option<Nanos>,
    searched_until: Option<Nanos>,
    /// Whether the caller has chosen a time.
    has_window: bool,
    measured: Option<Measured<'a>>,
}

impl<'a> Folded<'a> {
    /// Sums the calls that `filter` keeps, on corrected clocks. With `only_beginning`, the replay will stop early.
    pub fn of(run: &'a Run, filter: &Filter, only_beginning: bool) -> Result<Self> {
        let until = only_beginning.then(|| extent::end_of_replay(run, filter));
        let replayed =
            Filter { until: until.or(filter.until), stops: filter.stops || only_beginning, ..filter.clone() };
        let searched_until = extent::end_of_search(run, &replayed);
        let mut measured = None;
        if !run.is_summary() {
            run.need_events()?;
            let searched = Filter { until: searched_until.or(replayed.until), ..replayed.clone() };
            measured = Some(Measured::of(run, &searched, &Request::default())?);
        }
        let overview = Overview {
            profiles: profiles(run, filter, &PROFILES),
            traffic: Traffic::of(run, filter),
            memory: MemoryOverTime::of(run, filter),
            replayed: None,
        };
        Ok(Self {
            run,
            overview,
            filter: replayed,
            until,
            searched_until,
            has_window: filter.has_window(),
            measured,
        })
    }

    /// Completes the overview. Its timeline has `room` for about so many single calls.
    pub fn replay(self, room: u64) -> Result<Overview> {
        let Self { run, overview, filter, until, searched_until, has_window, measured } = self;
        let Some(measured) = measured else { return Ok(overview) };
        let census = Census::of(run, &filter);
        let whole = Layout::whole(run, &filter, &census, room);
        let own_waiting = has_window.then(|| measured.replay_waiting(&filter)).transpose()?;
        let iterations_with = |waiting| measured.answer(own_waiting.as_ref().unwrap_or(&waiting));
        let (waits, advice, iterations, timeline) = match &whole {
            Some(layout) => {
                let observers = || (Recorder::new(run, &filter, layout), measured.waiting());
                let (waits, advice, (recorder, waiting)) = advise_observed(run, &filter, observers)?;
                (waits, advice, iterations_with(waiting), recorder.finish())
            }
            None => {
                let observers = || (Longest::default(), measured.waiting());
                let (waits, advice, (longest, waiting)) = advise_observed(run, &filter, observers)?;
                let iterations = iterations_with(waiting);
                let layout = Layout::focused(run, &filter, &census, room, &longest.finish(), &iterations);
                let (_, recorder) = waits::observe(run, &filter, |_| Recorder::new(run, &filter, &layout))?;
                (waits, advice, iterations, recorder.finish())
            }
        };
        // The advice is about all the calls of the chosen ranks and times, whatever their names.
        let has_names = !Filter { ranks: None, since: None, until: None, ..filter.clone() }.is_empty();
        let efficiency = if has_names { RunEfficiency::of(run, &filter)?.factors } else { advice.efficiency };
        let parallel_regions = Threads::of(run, &filter).regions();
        let replayed = Replayed {
            until,
            waits,
            advice,
            efficiency,
            parallel_regions,
            timeline,
            iterations,
            searched_until,
        };
        Ok(Overview { replayed: Some(replayed), ..overview })
    }
}
