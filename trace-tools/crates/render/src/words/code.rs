//! Stretches of code in words.

use trace_analysis::waits::Code;

/// `between MPI_Recv in ... and MPI_Send in ...`, or `inside MPI_Send in ...`.
pub fn stretch(Code { from, to }: &Code) -> String {
    match from {
        Some(from) if from == to => format!("between two calls of {from}"),
        Some(from) => format!("between {from} and {to}"),
        None => format!("inside {to}"),
    }
}

/// A sentence on the function that samples blame, after a space, or nothing.
pub fn culprit(sampled_function: Option<&str>) -> String {
    sampled_function.map_or(String::new(), |name| format!(" The samples point to {name}."))
}
