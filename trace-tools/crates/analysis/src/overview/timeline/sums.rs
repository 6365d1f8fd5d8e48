//! The rows' shares of time in bins, at several scales.

use std::collections::BTreeMap;

use rayon::prelude::*;
use trace_format::*;

use super::census::visit_calls;
use super::layout::Track;
use super::names::Names;
use super::recorder::Recorder;

/// The share of a bin that is all of it.
pub const FULL: u8 = 200;
/// A bin has so many of the next finer scale.
const COARSENING: usize = 4;
/// No coarser scale has fewer bins, since a window has more pixels.
const FEWEST_BINS: usize = 1000;

/// The bins of one length, from the start of the run time on.
pub struct Scale {
    /// Their length.
    pub bin_ns: Nanos,
    /// By row, then bin.
    pub cells: Vec<Cell>,
    /// By bin: the row that has most of the critical path, if any has some.
    pub critical_rows: Vec<Option<u32>>,
}

/// One row's bin.
#[derive(Clone, Copy)]
pub struct Cell {
    /// The number of the function with the most time.
    pub function: u32,
    /// The share in MPI, out of [`FULL`].
    pub mpi: u8,
    /// The share of waiting.
    pub waiting: u8,
}

/// A track's time in each function, by bin.
type Times = BTreeMap<Function, Vec<u64>>;

impl Recorder<'_> {
    /// The finest first.
    pub(super) fn scales(&self, names: &mut Names) -> Vec<Scale> {
        let bins = self.layout.bins();
        let coarser = |width: &usize| Some(width * COARSENING).filter(|width| bins / width >= FEWEST_BINS);
        let times: Vec<Times> = self.layout.tracks.par_iter().map(|track| self.times(track)).collect();
        std::iter::successors(Some(1), coarser).map(|width| self.scale(&times, width, names)).collect()
    }

    fn times(&self, track: &Track<'_>) -> Times {
        let (layout, mut times) = (self.layout, Times::new());
        for rank in &track.ranks {
            let kept = self.filter.on(self.run, rank);
            visit_calls(rank, std::slice::from_ref(&layout.home), |event, _| {
                let is_own = track.thread.is_none_or(|thread| thread == event.thread);
                if is_own && event.shape.depth == 0 && kept.keeps_shape(&event.shape) {
                    let bins = times.entry(event.shape.function).or_insert_with(|| vec![0; layout.bins()]);
                    layout.spread(&(event.start..event.end), event.time, bins);
                }
            });
        }
        times
    }

    /// The scale whose bins have `width` of the shortest.
    fn scale(&self, times: &[Times], width: usize, names: &mut Names) -> Scale {
        let (bin_ns, bins) = (self.layout.bin * width as u64, self.layout.bins().div_ceil(width));
        let sum = |times: &[u64], bin: usize| times[bin * width..].iter().take(width).sum::<u64>();
        let mut cells = Vec::new();
        for ((track, times), row) in self.layout.tracks.iter().zip(times).zip(&self.rows) {
            let whole = bin_ns.0 as f64 * track.ranks.len() as f64;
            // Whatever is not nothing stays visible.
            let share = |time: u64| {
                ((time as f64 / whole * f64::from(FULL)).round() as u8).clamp(u8::from(time > 0), FULL)
            };
            let numbers = Vec::from_iter(times.keys().map(|&function| names.functions.number(function)));
            cells.extend((0..bins).map(|bin| {
                let each = times.values().map(|times| sum(times, bin));
                Cell {
                    function: each.clone().zip(&numbers).max().map_or(0, |(_, &number)| number),
                    mpi: share(each.sum()),
                    waiting: share(sum(&row.waited, bin)),
                }
            }));
        }
        let critical_row = |bin| {
            let (time, row) = self.rows.iter().map(|row| sum(&row.critical, bin)).zip(0..).max()?;
            (time > 0).then_some(row)
        };
        Scale { bin_ns, cells, critical_rows: (0..bins).map(critical_row).collect() }
    }
}
