//! The part of `info` about the tracer's options and the trace's size.

use std::path::Path;

use trace_analysis::recorded::{Recorded, Source};
use trace_base::text::shell_word;
use trace_base::units;

use super::{Column, Screen, Table, or_empty};

/// The lines of `info`'s list. `ranks` is how many have a file.
pub(super) fn facts(recorded: &Recorded, ranks: usize) -> [(&'static str, Option<String>); 3] {
    let sampling = recorded.sampling.as_ref().map(|it| {
        let (samples, time) = (units::count(it.samples), units::time(it.sampled_ns));
        let source = if it.source == "timer" { "a timer" } else { "perf_event_open" };
        format!("{samples} outside MPI, for {time}. The real rate was {:.0} a second, by {source}", it.rate)
    });
    let counter = |(name, &with): (&String, &u32)| match with {
        0 => format!("{name} (absent)"),
        _ if with as usize == ranks => name.clone(),
        _ => format!("{name} (on {} only)", units::plural(with.into(), "rank")),
    };
    let counters = Vec::from_iter(recorded.counters.iter().map(counter)).join(", ");
    [
        (
            "Paused",
            (recorded.paused_ns.0 > 0)
                .then(|| format!("for up to {} a rank", units::time(recorded.paused_ns))),
        ),
        ("Samples", sampling),
        ("Counters", (!counters.is_empty()).then_some(counters)),
    ]
}

/// What makes the trace large, and how to shrink it.
pub(super) fn size_table(recorded: &Recorded, screen: &mut Screen<'_>) {
    let row = |it: &Source| {
        let region = it.region.as_ref().map(|name| format!("region {name}"));
        vec![
            (Column::right("Events"), units::percent(it.share)),
            (Column::right("About"), units::bytes(it.bytes)),
            (
                Column::name("From"),
                it.function.map(String::from).or(region).unwrap_or("counts of unrecorded calls".into()),
            ),
            (Column::name("Site"), or_empty(it.site.as_ref().filter(|site| site.is_known()))),
        ]
    };
    screen.table(&Table::of(screen.top(&recorded.largest, 5).iter().map(row)));
    if let Some(shrink) = &recorded.shrink {
        let setting = |(name, value): (&&str, &String)| format!("{name}={}", shell_word(Path::new(value)));
        let settings = Vec::from_iter(shrink.settings.iter().map(setting)).join(" ");
        screen.line(format!(
            "To leave out about {} of the events, run with {settings}",
            units::percent(shrink.share)
        ));
    }
}
