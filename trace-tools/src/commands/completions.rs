//! `trace-tools completions`.

use std::process::ExitCode;

use anyhow::Result;
use clap_complete::Shell;

use super::output::to_stdout;

const EXAMPLES: &str = "Examples:
  source <(trace-tools completions bash)
  trace-tools completions fish > ~/.config/fish/completions/trace-tools.fish";

/// Print a shell's completions for trace-tools
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Which shell
    #[arg(ignore_case = true)]
    shell: Shell,
}

pub fn run(args: Args, mut commands: clap::Command) -> Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut commands, "trace-tools", &mut script);
    to_stdout(|out| out.write_all(&script))?;
    Ok(ExitCode::SUCCESS)
}
