//! A Cube 4 profile: time, visits, bytes and waiting, over the call tree and the system tree.

mod anchor;
mod metric;
mod tree;

use std::io::Write;

use anyhow::Result;
use rustc_hash::FxHashMap;
use trace_analysis::profile::{rank_time, sums_by_call};
use trace_analysis::totals;
use trace_analysis::totals::Merge;
use trace_analysis::waits::{self, CallSite, Observer, Pattern, Wait};
use trace_format::*;
use trace_load::{Filter, Rank, Run};

use metric::{Location, Metric};
use tree::{ROOT, Tree};

/// The values that are not zero, each with its node and the number of its location.
#[derive(Default)]
struct Values {
    tree: Tree,
    locations: Vec<Location>,
    by_metric: FxHashMap<Metric, Vec<(usize, usize, u64)>>,
}

/// The waiting of each rank.
#[derive(Default)]
struct Waited(FxHashMap<WorldRank, FxHashMap<(ThreadId, CallSite, Pattern), Nanos>>);

impl Merge for Waited {
    fn merge(mut self, other: Self) -> Self {
        self.0.extend(other.0);
        self
    }
}

impl Observer for Waited {
    fn wait(&mut self, wait: &Wait) {
        *self.0.entry(wait.rank).or_default().entry((wait.thread, wait.call, wait.pattern)).or_default() +=
            wait.time;
    }
}

/// Writes the sums over the calls that `filter` keeps.
pub fn write(run: &Run, filter: &Filter, out: &mut (dyn Write + Send)) -> Result<()> {
    // Waiting is part of the time, so both are of the events that are kept, not of the whole run's totals.
    let filter = &waits::within_kept_events(run, filter);
    let (_, mut waited) = waits::observe(run, filter, |_| Waited::default())?;
    let (_task, mut values) = (run.pass("Exporting"), Values::default());
    // Cube numbers its locations in the order of the system tree.
    let mut ranks = Vec::from_iter(filter.kept_ranks(run));
    ranks.sort_by_key(|rank| rank.host);
    for rank in ranks {
        values.add_rank(run, rank, filter, &mut waited);
    }

    let ids = values.tree.ids();
    let mut archive = tar::Builder::new(out);
    let anchor = anchor::xml(run, &values.tree, &ids, &values.locations);
    archive.append(&header("anchor.xml", anchor.len())?, anchor.as_bytes())?;
    for (id, metric) in Metric::all().enumerate() {
        let Some(mut cells) = values.by_metric.remove(&metric) else { continue };
        for cell in &mut cells {
            cell.0 = ids[cell.0];
        }
        cells.sort_unstable();
        write_metric(&mut archive, id, metric, &cells, values.locations.len())?;
    }
    Ok(archive.finish()?)
}

impl Values {
    fn add_rank(&mut self, run: &Run, rank: &Rank, filter: &Filter, waited: &mut Waited) {
        let totals = totals::of(run, rank, filter);
        let calls = sums_by_call(rank, &totals);
        let first_thread = calls.iter().filter(|(call, _)| call.thread == ThreadId(0));
        let time = rank_time(run, rank, filter, &totals, &calls);
        let mut outside =
            time.run_ns - first_thread.map(|(_, sums)| sums.time_in_run()).sum::<Nanos>().min(time.mpi_ns);

        let mut cells = Vec::new();
        for (call, sums) in &calls {
            let values = [
                (Metric::Time, sums.time_ns.0),
                (Metric::Visits, sums.calls),
                (Metric::Sent, sums.bytes_sent.0),
                (Metric::Received, sums.bytes_received.0),
                (Metric::Read, sums.bytes_read.0),
                (Metric::Written, sums.bytes_written.0),
            ];
            cells.extend(
                values.map(|(metric, value)| (call.thread, Some((call.function, call.site)), metric, value)),
            );
        }
        let kept = filter.on(run, rank);
        for call in rank.open_calls().filter(|call| kept.keeps(call)) {
            let site = Some((call.shape.function, call.shape.site));
            cells.extend([
                (call.thread, site, Metric::Time, call.time.0),
                (call.thread, site, Metric::Visits, 1),
            ]);
            if call.thread == ThreadId(0) && call.shape.depth == 0 && call.start < rank.run_time().end {
                outside = outside - call.time;
            }
        }
        let waits = waited.0.remove(&rank.id()).unwrap_or_default().into_iter();
        cells.extend(
            waits.map(|((thread, call, kind), time)| (thread, Some(call), Metric::Waiting(kind), time.0)),
        );
        // The rest of the time would include the calls that these filters leave out.
        if !(filter.function.is_empty() && filter.comm.is_empty() && filter.region.is_empty()) {
            outside = Nanos(0);
        }
        cells.extend([(ThreadId(0), None, Metric::Time, outside.0), (ThreadId(0), None, Metric::Visits, 1)]);

        cells.sort_by_key(|&(thread, call, ..)| (thread, call));
        for same in cells.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
            let (thread, call, ..) = same[0];
            if self.locations.last() != Some(&(rank.id(), thread)) {
                self.locations.push((rank.id(), thread));
            }
            let node = call.map_or(ROOT, |call| self.tree.node(run, rank, call));
            for &(.., metric, value) in same.iter().filter(|cell| cell.3 > 0) {
                self.by_metric.entry(metric).or_default().push((node, self.locations.len() - 1, value));
            }
        }
    }
}

fn header(name: &str, size: usize) -> Result<tar::Header> {
    let mut header = tar::Header::new_ustar();
    header.set_path(name)?;
    header.set_size(size as u64);
    header.set_mode(0o644);
    header.set_cksum();
    Ok(header)
}

/// Writes which nodes have values, and then a row over all locations for each of them.
fn write_metric(
    archive: &mut tar::Builder<impl Write>,
    id: usize,
    metric: Metric,
    cells: &[(usize, usize, u64)],
    locations: usize,
) -> Result<()> {
    let rows = Vec::from_iter(cells.chunk_by(|a, b| a.0 == b.0));
    let (byte_order, version, sparse) = (1u32.to_le_bytes(), [0, 0], [1]);
    let mut index =
        [&b"CUBEX.INDEX"[..], &byte_order, &version, &sparse, &(rows.len() as u32).to_le_bytes()].concat();
    index.extend(rows.iter().flat_map(|row| (row[0].0 as u32).to_le_bytes()));
    archive.append(&header(&format!("{id}.index"), index.len())?, &index[..])?;

    // The rows go out one at a time, since together they grow with nodes times ranks.
    let (out, marker) = (archive.get_mut(), b"CUBEX.DATA");
    let size = marker.len() + rows.len() * locations * 8;
    out.write_all(header(&format!("{id}.data"), size)?.as_bytes())?;
    out.write_all(marker)?;
    for row in rows {
        let mut values = vec![0u64; locations];
        for &(_, location, value) in row {
            values[location] = values[location].saturating_add(value);
        }
        for value in values {
            out.write_all(&if metric.is_time() {
                (value as f64 / 1e9).to_le_bytes()
            } else {
                value.to_le_bytes()
            })?;
        }
    }
    Ok(out.write_all(&vec![0; size.next_multiple_of(512) - size])?)
}
