//! The `trace-tools` command.

fn main() -> std::process::ExitCode {
    trace_tools::commands::main()
}
