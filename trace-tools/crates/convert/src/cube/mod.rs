//! A Cube 4 profile: time, visits, bytes, counters and waiting, over the call tree and the system tree.

mod anchor;
mod cells;
mod metric;
mod tree;
mod waiting;

use std::collections::BTreeMap;
use std::io::Write;

use anyhow::Result;
use trace_analysis::waits;
use trace_base::order::Order;
use trace_load::{Filter, Run};

use metric::{Location, Metric};
use tree::Tree;
use waiting::Waiting;

/// The size of a tar file's blocks.
const BLOCK: usize = 512;

/// Writes the sums over the calls that `filter` keeps.
pub fn write(run: &Run, filter: &Filter, out: &mut (dyn Write + Send)) -> Result<()> {
    // Waiting is part of the time, so both are of the events that are kept, not of the whole run's totals.
    let filter = &waits::within_kept_events(run, filter);
    let (_, mut waiting) = waits::observe(run, filter, |_| Waiting::default())?;
    let (_task, mut tree, mut locations) = (run.pass("Exporting"), Tree::default(), Vec::<Location>::new());
    // The values that are not zero, each with its node and the number of its location.
    let mut metrics = BTreeMap::from_iter(Metric::fixed().map(|metric| (metric, Vec::new())));
    // Cube numbers its locations in the order of the system tree.
    let mut ranks = Vec::from_iter(filter.kept_ranks(run));
    ranks.order_by_key(|rank| rank.host);
    for rank in ranks {
        let waiting = waiting.0.remove(&rank.id()).unwrap_or_default();
        for ((thread, node, metric), value) in cells::of_rank(run, rank, filter, &mut tree, waiting) {
            if locations.last() != Some(&(rank.id(), thread)) {
                locations.push((rank.id(), thread));
            }
            metrics.entry(metric).or_default().push((node, locations.len() - 1, value));
        }
    }

    let (ids, mut archive) = (tree.ids(), tar::Builder::new(out));
    let mut anchor = anchor::xml(run, metrics.keys(), &tree, &ids, &locations);
    // Cube's reader skips a block too many after a member that fills its last one. Only this member can: the size
    // of an index is 22 and a multiple of 4, and that of the data 10 and a multiple of 8.
    if anchor.len().is_multiple_of(BLOCK) {
        anchor.push('\n');
    }
    archive.append(&header("anchor.xml", anchor.len())?, anchor.as_bytes())?;
    for (id, (metric, mut cells)) in
        metrics.into_iter().enumerate().filter(|(_, (_, cells))| !cells.is_empty())
    {
        for cell in &mut cells {
            cell.0 = ids[cell.0];
        }
        cells.order();
        write_metric(&mut archive, id, &metric, &cells, locations.len())?;
    }
    Ok(archive.finish()?)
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
    metric: &Metric,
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
    let is_time = metric.is_time();
    for row in rows {
        let mut values = vec![0u64; locations];
        for &(_, location, value) in row {
            values[location] = values[location].saturating_add(value);
        }
        for value in values {
            out.write_all(&if is_time { (value as f64 / 1e9).to_le_bytes() } else { value.to_le_bytes() })?;
        }
    }
    Ok(out.write_all(&vec![0; size.next_multiple_of(BLOCK) - size])?)
}
