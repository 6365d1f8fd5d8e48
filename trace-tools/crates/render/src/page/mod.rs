//! The contents of `report`: the other commands' answers, cut down to what one page can hold.
//!
//! `page/js/page.d.ts` in this crate declares the same values for the scripts that draw them.

mod about;
pub mod html;
mod iterations;
mod tables;
mod timeline;
mod waiting;

use std::collections::BTreeMap;

use serde::Serialize;
use trace_analysis::overview::{self, Overview, Traffic};
use trace_analysis::resources::MemoryOverTime;
use trace_analysis::waits::Pattern;
use trace_load::{Filter, Run};
use trace_replay::clocks::Clocks;

use crate::words::advice::Advice;
use crate::words::check::{Check, Finding};
use about::{About, LeftOut};
use iterations::Steps;
use tables::Profiles;
use timeline::Timeline;
use waiting::Waiting;

const MOST_FINDINGS: usize = 100;

/// All that a page shows.
#[derive(Serialize)]
pub struct Page<'a> {
    about: About,
    verdict: String,
    hangs: bool,
    findings: Vec<Finding<'a>>,
    /// The definition of each pattern of waiting, by its name.
    patterns: BTreeMap<&'static str, &'static str>,
    traffic: Traffic,
    memory: MemoryOverTime,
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

impl<'a> Page<'a> {
    /// The page for the answers about a run. Of the `run` itself it takes only the description and the warnings.
    pub fn new(
        run: &Run,
        filter: &Filter,
        clocks: &Clocks,
        overview: Overview,
        check: &'a trace_check::Check,
    ) -> Self {
        let mut left_out = LeftOut::default();
        let has_samples = run.ranks.iter().any(|rank| !rank.trace.samples.is_empty());
        let profiles = Profiles::of(overview.profiles, has_samples, &mut left_out);
        if overview.traffic.is_wide {
            left_out.add(match filter.ranks {
                Some(_) => "The matrix by rank has only the traffic among the chosen ranks.".into(),
                None => {
                    "The matrix sums neighbouring ranks. `trace-tools matrix --format csv` has each pair."
                        .into()
                }
            });
        }
        let replayed_until = overview.replayed.as_ref().and_then(|replayed| replayed.until);
        let replayed = Replayed::of(overview.replayed, &mut left_out);
        let Check { verdict, hangs, mut findings, not_checked, .. } = Check::new(check);
        left_out.cut(&mut findings, MOST_FINDINGS, "findings", "check");
        not_checked.into_iter().for_each(|text| left_out.add(format!("Not checked: {text}")));
        Self {
            about: About::of(run, filter, clocks, replayed_until, left_out),
            verdict,
            hangs,
            findings,
            patterns: Pattern::ALL.iter().map(|pattern| (pattern.name(), pattern.definition())).collect(),
            traffic: overview.traffic,
            memory: overview.memory,
            profiles,
            replayed,
        }
    }

    /// The sentence with which the page opens, if it has only the beginning of a huge run.
    pub fn partial(&self) -> Option<&str> {
        self.about.partial.as_deref()
    }
}

impl Replayed {
    fn of(answers: Option<overview::Replayed>, left_out: &mut LeftOut) -> Self {
        let Some(answers) = answers else {
            left_out.add("All that needs single calls: `MPITRACE_MODE=summary` keeps totals only.".into());
            return Self::default();
        };
        Self {
            advice: Some(Advice::new(answers.advice)),
            timeline: answers.timeline.map(|timeline| Timeline::of(timeline, left_out)),
            waiting: Some(Waiting::of(&answers.waits, left_out)),
            iterations: Steps::of(&answers.iterations, answers.searched_until, left_out),
        }
    }
}
