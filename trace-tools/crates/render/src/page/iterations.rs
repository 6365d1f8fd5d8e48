//! The answer of `iterations`, as columns to plot.

use serde::Serialize;
use trace_analysis::iterations::{Iteration, Iterations};
use trace_base::units;
use trace_format::{Bytes, Nanos};

use super::LeftOut;
use crate::text::iterations::{doubts, remarks, verdict};

const MOST_POINTS: usize = 4000;

#[derive(Serialize)]
pub struct Steps {
    sentences: Vec<String>,
    index: Vec<usize>,
    start_ns: Vec<Nanos>,
    max_ns: Vec<Nanos>,
    time_ns: Vec<Nanos>,
    computation_ns: Vec<Nanos>,
    mpi_ns: Vec<Nanos>,
    waiting_ns: Vec<Nanos>,
    min_computation_ns: Vec<Nanos>,
    max_computation_ns: Vec<Nanos>,
    bytes_sent: Vec<Bytes>,
}

impl Steps {
    /// Nothing if there is no loop. The search for it ended at `until`, if it did not reach the end.
    pub fn of(found: &Iterations, until: Option<Nanos>, left_out: &mut LeftOut) -> Option<Self> {
        let cut_short = until.map(|until| {
            let until = units::time(until);
            format!("Iterations after {until} are left out. `--since` gives later ones, and `trace-tools iterations` all.")
        });
        cut_short.iter().for_each(|sentence| left_out.add(sentence.clone()));
        if found.iterations.is_empty() {
            return None;
        }
        let each = found.iterations.len().div_ceil(MOST_POINTS);
        let slowest =
            found.iterations.chunks(each).filter_map(|few| few.iter().max_by_key(|it| it.figures.time_ns));
        let shown = Vec::from_iter(slowest);
        let mut sentences =
            [Vec::from_iter(cut_short), vec![verdict(found)], doubts(found), remarks(found)].concat();
        if each > 1 {
            let each = units::count(each as u64);
            sentences.push(format!("The plots show the slowest of each {each}."));
            left_out.add(format!(
                "One iteration in {each} is plotted. `trace-tools iterations --format csv` has all."
            ));
        }
        fn column<T>(shown: &[&Iteration], value: fn(&Iteration) -> T) -> Vec<T> {
            shown.iter().map(|iteration| value(iteration)).collect()
        }
        Some(Self {
            sentences,
            index: column(&shown, |it| it.index),
            start_ns: column(&shown, |it| it.start_ns),
            max_ns: column(&shown, |it| it.max_ns),
            time_ns: column(&shown, |it| it.figures.time_ns),
            computation_ns: column(&shown, |it| it.figures.computation_ns),
            mpi_ns: column(&shown, |it| it.figures.mpi_ns),
            waiting_ns: column(&shown, |it| it.figures.waiting_ns),
            min_computation_ns: column(&shown, |it| it.min_computation_ns),
            max_computation_ns: column(&shown, |it| it.max_computation_ns),
            bytes_sent: column(&shown, |it| it.figures.bytes_sent),
        })
    }
}
