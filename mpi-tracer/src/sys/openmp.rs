//! The questions that any OpenMP runtime answers.

use std::ffi::c_int;

use super::loader;

pub type Query = extern "C" fn() -> c_int;

/// One runtime. A process may have several.
#[derive(Clone, Copy)]
pub struct Runtime {
    /// How many threads a region gets that asks for no number.
    pub usual_threads: Query,
    /// How many the calling thread's team has, and that thread's number in it.
    pub team_size: Query,
    pub thread_number: Query,
}

impl Runtime {
    /// The one that has a function at `address`, unless that is some tool's stand-in. It is for use while the
    /// program is in a call of that function.
    pub fn at(address: usize) -> Option<Self> {
        let module = loader::module_at(address)?;
        // SAFETY: the standard gives all three this signature.
        let query = |name| Some(unsafe { std::mem::transmute::<usize, Query>(module.defines(name)?) });
        Some(Self {
            usual_threads: query(c"omp_get_max_threads")?,
            team_size: query(c"omp_get_num_threads")?,
            thread_number: query(c"omp_get_thread_num")?,
        })
    }
}
