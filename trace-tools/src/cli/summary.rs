//! The few lines with which `run` ends.

use anyhow::Result;

use super::Input;
use crate::analysis::info::info;
use crate::analysis::profile::{Key, profile};
use crate::load::Filter;
use crate::report::{Screen, Top, shell_word};
use crate::units;

/// Sums up a run that has just ended, and says what to type next.
pub fn print(input: &Input, screen: &mut Screen<'_>) -> Result<()> {
    let run = input.open()?;
    let profile = profile(&run, &Filter::default(), &[Key::Function]);
    screen.blank();
    screen.heading(format!("mpitrace: {}. {}", profile.headline, profile.verdict()));
    screen.style.top = Some(Top(5));
    profile.rows_table(screen, 5);
    let ended_badly = run.ranks.iter().any(|rank| !rank.is_complete());
    if ended_badly {
        screen.blank();
        info(&run).progress_table(screen);
    }
    screen.blank();
    run.warnings().iter().for_each(|text| super::output::warn(text));

    let size = units::bytes(run.ranks.iter().map(|rank| rank.trace.size).sum());
    let folder = shell_word(&input.folder());
    let which =
        if run.index + 1 == run.runs.len() { String::new() } else { format!(" --run {}", run.index + 1) };
    screen.line(format!("The trace is in {folder} ({size}). Next:"));
    let commands = if ended_badly { ["check", "info", "profile"] } else { ["profile", "waits", "report"] };
    commands.iter().for_each(|command| screen.raw(&format!("  trace-tools {command} {folder}{which}")));
    Ok(())
}
