//! The answers that `report` shows, from as few passes as they allow: first the folds, then one replay.

mod extent;
pub mod timeline;
mod traffic;

use anyhow::Result;
use trace_format::Nanos;
use trace_load::{Filter, Run};

use crate::advise::{Advice, advise_observed};
use crate::iterations::{Iterations, Measured, Request};
use crate::profile::{Key, Profile, profiles};
use crate::resources::MemoryOverTime;
use crate::waits::Waits;
use timeline::{Layout, Recorder, Timeline};
pub use traffic::Traffic;

const PROFILES: [&[Key]; 7] = [
    &[Key::Function],
    &[Key::Site],
    &[Key::Rank],
    &[Key::Comm],
    &[Key::Region],
    &[Key::DataFile],
    &[Key::Path],
];

/// A run from every side.
pub struct Overview {
    /// The profile by function, site, rank, communicator, region and file, and last by path.
    pub profiles: Vec<Profile>,
    /// The matrices and the sizes.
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
        Ok(Self { run, overview, filter: replayed, until, searched_until, measured })
    }

    /// Completes the overview.
    pub fn replay(self) -> Result<Overview> {
        let Self { run, overview, filter, until, searched_until, measured } = self;
        let Some(measured) = measured else { return Ok(overview) };
        let layout = Layout::new(run, &filter);
        let observers = || (Recorder::new(run, &filter, &layout), measured.waiting());
        let (waits, advice, (recorder, waiting)) = advise_observed(run, &filter, observers)?;
        let (timeline, iterations) = (recorder.finish(), measured.answer(&waiting));
        let replayed = Replayed { until, waits, advice, timeline, iterations, searched_until };
        Ok(Overview { replayed: Some(replayed), ..overview })
    }
}
