//! The contents of `report`: the other commands' answers, cut down to what one page can hold.
//!
//! `trace-tools/page/js/page.d.ts` declares the same values for the scripts that draw them.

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

use crate::analysis::advise::{Advice, advise};
use crate::analysis::check::{self, Finding};
use crate::analysis::iterations::{Request, iterations_with};
use crate::analysis::waits::Pattern;
use crate::load::{Filter, Rank, Run};
use crate::matching::clocks;
use crate::progress::Task;
use about::{About, LeftOut};
use iterations::Steps;
use tables::Profiles;
use timeline::{Recorder, Timeline};
use traffic::Traffic;
use waiting::Waiting;

const MOST_FINDINGS: usize = 100;
/// About how often making a page reads each event, for the progress bar.
const PASSES: u64 = 6;
/// A replay holds some tens of kilobytes for each rank.
const MOST_RANKS_SIDE_BY_SIDE: usize = 30_000;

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
    pub fn of(run: &mut Run, filter: &Filter) -> Result<Self> {
        let has_calls = !run.is_summary();
        let clocks = has_calls.then(|| clocks::correct(run));
        let (run, mut left_out) = (&*run, LeftOut::default());
        filter.check(run)?;
        let _task =
            Task::new("Making the page", PASSES * run.ranks.iter().map(Rank::event_count).sum::<u64>());
        let profiles = Profiles::of(run, filter, &mut left_out);
        let traffic = Traffic::of(run, filter, &mut left_out);

        // A replay keeps one core busy, so the two go side by side where memory allows.
        let check = || check::check(run, &check::Options::default());
        let mut replay = || has_calls.then(|| Replayed::of(run, filter, &mut left_out)).transpose();
        let (mut check, replayed) = match run.ranks.len() <= MOST_RANKS_SIDE_BY_SIDE {
            true => rayon::join(check, replay),
            false => (check(), replay()),
        };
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
            replayed: replayed?.unwrap_or_default(),
        })
    }
}

impl Replayed {
    /// One replay serves the advice, the waiting, the timeline and the iterations.
    fn of(run: &Run, filter: &Filter, left_out: &mut LeftOut) -> Result<Self> {
        run.need_events()?;
        let (mut recorder, mut advised) = (Recorder::new(run, filter), None);
        let until = iterations::end_of_search(run, filter);
        let searched = Filter { until: until.or(filter.until), ..filter.clone() };
        let iterations = iterations_with(run, &searched, &Request::default(), |_, in_steps| {
            advised = Some(advise(run, filter, &mut (&mut recorder, in_steps))?);
            Ok(())
        })?;
        let (waits, advice) = match advised {
            Some(advised) => advised,
            None => advise(run, filter, &mut recorder)?,
        };
        Ok(Self {
            advice: Some(advice),
            timeline: recorder.finish(left_out),
            waiting: Some(Waiting::of(&waits, left_out)),
            iterations: Steps::of(&iterations, until, left_out),
        })
    }
}
