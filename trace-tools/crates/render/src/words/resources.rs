//! What `advise` says about plain files and memory.

use trace_analysis::advise::detectors::plain_files::{AccessPattern, PlainFileAccess};
use trace_analysis::resources::MemoryConcern;
use trace_base::units::{bytes, count, plural, time};
use trace_format::{Bytes, Direction, WorldRank};

use super::problems::Words;

pub(super) fn plain_file_access(rank: WorldRank, problem: &PlainFileAccess) -> Words {
    let PlainFileAccess { pattern, file, files, calls, .. } = problem;
    let files =
        if *files > 1 { format!("{file} and {}", plural(files - 1, "other file")) } else { file.clone() };
    let verb = |direction| if direction == Direction::In { "reads" } else { "writes" };
    let (message, remedy) = match *pattern {
        AccessPattern::SharedInput(readers) => (
            format!("One input for all: {} ranks each read {files}.", count(readers)),
            "Read it once, and hand it on with MPI_Bcast, or read a part on each rank with MPI_File_read_all. The \
             saving is that of each rank reading only its share.",
        ),
        AccessPattern::SmallPieces(direction) => (
            format!("Small file accesses: rank {rank} {} {files} in many small pieces.", verb(direction)),
            "Collect the data in memory and move a megabyte or more at a time, as binary and not as formatted text. \
             Keep the file open, and do not flush or sync it after each piece.",
        ),
        AccessPattern::OneRank(direction) => (
            format!("Serial file access: rank {rank} {} {files} while the others wait.", verb(direction)),
            "Let each rank move its own part, with MPI-IO or a parallel HDF5 or NetCDF, or leave the file to a thread \
             or rank that has no other work. The saving is that of all ranks sharing it equally.",
        ),
    };
    let evidence = format!(
        "On rank {rank}, {} take {} and move {}, which is {} a call.",
        plural(*calls, "call"),
        time(problem.time),
        bytes(problem.bytes),
        bytes(Bytes(problem.bytes.0 / calls.max(&1)))
    );
    Words { kind: "file_access", message, evidence, remedy: remedy.into() }
}

pub(super) fn memory(concern: &MemoryConcern) -> String {
    match *concern {
        MemoryConcern::GrowingMemory { rank, ranks, from_bytes, to_bytes, within_ns } => {
            let others = match ranks {
                1 => String::new(),
                _ => format!(", as does that of {}", plural(ranks as u64 - 1, "other rank")),
            };
            format!(
                "The memory of rank {rank} grows steadily, from {} to {} in the last {}{others}. Unless the data \
                 itself grows, look for a leak. `trace-tools check` finds those of MPI's requests and handles.",
                bytes(from_bytes),
                bytes(to_bytes),
                time(within_ns)
            )
        }
        MemoryConcern::UnevenMemory { rank, peak_bytes, usual_bytes } => format!(
            "Memory is uneven: rank {rank} needs {} at its peak, and a typical rank {}. That rank limits the size \
             of the problem, so look for data that it gathers or reads for all.",
            bytes(peak_bytes),
            bytes(usual_bytes)
        ),
    }
}
