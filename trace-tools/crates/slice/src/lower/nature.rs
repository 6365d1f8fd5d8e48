//! What a function without source does, in the few kinds that matter outside the lowering.

use super::library_table::{Model, model_of};
use super::mpi_table::{Class, row_of};

#[derive(Clone, Copy, PartialEq)]
pub enum Nature {
    /// Computes, or prints.
    Computes,
    /// Ends the program in failure.
    Aborts,
    /// Ends the program with the status in its first argument.
    Exits,
    /// Moves data between ranks.
    Transfers,
    /// Any other call of MPI that may wait for a rank, or makes or frees a handle.
    Coordinates,
    /// Opens, writes or removes a file.
    UsesFiles,
    Unknown,
}

pub fn nature_of(name: &str) -> Nature {
    let plain = name.strip_prefix("__builtin_").unwrap_or(name);
    let mpi = ["MPI_", "PMPI_", "MPIX_"].iter().find_map(|start| name.strip_prefix(start));
    match (mpi, mpi.and_then(row_of), model_of(name)) {
        (Some("Abort"), ..) => Nature::Aborts,
        (Some("Wtime" | "Alloc_mem" | "Free_mem"), ..) => Nature::Computes,
        (_, Some(row), _) => match row.class {
            Class::Local => Nature::Computes,
            Class::File => Nature::UsesFiles,
            Class::Setup | Class::Poll => Nature::Coordinates,
            _ if row.name == "Barrier" => Nature::Coordinates,
            _ => Nature::Transfers,
        },
        (Some(_), ..) => Nature::Coordinates,
        (.., Some(Model::Exit)) if matches!(plain, "abort" | "trap" | "unreachable" | "__assert_fail") => {
            Nature::Aborts
        }
        (.., Some(Model::Exit)) => Nature::Exits,
        (.., Some(Model::Open | Model::Destroy | Model::WriteBlock { .. })) => Nature::UsesFiles,
        (.., Some(_)) => Nature::Computes,
        (.., None) => Nature::Unknown,
    }
}
