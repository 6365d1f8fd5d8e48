//! Writes the synthetic trace of a large job, to try the reader at sizes that no test machine can run.
//!
//! `cargo run --release --example stencil -- FOLDER [RANKS [CALLS]] [--paths N]`
//!
//! The ranks form a periodic two-dimensional grid, 128 to a host. Each step has a halo exchange, a
//! reduction along the rank's row and one over the world. Some ranks compute for longer than others.

use std::path::PathBuf;

use clap::Parser;
use rayon::prelude::*;
use trace_format::builder::RankBuilder;
use trace_format::{Bytes, CommId, Definition, Frame, Module, ModuleId, Nanos, Site};

const ROW: CommId = CommId(3);
const COLUMN: CommId = CommId(4);
const CALLS_PER_STEP: u64 = 12;
const STEP_NS: u64 = 1_000_000;

/// Writes the synthetic trace of a stencil code
#[derive(Parser)]
struct Args {
    /// Where to write
    folder: PathBuf,
    /// The size of the job
    #[arg(default_value_t = 100_000, value_parser = clap::value_parser!(u32).range(1..))]
    ranks: u32,
    /// About how many calls each rank makes
    #[arg(default_value_t = 1000)]
    calls: u64,
    /// How many call paths of 10 to 60 frames each rank has in its set-up, in an order of its own
    #[arg(long, default_value_t = 0)]
    paths: u64,
}

/// Makes a call by each of so many paths, which share their outer frames as a real program's do.
fn set_up(r: &mut RankBuilder, paths: u64, noise: &mut fastrand::Rng) {
    let module = ModuleId(noise.u32(..8));
    let program =
        Module { path: b"stencil".into(), build_id: Vec::new(), size: Bytes(0), modified: Nanos(0) };
    r.define(Definition::Module(module, program)).on(CommId::SELF);
    let mut order = Vec::from_iter(0..paths);
    noise.shuffle(&mut order);
    for (time, path) in (20_000..).zip(order) {
        let depth = 10 + path % 51;
        let caller =
            |level: u64| Frame::Native { module, address: (depth - level) << 20 | path >> (level / 2) };
        let site = Frame::Native { module, address: path % 16 };
        let frames = [site].into_iter().chain((1..depth).map(caller)).collect();
        r.site(Site { frames, ..Site::default() }).at(time..time + 1).barrier();
    }
}

fn build(rank: u32, size: u32, steps: u64, paths: u64) -> RankBuilder {
    let width = (1..=size.isqrt()).rfind(|width| size.is_multiple_of(*width)).unwrap_or(1);
    let (row, column) = (rank / width * width, rank % width);
    let neighbours = [
        row + (column + 1) % width,
        row + (column + width - 1) % width,
        (rank + width) % size,
        (rank + size - width) % size,
    ];
    let mut noise = fastrand::Rng::with_seed(rank.into());
    let mut r = RankBuilder::new(rank, size);
    r.header.command = vec!["stencil".into()];
    r.host(&format!("node{:04}", rank / 128)).datatype("MPI_DOUBLE", 8).line(10).at(0..1000).init();
    r.line(14).at(2000..9000).split(ROW, row..row + width);
    r.line(15).at(10_000..19_000).split(COLUMN, (column..size).step_by(width as usize));
    if paths > 0 {
        set_up(&mut r, paths, &mut noise);
    }
    for step in 1..=steps {
        let (start, first) = (step * STEP_NS, r.requests());
        let work = if rank % 97 == 5 { 780_000 } else { 600_000 };
        let mut now = start + work + noise.u64(..10_000);
        let mut next = |length: u64| {
            let begin = now + noise.u64(20..60);
            now = begin + length + noise.u64(..100);
            begin..now
        };
        for (side, neighbour) in (0..).zip(neighbours) {
            let bytes = if side < 2 { 2048 } else { 8192 };
            r.on(CommId::WORLD).line(31).tag(side ^ 1).at(next(100)).irecv(neighbour, bytes);
            r.line(32).tag(side).at(next(300)).isend(neighbour, bytes);
        }
        r.line(34).at(next(0).start..start + 820_000).waitall(first..first + 8);
        r.on(ROW).line(41).at(start + 821_000 + noise.u64(..5000)..start + 860_000).allreduce(64);
        r.on(COLUMN).line(42).at(start + 861_000 + noise.u64(..5000)..start + 900_000).bcast(0, 256);
        r.on(CommId::WORLD).line(45).at(start + 901_000 + noise.u64(..5000)..start + 990_000).allreduce(8);
    }
    let end = (steps + 1) * STEP_NS;
    r.line(50).at(end..end + 1000).finalize();
    r
}

fn main() -> std::io::Result<()> {
    let Args { folder, ranks, calls, paths } = Args::parse();
    std::fs::create_dir_all(&folder)?;
    let steps = calls.div_ceil(CALLS_PER_STEP);
    (0..ranks).into_par_iter().try_for_each(|rank| build(rank, ranks, steps, paths).write(&folder).map(drop))
}
