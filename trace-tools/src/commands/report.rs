//! `trace-tools report`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use trace_base::atomic_file::OutputFile;
use trace_base::text::shell_word;
use trace_load::Filter;
use trace_render::page::{Page, html};

use super::Input;
use super::output::note;

const EXAMPLES: &str = "Examples:
  trace-tools report traces/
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
    #[command(flatten)]
    filter: Filter,
    #[command(flatten)]
    input: Input,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let file = OutputFile::create(&args.output, args.force || html::is_report(&args.output))?;
    let page = args.input.read(|run| Page::of(run, &args.filter, args.full))?;
    file.write(|out| html::write(&page, out))?;
    note(&format!("wrote {}. Open it in a browser; it needs no other file", shell_word(&args.output)));
    Ok(ExitCode::SUCCESS)
}
