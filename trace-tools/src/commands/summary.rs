//! The few lines with which `run` and a site's epilog end a job.

use trace_analysis::advise::advise;
use trace_analysis::info::info;
use trace_analysis::profile::{Key, profile};
use trace_base::text::shell_word;
use trace_base::units;
use trace_load::{Filter, Run};
use trace_render::text::advise::briefly;
use trace_render::text::info::progress_table;
use trace_render::text::profile::{rows_table, verdict};
use trace_render::text::{Screen, Top};
use trace_render::words;
use trace_replay::clocks;

/// Advice on more events than this would keep an allocation idle for over ten seconds or so.
const QUICK: u64 = 50_000_000;

/// Whether to look for what to fix, which takes a replay.
#[derive(Clone, Copy, PartialEq)]
pub enum Advice {
    With,
    Without,
}

/// Sums up a run that has just ended, and says what to type next.
pub fn print(run: &mut Run, wanted: Advice, screen: &mut Screen<'_>) {
    explain(run, wanted, screen);
    screen.blank();
    for text in &run.warnings() {
        super::output::warn(text);
    }

    let size = units::bytes(run.ranks.iter().map(|rank| rank.trace.size).sum());
    let folder = shell_word(&run.folder);
    let which =
        if run.index + 1 == run.runs.len() { String::new() } else { format!(" --run {}", run.index + 1) };
    screen.line(format!("The trace is in {folder} ({size}). Next:"));
    let commands = match (ended_badly(run), run.is_summary()) {
        (true, _) => ["check", "info", "profile"],
        (_, true) => ["matrix", "profile", "info"],
        _ => ["advise", "profile", "report"],
    };
    for command in &commands {
        screen.raw(&format!("  trace-tools {command} {folder}{which}"));
    }
}

/// Says where the time goes, and what to fix or where the ranks stopped.
pub fn explain(run: &mut Run, wanted: Advice, screen: &mut Screen<'_>) {
    let profile = profile(run, &Filter::default(), &[Key::Function]);
    screen.blank();
    screen.heading(format!("mpitrace: {}. {}", profile.headline, verdict(&profile)));
    screen.style.top = Some(Top(5));
    rows_table(&profile, screen, 5);
    if ended_badly(run) {
        screen.blank();
        progress_table(&info(run), screen);
    } else if !run.is_summary() && wanted == Advice::With {
        advice(run, screen);
    }
}

fn ended_badly(run: &Run) -> bool {
    run.ranks.iter().any(|rank| !rank.is_complete())
}

fn advice(run: &mut Run, screen: &mut Screen<'_>) {
    screen.blank();
    if run.event_count() > QUICK {
        return screen
            .line("The trace is large, so the search for what to fix is left to `trace-tools advise`.");
    }
    clocks::correct(run);
    match run.need_events().and_then(|()| advise(run, &Filter::default())) {
        Ok(advice) => briefly(&words::advice::Advice::new(advice), screen, 3),
        Err(error) => run.warn(format!("{error:#}")),
    }
}
