//! The `trace-tools-mpi` command: MPI as the exchange between the workers of an analysis.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;

use mpi::Threading;
use mpi::request::WaitGuard;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use trace_load::exchange::Exchange;

/// MPI counts in an `int`, so a larger parcel goes in pieces.
const PIECE: usize = 1 << 30;

struct World(SimpleCommunicator);

impl Exchange for World {
    fn worker(&self) -> usize {
        self.0.rank() as usize
    }

    fn workers(&self) -> usize {
        self.0.size() as usize
    }

    fn swap(&mut self, parcels: Vec<Vec<u8>>) -> anyhow::Result<Vec<Vec<u8>>> {
        let sending: Vec<u64> = parcels.iter().map(|parcel| parcel.len() as u64).collect();
        let mut coming = vec![0u64; sending.len()];
        self.0.all_to_all_into(&sending[..], &mut coming[..]);
        let mut received: Vec<Vec<u8>> = coming.iter().map(|&length| vec![0; length as usize]).collect();
        mpi::request::scope(|scope| {
            let mut sends = Vec::new();
            for (to, parcel) in (0..).zip(&parcels) {
                let send = |piece| WaitGuard::from(self.0.process_at_rank(to).immediate_send(scope, piece));
                sends.extend(parcel.chunks(PIECE).map(send));
            }
            for (from, parcel) in (0..).zip(&mut received) {
                parcel
                    .chunks_mut(PIECE)
                    .for_each(|piece| _ = self.0.process_at_rank(from).receive_into(piece));
            }
        });
        Ok(received)
    }
}

fn main() -> ExitCode {
    // Blocks are decoded on other threads, which never call MPI.
    let (universe, _) = mpi::initialize_with_threading(Threading::Funneled).expect("MPI starts only here");
    let mut world = World(universe.world());
    // The processes of a node share its processors, unless the launcher has already divided them.
    let neighbours = world.0.split_shared(0).size() as usize;
    let processors = std::thread::available_parallelism().map_or(1, usize::from);
    if std::env::var_os("RAYON_NUM_THREADS").is_none() {
        _ = rayon::ThreadPoolBuilder::new().num_threads(processors.div_ceil(neighbours)).build_global();
    }
    // The others would wait for ever for a process that has panicked.
    catch_unwind(AssertUnwindSafe(|| trace_tools::commands::spread::main(std::env::args_os(), &mut world)))
        .unwrap_or_else(|_| world.0.abort(2))
}
