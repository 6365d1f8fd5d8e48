//! `trace-tools watch`.

use std::process::ExitCode;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;
use crossterm::event::{self, Event, KeyCode, KeyModifiers};
use trace_base::units;
use trace_check::{Check, Depth, Options, check};
use trace_format::Nanos;
use trace_load::Run;
use trace_render::text::{Format, Render, Screen, Snapshot};
use trace_render::words;

use super::full_screen::FullScreen;
use super::{Input, Output};

const ABOUT: &str = "Examples:
  trace-tools watch traces/
  trace-tools watch traces/ --once --format csv

It works from any node that sees the trace folder, and waits for a job that has not started.
Without a terminal it prints one snapshot. The arrow keys scroll, and q leaves.";

/// What is each rank doing now?
#[derive(clap::Args)]
#[command(after_help = ABOUT)]
pub struct Args {
    /// Print one snapshot, even on a terminal
    #[arg(long)]
    once: bool,
    /// The time between two looks. A large job gets more
    #[arg(long, value_name = "TIME", default_value = "1s", value_parser = units::parse_duration)]
    interval: Nanos,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    output: Output,
}

/// The job as it is, or why there is none to show.
type Look = Result<Check>;

pub fn run(args: Args) -> Result<ExitCode> {
    let is_live = !args.once && args.output.format == Format::Table && args.output.style().terminal;
    if is_live {
        trace_base::progress::show(false);
        let looks = keep_looking(args.input, Duration::from(args.interval));
        if let Some(Ok(last)) = show(&looks, &args.output)? {
            args.output.print(&words::check::Check::new(&last))?;
        }
    } else {
        let opened = SystemTime::now();
        let now = args.input.read(|run| Ok(present(run, opened)))?;
        args.output.print(&Snapshot(words::check::Check::new(&now)))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn present(run: &Run, opened: SystemTime) -> Check {
    check(run, &Options { depth: Depth::Present, opened: Some(opened) })
}

/// Reads on a thread of its own, so that the keys work while a large trace is being opened.
fn keep_looking(input: Input, interval: Duration) -> Receiver<Look> {
    let (sender, looks) = mpsc::channel();
    std::thread::spawn(move || {
        loop {
            let (began, opened) = (Instant::now(), SystemTime::now());
            if sender.send(input.open().map(|run| present(&run, opened))).is_err() {
                return;
            }
            // The file system is shared with the job, so at most a quarter of the time goes into reading.
            std::thread::sleep(interval.max(began.elapsed() * 3).max(Duration::from_millis(100)));
        }
    });
    looks
}

/// Shows each look until the user leaves or a job that ran has ended. Gives the last.
fn show(looks: &Receiver<Look>, output: &Output) -> Result<Option<Look>> {
    let full_screen = FullScreen::enter()?;
    let mut latest = None;
    let mut has_run = false;
    let mut first = 0usize;
    let mut is_stale = true;
    loop {
        for look in looks.try_iter() {
            let running = look.as_ref().ok().map(|check| check.running);
            if has_run && running == Some(false) {
                return Ok(Some(look));
            }
            (latest, has_run, is_stale) = (Some(look), has_run || running == Some(true), true);
        }
        if std::mem::take(&mut is_stale) {
            first = full_screen.draw(&text(latest.as_ref(), output), first)?;
        }
        if !event::poll(Duration::from_millis(100))? {
            continue;
        }
        is_stale = true;
        let Event::Key(key) = event::read()? else { continue };
        match key.code {
            KeyCode::Char('q' | 'Q') | KeyCode::Esc => return Ok(latest),
            KeyCode::Char('c' | 'd') if key.modifiers == KeyModifiers::CONTROL => return Ok(latest),
            KeyCode::Up | KeyCode::Char('k') => first = first.saturating_sub(1),
            KeyCode::Down | KeyCode::Char('j') => first += 1,
            KeyCode::PageUp => first = first.saturating_sub(20),
            KeyCode::PageDown | KeyCode::Char(' ') => first += 20,
            _ => {}
        }
    }
}

fn text(look: Option<&Look>, output: &Output) -> String {
    let mut bytes = Vec::new();
    let mut screen = Screen::new(&mut bytes, output.style());
    match look {
        Some(Ok(check)) => words::check::Check::new(check).table(&mut screen),
        Some(Err(why)) => screen.line(format!("Waiting for a job: {why:#}")),
        None => screen.line("Reading the trace"),
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
