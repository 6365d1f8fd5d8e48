//! Where the opener of a region leaves what its team must know.
//!
//! A cache line that one core has written takes the others longer to read than all else that the hooks do. A
//! region mostly has the same to say each time that it is opened, so its notice is written only if it has changed.

use std::cell::RefCell;

use crate::sys::per_thread::PerThread;
use crate::sys::process::keeping_errno;

/// Regions beyond so many share their places.
const PLACES: usize = 128;

/// Processors fetch cache lines in pairs.
#[derive(Clone, Copy)]
#[repr(align(128))]
struct Place<T>(T);

/// Each thread has a board of its own.
pub struct NoticeBoard<T>(PerThread<RefCell<Vec<Place<T>>>>);

impl<T: Copy + PartialEq> NoticeBoard<T> {
    pub const fn new() -> Self {
        Self(PerThread::new())
    }

    /// Runs `fork` with a copy of `notice`, at the place for the region with this `number`.
    #[inline(always)]
    pub fn post<R>(&self, number: usize, notice: T, fork: impl FnOnce(&T) -> R) -> R {
        self.0.with(|board| match board.map(RefCell::try_borrow_mut) {
            Some(Ok(mut places)) => {
                let Place(posted) = &mut places[number % PLACES];
                if *posted != notice {
                    // Otherwise the compiler may write it in any case.
                    *posted = std::hint::black_box(notice);
                }
                fork(posted)
            }
            // The team of an outer region may still be reading the board.
            Some(Err(_)) => fork(&notice),
            None => {
                keeping_errno(|| self.0.fill(|| vec![Place(notice); PLACES].into()));
                fork(&notice)
            }
        })
    }
}
