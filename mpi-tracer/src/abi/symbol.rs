//! One of our exported symbols, and the function that it forwards to.

use std::ffi::CStr;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::library;

/// An exported symbol.
pub struct Symbol {
    /// The function to forward to, or 0 until that has been looked up.
    target: AtomicUsize,
    /// It ends with a zero byte.
    name: &'static str,
}

/// The synchronous form of each standard send. It takes the same arguments.
static SYNCHRONOUS: [(&str, Symbol); 6] = [
    ("MPI_Send\0", Symbol::new("PMPI_Ssend\0")),
    ("MPI_Isend\0", Symbol::new("PMPI_Issend\0")),
    ("MPI_Send_init\0", Symbol::new("PMPI_Ssend_init\0")),
    ("MPI_Send_c\0", Symbol::new("PMPI_Ssend_c\0")),
    ("MPI_Isend_c\0", Symbol::new("PMPI_Issend_c\0")),
    ("MPI_Send_init_c\0", Symbol::new("PMPI_Ssend_init_c\0")),
];

impl Symbol {
    pub const fn new(name: &'static str) -> Self {
        Self { target: AtomicUsize::new(0), name }
    }

    /// The address of the function to forward to, unless there is none.
    #[inline(always)]
    pub fn target(&self) -> Option<usize> {
        match self.target.load(Relaxed) {
            0 => self.resolve(),
            target => Some(target),
        }
    }

    #[cold]
    fn resolve(&self) -> Option<usize> {
        let target = library::next(CStr::from_bytes_with_nul(self.name.as_bytes()).ok()?)?;
        // Without an MPI the target is a stand-in, which may be unloaded or superseded.
        if library::find().is_some() {
            self.target.store(target, Relaxed);
        }
        Some(target)
    }

    pub(super) fn synchronous_form(&self) -> Option<&'static Self> {
        let name = self.name.trim_start_matches('P');
        SYNCHRONOUS.iter().find(|(standard, _)| *standard == name).map(|(_, form)| form)
    }
}
