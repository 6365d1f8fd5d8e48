//! Call paths and wrappers in synthetic traces.

use std::sync::Arc;

use trace_format::builder::{RankBuilder, TraceBuilder};
use trace_format::*;

use super::{CallPath, Symbols};
use crate::synthetic;

/// A stack written as `main:9 solve:4 sum:2`, outermost first. A function named `lib_*` is a package's.
fn stack(text: &str) -> Site {
    let frame = |word: &str| {
        let (function, line) = word.split_once(':').unwrap();
        let file = if function.starts_with("lib_") { "/v/site-packages/pkg/io.py" } else { "app.py" };
        Frame::Source { function: function.into(), file: file.into(), line: line.parse().unwrap() }
    };
    Site { frames: text.split(' ').rev().map(frame).collect(), ..Site::default() }
}

fn from<'a>(rank: &'a mut RankBuilder, text: &str) -> &'a mut RankBuilder {
    rank.site(stack(text))
}

/// The paths of a run that has these stacks.
fn paths(through: &str, stacks: &[&str]) -> Vec<Arc<CallPath>> {
    let mut run = synthetic(
        TraceBuilder::ranks(1).rank(0, |r| stacks.iter().fold(r, |r, text| from(r, text).at(1..1).barrier())),
    );
    run.symbols = Symbols::new(Vec::new(), through.parse().unwrap());
    (1..=stacks.len() as u32).map(|site| run.path(&run.ranks[0], SiteId(site)).clone()).collect()
}

fn labels(through: &str, stacks: &[&str]) -> Vec<String> {
    paths(through, stacks)
        .iter()
        .map(|path| path.label.replace(" app.py", "").replace(" io.py", ""))
        .collect()
}

#[test]
fn a_site_with_one_path_is_no_wrapper() {
    assert_eq!(labels("", &["main:9 solve:4", "main:8 solve:5"]), ["solve:4", "solve:5"]);
}

#[test]
fn a_shared_site_names_the_line_where_most_callers_meet() {
    let stacks = [
        "main:1 a:1 sum:1 reduce:1",
        "main:2 a:1 sum:1 reduce:1",
        "main:3 b:1 sum:1 reduce:1",
        "main:4 c:1 sum:1 reduce:1",
        "main:5 d:1 max:1 reduce:1",
    ];
    let users = ["a", "a", "b", "c", "max"].map(|user| format!("reduce:1 from {user}:1"));
    assert_eq!(labels("", &stacks), users);
    let callers = |path: &Arc<CallPath>| Vec::from_iter(path.callers.iter().map(|it| it.caller.clone()));
    assert_eq!(callers(&paths("", &stacks)[0]), ["sum", "a", "main"]);
}

#[test]
fn a_packages_site_names_the_programs_call_even_if_it_is_the_only_one() {
    let stacks = ["main:9 save:4 lib_open:1 lib_sync:2", "main:9 save:4 lib_open:3 lib_sync:2"];
    assert_eq!(labels("", &stacks), ["lib_sync:2 from save:4"; 2]);
    assert_eq!(labels("", &stacks[..1]), ["lib_sync:2 from save:4"]);
}

#[test]
fn the_depths_of_a_recursion_are_one_use() {
    let stacks = ["main:9 sort:2", "main:9 sort:3 sort:2", "main:9 sort:3 sort:3 sort:2"];
    assert_eq!(labels("", &stacks), ["sort:2 from main:9"; 3]);
}

#[test]
fn through_moves_the_site_and_keeps_the_path() {
    let stacks = ["main:9 save:4 lib_open:1 lib_sync:2"];
    for globs in ["lib_*", "pkg", "io.py", "lib_open, lib_sync"] {
        assert_eq!(labels(globs, &stacks), ["save:4"], "{globs}");
    }
    assert_eq!(labels("*", &stacks), ["lib_sync:2"]);
    assert_eq!(paths("lib_*", &stacks)[0].frames.len(), 4);
}
