//! The reading commands as another program uses them, which is the Python module.
//!
//! That program learns the commands and their options from [`methods`], and gives command lines to [`execute`].

use std::ffi::OsString;
use std::ops::ControlFlow;

use anyhow::{Context, Error, Result, anyhow};
use clap::{Arg, ArgAction, CommandFactory, Parser};
use serde::Serialize;
use serde_json::json;
use trace_convert::tables::Table;
use trace_render::text::Screen;

use super::listener::{self, Listener, Message};
use super::output::to_stdout;
use super::summary::{self, Advice};
use super::{Command, FilterArgs, Input, Output};

/// The reading commands. A row here makes a command a method in Python.
const READING: &[(&str, Gives)] = &[
    ("advise", Gives::List("advice")),
    ("check", Gives::List("findings")),
    ("diff", Gives::List("functions")),
    ("dump", Gives::Lines),
    ("efficiency", Gives::List("runs")),
    ("export", Gives::Files),
    ("info", Gives::List("progress")),
    ("iterations", Gives::List("iterations")),
    ("jobs", Gives::List("jobs")),
    ("matrix", Gives::List("cells")),
    ("place", Gives::List("placement")),
    ("predict", Gives::List("by_rank")),
    ("profile", Gives::List("rows")),
    ("report", Gives::Files),
    ("scale", Gives::List("runs")),
    ("waits", Gives::List("patterns")),
    ("watch", Gives::List("states")),
];

/// What a method's answer is.
#[derive(Clone, Copy, Serialize)]
#[serde(tag = "kind", content = "field", rename_all = "lowercase")]
enum Gives {
    /// A JSON object, with the main list in this field.
    List(&'static str),
    /// A JSON object for each row.
    Lines,
    /// Batches of rows.
    Batches,
    /// Nothing but the files that it writes.
    Files,
}

/// A command line as a function.
#[derive(Serialize)]
pub struct Method {
    name: String,
    /// How the command line begins.
    words: Vec<&'static str>,
    about: String,
    gives: Gives,
    /// Whether it reads any number of folders, and not one.
    takes_several: bool,
    options: Vec<Parameter>,
}

/// An option of a command.
#[derive(Serialize)]
struct Parameter {
    long: String,
    help: String,
    /// Such as `N` or `TIME`. A flag has none.
    value_name: Option<String>,
    choices: Vec<String>,
    repeats: bool,
    required: bool,
    /// Whether it applies to JSON too.
    suits_json: bool,
}

#[derive(Parser)]
#[command(name = "trace-tools")]
enum Request {
    /// Says which run the arguments choose
    Open(Input),
    /// Sums up a run
    Summary(Input),
    /// Streams a table
    Rows {
        #[arg(long, hide = true)]
        table: String,
        #[command(flatten)]
        filter: FilterArgs,
        #[command(flatten)]
        input: Input,
    },
    #[command(flatten)]
    Command(Box<Command>),
}

/// The reading commands, and the streams of rows.
pub fn methods() -> Vec<Method> {
    let mut requests = Request::command();
    requests.build();
    let find = |name| requests.find_subcommand(name).expect("READING names commands");
    let commands = READING.iter().map(|&(name, gives)| Method::of(find(name), vec![name], gives));
    let stream = |table: Table| Method {
        // `waits` is the command, which sums them.
        name: if table == Table::Waits { "wait_states" } else { table.name() }.into(),
        about: format!("The table of {}, in batches", table.name()),
        ..Method::of(find("rows"), vec!["rows", "--table", table.name()], Gives::Batches)
    };
    commands.chain(Table::ALL.map(stream)).collect()
}

impl Method {
    fn of(command: &clap::Command, words: Vec<&'static str>, gives: Gives) -> Self {
        let is_shown =
            |arg: &&Arg| !arg.is_hide_set() && !["help", "format"].contains(&arg.get_id().as_str());
        let options = command.get_arguments().filter(is_shown);
        Self {
            name: command.get_name().into(),
            words,
            about: command.get_about().map(ToString::to_string).unwrap_or_default(),
            gives,
            takes_several: command.get_positionals().any(repeats),
            options: options.filter_map(|arg| Parameter::of(command, arg)).collect(),
        }
    }
}

impl Parameter {
    fn of(command: &clap::Command, arg: &Arg) -> Option<Self> {
        let value_name = arg.get_value_names().and_then(<[_]>::first);
        let excludes_format =
            command.get_arg_conflicts_with(arg).iter().any(|other| other.get_id() == "format");
        Some(Self {
            long: arg.get_long()?.into(),
            help: arg.get_help().map(ToString::to_string).unwrap_or_default(),
            value_name: value_name.filter(|_| arg.get_action().takes_values()).map(ToString::to_string),
            choices: arg.get_possible_values().iter().map(|value| value.get_name().into()).collect(),
            repeats: repeats(arg),
            required: arg.is_required_set(),
            suits_json: !excludes_format && arg.get_id() != "top",
        })
    }
}

fn repeats(arg: &Arg) -> bool {
    matches!(arg.get_action(), ArgAction::Append)
}

/// Runs a command line, without the program's name. All that it would print goes to `listener`.
pub fn execute(words: Vec<OsString>, listener: Listener) -> Result<()> {
    let request = Request::try_parse_from(std::iter::once("trace-tools".into()).chain(words));
    let request = request.map_err(without_usage)?;
    listener::with(listener, || match request {
        Request::Open(input) => open(&input),
        Request::Summary(input) => sum_up(&input),
        Request::Rows { table, filter, input } => stream(&table, &filter, &input),
        Request::Command(command) => command.run().map(drop),
    })
}

/// What clap says is wrong, without its advice on typing the command.
fn without_usage(error: clap::Error) -> Error {
    let text = error.to_string();
    anyhow!("{}", text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default())
}

fn open(input: &Input) -> Result<()> {
    let facts = input.read(|run| {
        Ok(json!({
            "folder": std::path::absolute(&run.folder)?.into_os_string().into_encoded_bytes(),
            "number": run.index + 1,
            "program": run.program(),
            "ranks": run.size,
            "wall_ns": run.wall(),
        }))
    })?;
    to_stdout(|out| writeln!(out, "{facts}"))
}

fn sum_up(input: &Input) -> Result<()> {
    input.read(|run| {
        to_stdout(|out| {
            let mut screen = Screen::new(out, Output::default().style());
            summary::explain(run, Advice::With, &mut screen);
            screen.finish()
        })
    })
}

fn stream(name: &str, filter: &FilterArgs, input: &Input) -> Result<()> {
    let table =
        Table::ALL.into_iter().find(|table| table.name() == name).context("there is no such table")?;
    let filter = filter.get();
    input.read_calls(&filter, |run| {
        listener::tell(Message::Fields(table.fields()))?;
        table.stream(
            run,
            &filter,
            Table::BATCH_ROWS,
            &mut |batch| match listener::tell(Message::Batch(batch)) {
                Ok(()) => ControlFlow::Continue(()),
                Err(_) => ControlFlow::Break(()),
            },
        )
    })?;
    Ok(())
}
