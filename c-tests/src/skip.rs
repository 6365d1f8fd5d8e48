//! Reports a test that cannot run here. Rust's harness has no such outcome, and would call it passed in silence.

use std::fmt::Display;
use std::fs::File;
use std::io::Write;

/// Says that the calling test is skipped, and why: past the harness's capture of output, and in the file that
/// `C_TESTS_SKIPPED` names.
pub fn skip(reason: impl Display) {
    let line = format!("skipped {}: {reason}\n", std::thread::current().name().unwrap_or("a test"));
    std::io::stderr().write_all(line.as_bytes()).expect("standard error");
    if let Some(list) = std::env::var_os("C_TESTS_SKIPPED") {
        let list = File::options().append(true).create(true).open(list);
        list.and_then(|mut list| list.write_all(line.as_bytes())).expect("the list of skipped tests");
    }
}
