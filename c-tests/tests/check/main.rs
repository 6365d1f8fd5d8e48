//! `check`, `watch` and `explore`: each finding has a wrong program, and a right one that looks like it.

mod concurrency;
mod early_ends;
mod ended;
mod explore;
mod hangs;
mod model;
mod one_sided;
mod refusals;
mod storage;
mod synthetic;

use c_tests::{Job, Value, line_of, list, wait_until};

fn findings(job: &Job) -> Vec<Value> {
    list(&job.ask("check", &[])["findings"]).to_vec()
}

/// The first answer of `watch` of which the condition holds.
#[track_caller]
fn watch_until(job: &Job, what: &str, condition: impl Fn(&Value) -> bool) -> Value {
    let mut answer = Value::Null;
    wait_until(what, || {
        answer = serde_json::from_str(&job.tool(&["watch", "--format", "json"]).stdout).unwrap_or_default();
        !answer.is_null() && condition(&answer)
    });
    answer
}

fn kinds(findings: &[Value]) -> Vec<&str> {
    findings.iter().map(|finding| finding["kind"].as_str().expect("a name")).collect()
}

/// The one finding that has a call on the line marked `@mark`.
#[track_caller]
fn finding_at<'a>(findings: &'a [Value], source: &str, mark: &str) -> &'a Value {
    let line = line_of(source, mark);
    let is_there = |finding: &&Value| list(&finding["calls"]).iter().any(|call| call["line"] == line);
    let there: Vec<_> = findings.iter().filter(is_there).collect();
    assert_eq!(there.len(), 1, "findings at @{mark}, among {:#}", Value::from(findings));
    there[0]
}

/// Fails the test unless these are all the findings: each one's kind, and the mark of one of its lines.
#[track_caller]
fn assert_findings(findings: &[Value], source: &str, expected: &[(&str, &str)]) {
    for (kind, mark) in expected {
        assert_eq!(finding_at(findings, source, mark)["kind"], *kind, "at @{mark}");
    }
    assert_eq!(findings.len(), expected.len(), "{:#}", Value::from(findings));
}

/// A text field of an answer.
fn text<'a>(answer: &'a Value, key: &str) -> &'a str {
    answer[key].as_str().expect("text")
}
